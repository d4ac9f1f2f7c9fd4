"""The KLR baseline: what a careful user would write in NumPy."""

from typing import Self

import numpy as np
from scipy import sparse, special

from .optimality import Matrix

_BLOCK = 512
_FORCING = 0.1  # Each Newton system is solved to this relative residual.
_MAX_CG_STEPS = 500


def _gram(A: Matrix, B: Matrix, gamma: float) -> np.ndarray:
    """Return the float32 RBF matrix, finishing each block while it is in the CPU's cache."""

    def squares(M: Matrix) -> np.ndarray:
        return np.asarray((M.multiply(M) if sparse.issparse(M) else M * M).sum(axis=1)).ravel()

    K = np.empty((A.shape[0], B.shape[0]), np.float32)
    a, b, right = gamma * squares(A), gamma * squares(B), 2 * gamma * B.T
    if sparse.issparse(right):
        right = right.tocsr()
    for i in range(0, len(K), _BLOCK):
        block = K[i : i + _BLOCK]
        if sparse.issparse(A):
            (A[i : i + _BLOCK] @ right).toarray(out=block)
        else:
            np.matmul(A[i : i + _BLOCK], right, out=block)
        block -= a[i : i + _BLOCK, None]
        block -= b
        # Subnormal entries would slow every product with the matrix.
        np.exp(np.maximum(block, -40, out=block), out=block)
    return K


def _log_proba(scores: np.ndarray) -> np.ndarray:
    if scores.shape[1] == 1:
        return -np.logaddexp(0, np.hstack([scores, -scores]))
    return special.log_softmax(scores, axis=1)


def _covariance_pinv(p: np.ndarray) -> np.ndarray:
    """Invert the Hessian of the summed loss with respect to the intercepts."""
    return np.linalg.pinv(np.diag(p.sum(axis=0)) - p.T @ p, rcond=1e-10, hermitian=True)


class NewtonCG:
    """RBF kernel logistic regression by Newton-CG on a stored float32 Gram matrix.

    The unpenalised intercept is minimised out at every iterate, which makes α = −C·loss′ dual
    feasible, with the gap ½(α − β)ᵀK(α − β). Newton's system (I + WK)d = α − β is solved by CG
    in the inner product of K: one product with the matrix a step, and no preconditioner.
    """

    def __init__(self, C: float, gamma: float, tol: float = 1e-6, max_iter: int = 200) -> None:
        self.C, self.gamma, self.tol, self.max_iter = C, float(gamma), tol, max_iter

    def fit(self, X: Matrix, y: np.ndarray) -> Self:
        """Iterate until the relative gap is within ``tol`` or rounding stops the descent."""
        self.classes_, self._labels = np.unique(y, return_inverse=True)
        self._X = X.astype(np.float32, copy=False)
        K = _gram(self._X, self._X, self.gamma)
        targets = np.eye(len(self.classes_))[self._labels]
        if len(self.classes_) == 2:
            targets = targets[:, 1:]
        beta, scores = np.zeros_like(targets), np.zeros_like(targets)
        intercept = np.zeros(targets.shape[1])

        self.n_iter_ = self.n_passes_ = 0
        while True:
            intercept, p = self._best_intercept(scores, intercept, targets)
            objective = self._objective(beta, scores, intercept)
            r = self.C * (targets - p) - beta
            Kr = self._times(K, r)
            self.duality_gap_ = float(abs(np.vdot(r, Kr)) / 2 / objective)
            self.converged_ = self.duality_gap_ <= self.tol
            if self.converged_ or self.n_iter_ == self.max_iter:
                break
            d, Kd, shift = self._direction(K, p, r, Kr, enough=self.tol * objective)
            slope = np.vdot(Kr, d)
            for t in 0.5 ** np.arange(30):
                trial = beta + t * d, scores + t * Kd, intercept + t * shift
                if self._objective(*trial) < objective - 1e-4 * t * abs(slope):
                    break
            else:
                break
            beta, scores, intercept = trial
            self.n_iter_ += 1

        self.support_, self.dual_coef_, self.intercept_ = np.arange(len(y)), beta.T, intercept
        return self

    def predict_proba(self, X: Matrix) -> np.ndarray:
        """Return one column of probabilities for each class."""
        K = _gram(X.astype(np.float32, copy=False), self._X, self.gamma)
        return np.exp(_log_proba(K @ self.dual_coef_.T.astype(np.float32) + self.intercept_))

    def predict(self, X: Matrix) -> np.ndarray:
        """Return the most probable classes."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _times(self, K: np.ndarray, V: np.ndarray) -> np.ndarray:
        self.n_passes_ += 1
        return (K @ np.where(np.abs(V) > 1e-18, V, 0).astype(np.float32)).astype(np.float64)

    def _loss(self, scores: np.ndarray) -> float:
        return -_log_proba(scores)[np.arange(len(scores)), self._labels].sum()

    def _objective(self, beta: np.ndarray, scores: np.ndarray, intercept: np.ndarray) -> float:
        return np.vdot(beta, scores) / 2 + self.C * self._loss(scores + intercept)

    def _best_intercept(
        self, scores: np.ndarray, intercept: np.ndarray, targets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the intercept that minimises the loss, and the probabilities there."""
        for _ in range(50):
            p = np.exp(_log_proba(scores + intercept))[:, -targets.shape[1] :]
            step = _covariance_pinv(p) @ (targets - p).sum(axis=0)
            length = np.abs(step).max()
            if length < 1e-9:
                break
            intercept = intercept + step * np.log1p(length) / length
        return intercept, p

    def _direction(
        self, K: np.ndarray, p: np.ndarray, r: np.ndarray, Kr: np.ndarray, enough: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return Newton's step d, its image Kd, and the intercept's step."""
        inverse = _covariance_pinv(p)

        def curvature(V: np.ndarray) -> np.ndarray:
            return p * (V - (p * V).sum(axis=1, keepdims=True))

        def intercept_step(V: np.ndarray) -> np.ndarray:
            return -inverse @ curvature(V).sum(axis=0)

        d, Kd, v, Kv = np.zeros_like(r), np.zeros_like(r), r, Kr
        residual = np.vdot(r, Kr)
        target = max(_FORCING**2 * residual, enough)
        for _ in range(_MAX_CG_STEPS):
            Av = v + self.C * curvature(Kv + intercept_step(Kv))
            step = residual / np.vdot(Kv, Av)
            d += step * v
            Kd += step * Kv
            r = r - step * Av
            Kr = self._times(K, r)
            previous, residual = residual, np.vdot(r, Kr)
            if residual <= target:
                break
            v, Kv = r + residual / previous * v, Kr + residual / previous * Kv
        return d, Kd, intercept_step(Kd)
