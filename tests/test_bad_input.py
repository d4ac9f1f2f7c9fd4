"""Bad input raises a ValueError that names its cause, and spares an earlier fit."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

from fastklr import SVC
from tests.helpers import KLR, blobs, dense_and_sparse, each_estimator, gram

X, Y = blobs(40, 3)
NON_FINITE = [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")]


def spoilt(values, value, place=-1):
    values = np.array(values, dtype=float)
    values.flat[place] = value
    return values


def assert_refused(make, cause, *arguments, **settings):
    """The fit fails, and a model of other data keeps its attributes and predictions."""
    rows, labels = blobs(30, 4, 3)
    model = make().fit(rows, labels)
    scores, before = model.decision_function(rows), dict(vars(model))
    with pytest.raises(ValueError, match=cause):
        model.set_params(**settings).fit(*arguments)
    model.set_params(**make().get_params())
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is value for name, value in before.items())
    assert_array_equal(model.decision_function(rows), scores)


BAD_DATA = {
    "no rows": ("0 sample", X[:0], Y[:0]),
    "no features": ("0 feature", X[:, :0], Y),
    "no sparse rows": ("0 sample", sparse.csr_matrix(X[:0]), Y[:0]),
    "1-D": ("2D array", X[:, 0], Y),
    "3-D": ("dim 3", X[:, :, None], Y),
    "strings": ("string", np.full(X.shape, "a"), Y),
    "complex": ("Complex", X + 1j, Y),
    "sparse complex": ("Complex", sparse.csr_matrix(X + 1j), Y),
    "huge": ("Rescale", X * 1e200, Y),
    "no y": ("requires y", X, None),
    "short y": ("inconsistent numbers", X, Y[1:]),
    "2-D y": ("1d array", X, np.c_[Y, Y]),
    "NaN in y": ("y contains NaN", X, spoilt(Y, np.nan)),
    "continuous y": ("continuous", X, X[:, 0]),
    "one class": ("1 class", X, 0 * Y),
    "one row": ("1 class", X[:1], Y[:1]),
    "one weighted class": ("weights leave 1 class", X, Y, Y),
    "short weights": ("sample_weight has shape", X, Y, np.ones(3)),
    "negative weight": ("Negative.*sample_weight", X, Y, spoilt(Y + 1, -1)),
    "NaN weight": ("sample_weight contains NaN", X, Y, spoilt(Y + 1, np.nan)),
    "zero weights": ("sample_weight is zero", X, Y, 0 * Y),
    "huge weight": ("weight must", X, Y, spoilt(Y + 1, 1e200)),
}


@each_estimator
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", BAD_DATA.values(), ids=BAD_DATA)
def test_bad_data(make, case):
    assert_refused(make, *case)


@each_estimator
@dense_and_sparse
@pytest.mark.parametrize("kernel", ["rbf", "linear", "laplacian", "poly", "precomputed"])
@pytest.mark.parametrize(("value", "cause"), NON_FINITE)
def test_non_finite_values(make, form, kernel, value, cause):
    rows = gram(X, X) if kernel == "precomputed" else X
    bad = form(spoilt(rows, value))
    assert_refused(make, cause, bad, Y, kernel=kernel)
    with pytest.raises(ValueError, match=cause):
        make(kernel=kernel).fit(rows, Y).predict(bad)


@each_estimator
@pytest.mark.parametrize("kernel", ["rbf", "sigmoid"])
@pytest.mark.parametrize(("value", "cause"), NON_FINITE)
def test_non_finite_value_in_a_feature_that_training_never_saw(make, kernel, value, cause):
    wide = np.hstack([X, np.zeros((len(X), 900))])
    model = make(kernel=kernel, gamma=1e-5).fit(sparse.csr_matrix(wide), Y)
    with pytest.raises(ValueError, match=cause):
        model.predict(sparse.csr_matrix(spoilt(wide, value)))


@each_estimator
@pytest.mark.parametrize("kernel", ["poly", "linear"])
def test_overflow_in_prediction(make, kernel):
    model = make(kernel=kernel, C=100).fit(X / 100, Y + (X[:, 0] > 0))
    with pytest.raises(ValueError, match="too large"):
        model.predict(np.full((1, 3), 1.7e308))


@each_estimator
@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
def test_wrong_shape_in_prediction(make, kernel):
    rows = gram(X, X) if kernel == "precomputed" else X
    model = make(kernel=kernel).fit(rows, Y)
    for bad, cause in [(rows[:, 1:], "features"), (rows[0], "2D array"), (rows[:0], "0 sample")]:
        with pytest.raises(ValueError, match=cause):
            model.predict(bad)


@each_estimator
@pytest.mark.parametrize(
    ("array", "place", "value"),
    [
        ("indices", 4, 3),
        ("indices", 4, -1),
        ("indptr", 2, 0),
        ("indptr", -1, 999),
        ("indptr", 0, -1),
    ],
)
def test_malformed_csr(make, array, place, value):
    bad = sparse.csr_matrix(X)
    getattr(bad, array)[place] = value
    assert_refused(make, "malformed CSR", bad, Y)
    with pytest.raises(ValueError, match="malformed CSR"):
        make().fit(X, Y).predict(bad)


@each_estimator
@pytest.mark.parametrize("array", ["data", "indptr"])
def test_csr_arrays_of_the_wrong_length(make, array):
    bad = sparse.csr_matrix(X)
    setattr(bad, array, getattr(bad, array)[:-1])
    assert_refused(make, "malformed CSR", bad, Y)


BAD_PARAMETERS = {
    "C": [0, -1, np.nan, "1", None],
    "kernel": ["cubic", None],
    "gamma": [-1, np.inf, np.nan, "wide"],
    "degree": [-1, 2.5],
    "coef0": [np.nan, np.inf],
    "tol": [0, np.nan, np.inf],
    "cache_size": [0, np.nan, "large"],
    "class_weight": ["even", [1, 2], {0: -1}, {0: np.nan}],
    "max_iter": [-2, 1.5],
    "max_time": [0, np.nan],
    "n_jobs": [0, 1.5],
    "random_state": [-1, "seed"],
    "verbose": [-1],
    "warm_start": ["yes"],
}
OWN_BAD_PARAMETERS = {
    SVC: {"probability": ["yes"], "decision_function_shape": ["all"], "shrinking": [None]},
    KLR: {"C": [np.inf], "n_components": [0, 2.5], "fit_intercept": ["no"]},
}


@pytest.mark.parametrize(
    ("make", "name", "value"),
    [
        (make, name, value)
        for make, own in OWN_BAD_PARAMETERS.items()
        for name, values in [*BAD_PARAMETERS.items(), *own.items()]
        for value in values
    ],
)
def test_bad_parameters(make, name, value):
    assert_refused(make, rf"\b{name}\b", X, Y, **{name: value})


BAD_KERNELS = {
    "not square": ("square", X, {"kernel": "precomputed"}),
    "not symmetric": ("symmetric", np.triu(gram(X, X)), {"kernel": "precomputed"}),
    "wrong shape": ("returned shape", X, {"kernel": lambda A, B: np.ones(len(A))}),
    "NaN": ("returned NaN", X, {"kernel": lambda A, B: np.nan * gram(A, B)}),
    "overflow": ("overflows", X, {"kernel": "poly", "degree": 1000, "gamma": 10}),
}


@each_estimator
@pytest.mark.parametrize(("cause", "rows", "settings"), BAD_KERNELS.values(), ids=BAD_KERNELS)
def test_bad_kernels(make, cause, rows, settings):
    assert_refused(make, cause, rows, Y, **settings)


def test_failure_inside_the_solver():
    assert_refused(SVC, "not separable", X, Y, kernel="linear", C=np.inf, max_iter=10**6)


@each_estimator
def test_failed_first_fit_leaves_the_estimator_unfitted(make):
    model = make()
    with pytest.raises(ValueError, match="1 class"):
        model.fit(X, 0 * Y)
    assert vars(model) == vars(make())
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_asymmetry_far_from_the_diagonal_is_refused():
    X, y = blobs(200)
    K = X @ X.T
    K[:64, 64:] = 0
    with pytest.raises(ValueError, match="not symmetric"):
        SVC(kernel="precomputed").fit(K, np.sort(y))


def test_components_refuse_features_that_float64_would_lose():
    X, y = blobs(200, 3)
    with pytest.raises(ValueError, match="Standardise"):
        KLR(kernel="linear", n_components=50).fit(X + np.array([0, 0, 1e7]), y)


def test_model_without_support_vectors_refuses_nan():
    model = SVC(tol=10).fit(*blobs())
    assert len(model.support_) == 0
    with pytest.raises(ValueError, match="NaN"):
        model.predict(np.full((1, 5), np.nan))


def test_missing_label_is_refused():
    with pytest.raises(ValueError, match="missing labels"):
        SVC().fit(blobs()[0], np.array(["a", None] * 60, object))
