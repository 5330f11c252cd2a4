"""The sample of a single-level model for continuous variables."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats, Positions
from latentia.data.design import DesignColumns
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import count_observed, keep_rows, screen
from latentia.data.rows import Rows
from latentia.data.sample import Sample, labelled_matrix, per_group, read_groups, read_moments
from latentia.data.variables import read_variables
from latentia.errors import DataError, ModelError, listing, quoted
from latentia.models.sem.request import Request
from latentia.options import Runtime
from latentia.results.sem.recipe import Method, Recipe
from latentia.specs.sem_layout import Part, check_columns, lay_out
from latentia.syntax.automatic import Conventions
from latentia.syntax.compiled import compile_table
from latentia.syntax.statements import Syntax
from latentia.syntax.table import Table


@dataclass
class Loaded:
    """A sample with the model laid out on its groups."""

    parts: list[Part]
    labels: list[Any]
    rows: Rows
    sample: Sample = field(default_factory=Sample)
    has_gaps: bool = False
    warnings: list[str] = field(default_factory=list)

    @property
    def places(self) -> list[str]:
        return [f" in group {quoted(label)}" for label in self.labels] or [""]


def recipe_of(
    request: Request,
    syntax: Syntax,
    table: Table,
    conventions: Conventions,
    method: Method,
    loaded: Loaded,
    codes: MissingCodes,
) -> Recipe:
    return Recipe(
        kind=request.kind,
        syntax=syntax.source.text,
        conventions=conventions,
        method=method,
        model=compile_table(table, conventions.fixed_x),
        options=method.for_core(loaded.has_gaps, loaded.places),
        group=request.group,
        products={name: [token.text for token in tokens] for name, tokens in syntax.products.items()},
        codes=codes,
        runtime=Runtime.of(request.n_jobs),
    )


def load_moments(request: Request, syntax: Syntax) -> Loaded:
    for name in ("group", "missing", "aux", "na_values", "ordered", *request.design_columns()):
        if options.several(getattr(request, name)) not in ([], [False], ["listwise"]):
            raise ModelError(f"{name} needs the rows of data, not sample_cov.")
    labels, groups = per_group(request.sample_cov, request.sample_mean, request.sample_nobs)
    if request.group_label is not None:
        given = options.several(request.group_label)
        if len(given) != len(labels) or (isinstance(request.sample_cov, dict) and given != labels):
            raise ModelError("group_label must have one label for each matrix in sample_cov, in their order.")
        labels = given
    loaded = Loaded(lay_out(syntax, labels), labels, Rows(pd.RangeIndex(0)))
    for part, (cov, mean, nobs) in zip(loaded.parts, groups, strict=True):
        frame = labelled_matrix(cov)
        loaded.warnings = check_columns(syntax, part, frame, "sample_cov")
        loaded.sample.moments.append(read_moments(frame, mean, nobs, part.roles.observed))
    return loaded


class RowReader:
    """Reads in two steps, because what is done about gaps depends on whether there are any."""

    def __init__(self, request: Request, syntax: Syntax, data: Any) -> None:
        for name in ("sample_mean", "sample_nobs"):
            if getattr(request, name) is not None:
                raise ModelError(f"{name} goes with sample_cov, not with data.")
        if request.group is None and request.group_label is not None:
            raise ModelError("group_label needs group, the name of the column that holds the groups.")
        self.request, self.syntax, self.frame = request, syntax, Frame(data)
        self.codes, rows = MissingCodes(request.na_values, self.frame), Rows(self.frame.index)
        self.design = DesignColumns(self.frame, rows, self.codes, **request.design_columns())
        self.groups: Positions | None = None
        if request.group is None:
            self.loaded = Loaded(lay_out(syntax, []), [], rows)
        else:
            grouping = read_groups(self.frame, rows, request.group, request.group_label, self.codes)
            self.loaded = Loaded(lay_out(syntax, grouping.labels, grouping.ambiguous), grouping.labels, rows)
            self.groups = grouping.codes
        distinct = {id(part.roles): part for part in self.loaded.parts}.values()
        self.loaded.warnings = list(
            dict.fromkeys(message for part in distinct for message in check_columns(syntax, part, self.frame))
        )
        #: The columns of `values`.
        self.names = list(dict.fromkeys(name for part in distinct for name in part.roles.observed))
        if request.group in self.names:
            raise ModelError(
                f"{quoted(request.group)} is the group column, so it cannot be a variable of the model too."
            )
        self.values: Floats = np.empty((0, 0))

    def ordinal_names(self) -> list[str]:
        """The outcomes that `ordered` names, or else the ordered categoricals and those with thresholds."""
        outcomes = dict.fromkeys(
            name for part in self.loaded.parts for name in part.roles.outcomes if name in self.frame
        )
        ordered = self.request.ordered
        if ordered is None:
            cut = {term.lhs for section in self.syntax.sections for term in section.terms if term.op == "|"}
            cut |= self.frame.ordered()
            return [name for name in outcomes if name in cut]
        if isinstance(ordered, bool | np.bool_):
            return list(outcomes) if ordered else []
        named = options.names("ordered", ordered)
        self.frame.require(named)
        if covariates := [name for name in named if name in self.names and name not in outcomes]:
            raise ModelError(
                f"ordered names the covariate {listing(covariates)}. A covariate is used as a number or as "
                "dummies."
            )
        return [name for name in outcomes if name in named]

    def read(self, fixed_x: bool, read: Callable[..., Floats] = read_variables) -> None:
        """Read the values, and drop the rows that no method can use."""
        products = {name: [token.text for token in tokens] for name, tokens in self.syntax.products.items()}
        self.values = read(self.frame, self.names, products, self.codes)
        if not np.isnan(self.values.min()):
            return
        self.loaded.rows.drop(
            self._count("outcomes" if fixed_x else "observed")[0] == 0, "no observed outcome"
        )
        if fixed_x:
            self.loaded.rows.drop(self._count("covariates")[1], "a missing covariate")
        self.loaded.has_gaps = bool(self.loaded.rows.select(self._count("observed")[1]).any())

    def _count(self, role: str) -> tuple[Any, Any]:
        """For each row: how many of its group's variables in this role it has, and whether it lacks any."""
        position = {name: position for position, name in enumerate(self.names)}
        by_names: dict[tuple[str, ...], list[int]] = {}
        for part in self.loaded.parts:
            by_names.setdefault(tuple(getattr(part.roles, role)), []).append(part.group)
        counts, lacking = np.zeros(len(self.values), dtype=np.int32), np.zeros(len(self.values), dtype=bool)
        for names, groups in by_names.items():
            own = slice(None) if self.groups is None else np.isin(self.groups, groups)
            counts[own] = count_observed(self.values, [position[name] for name in names])[own]
            lacking[own] = counts[own] < len(names)
        return counts, lacking

    def drop_incomplete(self) -> None:
        if self.loaded.has_gaps:
            self.loaded.rows.drop(self._count("observed")[1], "a missing value")
            self.loaded.has_gaps = False

    def finish(self, listwise: bool) -> Loaded:
        """Sort the rows by group, and check the values that are left."""
        loaded, rows = self.loaded, self.loaded.rows
        if listwise:
            self.drop_incomplete()
        groups, offsets = None, [0, rows.n_used]
        if self.groups is not None:
            rows.reorder(np.argsort(rows.select(self.groups), kind="stable"))
            groups = rows.select(self.groups)
            offsets = np.searchsorted(groups, np.arange(len(loaded.labels) + 1)).tolist()
        values = self.values if rows.used is None else keep_rows(self.values, rows.used)
        loaded.sample = sample = Sample(values, offsets)
        sample.design = self.design.design(groups if len(set(np.diff(offsets)) & {0}) == 0 else None)
        for part, place in zip(loaded.parts, loaded.places, strict=True):
            names = part.roles.observed
            if names != self.names:
                own = sample.of_group(part.group, len(self.names))
                own[:, : len(names)] = own[:, [self.names.index(name) for name in names]]
            own = sample.of_group(part.group, len(names))
            if len(own) <= len(names):
                raise DataError(
                    f"there are {len(own):,} usable rows{place} for {len(names):,} variables. A covariance "
                    "matrix needs more rows than variables."
                )
            screen(own, names, self.codes, where=place)
        return loaded
