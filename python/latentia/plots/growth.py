"""The implied means of each class of a mixture in lavaan syntax, with their bands, over the data."""

from typing import TYPE_CHECKING, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentia import _core, options
from latentia.arrays import Floats
from latentia.errors import ModelError
from latentia.plots.canvas import canvas, class_legend, plain, sized_labels
from latentia.plots.profiles import chosen_items
from latentia.plots.trajectories import MOST_CURVES, class_colors, draw_band, draw_curves

if TYPE_CHECKING:
    from latentia.models.sem.classes.structure import StructuredClasses
    from latentia.results.mixture import MixtureFit

MOST_PANELS = 12


class Process(NamedTuple):
    """Variables that make one line, and their places along the axis."""

    names: list[str]
    places: Floats


def plot_growth(
    fit: "MixtureFit",
    model: "StructuredClasses",
    is_growth: bool,
    *,
    items: options.Names | None = None,
    observed: bool | None = None,
    ax: Axes | None = None,
    **unknown: object,
) -> Figure:
    """Each class's means with 95% bands, at the means of any covariates.

    Trajectories get a panel for each process, and profiles one for all outcomes. `items` chooses the
    variables of a single panel. `observed` draws rows in the colour of their likeliest class; it is
    on for trajectories unless the fit was saved without its rows.
    """
    options.refuse_unknown("plot", unknown, ["items", "observed", "ax"])
    is_raw = model.is_normal
    if observed is not None and options.flag("observed", observed) and not is_raw:
        raise ModelError("the means are those of linear predictors, so the observed values cannot be drawn.")
    observed = is_growth and is_raw and fit.has_rows if observed is None else observed
    panels = _processes(model)[:MOST_PANELS] if is_growth and items is None else []
    if not panels:
        names = model.outcomes if items is None else chosen_items(items, model.roles.variables)
        panels = [Process(names, np.arange(len(names), dtype=np.float64))]
    if len(panels) == 1:
        figure, ax = canvas(ax, min(max(7.5, 2.5 + 0.45 * len(panels[0].names)), 30), 4.5)
        axes = [ax]
    elif ax is not None:
        raise ModelError(f"the model has {len(panels)} processes, so one ax needs items to choose one.")
    else:
        figure, axes = plt.subplots(
            1, len(panels), figsize=(2 + 4.5 * len(panels), 4.5), layout="constrained"
        )
    limits = _limits(fit, model)
    for (names, places), ax in zip(panels, axes, strict=True):
        columns = [model.roles.variables.index(name) for name in names]
        if observed and max(columns) < len(model.roles.observed):
            _draw_data(ax, fit, columns, places)
        lines = [draw_band(ax, places, own[:, columns], k, marker="o") for k, own in enumerate(limits)]
        slanted = max(map(len, names)) > 4
        ax.set_xticks(places, map(plain, names), rotation=40 * slanted, ha="right" if slanted else "center")
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(axis="y", alpha=0.25)
    axes[0].set(ylabel="Mean" if is_raw else "Mean of the linear predictor")
    class_legend(axes[-1], lines, sized_labels(fit))
    return figure


def _processes(model: "StructuredClasses") -> list[Process]:
    """The indicators of each intercept factor, at the fixed loadings of its first slope if they rise."""
    loadings: dict[str, dict[str, float | None]] = {}
    for row in model.table.parameters:
        if row.op == "=~" and row.latent_class == 1:
            loadings.setdefault(row.lhs, {})[row.rhs] = row.value
    processes = []
    for own in (own for own in loadings.values() if len(own) > 1 and set(own.values()) == {1.0}):
        scores = [
            np.array([other.get(name, 0.0) for name in own], dtype=np.float64)
            for other in loadings.values()
            if other.keys() <= own.keys()
        ]
        rising = (places for places in scores if (np.diff(places) > 0).all())
        processes.append(Process(list(own), next(rising, np.arange(len(own), dtype=np.float64))))
    return processes


def _limits(fit: "MixtureFit", model: "StructuredClasses") -> list[Floats]:
    """For each class, the lower limit, the mean and the upper limit of every variable."""
    within, result = slice(fit.layout.n_logits, None), []
    for mean, _, slopes in model.moments(fit.core_params[within]):
        errors = np.full(len(mean), np.nan)
        if fit.core_covariance is not None and not fit.deficiency:
            errors = np.sqrt(
                np.einsum("ia,ab,ib->i", slopes, fit.core_covariance[within, within], slopes).clip(0)
            )
        result.append(mean + np.outer([-1, 0, 1], _core.normal_quantile(0.975) * errors))
        result[-1][1] = mean
    return result


def _draw_data(ax: Axes, fit: "MixtureFit", columns: list[int], places: Floats) -> None:
    shown = slice(None, None, len(fit.responses.values) // MOST_CURVES + 1)
    rows = fit.responses.values[shown][:, columns]
    draw_curves(
        ax, [np.column_stack([places, row])[~np.isnan(row)] for row in rows], class_colors(fit)[shown]
    )
