"""The record of the call that made a result, from which a report writes the code that repeats it."""

import functools
import inspect
import platform
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from latentia._core import __version__
from latentia.options import given_keywords, refuse_unknown
from latentia.results.reportable import Reportable
from latentia.saving.savable import Savable

Function = TypeVar("Function", bound=Callable[..., Any])

VERSIONS = {
    "latentia": __version__,
    "Python": platform.python_version(),
    "numpy": np.__version__,
    "pandas": pd.__version__,
}
#: These say where and how visibly a job runs, and never change its result.
_RUNTIME = ("n_jobs", "progress", "executor")
#: A longer list of numbers is taken for a column of data.
_MOST_NUMBERS = 24
_SCALARS = (str, bool, int, float, type(None))


@dataclass
class Input:
    """Stands for an argument that is not kept, such as the data."""

    #: Such as "DataFrame, 301 × 15".
    description: str
    #: Equal for arguments that were one object.
    identity: int


@dataclass
class Call:
    """A call to a public function, or to a method of its first argument."""

    function: str
    #: Those that were given, by name: plain values, an `Input`, or the `Call` that made a result.
    arguments: dict[str, Any]
    #: How many of them were given by position.
    n_positional: int = 0
    versions: dict[str, str] = field(default_factory=VERSIONS.copy)
    #: What leads from the returned value to this result, such as ``[3]``.
    access: str = ""

    def given(self, option: str, default: Any = None) -> Any:
        """The value of an option, or `default` if it was not set."""
        value = self.arguments.get(option)
        return default if value is None else value


@dataclass(kw_only=True, repr=False, eq=False)
class Recorded(Savable, Reportable):
    """A result that knows the call that made it."""

    #: None for a result that no public call returned. A changed copy does not inherit it.
    call: Call | None = field(default=None, init=False)

    def _members(self) -> Mapping[str, "Recorded"]:
        """The results inside this one, by the code that reaches them, such as ``[3]`` or ``.fit``."""
        return {}

    def _record(self, call: Call) -> None:
        if self.call is None:
            self.call = call
            for access, member in self._members().items():
                member._record(replace(call, access=call.access + access))


def recorded(function: Function) -> Function:
    """Make a function or method note its arguments in its result. `latentia` does so for all its own."""
    parameters = inspect.signature(function).parameters.values()
    names = [each.name for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]
    known = [each.name for each in parameters]
    takes_any = inspect.getfullargspec(function).varkw or "__signature__" in vars(function)

    @functools.wraps(function)
    def wrapper(*positional: Any, **keywords: Any) -> Any:
        keywords = given_keywords(keywords)
        if not takes_any:
            refuse_unknown(function.__name__, {name: None for name in keywords if name not in known}, known)
        if str(keywords.get("estimator")).lower() == "bayes":
            from latentia.bayes.estimate import estimate

            data = (dict(zip(names, positional, strict=False)) | keywords).get("data")
            result = estimate(function, positional, keywords, data)
        else:
            result = function(*positional, **keywords)
        if isinstance(result, Recorded):
            labels = names + [f"argument_{j + 1}" for j in range(len(names), len(positional))]
            given = dict(zip(labels, positional, strict=False)) | keywords
            arguments = {name: plain(value) for name, value in given.items() if name not in _RUNTIME}
            result._record(Call(function.__name__, arguments, len(positional)))
        return result

    return cast(Function, wrapper)


def plain(value: Any) -> Any:
    """A copy that holds no rows of data and nothing of the caller's."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, pd.DataFrame):
        return Input(f"DataFrame, {len(value.index):,} × {len(value.columns):,}", id(value))
    if isinstance(value, Recorded) and value.call is not None:
        return value.call
    if isinstance(value, np.generic) and type(value.item()) in _SCALARS:
        return value.item()
    if isinstance(value, Mapping) and all(map(_is_key, value)):
        return {plain(key): plain(entry) for key, entry in value.items()}
    is_listed = isinstance(value, list | tuple | range | pd.Index | np.ndarray)
    if is_listed and getattr(value, "ndim", 1) == 1:
        is_long = len(value) > _MOST_NUMBERS
        if not (is_long and (len(value) > 10_000 or isinstance(next(iter(value)), float | int | np.number))):
            return (tuple if isinstance(value, tuple) else list)(map(plain, value))
    shape = " × ".join(f"{size:,}" for size in getattr(value, "shape", ()))
    return Input(", ".join(filter(None, [type(value).__name__, shape])), id(value))


def _is_key(key: Any) -> bool:
    return all(map(_is_key, key)) if isinstance(key, tuple) else type(plain(key)) in _SCALARS
