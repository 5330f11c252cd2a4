"""The `na_values` option: applying the declared codes, and asking about undeclared ones."""

import numbers
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from latentia import options
from latentia.arrays import Floats
from latentia.data.codes import NEGATIVE_CODES, find_codes, is_ordinary
from latentia.data.frame import Frame
from latentia.errors import DataError, ModelError, listing, quoted

NaValues = float | str | Sequence[float | str] | Mapping[str, Any] | None


class MissingCodes:
    """The `na_values` option: None, one list for all columns, or a list for each column."""

    SAVED = ("_by_column", "_shared")

    def __init__(self, na_values: NaValues, frame: Frame | None = None) -> None:
        self._by_column: dict[str, list[Any]] = {}
        self._shared: list[Any] | None = None
        if isinstance(na_values, Mapping):
            self._by_column = {str(name): _parsed(codes) for name, codes in na_values.items()}
            for name in self._by_column:
                if frame is not None and name not in frame:
                    raise DataError(
                        f"na_values names {quoted(name)}, which is not a column of the "
                        f"data.{frame.hint(name)}"
                    )
        elif na_values is not None:
            self._shared = _parsed(na_values)

    def of(self, name: str) -> list[Any]:
        """The values that mean missing in a column."""
        return self._by_column.get(name, self._shared or [])

    def settled(self, names: Sequence[str]) -> "MissingCodes":
        """The same codes for new rows, which may be too few to tell a code from a value."""
        if self._shared is None:
            return self
        codes = MissingCodes({name: self.of(name) for name in names})
        codes._shared = self._unmistakable() or None if self._shared else []
        return codes

    def only_by_column(self) -> "MissingCodes":
        """For IDs, times and weights, which may well be 99: without such numbers given for all columns."""
        codes = MissingCodes(self._by_column)
        codes._shared = self._unmistakable()
        return codes

    def _unmistakable(self) -> list[Any]:
        return [code for code in self._shared or [] if isinstance(code, str) or code in NEGATIVE_CODES]

    def is_checked(self, name: str) -> bool:
        """False once the user has said what this column's codes are, or that there are none."""
        return name not in self._by_column and self._shared != []

    def check_declared(self, name: str, distinct: Floats) -> None:
        """Refuse a list for all columns that would erase an ordinary value of this one."""
        shared = [code for code in self._shared or [] if not isinstance(code, str)]
        kept = distinct[~np.isin(distinct, shared) & np.isfinite(distinct)]
        # A code that the list leaves out must not make those in it look ordinary.
        kept = kept[~np.isin(kept, find_codes(np.sort(kept), np.ones(len(kept))))]
        for code in shared:
            if code in distinct and len(kept) and is_ordinary(code, kept):
                raise DataError(
                    f"na_values would erase {code:g} in column {quoted(name)}, where it looks like an "
                    f"ordinary value (the others run from {kept.min():g} to {kept.max():g}). Give the codes "
                    f"by column: na_values={{'column': [{code:g}]}}."
                )

    def undeclared(self, name: str, distinct: Floats, counts: Any) -> list[float]:
        """The `distinct` values, seen `counts` times, that look like codes but were not declared."""
        if not self.is_checked(name):
            return []
        order = np.argsort(distinct)[: np.count_nonzero(~np.isnan(distinct))]
        return find_codes(distinct[order], counts[order])

    def question(self, name: str, found: Sequence[Any], *, by_column: bool = False) -> str:
        """A message about values that may be codes. `by_column` if a list for all columns would not apply."""
        found = _parsed(found)
        declared = {name: found} if by_column else [*self.of(name), *found]
        return (
            f"column {quoted(name)} holds {listing(found)}, unlike its other values. If that means "
            f"missing, pass na_values={declared}; if it is real, pass na_values=[] or "
            f"na_values={{{quoted(name)}: []}}."
        )


def _parsed(codes: object) -> list[Any]:
    """Numbers and text. R turns ``c(-99, ".")`` into text, so ``"-99"`` is the number."""
    parsed: list[Any] = []
    for code in options.several(codes):
        if isinstance(code, bool) or not isinstance(code, str | numbers.Real):
            raise ModelError(f"na_values must hold numbers or text, not {quoted(code)}.")
        if isinstance(code, str) and not re.fullmatch(r"-?\d+(\.\d+)?", code):
            parsed.append(code)
        elif isinstance(code, int | str) and len(str(code) if isinstance(code, str) else hex(code)) > 200:
            raise ModelError("na_values holds a number that is too large to be a code.")
        else:
            parsed.append(int(float(code)) if float(code).is_integer() else float(code))
    return parsed
