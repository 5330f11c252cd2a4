"""Each class's expected outcome along one covariate, with its band, over the data."""

import json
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
from latentia.data.numeric import read_numeric
from latentia.data.rows import Rows
from latentia.errors import ModelError, listing, quoted
from latentia.models.mixture.reading import Reading
from latentia.plots.canvas import COLORS, canvas, class_legend, plain, sized_labels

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
    level: Any = None,
    ax: Axes | None = None,
    **unknown: object,
) -> Figure:
    """The means with 95% bands along the column `x`, by default the formula's first numeric one.

    Other columns are at their means or reference levels, and any offset is 0. `observed` draws the
    data in the colour of their likeliest class, where they are on the same scale; it is on unless the
    fit was saved without its rows. A mean is over any random effects, and includes zeros and censored
    values. A nominal outcome shows the probability of `level`, by default the last.
    """
    options.refuse_unknown("plot", unknown, ["x", "observed", "level", "ax"])
    reading, observed = (
        model.reading,
        fit.has_rows if observed is None else options.flag("observed", observed),
    )
    x, grid, is_factor = _grid(reading, x)
    if level is not None and (model.family != "nominal" or level not in model.levels):
        raise ModelError(f"level must be one of a nominal outcome's levels, not {quoted(level)}.")
    frame, level = Frame(grid), model.levels[-1] if level is None and model.levels else level
    values = reading.covariates(frame, Rows(frame.index), MissingCodes([]))
    values[:, 0] = model.levels.index(level) if model.levels else 0
    places = np.arange(len(grid), dtype=np.float64) if is_factor else grid[x].to_numpy()
    figure, ax = canvas(ax, 7.5, 4.5)
    is_comparable = not (is_factor or reading.predictors.formula.offsets or reading.outcome.levels)
    if observed and is_comparable and (along := _recover(fit, reading, x, places, values)) is not None:
        _draw_data(ax, fit, reading, along)
    marker = "o" if is_factor else ""
    lines = [draw_band(ax, places, _curve(fit, model, k, values), k, marker) for k in range(fit.n_classes)]
    if is_factor:
        ax.set_xticks(places, map(plain, grid[x]))
    label = {
        "binomial": f"Probability of {model.label}"
        + f" = {reading.outcome.success}" * bool(reading.outcome.levels),
        "nominal": f"Probability of {model.label} = {level}",
        "ordinal": f"Mean category of {model.label}, from 0",
    }.get(model.family, model.label)
    ax.set(
        xlabel=plain(x),
        ylabel=plain(label + ", at an offset of 0" * bool(reading.predictors.formula.offsets)),
    )
    class_legend(ax, lines, sized_labels(fit))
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
        part.formula.variables[j].columns()[0].text: levels
        for part in reading.parts
        for j, levels in part.levels.items()
    }
    terms = sorted(formula.terms, key=lambda term: term in formula.common)
    used = [token.text for term in terms for j in term for token in formula.variables[j].columns()]
    choices = sorted(
        dict.fromkeys(used + [name for part in reading.parts[1:] for name in part.columns]),
        key=lambda name: name in factors,
    )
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


def _curve(fit: "MixtureFit", model: "Regression", k: int, values: Floats) -> Floats:
    """The lower limit, the mean and the upper limit. The limits are NaN without standard errors."""
    reading, within = model.reading, slice(fit.layout.n_logits, None)
    own, is_free = model.own(fit.core_params[within])[k], model.places[k] >= 0
    mean, slopes = _core.mixture_means(json.dumps(model.model()), values, own, fit.runtime)
    places, margin = model.places[k, is_free], np.full(len(mean), np.nan)
    if (
        fit.core_covariance is not None
        and np.isfinite(fit.se[fit.layout.within][model.profile_rows()[1][:, k]]).all()
    ):
        covariance, slopes = fit.core_covariance[within, within][np.ix_(places, places)], slopes[:, is_free]
        margin = _core.normal_quantile(0.975) * np.sqrt(
            np.einsum("ia,ab,ib->i", slopes, covariance, slopes).clip(0)
        )
    shifts = np.array([-margin, np.zeros(len(mean)), margin])
    if model.family == "gaussian":
        return np.asarray(reading.centre + reading.scale * (mean + shifts))
    # The band comes from the log or logit scale, so that it stays within the outcome's range.
    top = {"binomial": 1, "beta": 1, "nominal": 1, "ordinal": len(model.levels) - 1}.get(model.family, np.inf)
    share = mean / top
    factors = np.exp((shifts / np.maximum(mean * (1 - share), 1e-300)).clip(-300, 300))
    return np.asarray(mean * factors / (1 - share + share * factors))


def _recover(fit: "MixtureFit", reading: Reading, x: str, places: Floats, grid: Floats) -> Floats | None:
    """The fitted rows' `x`, from a column of the design that rises with it, or else from the fitted frame."""
    formula, design = reading.predictors.formula, reading.basis.original(grid[:, reading.terms])
    terms = [()] * formula.intercept + reading.predictors.column_terms()
    for position, j in enumerate(reading.order):
        columns = {token.text for variable in terms[j] for token in formula.variables[variable].columns()}
        if columns == {x} and (np.diff(design[:, position]) > 0).all():
            values = fit.responses.values[:, reading.terms] @ reading.basis.triangle[1:, position + 1]
            return np.asarray(np.interp(values, design[:, position], places))
    if (frame := fit.snapshot.frame) is None:
        return None
    return np.asarray(fit.rows.select(read_numeric(frame, [x], fit.layout.coding.missing_codes)[:, 0]))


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
