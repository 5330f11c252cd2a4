"""Structural equation models against lavaan."""

import math
from typing import Any

import numpy as np
import pandas as pd

from latentia import compare
from latentia.results.sem.fit import SemFit
from latentia_r import differences, lavaan_ordinal, session
from latentia_r.dispatch import cross_check
from latentia_r.lavaan_call import Aliases, lavaan_call

#: Measures that lavaan does not have under these names.
_OURS_ALONE = {"sabic", "chisq_shift", "pvalue_bollen_stine"}


@cross_check.register
def against_lavaan(fit: SemFit) -> pd.DataFrame:
    """Estimates, standard errors, standardized values, fit measures, R², modification indices and scores.

    Bootstrap results are random, so only their estimates are compared.
    """
    aliases, method = Aliases(), fit.recipe.method
    ordinary = fit.converged and fit.identified
    has_scores = ordinary and _has_scores(fit)
    has_indices = (
        ordinary
        and fit.test["df"] > 0
        and not any(block.roles.composites for block in fit.table.blocks)
        and not (
            np.isnan(fit.se).any()
            if fit.table.bounded
            else fit.table.formulas.above or fit.table.formulas.lower or fit.table.formulas.upper
        )
    )
    # Under the Wishart likelihood, lavaan's indices for groups differ by up to 1%.
    has_indices &= not (method.estimator == "wishart" and fit.group_labels)
    extras = ["r2"] + ["mi"] * has_indices + ["scores"] * has_scores + ["robust"] * _has_robust(fit)
    theirs = session.call("lavaan", "results", **lavaan_call(fit, aliases), extras=extras)
    tables = [
        _measures(fit, theirs["measures"]),
        *_estimates(fit, theirs["estimates"], aliases, method.se not in ("none", "bootstrap")),
    ]
    tables.append(_r_squared(fit, theirs["r2"], aliases))
    if theirs["indices"] is not None:
        tables += _indices(fit, theirs["indices"], aliases)
    if has_scores:
        tables.append(_scores(fit, theirs["scores"], aliases))
    return pd.concat(tables, ignore_index=True)


def difference_against_lavaan(larger: SemFit, smaller: SemFit) -> pd.DataFrame:
    """The test of two nested fits, against ``lavTestLRT``."""
    aliases = Aliases()
    theirs = session.call(
        "lavaan", "difference", larger=lavaan_call(larger, aliases), smaller=lavaan_call(smaller, aliases)
    )
    return differences.statistics(
        "test", theirs.index, compare(larger, smaller).iloc[1][theirs.index], theirs
    )


def _has_robust(fit: SemFit) -> bool:
    slow = (
        bool(fit.coverage)
        and not fit.table.exploratory
        and not fit.table.blocks[0].level
        and (fit.recipe.conventions.fixed_x or not fit.table.blocks[0].roles.covariates)
        and fit.recipe.method.information == "observed"
        and fit.converged
        and fit.identified
        and fit.test["df"] > 0
    )
    if fit.recipe.conventions.categories:
        return lavaan_ordinal.has_robust(fit)
    return slow or "cfi_robust" in fit.fit_measures()


def _has_scores(fit: SemFit) -> bool:
    """lavaan's scores leave out covariances between latent and observed variables, and pairwise rows.

    Its scores of composites do not have one origin.
    """
    if any(block.roles.composites for block in fit.table.blocks):
        return False
    latent = {name for block in fit.table.blocks for name in block.roles.latent}
    mixed = any(row.op == "~~" and (row.lhs in latent) != (row.rhs in latent) for row in fit.parameters)
    mixed |= any(row.auxiliary for row in fit.parameters)
    mixed |= bool(fit.recipe.conventions.categories) and not lavaan_ordinal.has_scores(fit)
    has_rows = fit.sample.values is not None and fit.design.frequency is None
    return bool(latent) and has_rows and not mixed and fit.recipe.method.missing != "pairwise"


def _measures(fit: SemFit, theirs: "pd.Series[float]") -> pd.DataFrame:
    theirs, ours = (
        theirs.rename(lambda name: name.replace(".", "_")),
        fit.fit_measures(robust=_has_robust(fit)),
    )
    names = [name for name in ours.index if name not in _OURS_ALONE and name != "logl"]
    if ours["df"] == 0:
        # Without degrees of freedom these are 0/0, and each program has its own convention.
        names = [name for name in names if not name.endswith(("_scaled", "_robust", "scaling_factor", "_h1"))]
    if sum(row.free is not None for row in fit.parameters) > fit.n_params and "scaling_factor_h0" in names:
        names.remove("scaling_factor_h0")  # lavaan's divisor counts equal parameters several times.
    if fit.loglik is None:
        names.remove("ntotal")
    table = differences.statistics("measure", names, ours[names], theirs.reindex(names), floor=1e-5)
    return table if fit.loglik is None else pd.concat([differences.loglik(fit.loglik, theirs["logl"]), table])


def _keyed(table: pd.DataFrame) -> pd.DataFrame:
    """Indexed by names that do not depend on which side of a covariance comes first."""
    blocks = table["block"] if "block" in table else [1] * len(table)
    keys = [
        lhs if op == ":=" else f"{op.join(sorted((lhs, rhs)) if op == '~~' else (lhs, rhs))} [{block:.0f}]"
        for lhs, op, rhs, block in zip(table["lhs"], table["op"], table["rhs"], blocks, strict=True)
    ]
    return table.set_axis(keys)


def _ours_keyed(fit: SemFit, table: pd.DataFrame, aliases: Aliases) -> pd.DataFrame:
    def block(row: Any) -> int:
        group = list(fit.group_labels).index(row.group) if fit.group_labels and row.op != ":=" else 0
        return group * (len(fit.table.blocks) // max(1, len(fit.group_labels))) + (
            1 if pd.isna(level := getattr(row, "level", 1)) else level
        )

    names = {
        side: [
            aliases.term(name, fit.recipe.products) if op != ":=" or side == "lhs" else ""
            for name, op in zip(table[side], table["op"], strict=True)
        ]
        for side in ("lhs", "rhs")
    }
    return _keyed(table.assign(**names, block=[block(row) for row in table.itertuples()]))


def _estimates(fit: SemFit, theirs: pd.DataFrame, aliases: Aliases, has_errors: bool) -> list[pd.DataFrame]:
    auxiliary = [aliases[name] for name in fit.table.blocks[0].roles.auxiliary]
    theirs = theirs[~(theirs["lhs"].isin(auxiliary) | theirs["rhs"].isin(auxiliary))]
    ours, theirs = _ours_keyed(fit, fit.estimates(standardized=True), aliases).align(_keyed(theirs), axis=0)
    tables = [differences.estimates(ours.index, ours["est"], theirs["est"], ours["se"])]
    if has_errors:
        # lavaan gives an estimate on a bound a standard error; we give none.
        inside = ours["se"].notna() | (not fit.identified) | ours["est"].isna()
        inside &= ~ours[["lhs", "rhs"]].isin([aliases[name] for name in _oblique(fit)]).any(axis=1)
        tables.append(
            differences.statistics(
                "se", ours.index[inside], ours["se"][inside], theirs["se"][inside], floor=1e-7
            )
        )
    for scope in ("std_lv", "std_all", "std_nox"):
        if (column := scope.replace("_", ".")) in theirs:
            # The estimate's own tolerance, on the standardized scale.
            own = differences.STANDARD_ERRORS * (ours["se"] * ours[scope] / ours["est"]).abs().to_numpy()
            floor = np.fmax(own, differences.ABSOLUTE)
            tables.append(differences.statistics(scope, ours.index, ours[scope], theirs[column], floor))
    return tables


def _oblique(fit: SemFit) -> set[str]:
    """The factors whose standard errors lavaan takes from a condition that its rotation does not meet.

    See docs/lavaan-differences.md.
    """
    rotation = fit.recipe.conventions.rotation
    return set() if rotation and rotation.orthogonal else {row.lhs for row in fit.parameters if row.efa}


def _r_squared(fit: SemFit, theirs: list[Any], aliases: Aliases) -> pd.DataFrame:
    rows = [
        (f"{name} [{number}]", share, other.get(aliases[name], math.nan))
        for number, (shares, other) in enumerate(zip(fit._explained(), theirs, strict=True), 1)
        for name, share in shares.items()
    ]
    table = pd.DataFrame(rows, columns=["name", "ours", "theirs"])
    return differences.statistics("r2", table["name"], table["ours"], table["theirs"], differences.ABSOLUTE)


def _indices(fit: SemFit, theirs: pd.DataFrame, aliases: Aliases) -> list[pd.DataFrame]:
    ours, theirs = _ours_keyed(fit, fit.modification_indices(), aliases), _keyed(theirs)
    if fit.recipe.conventions.categories:
        ours, theirs = lavaan_ordinal.shared_indices(fit, ours, theirs)
    # lavaan also lists paths into fixed covariates, and it has another threshold for what is not identified.
    covariates = [
        aliases.term(name, fit.recipe.products)
        for block in fit.table.blocks
        for name in block.roles.covariates
    ]
    beyond = theirs["lhs"].isin(covariates) & (
        fit.recipe.conventions.fixed_x | theirs["rhs"].isin(covariates)
    )
    ours, theirs = ours.align(theirs[~beyond | theirs.index.isin(ours.index)], axis=0)
    known = (ours["mi"] > 1e-5 * fit.n_obs * ours["epc"] ** 2) & (ours["mi"] > 1e-3) | (theirs["mi"] > 1e-3)
    ours, theirs = ours[known], theirs[known]
    change_se = (ours["epc"] / np.sqrt(ours["mi"])).abs()
    epc = differences.rows(
        "epc",
        ours.index,
        ours["epc"],
        theirs["epc"],
        differences.RELATIVE * np.fmax(theirs["epc"].abs(), change_se).to_numpy(),
    )
    return [differences.statistics("mi", ours.index, ours["mi"], theirs["mi"], floor=1e-3), epc]


def _scores(fit: SemFit, theirs: pd.DataFrame, aliases: Aliases) -> pd.DataFrame:
    """The worst difference in each factor's scores, in units of their standard deviation."""
    ours = fit.predict().iloc[fit.rows.select(np.arange(len(fit.rows.index)))]
    gaps = ours.reset_index(drop=True) - theirs[[aliases[name] for name in ours]].to_numpy()
    if not fit.recipe.conventions.meanstructure and any(row.op == "~" for row in fit.parameters):
        # Without a mean structure, an observed outcome shifts lavaan's scores in each group by a constant.
        gaps -= gaps.groupby(
            np.repeat(np.arange(len(fit.group_sizes)), np.diff(fit.sample.offsets))
        ).transform("mean")
    # With ordinal items lavaan searches for each row's mode, and in a few rows it stops short.
    share = 0.9 if fit.recipe.conventions.categories else 1.0
    gaps = np.quantile(gaps.abs(), share, axis=0) / ours.std().replace(0.0, 1.0)
    return differences.rows("scores", ours.columns, gaps, np.zeros(len(gaps)), differences.RELATIVE)
