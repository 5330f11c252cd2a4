"""The examples of the manual's page on measurement error recover the slopes that it states."""

import re
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[1] / "docs" / "measurement-error.md"


@pytest.fixture(scope="module")
def fits():
    namespace = {}
    exec(
        "".join(re.findall(r"^```python\n(.*?)^```", PAGE.read_text("utf-8"), re.DOTALL | re.MULTILINE)),
        namespace,
    )
    return namespace


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("naive", {"y~report1": 0.45, "y~age": 0.21}),
        ("known", {"y~intake": 0.8, "y~age": 0}),
        ("replicated", {"y~intake": 0.8, "y~age": 0, "report1~~report1": 0.5}),
        ("instrumented", {"y~report1": 0.8, "y~age": 0}),
        ("attenuated", {"ill~report1": 0.43}),
        ("logistic", {"ill~intake": 0.8, "ill~age": 0}),
        ("counts", {"episodes~intake": 0.5, "episodes~age": 0}),
        ("unbiased", {"y~assigned": 0.8, "y~~y": 1.64}),
        ("berkson", {"y~received": 0.8, "y~~y": 1}),
    ],
)
def test_the_stated_values(fits, name, expected):
    fit, table = fits[name], fits[name].estimates()
    table.index = table["lhs"] + table["op"] + table["rhs"]
    assert not fit.warnings
    for key, value in expected.items():
        assert abs(table["est"][key] - value) < 3 * table["se"][key] < 0.25, key
