"""The survey of every estimator, method and command at many shapes.

The full product of models and shapes would take hours. At each size a model gets two opposite
forms, so it meets narrow and wide, dense and sparse, 2 and 50 classes. The pair changes with the
model and the size.
"""

from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

from ..generated import topics
from ..spec import REGRESSORS, Case, Comparison, Cutoff, Loader, Params, Suite
from .commands import LINEAR, PROGRAM_COMPARISONS, READERS, SVM, program

SMALL, MEDIUM, LARGE = 100, 3000, 50_000
TABLE = ("fastklr-command", "pandas-script")
IMPORTS = ("fastklr-import", "sklearn-import")
PEERS = ("sklearn", "numpy", "nystroem-lbfgs", "fastklr-grid")


class Form(NamedTuple):
    """The shape of a cell's data, apart from its rows."""

    wide: bool
    sparse: bool
    classes: int

    def name(self, labelled: bool = True) -> str:
        """Spell the form as in a cell's name."""
        words = f"{'wide' if self.wide else 'narrow'}-{'sparse' if self.sparse else 'dense'}"
        return f"{words}-{self.classes}" if labelled else words

    def gamma(self) -> float:
        """Return an RBF width that suits the rows."""
        return 1 if self.sparse else 0.003 if self.wide else 0.05


PAIRS = [
    (Form(wide, sparse, 2), Form(not wide, not sparse, 50))
    for wide, sparse in product((False, True), repeat=2)
]
NARROW_DENSE, WIDE_SPARSE = Form(False, False, 2), Form(True, True, 2)

MODELS: dict[str, Params] = {
    "svc": {"model": "svc"},
    "svc-platt": {"model": "svc", "probability": True},
    "nu-svc": {"model": "nu_svc", "nu": 0.3},
    "klr": {"model": "klr", "C": 1},
    "svr": {"model": "svr"},
    "nu-svr": {"model": "nu_svr"},
    "one-class": {"model": "one_class", "nu": 0.1},
    "logistic": {"model": "logistic"},
    "linear-svc": {"model": "linear_svc"},
    "linear-svr": {"model": "linear_svr"},
    "perceptron": {"model": "perceptron"},
    "svc-cv": {"model": "svc_cv"},
    "klr-cv": {"model": "klr_cv"},
    "logistic-cv": {"model": "logistic_cv", "scoring": "neg_log_loss"},
    "linear-svc-cv": {"model": "linear_svc_cv"},
}
_TOO_SLOW_WHEN_LARGE = ("svc-cv", "klr-cv")


@cache
def _data(rows: int, form: Form, regression: bool = False) -> Loader:
    if form.sparse:
        features, words = (20_000, 40) if form.wide else (100, 8)
    else:
        features, words = 300 if form.wide else 10, None
    return topics(rows, features, classes=form.classes, words=words, regression=regression)


def _cell(name: str, rows: int, form: Form, variant: str = "", **extra: object) -> Case:
    params, peer = MODELS[name] | extra, "sklearn"
    model = params["model"]
    if model.endswith("_cv"):
        params |= {"Cs": (0.1, 1, 10), "cv": 2 if rows == SMALL else 3}
    if model in ("svc_cv", "klr_cv"):
        params["gammas"] = (form.gamma() / 4, form.gamma())
    if model == "klr_cv":
        peer = "fastklr-grid"
    elif model == "klr":
        params["gamma"], peer = form.gamma(), "numpy"
        if rows == LARGE:  # The NumPy baseline would need 10 GB.
            params["n_components"], peer = 500, "nystroem-lbfgs"
    labelled = model not in (*REGRESSORS, "one_class")
    title = f"{name}{variant}-{rows}-{form.name(labelled)}"
    return Case(title, _data(rows, form, model in REGRESSORS), params, ("fastklr", peer))


def _estimators(rows: int, turn: int) -> list[Case]:
    names = [name for name in MODELS if rows < LARGE or name not in _TOO_SLOW_WHEN_LARGE]
    cells = [
        _cell(name, rows, form)
        for index, name in enumerate(names)
        for form in PAIRS[(index + turn) % len(PAIRS)]
    ]
    dense = Form(True, False, 2) if rows < LARGE else NARROW_DENSE
    return cells + [_cell(n, rows, dense, "-frame", input="DataFrame") for n in ("svc", "logistic")]


def _programs(rows: int, turn: int) -> list[Case]:
    def cell(name: str, form: Form, contenders: tuple[str, ...], **params: object) -> Case:
        return program(f"{name}-{rows}-{form.name()}", _data(rows, form), contenders, **params)

    # Wide dense text takes too long to write when it is large.
    forms = PAIRS[0] if rows == LARGE else PAIRS[(turn + 1) % len(PAIRS)]
    svc_flags = f"--model svc -C 1 --gamma {NARROW_DENSE.gamma()}"
    return [
        *(cell("svm-programs", form, SVM, flags=f"-g {form.gamma()}") for form in forms),
        *(cell("linear-programs", form, LINEAR) for form in forms),
        *(cell("read", form, READERS) for form in forms),
        cell("table-svc", NARROW_DENSE, TABLE, flags=svc_flags),
        cell("table-logistic", NARROW_DENSE, TABLE, flags="--model logistic -C 1"),
    ]


def _growth(name: str, rows: int, form: Form, **extra: object) -> list[Case]:
    small, large = (
        replace(_cell(name, size, form, "-growth", **extra), contenders=("fastklr",))
        for size in (rows, 10 * rows)
    )
    return [small, replace(large, grown_from=small.name)]


IMPORT = program("import", _data(SMALL, NARROW_DENSE), IMPORTS, name="SVC")
CASES = (
    IMPORT,
    *(
        cell
        for turn, rows in enumerate((SMALL, MEDIUM, LARGE))
        for cell in (*_estimators(rows, turn), *_programs(rows, turn))
    ),
    *(
        _cell(name, MEDIUM, NARROW_DENSE, "-grid-search", param_grid={"C": (0.1, 1, 10, 100)})
        for name in ("svc", "logistic")
    ),
    *(cell for name in ("svc", "klr", "svr") for cell in _growth(name, 4000, NARROW_DENSE)),
    *_growth("svc-cv", 2000, NARROW_DENSE),
    *_growth("logistic", 30_000, NARROW_DENSE._replace(classes=50)),
    *(cell for name in ("linear-svc", "perceptron") for cell in _growth(name, 30_000, WIDE_SPARSE)),
)

_METHODS = ("fit", "predict", "one_row", "decision_function", "predict_proba", "save", "load")

SUITES = {
    "breadth": Suite(
        "Every estimator, method and command at default settings beside its peer, on generated "
        "data. A cell's name gives the model, rows, form and classes; rerun it with `--case`. The "
        "peer is scikit-learn's class of the same name, saved with joblib, or `GridSearchCV` "
        "over it. KLR meets the NumPy baseline, or `Nystroem` at the largest size, and its "
        "search meets `GridSearchCV` over fastklr. The `fastklr` command meets a pandas script. "
        "A peer's fit is stopped at twice fastklr's time or after 1.5 s, whichever is later, and "
        "its other methods are then not compared.",
        (),
        CASES,
        (
            IMPORT,
            *(_cell(name, SMALL, NARROW_DENSE) for name in ("klr", "svr", "logistic", "svc-cv")),
            _cell("svc", SMALL, NARROW_DENSE, "-frame", input="DataFrame"),
            *_growth("linear-svc", 300, WIDE_SPARSE),
        ),
        (
            *(Comparison(method, PEERS, metric=f"{method}_s") for method in _METHODS),
            *PROGRAM_COMPARISONS,
            Comparison("svm-scale", SVM[1:], SVM[0], "scale_s"),
            *(
                Comparison(f"fastklr {verb}", TABLE[1:], TABLE[0], f"{verb}_s")
                for verb in ("fit", "predict", "evaluate", "info")
            ),
            Comparison("import", IMPORTS[1:], IMPORTS[0]),
        ),
        timeout=60,
        cutoff=Cutoff(("fastklr", SVM[0], LINEAR[0], TABLE[0]), factor=2, least=1.5),
        repeats=25,
        budget=0.2,
        survey=True,
    ),
}
