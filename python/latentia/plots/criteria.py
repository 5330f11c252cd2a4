"""Measures of fit against the size of the model."""

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentia import options
from latentia.plots.canvas import COLORS, canvas, plain
from latentia.results.comparison import CRITERIA, Comparison

_MARKERS = "osD^vPX"


def plot_criteria(
    comparison: Comparison[Any], measures: options.Names | None, *, ax: Axes | None = None, **unknown: object
) -> Figure:
    """One line per measure or, where a second option varies, per value of that option.

    A ring marks each criterion's lowest value. A fit with a problem is hollow, and off its line.
    """
    options.refuse_unknown("plot", unknown, ["measures", "ax"])
    rows, is_grid = comparison.candidates, len(comparison.keys) > 1
    headings = {name: name for row in rows.values() for name in row.measures}
    headings |= {column.name: column.heading for columns in comparison.tables.values() for column in columns}
    criteria = [name for name in (["bic"] if is_grid else CRITERIA) if comparison.lowest(name) is not None]
    chosen = options.names("measures", measures) or criteria or list(headings)[:1]
    names = [options.choice("measures", name, list(headings)) for name in chosen]
    sizes = list(dict.fromkeys(comparison.parts(key)[0] for key in rows))
    places = {size: j if isinstance(size, str) else size for j, size in enumerate(sizes)}
    variants = dict.fromkeys(comparison.parts(key)[1:] for key in rows)

    figure, ax = canvas(ax, 7, 4.4)
    for line, (name, variant) in enumerate((name, variant) for name in names for variant in variants):
        own = {key: row for key, row in rows.items() if comparison.parts(key)[1:] == variant}
        x = [places[comparison.parts(key)[0]] for key in own]
        values = [(row.measures.get(name, math.nan), row.problem) for row in own.values()]
        style: dict[str, Any] = {
            "color": COLORS[line % len(COLORS)],
            "marker": _MARKERS[line % len(_MARKERS)],
        }
        label = " ".join([*([headings[name]] if len(names) > 1 or not is_grid else []), *map(str, variant)])
        ax.plot(x, [math.nan if problem else y for y, problem in values], label=plain(label), **style)
        ax.plot(x, [y if problem else math.nan for y, problem in values], ls="", mfc="white", **style)
    rings = [(comparison.lowest(name), name) for name in names if name in CRITERIA]
    if points := [
        (places[comparison.parts(key)[0]], rows[key].measures[name]) for key, name in rings if key is not None
    ]:
        ax.plot(*zip(*points, strict=True), "o", ms=14, mfc="none", color="0.25", label="Lowest")
    if problems := dict.fromkeys(row.problem for row in rows.values() if row.problem and row.fit):
        ax.plot([], [], "o", mfc="white", color="0.4", label=",\n".join(problems).capitalize())
    ax.set_xticks(list(places.values()), map(plain, places))
    shared = "Information criterion (lower is better)" if set(names) <= set(CRITERIA) else ""
    ax.set(xlabel=comparison.keys[0].heading, ylabel=headings[names[0]] if len(names) == 1 else shared)
    ax.ticklabel_format(axis="y", style="plain", useOffset=False)
    ax.grid(axis="y", alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure
