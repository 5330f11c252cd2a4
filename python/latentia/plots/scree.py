"""Eigenvalues beside those of unrelated items."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from latentia.plots.canvas import COLORS, canvas
from latentia.results.scale.factor_count import ParallelAnalysis

_STYLES = {"components": (COLORS[0], "o"), "factors": (COLORS[1], "s")}


def plot_parallel(analysis: ParallelAnalysis, kinds: list[str], ax: Axes | None) -> Figure:
    """The points that are kept are filled. A long tail is cut off."""
    figure, ax = canvas(ax, 7, 4.4)
    counts = {"components": analysis.n_components, "factors": analysis.n_factors}
    table = analysis.eigenvalues.head(max(30, 2 * max(counts.values())))
    for kind in kinds:
        (color, marker), kept = _STYLES[kind], table[kind].head(counts[kind])
        ax.plot(table.index, table[kind], color=color, marker=marker, mfc="white", ms=5, lw=1.2)
        label = f"{kind.capitalize()}: {counts[kind]} above chance"
        ax.plot(kept.index, kept, color=color, marker=marker, ms=5, lw=1.2, label=label)
        label = f"{kind.capitalize()} by chance, {100 * analysis.quantile:.4g}% quantile"
        ax.plot(table.index, table[f"{kind}_quantile"], color=color, ls="--", lw=1, label=label)
    ax.set(xlabel="Number", ylabel="Eigenvalue", xlim=(0.4, len(table) + 0.6))
    ax.xaxis.set_major_locator(MaxNLocator(16, integer=True))
    ax.grid(axis="y", alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    return figure
