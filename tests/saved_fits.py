"""Lists new types in saving/types.txt, and writes the missing files of tests/saved/.

    python tests/saved_fits.py [CASE ...]

Each case of every_fit/ has a saved file and its expected results, which every later release must
reproduce. Naming cases limits the work to them.
"""

import inspect
import json
import re
import sys
import typing
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
from every_fit import CASES

import latentia as lt
from latentia.saving import catalog
from latentia.saving.codec import Writer

#: Once a release has written the format, its files and its types' fields are never rewritten.
IS_FIXED = True
FOLDER = Path(__file__).with_name("saved")
COMMAND = "Run: python tests/saved_fits.py"


def signature(kind):
    """Its saved base classes, and the fields that it adds to theirs."""
    bases = [base for base in kind.__bases__ if catalog.is_record(base)]
    inherited = {name for base in bases for name in catalog.fields_of(base)}
    own = sorted(set(catalog.fields_of(kind)) - inherited)
    return [f"+{catalog.name_of(base)}" for base in bases] + own


def types_in(result):
    """The records in a result, with all that their bases and annotations lead to."""
    met = set()
    for with_rows in (False, True):
        Writer(with_rows, lambda kind: met.add(kind) or "").write(result)
    found, pending = set(), list(met)
    while pending:
        kind = pending.pop()
        pending += typing.get_args(kind)
        if isinstance(kind, type) and kind not in found and catalog.is_record(kind):
            found.add(kind)
            pending += kind.__bases__
            pending += inspect.get_annotations(kind).values()
    return found


def results_of(result, case):
    """Numbers that a loaded file must give again."""
    numbers = {}
    for name, member in {"": result, **result._members()}.items():
        if hasattr(member, "fit_measures"):
            numbers |= {f"{name}{key}": [value] for key, value in member.fit_measures().items()}
            numbers |= {f"{name}{key}": member.estimates()[key].tolist() for key in ("est", "se")}
    if case is not None and case.kind == "fit" and "predict" not in case.refuses:
        with suppress(lt.LatentiaError):
            numbers["scores"] = result.predict(case.data).select_dtypes("number").to_numpy()[:3].ravel()
    return {key: [float(f"{value:.10g}") for value in values] for key, values in numbers.items()}


def check(path):
    """The file prints, and gives the results that were recorded with it."""
    result, case = lt.load(path), CASES.get(path.stem)
    assert repr(result).startswith("latentia")
    found = results_of(result, case)
    for key, expected in json.loads(path.with_suffix(".json").read_text()).items():
        if key != "scores" or case is not None:
            np.testing.assert_allclose(found[key], expected, rtol=1e-6, atol=1e-8, err_msg=key)


def _list(kinds):
    lines = {line.split()[0]: line.split()[1:] for line in catalog.LIST.read_text().splitlines()}
    for name, (place, *_) in list(lines.items()):
        try:
            catalog.class_of(name)
        except (ImportError, AttributeError):
            if IS_FIXED:
                sys.exit(f"{place} is gone. Give its new place in {catalog.LIST}.")
            moved = [
                kind for kind in kinds if place.endswith(f":{kind.__name__}") and not catalog.name_of(kind)
            ]
            lines.pop(name)
            if moved:
                lines[name] = [catalog.place_of(moved[0])]
    for kind in sorted(kinds, key=catalog.place_of):
        if all(place != catalog.place_of(kind) for place, *_ in lines.values()):
            words = [*kind.__module__.split("."), *re.findall("[A-Z][^A-Z]*", kind.__name__)]
            start = len(kind.__module__.split("."))
            names = (
                "_".join(dict.fromkeys(word.lower() for word in words[j:])) for j in range(start, -1, -1)
            )
            lines[next(name for name in names if name not in lines)] = [catalog.place_of(kind)]
    _write(lines)
    for name, line in lines.items():
        line[1:] = line[1:] if IS_FIXED and line[1:] else signature(catalog.class_of(name))
    _write(lines)


def _write(lines):
    catalog.LIST.write_text("".join(f"{name} {' '.join(lines[name])}\n" for name in sorted(lines)))
    for function in (catalog.places, catalog.name_of, catalog.class_of):
        function.cache_clear()


def _is_current(path):
    if IS_FIXED or not path.exists():
        return path.exists()
    with suppress(Exception):
        check(path)
        return True
    return False


if __name__ == "__main__":
    warnings.simplefilter("ignore", lt.LatentiaWarning)
    cases = [CASES[name] for name in sys.argv[1:] or CASES]
    _list(set().union(*(types_in(case.result) for case in cases)))
    FOLDER.mkdir(exist_ok=True)
    for case in cases:
        if not _is_current(path := FOLDER / f"{case.name}.latentia"):
            case.result.save(path)
            path.with_suffix(".json").write_text(json.dumps(results_of(case.result, case)) + "\n")
            print("wrote", path.name)
