"""The suites of linear models."""

from dataclasses import replace

import numpy as np

from ..datasets import digits, fashion, libsvm_file, parity
from ..generated import clusters, fields, stored_as, topics
from ..spec import Case, Comparison, Cutoff, Loader, Params, Suite

PRIMAL, DUAL = "liblinear-primal", "liblinear-dual"
LBFGS, NEWTON_CG, CHOLESKY = "sklearn-lbfgs", "sklearn-newton-cg", "sklearn-newton-cholesky"
PEERS = (PRIMAL, DUAL, LBFGS, NEWTON_CG, CHOLESKY)

# Each objective, with the peers that solve it.
OBJECTIVES: dict[str, tuple[Params, tuple[str, ...]]] = {
    "logistic": ({"model": "logistic"}, PEERS),
    "softmax": ({"model": "logistic"}, (LBFGS, NEWTON_CG, CHOLESKY)),
    "squared-hinge": ({"model": "linear_svc", "loss": "squared_hinge"}, (PRIMAL, DUAL)),
    "hinge": ({"model": "linear_svc", "loss": "hinge"}, (DUAL,)),
    "l1-logistic": ({"model": "logistic", "l1_ratio": 1}, (PRIMAL,)),
    "l1-squared-hinge": (
        {"model": "linear_svc", "loss": "squared_hinge", "penalty": "l1"},
        (PRIMAL,),
    ),
    "crammer-singer": ({"model": "linear_svc", "multi_class": "crammer_singer"}, (DUAL,)),
    "svr": ({"model": "linear_svr", "loss": "epsilon_insensitive", "epsilon": 0.1}, (DUAL,)),
    "squared-svr": (
        {"model": "linear_svr", "loss": "squared_epsilon_insensitive", "epsilon": 0.1},
        (PRIMAL, DUAL),
    ),
}
BINARY = ("logistic", "squared-hinge", "hinge")
MULTICLASS = ("softmax", "squared-hinge", "hinge")
L1 = ("l1-logistic", "l1-squared-hinge")
REGRESSION = ("svr", "squared-svr")

# The likely winner runs first, so that the cutoff ends the others early. A wide Hessian is too big.
NARROW = (CHOLESKY, PRIMAL, NEWTON_CG, LBFGS, DUAL)
WIDE = (DUAL, PRIMAL, NEWTON_CG, LBFGS)


def _races(
    name: str, load: Loader, objectives: tuple[str, ...], order: tuple[str, ...] = NARROW
) -> list[Case]:
    cases = []
    for objective in objectives:
        params, peers = OBJECTIVES[objective]
        contenders = ("fastklr", *(peer for peer in order if peer in peers))
        params = params | {"C": 1, "fit_intercept": False}
        cases.append(Case(f"{name}-{objective}", load, params, contenders))
    return cases


def _alone(name: str, load: Loader, objectives: tuple[str, ...], base: str = "") -> list[Case]:
    """Declare fits at default settings. ``base`` names the same data at a smaller size."""
    return [
        Case(
            f"{name}-{objective}",
            load,
            OBJECTIVES[objective][0] | {"C": 1},
            grown_from=f"{base}-{objective}" if base else None,
        )
        for objective in objectives
    ]


def _large(dense_rows: int, sparse_rows: int) -> tuple[Case, ...]:
    dense, losses = clusters(dense_rows, 200, spread=0.1), ("logistic", "hinge")
    return (
        *_alone("c-order", dense, BINARY),
        *_alone("fortran-order", stored_as(dense, np.float64, "F"), losses),
        *_alone("float32", stored_as(dense, np.float32, "C"), losses),
        *_alone("sparse-tenth", fields(sparse_rows // 10, 8, levels=10_000), losses),
        *_alone("sparse", fields(sparse_rows, 8, levels=10_000), losses, base="sparse-tenth"),
    )


A9A = libsvm_file("a9a", "sparse")
COVTYPE = libsvm_file("covtype", "std", relabel=parity)
IMDB = libsvm_file("imdb", "tfidf")
LETTER = libsvm_file("letter", "std")
NEWS20 = libsvm_file("news20", "tfidf")

_METHOD = (
    "Each solver is timed at the loosest tolerance (Tol) that brings it within 1e-4 of the optimal "
    "objective; Excess is where it ended. `fastklr-optimum` finds that optimum, and its Gap is "
    "proved by a dual bound outside the solver. A peer is stopped at twice the best peer's time. "
    "One that ends at its iteration limit short of 1e-4 gave up, and counts, as a lower bound, "
    "only if no peer got there."
)
LINEAR = Suite(
    "L2-penalised linear classifiers without an intercept. With many classes the logistic model "
    f"is softmax, which LIBLINEAR lacks, and the SVMs are one-vs-rest. {_METHOD}",
    (),
    (
        *_races("a9a", A9A, BINARY),
        *_races("covtype", COVTYPE, BINARY),
        *_races("fashion2", fashion(20_000, parity), BINARY),
        *_races("imdb", IMDB, BINARY, WIDE),
        *_races("letter", LETTER, MULTICLASS),
        *_races("news20", NEWS20, MULTICLASS, WIDE),
    ),
    (*_races("digits2", digits(parity), BINARY), *_races("digits", digits(), MULTICLASS)),
    (Comparison("Fastest peer", PEERS), Comparison("LIBLINEAR", (PRIMAL, DUAL))),
    timeout=30,
    cutoff=Cutoff(PEERS, factor=2, least=0.3),
    budget=0.5,
    reference="fastklr-optimum",
)

SUITES = {
    "linear": LINEAR,
    "linear-types": replace(
        LINEAR,
        description="Linear regression, the L1 penalty and Crammer-Singer, without an intercept. "
        f"imdb's labels serve as the targets of a wide regression. {_METHOD} There is no outside "
        "bound for Crammer-Singer.",
        cases=(
            *_races("cadata", libsvm_file("cadata", "std", regression=True), REGRESSION),
            *_races("imdb", libsvm_file("imdb", "tfidf", regression=True), REGRESSION, WIDE),
            *_races("imdb", IMDB, L1),
            *_races("a9a", A9A, L1),
            *_races("covtype", COVTYPE, L1),
            *_races("letter", LETTER, ("crammer-singer",)),
            *_races("news20", NEWS20, ("crammer-singer",)),
        ),
        quick_cases=(
            *_races("topics", topics(1000, 8, classes=10, regression=True), REGRESSION),
            *_races("digits2", digits(parity), L1),
            *_races("digits", digits(), ("crammer-singer",)),
        ),
        comparisons=(Comparison("LIBLINEAR", (PRIMAL, DUAL)),),
        timeout=15,
    ),
    "linear-large": Suite(
        "fastklr alone at its default settings, on generated data. Of input is the peak memory "
        "of the fit as a share of the training rows' size.",
        ("fastklr",),
        _large(250_000, 10_000_000),
        _large(5000, 20_000),
        budget=0.5,
    ),
}
