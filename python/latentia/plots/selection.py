"""Figures for selection, treatment and noncompliance."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentia import options
from latentia.errors import ModelError
from latentia.plots.canvas import COLORS, canvas, class_legend, plain

if TYPE_CHECKING:
    from latentia.results.fit import Fit
    from latentia.results.selection.compliance import ComplianceFit
    from latentia.results.selection.fit import SelectionFit

#: Half of the 95% point of χ² with one degree of freedom.
_DROP = 1.9207


def plot_coefficients(fit: "Fit", *, ax: Axes | None = None, **unknown: object) -> Figure:
    """The slopes or loadings, and the named values such as a correlation or an average effect."""
    options.refuse_unknown("plot", unknown, ["ax"])
    table = fit.estimates().query("op in ('~', '=~') or (op == ':=' and lhs != 'sigma')")
    labels = table["lhs"].where(table["op"] == ":=", table["lhs"] + " " + table["op"] + " " + table["rhs"])
    return _intervals(table, labels, table["lhs"].where(table["op"] != ":=", ""), "Estimate", ax)


def plot_effects(
    fit: "SelectionFit", *, data: object = None, ax: Axes | None = None, **unknown: object
) -> Figure:
    options.refuse_unknown("plot", unknown, ["data", "ax"])
    table = fit.effects(data)
    return _intervals(table, table["lhs"] + " ~ " + table["rhs"], table["lhs"], "Average effect", ax)


def plot_profile(fit: "SelectionFit", *, ax: Axes | None = None, **unknown: object) -> Figure:
    """The log-likelihood over the correlation, with the level that bounds its 95% interval."""
    options.refuse_unknown("plot", unknown, ["ax"])
    profile, (figure, ax) = fit.profile(), canvas(ax, 6, 4)
    ax.plot(profile["rho"], profile["logl"] - (fit.loglik or 0.0), color=COLORS[0])
    ax.plot(fit.est[fit._row("rho")], 0, "o", color=COLORS[0])
    if not fit.design.is_complex:
        ax.axhline(-_DROP, color="0.5", linewidth=0.8, linestyle="--")
    ax.set_yscale("symlog", linthresh=5)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.set(xlabel="Correlation of the errors", ylabel="Log-likelihood, less its maximum", xlim=(-1.02, 1.02))
    ax.set_ylim(top=1)
    ax.spines[["top", "right"]].set_visible(False)
    return figure


def plot_contrasts(fit: "ComplianceFit", *, ax: Axes | None = None, **unknown: object) -> Figure:
    """The complier effect beside the instrumental-variable and intention-to-treat estimates."""
    options.refuse_unknown("plot", unknown, ["ax"])
    table = fit.effects()
    return _intervals(table, table["method"], table["lhs"], f"Effect on {fit.trial.equation.lhs}", ax)


def plot_strata(fit: "ComplianceFit", *, ax: Axes | None = None, **unknown: object) -> Figure:
    """Each stratum's mean outcome in the two arms."""
    options.refuse_unknown("plot", unknown, ["ax"])
    (figure, ax), handles, labels = canvas(ax, 6.5, 4), [], []
    for j, (stratum, rows) in enumerate(fit.strata().groupby("stratum", sort=False)):
        places = rows["assigned"] + 0.03 * (j - 1)
        ax.vlines(places, rows["ci_lower"], rows["ci_upper"], color=COLORS[j])
        handles += ax.plot(places, rows["est"], "o-", color=COLORS[j])
        labels.append(f"{stratum} ({rows['share'].iloc[0]:.0%})")
    ax.set_xticks([0, 1], ["Control", "Assigned"])
    ax.set(xlim=(-0.3, 1.3), ylabel=plain(f"Mean of {fit.trial.equation.lhs}"))
    class_legend(ax, handles, labels)
    return figure


def _intervals(
    table: pd.DataFrame, labels: "pd.Series[str]", groups: "pd.Series[str]", title: str, ax: Axes | None
) -> Figure:
    if table.empty:
        raise ModelError("the model has no covariates, so there is nothing to draw.")
    figure, ax = canvas(ax, 7, min(1.4 + 0.28 * len(table), 40))
    places, colors = np.arange(len(table)), [COLORS[j % len(COLORS)] for j in pd.factorize(groups)[0]]
    ax.hlines(places, table["ci_lower"], table["ci_upper"], color=colors)
    ax.scatter(table["est"], places, color=colors)
    ax.axvline(0, color="0.5", linewidth=0.8, zorder=0)
    ax.set_yticks(places, map(plain, labels))
    ax.set(ylim=(len(table) - 0.5, -0.5), xlabel=plain(f"{title}, with its 95% interval"))
    ax.spines[["top", "right"]].set_visible(False)
    return figure
