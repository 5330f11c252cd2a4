"""What can be asked of a fitted structural equation model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import latentia as lt

SCHOOLS = lt.datasets.holzinger_swineford()
TWO = "visual =~ x1 + x2 + x3\ntextual =~ x4 + x5 + x6\n"
MEDIATION = "x1 ~ a*x9\nx4 ~ b*x1 + c*x9\nab := a*b\nall := c + a*b"
NUMBERS = ["est", "se", "pvalue", "ci_lower", "ci_upper"]


def row(table, lhs, op, rhs):
    return table.set_index(["lhs", "op", "rhs"]).loc[lhs, op, rhs]


def test_a_correlation_has_its_textbook_error():
    found = row(lt.sem("x1 ~~ x4", SCHOOLS).standardized(), "x1", "~~", "x4")
    r = SCHOOLS["x1"].corr(SCHOOLS["x4"])
    assert_allclose(found[["est", "se"]].astype(float), [r, (1 - r**2) / 301**0.5], rtol=1e-6)


def test_nothing_standardized_depends_on_units():
    model = TWO + "textual ~ visual + x9"
    other = SCHOOLS.assign(x1=SCHOOLS["x1"] * 1e-3, x5=SCHOOLS["x5"] * 1e5, x9=SCHOOLS["x9"] + 1e6)

    def answers(data):
        fit = lt.sem(model, data)
        scores = fit.predict(method="bartlett")
        return [
            fit.standardized()[["est", "se"]],
            fit.effects(True)[["est", "se"]],
            fit.residuals("standardized"),
            fit.score_test("x2 ~~ x3; visual =~ x5").joint,
            (scores - scores.mean()) / scores.std(),
        ]

    for first, second in zip(answers(SCHOOLS), answers(other), strict=True):
        assert_allclose(first, second, atol=2e-4)


@pytest.mark.parametrize("options", [{}, {"estimator": "MLR"}, {"se": "bootstrap", "bootstrap": 200}])
def test_effects_equal_the_defined_parameters(options):
    fit = lt.sem(MEDIATION, SCHOOLS, **options)
    for standardized, table in ((False, fit.estimates()), (True, fit.standardized())):
        effects = fit.effects(standardized, causes="x9", outcomes="x4")
        assert effects["effect"].tolist() == ["direct", "indirect", "total"]
        assert_allclose(
            effects[NUMBERS], table.set_index("label").loc[["c", "ab", "all"], NUMBERS], rtol=1e-5
        )


def test_an_effect_without_a_route_is_zero():
    effects = (
        lt.sem("x1 ~ x9\nx4 ~ x1", SCHOOLS, group="school")
        .effects()
        .set_index(["group", "lhs", "rhs", "effect"])
    )
    assert len(effects) == 18
    assert effects.loc[("Pasteur", "x4", "x9", "direct"), ["est", "se"]].tolist() == [0, 0]
    assert effects.loc[("Pasteur", "x4", "x1", "indirect"), ["est", "se"]].tolist() == [0, 0]


def test_monte_carlo_intervals_follow_the_product_of_normals():
    fit = lt.sem(MEDIATION, SCHOOLS.head(80))
    table = fit.estimates(interval="monte_carlo", draws=400_000).set_index("label")
    a, b = (
        np.random.default_rng(1)
        .normal(table.loc[["a", "b"], "est"], table.loc[["a", "b"], "se"], (10**6, 2))
        .T
    )
    ends = table.loc["ab", ["ci_lower", "ci_upper"]].astype(float)
    assert_allclose(ends, np.quantile(a * b, [0.025, 0.975]), atol=0.02 * table.loc["ab", "se"])
    effect = fit.effects(causes="x9", outcomes="x4", interval="monte_carlo", draws=400_000).iloc[1]
    assert_allclose(effect[ends.index].astype(float), ends, atol=0.03 * effect["se"])


def test_monte_carlo_draws_depend_on_the_seed_alone():
    tables = [
        lt.sem(MEDIATION, SCHOOLS, n_jobs=n_jobs).estimates(interval="monte_carlo", seed=seed)
        for n_jobs, seed in ((1, 3), (4, 3), (4, 4))
    ]
    assert tables[0].equals(tables[1])
    assert not tables[0].equals(tables[2])


def test_monte_carlo_draws_keep_the_constraints():
    fit = lt.sem(MEDIATION + "\na == 2*b\nfirst := a\ntwice := 2*b", SCHOOLS)
    table = fit.estimates(interval="monte_carlo").set_index("label")
    assert_allclose(
        table.loc["first", NUMBERS].astype(float), table.loc["twice", NUMBERS].astype(float), rtol=1e-6
    )


def test_wald_test_of_one_parameter_is_its_z_test():
    fit = lt.sem(MEDIATION, SCHOOLS, estimator="MLR")
    z = fit.estimates().set_index("label")["z"]
    assert_allclose(fit.wald_test("ab == 0")["chisq"], z["ab"] ** 2, rtol=1e-6)
    assert_allclose(fit.wald_test("`x4~x9` == 0")["chisq"], z["c"] ** 2, rtol=1e-6)
    assert_allclose(fit.wald_test("a == b; b == c; a == c"), fit.wald_test(["a == b", "b == c"]), rtol=1e-6)


def test_score_test_of_one_parameter_is_its_modification_index():
    fit = lt.cfa(TWO, SCHOOLS)
    table = fit.score_test("visual =~ x5; x3 ~~ x2").table
    expected = (
        fit.modification_indices()
        .set_index(["lhs", "op", "rhs"])
        .loc[[("visual", "=~", "x5"), ("x2", "~~", "x3")]]
    )
    assert_allclose(table[["chisq", "epc"]], expected[["mi", "epc"]], rtol=1e-6)


def test_a_shared_label_and_a_constraint_have_one_score_test():
    shared = lt.cfa("f =~ x1 + a*x2 + a*x3 + x9", SCHOOLS).score_test()
    written = lt.cfa("f =~ x1 + a*x2 + b*x3 + x9\na == b", SCHOOLS).score_test(release="a == b")
    assert shared.table["equal_to"].tolist() == ["f=~x2"]
    assert_allclose(shared.joint, written.joint, rtol=1e-4)


def test_release_picks_equalities():
    fit = lt.cfa(TWO, SCHOOLS, group="school", group_equal=["loadings", "intercepts"])
    every, some = fit.score_test().table, fit.score_test(release=["x3 ~ 1", "visual=~x2.g2"])
    assert len(every) == 10
    assert every.loc[every["chisq"].idxmax(), ["lhs", "op"]].tolist() == ["x3", "~1"]
    assert some.joint["df"] == 2
    assert_allclose(row(some.table, "x3", "~1", "")["chisq"], every["chisq"].max())


def test_with_one_degree_of_freedom_every_residual_has_the_same_z():
    fit = lt.sem("x1 ~ x9\nx4 ~ x1", SCHOOLS, estimator="GLS")
    z = fit.residuals("standardized").to_numpy()
    assert_allclose(z[z != 0] ** 2, fit.fit_measures()["chisq"] * 301 / 300, rtol=1e-3)


def test_bartlett_scores_are_generalized_least_squares_on_what_a_row_has():
    fit = lt.cfa(TWO + "x1 ~~ x4", SCHOOLS, meanstructure=True)
    parts, new = fit.matrices(), SCHOOLS.head(3).copy()
    new.loc[new.index[1], "x2"] = new.loc[new.index[2], ["x1", "x2", "x3"]] = np.nan
    found = fit.predict(new, method="bartlett", se=True)
    for number, factors in enumerate([["visual", "textual"]] * 2 + [["textual"]]):
        seen = new.iloc[number][parts["nu"].index].dropna().astype(float)
        loadings = parts["lambda"].loc[seen.index, factors].to_numpy()
        weighted = np.linalg.solve(parts["theta"].loc[seen.index, seen.index], loadings).T
        cov = np.linalg.inv(weighted @ loadings)
        assert_allclose(found.iloc[number][factors], cov @ weighted @ (seen - parts["nu"][seen.index]))
        assert_allclose(found.iloc[number][[f"{name}_se" for name in factors]], cov.diagonal() ** 0.5)
    assert found.iloc[2][["visual", "visual_se"]].isna().all()


def test_a_lone_indicator_is_its_own_bartlett_score():
    scores = lt.cfa(TWO + "speed =~ x9", SCHOOLS).predict(method="bartlett", se=True)
    assert_allclose(scores["speed"], SCHOOLS["x9"] - SCHOOLS["x9"].mean(), atol=1e-9)
    assert (scores["speed_se"] == 0).all()


def test_the_matrices_give_the_implied_moments():
    parts = lt.sem(TWO + "textual ~ visual + x9\nx5 ~ x9\nx5 ~~ x3", SCHOOLS, meanstructure=True).matrices()
    reach = parts["lambda"].to_numpy() @ np.linalg.inv(np.eye(len(parts["beta"])) - parts["beta"])
    assert_allclose(reach @ parts["psi"].to_numpy() @ reach.T + parts["theta"], parts["cov"], atol=1e-12)
    assert_allclose(parts["nu"] + reach @ parts["alpha"], parts["mean"])


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.wald_test("a > 0"), "equalities"),
        (lambda fit: fit.wald_test("d == 0"), "not the label"),
        (lambda fit: fit.wald_test("a == 0; a == 1"), "contradict"),
        (lambda fit: fit.wald_test("ab == a*b"), "does not let it vary"),
        (lambda fit: fit.score_test(), "no equalities"),
        (lambda fit: fit.score_test("x4 ~ x1"), "free parameter already"),
        (lambda fit: fit.score_test("x4 ~ x5"), "does not have"),
        (lambda fit: fit.score_test("x1 ~~ x4"), "not be identified"),
        (lambda fit: fit.score_test("x9 ~ x4"), "conditional on"),
        (lambda fit: fit.effects(causes="x99"), "Did you mean"),
        (lambda fit: fit.effects(causes="x4"), "no path"),
        (lambda fit: fit.effects(interval="percentile"), "bootstrap"),
        (lambda fit: fit.estimates(seed=1), "monte_carlo"),
        (lambda fit: fit.standardized("all"), "not supported"),
    ],
)
def test_refusals(ask, message):
    with pytest.raises(lt.ModelError, match=message):
        ask(lt.sem(MEDIATION, SCHOOLS))


def test_without_standard_errors_there_are_only_estimates():
    fit = lt.sem(MEDIATION, SCHOOLS, se="none")
    assert fit.effects(causes="x9", outcomes="x4")["se"].isna().all()
    pd.testing.assert_series_equal(
        fit.standardized()["est"], fit.estimates(True)["std_all"], check_names=False
    )
    with pytest.raises(lt.ModelError, match="no standard errors"):
        fit.wald_test("a == 0")
