"""The warnings and summary of a class model."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import _core
from latentia.arrays import Flags, Floats
from latentia.errors import listing
from latentia.parameters import undefined
from latentia.results.document import Notes, Table, estimate_cells, number

if TYPE_CHECKING:
    from latentia.results.mixture import MixtureFit

#: A class with fewer observations is named in a warning.
SMALL_CLASS = 5
#: A table with a column for each class shows at most this many lines.
MOST_LINES = 400

_ERRORS = {"observed": "observed information", "first_order": "first-order information"}
_MEASURES = {
    "logl": "Log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "sabic": "Sample-size adjusted BIC",
    "entropy": "Entropy",
    "chisq": "Pearson chi-square",
    "pvalue": "  P-value",
    "g2": "Likelihood-ratio G-square",
    "g2_pvalue": "  P-value",
}


def warnings(fit: "MixtureFit") -> list[str]:
    """What could mislead a reader. Boundary estimates are routine, so the summary names those."""
    found, table = [], fit.table
    if not fit.converged:
        is_cut = fit.iterations >= json.loads(fit.spec)["starts"]["max_iter"]
        advice = (
            "Raise max_iter." if is_cut else "The likelihood is nearly flat: fit fewer classes or covariates."
        )
        found.append(
            f"the best start did not converge in {fit.iterations} iterations, so the estimates are not a "
            f"maximum and have no standard errors. {advice}"
        )
    elif fit.n_replicated == 1 and len(fit.start_logliks) > 1:
        found.append(
            f"only 1 of {len(fit.start_logliks)} starts reached the best log-likelihood, so a higher maximum "
            "may exist. Raise n_starts."
        )
    if fit.deficiency:
        found.append(
            f"the model is not identified: these data determine only {fit.n_params - fit.deficiency} of its "
            f"{fit.n_params} parameters. Other values of {_named(fit, table.unidentified)} can fit equally "
            "well, so they have no standard errors. Fit fewer classes, or add items."
        )
    elif not fit.is_identified:
        n_cells = (fit.measurement.n_cells or 0) * max(fit.layout.n_groups, 1)
        found.append(
            f"the model is not identified: it has {fit.n_params} parameters for a table of {n_cells} "
            "cells. Fit fewer classes, or add items."
        )
    if table.diverging.any() and not table.diverging[fit.layout.logits].any():
        found.append(
            f"some outcomes or moves are certain within a class: {_named(fit, table.diverging)} would grow "
            "without limit, so their sizes mean nothing and they have no standard errors."
        )
    elif table.diverging.any():
        found.append(
            f"the covariates separate the classes: {_named(fit, table.diverging)} would grow without limit, "
            "so their sizes mean nothing and they have no standard errors. Merge rare levels, or drop a "
            "covariate."
        )
    if (
        fit.converged
        and fit.core_covariance is None
        and fit.standard_errors in ("observed", "first_order", "sandwich")
    ):
        found.append(f"there are no standard errors: {_why_no_errors(fit)}")
    if fit.found["draws"] is not None and (separated := int(np.nansum(fit.found["draws"][-1]))):
        found.append(
            f"in {separated:,} of {fit.found['draws'].shape[1]:,} bootstrap draws the covariates separate "
            "the classes. Those draws are kept, so some membership coefficients have inflated standard "
            "errors, and an interval that reaches them has no real limit on that side."
        )
    found += undefined(fit.parameters, fit.est) if fit.converged else []
    counts = (fit.est[fit.layout.sizes] * fit._n_classified()).tolist()
    if small := [k for k, count in enumerate(counts, 1) if count < SMALL_CLASS]:
        found.append(
            f"fewer than {SMALL_CLASS} observations are in class {listing(small)}. Consider fewer classes."
        )
    return found


def _why_no_errors(fit: "MixtureFit") -> str:
    if fit.n_params > _core.MOST_FOR_NEWTON:
        return (
            f"they and the check of identification are limited to {_core.MOST_FOR_NEWTON:,} parameters. "
            "Pass se='none' to accept that."
        )
    if fit.standard_errors == "first_order":
        return "the first-order information is singular. Use information='observed'."
    return "the information is not positive definite, so this may not be a maximum. Raise n_starts."


def _named(fit: "MixtureFit", flags: Flags, most: int = 12) -> str:
    rows = [fit.parameters[position] for position in np.flatnonzero(flags)]
    return listing([row.name for row in rows if row.free is not None], most)


def facts(fit: "MixtureFit") -> list[list[str]]:
    degenerate = int(np.isnan(fit.start_logliks).sum())
    # A chain counts its series itself.
    has_subjects = fit.measurement.subject and fit.measurement.result_type() is None
    return [
        ["Number of classes", str(fit.n_classes)],
        *([["Number of subjects", str(fit.n_units)]] if has_subjects else []),
        *([["Number of groups", str(len(fit.group_labels))]] if fit.group_labels else []),
        ["Starts that reached the best log-likelihood", f"{fit.n_replicated} of {len(fit.start_logliks)}"],
        *([["Starts that ended with an empty or collapsed class", str(degenerate)]] if degenerate else []),
        ["Standard errors", _ERRORS.get(fit.standard_errors, fit.standard_errors)],
        *(
            [["Bootstrap draws used (percentile p-values)", str(fit.draws.values.shape[1])]]
            if fit.draws
            else []
        ),
    ]


def sections(fit: "MixtureFit", measures: dict[str, float], tests: dict[str, Any]) -> list[Table | Notes]:
    shown = [[label, number(measures.get(name))] for name, label in _MEASURES.items()]
    shown.append(["Degrees of freedom", number(measures.get("df"), 0)])
    classes = fit.class_labels
    within = {name: values[fit.layout.within] for name, values in tests.items()}
    sizes = np.arange(len(fit.est))[fit.layout.within.stop :].reshape(-1, fit.n_classes)
    return [
        Table("Fit", [row for row in shown if row[1]]),
        class_table("Class sizes", [""], pd.Index(fit._size_rows()), sizes, tests, classes),
        *fit.measurement.sections(within, classes),
        Table(
            "Class membership (log odds)",
            _membership(fit, tests),
            ["", "Estimate", "Std.Err", "z-value", "P(>|z|)"],
        ),
        Notes("Notes", _notes(fit, measures)),
    ]


def class_table(
    title: str,
    heads: list[str],
    index: "pd.Index[Any]",
    positions: Any,
    columns: dict[str, Floats],
    classes: list[str],
) -> Table:
    """An estimate and its standard error for each class. `positions` is `index` × classes."""
    lines, last = [], None
    for labels, places in zip(index[:MOST_LINES], positions, strict=False):
        first, *rest = map(str, labels if isinstance(labels, tuple) else [labels])
        cells = [
            cell for j in places for cell in (number(columns["est"][j]), number(columns["se"][j] or None))
        ]
        lines.append(["" if first == last else first, *rest, *cells])
        last = first
    return Table(
        title, lines, [*heads, *(cell for name in classes for cell in (name, "Std.Err"))], len(heads)
    )


def _membership(fit: "MixtureFit", tests: dict[str, Any]) -> list[list[str]]:
    rows = []
    for j, row in enumerate(fit.parameters[: fit.layout.n_logits] if fit.layout.width > 1 else []):
        if row.op == "~1":
            own = fit.class_labels[(row.latent_class or 1) - 1]
            where = "" if row.group is None else f", group {fit.group_labels[row.group]}"
            rows.append([f"{own} against {fit.names[0] if fit.names else 'class 1'}{where}"])
        test = [number(tests["z"][j]), number(tests["pvalue"][j])]
        rows.append([row.rhs or "(Intercept)", *estimate_cells(fit.est[j], fit.se[j]), *test])
    return rows


def _notes(fit: "MixtureFit", measures: dict[str, float]) -> list[str]:
    notes = []
    if fit.table.held.any():
        where = "at 0 or 1" if np.all(fit.measurement.shares()) else "on a bound"
        notes.append(f"Held {where}, without a standard error: {_named(fit, fit.table.held, 30)}.")
    if measures.get("df") and fit.converged and np.isnan(measures["pvalue"]):
        notes.append(f"The table of {fit.measurement.n_cells:,} cells is too sparse for chi-square p-values.")
    if (predictors := fit.layout.coding.predictors) is not None:
        notes += predictors.notes()
    return notes + fit.measurement.notes()
