"""Traces, densities and predictive checks of a posterior."""

import math
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from latentia import options
from latentia.bayes import predictive
from latentia.errors import ModelError, quoted, suggestion
from latentia.plots.canvas import COLORS, plain

if TYPE_CHECKING:
    from latentia.bayes.fit import BayesFit

DEFAULT_PANELS = 9
MAX_PANELS = 60
#: A column with at most this many values is drawn as categories.
FEW_VALUES = 12


def plot_trace(fit: "BayesFit", *, parameters: options.Names | None = None) -> Figure:
    """Each chain's path, by default for the parameters with the fewest effective draws."""
    figure, panels = _parameter_panels(fit, parameters)
    for ax, chains in panels:
        for number, chain in enumerate(chains):
            ax.plot(chain, color=COLORS[number % len(COLORS)], linewidth=0.4, alpha=0.7)
    figure.supxlabel("Draw", fontsize="medium")
    return figure


def plot_density(fit: "BayesFit", *, parameters: options.Names | None = None) -> Figure:
    """Each chain's histogram over that of all, with the central 95% marked."""
    figure, panels = _parameter_panels(fit, parameters)
    for ax, chains in panels:
        edges = np.linspace(np.nanquantile(chains, 0.001), np.nanquantile(chains, 0.999), 31)
        ax.hist(chains.ravel(), edges, density=True, color="0.85")
        for number, chain in enumerate(chains):
            heights = np.histogram(chain, edges, density=True)[0]
            ax.plot((edges[1:] + edges[:-1]) / 2, heights, color=COLORS[number % len(COLORS)], linewidth=0.8)
        ax.plot(np.nanquantile(chains, [0.025, 0.975]), [0, 0], color="black", linewidth=4)
        ax.set_yticks([])
    return figure


def plot_predictive(
    fit: "BayesFit", *, columns: options.Names | None = None, n: int = 50, prior: bool = False, seed: int = 0
) -> Figure:
    """The distribution of each outcome, in black, over those of simulated data."""
    drawn = list(predictive.replicates(fit, n, prior, seed))
    actual = predictive.observed(fit, list(drawn[0].columns))
    outcomes = [name for name in actual.columns if not drawn[0][name].equals(drawn[1][name])]
    names = _picked("columns", columns, outcomes)
    figure, axes = _panels(names)
    for ax, name in zip(axes, names, strict=True):
        values = actual[name].dropna()
        if values.nunique() <= FEW_VALUES or not pd.api.types.is_numeric_dtype(values):
            levels = values.value_counts(sort=False).sort_index().index.tolist()
            places: Any = [plain(f"{level:g}" if isinstance(level, float) else level) for level in levels]
            shares = [
                [(rows[name].dropna() == level).mean() for level in levels] for rows in [*drawn, actual]
            ]
        else:
            pooled = np.concatenate([values.to_numpy(float), drawn[0][name].dropna().to_numpy(float)])
            edges = np.linspace(pooled.min(), pooled.max(), 16)
            places = (edges[1:] + edges[:-1]) / 2
            shares = [
                np.histogram(rows[name].dropna().to_numpy(float), edges)[0] / rows[name].count()
                for rows in [*drawn, actual]
            ]
        ax.plot(places, np.transpose(shares[:-1]), color=COLORS[5], linewidth=0.6, alpha=0.4)
        ax.plot(places, shares[-1], color="black", marker=".")
    figure.supylabel("Share of rows", fontsize="medium")
    return figure


def _picked(option: str, wanted: options.Names | None, known: list[str]) -> list[str]:
    names = known[:DEFAULT_PANELS] if wanted is None else options.names(option, wanted)
    spellings = {name.replace(" ", ""): name for name in known}
    for name in (name for name in names if name.replace(" ", "") not in spellings):
        raise ModelError(
            f"{option} names {quoted(name)}, which the fit has no draws of.{suggestion(name, known)}"
        )
    if not 0 < len(names) <= MAX_PANELS:
        raise ModelError(f"{option} must name 1 to {MAX_PANELS} panels, not {len(names)}.")
    return [spellings[name.replace(" ", "")] for name in names]


def _panels(titles: list[str]) -> tuple[Figure, list[Any]]:
    width = min(3, len(titles))
    height = math.ceil(len(titles) / width)
    figure, grid = plt.subplots(
        height, width, figsize=(3 * width, 2 * height + 0.3), layout="constrained", squeeze=False
    )
    for ax in grid.ravel()[len(titles) :]:
        ax.remove()
    for ax, title in zip(grid.ravel(), titles, strict=False):
        ax.set_title(plain(title), fontsize="medium")
        ax.spines[["top", "right"]].set_visible(False)
    return figure, list(grid.ravel()[: len(titles)])


def _parameter_panels(
    fit: "BayesFit", parameters: options.Names | None
) -> tuple[Figure, list[tuple[Any, Any]]]:
    varying = np.flatnonzero(fit.se != 0)
    rows = dict(zip(fit._names(varying), varying, strict=True))
    names = _picked("parameters", parameters, sorted(rows, key=lambda name: fit.mixing.ess_bulk[rows[name]]))
    figure, axes = _panels(names)
    chains = [fit._values[rows[name]].reshape(fit.mixing.n_chains, -1) for name in names]
    return figure, list(zip(axes, chains, strict=True))
