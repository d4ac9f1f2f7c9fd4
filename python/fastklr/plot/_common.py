"""What the pictures share."""

from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted


def axes_for(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def with_legend(ax: Axes, place: Any = "best") -> Axes:
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc=place, fontsize="small")
    return ax


def class_colours(count: int) -> list[Any]:
    return [colormaps["tab10" if count <= 10 else "tab20"](n % 20) for n in range(count)]


def safe_text(value: Any) -> str:
    """A user's text, safe from matplotlib: $ starts mathematics, and _ hides a legend's entry."""
    text = "".join(each if each.isprintable() else " " for each in str(value))
    text = text if len(text) <= 30 else text[:29] + "…"
    return " " * text.startswith("_") + text.replace("$", r"\$")


def has_steps(model: Any) -> bool:
    return isinstance(model, Pipeline) and len(model) > 1


def final_step(model: Any) -> Any:
    final = model[-1] if isinstance(model, Pipeline) else model
    check_is_fitted(final)
    return final


def fitted_attribute(model: Any, name: str, needed: str) -> Any:
    final = final_step(model)
    if not hasattr(final, name):
        raise ValueError(f"This picture needs {needed}, but {type(final).__name__} has no {name}.")
    return getattr(final, name)
