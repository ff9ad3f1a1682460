"""Carry-save addition: sums of weighted bits at about one AND for each operand.

An operand is a bit in a column j, worth 2^j. A full adder replaces three bits of a column by their XOR, and puts their
majority in the next column. The majority of a, b and s is s ⊕ (a ⊕ s)(b ⊕ s), which is one AND.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import batched

from .and_network import ONE, ZERO, AndNetwork, Bit

type Operand = tuple[int, Bit]  # the column, and the bit
type Term = tuple[Bit, int]  # a bit, and its coefficient
type VectorTerm = tuple[Bit, tuple[int, ...]]  # a bit, and its coefficient in each of several sums


@lru_cache(maxsize=2**14)
def split_digits(value: int) -> tuple[tuple[int, bool], ...]:
    """Return `value` as the fewest signed powers of two: each exponent, and whether it is subtracted."""
    magnitude = abs(value)
    added, subtracted = (3 * magnitude & ~magnitude) >> 1, (~(3 * magnitude) & magnitude) >> 1  # non-adjacent form
    if (added | subtracted).bit_count() >= magnitude.bit_count():
        added, subtracted = magnitude, 0
    exponents = (exponent for exponent in range(added.bit_length()) if (added | subtracted) >> exponent & 1)
    return tuple((exponent, bool(subtracted >> exponent & 1) != (value < 0)) for exponent in exponents)


def to_operands(terms: Iterable[Term]) -> tuple[list[Operand], int]:
    """Return operands and a constant with the sum of `terms`, by −bit = (1 − bit) − 1."""
    operands, constant = [], 0
    for bit, coefficient in terms:
        if bit <= ONE:
            constant += coefficient * len(bit)
            continue
        for column, is_negative in split_digits(coefficient):
            operands.append((column, bit ^ ONE if is_negative else bit))
            constant -= is_negative << column
    return operands, constant


def compute_width(operands: Iterable[Operand]) -> int:
    """Return the number of bits of the largest sum of `operands`."""
    return sum(1 << column for column, _ in operands).bit_length()


def count_carries(operands: Iterable[Operand], width: int, *, in_place: bool = False) -> int:
    """Return the ANDs that summing `operands` modulo 2^`width` takes; `in_place`, with one more bit in each column."""
    carries = total = 0
    for column in _to_columns(operands, width)[:-1]:
        carries = (len(column) + carries + in_place) // 2
        total += carries
    return total


def compute_sum(network: AndNetwork, operands: Iterable[Operand], constant: int, width: int) -> list[Bit]:
    """Return the `width` low bits of `constant` + Σ `operands`. The carries stay on their ancillas."""
    bits: list[Bit] = []
    carries: list[int] = []
    for index, column in enumerate(_to_columns([*operands, *_split_constant(constant, width)], width)):
        if not carries and len(column) <= 1:
            bits.append(column[0] if column else ZERO)
            continue
        if carries:
            sum_wire = carries.pop()
        else:
            sum_wire = network.allocate()
            network.append_xor(column.pop(0), sum_wire)
        carries = _add_column(network, [*map(_to_bit, carries), *column], sum_wire, is_top=index == width - 1)
        bits.append(_to_bit(sum_wire))
    return bits


def add_in_place(network: AndNetwork, wires: Sequence[int], operands: Iterable[Operand], constant: int) -> None:
    """Add `constant` + Σ `operands` to the integer on `wires`, modulo its width, and leave no carry behind.

    The operands are added in chunks whose carries fit in the free ancillas.
    """
    width = len(wires)
    remaining = [operand for operand in (*operands, *_split_constant(constant, width)) if operand[0] < width]
    remaining.sort(key=lambda operand: operand[0])
    start = 0
    while start < len(remaining):
        chunk = remaining[start : start + max(1, network.free_ancillas) + width]
        while len(chunk) > 1 and count_carries(chunk, width, in_place=True) > network.free_ancillas:
            chunk.pop()
        _add_chunk_in_place(network, wires, _to_columns(chunk, width))
        start += len(chunk)


def compute_partial_sums(
    network: AndNetwork, terms: Iterable[VectorTerm], sum_count: int
) -> list[tuple[list[Operand], int]]:
    """Return operands and a constant for each of `sum_count` sums of `terms`, after adding what the sums share.

    Bits whose coefficient vectors are equal up to a signed power of two are added first, once for all the sums. The
    sums are then split in halves, where more vectors coincide. In a single sum this multiplies by each odd
    coefficient only once.
    """
    groups: defaultdict[tuple[int, ...], list[Term]] = defaultdict(list)
    for bit, vector in terms:
        if any(vector):
            direction, factor = _normalize_vector(vector)
            groups[direction].append((bit, factor))
    reduced: list[VectorTerm] = []
    for direction, group in groups.items():
        use_count = sum(len(split_digits(value)) for value in direction)
        if use_count > 1 and len(group) > 2:
            group = _try_reduce(network, group, use_count)
        reduced += [(bit, tuple([factor * value for value in direction])) for bit, factor in group]
    if sum_count == 1:
        return [to_operands((bit, coefficient) for bit, (coefficient,) in reduced)]
    half = sum_count // 2
    return [
        *compute_partial_sums(network, [(bit, vector[:half]) for bit, vector in reduced], half),
        *compute_partial_sums(network, [(bit, vector[half:]) for bit, vector in reduced], sum_count - half),
    ]


def _try_reduce(network: AndNetwork, terms: list[Term], use_count: int) -> list[Term]:
    """Return the bits of the sum of `terms` if that saves ANDs over `use_count` uses of each, and else `terms`."""
    operands, constant = to_operands(terms)
    width = compute_width(operands)
    if count_carries(operands, width) >= (len(operands) - width) * use_count:
        return terms
    bits = compute_sum(network, operands, 0, width)
    return [(ONE, constant), *((bit, 1 << column) for column, bit in enumerate(bits) if bit)]


@lru_cache(maxsize=2**16)
def _normalize_vector(vector: tuple[int, ...]) -> tuple[tuple[int, ...], int]:
    """Return a direction, and the signed power of two that scales it to `vector`."""
    factor = min(value & -value for value in vector if value)
    if next(filter(None, vector)) < 0:
        factor = -factor
    return tuple(value // factor for value in vector), factor


def _add_chunk_in_place(network: AndNetwork, wires: Sequence[int], columns: list[list[Bit]]) -> None:
    carries: list[int] = []
    checkpoints = [network.checkpoint]
    for wire, column in zip(wires, columns, strict=True):
        column[:0] = map(_to_bit, carries)
        carries = _add_column(network, column, wire, is_top=wire == wires[-1])
        checkpoints.append(network.checkpoint)
    # From the top down, uncomputing a column's carries restores its old bit, and its operands are still intact.
    for index in reversed(range(len(wires) - 1)):
        network.uncompute(checkpoints[index], checkpoints[index + 1])
        for bit in columns[index]:
            network.append_xor(bit, wires[index])


def _add_column(network: AndNetwork, bits: Sequence[Bit], sum_wire: int, *, is_top: bool) -> list[int]:
    """XOR `bits` into `sum_wire`, and return the ancillas that hold the carries. The top column has none."""
    carries, partial_sum = [], _to_bit(sum_wire)
    for left, right, *_ in ((*pair, ZERO) for pair in batched(bits, 2, strict=False)):
        if not is_top:
            if right:
                carries.append(network.compute_and(left ^ partial_sum, right ^ partial_sum))
                network.append_xor(partial_sum, carries[-1])
            else:
                carries.append(network.compute_and(left, partial_sum))
        network.append_xor(left ^ right, sum_wire)
    return carries


def _split_constant(constant: int, width: int) -> list[Operand]:
    return [(column, ONE) for column in range(width) if constant >> column & 1]


def _to_columns(operands: Iterable[Operand], width: int) -> list[list[Bit]]:
    columns: list[list[Bit]] = [[] for _ in range(width)]
    for column, bit in operands:
        if column < width:
            columns[column].append(bit)
    return columns


def _to_bit(wire: int) -> Bit:
    return frozenset([wire])
