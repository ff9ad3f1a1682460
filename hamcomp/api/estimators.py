"""scikit-learn estimators whose weights are trained by the simulated anneal, or by its classical baselines."""

from abc import ABC, abstractmethod
from dataclasses import replace
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, softmax

from hamcomp.api.run import run
from hamcomp.experiments.comparison.compare import compare
from hamcomp.interop.loading import load
from hamcomp.passes.algebra.numeric import compute, to_floats
from hamcomp.passes.errors import CompileError, TooLarge
from hamcomp.program.compiler import prepare_program
from hamcomp.program.program import Program
from hamcomp.results.model import decode_model
from hamcomp.spec.problem import Problem

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.preprocessing import StandardScaler
    from sklearn.utils import check_random_state
    from sklearn.utils._param_validation import Interval, StrOptions
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError('the estimators need scikit-learn: pip install ".[sklearn]" in hamcomp\'s directory') from error

type Floats = NDArray[np.float64]

_AUTO_QUBITS = 16  # bits="auto" stays within this, so that a fit takes about a second
_MAX_TWO_BIT_QUBITS = 20  # one bit is so coarse that two are worth a slower fit
_MAX_AUTO_BITS = 6
_CLASSICAL_BITS = 4
_CLASSICAL_RUNS = 4
_DECIMALS = 4  # of the standardised training data; the compiler's exact arithmetic is slower on longer decimals
_TIE_DECIMALS = 12  # Rounding to these restores the ties that exact arithmetic had in training.
_LOGIT_RANGE = 3.0


class _AnnealingEstimator(BaseEstimator, ABC):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "hidden_layer_sizes": ["array-like", Interval(Integral, 1, None, closed="left")],
        "activation": [str],
        "loss": [str],
        "bits": [StrOptions({"auto"}), Interval(Integral, 1, None, closed="left")],
        "weight_range": [StrOptions({"auto"}), tuple, list],
        "fit_intercept": ["boolean"],
        "alpha": [Interval(Real, 0, None, closed="left")],
        "method": [StrOptions({"anneal", "sa", "sqa"})],
        "steps": [Interval(Integral, 1, None, closed="left")],
        "shots": [Interval(Integral, 1, None, closed="left")],
        "backend": [str],
        "random_state": ["random_state"],
    }
    _min_auto_bits: ClassVar[int] = 1

    def __init__(
        self,
        hidden_layer_sizes: int | tuple[int, ...] = (),
        *,
        activation: str = "relu",
        loss: str = "auto",
        bits: int | str = "auto",
        weight_range: tuple[float, float] | str = "auto",
        fit_intercept: bool = True,
        alpha: float = 0.0,
        method: str = "anneal",
        steps: int = 100,
        shots: int = 1000,
        backend: str = "fast",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.loss = loss
        self.bits = bits
        self.weight_range = weight_range
        self.fit_intercept = fit_intercept
        self.alpha = alpha
        self.method = method
        self.steps = steps
        self.shots = shots
        self.backend = backend
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on the rows `X` with the targets `y`, each weighted by `sample_weight`."""
        self._validate_params()
        rows, y = validate_data(self, X, y, dtype=np.float64, y_numeric=isinstance(self, RegressorMixin))
        weights = _check_sample_weight(sample_weight, rows, ensure_non_negative=True)
        inputs, shifts, scales = self._standardize(rows, weights)
        targets = self._encode_targets(y, weights)
        data = {"X": inputs, "y": targets, "rescale_labels": False}
        spec = {
            "data": data | ({} if sample_weight is None else {"weight": weights}),
            "layers": self._build_layers(inputs, targets, weights),
            "loss": self._get_loss(),
            "penalty": f"{float(self.alpha)!r}*w**2" if self.alpha else None,
            "anneal": {"steps": self.steps},
        }
        problem = load(spec)
        bits, self.loss_, self.p_optimum_ = self._train(problem)
        layers = decode_model(problem, bits).layers
        self.program_ = _prepare_uncached_program(problem)
        self.coefs_ = [np.array(layer.weights, float).T for layer in layers]
        self.intercepts_ = [np.array(layer.biases, float) for layer in layers]
        self.coefs_[0] /= scales[:, None]
        self.intercepts_[0] -= shifts @ self.coefs_[0]
        self._finish_fit()
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return state | ({"program_": _prepare_uncached_program(self.program_.problem)} if "program_" in state else {})

    def _standardize(self, columns: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """Return `columns` centred (if there is an intercept) and scaled to mean square 1, the shifts and scales."""
        scaler = StandardScaler().fit(columns, sample_weight=weights)
        shifts, scales = scaler.mean_, scaler.scale_
        if not self.fit_intercept:
            root_mean_squares = np.hypot(shifts, np.sqrt(scaler.var_))
            shifts, scales = np.zeros_like(shifts), np.where(root_mean_squares > 0, root_mean_squares, 1)
        return ((columns - shifts) / scales).round(_DECIMALS), shifts, scales

    def _build_layers(self, inputs: Floats, targets: NDArray[Any], weights: Floats) -> list[dict[str, Any]]:
        hidden_sizes = np.atleast_1d(self.hidden_layer_sizes).tolist()
        widths = [inputs.shape[1], *hidden_sizes, self._count_outputs()]
        # Standardised data leave a linear least-squares fit no intercept to find.
        has_bias = self.fit_intercept and bool(hidden_sizes or self._get_loss() != "mse" or hasattr(self, "classes_"))
        bits = self._select_bits(sum((fan_in + has_bias) * units for fan_in, units in pairwise(widths)))
        layers = []
        for depth, units in enumerate(widths[1:], 1):
            is_output = depth == len(widths) - 1
            if not isinstance(self.weight_range, str):
                weight_range = tuple(self.weight_range)
            else:
                weight_range = self._select_output_range(bits, inputs, targets, weights) if is_output else (-1, 1)
            encoding = {"bits": bits, "range": list(weight_range)}
            activation = "identity" if is_output else self.activation
            layers.append(
                {"units": units, "weights": encoding, "bias": encoding if has_bias else 0, "activation": activation}
            )
        return layers

    def _select_bits(self, weight_count: int) -> int:
        if not isinstance(self.bits, str):
            return int(self.bits)
        if self.method != "anneal":
            return _CLASSICAL_BITS
        min_bits = 2 if 2 * weight_count <= _MAX_TWO_BIT_QUBITS else self._min_auto_bits
        return max(min_bits, min(_AUTO_QUBITS // max(weight_count, 1), _MAX_AUTO_BITS))

    def _train(self, problem: Problem) -> tuple[list[int], float, float | None]:
        """Return the best bits found, their loss, and the anneal's probability of the least loss."""
        seed = int(check_random_state(self.random_state).randint(2**31))
        if self.method != "anneal":
            best = compare(problem, self.method, runs=_CLASSICAL_RUNS, seed=seed, workers=1)[self.method]
            return best.bits, best.loss, None
        try:
            result = run(problem, backend=self.backend, shots=self.shots, seed=seed)
        except TooLarge as error:
            fix = 'pass method="sqa" to train it classically, or use fewer features, units or bits'
            raise TooLarge(f"the network is too large to simulate: {error.message}", fix) from None
        return result.bits, result.loss, result.p_optimum

    def _compute_outputs(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "program_")
        values = validate_data(self, X, dtype=np.float64, reset=False)
        for units, coefs, intercepts in zip(
            self.program_.problem.network.layers, self.coefs_, self.intercepts_, strict=True
        ):
            values = values @ coefs + intercepts
            if coefs is not self.coefs_[-1]:
                values = to_floats(compute(units[0].activation, z=values.round(_TIE_DECIMALS)))
        return values[:, 0] if values.shape[1] == 1 else values

    def _finish_fit(self) -> None:
        """Convert the last layer's attributes to the units of the targets."""

    @abstractmethod
    def _get_loss(self) -> str: ...

    @abstractmethod
    def _count_outputs(self) -> int: ...

    @abstractmethod
    def _encode_targets(self, y: Any, weights: Floats) -> NDArray[Any]: ...

    @abstractmethod
    def _select_output_range(
        self, bits: int, inputs: Floats, targets: Floats, weights: Floats
    ) -> tuple[float, float]: ...


class AnnealingClassifier(ClassifierMixin, _AnnealingEstimator):
    """A classifier with discrete weights. docs/reference/estimators.md lists the parameters and attributes."""

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the outputs for the rows `X`: one column for each class, or for two classes the second one's."""
        outputs = self._compute_outputs(X).round(_TIE_DECIMALS)
        # Training counts an output of 0 as the second class, which scikit-learn expects to have a positive score.
        return outputs if outputs.ndim > 1 else np.where(outputs == 0, 10.0**-_TIE_DECIMALS, outputs)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the class with the largest output for each row of `X`."""
        outputs = self.decision_function(X)
        return self.classes_[outputs.argmax(axis=1) if outputs.ndim > 1 else (outputs > 0).astype(np.intp)]

    @available_if(lambda self: self._get_loss() == "cross_entropy")
    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return each class's probability for the rows `X`."""
        logits = self.decision_function(X)
        return softmax(logits, axis=1) if logits.ndim > 1 else expit(np.column_stack([-logits, logits]))

    def _get_loss(self) -> str:
        return "cross_entropy" if self.loss == "auto" else self.loss

    def _count_outputs(self) -> int:
        return 1 if len(self.classes_) == 2 else len(self.classes_)

    def _encode_targets(self, y: Any, weights: Floats) -> NDArray[Any]:
        check_classification_targets(y)
        self.classes_, indices = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise CompileError("y has only one class", "give rows of at least two classes")
        return 2 * indices - 1 if len(self.classes_) == 2 else indices

    def _select_output_range(self, bits: int, inputs: Floats, targets: Floats, weights: Floats) -> tuple[float, float]:
        limit = min(bits, _LOGIT_RANGE) if self._get_loss() == "cross_entropy" else 1.0
        return -limit, limit


class AnnealingRegressor(RegressorMixin, _AnnealingEstimator):
    """A regressor with discrete weights. docs/reference/estimators.md lists the parameters and attributes."""

    _min_auto_bits = 2

    def predict(self, X: ArrayLike) -> Floats:
        """Return the predicted target for each row of `X`."""
        return self._compute_outputs(X)

    def _get_loss(self) -> str:
        return "mse" if self.loss == "auto" else self.loss

    def _count_outputs(self) -> int:
        return 1

    def _encode_targets(self, y: Any, weights: Floats) -> NDArray[Any]:
        targets, (self._target_mean,), (self._target_scale,) = self._standardize(y.astype(float)[:, None], weights)
        return targets[:, 0]

    def _select_output_range(self, bits: int, inputs: Floats, targets: Floats, weights: Floats) -> tuple[float, float]:
        """Return a grid that holds 0 and the largest coefficient of a regression of the targets on one input."""
        if np.size(self.hidden_layer_sizes):
            return -1.0, 1.0
        coefficients = (weights * targets) @ inputs / np.maximum(weights @ inputs**2, np.finfo(float).tiny)
        # Correlated inputs can need larger weights, so a grid with enough levels spends one bit on its range.
        end = (float(f"{coefficients[np.abs(coefficients).argmax()]:.4g}") or 1.0) * (2 if bits > 3 else 1)
        other_end = round(-end * (1 - 2 ** (1 - bits)), 12)
        return min(end, other_end), max(end, other_end)

    def _finish_fit(self) -> None:
        self.coefs_[-1] *= self._target_scale
        self.intercepts_[-1] = self.intercepts_[-1] * self._target_scale + self._target_mean


def _prepare_uncached_program(problem: Problem) -> Program:
    """Return the program of `problem` without its computed stages, of which the loss table can take gigabytes."""
    return prepare_program(replace(problem, pipeline=replace(problem.pipeline)))
