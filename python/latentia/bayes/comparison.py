"""Posteriors of the same rows, side by side."""

import math
from collections.abc import Callable
from typing import Any

import pandas as pd

from latentia.bayes.criteria import DEFAULT_PRIORS, MOST_SHAPE, total_and_error
from latentia.bayes.fit import BayesFit
from latentia.errors import listing
from latentia.results.comparison import Candidate, Column, Comparison
from latentia.results.fit import Fit

_COLUMNS = [
    Column("npar", "Parameters", 0),
    Column("dic", "DIC"),
    Column("waic", "WAIC"),
    Column("looic", "LOOIC"),
    Column("looic_se", "Std.Err"),
    Column("ppp", "PPP"),
    Column("log_marginal", "Log marginal"),
    Column("log_marginal_se", "Std.Err"),
]


def compare_posteriors(fits: dict[Any, BayesFit]) -> tuple[pd.DataFrame, list[str]]:
    """What `latentia.compare` returns. Differences are from the best fit by each measure."""
    table = pd.DataFrame([fit._measures() for fit in fits.values()], index=list(fits))
    table = table[[column.name for column in _COLUMNS if column.name in table]]
    if "looic" in table:
        best = fits[table["looic"].idxmin()]
        table["looic_diff"] = table["looic"] - table["looic"].min()
        table["looic_diff_se"] = [_difference_error(fit, best) for fit in fits.values()]
    if table["log_marginal"].notna().any():
        is_other = table["log_marginal"] < table["log_marginal"].max()
        errors = (table["log_marginal_se"] ** 2 + table["log_marginal_se"][~is_other].max() ** 2) ** 0.5
        table["log_bayes_factor"] = table["log_marginal"] - table["log_marginal"].max()
        table["log_bayes_factor_se"] = errors * is_other
    return table, _cautions(fits)


def _difference_error(fit: BayesFit, best: BayesFit) -> float:
    if not (fit.has_rows and best.has_rows):
        return math.nan
    own, other = fit.loo(), best.loo()
    if not own.index.equals(other.index):
        return math.nan
    return 2 * total_and_error((own["elpd_loo"] - other["elpd_loo"]).to_numpy(), own["count"].to_numpy())[1]


def _cautions(fits: dict[Any, BayesFit]) -> list[str]:
    cautions = [DEFAULT_PRIORS] * any(entry.is_default for fit in fits.values() for entry in fit.stated)
    if names := [name for name, fit in fits.items() if not fit.converged]:
        cautions.append(f"the chains of {listing(names)} did not converge, so their measures may be wrong.")
    if names := [name for name, fit in fits.items() if fit._predictive_measures().get("n_high_k")]:
        cautions.append(
            f"some units of {listing(names)} have a Pareto k above {MOST_SHAPE}, so looic may be too low."
        )
    return cautions


def compare_sizes(sizes: Comparison[Any], sample: Callable[[Fit], BayesFit]) -> Comparison[BayesFit]:
    """The posterior of each fit of a comparison."""
    fits = {key: sample(fit) for key, fit in sizes.fits.items()}
    candidates = {
        key: Candidate(fits[key], fits[key]._measures(), "" if fits[key].converged else "did not converge")
        if key in fits
        else row
        for key, row in sizes.candidates.items()
    }
    tables = {"Posterior measures": _COLUMNS}
    return Comparison(
        title=sizes.title,
        keys=sizes.keys,
        candidates=candidates,
        tables=dict(tables),
        warnings=_cautions(fits),
    )
