"""Joint models against fits that were published from JM and lcmm."""

import json

import numpy as np
import pandas as pd
import pytest

import latentia as lt


def table_of(fit):
    return fit.estimates().set_index(pd.Index([row.name for row in fit.parameters]))


def compare(fit, case, names, tolerance):
    """Estimates within `tolerance` standard errors, and standard errors within that share."""
    ours = table_of(fit).loc[list(names.values()), ["est", "se"]].to_numpy()
    theirs = np.array([case["estimates"][name] for name in names])
    assert (fit.converged, fit.n_params) == (True, case["n_params"])
    assert (fit.n_obs, fit.n_units) == (case["fit"]["n_obs"], case["fit"]["n"])
    np.testing.assert_allclose((ours - theirs) / theirs[:, 1:], 0, atol=tolerance)


def test_pbc2_joint_weibull(published):
    case, data = published("pbc2_joint_weibull")
    fit = lt.joint(
        "log(serBilir) ~ drug * year + (year | id)", "Surv(years, death) ~ drug", data, time="year"
    )
    names = {name: f"log(serBilir)~{name}" for name in ("1", "drug", "year", "drug:year")}
    names |= {"event:1": "event~1", "event:drug": "event~drug", "association": "event~value(log(serBilir))"}
    compare(fit, case, names, 0.05)
    assert 0 <= fit.loglik - case["fit"]["loglik_recomputed"] + 0.005 < 0.02
    assert fit.bic == pytest.approx(case["fit"]["bic"], abs=0.05)
    assert np.log(table_of(fit).loc["shape", "est"]) == pytest.approx(0.0177, abs=0.004)
    variances = table_of(fit).query("op == '~~' and lhs == rhs")["est"]
    np.testing.assert_allclose(np.sqrt(variances), [1.0003, 0.1807, 0.3471], rtol=0.005)


def test_aids_joint_piecewise(published):
    """The source's coarse quadrature stops short of the maximum, so compare likelihoods at its estimates."""
    case, data = published("aids_joint_piecewise")
    model, knots = "sqrt(CD4) ~ obstime + obstime:ddI + (obstime | patient)", case["fit"]["knots"]
    fit = lt.joint(model, "Surv(Time, death) ~ ddI", data, time="obstime", baseline="piecewise", knots=knots)
    given = {name: value for name, (value, _) in case["estimates"].items()}
    first, second = given["sd_intercept"], given["sd_slope"]
    covariance = np.array([[first**2, given["cor"] * first * second], [0, second**2]])
    fixed, root, residual, hazard = (next(iter(each.values())) for each in json.loads(fit.spec)["transforms"])
    inverse = np.linalg.inv(root["matrix"])
    lower = np.linalg.cholesky(inverse @ (covariance + np.triu(covariance, 1).T) @ inverse.T)
    hazards = [*(f"log_hazard{j}" for j in range(1, 8)), "event:ddI", "association"]
    params = np.concatenate(
        [
            np.linalg.solve(
                fixed["matrix"],
                np.subtract([given[name] for name in ("1", "obstime", "obstime:ddI")], fixed["shift"]),
            ),
            [lower[0, 0], lower[1, 0], lower[1, 1], np.log(given["sigma"] ** 2 / residual["scale"]) / 2],
            np.linalg.solve(
                hazard["matrix"], np.subtract([given[name] for name in hazards], hazard["shift"])
            ),
        ]
    )
    at_theirs = lt._core.likelihood_units(fit._problem(), params, fit.runtime)[0].sum()
    assert at_theirs == pytest.approx(case["fit"]["loglik_recomputed"], abs=0.01)
    assert (fit.converged, fit.n_params) == (True, case["n_params"])
    assert 0 < fit.loglik - at_theirs < 3


@pytest.mark.full
def test_paquid_joint_classes(published):
    case, data = published("paquid_joint_classes")
    trend, data = "age65 + I(age65^2)", data.query("agedem > age_init")
    event = "Surv(age_init, agedem, dem) ~ CEP + male"
    fits = lt.joint(f"normMMSE ~ {trend} + ({trend} | ID)", event, data, n_classes=[1, 2], common="CEP")
    fit, names = (
        fits[2],
        {"event:CEP": "event~CEP.c1", "event:male": "event~male.c1", "CEP": "normMMSE~CEP.c1"},
    )
    for term, ours in {"1": "1", "age65": "age65", "age65^2": "I(age65^2)"}.items():
        names |= {f"class{k}:{term}": f"normMMSE~{ours}.c{3 - k}" for k in (1, 2)}
    assert [fits[1].loglik, fit.loglik] == pytest.approx(
        [case["fit"]["loglik_1_class"], case["loglik"]], abs=0.002
    )
    compare(fit, case, names | {"c#1~1": "class~1.c2"}, 0.02)
    assert fit.bic == pytest.approx(case["fit"]["bic"], abs=0.01)
    assert fit.predict().dropna().groupby(data["ID"]).first().idxmax(axis=1).value_counts().tolist() == [
        394,
        105,
    ]
