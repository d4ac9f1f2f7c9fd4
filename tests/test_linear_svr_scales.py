"""LinearSVR at any scale of y, and its warning about a constant optimum."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_matrix

from fastklr import LinearSVR
from tests.test_svm_scales import normal, wave

pytestmark = pytest.mark.filterwarnings("error")
SQUARED = "squared_epsilon_insensitive"
each_loss = pytest.mark.parametrize("loss", ["epsilon_insensitive", SQUARED])
each_size = pytest.mark.parametrize("rows", [300, 3000])


@pytest.mark.parametrize("scale", [1e-300, 1e-200, 1e-101, 1e-79, 1e-30, 1e90])
def test_the_squared_loss_follows_the_scale_of_y(scale):
    X, y = wave(noise=0.1)
    expected = LinearSVR(loss=SQUARED, epsilon=0.1, tol=1e-10).fit(X, y)
    model = LinearSVR(loss=SQUARED, epsilon=0.1 * scale, tol=1e-10).fit(X, scale * (y + 1e3))
    assert_allclose(model.predict(X) / scale - 1e3, expected.predict(X), atol=1e-4)
    assert model.objective_ == pytest.approx(expected.objective_ * scale * scale, rel=1e-6, abs=0)


@pytest.mark.parametrize("scale", [1e-200, 1e-101, 1e-30, 1e90])
def test_scaling_y_epsilon_and_C_scales_the_model(scale):
    X, y = wave(noise=0.1)
    expected = LinearSVR(C=0.01, epsilon=0.1, tol=1e-9).fit(X, y)
    model = LinearSVR(C=0.01 * scale, epsilon=0.1 * scale, tol=1e-9).fit(X, scale * y)
    assert_allclose(model.coef_ / scale, expected.coef_, atol=1e-3)


@pytest.mark.parametrize("scale", [1e-300, 1e-200, 1e-101, 1e-79])
def test_tiny_targets_get_the_least_absolute_deviations(scale):
    X, y = wave(noise=0.1)
    expected = LinearSVR(C=1e8).fit(X, y)
    model = LinearSVR().fit(X, scale * y)
    assert_allclose(model.predict(X) / scale, expected.predict(X), atol=2e-3)
    assert model.objective_ / scale == pytest.approx(np.abs(expected.predict(X) - y).sum(), 1e-5)


@each_size
@pytest.mark.parametrize("form", [np.asarray, csr_matrix])
@pytest.mark.parametrize(
    ("parameters", "scale", "cause"),
    [
        ({"epsilon": 0.1}, 1e-2, "epsilon=0.1"),
        ({"epsilon": 0.1}, 1e-200, "epsilon=0.1"),
        ({"epsilon": 9, "loss": SQUARED}, 1, "epsilon=9"),
        ({}, 1e6, "C=1 "),
        ({}, 1e80, "C=1 "),
        ({"fit_intercept": False}, 1e6, "C=1 "),
        ({"C": 1e-6, "loss": SQUARED}, 1, "C=1e-06"),
    ],
)
def test_a_constant_optimum_is_explained(rows, form, parameters, scale, cause):
    X, y = wave(rows)
    with pytest.warns(UserWarning, match=f"constant, because {cause}") as caught:
        LinearSVR(**parameters).fit(form(X), scale * y, sample_weight=np.arange(rows) % 3)
    assert [warning.filename for warning in caught] == [__file__]


@each_loss
@each_size
@pytest.mark.parametrize("case", ["constant", "symmetric", "noise", "no features"])
def test_no_parameter_is_blamed_for_what_the_data_lacks(loss, rows, case):
    X = normal(rows, 2)
    X = np.r_[X, -X]
    y = {"constant": np.full(len(X), 1e-9), "noise": normal(len(X), 1, seed=3)[:, 0]}.get(
        case, X[:, 0] ** 2
    )
    X = np.ones_like(X) if case == "no features" else X
    assert LinearSVR(loss=loss).fit(X, y).predict(X).std() < 0.15  # A warning would be an error.
