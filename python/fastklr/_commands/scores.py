"""Metrics, gathered a batch at a time."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastklr._arrays import Floats, Integers
from fastklr._commands.predictor import Batch
from fastklr._fitting.targets import MAX_CLASSES
from fastklr._models.model import Model
from fastklr._tables.cells import clean, counted, quoted
from fastklr._tables.contents import unit_of
from fastklr._tables.labels import is_unlabelled, sample_of
from fastklr._tables.table import Table
from fastklr._tables.vocabulary import Vocabulary


class ClassScores:
    """A label that the model does not know counts as an error, but has no probability to score."""

    def __init__(self, model: Model, labels: list[str]) -> None:
        self._model, self._vocabulary = model, Vocabulary(labels)
        self._counts = np.zeros((len(labels), len(labels)), np.int64)
        self._unknown: dict[str, Counter[int]] = {}
        self._unlabelled = 0
        self._log_loss = self._brier = 0.0
        self._forecasts: list[Floats] = []
        self._outcomes: list[Any] = []

    def add(self, batch: Batch, truth: Table) -> None:
        predicted = batch.positions
        actual = self._positions(truth.columns[0], predicted)
        known = actual >= 0
        actual, predicted, decisions = actual[known], predicted[known], batch.decisions[known]
        np.add.at(self._counts, (actual, predicted), 1)
        rows = np.arange(len(actual))
        if self._model.has_probabilities:
            logs = self._model.log_probabilities(decisions)
            self._log_loss -= float(logs[rows, actual].sum())
            errors = np.exp(logs)
            errors[rows, actual] -= 1
            self._brier += float((errors**2).sum())
            if decisions.ndim == 2:
                self._forecasts.append(np.exp(logs[rows, predicted]))
                self._outcomes.append(actual == predicted)
        if decisions.ndim == 1:
            self._forecasts.append(decisions)
            self._outcomes.append(actual == 1)

    def reliability(self) -> tuple[Any, Floats, str]:
        """Outcomes, their forecasts, and what they are of: the second class or the likeliest."""
        forecasts, event = np.concatenate(self._forecasts), "the predicted class"
        if len(self._counts) == 2:
            forecasts = self._model.probabilities(forecasts)[:, 1]
            event = quoted(self._vocabulary.words[1:])
        return np.concatenate(self._outcomes), np.clip(forecasts, 0, 1), event

    def notes(self) -> list[str]:
        notes = _unlabelled_notes(self._unlabelled)
        if self._unknown:
            rows = counted(sum(each.total() for each in self._unknown.values()), "row")
            notes.append(
                f"The model does not know the label {quoted(self._unknown)} ({rows}): an error in "
                "the accuracy, and left out of the scores of probabilities."
            )
        return notes

    def results(self) -> dict[str, Any]:
        words, known = self._vocabulary.words, int(self._counts.sum())
        if not known:
            found = f"the labels {quoted(self._unknown)}" if self._unknown else "no labels"
            raise ValueError(f"The data has {found}, but the model predicts {quoted(words)}.")
        labels = [*words, *self._unknown]
        matrix = np.pad(self._counts, (0, len(self._unknown)))
        for row, counts in enumerate(self._unknown.values(), len(words)):
            matrix[row, list(counts)] = list(counts.values())
        right, actual, predicted = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
        probable, binary = self._model.has_probabilities, len(words) == 2
        scores = {
            "accuracy": _ratio(right.sum(), actual.sum()),
            "balanced_accuracy": float(np.mean(right[actual > 0] / actual[actual > 0])),
            "log_loss": self._log_loss / known if probable else None,
            "brier_score": self._brier / known / (2 if binary else 1) if probable else None,
            "roc_auc": self._roc_auc() if binary else None,
        }
        baselines = _class_baselines(actual, len(words))
        return {
            "rows": int(actual.sum()),
            **scores,
            "baseline": {key: None if scores[key] is None else baselines[key] for key in scores},
            "labels": labels,
            "confusion_matrix": matrix.tolist(),
            "classes": [
                {
                    "label": label,
                    "rows": int(actual[n]),
                    "precision": _ratio(right[n], predicted[n]),
                    "recall": _ratio(right[n], actual[n]),
                    "f1": _ratio(2 * right[n], actual[n] + predicted[n]),
                }
                for n, label in enumerate(labels)
            ],
        }

    def _positions(self, cells: Sequence[str], predicted: Integers) -> Integers:
        """Negative for the rows without a class, which it counts."""
        positions = self._vocabulary.positions(cells, loosely=False)
        for row in np.flatnonzero(positions < 0).tolist():
            if is_unlabelled(cells[row]):
                self._unlabelled += 1
            else:
                self._unknown.setdefault(clean(cells[row]), Counter())[int(predicted[row])] += 1
        if len(self._unknown) > MAX_CLASSES:
            raise ValueError(
                f"The data has over {MAX_CLASSES:,} labels that the model does not know, such as "
                f"{quoted(list(self._unknown)[:3])}. Name the column of classes in --target."
            )
        return positions

    def _roc_auc(self) -> float | None:
        """The chance that a positive row outscores a negative one; a tie counts half."""
        scores, positive = np.concatenate(self._forecasts), np.concatenate(self._outcomes)
        negatives, positives = np.sort(scores[~positive]), np.sort(scores[positive])
        wins = sum(np.searchsorted(negatives, positives, side).sum() for side in ("left", "right"))
        return _ratio(wins, 2 * len(negatives) * len(positives))


def _class_baselines(sizes: Integers, known: int) -> dict[str, float]:
    """The scores of predicting the class shares. The model knows the first `known` classes."""
    shares = sizes[:known][sizes[:known] > 0] / sizes[:known].sum()
    return {
        "accuracy": float(sizes.max() / sizes.sum()),
        "balanced_accuracy": 1 / int(np.count_nonzero(sizes)),
        "log_loss": float(shares @ np.log(1 / shares)),
        "brier_score": float(1 - shares @ shares) / (2 if known == 2 else 1),
        "roc_auc": 0.5,
    }


class ValueScores:
    """Several targets get the mean of their scores, over the rows that have them all."""

    def __init__(self, unit: str | None) -> None:
        """Without the `unit` of the training file, each target has that of its first cells."""
        self._unit = unit
        self._units: dict[int, str] = {}
        self._actual: list[Floats] = []
        self._predicted: list[Floats] = []
        self._unlabelled = 0

    def add(self, batch: Batch, truth: Table) -> None:
        for at in set(range(len(truth.names))) - self._units.keys():
            if self._unit is not None:
                self._units[at] = self._unit
            elif sample := sample_of(truth.distinct(at)):
                self._units[at] = unit_of(sample)
        units = {at: self._units.get(at, "") for at in range(len(truth.names))}
        actual = np.column_stack(truth.numbers(units))
        known = ~np.isnan(actual).any(axis=1)
        self._unlabelled += int((~known).sum())
        self._actual.append(actual[known])
        self._predicted.append(batch.decisions.reshape(actual.shape)[known])

    def notes(self) -> list[str]:
        return _unlabelled_notes(self._unlabelled)

    def results(self) -> dict[str, Any]:
        actual, predicted = np.concatenate(self._actual), np.concatenate(self._predicted)
        if not len(actual):
            raise ValueError("The target column has no values.")
        return {
            "rows": len(actual),
            **_value_scores(actual, predicted),
            "baseline": _value_scores(actual, actual.mean(axis=0)),
        }


def _value_scores(actual: Floats, predicted: Floats) -> dict[str, float | None]:
    errors = predicted - actual
    squares, variances = (
        np.square(each).mean(axis=0) for each in (errors, actual - actual.mean(axis=0))
    )
    return {
        "root_mean_squared_error": float(np.sqrt(squares).mean()),
        "mean_absolute_error": float(np.abs(errors).mean()),
        "r2": float(np.mean(1 - squares / variances)) if np.ptp(actual, axis=0).all() else None,
    }


def _ratio(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None


def _unlabelled_notes(count: int) -> list[str]:
    return [f"Left out {counted(count, 'row')} without a label."] if count else []
