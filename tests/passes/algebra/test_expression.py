"""The expression parser against Python's own evaluation."""

from fractions import Fraction
from itertools import product

import pytest

import hamcomp


@pytest.mark.parametrize("text", ["x == y", "x != y", "(x + y == 0.3) + 2*(3*x != 2*y + 0.1)", "(x == 0.1)*(y != x)"])
def test_equality_is_exact(text):
    encoding = {"bits": 2, "range": [0, 0.3]}
    table = hamcomp.load({"variables": {"x": encoding, "y": encoding}, "minimize": text}).pipeline.loss_table.table
    exact_text = text.replace("0.3", "Fraction(3, 10)").replace("0.1", "Fraction(1, 10)")
    values = [Fraction(k, 10) for k in range(4)]
    assert table.tolist() == [
        eval(exact_text, {"Fraction": Fraction, "x": x, "y": y}) for y, x in product(values, values)
    ]
