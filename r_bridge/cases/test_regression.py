"""Regressions without random effects, and instrumental variables, against R on real data."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentia as lt
from latentia_r import session

SCRIPT = Path(__file__).with_name("regression.R")
EXPECTED = {"information": "expected"}
VISITS = "visits ~ chronic + insurance + health + age"
#: The data set, its package, the formula and the options.
QUICK = {
    "lm": ("Cars93", "MASS", "Price ~ Horsepower * Origin + Type", {}),
    "wls": ("Cars93", "MASS", "Price ~ log(Horsepower) + Type", {"weights": "Weight"}),
    "lognormal": ("Cars93", "MASS", "Price ~ ns(Horsepower, 3)", {"family": "lognormal"}),
    "log_link": ("Cars93", "MASS", "Price ~ Horsepower", {"link": "log", **EXPECTED}),
    "logit": ("birthwt", "MASS", "low ~ age + lwt + factor(race) * smoke", {"family": "binomial"}),
    "probit": ("birthwt", "MASS", "low ~ lwt + smoke", {"family": "binomial", "link": "probit", **EXPECTED}),
    "risk_ratio": ("birthwt", "MASS", "low ~ ht + smoke", {"family": "binomial", "link": "log", **EXPECTED}),
    "trials": (
        "menarche",
        "MASS",
        "cbind(Menarche, Total - Menarche) ~ Age",
        {"family": "binomial", "link": "cloglog", **EXPECTED},
    ),
    "shares": ("menarche", "MASS", "I(Menarche / Total) ~ Age", {"family": "binomial", "weights": "Total"}),
    "rates": (
        "Insurance",
        "MASS",
        "Claims ~ factor(District) + Age + offset(log(Holders))",
        {"family": "poisson"},
    ),
    "additive": (
        "warpbreaks",
        "datasets",
        "breaks ~ wool + tension",
        {"family": "poisson", "link": "identity", **EXPECTED},
    ),
    "negative_binomial": (
        "quine",
        "MASS",
        "Days ~ Sex / Age + Eth",
        {"family": "negative_binomial", **EXPECTED},
    ),
    "gamma": ("Cars93", "MASS", "Price ~ Horsepower + Origin", {"family": "gamma", **EXPECTED}),
    "gamma_inverse": (
        "Cars93",
        "MASS",
        "Price ~ Horsepower",
        {"family": "gamma", "link": "inverse", "weights": "Passengers"},
    ),
}
FULL = {
    **{
        kind: ("Cars93", "MASS", "Price ~ Horsepower + Type", {"se": kind, "weights": "Passengers"})
        for kind in ("HC0", "HC1", "HC2", "HC3")
    },
    "HC3_probit": (
        "birthwt",
        "MASS",
        "low ~ lwt",
        {"family": "binomial", "link": "probit", "se": "HC3", **EXPECTED},
    ),
    "HC2_poisson": ("quine", "MASS", "Days ~ Sex + Age", {"family": "poisson", "se": "HC2"}),
    "clustered": (
        "ChickWeight",
        "datasets",
        "weight ~ Time * factor(Diet)",
        {"cluster": "Chick", "se": "HC1"},
    ),
    "clustered_glm": ("epil", "MASS", "y ~ lbase * trt", {"family": "poisson", "cluster": "subject"}),
    **{
        f"ordinal_{link}": ("wine", "ordinal", "rating ~ temp + contact", {"family": "ordinal", "link": link})
        for link in ("logit", "probit", "cloglog")
    },
    "nominal": ("housing", "MASS", "Sat ~ Infl + Type + Cont", {"family": "nominal", "weights": "Freq"}),
    "beta": ("FoodExpenditure", "betareg", "I(food / income) ~ income + persons", {"family": "beta"}),
    "beta_dispersion": (
        "ReadingSkills",
        "betareg",
        "accuracy ~ dyslexia * iq",
        {"family": "beta", "link": "probit", "dispersion": "dyslexia + iq"},
    ),
    "tobit": ("Affairs", "AER", "affairs ~ age + yearsmarried + rating", {"censored": 0}),
    "two_limits": ("Affairs", "AER", "affairs ~ age + rating", {"censored": (0, 12)}),
    "detection_limit": (
        "Cars93",
        "MASS",
        "Price ~ Horsepower",
        {"family": "lognormal", "censored": (7.4, 61.9)},
    ),
    **{
        f"{part}_{family}": ("NMES1988", "AER", VISITS, {"family": family, part: "chronic + insurance"})
        for part in ("zero_inflation", "hurdle")
        for family in ("poisson", "negative_binomial")
    },
    "log_sd": (
        "ChickWeight",
        "datasets",
        "weight ~ Time + factor(Diet)",
        {"dispersion": "Time + factor(Diet)"},
    ),
    "three_parts": (
        "NMES1988",
        "AER",
        VISITS,
        {"family": "negative_binomial", "hurdle": "chronic", "dispersion": "health"},
    ),
    "two_part": (
        "PSID1976",
        "AER",
        "hours ~ education + youngkids",
        {"family": "gamma", "hurdle": "education + youngkids"},
    ),
    "inflated_gamma": ("PSID1976", "AER", "hours ~ education", {"family": "gamma", "zero_inflation": "age"}),
}
WAGES = "log(wage) ~ education + experience + I(experience^2) | . - education + meducation + feducation"
HOURS = "hours ~ log(wage) + education + age | meducation + feducation + experience + age"


@cache
def load(name, package):
    return session.call(SCRIPT, "package_data", name=name, package=package)


def workers():
    return load("PSID1976", "AER").query("participation == 'yes'")


def fitted(case):
    name, package, formula, options = (QUICK | FULL)[case]
    return lt.regression(formula, load(name, package), na_values=[], **options)


@pytest.mark.parametrize("case", [*QUICK, *(pytest.param(case, marks=pytest.mark.full) for case in FULL)])
def test_real_data(agrees, case):
    assert set(agrees(fitted(case))["quantity"]) == {"loglik", "est", "se"}


@pytest.mark.parametrize(
    "terms",
    [
        "a / b",
        "(x + z) / b",
        "a + b %in% a",
        "(a + b + x)^2",
        "(a + b + x + z)^3 - a:b",
        ". - z",
        "(.)^2",
        "0 + x + a + b",
        "0 + a:x + b",
        "0 + a:b",
        "x + x:a - 1",
        'relevel(a, ref = "q") * x',
        "relevel(factor(b), 2)",
        "scale(x) * a",
        "ns(x, 1)",
        "ns(x, df = 4):b",
        "ns(log(z), 2)",
        "ns(x, knots = c(-0.5, 0.2), Boundary.knots = c(-1, 1))",
        "poly(x, 3) + sin(z)",
    ],
)
def test_design_matrices_are_those_of_r(terms):
    random = np.random.default_rng(0)
    data = pd.DataFrame(
        {"y": random.normal(size=205), "x": random.normal(size=205), "z": random.uniform(1, 2, 205)}
    )
    data["a"], data["b"] = (pd.Categorical(random.choice(list(own), 205)) for own in ("pqr", "uv"))
    data.loc[200:, "x"] = [-9.5, -3, 0, 3, 9.5]
    theirs = session.call(SCRIPT, "design", formula=f"y ~ {terms}", data=data[:200], new=data[200:])
    if np.linalg.matrix_rank(theirs["values"]) < len(theirs["names"]):
        with pytest.raises(lt.DataError, match="collinear"):
            lt.regression(f"y ~ {terms}", data[:200])
        return
    fit = lt.regression(f"y ~ {terms}", data[:200])
    assert [row.rhs or "(Intercept)" for row in fit.parameters[:-1]] == list(theirs["names"])
    coefficients = np.linalg.lstsq(theirs["values"][:200], data["y"][:200], rcond=None)[0]
    assert fit.est[:-1] == pytest.approx(coefficients)
    assert fit.predict(data)["y"].to_numpy() == pytest.approx(theirs["values"] @ coefficients)


def test_a_linear_model_has_the_tests_of_lm():
    fit = fitted("wls")
    theirs = session.call(
        SCRIPT, "linear_summary", formula=QUICK["wls"][2], data=load("Cars93", "MASS"), weights="Weight"
    )
    table = fit.estimates()[:-1]
    assert table["pvalue"].to_numpy() == pytest.approx(theirs["p"].to_numpy(), rel=1e-5)
    assert table[["ci_lower", "ci_upper"]].to_numpy() == pytest.approx(theirs["interval"])
    assert fit.predict(se=True).to_numpy() == pytest.approx(np.column_stack([theirs["fit"], theirs["se"]]))
    assert fit.fit_measures()[["r2", "r2_adjusted", "aic", "bic"]].to_numpy() == pytest.approx(
        theirs["measures"]
    )


@pytest.mark.full
def test_variance_functions_of_gls():
    fit, chicks = fitted("log_sd"), load("ChickWeight", "datasets").astype({"Diet": "category"})
    assert [fit.loglik, *fit.est[:5]] == pytest.approx(
        session.call(SCRIPT, "variance_by_group", data=chicks), abs=1e-4
    )
    cars = load("cars", "datasets")
    fit, theirs = (
        lt.regression("dist ~ speed", cars, dispersion="power"),
        session.call(SCRIPT, "power_of_mean", data=cars),
    )
    assert fit.loglik == pytest.approx(theirs["loglik"][0], abs=1e-4)
    assert (np.abs(fit.est - theirs["est"]) < 1e-3 * fit.se).all()
    assert fit.loglik > theirs["gls"][0]


@pytest.mark.full
@pytest.mark.parametrize("part", ["zero_inflation", "hurdle"])
def test_predictions_of_pscl(part):
    fit, formula = fitted(f"{part}_negative_binomial"), f"{VISITS} | chronic + insurance"
    theirs = session.call(
        SCRIPT, "count_predictions", formula=formula, data=load("NMES1988", "AER"), hurdle=part == "hurdle"
    )
    for ours, name in [
        (fit.predict(), "mean"),
        (fit.predict(kind="zero"), "zero"),
        (fit.residuals("pearson"), "pearson"),
    ]:
        assert ours.to_numpy().ravel() == pytest.approx(theirs[name].to_numpy(), rel=1e-4, abs=1e-4)


@pytest.mark.full
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_marginal_means_of_emmeans(family):
    data = load("epil", "MASS").assign(visit=lambda data: data["period"].astype(int).astype(str))
    formula = "y ~ trt * visit + trt * lbase + poly(age, 2) + lbase:age"
    data = data.astype({"trt": "category", "visit": "category"})
    fit, ages = lt.regression(formula, data, family=family), {"age": [20.0, 35.0]}
    for ours, arguments in [
        (fit.marginal_means("trt"), {"specs": "~ trt"}),
        (fit.marginal_means("trt", at=ages, by="age"), {"specs": "~ trt | age", "at": ages}),
        (fit.marginal_means("trt", scale="response"), {"specs": "~ trt", "regrid": "response"}),
        (fit.contrasts("trt", by="visit"), {"specs": "~ trt | visit", "method": "trt.vs.ctrl"}),
        (fit.contrasts("visit", method="consecutive"), {"specs": "~ visit", "method": "consec"}),
        (
            fit.slopes("lbase", by=["age", "trt"], at=ages),
            {"specs": "~ trt | age", "at": ages, "trend": "lbase"},
        ),
    ]:
        theirs = session.call(SCRIPT, "means", formula=formula, data=data, family=family, **arguments)
        for name, values in theirs.items():
            assert ours[name].to_numpy() == pytest.approx(values, rel=1e-4, abs=1e-9), (name, arguments)


@pytest.mark.full
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"se": "robust"},
        {"se": "HC1", "cluster": "age"},
        {"weights": "hours"},
        {"weights": "hours", "se": "HC1"},
    ],
)
def test_two_stage_least_squares(agrees, options):
    assert "se" in set(agrees(lt.iv(WAGES, workers(), na_values=[], **options))["quantity"])


@pytest.mark.full
@pytest.mark.filterwarnings("ignore:the instruments are weak")
@pytest.mark.parametrize("formula", [WAGES, HOURS])
@pytest.mark.parametrize("robust", [False, True])
def test_instrument_tests_of_aer(formula, robust):
    theirs = session.call(SCRIPT, "instrument_tests", formula=formula, data=workers(), robust=robust)
    table = lt.iv(formula, workers(), se="robust" if robust else None, na_values=[]).diagnostics()
    # AER has Sargan's test even beside robust errors.
    ours = table[table["test"].str.match("First|Wu|Sargan")][["df1", "df2", "statistic", "pvalue"]].to_numpy()
    assert len(ours) == len(theirs) - robust
    assert ours == pytest.approx(theirs[: len(ours)], rel=1e-6, nan_ok=True)


@pytest.mark.parametrize(
    ("name", "options"), [("mplus_ex3_2", {}), ("mplus_ex3_3", {"zero_inflation": "x1 + x3"})]
)
def test_mplus_censored_regressions(published, name, options):
    case, data = published(name)
    fit = lt.regression("y1 ~ x1 + x3", data, censored="left", se="robust", **options)
    assert (fit.loglik, fit.n_params) == (pytest.approx(case["loglik"], abs=1e-3), case["n_params"])
    ours = {row.name.replace(".zero", "#1"): [fit.est[j], fit.se[j]] for j, row in enumerate(fit.parameters)}
    for key, expected in case["estimates"].items():
        assert ours[key] == pytest.approx(expected, abs=1e-3), key
