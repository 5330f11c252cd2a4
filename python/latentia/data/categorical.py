"""Categorical columns as small integer codes. The user's values are only labels."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from latentia.arrays import Codes, Flags, Positions
from latentia.data.codes import COMMON_CODES, R_INTEGER_NA
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import are_measurements, distinct_values, refuse_stray_text
from latentia.errors import DataError, listing, quoted

#: The code of a missing answer.
MISSING = 255
MAX_ITEMS = 20_000
MAX_CATEGORIES = 100
#: A column of numbers with more distinct values is taken to be continuous, unless it is a categorical.
MAX_NUMERIC_CATEGORIES = 20

_DIRECTED = [["no", "yes"], ["false", "true"]]
MISSING_MARKS = {".", "-", "--", "?", "na", "n/a", "n.a.", "#n/a", "nan", "null", "#null!", "missing"}
_TEXT_CODES = {str(code) for code in COMMON_CODES if code < 0 or code >= 97}


@dataclass
class Items:
    """Rows × items of codes from 0, and each item's levels in code order."""

    names: list[str]
    codes: Codes
    levels: list[list[Any]]
    warnings: list[str] = field(default_factory=list)


def read_items(
    frame: Frame,
    names: Sequence[str],
    codes: MissingCodes,
    *,
    ordinal: bool = False,
    rows: Flags | None = None,
) -> Items:
    """Encode the items of the chosen `rows`. Levels that no such row has are ignored."""
    frame.require(names, MAX_ITEMS)
    n_rows = frame.n_rows if rows is None else int(np.count_nonzero(rows))
    items = Items(list(names), np.empty((n_rows, len(names)), dtype=np.uint8, order="F"), [])
    strays: list[tuple[str, Any, int]] = []
    for position, name in enumerate(names):
        column = frame.column(name)
        positions, levels = read_labels(name, column if rows is None else column[rows], codes, as_item=True)
        if len(levels) < 2:
            state = f"is constant at {quoted(levels[0])}" if levels else "has no observed values"
            raise DataError(f"item {quoted(name)} {state}. Leave it out of the model.")
        if found := undeclared_levels(name, positions, levels, codes):
            # A nominal item may well have a category coded 9, or called "n/a".
            if ordinal or any(code in _TEXT_CODES or code in COMMON_CODES - {9, -9} for code in found):
                raise DataError(codes.question(name, found))
            items.warnings.append(f"{codes.question(name, found)} It was fitted as a category.")
        if ordinal and isinstance(levels[0], str) and not _has_order(column, levels):
            refuse_stray_text(frame, name, levels, codes)
            _check_direction(name, levels)
        items.codes[:, position] = positions  # -1 wraps to MISSING
        items.levels.append(levels)
        if n_rows >= 30 and not found and not isinstance(column.dtype, pd.CategoricalDtype):
            strays += [(name, *stray) for stray in _strays(items.codes[:, position], levels)]
    if strays:
        name, level, row = strays[0]
        more = f" ({len(strays) - 1:,} more values are as rare)" if strays[1:] else ""
        items.warnings.append(
            f"in column {quoted(name)}, only row "
            f"{frame.row(row if rows is None else np.flatnonzero(rows)[row])} holds {quoted(level)}{more}. "
            "It was fitted as a category: check that it is not a typing error, or a row of headings or "
            "totals."
        )
    return items


def _strays(codes: Codes, levels: list[Any]) -> list[tuple[Any, int]]:
    """Each text, or number far above the rest, that a single row holds, with that row."""
    suspects = range(len(levels))
    if not isinstance(levels[0], str):
        suspects = suspects[-1:] if levels[-1] > 10 + 2 * abs(levels[-2]) else range(0)
    holders = ((levels[code], np.flatnonzero(codes == code)) for code in suspects)
    return [(level, int(rows[0])) for level, rows in holders if len(rows) == 1]


def undeclared_levels(name: str, positions: Positions, levels: list[Any], codes: MissingCodes) -> list[Any]:
    """The levels that look like marks for a missing answer."""
    if isinstance(levels[0], str):
        marks = [text for text in levels if text in _TEXT_CODES or text.strip().casefold() in MISSING_MARKS]
        return marks if codes.is_checked(name) else []
    if COMMON_CODES.isdisjoint(levels):
        return []
    return codes.undeclared(name, np.array(levels, dtype=float), np.bincount(positions + 1)[1:])


def match_items(
    frame: Frame, names: Sequence[str], levels: Sequence[Sequence[Any]], codes: MissingCodes
) -> Codes:
    """Encode new rows with the levels of a fitted model."""
    frame.require(names, MAX_ITEMS)
    result = np.empty((frame.n_rows, len(names)), dtype=np.uint8, order="F")
    for position, (name, known) in enumerate(zip(names, levels, strict=True)):
        result[:, position] = match_labels(frame, name, known, codes)
    return result


def match_labels(
    frame: Frame, name: str, known: Sequence[Any], codes: MissingCodes, rows: Flags | None = None
) -> Positions:
    """Each row's position among the `known` levels, or -1 if it is missing."""
    column = frame.column(name)
    positions, levels = read_labels(name, column if rows is None else column[rows], codes)
    lookup = {str(level): code for code, level in enumerate(known)} | {
        level: code for code, level in enumerate(known)
    }
    found = [lookup.get(level, lookup.get(str(level))) for level in levels]
    if None in found:
        if not any(isinstance(level, str) for level in known):
            refuse_stray_text(frame, name, levels, codes)
        raise DataError(
            f"column {quoted(name)} holds {quoted(levels[found.index(None)])}, which the fitted model has "
            f"not seen. Its values were {listing(known)}."
        )
    return np.array([*found, -1], dtype=np.intp)[positions]


def read_labels(
    name: str, column: "pd.Series[Any]", codes: MissingCodes, as_item: bool = False
) -> tuple[Positions, list[Any]]:
    """Each row's level (-1 if missing), and the levels: in a categorical's order, else sorted.

    The levels are all numbers or all text. Numbers saved as text are numbers.
    """
    declared = codes.of(name)
    if not (as_item or declared) and (whole := _whole_numbers(column)) is not None:
        positions, found = pd.factorize(whole, sort=True)
        return positions, found.tolist()
    positions, distinct = distinct_values(name, column)
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if as_item:
        _check_size(name, distinct, len(column), MAX_CATEGORIES + len(declared) + 2)
    absent = {None, "", R_INTEGER_NA, *(code for code in declared if isinstance(code, str))}
    values = _as_numbers([None if value in absent else value for value in distinct])
    _check_spellings(name, distinct, values)
    is_text = any(isinstance(value, str) for value in values)
    if declared and not is_text:
        codes.check_declared(name, np.array([value for value in values if value is not None], dtype=float))
    absent.update(declared, map(str, declared))
    levels = [value for value in dict.fromkeys(values) if value not in absent]
    if not is_categorical:
        levels.sort(key=(lambda level: (level.casefold(), level)) if is_text else None)
    if as_item:
        _check_size(
            name, levels, len(column), MAX_CATEGORIES if is_text or is_categorical else MAX_NUMERIC_CATEGORIES
        )
    if not is_text and levels and not -np.inf < min(levels) <= max(levels) < np.inf:
        raise DataError(
            f"column {quoted(name)} holds an infinite value. Recode it as missing, or drop those rows."
        )
    lookup = {level: code for code, level in enumerate(levels)}
    places = [lookup.get(value, -1) for value in values]
    is_in_place = places == list(range(len(places)))
    return (positions if is_in_place else np.array([*places, -1], dtype=np.intp)[positions]), levels


def holds_categories(column: "pd.Series[Any]") -> bool:
    """Whether it is a categorical, and not merely one of measurements."""
    return isinstance(column.dtype, pd.CategoricalDtype) and not are_measurements(
        column.dtype.categories.tolist(), MAX_CATEGORIES
    )


def _whole_numbers(column: "pd.Series[Any]") -> Any:
    """A column of complete whole numbers as integers, else None. Many IDs then need no check of their own."""
    if not (isinstance(column.dtype, np.dtype) and column.dtype.kind in "if" and len(column)):
        return None
    values = column.to_numpy()
    if not R_INTEGER_NA < values.min() <= values.max() < 2.0**53:
        return None
    whole = values.astype(np.int64, copy=False)
    return whole if whole is values or (whole == values).all() else None


def _as_numbers(values: list[Any]) -> list[Any]:
    """All as numbers if they can be, whole ones as integers; otherwise all as text."""

    def number(value: Any) -> Any:
        if value is None or isinstance(value, numbers.Integral | np.bool_):
            return value
        if isinstance(value, str) and value.isdecimal():
            return int(value)  # A long ID would lose digits as a float.
        real = float(value)
        return None if real != real else int(real) if real.is_integer() else real

    try:
        if not any(isinstance(value, str) and ("_" in value or value.strip().isalpha()) for value in values):
            return [number(value) for value in values]
    except (TypeError, ValueError):
        pass
    return [None if value is None else str(value) for value in values]


def _check_size(name: str, levels: list[Any], n_rows: int, most: int) -> None:
    if len(levels) > most or len(levels) > max(10, n_rows / 2):
        raise DataError(
            f"column {quoted(name)} has {len(levels):,} different values, so it looks like an ID or a "
            f"continuous variable, not a categorical item. An item may have {MAX_NUMERIC_CATEGORIES} numeric "
            f"codes, or {MAX_CATEGORIES} levels as text or a categorical. Name the items that you mean."
        )


def _check_spellings(name: str, written: list[Any], values: list[Any]) -> None:
    """Refuse texts that differ only in case or spacing, or that are one number, like "1.1" and "1.10"."""
    spellings: dict[Any, list[str]] = {}
    for text, value in zip(written, values, strict=True):
        if isinstance(text, str) and value is not None:
            key = " ".join(normalize("NFKC", value).casefold().split()) if isinstance(value, str) else value
            spellings.setdefault(key, []).append(text)
    if blank := spellings.get(""):
        raise DataError(
            f"column {quoted(name)} holds the blank text {listing(blank)}. If that means missing, pass "
            f"na_values={blank}."
        )
    for variants in spellings.values():
        if len(variants) > 1:
            raise DataError(
                f"column {quoted(name)} spells one value in several ways: {listing(sorted(variants))}. "
                "Make them the same, for example with .str.normalize('NFKC').str.strip().str.lower()."
            )


def _has_order(column: "pd.Series[Any]", levels: list[str]) -> bool:
    """``astype("category")`` sorts text, which says nothing of how three or more levels rank."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return False
    return (
        bool(column.dtype.ordered)
        or len(levels) == 2
        or levels not in (sorted(levels), sorted(levels, key=str.casefold))
    )


def _check_direction(name: str, levels: list[str]) -> None:
    if [level.strip().casefold() for level in levels] not in _DIRECTED:
        raise DataError(
            f"item {quoted(name)} is text ({listing(levels)}), whose order is unknown. Give it one with "
            "pandas.Categorical(values, categories=[lowest, ..., highest], ordered=True)."
        )
