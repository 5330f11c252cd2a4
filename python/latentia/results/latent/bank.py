"""Questions to the core about a calibrated test, and the fits that they are defined for."""

from typing import TYPE_CHECKING, Any

import numpy as np

from latentia.arrays import Floats
from latentia.data.categorical import MISSING
from latentia.data.withheld import refuse
from latentia.errors import DataError, ModelError, listing

if TYPE_CHECKING:
    from latentia.results.latent.irt import IrtFit

#: With fewer complete rows in a group, a test that needs them is refused.
LEAST_COMPLETE = 30


def ask(fit: "IrtFit", question: Any, arrays: dict[str, Any]) -> dict[str, Floats]:
    """``latent::scoring::Question``."""
    return fit._ask({"scoring": question}, arrays)


def require_plain(fit: "IrtFit", what: str, covariates: bool = True) -> None:
    """Items must be independent given factors that are normal. `covariates` allows those."""
    measures = fit.layout.measures
    if odd := [*fit.layout.products, *(m.name for m in measures.numeric if m.family != "given")]:
        raise ModelError(
            f"{what} needs normal factors that only items measure, but the model has {listing(odd)} as a "
            "product, an item that predicts, or a variable that covaries."
        )
    if measures.given and not covariates:
        raise ModelError(
            f"{what} needs persons who share one distribution, but here it depends on "
            f"{listing(measures.given)}. Fit the items without covariates."
        )


def require_test(fit: "IrtFit", what: str) -> None:
    """For a χ² test of the answers' distribution."""
    require_plain(fit, what, covariates=False)
    if fit.design.is_complex:
        raise ModelError(f"{what} is not χ² with sampling weights, clusters or strata.")
    if not fit.converged:
        raise ModelError(f"{what} needs a fit that converged.")


def fitted_rows(fit: "IrtFit") -> dict[str, Any]:
    """The core's arrays, with any weights."""
    if not fit.has_rows:
        refuse()
    weights = fit.design.weights()
    return fit.arrays | ({} if weights is None else {"weights": weights[:, None]})


def no_rows() -> dict[str, Any]:
    return {
        "codes": np.zeros((0, 0), np.uint8),
        "values": np.zeros((0, 0)),
        "groups": np.zeros((0, 1), np.uint32),
    }


def complete_rows(fit: "IrtFit", what: str) -> tuple[dict[str, Any], int, list[str]]:
    """The arrays of the rows with every answer, their number, and a warning if there are others."""
    arrays = fitted_rows(fit)
    is_complete = arrays["codes"].max(axis=1) != MISSING
    if is_complete.all():
        return arrays, fit.n_obs, []
    arrays = {name: values[is_complete] for name, values in arrays.items()}
    groups = arrays["groups"][:, 0] if "groups" in arrays else np.zeros(len(arrays["codes"]), dtype=np.intp)
    sizes = np.bincount(
        groups, arrays["weights"][:, 0] if "weights" in arrays else None, len(fit.given.sizes)
    )
    if sizes.min() < LEAST_COMPLETE:
        where = " in one group" * (len(sizes) > 1)
        raise DataError(
            f"{what} needs at least {LEAST_COMPLETE} rows that answer every item, but there are "
            f"{sizes.min():.0f}{where}."
        )
    count = int(sizes.sum())
    return (
        arrays,
        count,
        [
            f"{what} uses only the {count:,} of {fit.n_obs:,} rows that answer every item. It is valid if "
            "answers are missing completely at random."
        ],
    )


def item_names(fit: "IrtFit") -> list[str]:
    """In the core's order."""
    return [measure.name for measure in fit.layout.measures.coded]


def items_by_factor(fit: "IrtFit") -> dict[str, list[str]]:
    """The factors that have items, each with those."""
    owners, found = fit.layout.owners, dict[str, dict[str, None]]()
    for row in fit.parameters:
        if row.op == "=~" and row.rhs in owners and row.value != 0:
            found.setdefault(row.lhs, {})[owners[row.rhs].name] = None
    return {name: list(found[name]) for name in fit.layout.latent if name in found}


def curves(
    fit: "IrtFit", group: int, factor: str, points: Floats, at: int | None = None
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """Each item's probabilities (points × levels), and its information on `factor`.

    The other factors and the covariates stay at their means in the group, or in the group `at`.
    """
    require_plain(fit, "a plot of the items")
    measures, latent, implied = (
        fit.layout.measures,
        fit.layout.latent,
        fit._implied(group if at is None else at),
    )
    theta = np.tile([implied.mean[implied.sources[name]] for name in latent], (len(points), 1))
    theta[:, latent.index(factor)] = points
    given = [implied.mean[implied.sources[measure.name]] - measure.origin for measure in measures.numeric]
    arrays = {
        "codes": np.zeros((len(points), len(measures.coded)), dtype=np.uint8),
        "values": np.tile(np.array(given, dtype=float), (len(points), 1)),
        "groups": np.zeros((len(points), 1), dtype=np.uint32),
        "theta": theta - fit._origins(group),
    }
    found, names = ask(fit, {"curves": [group, latent.index(factor)]}, arrays), item_names(fit)
    parts = np.split(
        found["probabilities"], np.cumsum([len(measure.levels) for measure in measures.coded])[:-1], axis=1
    )
    return dict(zip(names, parts, strict=True)), dict(zip(names, found["information"].T, strict=True))
