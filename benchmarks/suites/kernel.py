"""The suites of kernel models at fixed parameters."""

from dataclasses import replace

from ..datasets import digits, fashion, libsvm_file, parity
from ..generated import clusters, documents, topics, waves
from ..spec import Case, Comparison, Cutoff, Loader, Params, Suite


def svc(name: str, load: Loader, C: float, gamma: float | str) -> Case:
    """Declare an RBF support vector classifier."""
    return Case(name, load, {"model": "svc", "C": C, "gamma": gamma})


def klr(name: str, load: Loader, C: float, gamma: float, **options: float) -> Case:
    """Declare an RBF kernel logistic regression."""
    params: Params = {"model": "klr", "C": C, "gamma": gamma, **options}
    return Case(name, load, params)


FASTKLR = ("fastklr", "fastklr-avx2", "fastklr-1-thread")
ONEDAL = ("onedal-f32", "onedal-f32-200mb", "onedal-f64")
SVC_PEERS = ("libsvm", "sklearn", *ONEDAL)
KLR_CONTENDERS = (*FASTKLR, "numpy", "nystroem")
WITH_GP = (*KLR_CONTENDERS, "gp")

THREADS = Comparison("Threads", ("fastklr-1-thread",))
SVC_COMPARISONS = (
    Comparison("Fastest peer", SVC_PEERS),
    Comparison("Fastest peer (AVX2)", SVC_PEERS, subject="fastklr-avx2"),
    Comparison("LIBSVM", ("libsvm",)),
    Comparison("LIBSVM (AVX2)", ("libsvm",), subject="fastklr-avx2"),
    THREADS,
    Comparison("Batch", ONEDAL, metric="predict_s"),
    Comparison("One row", ("sklearn",), metric="one_row_s"),
)
KLR_COMPARISONS = (
    Comparison("NumPy", ("numpy",)),
    Comparison("NumPy (AVX2)", ("numpy",), subject="fastklr-avx2"),
    THREADS,
    Comparison("Batch", ("numpy",), metric="predict_s"),
)

SVC_CASES = (
    svc("spambase", libsvm_file("spambase", "std"), 10, 0.02),
    svc("ijcnn1", libsvm_file("ijcnn1"), 32, 2),
    svc("a9a", libsvm_file("a9a"), 1, 0.05),
    svc("letter", libsvm_file("letter", "std"), 16, 0.25),
    svc("fashion2", fashion(20_000, parity), 10, 0.01),
    svc("fashion", fashion(20_000), 10, 0.01),
    svc("imdb", libsvm_file("imdb", "tfidf", rows=8000), 2, 1),
)
SVC_SHAPES = (
    svc("large-c", waves(10_000, 10), 1000, 0.05),
    svc("few-vectors", waves(100_000, 8, noise=0, margin=0.3), 1000, 0.1),
    svc("imbalanced", waves(60_000, 20, positive=0.01), 10, 0.05),
    svc("100-classes", clusters(15_000, 32, classes=100, spread=0.8), 10, 0.02),
    svc("wide-sparse", documents(6000, 100_000, words=60), 2, 1),
    svc("narrow-sparse", documents(15_000, 200, words=10), 2, 1),
    svc("wide-dense", clusters(4000, 1000, spread=0.1, per_class=4), 10, 0.001),
)
KLR_CASES = (
    klr("spambase", libsvm_file("spambase", "std"), 100, 0.02),
    klr("ijcnn1", libsvm_file("ijcnn1", rows=20_000), 100, 1),
    klr("a9a", libsvm_file("a9a", rows=20_000), 1, 0.05),
    klr("letter", libsvm_file("letter", "std", rows=8000), 100, 0.125),
    klr("fashion2", fashion(15_000, parity), 100, 0.01),
    replace(klr("ijcnn1-5000", libsvm_file("ijcnn1", rows=5000), 100, 1), contenders=WITH_GP),
)
KLR_SHAPES = (
    *(klr(f"c-{C:g}", waves(8000, 10), C, 0.1) for C in (0.01, 1, 100)),
    klr("c-1e5", waves(5000, 10), 1e5, 0.1),
    klr("narrow-kernel", waves(8000, 10), 100, 2),
    klr("wide-kernel", waves(8000, 10), 100, 0.002),
    klr("sparse-text", libsvm_file("imdb", "tfidf", rows=6000), 100, 1),
    klr("repeated-rows", waves(10_000, 10, distinct=1000), 100, 0.1),
    klr("separable", waves(8000, 8, noise=0, margin=0.3), 1e4, 0.1),
)
NYSTROM_CASES = (
    klr("ijcnn1", libsvm_file("ijcnn1"), 100, 1, n_components=2000),
    klr("a9a", libsvm_file("a9a"), 1, 0.05, n_components=2000),
    klr("letter", libsvm_file("letter", "std"), 100, 0.125, n_components=2000),
)


def _covtype(rows: int | None) -> Loader:
    return libsvm_file("covtype", rows=rows, hold_out=False, relabel=lambda y: y == 2)


def _skin(rows: int | None) -> Loader:
    return libsvm_file("skin", rows=rows, hold_out=False)


LARGE_CASES = (
    svc("svc-skin", _skin(None), 1, "scale"),
    svc("svc-fashion", fashion(), 1, "scale"),
    klr("covtype-tenth", _covtype(9296), 10, 1, cache_size=1000),
    klr("covtype", _covtype(None), 10, 1, cache_size=1000),
    klr("skin-tenth", _skin(24_506), 10, 5, cache_size=1000),
    klr("skin", _skin(None), 10, 5, cache_size=1000),
    *(
        klr(f"fashion2-cache-{size}", fashion(15_000, parity), 100, 0.01, cache_size=size)
        for size in (1000, 400, 200, 100, 25)
    ),
    klr("5-million", waves(5_000_000, 20), 1, 0.05, n_components=2000, cache_size=1000),
)


def _regressions(name: str, load: Loader, gamma: float) -> tuple[Case, ...]:
    shared = {"C": 10, "gamma": gamma}
    return (
        Case(f"svr-{name}", load, {"model": "svr", **shared, "epsilon": 0.1}),
        Case(f"nu-svr-{name}", load, {"model": "nu_svr", **shared, "nu": 0.5}),
    )


def _nu_models(name: str, load: Loader, gamma: float, nu: float) -> tuple[Case, ...]:
    shared = {"nu": nu, "gamma": gamma}
    without_onedal = ("fastklr", "libsvm", "sklearn")
    return (
        Case(f"nu-svc-{name}", load, {"model": "nu_svc", **shared}),
        Case(f"one-class-{name}", load, {"model": "one_class", **shared}, without_onedal),
    )


TYPE_PEERS = ("libsvm", "onedal-f32-200mb", "onedal-f64", "sklearn")
TYPE_CASES = (
    *_regressions("cadata", libsvm_file("cadata", "std", regression=True), 0.5),
    *_nu_models("ijcnn1", libsvm_file("ijcnn1", rows=25_000), 2, 0.1),
    *_nu_models("a9a", libsvm_file("a9a", rows=12_000), 0.05, 0.4),
    *_nu_models("fashion2", fashion(6000, parity), 0.01, 0.1),
)

SUITES = {
    "svc": Suite(
        "RBF SVC on real data. LIBLINEAR fits a linear model: a reference point, not a peer.",
        (*FASTKLR, *SVC_PEERS, "liblinear"),
        SVC_CASES,
        (svc("digits", digits(), 10, 0.1),),
        SVC_COMPARISONS,
    ),
    "svc-shapes": Suite(
        "RBF SVC on generated data of awkward shapes.",
        (*FASTKLR, *SVC_PEERS),
        SVC_SHAPES,
        (svc("small-sparse", documents(1500, 5000, words=20), 2, 1),),
        SVC_COMPARISONS,
    ),
    "platt": Suite(
        "SVC with Platt probabilities. Smaller is better in the cost and log loss ratios.",
        ("fastklr", "fastklr-platt", "libsvm-platt"),
        SVC_CASES,
        (svc("digits", digits(), 10, 0.1),),
        (
            Comparison("Cost in plain fits", ("fastklr-platt",)),
            Comparison("Log loss", ("fastklr-platt",), subject="libsvm-platt", metric="log_loss"),
            Comparison("LIBSVM", ("libsvm-platt",), subject="fastklr-platt"),
        ),
        timeout=600,
    ),
    "klr": Suite(
        "Exact RBF KLR on real data. `nystroem` fits 1,000 components, and its gap is that of "
        "its own restricted problem, float32 rounding included: a reference point, not a peer.",
        KLR_CONTENDERS,
        KLR_CASES,
        (replace(klr("digits2", digits(parity), 100, 0.1), contenders=WITH_GP),),
        (*KLR_COMPARISONS, Comparison("Gaussian process", ("gp",))),
    ),
    "klr-shapes": Suite(
        "Exact RBF KLR across C, kernel widths and awkward data.",
        (*FASTKLR, "numpy"),
        KLR_SHAPES,
        (klr("small-repeated", waves(2000, 10, distinct=500), 100, 0.1),),
        KLR_COMPARISONS,
    ),
    "nystrom": Suite(
        "KLR restricted to `n_components` rows. Each gap is that of the contender's own "
        "restricted problem. `nystroem` uses LogisticRegression's Newton-CG, and `nystroem-lbfgs` "
        "its default solver, which can stop far earlier. Smaller is better in the log loss ratio.",
        ("fastklr", "nystroem", "nystroem-lbfgs"),
        NYSTROM_CASES,
        (klr("digits", digits(), 100, 0.1, n_components=200),),
        (
            Comparison("Fastest peer", ("nystroem", "nystroem-lbfgs")),
            Comparison("Newton-CG peer", ("nystroem",)),
            Comparison("Log loss", ("fastklr",), subject="nystroem", metric="log_loss"),
        ),
        timeout=300,
    ),
    "large": Suite(
        "fastklr alone, at scale. skin and covtype are fitted whole, so their accuracy and log "
        "loss are on rows of the same file. The float64 check covers every row: it costs two "
        "kernel passes, with skin's repeated rows merged.",
        ("fastklr",),
        LARGE_CASES,
        (klr("small-cache", waves(4000, 10), 10, 0.1, cache_size=10),),
        timeout=3600,
    ),
    "kernel-types": Suite(
        "ν-SVC, regression and one-class SVM with the RBF kernel. Objective is that of the dual "
        "problem. oneDAL has no one-class SVM. A peer is stopped at twice the best peer's time.",
        ("fastklr", *TYPE_PEERS),
        TYPE_CASES,
        (
            *_regressions("topics", topics(600, 8, classes=10, regression=True), 0.1),
            *_nu_models("digits2", digits(parity), 0.1, 0.1),
        ),
        (
            Comparison("Fastest peer", TYPE_PEERS),
            Comparison("LIBSVM", ("libsvm",)),
            Comparison("Batch", TYPE_PEERS, metric="predict_s"),
        ),
        timeout=60,
        cutoff=Cutoff(TYPE_PEERS, factor=2, least=1),
    ),
}
