"""What all figures share."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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


def class_legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    """A light grid, and a legend to the right of the axes."""
    ax.grid(axis="y", alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(handles, map(plain, labels), frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
