"""Figures for areas and points."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentia import options
from latentia.plots.canvas import COLORS, canvas, plain

if TYPE_CHECKING:
    from latentia.results.spatial.counts import AreaCountsFit
    from latentia.results.spatial.factor import SpatialFactorFit
    from latentia.results.spatial.points import PointsFit
    from latentia.results.spatial.regression import SpatialFit

#: With more areas, their labels are left off.
_MOST_LABELS = 60


def plot_moran(fit: "SpatialFit | AreaCountsFit", *, ax: Axes | None = None, **unknown: object) -> Figure:
    """Each area's residual against the mean of its neighbours'."""
    options.refuse_unknown("plot", unknown, ["ax"])
    left, links = fit.rows.select(fit.residuals().to_numpy()), fit.neighbors.among(fit.rows.used)
    own, lagged = (values[links.counts() > 0] for values in (left, links.standardized().apply(left)))
    figure, ax = canvas(ax, 5.5, 4.5)
    ax.scatter(own, lagged, s=12, alpha=0.6, color=COLORS[0], linewidths=0, rasterized=len(own) > 5000)
    if len(own):
        slope = np.sum((own - own.mean()) * lagged) / np.sum((own - own.mean()) ** 2)
        ax.axline((own.mean(), lagged.mean()), slope=slope, color=COLORS[1])
    ax.set(xlabel="Residual", ylabel="Mean residual of the neighbours")
    ax.spines[["top", "right"]].set_visible(False)
    return figure


def plot_residual_map(fit: "PointsFit", *, ax: Axes | None = None, **unknown: object) -> Figure:
    """The residuals at the first two coordinates, or along a single one."""
    options.refuse_unknown("plot", unknown, ["ax"])
    left, points = (
        fit.rows.select(fit.residuals().to_numpy()),
        fit.origin + fit.radius * fit.arrays["points"].T,
    )
    (figure, ax), names = canvas(ax, 6, 4.5), [*map(plain, fit.coordinates), "Residual"]
    across, up, reach = *np.column_stack([points, left]).T[:2], np.abs(left).max()
    dots = ax.scatter(
        across, up, c=left, cmap="RdBu_r", vmin=-reach, vmax=reach, edgecolors="0.6", linewidths=0.3
    )
    figure.colorbar(dots, ax=ax, label="Residual")
    ax.set(xlabel=names[0], ylabel=names[1])
    return figure


def plot_effects(fit: "AreaCountsFit", *, ax: Axes | None = None, **unknown: object) -> Figure:
    options.refuse_unknown("plot", unknown, ["ax"])
    table = fit.predict(se=True)
    effects, margins = table.iloc[:, table.shape[1] // 2 - 1], 1.96 * table.iloc[:, -1]
    return _caterpillar(effects, effects - margins, effects + margins, "Area effect", ax)


def plot_ranks(fit: "SpatialFactorFit", *, ax: Axes | None = None, **unknown: object) -> Figure:
    options.refuse_unknown("plot", unknown, ["ax"])
    table, title = fit.ranks(), f"Rank on {fit.indicators.factor}"
    return _caterpillar(table["rank"], table["rank_lower"], table["rank_upper"], title, ax)


def _caterpillar(values: "pd.Series[Any]", lower: Any, upper: Any, title: str, ax: Axes | None) -> Figure:
    """The areas in order, each with its interval."""
    order, places = np.argsort(values.to_numpy()), np.arange(len(values))
    is_few = len(values) <= _MOST_LABELS
    figure, ax = canvas(ax, 6, 1.2 + 0.16 * len(values) if is_few else 6)
    ax.hlines(
        places, lower.iloc[order], upper.iloc[order], color=COLORS[5], linewidth=1, rasterized=not is_few
    )
    ax.plot(values.iloc[order], places, "o" if is_few else "-", color=COLORS[0], markersize=3)
    ax.set_yticks(places[: len(places) * is_few], map(plain, values.index[order[: len(order) * is_few]]))
    ax.set(xlabel=plain(f"{title}, with its 95% interval"), ylabel="Areas")
    ax.spines[["top", "right"]].set_visible(False)
    return figure
