"""Live comparisons with R. They fail if R is missing. `make validate` leaves out those marked `full`."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest

from latentia_r import cross_check


@pytest.fixture(scope="session")
def agrees():
    """Asserts that every row of a table of differences agrees; given a fit, makes the table first."""

    def check(subject):
        table = subject if isinstance(subject, pd.DataFrame) else cross_check(subject)
        assert len(table)
        assert table["agrees"].all(), f"\n{table[~table['agrees']].head(40).to_string()}"
        return table

    return check


@pytest.fixture(scope="session")
def published():
    """Gives a published fit and its data by name."""
    if "LATENTIA_REFERENCE" not in os.environ:
        pytest.skip("LATENTIA_REFERENCE does not name the folder of published fits")
    folder = Path(os.environ["LATENTIA_REFERENCE"])
    cases = {case["id"]: case for case in json.loads((folder / "published.json").read_text())}
    return lambda name: (cases[name], pd.read_csv(folder / "data" / cases[name]["data"]))
