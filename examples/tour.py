"""A tour from the perceptron to kernel logistic regression, in eight steps.

Each step prints what it finds and, if matplotlib is installed, draws a picture.
"""

import argparse
import tempfile
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.datasets import make_blobs, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel

from fastklr import SVC, KernelLogisticRegression, LogisticRegression, Perceptron

CAN_DRAW = find_spec("matplotlib") is not None
if CAN_DRAW:
    from matplotlib.figure import Figure

    from fastklr import plot


def signed(data: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Labels of -1 and +1, so that y·f(x) is a row's margin."""
    return data[0], 2 * data[1] - 1


CENTRES = [(-1.5, -1), (1.5, 1)]
APART = signed(make_blobs(60, centers=CENTRES, cluster_std=0.65, random_state=3))
MIXED = signed(make_blobs(100, centers=CENTRES, cluster_std=1.4, random_state=3))
MOONS = signed(make_moons(300, noise=0.22, random_state=0))
NEW_MOONS = signed(make_moons(5000, noise=0.22, random_state=1))
GAMMA = 1.0


class Panels:
    """Called with titles, it returns axes for them: none, without matplotlib."""

    def __init__(self) -> None:
        self.figure: Figure | None = None

    def __call__(self, *titles: str) -> list[Any]:
        if not CAN_DRAW:
            return []
        self.figure = Figure(figsize=(5.5 * len(titles), 4.6), layout="constrained")
        return [
            self.figure.add_subplot(1, len(titles), place, title=title)
            for place, title in enumerate(titles, 1)
        ]


def say(text: str) -> None:
    print(fill(text, 96, initial_indent="   ", subsequent_indent="   "))


def narrowest_margin(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    return (y * model.decision_function(X)).min() / np.linalg.norm(model.coef_)


def perceptron_and_hard_margin(panels: Panels) -> None:
    """The perceptron, and the hard margin"""
    perceptron = Perceptron(tol=None).fit(*APART)
    svm = SVC(kernel="linear", C=np.inf).fit(*APART)
    say(
        "The perceptron stops at the first line that parts the classes; the nearest row is "
        f"{narrowest_margin(perceptron, *APART):.2f} from it. The hard-margin SVM finds the line "
        f"farthest from all rows, {narrowest_margin(svm, *APART):.2f}, and only "
        f"{len(svm.support_)} of {len(APART[1])} rows, its support vectors, hold it in place."
    )
    if axes := panels("Perceptron", "Hard-margin SVM"):
        plot.decision_boundary(perceptron, *APART, ax=axes[0])
        plot.decision_boundary(svm, *APART, ax=axes[1])


def soft_margin(panels: Panels) -> None:
    """The soft margin"""
    say("When classes overlap, rows may cross the margin, at a price C for each unit of slack.")
    models = [SVC(kernel="linear", C=C).fit(*MIXED) for C in (0.02, 10)]
    for svm in models:
        say(
            f"C = {svm.C}: the margin is {svm.margin_width_:.2f} wide, with "
            f"{len(svm.free_support_)} free support vectors on it and "
            f"{len(svm.bounded_support_)} bounded ones past it."
        )
    for svm, ax in zip(models, panels(*(f"C = {svm.C}" for svm in models)), strict=False):
        plot.decision_boundary(svm, *MIXED, ax=ax)


def regularised_model(panels: Panels) -> None:
    """The SVM as a regularised model"""
    X, y = MIXED
    svm = SVC(kernel="linear", C=1, tol=1e-8).fit(X, y)
    hinge = np.maximum(0, 1 - y * svm.decision_function(X))
    primal = (svm.coef_**2).sum() / 2 + svm.C * hinge.sum()
    say(
        "A row's slack is its hinge loss max(0, 1 - y*f), so the SVM minimises |w|^2/2 + C * (sum "
        f"of hinge losses), without constraints. That sum is {primal:.5f} here, and the dual "
        f"solver's optimum is {svm.objective_:.5f}. The hinge and the scaled logistic loss are "
        "both convex bounds on the 0/1 loss, and much alike."
    )
    if axes := panels("Three losses"):
        plot.losses(ax=axes[0])


def logistic_regression(panels: Panels) -> None:
    """Logistic regression"""
    svm, logistic = SVC(kernel="linear", C=1).fit(*MIXED), LogisticRegression(C=1).fit(*MIXED)
    directions = [model.coef_[0] / np.linalg.norm(model.coef_) for model in (svm, logistic)]
    angle = np.degrees(np.arccos(min(directions[0] @ directions[1], 1)))
    say(
        f"With the logistic loss in place of the hinge, the line turns by {angle:.1f} degrees "
        "only, and the score becomes a log-odds: the model gives probabilities."
    )
    if axes := panels("Soft-margin SVM", "Logistic regression"):
        plot.decision_boundary(svm, *MIXED, ax=axes[0])
        plot.probability_contours(logistic, *MIXED, ax=axes[1])


def logistic_from(start: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Logistic regression with C = 1 from the given weights, whose last is the intercept."""

    def objective(w: np.ndarray) -> float:
        return w[:-1] @ w[:-1] / 2 + np.logaddexp(0, -y * (X @ w[:-1] + w[-1])).sum()

    return minimize(objective, start).x


def platt_scaling(panels: Panels) -> None:
    """Probabilities from an SVM: Platt's model against two shortcuts"""
    X_new, y_new = NEW_MOONS
    svm = SVC(gamma=GAMMA, probability=True).fit(*MOONS)
    line = SVC(kernel="linear").fit(*MOONS)
    warm = logistic_from(np.append(line.coef_, line.intercept_), *MOONS)
    cold = logistic_from(np.zeros(3), *MOONS)
    forecasts = {
        "the raw score through a sigmoid": expit(svm.raw_decision_function(X_new)),
        "logistic regression, SVM as start": expit(X_new @ warm[:-1] + warm[-1]),
        "Platt's model": svm.predict_proba(X_new)[:, 1],
    }
    for name, probabilities in forecasts.items():
        say(f"{name:35} log loss on new rows {log_loss(y_new, probabilities):.3f}")
    say(
        "The first shortcut keeps the SVM's boundary, but nothing has made its score a log-odds. "
        "The second keeps nothing of the SVM: the problem is convex, so a start from 0 ends at "
        f"the same weights (to {np.abs(warm - cold).max():.0e}), and a kernel's w cannot even be "
        "handed over. Platt's model keeps the kernel SVM's score f, and fits only A and B in "
        "sigmoid(A*f + B), on held-out folds."
    )
    if axes := panels("Platt's sigmoid", "Reliability"):
        plot.platt_sigmoid(svm, X_new, y_new, ax=axes[0])
        for name, probabilities in forecasts.items():
            plot.reliability(y_new == 1, probabilities, "class 1", label=name, ax=axes[1])


def kernel_logistic_regression(panels: Panels) -> None:
    """Kernel logistic regression"""
    X_new, y_new = NEW_MOONS
    klr = KernelLogisticRegression(C=10, gamma=GAMMA).fit(*MOONS)
    say(
        "The best w of any L2-regularised linear model is a sum over the rows, so logistic "
        "regression can use a kernel too: f(x) = sum of beta_j * K(x_j, x) + b. It needs no second "
        f"stage, and its log loss on new rows is {log_loss(y_new, klr.predict_proba(X_new)):.3f}."
    )
    if axes := panels("Probability of class 1", "Convergence"):
        plot.probability_contours(klr, *MOONS, ax=axes[0])
        plot.convergence(klr, ax=axes[1])


def sparse_and_dense(panels: Panels) -> None:
    """The SVM's alpha is sparse, and KLR's beta is dense"""
    X, y = MOONS
    models = SVC(C=10, gamma=GAMMA).fit(X, y), KernelLogisticRegression(C=10, gamma=GAMMA).fit(X, y)
    alphas, betas = (np.count_nonzero(model.dual_coef_) for model in models)
    say(
        "A row's coefficient is C times the slope of its loss. The hinge is flat past the margin, "
        f"and the logistic loss nowhere: of {len(y)} rows, {alphas} have an alpha and {betas} "
        "a beta. So the SVM is the quicker to predict with; n_components thins KLR."
    )
    for model, ax in zip(models, panels("SVM: |α|", "KLR: |β|"), strict=False):
        sizes = np.zeros(len(y))
        sizes[model.support_] = np.abs(model.dual_coef_[0])
        ax.scatter(y * model.decision_function(X), sizes, s=12)
        ax.set(xlabel="margin y·f(x)", ylabel="size of the row's coefficient")


def descend(K: np.ndarray, y: np.ndarray, C: float, passes: int) -> Iterator[np.ndarray]:
    """Gradient descent on w, with the step 1 / largest curvature. Yields β after each pass."""
    beta, step = np.zeros(len(y)), 1 / (1 + C * np.linalg.eigvalsh(K)[-1] / 4)
    for _ in range(passes):
        beta = beta - step * (beta - C * y * expit(-y * (K @ beta)))
        yield beta


def descend_by_rows(K: np.ndarray, y: np.ndarray, C: float, passes: int) -> Iterator[np.ndarray]:
    """Stochastic gradient descent on w, with steps of about 1/t. Yields β after each pass."""
    beta, random, count = np.zeros(len(y)), np.random.default_rng(0), len(y)
    t = C * count / 4  # so that the first step is 1 / a row's largest curvature
    for _ in range(passes):
        for row in random.permutation(count):
            t += 1
            pull = count * C * y[row] * expit(-y[row] * (K[row] @ beta))
            beta = beta * (1 - 1 / t)
            beta[row] += pull / t
        yield beta


def solvers(panels: Panels) -> None:
    """Newton's method against gradient descent, on the KLR objective"""
    (X, y), C, passes = MOONS, 100.0, 200
    K = rbf_kernel(X, gamma=GAMMA)

    def klr(**options: Any) -> KernelLogisticRegression:
        return KernelLogisticRegression(C, gamma=GAMMA, fit_intercept=False, **options).fit(X, y)

    def excess(beta: np.ndarray) -> float:
        scores = K @ beta
        return (beta @ scores / 2 + C * np.logaddexp(0, -y * scores).sum()) / optimum - 1

    optimum = klr(tol=1e-12).objective_
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        stopped = [klr(max_iter=steps) for steps in range(1, klr().n_iter_ + 1)]
    paths = {
        "Newton (fastklr)": [(fit.n_passes_, excess(fit.dual_coef_[0])) for fit in stopped],
        "gradient descent": list(enumerate(map(excess, descend(K, y, C, passes)), 1)),
        "stochastic descent": list(enumerate(map(excess, descend_by_rows(K, y, C, passes)), 1)),
    }
    for name, path in paths.items():
        say(f"{name:20} {path[-1][1]:7.0e} above the optimum after {path[-1][0]:3.0f} passes")
    say(
        "A pass uses each kernel value once. Newton's method pays a low-rank factorisation on top "
        "of its passes, and gets for it what the two descents lack: the curvature."
    )
    for ax in panels("Distance from the optimum"):
        for name, path in paths.items():
            ax.semilogy(*np.transpose(path), marker="o" * (len(path) < passes), label=name)
        ax.set(xlabel="passes over the kernel matrix", ylabel="objective / optimum − 1")
        ax.legend()


STEPS = (
    perceptron_and_hard_margin,
    soft_margin,
    regularised_model,
    logistic_regression,
    platt_scaling,
    kernel_logistic_regression,
    sparse_and_dense,
    solvers,
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="for the pictures (default: a temporary one)")
    folder = parser.parse_args().folder
    if CAN_DRAW:
        folder = Path(folder or tempfile.mkdtemp(prefix="fastklr-tour-"))
        folder.mkdir(parents=True, exist_ok=True)
    for number, step in enumerate(STEPS, 1):
        print(f"{number}. {step.__doc__}")
        step(panels := Panels())
        if panels.figure:
            panels.figure.savefig(folder / f"{number}-{step.__name__.replace('_', '-')}.png")
        print()
    print(f"The pictures are in {folder}" if CAN_DRAW else 'For pictures: pip install ".[plot]"')


if __name__ == "__main__":
    main()
