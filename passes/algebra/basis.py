"""The two bases of a polynomial over qubits: bits T, and spins Z = 1 − 2T."""

from enum import Enum


class Basis(Enum):
    T = "T"
    Z = "Z"
