"""Saving and loading estimators."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

import fastklr
from fastklr._estimators.parameters import check_parameters
from fastklr._files.libsvm import collapse_linear_kernel
from fastklr._files.model_file import read_model, write_model
from fastklr._files.saved import ESTIMATORS, INCONSISTENT, SavedModel
from fastklr._files.streams import FilePath
from fastklr._files.values import Encoder
from fastklr._tables.pipeline import join, split
from fastklr._tables.preprocessing import Owner
from fastklr._tables.stored import OWNERS, from_plain, to_plain


def save(model: Any, path: FilePath, format: str = "fastklr") -> None:
    """Write a fitted model to a file, which appears whole or not at all.

    Parameters
    ----------
    model : estimator
        Any fitted estimator of this package, or what `load` returned.
    path : path
    format : {"fastklr", "libsvm", "liblinear"}, default="fastklr"
        fastklr's own file keeps parameters and attributes too, and gives identical predictions.
        The others are the model files that LIBSVM's and LIBLINEAR's programs read.

    Raises
    ------
    ValueError
        If the format cannot hold the model, with the reason.
    """
    preprocessing = None
    if isinstance(model, Pipeline):
        preprocessing, model = split(model)
    elif (name := _estimator_name(model)) not in ESTIMATORS:
        check_is_fitted(model)
        attributes = {
            key: value for key, value in _attributes(model).items() if key != "estimator_"
        }
        attributes["feature_importances_"] = model.feature_importances_
        owner = Owner(name, _parameters(model), attributes)
        preprocessing, model = replace(model._preprocessing, owner=owner), model.estimator_
    name = _estimator_name(model)
    check_is_fitted(model)
    plain = None if preprocessing is None else to_plain(preprocessing)
    write_model(
        SavedModel(name, model._model, _parameters(model), _attributes(model), plain), path, format
    )


def load(path: FilePath) -> Any:
    """Read a model file of fastklr, LIBSVM or LIBLINEAR. No code in it can run.

    Parameters
    ----------
    path : path

    Returns
    -------
    model : estimator
        Fitted. For a file from ``fastklr fit`` it is a `TableClassifier`, a `TableRegressor` or a
        pipeline, all of which take the table's columns.

    Raises
    ------
    ValueError
        If the file is cut, corrupt, inconsistent or from a newer version, saying which.
    """
    saved = read_model(path)
    collapse_linear_kernel(saved.model)
    try:
        model = getattr(fastklr, saved.estimator)().set_params(**saved.parameters)
        check_parameters(saved.estimator, {"n_jobs": model.n_jobs})  # prediction uses it
        vars(model).update(saved.attributes, _model=saved.model)
        if saved.preprocessing is None:
            return model
        preprocessing = from_plain(saved.preprocessing, saved.model, model.n_features_in_)
        if (owner := preprocessing.owner) is None:
            return join(preprocessing, model)
        table = getattr(fastklr, owner.estimator)().set_params(**owner.parameters)
        check_parameters(owner.estimator, {"n_jobs": table.n_jobs})
        vars(table).update(owner.attributes, estimator_=model)
        table._preprocessing = replace(preprocessing, owner=None)
        return table
    except (ValueError, AttributeError) as error:
        raise ValueError(f"{path}: {INCONSISTENT}: {error}") from None


def _estimator_name(model: Any) -> str:
    kind = type(model)
    # Another package's subclass may predict differently, with code that a file cannot hold.
    if kind.__name__ not in (*ESTIMATORS, *OWNERS) or not kind.__module__.startswith("fastklr."):
        raise TypeError(
            f"save takes a fastklr estimator and then a path, but got a {kind.__module__}."
            f"{kind.__name__}. Use pickle for other objects."
        )
    return kind.__name__


def _parameters(model: Any) -> dict[str, Any]:
    return {key: _plain(value) for key, value in model.get_params(deep=False).items()}


def _attributes(model: Any) -> dict[str, Any]:
    return {key: value for key, value in vars(model).items() if key.endswith("_")}


def _plain(parameter: Any) -> Any:
    """Objects that only steered the fit, such as a splitter or a scorer, become descriptions.

    A new fit then refuses them, where a default in their place would quietly differ.
    """
    if isinstance(parameter, np.random.RandomState):
        return None  # its state has moved on, so it could not repeat the fit anyway
    if isinstance(parameter, range):
        return list(parameter)
    try:
        Encoder().encode(parameter)
    except TypeError:
        return repr(parameter)
    return parameter
