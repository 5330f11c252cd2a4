"""Rows that move an estimate by more than its standard error."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from latentia import _core
from latentia.arrays import Floats
from latentia.errors import ModelError, quoted
from latentia.results.findings import Finding, Influence, Skipped

if TYPE_CHECKING:
    from latentia.results.fit import Fit

#: Units × parameters.
MAX_VALUES = 50_000_000
LEAST_UNITS = 10
#: The chance that normal data have a value beyond the second limit in `limit`.
FALSE_ALARM = 0.002
#: The scores of a mixture have heavier tails, from the rows between its classes.
MIXTURE_ALLOWANCE = 1.5
_MOST_SHOWN = 5
_BLOCK = 16_000


def require_room(n_units: int, n_params: int) -> None:
    if n_units * n_params > MAX_VALUES:
        raise ModelError(f"rows × parameters is {n_units * n_params:,}, and the limit is {MAX_VALUES:,}.")


def of_rows(
    fit: "Fit", changes: Floats, rows: Sequence[int], firsts: Any = None, unit: str = "row"
) -> Influence:
    """`changes` are unweighted, for these `rows` of the table. Larger units begin at the rows `firsts`."""
    labels, design = fit.rows.select(fit.rows.index), fit.design
    if design.sampling is not None and len(design.sampling) == len(changes):
        changes = changes * design.sampling[:, None]
    counts = (
        design.frequency if design.frequency is not None and len(design.frequency) == len(changes) else None
    )
    names = [fit.parameters[row].name for row in rows]
    return Influence(changes, names, labels if firsts is None else labels[firsts], unit, counts)


def pulls(influence: Influence) -> Floats:
    """Each change in units of the sandwich standard error that the other units give.

    The few largest changes are left out of that error, so that outliers do not hide each other.
    """
    changes = influence.changes
    counts = np.ones(len(changes)) if influence.counts is None else influence.counts
    n_largest, ratios = min(5, 1 + len(changes) // 100), np.empty(changes.shape, order="F")
    # A few parameters at a time stay in the cache.
    step = 1 + _BLOCK // len(changes)
    for first in range(0, changes.shape[1], step):
        squares = changes[:, first : first + step] ** 2
        # A row that stands for several observations is no outlier to be set aside.
        largest = np.partition(squares * (counts == 1)[:, None], -n_largest, axis=0)[-n_largest:].sum(axis=0)
        rest = np.einsum("i,ij->j", counts, squares) - largest
        scaled = np.sqrt(squares / np.where(rest > 1e-14 * largest, rest, np.inf))
        np.fmax(scaled, 0, out=ratios[:, first : first + step])
    return ratios


def limit(n_units: float, n_params: int) -> float:
    """One standard error; more in a small sample, where the squares of normal data reach that far."""
    extreme = _core.normal_quantile(FALSE_ALARM / (2 * n_units * n_params)) ** 2
    return max(1.0, (extreme - 1) / math.sqrt(2 * n_units))


def influential(fit: "Fit") -> list[Finding | Skipped]:
    influence = fit._influence()
    if isinstance(influence, str):
        return [Skipped("influential rows", influence)]
    if not influence.names:
        return []
    if len(influence.changes) < LEAST_UNITS:
        return [Skipped("influential rows", f"there are fewer than {LEAST_UNITS} {influence.unit}s")]
    ratios = pulls(influence)
    sizes, count = ratios.max(axis=1), len(ratios) if influence.counts is None else influence.counts.sum()
    allowance = MIXTURE_ALLOWANCE if getattr(fit, "n_classes", 1) > 1 else 1
    units = np.flatnonzero(sizes > allowance * limit(count, ratios.shape[1]))
    if not len(units):
        return []
    units = units[np.argsort(-sizes[units], kind="stable")]
    labels = influence.labels[units].tolist()
    which = "row" if influence.unit == "row" else f"the {influence.unit} of row"
    shown = "; ".join(
        f"{which} {quoted(label)} moves {quoted(influence.names[ratios[unit].argmax()])} by {sizes[unit]:.1f}"
        for unit, label in zip(units[:_MOST_SHOWN], labels, strict=False)
    )
    more = f"; and {len(units) - _MOST_SHOWN:,} more do likewise" * (len(units) > _MOST_SHOWN)
    return [
        Finding(
            "influential rows",
            f"In standard errors, and to first order, {shown}{more}.",
            "Check those values for errors of entry. If they are real, report the fit with and without them.",
            names=labels,
        )
    ]
