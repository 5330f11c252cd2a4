"""The types that a saved file may hold, and the steps from older formats to this one.

``types.txt`` has a line for each type: its name in files, where its class is now, and its fields.
The name never changes. When a class moves or is renamed, edit the second word.
"""

import dataclasses
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

FORMAT = 1
#: ``MIGRATIONS[n]`` turns a format n record, ``{"type": name, "fields": {...}}``, into one of
#: format n + 1, in place. It gets every record, with the fields already read.
MIGRATIONS: dict[int, Callable[[dict[str, Any]], None]] = {}

LIST = Path(__file__).with_name("types.txt")


@cache
def places() -> dict[str, str]:
    """``module:Class`` within the package, by each type's name."""
    return {name: place for name, place, *_ in map(str.split, LIST.read_text("utf-8").splitlines())}


def place_of(kind: type) -> str:
    return f"{kind.__module__.removeprefix('latentia.')}:{kind.__qualname__}"


@cache
def name_of(kind: type) -> str | None:
    return next((name for name, place in places().items() if place == place_of(kind)), None)


@cache
def class_of(name: str) -> Any:
    module, _, kind = places()[name].partition(":")
    return getattr(import_module(f"latentia.{module}"), kind)


def is_record(kind: type) -> bool:
    """Whether it is one of the package's classes with named fields."""
    is_named = dataclasses.is_dataclass(kind) or hasattr(kind, "_fields") or hasattr(kind, "SAVED")
    return is_named and kind.__module__.startswith("latentia.")


def fields_of(kind: Any) -> tuple[str, ...]:
    """Those of a dataclass or named tuple. Another class lists its attributes as ``SAVED``."""
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind))
    return tuple(kind._fields if issubclass(kind, tuple) else kind.SAVED)
