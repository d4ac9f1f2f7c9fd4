"""NuSVC, SVR, NuSVR and OneClassSVM, against LIBSVM and their optimality conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastklr import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from tests.helpers import (
    INDEFINITE,
    KERNELS,
    assert_same_bits,
    assert_svc_optimal,
    blobs,
    dense,
    dense_and_sparse,
    each_kernel,
    gram,
    kernel_of,
    row_weights,
    scores,
    text,
)

FAMILY = [NuSVC, SVR, NuSVR, OneClassSVM]
each_type = pytest.mark.parametrize("make", FAMILY)
each_regressor = pytest.mark.parametrize("make", [SVR, NuSVR])


def data_for(make, rows=120, features=5, seed=0):
    X, y = blobs(rows, features, seed=seed)
    if make in (SVR, NuSVR):
        y = np.sin(X[:, 0]) + y + 0.3 * np.random.default_rng(seed).normal(size=rows)
    return X + 2 * (make is OneClassSVM), y


def assert_optimal(model, X, y, weights=None):
    """Check feasibility, the KKT conditions and `objective_` in float64, from the definitions."""
    weights = np.ones(len(y)) if weights is None else weights
    beta = np.zeros(len(y))
    beta[model.support_] = dense(model.dual_coef_)[0]
    sums = kernel_of(model)(X, X[model.support_]) @ beta[model.support_]
    f, half_norm = sums + model.intercept_[0], beta @ sums / 2
    if isinstance(model, NuSVC):
        C = np.abs(beta).sum() / (model.nu * weights.sum())
        lower, upper, total = C * weights * (y - 1), C * weights * y, 0
        rising = falling = 2 * y - 1 - f
        objective = -half_norm
    elif isinstance(model, OneClassSVM):
        lower, upper, total = 0 * weights, weights, model.nu * weights.sum()
        rising = falling = -f
        objective = -half_norm
    else:
        lower, upper, total, epsilon = -model.C * weights, model.C * weights, 0, model.epsilon_
        rising = y - f - np.where(beta >= 0, epsilon, -epsilon)
        falling = y - f - np.where(beta > 0, epsilon, -epsilon)
        objective = y @ beta - half_norm - getattr(model, "epsilon", 0) * np.abs(beta).sum()
        if isinstance(model, NuSVR):
            assert np.abs(beta).sum() <= model.nu * upper.sum() * (1 + 1e-9)
            if epsilon > model.tol:
                assert np.abs(beta).sum() == pytest.approx(model.nu * upper.sum())
    slack = 1e-9 * (upper - lower)
    assert model.converged_
    assert ((lower - slack <= beta) & (beta <= upper + slack)).all()
    assert abs(beta.sum() - total) <= 1e-10 * np.abs(beta).sum()
    assert rising[beta < upper - slack].max(initial=0) <= model.tol
    assert falling[beta > lower + slack].min(initial=0) >= -model.tol
    assert abs(model.objective_ - objective) <= model.tol * np.abs(beta).sum()


# The classes in the checks of weights allow no nu above 0.35.
@parametrize_with_checks(
    [NuSVC(nu=0.35), NuSVC(nu=0.35, probability=True), SVR(), NuSVR(), OneClassSVM()]
)
@pytest.mark.filterwarnings("ignore:.*reached max_iter")  # which a check sets
def test_estimator_checks(estimator, check):
    check(estimator)


@each_type
@dense_and_sparse
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_equals_libsvm(make, form, kernel):
    X, y = data_for(make, 80)
    settings, weights = KERNELS[kernel] | {"tol": 1e-8}, row_weights(80)
    ours = make(**settings).fit(form(X), y, weights)
    theirs = getattr(svm, make.__name__)(**settings).fit(form(X), y, weights)
    assert_array_equal(ours.support_, theirs.support_)
    # On sparse data, scikit-learn 1.6 miscounts n_support_ for the models without classes.
    sizes = theirs.n_support_ if make is NuSVC else [len(theirs.support_)]
    assert_array_equal(ours.n_support_, sizes)
    names = ["dual_coef_", "intercept_", "support_vectors_", "shape_fit_"]
    for name in names + ["coef_"] * (kernel == "linear") + ["offset_"] * (make is OneClassSVM):
        mine, reference = dense(getattr(ours, name)), dense(getattr(theirs, name))
        assert mine.shape == reference.shape
        assert_allclose(mine, reference, atol=1e-3 * np.abs(reference).max())
    assert type(ours.n_iter_) is type(theirs.n_iter_)
    expected = scores(theirs, form(X))
    assert_allclose(scores(ours, form(X)), expected, atol=1e-4 * np.abs(expected).max())


def test_many_classes_equal_libsvm():
    X, y = blobs(200, classes=4)
    settings = {"nu": 0.4, "tol": 1e-8, "decision_function_shape": "ovo"}
    ours, theirs = NuSVC(**settings).fit(X, y), svm.NuSVC(**settings).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-3 * theirs.dual_coef_.max())


@each_type
@each_kernel
@pytest.mark.parametrize("tol", [1e-3, 1e-7])
def test_is_optimal(make, kernel, tol):
    X, y = data_for(make, 600)
    weights = row_weights(600)
    assert_optimal(make(**kernel, tol=tol).fit(X, y, weights), X, y, weights)


@each_type
@pytest.mark.parametrize(("rows", "features"), [(6000, 3), (900, 150)])
def test_is_optimal_at_size_for_any_threads(make, rows, features):
    X, y = data_for(make, rows, features)
    model = make(n_jobs=2).fit(X, y)
    assert_optimal(model, X, y)
    assert_same_bits(model, make(n_jobs=1).fit(X, y))
    assert_optimal(make(cache_size=0.2).fit(X, y), X, y)


@each_type
def test_is_optimal_on_text(make):
    X, y = text()
    assert_optimal(make().fit(X, y), X, y)


@pytest.mark.parametrize("seed", range(40))
def test_is_optimal_on_random_problems(seed):
    rng, make = np.random.default_rng(seed), FAMILY[seed % 4]
    rows = 2 * int(rng.integers(2, 200))
    X, y = data_for(make, rows, int(rng.integers(1, 9)), seed)
    drawn = {
        "C": 10 ** rng.uniform(-2, 4),
        "epsilon": rng.choice([0, 0.05, 1]),
        "nu": rng.uniform(0.55 if make is NuSVC else 0.01, 1),
    }
    model = make(**list(KERNELS.values())[rng.integers(4)])
    model.set_params(**{name: drawn[name] for name in drawn.keys() & model.get_params()})
    assert_optimal(model.fit(X, y), X, y)


@each_type
def test_precomputed_and_callable_kernels_equal_the_built_in(make):
    X, y = data_for(make)
    expected = scores(make(gamma=0.2, tol=1e-9).fit(X, y), X[:9])
    assert_allclose(scores(make(kernel=gram, tol=1e-9).fit(X, y), X[:9]), expected, atol=1e-6)
    model = make(kernel="precomputed", tol=1e-9).fit(gram(X, X), y)
    assert_allclose(scores(model, gram(X[:9], X)), expected, atol=1e-6)


@each_type
def test_weights_equal_repeats_and_support_indexes_the_caller_s_rows(make):
    X, y = data_for(make)
    counts = np.arange(len(y)) % 3
    weighted = make().fit(X, y, counts)
    repeated = make().fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(scores(weighted, X), scores(repeated, X), atol=1e-10)
    assert counts[weighted.support_].all()
    assert_array_equal(weighted.support_vectors_, X[weighted.support_])


@each_type
def test_warm_start(make):
    X, y = data_for(make, 400)
    model = make(warm_start=True).fit(X, y)
    cold_steps = np.sum(model.n_iter_)
    assert np.sum(model.fit(X, y).n_iter_) <= cold_steps / 5
    name = "C" if make is SVR else "nu"
    for value in (0.9, 0.4, 1.0, 0.6):
        assert_optimal(model.set_params(**{name: value}).fit(X, y), X, y)


@each_type
@pytest.mark.parametrize("limit", [{"max_iter": 0}, {"max_iter": 3}, {"max_time": 1e-9}])
def test_limits_give_a_finite_model_and_a_warning(make, limit):
    X, y = data_for(make, 300)
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = make(**limit).fit(X, y)
    assert not model.converged_
    assert model.fit_status_ == 1
    assert np.isfinite(scores(model, X)).all()


@pytest.mark.parametrize("make", [SVR, NuSVR, OneClassSVM])
def test_an_indefinite_kernel_reaches_a_stationary_point(make):
    X, y = data_for(make)
    model = make(**INDEFINITE).fit(X, y)
    assert model.converged_
    assert np.isfinite(scores(model, X)).all()


def test_nu_svc_is_the_svc_of_its_margin():
    X, y = blobs(300)
    ours = NuSVC(nu=0.4, tol=1e-9, probability=True).fit(X, y)
    twin = SVC(C=np.abs(ours.dual_coef_).max(), tol=1e-9, probability=True).fit(X, y)
    assert_allclose(ours.raw_decision_function(X), twin.raw_decision_function(X), atol=1e-6)
    assert_allclose(ours.predict_proba(X), twin.predict_proba(X), atol=0.02)
    assert_allclose(ours.slack_, twin.slack_, atol=1e-6)
    assert len(ours.bounded_support_) <= 0.4 * 300 <= len(ours.support_)


def test_infeasible_nu_is_explained_and_class_weights_cure_it():
    X, y = blobs(120)[0], (np.arange(120) < 20).astype(int)
    with pytest.raises(ValueError, match=r"nu is infeasible.*at most 0\.3333"):
        NuSVC().fit(X, y)
    assert_optimal(NuSVC(nu=1 / 3).fit(X, y), X, y)
    assert_optimal(NuSVC(class_weight="balanced").fit(X, y), X, y, np.where(y, 3, 0.6))


@pytest.mark.parametrize("make", [NuSVC, NuSVR, OneClassSVM])
@pytest.mark.parametrize("weight", [1, 0.1])
def test_nu_of_one(make, weight):
    X, y = data_for(make)
    weights = np.full(len(y), weight)
    assert_optimal(make(nu=1).fit(X, y, weights), X, y, weights)


@each_kernel
def test_a_zero_margin_is_explained(kernel):
    X, y = blobs(60)
    with pytest.raises(ValueError, match="margin between classes 0 and 1 is zero"):
        NuSVC(**kernel).fit(np.r_[X, X], np.r_[y, 1 - y])


def test_a_small_margin_is_still_solved():
    X, y = blobs(300, 4)
    model = NuSVC(nu=0.05).fit(X, y)
    assert np.abs(model.dual_coef_).max() > 1000
    assert_optimal(model, X, y)


@each_regressor
@dense_and_sparse
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("rows", [1, 50])
def test_a_constant_target_is_predicted(make, form, kernel, rows):
    X = form(blobs()[0])
    model = make(kernel=kernel).fit(X[:rows], np.full(rows, 7.5))
    assert model.dual_coef_.shape == (1, 0)
    assert_allclose(model.predict(X), 7.5)


@each_regressor
def test_equal_rows_with_different_targets_stay_apart(make):
    X, y = data_for(make, 60)
    X, y = np.r_[X, X, X], np.r_[y, y, y[::-1]]
    assert_optimal(make(tol=1e-8).fit(X, y), X, y)


@each_regressor
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_shifts_of_features_and_targets_change_nothing(make, kernel):
    X, y = data_for(make)
    model = make(kernel=kernel, gamma=0.2, tol=1e-7)
    shifted = clone(model).fit(X + 1e6, y + 1e9).predict(X + 1e6) - 1e9
    assert_allclose(shifted, model.fit(X, y).predict(X), atol=1e-4)


@each_regressor
@pytest.mark.parametrize(("scale", "C", "kernel"), [(1e5, 1e5, "rbf"), (1, 1e7, "linear")])
def test_large_targets_and_costs(make, scale, C, kernel):
    X, y = data_for(make, 400)
    assert_optimal(make(C=C, kernel=kernel).fit(X, scale * y), X, scale * y)


@pytest.mark.parametrize("nu", [0.1, 0.3, 0.5, 0.7, 1])
def test_nu_svr_on_either_side_of_a_tube_of_width_0(nu):
    X, y = data_for(NuSVR, 300)
    assert_optimal(NuSVR(nu=nu, C=3e4, gamma=0.05).fit(X, y), X, y)


def test_nu_svr_is_the_svr_of_its_tube():
    X, y = data_for(NuSVR)
    model = NuSVR(nu=0.3, tol=1e-9).fit(X, y)
    twin = SVR(epsilon=model.epsilon_, tol=1e-9).fit(X, y)
    assert_allclose(model.predict(X), twin.predict(X), atol=1e-6)


@pytest.mark.parametrize("make", [SVC, *FAMILY])
@pytest.mark.parametrize("shape", ["narrow", "wide", "text"])
def test_a_linear_kernel_s_short_cut_is_exact(make, shape):
    X, y = (
        text(1500) if shape == "text" else blobs(4200, 5) if shape == "narrow" else blobs(1500, 150)
    )
    model = make(kernel="linear", **({"C": 0.1} if "C" in make().get_params() else {"nu": 0.6}))
    X = X if shape == "text" else (X + 1) / 4
    model.fit(X, y)
    (assert_svc_optimal if make is SVC else assert_optimal)(model, X, y)


@pytest.mark.parametrize("make", [NuSVC, OneClassSVM])
def test_without_time_a_sample_s_model_is_returned(make):
    X, y = data_for(make, 20_000)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = make(max_time=1e-9).fit(X, y)
    assert len(model.support_) < 1000
    assert np.isfinite(scores(model, X[:100])).all()


@pytest.mark.parametrize("make", [SVC, NuSVC, SVR, NuSVR])
def test_many_free_vectors_at_huge_C_need_few_steps(make):
    X, y = data_for(make, 900 if make in (SVC, NuSVC) else 600, 8)
    y = np.random.default_rng(0).permutation(y)
    model = make(gamma=0.04, **({"nu": 0.02} if make is NuSVC else {"C": 1e6})).fit(X, y)
    assert len(model.free_support_) > 400
    assert np.sum(model.n_iter_) < 500_000
    (assert_svc_optimal if make is SVC else assert_optimal)(model, X, y)
