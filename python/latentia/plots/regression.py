"""Marginal means and coefficients of a regression."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentia import options
from latentia.errors import ModelError
from latentia.plots.canvas import COLORS, canvas, class_legend, plain
from latentia.results.regression import averages, means
from latentia.results.regression.effects import term_columns

if TYPE_CHECKING:
    from latentia.results.fit import Fit
    from latentia.results.regression.formula_fit import FormulaFit

MAX_LINES = 50


def plot_means(
    fit: "FormulaFit",
    *,
    x: str | None = None,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    scale: str = "response",
    weights: str = "equal",
    level: float = 0.95,
    ax: Axes | None = None,
    **unknown: object,
) -> Figure:
    """Marginal means against `x`, by default the first covariate, with a line for each value of `by`."""
    options.refuse_unknown("plot", unknown, ["x", "by", "at", "scale", "weights", "level", "ax"])
    reading, given = fit.reading, averages.given_values(fit.reading, at)
    if x is None and not term_columns(reading):
        raise ModelError("the model has no covariates to plot means against.")
    x = averages.require_covariate(reading, term_columns(reading)[0] if x is None else x)
    is_factor = x in averages.factor_levels(reading)
    if is_curve := not is_factor and x not in given and len(means.typical(fit, x)) > 2:
        given[x] = np.linspace(*reading.extremes(x), 60).tolist()
    grid = means.Grid.of(fit, [*options.names("by", by), x], given, scale, weights, last=x)
    found, values = grid.means(), grid.values[x]
    shape = (-1, len(values), len(found.outcomes), 3)
    numbers = found.table(fit, level)[["est", "ci_lower", "ci_upper"]].to_numpy().reshape(shape)
    curves = numbers.transpose(0, 2, 3, 1).reshape(-1, 3, len(values))
    if len(curves) > MAX_LINES:
        raise ModelError(f"that would draw {len(curves):,} lines; the limit is {MAX_LINES}.")
    (figure, ax), lines = canvas(ax, 7, 4.2), []
    for k, (estimates, lower, upper) in enumerate(curves):
        color, places = COLORS[k % len(COLORS)], np.arange(len(values)) if is_factor else np.array(values)
        if is_curve:
            ax.fill_between(places, lower, upper, color=color, alpha=0.15, linewidth=0)
        else:
            places = places + 0.12 * np.ptp(places) / len(values) * ((k + 0.5) / len(curves) - 0.5)
            ax.vlines(places, lower, upper, color=color, alpha=0.6)
        lines += ax.plot(places, estimates, color=color, marker="" if is_curve else "o")
    if is_factor:
        ax.set_xticks(range(len(values)), map(plain, values))
    if len(curves) > 1:
        class_legend(ax, lines, _line_names(found, x, len(values)))
    label = f"Probability of {reading.label}" if len(found.outcomes) > 1 else reading.label
    label = f"{reading.label} (linear predictor)" if grid.scale == "link" else label
    ax.set(xlabel=plain(x), ylabel=plain(label))
    return figure


def _line_names(found: averages.Averages, x: str, step: int) -> list[str]:
    others = found.labels.drop(columns=x)[::step]
    settings = [
        [
            f"{name} = {value:.4g}" if isinstance(value, float) else f"{name} = {value}"
            for name, value in own.items()
        ]
        for own in (others.to_dict("records") or [{}])
    ]
    return [
        ", ".join(own + [outcome] * (len(found.outcomes) > 1))
        for own in settings
        for outcome in found.outcomes
    ]


def plot_coefficients(
    fit: "Fit", *, level: float = 0.95, ax: Axes | None = None, **unknown: object
) -> Figure:
    """Each slope with its interval; all parameters if there are no slopes."""
    options.refuse_unknown("plot", unknown, ["level", "ax"])
    table = fit.estimates(level=level)
    table = table[table["op"] == "~"] if (table["op"] == "~").any() else table
    figure, ax = canvas(ax, 6.5, min(1.2 + 0.3 * len(table), 40))
    places = -np.arange(len(table))
    ax.axvline(0, color="0.6", linewidth=0.8)
    ax.hlines(places, table["ci_lower"], table["ci_upper"], color=COLORS[0])
    ax.plot(
        table["est"].where(table["se"].notna() | bool(table["se"].isna().all())), places, "o", color=COLORS[0]
    )
    ax.set_yticks(places, map(plain, table["lhs"] + " " + table["op"] + " " + table["rhs"]))
    ax.set(xlabel=f"Estimate with {100 * level:g}% interval", ylim=(0.5 - len(table), 0.5))
    ax.spines[["top", "right"]].set_visible(False)
    return figure


PLOTS: dict[str, Callable[..., Figure]] = {"coefficients": plot_coefficients, "means": plot_means}
