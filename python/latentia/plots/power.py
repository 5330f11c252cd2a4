"""Power, bias or coverage against the sample size."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentia.plots.canvas import COLORS, canvas, class_legend

_MARKERS = "osD^vPX*"


def plot_power(table: pd.DataFrame, kind: str, alpha: float, ax: Axes | None) -> Figure:
    """One line for each value of the column ``shown``, and a rule at the usual aim."""
    figure, ax = canvas(ax, 7.5, 4.4)
    ax.axhline({"power": 0.8, "bias": 0.0, "coverage": 1 - alpha}[kind], color="0.5", ls="--", linewidth=1)
    lines, names = [], list(table["shown"].unique())
    for j, name in enumerate(names):
        own, color, marker = (
            table[table["shown"] == name],
            COLORS[j % len(COLORS)],
            _MARKERS[j % len(_MARKERS)],
        )
        lines.append(
            ax.errorbar(
                own["n"], own[kind], 1.96 * own[f"{kind}_mcse"], color=color, marker=marker, capsize=2
            )[0]
        )
    ax.set(xlabel="Sample size", ylabel=kind.capitalize())
    if kind == "power":
        ax.set_ylim(0, 1.02)
    if table["n"].nunique() <= 10:
        ax.set_xticks(table["n"].unique())
    class_legend(ax, lines, names)
    return figure
