"""Item curves, information, and persons against items."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentia import options
from latentia.arrays import Floats
from latentia.errors import ModelError, listing, quoted
from latentia.plots.canvas import COLORS, canvas, class_legend, plain
from latentia.results.latent import bank

if TYPE_CHECKING:
    from latentia.results.latent.irt import IrtFit

#: More items get no legend, and no panels of their own.
MOST_NAMED = 24
_STYLES = ["-", "--", ":"]


class View:
    """Some items along one factor, in one group."""

    def __init__(
        self, fit: "IrtFit", items: options.Names | None = None, factor: str | None = None, group: Any = None
    ) -> None:
        factors, chosen = bank.items_by_factor(fit), None if items is None else options.names("items", items)
        if factor is None:
            factor = next(
                (name for name, own in factors.items() if set(chosen or ()) <= set(own)), next(iter(factors))
            )
        if factor not in factors:
            raise ModelError(f"{quoted(factor)} is not a factor with items. Those are {listing(factors)}.")
        position = fit._group_position(group)
        if strays := [name for name in chosen or () if name not in factors[factor]]:
            raise ModelError(
                f"items names {listing(strays)}, which is not among the items of {quoted(factor)}."
            )
        self.fit, self.factor, self.items = fit, factor, chosen or factors[factor]
        self.group = position
        implied = fit._implied(self.group)
        self.mean, self.sd = float(implied.mean[implied.sources[factor]]), implied.sd(factor)
        self.points = self.mean + max(self.sd, 1.0) * np.linspace(-4, 4, 161)
        self.chances, self.information = bank.curves(fit, self.group, factor, self.points)
        self.label = plain(factor + (f", group {fit.group_labels[self.group]}" if fit.group_labels else ""))


def curves(view: View, ax: Axes | None) -> Figure:
    """Binary items share a panel. Others have one each, with a curve for each answer, if there is room."""
    is_binary = all(view.chances[name].shape[1] == 2 for name in view.items)
    if is_binary or len(view.items) > (MOST_NAMED if ax is None else 1):
        scores = {name: expected_scores(view.chances[name]) for name in view.items}
        return _lines(view, ax, scores, "Probability of the higher answer" if is_binary else "Expected score")
    figure, axes = panels(len(view.items)) if ax is None else (canvas(ax, 0, 0)[0], [ax])
    shown = None
    for own, name in zip(axes, view.items, strict=True):
        levels = view.fit.layout.measures.by_name[name].levels
        lines = [
            own.plot(view.points, chance, **line_style(j))[0] for j, chance in enumerate(view.chances[name].T)
        ]
        own.set(ylim=(0, 1), xlim=view.points[[0, -1]], title=plain(name))
        own.spines[["top", "right"]].set_visible(False)
        if levels != shown:
            own.legend(
                lines,
                map(plain, shown := levels),
                frameon=False,
                fontsize="small",
                ncols=3,
                handlelength=1,
                columnspacing=1,
            )
    if ax is None:
        figure.supxlabel(view.label, fontsize="medium")
        figure.supylabel("Probability", fontsize="medium")
    else:
        ax.set(xlabel=view.label, ylabel="Probability")
    return figure


def item_information(view: View, ax: Axes | None) -> Figure:
    return _lines(view, ax, {name: view.information[name] for name in view.items}, "Information")


def test_information(view: View, ax: Axes | None) -> Figure:
    """With the standard error that it implies, on an axis of its own."""
    (figure, ax), total = canvas(ax, 6.4, 4), np.sum([view.information[name] for name in view.items], axis=0)
    errors, other = 1 / np.sqrt(np.maximum(total, 1e-12)), ax.twinx()
    for own, values, label, style in (
        (ax, total, "Test information", 0),
        (other, errors, "Standard error", 1),
    ):
        own.plot(view.points, values, color=COLORS[style], linestyle=_STYLES[style])
        own.set_ylabel(label, color=COLORS[style])
        own.spines["top"].set_visible(False)
    ax.set(xlabel=view.label, xlim=view.points[[0, -1]], ylim=(0, None))
    other.set_ylim(0, min(errors.max(), 5 * errors.min()))
    return figure


def persons(view: View, ax: Axes | None) -> Figure:
    """The persons' scores, above each item's locations: where an answer or a higher one has even odds."""
    if ax is not None:
        raise ModelError("the plot of persons has two panels, so it cannot be drawn on one ax.")
    places = {name: own for name in view.items if len(own := _locations(view, name))}
    if not places:
        raise ModelError("no item has a location: nominal items have none, nor do those with a flat curve.")
    names, height = sorted(places, key=lambda name: places[name].mean()), min(0.6 + 0.2 * len(places), 12)
    figure, (top, bottom) = plt.subplots(
        2, sharex=True, figsize=(6.4, 2.4 + height), height_ratios=[1.8, height], layout="constrained"
    )
    _population(view, top)
    for row, name in enumerate(names):
        bottom.plot(
            places[name], [row] * len(places[name]), "o-", color=COLORS[1], markersize=4, linewidth=0.8
        )
    step = math.ceil(len(names) / 60)
    bottom.set_yticks(range(0, len(names), step), map(plain, names[::step]), fontsize="small")
    bottom.set(xlabel=view.label, ylim=(len(names), -1))
    for own in (top, bottom):
        own.grid(axis="x", alpha=0.25)
        own.spines[["top", "right"]].set_visible(False)
    return figure


def expected_scores(chances: Floats) -> Floats:
    return chances @ np.arange(chances.shape[1])


def panels(count: int) -> tuple[Figure, list[Axes]]:
    n_columns = min(count, 3 if count <= 9 else 4)
    n_rows = math.ceil(count / n_columns)
    figure = plt.figure(figsize=(1.2 + 2.4 * n_columns, 0.9 + 2 * n_rows), layout="constrained")
    return figure, list(map(partial(figure.add_subplot, n_rows, n_columns), range(1, count + 1)))


def line_style(number: int) -> dict[str, Any]:
    return {"color": COLORS[number % len(COLORS)], "linestyle": _STYLES[number // len(COLORS) % len(_STYLES)]}


def _lines(view: View, ax: Axes | None, values: dict[str, Floats], label: str) -> Figure:
    figure, ax = canvas(ax, 6.8, max(4, 0.22 * min(len(values), MOST_NAMED)))
    if len(values) > MOST_NAMED:
        ax.plot(
            view.points, np.column_stack(list(values.values())), color=COLORS[0], alpha=0.4, linewidth=0.8
        )
    else:
        class_legend(
            ax,
            [ax.plot(view.points, own, **line_style(j))[0] for j, own in enumerate(values.values())],
            list(values),
        )
    ax.set(xlabel=view.label, ylabel=label, xlim=view.points[[0, -1]], ylim=(0, None))
    return figure


def _population(view: View, ax: Axes) -> None:
    fit = view.fit
    ax.plot(
        view.points,
        np.exp(-0.5 * ((view.points - view.mean) / view.sd) ** 2) / view.sd / math.sqrt(2 * math.pi),
        color="black",
        linewidth=1,
        label="Population",
    )
    if fit.has_rows:
        arrays, scores = bank.fitted_rows(fit), fit.rows.select(fit.predict()[view.factor].to_numpy())
        own = arrays["groups"][:, 0] == view.group if "groups" in arrays else slice(None)
        weights = arrays["weights"][own, 0] if "weights" in arrays else None
        ax.hist(
            scores[own], 25, weights=weights, density=True, color=COLORS[0], alpha=0.6, label="EAP scores"
        )
    ax.set(yticks=[], ylabel="Persons", ylim=(0, None))
    ax.legend(frameon=False, fontsize="small")


def _locations(view: View, name: str) -> Floats:
    """Those beyond the plotted range are extended along the log odds."""
    if view.fit.instrument.itemtypes[name] == "nominal":
        return np.zeros(0)
    above = view.chances[name][:, :0:-1].cumsum(axis=1).clip(1e-12, 1 - 1e-12)
    odds, levels = np.log(above / (1 - above)), np.arange(above.shape[1])
    nearest = np.abs(odds).argmin(axis=0).clip(1, len(odds) - 2)
    slopes = (odds[nearest + 1, levels] - odds[nearest - 1, levels]) / (view.points[2] - view.points[0])
    places = view.points[nearest] - odds[nearest, levels] / np.where(slopes == 0, np.nan, slopes)
    return np.sort(places[np.abs(places - view.mean) < view.points[-1] - view.points[0]])
