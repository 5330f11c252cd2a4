"""Hazard ratios, and a subject's predicted survival."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentia.data.frame import Frame
from latentia.errors import ModelError
from latentia.plots.canvas import COLORS, canvas, plain, ratio_axis
from latentia.results.joint.futures import landmarks

if TYPE_CHECKING:
    from latentia.results.joint.fit import JointFit


def plot_hazard_ratios(fit: "JointFit", *, level: float = 0.95, ax: Axes | None = None) -> Figure:
    """The ratio for one unit of each covariate and association, with its interval."""
    columns, places = fit._inference(level), dict[Any, list[int]]()
    for j, row in enumerate(fit.parameters):
        places.setdefault(row.free, []).extend([j] * ((row.lhs, row.op) == ("event", "~")))
    shown = [own for own in places.values() if own]
    figure, ax = canvas(ax, 6, 1.2 + 0.35 * len(shown))
    labels = []
    for height, (j, *others) in enumerate(shown):
        row = fit.parameters[j]
        labels.append(plain(row.rhs + f", class {row.latent_class}" * bool(row.latent_class and not others)))
        low, middle, high = np.exp(
            np.clip([columns[name][j] for name in ("ci_lower", "est", "ci_upper")], -30, 30)
        )
        ax.plot([low, high], [height, height], color=COLORS[0])
        ax.plot(middle, height, "o", color=COLORS[0])
    ratio_axis(ax, "Hazard ratio")
    ax.set_ylim(max(len(shown), 1) - 0.5, -0.5)
    ax.set_yticks(range(len(shown)), labels)
    ax.spines[["top", "right"]].set_visible(False)
    return figure


def plot_survival(
    fit: "JointFit",
    *,
    data: Any = None,
    at: float | None = None,
    until: float | None = None,
    level: float | None = 0.95,
    ax: Axes | None = None,
) -> Figure:
    """One subject's measures, and its chance of staying free of the event from `at` to `until`."""
    cohort = fit.cohort
    if data is None or len((people := fit._people(Frame(data), False)).bounds) != 2:
        raise ModelError("pass the rows of one subject, as in fit.plot('survival', data=rows).")
    start = landmarks(fit, people, at)[0]
    times = np.linspace(start, start + cohort.timeline.unit if until is None else until, 40)
    table = fit.predict_survival(data, times, at=at, level=level)
    figure, ax = canvas(ax, 7, 4)
    ax.plot(times, table["survival"], color=COLORS[0])
    if level is not None:
        ax.fill_between(times, table["ci_lower"], table["ci_upper"], color=COLORS[0], alpha=0.2, linewidth=0)
    ax.axvline(start, color="0.6", linestyle=":")
    ax.set(xlabel=plain(cohort.time or cohort.event.end.label), ylabel="Chance of no event", ylim=(0, 1.02))
    if cohort.time is not None and cohort.has_clock:
        seen = people.is_measured & ~(cohort.times(people) > start)
        other = ax.twinx()
        other.plot(
            cohort.times(people)[seen],
            cohort.outcome.read(people.frame, people.some(seen), cohort.codes)[0],
            "o",
            color=COLORS[1],
        )
        other.set_ylabel(plain(cohort.outcome.response.label), color=COLORS[1])
    return figure
