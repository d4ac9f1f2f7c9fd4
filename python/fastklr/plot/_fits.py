"""Pictures of how a model was found."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fastklr.plot._common import axes_for, final_step, fitted_attribute, with_legend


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
    results = fitted_attribute(search, "cv_results_", "a search, such as SVCCV")
    scores = np.asarray(results["mean_test_score"], np.float64)
    weight = "C" if _search_axis(results, "alpha")[0] == [""] else "alpha"
    (Cs, columns), (gammas, rows) = (_search_axis(results, name) for name in (weight, "gamma"))
    if Cs == [""] or np.isnan(scores).all():
        raise ValueError("The search has no scores for values of C.")
    grid = np.full((len(gammas), len(Cs)), np.nan)
    np.fmax.at(grid, (rows, columns), scores)
    ax = axes_for(ax)
    # Hopeless corners would leave a single colour for all the settings that matter.
    floor = float(np.nanquantile(grid, 0.25))
    image = ax.imshow(grid, origin="lower", aspect="auto", vmin=floor)
    extend = "min" if np.nanmin(grid) < floor else "neither"
    ax.figure.colorbar(image, ax=ax, label="cross-validated score", extend=extend)
    best = getattr(final_step(search), "best_index_", np.nanargmax(scores))
    ax.plot(columns[best], rows[best], "*", markersize=15, color="white", markeredgecolor="black")
    ax.set_xticks(range(len(Cs)), Cs, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(gammas)), gammas)
    ax.set(xlabel=weight, ylabel="gamma" if gammas != [""] else "")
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
    gaps = np.asarray(
        fitted_attribute(model, "gap_history_", "a model that records its gap"), np.float64
    )
    final, ax = final_step(model), axes_for(ax)
    shown = np.maximum(gaps, np.finfo(np.float64).eps)  # a logarithmic axis has no 0
    marker = "o" if len(gaps) <= 60 else ""
    ax.semilogy(shown, marker=marker, markersize=4, label=label or type(final).__name__)
    if (name := f"tol = {final.tol:g}") not in ax.get_legend_handles_labels()[1]:
        ax.axhline(final.tol, color="0.4", linestyle="dotted", label=name)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    by_smo = hasattr(final, "n_support_")
    ax.set(
        xlabel="round" if by_smo else "step",
        ylabel="largest KKT violation" if by_smo else "relative duality gap",
    )
    return with_legend(ax)


def losses(*, ax: Axes | None = None) -> Axes:
    """Draw the 0/1 loss with two convex bounds on it: the hinge and the scaled logistic loss.

    Parameters
    ----------
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    ax, margins = axes_for(ax), np.linspace(-3, 3, 301)
    ax.plot([-3, 0, 0, 3], [1, 1, 0, 0], color="black", label="0/1")
    ax.plot(margins, np.maximum(1 - margins, 0), label="hinge: max(0, 1 − m)")
    ax.plot(margins, np.logaddexp(0, -margins) / np.log(2), label="logistic: log₂(1 + exp(−m))")
    ax.set(xlabel="margin m = y·f(x)", ylabel="loss")
    return with_legend(ax)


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
