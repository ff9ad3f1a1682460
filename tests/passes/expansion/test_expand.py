"""The Hamiltonian against a plain forward pass and exact algebra."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import hamcomp
from hamcomp.passes.algebra.basis import Basis
from hamcomp.passes.algebra.numeric import to_floats
from hamcomp.passes.evaluation.blocks import tabulate_data_loss
from hamcomp.passes.evaluation.forward import evaluate_losses
from hamcomp.passes.expansion.expand import expand
from tests.support.paths import WORKLOADS
from tests.support.reference import ACTIVATIONS, compute_reference_loss, tabulate_reference_loss, unpack_bits
from tests.support.strategies import LOSSES, POLYNOMIAL, draw_small_specs

RATIONAL_LOSSES = [name for name in LOSSES if name != "perceptron"]
EXPECTED_COUNTS = {
    "circle": (6, 63, 10, 6, 4.638371216),
    "band": (6, 63, 10, 6, 6.610371216),
    "pixels": (10, 143, 1023, 10, -1.178710938),
    "square-2-2-1-2bit": (12, 1150, 254, 6, 2.896855265),
    "square-2-2-1-3bit": (18, 8365, 2646, 6, 2.651098090),
    "square-4-4-1": (20, 2750, 350, 6, 21.7664823),
    "square-6-6-1": (42, 28203, 4116, 6, 70.044409833),
    "square-8-8-1": (72, 150804, 24564, 6, 166.828149965),
    "perceptron-11": (11, 1759, 792, 10, 3.264802528),
    "perceptron-15": (15, 30387, 12695, 14, 4.867704655),
    "perceptron-21": (21, 2065601, 1048596, 20, 6.863208788),
    "binary-6-3-1": (21, 5060, 130091, 18, 0.040588379),
}


def to_dict(polynomial):
    masks = [sum(int(word) << 64 * k for k, word in enumerate(row)) for row in polynomial.masks]
    terms = dict(zip(masks, polynomial.coefficients.to_fractions(), strict=True))
    return terms | ({0: polynomial.constant} if polynomial.constant else {})


def compute_energy(terms, state):
    return sum(-value if (mask & state).bit_count() % 2 else value for mask, value in terms.items())


def compute_exact_terms(table, basis):
    states = range(len(table))
    if basis is Basis.Z:
        terms = {mask: compute_energy(dict(enumerate(table)), mask) / len(table) for mask in states}
    else:
        terms = {m: sum((-1) ** (m ^ s).bit_count() * table[s] for s in states if s & m == s) for m in states}
    return {mask: value for mask, value in terms.items() if value}


@pytest.mark.parametrize("name", EXPECTED_COUNTS)
def test_workload_counts(name):
    hamiltonian = hamcomp.expand(WORKLOADS / f"{name}.yaml")
    assert (
        hamiltonian.qubits,
        hamiltonian.t_terms,
        hamiltonian.z_terms,
        hamiltonian.degree,
        hamiltonian.constant,
    ) == pytest.approx(EXPECTED_COUNTS[name], abs=1e-9)


@settings(max_examples=60)
@given(
    draw_small_specs(losses=RATIONAL_LOSSES, max_qubits=6)
    | draw_small_specs(output=POLYNOMIAL, losses=["mse"], max_qubits=6)
)
def test_every_coefficient_equals_exact_algebra(spec):
    problem, table = hamcomp.load(spec), tabulate_reference_loss(spec)
    hamiltonian = hamcomp.expand(problem)
    for basis, polynomial in ((Basis.Z, hamiltonian.z), (Basis.T, hamiltonian.t)):
        expected = compute_exact_terms(table, basis)
        assert to_dict(polynomial) == expected
        assert to_dict(expand(problem.network, basis=basis).polynomial) == expected


@settings(max_examples=40)
@given(draw_small_specs(hidden=list(ACTIVATIONS), output=list(ACTIVATIONS), max_qubits=6))
def test_energy_and_forward_pass_equal_the_reference_with_any_activation(spec):
    problem, table = hamcomp.load(spec), np.array(tabulate_reference_loss(spec), float)
    terms = to_dict(hamcomp.expand(problem).z)
    expected = pytest.approx(table, abs=1e-11 * max(1, np.abs(table).max()))
    assert [float(compute_energy(terms, state)) for state in range(len(table))] == expected
    assert (
        evaluate_losses(
            problem.network, np.array([unpack_bits(s, problem.qubits) for s in range(len(table))], np.uint8)
        )
        == expected
    )


@pytest.mark.parametrize(
    ("inputs", "layers", "density"),
    [
        (9, [{"units": 8, "weights": "spin", "activation": "square"}, {"units": 1, "weights": "spin"}], 1),
        (4, [{"units": 16, "weights": "spin", "activation": "relu"}, {"units": 1, "weights": "binary"}], 1),
        (70, [{"units": 1, "weights": "spin", "activation": "step"}], 0.05),
        (40, [{"units": 2, "weights": "spin", "activation": "sign"}, {"units": 1, "weights": "spin"}], 0.06),
    ],
)
def test_networks_past_64_qubits_with_full_length_floats(inputs, layers, density):
    generator = np.random.default_rng(1)
    x = generator.normal(size=(6, inputs)) * (generator.random((6, inputs)) < density)
    spec = {"data": {"X": x, "y": generator.normal(size=6), "rescale_labels": False}, "layers": layers, "loss": "mse"}
    hamiltonian = hamcomp.expand(spec)
    assert hamiltonian.qubits > 64
    terms = to_dict(hamiltonian.z)
    for bits in generator.integers(0, 2, (3, hamiltonian.qubits)).tolist():
        assert compute_energy(terms, sum(bit << k for k, bit in enumerate(bits))) == compute_reference_loss(spec, bits)


@settings(max_examples=40)
@given(draw_small_specs(list(ACTIVATIONS), list(ACTIVATIONS), RATIONAL_LOSSES, max_qubits=5), st.integers(0, 99))
def test_tables_of_long_values_are_exact_at_ties_and_near_them(spec, seed):
    generator = np.random.default_rng(seed)
    long_value = 0.1234567890123456
    values = [long_value, -long_value, np.nextafter(long_value, 1), 1e-30, -1e-30, 1 - long_value, 1, 0]
    spec["data"]["X"] = generator.choice(values, np.shape(spec["data"]["X"])).tolist()
    network, expected = hamcomp.load(spec).network, tabulate_reference_loss({**spec, "penalty": None})
    assume(not (network.numerical and network.has_jumps))  # After tanh, a near tie counts as a tie.
    table = tabulate_data_loss(network, network.distinct_samples, range(network.qubits))
    if network.numerical:
        assert to_floats(table) == pytest.approx(np.array(expected, float), rel=1e-11, abs=1e-11)
    else:
        assert table.to_fractions() == expected


def test_step_is_one_at_an_exactly_zero_pre_activation():
    spec = {
        "data": {"X": [[-0.1, -0.2, 0.3]], "y": [1]},
        "layers": [{"units": 1, "weights": "binary", "activation": "step"}],
        "loss": "mse",
    }
    assert -0.1 + -0.2 + 0.3 < 0
    assert compute_energy(to_dict(hamcomp.expand(spec).z), 0b111) == 0


def test_tanh_keeps_only_the_terms_that_symmetry_allows():
    spec = {
        "data": {"X": [[0.3, 0.7, 1.1]], "y": [1]},
        "layers": [{"units": 1, "weights": "spin", "activation": "tanh"}],
        "loss": "linear",
    }
    report = hamcomp.analyze(spec)
    assert (report.z_terms, report.constant, report.numerical) == (4, 0, True)


def test_conversions_to_other_libraries_preserve_the_hamiltonian():
    spec = {
        "data": {"X": [[1, 0.5], [2, -1]], "y": [1, 0]},
        "layers": [{"units": 1, "weights": "binary", "bias": "spin"}],
        "loss": "mse",
    }
    hamiltonian, table = hamcomp.expand(spec), tabulate_reference_loss(spec)
    assert np.diag(hamiltonian.to_qiskit().to_matrix()) == pytest.approx(np.array(table, float))
    for state, loss in enumerate(table):
        bits = unpack_bits(state, 3)
        assert Fraction(str(hamiltonian.to_sympy("T").subs({f"T{k}": b for k, b in enumerate(bits)}))) == loss
        assert Fraction(str(hamiltonian.to_sympy().subs({f"Z{k}": 1 - 2 * b for k, b in enumerate(bits)}))) == loss
    assert sorted(hamiltonian.to_networkx().edges) == [(0, 1), (0, 2), (1, 2)]


def test_too_many_links_are_refused_before_any_is_multiplied():
    layers = [{"units": 400, "weights": 1}, {"units": 400, "weights": 1}, {"units": 1, "weights": "spin"}]
    with pytest.raises(hamcomp.TooLarge, match="160,800 links"):
        hamcomp.expand({"data": {"X": [[1]], "y": [1]}, "layers": layers, "loss": "mse"})


def test_deep_squares_are_expanded_exactly():
    generator = np.random.default_rng(2)
    layers = [{"units": 2, "weights": "spin", "activation": "square"}] * 4 + [{"units": 1, "weights": "spin"}]
    data = {"X": generator.normal(size=(30, 2)).round(3), "y": generator.normal(size=30), "weight": [1, 2, 0.5] * 10}
    spec = {"data": data, "layers": layers, "loss": "mse"}
    terms = to_dict(hamcomp.expand(spec).z)
    for state in generator.integers(0, 2**18, 4).tolist():
        assert compute_energy(terms, state) == compute_reference_loss(spec, unpack_bits(state, 18))


def test_moments_over_the_work_limit_are_refused():
    x = np.random.default_rng(0).integers(0, 2**40, (20_000, 28))
    layers = [{"units": 1, "weights": "spin", "activation": "z**3"}]
    with pytest.raises(hamcomp.TooLarge, match="over 20,000 samples"):
        hamcomp.expand({"data": {"X": x, "y": x[:, 0] % 2}, "layers": layers, "loss": "mse"})
