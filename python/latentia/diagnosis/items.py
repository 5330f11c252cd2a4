"""The checks of an item response model."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from latentia import _core
from latentia.data.categorical import MISSING
from latentia.diagnosis import checks
from latentia.errors import listing, quoted
from latentia.results.findings import Finding, Skipped
from latentia.results.latent import bank, item_fit
from latentia.specs.latent.instrument import UNIT_SLOPE

if TYPE_CHECKING:
    from latentia.results.latent.irt import IrtFit

#: The chance of a false alarm, over all items or all pairs.
FALSE_ALARM = 0.005
#: Smaller misfit does not matter, however large the sample.
LEAST_RMSEA = 0.02
LEAST_Q3 = 0.2
#: An infit further from 1 stands in for S-X² where that is undefined.
INFIT_MARGIN = 0.3


def findings(fit: "IrtFit") -> list[Finding | Skipped]:
    own: dict[str, Callable[[IrtFit], list[Finding]]] = {"sparse cells": _sparse_cells}
    if fit.converged:
        own |= {"reversed items": _reversed, "item fit": _misfit, "local dependence": _dependence}
    return [entry for name, check in own.items() for entry in checks.attempt(fit, name, partial(check, fit))]


def _sparse_cells(fit: "IrtFit") -> list[Finding]:
    columns = zip(fit.layout.measures.coded, bank.fitted_rows(fit)["codes"].T, strict=True)
    # The code of a missing answer is past every level.
    return checks.sparse(
        {
            m.name: dict(zip(m.levels, np.bincount(codes, fit.design.frequency), strict=False))
            for m, codes in columns
        }
    )


def _reversed(fit: "IrtFit") -> list[Finding]:
    """A free slope shows it by its sign. An item whose slope is fixed falls as the others rise."""
    itemtypes, found = fit.instrument.itemtypes, []
    if not any(kind in ("gpcm", "nominal", *UNIT_SLOPE, "1PL") for kind in itemtypes.values()):
        return []  # The general check judges these by their standardized loadings.
    for rows in checks.opposed(fit, None):
        if rows := [row for row in rows if fit.parameters[row].rhs in itemtypes]:
            found.append(checks.reversed_items(fit, rows))
    for factor, items in bank.items_by_factor(fit).items() if fit.has_rows else ():
        ordered = [name for name in items if itemtypes[name] != "nominal"]
        if any(itemtypes[name] in (*UNIT_SLOPE, "1PL") for name in ordered):
            against = [name for name in _falling(fit, ordered) if itemtypes[name] in (*UNIT_SLOPE, "1PL")]
            found += [
                Finding(
                    "reversed item",
                    f"The answers to {listing(against)} fall as those to the other items of {quoted(factor)} "
                    "rise, but the item type has no negative slope for that.",
                    "Reverse the answers or correct the key, and fit again.",
                    "problem",
                    against,
                )
            ] * bool(against)
    return found


def _falling(fit: "IrtFit", items: list[str]) -> list[str]:
    """Those whose correlation with the mean of the rest is clearly below 0."""
    arrays, names = bank.fitted_rows(fit), bank.item_names(fit)
    weights = arrays["weights"][:, 0] if "weights" in arrays else np.ones(len(arrays["codes"]))

    def deviations(name: str) -> tuple[np.ndarray, np.ndarray]:
        codes = arrays["codes"][:, names.index(name)]
        seen = codes != MISSING
        return seen * (codes - np.average(codes, weights=weights * seen)), seen

    total, count, found = np.zeros(len(weights)), np.zeros(len(weights)), []
    for own, seen in map(deviations, items):
        total, count = total + own, count + seen
    for name, (own, _) in zip(items, map(deviations, items), strict=True):
        products = own * (total - own) / np.maximum(count - 1, 1)
        found += [name] * bool(weights @ products < -2.5 * np.sqrt(weights @ products**2))
    return found


def _misfit(fit: "IrtFit") -> list[Finding]:
    names, arrays = np.array(bank.item_names(fit), dtype=object), bank.fitted_rows(fit)
    is_mostly_complete = (arrays["codes"].max(axis=1) != MISSING).mean() >= 0.9
    if is_mostly_complete and not (fit.design.is_complex or fit.layout.measures.given):
        tests = item_fit.sum_score_tests(fit, "holm", 5.0)[0]
        sizes = np.where(
            (tests["pvalue_adjusted"] < FALSE_ALARM) & (tests["rmsea"] > LEAST_RMSEA), tests["rmsea"], 0
        )
        worst = int(sizes.argmax())
        evidence = f"S-X² {tests['s_x2'][worst]:.1f} on {tests['df'][worst]} df"
    else:
        infit, z = item_fit.residuals(fit, None, arrays)["items"].T[:2]
        # Scores from a few items fit those too well, so only a high infit counts.
        sizes = np.where((infit > 1 + INFIT_MARGIN) & (z > _critical(len(names))), infit, 0)
        evidence = f"infit {infit[sizes.argmax()]:.2f}"
    if not (items := names[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]].tolist()):
        return []
    return [
        Finding(
            "misfitting item",
            f"The answers to {listing(items)} do not follow the fitted curves ({evidence} for "
            f"{quoted(items[0])}).",
            "See item_fit(). Give the worst a more flexible item type or leave it out, and look again: one "
            "bad item makes others seem to misfit.",
            names=items,
        )
    ]


def _dependence(fit: "IrtFit") -> list[Finding]:
    values, counts = item_fit.correlations(fit, None)
    if not (n_pairs := np.isfinite(values).sum() // 2):
        return []
    excess = values - np.nanmean(values)
    is_large = np.triu((excess > LEAST_Q3) & (values * np.sqrt(counts) > _critical(n_pairs)))
    if not is_large.any():
        return []
    first, second = np.unravel_index(np.where(is_large, excess, 0).argmax(), excess.shape)
    pair, count = [bank.item_names(fit)[item] for item in (first, second)], is_large.sum() - 1
    others = f" So {'is 1 other pair' if count == 1 else f'are {count} other pairs'}: see q3()." * bool(count)
    return [
        Finding(
            "local dependence",
            f"{quoted(pair[0])} and {quoted(pair[1])} are associated beyond the factors (Q3 "
            f"{values[first, second]:.2f}, which is {excess[first, second]:.2f} above the mean).{others}",
            "Reliability and slopes are then too high. Give such items a factor of their own, sum them into "
            "one item, or leave out one of the two.",
            names=pair,
        )
    ]


def _critical(n_tests: int) -> float:
    return -_core.normal_quantile(FALSE_ALARM / n_tests)
