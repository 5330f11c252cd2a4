"""Orthogonal terms for growth factors, whose parameters groups and classes may share. See `terms.py`."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from latentia.arrays import Floats
from latentia.bayes.slots import Slots
from latentia.parameters import Parameter
from latentia.syntax.curves import connected, fixed_loadings, place_of

#: The cosine of a constant and a covariate that lies 7 standard deviations from 0.
MOST_SLANT = 0.99


@dataclass
class _Place:
    """The growth factors of one group, level or class: those with fixed loadings on the same items."""

    #: The position of each free row, or the value of a fixed one, by its name.
    cells: dict[tuple[str, str, str], int | float]
    curves: list[tuple[list[str], Floats]]

    def terms(self, names: Sequence[str]) -> tuple[Floats, Floats, bool]:
        """For these variables alone: `T`, the size of each effect of `Tη` beside that of its curve's first,
        and whether any terms are nearly collinear.
        """
        mix, sizes, is_slanted = np.eye(len(names)), np.ones(len(names)), False
        for factors, loadings in self.curves:
            if own := [names.index(name) for name in factors if name in names]:
                columns = loadings[:, [name in names for name in factors]]
                triangle = np.linalg.qr(columns).R
                mix[np.ix_(own, own)] = triangle / triangle.diagonal()[:, None]
                sizes[own] = np.abs(triangle[0, 0] / triangle.diagonal())
                is_slanted |= are_slanted(columns)
        return mix, sizes, is_slanted


class _Restatement(NamedTuple):
    """Some values that are restated together, or not at all."""

    positions: list[int]
    matrix: Floats
    #: Typical sizes of the restated values, and of the user's.
    scales: Floats
    own_scales: Floats
    is_slanted: bool
    is_possible: bool = True


def growth_factors(
    slots: Slots, parameters: Sequence[Parameter], est: Floats, given: Collection[int]
) -> list[int]:
    """Their means, regressions and covariances, through one link for each set that shares values."""
    positions, numbers = slots.positions(), defaultdict[Any, list[int]](list)
    for number, row in enumerate(parameters):
        numbers[place_of(row)].append(number)
    places = []
    for own in numbers.values():
        rows = [parameters[number] for number in own]
        cells = {
            (row.lhs, row.op, row.rhs): positions.get(j, float(est[j]))
            for j, row in zip(own, rows, strict=True)
        }
        cells |= {(b, op, a): cell for (a, op, b), cell in cells.items() if op == "~~"}
        places.append(_Place(cells, fixed_loadings(rows)))
    if not any(place.curves for place in places):
        return []
    values = {position: float(est[number]) for number, position in positions.items()}
    found = [one for place in places for one in (*_of_means(place, slots), *_of_matrices(place, slots))]
    slanted = []
    for members in connected((one.positions[0], position) for one in found for position in one.positions):
        parts = [one for one in found if one.positions[0] in members]
        if not _link(slots, members, parts, values, given):
            slanted += [one.positions[-1] for one in parts if one.is_slanted]
    return slanted


def _link(
    slots: Slots,
    members: list[int],
    parts: list[_Restatement],
    values: dict[int, float],
    given: Collection[int],
) -> bool:
    """A mean that classes share has the average of their formulas. A covariance must have only one, since
    its prior is that of a whole matrix. Returns whether the values could be restated.
    """
    matrices, scales = np.zeros((2, len(members), len(members))), np.zeros((3, len(members)))
    for one in parts:
        own = [members.index(position) for position in one.positions]
        matrices[np.ix_([0, 1], own, own)] += [one.matrix, one.matrix**2]
        scales[:, own] += [one.scales, one.own_scales, np.ones(len(own))]
    (matrix, squares), (scales, own_scales) = matrices / scales[2][:, None], scales[:2] / scales[2]
    changed = [j for j, line in zip(members, matrix, strict=True) if np.count_nonzero(line) > 1]
    is_mean = slots.all[members[0]].kind == "real"
    if not changed:
        return True
    if (
        not all(one.is_possible for one in parts)
        or not (is_mean or np.allclose(squares, matrix**2, 1e-9, 0))
        or any(position in given or slots.all[position].is_cut for position in changed)
    ):
        for position, scale in zip(members, own_scales.tolist(), strict=True):
            slots.all[position].scale = scale
        return False
    slots.links.append((members, {"linear": {"matrix": matrix.tolist(), "shift": [0.0] * len(members)}}))
    centres, estimates = (matrix @ [[slots.all[j].centre, values[j]] for j in members]).T
    for position, centre in zip(members, centres.tolist(), strict=True):
        slots.all[position].centre = centre
    slots.restate(members, scales, estimates, changed)
    return True


def _of_means(place: _Place, slots: Slots) -> Iterator[_Restatement]:
    """Those of a curve's factors, and their slopes on each covariate."""
    for factors, _ in place.curves:
        for cause in dict.fromkeys(
            key[1:] for key in place.cells if key[0] in factors and key[1] in ("~1", "~")
        ):
            cells = {
                name: cell for name in factors if isinstance(cell := place.cells.get((name, *cause)), int)
            }
            if len(own := list(cells.values())) > 1 and len(set(own)) == len(own):
                mix, sizes, is_slanted = place.terms(list(cells))
                scales = slots.all[own[0]].scale * sizes
                own_scales = np.linalg.norm(np.linalg.inv(mix) * scales, axis=1)
                yield _Restatement(own, mix, scales, own_scales, is_slanted)


def _of_matrices(place: _Place, slots: Slots) -> Iterator[_Restatement]:
    """Each covariance matrix `Ψ` becomes `TΨTᵀ`, if all entries that this involves are free and distinct."""
    covarying = (
        (a, b) for (a, op, b), cell in place.cells.items() if op == "~~" and (isinstance(cell, int) or cell)
    )
    order = [name for factors, _ in place.curves for name in factors]
    for members in connected(covarying):
        names = [name for name in dict.fromkeys(order + members) if name in members]
        mix, sizes, is_slanted = place.terms(names)
        first, second = np.triu_indices(len(names))
        cells = [place.cells.get((names[i], "~~", names[j]), 0.0) for i, j in zip(first, second, strict=True)]
        is_free = np.array([isinstance(cell, int) for cell in cells])
        own = [cell for cell in cells if isinstance(cell, int)]
        if not own:
            continue
        sds = sizes * [_sd(place, slots, names[np.flatnonzero(column)[0]]) for column in mix.T]
        own_sds = np.linalg.norm(np.linalg.inv(mix) * sds, axis=1)
        if np.count_nonzero(mix) == len(mix):
            # These must stay as they are, wherever else they stand.
            matrix, is_possible = np.eye(len(own)), True
        else:
            whole = _of_covariances(mix)
            is_involved = (np.count_nonzero(whole, axis=1) > 1) | (np.count_nonzero(whole, axis=0) > 1)
            is_zero = (np.abs(whole) @ [isinstance(cell, int) or cell != 0 for cell in cells]) == 0
            matrix = whole[np.ix_(is_free, is_free)]
            is_possible = bool((is_free | is_zero | ~is_involved).all()) and len(set(own)) == len(own)
        scales = ((each[first] * each[second])[is_free] for each in (sds, own_sds))
        yield _Restatement(own, matrix, next(scales), next(scales), is_slanted, is_possible)


def _sd(place: _Place, slots: Slots, name: str) -> float:
    cell = place.cells.get((name, "~~", name), 1.0)
    return math.sqrt(slots.all[cell].scale if isinstance(cell, int) else abs(cell) or 1.0)


def _of_covariances(mix: Floats) -> Floats:
    """The map from the upper triangle of `Ψ`, row by row, to that of `TΨTᵀ`."""
    first, second = np.triu_indices(len(mix))
    direct, crossed = (mix[first][:, a] * mix[second][:, b] for a, b in ((first, second), (second, first)))
    return np.asarray(direct + crossed * (first != second))


def are_slanted(columns: Floats) -> bool:
    unit = columns / np.linalg.norm(columns, axis=0)
    return bool(np.abs(np.triu(unit.T @ unit, 1)).max() > MOST_SLANT)
