"""What the options of `fastklr fit` say about the task, and whether they agree with each other."""

import argparse
import re
from difflib import get_close_matches

from sklearn.metrics import get_scorer_names

from fastklr._tables.cells import quoted

CLASSIFICATION, REGRESSION = "classification", "regression"
LINEAR_MODELS = ("logistic", "linear-svc")
_REGRESSION_SCORER = re.compile("r2|variance|error|deviance")


def checked_task(options: argparse.Namespace) -> str | None:
    """The task that the options state or imply; None leaves it to the target."""
    _check_model(options)
    implied = {} if options.task == "auto" else {options.task: f"--task {options.task}"}
    for option, given in (
        (f"--model {options.model}", options.model),
        ("--balanced", options.balanced),
        ("--many-classes", options.many_classes),
    ):
        if given:
            implied.setdefault(CLASSIFICATION, option)
    if options.scoring is not None:
        implied.setdefault(_task_of_scorer(options.scoring), f"--scoring {options.scoring}")
    if len(implied) > 1:
        raise ValueError(
            f"{implied[CLASSIFICATION]} is for classification, but {implied[REGRESSION]} for "
            "regression. Leave one out."
        )
    return next(iter(implied), None)


def check_scorer_takes(classes: int, name: str | None) -> None:
    """scikit-learn's own refusal would name arguments that the command does not have."""
    for averaged in {f"{name}_macro", f"{name}_ovr"} & set(get_scorer_names()):
        if classes > 2:
            raise ValueError(f"--scoring {name} is for 2 classes. For {classes}, use {averaged}.")


def _check_model(options: argparse.Namespace) -> None:
    if options.model in LINEAR_MODELS and (options.gamma is not None or options.kernel != "auto"):
        option = "--kernel" if options.gamma is None else "--gamma"
        raise ValueError(f"{option} belongs to a kernel, and {options.model} has none.")
    if isinstance(options.n_components, int) and options.model not in (None, "klr"):
        raise ValueError(f"--n-components applies to klr and ridge only, not to {options.model}.")


def _task_of_scorer(name: str) -> str:
    if name not in get_scorer_names():
        examples = get_close_matches(name, get_scorer_names()) or ["accuracy", "roc_auc", "r2"]
        raise ValueError(
            f"--scoring takes the name of a scikit-learn scorer, such as {quoted(examples)}, "
            f"but got {name!r}."
        )
    return REGRESSION if _REGRESSION_SCORER.search(name) else CLASSIFICATION
