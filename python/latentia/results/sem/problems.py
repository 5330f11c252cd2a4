"""What is wrong with a fitted structural equation model, in the user's names."""

from typing import Any

import numpy as np

from latentia.errors import listing, quoted
from latentia.parameters import undefined
from latentia.syntax.table import Table


def problems_of(
    estimates: dict[str, Any], table: Table, df: int, places: list[str], *, has_errors: bool
) -> list[str]:
    """`places` has words such as " in group 'a'" for each block."""
    rows, values, found = table.parameters, estimates["values"], []
    if not estimates["converged"]:
        constraints = " and that its constraints can all be met" * bool(
            table.formulas.equal or table.formulas.above
        )
        found.append(
            f"the fit did not converge (iterations: {estimates['iterations']}), so it has no standard errors "
            f"or tests. Check that the model suits the data{constraints}."
        )
    # Where a fit runs off to infinity the information is singular, however well the model is identified.
    if unidentified := estimates["unidentified"] if estimates["converged"] or df < 0 else []:
        counted = f" It has {-df} more free parameters than the data have moments." if df < 0 else ""
        found.append(
            "the model is not identified: the data cannot determine "
            f"{listing([rows[row].name for row in unidentified], 30)}. These have no standard errors, and "
            f"the model has no test.{counted} Fix one of them or add a constraint."
        )
    elif estimates["converged"] and has_errors and np.isnan(estimates["covariance"][:1, :1]).any():
        found.append(
            "the information matrix is not positive definite at the estimates, so there are no standard "
            "errors."
        )
    if table.bounded:
        return found + _heywood_cases(estimates, table)
    variances = [
        row
        for row in np.flatnonzero(values < 0).tolist()
        if rows[row].op == "~~" and rows[row].lhs == rows[row].rhs
    ]
    if variances:
        found.append(
            f"the variance {listing([rows[row].name for row in variances])} is negative (a Heywood case). "
            "The model may be wrong, or the sample too small."
        )
    for block, fitted, place in zip(table.blocks, estimates["blocks"], places, strict=True):
        if fitted["indefinite"]:
            names = listing(block.roles.variables[variable] for variable in fitted["indefinite"])
            found.append(
                f"the (residual) covariance matrix of {names}{place} is not positive definite, as when a "
                "correlation exceeds 1."
            )
        if fitted["explosive"]:
            found.append(
                f"a feedback loop{place} is unstable: its effects grow each time round, so total effects do "
                "not exist."
            )
    if estimates["held"]:
        free = table.free_rows()
        found.append(
            f"{listing(rows[free[held]].name for held in estimates['held'])} is held on its bound, and has "
            "no standard error."
        )
    if estimates["binding"]:
        texts = listing(table.formulas.above_texts[index] for index in estimates["binding"])
        found.append(f"the constraint {texts} is active. Standard errors treat it as an equality.")
    found += undefined(rows, values)
    if has_errors and np.isfinite(estimates["covariance"]).all() and not found:
        found += [
            f"the defined parameter {quoted(rows[row].lhs)} has no slope at the estimates, so it has no "
            "standard error."
            for row in range(len(rows) - len(table.formulas.defined), len(rows))
            if not np.isfinite(estimates["se"][row])
        ]
    return found


def _heywood_cases(estimates: dict[str, Any], table: Table) -> list[str]:
    held = [table.parameters[table.free_rows()[free]].lhs for free in estimates["held"]]
    items = held + [table.formulas.above_texts[index] for index in estimates["binding"]]
    message = (
        f"the uniqueness of {listing(items)} is held at its bound of 0 (a Heywood case), and has no standard "
        "error. There may be too many factors, or too few rows."
    )
    return [message] if items else []


def problems_of_gaps(result: dict[str, Any], table: Table, places: list[str]) -> list[str]:
    found = []
    for block, coverage, place in zip(table.blocks, result["coverage"], places, strict=False):
        names = block.roles.observed
        if pairs := [f"{names[i]} with {names[j]}" for i, j in np.argwhere(np.triu(coverage == 0))]:
            found.append(
                f"some pairs are never observed together{place}: {listing(pairs)}. They do not count towards "
                "the degrees of freedom or the SRMR."
            )
    if not result["saturated"]:
        found.append(
            "the unrestricted model has no maximum, because too few rows have some variables together. "
            "There is no χ² test."
        )
    return found
