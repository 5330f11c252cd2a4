"""Errors, warnings, and the phrases that their messages share."""

import difflib
import sys
import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class LatentiaError(Exception):
    """The base of every error that latentia raises."""


class ModelError(LatentiaError, ValueError):
    """The model or an option cannot be used as given."""


class DataError(LatentiaError, ValueError):
    """The data cannot be used as given."""


class LatentiaWarning(UserWarning):
    """Something about a fit that its reader should know. It is also kept in ``fit.warnings``."""


_IS_QUIET = ContextVar("is_quiet", default=False)


@contextmanager
def quietly() -> Iterator[None]:
    """Raise no `LatentiaWarning` in this thread. Unlike a warnings filter, it leaves other threads alone."""
    token = _IS_QUIET.set(True)
    try:
        yield
    finally:
        _IS_QUIET.reset(token)


def warn(message: str) -> None:
    """Raise a `LatentiaWarning` at the first caller outside this package."""
    if _IS_QUIET.get():
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "latentia":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, LatentiaWarning, stacklevel=level)


def quoted(value: object) -> str:
    """A user's name or value for a message, cut short if it is very long."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:70]}...{text[-5:]}"


def listing(values: Iterable[object], most: int = 12) -> str:
    """``'a', 'b' and 'c'``, with a count in place of the tail of a long list."""
    values = list(values)
    shown = [quoted(value) for value in values[:most]]
    if len(values) > most:
        shown.append(f"{len(values) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def suggestion(name: str, known: Iterable[str]) -> str:
    """``" Did you mean 'anx3'?"`` for a near miss in case or spelling, otherwise nothing."""

    def fold(text: str) -> str:
        return unicodedata.normalize("NFKC", text[:100]).casefold().strip()

    folded = {fold(candidate): candidate for candidate in known}
    matches = difflib.get_close_matches(fold(name), folded, n=1, cutoff=0.7)
    return f" Did you mean {quoted(folded[matches[0]])}?" if matches else ""
