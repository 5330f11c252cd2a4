"""Codes for missing values are noticed, and ordinary values are left alone."""

import numpy as np
import pandas as pd
import pytest
from test_data_numeric import read

from latentia import DataError, ModelError

COLUMNS = {
    "binary": lambda rng, n: rng.integers(0, 2, n),
    "0 to 4": lambda rng, n: rng.integers(0, 5, n),
    "1 to 5": lambda rng, n: rng.integers(1, 6, n),
    "1 to 7": lambda rng, n: rng.integers(1, 8, n),
    "1 to 9": lambda rng, n: rng.integers(1, 10, n),
    "0 to 10": lambda rng, n: rng.integers(0, 11, n),
    "bipolar": lambda rng, n: rng.integers(-3, 4, n),
    "odd steps": lambda rng, n: rng.choice([1, 3, 5, 7, 9], n),
    "scale mean": lambda rng, n: rng.integers(4, 21, n) / 4,
    "z score": lambda rng, n: rng.normal(size=n).round(2),
    "age": lambda rng, n: rng.integers(18, 100, n),
    "adult age": lambda rng, n: (18 + rng.gamma(3, 9, n)).round(),
    "child age": lambda rng, n: rng.integers(5, 10, n),
    "children": lambda rng, n: rng.poisson(2, n),
    "household": lambda rng, n: 1 + rng.poisson(1.8, n),
    "visits": lambda rng, n: rng.negative_binomial(1, 0.4, n),
    "citations": lambda rng, n: rng.lognormal(1.5, 1.2, n).round(),
    "income": lambda rng, n: rng.lognormal(7.5, 0.8, n).round(),
    "profit": lambda rng, n: rng.normal(50, 80, n).round(),
    "change": lambda rng, n: rng.normal(2, 4, n).round(),
    "percent": lambda rng, n: (100 * rng.beta(0.5, 0.5, n)).round(),
    "oxygen": lambda rng, n: rng.integers(94, 100, n),
    "ceiling": lambda rng, n: rng.integers(97, 101, n),
    "iq": lambda rng, n: rng.normal(115, 7, n).round(),
    "sat": lambda rng, n: rng.normal(500, 100, n).clip(200, 800).round(-1),
    "birth year": lambda rng, n: rng.integers(1940, 2005, n),
}


def column(kind, codes=(), times=1, n=300, seed=0):
    values = COLUMNS[kind](np.random.default_rng(seed), n)
    return pd.DataFrame({"x": np.r_[values, np.repeat(codes, times)]})


@pytest.mark.parametrize("kind", COLUMNS)
def test_ordinary_columns_are_almost_never_questioned(kind):
    questioned = []
    for seed in range(300):
        try:
            read(column(kind, n=[30, 100, 1000][seed % 3], seed=seed))
        except DataError:
            questioned.append(seed)
    # Now and then a long tail gives exactly what a code would, such as 1 to 5 and one 9.
    assert len(questioned) <= (2 if kind in ("household", "visits", "citations") else 0)


@pytest.mark.parametrize("times", [1, 12])
@pytest.mark.parametrize(
    ("kind", "codes"),
    [
        *[(kind, [code]) for kind in list(COLUMNS)[:4] for code in (9, -9, 99, -99, 999, -999)],
        *[(kind, [code]) for kind in ("bipolar", "scale mean", "z score") for code in (9, -9, -99, 999)],
        *[(kind, [code]) for kind in ("age", "visits", "percent", "iq") for code in (-9, -99, 999, -999)],
        ("0 to 10", [77, 88, 99]),
        ("1 to 5", [-99, 9, 999]),
        ("1 to 5", [-9, 9]),
        ("income", [-99]),
        ("income", [999999]),
        ("profit", [-9999]),
        ("birth year", [99]),
        ("birth year", [9999]),
    ],
)
def test_codes_are_named_and_the_remedies_work(kind, codes, times):
    data = column(kind, codes, times)
    with pytest.raises(DataError, match="column 'x' holds") as error:
        read(data)
    assert f"na_values={codes}" in str(error.value)
    for na_values in (codes, {"x": codes}):
        assert np.isnan(read(data, na_values=na_values)).sum() == len(codes) * times
    for na_values in ([], {"x": []}):
        assert not np.isnan(read(data, na_values=na_values)).any()


@pytest.mark.parametrize(
    ("kind", "codes"),
    [("1 to 5", [8, 9]), ("1 to 5", [7, 8, 9]), ("binary", [7, 9]), ("1 to 5", [-9, -8, -1])],
)
def test_a_run_of_small_codes_is_noticed(kind, codes):
    with pytest.raises(DataError, match=r"holds -?9,"):
        read(column(kind, codes, 3))
    assert np.isnan(read(column(kind, codes, 3), na_values=codes)).sum() == 3 * len(codes)


def test_a_code_left_out_of_the_list_is_noticed():
    with pytest.raises(DataError, match=r"na_values=\[99, 999\]"):
        read(column("1 to 5", [99, 999]), na_values=[99])


@pytest.mark.parametrize(("kind", "code"), [("age", 99), ("percent", 99), ("1 to 9", 9), ("bipolar", -1)])
def test_a_list_may_not_erase_ordinary_values(kind, code):
    data = column(kind, [code])
    with pytest.raises(DataError, match=f"would erase {code} in column 'x'"):
        read(data, na_values=[code])
    assert np.isnan(read(data, na_values={"x": code})).sum() == (data["x"] == code).sum()


def test_codes_match_in_any_form():
    data = pd.DataFrame({"x": ["1", "2", ".", "-99"], "y": np.float32([1, 2, -99.9, -99])})
    assert np.isnan(read(data, ["x", "y"], ["-99", ".", -99.9])).sum(axis=0).tolist() == [2, 2]


def test_bad_na_values_are_refused():
    with pytest.raises(DataError, match=r"na_values names 'X'.*Did you mean 'x'"):
        read(column("age"), na_values={"X": [99]})
    with pytest.raises(ModelError, match="numbers or text"):
        read(column("age"), na_values=[[99]])
