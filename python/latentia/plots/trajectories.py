"""Each class's expected outcome along one covariate, with its band, over the data."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from latentia import _core, options
from latentia.arrays import Floats
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.rows import Rows
from latentia.errors import ModelError, listing, quoted
from latentia.models.mixture.reading import LEADING, Reading
from latentia.plots.canvas import COLORS, canvas, class_legend, plain

if TYPE_CHECKING:
    from latentia.models.mixture.regression import Regression
    from latentia.results.mixture import MixtureFit

POINTS = 200
#: The most subjects and the most single rows that are drawn.
MOST_CURVES, MOST_DOTS = 150, 3000


def plot_trajectories(
    fit: "MixtureFit",
    model: "Regression",
    *,
    x: str | None = None,
    observed: bool | None = None,
    ax: Axes | None = None,
    **unknown: object,
) -> Figure:
    """The means with 95% bands along the column `x`, by default the formula's first numeric one.

    Other columns are at their means or reference levels, and any offset is 0. `observed` draws the
    data in the colour of their likeliest class, where they are on the same scale; it is on unless the
    fit was saved without its rows.
    """
    options.refuse_unknown("plot", unknown, ["x", "observed", "ax"])
    reading, observed = (
        model.reading,
        fit.has_rows if observed is None else options.flag("observed", observed),
    )
    x, grid, is_factor = _grid(reading, x)
    frame = Frame(grid)
    design = reading.design(frame, Rows(frame.index), MissingCodes([]))
    places = np.arange(len(grid), dtype=np.float64) if is_factor else grid[x].to_numpy()
    figure, ax = canvas(ax, 7.5, 4.5)
    is_comparable = not (is_factor or reading.predictors.formula.offsets or reading.outcome.levels)
    if observed and is_comparable and (along := _recover(fit, reading, x, places, design)) is not None:
        _draw_data(ax, fit, reading, along)
    whitened, lines = reading.basis.apply(design), []
    for k in range(fit.n_classes):
        lines.append(draw_band(ax, places, _curve(fit, model, k, whitened), k, "o" if is_factor else ""))
    if is_factor:
        ax.set_xticks(places, map(plain, grid[x]))
    label = model.label if model.family != "binomial" else f"Probability of {model.label}"
    label += f" = {reading.outcome.success}" if reading.outcome.levels else ""
    ax.set(
        xlabel=plain(x),
        ylabel=plain(label + ", at an offset of 0" * bool(reading.predictors.formula.offsets)),
    )
    class_legend(ax, lines, [f"{name} ({size:.0%})" for name, size in fit.class_sizes.items()])
    return figure


def draw_band(ax: Axes, places: Floats, limits: Floats, k: int, marker: str) -> Artist:
    """The line of class `k`, from 0. `limits` has the lower limit, the mean and the upper limit."""
    (lower, mean, upper), color = limits, COLORS[k % len(COLORS)]
    ax.fill_between(places, lower, upper, color=color, alpha=0.25, linewidth=0, zorder=2)
    return ax.plot(places, mean, color=color, linewidth=2.2, marker=marker, zorder=3)[0]


def draw_curves(ax: Axes, curves: list[Floats], colors: Any) -> None:
    ax.add_collection(LineCollection(curves, colors=colors, alpha=0.18, linewidths=0.7, zorder=1))


def class_colors(fit: "MixtureFit") -> Any:
    """The colour of the likeliest class of each row in use."""
    return np.array(COLORS)[fit.rows.select(fit.predict().to_numpy()).argmax(axis=1) % len(COLORS)]


def _grid(reading: Reading, x: str | None) -> tuple[str, pd.DataFrame, bool]:
    """The column to move, rows in which only it moves, and whether it is categorical."""
    formula = reading.predictors.formula
    factors = {
        formula.variables[j].columns()[0].text: levels for j, levels in reading.predictors.levels.items()
    }
    terms = sorted(formula.terms, key=lambda term: term in formula.common)
    used = [token.text for term in terms for j in term for token in formula.variables[j].columns()]
    choices = sorted(dict.fromkeys(used), key=lambda name: name in factors)
    if not choices:
        raise ModelError("the formula has no covariate to draw the classes along.")
    if x is not None and x not in choices:
        raise ModelError(
            f"x={quoted(x)} is not a covariate of the formula. The choices are {listing(choices)}."
        )
    x = choices[0] if x is None else x
    fixed = {name: span[1] for name, span in reading.ranges.items()} | {
        name: levels[0] for name, levels in factors.items()
    }
    moving: Any = (
        factors[x] if x in factors else np.linspace(reading.ranges[x][0], reading.ranges[x][2], POINTS)
    )
    return x, pd.DataFrame(fixed | {x: moving}), x in factors


def _curve(fit: "MixtureFit", model: "Regression", k: int, whitened: Floats) -> Floats:
    """The lower limit, the mean and the upper limit. The limits are NaN without standard errors."""
    places, errors = fit.layout.n_logits + model.places[k, : model.size], np.full(len(whitened), np.nan)
    if (
        fit.core_covariance is not None
        and np.isfinite(fit.se[fit.layout.within][model.profile_rows()[1][:, k]]).all()
    ):
        errors = np.sqrt(
            np.einsum("ia,ab,ib->i", whitened, fit.core_covariance[np.ix_(places, places)], whitened)
        )
    middle, margin = whitened @ fit.core_params[places], _core.normal_quantile(0.975) * errors
    predictors: Floats = model.reading.centre + model.reading.scale * np.array(
        [middle - margin, middle, middle + margin]
    )
    if model.family == "binomial":
        return 0.5 + 0.5 * np.tanh(predictors / 2)
    return predictors if model.family == "gaussian" else np.exp(predictors.clip(max=300))


def _recover(fit: "MixtureFit", reading: Reading, x: str, places: Floats, design: Floats) -> Floats | None:
    """The fitted rows' `x`, from a column of the design that rises with it and depends on nothing else."""
    formula = reading.predictors.formula
    terms = [()] * formula.intercept + reading.predictors.column_terms()
    for position, j in enumerate(reading.order):
        columns = {token.text for variable in terms[j] for token in formula.variables[variable].columns()}
        if columns == {x} and (np.diff(design[:, position]) > 0).all():
            values = fit.responses.values[:, LEADING:] @ reading.basis.triangle[1:, position + 1]
            return np.asarray(np.interp(values, design[:, position], places))
    return None


def _draw_data(ax: Axes, fit: "MixtureFit", reading: Reading, along: Floats) -> None:
    values, bounds = fit.responses.values, fit.responses.bounds
    outcomes = (values[:, 0] * reading.scale + reading.centre) / np.where(
        values[:, 1] > 0, values[:, 1], np.nan
    )
    colors = class_colors(fit)
    if bounds is None:
        shown = slice(None, None, len(along) // MOST_DOTS + 1)
        ax.scatter(along[shown], outcomes[shown], c=colors[shown], s=9, alpha=0.3, linewidths=0, zorder=1)
        return
    units = np.arange(0, len(bounds) - 1, len(bounds) // MOST_CURVES + 1)
    rows = [bounds[unit] + np.argsort(along[bounds[unit] : bounds[unit + 1]]) for unit in units]
    curves = [np.column_stack([along[own], outcomes[own]]) for own in rows]
    draw_curves(ax, curves, colors[bounds[units]])
