"""What each pass makes of a problem, cut to a readable length."""

from collections.abc import Iterable, Iterator
from itertools import islice

import networkx
import sympy

from hamcomp.passes.algebra.basis import Basis
from hamcomp.passes.analysis.symbolic import SymbolicEvaluator, round_fractions, to_sympy
from hamcomp.passes.analysis.terms import count_terms_by_degree
from hamcomp.passes.errors import TooLarge
from hamcomp.passes.expansion.expand import expand
from hamcomp.passes.pipeline import CircuitPipeline
from hamcomp.program.hamiltonian import Hamiltonian
from hamcomp.runtime.display import format_table
from hamcomp.spec.problem import Problem

_LINES = 8
_LINE_WIDTH = 300
_MAX_SYNTHESISED_CX = 2**17


def explain_passes(
    problem: Problem, pipeline: CircuitPipeline, hamiltonian: Hamiltonian | None
) -> list[tuple[str, list[str]]]:
    """A title and some lines for each pass that can run."""
    network = problem.compiled_network
    sections = [
        ("Loss", _describe_loss(problem)),
        ("Encode", _truncate_lines(map(str, network.parameters), len(network.parameters))),
    ]
    if hamiltonian is not None:
        sections += [
            ("Expand and reduce", _try_collect(_describe_reduction(problem, hamiltonian))),
            ("Pauli form, with T = (1 - Z)/2", [f"H = {hamiltonian.z}"]),
            ("Terms by degree", _try_collect(_describe_degrees(hamiltonian))),
            ("Interaction graph", _try_collect(_describe_graph(hamiltonian))),
        ]
    return [
        *sections,
        ("Plan each synthesis strategy", [str(candidate.estimate) for candidate in pipeline.candidates]),
        ("Select and synthesise", _try_collect(_describe_selection(pipeline))),
        ("Trotter steps", [str(pipeline.schedule), f"δ = {problem.pipeline.flip_scale:.6g}"]),
    ]


def _describe_selection(pipeline: CircuitPipeline) -> Iterator[str]:
    counts = [candidate.estimate.cx for candidate in pipeline.candidates if candidate.estimate.cx is not None]
    if min(counts, default=0) > _MAX_SYNTHESISED_CX:
        raise TooLarge(f"every layer has over {_MAX_SYNTHESISED_CX:,} CX; 'hamcomp compile' builds it")
    yield f"{pipeline.selection.name}: {pipeline.selection.layer}"


def _truncate_lines(lines: Iterable[str], count: int) -> list[str]:
    shown = [line if len(line) <= _LINE_WIDTH else f"{line[:_LINE_WIDTH]} …" for line in islice(lines, _LINES)]
    return shown + [f"… ({count - _LINES:,} more)"] * (count > _LINES)


def _try_collect(lines: Iterator[str]) -> list[str]:
    try:
        return list(lines)
    except TooLarge as error:
        return [f"not shown: {error.message}"]


def _describe_loss(problem: Problem) -> list[str]:
    network = problem.compiled_network
    walk = SymbolicEvaluator(network, problem.data.columns.input_names if problem.data else [])
    lines = []
    for layer, units in enumerate(network.layers if problem.data else ()):
        formulas = (
            f"{walk.evaluate_unit(layer, index)} = {walk.compute_activation(layer, index)}"
            for index in range(len(units))
        )
        lines += _truncate_lines(formulas, len(units))
    total = round_fractions(sympy.Add(*(walk.evaluate_loss_term(term) * term.scale for term in network.terms[:100])))
    more = " + …" * (len(network.terms) > 100)
    samples = network.samples
    is_weighted = samples.weights.bound * samples.weights.unit != 1 or not samples.weights.counts.all()
    over = f"Σ over {len(samples):,} {'weighted ' * is_weighted}samples of " if problem.data else ""
    lines += _truncate_lines([f"loss = {over}{total}{more}"], 1)
    if network.penalty is not None:
        lines.append(f"       + Σ over trained w of {to_sympy(network.penalty)}")
    return lines


def _describe_reduction(problem: Problem, hamiltonian: Hamiltonian) -> Iterator[str]:
    try:
        work = expand(problem.compiled_network, basis=Basis.T)
    except TooLarge:
        work = expand(problem.compiled_network)
    yield str(work)
    yield f"loss = {hamiltonian.t}"


def _describe_degrees(hamiltonian: Hamiltonian) -> Iterator[str]:
    t, z = count_terms_by_degree(hamiltonian.t), count_terms_by_degree(hamiltonian.z)
    rows = [[str(degree), f"{t.get(degree, 0):,}", f"{z.get(degree, 0):,}"] for degree in sorted(t | z)]
    yield from format_table([["degree", "T", "Z"], *rows], left=0)


def _describe_graph(hamiltonian: Hamiltonian) -> Iterator[str]:
    graph = hamiltonian.to_networkx()
    sizes = [len(component) for component in networkx.connected_components(graph)]
    neighbours = [count for _, count in graph.degree]
    yield f"qubits {len(graph):,}, edges {graph.number_of_edges():,}, density {networkx.density(graph):.3g}"
    yield f"components {len(sizes):,}, qubits in the largest {max(sizes):,}"
    yield f"neighbours from {min(neighbours)} to {max(neighbours)}, mean {sum(neighbours) / len(graph):.3g}"
