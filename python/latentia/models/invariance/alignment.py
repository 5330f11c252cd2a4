"""Factor means and variances of many groups, without exact invariance."""

import json
import numbers
from collections import Counter
from typing import Any

import numpy as np

from latentia import _core, options
from latentia.errors import DataError, ModelError, listing, quoted
from latentia.models.common import MAX_STARTS
from latentia.models.invariance.fitter import Fitter
from latentia.models.invariance.scale import Scale
from latentia.models.invariance.steps import Steps
from latentia.results.fit import announce
from latentia.results.invariance.alignment import AlignedFactor, Alignment
from latentia.results.sem.derived import require_errors
from latentia.results.sem.fit import SemFit
from latentia.syntax.statements import parse

MAX_GROUPS = 300


def alignment(
    model: str,
    data: Any = None,
    *,
    group: str | None = None,
    n_starts: int = 50,
    epsilon: float = 0.01,
    alpha: float = 0.001,
    **cfa_options: Any,
) -> Alignment:
    """Compare factor means across many groups when a few parameters differ (Asparouhov and Muthén, 2014).

    Parameters
    ----------
    model : str
        Loadings and covariances in lavaan syntax. Each item has one factor.
    data : DataFrame
    group : str
        The column that holds the groups. In the first, each factor has mean 0 and variance 1.
    n_starts : int, default 50
    epsilon : float, default 0.01
        Smooths the loss ``(d² + epsilon)^¼`` of a difference `d` in pooled standard deviations.
    alpha : float, default 0.001
        The level at which a group's parameter is said to differ from the other groups'.
    **cfa_options
        Those of `cfa`, such as `ordered`, `estimator`, `sampling_weights` and `seed`.

    Returns
    -------
    Alignment
    """
    n_starts, alpha = options.whole("n_starts", n_starts, 1, MAX_STARTS), options.proportion("alpha", alpha)
    if not (isinstance(epsilon, numbers.Real) and 1e-6 <= epsilon <= 1):
        raise ModelError(f"epsilon must be a number from 0.000001 to 1, not {quoted(epsilon)}.")
    syntax, fitter = parse(model), Fitter.of("alignment", data, cfa_options | {"group": group})
    scale = Scale.of(syntax, "alignment")
    counts = Counter(item for items in scale.factors.values() for item in items)
    if crossed := [item for item, count in counts.items() if count > 1]:
        raise ModelError(f"{listing(crossed)} loads on several factors, but alignment() takes one at a time.")
    if not 2 <= len(fitter.settle(syntax)) <= MAX_GROUPS:
        raise ModelError(f"alignment() needs from 2 to {MAX_GROUPS} groups. Name their column with group=.")
    fit = fitter.fit(Steps(scale, 1, {}).syntax([]))
    if not fit.recipe.conventions.meanstructure:
        raise ModelError("alignment() needs the items' means.")
    if fit.recipe.conventions.categories and fit.recipe.conventions.parameterization != "theta":
        raise ModelError(
            "alignment() needs parameterization='theta': under delta, the items' units differ by group."
        )
    require_errors(fit, "aligned estimates")
    factors = [_align(fit, *pair, n_starts, float(epsilon)) for pair in scale.factors.items()]
    warnings = fit.warnings + [
        f"only one start reached the best alignment of {quoted(factor.name)}. Raise n_starts."
        for factor in factors
        if factor.n_best == 1 < n_starts
    ]
    return announce(Alignment(fit, factors, n_starts, alpha, warnings))


def _align(fit: SemFit, factor: str, items: list[str], n_starts: int, epsilon: float) -> AlignedFactor:
    """The core sees each item in its pooled standard deviation, and a threshold as minus an intercept."""
    categories, sizes = fit.recipe.conventions.categories, np.array(fit.group_sizes, dtype=float)
    terms = [(factor, "=~", item) for item in items]
    for item in items:
        cuts = range(1, len(categories.get(item, [])))
        terms += [(item, "|", f"t{number}") for number in cuts] or [(item, "~1", "")]
    item_of = [items.index(rhs if op == "=~" else lhs) for lhs, op, rhs in terms]
    found = {(row.lhs, row.op, row.rhs, row.group): at for at, row in enumerate(fit.parameters)}
    rows = np.array([[found[*term, group] for group in range(len(sizes))] for term in terms])
    positions = [fit.table.blocks[0].roles.variables.index(item) for item in items]
    pooled = np.average([fitted["cov"].diagonal()[positions] for fitted in fit.fitted], axis=0, weights=sizes)
    units = (np.sqrt(pooled)[item_of] * [-1 if op == "|" else 1 for _, op, _ in terms])[:, None]
    to_core = np.ones(rows.shape) / units
    to_core[: len(items)] *= _directions(fit, factor, (fit.est[rows] * to_core)[: len(items)])
    job = {"values": (fit.est[rows] * to_core).tolist(), "loading_of": item_of, "sizes": sizes.tolist()}
    result = _core.align(
        json.dumps(job | {"epsilon": epsilon}), n_starts, fit.recipe.method.seed, fit.recipe.runtime
    )
    from_core = np.repeat(np.append([1, 1], units), len(sizes))
    jacobian = result["jacobian"] * from_core[:, None] * to_core.ravel()
    free = np.array([fit.parameters[at].free for at in rows.ravel()])
    jacobian = jacobian.reshape(len(terms) + 2, len(sizes), len(free))
    spread = (jacobian.reshape(-1, len(free)) @ fit.covariance[np.ix_(free, free)]).reshape(jacobian.shape)
    return AlignedFactor(
        name=factor,
        terms=[(factor, "~1", ""), (factor, "~~", factor), *terms],
        item_of=item_of,
        est=(result["values"] * from_core).reshape(-1, len(sizes)),
        covariances=spread @ jacobian.transpose(0, 2, 1),
        n_best=result["n_best"],
    )


def _directions(fit: SemFit, factor: str, loadings: Any) -> Any:
    """−1 for each group whose configural factor points against the first group's."""
    agreement = loadings[:, 0] @ loadings
    if lost := [label for label, value in zip(fit.group_labels, agreement, strict=True) if abs(value) < 1e-6]:
        raise DataError(f"the items do not measure {quoted(factor)} in group {listing(lost)}. Leave it out.")
    return np.sign(agreement)
