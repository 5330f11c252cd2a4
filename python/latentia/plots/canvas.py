"""What all figures share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

if TYPE_CHECKING:
    from latentia.results.mixture import MixtureFit

#: Okabe and Ito's colours, which readers with any colour vision can tell apart.
COLORS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]


def canvas(ax: Axes | None, width: float, height: float) -> tuple[Figure, Axes]:
    """The caller's axes, or a new figure of this size in inches."""
    if ax is None:
        return plt.subplots(figsize=(width, height), layout="constrained")
    figure = ax.figure.figure
    assert isinstance(figure, Figure)
    return figure, ax


def plain(text: object) -> str:
    """A user's text, safe from being read as mathematics."""
    return str(text).replace("$", r"\$")


def ratio_axis(ax: Axes, label: str) -> None:
    """A logarithmic x axis with a line at 1, marked 0.5, 1 and 2 in place of powers of ten."""
    ax.axvline(1, color="0.5", linewidth=0.8, zorder=0)
    ax.set(xscale="log", xlabel=label)
    low, high = ax.get_xlim()
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1e3 * low else (1,)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())


def sized_labels(fit: "MixtureFit") -> list[str]:
    """Such as "Class 1 (44%)"."""
    return [f"{label} ({size:.0%})" for label, size in zip(fit.class_labels, fit.class_sizes, strict=True)]


def class_legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    """A light grid, and a legend to the right of the axes."""
    ax.grid(axis="y", alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(handles, map(plain, labels), frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
