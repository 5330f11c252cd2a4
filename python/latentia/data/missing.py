"""Codes such as -99 that stand for a missing value: applying them, and noticing undeclared ones."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from latentia import options
from latentia.arrays import Floats
from latentia.data.frame import Frame
from latentia.errors import DataError, ModelError, quoted

NaValues = float | str | Sequence[float | str] | Mapping[str, Any] | None

R_INTEGER_NA = -(2**31)
_LARGE = [97, 98, 99, 777, 888, 997, 998, 999, 9997, 9998, 9999, 99999, 999999]
#: Values that survey files commonly use for a missing answer.
COMMON_CODES = frozenset([9, -9, -77, -88, R_INTEGER_NA, *_LARGE, *(-code for code in _LARGE)])


def looks_like_code(value: float, distinct: Floats) -> bool:
    """Whether `value` stands apart from a column's other `distinct` values, as a code does."""
    others = distinct[(distinct != value) & np.isfinite(distinct)]
    # Files often use several codes at once: 8 and 9, or -98, -99 and 999.
    siblings = [*COMMON_CODES, 8, -8] if abs(value) == 9 and 7 not in others else list(COMMON_CODES - {9})
    others = others[~np.isin(others, siblings)]
    if not len(others):
        return False
    low, high = others.min(), others.max()
    if value < 0 <= low:
        return bool(value != -9 or (others % 1 == 0).all())
    if abs(value) == 9:
        # A count may well jump from 6 to 9; a rating scale does not.
        return bool((others % 1 == 0).all() and low >= -3 and high <= (7 if low >= 1 else 5))
    gap = max(low - value, value - high)
    return bool(gap > (high - low) * (1 if abs(value) < 100 else 0.5))


class MissingCodes:
    """The `na_values` option: None, one list for all columns, or a list for each column."""

    def __init__(self, na_values: NaValues, frame: Frame | None = None) -> None:
        self._by_column: dict[str, list[Any]] = {}
        self._shared: list[Any] | None = None
        if isinstance(na_values, Mapping):
            self._by_column = {str(name): options.several(codes) for name, codes in na_values.items()}
            for name in self._by_column:
                if frame is not None and name not in frame:
                    raise DataError(
                        f"na_values names {quoted(name)}, which is not a column of the "
                        f"data.{frame.hint(name)}"
                    )
        elif na_values is not None:
            self._shared = options.several(na_values)
        for codes in [self._shared or [], *self._by_column.values()]:
            for code in codes:
                if not isinstance(code, str | numbers.Real):
                    raise ModelError(f"na_values must hold numbers or text, not {quoted(code)}.")

    def of(self, name: str) -> list[Any]:
        """The values that mean missing in a column."""
        return self._by_column.get(name, self._shared or [])

    def settled(self, names: Sequence[str]) -> "MissingCodes":
        """The same codes for new rows, which may be too few to tell a code from a value."""
        return self if self._shared is None else MissingCodes({name: self.of(name) for name in names})

    def only_by_column(self) -> "MissingCodes":
        """These codes without the numbers that were given for all columns."""
        codes = MissingCodes(self._by_column)
        codes._shared = [code for code in self._shared or [] if isinstance(code, str)]
        return codes

    def check_declared(self, name: str, distinct: Floats) -> None:
        """Refuse a list for all columns that would erase an ordinary value of this one."""
        shared = [code for code in self._shared or [] if not isinstance(code, str)]
        kept = distinct[~np.isin(distinct, shared) & np.isfinite(distinct)]
        for code in shared:
            if code not in distinct or not len(kept) or looks_like_code(code, kept):
                continue
            if code in COMMON_CODES or kept.min() < code < kept.max():
                raise DataError(
                    f"na_values would erase {code:g} in column {quoted(name)}, where it looks like an "
                    f"ordinary value (the others run from {kept.min():g} to {kept.max():g}). Give the codes "
                    f"by column: na_values={{'column': [{code:g}]}}."
                )

    def undeclared(self, name: str, distinct: Floats) -> tuple[float, str] | None:
        """A value that looks like a code but was not declared, with a message about it."""
        if name in self._by_column or self._shared == []:
            return None
        for code in distinct[np.isin(distinct, list(COMMON_CODES))].tolist():
            if looks_like_code(code, distinct):
                return code, (
                    f"column {quoted(name)} holds {code:.0f}, far from its other values. If that is a code "
                    f"for a missing value, pass na_values=[{code:.0f}]; if it is real, pass na_values=[] or "
                    f"na_values={{{quoted(name)}: []}}."
                )
        return None
