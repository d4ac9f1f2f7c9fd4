"""The chart: fit times on a logarithmic axis, one panel for each suite."""

import textwrap
from pathlib import Path

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from .contenders import CONTENDERS, is_own
from .ratios import grouped, reading
from .spec import Record

_MARKERS = "osD^vP"
_OWN_COLOURS = ("#c1121f", "#f26a4f", "#f7a98b", "#780000")
_PEER_COLOURS = [colormaps["tab10"](i) for i in (0, 9, 2, 4, 8, 6, 7, 0, 8, 5, 2)]


def draw(records: list[Record], caption: str, path: Path) -> None:
    """Save the chart. A contender that was stopped or gave up is drawn hollow."""
    suites = grouped((record for record in records if reading(record, "fit_s")), "suite")
    lines = [line for text in caption.splitlines() for line in textwrap.wrap(text, 165)]
    heights = [max(1.1 + 0.45 * len(grouped(suite, "case")), 2.2) for suite in suites.values()]
    heights.append(0.2 + 0.13 * len(lines))
    figure = Figure(figsize=(9.5, sum(heights)), layout="constrained")
    *panels, footer = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    for panel, (name, suite) in zip(panels, suites.items(), strict=True):
        _panel(panel.subplots(), name, suite)
    footer.text(0.01, 0.5, "\n".join(lines), fontsize=7, color="0.35", va="center")
    figure.savefig(path, dpi=130)


def _style(contender: str) -> tuple[object, str]:
    """Give a contender the same colour and marker in every panel."""
    own = is_own(contender)
    index = [name for name in CONTENDERS if is_own(name) == own].index(contender)
    colours = _OWN_COLOURS if own else _PEER_COLOURS
    return colours[index % len(colours)], _MARKERS[index % len(_MARKERS)]


def _panel(axes: Axes, title: str, records: list[Record]) -> None:
    cases, contenders = list(grouped(records, "case")), grouped(records, "contender")
    for rank, (name, own) in enumerate(contenders.items()):
        colour, marker = _style(name)
        offset = 0.6 * ((rank + 0.5) / len(contenders) - 0.5)
        axes.plot([], [], marker, color=colour, label=name)
        for record in own:
            value, exceeded = reading(record, "fit_s")
            row, face = cases.index(record["case"]) + offset, "none" if exceeded else colour
            axes.plot(value, row, marker, color=colour, markerfacecolor=face)
    for row in range(0, len(cases), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
    axes.set_yticks(range(len(cases)), cases)
    axes.set(xscale="log", ylim=(len(cases) - 0.5, -0.5))
    axes.set_xlabel("Fit time in seconds (left is faster; hollow is a lower bound)")
    low, high = axes.get_xlim()
    axes.set_xlim(low / 2, high * 2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("{x:g}" if high / low < 3 else NullFormatter())
    axes.set_title(title, loc="left", fontweight="bold")
    axes.grid(axis="x", color="0.85")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8)
