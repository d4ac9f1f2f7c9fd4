"""`fastklr info`: describe a model."""

import argparse
import json
import math
from typing import Any

import numpy as np

from fastklr._commands.console import aligned, decimal, show
from fastklr._commands.predictor import Predictor
from fastklr._models.expansion import KernelExpansion
from fastklr._models.model import Link, Model
from fastklr._tables.cells import counted, quoted
from fastklr._tables.encoding import Number, TableEncoding
from fastklr._tables.kinds import Categories, Dates, Numbers
from fastklr._tables.preprocessing import Owner, Validation

_PARAMETERS = ("C", "alpha", "nu", "epsilon", "loss", "penalty", "n_components", "class_weight")
_KERNEL_PARAMETERS = {
    "rbf": ("gamma",),
    "laplacian": ("gamma",),
    "poly": ("gamma", "degree", "coef0"),
    "sigmoid": ("gamma", "coef0"),
}
_SCORE_TITLES = {
    "accuracy": "accuracy",
    "log_loss": "log loss",
    "r2": "R squared",
    "root_mean_squared_error": "root mean squared error",
}
_TITLES = {
    "model": "Model",
    "table_estimator": "Table estimator",
    "targets": "Targets",
    "target_unit": "Unit of the target",
    "kernel": "Kernel",
    "support_vectors": "Support vectors",
    "features": "Features",
    "probabilities": "Probabilities",
    "converged": "Converged",
    "training_rows": "Training rows",
    "target": "Target",
}


def run(options: argparse.Namespace) -> None:
    predictor = Predictor.read(options.model)
    facts = _facts(predictor)
    show([json.dumps(facts)] if options.json else _report(facts, predictor))


def validation_lines(validation: Validation, model: Model) -> list[str]:
    scores = validation.scores
    if all(score is None for score in scores.values()):
        return ["There is no cross-validated score: no fold was finished."]
    lines = []
    remarks = [f"{counted(validation.folds, 'fold')}, {counted(validation.rows, 'row')}"]
    for name in dict.fromkeys([*filter(scores.__contains__, _SCORE_TITLES), *scores]):
        if (score := scores[name]) is not None:
            if (baseline := validation.baselines[name]) is not None:
                remarks.append(f"baseline {decimal(baseline)}")
            lines.append(
                f"Cross-validated {_SCORE_TITLES.get(name, name)}: {decimal(score)}"
                + f" ({'; '.join(remarks)})" * bool(remarks)
            )
            remarks = []
    if model.link != Link.VALUE and not model.has_probabilities:
        lines.append("Cross-validated log loss: none, as this model gives no probabilities")
    return lines


def _facts(predictor: Predictor) -> dict[str, Any]:
    saved, preprocessing = predictor.saved, predictor.preprocessing
    owner = preprocessing.owner if preprocessing else None
    facts: dict[str, Any] = {"model": saved.estimator}
    if owner:
        facts["table_estimator"] = owner.estimator
    # A search's choices come before its parameters.
    chosen = saved.attributes.get("best_params_")
    parameters = saved.parameters | (chosen if isinstance(chosen, dict) else {})
    parameters["C"] = saved.attributes.get("C_", parameters.get("C"))
    for name in _PARAMETERS:
        value = parameters.get(name)
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        if isinstance(value, str | int | float):
            facts[name] = str(value) if value in (math.inf, -math.inf) else value
    if isinstance(function := saved.model.function, KernelExpansion):
        facts["kernel"] = function.kernel.function
        for name in _KERNEL_PARAMETERS.get(facts["kernel"], ()):
            facts[name] = np.asarray(getattr(function.kernel, name)).tolist()
        facts["support_vectors"] = len(function.support)
    facts["features"] = int(saved.attributes["n_features_in_"])
    if predictor.outputs > 1:
        facts["targets"] = predictor.outputs
    facts["probabilities"] = saved.model.has_probabilities
    if "converged_" in saved.attributes:
        facts["converged"] = bool(saved.attributes["converged_"])
    facts["classes"] = predictor.labels
    if preprocessing:
        facts["training_rows"] = preprocessing.rows
        validation = preprocessing.validation
        facts["cross_validation"] = {
            "accuracy": None,
            "log_loss": None,
            **validation.scores,
            "folds": validation.folds,
            "rows": validation.rows,
        }
        facts["baseline"] = validation.baselines
    if preprocessing and isinstance(encoding := preprocessing.encoding, TableEncoding):
        facts["target"] = encoding.target or None
        if encoding.target_unit:
            facts["target_unit"] = encoding.target_unit
        facts["columns"] = _column_facts(encoding, owner)
    elif "feature_names_in_" in saved.attributes:
        facts["columns"] = [{"name": str(name)} for name in saved.attributes["feature_names_in_"]]
    return facts


def _column_facts(encoding: TableEncoding, owner: Owner | None) -> list[dict[str, Any]]:
    values = {f.column: f for f in encoding.features if isinstance(f, Number) and f.measure == 0}
    columns: list[dict[str, Any]] = []
    for number, column in enumerate(encoding.columns):
        kind = column.kind
        facts: dict[str, Any] = {"kind": "date" if isinstance(kind, Dates) else "free text"}
        if isinstance(kind, Categories):
            facts = {"kind": "category", "categories": kind.vocabulary.words}
        elif isinstance(kind, Numbers):
            facts = {"kind": "number", "unit": kind.unit}
            if value := values.get(number):
                facts |= {"fill": value.fill, "centre": value.centre, "scale": value.scale}
        columns.append({"name": column.name} | facts)
    if owner:
        shares = owner.attributes["feature_importances_"].tolist()
        by_name = dict(zip(encoding.inputs, shares, strict=True))
        columns = [facts | {"importance": by_name[facts["name"]]} for facts in columns]
    return columns


def _report(facts: dict[str, Any], predictor: Predictor) -> list[str]:
    if isinstance(gammas := facts.get("gamma"), list):
        facts = facts | {"gamma": f"one for each feature, from {min(gammas):g} to {max(gammas):g}"}
    lines = [
        f"{_TITLES.get(key, key)}: {_text(value)}"
        for key, value in facts.items()
        if not isinstance(value, list | dict | None)
    ]
    if facts["classes"]:
        lines.append(f"Classes: {quoted(facts['classes'], 50)}")
    if predictor.preprocessing:
        lines += validation_lines(predictor.preprocessing.validation, predictor.saved.model)
    if "columns" in facts:
        has_importances = "table_estimator" in facts
        names = aligned(
            [
                [column["name"], *([f"{column['importance']:.1%}"] if has_importances else []), "|"]
                for column in facts["columns"]
            ]
        )
        lines.append("Columns, with their importance:" if has_importances else "Columns:")
        lines += [
            f"  {name[:-1]}{_column_text(column)}"
            for name, column in zip(names, facts["columns"], strict=True)
        ]
    return lines


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _column_text(column: dict[str, Any]) -> str:
    if "categories" in column:
        return f"text: {quoted(column['categories'], 6)}"
    text: str = column.get("kind", "number") + (
        f" in {column['unit']}" if column.get("unit") else ""
    )
    if "centre" not in column:
        return text
    scale = f"mean {column['centre']:.4g}, standard deviation {column['scale']:.4g}, "
    # A learned kernel has a curve for each column, which two numbers would not describe.
    return f"{text}: {scale * ('importance' not in column)}{column['fill']:.4g} if empty"
