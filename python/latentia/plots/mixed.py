"""Predicted random effects and residuals."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentia import options
from latentia.errors import ModelError, listing, quoted
from latentia.plots.canvas import COLORS, canvas, plain

if TYPE_CHECKING:
    from latentia.results.mixed.fit import MixedFit

#: More groups than this are not named, and more marks than this are drawn as an image.
MAX_NAMED, MAX_MARKS = 40, 5000


def plot_effects(
    fit: "MixedFit",
    *,
    effect: str | None = None,
    level: float = 0.95,
    ax: Axes | None = None,
    **unknown: object,
) -> Figure:
    """Each group's predicted `effect`, by default the first, with its interval and in rising order."""
    options.refuse_unknown("plot", unknown, ["effect", "level", "ax"])
    table, names = fit.random_effects(level), fit.effects.names
    if (name := names[0] if effect is None else effect) not in names:
        raise ModelError(f"effect={quoted(effect)} is not one of {listing(names)}.")
    table = table[table["factor"] + "." + table["term"] == name].sort_values("est")
    places, is_named = np.arange(len(table)), len(table) <= MAX_NAMED
    figure, ax = canvas(ax, 6, 1.4 + 0.2 * len(table) if is_named else 5)
    style: dict[str, Any] = {"color": COLORS[0], "rasterized": len(table) > MAX_MARKS}
    ax.hlines(places, table["ci_lower"], table["ci_upper"], alpha=0.8 if is_named else 0.25, **style)
    ax.plot(table["est"], places, "o", markersize=4 if is_named else 1.5, **style)
    ax.axvline(0, color="0.5", linewidth=0.8)
    if is_named:
        ax.set_yticks(places, map(plain, table["group"]))
    ax.set(xlabel=f"{plain(name)}, with {100 * level:g}% interval", ylabel="" if is_named else "Rank")
    ax.spines[["top", "right"]].set_visible(False)
    return figure


def plot_residuals(fit: "MixedFit", *, ax: Axes | None = None, **unknown: object) -> Figure:
    """Pearson residuals against fitted values, both given the predicted effects."""
    options.refuse_unknown("plot", unknown, ["ax"])
    residuals, fitted = fit.residuals("pearson").iloc[:, 0], fit.predict().iloc[:, 0]
    figure, ax = canvas(ax, 6, 4.2)
    ax.plot(
        fitted, residuals, "o", markersize=3, alpha=0.5, color=COLORS[0], rasterized=len(fitted) > MAX_MARKS
    )
    ax.axhline(0, color="0.5", linewidth=0.8)
    ax.set(xlabel=f"Fitted {plain(fit.reading.label)}", ylabel="Pearson residual")
    ax.spines[["top", "right"]].set_visible(False)
    return figure


PLOTS: dict[str, Callable[..., Figure]] = {"effects": plot_effects, "residuals": plot_residuals}
