"""Bad input raises a ValueError that names its cause, and spares an earlier fit."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

from fastklr import SVC, LinearSVC
from tests.helpers import (
    CLASSIFIERS,
    ESTIMATORS,
    KLR,
    REGRESSORS,
    blobs,
    dense_and_sparse,
    each_estimator,
    every,
    gram,
    scores,
    taking,
)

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
    expected, before = scores(model, rows), dict(vars(model))
    with pytest.raises(ValueError, match=cause):
        model.set_params(**settings).fit(*arguments)
    model.set_params(**make().get_params())
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is value for name, value in before.items())
    assert_array_equal(scores(model, rows), expected)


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
    "huge weight": ("weights? (must|20)", X, Y, spoilt(Y + 1, 1e200)),
}


BAD_CLASSES = {"continuous y", "one class", "one row", "one weighted class"}
BAD_TARGETS = {"no y", "short y", "2-D y", "NaN in y"}
HARMLESS = {
    **dict.fromkeys(REGRESSORS, BAD_CLASSES),
    "one-class": BAD_CLASSES | BAD_TARGETS,
    **{
        name: {"one weighted class"}
        for name in CLASSIFIERS
        if name not in ("svc", "nu-svc", "svc-cv")
    },
    "perceptron": {"huge weight", "one weighted class"},
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "case"),
    [
        (name, case)
        for name in ESTIMATORS
        for case in BAD_DATA
        if case not in HARMLESS.get(name, ())
    ],
)
def test_bad_data(name, case):
    assert_refused(ESTIMATORS[name], *BAD_DATA[case])


@every(CLASSIFIERS)
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_row_numbers_are_not_taken_for_classes(make):
    assert_refused(make, "limit is 2000", np.ones((100_000, 1)), np.arange(100_000))


@each_estimator
def test_rounded_prices_are_not_taken_for_classes(make):
    rows = np.arange(150_000)
    assert_refused(make, "rows times classes", rows[:, None], rows % 1900)


def test_an_absurd_grid_is_refused():
    assert_refused(ESTIMATORS["svc-cv"], "limit is 10,000", X, Y, Cs=5000, gammas=[1, 2, 3])


@every(taking("kernel"))
@dense_and_sparse
@pytest.mark.parametrize("kernel", ["rbf", "linear", "laplacian", "poly", "precomputed"])
@pytest.mark.parametrize(("value", "cause"), NON_FINITE)
def test_non_finite_values(make, form, kernel, value, cause):
    good = blobs(40, 3, distance=5)[0]
    rows = gram(good, good) if kernel == "precomputed" else good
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


@every(ESTIMATORS | {"callable": partial(SVC, kernel=gram)})
@pytest.mark.parametrize(
    ("layout", "array", "place", "value"),
    [
        ("csr", "indices", 4, 3),
        ("csr", "indices", 4, -1),
        ("csr", "indptr", 2, 0),
        ("csr", "indptr", -1, 999),
        ("csr", "indptr", 0, -1),
        ("csc", "indices", 4, 10**9),
        ("csc", "indptr", 1, 10**9),
        ("bsr", "indptr", 1, 10**9),
        ("coo", "row", 4, 10**9),
    ],
)
def test_malformed_sparse_matrix(make, layout, array, place, value):
    bad, cause = sparse.csr_matrix(X).asformat(layout), f"malformed {layout.upper()}"
    getattr(bad, array)[place] = value
    assert_refused(make, cause, bad, Y)
    with pytest.raises(ValueError, match=cause):
        make().fit(X, Y).predict(bad)


@every(ESTIMATORS)
@pytest.mark.parametrize("array", ["data", "indptr"])
def test_csr_arrays_of_the_wrong_length(make, array):
    bad = sparse.csr_matrix(X)
    setattr(bad, array, getattr(bad, array)[:-1])
    assert_refused(make, "malformed CSR", bad, Y)


@pytest.mark.parametrize("array", ["groups", "targets", "coefficients", "intercepts", "vectors"])
def test_a_kernel_model_s_array_of_the_wrong_length(array):
    model = SVC().fit(*blobs(40, 3, 3))
    expansion = model._model.function
    shortened = replace(expansion, **{array: getattr(expansion, array)[:-1]})
    model._model = replace(model._model, function=shortened)
    with pytest.raises(ValueError, match=r"\w"):
        model.predict(X)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_assigned_weights_for_other_classes(count):
    model = LinearSVC().fit(*blobs(40, 3, 3))
    model.coef_ = np.ones((count, 3))
    with pytest.raises(ValueError, match="but names 3"):
        model.predict(X)


BAD_PARAMETERS = {
    "C": [0, -1, np.nan, "1", None],
    "kernel": ["cubic", None],
    "gamma": [-1, np.inf, np.nan, "wide"],
    "degree": [-1, 2.5],
    "coef0": [np.nan, np.inf],
    "tol": [-1, np.nan, np.inf],
    "cache_size": [0, np.nan, "large"],
    "class_weight": ["even", [1, 2], {0: -1}, {0: np.nan}, {"0": 2}],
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
    ]
    + [
        (make, name, values[-1])
        for name, values in BAD_PARAMETERS.items()
        for make in taking(name).values()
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
