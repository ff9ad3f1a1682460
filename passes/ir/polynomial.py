"""The one polynomial form, in bits T or in spins Z = 1 − 2T."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..algebra import masks as mask_rows
from ..algebra.basis import Basis
from ..algebra.exact import Exact, to_exact
from ..algebra.masks import Masks


@dataclass(frozen=True, eq=False)
class Polynomial:
    """constant + Σ coefficient · Π over the mask's qubits of T (or Z).

    Masks are distinct and not empty, and no coefficient is zero. Their order is fixed but has no meaning.
    Where the values were transcendental, terms up to `rounding` were dropped as rounding error.
    """

    qubits: int
    basis: Basis
    masks: Masks
    coefficients: Exact
    constant: Fraction = Fraction(0)
    rounding: float | None = None

    @cached_property
    def degrees(self) -> NDArray[np.int64]:
        return mask_rows.count_bits(self.masks)

    @property
    def degree(self) -> int:
        return int(self.degrees.max(initial=0))

    @cached_property
    def support(self) -> list[int]:
        return mask_rows.find_support(self.masks, self.qubits)

    def select(self, rows: NDArray) -> Polynomial:
        return replace(self, masks=self.masks[rows], coefficients=self.coefficients[rows])

    def with_constant(self) -> tuple[Masks, Exact]:
        """The masks and coefficients, with the constant first, under the empty mask."""
        masks = np.concatenate([np.zeros((1, self.masks.shape[1]), np.uint64), self.masks])
        return masks, Exact.join([to_exact(self.constant).reshape([1]), self.coefficients], np.concatenate)

    def format_terms(self, limit: int = 12) -> str:
        """Format the terms of lowest degree, truncated after `limit`."""
        shown = self.select(np.argsort(self.degrees, kind="stable")[: 64 * limit])
        terms = zip(map(mask_rows.list_qubits, shown.masks), shown.coefficients.to_floats().tolist(), strict=True)
        parts = [f"{float(self.constant):.6g}"]
        for qubits, value in sorted(terms, key=lambda term: (len(term[0]), term[0]))[:limit]:
            product = "·".join(f"{self.basis.value}{qubit}" for qubit in qubits)
            parts.append(f"{'-' if value < 0 else '+'} {abs(value):.6g}·{product}")
        if len(self) > limit:
            parts.append(f"+ … ({len(self) - limit:,} more)")
        return " ".join(parts)

    def __len__(self) -> int:
        return len(self.masks)

    def __str__(self) -> str:
        return self.format_terms()
