"""What must not mislead a search: the order of rows, copies, class weights and a flat start."""

import warnings

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GroupKFold, KFold, cross_val_score, cross_validate

from fastklr import SVCCV, KernelLogisticRegressionCV, LogisticRegressionCV
from fastklr._fitting.dataset import Dataset
from fastklr._fitting.folds import Shuffle
from tests.test_tuning_scores import each_kernel_search, each_search, noisy_classes

CHANCE = "no better than the class shares"


def fold_of_each_row(X, y, count=5, groups=None, **options):
    data = Dataset(X, np.unique(y), y, np.ones(len(y)), np.ones(y.max() + 1))
    folds = np.full(len(y), -1)
    for train, test, number in Shuffle(data, **options).folds(count, groups):
        assert sorted([*train, *test]) == list(range(len(y)))
        folds[test] = number
    return folds


@pytest.mark.parametrize("seed", range(4))
def test_folds_are_stratified_and_follow_content_alone(seed):
    generator = np.random.default_rng(seed)
    X, y = noisy_classes(203, 3, seed)
    X = np.maximum(X, -1) + 1
    folds = fold_of_each_row(X, y)
    sizes = np.array([np.bincount(y[folds == fold]) for fold in range(5)])
    assert np.ptp(sizes, axis=0).max() <= 1
    rows = generator.permutation(len(y))
    assert_array_equal(fold_of_each_row(X[rows], y[rows]), folds[rows])
    assert_array_equal(fold_of_each_row(csr_array(X), y), folds)
    assert_array_equal(fold_of_each_row(X[:, ::-1] * generator.uniform(1, 99, 6) - 7, y), folds)
    assert (fold_of_each_row(X, y, seed=1) != folds).any()


@pytest.mark.parametrize("kernel", [False, True])
def test_copies_share_a_fold_whatever_their_labels(kernel):
    X, y = noisy_classes(100)
    rows = np.random.default_rng(0).integers(100, size=300)
    labels = np.where(np.arange(300) % 7, y[rows], 1 - y[rows])
    folds = fold_of_each_row(rbf_kernel(X[rows]) if kernel else X[rows], labels, is_pairwise=kernel)
    assert all(len(set(folds[rows == row])) == 1 for row in rows)


def test_groups_stay_whole_and_a_lone_row_is_never_held_out():
    X, y = noisy_classes(120)
    groups = np.array([f"shop {n % 11}" for n in range(120)], object)
    folds = fold_of_each_row(X, y, groups=groups)
    assert len(set(zip(groups, folds, strict=True))) == 11
    assert set(folds) == set(range(5))
    y[0] = 2
    assert list(np.flatnonzero(fold_of_each_row(X, y) < 0)) == [0]


@each_search
def test_the_order_of_rows_changes_nothing(search):
    X, y = noisy_classes(200, 3)
    rows = np.lexsort((X[:, 0], y))
    weights = np.random.default_rng(0).uniform(0.5, 2, 200)
    first, second = search().fit(X, y, weights), search().fit(X[rows], y[rows], weights[rows])
    assert first.best_params_ == pytest.approx(second.best_params_)
    assert_allclose(first.best_score_, second.best_score_, atol=1e-6)


def test_the_order_of_rows_changes_no_sample():
    X, y = noisy_classes(3500)
    first, second = (SVCCV().fit(X[::step], y[::step]) for step in (1, -1))
    assert first.cv_results_["params"] == second.cv_results_["params"]


def test_a_callable_kernel_on_strings_gets_folds_by_content():
    def shared_letters(left, right):
        return np.array([[len(set(a) & set(b)) for b in right] for a in left], float)

    generator = np.random.default_rng(0)
    words = ["".join(generator.choice(list("abcdefghijkl"), 5)) for _ in range(60)]
    y = np.array(["a" in word for word in words])
    search = KernelLogisticRegressionCV([10.0], kernel=shared_letters)
    forward = search.fit(words, y).best_score_
    assert_allclose(search.fit(words[::-1], y[::-1]).best_score_, forward, atol=1e-3)


@pytest.mark.parametrize(
    "search", [SVCCV(), KernelLogisticRegressionCV(), KernelLogisticRegressionCV(cv="loo")]
)
def test_copies_do_not_vouch_for_each_other(search):
    X, y = make_classification(1500, 6, n_informative=3, flip_y=0.3, random_state=1)
    rows = np.random.default_rng(0).permutation(600) % 200
    search.fit(X[rows], y[rows])
    honest = search.score(X[200:], y[200:])
    assert honest > 0.7
    assert search.best_score_ < (honest + 0.07 if isinstance(search, SVCCV) else -0.4)


@each_kernel_search
def test_data_with_few_values_is_still_learnt(search):
    X = np.random.default_rng(0).integers(2, size=(400, 3)).astype(float)
    found = search().fit(X, X.sum(axis=1) % 2)
    assert found.score(X, X.sum(axis=1) % 2) == 1
    assert found.best_score_ > found.baseline_score_ + 0.4


@each_search
@pytest.mark.parametrize("scoring", [None, "f1"])
def test_class_weights_count_as_sample_weights_do(search, scoring):
    X, y = make_classification(200, 6, weights=[0.8], flip_y=0.1, random_state=0)
    by_class = search([0.1, 10.0], scoring=scoring, class_weight={1: 4}).fit(X, y)
    by_row = search([0.1, 10.0], scoring=scoring).fit(X, y, 1 + 3.0 * y)
    if not hasattr(by_class, "gammas"):  # the rule for gamma sees sample weights alone
        assert_allclose(by_class.best_score_, by_row.best_score_, atol=1e-4)
    assert_allclose(by_class.baseline_score_, by_row.baseline_score_)


@each_search
def test_balancing_finds_more_of_a_rare_class(search):
    X, y = make_classification(3000, 8, n_informative=4, weights=[0.9], flip_y=0.1, random_state=1)
    rare = X[500:][y[500:] == 1]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        plain, balanced = (search(class_weight=w).fit(X[:500], y[:500]) for w in (None, "balanced"))
    assert balanced.predict(rare).mean() > max(plain.predict(rare).mean(), 0.45)


@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss", "neg_brier_score", "roc_auc"])
def test_the_baseline_is_the_score_of_the_class_shares(scoring):
    X, y = make_classification(200, 6, weights=[0.7], random_state=0)
    found = LogisticRegressionCV([1.0], cv=KFold(4), scoring=scoring).fit(X, y)
    expected = cross_val_score(DummyClassifier(), X, y, cv=KFold(4), scoring=scoring)
    assert_allclose(found.baseline_score_, expected.mean())


@each_kernel_search
def test_a_search_that_starts_at_chance_looks_further(search):
    X = np.random.default_rng(0).uniform(0, 14, (2000, 2))
    y = np.floor(X).sum(axis=1) % 2
    with warnings.catch_warnings(action="error"):
        found = search().fit(X[:1300], y[:1300])
    assert found.score(X[1300:], y[1300:]) > 0.72


@each_search
@pytest.mark.parametrize("seed", range(2))
def test_a_search_that_ends_at_chance_says_so(search, seed):
    generator = np.random.default_rng(seed)
    with pytest.warns(UserWarning, match=CHANCE):
        search().fit(generator.normal(size=(150, 3)), generator.integers(2, size=150))


@pytest.mark.parametrize("scoring", ["neg_brier_score", "top_k_accuracy", "roc_auc_ovo"])
def test_a_named_scorer_takes_a_fold_that_lacks_a_class(scoring):
    if scoring == "neg_brier_score" and sklearn.__version__.startswith("1.6."):
        pytest.skip("this scikit-learn has the Brier score for two classes only")
    X, y = noisy_classes(classes=3)
    y[:3] = 3
    found = LogisticRegressionCV([1.0], scoring=scoring).fit(X, y)
    assert all(np.isfinite(found.cv_results_[f"split{n}_test_score"]).all() for n in range(5))


@each_search
def test_routing_takes_groups_to_the_splitter(search):
    X, y = noisy_classes()
    groups = np.arange(len(y)) % 12
    plain = search([1.0], cv=GroupKFold(3)).fit(X, y, groups=groups)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = search([1.0], cv=GroupKFold(3))
        assert routed.fit(X, y, groups=groups).best_score_ == plain.best_score_
        nested = cross_validate(routed, X, y, cv=GroupKFold(2), params={"groups": groups})
    assert np.isfinite(nested["test_score"]).all()


def test_routing_obeys_the_requests_of_a_scorer():
    X, y = noisy_classes()
    weights = np.random.default_rng(0).uniform(size=len(y)) ** 4

    def score(request, **metadata):
        scorer = make_scorer(accuracy_score).set_score_request(sample_weight=request)
        return LogisticRegressionCV([1.0], cv=KFold(3), scoring=scorer).fit(X, y, **metadata)

    with sklearn.config_context(enable_metadata_routing=True):
        aliased, unweighted = score("stakes", stakes=weights), score(False, sample_weight=weights)
        by_hand = [
            LogisticRegressionCV([1.0])
            .fit(X[train], y[train])
            .score(X[test], y[test], weights[test])
            for train, test in KFold(3).split(X)
        ]
        assert_allclose(aliased.best_score_, np.mean(by_hand))
        assert aliased.score(X, y, stakes=weights) == accuracy_score(
            y, aliased.predict(X), sample_weight=weights
        )
        assert unweighted.best_score_ != score(True, sample_weight=weights).best_score_
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        LogisticRegressionCV().fit(X, y, stakes=weights)
