"""Apply Z terms with few rotations: add up the terms whose coefficients share a unit, and rotate the sum's bits.

If Σ k_t·b_t = Σ 2^j·s_j + constant for bits b and s, then Σ k_t·Z(b_t) = Σ 2^j·Z(s_j) + constant. So n terms take
about n ANDs and log₂ n rotations (Hamming weight phasing), and a rotation costs as much as a dozen ANDs.
"""

from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from math import frexp, fsum, lcm, ldexp

from ....ir.t_counts import T_PER_TOFFOLI
from .and_network import ONE, AndNetwork, Bit
from .carry_save import Term, compute_partial_sums, compute_sum, compute_width

type ZTerm = tuple[Bit, float]
type _Group = tuple[float, list[Term]]  # a unit, and terms whose coefficients are multiples of it

_T_PER_ROTATION = 55  # for about 300 rotations at the default error budget; it varies slowly
_RELATIVE_TOLERANCE = 2.0**-45  # within which two coefficients count as equal
_MAX_DENOMINATOR = 2**16  # of the ratio of two coefficients that share a unit


def merge_terms(terms: Iterable[ZTerm]) -> list[ZTerm]:
    """Add the coefficients of `terms` on the same wires. Drop constants, and sums that cancel to rounding error."""
    addends: defaultdict[Bit, list[float]] = defaultdict(list)
    for bit, coefficient in terms:
        if not bit <= ONE:
            addends[bit - ONE].append(-coefficient if bit >= ONE else coefficient)
    sums = ((bit, fsum(values), sum(map(abs, values))) for bit, values in addends.items())
    return [(bit, total) for bit, total, magnitude in sums if abs(total) > 2.0**-49 * magnitude]


def apply_z_terms(network: AndNetwork, terms: Iterable[ZTerm]) -> None:
    """Append exp(−iγ·Σ `terms`) to `network`, within its free ancillas. No coefficient may be 0."""
    groups = _group_by_mantissa(terms)
    commensurate, merged = _merge_commensurate(groups)
    start = network.checkpoint
    if len(commensurate) > 1:
        separate_cost = sum(_apply_group(network, *groups[index]) for index in commensurate)
        network.discard_since(start)
        if _apply_group(network, *merged) < separate_cost:
            groups = [group for index, group in enumerate(groups) if index not in commensurate]
        else:
            network.discard_since(start)
    for unit, multiples in groups:
        _apply_group(network, unit, multiples)


def _group_by_mantissa(terms: Iterable[ZTerm]) -> list[_Group]:
    """Group the `terms` whose coefficients are equal up to a signed power of two."""
    members: defaultdict[int, list[tuple[Bit, float, int]]] = defaultdict(list)
    for bit, coefficient in terms:
        # The bias keeps a power of two and its rounding error in the same binade.
        mantissa, exponent = frexp(abs(coefficient) * (1 + _RELATIVE_TOLERANCE / 4))
        members[round(mantissa / _RELATIVE_TOLERANCE)].append((bit, coefficient, exponent))
    groups = []
    for group in members.values():
        _, smallest, lowest = min(group, key=lambda member: member[2])
        multiples = [(bit, (1 if value > 0 else -1) << exponent - lowest) for bit, value, exponent in group]
        groups.append((abs(smallest), multiples))
    return groups


def _merge_commensurate(groups: list[_Group]) -> tuple[set[int], _Group]:
    """Return the indices of the `groups` that share a unit with the largest, and their terms on that unit."""
    if len(groups) < 2:
        return set(), (1.0, [])
    reference, _ = max(groups, key=lambda group: len(group[1]))
    ratios, odd_denominator = {}, 1
    for index, (unit, _) in enumerate(groups):
        mantissa, exponent = frexp(unit / reference)
        ratio = Fraction(mantissa).limit_denominator(_MAX_DENOMINATOR)
        extended = lcm(odd_denominator, ratio.denominator // (ratio.denominator & -ratio.denominator))
        if abs(ratio - mantissa) <= _RELATIVE_TOLERANCE * mantissa and extended <= _MAX_DENOMINATOR:
            ratios[index], odd_denominator = ratio * Fraction(2) ** exponent, extended
    denominator = lcm(*(ratio.denominator for ratio in ratios.values()))
    factors = {index: int(ratio * denominator) for index, ratio in ratios.items()}
    terms = [(bit, multiple * factor) for index, factor in factors.items() for bit, multiple in groups[index][1]]
    return set(ratios), (float(Fraction(reference) / denominator), terms)


def _apply_group(network: AndNetwork, unit: float, terms: list[Term]) -> int:
    """Apply `terms` in the largest chunks that fit, each as a sum if that is cheaper. Return the estimated T count."""
    cost, position = 0, 0
    chunk_size = network.free_ancillas + network.free_ancillas.bit_length() + 1
    while position < len(terms):
        chunk, start = terms[position : position + max(1, chunk_size)], network.checkpoint
        chunk_cost, is_summed = _T_PER_ROTATION * len(chunk), False
        if len(chunk) > 2:
            ((operands, _),) = compute_partial_sums(network, [(bit, (multiple,)) for bit, multiple in chunk], 1)
            bits = compute_sum(network, operands, 0, compute_width(operands))
            stop = network.checkpoint
            if network.free_ancillas < 0:
                required = stop.next_wire - start.next_wire
                chunk_size = min(len(chunk) - 1, len(chunk) * (required + network.free_ancillas) // required)
                network.discard_since(start)
                continue
            sum_cost = T_PER_TOFFOLI * (stop.and_count - start.and_count) + _T_PER_ROTATION * sum(map(bool, bits))
            chunk_cost, is_summed = min(sum_cost, chunk_cost), sum_cost < chunk_cost
        if is_summed:
            for column, bit in enumerate(bits):
                network.append_z_term(bit, ldexp(unit, column))
            network.uncompute(start, stop)
        else:
            network.discard_since(start)
            for bit, multiple in chunk:
                network.append_z_term(bit, unit * multiple)
        cost += chunk_cost
        position += len(chunk)
    return cost
