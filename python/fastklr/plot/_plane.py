"""Pictures of a classifier on two features."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_consistent_length, column_or_1d

from fastklr._arrays import Floats, to_dense
from fastklr.plot._common import (
    axes_for,
    class_colours,
    final_step,
    fitted_attribute,
    has_steps,
    safe_text,
    with_legend,
)

_GRID_POINTS = 200
_MOST_IN_LEGEND = 12


def decision_boundary(model: Any, X: Any, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw a classifier's regions and boundary, and an SVM's margins and support vectors.

    Parameters
    ----------
    model : classifier or pipeline
        Fitted on two features. Margins are drawn for two classes. They are the SVM's own, even
        where Platt's model has moved the boundary.
    X : array-like of shape (n_samples, 2)
        The rows to show. For a pipeline, support vectors are marked only on its training rows.
    y : array-like of shape (n_samples,)
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    plane = _Plane(model, X, y, ax)
    final, ax = plane.final, plane.ax
    regions = np.searchsorted(final.classes_, model.predict(plane.grid))
    colours = ListedColormap(class_colours(len(final.classes_)))
    plane.show(regions, "pcolormesh", cmap=colours, vmin=-0.5, vmax=colours.N - 0.5, alpha=0.15)
    plane.scatter()
    if len(final.classes_) == 2:
        plane.line(model.decision_function(plane.grid), [0], "boundary", "solid")
        if hasattr(final, "raw_decision_function") or type(final).__name__.startswith("LinearSVC"):
            inner = model[:-1].transform(plane.grid) if plane.has_steps else plane.grid
            score = getattr(final, "raw_decision_function", final.decision_function)
            plane.line(score(inner), [-1, 1], "margins", "dashed")
    if hasattr(final, "free_support_"):
        _mark_support_vectors(model, X, plane)
    return with_legend(ax)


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
    colours, levels = class_colours(probabilities.shape[1]), np.linspace(0, 1, 11)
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
    return with_legend(plane.ax)


class _Plane:
    """The rows of a model with two features, and a grid around them in the same type."""

    def __init__(self, model: Any, X: Any, y: ArrayLike, ax: Axes | None) -> None:
        self.final, self.has_steps = final_step(model), has_steps(model)
        fitted_attribute(model, "classes_", "a classifier")
        self.points, self.labels = to_dense(X), column_or_1d(y)
        if self.points.ndim != 2 or self.points.shape[1] != 2:
            raise ValueError(
                f"A picture needs X with 2 features, not of shape {self.points.shape}."
            )
        check_consistent_length(self.points, self.labels)
        self.names = [safe_text(name) for name in getattr(X, "columns", ("x₁", "x₂"))]
        low, high = self.points.min(axis=0), self.points.max(axis=0)
        rim = np.where(high > low, 0.1 * (high - low), 1.0)
        self.mesh = np.meshgrid(*np.linspace(low - rim, high + rim, _GRID_POINTS).T)
        self.grid: Any = np.column_stack([axis.ravel() for axis in self.mesh])
        if hasattr(X, "columns"):
            self.grid = type(X)(dict(zip(X.columns, self.grid.T, strict=True)))
        self.ax = axes_for(ax)

    def show(self, values: Any, method: str, **style: Any) -> Any:
        surface = getattr(self.ax, method)(*self.mesh, values.reshape(self.mesh[0].shape), **style)
        self.ax.set(xlabel=self.names[0], ylabel=self.names[1])
        return surface

    def line(self, values: Floats, levels: list[int], label: str, style: str) -> None:
        self.show(values, "contour", levels=levels, colors="black", linestyles=style, linewidths=1)
        self.ax.plot([], [], color="black", linestyle=style, linewidth=1, label=label)

    def scatter(self) -> None:
        classes = self.final.classes_
        for name, colour in zip(classes, class_colours(len(classes)), strict=True):
            label = safe_text(name) if len(classes) <= _MOST_IN_LEGEND else None
            own = self.points[self.labels == name]
            self.ax.scatter(own[:, 0], own[:, 1], s=14, color=colour, label=label)


def _mark_support_vectors(model: Any, X: Any, plane: _Plane) -> None:
    final = plane.final
    vectors = to_dense(final.support_vectors_)
    if plane.has_steps:  # the vectors are in the last step's features, so find them among the rows
        rows = to_dense(model[:-1].transform(X))
        if len(rows) != final.shape_fit_[0] or not np.allclose(rows[final.support_], vectors):
            return
        vectors = plane.points[final.support_]
    free = np.isin(final.support_, final.free_support_)
    for points, kind, marker, edge, width in (
        (vectors[free], "free", "o", "black", 1.4),
        (vectors[~free], "bounded", "s", "0.35", 0.7),
    ):
        if len(points):
            style: dict[str, Any] = {"facecolors": "none", "edgecolors": edge, "linewidths": width}
            plane.ax.scatter(
                points[:, 0],
                points[:, 1],
                s=75,
                marker=marker,
                label=f"{kind} support vectors",
                **style,
            )
