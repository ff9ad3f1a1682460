"""Counts under error correction, taken from OpenQASM text as the docs define them."""

import math
import re
from collections import Counter


def count_in_text(text, error_budget=0.001):
    """Half of the ccx uncompute an AND; test_adders.py checks that on basis states."""
    names = Counter(re.findall(r"^\w+", text, re.MULTILINE))
    octants = [float(angle) / (math.pi / 4) for angle in re.findall(r"^r[xyz]\((.*?)\)", text, re.MULTILINE)]
    multiples = [round(octant) for octant in octants if abs(octant - round(octant)) < 1e-9]
    t, rotations = names["t"] + names["tdg"] + sum(k % 2 for k in multiples), len(octants) - len(multiples)
    t_total = t + 2 * names["ccx"] + (rotations and rotations * math.ceil(3 * math.log2(rotations / error_budget)))
    toffoli = names["ccx"] // 2
    return {"toffoli": toffoli, "ccx": names["ccx"], "t": t, "arbitrary_rotations": rotations, "t_total": t_total}
