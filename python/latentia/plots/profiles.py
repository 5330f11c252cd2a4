"""The class profile plot."""

from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from latentia import options
from latentia.errors import ModelError, quoted, suggestion
from latentia.plots.canvas import COLORS, canvas, class_legend, plain

if TYPE_CHECKING:
    import pandas as pd

    from latentia.results.mixture import MixtureFit

MAX_ITEMS = 200
_MARKERS = "osD^vPX"


def chosen_items(items: options.Names | None, known: list[str]) -> list[str]:
    names = known if items is None else options.names("items", items)
    for name in names:
        if name not in known:
            raise ModelError(f"{quoted(name)} is not an item of this fit.{suggestion(name, known)}")
    if not 0 < len(names) <= MAX_ITEMS:
        raise ModelError(f"a profile plot shows from 1 to {MAX_ITEMS} items. Choose them with items=[...].")
    return names


def plot_profiles(
    fit: "MixtureFit",
    known: dict[str, list[Any]],
    *,
    items: options.Names | None = None,
    ax: Axes | None = None,
    **unknown: object,
) -> Figure:
    """Binary items as one line per class, with 95% intervals; others as stacked bars.

    `items` chooses the items and their order.
    """
    options.refuse_unknown("plot", unknown, ["items", "ax"])
    names = chosen_items(items, list(known))
    levels = {name: [str(level) for level in known[name]] for name in names}
    table = fit.estimates().iloc[fit.layout.within].set_index(["latent_class", "lhs", "rhs"])
    classes = [f"{label} ({size:.0%})" for label, size in zip(fit.class_labels, fit.class_sizes, strict=True)]
    draw = _lines if all(len(found) == 2 for found in levels.values()) else _bars
    return draw(table, levels, classes, ax)


def _lines(
    table: "pd.DataFrame", levels: dict[str, list[str]], classes: list[str], ax: Axes | None
) -> Figure:
    figure, ax = canvas(ax, min(max(6.5, 2.5 + 0.45 * len(levels)), 30), 4.2)
    lines = []
    for k in range(len(classes)):
        rows = table.loc[[(k + 1, item, found[1]) for item, found in levels.items()]]
        places = np.arange(len(levels)) + 0.25 * ((k + 0.5) / len(classes) - 0.5)
        color = COLORS[k % len(COLORS)]
        ax.vlines(places, rows["ci_lower"], rows["ci_upper"], color=color, alpha=0.45)
        lines += ax.plot(places, rows["est"], color=color, marker=_MARKERS[k % len(_MARKERS)])
    shown = {found[1] for found in levels.values()}
    labels = [plain(item if len(shown) == 1 else f"{item} = {found[1]}") for item, found in levels.items()]
    slanted = max(map(len, labels)) > 4
    ax.set_xticks(range(len(levels)), labels, rotation=40 * slanted, ha="right" if slanted else "center")
    ax.set(
        ylim=(-0.03, 1.03),
        ylabel=f"Probability of answer {plain(*shown)}" if len(shown) == 1 else "Probability",
    )
    class_legend(ax, lines, classes)
    return figure


def _bars(table: "pd.DataFrame", levels: dict[str, list[str]], classes: list[str], ax: Axes | None) -> Figure:
    """One column of bars per class. If the items differ in their levels, the bars carry the labels."""
    figure, ax = canvas(ax, min(2.5 + 2.2 * len(classes), 30), min(1.3 + 0.32 * len(levels), 40))
    shared = len({tuple(found) for found in levels.values()}) == 1
    estimates = table["est"].to_dict()
    for place, (item, found) in enumerate(levels.items()):
        colors = mpl.colormaps["YlGnBu"](np.linspace(0.12, 0.9, len(found)))
        for k in range(len(classes)):
            shares = np.array([estimates[k + 1, item, level] for level in found])
            lefts = 1.08 * k + shares.cumsum() - shares
            ax.barh(place, shares, left=lefts, color=colors, edgecolor="white", linewidth=0.5)
            for level, share, left, color in zip(found, shares, lefts, colors, strict=True):
                if not shared and share > 0.035 * (len(level) + 1):
                    ink = "white" if color[1] < 0.6 else "black"
                    ax.text(
                        left + share / 2, place, plain(level), ha="center", va="center", size=8, color=ink
                    )
    if shared:
        handles = [Patch(color=color) for color in colors]
        ax.legend(
            handles, map(plain, found), title="Answer", frameon=False, loc="upper left", bbox_to_anchor=(1, 1)
        )
    ax.set_xticks(1.08 * np.arange(len(classes)) + 0.5, map(plain, classes))
    ax.set_yticks(range(len(levels)), map(plain, levels))
    ax.set(ylim=(len(levels) - 0.5, -0.5), xlabel="Probability of each answer (a full bar is 1)")
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.spines[:].set_visible(False)
    return figure
