"""The class profile plot."""

from typing import TYPE_CHECKING, Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from latentia import options
from latentia.arrays import Floats
from latentia.errors import ModelError, quoted, suggestion
from latentia.plots.canvas import COLORS, canvas, class_legend, plain, sized_labels

if TYPE_CHECKING:
    from latentia.results.mixture import MixtureFit

MAX_ITEMS = 200
_MARKERS = "osD^vPX"


def chosen_items(items: options.Names | None, known: list[str]) -> list[str]:
    names = known if items is None else options.names("items", items)
    for name in names:
        if name not in known:
            raise ModelError(f"{quoted(name)} is not an item of this fit.{suggestion(name, known)}")
    if not 0 < len(names) <= MAX_ITEMS:
        raise ModelError(f"a profile plot shows from 1 to {MAX_ITEMS} items. Choose them with items=[...].")
    return names


def plot_profiles(
    fit: "MixtureFit",
    known: dict[str, list[Any]],
    scales: dict[str, tuple[float, float]],
    *,
    items: options.Names | None = None,
    ax: Axes | None = None,
    **unknown: object,
) -> Figure:
    """Binary items as one line per class, with 95% intervals; others as stacked bars.

    `items` chooses the items and their order. Numeric items, which have their mean and standard
    deviation in `scales`, get a panel of standardized means.
    """
    options.refuse_unknown("plot", unknown, ["items", "ax"])
    names = chosen_items(items, list(known))
    levels = {name: [str(level) for level in known[name]] for name in names if name not in scales}
    table = fit.estimates().iloc[fit.layout.within]
    index, positions = fit.measurement.profile_rows()
    places = dict(zip(((item, str(level)) for item, level in index), positions, strict=True))
    values = table[["est", "ci_lower", "ci_upper"]].to_numpy()
    classes = sized_labels(fit)
    numeric = [name for name in names if name in scales]
    if not numeric and any(len(found) > 2 for found in levels.values()):
        return _bars({key: values[rows, 0] for key, rows in places.items()}, levels, classes, ax)
    answers = [(item, level) for item, found in levels.items() for level in found[len(found) == 2 :]]
    shown = {level for _, level in answers}
    panels = [
        _Panel(
            [item if len(shown) == 1 else f"{item} = {level}" for item, level in answers],
            np.array([values[places[answer]] for answer in answers]),
            f"Probability of answer {plain(*shown)}" if len(shown) == 1 else "Probability",
            (-0.03, 1.03),
        ),
        _Panel(
            numeric,
            np.array(
                [(values[places[name, "mean"]] - scales[name][0]) / scales[name][1] for name in numeric]
            ),
            "Mean, in SDs from the sample mean",
            None,
        ),
    ]
    return _lines([panel for panel in panels if panel.labels], classes, ax)


class _Panel(NamedTuple):
    labels: list[str]
    #: Labels × classes × the estimate and its two limits.
    values: Floats
    title: str
    limits: tuple[float, float] | None


def _lines(panels: list[_Panel], classes: list[str], ax: Axes | None) -> Figure:
    widths = [len(panel.labels) + 1 for panel in panels]
    figure, ax = canvas(ax, min(max(6.5, 1 + len(panels) + 0.45 * sum(widths)), 30), 4.2)
    axes = [ax]
    if len(panels) > 1:
        if (area := ax.get_subplotspec()) is None:
            raise ModelError("categorical and numeric items need two panels, so ax must be a subplot.")
        ax.set_axis_off()
        axes = [figure.add_subplot(part) for part in area.subgridspec(1, 2, width_ratios=widths)]  # type: ignore[attr-defined]
    for ax, (labels, values, title, limits) in zip(axes, panels, strict=True):
        lines = []
        for k, (est, lower, upper) in enumerate(values.transpose(1, 2, 0)):
            places = np.arange(len(labels)) + 0.25 * ((k + 0.5) / len(classes) - 0.5)
            color = COLORS[k % len(COLORS)]
            ax.vlines(places, lower, upper, color=color, alpha=0.45)
            lines += ax.plot(places, est, color=color, marker=_MARKERS[k % len(_MARKERS)])
        slanted = max(map(len, labels)) > 4
        ax.set_xticks(
            range(len(labels)), map(plain, labels), rotation=40 * slanted, ha="right" if slanted else "center"
        )
        ax.set(xlim=(-0.5, len(labels) - 0.5), ylim=limits, ylabel=title)
        class_legend(ax, lines, classes)
    for ax in axes[:-1]:
        ax.legend([], [], frameon=False)
    return figure


def _bars(
    estimates: dict[tuple[str, str], Floats],
    levels: dict[str, list[str]],
    classes: list[str],
    ax: Axes | None,
) -> Figure:
    """One column of bars per class. If the items differ in their levels, the bars carry the labels."""
    figure, ax = canvas(ax, min(2.5 + 2.2 * len(classes), 30), min(1.3 + 0.32 * len(levels), 40))
    shared = len({tuple(found) for found in levels.values()}) == 1
    for place, (item, found) in enumerate(levels.items()):
        colors = mpl.colormaps["YlGnBu"](np.linspace(0.12, 0.9, len(found)))
        for k in range(len(classes)):
            shares = np.array([estimates[item, level][k] for level in found])
            lefts = 1.08 * k + shares.cumsum() - shares
            ax.barh(place, shares, left=lefts, color=colors, edgecolor="white", linewidth=0.5)
            for level, share, left, color in zip(found, shares, lefts, colors, strict=True):
                if not shared and share > 0.035 * (len(level) + 1):
                    ink = "white" if color[1] < 0.6 else "black"
                    ax.text(
                        left + share / 2, place, plain(level), ha="center", va="center", size=8, color=ink
                    )
    if shared:
        handles = [Patch(color=color) for color in colors]
        ax.legend(
            handles, map(plain, found), title="Answer", frameon=False, loc="upper left", bbox_to_anchor=(1, 1)
        )
    ax.set_xticks(1.08 * np.arange(len(classes)) + 0.5, map(plain, classes))
    ax.set_yticks(range(len(levels)), map(plain, levels))
    ax.set(ylim=(len(levels) - 0.5, -0.5), xlabel="Probability of each answer (a full bar is 1)")
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.spines[:].set_visible(False)
    return figure
