"""Mixed models against lme4, lmerTest, emmeans, nlme, glmmTMB and ordinal, on their own data."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest

import latentia as lt
from latentia_r import session

r = partial(session.call, Path(__file__).with_name("mixed.R"))
full = pytest.mark.full


@cache
def dataset(name):
    package, name = name.split("::")
    data = r("dataset", name=name, package=package)
    return data.astype({name: "category" for name, column in data.items() if column.dtype.kind != "f"})


def orthodont():
    """With a tenth of the visits missed."""
    data = dataset("nlme::Orthodont")
    return data.assign(visit=data["age"] / 2 - 3)[np.random.default_rng(0).random(len(data)) > 0.1]


def assert_agrees(fit, theirs, loglik=1e-4, est=1e-3, se=1e-3):
    """`est` is in standard errors, and `se` is relative."""
    table = fit.estimates().query("lhs == @fit.reading.label and op in ['~', '~1']")
    names = [name or "(Intercept)" for name in table["rhs"]]
    assert fit.converged
    assert fit.loglik == pytest.approx(theirs["loglik"][0], abs=loglik)
    errors = np.asarray(theirs["se"])[theirs["est"].index.get_indexer(names)]
    np.testing.assert_allclose((table["est"] - theirs["est"][names].to_numpy()) / errors, 0, atol=est)
    np.testing.assert_allclose(table["se"], errors, rtol=se)


def assert_same_effects(fit, theirs):
    np.testing.assert_allclose(
        np.sort(fit.variance_components()["est"]), np.sort(theirs["components"]), rtol=1e-3, atol=1e-6
    )
    for ours, column in (("est", "condval"), ("se", "condsd")):
        np.testing.assert_allclose(
            np.sort(fit.random_effects()[ours]), np.sort(theirs["effects"][column]), rtol=1e-3, atol=1e-4
        )
    np.testing.assert_allclose(fit.predict().iloc[:, 0], theirs["fitted"], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("reml", [False, True])
@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("lme4::sleepstudy", "Reaction ~ Days + (Days | Subject)"),
        ("lme4::sleepstudy", "Reaction ~ Days + (Days || Subject)"),
        ("lme4::Pastes", "strength ~ 1 + (1 | batch/cask)"),
        ("lme4::Penicillin", "diameter ~ 1 + (1 | plate) + (1 | sample)"),
        ("nlme::Pixel", "pixel ~ day + I(day^2) + (day | Dog) + (1 | Dog:Side)"),
        ("nlme::Machines", "score ~ Machine + (0 + Machine | Worker)"),
    ],
)
def test_lmer(name, formula, reml):
    fit, theirs = (
        lt.regression(formula, dataset(name), reml=reml),
        r("lmer", formula=formula, data=dataset(name), reml=reml),
    )
    assert_agrees(fit, theirs)
    assert_same_effects(fit, theirs)


def test_weights_and_offsets():
    data, formula = dataset("lme4::sleepstudy"), "Reaction ~ Days + offset(Days^2) + (Days | Subject)"
    data = data.assign(w=1000 / (1 + data["Days"]))
    fit, theirs = (
        lt.regression(formula, data, reml=True, weights="w"),
        r("lmer", formula=formula, data=data, reml=True, weights=data["w"]),
    )
    assert_agrees(fit, theirs)
    assert_same_effects(fit, theirs)


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("lme4::Dyestuff2", "Yield ~ 1 + (1 | Batch)"),
        ("nlme::Oats", "yield ~ nitro + (nitro | Block) + (1 | Block:Variety)"),
    ],
)
def test_singular_fits(name, formula):
    with pytest.warns(lt.LatentiaWarning, match="singular fit"):
        fit = lt.regression(formula, dataset(name), reml=True)
    assert_agrees(fit, r("lmer", formula=formula, data=dataset(name), reml=True))


@full
def test_inst_eval():
    data, formula = dataset("lme4::InstEval"), "y ~ service + (1 | s) + (1 | d) + (1 | dept)"
    assert_agrees(lt.regression(formula, data), r("lmer", formula=formula, data=data, reml=False))


@full
@pytest.mark.parametrize("reml", [False, True])
def test_satterthwaite(reml):
    data, formula = orthodont(), "distance ~ Sex * factor(age) + (1 | Subject)"
    fit, theirs = (
        lt.regression(formula, data, reml=reml),
        r("satterthwaite", formula=formula, data=data, reml=reml, specs="~ Sex | age"),
    )
    np.testing.assert_allclose(
        fit.estimates()[["est", "se", "df", "z"]][:8], theirs["table"][:, :4], rtol=1e-3
    )
    means, contrasts = fit.marginal_means("Sex", by="age"), fit.contrasts("Sex", by="age")
    np.testing.assert_allclose(means[["est", "se", "df"]], theirs["means"][["emmean", "SE", "df"]], rtol=1e-3)
    np.testing.assert_allclose(
        contrasts[["est", "se", "df", "pvalue"]],
        theirs["contrasts"][["estimate", "SE", "df", "p.value"]],
        rtol=1e-3,
    )


@pytest.mark.parametrize("reml", [False, True])
@pytest.mark.parametrize("residual", ["unstructured", "ar1"])
def test_gls_with_gaps(residual, reml):
    data, formula = orthodont(), "distance ~ Sex * factor(age)"
    fit = lt.regression(formula, data, residual=residual, subject="Subject", time="age", reml=reml)
    assert_agrees(fit, r("repeated", formula=formula, data=data, reml=reml, residual=residual))


@pytest.mark.parametrize("residual", ["ar1", None])
def test_lme_with_variances_by_group(residual):
    data, time = orthodont(), residual and "age"
    fit = lt.regression(
        "distance ~ Sex + age + (1 | Subject)",
        data,
        residual=residual,
        time=time,
        dispersion="Sex",
        reml=True,
    )
    options = {"residual": residual or "none", "random": "~ 1 | Subject", "by_sex": True}
    theirs = r("repeated", formula="distance ~ Sex + age", data=data, reml=True, **options)
    assert_agrees(fit, theirs)
    np.testing.assert_allclose(fit.predict()["distance"], theirs["fitted"], rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "formula", "family", "n_quad"),
    [
        ("lme4::cbpp", "cbind(incidence, size - incidence) ~ period + (1 | herd)", "binomial", 1),
        ("MASS::epil", "y ~ lbase * trt + V4 + (1 | subject)", "poisson", 1),
        ("MASS::epil", "y ~ lbase + period + (period | subject)", "poisson", 1),
        pytest.param("lme4::grouseticks", "TICKS ~ YEAR + (1 | LOCATION/BROOD)", "poisson", 1, marks=full),
        pytest.param(
            "lme4::VerbAgg", "binary ~ Anger + btype + (1 | id) + (1 | item)", "binomial", 1, marks=full
        ),
        ("MASS::bacteria", "binary ~ trt + week + (1 | ID)", "binomial", 3),
        ("MASS::bacteria", "binary ~ trt + week + (1 | ID)", "binomial", 9),
    ],
)
def test_glmer(name, formula, family, n_quad):
    data = dataset(name)
    data = data.assign(binary=data.get("r2", data.get("y", data.iloc[:, 0])).isin(["y", "Y"]).astype(float))
    fit = lt.regression(formula, data, family=family, n_quad=n_quad)
    theirs = r("glmer", formula=formula, data=data, family=family, n_quad=n_quad)
    assert_agrees(fit, theirs)
    assert_same_effects(fit, theirs)


COUNTS = "count ~ mined + cover + (1 | site)"


@full
@pytest.mark.parametrize(
    ("formula", "ours", "theirs"),
    [
        (COUNTS, {"family": "negative_binomial"}, {"family": "nbinom2"}),
        (COUNTS, {"family": "poisson", "zero_inflation": "mined"}, {"family": "poisson", "zero": "~ mined"}),
        (
            COUNTS,
            {"family": "poisson", "zero_inflation": "mined + (1 | spp)"},
            {"family": "poisson", "zero": "~ mined + (1 | spp)"},
        ),
        (
            COUNTS,
            {"family": "negative_binomial", "zero_inflation": "mined", "dispersion": "DOY"},
            {"family": "nbinom2", "zero": "~ mined", "dispersion": "~ DOY"},
        ),
        (
            COUNTS,
            {"family": "poisson", "hurdle": "mined + (1 | site)"},
            {"family": "truncated_poisson", "zero": "~ mined + (1 | site)"},
        ),
        (
            "count ~ cover + (1 | site)",
            {"family": "negative_binomial", "hurdle": "mined"},
            {"family": "truncated_nbinom2", "zero": "~ mined"},
        ),
        (
            "count ~ cover + (1 | site)",
            {"family": "gamma", "hurdle": "mined + (1 | site)"},
            {"family": "ziGamma('log')", "zero": "~ mined + (1 | site)"},
        ),
        (
            "I(count > 0) ~ mined + (1 | site) + (1 | spp)",
            {"family": "binomial", "link": "probit"},
            {"family": "binomial('probit')"},
        ),
        ("plogis ~ DOY + (1 | site)", {"family": "beta"}, {"family": "beta_family"}),
        (
            "Wtemp ~ DOY + (1 | site)",
            {"dispersion": "mined + (1 || site)"},
            {"family": "gaussian", "dispersion": "~ mined + (1 | site)"},
        ),
    ],
)
def test_glmm_tmb(formula, ours, theirs):
    data = dataset("glmmTMB::Salamanders")
    data = data.assign(plogis=1 / (1 + np.exp(-data["Wtemp"])))
    fit, theirs = (
        lt.regression(formula, data, n_quad=1, **ours),
        r("tmb", formula=formula, data=data, **theirs),
    )
    assert_agrees(fit, theirs)
    np.testing.assert_allclose(
        fit.predict(se=True), np.column_stack([theirs["fitted"], theirs["fitted_se"]]), rtol=1e-3, atol=1e-4
    )


@full
@pytest.mark.parametrize(("link", "n_quad"), [("logit", 1), ("probit", 10)])
def test_clmm(link, n_quad):
    data, formula = dataset("ordinal::wine"), "rating ~ temp + contact + (1 | judge)"
    data = data.assign(rating=data["rating"].astype(int))
    fit = lt.regression(formula, data, family="ordinal", link=link, n_quad=n_quad)
    assert_agrees(fit, r("clmm", formula=formula, data=data, link=link, n_quad=n_quad))


def test_riesby_location_scale(published):
    case, data = published("riesby_location_scale")
    fit = lt.regression(
        "hamdep ~ week + endog + endweek + (1 | id)",
        data,
        between="endog",
        dispersion="week + endog + (1 | id)",
    )
    assert (fit.loglik, fit.n_params) == (pytest.approx(case["loglik"], abs=2e-3), case["n_params"])
    table = fit.estimates().set_index(["lhs", "rhs"])
    # The published model is for log variances, and ours for log SDs.
    for part, lhs, factor in [
        ("mean", "hamdep", 1),
        ("between", "hamdep.between", 2),
        ("within", "hamdep.log_sd", 2),
    ]:
        for name, expected in case["estimates"].items():
            if name.startswith(f"{part}:"):
                row = table.loc[lhs, name.partition(":")[2].removeprefix("1")]
                assert factor * row[["est", "se"]].to_numpy(dtype=float) == pytest.approx(expected, abs=1e-3)
    correlation, scale = fit.variance_components()["sd_cor"][1:]
    assert 2 * scale * correlation == pytest.approx(case["estimates"]["association"][0], abs=1e-3)
    assert 2 * scale * np.sqrt(1 - correlation**2) == pytest.approx(
        case["estimates"]["scale_sd"][0], abs=1e-3
    )
