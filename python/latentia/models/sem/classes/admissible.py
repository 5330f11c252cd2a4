"""The core's parameters for a table of classes: near unit scale, with no negative variance in reach.

A covariance matrix that is wholly free, and shared as a whole or not at all, is estimated through its
Cholesky factor. Any other gets bounds on its variances and a constraint on each pivot.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from latentia.arrays import Flags, Floats
from latentia.models.sem.classes.table import across_classes
from latentia.parameters import Parameter
from latentia.syntax.algebra import Step
from latentia.syntax.compiled import place, positions_in
from latentia.syntax.table import Table

#: As shares of a variable's variance: what is added to a pivot before dividing, and what counts as 0.
RIDGE, NOTHING = 1e-10, 1e-10
#: A correlation matrix with a smaller eigenvalue is singular.
SINGULAR = 1e-7

#: For each pair of variables that may covary, in the order of a lower triangle: its position in a class.
Covariances = dict[tuple[int, int], int]


def units_of(table: Table, spreads: Floats) -> Floats:
    """A rough standard deviation for every variable, from the `spreads` of the observed ones."""
    block = table.blocks[0]
    positions, rows = positions_in(block), table.parameters[: len(block.rows)]
    units = np.append(spreads, np.full(len(block.roles.latent), np.inf))
    for row in rows:
        if row.op == "~~" and row.lhs == row.rhs and row.lhs in block.roles.latent and (row.value or 0) > 0:
            units[positions[row.lhs]] = (row.value or 0) ** 0.5
    markers = [
        (positions[row.lhs], positions[row.rhs], row.value) for row in rows if row.op == "=~" and row.value
    ]
    for _ in range(3):  # A factor of a higher order waits for its indicators.
        for factor, indicator, loading in markers:
            units[factor] = min(units[factor], units[indicator] / abs(loading))
    return np.where(np.isfinite(units), units, 1.0)


def matrices(table: Table) -> list[tuple[list[int], Covariances]]:
    """The sets of variables whose residuals covary in some class, each with its rows."""
    positions, found = positions_in(table.blocks[0]), {}
    sets = {position: {position} for position in positions.values()}
    for at, rows in enumerate(across_classes(table)):
        if rows[0].op == "~~" and not rows[0].exogenous and any(row.value != 0 for row in rows):
            first, second = sorted(place(rows[0], positions)[1:])
            found[first, second] = at
            sets |= dict.fromkeys(joined := sets[first] | sets[second], joined)
    members = [sorted(own) for variable, own in sets.items() if variable == min(own)]
    pairs = [
        {pair: found[pair] for pair in combinations_with_replacement(own, 2) if pair in found}
        for own in members
    ]
    return [(own, entries) for own, entries in zip(members, pairs, strict=True) if entries]


def coordinates(table: Table, units: Floats) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """The core's `Coordinates`, and the constraints to add to the model's own."""
    rows, positions, formulas = across_classes(table), positions_in(table.blocks[0]), table.formulas
    scales = [_unit(table.parameters[row], positions, units) for row in table.free_rows()]
    uses = Counter(free for own in rows for free in {row.free for row in own})
    touched = {step["param"] for rule in formulas.equal + formulas.above for step in rule if "param" in step}
    touched |= {*formulas.lower, *formulas.upper, None}
    roots, lower, above = [], dict[int, float](), list[list[Step]]()
    for variables, entries in matrices(table):
        copies = list(
            dict.fromkeys(zip(*([row.free for row in rows[at]] for at in entries.values()), strict=True))
        )
        params = [free for copy in copies for free in copy]
        is_whole = len(entries) == len(variables) * (len(variables) + 1) // 2 > 1
        is_own = len(set(params)) == len(params) and all(uses[free] == 1 for free in params)
        if is_whole and is_own and touched.isdisjoint(params):
            roots += [{"params": copy, "units": units[variables].tolist()} for copy in copies]
            for free in params:
                scales[free] = 1.0
            continue
        variances = [row.free for (a, b), at in entries.items() if a == b for row in rows[at]]
        lower |= {free: 0.0 for free in variances if free is not None and free not in formulas.lower}
        if not any(formulas.lower.get(free or 0, 0) < 0 for free in variances if free is not None):
            for k in range(len(table.blocks)):
                own = {pair: rows[at][k] for pair, at in entries.items() if rows[at][k].value != 0}
                above += [rule for rule in _pivots(variables, own, units) if rule not in above]
    return {"scales": scales, "roots": roots}, {"lower": list(lower.items()), "above": above}


def _unit(row: Parameter, positions: dict[str, int], units: Floats) -> float:
    kind, first, second = place(row, positions)
    if kind in ("loading", "regression"):
        return float(units[first] / units[second])
    return float(units[first] * (units[second] if kind == "covariance" else 1))


def _pivots(
    variables: list[int], rows: dict[tuple[int, int], Parameter], units: Floats
) -> Iterator[list[Step]]:
    """Each variance given the earlier variables, by Gaussian elimination, if it depends on them."""
    steps: list[Step] = []

    def add(kind: str, *parts: Any) -> int:
        steps.append({"binary": [kind, *parts]} if parts[1:] else {kind: parts[0]})
        return len(steps) - 1

    left = {
        pair: add("number", row.value) if row.free is None else add("param", row.free)
        for pair, row in rows.items()
    }
    n_given, zero = len(steps), add("number", 0.0)
    for j in variables:
        pivot = left.get((j, j), zero)
        if pivot > n_given and any("param" in step for step in steps):
            yield [*steps, {"number": units[j] ** -2}, {"binary": ["multiply", pivot, len(steps)]}]
        divisor = add("add", add("max", pivot, zero), add("number", RIDGE * units[j] ** 2))
        for a, b in combinations_with_replacement([k for k in variables if k > j and (j, k) in left], 2):
            part = add("divide", add("multiply", left[j, a], left[j, b]), divisor)
            left[a, b] = add("subtract", left.get((a, b), zero), part)


def on_boundary(table: Table, units: Floats, values: Floats) -> Flags:
    """The free rows at a bound, and the covariances of a singular matrix. Zeros are written exactly."""
    formulas, held = table.formulas, np.zeros(len(values), dtype=bool)
    for position, row in enumerate(table.parameters):
        bounds = [side[row.free] for side in (formulas.lower, formulas.upper) if row.free in side]
        held[position] = any(abs(values[position] - bound) <= 1e-12 * abs(bound) for bound in bounds)
    for variables, entries in matrices(table):
        first, second = np.searchsorted(variables, np.transpose(list(entries)))
        for block in table.blocks:
            own, matrix = block.rows.start + np.array(list(entries.values())), np.zeros((len(variables),) * 2)
            matrix[first, second] = matrix[second, first] = values[own]
            is_free = np.array([table.parameters[position].free is not None for position in own])
            is_nil = np.abs(matrix.diagonal()) <= NOTHING * units[variables] ** 2
            vanished = own[is_free & (is_nil[first] | is_nil[second])]
            values[vanished], held[vanished] = 0.0, True
            held[own[is_free & (first != second)]] |= is_singular(matrix[np.ix_(~is_nil, ~is_nil)])
    return held


def is_singular(covariance: Floats) -> bool:
    scales = np.abs(covariance.diagonal()) ** -0.5
    return bool(len(scales) and abs(np.linalg.eigvalsh(covariance * np.outer(scales, scales))[0]) < SINGULAR)
