"""The Python side of from_r.R: the first case of each function in scaling_cases.py."""

import inspect
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from scaling_cases import CASES

import latentia as lt
from latentia.errors import quietly
from latentia.for_r import results

_FOLDER = tempfile.TemporaryDirectory()


def functions() -> list[str]:
    return [name for name in CASES if " " not in name]


def timed(call: Callable[[], Any], clock: Callable[[], float]) -> float:
    with quietly():
        start = clock()
        call()
        return clock() - start


class Case:
    """A function's call with `factor` times the usual rows."""

    def __init__(self, name: str, factor: int) -> None:
        self.arguments = CASES[name](rows=factor * inspect.signature(CASES[name]).parameters["rows"].default)
        # reticulate would read the arguments of a `partial` as defaults, and fail on some.
        self.call = lambda: getattr(lt, name)(**self.arguments)
        with quietly():
            self.result = self.call()

    def for_r(self) -> Any:
        return results.write(self.arguments)

    def method(self, name: str) -> Callable[[], Any] | None:
        """None if the result lacks the method or refuses it."""
        if not (hasattr(self.result, "summary") and hasattr(self.result, name)):
            return None
        paths = {"report": [Path(_FOLDER.name, "report.html")], "save": [Path(_FOLDER.name, "fit.zip")]}
        call = partial(getattr(self.result, name), *paths.get(name, []))
        try:
            with quietly():
                call()
        except lt.LatentiaError:
            return None
        shown = {
            "summary": lambda: str(call()),
            "plot": lambda: call().savefig(Path(_FOLDER.name, "plot.png")),
        }
        return shown.get(name, call)
