"""What must not change a result, for each case in every_fit/ and variants.py."""

import re
from itertools import cycle

import numpy as np
import pandas as pd
import pytest
from changes import awkward_names, numbers, on_data, recoded, rerun, with_names
from every_fit import CASES
from variants import VARIANTS

import latentia as lt
from latentia.results.fit import Fit

ALL = CASES | VARIANTS
#: Intercepts and thresholds, which follow the origins.
LOCATIONS = r" ~1 | \| |\.(mean|control|assigned) :=| mean$"
#: What is resampled from the rows, and so follows their order within Monte Carlo error.
DRAWN = "blrt|_mean$|_quantile$"
CLOCKS = ["time", "week", "day", "t", "ageyr"]
#: Columns that a model takes to be in one unit.
TOGETHER = [["y0", "y1", "y2", "y3"], ["t1", "t2", "t3", "t4"], ["time", "end"], ["east", "north"]]

#: For each change: the cases that it does change, by a pattern, and why.
EXEMPT = {
    "rows": {"hmm_one_series|local_level": "a series without `time` is in row order"},
    "columns": {"efa_ordinal": "factors are numbered by the position of their items"},
    "units": {
        "regression_tobit": "the limit of censoring is in the outcome's units",
        "icc|reliability.*|disattenuate": "a sum or an agreement of items takes them to be in one unit",
    },
    "origins": {
        "regression_tobit": "the limit of censoring is on the outcome's scale",
        "icc": "raters with other origins do not agree",
        "spatial_lag": "an island has no lag, so the intercept cannot absorb a shift",
    },
    "frequency": {
        "mixed_crossed|hmm_one_series|dynamic_factor|local_level|spatial.*": "there are no independent units",
        "cfa_moments": "there are no rows",
        "sem_two_level": "rows and clusters would each need a count",
    },
}
#: Columns whose 0 means something: weights, sizes, what is logged, and the time of an event.
HAS_ZERO = r"w|wage|spent|end|people"
#: In these cases a column is in a product or a logarithm, so other parameters follow its origin.
IS_TRANSFORMED = {"regression_linear": "x", "regression_inflated": "z", "treatment_effect": "x"}
#: In these a column of 0 and 1 is a number, whose slope follows its coding.
IS_NUMBER = {"joint": "x", "joint_classes": "x", "regression_inflated": "b", "treatment_effect": "d"}
#: A limit of the product: classes of structural models refuse a covariate beyond 100,000 SDs.
FARTHEST = {"growth_classes": 1e4}


def each(change="", but="bayes.*"):
    """`but` matches further cases to leave out.

    Posteriors and power studies are random draws, which depend on the order and units of everything.
    """
    skipped = "|".join([*EXEMPT.get(change, {}), but, "bayes.*", "power"])
    return pytest.mark.parametrize(
        "case", [pytest.param(case, id=name) for name, case in ALL.items() if not re.fullmatch(skipped, name)]
    )


def used(case):
    """The columns that the call or its result names."""
    text = f"{case.result.call.arguments} {' '.join(numbers(case.result).index)}"
    return [name for name in case.data if re.search(rf"\b{name}\b(?!':)", text)]


def measured(case):
    """The continuous columns, in sets that share a unit."""
    names = [
        name
        for name in used(case)
        if (case.data[name].dtype.kind == "f" and (case.data[name] % 1 > 0).any()) or name in CLOCKS
    ]
    sets = [own for own in TOGETHER if set(own) <= set(names)]
    return sets + [[name] for name in names if not any(name in own for own in sets)]


def assert_same(found, expected, *, ignored=None, rescaled=False, resampled=False, limit=0.002):
    """Within `limit` standard errors. If `rescaled`, each number may have moved by a power of 10."""
    first, second = numbers(found), numbers(expected)
    if second.index.is_unique and set(first.index) == set(second.index):
        first = first.loc[second.index]
    kept = ~second.index.str.contains(ignored.replace("(", "(?:")) if ignored else slice(None)
    np.testing.assert_array_equal(first["se"].isna(), second["se"].isna())
    (est, se), (expected_est, expected_se) = (table[kept].to_numpy().T for table in (first, second))
    size = np.where(expected_se > 0, expected_se, np.abs(expected_est))
    if rescaled:
        ratios = np.divide(
            np.where(expected_se > 0, se, np.abs(est)), size, out=np.ones(len(size)), where=size > 1e-9
        )
        est, se = (values / 10 ** np.round(np.log10(ratios)) for values in (est, se))
    wrong = ~np.isclose(est, expected_est, rtol=0, atol=limit * np.nan_to_num(size) + 1e-7, equal_nan=True)
    wrong |= ~np.isclose(se, expected_se, rtol=0.5 if resampled else limit, atol=0, equal_nan=True)
    assert not wrong.any(), pd.concat(
        [first[kept][wrong].reset_index(), second[kept][wrong].reset_index()], axis=1
    )
    if isinstance(expected, Fit):
        assert (found.converged, found.n_params, found.n_obs) == (True, expected.n_params, expected.n_obs)
        if expected.loglik is not None:
            # A density's change of units is a whole multiple of log 10.
            gap = found.loglik - expected.loglik
            assert gap - rescaled * np.log(10) * round(gap / np.log(10)) == pytest.approx(0, abs=1e-4)


def assert_same_scores(found, case):
    """Up to their own unit and origin."""
    if case.kind == "fit" and "predict" not in case.refuses and case.name != "general_path":
        first, second = (
            pd.DataFrame(fit.predict()).loc[case.data.index].select_dtypes("number")
            for fit in (found, case.result)
        )
        np.testing.assert_allclose(*((own - own.mean()) / own.std() for own in (first, second)), atol=5e-3)


def is_resampled(case):
    return "bootstrap" in case.name


@each("rows")
def test_the_order_of_rows_changes_nothing(case):
    found = rerun(case, on_data(lambda data: data.sample(frac=1, random_state=0)))
    assert_same(found, case.result, resampled=is_resampled(case), ignored=DRAWN)
    assert_same_scores(found, case)


@each("columns")
def test_the_order_of_columns_changes_nothing(case):
    assert_same(rerun(case, on_data(lambda data: data.iloc[:, ::-1])), case.result)


@each()
def test_names_change_nothing(case):
    assert_same(rerun(case, with_names(awkward_names(case.data))), case.result)


@each("units")
def test_units_change_nothing(case):
    units = {name: unit for own, unit in zip(measured(case), cycle([1e5, 1e-3, 1e2])) for name in own}
    found = rerun(
        case, on_data(lambda data: data.assign(**{name: data[name] * units[name] for name in units}))
    )
    assert_same(found, case.result, ignored=LOCATIONS + "|logl|ic2?$| rmr", rescaled=True)
    assert_same_scores(found, case)


@each("origins")
def test_origins_change_only_intercepts(case):
    kept = rf"{HAS_ZERO}|{IS_TRANSFORMED.get(case.name)}|{'|'.join(CLOCKS)}"
    names = [name for own in measured(case) for name in own if not re.fullmatch(kept, name)]
    shift = FARTHEST.get(case.name, 1e9)
    found = rerun(case, on_data(lambda data: data.assign(**{name: data[name] + shift for name in names})))
    assert_same(found, case.result, ignored=LOCATIONS)


@pytest.mark.parametrize(
    "name", [name for name in ALL if re.match("mix(ture|ed)_", name)] + ["hmm", "dynamic_factor", "sem"]
)
def test_a_clock_may_count_calendar_years(name):
    case = ALL[name]
    found = rerun(
        case, on_data(lambda data: data.assign(**{own: data[own] + 2000 for own in CLOCKS if own in data}))
    )
    assert (found.converged, found.loglik) == (True, pytest.approx(case.result.loglik, abs=1e-4))


@pytest.mark.parametrize("coding", ["from 1", "odd", "text", "categorical"])
@each()
def test_codes_are_labels(case, coding):
    names = [
        name
        for name in used(case)
        if case.data[name].nunique() <= 4 and name not in [*CLOCKS, IS_NUMBER.get(case.name)]
    ]
    if names:
        found = rerun(
            case, on_data(lambda data: data.assign(**{name: recoded(data[name], coding) for name in names}))
        )
        assert_same(found, case.result)


def counted(case):
    """The changes that give each independent unit a count from 0 to 3, and that repeat it so often."""
    ids = [name for name in ("site", "id") if name in used(case) and "id" in used(case)]

    def with_counts(data):
        return data.assign(times=(data[ids[0]].to_numpy() if ids else np.arange(len(data))) * 7 % 4)

    def repeated(data):
        parts = [data[with_counts(data)["times"] > copy] for copy in range(3)]
        return pd.concat(
            part.assign(**{name: part[name] + 10_000 * copy for name in ids})
            for copy, part in enumerate(parts)
        )

    return on_data(with_counts), on_data(repeated)


@each("frequency", but="icc|kappa|factorability|parallel_analysis")
def test_frequencies_are_repeated_rows(case):
    with_counts, repeated = counted(case)
    found, expected = rerun(case, with_counts, frequency="times"), rerun(case, repeated)
    # With `n_quad` given, the nodes stay where the search last placed them, which is not exactly repeatable.
    limit = 0.01 if case.result.call.given("n_quad") else 0.002
    assert_same(found, expected, limit=limit, resampled=is_resampled(case), ignored=DRAWN)
    if case.kind == "fit":
        assert found.bic == pytest.approx(expected.bic)


@pytest.mark.parametrize("name", [name for name in ALL if re.fullmatch("|".join(EXEMPT["frequency"]), name)])
def test_frequencies_that_have_no_meaning_are_refused(name):
    with pytest.raises(lt.ModelError, match="frequency"):
        rerun(ALL[name], counted(ALL[name])[0], frequency="times")


@pytest.mark.parametrize("name", [name for name in ALL if name not in ("icc", "kappa")])
def test_the_number_of_threads_changes_no_bit(name):
    one, three = (rerun(ALL[name], dict, n_jobs=count) for count in (1, 3))
    pd.testing.assert_frame_equal(numbers(one), numbers(three), check_exact=True)
    assert getattr(one, "loglik", None) == getattr(three, "loglik", None)
