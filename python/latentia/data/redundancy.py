"""Columns that repeat what other columns say, or that say nothing in some group."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from latentia.arrays import Codes, Floats, product
from latentia.data.categorical import MISSING
from latentia.errors import listing, quoted

#: An eigenvalue of a correlation matrix that is 0 but for rounding.
SINGULAR = 1e-11
#: Rows, beyond two for each variable, in which to look for collinear variables.
SAMPLE = 1000
#: With fewer answers, two items may well agree by chance.
FEW_ANSWERS = 30


def collinear(values: Floats) -> list[int]:
    """Standardized variables with an exact linear relation: found in some complete rows, confirmed in all."""
    some = values[:: max(len(values) // (SAMPLE + 2 * values.shape[1]), 1)]
    suspects = _relation(some) if values.shape[1] > 1 else []
    return suspects if suspects and _relation(values[:, suspects]) else []


def _relation(values: Floats) -> list[int]:
    complete = values[~np.isnan(values).any(axis=1)]
    if len(complete) <= values.shape[1] + 1:
        return []
    centred = complete - complete.mean(axis=0)
    eigenvalues, vectors = np.linalg.eigh(product(centred.T, centred) / len(centred))
    involved = np.abs(vectors[:, eigenvalues < SINGULAR]).max(axis=1, initial=0) > 1e-4
    return [int(j) for j in np.flatnonzero(involved)]


def never_together(values: Floats) -> list[int]:
    """The first two columns that no row has both of, if any."""
    if not (gaps := np.isnan(values)).any(axis=1).all():
        return []
    seen = (~gaps).astype(np.float64)
    return [int(j) for j in np.argwhere(product(seen.T, seen) == 0)[:1].ravel()]


def repeated_items(names: Sequence[str], codes: Codes) -> list[str]:
    """A warning if some item is a copy of another, perhaps with other labels."""
    suspects = [j for alike in _changing_together(codes[:: max(len(codes) // 200, 1)]) for j in alike]
    for alike in _changing_together(codes[:, suspects]) if suspects else []:
        first, second = (suspects[j] for j in alike[:2])
        cells = np.unique(codes[:, first] * np.uint16(256) + codes[:, second])
        is_copy = len(cells) == len(set(cells // 256)) == len(set(cells % 256))
        if is_copy and np.count_nonzero(codes[:, first] != MISSING) >= FEW_ANSWERS:
            return [
                f"items {listing([names[first], names[second]])} are collinear: each answer to one gives "
                "away the answer to the other. Unless they are one item at two times, the model counts that "
                "information twice: leave one out."
            ]
    return []


def _changing_together(codes: Codes) -> list[list[int]]:
    """Sets of columns whose values change at the same rows, which does not depend on their labels."""
    found: dict[bytes, list[int]] = {}
    for position, changes in enumerate(np.packbits(codes.T[:, 1:] != codes.T[:, :-1], axis=1)):
        found.setdefault(changes.tobytes(), []).append(position)
    return [alike for alike in found.values() if alike[1:]]


def unused_in_groups(
    names: Sequence[str], levels: Sequence[Sequence[Any]], codes: Codes, groups: Any, labels: Sequence[Any]
) -> list[str]:
    """A warning if a group answers an item, but never with some category. `groups` has each row's."""
    gaps, firsts = [], groups.astype(np.intp) * 256
    for name, own, column in zip(names, levels, codes.T, strict=True):
        is_seen = (
            np.bincount(firsts + column, minlength=256 * len(labels)).reshape(-1, 256)[:, : len(own)] > 0
        )
        empty = np.argwhere(~is_seen & is_seen.any(axis=1, keepdims=True))
        gaps += [(name, own[level], labels[group]) for group, level in empty]
    if not gaps:
        return []
    name, level, label = gaps[0]
    more = f" ({len(gaps) - 1:,} more categories are empty in a group)" if gaps[1:] else ""
    return [
        f"item {quoted(name)} has no answer {quoted(level)} in group {quoted(label)}{more}. The fit "
        "rests on holding that item equal across the groups. To free it, merge the category with another."
    ]
