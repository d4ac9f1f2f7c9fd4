"""The suites of models that choose their own parameters."""

from ..datasets import libsvm_file
from ..generated import waves
from ..spec import Case, Comparison, Loader, Suite

CS = (0.25, 1, 4, 16, 64, 256, 1024)
PROBABILITY_PEERS = ("libsvm-tuned", "calibrated-svc", "nystroem-tuned", "boosting")


def _grids(name: str, load: Loader, top_gamma: float, Cs: tuple[float, ...] = CS) -> list[Case]:
    grid = {"Cs": Cs, "gammas": tuple(top_gamma / 4**i for i in (3, 2, 1, 0)), "cv": 5}
    return [
        Case(f"svc-{name}", load, {"model": "svc_cv", **grid}),
        Case(f"klr-{name}", load, {"model": "klr_cv", **grid}, ("fastklr", "fastklr-grid")),
    ]


def _untuned(name: str, form: str = "std") -> Case:
    return Case(name, libsvm_file(name, form, rows=4000), {"model": "klr_cv"})


SUITES = {
    "tuning": Suite(
        "A given grid on five folds, refit included. `fastklr` is `SVCCV`, scored by accuracy, or "
        "`KernelLogisticRegressionCV`, scored by log loss. `fastklr-grid` is `GridSearchCV` over "
        "the plain estimator, and `peer-grid` over scikit-learn's or oneDAL's SVC in float32. An "
        "untimed pilot on two points of the grid chooses their Setup and starts their workers.",
        ("fastklr", "fastklr-grid", "peer-grid"),
        (
            *_grids("spambase", libsvm_file("spambase", "std"), 0.08),
            *_grids("ijcnn1", libsvm_file("ijcnn1", rows=10_000), 4),
            *_grids("letter", libsvm_file("letter", "std", rows=8000), 0.5),
        ),
        tuple(_grids("waves", waves(500, 5), 1, Cs=(1, 10))),
        (Comparison("Fastest peer", ("peer-grid",)), Comparison("Own grid", ("fastklr-grid",))),
        timeout=180,
    ),
    "probabilities": Suite(
        "Probabilities from models that are tuned without the user's help; Fit is the total time. "
        "`fastklr` is `KernelLogisticRegressionCV()` and `fastklr-svc-cv` is "
        "`SVCCV(probability=True)`. The kernel peers search 4 values of C by 4 of gamma on five "
        "folds and every core: `libsvm-tuned` then fits Platt's model with `-b 1`, "
        "`calibrated-svc` uses `CalibratedClassifierCV`, and `nystroem-tuned` has 500 components. "
        "`boosting` is `HistGradientBoostingClassifier` with early stopping and two tree sizes. "
        "Calibration is the mean distance between confidence and accuracy in 15 bins. A ratio "
        "above 1 favours `KernelLogisticRegressionCV`.",
        ("fastklr", "fastklr-svc-cv", *PROBABILITY_PEERS),
        (
            *map(_untuned, ("svmguide1", "spambase", "ijcnn1", "letter")),
            *(_untuned(name, "dense") for name in ("a9a", "covtype")),
        ),
        (Case("waves", waves(300, 5), {"model": "klr_cv"}),),
        (
            Comparison("Time", PROBABILITY_PEERS),
            *(
                Comparison(f"Log loss ({name})", (name,), metric="log_loss")
                for name in ("fastklr-svc-cv", *PROBABILITY_PEERS)
            ),
        ),
        timeout=180,
    ),
}
