"""The fit of a single-level model to ordinal and mixed variables."""

import json
from typing import Any

import numpy as np

from latentia import _core
from latentia.data.ordinal import OrdinalReader
from latentia.errors import DataError, ModelError, listing, quoted
from latentia.models.sem.ordinal_method import choose_method
from latentia.models.sem.reading import Loaded, RowReader, recipe_of
from latentia.results.sem.assemble import fields_of
from latentia.results.sem.ordinal import OrdinalFit
from latentia.results.sem.ordinal_statistics import Layout
from latentia.results.sem.recipe import Method
from latentia.syntax.table import Table, build_table
from latentia.workers import spread

#: Statistics × parameters, and statistics × rows or statistics, whichever is less.
MAX_NUMBERS = 500_000_000
MAX_WLS_STATISTICS = 10_000


def fit_rows(reader: RowReader, ordered: list[str]) -> OrdinalFit:
    request, syntax = reader.request, reader.syntax
    method, fixed_x = choose_method(request), request.is_conditional(usually=True)
    _check_roles(reader, ordered)
    loaded, categories = _load(reader, ordered, fixed_x, listwise=method.missing == "listwise")
    if not loaded.has_gaps and request.missing is None:
        method.missing = "listwise"
    conventions = request.conventions(
        len(loaded.labels),
        fixed_x=fixed_x,
        means_needed="ordinal variables",
        means_usual=True,
        categories=categories,
    )
    table = build_table(syntax, loaded.parts, conventions, max(1, len(loaded.labels)))
    layouts = [Layout.of(block.roles, conventions) for block in table.blocks]
    _check_size(layouts, table, method, loaded)
    codes = reader.codes.settled([*reader.names, request.group or ""])
    recipe = recipe_of(request, syntax, table, conventions, method, loaded, codes)
    recipe.options = json.dumps(
        json.loads(recipe.options) | {"parameterization": conventions.parameterization}
    )
    with recipe.runtime.tracked(
        request.progress if method.bootstrap else False, method.bootstrap, "draw"
    ) as runtime:
        result = spread(request.executor, _core.ordinal_fit)(recipe, loaded.sample, runtime)
    for layout, summary, place in zip(layouts, result["summaries"], loaded.places, strict=True):
        loaded.warnings += layout.problems(summary, place)
    result |= {"coverage": [], "saturated": True, "loglik": None, "saturated_loglik": None}
    return OrdinalFit(
        **fields_of(result, recipe, table, loaded.sample, loaded.rows, loaded.labels, loaded.warnings),
        summaries=result["summaries"],
        implied=result["implied"],
    )


def _check_roles(reader: RowReader, ordered: list[str]) -> None:
    for name, factors in reader.syntax.products.items():
        if used := [token for token in factors if token.text in ordered and name not in reader.frame]:
            raise reader.syntax.source.error(
                used[0],
                f"multiplies the ordinal variable {quoted(used[0].text)}, whose categories are not numbers.",
            )
    for part in reader.loaded.parts:
        if part.roles.composites:
            raise ModelError(
                f"the composite {listing(part.roles.composites)} needs a model without ordinal variables."
            )
        if both := [name for name in part.roles.covariates if name in ordered]:
            raise ModelError(
                f"{listing(both)} is an ordinal outcome in one group, but a covariate in another."
            )


def _load(
    reader: RowReader, ordered: list[str], fixed_x: bool, listwise: bool
) -> tuple[Loaded, dict[str, list[Any]]]:
    """The sample, and the categories that its rows have."""
    items, n_read = OrdinalReader(ordered, reader.loaded.rows), -1
    # A category may leave with the rows that are dropped.
    while n_read != items.rows.n_used:
        n_read = items.rows.n_used
        reader.read(fixed_x, items.read)
        if listwise:
            reader.drop_incomplete()
    if reader.groups is not None:
        _check_categories(reader, items.categories)
    reader.loaded.warnings += items.warnings
    return reader.finish(listwise), items.categories


def _check_categories(reader: RowReader, categories: dict[str, list[Any]]) -> None:
    loaded, n_groups = reader.loaded, len(reader.loaded.labels)
    groups = loaded.rows.select(reader.groups)
    for name, levels in categories.items():
        values = np.nan_to_num(
            loaded.rows.select(reader.values[:, reader.names.index(name)]), nan=len(levels)
        )
        cells = np.bincount(
            groups * (len(levels) + 1) + values.astype(np.intp), minlength=n_groups * (len(levels) + 1)
        )
        for part, counts in zip(loaded.parts, cells.reshape(n_groups, -1), strict=True):
            if counts.any() and not counts[:-1].all() and name in part.roles.observed:
                empty = [level for level, count in zip(levels, counts, strict=False) if not count]
                raise DataError(
                    f"item {quoted(name)} has no answer {listing(empty)}{loaded.places[part.group]}, so its "
                    "thresholds cannot be estimated there. Merge that category with its neighbour in all "
                    "groups, or leave out the item or the group."
                )


def _check_size(layouts: list[Layout], table: Table, method: Method, loaded: Loaded) -> None:
    sizes = [layout.n_statistics for layout in layouts]
    if method.estimator == "wls" and max(sizes) > MAX_WLS_STATISTICS:
        raise ModelError(
            f"WLS would invert a matrix of {max(sizes):,} sample statistics; the limit is "
            f"{MAX_WLS_STATISTICS:,}. Use WLSMV."
        )
    design, n_rows = loaded.sample.design, loaded.rows.n_used
    by_row = max(layout.n_by_row for layout in layouts)
    if design.cluster is not None or design.strata is not None:
        n_units = n_rows if design.cluster is None else int(design.cluster.max()) + 1
        spread = n_units * (sum(sizes) if design.strata is not None or design.groups is None else max(sizes))
    else:
        spread = max(sizes) * min(n_rows, max(sizes))
    n_marginal = sum(layout.n_marginal for layout in layouts)
    if (count := max(sum(sizes) * max(table.n_free, n_marginal), n_rows * by_row, spread)) > MAX_NUMBERS:
        raise ModelError(
            f"with {sum(sizes):,} sample statistics, {table.n_free:,} parameters and {n_rows:,} rows, "
            f"{method.name} needs a table of {count:,} numbers; the limit is {MAX_NUMBERS:,}."
        )
