"""Pictures of models and their fits. Each function draws on `ax`, or on new axes, and returns it.

They need matplotlib: ``pip install "fastklr[plot]"``.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.calibration import CalibrationDisplay
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from fastklr._arrays import Floats, to_dense
from fastklr._models.model import Link

try:
    from matplotlib import colormaps
    from matplotlib.axes import Axes
    from matplotlib.colors import LinearSegmentedColormap, ListedColormap
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError('Plots need matplotlib: pip install "fastklr[plot]"') from error

__all__ = [
    "confusion_matrix",
    "convergence",
    "decision_boundary",
    "losses",
    "platt_sigmoid",
    "probability_contours",
    "reliability",
    "search_heatmap",
]

_GRID_POINTS = 200
_MOST_ANNOTATED = 30
_MOST_TICKS = 60
_MOST_IN_LEGEND = 12


def decision_boundary(model: Any, X: Any, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw a classifier's regions and boundary, and an SVM's margins and support vectors.

    Parameters
    ----------
    model : classifier or pipeline
        Fitted on two features. Margins are drawn for two classes. They are the SVM's own, even
        where Platt's model has moved the boundary.
    X : array-like of shape (n_samples, 2)
        The rows to show. Support vectors are marked if these are as many as the training rows.
    y : array-like of shape (n_samples,)
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    plane = _Plane(model, X, y, ax)
    final, ax = plane.final, plane.ax
    regions = np.searchsorted(final.classes_, model.predict(plane.grid))
    colours = ListedColormap(_colours(len(final.classes_)))
    plane.show(regions, "pcolormesh", cmap=colours, vmin=-0.5, vmax=colours.N - 0.5, alpha=0.15)
    plane.scatter()
    if len(final.classes_) == 2:
        plane.line(model.decision_function(plane.grid), [0], "boundary", "solid")
        if hasattr(final, "raw_decision_function") or type(final).__name__.startswith("LinearSVC"):
            inner = model[:-1].transform(plane.grid) if plane.has_steps else plane.grid
            score = getattr(final, "raw_decision_function", final.decision_function)
            plane.line(score(inner), [-1, 1], "margins", "dashed")
    if hasattr(final, "free_support_") and final.shape_fit_[0] == len(plane.points):
        for rows, marker, label in (
            (final.free_support_, "o", "free support vectors"),
            (final.bounded_support_, "s", "bounded support vectors"),
        ):
            if len(rows):
                edge, width = ("black", 1.4) if marker == "o" else ("0.35", 0.7)
                style = {"facecolors": "none", "edgecolors": edge, "linewidths": width}
                ax.scatter(*plane.points[rows].T, s=75, marker=marker, label=label, **style)
    return _with_legend(ax)


def probability_contours(model: Any, X: Any, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw the probability of the second class or, among more, of the likeliest one.

    Parameters
    ----------
    model : classifier or pipeline
        Fitted on two features, and with ``predict_proba``.
    X : array-like of shape (n_samples, 2)
    y : array-like of shape (n_samples,)
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    if not hasattr(model, "predict_proba"):
        raise ValueError("The model gives no probabilities. For an SVC, set probability=True.")
    plane = _Plane(model, X, y, ax)
    probabilities = model.predict_proba(plane.grid)
    colours, levels = _colours(probabilities.shape[1]), np.linspace(0, 1, 11)
    if len(colours) == 2:
        shown, lines = probabilities[:, 1], [0.1, 0.25, 0.5, 0.75, 0.9]
        shades = LinearSegmentedColormap.from_list("", [colours[0], "white", colours[1]])
        plane.show(shown, "contourf", cmap=shades, levels=levels, alpha=0.45)
    else:
        shown, lines, likeliest = (
            probabilities.max(axis=1),
            [0.5, 0.75, 0.9],
            probabilities.argmax(1),
        )
        for position in np.unique(likeliest):
            shades = LinearSegmentedColormap.from_list("", ["white", colours[position]])
            own = np.ma.masked_where(likeliest != position, np.minimum(shown, 1))
            plane.show(own, "contourf", cmap=shades, levels=levels, alpha=0.45)
    plane.ax.clabel(plane.show(shown, "contour", levels=lines, colors="0.2", linewidths=0.7))
    plane.scatter()
    return _with_legend(plane.ax)


def search_heatmap(search: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the cross-validated score over C and gamma, with a star on the best.

    Parameters
    ----------
    search : estimator
        A fitted `SVCCV`, `KernelLogisticRegressionCV` or other search with ``cv_results_``.
        Points that it did not try stay blank; without gamma there is a single row.
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    results = _attribute(search, "cv_results_", "a search, such as SVCCV")
    scores = np.asarray(results["mean_test_score"], np.float64)
    (Cs, columns), (gammas, rows) = (_search_axis(results, name) for name in ("C", "gamma"))
    if Cs == [""] or np.isnan(scores).all():
        raise ValueError("The search has no scores for values of C.")
    grid = np.full((len(gammas), len(Cs)), np.nan)
    np.fmax.at(grid, (rows, columns), scores)
    ax = _axes(ax)
    # Hopeless corners would leave a single colour for all the settings that matter.
    floor = float(np.nanquantile(grid, 0.25))
    image = ax.imshow(grid, origin="lower", aspect="auto", vmin=floor)
    extend = "min" if np.nanmin(grid) < floor else "neither"
    ax.figure.colorbar(image, ax=ax, label="cross-validated score", extend=extend)
    best = getattr(_final(search), "best_index_", np.nanargmax(scores))
    ax.plot(columns[best], rows[best], "*", markersize=15, color="white", markeredgecolor="black")
    ax.set_xticks(range(len(Cs)), Cs, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(gammas)), gammas)
    ax.set(xlabel="C", ylabel="gamma" if gammas != [""] else "")
    return ax


def convergence(model: Any, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the gap after each step of a fit, and the tolerance.

    Parameters
    ----------
    model : estimator or pipeline
        Fitted, with ``gap_history_``.
    label : str, default=None
        For the legend, when several fits share the axes; by default the class's name.
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    gaps = np.asarray(_attribute(model, "gap_history_", "a model that records its gap"), np.float64)
    final, ax = _final(model), _axes(ax)
    shown = np.maximum(gaps, np.finfo(np.float64).eps)  # a logarithmic axis has no 0
    marker = "o" if len(gaps) <= 60 else ""
    (line,) = ax.semilogy(shown, marker=marker, markersize=4, label=label or type(final).__name__)
    ax.axhline(final.tol, color=line.get_color(), linestyle="dotted", label=f"tol = {final.tol:g}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    by_smo = hasattr(final, "n_support_")
    ax.set(
        xlabel="round" if by_smo else "step",
        ylabel="largest KKT violation" if by_smo else "relative duality gap",
    )
    return _with_legend(ax)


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
    final = _final(model)
    fitted = getattr(final, "_model", None)
    if fitted is None or fitted.link != Link.PAIRS or fitted.calibration.size != 2:
        raise ValueError("Platt's sigmoid needs an SVC of two classes with probability=True.")
    check_consistent_length(X, y)
    scores = final.raw_decision_function(model[:-1].transform(X) if _has_steps(model) else X)
    positive, ax = column_or_1d(y) == final.classes_[1], _axes(ax)
    for height, (name, colour) in enumerate(zip(final.classes_, _colours(2), strict=True)):
        own = scores[positive == height]
        heights = np.full(len(own), height)
        ax.plot(own, heights, "|", color=colour, alpha=0.5, markersize=12, label=_text(name))
    bins = np.array_split(np.argsort(scores), min(max(len(scores) // 20, 1), 15))
    means, shares = ([values[rows].mean() for rows in bins] for values in (scores, positive))
    ax.plot(means, shares, "o", color="0.3", label="observed share")
    (slope,), (offset,) = fitted.calibration
    line = np.linspace(min(scores.min(), -1), max(scores.max(), 1), _GRID_POINTS)
    name = f"Platt: θ({-slope:.2f} f {'−' if offset < 0 else '+'} {abs(offset):.2f})"
    ax.plot(line, expit(offset - slope * line), color="black", label=name)
    ax.plot(line, expit(line), color="0.5", linestyle="dashed", label="unscaled: θ(f)")
    ax.set(xlabel="SVM score f", ylabel=f"probability of {_text(final.classes_[1])}")
    return _with_legend(ax, "center left")


def losses(*, ax: Axes | None = None) -> Axes:
    """Draw the 0/1 loss with two convex bounds on it: the hinge and the scaled logistic loss.

    Parameters
    ----------
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    ax, margins = _axes(ax), np.linspace(-3, 3, 301)
    ax.plot([-3, 0, 0, 3], [1, 1, 0, 0], color="black", label="0/1")
    ax.plot(margins, np.maximum(1 - margins, 0), label="hinge: max(0, 1 − m)")
    ax.plot(margins, np.logaddexp(0, -margins) / np.log(2), label="logistic: log₂(1 + exp(−m))")
    ax.set(xlabel="margin m = y·f(x)", ylabel="loss")
    return _with_legend(ax)


def reliability(
    outcomes: ArrayLike,
    probabilities: ArrayLike,
    event: str = "the event",
    *,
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
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    outcomes, ax = column_or_1d(outcomes), _axes(ax)
    bins = min(max(len(outcomes) // 30, 3), 12)
    CalibrationDisplay.from_predictions(
        outcomes, probabilities, n_bins=bins, strategy="quantile", name="Model", ax=ax
    )
    ax.set(xlabel=f"probability of {_text(event)}", ylabel="observed share", title="Reliability")
    ax.set_box_aspect(1)
    return ax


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
    ax, names = _axes(ax), [_text(label) for label in labels]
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


class _Plane:
    """The rows of a model with two features, and a grid around them in the same type."""

    def __init__(self, model: Any, X: Any, y: ArrayLike, ax: Axes | None) -> None:
        self.final, self.has_steps = _final(model), _has_steps(model)
        _attribute(model, "classes_", "a classifier")
        self.points, self.labels = to_dense(X), column_or_1d(y)
        if self.points.ndim != 2 or self.points.shape[1] != 2:
            raise ValueError(
                f"A picture needs X with 2 features, not of shape {self.points.shape}."
            )
        check_consistent_length(self.points, self.labels)
        self.names = [_text(name) for name in getattr(X, "columns", ("x₁", "x₂"))]
        low, high = self.points.min(axis=0), self.points.max(axis=0)
        rim = np.where(high > low, 0.1 * (high - low), 1.0)
        self.mesh = np.meshgrid(*np.linspace(low - rim, high + rim, _GRID_POINTS).T)
        self.grid: Any = np.column_stack([axis.ravel() for axis in self.mesh])
        if hasattr(X, "columns"):
            self.grid = type(X)(dict(zip(X.columns, self.grid.T, strict=True)))
        self.ax = _axes(ax)

    def show(self, values: Any, method: str, **style: Any) -> Any:
        surface = getattr(self.ax, method)(*self.mesh, values.reshape(self.mesh[0].shape), **style)
        self.ax.set(xlabel=self.names[0], ylabel=self.names[1])
        return surface

    def line(self, values: Floats, levels: list[int], label: str, style: str) -> None:
        self.show(values, "contour", levels=levels, colors="black", linestyles=style, linewidths=1)
        self.ax.plot([], [], color="black", linestyle=style, linewidth=1, label=label)

    def scatter(self) -> None:
        classes = self.final.classes_
        for name, colour in zip(classes, _colours(len(classes)), strict=True):
            label = _text(name) if len(classes) <= _MOST_IN_LEGEND else None
            self.ax.scatter(*self.points[self.labels == name].T, s=14, color=colour, label=label)


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _with_legend(ax: Axes, place: Any = "best") -> Axes:
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc=place, fontsize="small")
    return ax


def _colours(count: int) -> list[Any]:
    return [colormaps["tab10" if count <= 10 else "tab20"](n % 20) for n in range(count)]


def _text(value: Any) -> str:
    """A user's text, safe from matplotlib: $ starts mathematics, and _ hides a legend's entry."""
    text = "".join(each if each.isprintable() else " " for each in str(value))
    text = text if len(text) <= 30 else text[:29] + "…"
    return " " * text.startswith("_") + text.replace("$", r"\$")


def _has_steps(model: Any) -> bool:
    return isinstance(model, Pipeline) and len(model) > 1


def _final(model: Any) -> Any:
    final = model[-1] if isinstance(model, Pipeline) else model
    check_is_fitted(final)
    return final


def _attribute(model: Any, name: str, needed: str) -> Any:
    final = _final(model)
    if not hasattr(final, name):
        raise ValueError(f"This picture needs {needed}, but {type(final).__name__} has no {name}.")
    return getattr(final, name)


def _search_axis(results: dict[str, Any], name: str) -> tuple[list[str], list[int]]:
    """The tick labels of a parameter, and each result's position among them."""
    key = next((key for key in results if key == f"param_{name}" or key.endswith(f"__{name}")), "")
    values = (
        np.ma.asarray(results[key]).tolist() if key else [None] * len(results["mean_test_score"])
    )
    values = ["" if value is None else value for value in values]
    ticks = sorted(set(values), key=lambda value: (isinstance(value, str), value))
    texts = [value if isinstance(value, str) else f"{value:.3g}" for value in ticks]
    return texts, [ticks.index(value) for value in values]
