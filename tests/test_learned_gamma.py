"""One gamma per feature, given or learned."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, random_array
from scipy.special import log_expit, log_softmax
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_friedman1

import fastklr
from fastklr import _core

PLAIN = [
    fastklr.KernelLogisticRegression(C=10),
    fastklr.SVC(),
    fastklr.NuSVC(nu=0.3),
    fastklr.SVR(),
    fastklr.NuSVR(),
    fastklr.KernelRidge(0.1, fit_intercept=True),
]
SEARCHES = [
    fastklr.KernelLogisticRegressionCV,
    fastklr.SVCCV,
    fastklr.KernelRidgeCV,
    fastklr.SVRCV,
]
each_kernel = pytest.mark.parametrize("kernel", ["rbf", "laplacian"])


def name_of(estimator):
    return type(estimator).__name__


def two_of_ten(estimator, rows=400, seed=0):
    """Only the first two columns matter."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(rows, 10))
    y = np.sin(2 * X[:, 0]) + X[:, 0] * X[:, 1] / 2 + 0.1 * generator.normal(size=rows)
    return X, (y > 0 if is_classifier(estimator) else y)


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def left_out_loss(metric, positions, bins, codes, laplacian, classes, y, weights):
    """By refitting without each row in turn, in float64."""
    widths, costs, noise = metric
    distances = (costs[codes, None] + costs[codes]) * (codes[:, None] != codes)
    for column, own in zip(positions.T, np.split(widths, np.cumsum(bins)[:-1]), strict=True):
        x = np.interp(column, np.arange(len(own) + 1), np.append(0, np.cumsum(own)))
        distances += np.abs(x[:, None] - x) ** (1 if laplacian else 2)
    A = np.exp(-distances) + 1e-5 + np.diag(noise / weights + 1e-4)
    Y = np.eye(classes)[y][:, int(classes == 2) :] if classes else y[:, None]
    shares = np.average(Y, 0, weights) * bool(classes)
    others = ~np.eye(len(y), dtype=bool)
    f = np.array(
        [A[i, o] @ np.linalg.solve(A[o][:, o], Y[o] - shares) for i, o in enumerate(others)]
    )
    if not classes:
        return len(y) * np.log(np.average((Y - f)[:, 0] ** 2, weights=weights) + 1e-4) / 2
    if classes == 2:
        return -weights @ log_expit((2 * y - 1) * (4 * f + np.log(shares / (1 - shares)))[:, 0])
    return -weights @ log_softmax(4 * f + np.log(shares), axis=1)[np.arange(len(y)), y]


@pytest.mark.parametrize("laplacian", [True, False])
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_the_gradient_matches_finite_differences(laplacian, classes):
    generator = np.random.default_rng(classes)
    rows, bins = 45, [1, 4, 3]
    positions = (generator.random((rows, 3)) * bins).astype(np.float32)
    positions[:, 2] = positions[:, 2].round()  # ties
    codes = generator.integers(3, size=rows)
    y = positions[:, 0] * 2 + np.sin(positions[:, 1]) + generator.normal(size=rows) / 3
    y = np.argsort(np.argsort(y)) * classes // rows if classes else y - y.mean()
    weights = generator.uniform(0.5, 2, rows)
    weights /= weights.mean()
    axes = [(generator.uniform(0.5, 1, count), 0.6, np.inf) for count in bins]
    table = _core.LearningTable(positions, axes, codes[:, None], [3])
    task = _core.LearningTask(laplacian, 0.3, True, classes, np.arange(rows), y, weights, 1.0)
    point = generator.normal(size=2 + 4 + sum(bins) + 3) / 2
    point[1] += 1.5

    def oracle(parameters):
        metric = _core.metric_loss(table, task, parameters)[0]
        return left_out_loss(metric, positions, bins, codes, laplacian, classes, y, weights)

    _, value, gradient = _core.metric_loss(table, task, point)
    assert_allclose(value, oracle(point), rtol=1e-4)
    steps = 1e-5 * np.eye(len(point))
    differences = [(oracle(point + step) - oracle(point - step)) / 2e-5 for step in steps]
    assert np.abs(differences).max() > 0.3
    assert_allclose(gradient, differences, rtol=2e-3, atol=2e-4)


@each_kernel
@pytest.mark.parametrize("estimator", [*PLAIN, fastklr.OneClassSVM()], ids=name_of)
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_a_gamma_per_feature_equals_scaling_the_features(estimator, kernel, form):
    X, y = two_of_ten(estimator, 150)
    gammas = np.random.default_rng(1).random(10) * (np.arange(10) != 4) / 4
    scaled = X * gammas ** (0.5 if kernel == "rbf" else 1)
    given = clone(estimator).set_params(kernel=kernel, gamma=list(gammas), tol=1e-9)
    plain = clone(given).set_params(gamma=1.0).fit(scaled, y)
    assert_allclose(scores(given.fit(form(X), y), form(X)), scores(plain, scaled), atol=1e-3)
    assert_array_equal(given.gamma_, gammas)


@each_kernel
@pytest.mark.parametrize("estimator", PLAIN, ids=name_of)
def test_noise_features_get_almost_no_weight(estimator, kernel):
    X, y = two_of_ten(estimator, 1000)
    new = two_of_ten(estimator, seed=1)
    learned = clone(estimator).set_params(kernel=kernel, gamma="learned").fit(X, y)
    weights = learned.gamma_ ** (1 if kernel == "rbf" else 2)  # inverse squared lengths
    assert weights[2:].max() < 0.05 * weights[0]
    assert weights[2:].mean() < 0.05 * weights[1]
    common = clone(learned).set_params(gamma=0.1).fit(X, y)
    assert 1 - learned.score(*new) < 0.8 * (1 - common.score(*new))


@each_kernel
@pytest.mark.parametrize("estimator", [PLAIN[0], PLAIN[-1], fastklr.OneClassSVM()], ids=name_of)
def test_units_and_order_change_nothing(estimator, kernel):
    X, y = two_of_ten(estimator, 600)
    generator = np.random.default_rng(2)
    rows, columns, units = generator.permutation(600), generator.permutation(10), 7.3 ** X[0]
    moved = (X * units + 40 * units)[:, columns]
    first = clone(estimator).set_params(kernel=kernel, gamma="learned").fit(X, y)
    second = clone(first).fit(moved[rows], y[rows])
    expected = first.gamma_ / units ** (2 if kernel == "rbf" else 1)
    assert_allclose(second.gamma_, expected[columns], rtol=1e-6)
    assert_allclose(scores(second, moved), scores(first, X), atol=0.01)


def test_threads_storage_and_repeats_change_no_gamma():
    X, y = two_of_ten(PLAIN[0])
    X[:, 5:] *= X[:, 5:] > 1
    X[:, 9] = 3
    counts = np.random.default_rng(0).integers(3, size=len(y))
    model = clone(PLAIN[0]).set_params(gamma="learned", n_jobs=1)
    expected = model.fit(X, y, counts).gamma_
    assert expected[9] == 0
    assert_array_equal(model.set_params(n_jobs=3).fit(csr_array(X), y, counts).gamma_, expected)
    assert_allclose(model.fit(X.repeat(counts, 0), y.repeat(counts)).gamma_, expected, rtol=1e-9)


def test_features_past_the_limit_share_a_value(monkeypatch):
    monkeypatch.setattr("fastklr._fitting.bandwidths.MAX_LEARNED_FEATURES", 20)
    X = random_array((300, 500), density=0.01, format="lil", random_state=0)
    X[:, 7] = y = np.random.default_rng(0).normal(size=(300, 1))
    model = fastklr.KernelRidge(0.1, kernel="rbf", gamma="learned").fit(X.tocsr(), y.ravel())
    assert model.score(X.tocsr(), y.ravel()) > 0.99
    assert len(np.unique(model.gamma_)) <= 22


def test_each_of_several_targets_keeps_its_feature():
    X = np.random.default_rng(0).normal(size=(300, 6))
    model = fastklr.KernelRidge(0.01, kernel="rbf", gamma="learned").fit(X, np.sin(2 * X[:, :2]))
    assert model.gamma_[:2].min() > 20 * model.gamma_[2:].max()


@pytest.mark.parametrize("search", SEARCHES)
def test_a_search_tunes_a_factor_and_its_score_is_honest(search, tmp_path):
    X, y = make_friedman1(2500, 15, noise=1, random_state=0)
    y = y > 14 if is_classifier(search()) else y
    scoring = "accuracy" if is_classifier(search()) else None
    learned, common = (search(gammas=g, scoring=scoring) for g in ("learned", None))
    score = learned.fit(X[:500], y[:500]).score(X[500:], y[500:])
    assert score > common.fit(X[:500], y[:500]).score(X[500:], y[500:]) + 0.03
    assert abs(learned.best_score_ - score) < 0.04
    assert_array_equal(learned.best_params_["gamma"], learned.gamma_)
    assert learned.cv_results_["param_gamma"].dtype == float
    again = clone(learned.best_estimator_).fit(X[:500], y[:500])
    assert_allclose(scores(again, X), scores(learned, X), atol=0.05)
    fastklr.save(learned, tmp_path / "model")
    assert_array_equal(scores(fastklr.load(tmp_path / "model"), X), scores(learned, X))


def test_held_out_labels_do_not_reach_the_learner():
    generator = np.random.default_rng(0)
    X, y = generator.normal(size=(200, 100)), generator.integers(2, size=200)
    with pytest.warns(UserWarning, match="no better than the class shares"):
        assert fastklr.KernelLogisticRegressionCV(gammas="learned").fit(X, y).best_score_ < -0.67


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"gamma": [1.0, 2.0]}, "2 values, but X has 10 features"),
        ({"gamma": [-1.0] * 10}, "'gamma' parameter"),
        ({"gamma": [np.nan] * 10}, "'gamma' parameter"),
        ({"gamma": np.ones((10, 1))}, "'gamma' parameter"),
        ({"gamma": ["a"] * 10}, "'gamma' parameter"),
        ({"gamma": np.ones(10), "kernel": "poly"}, "Only the kernels 'rbf' and 'laplacian'"),
        ({"gamma": "learned", "kernel": "linear"}, "Only the kernels 'rbf' and 'laplacian'"),
    ],
)
def test_bad_values_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        fastklr.SVC(**parameters).fit(*two_of_ten(PLAIN[1], 50))


def test_leave_one_out_refuses_gammas_that_have_seen_every_row():
    search = fastklr.KernelLogisticRegressionCV(gammas="learned", cv="loo")
    with pytest.raises(ValueError, match="cv='loo' cannot be used with gammas='learned'"):
        search.fit(*two_of_ten(search, 60))
