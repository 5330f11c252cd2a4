"""Data from a population in lavaan syntax."""

import json
import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.data.sample import MAX_GROUPS
from latentia.errors import ModelError, quoted, suggestion
from latentia.results.calls import Recorded
from latentia.simulation.draw import MAX_VALUES, Draw, apportioned, labelled
from latentia.simulation.normal import Normal
from latentia.studies.population import Group, count_groups, read_population
from latentia.syntax.statements import Syntax, parse

#: Between a cause of gaps and the propensity to be missing.
GAP_CORRELATION = 0.7


def simulate(
    model: str,
    n: Any = 500,
    *,
    seed: int = 0,
    standardized: bool = False,
    thresholds: Any = None,
    missing_rate: Any = None,
    missing_by: Any = None,
    groups: Any = None,
    group: str | None = None,
    **unknown: object,
) -> pd.DataFrame:
    """Draw a data set from a population written in lavaan syntax.

    Parameters
    ----------
    model : str
        Syntax with a value for each term: ``f =~ 0.7*x1 + 0.6*x2``. A variance that is not written is
        1, a covariance or intercept 0, and a first loading 1. ``c(0.3, 0.5)*`` gives one per group.
    n : int, list or dict, default 500
        The number of rows in all; or that of each group, in a list or by label.
    seed : int, default 0
        The same seed gives the same rows.
    standardized : bool, default False
        Read the values as ``std_all``: residual variances make every variance 1.
    thresholds : list or dict, optional
        Cut every indicator, or the named variables, into ordered categories 1, 2, ... The syntax may
        do so too: ``x1 | -0.5*t1 + 0.5*t2``. The response has a variance of 1 unless its residual
        variance is written.
    missing_rate : float or dict, optional
        The share of missing values in every outcome, or in the named variables.
    missing_by : str or dict, optional
        A complete, continuous variable whose high values make gaps likelier (MAR), for all variables
        with gaps or for each. Without it, gaps are completely at random.
    groups : list or dict, optional
        The relative sizes of the groups, in a list or by label. By default they are equal.
    group : str, default "group"
        The name of the column of groups.

    Returns
    -------
    DataFrame
        The observed variables. Ordinal items are ordered categoricals.
    """
    options.refuse_unknown("simulate", unknown, simulate.__annotations__)
    is_listed = isinstance(n, Mapping) or len(options.several(n)) > 1
    if is_listed and groups is not None:
        raise ModelError("n has the size of each group, so groups must be left out.")
    sizes = [
        options.whole("n", size, 1, MAX_VALUES)
        for size in (n.values() if isinstance(n, Mapping) else options.several(n) or [n])
    ]
    population = Population.of(
        model, standardized, thresholds, missing_rate, missing_by, n if is_listed else groups, group
    )
    return population.draw(sum(sizes), options.seed(seed))


@dataclass
class Population:
    syntax: Syntax
    groups: list[Group]
    normals: list[Normal]
    #: Empty without groups.
    labels: list[Any]
    shares: list[float]
    column: str

    @classmethod
    def of(
        cls, model: str, standardized: bool, thresholds: Any, rates: Any, causes: Any, sizes: Any, column: Any
    ) -> "Population":
        if isinstance(model, Recorded):
            raise ModelError(
                "a population is syntax with values, or one fit. Use fit.simulate() or power(fit, n); a "
                "comparison has its fits, such as comparison.best()."
            )
        syntax = parse(model)
        labels, shares = _groups(sizes, syntax)
        groups = read_population(syntax, labels, options.flag("standardized", standardized), thresholds)
        normals = [group.normal() for group in groups]
        for group, normal in zip(groups, normals, strict=True):
            normal.gaps = _gaps(group, normal, rates, causes)
        if column is not None and not (labels and isinstance(column, str)):
            raise ModelError(
                "group is the name for a column of groups, and needs a population that has them."
            )
        if labels and (column or "group") in normals[0].names:
            raise ModelError(
                f"{quoted(column or 'group')} is a variable. Name the groups' column with group=."
            )
        return cls(syntax, groups, normals, labels, shares, column or "group")

    def sizes(self, n: int) -> list[int]:
        Draw.of(n, 0).size(n, len(self.normals[0].names))
        return apportioned(n, self.shares)

    def draw(self, n: int, seed: int) -> pd.DataFrame:
        first, sizes = self.normals[0], self.sizes(n)
        spec = json.dumps([normal.spec() for normal in self.normals])
        values = _core.simulate_normal(spec, sizes, np.empty((0, 0)), seed, options.Runtime())
        columns: dict[str, Any] = {
            name: column
            for name, column in zip(first.names, values.T, strict=True)
            if name not in first.products
        }
        for name, cuts in first.thresholds.items():
            codes = np.nan_to_num(columns[name]).astype(np.intp) - 1
            columns[name] = labelled(codes, range(1, len(cuts) + 2), ordered=True)
        if self.labels:
            columns[self.column] = pd.Categorical.from_codes(
                np.repeat(np.arange(len(sizes)), sizes), pd.Index(self.labels)
            )
        return pd.DataFrame(columns, copy=False)


def _groups(sizes: Any, syntax: Syntax) -> tuple[list[Any], list[float]]:
    """The labels, by default the syntax's headings or 1, 2, ..., and the relative sizes."""
    shares = list(sizes.values()) if isinstance(sizes, Mapping) else options.several(sizes)
    shares = [1.0] * count_groups(syntax) if sizes is None else shares
    if not 0 < len(shares) <= MAX_GROUPS or not all(
        isinstance(share, numbers.Real) and 0 < float(share) < math.inf for share in shares
    ):
        raise ModelError(f"groups must be up to {MAX_GROUPS:,} positive sizes, in a list or by label.")
    headings = [section.group.text for section in syntax.sections if section.group]
    is_named = len(headings) == len(shares) and not all(map(str.isdigit, headings))
    labels = list(
        sizes if isinstance(sizes, Mapping) else headings if is_named else range(1, len(shares) + 1)
    )
    return labels if len(shares) > 1 else [], [float(share) for share in shares]


def _gaps(group: Group, normal: Normal, rates: Any, causes: Any) -> list[dict[str, Any]]:
    """A value is missing where a standard normal propensity is above its quantile."""
    if rates is None:
        if causes is not None:
            raise ModelError("missing_by says what the gaps depend on. Give their share with missing_rate.")
        return []
    names = [name for name in normal.names if name not in normal.products]
    complete = list(causes.values()) if isinstance(causes, Mapping) else [] if causes is None else [causes]
    if not isinstance(rates, Mapping):
        outcomes = [name for name in names if group.paths[group.names.index(name)].any()] or names
        rates = {name: rates for name in outcomes if name not in complete}
    causes = causes if isinstance(causes, Mapping) else {name: causes for name in rates if complete}
    for name in (*rates, *complete):
        if name not in names:
            raise ModelError(
                f"{quoted(name)} is no observed variable of the population.{suggestion(str(name), names)}"
            )
    for name, cause in causes.items():
        is_moved = any(
            abs(effects[normal.names.index(cause)]) > 1e-12 for _, effects in normal.products.values()
        )
        if name not in rates:
            raise ModelError(f"missing_by names {quoted(name)}, which has no missing_rate.")
        if cause in rates or cause in normal.thresholds or is_moved:
            raise ModelError(f"missing_by needs a complete, normal variable, which {quoted(cause)} is not.")
    gaps = []
    for name, rate in rates.items():
        if isinstance(rate, numbers.Real) and rate == 0:
            continue
        offset, slope, cause = _core.normal_quantile(options.proportion("missing_rate", rate)), 0.0, 0
        if name in causes:
            cause, noise = normal.names.index(causes[name]), math.sqrt(1 - GAP_CORRELATION**2)
            slope = GAP_CORRELATION / noise / math.sqrt(normal.cov[cause, cause] or math.inf)
            offset = offset / noise - slope * normal.mean[cause]
        gaps.append({"variable": normal.names.index(name), "cause": cause, "slope": slope, "offset": offset})
    return gaps
