"""From a model's syntax and a frame to its measures and arrays."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from latentia.data.measures import Measure, Measures
from latentia.data.redundancy import unused_in_groups
from latentia.data.sample import read_groups
from latentia.data.source import Source
from latentia.errors import DataError, ModelError, quoted
from latentia.specs.sem_layout import Part, check_columns
from latentia.syntax.roles import roles_of
from latentia.syntax.statements import Section, Syntax


def find_measures(
    syntax: Syntax,
    source: Source,
    outcome: Callable[[str], Measure],
    nominal: list[str],
    fixed_x: bool = True,
) -> dict[str, Measure]:
    """The columns that a model uses. `outcome` describes one that something predicts.

    A name such as ``y.b`` is a level of `y`, if that is among the `nominal` columns.
    """
    frame = source.frame
    if any(section.level for section in syntax.sections):
        raise ModelError("marginal ML does not support level: blocks. For clustered rows, pass cluster=.")

    def column(name: str) -> str:
        return name if name in frame else next((own for own in nominal if name.startswith(f"{own}.")), name)

    terms = [term for section in syntax.sections for term in section.terms]
    if nominal:
        terms = [
            term._replace(rhs=column(term.rhs)) if term.op == "=~" else term._replace(lhs=column(term.lhs))
            for term in terms
        ]
    roles = roles_of(terms)
    products = {name: tokens for name, tokens in syntax.products.items() if name not in frame}
    observed = {
        name: [token for token in tokens if token.text not in roles.latent]
        for name, tokens in products.items()
    }
    source.warnings += check_columns(
        replace(syntax, products=observed), Part(Section(terms=terms), roles, 0, None), frame
    )
    parts = [token.text for tokens in observed.values() for token in tokens]
    dependent = {term.rhs if term.op == "=~" else term.lhs for term in terms if term.op in ("=~", "~", "|")}
    predictors = {term.rhs for term in terms if term.op == "~"}.union(parts)
    measures: dict[str, Measure] = {}
    for name in dict.fromkeys(name for name in roles.observed + parts if name not in products):
        is_given = name not in roles.observed or (fixed_x and name in roles.covariates)
        measures[name] = measure = (
            outcome(name) if name in dependent else Measure(name, "given" if is_given else "gaussian")
        )
        measure.feeds = measure.is_item and name in predictors
        if measure.feeds and measure.family == "nominal":
            raise ModelError(f"the nominal {quoted(name)} cannot be a predictor. Use dummies of its levels.")
        if name in source.taken:
            raise ModelError(
                f"column {quoted(name)} is a variable of the model, so it cannot have another role too."
            )
    return measures


def read_rows(
    by_name: dict[str, Measure], source: Source, group: str | None, group_label: Any, listwise: bool = False
) -> tuple[Measures, dict[str, Any], bool]:
    """The measures with their levels, the core's arrays, and whether the order of the groups is open."""
    if group is None and group_label is not None:
        raise ModelError("group_label needs group, the name of the column that holds the groups.")
    grouping = (
        None if group is None else read_groups(source.frame, source.rows, group, group_label, source.codes)
    )
    if group in by_name:
        raise ModelError(f"{quoted(group)} is the group column, so it cannot be a variable of the model too.")
    if grouping and len(grouping.labels) < 2:
        raise ModelError(f"group column {quoted(group)} has a single group. Leave out group=.")
    if grouping and len(grouping.labels) >= source.rows.n_used and not source.survey.names.get("frequency"):
        raise DataError(f"group column {quoted(group)} has a different value in every row, as an ID has.")
    measures = Measures(by_name, source.codes, group, grouping.labels if grouping else [])
    arrays, warnings = measures.learn(source.frame, source.rows, listwise)
    source.warnings += warnings
    if grouping:
        arrays["groups"] = source.rows.select(grouping.codes).astype(np.uint32)[:, None]
        names, levels = [each.name for each in measures.coded], [each.levels for each in measures.coded]
        source.warnings += unused_in_groups(
            names, levels, arrays["codes"], arrays["groups"][:, 0], grouping.labels
        )
    for measure, column in zip(measures.numeric, arrays["values"].T, strict=True):
        if measure.is_categorical:
            measure.mean, measure.sd = float(column.mean()), float(column.std())
    return measures, arrays, bool(grouping and grouping.ambiguous)
