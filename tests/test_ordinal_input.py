"""Ordinal items as people bring them, and models that cannot be fitted."""

import numpy as np
import pandas as pd
import pytest
from test_ordinal import FACTOR, items

import latentia as lt


def test_codes_are_labels():
    data, words = items(), np.array(["", "never", "rarely", "often", "always"])
    other = data.assign(
        a=pd.Categorical(words[data["a"]], ["unused", *words[1:]], ordered=True),
        b=data["b"].map({1: 1, 2: 3, 3: 5, 4: 7}),
        c=data["c"].astype("Int8") - 1,
    )
    fit = lt.cfa(FACTOR, other, ordered=True)
    assert np.array_equal(fit.est, lt.cfa(FACTOR, data, ordered=True).est)
    assert fit.categories["b"] == [1, 3, 5, 7]
    assert "never < rarely < often < always" in str(fit)
    pd.testing.assert_frame_equal(fit.predict(other.iloc[:2]), fit.predict().iloc[:2])
    assert list(lt.cfa(FACTOR + "\nd | t1", other).categories) == ["a", "d"]
    with pytest.raises(lt.DataError, match="has not seen"):
        fit.predict(other.assign(b=2))


def test_a_category_leaves_with_the_rows_that_are_dropped():
    data = items().astype(float)
    data.loc[0, ["a", "x"]] = 0, np.nan
    fit = lt.sem(FACTOR + "\nf ~ x", data, ordered=True)
    assert (fit.categories["a"], fit.n_obs) == ([1, 2, 3, 4], 399)


def test_a_pair_that_is_never_seen_together_costs_a_degree_of_freedom():
    data = items()
    data = data.assign(a=data["a"].mask(data["group"] == 0), b=data["b"].mask(data["group"] == 1))
    with pytest.warns(lt.LatentiaWarning, match="never observed together: 'a with b'"):
        fit = lt.cfa(FACTOR, data, ordered=True)
    freed = fit.fit_measures()
    assert (freed["df"], freed["baseline_df"]) == (4, 9)
    assert np.isfinite(freed[["chisq_scaled", "srmr"]]).all()
    with pytest.warns(lt.LatentiaWarning, match="never observed together"):
        assert np.isnan(lt.polychoric(data, items=["a", "b", "c"]).loc["a", "b"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: {"b": data["a"]}, "at or near ±1: 'a with b'"),
        (lambda data: {"a": data["a"] > 2, "b": data["a"] <= 2}, "at or near ±1: 'a with b'"),
        (lambda data: {"a": data["a"] > 2, "b": data["a"] > 3}, "empty cell: 'a with b'"),
    ],
)
def test_sparse_tables_are_named(change, message):
    data = items().pipe(lambda data: data.assign(**change(data)))
    for call in (lambda: lt.cfa(FACTOR, data, ordered=True), lambda: lt.polychoric(data, items=["a", "b"])):
        with pytest.warns(lt.LatentiaWarning) as caught:
            call()
        assert any(message in str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda data: {"a": data["a"].map(dict(enumerate("vwxyz")))}, {}, "order is unknown"),
        (lambda data: {"a": data["a"].mask(data.index < 20, -99)}, {}, "na_values"),
        (lambda data: {"a": data["x"]}, {}, "continuous variable"),
        (lambda data: {"a": 1}, {}, "constant"),
        (
            lambda data: {"a": data["a"].clip(upper=3 + data["group"])},
            {"group": "group"},
            "'a' has no answer 4 in group 0.*Merge",
        ),
        (lambda data: {"a": data["x"] > 0}, {}, "'a' has a category that the covariates predict perfectly"),
        (lambda data: {"a": data["a"] > 2, "x": (data["a"] > 2) & (data["b"] > 3)}, {}, "predict perfectly"),
        (lambda data: {"x": data["group"]}, {"fixed_x": False}, "'x' has only two values"),
        (lambda data: {"w": data.index < 28}, {"estimator": "WLS", "frequency": "w"}, "too few"),
    ],
)
def test_bad_data_are_named(change, options, message):
    data = items()
    with pytest.raises(lt.DataError, match=message):
        lt.sem(FACTOR + "\nf ~ x", data.assign(**change(data)), ordered=True, **options)


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        ("a ~~ 1*a", {}, "parameterization='theta'"),
        ("", {"group": "group", "group_equal": "residuals"}, "parameterization='theta'"),
        ("a ~*~ a", {"parameterization": "theta"}, "parameterization='delta'"),
        ("a | t4", {}, "has 4 categories"),
        ("a ~*~ b", {}, "one variable"),
        ("a ~*~ 0*a", {}, "positive"),
        ("a | t1", {"ordered": []}, "not ordinal"),
        ("f ~ a:x", {}, "multiplies the ordinal variable"),
        ("", {"ordered": [], "parameterization": "theta"}, "needs ordinal variables"),
        ("", {"ordered": [], "group": "group", "group_equal": "thresholds"}, "needs ordinal variables"),
        ("", {"estimator": "MLR"}, r"ordered=\[\]"),
        ("", {"missing": "fiml"}, "no likelihood"),
        ("", {"likelihood": "wishart"}, "no likelihood"),
        ("", {"aux": "x"}, "no likelihood"),
        ("", {"information": "observed"}, "no likelihood"),
        ("", {"se": "standard"}, "sandwich"),
        ("", {"test": "bollen_stine"}, "no other test"),
        ("", {"meanstructure": False}, "ordinal variables"),
    ],
)
def test_unsound_models_are_refused(extra, options, message):
    with pytest.raises(lt.ModelError, match=message):
        lt.sem(f"{FACTOR}\n{extra}", items(), **{"ordered": True} | options)
