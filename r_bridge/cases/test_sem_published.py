"""Examples from the Mplus User's Guide, which prints three decimals."""

import pytest

import latentia as lt

TWO = "f1 =~ y1 + y2 + y3\nf2 =~ y4 + y5 + y6\n"
MIMIC = TWO + "f1 + f2 ~ x1 + x2 + x3"
LINEAR = "i =~ 1*y11 + 1*y12 + 1*y13 + 1*y14\ns =~ 0*y11 + 1*y12 + 2*y13 + 3*y14\n"
GROUPS = {"group": "g", "group_equal": ["loadings", "intercepts"], "group_partial": ["f1=~y3", "y3~1"]}
CASES = {
    "mplus_ex3_11": (lt.sem, "y1 + y2 ~ x1 + x2 + x3\ny3 ~ y1 + y2 + x2", {}),
    "mplus_ex5_1": (lt.cfa, TWO, {}),
    "mplus_ex5_8": (lt.sem, MIMIC, {}),
    "mplus_ex5_15": (lt.sem, MIMIC, GROUPS),
    "mplus_ex6_1": (lt.growth, LINEAR, {}),
    "mplus_ex6_10": (lt.growth, LINEAR + "i + s ~ x1 + x2\ny11 ~ a31\ny12 ~ a32\ny13 ~ a33\ny14 ~ a34", {}),
}


@pytest.mark.parametrize("name", CASES)
def test_published(published, name):
    (case, data), (function, model, options) = published(name), CASES[name]
    fit = function(model, data, meanstructure=True, information="observed", **options)
    ours = {}
    for row, est, se in zip(fit.parameters, fit.est, fit.se, strict=True):
        prefix = "" if row.group is None else ["male:", "female:"][row.group]
        ours |= {prefix + spelling: [est, se] for spelling in row.spellings(suffix="")}
    for parameter, printed in case["estimates"].items():
        assert ours[parameter] == pytest.approx(printed, abs=0.0015), parameter
    assert (fit.n_params, fit.loglik) == (case["n_params"], pytest.approx(case["loglik"], abs=0.001))
    measures = fit.fit_measures()
    for measure in ("chisq", "df", "aic", "bic", "sabic", "rmsea", "cfi"):
        assert measures[measure] == pytest.approx(case["fit"][measure], abs=0.002), measure
