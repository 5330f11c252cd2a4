"""The profile plot of continuous variables."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentia import options
from latentia.plots.canvas import COLORS, canvas, class_legend, plain, sized_labels
from latentia.plots.profiles import chosen_items

if TYPE_CHECKING:
    from latentia.models.lpa.profiles import Profiles
    from latentia.results.mixture import MixtureFit


def plot_means(
    fit: "MixtureFit",
    model: "Profiles",
    *,
    items: options.Names | None = None,
    standardized: bool | None = None,
    ax: Axes | None = None,
    **unknown: object,
) -> Figure:
    """One line of means for each class, with 95% intervals.

    `standardized` shows them in standard deviations from each item's overall mean. By default it
    is on where the items are on different scales.
    """
    options.refuse_unknown("plot", unknown, ["items", "standardized", "ax"])
    names = chosen_items(items, model.items)
    chosen = [model.items.index(name) for name in names]
    centres, scales = model.centres[chosen], model.scales[chosen]
    if standardized is None:
        standardized = bool(scales.max() > 2 * scales.min() or np.ptp(centres) > 3 * scales.mean())
    table = fit.estimates().iloc[fit.layout.within][["est", "ci_lower", "ci_upper"]].to_numpy()
    values = table[model.profile_rows()[1][chosen].T]
    if options.flag("standardized", standardized):
        values = (values - centres[:, None]) / scales[:, None]
    (figure, ax), lines = canvas(ax, min(max(6.5, 2.5 + 0.45 * len(names)), 30), 4.2), []
    for k, (means, lower, upper) in enumerate(values.transpose(0, 2, 1)):
        places, color = (
            np.arange(len(names)) + 0.25 * ((k + 0.5) / len(values) - 0.5),
            COLORS[k % len(COLORS)],
        )
        ax.vlines(places, lower, upper, color=color, alpha=0.45)
        lines += ax.plot(places, means, color=color, marker="o")
    slanted = max(map(len, names)) > 4
    ax.set_xticks(
        range(len(names)), map(plain, names), rotation=40 * slanted, ha="right" if slanted else "center"
    )
    class_legend(ax, lines, sized_labels(fit))
    ax.set(ylabel="Standardized mean" if standardized else "Mean")
    return figure
