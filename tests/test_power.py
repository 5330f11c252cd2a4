"""Simulation studies agree with analytic power, and with fitting each sample by hand."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from every_fit import CASES
from pandas.testing import assert_frame_equal
from scipy import stats

import latentia as lt
from latentia.studies.power import Study

TWO = "f =~ 0.7*x1 + 0.6*x2 + 0.8*x3\ng =~ -0.6*y1 + 0.7*y2 + 0.7*y3\ng ~ 0.4*b*f"
FREE = "f =~ x1 + x2 + x3\ng =~ y1 + y2 + y3\ng ~ b*f"


def row(result, name):
    return result.to_frame().set_index("parameter").loc[name]


def test_the_power_of_a_slope_is_the_exact_one():
    """The z test of a slope rejects where |r| is large, and r has a known distribution."""
    sizes, rho = [30, 80, 200], 0.25
    found = row(lt.power("y ~ 0.25*b*x", sizes, standardized=True, replications=4000), "b")
    for n, power, error in zip(sizes, found["power"], found["power_mcse"], strict=True):
        cut = stats.norm.ppf(0.975) * np.sqrt((n - 2) / n)
        shifts = rho / np.sqrt(1 - rho**2) * np.sqrt(stats.chi2.ppf((np.arange(400) + 0.5) / 400, n - 1))
        exact = (stats.nct.sf(cut, n - 2, shifts) + stats.nct.sf(cut, n - 2, -shifts)).mean()
        assert abs(power - exact) < 3.5 * error
        assert error == pytest.approx(np.sqrt(power * (1 - power) / 4000))


def test_the_model_is_rejected_as_often_as_the_noncentral_chi_square_says():
    """Satorra and Saris (1985)."""
    population, n = "m ~ 0.5*x\ny ~ 0.5*m + 0.15*x", 400
    result = lt.power(population, n, model="m ~ x\ny ~ b*m", replications=2000)
    exact = stats.ncx2.sf(stats.chi2.ppf(0.95, 1), 1, n * np.log(1 + 0.15**2 / 1.25))
    assert result.convergence["rejected"][0] == pytest.approx(exact, abs=0.035)
    assert row(result, "b")["bias"] == pytest.approx(0.15 * 0.5 / 1.25, abs=0.004)
    assert row(result, "b")["coverage"] < 0.85


def test_a_true_model_has_nominal_coverage_and_error_rates():
    result = lt.power(TWO + "\ng ~ 0*null*z\ntwice := 2*b", 1000, replications=600, alpha=0.1)
    table = result.to_frame()
    assert table["coverage"].between(0.855, 0.945).all()
    np.testing.assert_allclose(table["se"], table["sd"], rtol=0.11)
    assert row(result, "null")["power"] == pytest.approx(0.1, abs=0.04)
    assert row(result, "twice")[["population", "power"]].tolist() == [0.8, row(result, "b")["power"]]
    assert result.convergence.loc[0, ["converged", "improper"]].tolist() == [1, 0]


MEANS = "f =~ 0.7*x1 + c(0.6, 0.6)*x2 + 0.8*x3\nf ~ c(1, 1.5)*1\nf ~~ c(1, 2)*f\nx2 ~ 3*1"
GROWTH = "i =~ 1*t1 + 1*t2 + 1*t3\ns =~ 0*t1 + 1*t2 + 2*t3\ni ~ 2*1\ns ~ 0.3*1\ns ~~ 0.2*s + 0.1*i"
THRESHOLDS = {"thresholds": [-0.5, 0.6], "standardized": True}


@pytest.mark.parametrize(
    ("population", "options"),
    [
        (TWO, {"model": FREE}),
        (TWO, {"std_lv": True}),
        (TWO + "\nf ~ 2*1", {"model": FREE, "meanstructure": True}),
        (TWO, {"missing_rate": 0.2, "missing_by": "x1", "estimator": "MLR"}),
        (TWO, {"model": FREE, **THRESHOLDS}),
        (TWO + "\nf ~ 0.5*z", {"parameterization": "theta", **THRESHOLDS}),
        (TWO + "\nf ~ 0.5*z + 1*1", {"missing_rate": 0.1, **THRESHOLDS}),
        (MEANS, {"std_lv": True, "group_equal": ["loadings", "intercepts"], "groups": {"b": 1, "a": 2}}),
        (GROWTH, {"kind": "growth"}),
        ("f =~ 1*x\nx ~~ 0.3*x\n`my y` ~ 0.5*f", {}),
        ("m ~ 0.5*a*x\ny ~ 0.3*b*m + 0.2*w + 0.2*x + 0.3*x:w\nx ~~ 0.3*w\nab := a*b", {}),
    ],
)
def test_population_values_are_on_the_scale_of_the_analysis(population, options):
    table = lt.power(population, 4000, replications=12, **options).to_frame()
    assert table["population"].notna().all()
    assert (table["bias"].abs() < 4.5 * table["se"] / np.sqrt(12)).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"missing_rate": 0.4},
        {"missing_rate": 0.05, "missing": "listwise"},
        {"groups": [1, 2]},
        THRESHOLDS,
    ],
)
def test_the_core_fits_a_sample_as_the_public_function_does(options, monkeypatch):
    found, run = [], Study.run
    monkeypatch.setattr(Study, "run", lambda *arguments: found.append(run(*arguments)) or found[0])
    lt.power(TWO + "\nf ~ 0.3*z", 400, model=FREE + "\nf ~ z", replications=2, seed=5, **options)
    data = lt.simulate(
        TWO + "\nf ~ 0.3*z", 400, seed=5, **{k: v for k, v in options.items() if k != "missing"}
    )
    fit = lt.sem(
        FREE + "\nf ~ z", data, missing=options.get("missing"), group="group" if "group" in data else None
    )
    np.testing.assert_allclose(found[0][0][:-3, 0], np.append(fit.est, fit.se), rtol=1e-6, atol=1e-9)


def test_threads_do_not_matter_and_the_seed_does():
    one, two, other = (
        lt.power(TWO, [150, 300], replications=20, n_jobs=n_jobs, seed=seed).to_frame()
        for n_jobs, seed in [(1, 1), (3, 1), (1, 2)]
    )
    assert_frame_equal(one, two, check_exact=True)
    assert not one.equals(other)


def test_failures_are_counted_and_named():
    with pytest.warns(lt.LatentiaWarning, match="gave no estimates .*100.0% at n=3"):
        result = lt.power("f =~ 0.4*x1 + 0.4*x2 + 0.4*x3", [3, 40], replications=40)
    assert result.convergence["converged"][0] == 0
    assert result.convergence["improper"][1] > 0.05
    assert result.to_frame().query("n == 3")["power"].isna().all()
    assert "N = 40" in repr(result)


def test_a_bootstrap_analysis_gives_the_power_of_its_intervals():
    model = "m ~ 0.35*a*x\ny ~ 0.35*b*m\nab := a*b"
    wald = row(lt.power(model, 60, replications=1000), "ab")
    drawn = row(lt.power(model, 60, replications=60, se="bootstrap", bootstrap=100), "ab")
    assert drawn["population"] == pytest.approx(0.35**2)
    assert wald["power"] - 0.1 < drawn["power"] < 0.85


@pytest.mark.parametrize(
    "name", ["cfa_fiml", "sem", "lca_membership", "lca_chosen", "lca_renamed", "mixture", "sem_two_level"]
)
def test_a_fit_serves_as_the_population(name):
    fit = CASES[name].result
    table = lt.power(fit, 1500, replications=10).to_frame()
    assert set(table["population"]) <= set(fit.est)
    assert (table["bias"].abs() < 5 * table["se"] / np.sqrt(10)).all()
    assert table["coverage"].mean() > 0.85


def test_a_fit_that_no_call_repeats_is_refused():
    for name, message in [("pool", "as a function"), ("lca_sizes", "one fit"), ("efa", "rotated")]:
        with pytest.raises(lt.ModelError, match=message):
            lt.power(CASES[name].result, 300)


def test_classes_of_equal_size_are_matched_to_the_population():
    data = lt.simulate("u ~ c(0, 4)*1\nv ~ c(0, 4)*1", 400)
    fit = lt.lpa(data, 2, items=["u", "v"], n_starts=5)
    assert (lt.power(fit, 200, replications=20).to_frame().query("lhs == 'u'")["sd"] < 0.3).all()


def test_another_analysis_of_a_fitted_population():
    fit = CASES["sem"].result
    wider = lt.power(fit, 300, model=fit.recipe.syntax + "\nx1 ~~ c*x4", replications=5)
    assert row(wider, "c")["population"] == 0
    with pytest.warns(lt.LatentiaWarning, match="scales its factors differently"):
        rescaled = lt.power(
            fit, 300, model=lambda data: lt.sem(fit.recipe.syntax, data, std_lv=True), replications=5
        )
    assert rescaled.to_frame()["bias"].isna().all()


def test_the_plot_has_a_line_for_each_parameter():
    result = lt.power(TWO, [100, 200], replications=20)
    for kind, names, expected in [
        ("power", None, ["g~f (b)"]),
        ("bias", ["f =~ x2", "b"], ["f=~x2", "g~f (b)"]),
    ]:
        plt.close(figure := result.plot(kind, parameters=names))
        assert [text.get_text() for text in figure.axes[0].get_legend().texts] == expected
    with pytest.raises(lt.ModelError, match="no parameter 'c'"):
        result.plot(parameters="c")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "f =~ x1 + x2"}, "fails on a sample of 5,000"),
        ({"model": "f =~ x1 + x2 + x9"}, "'x9'"),
        ({"se": "none"}, "no standard errors"),
        ({"cluster": "x1"}, "does not apply"),
        ({"estimater": "ML"}, "Did you mean 'estimator'"),
        ({"model": lambda data: None, "std_lv": True}, "its own call"),
        ({"model": lambda data: None}, "must return one fit"),
        ({"replications": 10**6, "n": range(100, 200)}, "limit"),
        ({"n": []}, "n must be"),
        ({"executor": 4}, "executor must be"),
    ],
)
def test_a_study_that_cannot_run_is_refused(options, message):
    with pytest.raises(lt.LatentiaError, match=message):
        lt.power(TWO, **{"n": 100} | options)


def test_coefficients_of_a_basis_from_the_sample_have_no_true_value():
    data = lt.simulate("y ~ 0.5*x + 0.3*z + 0.3*w", 100)
    fit = lt.regression("y ~ poly(x, 2) + z + poly(w, 2, raw = TRUE)", data)
    with pytest.warns(lt.LatentiaWarning, match="from each sample"):
        table = lt.power(fit, 400, replications=5).to_frame()
    assert table["coverage"].isna().tolist() == [True] * 3 + [False] * 4
    assert table["power"].notna().all()


def test_a_study_says_that_it_ignores_the_clusters_of_a_fit():
    data = lt.simulate("y ~ 0.5*x", 200).assign(school=np.arange(200) // 4)
    with pytest.warns(lt.LatentiaWarning, match="simple random samples"):
        lt.power(lt.regression("y ~ x", data, cluster="school"), 100, replications=5)
