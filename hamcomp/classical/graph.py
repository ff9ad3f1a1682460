"""Any network as the arrays that the flip kernel reads.

A node is a unit or a loss term. A flip changes the sums of the units that use its weight; a changed node reruns
its program and queues the nodes that read it, level by level.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from math import floor, log10
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hamcomp.classical.labels import extract_label_terms
from hamcomp.classical.opcodes import INTEGER_LIMIT, ONES, POW, ROUNDING, ZERO, Bytecode, Value, convert_to_unit
from hamcomp.passes.algebra.exact import ONE, Exact, find_common_unit
from hamcomp.passes.algebra.formula import Formula, make_symbol
from hamcomp.passes.ir.network import Network, Parameter, Unit

# How a node gets its sum. Integers are updated incrementally; floats would drift, so they are summed again.
UPDATED, RECOMPUTED, SNAPPED, TERM = range(4)
# A link adds (base + step × its parameter's integer) × (factor × its source's row + constant) to its node's sum.
# It `reads` the node that writes that row. A term's links only queue it.
LINK = np.dtype(
    [(name, np.uint32) for name in ("node", "reads", "source", "parameter")]
    + [(name, np.float64) for name in ("base", "step", "factor", "constant")],
    align=True,
)
# A term's loss is scale × Σ (row in `result`) × (row in `total`) + offset: it keeps its sample weights there.
NODE = np.dtype(
    [(name, np.uint32) for name in ("kind", "level", "length", "total", "result", "code", "code_end")]
    + [(name, np.uint32) for name in ("link", "link_end", "reader", "reader_end")]
    + [("scale", np.float64), ("offset", np.float64)],
    align=True,
)
QUBIT = np.dtype(
    [("parameter", np.uint32), ("use", np.uint32), ("use_end", np.uint32), ("bit_value", np.float64)], True
)
CODE = np.dtype(
    [(name, np.uint32) for name in ("op", "result", "left", "right")]
    + [(name, np.float64) for name in ("left_factor", "left_constant", "right_factor", "right_constant")],
    align=True,
)
_PASS_OVERHEAD = 64.0  # in numbers computed
_SLOW_PASSES = 60  # the cost of one transcendental function, in passes
_NO_NODE = 2**32 - 1
_MAX_NARROW_LINKS = 8  # Summing this many again is cheap.
_INPUT_DIGITS = range(14, 8, -1)


class Graph(NamedTuple):
    nodes: NDArray[Any]
    links: NDArray[Any]
    qubits: NDArray[Any]
    codes: NDArray[Any]
    uses: NDArray[np.uint32]  # links, by parameter
    readers: NDArray[np.uint32]  # links, by the node that they read
    level_starts: NDArray[np.uint32]  # where each level's part of the queue starts
    memory: NDArray[np.float64]  # every row, end to end
    # The rest is by replica. `offsets` has one more row: each slot's spare buffer, with a trial's old row.
    offsets: NDArray[np.uint64]
    integers: NDArray[np.float64]  # of each parameter, and a last 0 for fixed weights
    terms: NDArray[np.float64]  # each node's share of the loss; the last row holds the trial's
    queue: NDArray[np.uint32]
    queued: NDArray[np.uint32]  # the length of each level's part
    is_queued: NDArray[np.uint8]


class GraphPlan:
    """The part of a Graph that all runs share."""

    def __init__(self, network: Network) -> None:
        self.qubits = network.qubits
        self._network = network
        self._samples = samples = network.distinct_samples
        self._bytecode = bytecode = Bytecode(len(samples))
        self._index = {p.qubits.start: index for index, p in enumerate(network.parameters)}
        self._nodes: list[tuple[Any, ...]] = []
        self._links: list[tuple[Any, ...]] = []

        layer = [(_NO_NODE, value) for value in self._add_inputs()]
        for level, units in enumerate(network.layers):
            layer = [self._add_unit(unit, level, layer, len(samples)) for unit in units]
        level, weights = len(network.layers), bytecode.add_constant_row(samples.weights.to_floats()).slot
        for term in network.terms:
            formula, parts = extract_label_terms(term, samples)
            reads = {name: layer[index] for name, index in term.outputs}
            reads |= {name: (_NO_NODE, bytecode.add_constant_row(values)) for name, values in parts.items()}
            self._add_term(formula, reads, term.scale, weights, len(samples))
        if network.penalty is not None:
            for parameter in network.parameters:
                weight = self._add_unit(Unit((), (), parameter, make_symbol("z")), 0, [], 1)
                self._add_term(network.penalty, {"w": weight}, ONE, ONES, 1)
        self._shared = self._build_tables(level + 1)

    @cached_property
    def work(self) -> float:
        """About how many numbers an average flip computes."""
        nodes, links, _, _, uses, readers, _ = self._shared
        sums = np.where(np.isin(nodes["kind"], (UPDATED, TERM)), 1, nodes["link_end"] - nodes["link"])
        slow = np.concatenate([[0], np.cumsum(np.where(self._shared[3]["op"] >= POW, _SLOW_PASSES, 1))])
        cost = (sums + slow[nodes["code_end"]] - slow[nodes["code"]]) * (nodes["length"] + _PASS_OVERHEAD)
        by_level = np.bincount(nodes["level"], cost)
        edges = np.repeat(np.arange(len(nodes)), nodes["reader_end"] - nodes["reader"]), links["node"][readers]
        for level in range(len(by_level) - 2, -1, -1):
            invalidated = np.minimum(np.bincount(edges[0], cost[edges[1]], len(nodes)), by_level[level + 1 :].sum())
            cost += np.where(nodes["level"] == level, invalidated, 0)
        return float(cost[links["node"][uses]].sum() / len(self._network.parameters))

    def count_bytes(self, replicas: int) -> int:
        """The bytes that `allocate_state(replicas)` takes."""
        lengths = np.array(self._bytecode.lengths)
        return 8 * int(lengths.sum() + replicas * lengths[self._bytecode.replica_slots].sum())

    def allocate_state(self, replicas: int) -> Graph:
        bytecode, nodes = self._bytecode, len(self._nodes)
        lengths = np.tile(np.array(bytecode.lengths, np.int64), (replicas + 1, 1))
        shared = np.ones(len(bytecode.lengths), np.bool_)
        shared[bytecode.replica_slots] = False
        lengths[1:, shared] = 0
        offsets = np.cumsum(lengths).reshape(lengths.shape) - lengths
        offsets[:, shared] = offsets[0, shared]
        memory = np.zeros(lengths.sum())
        for slot, row in bytecode.constant_rows.items():
            memory[offsets[0, slot] :][: len(row)] = row
        integers = np.zeros((replicas, len(self._network.parameters) + 1))
        queue = np.zeros(nodes, np.uint32), np.zeros(len(self._shared[-1]), np.uint32), np.zeros(nodes, np.uint8)
        own = memory, offsets.astype(np.uint64), integers, np.zeros((replicas + 1, nodes))
        return Graph._make((*self._shared, *own, *queue))

    def _add_inputs(self) -> list[Value]:
        """Long decimals are rounded where that lets a wide first layer be updated in integers."""
        inputs, error = self._samples.inputs.normalize(), ZERO
        wide = [unit for unit in self._network.layers[0] if len(unit.sources) > _MAX_NARROW_LINKS]
        weights = [
            (_find_parameter_unit(unit.weights), sum(map(_get_magnitude, unit.weights)), unit.bias) for unit in wide
        ]

        def is_representable(unit: Fraction, size: Fraction) -> bool:
            return all(
                size * total + _get_magnitude(bias)
                < INTEGER_LIMIT * find_common_unit([unit * step, bias.offset, bias.step])
                for step, total, bias in weights
            )

        size = inputs.bound * inputs.unit
        if size and not is_representable(inputs.unit, size):
            grids = (Fraction(10) ** (floor(log10(size)) - digits) for digits in _INPUT_DIGITS)
            if grid := next((grid for grid in grids if is_representable(grid, size + grid)), None):
                inputs, error = (
                    Exact.from_integers(np.rint(inputs.to_floats() / float(grid)).astype(np.int64), grid),
                    grid,
                )
        rows = (self._bytecode.add_constant_row(inputs[:, column]) for column in range(inputs.shape[1]))
        return [replace(row, error=row.error + error) for row in rows]

    def _add_unit(self, unit: Unit, level: int, layer: list[tuple[int, Value]], length: int) -> tuple[int, Value]:
        bytecode, node, first_link, first_code = (
            self._bytecode,
            len(self._nodes),
            len(self._links),
            len(self._bytecode.codes),
        )
        links = [(weight, *layer[source]) for weight, source in zip(unit.weights, unit.sources, strict=True)]
        links += [(unit.bias, _NO_NODE, bytecode.make_constant(1))] if _get_magnitude(unit.bias) else []
        size = sum((_get_magnitude(weight) * source.magnitude for weight, _, source in links), ZERO)
        error = sum((_get_magnitude(weight) * source.error for weight, _, source in links if source.error), ZERO)
        step = find_common_unit(_find_parameter_unit([weight]) * source.unit for weight, _, source in links)
        is_integer = all(source.is_integer for _, _, source in links) and size < INTEGER_LIMIT * step
        if not is_integer:
            step, error = ONE, error + size * ROUNDING * len(links)
        for weight, read, source in links:
            per_source = source.unit if is_integer else ONE
            base, weight_step = (float(part * per_source / step) for part in (weight.offset, weight.step))
            parameter = self._index[weight.qubits.start] if weight.qubits else len(self._index)
            self._links.append(
                (node, read, source.slot, parameter, base, weight_step, *convert_to_unit(source, per_source))
            )
        z = Value(bytecode, bytecode.allocate_replica_slot(length), step, ZERO, size / step, is_integer, error)
        output = bytecode.emit_activation(unit.activation, z)
        kind = UPDATED if is_integer else SNAPPED if self._network.has_jumps and self._network.numerical else RECOMPUTED
        spans = first_code, len(bytecode.codes), first_link, len(self._links), 0, 0
        self._nodes.append((kind, level, length, z.slot, output.slot, *spans, 0, 0))
        return node, output

    def _add_term(
        self, formula: Formula, reads: dict[str, tuple[int, Value]], scale: Fraction, weights: int, length: int
    ) -> None:
        bytecode, first_code = self._bytecode, len(self._bytecode.codes)
        for read, _ in reads.values():
            self._links.append((len(self._nodes), read, ONES, len(self._index), 0, 0, 0, 0))
        value = bytecode.evaluate(formula, {name: value for name, (_, value) in reads.items()}) * scale
        offset = float(value.constant) * float(bytecode.constant_rows[weights][:length].sum())
        spans = first_code, len(bytecode.codes), 0, 0, 0, 0
        level = len(self._network.layers)
        self._nodes.append((TERM, level, length, weights, value.slot, *spans, float(value.factor), offset))

    def _build_tables(self, levels: int) -> tuple[NDArray[Any], ...]:
        parameters = self._network.parameters
        nodes, links = np.array(self._nodes, NODE), np.array(self._links, LINK)
        codes = np.array(
            [(*code, *numbers) for code, numbers in zip(self._bytecode.codes, self._bytecode.operands, strict=True)],
            CODE,
        )
        readers, starts = _group_by_key(links["reads"], len(nodes))
        nodes["reader"], nodes["reader_end"] = starts[:-1], starts[1:]
        uses, starts = _group_by_key(links["parameter"], len(parameters))
        qubits = np.array(
            [
                (index, starts[index], starts[index + 1], 2.0**bit)
                for index, parameter in enumerate(parameters)
                for bit in range(len(parameter.qubits))
            ],
            QUBIT,
        )
        return nodes, links, qubits, codes, uses, readers, _group_by_key(nodes["level"], levels)[1][:-1]


def _group_by_key(keys: NDArray[np.uint32], count: int) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """The positions of the keys from 0 to count − 1, by key, and where each key's positions start."""
    selected = np.flatnonzero(keys < count)
    order = selected[np.argsort(keys[selected], kind="stable")]
    return order.astype(np.uint32), np.searchsorted(keys[order], np.arange(count + 1)).astype(np.uint32)


def _get_magnitude(parameter: Parameter) -> Fraction:
    return max(abs(parameter.offset), abs(parameter.last))


def _find_parameter_unit(parameters: Sequence[Parameter]) -> Fraction:
    return find_common_unit(part for parameter in parameters for part in (parameter.offset, parameter.step))
