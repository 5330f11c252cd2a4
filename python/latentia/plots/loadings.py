"""The loadings of an exploratory model as a heat map."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentia import options
from latentia.plots.canvas import canvas, plain

if TYPE_CHECKING:
    from latentia.results.efa.fit import EfaFit


def plot_loadings(
    fit: "EfaFit", *, cutoff: float = 0.3, sort: bool = True, ax: Axes | None = None, **unknown: object
) -> Figure:
    """Every loading has its colour, and those that reach `cutoff` their number."""
    options.refuse_unknown("plot", unknown, ["cutoff", "sort", "ax"])
    shown = fit.sorted_loadings(cutoff, sort=sort)
    values = fit.loadings.loc[shown.index].to_numpy()
    n_items, n_factors = values.shape
    margin = 0.08 * min(60, max(len(name) for name in shown.index))
    figure, ax = canvas(ax, 2 + margin + 0.65 * n_factors, min(60, 1 + 0.24 * max(n_items, 8)))
    image = ax.imshow(values, cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
    for item, factor in np.argwhere(shown.notna().to_numpy()):
        value = values[item, factor]
        color = "white" if abs(value) > 0.6 else "black"
        ax.text(factor, item, f"{value:.2f}", ha="center", va="center", fontsize=8, color=color)
    ax.set_xticks(range(n_factors), map(plain, shown.columns))
    ax.set_yticks(range(n_items), map(plain, shown.index))
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.spines[:].set_visible(False)
    figure.colorbar(image, ax=ax, label="Standardized loading", shrink=min(1, 15 / n_items))
    return figure
