"""fastklr-linear-train, which stands in for LIBLINEAR's train."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastklr._checks import require
from fastklr._drop_in import command
from fastklr._drop_in.command import Arguments, Command, Option, number, one_of, used_with
from fastklr._drop_in.linear_problem import METHODS, LinearProblem
from fastklr._drop_in.linear_search import search
from fastklr._drop_in.training import Labels, Validation, model_path
from fastklr._files import liblinear
from fastklr._files.model_file import write_model
from fastklr._files.numbering import FeatureCount
from fastklr._files.saved import SavedModel
from fastklr._files.sparse_text import read_rows
from fastklr._models.model import Link

_SOLVERS = """the problem (default 1, or 2 with -C)
        0, 7    logistic regression       6       the same, with an L1 penalty
        1, 2    SVM, squared hinge loss   5       the same, with an L1 penalty
        3       SVM, hinge loss           4       Crammer and Singer's multi-class SVM
        11, 12  SVR, squared loss         13      SVR, absolute loss
        21      one-class SVM"""
_OPTIONS = {
    "s": Option(_SOLVERS, None, one_of(METHODS)),
    "c": Option(
        "C (default 1); with -C, the first to try",
        None,
        command.POSITIVE,
        lambda options: options["s"] != 21,
    ),
    "p": Option(
        "the tube's half-width (default 0.1); with -C, its cap",
        None,
        command.NOT_NEGATIVE,
        used_with("s", 11, 12, 13),
    ),
    "n": Option("nu, for -s 21", 0.5, command.SHARE, used_with("s", 21)),
    "e": Option("the tolerance, on LIBLINEAR's scale for each -s", None, command.POSITIVE),
    "B": Option("if it is not negative, the value of an extra feature: the bias", -1, number()),
    "R": Option("do not penalise the bias; needs -B 1", False),
    "w": command.CLASS_WEIGHT._replace(is_used=used_with("s", None, *range(8))),
    "v": command.FOLDS,
    "C": Option("search for the best C, and p for -s 11; for -s 0, 2 and 11", False),
    "q": command.QUIET,
}


def main(words: Sequence[str] | None = None) -> int:
    files = "training_file [model_file]"
    return Command("fastklr-linear-train", files, _OPTIONS, _train).run(words)


def _train(arguments: Arguments) -> None:
    options = arguments.options
    kind = _checked_kind(options)
    solver = liblinear.SOLVERS[kind]
    path = None if options["v"] or options["C"] else model_path(arguments.files)
    X, values = read_rows(arguments.files[0])
    X = replace(X, shape=(len(values), max(X.shape[1], 1)))
    if path is not None:
        liblinear.check_feature_count(X.shape[1] - 1)
    if solver.link in (Link.VALUE, Link.OUTLIER):
        labels = Labels.of_values(values)
    else:
        labels = Labels.of_classes(values, options["w"])
    problem = LinearProblem(X, labels, kind, options)

    if path is not None:
        model = problem.without_bias_feature(problem.train(np.ones(len(values))))
        attributes = {
            "n_features_in_": FeatureCount(X.shape[1], 0),
            "_label_order_": labels.listed,
            "_solver_": kind,
            "_bias_": options["B"],
        }
        saved = SavedModel(solver.estimator, model, {}, attributes)
        write_model(saved, path, "liblinear", in_place=True)
        return
    validation = Validation(problem.X, labels, options["v"] or 5, stratified=False)
    if options["C"]:
        search(problem, validation, options)
    else:
        predictions = validation.predictions(lambda _, weights: problem.train(weights), False)
        validation.report(predictions, solver.link == Link.VALUE)


def _checked_kind(options: dict[str, Any]) -> int:
    kind: int = (2 if options["C"] else 1) if options["s"] is None else options["s"]
    require(not options["C"] or kind in (0, 2, 11), "-C works with -s 0, 2 and 11 only")
    require(not options["R"] or options["B"] == 1, "-R needs -B 1")
    require(kind != 21 or options["B"] < 0, "-s 21 has its own offset, and takes no -B")
    return kind
