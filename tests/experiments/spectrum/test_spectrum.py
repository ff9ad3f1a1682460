from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings

import hamcomp
from hamcomp.experiments.spectrum import levels as solver
from hamcomp.experiments.spectrum import sector
from tests.support.paths import WORKLOADS
from tests.support.reference import compute_reference_state, tabulate_reference_loss
from tests.support.strategies import draw_small_specs


def build_matrix(table, s):
    index = np.arange(len(table))
    flips = np.bitwise_count(index[:, None] ^ index) == 1
    return np.diag(s * np.array(table, float) + (1 - s) * np.log2(len(table)) / 2) - (1 - s) * flips / 2


def build_spin_spec(count, formula):
    return {"variables": {f"s{k}": "spin" for k in range(count)}, "minimize": formula}


@settings(max_examples=20)
@given(draw_small_specs(max_qubits=5, max_layers=2))
def test_levels_are_the_eigenvalues_and_reachable_ones_are_among_them(spec):
    table = tabulate_reference_loss(spec)
    full, reachable = (hamcomp.spectrum(spec, points=4, levels=5, reachable=flag) for flag in (False, True))
    for s, levels, reachable_levels in zip(full.s, full.levels, reachable.levels, strict=True):
        expected = np.linalg.eigvalsh(build_matrix(table, s))
        tolerance = 1e-9 * (1 + np.abs(expected).max())
        assert np.abs(levels - expected[:5]).max() < tolerance
        assert (
            np.abs(reachable_levels[:, None] - expected).min(axis=1).max() < tolerance
            and abs(reachable_levels[0] - expected[0]) < tolerance
        )
    assert full.s[-1] == 1 and (full.min_gap is None) == (len(set(table)) == 1)


@pytest.mark.parametrize(
    "spec",
    [
        build_spin_spec(9, "(s0 + s1 + s2 + s3)**2 + s4*s5*s6 + s7*s8"),
        build_spin_spec(9, "1e7*(s0*s1 + 0.7*s1*s2*s3 + s4*s5 + 0.3*s5*s6 + s7*s8*s0 + s3) + 1e9"),
        {"variables": {"x": {"bits": 9, "range": [-2, 2]}}, "minimize": "cos(5*x) + x/3"},
    ],
)
@pytest.mark.parametrize("matrix_free_qubits", [5, 99])
def test_the_block_method_finds_every_copy_of_a_level(spec, matrix_free_qubits, monkeypatch):
    monkeypatch.setattr(sector, "_MATRIX_FREE_QUBITS", matrix_free_qubits)
    monkeypatch.setattr(solver, "_DENSE_SIZE", 0)
    spectrum = hamcomp.spectrum(spec, points=4, levels=10)
    table = hamcomp.load(spec).pipeline.loss_table.table
    for s, levels in zip(spectrum.s, spectrum.levels, strict=True):
        assert levels == pytest.approx(np.linalg.eigvalsh(build_matrix(table, s))[:10], abs=1e-6, rel=1e-12)


def test_losses_past_single_precision_converge():
    spec = {"variables": {"x": {"bits": 10, "range": [0, 1023]}}, "minimize": "1e40*x"}
    assert hamcomp.spectrum(spec, points=3).levels[1] == pytest.approx(0.5e40 * np.arange(8), abs=1e34)


def test_levels_do_not_depend_on_the_threads(monkeypatch):
    def compute_levels(threads):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        return hamcomp.spectrum(WORKLOADS / "pixels.yaml", points=9).levels

    assert np.array_equal(compute_levels("1"), compute_levels("3"))


@pytest.mark.parametrize("scale", [1, 1e-4, 1e6])
def test_one_spin_has_its_textbook_gap_in_any_units(scale):
    spectrum = hamcomp.spectrum(build_spin_spec(1, f"{scale}*s0"))
    assert spectrum.gaps == pytest.approx(np.hypot(1 - spectrum.s, 2 * scale * spectrum.s))
    assert spectrum.min_gap == pytest.approx(2 * scale / np.hypot(1, 2 * scale), rel=1e-6)


def test_the_gap_skips_symmetric_copies():
    # Even under flipping both spins, H acts on 00 + 11 and 01 + 10 as a single spin does, in twice the field.
    spectrum = hamcomp.spectrum(build_spin_spec(2, "s0*s1"))
    assert spectrum.levels[-1, 0] == spectrum.levels[-1, 1] == -1
    assert spectrum.min_gap == pytest.approx(2**0.5) and spectrum.s_min_gap == pytest.approx(0.5)


def test_the_gap_is_to_the_first_level_that_annealed_states_overlap():
    problem = hamcomp.load(WORKLOADS / "band.yaml")
    table, spectrum = problem.pipeline.loss_table.table, hamcomp.spectrum(problem)
    values, vectors = np.linalg.eigh(build_matrix(table, spectrum.s_min_gap))
    overlapped = values[np.abs(compute_reference_state(table, [0.3, 0.5, 0.9], [0.8, 0.5, 0.3]) @ vectors) > 1e-8]
    assert spectrum.min_gap == pytest.approx(overlapped[1] - overlapped[0]) and spectrum.min_gap < spectrum.gaps.min()
    assert values[1] < overlapped[1] - 0.1


def test_a_constant_loss_has_no_gap(tmp_path):
    spectrum = hamcomp.spectrum(build_spin_spec(2, "s0**2"))
    assert spectrum.to_json()["min_gap"] is None and "constant" in str(spectrum)
    assert len(spectrum.plot().axes) == 1


def test_the_command_reports_draws_and_refuses(cli):
    report = cli("spectrum", "examples/circle.yaml", "--points", 5, "--plot", "s.svg", "--json").json
    assert report["s"] == [0, 0.25, 0.5, 0.75, 1] and report["min_gap"] == pytest.approx(1) and Path("s.svg").exists()
    assert report["levels"][-1][:8] == pytest.approx([0.379695985] * 8)
    assert "past the limit" in cli("spectrum", WORKLOADS / "perceptron-63.yaml").err
    assert "points is 1" in cli("spectrum", "examples/circle.yaml", "--points", 1).err
