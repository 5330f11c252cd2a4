"""Direct, indirect and total effects."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.errors import ModelError, listing, suggestion
from latentia.parameters import Parameter
from latentia.results.fit import flat_frame
from latentia.results.intervals import wald_columns
from latentia.results.sem.derived import Derived, Interval
from latentia.syntax.compiled import place, positions_in
from latentia.syntax.table import Block

if TYPE_CHECKING:
    from latentia.results.sem.fit import SemFit

_ROUTES = ("direct", "indirect", "total")


def effects_of(
    fit: "SemFit", causes: Any, outcomes: Any, scope: str | None, interval: Interval
) -> pd.DataFrame:
    if any(fitted["explosive"] for fitted in fit.fitted):
        raise ModelError("a feedback loop is unstable, so total effects do not exist.")
    causes, outcomes = _chosen(fit, "causes", causes), _chosen(fit, "outcomes", outcomes)
    rows: list[Parameter] = []
    wanted: list[list[tuple[str, int, int]]] = []
    #: For each row, its place among all that are wanted; -1 for an effect without a route.
    places: list[int] = []
    for block in fit.table.blocks:
        names, first, own = block.roles.variables, sum(map(len, wanted)), list[tuple[str, int, int]]()
        direct, indirect = _routes(fit, block)
        kept = np.outer([name in outcomes for name in names], [name in causes for name in names])
        group = fit.parameters[block.rows[0]].group
        for i, j in np.argwhere((direct | indirect) & kept).tolist():
            rows += [Parameter(names[i], "~", names[j], group=group, level=block.level)] * 3
            at = first + len(own)
            if direct[i, j] and indirect[i, j]:
                own += [(route, i, j) for route in _ROUTES]
                places += [at, at + 1, at + 2]
            else:
                own.append(("total", i, j))
                places += [at, -1, at] if direct[i, j] else [-1, at, at]
        wanted.append(own)
    if not rows:
        raise ModelError("the model has no path from any of the causes to any of the outcomes.")
    paths = [position for position, row in enumerate(fit.parameters) if row.op in ("~", "=~")]
    columns = Derived(fit, {"effects": wanted}, scope, paths).columns(interval)
    zero = wald_columns(np.zeros(1), np.zeros(1), interval.level)
    return flat_frame(
        fit._name_columns(rows)
        | {"effect": list(_ROUTES) * (len(rows) // 3)}
        | {name: np.append(values, zero[name])[places] for name, values in columns.items()}
    )


def _chosen(fit: "SemFit", option: str, value: Any) -> set[str]:
    known = {name for block in fit.table.blocks for name in block.roles.variables}
    names = options.names(option, value)
    if unknown := [name for name in names if name not in known]:
        raise ModelError(
            f"{option} names {listing(unknown)}, which the model does not "
            f"have.{suggestion(unknown[0], known)}"
        )
    return known if value is None else set(names)


def _routes(fit: "SemFit", block: Block) -> tuple[Any, Any]:
    """Outcomes × causes: whether there is a path, and whether there is a route of several paths."""
    positions = positions_in(block)
    direct = np.zeros((len(positions), len(positions)), dtype=bool)
    for row in fit.parameters[block.rows.start : block.rows.stop]:
        if row.op in ("~", "=~") and row.value != 0:
            direct[place(row, positions)[1:]] = True
    reach, indirect = direct.copy(), np.zeros_like(direct)
    for stop in np.flatnonzero(direct.any(axis=0) & direct.any(axis=1)):
        through = np.outer(reach[:, stop], reach[stop])
        reach |= through
        indirect |= through
    np.fill_diagonal(indirect, False)
    return direct, indirect
