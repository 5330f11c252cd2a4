"""The factors of a dynamic factor model over time, and its forecasts."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentia import options
from latentia.plots.canvas import COLORS, canvas, class_legend, plain
from latentia.plots.profiles import chosen_items

if TYPE_CHECKING:
    from latentia.results.dynamic_factor import DynamicFactorFit

#: Of a longer series, evenly spaced rows are drawn.
MOST_POINTS = 5000
#: Before a forecast, the series is shown for this many times as long.
HISTORY = 6


def plot_responses(
    fit: "DynamicFactorFit",
    *,
    steps: int = 12,
    items: options.Names | None = None,
    ax: Axes | None = None,
    **unknown: object,
) -> Figure:
    """How far an innovation of 1 in each factor moves each item, at once and over the next `steps`."""
    options.refuse_unknown("plot", unknown, ["steps", "items", "ax"])
    line, size, companion = fit.timeline, len(fit.factor_names), fit._companion()
    names = chosen_items(line.items[: len(COLORS)] if items is None else items, line.items)
    lags = range(options.whole("steps", steps, 1, MOST_POINTS) + 1)
    factors = np.array([np.linalg.matrix_power(companion, lag)[:size, :size] for lag in lags])
    figure, ax = canvas(ax, 7.5, 3.8)
    lines, labels = [], []
    for k, name in enumerate(names):
        moved = fit.loadings.loc[name].to_numpy() @ factors / line.scales[line.items.index(name)]
        for j, factor in enumerate(fit.factor_names):
            lines += ax.plot(
                lags, moved[:, j], color=COLORS[k % len(COLORS)], ls=["-", "--", ":", "-."][j % 4]
            )
            labels.append(f"{factor} on {name}")
    class_legend(ax, lines, labels)
    ax.set(xlabel="Steps after an innovation of 1", ylabel="Response, in units of the item's spread")
    return figure


def plot_factors(
    fit: "DynamicFactorFit", *, level: float = 0.95, ax: Axes | None = None, **unknown: object
) -> Figure:
    """The smoothed factors with pointwise intervals. A local level is drawn over its data."""
    options.refuse_unknown("plot", unknown, ["level", "ax"])
    shown = slice(None, None, 1 + fit.rows.n_used // MOST_POINTS)
    positions, line = fit.rows.select(np.arange(len(fit.rows.index)))[shown], fit.timeline
    table, steps = fit.smoothed(level=level).iloc[positions], fit.arrays["steps"][shown]
    times, label = steps + 1, "Step"
    frame = fit.snapshot.frame
    if frame and line.clock.time and (column := frame.column(line.clock.time)).dtype.kind in "fiuM":
        times, label = column.iloc[positions].to_numpy(), line.clock.time
    figure, ax = canvas(ax, 8.5, 3.8)
    if fit.factor_names == ["level"]:
        ax.plot(times, line.centres + line.scales * fit.arrays["values"][steps], ".", color="0.4", ms=3)
    lines = [_band(ax, times, table, name, k) for k, name in enumerate(fit.factor_names)]
    class_legend(ax, lines, fit.factor_names)
    ax.set(xlabel=plain(label), ylabel=f"Smoothed, with {level:.0%} interval")
    return figure


def plot_forecast(
    fit: "DynamicFactorFit",
    *,
    steps: int = 12,
    items: options.Names | None = None,
    level: float = 0.95,
    ax: Axes | None = None,
    **unknown: object,
) -> Figure:
    """The end of the series of `items`, by default the first, and their forecasts with intervals."""
    options.refuse_unknown("plot", unknown, ["steps", "items", "level", "ax"])
    line, table = fit.timeline, fit.forecast(steps, level=level)
    names = chosen_items(line.items[0] if items is None else items, line.items)
    past = (
        line.centres + line.scales * fit.arrays["values"][-HISTORY * len(table) :] if fit.has_rows else None
    )
    figure, ax = canvas(ax, 8.5, 3.8)
    lines = [_band(ax, table.index, table, name, k) for k, name in enumerate(names)]
    for drawn, name in zip(lines, names, strict=True):
        if past is not None:
            ax.plot(
                np.arange(1 - len(past), 1),
                past[:, line.items.index(name)],
                ".-",
                color=drawn.get_color(),
                lw=0.8,
                ms=3,
            )
    class_legend(ax, lines, names)
    ax.set(xlabel="Steps after the last row", ylabel=f"Forecast, with {level:.0%} interval")
    return figure


def _band(ax: Axes, times: Any, table: pd.DataFrame, name: str, number: int) -> Any:
    color = COLORS[number % len(COLORS)]
    ax.fill_between(times, table[f"{name}_lower"], table[f"{name}_upper"], color=color, alpha=0.2, lw=0)
    return ax.plot(times, table[name].to_numpy(), color=color)[0]
