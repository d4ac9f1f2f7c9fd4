"""`fastklr info`: describe a model."""

import argparse
import json
import math
from dataclasses import asdict
from typing import Any

import numpy as np

from fastklr._commands.console import aligned, show
from fastklr._commands.predictor import Predictor
from fastklr._models.expansion import KernelExpansion
from fastklr._tables.cells import counted, quoted
from fastklr._tables.encoding import NumberColumn, TableEncoding, TextColumn
from fastklr._tables.preprocessing import Validation

_PARAMETERS = ("C", "nu", "epsilon", "loss", "penalty", "n_components", "class_weight")
_KERNEL_PARAMETERS = {
    "rbf": ("gamma",),
    "laplacian": ("gamma",),
    "poly": ("gamma", "degree", "coef0"),
    "sigmoid": ("gamma", "coef0"),
}
_TITLES = {
    "model": "Model",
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


def validation_lines(scores: Validation, has_probabilities: bool) -> list[str]:
    if scores.accuracy is None:
        return ["There is no cross-validated score: no fold was finished."]
    log_loss = "none" if has_probabilities else "none, as this model gives no probabilities"
    return [
        f"Cross-validated accuracy: {scores.accuracy:.4f} "
        f"({counted(scores.folds, 'fold')}, {counted(scores.rows, 'row')})",
        "Cross-validated log loss: "
        + (log_loss if scores.log_loss is None else f"{scores.log_loss:.4f}"),
    ]


def _facts(predictor: Predictor) -> dict[str, Any]:
    saved, preprocessing = predictor.saved, predictor.preprocessing
    facts: dict[str, Any] = {"model": saved.estimator}
    C = saved.attributes.get("C_", saved.parameters.get("C"))  # a search's choice comes first
    for name in _PARAMETERS:
        value = (saved.parameters | {"C": C}).get(name)
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        if isinstance(value, str | int | float):
            facts[name] = str(value) if value in (math.inf, -math.inf) else value
    if isinstance(function := saved.model.function, KernelExpansion):
        facts["kernel"] = function.kernel.function
        for name in _KERNEL_PARAMETERS.get(facts["kernel"], ()):
            facts[name] = getattr(function.kernel, name)
        facts["support_vectors"] = len(function.support)
    facts["features"] = int(saved.attributes["n_features_in_"])
    facts["probabilities"] = saved.model.has_probabilities
    if "converged_" in saved.attributes:
        facts["converged"] = bool(saved.attributes["converged_"])
    facts["classes"] = predictor.labels
    if preprocessing:
        facts["training_rows"] = preprocessing.rows
        facts["cross_validation"] = asdict(preprocessing.validation)
    if preprocessing and isinstance(encoding := preprocessing.encoding, TableEncoding):
        facts["target"] = encoding.target
        facts["columns"] = list(map(_column_facts, encoding.columns))
    elif "feature_names_in_" in saved.attributes:
        facts["columns"] = [{"name": str(name)} for name in saved.attributes["feature_names_in_"]]
    return facts


def _column_facts(column: NumberColumn | TextColumn) -> dict[str, Any]:
    if isinstance(column, TextColumn):
        return {"name": column.name, "categories": column.categories.words}
    return asdict(column)


def _report(facts: dict[str, Any], predictor: Predictor) -> list[str]:
    lines = [
        f"{_TITLES.get(key, key)}: {_text(value)}"
        for key, value in facts.items()
        if not isinstance(value, list | dict)
    ]
    if facts["classes"]:
        lines.append(f"Classes: {quoted(facts['classes'], 50)}")
    if predictor.preprocessing:
        lines += validation_lines(predictor.preprocessing.validation, facts["probabilities"])
    if "columns" in facts:
        names = aligned([[column["name"], "|"] for column in facts["columns"]])
        lines.append("Columns:")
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
    if "centre" not in column:
        return "number"
    unit = f" in {column['unit']}" if column["unit"] else ""
    return (
        f"number{unit}: mean {column['centre']:.4g}, standard deviation {column['scale']:.4g}, "
        f"{column['fill']:.4g} if empty"
    )
