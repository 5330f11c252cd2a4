"""Telling a code for a missing value, such as -99, from an ordinary value that happens to equal one."""

from typing import Any

import numpy as np

from latentia.arrays import Floats

R_INTEGER_NA = -(2**31)
_LARGE = [66, 77, 88, 96, 97, 98, 99, 666, 777, 888, 996, 997, 998, 999, 7777, 8888, 9996, 9997, 9998, 9999]
_LARGE += [10**digits - step for digits in range(5, 10) for step in (1, 2)]
#: Values that survey files commonly use for a missing answer.
COMMON_CODES = frozenset([9, -9, R_INTEGER_NA, *_LARGE, *(-code for code in _LARGE)])
NEGATIVE_CODES = frozenset(code for code in COMMON_CODES if code < 0)


def find_codes(distinct: Floats, counts: Any) -> list[float]:
    """The common codes that stand apart from a column's sorted `distinct` values.

    Files often use several codes at once (77, 88 and 99), so each run of them is judged as a whole.
    """
    is_large = np.isin(distinct, list(COMMON_CODES - {9, -9}))
    found = []
    if not is_large.all():
        others = _bulk(distinct[~is_large], counts[~is_large], counts[is_large].max(initial=0))
        for beyond in (is_large & (distinct < others[0]), is_large & (distinct > others[-1])):
            found += _large_codes(distinct[beyond], counts[beyond], others)
    kept = ~np.isin(distinct, found)
    distinct, counts = distinct[kept], counts[kept]
    for sign in (-1, 1):
        # Mirrored, -9 is judged as 9 is. One of them must not hide the other.
        kept = (distinct != -9 * sign) | (np.abs(distinct) == 8).any()
        if _nine_is_code(sign * distinct[kept][::sign], counts[kept][::sign]):
            found.append(9.0 * sign)
    return sorted(found)


def is_ordinary(code: float, others: Floats) -> bool:
    """Whether a value that the user calls a code could well be one of a column's `others`."""
    low, high = others.min(), others.max()
    if low < code < high:
        return True
    if code not in COMMON_CODES or abs(code) > 100 or code < 0 <= low:
        return False
    if abs(code) == 9:
        return bool(low < -7 or high > 7)
    return bool(max(low - code, code - high) <= high - low)


def _bulk(values: Floats, counts: Any, code_count: int) -> Floats:
    """`values` without one rare stray at either end, such as a typo, which would hide a commoner code."""
    if len(values) < 4 or code_count < 3:
        return values
    reach = 3 * (values[-2] - values[1])
    low, high = (
        int(abs(values[end] - values[next_]) > reach and counts[end] < code_count)
        for end, next_ in ((0, 1), (-1, -2))
    )
    return values[low : len(values) - high]


def _large_codes(candidates: Floats, counts: Any, others: Floats) -> list[float]:
    """Those of the `candidates`, which lie on one side of the `others`, that are far from them."""
    low, high = others[0], others[-1]
    gaps, sizes = np.maximum(low - candidates, candidates - high), np.abs(candidates)
    far = (gaps > sizes / 3) & (gaps > (high - low) * np.where(sizes < 100, 1, 0.5))
    if _are_whole(others):
        # A long tail of counts has wide gaps of its own, and may land on 77 or 99 once.
        far &= (sizes >= 999) | (counts > 2) | (gaps > 15 * np.diff(others).max(initial=0))
    never_negative = others[others != -9].min(initial=0) == 0
    found: list[float] = candidates[far | ((candidates < 0) & never_negative & (gaps > 2))].tolist()
    return found


def _nine_is_code(distinct: Floats, counts: Any) -> bool:
    """Whether the largest value is a 9 that does not belong with the rest."""
    if len(distinct) < 2 or distinct[-1] != 9:
        return False
    # 7 and 8 may be codes too ("refused", "don't know"), if a gap comes before them.
    first_code = 7 if 6 not in distinct else 8 if 7 not in distinct else 9
    others = distinct[~np.isin(distinct, range(first_code, 10))]
    if not len(others):
        return False
    low, high = others[0], others[-1]
    empty_steps = distinct[len(others)] - high - 1
    if high <= 0 and low < -3:
        # The mirror image of a column that is never negative, such as ages.
        return bool(counts[-1] > 2 or 9 - high > (high - low) / 4 or counts[len(others) - 1] >= 10)
    if not _are_whole(others):
        return bool(9 - high > 0.75 * (high - low) and high < 6)
    if low < -7 or empty_steps < 1 or (len(others) > 1 and np.diff(others).min() > 1):
        return False
    # Uneven values that are all about as common as the 9 are a design, such as doses or weeks.
    if (low > 1 or len(others) < high - low + 1) and counts[-1] > 0.8 * counts[: len(others)].mean():
        return False
    if empty_steps >= 3 and (high <= 3 or low >= 1 or counts[-1] > 2):
        return True
    # A rating scale ends abruptly and codes pile up, whereas counts thin out.
    crowd = max(counts[len(others) - 1], counts[-1])
    return bool(
        crowd >= 10
        or (low == 1 and counts[-1] > 2 and counts.sum() >= 150)
        or (empty_steps >= 4 and crowd >= counts.sum() / 10)
    )


def _are_whole(values: Floats) -> bool:
    return bool((values == np.rint(values)).all())
