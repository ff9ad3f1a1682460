"""Plan the summands of a function to minimise whose expansion has many terms, such as long products.

Input:     Network of a function: one unit per variable, and one loss term per summand.
Output:    ArithmeticPlan with one stage for each such summand, and the network of the other summands.
"""

from contextlib import suppress
from dataclasses import replace
from math import comb, prod

from ....algebra.formula import Formula
from ....errors import NotApplicable
from ....ir.network import LossTerm, Network
from .builder import StageBuilder
from .formulas import FormulaLowering, is_integral
from .plan import ArithmeticPlan, Conjunction, QuadraticPhase, Stage
from .values import Value, make_parameter

_MIN_EXPANDED_TERMS = 32  # a summand with fewer Z terms is expanded
_MIN_TOFFOLI_TERMS = 8  # the same where T gates are the cost


def plan_products(
    network: Network, *, minimize_ancillas: bool = False, for_toffoli: bool = False
) -> tuple[ArithmeticPlan, Network]:
    """Return the plan of the summands of `network` that are cheaper as arithmetic, and a network of the rest.

    With `minimize_ancillas`, no ancilla is spent to save gates. With `for_toffoli`, every conjunction of three or more
    bits counts as cheaper. Raises NotApplicable if no summand is.
    """
    variables = [make_parameter(unit.bias) for unit in network.layers[0]]
    stages: list[Stage] = []
    expanded: list[LossTerm] = []
    for term in network.terms:
        arguments = {name: variables[index] for name, index in term.outputs}
        term_count = _bound_term_count(term.formula, arguments)
        if term_count >= (_MIN_TOFFOLI_TERMS if for_toffoli else _MIN_EXPANDED_TERMS) and is_integral(
            term.formula, term.formula.symbols
        ):
            builder = StageBuilder(network.qubits, minimize_ancillas=minimize_ancillas)
            with suppress(NotApplicable):
                FormulaLowering(builder, arguments).add_phase(term.formula, term.scale)
                stage = builder.finish()
                is_conjunction = for_toffoli and all(isinstance(part, Conjunction) for part in stage.definitions)
                is_long = term_count >= _MIN_EXPANDED_TERMS and _estimate_cx(stage) < term_count
                if stage.definitions and (is_conjunction or is_long):
                    stages.append(stage)
                    continue
        expanded.append(term)
    if not stages:
        raise NotApplicable(
            "no summand of the function is both piecewise polynomial and cheaper on ancillas than expanded",
            "write each summand of many variables with +, *, powers, abs, max, min, floor and comparisons",
            ("minimize",),
        )
    widths = [sum(len(definition.bits) for definition in stage.definitions) for stage in stages]
    plan = ArithmeticPlan(network.qubits, len(stages), stages.__getitem__, widths.index(max(widths)))
    return plan, replace(network, terms=tuple(expanded))


def _bound_term_count(formula: Formula, arguments: dict[str, Value]) -> int:
    """Bound the number of Z terms of `formula`, with its constant."""
    if formula.op == "symbol":
        return len(arguments[formula.value].terms) + bool(arguments[formula.value].center)
    count = dense_count = 1 << sum(len(arguments[name].terms) for name in formula.symbols)
    if formula.op in ("+", "*", "^"):
        counts = [_bound_term_count(arg, arguments) for arg in formula.args]
        count = sum(counts) if formula.op == "+" else prod(counts)
        count = comb(count + formula.value - 1, formula.value) if formula.op == "^" else count
    return min(count, dense_count)


def _estimate_cx(stage: Stage) -> int:
    cx = 0
    for definition in stage.definitions:
        width = len(definition.bits)
        terms_cx = sum(width + 2 * len(parity) for parity in definition.parities)
        cx += 6 if isinstance(definition, Conjunction) else 2 * terms_cx + width**2
    for phase in stage.phases:
        is_quadratic = isinstance(phase, QuadraticPhase)
        cx += sum(len(parity) ** 2 // 2 if is_quadratic else 2 for parity in phase.parities)
    return cx
