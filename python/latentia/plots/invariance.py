"""Each item's differences between groups or waves."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from latentia.arrays import Floats
from latentia.errors import ModelError
from latentia.plots.canvas import COLORS, plain
from latentia.results.invariance.differences import Difference


def plot_items(panels: dict[str, list[tuple[Difference, bool]]], meaning: str) -> Figure:
    """A panel for each step, and a row for each of its parameters, marked or not. `meaning` says why."""
    if not panels:
        raise ModelError("there is nothing to draw: no step has score tests.")
    places = list(dict.fromkeys(place for rows in panels.values() for one, _ in rows for place in one.places))
    # Of two places, the first only mirrors the second.
    shown = places[1:] if len(places) == 2 else places
    is_few = len(shown) <= len(COLORS)
    colors = {place: COLORS[at] if is_few else COLORS[0] for at, place in enumerate(shown)}
    pitch = 0.2 + 0.07 * (len(shown) if is_few else 1)
    size = (0.6 + 3.1 * len(panels), min(1.9 + pitch * max(map(len, panels.values())), 60))
    figure, axes = plt.subplots(
        1, len(panels), figsize=size, layout="constrained", squeeze=False, sharex=True
    )
    for ax, (step, rows) in zip(axes[0], panels.items(), strict=True):
        _panel(ax, rows, colors, is_few)
        ax.set_title(step.capitalize(), loc="left")
    against = _name(places[0]) if len(places) == 2 else "the rest"
    lines = [Line2D([], [], color=colors[place], marker="o", label=_name(place)) for place in shown * is_few]
    flagged = Line2D([], [], color="#FBE3D0", lw=9, label=meaning)
    figure.legend(handles=[*lines, flagged], loc="outside upper center", ncols=2 * len(panels), frameon=False)
    bars = ",\nwith 95% intervals" if is_few else ""
    figure.supxlabel(f"Standardized difference from {against}{bars}", fontsize="medium")
    return figure


def _panel(ax: Axes, rows: list[tuple[Difference, bool]], colors: dict[Any, str], is_few: bool) -> None:
    steps = (np.arange(len(colors)) - (len(colors) - 1) / 2) * 0.75 / len(colors)
    for (place, color), offset in zip(colors.items(), steps, strict=True):
        own = [(y, one, one.places.index(place)) for y, (one, _) in enumerate(rows) if place in one.places]
        ax.errorbar(
            [one.epc[at] / one.unit for _, one, at in own],
            [y + offset for y, _, _ in own],
            xerr=[1.96 * one.se[at] / one.unit for _, one, at in own] if is_few else None,
            fmt="o",
            color=color,
            ms=4 if is_few else 2.5,
            lw=1.2,
        )
    ax.set_yticks(range(len(rows)), [plain(one.parameter.name) for one, _ in rows])
    for y, ((_, is_marked), label) in enumerate(zip(rows, ax.get_yticklabels(), strict=True)):
        if is_marked:
            ax.axhspan(y - 0.47, y + 0.47, color="#FBE3D0", lw=0, zorder=0)
            label.set_fontweight("bold")
    ax.axvline(0, color="0.4", lw=0.8, zorder=1)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)


def _name(place: tuple[Any, Any]) -> str:
    group, wave = place
    return plain(", ".join([f"group {group}"] * (group is not None) + [f"wave {wave}"] * (wave is not None)))


def plot_means(factors: dict[str, tuple[Floats, Floats]], groups: Sequence[Any]) -> Figure:
    """A panel for each factor's means and standard errors, with the highest group on top."""
    size = (1 + 3.4 * len(factors), 1.5 + 0.22 * len(groups))
    figure, axes = plt.subplots(1, len(factors), figsize=size, layout="constrained", squeeze=False)
    for ax, (name, (means, se)) in zip(axes[0], factors.items(), strict=True):
        order = np.argsort(means)
        ax.errorbar(
            means[order], np.arange(len(order)), xerr=1.96 * se[order], fmt="o", color=COLORS[0], ms=4
        )
        ax.set_yticks(range(len(order)), [plain(groups[at]) for at in order])
        ax.axvline(0, color="0.4", lw=0.8, zorder=1)
        ax.set_title(plain(name), loc="left")
        ax.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(f"Aligned mean, in standard deviations\nof group {plain(groups[0])}", fontsize="medium")
    return figure
