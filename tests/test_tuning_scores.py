"""With a given grid, every score equals GridSearchCV's on the same folds."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy.sparse import csr_matrix
from sklearn.datasets import make_classification
from sklearn.metrics import f1_score, get_scorer, hinge_loss, make_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
)

import fastklr

CS = [4.0, 0.25, 64.0]
FOLDS = StratifiedKFold(3)
GAMMAS = [0.05, 0.4]
KERNEL_SEARCHES = [fastklr.SVCCV, fastklr.KernelLogisticRegressionCV]
SEARCHES = [*KERNEL_SEARCHES, fastklr.LinearSVCCV, fastklr.LogisticRegressionCV]
each_search = pytest.mark.parametrize("search", SEARCHES)
each_kernel_search = pytest.mark.parametrize("search", KERNEL_SEARCHES)


def noisy_classes(rows=150, classes=2, seed=0):
    return make_classification(
        rows, 6, n_informative=4, n_classes=classes, flip_y=0.1, random_state=seed
    )


def smooth_scoring(search):
    """Accuracy would hide small errors."""
    if "Logistic" in search.__name__:
        return "neg_log_loss"
    return make_scorer(
        lambda y, f, sample_weight=None: hinge_loss(y, f, sample_weight=sample_weight),
        response_method="decision_function",
        greater_is_better=False,
    )


def weighing_classes(scoring, class_weight, y, sample_weight):
    totals = np.bincount(y, sample_weight)
    factors = 1 / totals
    if class_weight != "balanced":
        factors = np.array([class_weight.get(label, 1) for label in range(len(totals))])

    def score(estimator, X, y, sample_weight=1):
        return get_scorer(scoring)(estimator, X, y, sample_weight=sample_weight * factors[y])

    return score


def assert_equals_grid_search(
    search, X, y, cv=FOLDS, scoring=None, fit=None, Cs=CS, gammas=GAMMAS, atol=1e-4, **parameters
):
    scoring = scoring or smooth_scoring(search)
    parameters.setdefault("tol", 1e-7 if search is fastklr.SVCCV else 1e-10)
    grid = {"C": Cs} | ({"gamma": gammas} if search in KERNEL_SEARCHES and gammas else {})
    lists = {f"{name}s": values for name, values in grid.items()}
    ours = search(**lists, cv=cv, scoring=scoring, **parameters).fit(X, y, **fit or {})
    plain = getattr(fastklr, search.__name__.removesuffix("CV"))(**parameters)
    if class_weight := parameters.get("class_weight"):
        scoring = weighing_classes(scoring, class_weight, y, (fit or {}).get("sample_weight"))
    theirs = GridSearchCV(plain, grid, cv=cv, scoring=scoring, error_score="raise")
    theirs.fit(X, y, **fit or {})
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for column in theirs.cv_results_:
        if column.endswith("test_score") and not column.startswith("rank"):
            assert_allclose(ours.cv_results_[column], theirs.cv_results_[column], atol=atol)
    return ours, theirs


@each_search
@pytest.mark.parametrize("classes", [2, 4])
def test_scores_and_refit(search, classes):
    X, y = noisy_classes(classes=classes)
    ours, theirs = assert_equals_grid_search(search, X, y)
    assert ours.best_params_ == theirs.best_params_
    assert ours.best_index_ == theirs.best_index_
    assert list(ours.cv_results_["rank_test_score"]) == list(theirs.cv_results_["rank_test_score"])
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)


@each_search
@pytest.mark.skipif(sklearn.__version__.startswith("1.6."), reason="GridSearchCV weighs no scores")
def test_weights_and_balance_with_repeated_rows(search):
    X, y = noisy_classes(classes=3)
    generator = np.random.default_rng(0)
    rows = generator.integers(90, size=200)
    weights = generator.integers(4, size=200) * 0.7
    fit = {"sample_weight": weights}
    assert_equals_grid_search(search, X[rows], y[rows], fit=fit, class_weight="balanced")


@each_search
@pytest.mark.parametrize(
    "cv",
    [
        ShuffleSplit(12, train_size=0.5, test_size=0.2, random_state=0),
        TimeSeriesSplit(3),
        [(np.arange(200) % 110, np.arange(80, 190) % 150)],
    ],
    ids=["partial", "growing", "overlapping"],
)
def test_splits_that_are_no_partition(search, cv):
    assert_equals_grid_search(search, *noisy_classes(), cv=cv, Cs=CS[:2], class_weight={0: 3})


@each_search
def test_groups_and_sparse_rows_and_names(search):
    X, y = noisy_classes(classes=3)
    fit = {"groups": np.arange(len(y)) // 7}
    names = np.array(["b", "c", "a"])[y]
    assert_equals_grid_search(search, csr_matrix(X * (X > 0)), names, GroupKFold(3), fit=fit)


@each_search
def test_a_fold_that_lacks_a_class(search):
    X, y = noisy_classes(classes=3)
    y[:4] = -1
    assert_equals_grid_search(
        search, X, y, GroupKFold(3), "accuracy", {"groups": np.arange(150) // 9}
    )


@each_kernel_search
def test_gamma_rules_follow_the_training_part(search):
    X, y = noisy_classes()
    X[:50] *= 3
    assert_equals_grid_search(search, X, y, gammas=["scale", "variance", "auto", 0.1])


@each_kernel_search
@pytest.mark.parametrize("kernel", ["linear", "poly", "laplacian", "precomputed", rbf_kernel])
def test_other_kernels(search, kernel):
    X, y = noisy_classes(classes=3)
    X = rbf_kernel(X) if kernel == "precomputed" else X
    gammas = [0.1] if kernel in ("poly", "laplacian") else None
    assert_equals_grid_search(search, X, y, gammas=gammas, kernel=kernel, coef0=1.0, atol=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_resumed_fits_converge_in_few_steps_where_a_few_rows_dominate(seed):
    search = fastklr.KernelLogisticRegressionCV(
        Cs=CS, gammas=[0.1], kernel="poly", coef0=1.0, cv=3, tol=1e-10, max_iter=40
    )
    assert search.fit(*noisy_classes(classes=3, seed=seed)).converged_  # a fold would warn


@each_search
@pytest.mark.parametrize("form", [np.asarray, csr_matrix])
@pytest.mark.parametrize("flaw", ["outlier", "outliers", "clusters"])
def test_far_rows_do_not_mislead_the_search(search, form, flaw):
    X, y = make_classification(600, 8, n_informative=5, class_sep=2, random_state=0)
    if flaw == "clusters":
        X[::2] += 1e4
    else:
        X[: 400 : 400 if flaw == "outlier" else 15] *= 1e4
    assert search().fit(form(X[:400]), y[:400]).score(form(X[400:]), y[400:]) > 0.85


@pytest.mark.parametrize("parameters", [{"n_components": 20}, {"fit_intercept": False}])
def test_other_forms_of_klr(parameters):
    assert_equals_grid_search(fastklr.KernelLogisticRegressionCV, *noisy_classes(), **parameters)


def margin_and_size(estimator, X, y):
    size = np.abs(getattr(estimator, "dual_coef_", estimator.intercept_)).sum()
    return np.mean(estimator.decision_function(X) * (2 * y - 1)) + np.log1p(size) / 100


@each_search
@pytest.mark.parametrize(
    "scoring", ["accuracy", "roc_auc", make_scorer(f1_score, pos_label=0), margin_and_size]
)
def test_other_scorers(search, scoring):
    assert_equals_grid_search(search, *noisy_classes(seed=1), scoring=scoring, Cs=CS[:2], atol=1e-3)


@each_kernel_search
def test_a_callable_scorer_with_a_precomputed_kernel(search):
    X, y = noisy_classes()
    options = {"scoring": margin_and_size, "gammas": None, "kernel": "precomputed"}
    assert_equals_grid_search(search, rbf_kernel(X), y, atol=1e-3, **options)


def test_a_scorer_of_probabilities_gets_calibrated_folds():
    assert_equals_grid_search(
        fastklr.SVCCV, *noisy_classes(), scoring="neg_log_loss", probability=True
    )


def test_the_hard_margin_among_the_values_of_c():
    assert_equals_grid_search(fastklr.SVCCV, *noisy_classes(), Cs=[1.0, np.inf], gammas=[1.0])


@each_kernel_search
@pytest.mark.parametrize(("rows", "classes"), [(2600, 2), (900, 7)])
def test_larger_problems_at_the_default_tolerance(search, rows, classes):
    X, y = noisy_classes(rows, classes)
    is_svc = search is fastklr.SVCCV
    assert_equals_grid_search(
        search,
        X,
        y,
        scoring="accuracy" if is_svc else None,
        Cs=[0.5, 2.0, 8.0, 300.0],
        gammas=[0.1],
        tol=search().tol,
        atol=4 / rows if is_svc else 3e-4,
    )


@each_search
def test_held_out_labels_do_not_reach_their_own_fits(search):
    """A flexible model would remember random labels that had leaked."""
    generator = np.random.default_rng(0)
    X, y = generator.normal(size=(400, 150)), generator.integers(2, size=400)
    gammas = {"gammas": [1e-3, 1e-2, 0.03]} if search in KERNEL_SEARCHES else {}
    found = search(Cs=[1.0, 100.0], **gammas, scoring="roc_auc").fit(X, y)
    assert np.abs(found.cv_results_["mean_test_score"] - 0.5).max() < 0.1
    assert found.best_estimator_.score(X, y) > 0.6
