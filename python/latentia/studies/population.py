"""A population written in lavaan syntax, with a value for each parameter."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from latentia import options
from latentia.arrays import Floats
from latentia.errors import ModelError, listing, quoted, suggestion
from latentia.simulation.normal import Normal, is_semidefinite, total_effects
from latentia.specs.sem_layout import Part, lay_out
from latentia.syntax.automatic import Draft, written_rows
from latentia.syntax.compiled import place
from latentia.syntax.statements import Syntax

MAX_CATEGORIES = 250
_UNSUPPORTED = {
    "<~": "composites. Write the composite as a regression on its indicators",
    "~*~": "scale factors. Give the item's residual variance",
}


@dataclass
class Group:
    """One group's values, over its observed and then its latent variables. Paths run from column to row."""

    names: list[str]
    n_observed: int
    paths: Floats
    residuals: Floats
    intercepts: Floats
    thresholds: dict[str, list[float]]
    products: dict[str, list[str]]

    @property
    def cov(self) -> Floats:
        total = total_effects(self.paths)
        return total @ self.residuals @ total.T

    def normal(self) -> Normal:
        total, size = total_effects(self.paths), self.n_observed
        products = {name: (own, total[:size, self.names.index(name)]) for name, own in self.products.items()}
        mean = (total @ self.intercepts)[:size]
        return Normal(self.names[:size], mean, self.cov[:size, :size], dict(products), self.thresholds)


def count_groups(syntax: Syntax) -> int:
    if headings := {section.group.text for section in syntax.sections if section.group}:
        return len(headings)
    terms = syntax.sections[0].terms
    return max((len(modifier.values) for term in terms for modifier in term.modifiers), default=1)


def read_population(syntax: Syntax, labels: list[Any], standardized: bool, thresholds: Any) -> list[Group]:
    """One for each of `labels`, which is empty without groups."""
    if level := syntax.sections[0].level:
        raise syntax.source.error(
            level,
            "begins a level, and a population in syntax has only one.",
            "Use fit.simulate() of a two-level fit.",
        )
    parts, n_groups = lay_out(syntax, labels), max(len(labels), 1)
    if any(set(part.roles.observed) != set(parts[0].roles.observed) for part in parts):
        raise ModelError("every group of a population must have the same observed variables.")
    drafts = [
        written_rows(syntax.source, own.terms, roles, *((0, 1) if own.group else (group, n_groups)))
        for own, roles, group, _ in parts
    ]
    rows = [draft.row for own in drafts for draft in own.values()]
    for row in rows:
        row.value = row.start if row.value is None else row.value
    by_label = {row.label: row.value for row in reversed(rows) if row.label and row.value is not None}
    for row in rows:
        row.value = by_label.get(row.label) if row.value is None else row.value
    groups = []
    for part, own in zip(parts, drafts, strict=True):
        part = part._replace(roles=replace(part.roles, observed=parts[0].roles.observed))
        groups.append(_group(syntax, part, list(own.values()), standardized, thresholds))
    if any(_shape(group) != _shape(groups[0]) for group in groups):
        raise ModelError("an ordinal item needs the same number of thresholds in every group.")
    return groups


def _shape(group: Group) -> dict[str, int]:
    return {name: len(cuts) for name, cuts in group.thresholds.items()}


def _group(syntax: Syntax, part: Part, drafts: list[Draft], standardized: bool, thresholds: Any) -> Group:
    names, size = part.roles.variables, len(part.roles.variables)
    positions = {name: position for position, name in enumerate(names)}
    products = _products(syntax, part, standardized)
    paths, residuals, intercepts = np.zeros((size, size)), np.zeros((size, size)), np.zeros(size)
    is_stated, cuts, factors = np.zeros(size, dtype=bool), dict[str, dict[int, float]](), set()
    for draft in drafts:
        row, token = draft.row, draft.token
        assert token is not None
        if row.op in _UNSUPPORTED or row.efa:
            reason = _UNSUPPORTED.get(row.op, "factors to rotate. Give their loadings without efa()")
            raise syntax.source.error(token, f"cannot be simulated: a population has no {reason}.")
        is_marker = row.op == "=~" and row.lhs not in factors and not standardized and not draft.decided
        factors |= {row.lhs} if row.op == "=~" else set()
        if (value := 1.0 if row.value is None and is_marker else row.value) is None:
            example = f"0.5*{row.label}*" if row.label else "0.5*"
            advice = f"Write it before the term, as in {example}{row.rhs or 1}."
            raise syntax.source.error(token, f"gives {quoted(row.name)} no population value.", advice)
        if row.lhs in products or (row.op == "~~" and row.rhs in products):
            raise syntax.source.error(token, "gives a value to a product, which follows from its factors.")
        kind, i, j = place(row, positions)
        if kind == "threshold":
            cuts.setdefault(row.lhs, {})[j] = value
        elif kind == "intercept":
            intercepts[i] = value
        elif kind == "covariance":
            residuals[i, j] = residuals[j, i] = value
            is_stated[i] |= i == j
        else:
            paths[i, j] = value
    ordinal = _thresholds(cuts, thresholds, part)
    is_open = ~is_stated & ~np.isin(names, list(products))
    is_unit = is_open & (standardized | np.isin(names, list(ordinal)))
    residuals[is_open, is_open] = 1.0
    group = Group(names, len(part.roles.observed), paths, residuals, intercepts, ordinal, products)
    if is_unit.any():
        _complete(group, np.flatnonzero(is_unit), standardized)
    _check(group, standardized)
    return group


def _products(syntax: Syntax, part: Part, standardized: bool) -> dict[str, list[str]]:
    products = {}
    for name in (name for name in syntax.products if name in part.roles.observed):
        products[name] = [token.text for token in syntax.products[name]]
        for token in syntax.products[name]:
            if token.text not in part.roles.observed:
                raise syntax.source.error(
                    token,
                    f"multiplies {quoted(token.text)}, which is no observed variable of the population.",
                )
            if standardized:
                raise syntax.source.error(token, "has a product, so it cannot take standardized=True.")
    return products


def _thresholds(written: dict[str, dict[int, float]], given: Any, part: Part) -> dict[str, list[float]]:
    """Those of the syntax, and those of the option: a list for every indicator, or lists by name."""
    found = {name: [cuts.get(j, math.nan) for j in range(len(cuts))] for name, cuts in written.items()}
    if given is not None and not isinstance(given, Mapping):
        items = [
            term.rhs for term in part.section.terms if term.op == "=~" and term.rhs in part.roles.observed
        ]
        if not (given := {name: given for name in items if name not in found}):
            raise ModelError(
                "thresholds is for indicators without their own, and there are none. Give a dict."
            )
    for name, cuts in (given or {}).items():
        if name in found:
            raise ModelError(f"{quoted(name)} has thresholds both in the syntax and in thresholds=.")
        found[name] = [cut if isinstance(cut, numbers.Real) else math.nan for cut in options.several(cuts)]  # type: ignore[misc]
    for name, cuts in found.items():
        if name not in part.roles.observed:
            hint = suggestion(str(name), part.roles.observed)
            raise ModelError(f"{quoted(name)} has thresholds, but is no observed variable.{hint}")
        if not (0 < len(cuts) < MAX_CATEGORIES and np.isfinite(cuts).all() and (np.diff(cuts) > 0).all()):
            raise ModelError(
                f"the thresholds of {quoted(name)} must be 1 to {MAX_CATEGORIES - 1} increasing numbers: t1, "
                "t2, ..."
            )
    return {name: [float(cut) for cut in cuts] for name, cuts in found.items()}


def _complete(group: Group, unit: Any, standardized: bool) -> None:
    """Give the variables `unit` the residual variances that make their variances 1.

    Variances are linear in them. Standardized covariances are correlations of residuals, so they and
    the variances are found in turn.
    """
    total, stated = total_effects(group.paths), group.residuals.copy()
    if any(np.abs(total[unit, group.names.index(name)]).max() > 1e-12 for name in group.products):
        raise ModelError(
            "an ordinal item that depends on a product needs its residual variance, as in x ~~ 1*x."
        )
    squares, variances = total[np.ix_(unit, unit)] ** 2, stated.diagonal().copy()
    for _ in range(1000):
        sds = np.sqrt(variances.clip(0)) if standardized else np.ones(len(variances))
        group.residuals = stated * sds * sds[:, None]
        np.fill_diagonal(group.residuals, variances)
        excess = ((total @ group.residuals) * total).sum(axis=1)[unit] - 1
        if np.abs(excess).max() < 1e-13:
            break
        variances[unit] -= np.linalg.lstsq(squares, excess, rcond=None)[0]
    if lacking := [group.names[j] for j in unit if variances[j] < -1e-10]:
        remedy = "Make them smaller" if standardized else "Make them smaller, or give a residual variance"
        raise ModelError(f"the paths to {listing(lacking)} explain more than its variance of 1. {remedy}.")
    group.residuals[np.abs(group.residuals) < 1e-10] = 0.0


def _check(group: Group, standardized: bool) -> None:
    if negative := [
        name for name, own in zip(group.names, group.residuals.diagonal(), strict=True) if own < 0
    ]:
        raise ModelError(f"the variance of {listing(negative)} is negative.")
    if not (is_semidefinite(group.residuals) and np.isfinite(group.cov).all()):
        linked = np.flatnonzero(np.count_nonzero(group.residuals, axis=0) > 1)
        raise ModelError(
            f"the covariances among {listing(group.names[j] for j in linked)} are impossible: their matrix "
            "is not positive definite. A variance that is not given is 1."
        )
    off = [name for name, own in zip(group.names, group.cov.diagonal(), strict=True) if abs(own - 1) > 0.011]
    if standardized and off:
        raise ModelError(
            f"standardized=True needs variances of 1, which {listing(off)} does not have. Leave out its "
            "variance."
        )
