"""Data as people bring it, in each role of each function: when fitting, and as new rows."""

import re
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from every_fit import CASES
from replay import QUICK, again, are_same, columns_read, predicted, role_of, subjects_of

import latentia as lt

WITH_DATA = [case.name for case in QUICK if case.name not in ("power", "cfa_moments", "reliability_of_fit")]
each_case = pytest.mark.parametrize("name", WITH_DATA)
#: Their rows are matched to a map by the index, or are steps in time.
POSITIONAL = (
    "spatial_lag",
    "spatial_car",
    "spatial_counts",
    "spatial_factor",
    "hmm_one_series",
    "local_level",
)


@cache
def columns(name):
    """One of each role and kind among the columns that a case reads."""
    case, found = CASES[name], {}
    used = columns_read(case)
    assert used
    for column in used:
        values = case.data[column]
        found.setdefault((role_of(case, column), values.dtype.kind, min(values.nunique() // 3, 8)), column)
    return list(found.values())


@cache
def scores(name):
    """Those of the fitted rows when they come as new ones, if the result has any."""
    case = CASES[name]
    return case.result.predict(case.data) if case.kind == "fit" and "predict" not in case.refuses else None


@cache
def spoiled_rows(name):
    return np.isin(subjects_of(CASES[name]), [3, 7])


def holding(name, column, value, dtype=None):
    """The case's data with `value` in a few cells of the column: all those of two subjects."""
    data = CASES[name].data
    is_text = isinstance(value, str) or role_of(CASES[name], column) in ("text", "group")
    return data.assign(
        **{
            column: data[column]
            .astype(dtype or (object if is_text else float))
            .mask(spoiled_rows(name), value)
        }
    )


def assert_alike(found, expected):
    if isinstance(expected, Exception):
        assert str(found) == str(expected)
    else:
        assert are_same(found, expected, 1e-5)


def assert_refused(result, *words):
    assert isinstance(result, lt.LatentiaError), words
    assert all(word in str(result) for word in words), result


def assert_named(result, *words):
    """In an error, or in a warning that the result keeps."""
    messages = [str(result)] if isinstance(result, Exception) else result.warnings
    assert any(all(word in message for word in words) for message in messages), (words, messages)


def other_forms(name):
    data, used = CASES[name].data, columns_read(CASES[name])
    texts = [column for column in used if not pd.api.types.is_numeric_dtype(data[column])]
    flags = [column for column in used if set(data[column].dropna()) == {0, 1}]
    measured = [column for column in used if data[column].dtype.kind == "f" and data[column].nunique() > 100]
    levels = {column: pd.CategoricalDtype(["0", *sorted(set(data[column])), "zz"]) for column in texts}
    yield data.convert_dtypes().astype(dict.fromkeys(flags, "boolean"))
    yield data.convert_dtypes(dtype_backend="pyarrow")
    yield data.astype(object)
    yield data.astype(levels | dict.fromkeys(measured, "category"))
    if name not in POSITIONAL:
        yield pl.from_pandas(data)
        yield data.set_axis([f"row {j % 7}" for j in range(len(data))])


@each_case
def test_other_types_and_indexes_give_the_same_result(name):
    case = CASES[name]
    for data in other_forms(name):
        before = data.copy() if isinstance(data, pd.DataFrame) else data.clone()
        assert are_same(again(case, data), case.result)
        if scores(name) is not None:
            found = case.result.predict(data)
            assert are_same(found, scores(name))
            assert not isinstance(data, pd.DataFrame) or found.index.equals(data.index)
        assert data.equals(before)


@each_case
def test_single_precision_is_read_as_it_is(name):
    case = CASES[name]
    single = case.data.astype(dict.fromkeys(case.data.select_dtypes(float), np.float32))
    double = single.astype(dict.fromkeys(case.data.select_dtypes(float), float))
    assert are_same(again(case, single), again(case, double), 0)


@each_case
def test_empty_rows_and_unused_columns_have_no_effect(name):
    case, used = CASES[name], columns_read(CASES[name])
    data = case.data.reindex([*case.data.index, -1, -2])
    data = data.iloc[np.roll(np.arange(len(data)), 1)]
    if len(used) < case.data.shape[1]:
        data = data.assign(endless=np.inf, lists=[[1]] * len(data), marks="n/a", codes=-99)
        data = pd.concat([data, data["codes"]], axis=1)
    result = again(case, data)
    if hasattr(result, "estimates"):
        assert are_same(result.estimates(), case.result.estimates(), 1e-5)
    else:
        assert are_same(result, case.result)
    if scores(name) is not None and name not in POSITIONAL:
        assert are_same(predicted(case.result, data).loc[case.data.index], scores(name))


@each_case
def test_every_way_to_write_a_gap_is_the_same_gap(name):
    case = CASES[name]
    for column in columns(name):
        expected = again(case, gaps := holding(name, column, np.nan))
        ways = [(holding(name, column, ""), None), (holding(name, column, "n/a"), ["n/a"])]
        if case.data[column].dtype.kind in "if":
            ways += [(holding(name, column, -999), [-999]), (holding(name, column, 9999), {column: 9999})]
        if case.data[column].dtype.kind == "i":
            ways += [(holding(name, column, -(2**31), np.int32), None)]
        for data, codes in ways:
            assert_alike(found := again(case, data, na_values=codes), expected)
            if scores(name) is not None and not isinstance(expected, Exception):
                assert_alike(predicted(found, data), predicted(expected, gaps))


def bad_values(name, column):
    """Each with the words that must name it."""
    role, first = role_of(CASES[name], column), CASES[name].data[column].iloc[0]
    yield " ", "na_values"
    if isinstance(first, str):
        yield f"{first.upper()} ", first
        return
    yield np.inf, column
    yield (
        -99,
        "negative" if role == "weight" and "weights" not in CASES[name].result.call.arguments else "-99",
    )
    yield "n/a", "na_values"
    if role != "id" and CASES[name].data[column].nunique() > 5:
        yield "3,5", "decimal"


@each_case
def test_a_bad_value_is_named_with_its_column(name):
    case = CASES[name]
    for column in columns(name):
        matters = scores(name) is not None and not (
            isinstance(found := predicted(case.result, holding(name, column, np.nan)), pd.DataFrame)
            and are_same(found, scores(name))
        )
        for value, word in bad_values(name, column):
            data = holding(name, column, value)
            if value != "n/a" or name not in ("three_step", "three_step_distal"):
                (assert_named if value == "n/a" else assert_refused)(again(case, data), column, word)
            if matters and (value != -99 or role_of(case, column) != "time"):
                assert_refused(predicted(case.result, data), column)


@each_case
def test_a_doubled_misspelt_or_constant_column_is_named(name):
    case = CASES[name]
    for column in columns(name):
        assert_refused(
            again(case, pd.concat([case.data, case.data[column]], axis=1)), f"2 columns named '{column}'"
        )
        if re.search(rf"\b{column}\b", str(case.result.call.arguments)):
            assert_refused(again(case, case.data.rename(columns={column: column.swapcase()})), "Did you mean")
        # These need not vary: events, sizes, one of two raters, and an item at one of its waves.
        is_exempt = column in ("dead", "people") or name in ("kappa", "lta")
        if role_of(case, column) in ("number", "text") and not is_exempt:
            assert_named(again(case, case.data.assign(**{column: case.data[column].iloc[0]})), column)


#: Two items, or two covariates, of each reader.
PAIRS = dict.fromkeys(("cfa", "cfa_fiml", "cfa_ordinal", "efa", "sam", "invariance", "mimic"), ("x1", "x2"))
PAIRS |= dict.fromkeys(["alignment", "factorability", "parallel_analysis"], ("x1", "x2"))
PAIRS |= dict.fromkeys(["lca", "lca_mixed", "dynamic_factor", "spatial_factor"], ("a", "b"))
PAIRS |= dict.fromkeys(["irt", "irt_conditional", "dif"], ("u1", "u2"))
PAIRS |= dict.fromkeys(["heckman", "biprobit", "treatment_effect", "spatial_lag"], ("x", "z"))
PAIRS |= dict.fromkeys(["sem_families", "sem_two_level", "growth_classes"], ("y1", "y2"))
PAIRS |= {"lpa": ("u", "v"), "lta": ("a1", "b1"), "iv": ("z1", "z2"), "reliability": ("x4", "x5")}


@pytest.mark.parametrize("name", PAIRS)
def test_collinear_columns_are_named(name):
    case, (first, second) = CASES[name], PAIRS[name]
    assert_named(
        again(
            case,
            case.data.assign(**{second: case.data[first].max() + case.data[first].min() - case.data[first]}),
        ),
        first,
        second,
    )


def test_collinear_numbers_among_items_are_named():
    data = CASES["hmm"].data
    assert_named(
        again(CASES["hmm"], data.assign(z=2 * data["y"]), items=["y", "z"], max_iter=5), "'y' and 'z'"
    )


@pytest.mark.parametrize(
    "name", ["lca", "lca_mixed", "irt", "sem_families", "dynamic_factor", "spatial_factor"]
)
def test_a_pair_never_observed_together_is_fine_where_it_is_not_needed(name):
    case, (first, second) = CASES[name], PAIRS[name]
    half = np.arange(len(case.data)) % 2 == 0
    result = again(
        case, case.data.assign(**{first: case.data[first].mask(half), second: case.data[second].mask(~half)})
    )
    assert result.converged
    assert not result.warnings


@pytest.mark.parametrize(
    "name", ["cfa", "cfa_ordinal", "efa", "sam", "factorability", "parallel_analysis", "reliability"]
)
def test_a_pair_never_observed_together_is_named_where_it_counts(name):
    case, (first, second) = CASES[name], PAIRS[name]
    half = np.arange(len(case.data)) % 2 == 0
    data = case.data.assign(**{first: case.data[first].mask(half), second: case.data[second].mask(~half)})
    assert_named(again(case, data), first, second)


#: A categorical item or outcome of each reader.
ITEMS = {"lca": "a", "lca_mixed": "a", "lta": "a1", "kappa": "x4", "cfa_ordinal": "x1", "efa_ordinal": "x1"}
ITEMS |= {"irt_groups": "u1", "irt_conditional": "u1", "regression_ordinal": "grade"}
BINARY = {
    "irt": "u1",
    "sem_families": "binary",
    "heckman": "d",
    "biprobit": "b",
    "cace": "d",
    "treatment_effect": "d",
}


@pytest.mark.parametrize(("name", "item"), (ITEMS | BINARY).items())
def test_values_that_an_item_cannot_have(name, item):
    case, values = CASES[name], CASES[name].data[item]
    counted = np.arange(len(values))
    assert_refused(again(case, case.data.assign(**{item: counted + 1000})), item)
    nine = again(case, case.data.assign(**{item: (values - values.min() + 1).mask(counted % 50 == 0, 9)}))
    assert_named(nine, item, "9")
    assert isinstance(nine, Exception) == (name not in ("lca", "lca_mixed", "kappa"))
    if name in BINARY:
        assert_refused(
            again(case, case.data.assign(**{item: values + 2 * (counted % 2)})), item, "two values"
        )
    unused = pd.Categorical(values, [-5, *sorted(values.dropna().unique()), 50])
    assert are_same(again(case, case.data.assign(**{item: unused})), case.result)


@pytest.mark.parametrize(
    ("name", "item"),
    [
        ("lca_mixed", "visits"),
        ("sem_families", "count"),
        ("mixed_inflated", "count"),
        ("regression_inflated", "count"),
        ("spatial_counts", "cases"),
    ],
)
def test_a_count_is_whole_and_not_negative(name, item):
    for value in (-1, 0.5):
        assert_refused(again(CASES[name], holding(name, item, value)), item, "whole numbers")


@pytest.mark.parametrize(
    ("name", "item"),
    [
        ("lca_groups", "a"),
        ("lca_groups_free", "a"),
        ("irt_groups", "u1"),
        ("irt_groups", "u3"),
        ("dif", "u1"),
        ("cfa_groups", "x1"),
        ("invariance", "x1"),
        ("alignment", "x1"),
    ],
)
def test_an_item_that_is_constant_in_one_group_is_named(name, item):
    case = CASES[name]
    groups = case.data[case.result.call.arguments["group"]]
    data = case.data.assign(**{item: case.data[item].mask(groups == groups.iloc[0], 1)})
    assert_named(again(case, data), item, repr(groups.iloc[0]))


def test_a_time_far_from_all_others_is_asked_about_and_can_be_real():
    case = CASES["dynamic_factor"]
    data = case.data.assign(t=case.data["t"].replace(199, 999))
    assert_refused(again(case, data), "na_values={'t': [999]}")
    assert again(case, data, na_values={"t": []}).n_obs == again(case, data, na_values={"t": 999}).n_obs + 1


def test_an_id_may_be_99_or_negative():
    case = CASES["hmm"]
    for ids in (case.data["id"] + 60, case.data["id"] - 20):
        assert are_same(again(case, case.data.assign(id=ids), na_values=[99]), case.result)
    assert are_same(again(case, case.data.replace({"id": {0: -99}}), na_values=[]), case.result)


def test_a_categorical_of_a_few_numbers_is_a_factor_in_a_formula():
    data = CASES["regression_linear"].data
    fit = lt.regression("y ~ dose", data.assign(dose=(data["site"] % 3 / 2).astype("category")))
    assert fit.estimates().query("op == '~'")["rhs"].tolist() == ["dose0.5", "dose1"]


def test_tiny_units_are_named_in_a_variable_and_harmless_in_weights():
    case = CASES["cfa_survey"]
    assert_refused(again(case, case.data.assign(x1=case.data["x1"] * 1e-90)), "x1", "rescale")
    assert are_same(again(case, case.data.assign(w=case.data["w"] * 1e-312)), case.result)


@pytest.mark.parametrize(
    "name", ["regression_linear", "mixed_crossed", "iv", "heckman", "joint", "spatial_lag", "lta"]
)
def test_an_empty_covariate_is_named(name):
    assert_refused(again(CASES[name], CASES[name].data.assign(x=np.nan)), "'x' has no observed values")
