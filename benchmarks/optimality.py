"""Optimality of fitted kernel models, recomputed in float64 outside the solver.

Needs only NumPy and SciPy. Kernels are evaluated in tiles, so nothing takes rows² memory.
Coefficients are in scikit-learn's layout, with classes in the order of ``np.unique(y)``.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse, special

Matrix = np.ndarray | sparse.spmatrix | sparse.sparray
Kernel = Callable[[Matrix, Matrix], np.ndarray]

_TILE = 1024
_NARROW = 4  # Dense data with so few columns is searched for repeated rows.
_AT_BOUND = 1 - 2e-7  # A float32 solver stores C rounded.


class SvcOptimality(NamedTuple):
    """How far a dual solution is from optimal."""

    kkt_violation: float  # LIBSVM's stopping measure, the worst over class pairs
    objective: float  # ½ αᵀQα − Σα, summed over class pairs
    infeasibility: float  # the largest breach of 0 ≤ α ≤ C or yᵀα = 0


class KlrOptimality(NamedTuple):
    """The primal objective, and a bound on its relative distance from the optimum."""

    objective: float
    gap: float


def rbf(gamma: float) -> Kernel:
    """Return the kernel exp(−gamma·‖a − b‖²) for dense or sparse rows."""

    def kernel(A: Matrix, B: Matrix) -> np.ndarray:
        if sparse.issparse(A):
            tile = ((2 * gamma * A) @ B.T).toarray()
            tile -= gamma * np.asarray(A.multiply(A).sum(axis=1)).reshape(-1, 1)
            tile -= gamma * np.asarray(B.multiply(B).sum(axis=1)).reshape(1, -1)
        else:
            A, B = A - B[0], B - B[0]  # Limits cancellation far from the origin.
            tile = (2 * gamma * A) @ B.T
            tile -= gamma * np.einsum("ij,ij->i", A, A)[:, None]
            tile -= gamma * np.einsum("ij,ij->i", B, B)
        return np.exp(tile, out=tile)

    return kernel


def kernel_product(kernel: Kernel, A: Matrix, B: Matrix, V: np.ndarray) -> np.ndarray:
    """Return K(A, B) @ V for a two-dimensional V. Repeated narrow rows are evaluated once."""
    A, a_rows = _distinct_rows(A)
    B, b_rows = _distinct_rows(B)
    merged = np.zeros((B.shape[0], V.shape[1]))
    np.add.at(merged, b_rows, V)
    product = np.zeros((A.shape[0], V.shape[1]))
    for j in range(0, B.shape[0], _TILE):
        columns, weights = B[j : j + _TILE], merged[j : j + _TILE]
        for i in range(0, A.shape[0], _TILE):
            product[i : i + _TILE] += kernel(A[i : i + _TILE], columns) @ weights
    return product[a_rows]


def svc_optimality(
    X: Matrix,
    y: np.ndarray,
    support: np.ndarray,
    dual_coef: Matrix,
    *,
    C: float,
    kernel: Kernel,
    sample_weight: np.ndarray | None = None,
) -> SvcOptimality:
    """Check a one-vs-one SVC from its ``support_`` and ``dual_coef_``."""
    X, labels, upper = _problem(X, y, C, sample_weight)
    n_classes = labels.max() + 1
    support, coef = np.asarray(support), _dense(dual_coef)

    # alpha[i, c] and margin[i, c] belong to row i in the pair of its own class and class c.
    slot, own = np.arange(n_classes - 1), labels[support, None]
    sign = np.where(slot >= own, 1.0, -1.0) * (-1 if n_classes == 2 else 1)
    alpha = np.zeros((len(labels), n_classes))
    alpha[support[:, None], slot + (slot >= own)] = sign * coef.T
    margin = np.zeros_like(alpha)
    for c in range(n_classes):
        vectors, inside = support[labels[support] == c], labels == c
        pull = kernel_product(kernel, X, X[vectors], alpha[vectors])
        margin[inside] += pull[inside]
        margin[~inside, c] -= pull[~inside, labels[~inside]]

    def class_maxima(values: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        masked = np.where(allowed, values, -np.inf)
        return np.array([masked[labels == c].max(axis=0) for c in range(n_classes)])

    rise = class_maxima(1 - margin, alpha < _AT_BOUND * upper[:, None])
    fall = class_maxima(margin - 1, alpha > 0)
    steepest = np.maximum(rise, fall.T)
    violation = (steepest + steepest.T)[np.triu_indices(n_classes, 1)].max()
    totals = _class_sums(alpha, labels)
    breach = max(np.abs(totals - totals.T).max(), -alpha.min(), (alpha - upper[:, None]).max())
    objective = np.vdot(alpha, margin / 2 - 1)
    return SvcOptimality(max(float(violation), 0.0), float(objective), float(breach))


def dual_objective(
    X: Matrix,
    support: np.ndarray,
    dual_coef: Matrix,
    *,
    kernel: Kernel,
    targets: np.ndarray | None = None,
    epsilon: float = 0.0,
    total: float | None = None,
) -> float:
    """Return ½ βᵀKβ + ε‖β‖₁ − targetsᵀβ, the dual of ν-SVC, one-class SVM and both regressions.

    ν-SVC stores β rescaled to a margin of 1. ``total``, the ‖β‖₁ of its problem, undoes that.
    """
    beta, vectors = _dense(dual_coef).reshape(-1, 1), X[support]
    if total is not None:
        beta = beta * (total / np.abs(beta).sum())
    value = np.vdot(beta, kernel_product(kernel, vectors, vectors, beta)) / 2
    if targets is not None:
        value += epsilon * np.abs(beta).sum() - np.vdot(beta, targets[support])
    return float(value)


def klr_optimality(
    X: Matrix,
    y: np.ndarray,
    support: np.ndarray,
    dual_coef: Matrix,
    intercept: np.ndarray,
    *,
    C: float,
    kernel: Kernel,
    sample_weight: np.ndarray | None = None,
    fit_intercept: bool = True,
    restricted: bool = False,
) -> KlrOptimality:
    """Check a kernel logistic regression; ``restricted`` confines it to the support rows.

    For any dual-feasible α, P(β, b) − D(α) is ½‖w(β) − w(α)‖² plus each row's weighted
    Kullback-Leibler divergence between the probabilities that α and the model imply. The exact
    problem takes the better of α = −C·loss′(f) and α = β clipped into the feasible box. The
    restricted one uses the first, and its distance term is the gradient's norm under K_mm⁻¹.
    """
    X, labels, cost = _problem(X, y, C, sample_weight)
    support, coef = np.asarray(support), _dense(dual_coef).T
    rows, centres, n_outputs = np.arange(len(labels)), X[support], coef.shape[1]

    def all_classes(outputs: np.ndarray) -> np.ndarray:
        return np.hstack([np.zeros_like(outputs), outputs]) if n_outputs == 1 else outputs

    scores = kernel_product(kernel, X, centres, coef)
    log_p = special.log_softmax(all_classes(scores + intercept), axis=1)
    objective = np.vdot(coef, scores[support]) / 2 - cost @ log_p[rows, labels]

    def dual_point(mass: np.ndarray) -> tuple[np.ndarray, float]:
        """Return α and its divergence, from the mass that each row gives to other classes."""
        mass = _feasible(mass, labels, cost, fit_intercept)
        alpha, total = -mass, mass.sum(axis=1)
        alpha[rows, labels] = total
        mass[rows, labels] = np.maximum(cost - total, 0)
        implied = mass / np.where(cost > 0, cost, 1)[:, None]
        return alpha[:, -n_outputs:], special.xlogy(mass, implied).sum() - np.vdot(mass, log_p)

    alpha, divergence = dual_point(cost[:, None] * np.exp(log_p))
    if restricted:
        gradient = scores[support] - kernel_product(kernel, centres, X, alpha)
        gap = np.vdot(gradient, linalg.pinvh(kernel(centres, centres)) @ gradient) / 2 + divergence
    else:
        beta = np.zeros_like(alpha)
        np.add.at(beta, support, coef)
        clipped, clipped_divergence = dual_point(
            np.hstack([beta, -beta]) if n_outputs == 1 else -beta
        )
        steps = np.hstack([beta - alpha, beta - clipped])
        squares = (steps * kernel_product(kernel, X, X, steps)).sum(axis=0)
        gap = (squares.reshape(2, -1).sum(axis=1) / 2 + [divergence, clipped_divergence]).min()
    return KlrOptimality(float(objective), max(float(gap / objective), 0.0))


def _feasible(mass: np.ndarray, labels: np.ndarray, cost: np.ndarray, balance: bool) -> np.ndarray:
    """Shrink the mass given to other classes until it is dual feasible.

    No row may give more than its cost. With an intercept, each class must also receive what it
    gives, which one factor for each class achieves: a stationary vector of the flows.
    """
    mass = np.maximum(mass, 0)
    mass[np.arange(len(labels)), labels] = 0
    total = mass.sum(axis=1)
    mass *= np.divide(cost, total, out=np.ones_like(total), where=total > cost)[:, None]
    if balance:
        flow = _class_sums(mass, labels)
        stationary = linalg.null_space(np.diag(flow.sum(axis=1)) - flow.T, rcond=1e-13)
        factor = np.maximum(stationary @ stationary.sum(axis=0), 0)
        mass *= factor[labels, None] / factor.max()
    return mass


def _problem(
    X: Matrix, y: np.ndarray, C: float, sample_weight: np.ndarray | None
) -> tuple[Matrix, np.ndarray, np.ndarray]:
    """Return float64 rows, class indices and each row's C."""
    X = sparse.csr_matrix(X, dtype=float) if sparse.issparse(X) else np.asarray(X, dtype=float)
    weight = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    return X, np.unique(y, return_inverse=True)[1], np.where(weight > 0, C, 0.0) * weight


def _class_sums(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.array([values[labels == c].sum(axis=0) for c in range(values.shape[1])])


def _dense(values: Matrix) -> np.ndarray:
    return np.asarray(values.toarray() if sparse.issparse(values) else values, dtype=float)


def _distinct_rows(X: Matrix) -> tuple[Matrix, np.ndarray]:
    if sparse.issparse(X) or X.shape[1] > _NARROW:
        return X, np.arange(X.shape[0])
    distinct, inverse = np.unique(X, axis=0, return_inverse=True)
    return distinct, inverse.ravel()
