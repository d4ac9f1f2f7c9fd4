"""`fastklr fit`: tune and fit a model, and save it with its preprocessing."""

import argparse
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from sklearn.exceptions import FitFailedWarning

from fastklr._commands.console import progress, show, warn_beside_bar
from fastklr._commands.info import validation_lines
from fastklr._commands.plain_fit import fit_plain
from fastklr._commands.sources import open_source
from fastklr._commands.summary import summary
from fastklr._commands.task import LINEAR_MODELS, check_scorer_takes, checked_task
from fastklr._commands.time_folds import TimeFolds
from fastklr._commands.training_data import TrainingData, read_training_data
from fastklr._files.storage import save
from fastklr._files.streams import check_output
from fastklr._fitting.folds import DEFAULT_FOLDS
from fastklr._tables.cells import counted, quoted
from fastklr._tables.encoding import TableEncoding
from fastklr._tables.estimators import TableClassifier, TableRegressor
from fastklr._tables.kinds import LeftOut
from fastklr._tables.labels import Labels
from fastklr._tables.typed_table import TypedTable


def run(options: argparse.Namespace) -> None:
    task = checked_task(options)
    if options.output == "-":
        raise ValueError("A model is not text. Name a file for it in -o.")
    check_output(options.output, options.data)
    with open_source(options) as source:
        data = read_training_data(source, options, task)
    if isinstance(data.target, Labels):
        check_scorer_takes(len(data.target.typed), options.scoring)
    show(summary(data, task_is_guessed=task is None))

    cv = options.folds
    if data.times is not None:
        cv = TimeFolds(data.times, cv or DEFAULT_FOLDS)
    learns_kernel = (
        isinstance(data.inputs, TypedTable)
        and options.model in (None, "klr")
        and options.C is None
        and options.gamma is None
    )
    with _reporting(options) as update:
        fit = _fit_table_estimator if learns_kernel else fit_plain
        model, description = fit(data, cv, options, update)
    save(model, options.output)

    preprocessing, inner = model[0].preprocessing, model[-1]
    has_classes = isinstance(data.target, Labels)
    show(
        [
            *_unused_lines(data, preprocessing.encoding),
            f"Fitted {options.model or ('klr' if has_classes else 'kernel ridge')} {description}.",
            *validation_lines(preprocessing.validation, inner._model),
            f"Saved {options.output}.",
        ]
    )


@contextmanager
def _reporting(options: argparse.Namespace) -> Iterator[Callable[[float], None] | None]:
    """Show the progress, and each warning once, as one line in the command's terms."""
    fixed = options.C and (options.gamma or options.model in LINEAR_MODELS)
    title = "Cross-validating and fitting" if fixed else "Tuning and fitting"
    warn_once = cache(warn_beside_bar)
    with warnings.catch_warnings(), progress(title, not options.quiet) as update:
        for category in (UserWarning, FitFailedWarning):
            warnings.simplefilter("default", category)
        warnings.showwarning = lambda message, *_, **__: warn_once(
            str(message).replace("max_time", "--max-time").replace("n_components", "--n-components")
        )
        yield update


def _fit_table_estimator(
    data: TrainingData, cv: Any, options: argparse.Namespace, update: Callable[[float], None] | None
) -> tuple[Any, str]:
    """Return the model, and how it came about."""
    has_classes = isinstance(data.target, Labels)
    model: Any = TableRegressor()
    if has_classes:
        model = TableClassifier(class_weight="balanced" if options.balanced else None)
    model.set_params(
        kernel=options.kernel,
        n_components=options.n_components,
        cv=cv,
        scoring=options.scoring,
        max_time=options.max_time,
        n_jobs=options.jobs,
    )
    model._progress = update
    inner = model.fit(data.inputs, data.y, groups=data.groups).estimator_
    model.n_jobs = inner.n_jobs = None  # --jobs is for this run, and not for those who predict
    weight = "C" if has_classes else "alpha"
    rows = f" on {counted(inner.n_components, 'component')}" if inner.n_components else ""
    chosen = ", chosen by cross-validation" * math.isfinite(model.best_score_)
    setting = f"{weight} = {getattr(inner, weight):g}"
    return model, f"with a learned {inner.kernel} kernel{rows} and {setting}{chosen}"


def _unused_lines(data: TrainingData, encoding: Any) -> list[str]:
    """For free text, which only the fit can find useless."""
    if not (isinstance(data.inputs, TypedTable) and isinstance(encoding, TableEncoding)):
        return []
    used = {column.name for column in encoding.columns}
    meant = [kind.name for kind, _ in data.inputs.columns if not isinstance(kind, LeftOut)]
    unused = [name for name in meant if name not in used]
    return [f"Left out {quoted(unused)}: the texts share no word."] if unused else []
