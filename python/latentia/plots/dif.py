"""Differences in items between groups."""

import math
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentia.errors import ModelError
from latentia.plots.canvas import COLORS, canvas, class_legend, plain
from latentia.plots.items import MOST_NAMED, View, expected_scores, line_style, panels
from latentia.results.latent import bank

if TYPE_CHECKING:
    from latentia.results.latent.dif import Dif


def effects(result: "Dif", *, ax: Axes | None = None) -> Figure:
    """A row for each item, shaded if it is biased."""
    table, rows = result.to_frame(), np.arange(len(result.tests))
    figure, ax = canvas(ax, 6.8, min(1.4 + 0.22 * len(rows), 14))
    shades = [
        ax.axhspan(row - 0.5, row + 0.5, color="#FBE3D0", linewidth=0)
        for row in rows[table["biased"].to_numpy(bool)]
    ]
    signed = ax.barh(rows, table["signed"].fillna(0), 0.6, color=COLORS[0])
    unsigned = ax.scatter(
        table["unsigned"] * np.where(table["signed"] < 0, -1, 1), rows, marker="|", color="black", zorder=3
    )
    step = max(math.ceil(len(rows) / 70), 1)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_yticks(rows[::step], map(plain, table.index[::step]))
    ax.set(
        ylim=(len(rows), -1),
        xlabel=plain(f"Difference in expected score from group {result.fit.group_labels[0]}"),
    )
    ax.use_sticky_edges = False
    class_legend(ax, [*signed[:1], unsigned, *shades[:1]], ["Signed", "Unsigned", *["Biased"] * bool(shades)])
    return figure


def curves(result: "Dif") -> Figure:
    """A panel for each biased item, the worst first, along the first factor that it measures."""
    names, fit = sorted(result.biased, key=lambda name: -result.tests[name]["chisq"])[:MOST_NAMED], result.fit
    if not names:
        raise ModelError("no item is biased, so the groups' curves are the same. Use fit.plot().")
    figure, axes = panels(len(names))
    for ax, name in zip(axes, names, strict=True):
        view = View(fit, [name])
        lines = [
            ax.plot(
                view.points,
                expected_scores(bank.curves(fit, group, view.factor, view.points, 0)[0][name]),
                **line_style(group),
            )[0]
            for group in range(len(fit.group_labels))
        ]
        ax.set(title=plain(name), xlabel=plain(view.factor), ylim=(0, view.chances[name].shape[1] - 1))
        ax.spines[["top", "right"]].set_visible(False)
    figure.supylabel("Expected score", fontsize="medium")
    figure.legend(lines, map(plain, fit.group_labels), loc="outside upper center", ncols=6, frameon=False)
    return figure
