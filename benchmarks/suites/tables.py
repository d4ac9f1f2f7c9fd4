"""The suite of raw tables, against gradient boosting."""

from collections.abc import Iterator

from ..frames import csv_table, generated_table, table_names, training_rows
from ..spec import Case, Params, Sources, Suite

DEFAULTS = ("fastklr", "catboost", "lightgbm")
SAMPLE_ROWS = 6000
_TASKS = {"classify": False, "regress": True}  # Whether a folder's tables are regressions.


def _params(regression: bool) -> Params:
    return {"model": "table_regressor" if regression else "table_classifier"}


def _found(sources: Sources) -> Iterator[Case]:
    """Yield a case for each table, and another with all rows where the first has under half."""
    whole = []
    for folder, regression in _TASKS.items():
        params = _params(regression)
        for name in table_names(sources, folder):
            yield Case(name, csv_table(name, regression=regression, rows=SAMPLE_ROWS), params)
            if training_rows(sources.data, name) > 2 * SAMPLE_ROWS:
                whole.append(Case(f"whole/{name}", csv_table(name, regression=regression), params))
    yield from whole


def _special(name: str, rows: int, reference: str, *, regression: bool) -> Case:
    load = csv_table(f"special/{name}", regression=regression, rows=rows, in_order=True)
    return Case(f"special/{name}", load, _params(regression), ("fastklr", reference))


def _generated(group: str, rows: int) -> tuple[Case, ...]:
    return tuple(
        Case(f"{group}/{task}", generated_table(rows, regression=each), _params(each), DEFAULTS)
        for task, each in _TASKS.items()
    )


SUITES = {
    "tables": Suite(
        "Raw tables, against gradient boosting. `fastklr` is `TableClassifier()` or "
        "`TableRegressor()` on the pandas frame, and Fit includes its encoding and search. The "
        "tables in `classify/` and `regress/` train on 6,000 rows at most, and in `whole/` on all. "
        "Loss is the test log loss or RMSE. Ratios are to default CatBoost, or to a special "
        "case's reference, so below 1 is better. CV score is `best_score_`, and Test score is the "
        "same measure on the test rows: minus the log loss, or R².",
        (*DEFAULTS, "catboost-tuned", "lightgbm-tuned"),
        (
            _special("electricity", 35_088, "catboost-calendar", regression=True),
            _special("reviews", 4000, "tfidf-logistic", regression=False),
            *_generated("million", 1_000_000),
        ),
        _generated("generated", 300),
        timeout=900,
        repeats=1,
        find_cases=_found,
        baselines=("catboost", "catboost-calendar", "tfidf-logistic"),
    )
}
