"""The models of `fastklr fit` that learn no kernel: they take standardised features."""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import fastklr
from fastklr._commands.training_data import TrainingData
from fastklr._estimators.base import limits_of, warn_if_stopped
from fastklr._estimators.inputs import classification_dataset, regression_dataset
from fastklr._fitting.dataset import Dataset
from fastklr._fitting.folds import Shuffle
from fastklr._fitting.kernel_setup import KernelChoice
from fastklr._fitting.limits import Limits
from fastklr._fitting.linear import LinearObjective
from fastklr._fitting.newton import NewtonForm
from fastklr._resources import thread_count
from fastklr._tables.design import MOST_PLAIN_LEVELS, Design
from fastklr._tables.encoding import TableEncoding
from fastklr._tables.labels import Labels
from fastklr._tables.pipeline import join
from fastklr._tables.preprocessing import Preprocessing
from fastklr._tables.sparse_scaling import SparseScaling
from fastklr._tables.typed_table import TypedTable
from fastklr._tuning.family import Family
from fastklr._tuning.kernel_families import KlrFamily, SvcFamily
from fastklr._tuning.linear_family import LinearFamily
from fastklr._tuning.regression_families import RidgeFamily
from fastklr._tuning.splitters import given_splits, splits_of
from fastklr._tuning.tune import tune


def fit_plain(
    data: TrainingData, cv: Any, options: argparse.Namespace, update: Callable[[float], None] | None
) -> tuple[Any, str]:
    """Return a pipeline, and how its model came about."""
    labels = data.target.typed if isinstance(data.target, Labels) else []
    estimator, family = _choose(options, is_regression=not labels)
    if options.balanced:
        estimator.set_params(class_weight="balanced")
    Cs, gammas = (None if value is None else [value] for value in (options.C, options.gamma))
    with limits_of(estimator, thread_count(options.jobs)) as own:
        limits = Limits(own.tolerance, own.threads, deadline=own.deadline, progress=update)
        dataset, encoding, groups = _encoded(data, options.balanced, cv, limits)
        shuffle = Shuffle(dataset, limits.seed, limits.threads)
        splits = splits_of(cv, shuffle, dataset.X, groups, {})
        tuned = tune(family, shuffle, splits, options.scoring, limits, Cs, gammas)
    if not tuned.complete:
        warnings.warn("--max-time cut the cross-validation short.", stacklevel=1)
    warn_if_stopped("the fit", tuned.fit.stop, stacklevel=1)

    parameters = family.parameters(tuned.best._replace(C=float(tuned.best.C)))
    estimator.set_params(**parameters, max_time=None)
    estimator.n_features_in_ = dataset.X.shape[1]
    estimator._adopt(tuned.fit)
    preprocessing = Preprocessing(encoding, labels, len(dataset.labels), tuned.validation)
    settings = " and ".join(
        f"{name} = {value if isinstance(value, str) else format(value, 'g')}"
        for name, value in parameters.items()
    )
    is_scored = any(score is not None for score in tuned.validation.scores.values())
    chosen = ", chosen by cross-validation" * (tuned.candidates > 1 and is_scored)
    return join(preprocessing, estimator), f"with {settings}{chosen}"


def _choose(options: argparse.Namespace, is_regression: bool) -> tuple[Any, Family]:
    """The estimator that would repeat the fit, and how to search for its C and gamma."""
    common: dict[str, Any] = {"tol": 1e-6, "max_time": options.max_time}
    if options.model == "logistic":
        return fastklr.LogisticRegression(**common), LinearFamily(LinearObjective("logistic"))
    if options.model == "linear-svc":
        return fastklr.LinearSVC(**common), LinearFamily(LinearObjective("squared_hinge"))
    common["kernel"] = "rbf" if options.kernel == "auto" else options.kernel
    choice = KernelChoice(common["kernel"], "variance", 3, 0.0)
    if options.model == "svc":
        common["tol"] = 1e-3
        return fastklr.SVC(**common, probability=True), SvcFamily(choice, True)
    common["n_components"] = None if options.n_components == "auto" else options.n_components
    form = NewtonForm(True, common["n_components"])
    if is_regression:
        return fastklr.KernelRidge(**common, fit_intercept=True), RidgeFamily(choice, form)
    return fastklr.KernelLogisticRegression(**common), KlrFamily(choice, form)


def _encoded(
    data: TrainingData, balanced: bool, cv: Any, limits: Limits
) -> tuple[Dataset, TableEncoding | SparseScaling, Any]:
    """The features with their targets, their encoding, and the groups that folds keep whole."""
    inputs = data.inputs
    X = inputs.blank_rows if isinstance(inputs, TypedTable) else inputs.X
    if isinstance(data.target, Labels):
        dataset = classification_dataset(X, data.y, None, "balanced" if balanced else None)
    else:
        dataset = regression_dataset(X, data.y, None)
    if not isinstance(inputs, TypedTable):
        return dataset, inputs.scaling, None
    design = Design.of(
        inputs.columns,
        dataset,
        data.groups,
        MOST_PLAIN_LEVELS,
        limits,
        given_splits(cv, dataset, X, {}),
    )
    features, X = design.standardised()
    return replace(dataset, X=X), inputs.encoding(design.columns, features), design.groups
