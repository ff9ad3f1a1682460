"""Trying and undoing one flip on a Graph.

A trial writes each changed row to its slot's spare buffer and swaps the two offsets, so accepting it costs nothing
and rejecting it is another swap. Offsets are unsigned, which removes the negative index test and lets loops vectorise.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from hamcomp.classical import opcodes as op
from hamcomp.classical.graph import SNAPPED, TERM, UPDATED, Graph
from hamcomp.passes.algebra.functions import FUNCTIONS
from hamcomp.passes.jit import compile_kernel

# These kernels allocate nothing, so they go without the reference counts that would be half of a flip's time.
internal_kernel = compile_kernel(_nrt=False, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
inline_kernel = compile_kernel(
    _nrt=False, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True
)
Index = Any  # an integer of whichever width and sign the caller has
_TIE = 2.0**-40
_SNAP = 256.0


def _build_dispatcher(names: list[str], opcode: int) -> Any:
    """Return a kernel (code, x) that applies `names[code − opcode]`. It is a chain of comparisons once inlined."""
    function = FUNCTIONS[names[0]].on_floats
    if len(names) == 1:
        return register_jitable(lambda code, x: function(x))
    dispatch_rest = _build_dispatcher(names[1:], opcode + 1)
    return register_jitable(lambda code, x: function(x) if code == opcode else dispatch_rest(code, x))


_dispatch_function = _build_dispatcher(op.SCALAR_FUNCTIONS, op.POW + 1)


@internal_kernel
def _evaluate_scalar_function(code: int, left: float, right: float) -> float:
    if code == op.NEARLY_FLOOR:
        return np.floor(left + _TIE * abs(left))
    if code == op.FLOOR:
        return np.floor(left / right)
    if code == op.POW:
        return 1 / left if right == -1 else left**right
    return _dispatch_function(code, left)


@inline_kernel
def _compute_tanh(x: float) -> float:
    """Accurate to a few ulp. Unlike the library's it vectorises, and most networks' time goes here.

    It is the continued fraction for tanh(x/32), doubled five times by tanh 2a = 2·tanh a/(1 + tanh² a).
    """
    a = (20.0 if x > 20 else -20.0 if x < -20 else x) / 32
    square = a * a
    above = a * (135135 + square * (17325 + square * (378 + square)))
    below = 135135 + square * (62370 + square * (3150 + square * 28))
    for _ in range(5):
        above, below = 2 * above * below, above * above + below * below
    return above / below


@inline_kernel
def _execute(memory: np.ndarray, code: np.void, out: Index, x: Index, y: Index, length: Index) -> None:
    kind, a, b, c, d = (
        code["op"],
        code["left_factor"],
        code["left_constant"],
        code["right_factor"],
        code["right_constant"],
    )
    if kind == op.MULTIPLY:
        for s in range(length):
            memory[out + s] = (a * memory[x + s] + b) * (c * memory[y + s] + d)
    elif kind == op.ADD:
        for s in range(length):
            memory[out + s] = (a * memory[x + s] + b) + (c * memory[y + s] + d)
    elif kind == op.AT_LEAST or kind == op.NEARLY_AT_LEAST:
        tie = 0.0 if kind == op.AT_LEAST else _TIE
        for s in range(length):
            left = a * memory[x + s] + b
            memory[out + s] = 1.0 if left + tie * abs(left) >= c * memory[y + s] + d else 0.0
    elif kind == op.MAX:
        for s in range(length):
            left, right = a * memory[x + s] + b, c * memory[y + s] + d
            memory[out + s] = left if left > right else right
    elif kind == op.ABS:
        for s in range(length):
            memory[out + s] = abs(a * memory[x + s] + b)
    elif kind == op.TANH:
        for s in range(length):
            memory[out + s] = _compute_tanh(a * memory[x + s] + b)
    elif kind == op.LOOK_UP:
        for s in range(length):
            memory[out + s] = memory[y + np.uint64(np.int64(memory[x + s] + b))]
    else:
        for s in range(length):
            memory[out + s] = _evaluate_scalar_function(kind, a * memory[x + s] + b, c * memory[y + s] + d)


@compile_kernel(_nrt=False, fastmath={"reassoc"}, no_cpython_wrapper=True, no_cfunc_wrapper=True)
def _compute_dot(memory: np.ndarray, x: Index, y: Index, length: Index) -> float:
    total = 0.0
    for s in range(length):
        total += memory[x + s] * memory[y + s]
    return total


@inline_kernel
def _accumulate(
    memory: np.ndarray, out: Index, base: Index, length: Index, x: Index, y: Index, a: float, b: float, c: float
) -> None:
    """out = base + a·x + b·y + c. The vectoriser must see for itself when out and base are one row."""
    if out == base:
        for s in range(length):
            memory[out + s] += a * memory[x + s] + b * memory[y + s] + c
    else:
        for s in range(length):
            memory[out + s] = memory[base + s] + (a * memory[x + s] + b * memory[y + s] + c)


@inline_kernel
def _swap(offsets: np.ndarray, replica: int, node: np.void) -> None:
    spare, total, result = len(offsets) - 1, node["total"], node["result"]
    offsets[replica, total], offsets[spare, total] = offsets[spare, total], offsets[replica, total]
    if result != total:
        offsets[replica, result], offsets[spare, result] = offsets[spare, result], offsets[replica, result]


@internal_kernel
def _sum_links(memory: np.ndarray, links: np.ndarray, offsets: np.ndarray, integers: np.ndarray, node: np.void) -> None:
    """A unit's sum from all of its links, for one replica's offsets and integers."""
    out, length = offsets[node["total"]], np.uint64(node["length"])
    if node["kind"] == SNAPPED:
        for s in range(length):
            total = size = 0.0
            for index in range(node["link"], node["link_end"]):
                link = links[index]
                weight = link["base"] + link["step"] * integers[link["parameter"]]
                part = weight * (link["factor"] * memory[offsets[link["source"]] + s] + link["constant"])
                total, size = total + part, size + _SNAP * abs(part)
            # Transcendental values that cancel exactly must reach the threshold as a tie.
            memory[out + s] = (total + size) - size
        return
    for s in range(length):
        memory[out + s] = 0.0
    for index in range(node["link"], node["link_end"]):
        link = links[index]
        weight, x = link["base"] + link["step"] * integers[link["parameter"]], offsets[link["source"]]
        _accumulate(memory, out, out, length, x, x, weight * link["factor"], 0.0, weight * link["constant"])


@inline_kernel
def try_flip(graph: Graph, replica: int, qubit: Index, sign: Index) -> float:
    """Flip a qubit on (sign 1) or off (−1) and return the change in the loss. Sign 0 computes every node afresh."""
    (
        nodes,
        links,
        qubits,
        codes,
        uses,
        readers,
        level_starts,
        memory,
        offsets,
        integers,
        terms,
        queue,
        queued,
        is_queued,
    ) = graph
    spare, change = len(offsets) - 1, 0.0
    # The first pass follows the links that use the flipped weight. Each later one follows a changed node's readers.
    pending, first, end = uses, qubits[qubit]["use"], qubits[qubit]["use_end"]
    step = sign * qubits[qubit]["bit_value"]
    integers[replica, qubits[qubit]["parameter"]] += step
    if sign == 0:
        end = first
        for index in range(len(nodes)):
            queue[level_starts[nodes[index]["level"]] + queued[nodes[index]["level"]]] = index
            queued[nodes[index]["level"]] += 1
            is_queued[index] = 1
    level = done = 0
    while True:
        for position in range(first, end):
            link = links[pending[position]]
            node = nodes[link["node"]]
            base = offsets[replica, node["total"]]
            if not is_queued[link["node"]]:
                is_queued[link["node"]] = 1
                queue[level_starts[node["level"]] + queued[node["level"]]] = link["node"]
                queued[node["level"]] += 1
                if node["kind"] != TERM:
                    _swap(offsets, replica, node)
            if node["kind"] == UPDATED and sign != 0:
                out, new, length = (
                    offsets[replica, node["total"]],
                    offsets[replica, link["source"]],
                    np.uint64(node["length"]),
                )
                if step != 0:
                    # w′a′ − wa = (w′ − w)·a + w′·(a′ − a). A changed source keeps its old row in the spare buffer.
                    invalidated = link["reads"] < len(nodes) and is_queued[link["reads"]]
                    old, moved = offsets[spare, link["source"]] if invalidated else new, step * link["step"]
                    _accumulate(
                        memory, out, base, length, old, old, moved * link["factor"], 0.0, moved * link["constant"]
                    )
                else:
                    weight = (link["base"] + link["step"] * integers[replica, link["parameter"]]) * link["factor"]
                    _accumulate(memory, out, base, length, new, offsets[spare, link["source"]], weight, -weight, 0.0)
        while level < len(queued) and done == queued[level]:
            level, done = level + 1, 0
        if level == len(queued):
            return change
        index = queue[level_starts[level] + done]
        node, length = nodes[index], np.uint64(nodes[index]["length"])
        done += 1
        if node["kind"] != TERM and (node["kind"] != UPDATED or sign == 0):
            _sum_links(memory, links, offsets[replica], integers[replica], node)
        for position in range(node["code"], node["code_end"]):
            code = codes[position]
            out, x, y = (
                offsets[replica, code["result"]],
                offsets[replica, code["left"]],
                offsets[replica, code["right"]],
            )
            _execute(memory, code, out, x, y, length)
        if node["kind"] == TERM:
            total = _compute_dot(memory, offsets[replica, node["result"]], offsets[replica, node["total"]], length)
            terms[spare, index] = node["scale"] * total + node["offset"]
            change += terms[spare, index] - terms[replica, index]
        pending, first, end, step = readers, node["reader"], node["reader_end"], 0.0


@inline_kernel
def finish_flip(graph: Graph, replica: int, qubit: Index, sign: Index, accept: bool) -> None:
    """Accept or undo the last trial, by `accept`."""
    if not accept:
        graph.integers[replica, graph.qubits[qubit]["parameter"]] -= sign * graph.qubits[qubit]["bit_value"]
    for level in range(len(graph.queued)):
        for position in range(graph.queued[level]):
            index = graph.queue[graph.level_starts[level] + position]
            graph.is_queued[index] = 0
            if graph.nodes[index]["kind"] == TERM:
                if accept:
                    graph.terms[replica, index] = graph.terms[len(graph.terms) - 1, index]
            elif not accept:
                _swap(graph.offsets, replica, graph.nodes[index])
        graph.queued[level] = 0
