"""cv="loo" against true leave-one-out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.metrics import log_loss, make_scorer
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.utils.class_weight import compute_sample_weight

from fastklr import SVCCV, KernelLogisticRegression, KernelLogisticRegressionCV
from tests.helpers import gram
from tests.test_tuning_scores import noisy_classes


def after_one_newton_step(model, X, y, weights, groups):
    """Each row's probabilities after a Newton step from `model` on the rows of other groups.

    The step is taken in explicit features Φ with K = ΦΦᵀ, where the penalty is ½‖w‖².
    """
    values, vectors = np.linalg.eigh(gram(X, X, model.kernel, model.gamma))
    features = (vectors * np.sqrt(np.abs(values)))[:, values > 1e-10 * values.max()]
    penalised = np.ones(features.shape[1])
    if model.fit_intercept:
        features, penalised = np.c_[features, np.ones(len(X))], np.r_[penalised, 0]
    scores = model.decision_function(X).reshape(len(X), -1)
    outputs, classes = scores.shape[1], len(model.classes_)
    fixed = np.zeros((len(X), classes - outputs))  # The first of two classes has the score 0.
    p = softmax(np.c_[fixed, scores], axis=1)[:, -outputs:]
    slopes = p - np.eye(classes)[y][:, -outputs:]
    curvatures = p[:, :, None] * (np.eye(outputs) - p[:, None, :])
    costs = model.C * weights
    for group in np.unique(groups):
        out = groups == group
        hessian = np.diag(np.repeat(penalised, outputs)) + sum(
            costs[i] * np.kron(np.outer(features[i], features[i]), curvatures[i])
            for i in np.flatnonzero(~out)
        )
        # The whole gradient is 0, so that of the other rows is minus the group's.
        pull = features[out].T @ (costs[out, None] * slopes[out])
        step = np.linalg.lstsq(hessian, pull.ravel(), rcond=1e-12)[0]
        scores[out] += features[out] @ step.reshape(-1, outputs)
    return softmax(np.c_[fixed, scores], axis=1)


@pytest.mark.filterwarnings("ignore:The best model is no better")  # `record` always scores 0.
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "parameters", [{}, {"fit_intercept": False}, {"kernel": "linear"}, {"class_weight": {0: 2}}]
)
def test_it_is_close_to_leaving_each_row_out_with_its_copies(classes, parameters):
    X, y = noisy_classes(70, classes)
    rows = np.arange(80) % 70
    X, y = X[rows] + 3, y[rows]
    seen = []
    record = make_scorer(
        lambda y, p, sample_weight=None: seen.append(p) or 0.0, response_method="predict_proba"
    )
    KernelLogisticRegressionCV([3.0], [0.1], cv="loo", scoring=record, **parameters).fit(X, y)
    model = KernelLogisticRegression(C=3.0, gamma=0.1, **parameters)
    truth = cross_val_predict(
        model, X, y, groups=rows, cv=LeaveOneGroupOut(), method="predict_proba"
    )
    fitted = model.fit(X, y).predict_proba(X)
    columns = 1 if classes == 2 else slice(None)
    error = np.abs(seen[0] - truth[:, columns]).mean()
    assert error < 0.1 * np.abs(fitted - truth).mean()

    search = KernelLogisticRegressionCV([3.0], [0.1], cv="loo", **parameters).fit(X, y)
    weights = compute_sample_weight(parameters.get("class_weight"), y)
    stepped = after_one_newton_step(model.set_params(tol=1e-12).fit(X, y), X, y, weights, rows)
    assert_allclose(seen[0], stepped[:, columns], rtol=0, atol=2e-3)
    assert_allclose(-search.best_score_, log_loss(y, stepped, sample_weight=weights), rtol=1e-3)


def test_the_automatic_search_does_not_reward_memorising():
    generator = np.random.default_rng(0)
    X, y = generator.normal(size=(200, 3)), generator.integers(2, size=200)
    assert KernelLogisticRegressionCV(cv="loo").fit(X, y).best_score_ < -0.65


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (KernelLogisticRegressionCV(cv="loo", n_components=5), "n_components"),
        (KernelLogisticRegressionCV(cv="loo", scoring=lambda model, X, y: 0.0), "make_scorer"),
        (SVCCV(cv="loo"), "'loo' is for KernelLogisticRegressionCV"),
    ],
)
def test_what_it_cannot_do_is_refused(search, message):
    with pytest.raises(ValueError, match=message):
        search.fit(*noisy_classes())


def test_too_many_rows_are_refused():
    X = np.random.default_rng(0).normal(size=(15_000, 2))
    with pytest.raises(ValueError, match="at most 14,142 distinct rows"):
        KernelLogisticRegressionCV([1.0], [1.0], cv="loo").fit(X, X[:, 0] > 0)
