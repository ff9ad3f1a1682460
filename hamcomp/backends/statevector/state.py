"""A simulated state: its probabilities, and sampling without an array of all of them."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hamcomp.backends.statevector.arithmetic import decode_gray
from hamcomp.passes.algebra.masks import unpack_indices
from hamcomp.results.measurement import Measurement

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]

SAMPLING_CHUNK = 2**10
_CHUNKS_PER_BATCH = 2**10


@dataclass(frozen=True, eq=False)
class State(ABC):
    """Basis state b is stored at the index b ^ (b >> 1 & gray_mask), which is the mixer's basis."""

    qubits: int
    gray_mask: int

    @abstractmethod
    def read_probabilities(self, indices: Indices) -> Floats:
        """Return the probabilities at the storage `indices`."""

    @abstractmethod
    def sum_chunks(self) -> Floats:
        """Return the total probability of each run of SAMPLING_CHUNK storage indices."""

    def get_probabilities(self, states: Indices | None = None) -> Floats:
        """Return the probabilities of the basis `states`, by default all; qubit k is bit k of a state."""
        states = np.arange(2**self.qubits) if states is None else states
        return self.read_probabilities(states ^ (states >> 1 & self.gray_mask))

    def measure(self, backend: str, shots: int, seed: int) -> Measurement:
        """Distribute `shots` over the chunks, and then within each chunk that received any."""
        generator = np.random.default_rng(seed)
        masses, size = self.sum_chunks(), min(SAMPLING_CHUNK, 2**self.qubits)
        chunk_shots = generator.multinomial(shots, masses / masses.sum())
        sampled_chunks = np.flatnonzero(chunk_shots)
        indices, counts = [], []
        for chunks in np.array_split(sampled_chunks, -(-len(sampled_chunks) // _CHUNKS_PER_BATCH)):
            batch = chunks[:, None] * size + np.arange(size)
            weights = self.read_probabilities(batch.ravel()).reshape(batch.shape)
            batch_shots = generator.multinomial(chunk_shots[chunks], weights / weights.sum(axis=1, keepdims=True))
            indices.append(batch[batch_shots > 0])
            counts.append(batch_shots[batch_shots > 0])
        states = decode_gray(np.concatenate(indices), self.gray_mask)
        order = np.argsort(states)
        bits = unpack_indices(states[order], self.qubits)
        return Measurement(backend, bits, np.concatenate(counts)[order], self.get_probabilities)


@dataclass(frozen=True, eq=False)
class HostState(State):
    planes: Floats  # real and imaginary parts × rows × columns; the rows need not be contiguous

    def read_probabilities(self, indices: Indices) -> Floats:
        rows, columns = np.divmod(indices, self.planes.shape[2])
        return np.square(self.planes[0][rows, columns]) + np.square(self.planes[1][rows, columns])

    def sum_chunks(self) -> Floats:
        chunks = self.planes.reshape(*self.planes.shape[:2], -1, min(SAMPLING_CHUNK, self.planes.shape[2]))
        return np.einsum("prcs,prcs->rc", chunks, chunks).ravel()


def get_final_state(vectors: Iterable[NDArray[np.complex128]]) -> HostState:
    """Return the last of the complex `vectors`, in the binary basis."""
    (vector,) = deque(vectors, maxlen=1)
    return HostState(len(vector).bit_length() - 1, 0, np.array([[vector.real], [vector.imag]]))
