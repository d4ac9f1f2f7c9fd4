"""The linear objectives in NumPy, and their optima by other solvers."""

from functools import partial

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import logsumexp

from fastklr import LinearSVC, LinearSVR, LogisticRegression
from tests.helpers import blobs

CLASSIFIERS = {
    "logistic": LogisticRegression,
    "logistic-each": partial(LogisticRegression, multi_class="ovr"),
    "lasso": partial(LogisticRegression, l1_ratio=1),
    "elastic-net": partial(LogisticRegression, l1_ratio=0.5),
    "squared-hinge": LinearSVC,
    "hinge": partial(LinearSVC, loss="hinge"),
    "l1-squared-hinge": partial(LinearSVC, penalty="l1"),
    "crammer-singer": partial(LinearSVC, multi_class="crammer_singer"),
}
REGRESSORS = {
    "svr": partial(LinearSVR, epsilon=0.2),
    "squared-svr": partial(LinearSVR, epsilon=0.2, loss="squared_epsilon_insensitive"),
}
LINEAR = CLASSIFIERS | REGRESSORS
each_classifier = pytest.mark.parametrize("make", CLASSIFIERS.values(), ids=CLASSIFIERS)
each_linear_model = pytest.mark.parametrize("make", LINEAR.values(), ids=LINEAR)


def wide(rows=300, features=4000, classes=2, seed=0):
    """Sparse word counts with a few very common words, which no factor could hold."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % classes)
    words = (features ** rng.random((rows, 40)) + 2 * y[:, None]).astype(int) % features
    places = (np.repeat(np.arange(rows), 40), words.ravel())
    return sparse.csr_matrix((np.full(words.size, 0.3), places), shape=(rows, features)), y


def narrow(rows=300, classes=2, seed=0):
    return blobs(rows, 6, classes, seed=seed)


def loss_of(model, scores, y):
    """Each row's loss, from a column of scores for each row of ``coef_``."""
    if isinstance(model, LinearSVR):
        excess = np.maximum(np.abs(y - scores[:, 0]) - model.epsilon, 0)
        return excess**2 if model.loss.startswith("squared") else excess
    own = y[:, None] == (model.classes_ if scores.shape[1] > 1 else model.classes_[1:])
    margins = np.where(own, scores, -scores)
    if model.multi_class == "crammer_singer" and scores.shape[1] > 1:
        return (scores + ~own).max(axis=1) - scores[own]
    if isinstance(model, LinearSVC):
        squared = model.loss == "squared_hinge" and model.multi_class == "ovr"
        return (np.maximum(1 - margins, 0) ** (1 + squared)).sum(axis=1)
    if scores.shape[1] > 1 and model.multi_class != "ovr":
        return logsumexp(scores, axis=1) - scores[own]
    return np.logaddexp(0, -margins).sum(axis=1)


def objective(model, X, y, weights=1.0, coef=None, intercept=None):
    coef = np.atleast_2d(model.coef_ if coef is None else coef)
    scores = X @ coef.T + (model.intercept_ if intercept is None else intercept)
    ratio = 1 if getattr(model, "penalty", "") == "l1" else getattr(model, "l1_ratio", 0)
    penalty = ratio * np.abs(coef).sum() + (1 - ratio) * (coef**2).sum() / 2
    if getattr(model, "multi_class", "") == "crammer_singer" and len(coef) == 1:
        penalty /= 2  # the two classes have ±coef / 2
    return penalty + model.C * np.sum(weights * loss_of(model, scores, y))


def crammer_singer_optimum(X, y, C):
    """With free intercepts, which no peer has, as a quadratic programme in w, b and the slacks."""
    (rows, features), classes = X.shape, y.max() + 1
    size = classes * features
    signs = np.eye(classes)[y][:, None] - np.eye(classes)  # row, rival, class
    by_weight = np.einsum("irc,ij->ircj", signs, X).reshape(rows * classes, size)
    matrix = np.hstack([by_weight, signs.reshape(-1, classes), np.repeat(np.eye(rows), classes, 0)])
    needed = (y[:, None] != np.arange(classes)).ravel()
    result = minimize(
        lambda z: z[:size] @ z[:size] / 2 + C * z[-rows:].sum(),
        np.r_[np.zeros(size + classes), np.ones(rows)],
        jac=lambda z: np.r_[z[:size], np.zeros(classes), np.full(rows, C)],
        constraints={"type": "ineq", "fun": lambda z: matrix @ z - needed, "jac": lambda z: matrix},
        method="SLSQP",
        options={"ftol": 1e-10, "maxiter": 500},
    )
    return result.fun
