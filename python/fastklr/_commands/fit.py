"""`fastklr fit`: tune and fit a classifier, and save it with its preprocessing."""

import argparse
import math
import time
from typing import Any

import numpy as np

from fastklr import _core
from fastklr._commands.console import progress, show, tell
from fastklr._commands.info import validation_lines
from fastklr._commands.sources import open_source
from fastklr._commands.training_data import TrainingData, read_training_data, summary
from fastklr._files.model_file import write_model
from fastklr._files.saved import SavedModel
from fastklr._files.streams import check_output
from fastklr._fitting.dataset import Dataset
from fastklr._fitting.fit import STOP_REASONS
from fastklr._fitting.kernel_setup import KernelChoice
from fastklr._fitting.limits import Limits
from fastklr._fitting.linear import LinearObjective
from fastklr._fitting.newton import NewtonForm
from fastklr._resources import thread_count
from fastklr._tables.preprocessing import Preprocessing, Validation
from fastklr._tuning.family import Family
from fastklr._tuning.kernel_families import KlrFamily, SvcFamily
from fastklr._tuning.linear_family import LinearFamily
from fastklr._tuning.tune import Tuned, tune

_KERNEL_MODELS = ("klr", "svc")
_RBF = KernelChoice("rbf", "variance", 3, 0.0)


def run(options: argparse.Namespace) -> None:
    _check(options)
    with open_source(options) as source:
        data = read_training_data(source, options)
    show(summary(data))
    estimator, family, parameters = _choose(options)
    tuned = _tune(family, data, parameters["tol"], options)
    converged = tuned.fit.stop == _core.Stop.converged

    parameters |= {"C": float(tuned.C), "class_weight": "balanced" if options.balanced else None}
    if tuned.gamma is not None:
        parameters["gamma"] = tuned.gamma
    scores = Validation(_known(tuned.accuracy), _known(tuned.log_loss), tuned.folds, tuned.rows)
    preprocessing = Preprocessing(data.encoding, data.labels.typed, data.X.shape[0], scores)
    attributes = tuned.fit.attributes | {"n_features_in_": data.X.shape[1], "converged_": converged}
    saved = SavedModel(estimator, tuned.fit.model, parameters, attributes, preprocessing.to_plain())
    write_model(saved, options.output)

    gamma = "" if tuned.gamma is None else f" and gamma = {_setting(tuned.gamma)}"
    among = ", chosen by cross-validation" * (tuned.candidates > 1 and scores.accuracy is not None)
    show(
        [
            f"Fitted {options.model} with C = {tuned.C:g}{gamma}{among}.",
            *validation_lines(scores, tuned.fit.model.has_probabilities),
            f"Saved {options.output}.",
        ]
    )
    if not tuned.complete:
        tell("fastklr: warning: --max-time cut the cross-validation short.")
    if not converged:
        reason = STOP_REASONS[tuned.fit.stop].replace("max_time", "--max-time")
        tell(f"fastklr: warning: the fit did not converge: {reason}.")


def _check(options: argparse.Namespace) -> None:
    if options.gamma is not None and options.model not in _KERNEL_MODELS:
        raise ValueError(f"--gamma belongs to a kernel, and {options.model} has none.")
    if options.n_components and options.model != "klr":
        raise ValueError(f"--n-components applies to klr only, not to {options.model}.")
    if options.output == "-":
        raise ValueError("A model is not text. Name a file for it in -o.")
    check_output(options.output, options.data)


def _choose(options: argparse.Namespace) -> tuple[str, Family, dict[str, Any]]:
    """The estimator, how to search for it, and the parameters that would repeat its fit."""
    if options.model == "klr":
        family = KlrFamily(_RBF, NewtonForm(True, options.n_components))
        parameters = {"tol": 1e-6, "n_components": options.n_components}
        return "KernelLogisticRegression", family, parameters
    if options.model == "svc":
        return "SVC", SvcFamily(_RBF, probability=True), {"tol": 1e-3, "probability": True}
    if options.model == "logistic":
        return "LogisticRegression", LinearFamily(LinearObjective("logistic")), {"tol": 1e-6}
    return "LinearSVC", LinearFamily(LinearObjective("squared_hinge")), {"tol": 1e-6}


def _tune(family: Family, data: TrainingData, tol: float, options: argparse.Namespace) -> Tuned:
    classes, positions = data.labels.classes, data.labels.positions
    class_weights = None if options.balanced else np.ones(len(classes))
    dataset = Dataset(data.X, classes, positions, np.ones(len(positions)), class_weights)
    Cs, gammas = (None if value is None else [value] for value in (options.C, options.gamma))
    fixed = Cs and (gammas or options.model not in _KERNEL_MODELS)
    title = "Cross-validating and fitting" if fixed else "Tuning and fitting"
    with progress(title, not options.quiet) as update:
        deadline = time.monotonic() + (options.max_time or math.inf)
        limits = Limits(tol, thread_count(options.jobs), deadline=deadline, progress=update)
        return tune(family, dataset, limits, Cs, gammas, options.folds)


def _known(score: float | None) -> float | None:
    return float(score) if score is not None and math.isfinite(score) else None


def _setting(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:g}"
