"""The profile plot of continuous variables."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentia import options
from latentia.plots.profiles import chosen_items, draw_lines, sized_labels

if TYPE_CHECKING:
    from latentia.models.lpa.profiles import Profiles
    from latentia.results.mixture import MixtureFit


def plot_means(
    fit: "MixtureFit", model: "Profiles", *, items: options.Names | None = None, standardized: bool | None = None, ax: Axes | None = None, **unknown: object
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
    figure, ax = draw_lines(values, names, sized_labels(fit), ax)
    ax.set(ylabel="Mean, in standard deviations from the overall mean" if standardized else "Mean")
    return figure
