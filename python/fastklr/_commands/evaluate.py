"""`fastklr evaluate`: score a model on labelled rows."""

import argparse
import json
from pathlib import PurePath
from typing import Any

import numpy as np

from fastklr import _core
from fastklr._commands.console import aligned, decimal, show, tell
from fastklr._commands.predictor import Predictor
from fastklr._commands.scores import ClassScores, ValueScores
from fastklr._commands.sources import open_source
from fastklr._files.streams import atomic_output, check_output
from fastklr._models.model import Link
from fastklr._resources import thread_count
from fastklr._tables.cells import counted
from fastklr._tables.encoding import TableEncoding

_TITLES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "log_loss": "Log loss",
    "brier_score": "Brier score",
    "roc_auc": "ROC AUC",
    "root_mean_squared_error": "Root mean squared error",
    "mean_absolute_error": "Mean absolute error",
    "r2": "R squared",
}
_PICTURE_FORMATS = ("png", "pdf", "svg", "jpg", "jpeg")
_LARGEST_MATRIX = 40


def run(options: argparse.Namespace) -> None:
    predictor = Predictor.read(options.model)
    model = predictor.saved.model
    targets = options.target or [None] * predictor.outputs
    if len(targets) != predictor.outputs:
        raise ValueError(
            f"{options.model} has {counted(predictor.outputs, 'target')}, but --target names "
            f"{len(targets)}."
        )
    encoding = predictor.preprocessing and predictor.preprocessing.encoding
    unit = encoding.target_unit if isinstance(encoding, TableEncoding) else None
    scores = ValueScores(unit) if model.link == Link.VALUE else ClassScores(model, predictor.labels)
    if options.plot is not None:
        _check_plot(options, scores)
    threads = _core.Run(thread_count(options.jobs))
    with open_source(options) as source:
        for batch in predictor.batches(source, threads, targets):
            assert batch.extra is not None
            scores.add(batch, batch.extra)
    results = scores.results()
    if options.plot is not None and isinstance(scores, ClassScores):
        _plot(options.plot, results, scores.reliability() if model.has_probabilities else None)
    for note in predictor.notes + scores.notes():
        tell(note)
    show([json.dumps(results)] if options.json else _report(results))


def _report(results: dict[str, Any]) -> list[str]:
    lines = [f"Rows: {results['rows']:,}"]
    lines += [
        f"{title}: {decimal(results[key])} (baseline {decimal(results['baseline'][key])})"
        for key, title in _TITLES.items()
        if results.get(key) is not None
    ]
    if "classes" not in results:
        return lines
    columns = ("precision", "recall", "f1")
    by_class = [["Class", "Rows", *map(str.title, columns)]] + [
        [each["label"], f"{each['rows']:,}", *(decimal(each[key]) for key in columns)]
        for each in results["classes"]
    ]
    return [*lines, "", *aligned(by_class), "", *_confusions(results)]


def _confusions(results: dict[str, Any]) -> list[str]:
    labels, matrix = results["labels"], results["confusion_matrix"]
    if len(labels) <= _LARGEST_MATRIX:
        rows = [[label, *map(str, row)] for label, row in zip(labels, matrix, strict=True)]
        title = "Confusion matrix (a row for each true class, a column for each predicted one)"
        return [title, *aligned([["", *labels], *rows])]
    errors = np.array(matrix)
    np.fill_diagonal(errors, 0)
    worst = np.argsort(-errors.ravel(), kind="stable")[: min(20, np.count_nonzero(errors))]
    pairs = (divmod(int(cell), len(labels)) for cell in worst)
    rows = [[labels[true], labels[said], str(errors[true, said])] for true, said in pairs]
    title = "The commonest errors (--json has the whole confusion matrix)"
    return [title, *aligned([["True", "Predicted", "Rows"], *rows])]


def _picture_format(path: str) -> str:
    return PurePath(path).suffix[1:].lower()


def _check_plot(options: argparse.Namespace, scores: ClassScores | ValueScores) -> None:
    if isinstance(scores, ValueScores):
        raise ValueError(f"--plot is for classifiers, but {options.model} predicts numbers.")
    check_output(options.plot, options.model, options.data)
    if _picture_format(options.plot) not in _PICTURE_FORMATS:
        raise ValueError(f"The file for --plot must end in one of .{', .'.join(_PICTURE_FORMATS)}.")
    import fastklr.plot  # noqa: F401  (it says what to install, before the work and not after)


def _plot(path: str, results: dict[str, Any], reliability: tuple[Any, Any, str] | None) -> None:
    from matplotlib.figure import Figure

    from fastklr import plot

    labels, panels = results["labels"], 2 if reliability else 1
    side = min(4.5 + 0.18 * len(labels), 11)
    figure = Figure(figsize=(side * panels, side), layout="constrained")
    axes = figure.subplots(1, panels, squeeze=False)[0]
    if reliability:
        plot.reliability(*reliability, ax=axes[0])
    plot.confusion_matrix(results["confusion_matrix"], labels, ax=axes[-1])
    with atomic_output(path) as file:
        figure.savefig(file, format=_picture_format(path), dpi=130, bbox_inches="tight")
