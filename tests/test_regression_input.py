"""What `lt.regression` refuses or names, and how formulas with bars are read."""

import numpy as np
import pandas as pd
import pytest
from regression_data import outcomes

import latentia as lt
from latentia.syntax.formula import parse_regression

DATA = outcomes()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + I(2 * x)", {}, "collinear with 'x'"),
        ("y ~ x + y", {}, "outcome as a term"),
        ("I(2 * x) ~ x", {}, "exactly"),
        ("y ~ x^2", {}, "outside I"),
        ("y ~ x | z", {}, "belong to iv"),
        ("y ~ relevel(g, 'd')", {}, "do not have"),
        ("y ~ ns(b, 4)", {}, "distinct knots"),
        ("y ~ ns(x, 1000)", {}, "up to 20"),
        ("y ~ x", {"family": "poisson"}, "whole numbers"),
        ("spent ~ x", {"family": "gamma"}, "zeros need a hurdle"),
        ("cost ~ x", {"family": "beta"}, "below 1"),
        ("grade ~ x", {"family": "binomial"}, "two values"),
        ("g ~ x", {"family": "ordinal"}, "order is unknown"),
        ("y ~ x", {"family": "nominal"}, "continuous"),
        ("grade ~ 0 + x", {"family": "ordinal"}, "thresholds"),
        ("count ~ x", {"family": "poisson", "link": "logit"}, "family='poisson'"),
        ("count ~ x", {"family": "poisson", "dispersion": "x"}, "no dispersion"),
        ("count ~ x", {"family": "poisson", "censored": 0}, "gaussian"),
        ("count ~ x", {"family": "poisson", "hurdle": "1", "zero_inflation": "1"}, "Give one"),
        ("event ~ x", {"family": "poisson", "hurdle": "1"}, "only ever 0 or 1"),
        ("cost ~ x", {"family": "gamma", "hurdle": "1"}, "no zeros"),
        ("spent ~ x", {"hurdle": "1"}, "two-part"),
        ("y ~ x", {"censored": (3, 1)}, "rising order"),
        ("y ~ x", {"censored": 100}, "every value"),
        ("y ~ x", {"weights": "x"}, "weights column 'x' is -"),
        ("y ~ x", {"reml": True}, "random effects"),
        ("y ~ x", {"se": "HC3", "cluster": "site"}, "independent rows"),
        ("floored ~ x", {"se": "HC3", "censored": 10}, "generalized linear"),
        ("I(y - 20) ~ x", {"dispersion": "power"}, "positive means"),
        ("y ~ x", {"famly": "gamma"}, "Did you mean 'family'"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(lt.LatentiaError, match=message):
        lt.regression(formula, DATA, **options)


@pytest.mark.parametrize("censored", [10, [10, None], (10, np.inf), [10, np.nan], {"lower": 10}, "left"])
def test_every_way_to_give_a_limit(censored):
    assert lt.regression("floored ~ x", DATA, censored=censored).reading.limits == [10, None]


def test_values_beyond_a_limit_are_censored_at_it():
    with pytest.warns(lt.LatentiaWarning, match="count as censored"):
        fit = lt.regression("y ~ x", DATA, censored=10)
    assert fit.loglik == pytest.approx(lt.regression("floored ~ x", DATA, censored=10).loglik)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("family", ["binomial", "ordinal"])
def test_complete_separation_is_an_error(family, link):
    with pytest.raises(lt.DataError, match=r"complete separation.*'event~x'"):
        lt.regression("event ~ x + g", DATA.assign(event=DATA["x"] > 0.3), family=family, link=link)


@pytest.mark.parametrize(
    ("outcome", "options"),
    [
        ("event", {"family": "binomial"}),
        ("event", {"family": "binomial", "link": "probit"}),
        ("count", {"family": "poisson"}),
        ("count", {"family": "negative_binomial"}),
    ],
)
def test_quasi_complete_separation_is_named_and_spares_the_rest(outcome, options):
    data = DATA.assign(**{outcome: DATA[outcome] * (DATA["g"] != "c")})
    with pytest.warns(lt.LatentiaWarning, match=f"quasi-complete separation.* '{outcome}~gc' go"):
        fit = lt.regression(f"{outcome} ~ x + g", data, **options)
    rest = lt.regression(f"{outcome} ~ x + g", data.query("g != 'c'"), **options)
    assert len(fit.warnings) == 1
    assert np.isnan(fit.se[3])
    assert np.delete([fit.est, fit.se], 3, axis=1) == pytest.approx(np.array([rest.est, rest.se]), abs=1e-4)
    assert fit.contrasts("g")["se"].isna().tolist() == [False, True]


def test_an_outlying_covariate_is_not_taken_for_separation():
    data = DATA.assign(x=DATA["x"].mask(DATA.index == DATA["event"].idxmax(), 1e6))
    assert not lt.regression("event ~ x", data, family="binomial").warnings


def test_inflation_without_excess_zeros_is_named():
    data = DATA.assign(count=np.random.default_rng(0).binomial(6, 0.4, 400))
    with pytest.warns(lt.LatentiaWarning, match="zero-inflation probability of 0"):
        fit = lt.regression("count ~ x", data, family="poisson", zero_inflation="1")
    plain = lt.regression("count ~ x", data, family="poisson")
    assert [fit.loglik, *fit.se[:2]] == pytest.approx([plain.loglik, *plain.se], abs=1e-5)


def test_a_new_level_is_an_error_and_so_is_a_question_about_another_column():
    fit = lt.regression("y ~ x + g + I(z > 2)", DATA)
    with pytest.raises(lt.DataError, match="'d', which the fitted model has not seen"):
        fit.predict(pd.DataFrame({"x": [0], "g": ["d"], "z": [1]}))
    with pytest.raises(lt.ModelError, match="not a covariate"):
        fit.marginal_means("b")
    with pytest.raises(lt.ModelError, match="in steps"):
        fit.slopes("z")


def test_a_dot_leaves_out_columns_with_other_roles():
    data = DATA[["y", "x", "w", "site", "z"]].assign(id=[f"p{j}" for j in range(400)])
    fit = lt.regression("y ~ . - id + offset(log(z))", data, weights="w", cluster="site")
    assert [row.name for row in fit.parameters] == ["y~1", "y~x", "y~~y"]


def test_bars():
    formula = parse_regression("y ~ x + (1 + t | a/b) + (0 + t || c:d) + (1 | p | e)", random=True)[1]
    found = [
        (term.label, term.effects.intercept, len(term.effects.terms), term.correlated, term.tag)
        for term in formula.random
    ]
    assert found == [
        ("a", True, 1, True, ""),
        ("a:b", True, 1, True, ""),
        ("c:d", False, 1, False, ""),
        ("e", True, 0, True, "p"),
    ]
    assert [variable.label for variable in formula.variables] == ["x"]
    for text in ["y ~ x:(1 | g)", "y ~ (0 | g)", "y ~ (1 | log(g))", "y ~ ((1 | a) | b)"]:
        with pytest.raises(lt.ModelError):
            parse_regression(text, random=True)


def test_a_ridge_is_not_taken_for_separation():
    with pytest.warns(lt.LatentiaWarning, match="not identified"):
        fit = lt.regression("y ~ g", DATA, dispersion="g + log(.mean)")
    assert not fit.diverging.any()


def test_rows_without_trials_are_left_out():
    fit = lt.regression("cbind(event, b) ~ x", DATA, family="binomial")
    assert fit.rows.dropped == {"no trials": (DATA["event"] + DATA["b"] == 0).sum()}


def test_a_wrong_variance_is_diagnosed():
    uneven = DATA.assign(y=10 + (DATA["y"] - 10) * DATA["z"])
    assert "verdispersion" in repr(lt.regression("count ~ x", DATA, family="poisson").diagnose())
    assert "eteroscedasticity" in repr(lt.regression("y ~ x + z", uneven).diagnose())
    for fit in (
        lt.regression("y ~ x + z", DATA),
        lt.regression("count ~ x", DATA, family="poisson", se="robust"),
    ):
        assert not fit._diagnoses()
