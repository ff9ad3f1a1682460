"""The result of the expansion, in both bases."""

from functools import cached_property

from ..algebra.basis import Basis
from ..ir.polynomial import Polynomial
from .pauli import convert_basis


class ExpandedLoss:
    """`polynomial`, which may be in either basis, as `z` and `t`. Only `z` is needed for a circuit, so `t` is lazy."""

    def __init__(self, polynomial: Polynomial) -> None:
        self.polynomial = polynomial
        self.z = convert_basis(polynomial, Basis.Z)

    @cached_property
    def t(self) -> Polynomial:
        return convert_basis(self.polynomial, Basis.T)
