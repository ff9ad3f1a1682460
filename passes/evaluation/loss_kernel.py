"""Generate the code that tabulates a network's loss, for a CPU or a GPU.

Input:     Network.
Output:    a LossKernel for each batch of samples; their sum at a basis state is the loss there.
Invariant: a value is accurate to rounding, or else not finite; the caller recomputes those by the exact forward pass.
"""

import hashlib
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..algebra.exact import Exact, find_common_unit
from ..algebra.expression import parse
from ..algebra.formula import Formula
from ..algebra.functions import FUNCTIONS
from ..ir.network import Network, Parameter, Samples
from .evaluator import NetworkEvaluator
from .separable import CONSTANT, HIGH, LOW, MIXED, Node, NodeFunctions, make_leaf, sum_nodes, to_node

TILE_QUBITS = 5  # always on the low side, so that a tile of low assignments is contiguous in the table
TILE_SIZE = 2**TILE_QUBITS
MIN_QUBITS = 2 * TILE_QUBITS
# The operations that have their names in C; the others are abs, select, invert and invert_shared.
LIBRARY_FUNCTIONS = FUNCTIONS.keys() - {"ge", "max", "abs", "pow"}

_MAX_IMBALANCE = 3  # qubits that a split may be away from the middle
_MAX_OPERATIONS = 2000  # Past this, compiling takes longer than it is likely to save.
_MAX_BATCH_SAMPLES = 512
_LEAF_VALUES = 2**21
_LEAF_COST = 50  # of one leaf value in NumPy, relative to one operation in the kernel
_FUNCTION_COST = 20
_CROSSING_LEVELS = {parse("tanh(z)", ["z"]): Fraction(0), parse("sigmoid(z)", ["z"]): Fraction(1, 2)}


@dataclass(frozen=True, eq=False)
class LossKernel:
    """At the state high_states[h] + tile_states[t] + lane, the loss of the batch is

    high_totals[h] + low_totals[t, lane] + scale · Σ over samples s of evaluate(low[t, s], high[h, s], constants[s]).
    """

    source: str  # defines evaluate(low, low_index, high, high_index, constants, constant_index) on flat arrays
    low: NDArray[np.float64]  # tiles × samples × leaves × lanes
    high: NDArray[np.float64]  # high assignments × samples × leaves
    constants: NDArray[np.float64]  # samples × leaves
    low_totals: NDArray[np.float64]
    high_totals: NDArray[np.float64]
    tile_states: NDArray[np.int64]
    high_states: NDArray[np.int64]
    scale: float


def define_function(source: str, namespace: dict[str, Any]) -> Callable[..., Any]:
    """Execute a LossKernel's `source`, in which `namespace` provides `load`, `read` and the operations."""
    scope = dict(namespace)
    exec(source, scope)  # It consists of the generator's own names and of integers.
    scope["evaluate"].__qualname__ += hashlib.sha256(source.encode()).hexdigest()[:16]
    return scope["evaluate"]


def plan_loss_kernels(network: Network) -> list[Callable[[], LossKernel]]:
    """Return a function that builds the kernel of each batch of samples, or none if `network` is unsuitable."""
    qubits, samples, order = network.qubits, network.distinct_samples, _order_qubits(network)
    if qubits < MIN_QUBITS or sum(len(unit.sources) for layer in network.layers for unit in layer) > _MAX_OPERATIONS:
        return []
    costs = {}
    for size in range(qubits // 2 - _MAX_IMBALANCE, qubits // 2 + _MAX_IMBALANCE + 1):
        low = tuple(sorted({*order[:size], *range(TILE_QUBITS)}))
        nodes = _list_nodes(_Tracer(network, samples[:2], low).trace(has_penalty=False)[0])
        mixed = [node for node in nodes if node.side == MIXED]
        if len(mixed) <= _MAX_OPERATIONS and len(low) < qubits:
            operations = sum(
                max(1, len(n.operands) - 1) if n.operation in ("+", "*", "select", "mask") else _FUNCTION_COST
                for n in mixed
            )
            costs[low] = (operations << qubits) + _LEAF_COST * qubits * (2 ** len(low) + 2 ** (qubits - len(low)))
    if not costs:
        return []
    low = min(costs, key=costs.__getitem__)
    size = min(_MAX_BATCH_SAMPLES, max(16, _LEAF_VALUES >> max(len(low), qubits - len(low))))
    return [
        lambda start=start: _Tracer(network, samples[start : start + size], low).build_kernel(has_penalty=not start)  # type: ignore[misc]
        for start in range(0, len(samples), size)
    ]


class _Tracer(NetworkEvaluator[Node]):
    def __init__(self, network: Network, samples: Samples, low_qubits: tuple[int, ...]) -> None:
        super().__init__(network)
        self.samples, self.functions = samples, NodeFunctions()
        self.low_states = _list_states(low_qubits)
        self.high_states = _list_states(tuple(qubit for qubit in range(network.qubits) if qubit not in low_qubits))

    def get_input(self, index: int) -> Node:
        return _make_constant(self.samples.inputs[:, index])

    def get_label(self, index: int) -> Node:
        return _make_constant(self.samples.labels[:, index])

    def get_parameter(self, parameter: Parameter) -> Node:
        parts = [to_node(parameter.offset)]
        for states in (self.low_states[None, None], self.high_states[None, :, None]):
            if (integers := states >> parameter.qubits.start & 2 ** len(parameter.qubits) - 1).any():
                parts.append(make_leaf(integers * float(parameter.step), abs(parameter.step)))
        return sum_nodes(parts)

    def apply(self, formula: Formula, values: dict[str, Node]) -> Node:
        result = to_node(formula.evaluate(values, self.functions.call))
        if formula in _CROSSING_LEVELS:
            self.functions.crossings[result] = _CROSSING_LEVELS[formula], values["z"]
        return result if result.bound < 1e300 else self.functions.require_finite(result)

    def sum_parts(self, parts: list[Node]) -> Node:
        return sum_nodes(parts)

    def trace(self, *, has_penalty: bool) -> tuple[Node, float]:
        """Return each sample's share of the loss, and a common factor that it leaves out."""
        network, weights = self.network, self.samples.weights
        scale = find_common_unit(term.scale for term in network.terms)
        with np.errstate(all="ignore"):
            terms = [self.evaluate_loss_term(term) * (term.scale / scale) for term in network.terms]
            parts = [reduce(operator.add, terms) * _make_constant(weights * (1 / weights.unit))]
            if has_penalty and network.penalty is not None:
                share = 1 / (scale * weights.unit * len(weights))
                parts += [self.apply(network.penalty, {"w": self.get_parameter(p)}) * share for p in network.parameters]
            summands = sum_nodes([*parts, *self.functions.guards]).summands
            return sum_nodes([part for summand in summands for part in _split_select(summand)]), float(
                scale * weights.unit
            )

    def build_kernel(self, *, has_penalty: bool) -> LossKernel:
        loss, scale = self.trace(has_penalty=has_penalty)
        sample_count, low_count, high_count = len(self.samples), len(self.low_states), len(self.high_states)
        totals = {LOW: np.zeros(low_count), HIGH: np.zeros(high_count)}
        for summand in loss.summands:
            if summand.side != MIXED:
                by_sample = np.broadcast_to(summand.values, (sample_count, *summand.values.shape[1:]))
                totals[summand.side or HIGH] += scale * by_sample.sum(axis=0).ravel()
        source, leaves = _generate_source([summand for summand in loss.summands if summand.side == MIXED])
        low = np.empty((low_count // TILE_SIZE, sample_count, len(leaves[LOW]), TILE_SIZE))
        high = np.empty((high_count, sample_count, len(leaves[HIGH])))
        constants = np.empty((sample_count, len(leaves[CONSTANT])))
        for index, leaf in enumerate(leaves[LOW]):
            low[:, :, index] = leaf.values.reshape(-1, len(low), TILE_SIZE).swapaxes(0, 1)
        for index, leaf in enumerate(leaves[HIGH]):
            high[:, :, index] = leaf.values[:, :, 0].T
        for index, leaf in enumerate(leaves[CONSTANT]):
            constants[:, index] = leaf.values.ravel()
        tile_states = self.low_states[::TILE_SIZE].copy()
        return LossKernel(source, low, high, constants, totals[LOW], totals[HIGH], tile_states, self.high_states, scale)


def _split_select(node: Node) -> list[Node]:
    """Return summands for `node`. If it selects between constants, one is a leaf and the other a masked addition."""
    if node.operation != "select" or any(case.side != CONSTANT for case in node.operands[2:]):
        return [node]
    left, right, if_true, if_false = node.operands
    if not np.isfinite(if_false.values).all():
        return [node]
    return [if_false, replace(node, operation="mask", operands=(left, right, if_true + if_false * -1))]


def _make_constant(values: Exact) -> Node:
    reduced = values.normalize()
    return make_leaf(reduced.to_floats().reshape(-1, 1, 1), reduced.unit)


def _list_states(qubits: tuple[int, ...]) -> NDArray[np.int64]:
    """Return the basis states in which only `qubits` may be set, in order."""
    return reduce(lambda states, qubit: np.concatenate([states, states + 2**qubit]), qubits, np.zeros(1, np.int64))


def _order_qubits(network: Network) -> list[int]:
    """Order the qubits depth first, so that some splits leave each unit, with its outgoing weight, on one side."""
    visited = set()

    def iter_qubits(layer: int, index: int) -> Iterator[int]:
        if layer >= 0 and (layer, index) not in visited:
            visited.add((layer, index))
            unit = network.layers[layer][index]
            for source, weight in zip(unit.sources, unit.weights, strict=True):
                yield from iter_qubits(layer - 1, source)
                yield from weight.qubits
            yield from unit.bias.qubits

    last = len(network.layers) - 1
    return list(
        dict.fromkeys(qubit for index in range(len(network.layers[last])) for qubit in iter_qubits(last, index))
    )


def _list_nodes(*roots: Node) -> list[Node]:
    """Return the nodes under `roots`, each after its operands."""
    ordered: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in ordered:
            for operand in node.operands:
                visit(operand)
            ordered[node] = None

    for root in roots:
        visit(root)
    return list(ordered)


def _generate_source(summands: list[Node]) -> tuple[str, dict[int, list[Node]]]:
    """Return the source of a function that adds `summands`, and the leaves that it reads on each side."""
    leaves: dict[int, list[Node]] = {CONSTANT: [], LOW: [], HIGH: []}
    names: dict[Node, str] = {}
    lines = ["def evaluate(low, low_index, high, high_index, constants, constant_index):"]
    for node in _list_nodes(*summands):
        operands = [names[operand] for operand in node.operands]
        if node.side != MIXED:
            index = len(leaves[node.side])
            reads = f"read(constants, constant_index + {index})", f"load(low, low_index + {index * TILE_SIZE})"
            expression = (*reads, f"read(high, high_index + {index})")[node.side]
            leaves[node.side].append(node)
        elif node.operation in ("+", "*"):
            expression = f" {node.operation} ".join(operands)
        elif node.operation == "mask":
            expression = f"select({', '.join(operands)}, -0.0)"  # Only −0.0 is an identity of floating-point addition.
        else:
            expression = f"{node.operation}({', '.join(operands)})"
        names[node] = f"v{len(names)}"
        lines.append(f"    {names[node]} = {expression}")
    return "\n".join([*lines, f"    return {' + '.join(names[summand] for summand in summands) or 0.0}"]), leaves
