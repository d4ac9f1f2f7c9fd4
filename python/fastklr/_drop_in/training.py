"""What the two training commands share: labels in the peers' order, and cross-validation."""

import os
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np

from fastklr import _core
from fastklr._arrays import Floats, Integers, Rows
from fastklr._drop_in.command import warn
from fastklr._drop_in.folds import deal_folds
from fastklr._drop_in.outcomes import accuracy, predict, regression_errors
from fastklr._files.peer_text import integer_labels
from fastklr._files.streams import check_output
from fastklr._fitting.fit import Fit
from fastklr._fitting.targets import Targets
from fastklr._models.model import Model
from fastklr._resources import thread_count


class Labels(NamedTuple):
    values: Floats
    """As the file has them."""
    classes: Integers
    """Sorted; empty unless it is a classifier."""
    positions: Integers
    """Each row's, in `classes`."""
    listed: Integers
    """The classes in order of first appearance, but for 1 before -1."""
    class_weights: Floats

    @classmethod
    def of_values(cls, values: Floats) -> Self:
        none = np.empty(0, np.intp)
        if np.abs(values).max() > 1e100:
            raise ValueError("the targets reach beyond ±1e100; rescale them")
        return cls(values, none, np.zeros(len(values), np.intp), none, np.empty(0))

    @classmethod
    def of_classes(cls, values: Floats, weights: list[tuple[int, float]]) -> Self:
        distinct, first_rows, positions = np.unique(values, return_index=True, return_inverse=True)
        try:
            classes = integer_labels(distinct)
        except ValueError as error:
            raise ValueError(f"{error}. For regression, choose another -s") from None
        listed = classes[::-1] if classes.tolist() == [-1, 1] else classes[np.argsort(first_rows)]
        class_weights = np.ones(len(classes))
        for label, weight in weights:
            if label not in classes:
                warn(f"class label {label} specified in weight is not found")
            class_weights[classes == label] *= weight
        if len(classes) == 1:
            warn("the training data has only one class, so the model always predicts it")
        return cls(values, classes, positions, listed, class_weights)

    def only_class(self, weights: Floats) -> int | None:
        """The label, if the rows that have weight are all of one class."""
        present = np.flatnonzero(np.bincount(self.positions, weights))
        return int(self.classes[present[0]]) if len(self.classes) and len(present) == 1 else None

    def targets(self, weights: Floats) -> Targets:
        if not len(self.classes):
            return Targets.of_values(self.values, weights)
        return Targets.of_weighted(self.classes, self.positions, weights, self.class_weights)

    def order_in(self, model: Model) -> Integers:
        """The positions of `listed` among a model's classes; a fold's model may lack some."""
        known = set(model.classes.tolist())
        return np.searchsorted(model.classes, [c for c in self.listed.tolist() if c in known])


class Validation:
    """Out-of-fold predictions, on the folds that the peer would deal."""

    def __init__(self, X: Rows, labels: Labels, count: int, stratified: bool) -> None:
        rows = len(labels.values)
        if rows < 2:
            raise ValueError("cross-validation needs at least 2 rows")
        if count > rows:
            warn(f"there are only {rows} rows, so each is a fold of its own")
        self.X, self.labels, self.count = X, labels, min(count, rows)
        groups = np.zeros(rows, np.intp)
        if stratified and self.count < rows:
            groups = np.argsort(labels.listed)[labels.positions]
        self.folds = deal_folds(groups, self.count)

    def predictions(self, train: Callable[[int, Floats], Model], probability: bool) -> Floats:
        """`train` takes the fold's number and the rows' weights, which are 0 in the fold."""
        predictions, run = np.empty(len(self.folds)), _core.Run(thread_count(None))
        for fold, held_out in self._held_out():
            model = train(fold, (self.folds != fold).astype(np.float64))
            order, rows = self.labels.order_in(model), self.X[held_out]
            by_probability = probability and model.has_probabilities
            predictions[held_out] = predict(model, order, rows, run, by_probability)[:, 0]
        return predictions

    def report(self, predictions: Floats, is_regression: bool) -> None:
        if is_regression:
            error, correlation = regression_errors(predictions, self.labels.values)
            print(f"Cross Validation Mean squared error = {error:g}")
            print(f"Cross Validation Squared correlation coefficient = {correlation:g}")
        else:
            print(f"Cross Validation Accuracy = {accuracy(predictions, self.labels.values):g}%")

    def _held_out(self) -> Iterator[tuple[int, Integers]]:
        for fold in range(self.count):
            rows = np.flatnonzero(self.folds == fold)
            if len(rows) == len(self.folds):
                raise ValueError("every class has one row, so there is nothing to cross-validate")
            if len(rows):
                yield fold, rows


def model_path(files: list[str]) -> str:
    path = files[1] if len(files) > 1 else os.path.basename(files[0]) + ".model"
    check_output(path, files[0], in_place=True)
    return path


def warn_if_stopped(fit: Fit) -> None:
    if fit.stop == _core.Stop.iteration_limit:
        warn("reaching max number of iterations; scale the features, or lower -c")
    elif fit.stop != _core.Stop.converged:
        warn("float64 cannot resolve -e on this problem; scale the features, or lower -c")
