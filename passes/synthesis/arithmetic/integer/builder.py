"""Build one stage of a plan: arithmetic on symbolic values, which defines registers and conjunctions as needed."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from math import ceil, floor

import numpy as np

from ....errors import NotApplicable
from .plan import Conjunction, Definition, Literal, Parity, ParityPhase, Phase, QuadraticPhase, Register, Stage
from .values import ONE, ZERO, Value, add_values, expand_product, make_binary, make_constant, make_indicator

MAX_REGISTER_BITS = 128

type Condition = Literal | bool
type _Key = frozenset[tuple[Parity, int]]

_CX_PER_TERM = 8  # the typical number of counter qubits that one term of a sum rotates


class RegisterTooWide(NotApplicable):
    def __init__(self, layer: int, width: int) -> None:
        super().__init__(
            f"a value in layer {layer + 1} needs a register of {width:,} bits; the limit is {MAX_REGISTER_BITS}",
            "use fewer layers, bits or lower powers, or bound the activation, as in 'floor(min(max(z, 0), 7))'",
            ("layers", layer),
        )


class StageBuilder:
    """Definitions are attributed to the current `unit`.

    With `minimize_ancillas`, no ancilla is spent to save gates. With `square_terms`, a short sum is squared term by
    term in place of being loaded, which takes fewer CX but more ancillas and rotations.
    """

    def __init__(self, qubit_count: int, *, minimize_ancillas: bool = False, square_terms: bool = False) -> None:
        self._square_terms = square_terms
        self.unit = (0, 0)
        self.minimize_ancillas = minimize_ancillas
        self._bit_count = qubit_count
        self._definitions: list[Definition] = []
        self._loaded: dict[_Key, tuple[Value, Value]] = {}  # the source, and the same value on a register
        self._conjunctions: dict[frozenset[Literal], Literal] = {}
        self._phase_terms: defaultdict[Parity, float] = defaultdict(float)
        self._squares: dict[_Key, tuple[Value, Fraction]] = {}

    def resolve(self, value: Value) -> Value:
        """Return `value` in terms of a register, if an affine function of it is loaded already."""
        if len(value.terms) < 2 or not self._loaded or value.key not in self._loaded:
            return value
        source, loaded = self._loaded[value.key]
        factor = value.scale / source.scale
        return loaded.transform(factor, value.center - factor * source.center).restrict(value.low, value.high)

    def load(self, value: Value, *, align_sign: bool = False) -> Value:
        """Return `value` in positional form. With `align_sign`, a new register's top bit tells if it is at least 0."""
        value = self.resolve(value)
        if value.is_positional and len(value.terms) <= value.width + 1:
            return value
        width, base = value.width, value.low
        if align_sign and value.low < 0 <= value.high:
            cutoff = ceil(-value.low / value.step)
            width = 1 + max(cutoff - 1, value.span - cutoff).bit_length()
            base -= (2 ** (width - 1) - cutoff) * value.step
        bits = self._define_register(value, base, value.step, width)
        loaded = make_binary(bits, base, value.step).restrict(value.low, value.high)
        negated = value.transform(-ONE)
        self._loaded |= {value.key: (value, loaded), negated.key: (negated, loaded.transform(-ONE))}
        return loaded

    def compact(self, value: Value, use_count: float) -> Value:
        """Load `value` if that saves gates, given that each of its terms is multiplied by `use_count` others."""
        value = self.resolve(value)
        if len(value.terms) <= value.width:
            return value
        expanded_cx = sum(_CX_PER_TERM + 2 * len(parity) for parity in value.terms)
        saving = use_count * (expanded_cx - (_CX_PER_TERM + 2) * value.width)
        return self.load(value) if saving > _estimate_load_cx(value) else value

    def multiply(self, left: Value, right: Value) -> Value:
        """Return `left` · `right`, loading either first if it has many terms."""
        if not left.terms or not right.terms:
            return expand_product(left, right)
        if left is right:
            left = self.compact(left, len(left.terms) / 2)
            return expand_product(left, left)
        right, left = sorted((self.resolve(left), self.resolve(right)), key=lambda value: len(value.terms))
        left = self.compact(left, len(right.terms) + bool(right.center))
        right = self.compact(right, len(left.terms) + bool(left.center))
        for mask, other in ((right, left), (left, right)):
            if len(mask.terms) == 1 and ZERO in (mask.low, mask.high):
                is_positive = mask.low == 0
                ((parity, coefficient),) = mask.terms.items()
                literal = Literal(parity, (coefficient > 0) == is_positive)
                return self.mask(other, literal).transform(mask.high if is_positive else mask.low)
        return expand_product(left, right)

    def multiply_all(self, factors: Sequence[Value]) -> Value:
        """Return the product of `factors`. Many indicators can share one counter in place of a conjunction each."""
        indicators = [f for f in factors if len(f.terms) == 1 and f.low == 0] if self.minimize_ancillas else []
        if len(indicators) > len(indicators).bit_length() + 1:
            count = add_values([indicator.transform(1 / indicator.high) for indicator in indicators])
            is_full = self.compare(count.transform(ONE, Fraction(-len(indicators))))
            others = [make_constant(f.high) if f in indicators else f for f in factors]
            factors = [is_full, *others]
        product = factors[0]
        for factor in factors[1:]:
            product = self.multiply(product, factor)
        return product

    def mask(self, value: Value, condition: Condition) -> Value:
        """Return `value` where `condition` holds and 0 elsewhere, with one conjunction per term."""
        indicator = to_value(condition)
        if not indicator.terms or not value.terms:
            return expand_product(value, indicator)
        # Each term is written as its minimum plus an indicator, so that a product of indicators has one term.
        parts = [indicator.transform(value.center - value.scale * sum(map(abs, value.terms.values())))]
        for parity, coefficient in value.terms.items():
            masked = to_value(self.conjoin(condition, Literal(parity, coefficient > 0)))
            parts.append(masked.transform(2 * value.scale * abs(coefficient)))
        return add_values(parts).restrict(min(value.low, ZERO), max(value.high, ZERO))

    def conjoin(self, left: Condition, right: Condition) -> Condition:
        """Return `left` AND `right`."""
        if isinstance(left, bool):
            return left and right
        if isinstance(right, bool):
            return right and left
        if left.parity == right.parity:
            return left == right and left
        if (key := frozenset([left, right])) not in self._conjunctions:
            bits = self._allocate(1)
            self._definitions.append(Conjunction(bits, left, right, self.unit))
            self._conjunctions[key] = Literal(frozenset(bits))
        return self._conjunctions[key]

    def is_nonnegative(self, value: Value) -> Condition:
        """Return the condition `value` ≥ 0."""
        if value.low >= 0 or value.high < 0:
            return value.low >= 0
        value = self.load(value, align_sign=True)
        terms = sorted(value.terms.items(), key=lambda term: abs(term[1]))

        def compare_terms(count: int, total: int, threshold: int) -> Condition:
            """Whether the lowest `count` terms, whose magnitudes sum to `total`, reach `threshold`."""
            if not 0 < threshold <= total:
                return threshold <= 0
            parity, coefficient = terms[count - 1]
            literal, rest = Literal(parity, coefficient > 0), total - abs(coefficient)
            if threshold > rest:
                return self.conjoin(literal, compare_terms(count - 1, rest, threshold - abs(coefficient)))
            return negate(self.conjoin(negate(literal), negate(compare_terms(count - 1, rest, threshold))))

        total = sum(map(abs, value.terms.values()))
        return compare_terms(len(terms), total, ceil((total - value.center / value.scale) / 2))

    def compare(self, value: Value) -> Value:
        """Return 1 where `value` ≥ 0, and otherwise 0."""
        return to_value(self.is_nonnegative(value))

    def compute_abs(self, value: Value) -> Value:
        sign = self.compare(value).transform(Fraction(2), -ONE)
        return expand_product(self.resolve(value), sign).restrict(ZERO, max(-value.low, value.high))

    def compute_max(self, left: Value, right: Value, *, use_conjunctions: bool = True) -> Value:
        """Return the larger of `left` and `right`: one of them, plus their difference where that is positive."""
        if left.low >= right.high or right.low >= left.high:
            return left if left.low >= right.high else right
        if not left.terms:
            left, right = right, left
        difference = add_values([left, right.transform(-ONE)])
        condition = self.is_nonnegative(difference)
        difference, right = self.resolve(difference), self.resolve(right)
        # If `right` is on the same register, as in a leaky relu, conjunctions would not reduce the term count.
        if use_conjunctions and not self.minimize_ancillas and difference.terms.keys().isdisjoint(right.terms):
            excess = self.mask(difference, condition)
        else:
            excess = expand_product(difference, to_value(condition))
        return add_values([right, excess]).restrict(max(left.low, right.low), max(left.high, right.high))

    def compute_floor(self, value: Value) -> Value:
        """Return ⌊`value`⌋, as the high bits of its numerator times a fixed-point reciprocal of its denominator."""
        low, high = Fraction(floor(value.low)), Fraction(floor(value.high))
        if low == high:
            return make_constant(low)
        if value.step.denominator == 1:
            return value.transform(ONE, low - value.low)
        # Rounding the offset down to the lattice changes no floor.
        denominator = value.step.denominator
        offset = Fraction(floor(value.low * denominator), denominator) - value.low - low
        numerator = self.compact(value.transform(ONE, offset).transform(Fraction(denominator)), 2)
        precision = (denominator - 1).bit_length()
        if denominator.bit_count() > 1:
            precision += int(numerator.high).bit_length()
        scaled = numerator.transform(Fraction(-(-(1 << precision) // denominator)))
        bits = self._define_register(scaled, ZERO, ONE, precision + int(high - low).bit_length())
        return make_binary(bits[precision:], low, ONE).restrict(low, high)

    def add_phase(self, value: Value, factor: Fraction) -> None:
        """Add `factor` · `value` to the loss."""
        scale = float(factor * value.scale)
        for parity, coefficient in value.terms.items() if scale else ():
            self._phase_terms[parity] += scale * coefficient

    def add_phase_term(self, parity: Parity, coefficient: float) -> None:
        self._phase_terms[parity] += coefficient

    def add_square_phase(self, value: Value, factor: Fraction) -> None:
        """Add `factor` · `value`² to the loss."""
        value = self.resolve(value)
        if len(value.terms) < 2:
            return self.add_phase(expand_product(value, value), factor)
        value = self._move_to_bits(value)
        self.add_phase(value, 2 * factor * value.center)
        _, total = self._squares.get(value.key, (value, ZERO))
        self._squares[value.key] = value, total + factor * value.scale**2

    def copy_terms(self, value: Value) -> Value:
        """Return `value` with each term's parity on a new bit."""
        terms = {}
        for parity, coefficient in value.terms.items():
            self._definitions.append(Register(bits := self._allocate(1), {parity: 1}, 0, self.unit))
            terms[frozenset(bits)] = coefficient
        return Value(terms, value.scale, value.center, value.low, value.high)

    def load_new(self, value: Value) -> Value:
        """Return `value` on a register of its own, which nothing else reads."""
        bits = self._define_register(value, value.low, value.step, value.width)
        return make_binary(bits, value.low, value.step)

    def finish(self, phases: Sequence[Phase] = ()) -> Stage:
        """Return the stage with the added phases and `phases`, without the definitions that none of them needs."""
        terms = {parity: coefficient for parity, coefficient in self._phase_terms.items() if parity and coefficient}
        squares = [_make_square_phase(value, float(factor)) for value, factor in self._squares.values() if factor]
        all_phases = (*([ParityPhase(terms)] if terms else []), *squares, *phases)
        used_bits = set[int]().union(*(parity for phase in all_phases for parity in phase.parities))
        definitions = []
        for definition in reversed(self._definitions):
            if not used_bits.isdisjoint(definition.bits):
                used_bits.update(*definition.parities)
                definitions.append(definition)
        return Stage(tuple(reversed(definitions)), all_phases)

    def _move_to_bits(self, value: Value) -> Value:
        """Return `value` with one bit per term, by whichever of copying and loading makes its square cheaper."""
        count, total_degree = len(value.terms), sum(map(len, value.terms))
        is_on_bits = total_degree == count
        direct_cx = count**2 / 2 + (0 if is_on_bits else 2 * total_degree)
        is_cheaper = direct_cx < 2 * _estimate_load_cx(value) + value.width**2 / 2
        if value.is_positional or (is_cheaper and self._square_terms):
            if is_on_bits:
                return value
            self._loaded[value.key] = value, self.copy_terms(value)
            return self._loaded[value.key][1]
        return self.load(value)

    def _define_register(self, value: Value, base: Fraction, step: Fraction, width: int) -> range:
        """Define `width` bits that hold (`value` − `base`) / `step`, an integer for every assignment."""
        if width > MAX_REGISTER_BITS:
            raise RegisterTooWide(self.unit[0], width)
        multiple, denominator = (2 * value.scale / step).as_integer_ratio()
        constant = (value.center + value.scale * sum(value.terms.values()) - base) / step * denominator
        terms = {parity: -multiple * coefficient for parity, coefficient in value.terms.items()}
        bits = self._allocate(width)
        self._definitions.append(Register(bits, terms, int(constant), self.unit, denominator.bit_length() - 1))
        return bits

    def _allocate(self, count: int) -> range:
        self._bit_count += count
        return range(self._bit_count - count, self._bit_count)


def to_value(condition: Condition) -> Value:
    return make_constant(Fraction(condition)) if isinstance(condition, bool) else make_indicator(condition)


def negate(condition: Condition) -> Condition:
    return not condition if isinstance(condition, bool) else Literal(condition.parity, not condition.negated)


def to_form(value: Value) -> dict[int, float]:
    """Return the coefficient of each bit of `value`, whose terms are single bits, in units of its scale."""
    return {bit: float(coefficient) for (bit,), coefficient in value.terms.items()}


def _make_square_phase(value: Value, factor: float) -> QuadraticPhase:
    return QuadraticPhase((to_form(value),), lambda: (np.array([[factor]]), np.zeros(1)))


def _estimate_load_cx(value: Value) -> float:
    """Each term rotates the counter qubits from its lowest set bit up; reading them takes about width²/2 CX."""
    width = value.width
    terms_cx = sum(max(width + value.shift - (c & -c).bit_length() + 1, 0) + 2 * len(p) for p, c in value.terms.items())
    return terms_cx + width * (width + 1) / 2
