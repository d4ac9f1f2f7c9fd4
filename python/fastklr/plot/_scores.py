"""Pictures of how well a model does."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.calibration import CalibrationDisplay
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.utils.validation import check_consistent_length, column_or_1d

from fastklr._models.model import Link
from fastklr.plot._common import (
    axes_for,
    class_colours,
    final_step,
    has_steps,
    safe_text,
    with_legend,
)

_GRID_POINTS = 200
_MOST_ANNOTATED = 30
_MOST_TICKS = 60


def platt_sigmoid(model: Any, X: Any, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw Platt's sigmoid over an SVM's scores, with the shares that it should match.

    Parameters
    ----------
    model : SVC or pipeline
        Fitted on two classes with ``probability=True``.
    X : array-like of shape (n_samples, n_features)
        Best held out from the fit: the scores of training rows crowd at the margins.
    y : array-like of shape (n_samples,)
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    final = final_step(model)
    fitted = getattr(final, "_model", None)
    if fitted is None or fitted.link != Link.PAIRS or fitted.calibration.size != 2:
        raise ValueError("Platt's sigmoid needs an SVC of two classes with probability=True.")
    check_consistent_length(X, y)
    scores = final.raw_decision_function(model[:-1].transform(X) if has_steps(model) else X)
    positive, ax = column_or_1d(y) == final.classes_[1], axes_for(ax)
    for height, (name, colour) in enumerate(zip(final.classes_, class_colours(2), strict=True)):
        own = scores[positive == height]
        heights = np.full(len(own), height)
        ax.plot(own, heights, "|", color=colour, alpha=0.5, markersize=12, label=safe_text(name))
    bins = np.array_split(np.argsort(scores), min(max(len(scores) // 20, 1), 15))
    means, shares = ([values[rows].mean() for rows in bins] for values in (scores, positive))
    ax.plot(means, shares, "o", color="0.3", label="observed share")
    (slope,), (offset,) = fitted.calibration
    line = np.linspace(min(scores.min(), -1), max(scores.max(), 1), _GRID_POINTS)
    name = f"Platt: θ({-slope:.2f} f {'−' if offset < 0 else '+'} {abs(offset):.2f})"
    ax.plot(line, expit(offset - slope * line), color="black", label=name)
    ax.plot(line, expit(line), color="0.5", linestyle="dashed", label="unscaled: θ(f)")
    ax.set(xlabel="SVM score f", ylabel=f"probability of {safe_text(final.classes_[1])}")
    return with_legend(ax, (0.02, 0.58))


def reliability(
    outcomes: ArrayLike,
    probabilities: ArrayLike,
    event: str = "the event",
    *,
    label: str = "Model",
    ax: Axes | None = None,
) -> Axes:
    """Draw how often an event happened against the probability that it was given.

    Parameters
    ----------
    outcomes : array-like of bool, of shape (n_samples,)
        Such as ``y == model.classes_[1]``.
    probabilities : array-like of shape (n_samples,)
    event : str, default="the event"
        Its name on the axes.
    label : str, default="Model"
        For the legend, when several models share the axes.
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    happened, ax = column_or_1d(outcomes), axes_for(ax)
    bins = min(max(len(happened) // 30, 3), 12)
    CalibrationDisplay.from_predictions(
        happened, probabilities, n_bins=bins, strategy="quantile", name=label, ax=ax
    )
    ax.set(
        xlabel=f"probability of {safe_text(event)}", ylabel="observed share", title="Reliability"
    )
    return with_legend(ax, "upper left")


def confusion_matrix(counts: ArrayLike, labels: Sequence[Any], *, ax: Axes | None = None) -> Axes:
    """Draw a confusion matrix.

    Parameters
    ----------
    counts : array-like of shape (n_classes, n_classes)
        A row for each true class, and a column for each predicted one.
    labels : sequence of shape (n_classes,)
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    ax, names = axes_for(ax), [safe_text(label) for label in labels]
    annotated = len(names) <= _MOST_ANNOTATED
    ConfusionMatrixDisplay(np.asarray(counts), display_labels=names).plot(
        ax=ax,
        cmap="Blues",
        colorbar=not annotated,
        include_values=annotated,
        values_format=".0f",
        text_kw={"fontsize": 10 if len(names) <= 12 else 7},
        xticks_rotation="vertical" if len(names) * max(map(len, names)) > 40 else "horizontal",
    )
    if len(names) > _MOST_TICKS:
        ax.set(xticks=[], yticks=[])
    ax.set_title("Confusion matrix")
    return ax
