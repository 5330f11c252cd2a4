"""Item response models against mirt."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from latentia import ModelError
from latentia.data.categorical import MISSING
from latentia.results.latent.irt import IrtFit
from latentia_r import differences, session
from latentia_r.dispatch import cross_check

#: mirt starts from this share of each free estimate, so it must converge by itself.
NUDGE = 0.95
#: On each axis, by the number of dimensions.
NODES = {1: 161, 2: 41, 3: 29}
#: Where there is quadrature.
LOGLIK = 0.01

_ITEMTYPES = {"guessing": "3PL", "adjacent": "gpcm", "nominal": "nominal", "ordinal": "graded"}


@cross_check.register
def compare_mirt(fit: IrtFit) -> pd.DataFrame:
    """The log-likelihood, the estimates and their errors and, up to two factors, the EAP scores."""
    _check(fit)
    coded, latent, specific = fit.layout.measures.coded, fit.layout.latent, _specific(fit)
    cells = pd.DataFrame(list(_cells(fit)), columns=["group", "item", "name", "est", "se", "free"])
    is_free = cells["free"].notna()
    cells["start"] = cells["est"] * np.where(is_free, NUDGE, 1.0)
    counts = (
        np.ones(fit.rows.n_used, int) if fit.design.frequency is None else fit.design.frequency.astype(int)
    )
    codes = np.repeat(fit.arrays["codes"], counts, axis=0)
    theirs = session.call(
        "mirt",
        "refit",
        answers=np.where(codes == MISSING, np.nan, codes),
        itemtypes=[
            "2PL" if (m.family, len(m.levels)) == ("ordinal", 2) else _ITEMTYPES[m.family] for m in coded
        ],
        cells=cells.drop(columns=["est", "se"]),
        n_factors=len(latent),
        groups=np.repeat(fit.arrays["groups"][:, 0], counts).astype(float) if fit.group_labels else None,
        specific=specific,
        nodes=NODES[2 if specific else len(latent)],
    )
    names, se = (
        [f"{item} {name} g{group + 1}" for group, item, name in cells[is_free].iloc[:, :3].to_numpy()],
        cells["se"][is_free],
    )
    tables = [
        differences.rows("loglik", ["logl"], fit.loglik, theirs["loglik"][0], LOGLIK),
        differences.estimates(names, cells["est"][is_free], theirs["est"][is_free], se),
    ]
    if fit.standard_errors == "observed":
        tables.append(differences.statistics("se", names, se, theirs["se"][is_free]))
    if theirs["scores"] is not None:
        ours = np.repeat(fit.rows.select(fit.predict(se=True).to_numpy()), counts, axis=0)
        gap = np.abs(ours - theirs["scores"]).max()
        tables.append(differences.rows("scores", ["largest difference"], gap, 0, differences.RELATIVE))
    return pd.concat(tables, ignore_index=True)


def _check(fit: IrtFit) -> None:
    measures, formulas = fit.layout.measures, fit.layout.table.formulas
    reasons = {
        "probit items": any(measure.link != "logit" for measure in measures.coded),
        "regressions, or factors of factors": any(
            row.op == "~" or (row.op == "=~" and row.rhs in fit.layout.latent) for row in fit.parameters
        ),
        "constraints or a rotation": formulas.equal or formulas.above,
        "a prior": fit.instrument.prior,
        "sampling weights": fit.design.sampling is not None,
        "nominal items on several factors": len(fit.layout.latent) > 1
        and any(measure.family == "nominal" for measure in measures.coded),
        "more than three dimensions": len(fit.layout.latent) > 3 and not _specific(fit),
        "estimates that are on a bound, not identified or not converged": fit.held.any()
        or fit.deficiency
        or not fit.converged,
    }
    for reason in (reason for reason, applies in reasons.items() if applies):
        raise ModelError(f"cross_check cannot compare a fit with {reason} against mirt.")


def _specific(fit: IrtFit) -> list[float]:
    """Each item's specific factor, if the first is the general one of a bifactor model."""
    if (
        fit.group_labels
        or len(fit.layout.latent) < 3
        or any(measure.family == "nominal" for measure in fit.layout.measures.coded)
    ):
        return []
    loads = fit.loadings.loc[[measure.name for measure in fit.layout.measures.coded]].to_numpy() != 0
    is_orthogonal = np.count_nonzero(fit.factor_correlations) == len(fit.layout.latent)
    is_bifactor = is_orthogonal and loads[:, 0].all() and (loads[:, 1:].sum(axis=1) == 1).all()
    return (loads[:, 1:].argmax(axis=1) + 1.0).tolist() if is_bifactor else []


def _cells(fit: IrtFit) -> Iterator[tuple[Any, ...]]:
    """Each parameter as mirt has it: its group, item, name, estimate, error and free number."""
    latent, table = fit.layout.latent, fit.item_parameters(se=True)
    numbers = {measure.name: number for number, measure in enumerate(fit.layout.measures.coded, 1)}
    for group, block in enumerate(fit.layout.table.blocks):
        lines = table.iloc[group * len(numbers) : (group + 1) * len(numbers)]
        for position in block.rows:
            row, est, se = fit.parameters[position], fit.est[position], fit.se[position]
            name, free = (
                row.rhs if row.op == "=~" else row.lhs,
                np.nan if row.free is None else float(row.free),
            )
            if (measure := fit.layout.owners.get(name)) is None:
                pair = sorted((latent.index(side) + 1 for side in (row.lhs, row.rhs) if side), reverse=True)
                yield (
                    group,
                    "GROUP",
                    ("COV_" if row.rhs else "MEAN_") + "".join(map(str, pair)),
                    est,
                    se,
                    free,
                )
                continue
            item, level = f"i{numbers[measure.name]}", measure.predictors.index(name) + 1
            if measure.family == "nominal":
                yield group, item, ("ak" if row.op == "=~" else "d") + str(level), est, se, free
                yield from [(group, item, "a1", 1.0, 0.0, np.nan)] * (row.op == "=~" and level == 1)
            elif row.op == "=~":
                yield group, item, f"a{latent.index(row.lhs) + 1}", est, se, free
            elif row.rhs == "guess":
                yield group, item, "g", est, se, free
            else:
                column = "intercept" if "intercept" in lines else f"intercept_{row.rhs[1:]}"
                own = "d" + row.rhs[1:] * (len(measure.levels) > 2)
                yield group, item, own, lines.loc[name, column], lines.loc[name, f"{column}_se"], free
