"""The table by which the number of classes is chosen."""

import math
from typing import Any

from latentia.errors import DataError
from latentia.results.comparison import CRITERIA, Candidate, Column, Comparison
from latentia.results.mixture.fit import MixtureFit

#: Of the rows' own warnings, the comparison repeats this many.
MOST_WARNINGS = 6

_TABLES = {
    "Fit": [
        Column("npar", "Params", 0),
        Column("logl", "Log-lik", 2),
        *(Column(name, heading, 2) for name, heading in CRITERIA.items()),
        Column("entropy", "Entropy"),
        Column("smallest_class", "Smallest"),
        Column("n_replicated", "At best", 0),
        Column("n_starts", "Starts", 0),
        Column("blrt_pvalue", "BLRT p"),
        Column("vlmr_pvalue", "VLMR p"),
    ],
    "Tests against one class fewer": [
        Column("lr", "2 x gain", 2),
        Column("lr_npar", "Params", 0),
        Column("blrt_draws", "BLRT draws", 0),
        Column("vlmr_mean", "VLMR mean", 2),
        Column("vlmr_sd", "VLMR SD", 2),
    ],
    "Tests against the full table": [
        Column("df", "df", 0),
        Column("chisq", "Chi-square", 2),
        Column("pvalue", "P-value"),
        Column("g2", "G-square", 2),
        Column("g2_pvalue", "P-value"),
    ],
}
_NOTES = {
    "smallest_class": "Smallest: the share of the smallest class. At best: how many starts reached the best "
    "log-likelihood.",
    "blrt_pvalue": "BLRT: the parametric bootstrap likelihood-ratio test against one class fewer. Its least "
    "p-value is 1 / (draws + 1).",
    "vlmr_pvalue": "VLMR: the Vuong-Lo-Mendell-Rubin test of the same ratio. Its reference distribution is "
    "a weighted sum of chi-squares, with robust covariances as in Mplus. It is apt to reject too often: "
    "prefer the BLRT.",
}


def candidate(fit: MixtureFit) -> Candidate[MixtureFit]:
    measures = fit._measures() | {
        "smallest_class": float(fit.class_sizes.min()),
        "n_replicated": fit.n_replicated,
        "n_starts": len(fit.start_logliks),
    }
    if math.isnan(measures.get("pvalue", 0)) and measures["df"] > 0:
        measures |= {"chisq": math.nan, "g2": math.nan, "df": math.nan}
    problem = "not identified" if not fit.is_identified else "" if fit.converged else "not converged"
    return Candidate(fit, measures, problem)


def comparison(
    keys: list[Column], rows: dict[Any, Candidate[MixtureFit]], notes: list[str]
) -> Comparison[MixtureFit]:
    first, *others = fits = [row.fit for row in rows.values() if row.fit]
    if any(fit.n_units != first.n_units for fit in others):
        raise DataError("the models use different rows, so their information criteria cannot be compared.")
    units = (
        "observations"
        if first.responses.bounds is None or len(first.responses.covariates) == 1
        else "subjects"
    )
    notes = [
        note for name, note in _NOTES.items() if any(name in row.measures for row in rows.values())
    ] + notes
    if first.table_fit is not None and all(
        math.isnan(row.measures.get("df", math.nan)) for row in rows.values()
    ):
        notes.append("The table of answers is too sparse for chi-square and G-square.")
    if first.table_fit is None and first.measurement.n_cells:
        notes.append("Chi-square and G-square need complete answers, and no covariates or survey design.")
    if first.design.is_complex:
        notes.append(
            "With a survey design the information criteria rest on a pseudo-likelihood: read them as rough."
        )
    notes += [f"Rows left out for {reason}: {count:,}." for reason, count in first.rows.dropped.items()]
    title = f"comparison of {first.measurement.title}s: {first.n_units:,} {units}"
    result = Comparison(title=title, keys=keys, candidates=rows, tables=dict(_TABLES), notes=notes)
    shared = [
        message for message in first.warnings if others and all(message in fit.warnings for fit in fits)
    ]
    own = [
        f"{result.label(key)}: {message}"
        for key, row in rows.items()
        for message in _warnings(row)
        if message not in shared
    ]
    result.warnings = shared + own[:MOST_WARNINGS]
    if rest := len(own[MOST_WARNINGS:]):
        result.warnings.append(
            f"{rest} more warnings are left out. See the table's problems, and each fit's warnings."
        )
    return result


def _warnings(row: Candidate[MixtureFit]) -> list[str]:
    if row.fit is None:
        return [row.error]
    found = list(row.fit.warnings)
    if row.problem.startswith("worse"):
        found.append(
            "the log-likelihood is below that of one class fewer, so it is not the maximum. Raise n_starts."
        )
    if failed := row.measures.get("blrt_failed"):
        found.append(f"{failed:.0f} draws of the bootstrap test could not be fitted, and were left out.")
    return found
