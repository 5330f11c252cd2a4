"""Planted faults are found, their cures work, and clean data raise few alarms."""

import warnings

import numpy as np
import pandas as pd
import pytest
from every_fit import CASES
from every_fit.classes import classes, people
from every_fit.structural import TWO, gaps, pupils, ratings, scores, survey

import latentia as lt

pytestmark = pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
LEVELS = "level: 1\n  w =~ y1 + y2 + y3  # pupils\nlevel: 2\n  b =~ y1 + y2 + y3"


def only(fit, kind):
    (finding,) = [finding for finding in fit.diagnose() if finding.kind == kind]
    return finding


def kinds(fit):
    return [finding.kind for finding in fit.diagnose()]


def factor_data(loadings, n=300, seed=0):
    rng, loadings = np.random.default_rng(seed), np.array(loadings)
    values = rng.normal(size=(n, 1)) * loadings + rng.normal(size=(n, len(loadings))) * np.sqrt(
        1 - loadings**2
    )
    return pd.DataFrame(values, columns=[f"x{j + 1}" for j in range(len(loadings))])


def with_correlations(matrix, names, n=200):
    values = np.random.default_rng(0).normal(size=(n, len(names)))
    values = np.linalg.qr(values - values.mean(axis=0))[0] * np.sqrt(n)
    return pd.DataFrame(values @ np.linalg.cholesky(matrix).T, columns=names)


def test_a_reversed_item():
    data = factor_data([0.7, 0.7, -0.7, 0.7])
    finding = only(lt.cfa("f =~ x1 + x2 + x3 + x4", data), "reversed item")
    assert (finding.names, finding.syntax) == (["x3"], None)
    assert only(lt.efa(data, 1), "reversed item").names == ["x3"]
    assert not kinds(lt.cfa("f =~ x1 + x2 + x3 + x4", data.assign(x3=-data["x3"])))


def test_a_small_negative_loading_is_not_a_reversal():
    assert not kinds(lt.efa(scores(), 2, items=[f"x{j}" for j in range(1, 7)], estimator="pca"))
    assert not kinds(lt.cfa("f =~ x1 + x2 + x3 + x4", factor_data([0.7, 0.7, 0.7, -0.1], n=5000)))


def test_a_reversed_marker_is_moved():
    data = factor_data([-0.7, 0.6, 0.8, 0.6]).rename(columns={"x1": "not sad"})
    fit = lt.cfa("f =~ `not sad` + x2 + x3 + x4 # mood", data)
    finding = only(fit, "reversed item")
    assert finding.syntax == "f =~ x3 + x2 + `not sad` + x4 # mood"
    cured = lt.cfa(finding.syntax, data)
    assert (cured.loadings["f"] > 0).tolist() == [True, True, False, True]
    assert cured.loglik == pytest.approx(fit.loglik)


def test_a_weak_marker_is_moved():
    data = factor_data([0.1, 0.7, 0.8, 0.7], n=1000)
    fit = lt.cfa("f =~ x1 + x2 + x3 + x4", data)
    cured = lt.cfa(only(fit, "weak identification").syntax, data)
    assert not kinds(cured)
    assert cured.se.max() < 0.2 < fit.se.max()


@pytest.mark.parametrize("model", ["f =~ a + b + c", "f =~ a + b + c; a ~~ v*a", "f =~ a + b +\n  c # end\n"])
@pytest.mark.parametrize("options", [{}, {"estimator": "MLR", "std_lv": True}])
def test_a_negative_variance_is_bounded(model, options):
    data = with_correlations([[1, 0.8, 0.8], [0.8, 1, 0.5], [0.8, 0.5, 1]], ["a", "b", "c"])
    fit = lt.cfa(model, data, **options)
    assert kinds(fit) == ["Heywood case"]
    cured = lt.cfa(fit.diagnose()[0].syntax, data, **options)
    assert cured.converged
    assert cured.estimates().query("op == '~~'")["est"].min() == 0
    assert "Heywood case" not in kinds(cured)


def test_a_negative_variance_is_bounded_at_its_level():
    data = pupils()
    means = data.groupby("school").transform("mean")
    data["y3"] += 0.6 * ((means["y1"] + means["y2"]) / 2 - means["y3"])
    finding = only(lt.sem(LEVELS, data, cluster="school"), "Heywood case")
    assert finding.syntax == LEVELS + "\n  y3 ~~ lower(0)*y3"
    assert "Heywood case" not in kinds(lt.sem(finding.syntax, data, cluster="school"))


def test_factors_that_correlate_beyond_one_are_merged():
    matrix = np.array([[1, 0.4, 0.5, 0.5], [0.4, 1, 0.5, 0.5], [0.5, 0.5, 1, 0.4], [0.5, 0.5, 0.4, 1]])
    data = with_correlations(matrix, list("abcd"))
    fit = lt.cfa("f =~ a + b\ng =~ c + d", data)
    assert kinds(fit) == ["Heywood case"]
    assert not lt.cfa(fit.diagnose()[0].syntax, data).warnings


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("f =~ x4 + x5", {}),
        ("f =~ x4 + x5", {"std_lv": True}),
        ("f =~ NA*x4 + x5 + x6", {}),
        ("f =~ x1 + x2\ng =~ x4 + x5 + x6", {"orthogonal": True}),
    ],
)
def test_an_unidentified_factor_is_cured(model, options):
    finding = only(lt.cfa(model, scores(), **options), "not identified")
    assert finding.severity == "problem"
    assert not lt.cfa(finding.syntax, scores(), **options).warnings


def test_collinear_predictors():
    data = scores().assign(twin=lambda own: own["x1"] + np.random.default_rng(0).normal(size=301) * 0.05)
    assert only(lt.sem("x4 ~ x1 + twin + x7", data), "weak identification").names == ["x4~x1", "x4~twin"]


def test_too_few_iterations_and_starts():
    finding = only(lt.cfa(TWO, scores(), max_iter=1), "no convergence")
    assert lt.cfa(TWO, scores(), **finding.options).converged
    finding = only(classes(people(), n_starts=1), "unreplicated maximum")
    assert not kinds(classes(people(), **finding.options))
    assert only(classes(people(), max_iter=1), "no convergence").options


def test_sparse_answers():
    data = ratings()
    data.loc[[3, 4], "x2"] = 7
    finding = only(lt.cfa(TWO, data, ordered=True, na_values=[]), "sparse cells")
    assert "7 of 'x2' (2)" in finding.message
    assert "sparse cells" not in kinds(lt.cfa(TWO, data.clip(upper=3), ordered=True))
    data = people()
    data.loc[:2, "d"], data.loc[5:9, "a"] = 2, np.nan
    for options in (
        {"items": ["e", "d", "a", "b", "c"]},
        {"items": ["u", "d", "a", "b"], "family": {"u": "gaussian"}},
    ):
        assert "2 of 'd' (3)" in only(classes(data, **options), "sparse cells").message.replace("2.0", "2")


def test_local_dependence_is_freed():
    rng = np.random.default_rng(1)
    answers = rng.random((1500, 5)) < rng.choice([0.15, 0.85], (1500, 1))
    data = pd.DataFrame(answers.astype(int), columns=list("abcde"))
    data["b"] = data["b"].mask(rng.random(1500) < 0.3, data["a"])
    finding = only(classes(data), "local dependence")
    assert sorted(finding.names) == ["a", "b"]
    assert "local dependence" not in kinds(classes(data, **finding.options))
    assert not kinds(CASES["lca_boundary"].result)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (scores, {}),
        (scores, {"estimator": "ULS"}),
        (scores, {"group": "school"}),
        (gaps, {"estimator": "MLR"}),
        (survey, {"sampling_weights": "w", "cluster": "site"}),
    ],
)
def test_a_mistyped_value_is_named_by_its_label(data, options):
    data = data().rename(index="child {}".format)
    data.loc[["child 7", "child 200"], "x5"] = 14
    finding = only(lt.cfa(TWO, data, na_values=[], **options), "influential rows")
    assert sorted(finding.names[:2]) == ["child 200", "child 7"]


def test_a_regression_gets_the_general_checks():
    data = scores()
    assert not kinds(lt.regression("x4 ~ x5 + x6", data))
    data.loc[17, "x4"] = 25
    assert only(lt.regression("x4 ~ x5 + x6", data), "influential rows").names == [17]
    data["twin"] = data["x1"] + np.random.default_rng(0).normal(size=301) * 0.05
    assert only(lt.regression("x5 ~ x1 + twin", data), "weak identification").names == ["x5~x1", "x5~twin"]


def test_influential_rows_of_other_engines():
    data = people()
    data.loc[17, "y"] = -9
    assert only(lt.mixture("y ~ age", data, 2, n_starts=8), "influential rows").names == [17]
    data = scores()
    data.loc[17, "x5"] = 15
    assert only(lt.efa(data, 2, items=[f"x{j}" for j in range(1, 7)]), "influential rows").names == [17]
    data = pupils().sample(frac=1, random_state=0).assign(half=lambda own: own["school"] % 2)
    data.loc[data["school"] == 23, "y2"] += 9
    for options in ({}, {"group": "half"}):
        label = only(lt.sem(LEVELS, data, cluster="school", **options), "influential rows").names[0]
        assert data.loc[label, "school"] == 23


@pytest.mark.parametrize(
    "name",
    [
        "cfa",
        "cfa_fiml",
        "cfa_survey",
        "cfa_ordinal",
        "lpa",
        "lca_membership",
        "heckman",
        "regression_ordinal",
    ],
)
def test_influence_is_what_leaving_a_row_out_does(name):
    case = CASES[name]
    fit, influence = case.result, case.result._influence()
    places = [[row.name for row in fit.parameters].index(own) for own in influence.names]
    units = np.arange(10, 18)
    actual = np.array(
        [(fit.est - case.run(case.data.drop(index=influence.labels[unit])).est)[places] for unit in units]
    )
    assert abs(np.corrcoef(actual.ravel(), influence.changes[units].ravel())[0, 1]) > 0.98


def test_clean_data_raise_few_alarms():
    model = "f =~ x1 + x2 + x3 + x4 + x5 + x6"
    fits = [
        lt.cfa(model, factor_data([0.7, 0.6, 0.5] * 2, n, seed)) for n in (100, 400) for seed in range(50)
    ]
    assert sum(bool(fit.diagnose()) for fit in fits) <= 5


def test_a_fit_without_rows_says_what_was_not_checked(tmp_path):
    fit = CASES["cfa_ordinal"].result
    for with_rows, checks in ((False, ["sparse cells", "influential rows"]), (True, [])):
        fit.save(tmp_path / "saved", data=with_rows)
        with warnings.catch_warnings(action="error"):
            diagnosis = lt.load(tmp_path / "saved").diagnose()
        assert [skip.check for skip in diagnosis.skipped] == checks
        assert ("saved without its rows" in repr(diagnosis)) != with_rows
