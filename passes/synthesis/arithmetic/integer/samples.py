"""Plan a network sample by sample: each unit is an integer on a register, and the loss a phase on the outputs.

Input:     Network whose inputs lie on a lattice; its penalty is left to the expansion.
Output:    ArithmeticPlan with one stage for each distinct row of inputs.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache, partial

import numpy as np

from ....algebra.formula import Formula, make_symbol
from ....errors import NotApplicable, TooLarge
from ....ir.network import AffineForm, LossTerm, Network, Unit
from ..coverage import match_threshold
from ..small_weights import shrink_threshold_sum
from ..tour import find_tour
from .builder import StageBuilder
from .formulas import FormulaLowering, is_integral
from .frozen import count_frozen_layers
from .plan import ArithmeticPlan, Stage
from .values import Value, add_values, expand_product, make_affine, make_constant, make_parameter

MAX_INPUT_REGISTER_BITS = 24
MAX_HIDDEN_LINKS = 100_000  # after the first layer

_MAX_CHUNK_ROWS = 256
_MAX_CHUNK_COEFFICIENTS = 2**22


def plan_samples(network: Network, *, minimize_ancillas: bool = False, square_terms: bool = False) -> ArithmeticPlan:
    """Return the plan of `network`. `minimize_ancillas` and `square_terms` are as in StageBuilder.

    Raises NotApplicable for a hidden activation with irrational values. `build_stage` raises it for inputs that are
    not on a small lattice, and for registers over the width limit.
    """
    for depth, layer in list(enumerate(network.layers[:-1]))[count_frozen_layers(network) :]:
        if not all(is_integral(activation, frozenset("z")) for activation in {unit.activation for unit in layer}):
            raise NotApplicable(
                f"the activation of hidden layer {depth + 1} has irrational values, which no register can hold",
                'quantise it, as in activation: "floor(4*tanh(z) + 0.5)/4"',
                ("layers", depth, "activation"),
            )
    if (link_count := sum(len(unit.sources) for layer in network.layers[1:] for unit in layer)) > MAX_HIDDEN_LINKS:
        message = f"the layers after the first have {link_count:,} links; the limit is {MAX_HIDDEN_LINKS:,}"
        raise TooLarge(message, "use fewer units")
    create_builder = partial(
        StageBuilder, network.qubits, minimize_ancillas=minimize_ancillas, square_terms=square_terms
    )
    planner = _SamplePlanner(network, create_builder)
    unit_qubits = {(0, index): _list_qubits(unit) for index, unit in enumerate(network.layers[0])}
    return ArithmeticPlan(network.qubits, len(planner.rows), planner.build_stage, planner.widest_stage, unit_qubits)


class _SamplePlanner:
    """Rows are sorted, and then ordered by a short tour within each chunk, so that a stage needs only its chunk."""

    def __init__(self, network: Network, create_builder: Callable[[], StageBuilder]) -> None:
        self._network = network
        self._create_builder = create_builder
        self._samples = network.distinct_samples
        # An input that no unit reads does not distinguish two rows.
        sources = sorted({source for unit in network.layers[0] for source in unit.sources})
        self._inputs = self._samples.inputs.counts[:, sources]
        groups: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)
        for index, row in enumerate(self._inputs.tolist()):
            groups[tuple(row)].append(index)
        self.rows = [groups[row] for row in sorted(groups)]
        coefficient_count = sum(len(w.qubits) + 1 for unit in network.layers[0] for w in (*unit.weights, unit.bias))
        self._chunk_size = min(_MAX_CHUNK_ROWS, max(2, _MAX_CHUNK_COEFFICIENTS // coefficient_count))
        self._parities = [frozenset([qubit]) for qubit in range(network.qubits)]
        self._make_parameter = lru_cache(None)(make_parameter)
        self._order_chunk = lru_cache(None)(self._order_chunk)  # type: ignore[method-assign]
        self._compute_forms = lru_cache(1)(self._compute_forms)  # type: ignore[method-assign]

    @cached_property
    def widest_stage(self) -> int:
        magnitudes = np.abs(self._inputs[[rows[0] for rows in self.rows]]).sum(axis=1)
        row = int(np.argmax(magnitudes))
        chunk = row // self._chunk_size
        return chunk * self._chunk_size + self._order_chunk(chunk).index(row)

    def build_stage(self, index: int) -> Stage:
        network, builder = self._network, self._create_builder()
        chunk, position = divmod(index, self._chunk_size)
        forms = self._compute_forms(chunk)
        sums = [self._make_first_sum(form, position, unit) for unit, form in enumerate(forms)]
        for depth, layer in enumerate(network.layers[:-1]):
            outputs = []
            for unit_index, (unit, z) in enumerate(zip(layer, sums, strict=True)):
                builder.unit = depth, unit_index
                output = FormulaLowering(builder, {"z": z}).evaluate(unit.activation)
                use_count = 0 if builder.minimize_ancillas else self._use_counts[depth][unit_index]
                outputs.append(builder.compact(output, use_count))
            sums = [self._sum_links(unit, outputs) for unit in network.layers[depth + 1]]
        self._add_loss(builder, sums, self.rows[self._order_chunk(chunk)[position]])
        return builder.finish()

    def _add_loss(self, builder: StageBuilder, sums: list[Value], rows: list[int]) -> None:
        samples, last = self._samples, len(self._network.layers) - 1
        for index in self._compared_outputs if len(sums) > 2 else ():
            builder.unit = last, index
            sums[index] = builder.compact(sums[index], 2)
        for term, formula in self._losses:
            builder.unit = (last, term.outputs[0][1]) if len(term.outputs) == 1 else (last + 1, 0)
            weights: Counter[int] = Counter()
            for row in rows:
                label = 0 if term.label is None else int(samples.labels.counts[row, term.label])
                weights[label] += int(samples.weights.counts[row])
            for label, weight in weights.items():
                arguments = {name: sums[index] for name, index in term.outputs}
                lowering = FormulaLowering(builder, {**arguments, "y": make_constant(label * samples.labels.unit)})
                lowering.add_phase(formula, term.scale * weight * samples.weights.unit)

    def _make_first_sum(self, form: AffineForm, position: int, unit: int) -> Value:
        coefficients, step = form.coefficients.counts[position].tolist(), form.coefficients.unit
        constant = int(form.constants.counts[position]) * form.constants.unit
        if threshold := match_threshold(self._network.layers[0][unit].activation):
            coefficients, step, constant = shrink_threshold_sum((coefficients, step, constant), threshold)
        terms = {self._parities[qubit]: c for qubit, c in zip(form.qubits, coefficients, strict=True) if c}
        value = make_affine(terms, step, constant)
        if value.width > MAX_INPUT_REGISTER_BITS:
            raise NotApplicable(
                f"unit {unit + 1} of layer 1 would need a register of {value.width} bits to be exact, and the limit "
                f"is {MAX_INPUT_REGISTER_BITS}: its inputs are not on a small enough lattice",
                "round the inputs with data.levels, as in 'scale: standard, levels: 8'",
                ("data",),
            )
        return value

    def _sum_links(self, unit: Unit, outputs: list[Value]) -> Value:
        links = zip(unit.weights, unit.sources, strict=True)
        products = [expand_product(self._make_parameter(weight), outputs[source]) for weight, source in links]
        return add_values([self._make_parameter(unit.bias), *products])

    def _order_chunk(self, chunk: int) -> list[int]:
        """Return the indices into `rows` of the stages in `chunk`."""
        start = chunk * self._chunk_size
        inputs = self._inputs[[rows[0] for rows in self.rows[start : start + self._chunk_size]]]
        return (start + find_tour(inputs)).tolist() if inputs.shape[1] else [start]

    def _compute_forms(self, chunk: int) -> list[AffineForm]:
        inputs = self._samples.inputs[[self.rows[row][0] for row in self._order_chunk(chunk)]]
        return [unit.compute_affine_form(inputs) for unit in self._network.layers[0]]

    @cached_property
    def _use_counts(self) -> list[Counter[int]]:
        """For each hidden unit, the number of weight terms that multiply its output."""
        counts = [Counter[int]() for _ in self._network.layers[1:]]
        for count, layer in zip(counts, self._network.layers[1:], strict=True):
            for unit in layer:
                for source, weight in zip(unit.sources, unit.weights, strict=True):
                    count[source] += len(weight.qubits) + bool(weight.offset + weight.last)
        return counts

    @cached_property
    def _compared_outputs(self) -> list[int]:
        return sorted({index for term in self._network.terms if len(term.outputs) > 1 for _, index in term.outputs})

    @cached_property
    def _losses(self) -> list[tuple[LossTerm, Formula]]:
        """Each term, with its formula in the pre-activations of the outputs."""
        last_layer, losses = self._network.layers[-1], []
        for term in self._network.terms:
            activations = {
                name: _substitute(last_layer[index].activation, {"z": make_symbol(name)})
                for name, index in term.outputs
            }
            losses.append((term, _substitute(term.formula, activations)))
        return losses


def _list_qubits(unit: Unit) -> list[int]:
    return sorted({qubit for parameter in (*unit.weights, unit.bias) for qubit in parameter.qubits})


def _substitute(formula: Formula, replacements: dict[str, Formula]) -> Formula:
    if formula.op == "symbol":
        return replacements.get(formula.value, formula)
    return replace(formula, args=tuple(_substitute(arg, replacements) for arg in formula.args))
