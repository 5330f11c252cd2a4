"""From a fit to JSON and a list of arrays, and back.

A fit is a tree of records: the dataclasses and named tuples in the catalog. A new model needs no
code here. It marks its rows with `PER_ROW` and what it sums up from them with `kept`. A type that
must decide for itself what is saved has a method ``as_saved(with_rows)``.
"""

import dataclasses
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from latentia.data.withheld import Withheld
from latentia.errors import LatentiaError, ModelError, quoted
from latentia.saving import catalog
from latentia.saving.values import FORMS, check_parts, tag_of

#: Records build tables of these sizes when they are read.
_MOST = {"n_classes": 1000, "n_states": 1000}


class Writer:
    """Dataclasses, tables and arrays are listed once, each after its parts, and referred to by position."""

    def __init__(self, with_rows: bool, name_of: Callable[[type], str | None] = catalog.name_of) -> None:
        self.records: list[Any] = []
        self.arrays: list[Any] = []
        self.lacks_rows = False
        self._with_rows, self._name_of = with_rows, name_of
        #: By identity. Holding each value keeps its id from being used again.
        self._written: dict[int, tuple[Any, Any]] = {}

    def write(self, value: Any) -> Any:
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            value = value.item()
        if (
            value is None
            or isinstance(value, str | int)
            or (isinstance(value, float) and math.isfinite(value))
        ):
            return value
        if isinstance(value, list):
            return [self.write(part) for part in value]
        if id(value) not in self._written:
            self._written[id(value)] = value, self._write_new(value)
        return self._written[id(value)][1]

    def _write_new(self, value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufmMU":
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        if catalog.is_record(type(value)):
            return self._record(value) if isinstance(value, tuple) else self._shared(self._record(value))
        if (tag := tag_of(value)) is None:
            raise ModelError(
                f"the fit holds {quoted(value)}, and a {type(value).__name__} cannot be saved. If it is a "
                "label in the data, turn that column into text and fit again."
            )
        form = {tag: [self.write(part) for part in FORMS[tag].split(value)]}
        return self._shared(form) if hasattr(value, "ndim") and tag != "scalar" else form

    def _shared(self, record: Any) -> Any:
        self.records.append(record)
        return {"record": len(self.records) - 1}

    def _record(self, value: Any) -> dict[str, Any]:
        if hasattr(type(value), "as_saved"):
            value = value.as_saved(self._with_rows)
        self.lacks_rows |= isinstance(value, Withheld)
        if (name := self._name_of(type(value))) is None:
            raise ModelError(
                f"{type(value).__name__} is not listed in saving/types.txt. Run: python tests/saved_fits.py"
            )
        fields = {field: getattr(value, field) for field in catalog.fields_of(type(value))}
        if not self._with_rows and dataclasses.is_dataclass(value):
            fields |= _without_rows(value)
        return {"type": name, "fields": {field: self.write(part) for field, part in fields.items()}}


def _without_rows(record: Any) -> dict[str, Any]:
    """The fields that differ when no rows are saved."""
    changed: dict[str, Any] = {}
    for field in dataclasses.fields(record):
        value = getattr(record, field.name)
        if field.metadata.get("per_row") and not (value is None or isinstance(value, Withheld)):
            changed[field.name] = Withheld({"length": len(value)} if hasattr(value, "__len__") else {})
    if "summed" in catalog.fields_of(type(record)):
        changed["summed"] = dict(record.summed)
        for name in dir(type(record)):
            if hasattr(getattr(type(record), name, None), "is_kept"):
                # What the fit refuses now, the loaded fit refuses too.
                with suppress(LatentiaError):
                    changed["summed"][name] = getattr(record, name)()
    return changed


class Reader:
    """It builds only the catalog's types and the forms of `values`. A damaged file may raise anything."""

    def __init__(self, records: list[Any], arrays: list[Any], version: int) -> None:
        self._n_values = len(records) + sum(array.size for array in arrays)
        #: How many more values may be copied into tables.
        self._copies = 10**6 + 8 * self._n_values
        self._arrays, self._version = arrays, version
        self._records: list[Any] = []
        for record in records:
            self._records.append(self.read(record))

    def read(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.read(part) for part in value]
        if not isinstance(value, dict):
            return value
        if "type" in value:
            return self._record(value)
        ((tag, parts),) = value.items()
        if tag in ("array", "record"):
            return (self._arrays if tag == "array" else self._records)[parts]
        parts = [self.read(part) for part in parts]
        check_parts(tag, parts)
        if tag not in ("tuple", "dict"):
            self._copies -= sum(part.size for part in parts if isinstance(part, np.ndarray))
        if self._copies < 0:
            raise ValueError("the same values fill too many tables")
        return FORMS[tag].join(*parts)

    def _record(self, stored: dict[str, Any]) -> Any:
        record = stored | {"fields": {name: self.read(part) for name, part in stored["fields"].items()}}
        for version in range(self._version, catalog.FORMAT):
            catalog.MIGRATIONS[version](record)
        if record["type"] not in catalog.places():
            raise UnknownContent(f"a {quoted(record['type'])}")
        kind, fields = catalog.class_of(record["type"]), record["fields"]
        for name, value in fields.items():
            if name not in catalog.fields_of(kind):
                raise UnknownContent(f"a {quoted(record['type'])} with the field {quoted(name)}")
            if name in _MOST and isinstance(value, int | float) and value > _MOST[name]:
                raise ValueError(f"{name} is above {_MOST[name]}")
        return kind(**fields) if issubclass(kind, tuple) else _built(kind, fields, self._n_values)


class UnknownContent(ValueError):
    """A type or field that this release does not have."""


def _built(kind: Any, fields: dict[str, Any], n_values: int) -> Any:
    """A field that the file lacks takes its default, since it was added later.

    A type whose derived tables are far larger than its fields has ``least_values()``: how many numbers
    a real file with it holds at least. This file holds `n_values`.
    """
    record = object.__new__(kind)
    for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else []:
        if field.name not in fields and field.default is not dataclasses.MISSING:
            fields[field.name] = field.default
        elif field.name not in fields and field.default_factory is not dataclasses.MISSING:
            fields[field.name] = field.default_factory()
    if hasattr(kind, "__post_init__"):
        # It derives attributes again. What it adds to a list, such as a warning, is there already.
        for name, value in fields.items():
            object.__setattr__(record, name, value.copy() if isinstance(value, list) else value)
        if hasattr(kind, "least_values") and record.least_values() > n_values:
            raise ValueError("a model is larger than its estimates")
        record.__post_init__()
    for name in catalog.fields_of(kind):
        object.__setattr__(record, name, fields[name])
    return record
