"""Default priors that do not depend on the origin of time, or of any covariate with a random slope.

Far from the origin an intercept and a slope are nearly collinear, and independent priors on them say much
about both. So the priors are stated on the effects `Tη` of orthogonal terms, where `T` is unit upper
triangular: each term less its regression on those before it. For a line, these are the level at the mean
time and the slope.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from latentia.arrays import Floats
from latentia.bayes.slots import Slots, connected, place_of, variant
from latentia.errors import quoted
from latentia.parameters import Parameter

#: The cosine of a constant and a covariate that lies 7 standard deviations from 0.
MOST_SLANT = 0.99


def orthogonalize(
    slots: Slots, parameters: Sequence[Parameter], est: Floats, given: Collection[int]
) -> list[str]:
    """Restates every set of effects on which the user's priors allow it. Warns of the rest, if need be."""
    slanted = _random_effects(slots, given) + _growth_factors(slots, parameters, est, given)
    return [
        f"the term of {quoted(parameters[number].lhs)} lies far from 0, so that effect must correlate almost "
        "perfectly with the intercept, and your priors on either or on their correlation bear on both. "
        "Centre the term, or leave those priors at their defaults."
        for position in slanted
        for number in slots.all[position].rows
    ][:1]


def _random_effects(slots: Slots, given: Collection[int]) -> list[int]:
    """The core's own effects are those of orthogonal terms, and a link takes them to the user's."""
    slanted = []
    for number, (positions, transform) in enumerate(slots.links):
        name, form = variant(transform)
        if name != "covariance" or not np.triu(root := np.array(form["matrix"]), 1).any():
            continue
        scales, pairs = root.diagonal(), np.triu_indices(len(root))
        if any(position in given for position in positions[:-1]):
            slanted += positions[-1:] * _is_slanted(root.T)
            continue
        slots.links[number] = positions, {"covariance": {"matrix": np.diag(scales).tolist()}}
        factor = np.zeros(root.shape)
        factor[pairs] = slots.estimate[positions]
        products = np.outer(scales, scales)
        _restate(slots, positions, np.abs(products)[pairs], (products * (factor.T @ factor))[pairs])
    return slanted


def _growth_factors(
    slots: Slots, parameters: Sequence[Parameter], est: Floats, given: Collection[int]
) -> list[int]:
    """Factors with fixed loadings on the same items: their covariances, means and regressions."""
    positions = slots.positions()
    places: dict[Any, dict[tuple[str, str, str], int]] = defaultdict(dict)
    for number, row in enumerate(parameters):
        places[place_of(row)][row.lhs, row.op, row.rhs] = number
        if row.op == "~~":
            places[place_of(row)][row.rhs, row.op, row.lhs] = number
    slanted, done = [], set[int]()
    for rows in places.values():
        for names, loadings in _fixed_loadings([parameters[number] for number in rows.values()]):
            triangle = np.linalg.qr(loadings).R
            mix, sizes = triangle / triangle.diagonal()[:, None], np.abs(triangle[0, 0] / triangle.diagonal())
            pairs = np.triu_indices(len(names))
            causes = [key[1:] for key in rows if key[0] == names[0] and key[1] in ("~1", "~")]
            sets = [([(name, *cause) for name in names], mix, sizes) for cause in causes]
            covariances = [(names[i], "~~", names[j]) for i, j in zip(*pairs, strict=True)]
            sets.append((covariances, _of_covariances(mix), np.outer(sizes, sizes)[pairs]))
            for keys, matrix, ratios in sets:
                own = [positions[rows[key]] for key in keys if rows.get(key) in positions]
                if len(set(own) - done) < len(keys):
                    continue
                done.update(own)
                if any(position in given or slots.all[position].is_bounded for position in own[:-1]):
                    slanted += own[-1:] * _is_slanted(loadings)
                    continue
                slots.links.append((own, {"linear": {"matrix": matrix.tolist(), "shift": [0.0] * len(own)}}))
                estimates = matrix @ est[[rows[key] for key in keys]]
                _restate(slots, own, slots.all[own[0]].scale * ratios, estimates)
    return slanted


def _fixed_loadings(rows: list[Parameter]) -> list[tuple[list[str], Floats]]:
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


def _of_covariances(mix: Floats) -> Floats:
    """The map from the upper triangle of `Ψ`, row by row, to that of `TΨTᵀ`."""
    first, second = np.triu_indices(len(mix))
    direct, crossed = (mix[first][:, a] * mix[second][:, b] for a, b in ((first, second), (second, first)))
    return np.asarray(direct + crossed * (first != second))


def _is_slanted(columns: Floats) -> bool:
    unit = columns / np.linalg.norm(columns, axis=0)
    return bool(np.abs(np.triu(unit.T @ unit, 1)).max() > MOST_SLANT)


def _restate(slots: Slots, positions: list[int], scales: Floats, estimates: Floats) -> None:
    """The last value is the same for both kinds of term."""
    for position, scale, estimate in zip(positions, scales.tolist(), estimates.tolist(), strict=True):
        slot = slots.all[position]
        slot.scale, slot.estimate, slot.is_restated = scale, estimate, position != positions[-1]
