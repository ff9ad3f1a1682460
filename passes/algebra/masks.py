"""Sets of qubits as rows of 64-bit words: qubit q is bit q % 64 of word q // 64."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Masks = NDArray[np.uint64]
Bits = NDArray[np.uint8]  # rows of 0 and 1, qubit 0 first


def count_words(qubits: int) -> int:
    return max(1, -(-qubits // 64))


def pack(bits: Bits) -> Masks:
    packed = np.zeros((len(bits), 8 * count_words(bits.shape[1])), np.uint8)
    packed[:, : -(-bits.shape[1] // 8)] = np.packbits(bits, axis=1, bitorder="little")
    return packed.view("<u8")


def unpack(masks: Masks, qubits: int) -> Bits:
    return np.unpackbits(np.ascontiguousarray(masks).view(np.uint8), axis=1, count=qubits, bitorder="little")


def unpack_indices(indices: NDArray[np.integer], qubits: int) -> Bits:
    """Return the bits of the basis states `indices`."""
    return unpack(indices.astype(np.uint64)[:, None], qubits)


def count_bits(masks: Masks) -> NDArray[np.int64]:
    return np.bitwise_count(masks).sum(axis=1, dtype=np.int64)


def find_support(masks: Masks, qubits: int) -> list[int]:
    """Return the qubits that occur in any of `masks`."""
    return np.flatnonzero(unpack(np.bitwise_or.reduce(masks, keepdims=True), qubits)).tolist()


def list_qubits(mask: Masks) -> list[int]:
    """Return the qubits of `mask`."""
    return find_support(mask[None], 64 * len(mask))


def scatter(indices: NDArray[np.integer], positions: Sequence[int], qubits: int) -> Masks:
    """Return masks in which bit k of each of `indices` is at qubit `positions[k]`."""
    compact = indices.astype(np.uint64)
    masks = np.zeros((len(compact), count_words(qubits)), np.uint64)
    for bit, qubit, ones in _find_contiguous_ranges(positions):
        masks[:, qubit // 64] |= (compact >> bit & ones) << qubit % 64
    return masks


def gather(masks: Masks, positions: Sequence[int]) -> NDArray[np.int64]:
    """The inverse of `scatter`."""
    compact = np.zeros(len(masks), np.uint64)
    for bit, qubit, ones in _find_contiguous_ranges(positions):
        compact |= (masks[:, qubit // 64] >> qubit % 64 & ones) << bit
    return compact.view(np.int64)


def _find_contiguous_ranges(positions: Sequence[int]) -> list[tuple[int, int, int]]:
    """Return (first bit, first qubit, mask) for each range of adjacent qubits in a word, which one shift moves."""
    ranges: list[tuple[int, int, int]] = []
    for bit, qubit in enumerate(positions):
        if bit and qubit == positions[bit - 1] + 1 and qubit % 64:
            first_bit, first_qubit, ones = ranges.pop()
            ranges.append((first_bit, first_qubit, 2 * ones + 1))
        else:
            ranges.append((bit, qubit, 1))
    return ranges
