"""Transition diagrams, and states over time."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Arc, Circle, FancyArrowPatch

from latentia import options
from latentia.arrays import Floats, Positions
from latentia.errors import ModelError, quoted
from latentia.plots.canvas import COLORS, canvas, class_legend, plain

if TYPE_CHECKING:
    from latentia.results.chain.fit import ChainFit

MAX_STATES = 12
#: A longer series is drawn in means over runs of steps.
MOST_POINTS = 4000
#: The most items that are drawn over the states by default.
MOST_ITEMS = 3
_LABEL: dict[str, Any] = {
    "ha": "center",
    "va": "center",
    "size": 8,
    "bbox": {"fc": "white", "ec": "none", "pad": 0.8},
}


def plot_transitions(
    fit: "ChainFit", *, least: float = 0.01, ax: Axes | None = None, **unknown: object
) -> Figure:
    """The classes with their sizes, and an arrow for each transition with a probability from `least`."""
    options.refuse_unknown("plot", unknown, ["least", "ax"])
    least = options.proportion("least", least) if least else 0.0
    if fit.n_classes > MAX_STATES:
        raise ModelError(f"a transition diagram shows at most {MAX_STATES} classes. See transitions().")
    if fit.chain.n_waves is None:
        figure, ax = canvas(ax, *[4.2 + 0.35 * fit.n_classes] * 2)
        _ring(fit, least, ax)
    else:
        figure, ax = canvas(ax, min(3.4 * fit.chain.n_waves, 30), 1.5 + 1.1 * fit.n_classes)
        _columns(fit, least, ax)
    ax.set_axis_off()
    return figure


def _ring(fit: "ChainFit", least: float, ax: Axes) -> None:
    """The states on a circle. Places are complex numbers."""
    size, moves = fit.n_classes, fit.transitions().to_numpy()
    places, radius = -np.exp(-2j * np.pi * np.arange(size) / size), min(0.3, 1.1 / size)
    for k, (place, share) in enumerate(zip(places, fit.class_sizes, strict=True)):
        color, loop = COLORS[k % len(COLORS)], place * (1 + 1.25 * radius)
        ax.add_patch(Circle(_xy(place), radius, fc="white", ec=color, lw=2.5, zorder=3))
        ax.text(
            *_xy(place),
            f"{plain(fit.class_labels[k])}\n{share:.0%}",
            ha="center",
            va="center",
            size=9,
            zorder=4,
        )
        if moves[k, k] >= least:
            ax.add_patch(Arc(_xy(loop), 1.3 * radius, 1.3 * radius, color=color, lw=0.5 + 4 * moves[k, k]))
            ax.text(*_xy(place * (1 + 1.9 * radius)), f"{moves[k, k]:.2f}", **_LABEL)
        for other in np.flatnonzero((moves[k] >= least) & (np.arange(size) != k)):
            way = (places[other] - place) / abs(places[other] - place)
            start, end = place + radius * way * np.exp(-0.3j), places[other] - radius * way * np.exp(0.3j)
            _arrow(ax, start, end, moves[k, other], color, 0.35)
    reach = (-1 - 2.3 * radius, 1 + 2.3 * radius)
    ax.set(xlim=reach, ylim=reach, aspect="equal")


def _columns(fit: "ChainFit", least: float, ax: Axes) -> None:
    """A column of classes for each wave."""
    sizes = fit.wave_sizes.to_numpy()
    for wave, shares in enumerate(sizes):
        ax.text(wave, 0.55, f"Wave {wave + 1}", ha="center", weight="bold")
        moves = fit.transitions(wave + 2).to_numpy() if wave + 1 < len(sizes) else None
        for k, share in enumerate(shares):
            color = COLORS[k % len(COLORS)]
            box = {"boxstyle": "round,pad=0.5", "fc": "white", "ec": color, "lw": 2.5}
            ax.text(
                wave,
                -k,
                f"{plain(fit.class_labels[k])}\n{share:.0%}",
                ha="center",
                va="center",
                size=9,
                bbox=box,
            )
            for other in [] if moves is None else np.flatnonzero(moves[k] >= least):
                start, end = complex(wave + 0.13, -k), complex(wave + 0.87, -other + 0.05 * (other - k))
                _arrow(ax, start, end, moves[k, other], color, 0.19)  # type: ignore[index]
    ax.set(xlim=(-0.25, len(sizes) - 0.75), ylim=(0.5 - fit.n_classes, 0.8))


def _arrow(ax: Axes, start: complex, end: complex, share: float, color: str, along: float) -> None:
    style = {"arrowstyle": "-|>", "mutation_scale": 12, "shrinkA": 0, "shrinkB": 2}
    ax.add_patch(FancyArrowPatch(_xy(start), _xy(end), color=color, lw=0.5 + 4 * share, **style))  # type: ignore[arg-type]
    ax.text(*_xy(start + along * (end - start)), f"{share:.2f}", **_LABEL)


def _xy(place: complex) -> tuple[float, float]:
    return place.real, place.imag


def plot_states(
    fit: "ChainFit",
    *,
    subject: Any = None,
    items: options.Names | None = None,
    ax: Axes | None = None,
    **unknown: object,
) -> Figure:
    """The classes over time: their shares at each wave or step, or one series' smoothed probabilities.

    A single series, or the chosen `subject`, has its numeric `items` drawn over them, standardized.
    """
    options.refuse_unknown("plot", unknown, ["subject", "items", "ax"])
    is_one = fit.chain.n_waves is None and (subject is not None or fit.n_series == 1)
    if not is_one and (subject is not None or items is not None):
        raise ModelError("subject and items choose what is shown of one series of a hidden Markov model.")
    if fit.chain.n_waves:
        steps, shares = np.arange(1.0, fit.chain.n_waves + 1), fit.wave_sizes.to_numpy()
        lines: dict[str, Floats] = {}
    else:
        steps, shares, lines = _series(fit, _rows_of(fit, subject), items if is_one else [])
    figure, ax = canvas(ax, 8.5, 3.8)
    colors = [COLORS[k % len(COLORS)] for k in range(fit.n_classes)]
    handles: list[Any] = ax.stackplot(steps, shares.T, colors=colors, alpha=0.45 if lines else 0.8, lw=0)
    if lines:
        right = ax.twinx()
        for values, style in zip(lines.values(), ["-", "--", ":", "-."] * len(lines), strict=False):
            handles += right.plot(steps, values, color="black", ls=style, lw=0.9)
        right.set_ylabel("SDs from the mean")
    class_legend(ax, handles, [*fit.class_labels, *lines])
    ax.legend_.set_bbox_to_anchor((1 + 0.08 * bool(lines), 1))  # type: ignore[union-attr]
    ax.margins(x=0)
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.set(
        ylim=(0, 1),
        xlabel="Wave" if fit.chain.n_waves else "Step",
        ylabel="Probability" if is_one else "Share",
    )
    return figure


def _rows_of(fit: "ChainFit", subject: Any) -> Positions:
    """Positions among the rows in use."""
    name, frame = fit.chain.subject, fit.snapshot.frame
    if subject is None:
        return np.arange(len(fit.responses.values))
    if name is None or frame is None:
        raise ModelError(
            "subject needs a fit with subjects, and their column, which a saved fit does not hold."
        )
    if not len(rows := np.flatnonzero(fit.rows.select(frame.column(name).isin([subject]).to_numpy()))):
        raise ModelError(f"{quoted(subject)} is not among the fitted values of {quoted(name)}.")
    return rows


def _series(
    fit: "ChainFit", rows: Positions, items: options.Names | None
) -> tuple[Floats, Floats, dict[str, Floats]]:
    """The mean step, probabilities and standardized items, at each step or over each run of steps."""
    responses, weights = fit.responses, fit.design.weights()
    numeric = {item.names[0]: item for item in fit.chain.reader.items if not item.levels}
    names = list(numeric)[:MOST_ITEMS] if items is None else options.names("items", items)
    for name in names:
        if name not in numeric:
            raise ModelError(f"{quoted(name)} is not a numeric item of this fit.")
    steps = responses.values[rows, -1]
    runs = np.unique(steps // (1 + steps.max() // MOST_POINTS), return_inverse=True)[1]
    weights = np.ones(len(rows)) if weights is None else responses.per_row(weights)[rows]

    def means(values: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.bincount(runs, np.nan_to_num(values) * weights) / np.bincount(
                runs, ~np.isnan(values) * weights
            )

    lines = {}
    for name in names:
        item, values = numeric[name], responses.values[rows, numeric[name].columns[0]]
        lines[name] = means(values if item.family == "gaussian" else (values - item.mean) / item.sd)
    shares = np.column_stack([means(column) for column in fit._ask("smoothed", responses)[rows].T])
    return means(steps) + 1, shares, lines
