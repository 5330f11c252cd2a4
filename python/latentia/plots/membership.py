"""Class membership against a covariate, and the plots of several groups side by side."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentia import _core, options
from latentia.errors import ModelError, listing, quoted, suggestion
from latentia.plots.canvas import COLORS, canvas, class_legend, plain

if TYPE_CHECKING:
    from latentia.results.mixture import MixtureFit

MAX_PANELS = 12


def plot_membership(
    fit: "MixtureFit",
    *,
    covariate: str | None = None,
    at: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
    **unknown: object,
) -> Figure:
    """The probability of each class against `covariate`, by default the first, with 95% intervals.

    The other covariates are at their mean or most common value, unless `at` gives one.
    """
    options.refuse_unknown("plot", unknown, ["covariate", "at", "ax"])
    spans = fit.layout.coding.spans
    if not (at is None or isinstance(at, Mapping)):
        raise ModelError(f"at must be a dict of covariates and their values, not {quoted(at)}.")
    name = next(iter(spans)) if covariate is None else str(covariate)
    for given in [name, *(at or {})]:
        if given not in spans:
            raise ModelError(
                f"{quoted(given)} is not among the covariates, "
                f"{listing(spans)}.{suggestion(str(given), spans)}"
            )
    if name in (at or {}):
        raise ModelError(f"at cannot hold {quoted(name)} at one value, because it is plotted.")
    span, others = (
        spans[name],
        {key: own.typical for key, own in spans.items() if key != name} | dict(at or {}),
    )
    grid = span.values if span.is_discrete else np.linspace(span.values[0], span.values[1], 101)
    has_errors = fit.core_covariance is not None and not np.isnan(fit.se[fit.layout.logits]).any()
    values = fit.predict_membership(pd.DataFrame({name: grid} | others), se=has_errors).to_numpy()
    shares, errors = values[:, : fit.n_classes], values[:, fit.n_classes :] if has_errors else np.nan
    with np.errstate(all="ignore"):
        factor = np.exp(_core.normal_quantile(0.975) * errors / (shares * (1 - shares)))
        lower, upper = shares / (shares + (1 - shares) * factor), shares / (shares + (1 - shares) / factor)

    figure, ax = canvas(ax, 7, 4.2)
    lines = []
    for k in range(fit.n_classes):
        color = COLORS[k % len(COLORS)]
        if span.is_discrete:
            places = np.arange(len(grid)) + 0.3 * ((k + 0.5) / fit.n_classes - 0.5)
            ax.vlines(places, lower[:, k], upper[:, k], color=color, alpha=0.6)
            lines += ax.plot(places, shares[:, k], "o", color=color)
        else:
            ax.fill_between(grid, lower[:, k], upper[:, k], color=color, alpha=0.18, linewidth=0)
            lines += ax.plot(grid, shares[:, k], color=color)
    if span.is_discrete:
        ax.set_xticks(range(len(grid)), map(plain, grid), rotation=40 * (len(grid) > 8))
        ax.set_xlim(-0.5, len(grid) - 0.5)
    held = [
        f"{key} = {value:.3g}" if isinstance(value, float) else f"{key} = {value}"
        for key, value in others.items()
    ]
    ax.set_title(
        plain("At " + ", ".join(held[:5]) + ", ..." * (len(held) > 5)) if held else "", size="medium"
    )
    ax.set(xlabel=plain(name), ylabel="Probability of the class", ylim=(-0.02, 1.02))
    class_legend(ax, lines, fit.class_labels)
    return figure


def plot_groups(fit: "MixtureFit", kind: str, *, group: Any = None, **style: Any) -> Figure:
    """The plot of one `group`, or one panel for each."""
    labels = list(fit.group_labels)
    if group is not None:
        known = [str(label) for label in labels]
        if group not in labels and str(group) not in known:
            raise ModelError(f"group={quoted(group)} is not one of {listing(labels)}.")
        return fit._of_group(labels.index(group) if group in labels else known.index(str(group))).plot(
            kind, **style
        )
    if style.pop("ax", None) is not None or len(labels) > MAX_PANELS:
        raise ModelError(f"with ax, or with more than {MAX_PANELS} groups, choose one with group=...")
    # The plot knows its own size, so the first is drawn once to measure it.
    trial = fit._of_group(0).plot(kind, **style)
    width, height = trial.get_size_inches()
    plt.close(trial)
    figure, panels = plt.subplots(
        len(labels), figsize=(width, min(height * len(labels), 100)), layout="constrained"
    )
    for position, (label, ax) in enumerate(zip(labels, panels, strict=True)):
        fit._of_group(position).plot(kind, ax=ax, **style)
        ax.set_title(plain(f"{fit.layout.coding.group} = {label}"))
    return figure
