"""A short run of each fuzzer. fuzzing/ says how to make a long one."""

import os
import random
import sys

import numpy as np
import pytest

import latentia as lt

if sys.platform != "linux":
    pytest.skip("the caps on memory and time are those of Linux", allow_module_level=True)

from fuzzing.fuzzers import FUZZERS
from fuzzing.harness import Trial, outcomes

COUNTS = {
    "models": 300,
    "formulas": 200,
    "priors": 20,
    "files": 150,
    "frames": 120,
    "options": 200,
    "long": 6,
    "rows": 100,
    "methods": 200,
}


@pytest.mark.parametrize("name", FUZZERS)
def test_only_our_own_errors_come_out(name):
    found = list(outcomes(list(FUZZERS[name](random.Random(0), COUNTS[name]))))
    assert not [f"{each.name}: {each.message}" for each in found if each.verdict == "failed"]
    assert "sound" in {each.verdict for each in found}


def test_the_harness_sees_each_kind_of_failure():
    runs = [
        lambda: int("a"),
        lambda: np.ones(1) / 0,
        lambda: bytearray(2**33),
        lambda: sum(range(10**15)),
        lambda: os._exit(3),
        lambda: lt.cfa("f =~"),
        lambda: None,
    ]
    found = outcomes([Trial("", run) for run in runs], most_seconds=0.3)
    assert [each.verdict for each in found] == ["failed"] * 5 + ["refused", "sound"]
