"""What must not change a structural equation model's result, and what is known about it by simulation."""

import numpy as np
import pandas as pd
import pytest

import latentia as lt

DATA = lt.datasets.holzinger_swineford()
ITEMS = [f"x{k}" for k in range(1, 10)]
GAPS = DATA.assign(x2=DATA["x2"].mask(DATA["x1"] > 6), x5=DATA["x5"].mask(DATA.index % 5 == 0))
MODEL = "f =~ x1 + x2 + x3\ng =~ x4 + x5 + x6\ng ~ f + x8\nf ~ x9\nx7 ~ g + x8"
METHODS = [
    (DATA, {}),
    (DATA, {"meanstructure": True, "information": "observed"}),
    (DATA, {"estimator": "GLS"}),
    (DATA, {"estimator": "WLS"}),
    (DATA, {"estimator": "MLMV", "group": "school", "group_equal": "loadings"}),
    (DATA, {"estimator": "MLR", "cluster": "agemo"}),
    (GAPS, {"estimator": "MLR"}),
]


def slopes(fit):
    """The columns that depend on neither units nor origins."""
    table = fit.estimates(standardized=True)
    return table.loc[table["op"] != "~1", ["std_all", "z"]].to_numpy()


@pytest.mark.parametrize(("data", "options"), METHODS, ids=[str(options) for _, options in METHODS])
def test_units_origins_order_and_threads_change_nothing(data, options):
    fit = lt.sem(MODEL, data, **options)
    moved = data.assign(
        **{
            name: data[name] * unit
            for name, unit in zip(ITEMS, [1e5, 1e-3, 1, 1e-3, 1e5, 30, 1, 1e3, 1], strict=True)
        }
    )
    moved = (
        moved.assign(x1=moved["x1"] + 1e9, x9=moved["x9"] + 1e9).sample(frac=1, random_state=1).iloc[:, ::-1]
    )
    other = lt.sem(MODEL, moved, **options)
    np.testing.assert_allclose(slopes(other), slopes(fit), atol=2e-4)
    tests = [name for name in fit.fit_measures().index if name.startswith(("chisq", "cfi", "srmr"))]
    np.testing.assert_allclose(other.fit_measures()[tests], fit.fit_measures()[tests], rtol=1e-5)
    pd.testing.assert_frame_equal(
        lt.sem(MODEL, data, n_jobs=1, **options).estimates(), fit.estimates(), check_exact=True
    )


@pytest.mark.parametrize(
    "model", [MODEL, "f =~ m*x1 + x2 + x3\ng =~ m*x4 + x5 + x6\nh =~ x7 + x8 + x9\nk =~ f + g + h"]
)
@pytest.mark.parametrize("std_lv", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_reversed_items_change_only_signs(model, std_lv, seed):
    signs = dict(zip(ITEMS, np.random.default_rng(seed).choice([-1, 1], 9), strict=True))
    fit, other = (lt.sem(model, data, std_lv=std_lv) for data in (DATA, DATA[ITEMS] * pd.Series(signs)))
    assert other.loglik == pytest.approx(fit.loglik, abs=1e-7)
    np.testing.assert_allclose(np.abs(other.est), np.abs(fit.est), atol=1e-4)
    assert other.est[0] > 0


@pytest.mark.parametrize(
    "options", [{}, {"estimator": "MLR"}, {"estimator": "MLM"}, {"strata": "school"}], ids=str
)
@pytest.mark.parametrize("data", [DATA, GAPS], ids=["complete", "gaps"])
def test_frequencies_equal_repeated_rows(data, options):
    counted = data.assign(count=np.random.default_rng(0).integers(0, 4, 301))
    fit = lt.sem(MODEL, counted, frequency="count", **options)
    other = lt.sem(MODEL, data.loc[data.index.repeat(counted["count"])], **options)
    pd.testing.assert_frame_equal(fit.estimates(), other.estimates(), atol=1e-5)
    pd.testing.assert_series_equal(fit.fit_measures(), other.fit_measures(), atol=1e-5)


def test_moments_equal_rows_in_any_order_and_as_one_triangle():
    cov = DATA[ITEMS].cov()
    expected = lt.sem(MODEL, DATA, meanstructure=True)
    for matrix in (
        cov.iloc[::-1],
        cov.iloc[:, ::-1],
        cov.where(np.tri(9, dtype=bool)),
        cov.reset_index(drop=True),
    ):
        fit = lt.sem(MODEL, sample_cov=matrix, sample_mean=DATA[ITEMS].mean()[::-1], sample_nobs=301.0)
        pd.testing.assert_frame_equal(fit.estimates(), expected.estimates(), atol=1e-6)
    pd.testing.assert_frame_equal(fit.predict(DATA), expected.predict(), atol=1e-6)


def test_empty_rows_change_nothing_and_keep_their_place():
    padded = pd.concat([DATA.iloc[:100], DATA.iloc[:0].reindex(["a", "a", "b"]), DATA.iloc[100:]])
    fit, expected = lt.sem(MODEL, padded), lt.sem(MODEL, DATA)
    pd.testing.assert_frame_equal(fit.estimates(), expected.estimates())
    assert fit.predict().index.equals(padded.index)
    pd.testing.assert_frame_equal(fit.predict().dropna(), expected.predict(), check_index_type=False)
    assert "no observed outcome" in fit.summary()


def test_scores_of_new_and_incomplete_rows():
    fit = lt.sem(MODEL, GAPS, group="school")
    scores = fit.predict(se=True)
    pd.testing.assert_frame_equal(fit.predict(GAPS.iloc[::-7], se=True), scores.iloc[::-7])
    first = GAPS["school"] == "Pasteur"
    assert scores["g_se"][first & GAPS["x5"].isna()].min() > scores["g_se"][first & GAPS["x5"].notna()].max()


def test_the_bootstrap_repeats_and_its_tests_invert_its_intervals():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": np.arange(40) < 2, "m": rng.standard_normal(40), "y": rng.standard_normal(40)})
    with pytest.warns(lt.LatentiaWarning, match=r"\d+ of 500 bootstrap draws failed"):
        fit, other = (
            lt.sem("m ~ a*x\ny ~ b*m + x\nab := a*b", data, se="bootstrap", bootstrap=500, n_jobs=n)
            for n in (1, 2)
        )
    assert fit.draws.n_failed == pytest.approx(500 * 0.95**40, abs=25)
    pd.testing.assert_frame_equal(fit.estimates(), other.estimates(), check_exact=True)
    for interval in ("percentile", "bca"):
        for row in (0, 1, 2, len(fit.est) - 1):
            pvalue = fit.estimates(interval=interval)["pvalue"][row]
            limits = fit.estimates(level=1 - pvalue, interval=interval).loc[row, ["ci_lower", "ci_upper"]]
            assert limits.abs().min() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (GAPS, {"group": "school"}),
        (DATA, {"cluster": "id"}),
        (DATA, {"sampling_weights": "ageyr", "strata": "sex"}),
    ],
    ids=["groups", "clusters", "strata"],
)
def test_bootstrap_errors_are_near_the_sandwich(data, options):
    data = data.assign(id=data.index // 3)
    fits = [
        lt.sem("x5 ~ x4 + x1\nx2 ~ x5", data, se=se, **options) for se in ("bootstrap", "robust_huber_white")
    ]
    np.testing.assert_allclose(fits[0].se, fits[1].se, rtol=0.12)


def simulate(rng, n_rows):
    """One factor with loadings of 1, and a column that predicts which answers are missing."""
    factor = rng.standard_normal((n_rows, 1))
    data = pd.DataFrame(factor + rng.standard_normal((n_rows, 4)), columns=list("abcd"))
    data["helper"] = data["b"] + 0.5 * rng.standard_normal(n_rows)
    return data.assign(b=data["b"].mask((data["helper"] > 0.5) & (rng.random(n_rows) < 0.8)))


def test_auxiliary_variables_restore_coverage():
    rng, hits = np.random.default_rng(2), []
    for _ in range(300):
        data = simulate(rng, 500)
        tables = [lt.cfa("f =~ a + b + c + d", data, aux=aux).estimates() for aux in ("helper", None)]
        rows = [table[(table["lhs"] == "b") & (table["op"] == "~1")].iloc[0] for table in tables]
        hits.append([row["ci_lower"] < 0 < row["ci_upper"] for row in rows])
    assert len(tables[0]) == len(tables[1])
    fit = lt.cfa("f =~ a + b + c + d", data, aux="helper")
    pd.testing.assert_frame_equal(fit.predict(data.drop(columns="helper")), fit.predict())
    assert fit.predict(data.drop(columns="helper"), method="bartlett").equals(fit.predict(method="bartlett"))
    with_helper, without = np.mean(hits, axis=0)
    assert 0.92 < with_helper < 0.98
    assert without < 0.2


def test_bollen_stine_p_values_are_uniform_with_gaps():
    rng = np.random.default_rng(3)
    fits = (
        lt.cfa("f =~ a + b + c + d", simulate(rng, 200), aux="helper", test="bollen_stine", bootstrap=39)
        for _ in range(80)
    )
    assert np.mean([fit.fit_measures()["pvalue_bollen_stine"] for fit in fits]) == pytest.approx(0.5, abs=0.1)


@pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
def test_just_identified_loops_fit_exactly():
    rng = np.random.default_rng(4)
    for one, other, first, second in (rng.permutation(ITEMS)[:4] for _ in range(60)):
        fit = lt.sem(f"{one} ~ {other} + {first}\n{other} ~ {one} + {second}\n{one} ~~ {other}", DATA)
        assert fit.fit_measures()["chisq"] < 1e-6, fit.recipe.syntax


@pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
def test_one_factor_finds_the_best_of_three_clusters_of_items():
    rng, model = np.random.default_rng(5), "f =~ " + " + ".join(ITEMS)
    for _ in range(40):
        factors = rng.standard_normal((200, 3)) + 0.3 * rng.standard_normal((200, 1))
        data = pd.DataFrame(
            np.repeat(factors, 3, axis=1) + rng.uniform(0.5, 1.2, 9) * rng.standard_normal((200, 9)),
            columns=ITEMS,
        )
        aimed = [
            " + ".join(f"start({0.8 if k // 3 == cluster else 0.1})*{item}" for k, item in enumerate(ITEMS))
            for cluster in range(3)
        ]
        best = max(lt.cfa(f"f =~ {terms}", data, std_lv=True, n_starts=1).loglik for terms in aimed)
        assert lt.cfa(model, data).loglik > best - 1e-5
