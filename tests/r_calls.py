"""The calls in every_fit/, with their arguments and results, for the R package's tests."""

import functools
import inspect
from unittest import mock

from every_fit import CASES

import latentia as lt
from latentia.for_r import results

#: These are slow or need an optional package, and their results are converted like any other.
SKIPPED = {"diagnose", "plot", "summary", "to_arviz"}


def spied(case):
    """The last public function that the case calls, with its arguments by name and its result."""
    seen = []

    def spy(function, *positional, **keywords):
        result = function(*positional, **keywords)
        names = inspect.signature(function).parameters
        seen.append((function.__name__, dict(zip(names, positional, strict=False)) | keywords, result))
        return result

    functions = {name: getattr(lt, name) for name in lt.__all__ if inspect.isfunction(getattr(lt, name))}
    spies = {name: functools.wraps(own)(functools.partial(spy, own)) for name, own in functions.items()}
    with mock.patch.multiple(lt, **spies):
        _ = case.result
    return seen[-1]


@functools.cache
def distinct():
    """One call for each function and type of result, by the name of its case."""
    found = {}
    for case in CASES.values():
        function, arguments, result = spied(case)
        found.setdefault((function, type(result)), (case.name, (function, arguments, result)))
    return dict(found.values())


def plain_members(kind, seen):
    """The properties, and the methods that need no argument, that no earlier type had."""
    names = []
    for name in dir(kind):
        member = inspect.getattr_static(kind, name)
        if name.startswith("_") or name in SKIPPED:
            continue
        if inspect.isfunction(member):
            own = list(inspect.signature(member).parameters.values())[1:]
            if any(each.default is each.empty and each.kind != each.VAR_KEYWORD for each in own):
                continue
        elif not isinstance(member, property):
            continue
        if member not in seen:
            seen.add(member)
            names.append(name)
    return names


def for_r():
    seen = set()
    return results.write(
        [
            {
                "name": name,
                "fun": function,
                "arguments": arguments,
                "result": result,
                "members": plain_members(type(result), seen),
                "predicts": "predict" not in CASES[name].refuses,
                "n_rows": len(CASES[name].data),
            }
            for name, (function, arguments, result) in distinct().items()
        ]
    )
