"""From the core's result to the fields of a fit."""

import math
from typing import Any

import numpy as np

from latentia.arrays import Floats
from latentia.data.rows import Rows
from latentia.data.sample import Sample
from latentia.errors import quoted
from latentia.options import FOR_SAMPLER
from latentia.results.intervals import Draws
from latentia.results.sem.problems import problems_of, problems_of_gaps
from latentia.results.sem.recipe import Recipe
from latentia.syntax.table import Table


def fields_of(
    result: dict[str, Any],
    recipe: Recipe,
    table: Table,
    sample: Sample,
    rows: Rows,
    labels: list[Any],
    warnings: list[str],
) -> dict[str, Any]:
    """The fields of a `SemFit`, from the core's result."""
    estimates, test, method = result["estimates"], result["test"], recipe.method
    places = [f" in group {quoted(labels[block.group])}" if labels else "" for block in table.blocks]
    places = [
        place + f" at level {block.level}" * bool(block.level)
        for place, block in zip(places, table.blocks, strict=True)
    ]
    analytic = method.se not in ("none", "bootstrap")
    if (
        method.estimator == "uls"
        and not recipe.conventions.categories
        and (estimates["unidentified"] or not estimates["converged"])
    ):
        warnings = warnings + _unequal_units(result["samples"], table)
    if not FOR_SAMPLER.get():
        warnings = warnings + problems_of(estimates, table, test["df"], places, has_errors=analytic)
    warnings = warnings + problems_of_gaps(result, table, places)
    if method.se != "none" and not table.blocks[0].level:
        warnings += sample.design.warnings()
    se, covariance, draws = estimates["se"], estimates["covariance"], None
    if method.se == "bootstrap" and result["draws"]:
        draws = Draws.of(result["draws"]["values"], result["draws"]["acceleration"])
        se, covariance = _from_draws(draws, estimates, table)
        warnings += draws.warnings()
    if not estimates["converged"]:
        se, covariance = np.where(se == 0, 0.0, np.nan), covariance * np.nan
    if not (estimates["converged"] and result["saturated"]):
        test = test | {"statistic": math.nan}
    n_rows = sum(moments[0] for moments in sample.moments) or sample.design.n_obs(rows.n_used)
    return {
        "loglik": result["loglik"],
        "n_params": table.n_free - estimates["n_equalities"],
        "n_obs": int(n_rows),
        "converged": estimates["converged"],
        "warnings": warnings,
        "parameters": table.parameters,
        "est": estimates["values"],
        "se": se,
        "rows": rows,
        "design": sample.design,
        "group_labels": labels,
        "draws": draws,
        "identified": not estimates["unidentified"],
        "iterations": estimates["iterations"],
        "recipe": recipe,
        "table": table,
        "sample": sample,
        "params": estimates["params"],
        "covariance": covariance,
        "samples": result["samples"],
        "fitted": estimates["blocks"],
        "coverage": result["coverage"],
        "test": test,
        "baseline": result["baseline"],
        "saturated_loglik": result["saturated_loglik"] if result["saturated"] else None,
        "sensitivity": result["sensitivity"],
        "bollen_stine": result["draws"]["statistics"] if result["draws"] else np.empty(0),
    }


def _unequal_units(samples: list[Any], table: Table) -> list[str]:
    """ULS weighs a variable by the fourth power of its spread, so rounding can hide all the others."""
    spreads, names = np.sqrt(samples[0]["cov"].diagonal()), table.blocks[0].roles.observed
    return [
        f"the standard deviation of {quoted(names[spreads.argmax()])} is "
        f"{spreads.max() / spreads.min():,.0f} times that of {quoted(names[spreads.argmin()])}. ULS then "
        "ignores the smaller variables, so a sound model can fail or seem not to be identified. Rescale "
        "them, or use ML."
    ] * bool(spreads.max() > 100 * spreads.min())


def _from_draws(draws: Draws, estimates: dict[str, Any], table: Table) -> tuple[Floats, Floats]:
    """Each row's standard error, and the covariance of the free parameters."""
    se = draws.standard_errors()
    se[[row.exogenous for row in table.parameters]] = 0.0
    se[estimates["unidentified"]] = np.nan
    se[[row.free in estimates["held"] for row in table.parameters]] = np.nan
    free = draws.values[table.free_rows()]
    return se, np.atleast_2d(np.cov(free)) if free.shape[1] > 1 and len(free) else estimates["covariance"]
