"""Small, quick, seeded calls of every fitting function, each made once in a test run.

Each file in this folder adds a family's cases with `add`. The tests that hold for all results run over
them with `each`, and test_conformance.py fails if a public function has no case.
"""

import importlib
import pkgutil
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import pytest

import latentia as lt


@dataclass
class Case:
    name: str
    make_data: Callable
    run: Callable
    #: "fit" for a `Fit`, "comparison" for a `Comparison`, "table" for any other result with a summary.
    kind: str
    #: The members of the contract that this model refuses with a reason, such as "predict".
    refuses: tuple
    #: The values of the inputs other than ``data`` that its report's code names, from the data.
    inputs: Callable
    #: The warnings that the call raised.
    raised: list = field(default_factory=list)

    @cached_property
    def data(self):
        return self.make_data()

    @cached_property
    def result(self):
        """Shared between tests: do not change it."""
        with warnings.catch_warnings(record=True) as self.raised:
            warnings.simplefilter("always", lt.LatentiaWarning)
            return self.run(self.data)


CASES: dict[str, Case] = {}


def add(name, make_data, run, *, kind="fit", refuses=(), inputs=lambda data: {}):
    """Register ``run(make_data())``. It should take a few milliseconds, and call through ``lt.``."""
    assert name not in CASES
    CASES[name] = Case(name, make_data, run, kind, tuple(refuses), inputs)


def each(*kinds):
    """Runs a test for each ``case`` of these kinds, by default of all."""
    cases = [case for case in CASES.values() if not kinds or case.kind in kinds]
    return pytest.mark.parametrize("case", cases, ids=[case.name for case in cases])


for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")
