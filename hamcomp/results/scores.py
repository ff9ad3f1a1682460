"""Scores of trained weights on the training and test rows, beside those of a constant predictor."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from hamcomp.passes.algebra.exact import Exact, to_decimal_fraction, to_exact
from hamcomp.passes.algebra.masks import Bits
from hamcomp.passes.algebra.numeric import Numbers, to_floats
from hamcomp.passes.errors import CompileError
from hamcomp.passes.evaluation.forward import AssignmentEvaluator, evaluate_losses, iter_batch_evaluators
from hamcomp.passes.frontend.encode import Classes, build_loss_terms, is_multiclass
from hamcomp.passes.frontend.stabilize import stabilize_terms
from hamcomp.passes.ir.network import Samples
from hamcomp.runtime.display import format_table
from hamcomp.runtime.text import format_percent
from hamcomp.spec.problem import Problem

type Floats = NDArray[np.float64]
type Mask = NDArray[np.bool_]

_MAX_SHOWN_CLASSES = 20
_MIN_RELATIVE_GAP = 1e-9  # between two classes' outputs, so that rounding cannot cross a threshold inside it


@dataclass(frozen=True)
class Scores:
    """The scores on one table: accuracy for classes, and R² for regression. None marks one that does not exist.

    The baseline always predicts the training rows' most frequent class, or their mean.
    """

    loss: float | None = None
    accuracy: float | None = None
    r2: float | None = None
    baseline_accuracy: float | None = None
    baseline_r2: float | None = None
    confusion: list[list[float]] | None = None  # the sample weight of each true class × predicted class


def predict_positive(outputs: Sequence[Numbers], classes: Sequence[Classes | None]) -> list[Mask]:
    """Return, for each of `outputs`, where it predicts the positive one of its `classes`."""
    if is_multiclass(classes):
        exact = [output for output in outputs if isinstance(output, Exact)]
        values = Exact.join(exact, np.stack).counts if len(exact) == len(outputs) else list(map(to_floats, outputs))
        winners = np.argmax(values, axis=0)
        return [winners == index for index in range(len(outputs))]
    thresholds = [pair.threshold or Fraction(0) for pair in classes if pair]
    return [
        output.is_at_least(to_exact(threshold)).counts != 0 if isinstance(output, Exact) else output >= float(threshold)
        for output, threshold in zip(outputs, thresholds, strict=True)
    ]


def to_class_indices(masks: Sequence[Mask]) -> NDArray[np.intp]:
    """Return each row's class, from the `masks` of one output or of several one-hot outputs."""
    return np.argmax(masks, axis=0) if len(masks) > 1 else masks[0].astype(np.intp)


def find_positive_labels(labels: Exact, classes: Sequence[Classes | None]) -> list[Mask]:
    """Return, for each column of `labels`, where it holds the positive one of its `classes`."""
    return [(labels[:, index] - pair.positive).counts == 0 for index, pair in enumerate(filter(None, classes))]


def find_correct_samples(outputs: Sequence[Numbers], labels: Exact, classes: Sequence[Classes | None]) -> Mask:
    """Return where all `outputs`, each samples × assignments, predict `labels` under `classes`."""
    expected = np.array(find_positive_labels(labels, classes))[:, :, None]
    return np.all(np.array(predict_positive(outputs, classes)) == expected, axis=0)


def fit_thresholds(problem: Problem, bits: Bits) -> dict[int, tuple[Classes | None, ...]]:
    """Return the classes for each row of `bits` whose training outputs are separated, but not by the threshold.

    The threshold then moves to the middle of the gap between the two classes' outputs.
    """
    fitted: dict[int, list[Classes | None]] = {}
    if (
        problem.data is None
        or problem.data.has_fixed_threshold
        or None in problem.classes
        or is_multiclass(problem.classes)
    ):
        return {}
    start = 0
    for evaluator in _iter_evaluators(problem, problem.data.train, bits):
        outputs, labels = evaluator.compute_outputs(), evaluator.samples.labels
        masks = zip(
            find_positive_labels(labels, problem.classes), predict_positive(outputs, problem.classes), strict=True
        )
        for index, (expected, predicted) in enumerate(masks):
            if expected.all() or not expected.any():
                continue
            values = to_floats(outputs[index])
            low, high = values[~expected].max(axis=0), values[expected].min(axis=0)
            is_separated = high - low > _MIN_RELATIVE_GAP * np.abs(values).max(axis=0)
            for row in np.flatnonzero(is_separated & (predicted != expected[:, None]).any(axis=0)).tolist():
                classes = fitted.setdefault(start + row, list(problem.classes))
                pair = classes[index]
                assert pair is not None
                classes[index] = replace(pair, threshold=to_decimal_fraction((low[row] + high[row]) / 2))
        start += len(evaluator.bits)
    return {row: tuple(classes) for row, classes in fitted.items()}


def compute_accuracies(problem: Problem, bits: Bits, samples: Samples | None) -> Floats | None:
    """Return, for each row of `bits`, the weighted share of `samples` classified correctly; None without classes."""
    if samples is None or None in problem.classes:
        return None
    fitted, start, shares = fit_thresholds(problem, bits), 0, []
    for evaluator in _iter_evaluators(problem, samples, bits):
        outputs, labels = evaluator.compute_outputs(), evaluator.samples.labels
        is_correct = find_correct_samples(outputs, labels, problem.classes)
        for row in fitted.keys() & range(start, start + len(evaluator.bits)):
            column = slice(row - start, row - start + 1)
            is_correct[:, column] = find_correct_samples([o[:, column] for o in outputs], labels, fitted[row])
        shares.append(np.average(is_correct, axis=0, weights=evaluator.samples.weights.to_floats()))
        start += len(evaluator.bits)
    return np.concatenate(shares)


def _iter_evaluators(problem: Problem, samples: Samples, bits: Bits) -> Iterator[AssignmentEvaluator]:
    return iter_batch_evaluators(
        replace(problem.network, samples=samples, classifies=None not in problem.classes), bits
    )


def compute_scores(problem: Problem, bits: Sequence[int], samples: Samples | None) -> Scores:
    """Score the assignment `bits` of `problem` on `samples`."""
    if samples is None or problem.data is None:
        return Scores()
    train, row = problem.data.train, np.array([bits], np.uint8)
    scores = Scores()
    # A formula may be undefined on a test row although it is defined on every training row.
    with suppress(CompileError):
        if None in problem.classes:
            evaluator = next(_iter_evaluators(problem, samples, row))
            outputs = np.hstack([to_floats(output) for output in evaluator.compute_outputs()])
            mean = np.average(train.labels.to_floats(), axis=0, weights=train.weights.to_floats())
            baseline = 0.0 if samples is train else _compute_r2(samples, mean)
            scores = Scores(r2=_compute_r2(evaluator.samples, outputs), baseline_r2=baseline)
        elif (accuracies := compute_accuracies(problem, row, samples)) is not None:
            scores = Scores(
                accuracy=float(accuracies[0]),
                baseline_accuracy=_score_majority(problem, train, samples),
                confusion=_count_confusions(problem, row, samples),
            )
        terms = build_loss_terms(problem.loss, problem.network.layers[-1], problem.classes, samples)
        network = replace(problem.network, samples=samples, terms=stabilize_terms(terms, problem.network.readouts))
        scores = replace(scores, loss=float(evaluate_losses(network, row, exact=True)[0]))
    return scores


def _count_confusions(problem: Problem, bits: Bits, samples: Samples) -> list[list[float]] | None:
    if len(problem.classes) > 1 and not is_multiclass(problem.classes):
        return None
    evaluator, classes = (
        next(_iter_evaluators(problem, samples, bits)),
        fit_thresholds(problem, bits).get(0, problem.classes),
    )
    expected = to_class_indices(find_positive_labels(evaluator.samples.labels, classes))
    predicted = to_class_indices(predict_positive(evaluator.compute_outputs(), classes))[:, 0]
    matrix = np.zeros((max(len(classes), 2),) * 2)
    np.add.at(matrix, (expected, predicted), evaluator.samples.weights.to_floats())
    return [[int(value) if value.is_integer() else value for value in row] for row in matrix.tolist()]


def _compute_r2(samples: Samples, outputs: Floats) -> float | None:
    """Return 1 − (mean squared error)/(variance of the labels), averaged over the outputs whose labels vary."""
    labels, weights = samples.labels.to_floats(), samples.weights.to_floats()
    is_varying = np.ptp(labels[weights > 0], axis=0) > 0
    mean = np.average(labels, axis=0, weights=weights)
    with np.errstate(all="ignore"):
        error, variance = (np.average((labels - values) ** 2, axis=0, weights=weights) for values in (outputs, mean))
        r2 = 1 - (error / variance)[is_varying].sum() / is_varying.sum()
    return float(r2) if np.isfinite(r2) else None


def _score_majority(problem: Problem, train: Samples, samples: Samples) -> float:
    """Return the accuracy on `samples` of always predicting the most frequent labels of `train`."""
    train_rows, rows = (np.column_stack(find_positive_labels(s.labels, problem.classes)) for s in (train, samples))
    keys = np.ascontiguousarray(train_rows).view(f"V{train_rows.shape[1]}").ravel()
    _, first, indices = np.unique(keys, return_index=True, return_inverse=True)
    majority = train_rows[first[np.bincount(indices, train.weights.to_floats()).argmax()]]
    return float(np.average((rows == majority).all(axis=1), weights=samples.weights.to_floats()))


def format_scores(train: Scores, test: Scores, class_names: Sequence[str]) -> list[str]:
    """Return the lines of a report that give the `train` and `test` scores, for these `class_names`."""

    def format_pair(key: str, format_value: Callable[[float], str]) -> str:
        values = {"train": getattr(train, key), "test": getattr(test, key)}
        return ", ".join(f"{format_value(value)} {part}" for part, value in values.items() if value is not None)

    lines = [f"loss: {format_pair('loss', '{:.6g}'.format)}"]
    if accuracy := format_pair("accuracy", format_percent):
        lines.append(
            f"accuracy: {accuracy} (the most frequent class: {format_pair('baseline_accuracy', format_percent)})"
        )
    if r2 := format_pair("r2", "{:.4f}".format):
        lines.append(f"R²: {r2} (the training mean: {format_pair('baseline_r2', '{:.4f}'.format)})")
    if (matrix := test.confusion or train.confusion) and 2 < len(matrix) <= _MAX_SHOWN_CLASSES:
        header = [f"{'test' if test.confusion else 'train'} class \\ predicted", *class_names]
        rows = [[name, *(f"{value:,.10g}" for value in row)] for name, row in zip(class_names, matrix, strict=True)]
        lines += ["", *format_table([header, *rows]), ""]
    return lines
