"""Loss terms that couple the outputs of several classes. Label k is 1 in the samples of class k, and otherwise 0."""

from collections.abc import Sequence
from fractions import Fraction

from ..algebra.expression import parse
from ..algebra.formula import Formula, make_symbol
from ..ir.network import LossTerm

MAX_CLASSES = 100
_MAX_UNSHIFTED_LOGIT = 300  # exp neither overflows nor underflows within this


def _list_output_symbols(class_count: int) -> dict[str, int]:
    return {f"Y{index}": index for index in range(class_count)}


def build_argmax_terms(class_count: int) -> tuple[LossTerm, ...]:
    """Return the terms that count the samples whose first largest output, of `class_count`, is not their class."""
    outputs, terms = _list_output_symbols(class_count), []
    for own, index in outputs.items():
        comparisons = [f"({own} {'>' if k < index else '>='} {other})" for other, k in outputs.items() if k != index]
        formula = parse(f"y*(1 - {'*'.join(comparisons)})", [*outputs, "y"])
        terms.append(LossTerm(formula, Fraction(1), tuple(outputs.items()), index, is_argmax_error=True))
    return tuple(terms)


def build_softmax_terms(class_count: int, scale: Fraction, max_logit: float) -> tuple[LossTerm, ...]:
    """Return `scale` · (log Σ exp(Y_k) − Σ y_k·Y_k) for `class_count` logits of magnitude at most `max_logit`."""
    outputs = _list_output_symbols(class_count)
    # Without the shift, each exponential depends on one unit's bits alone, which makes tables several times faster.
    shift = parse("0", ()) if max_logit <= _MAX_UNSHIFTED_LOGIT else _build_maximum(list(map(make_symbol, outputs)))
    normalizer = parse(f"m + log({' + '.join(f'exp({name} - m)' for name in outputs)})", outputs, {"m": shift})
    logit = parse("-y*Y", ["Y", "y"])
    return (
        LossTerm(normalizer, scale, tuple(outputs.items())),
        *(LossTerm(logit, scale, (("Y", index),), index) for index in range(class_count)),
    )


def _build_maximum(operands: Sequence[Formula]) -> Formula:
    middle = len(operands) // 2
    return (
        Formula("max", (_build_maximum(operands[:middle]), _build_maximum(operands[middle:])))
        if middle
        else operands[0]
    )
