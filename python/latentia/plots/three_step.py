"""Odds ratios and class means from a three-step analysis, with 95% intervals."""

from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentia import options
from latentia.errors import ModelError
from latentia.plots.canvas import COLORS, canvas, plain, ratio_axis

if TYPE_CHECKING:
    from latentia.results.three_step.fit import ThreeStepFit

MAX_PANELS = 24
_MARKERS = "osD^vPX"


def plot_odds_ratios(
    fit: "ThreeStepFit", *, reference: int | str | None = None, ax: Axes | None = None, **unknown: object
) -> Figure:
    """A row for each covariate and binary outcome. Ratios without an interval are left out."""
    options.refuse_unknown("plot", unknown, ["reference", "ax"])
    table = fit.odds_ratios(reference)
    classes = table["latent_class"].unique()
    labels = np.where(table["lhs"] == "class", table["rhs"], table["lhs"] + " (outcome)")[:: len(classes)]
    figure, ax = canvas(ax, 7, min(1.6 + 0.25 * len(table), 40))
    for j, k in enumerate(classes):
        rows, color = table.iloc[j :: len(classes)], COLORS[(k - 1) % len(COLORS)]
        places = np.arange(len(labels)) + 0.6 * ((j + 0.5) / len(classes) - 0.5)
        ax.hlines(places, rows["ci_lower"], rows["ci_upper"], color=color)
        ratios = rows["odds_ratio"].where(rows["ci_lower"].notna())
        ax.plot(ratios, places, _MARKERS[(k - 1) % len(_MARKERS)], color=color, label=f"Class {k}")
    ratio_axis(ax, f"Odds ratio against class {table['against'][0]}")
    ax.set_yticks(range(len(labels)), map(plain, labels))
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def plot_means(
    fit: "ThreeStepFit", *, outcomes: options.Names | None = None, ax: Axes | None = None, **unknown: object
) -> Figure:
    """A panel for each distal outcome, or for the chosen `outcomes`."""
    options.refuse_unknown("plot", unknown, ["outcomes", "ax"])
    table, known = fit.means(), {part.outcome: part for part in fit.regressions if part.outcome}
    names = [
        name if name in known else options.choice("outcomes", name, list(known))
        for name in options.names("outcomes", outcomes)
    ] or list(known)
    if len(names) > (most := MAX_PANELS if ax is None else 1):
        raise ModelError(f"this plot has room for {most} of the outcomes. Choose with outcomes=[...].")
    if ax is None:
        width, height = min(len(names), 3), -(-len(names) // 3)
        figure = plt.figure(figsize=(1 + 3 * width, 3.3 * height), layout="constrained")
        panels = [figure.add_subplot(height, width, place + 1) for place in range(len(names))]
    else:
        figure, panels = canvas(ax, 0, 0)[0], [ax]
    for name, panel in zip(names, panels, strict=True):
        rows, levels = table[table["outcome"] == name], known[name].levels
        classes = rows["latent_class"].tolist()
        colors = [COLORS[(k - 1) % len(COLORS)] for k in classes]
        panel.vlines(classes, rows["ci_lower"], rows["ci_upper"], color=colors)
        panel.scatter(classes, rows["est"], color=colors)
        label = f"Probability of {name} = {levels[1]}" if levels else f"Mean of {name}"
        panel.set(xticks=classes, xlim=(0.5, len(classes) + 0.5), xlabel="Class", ylabel=plain(label))
        panel.grid(axis="y", alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
    return figure
