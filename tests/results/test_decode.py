"""Counts as other tools write them."""

import json

import numpy as np
import pytest
from qiskit import qasm2
from qiskit.primitives import BitArray, StatevectorSampler
from qiskit.result import QuasiDistribution

import hamcomp
from tests.support.paths import WORKLOADS
from tests.support.qasm_files import save_with_cirq

SPEC = {
    "data": {"X": np.eye(4), "y": [1, 1, 0, 0]},
    "layers": [{"units": 1, "weights": "binary"}],
    "loss": "mse",
}


@pytest.mark.parametrize(
    ("outcome", "order"),
    [
        ("0011", "qiskit"),
        ("00 11", "qiskit"),
        ("0x3", "qiskit"),
        (3, "qiskit"),
        ("1100", "braket"),
        (12, "cirq"),
        (tuple(np.uint8([1, 1, 0, 0])), "pytket"),
        ((1, 1, 0, 0), "qiskit"),
        ((0, 0, 1, 1), "little"),
    ],
)
def test_an_outcome_means_the_same_in_a_dict_and_in_a_file(tmp_path, outcome, order):
    (tmp_path / "counts.json").write_text(json.dumps({str(outcome): 5}))
    for counts in ({outcome: 5}, tmp_path / "counts.json"):
        assert hamcomp.decode(SPEC, counts, bit_order=order).bits == [1, 1, 0, 0]


@pytest.mark.parametrize(
    "counts", [{"11": 5}, {"00011": 5}, {"16": 5}, {"0011": 5, "3": 1}, {"0011": -1}, {"0 0 1 1": 5}, {}]
)
def test_counts_that_could_be_misread_are_refused(counts):
    with pytest.raises(hamcomp.CompileError):
        hamcomp.decode(SPEC, counts)


@pytest.mark.parametrize("as_probabilities", [False, True])
@pytest.mark.parametrize("name", ["circle", "pixels"])
def test_the_wrong_bit_order_is_refused_unless_it_is_given(name, as_probabilities):
    problem = hamcomp.load(WORKLOADS / f"{name}.yaml")
    result = hamcomp.run(problem, backend="fast", shots=200)
    counts = {key: count / 200 if as_probabilities else count for key, count in result.counts.items()}
    reversed_counts = {key[::-1]: count for key, count in counts.items()}
    with pytest.raises(hamcomp.CompileError, match="--bit-order"):
        hamcomp.decode(problem, reversed_counts)
    assert hamcomp.decode(problem, reversed_counts, bit_order="cirq").loss == result.loss
    assert hamcomp.decode(problem, reversed_counts, bit_order="qiskit").counts == reversed_counts
    assert hamcomp.decode(problem, counts).loss == result.loss


@pytest.mark.parametrize("shots", [1, 20, 1000])
def test_uniform_noise_is_not_taken_for_the_wrong_bit_order(shots):
    for seed in range(10):
        counts = dict(enumerate(np.random.default_rng(seed).multinomial(shots, [1 / 16] * 16)))
        assert sum(hamcomp.decode(SPEC, counts).counts.values()) == shots


def test_counts_written_as_floats_are_shots():
    assert hamcomp.decode(SPEC, {"0011": 12.0, "0001": 3.0}).to_json()["shots"] == 15


@pytest.mark.parametrize("convert", [dict, QuasiDistribution])
def test_quasi_probabilities_are_projected(convert):
    result = hamcomp.decode(SPEC, convert({"1011": 0.93, "1010": 0.08, "0000": -0.01}))
    assert result.counts == pytest.approx({"1011": 0.925, "1010": 0.075})
    assert "quasi-probabilities" in str(result)


@pytest.mark.parametrize("save_again", [str, save_with_cirq])
def test_result_objects_are_read_by_register_name(save_again):
    import cirq
    from cirq.contrib.qasm_import import circuit_from_qasm

    header = 'OPENQASM 2.0; include "qelib1.inc"; qreg w[4]; creg c[4];'
    text = save_again(header + "x w[0]; h w[0]; h w[0]; x w[1]; measure w -> c;")
    result = StatevectorSampler().run([qasm2.loads(text)], shots=3).result()
    cirq_result = cirq.Simulator().run(circuit_from_qasm(text), repetitions=3)
    for counts in (result, result[0], result[0].data, BitArray.from_counts({"0011": 3}, 4), cirq_result):
        assert hamcomp.decode(SPEC, counts).counts == {"0011": 3}
