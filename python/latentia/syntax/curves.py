"""The growth curves in a parameter table: factors with fixed loadings on the same items."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from latentia.arrays import Floats
from latentia.parameters import Parameter


def fixed_loadings(rows: list[Parameter]) -> list[tuple[list[str], Floats]]:
    """Each set of factors that share items and have no free loading, with items × factors."""
    free = {row.lhs for row in rows if row.op == "=~" and row.value is None}
    fixed = {(row.lhs, row.rhs): row.value for row in rows if row.op == "=~" and row.lhs not in free}
    found = []
    for members in connected((factor, (item,)) for (factor, item), value in fixed.items() if value):
        names = [factor for factor in dict.fromkeys(key[0] for key in fixed) if factor in members]
        items = [member[0] for member in members if isinstance(member, tuple)]
        loadings = np.array([[fixed.get((name, item), 0.0) for name in names] for item in items], dtype=float)
        unit = loadings / np.linalg.norm(loadings, axis=0)
        if np.linalg.matrix_rank(unit) == len(names) and np.abs(np.triu(unit.T @ unit, 1)).max() > 1e-9:
            found.append((names, loadings))
    return found


def place_of(row: Parameter) -> tuple[int | None, ...]:
    return row.group, row.level, row.latent_class, row.wave


def connected(pairs: Iterable[tuple[Any, Any]]) -> list[list[Any]]:
    """The sets that these pairs join, each in the order of first mention."""
    sets: dict[Any, list[Any]] = {}
    for first, second in pairs:
        one, other = sets.setdefault(first, [first]), sets.setdefault(second, [second])
        if one is not other:
            one += other
            sets |= dict.fromkeys(other, one)
    return list({id(members): members for members in sets.values()}.values())
