"""Outcomes with families in cfa, sem and growth."""

import numpy as np
import pandas as pd
import pytest
from latent_data import FAMILIES, answers, mixed, two_groups
from scipy import stats
from scipy.special import expit, logsumexp, softmax

import latentia as lt

WAVES = "i =~ 1*t0 + 1*t1 + 1*t2 + 1*t3\ns =~ 0*t0 + 1*t1 + 2*t2 + 3*t3"


def values(fit, column="est"):
    table = fit.estimates(standardized=column.startswith("std"))
    return pd.Series(table[column].to_numpy(), index=table["lhs"] + table["op"] + table["rhs"])


def test_the_gaussian_case_is_fiml():
    data = lt.datasets.political_democracy()
    data = data.mask(np.random.default_rng(0).random(data.shape) < 0.1)
    model = "a =~ x1 + x2 + x3\nb =~ y1 + l*y2 + l*y3 + y4\nb ~ p*a\ny2 ~~ y4\nboth := p*l"
    fiml, general = lt.sem(model, data), lt.sem(model, data, family="gaussian")
    assert general.integration.method == "exact"
    assert (general.loglik, general.n_params) == pytest.approx((fiml.loglik, fiml.n_params), abs=1e-6)
    for column in ("est", "se", "std_all"):
        np.testing.assert_allclose(
            values(general, column)[values(fiml).index], values(fiml, column), atol=1e-4
        )
    np.testing.assert_allclose(general.predict(), fiml.predict(), atol=1e-4)


def test_every_family_has_the_likelihood_of_its_formula():
    data = mixed(150)
    fit = lt.sem(
        "f =~ y1 + " + " + ".join([*FAMILIES, "floor"]) + "\nf ~ x\ncount ~ x",
        data,
        family=FAMILIES,
        censored={"floor": (0, None)},
    )
    est, grid, y = values(fit), np.linspace(-8, 8, 321), {name: data[[name]].to_numpy() for name in data}

    def eta(name):
        return est.get(f"{name}~1", 0) + est[f"f=~{name}"] * grid + est.get(f"{name}~x", 0) * y["x"]

    def own(name):
        return est[f"{name}~~{name}"]

    cuts = np.array([-np.inf, *est.filter(like="ordinal|"), np.inf])
    shares = softmax([0 * eta("nominal.b"), eta("nominal.b"), eta("nominal.c")], axis=0)
    floor = stats.norm(eta("floor"), own("floor") ** 0.5)
    logs = [
        stats.norm.logpdf(grid, est["f~x"] * y["x"], own("f") ** 0.5) + np.log(0.05),
        stats.norm.logpdf(y["y1"], eta("y1"), own("y1") ** 0.5),
        stats.bernoulli.logpmf(y["binary"], expit(eta("binary"))),
        np.log(expit(cuts[y["ordinal"]] - eta("ordinal")) - expit(cuts[y["ordinal"] - 1] - eta("ordinal"))),
        np.log(shares[pd.Categorical(data["nominal"]).codes, np.arange(len(data))]),
        stats.poisson.logpmf(y["count"], np.exp(eta("count"))),
        stats.nbinom.logpmf(y["spread"], 1 / own("spread"), 1 / (1 + own("spread") * np.exp(eta("spread")))),
        stats.gamma.logpdf(y["cost"], 1 / own("cost"), scale=own("cost") * np.exp(eta("cost"))),
        stats.lognorm.logpdf(y["time"], own("time") ** 0.5, scale=np.exp(eta("time"))),
        stats.beta.logpdf(
            y["share"], expit(eta("share")) / own("share"), expit(-eta("share")) / own("share")
        ),
        np.where(y["floor"] > 0, floor.logpdf(y["floor"]), floor.logcdf(0)),
    ]
    assert fit.loglik == pytest.approx(logsumexp(sum(logs), axis=1).sum(), abs=1e-3)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_without_factors_it_is_a_pair_of_regressions(link):
    data = mixed()
    fit = lt.sem(
        "binary ~ x\ncount ~ binary + x", data, family={"binary": "binomial", "count": "poisson"}, link=link
    )
    parts = [
        lt.regression("binary ~ x", data, family="binomial", link=link),
        lt.regression("count ~ binary + x", data, family="poisson"),
    ]
    assert fit.loglik == pytest.approx(sum(part.loglik for part in parts), abs=1e-6)
    errors = pd.concat([values(part, "se") for part in parts])
    np.testing.assert_allclose(values(fit, "se")[errors.index], errors, rtol=1e-3)


def test_growth_in_counts_is_a_mixed_model():
    random = np.random.default_rng(3)
    means = np.exp(random.normal(0.3, 0.7, (200, 1)) + random.normal(0.1, 0.25, (200, 1)) * np.arange(4))
    wide = pd.DataFrame(random.poisson(means), columns=["t0", "t1", "t2", "t3"])
    long = pd.DataFrame(
        {"y": wide.to_numpy().ravel(), "time": np.tile(np.arange(4), 200), "id": np.arange(800) // 4}
    )
    fit, mixed_model = (
        lt.growth(WAVES, wide, family="poisson"),
        lt.regression("y ~ time + (1 + time | id)", long, family="poisson"),
    )
    assert fit.loglik == pytest.approx(mixed_model.loglik, abs=0.01)
    assert values(fit, "se")["s~1"] == pytest.approx(values(mixed_model, "se")["y~time"], rel=0.005)


def test_mml_is_the_probit_item_response_model():
    data, model = two_groups(n_levels=3), "f =~ u1 + u2 + u3 + u4 + u5 + u6"
    fit = lt.cfa(
        model, data, ordered=True, estimator="MML", group="g", group_equal=["loadings", "thresholds"]
    )
    other = lt.irt(data, link="probit", group="g")
    assert (fit.loglik, fit.n_params) == pytest.approx((other.loglik, other.n_params), abs=1e-3)
    np.testing.assert_allclose(
        *(values(each, "std_all").filter(like="=~") for each in (fit, other)), atol=1e-3
    )


def test_an_interaction_is_recovered_and_simulated():
    random = np.random.default_rng(1)
    first, second = random.standard_normal((2, 1000))
    third = 0.4 * first + 0.4 * first * second + 0.6 * random.standard_normal(1000)
    factors = zip("abc", (first, second, third), strict=True)
    data = pd.DataFrame(
        {f"{name}{k}": f + 0.7 * random.standard_normal(1000) for name, f in factors for k in (1, 2, 3)}
    )
    model = "a =~ a1 + a2 + a3\nb =~ b1 + b2 + b3\nc =~ c1 + c2 + c3\nc ~ a + b"
    fit = lt.sem(model + " + a:b", data)
    for each in (fit, lt.sem(model + " + a:b", fit.simulate())):
        assert abs(values(each)["c~a:b"] - 0.4) < 3.5 * values(each, "se")["c~a:b"] < 0.2
    assert lt.sem(model + " + 0*a:b", data).loglik == pytest.approx(lt.sem(model, data).loglik, abs=1e-4)


def test_units_and_origins_do_not_matter():
    data, model = mixed(), "f =~ y1 + y2 + y3 + binary + ordinal\nf ~ x"
    moved = data.assign(x=data["x"] * 1e3 + 1e9, y1=data["y1"] * 1e-3, y2=data["y2"] * 1e5 + 1e9)
    fits = [
        lt.sem(model, each, family={"binary": "binomial", "ordinal": "ordinal"}) for each in (data, moved)
    ]
    for column in ("std_all", "z"):
        np.testing.assert_allclose(*(values(fit, column).filter(regex="=~|~x|~~") for fit in fits), atol=1e-3)
    np.testing.assert_allclose(
        *(fit.predict()["f"].diff() / fit.predict()["f"].std() for fit in fits), atol=1e-3
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": {"cuont": "poisson"}}, "Did you mean 'count'"),
        ({"family": {"x": "poisson"}}, "not predicted by anything"),
        ({"family": {"y1": "poisson"}}, "whole numbers"),
        ({"family": {"count": "binomial"}}, "two values"),
        ({"family": {"count": "gamma"}}, "above 0"),
        ({"family": {"count": "poisson"}, "link": {"count": "logit"}}, "not supported"),
        ({"family": {"count": "poisson"}, "link": "probit"}, "suits none"),
        ({"family": {"count": "poisson"}, "estimator": "WLSMV"}, "not supported"),
        ({"family": {"count": "poisson"}, "test": "satorra_bentler"}, "does not support test"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(lt.LatentiaError, match=message):
        lt.sem("f =~ y1 + y2 + count\nf ~ x", mixed(), **options)


def test_ordinal_waves_share_their_thresholds():
    data = answers(600, 4, 3).set_axis(["t0", "t1", "t2", "t3"], axis=1)
    fit = lt.growth(WAVES + "\ns ~~ 0*s + 0*i", data, family="ordinal")
    assert (fit.n_params, fit.integration.dimensions, values(fit)["i~1"]) == (4, 1, 0)


def test_waves_with_other_categories_cannot_share_thresholds():
    """By position, a shift from 0, 1, 2 to 1, 2, 3 would look like no growth."""
    data = pd.DataFrame(np.random.default_rng(0).integers(3, size=(100, 4)) + np.arange(4) // 2).add_prefix(
        "t"
    )
    with pytest.raises(lt.ModelError, match=r"'t0' and 't2' have different categories \(0, 1 and 2; 1, 2"):
        lt.growth(WAVES, data, family="ordinal")


def test_an_integral_that_a_link_cuts_off_names_the_link():
    random = np.random.default_rng(1)
    factor = random.normal(size=400)
    data = pd.DataFrame(factor[:, None] + 0.6 * random.normal(size=(400, 3))).add_prefix("y")
    data["ill"] = random.random(400) < np.exp(0.35 * factor - 1.1)
    with pytest.warns(lt.LatentiaWarning) as caught:
        lt.sem("f =~ y0 + y1 + y2\nill ~ f", data, family={"ill": "binomial"}, link={"ill": "log"})
    assert any("The link of 'ill' limits" in str(each.message) for each in caught)


def test_a_square_is_integrated_around_its_higher_peak():
    random, nodes = np.random.default_rng(2), np.linspace(-8, 8, 2001)
    factor = random.normal(size=200)
    data = pd.DataFrame(factor[:, None] + 0.9 * random.normal(size=(200, 3))).add_prefix("x")
    data["y"] = factor**2 + 0.4 * random.normal(size=200)
    fit = lt.sem("f =~ x0 + x1 + x2\ny ~ f + f:f", data)
    est = values(fit)
    scores, logs = nodes * est["f~~f"] ** 0.5, stats.norm.logpdf(nodes) + np.log(nodes[1] - nodes[0])
    for name in data:
        slope = est["y~f"] + est["y~f:f"] * scores if name == "y" else est[f"f=~{name}"]
        mean, sd = est[f"{name}~1"] + slope * scores, est[f"{name}~~{name}"] ** 0.5
        logs = logs + stats.norm.logpdf(data[[name]], mean, sd)
    assert fit.loglik == pytest.approx(logsumexp(logs, axis=1).sum(), abs=0.01)
