"""Constant folding of the parts of a loss that depend on the label alone."""

from dataclasses import replace

from hamcomp.passes.algebra.formula import Formula, make_symbol
from hamcomp.passes.algebra.numeric import Numbers, compute
from hamcomp.passes.ir.network import LossTerm, Samples


def extract_label_terms(term: LossTerm, samples: Samples) -> tuple[Formula, dict[str, Numbers]]:
    """Return the formula of `term` with a new symbol for each label-only part, and the parts' values on `samples`."""
    parts: dict[str, Numbers] = {}

    def extract(formula: Formula) -> Formula:
        if formula.symbols != {"y"}:
            return replace(formula, args=tuple(map(extract, formula.args)))
        name = f"y {len(parts)}"
        parts[name] = compute(formula, y=samples.labels[:, term.label])
        return make_symbol(name)

    return term.formula if term.label is None else extract(term.formula), parts
