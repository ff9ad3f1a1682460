"""Other libraries' objects as problems, checked by each library's own evaluation."""

import itertools

import dimod
import numpy as np
import pytest
import sympy

import hamcomp
from tests.support.paths import WORKLOADS

x, y, z = sympy.symbols("x y z")
indexed = sympy.IndexedBase("s")
index = sympy.Symbol("i", integer=True)


def tabulate_loss(problem):
    return hamcomp.expand(problem).to_qiskit().to_matrix(sparse=True).diagonal().real


def iter_assignments(problem):
    """Yield the values by name for each basis state, in index order."""
    parameters = problem.network.parameters[::-1]
    levels = [[each.offset + k * each.step for k in range(2 ** len(each.qubits))] for each in parameters]
    return ({each.name: v for each, v in zip(parameters, row, strict=True)} for row in itertools.product(*levels))


@pytest.mark.parametrize("variables", [None, "spin", {"bits": 2, "range": [-1, 2]}])
@pytest.mark.parametrize(
    "expression",
    [
        (x + 2 * y - z) ** 2 / 3 - 0.1 * x * y * z,
        sympy.sign(x - y) + sympy.Heaviside(z) * sympy.Abs(x - 3) + sympy.Max(x, y, z) + sympy.Mod(x + y, 2),
        sympy.Piecewise((x, sympy.Eq(y, 1) & (z > 0)), (2, sympy.Ne(x, y) | (z < 0)), (sympy.pi, True)),
        sympy.Piecewise((x * sympy.log(x), x > 0), (1 / y, sympy.Ne(y, 0)), (0, True)) + sympy.KroneckerDelta(x, z),
        sympy.Piecewise((1, (x > 0) ^ (y > 0) ^ (z > 0)), (2, sympy.Implies(x > 0, y > 0)), (0, True)),
        sympy.exp(-x) * sympy.sqrt(2 + y) + sympy.cos(z) + sympy.E,
        sympy.Symbol("lambda") * sympy.Symbol("e") + sympy.Sum(index * indexed[index], (index, 1, 2)),
    ],
)
def test_a_sympy_expression_keeps_its_values(expression, variables):
    problem, expression = hamcomp.load(expression, variables=variables), expression.doit()
    expected = [
        float(
            expression.xreplace(
                {each: sympy.S(values[str(each)]) for each in expression.free_symbols if str(each) in values}
            )
        )
        for values in iter_assignments(problem)
    ]
    assert tabulate_loss(problem) == pytest.approx(expected, abs=1e-9)


def test_sympy_objects_may_stand_in_a_spec():
    spec = {"variables": {y: "spin", x: {"bits": 2, "range": [0, 3]}}, "minimize": (x - 2) ** 2 + y / 2}
    assert hamcomp.run(spec, backend="fast").weights == {"y": -1, "x": 2}
    assert (tabulate_loss(hamcomp.load(spec["minimize"], variables=spec["variables"])) == tabulate_loss(spec)).all()


@pytest.mark.parametrize("basis", ["Z", "T"])
def test_to_sympy_loads_back(basis):
    problem = hamcomp.load(WORKLOADS / "circle.yaml")
    assert tabulate_loss(hamcomp.expand(problem).to_sympy(basis)) == pytest.approx(tabulate_loss(problem))


def build_quadratic_model():
    count = dimod.Integer("count", lower_bound=-1, upper_bound=2)
    return count * count - 3 * count * dimod.Spin("s") + dimod.Binary(("b", 1)) + 0.5


@pytest.mark.parametrize(
    "model",
    [
        dimod.BinaryQuadraticModel({10: 1, 2: -0.3, 1: 0}, {(2, 10): -2}, 4, "BINARY"),
        dimod.BinaryQuadraticModel({"b": 1, "a": -0.3, "c": 0}, {("a", "b"): 2}, -1, "SPIN"),
        dimod.BinaryPolynomial({"abc": -2, "a": 0.7, "bc": 1, (): 3}, "SPIN"),
        dimod.BinaryPolynomial({(0, 1, 2): -2, (0,): 0.7}, "BINARY"),
        build_quadratic_model(),
    ],
)
def test_a_dimod_model_keeps_its_energies(model):
    problem = hamcomp.load(model)
    samples = [{each: int(values[str(each)]) for each in model.variables} for values in iter_assignments(problem)]
    energies = [model.energy(sample) for sample in samples]
    assert tabulate_loss(problem) == pytest.approx(energies)
    assert hamcomp.decode(problem, {5: 1}).loss == pytest.approx(energies[5])


def test_a_model_of_zeros_runs():
    assert hamcomp.run(dimod.BQM({"a": 0}, {}, 0, "SPIN")).loss == 0


def test_the_samples_of_a_loaded_model_are_decoded_by_label():
    model = dimod.BinaryQuadraticModel({"b": 1, 7: -0.3, "a": -2}, {("a", "b"): 2}, -1, "SPIN")
    best = dimod.ExactSolver().sample(model).lowest()
    assert hamcomp.decode(model, best).weights == {str(label): value for label, value in best.first.sample.items()}


@pytest.mark.parametrize(
    ("source", "variables", "message"),
    [
        (x + y, {x: "spin"}, "no encoding for"),
        (x + sympy.I, None, "not a finite real number"),
        (sympy.gamma(x), None, "gamma"),
        (sympy.Eq(x + y, 1), None, "a condition is not"),
        ((x > 0) & (y > 0), None, "a condition is not"),
        (sympy.Integer(3), None, "no variables"),
        (x + sympy.Symbol("x", real=True), None, "same name"),
        (dimod.Integer("n", upper_bound=5), None, "2, 4, 8"),
        (dimod.ConstrainedQuadraticModel(), None, "cqm_to_bqm"),
        (dimod.BinaryQuadraticModel({0: np.inf}, {}, 0, "SPIN"), None, "infinite"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_object_that_has_no_loss_is_refused(source, variables, message):
    with pytest.raises(hamcomp.CompileError, match=message):
        hamcomp.load(source, variables=variables)
