"""Two-level fits against closed forms, plain formulas and simulated truth."""

import numpy as np
import pandas as pd
import pytest

import latentia as lt

pytestmark = pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")

ITEMS = ["y1", "y2", "y3", "y4"]
CFA = "level: 1\nfw =~ y1 + y2 + y3 + y4\nlevel: 2\nfb =~ y1 + y2 + y3 + y4\n"
FULL = "level: 1\nfw =~ y1 + y2 + y3 + y4\nfw ~ x\nlevel: 2\nfb =~ y1 + y2 + y3 + y4\nfb ~ w\nz ~ fb\n"
EQUAL = CFA.replace("y2", "a*y2").replace("y3", "b*y3")


def pupils(seed=0, n_clusters=100, sizes=(1, 12), gaps=0.0, residual=0.6):
    rng = np.random.default_rng(seed)
    school = np.repeat(np.arange(n_clusters), rng.integers(sizes[0], sizes[1] + 1, n_clusters))
    lower, upper = rng.normal(size=(len(school), 6)), rng.normal(size=(n_clusters, 7))[school]
    x, w = 2 + lower[:, 4], upper[:, 4]
    within, between = 0.5 * x + lower[:, 5], 0.4 * w + upper[:, 5]
    items = np.outer(within + between, [1, 0.8, 1.2, 0.7]) + lower[:, :4] + residual * upper[:, :4]
    items[rng.random(items.shape) < gaps] = np.nan
    return pd.DataFrame(items, columns=ITEMS).assign(x=x, w=w, z=between + upper[:, 6], school=school)


def fit_of(model, data, **options):
    return lt.sem(model, data, cluster="school", **options)


def test_balanced_variance_components_have_their_closed_form():
    data = pupils(sizes=(6, 6))
    fit, means = fit_of("level: 1\ny1 ~~ y1\nlevel: 2\ny1 ~~ y1", data), data.groupby("school")["y1"].mean()
    within = data.groupby("school")["y1"].var().mean()
    between = means.var(ddof=0) - within / 6
    assert fit.est == pytest.approx([within, 0, between, means.mean()], abs=1e-6)
    assert fit.se[[0, 3]] == pytest.approx([within * np.sqrt(2 / 500), means.std(ddof=0) / 10], rel=1e-5)
    assert fit.icc()["y1"] == pytest.approx(between / (between + within), abs=1e-6)
    assert (fit.fit_measures()["chisq"], fit.n_clusters) == (pytest.approx(0, abs=1e-6), 100)


@pytest.mark.parametrize("gaps", [0, 0.15])
def test_order_units_origins_and_threads_change_nothing(gaps):
    data = pupils(gaps=gaps)
    moved = data.sample(frac=1, random_state=1).assign(
        y1=lambda rows: rows.y1 * 1e5,
        y3=lambda rows: rows.y3 * 1e-3,
        y2=lambda rows: rows.y2 + 1e7,
        x=lambda rows: rows.x + 1e9,
        w=lambda rows: rows.w * 1e4 + 1e9,
        school=lambda rows: "s" + rows.school.astype(str),
    )
    first, second = (fit_of(FULL, rows, estimator="MLR") for rows in (data, moved))
    one, two = (
        fit.estimates(standardized=True).query("op != '~1'")[["z", "std_all"]] for fit in (first, second)
    )
    pd.testing.assert_frame_equal(one, two, atol=1e-4)
    names = ["chisq", "chisq_scaled", "cfi", "srmr_within", "srmr_between"]
    assert second.fit_measures()[names].to_numpy() == pytest.approx(
        first.fit_measures()[names].to_numpy(), rel=1e-4
    )
    assert np.array_equal(fit_of(FULL, data, estimator="MLR", n_jobs=1).se, first.se)


def test_scores_are_conditional_means_given_the_cluster():
    data = pupils(gaps=0.2)
    data.loc[data["school"] == 3, ["z", "y2"]] = np.nan
    fit = fit_of(FULL, data)
    scores, (within, between) = fit.predict(se=True), fit.fitted
    lower, upper = (block.roles.variables for block in fit.table.blocks)
    for school in range(6):
        rows = data[data["school"] == school]
        # The parts of the cluster: each row's within variables, then the between ones.
        size = len(rows) * len(lower)
        cov = np.zeros((size + len(upper),) * 2)
        cov[:size, :size], cov[size:, size:] = np.kron(np.eye(len(rows)), within["cov"]), between["cov"]
        mean = np.concatenate([np.tile(within["mean"], len(rows)), between["mean"]])

        def picker(row, name, size=size, unit=np.eye(len(mean))):  # noqa: B008
            own = unit[row * len(lower) + lower.index(name)] if name in lower else 0
            return own + (unit[size + upper.index(name)] if name in upper else 0)

        cells = [(row, name) for row in range(len(rows)) for name in [*ITEMS, "x"]] + [(0, "w"), (0, "z")]
        cells = [(row, name) for row, name in cells if not np.isnan(rows[name].iloc[row])]
        seen = np.array([picker(*cell) for cell in cells])
        gain = cov @ seen.T @ np.linalg.inv(seen @ cov @ seen.T)
        posterior = mean + gain @ ([rows[name].iloc[row] for row, name in cells] - seen @ mean)
        spread = np.sqrt(np.abs(np.diag(cov - gain @ seen @ cov)))
        expected = [
            [picker(row, name) @ part for part in (posterior, spread) for name in ("fw", "fb")]
            for row in range(len(rows))
        ]
        assert scores.loc[rows.index].to_numpy() == pytest.approx(np.array(expected), abs=1e-8)
    new = data[data["school"] < 4].iloc[::-1]
    pd.testing.assert_frame_equal(fit.predict(new, se=True), scores.loc[new.index])
    assert list(fit.predict(level=2)) == ["fb"]
    assert list(fit_of(CFA.replace("fw", "f").replace("fb", "f"), data).predict()) == [
        "f_within",
        "f_between",
    ]


def test_intervals_cover_and_the_test_has_its_mean():
    truth = {("=~", "y3", 1): 1.2, ("~", "x", 1): 0.5, ("=~", "y3", 2): 1.2, ("~", "w", 2): 0.4}
    covered, statistics = [], []
    for seed in range(100):
        fit = fit_of(FULL, pupils(seed, gaps=0.05, sizes=(2, 8)))
        table = fit.estimates().set_index(["op", "rhs", "level"]).loc[list(truth)]
        covered.append(
            (table["ci_lower"] < list(truth.values())) & (table["ci_upper"] > list(truth.values()))
        )
        statistics.append(fit.test["statistic"] / fit.test["df"])
    assert 0.92 < np.mean(covered) < 0.98
    assert np.mean(statistics) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("seed", range(8))
def test_between_variances_of_zero(seed):
    data = pupils(seed, residual=0, sizes=(1, 30))
    data["y4"] = np.random.default_rng(seed).normal(size=len(data))
    fit = fit_of(CFA + "".join(f"{name} ~~ 0*{name}\n" for name in ITEMS), data, estimator="MLR")
    measures = fit.fit_measures()
    assert fit.converged
    assert fit.on_boundary
    assert 0 <= fit.icc()["y4"] < 0.03
    assert measures["unrestricted_logl"] > fit.loglik
    assert measures["cfi"] > 0.99


def test_groups_are_separate_fits_until_they_are_tied():
    parts = {"a": pupils(1), "b": pupils(2, gaps=0.1).assign(school=lambda rows: rows.school + 100)}
    data = pd.concat([rows.assign(kind=kind) for kind, rows in parts.items()], ignore_index=True)
    free, alone = (
        fit_of(FULL, data, group="kind", estimator="MLR"),
        [fit_of(FULL, rows, estimator="MLR") for rows in parts.values()],
    )
    assert free.se == pytest.approx(np.concatenate([fit.se for fit in alone]), rel=1e-4)
    assert free.loglik == pytest.approx(sum(fit.loglik for fit in alone), abs=1e-6)
    assert free.icc()["b"].to_numpy() == pytest.approx(alone[1].icc().to_numpy())
    assert free.predict(data).to_numpy() == pytest.approx(
        np.vstack([fit.predict() for fit in alone]), abs=1e-4
    )
    tied = fit_of(FULL, data, group="kind", group_equal=["loadings", "intercepts"], estimator="MLR")
    assert lt.compare(free, tied)["df_diff"].iloc[1] == 11
    assert "'fb ~ c(0, NA)*1'" in " ".join(tied._notes())


def test_comparison_needs_nesting_and_the_same_clusters():
    data = pupils()
    free, tied = fit_of(CFA, data), fit_of(EQUAL, data)
    assert lt.compare(free, tied)["chisq_diff"].iloc[1] == pytest.approx(2 * (free.loglik - tied.loglik))
    with pytest.warns(lt.LatentiaWarning, match="not nested"):
        lt.compare(free, fit_of(EQUAL + "y1 ~~ y2", data))
    with pytest.raises(lt.DataError, match="different rows"):
        lt.compare(free, fit_of(EQUAL, data.assign(school=data["school"] // 2)))


@pytest.mark.parametrize("covariate", ["", "fw ~ y5\n"])
def test_modification_indices_foretell_the_gain(covariate):
    data = pupils(n_clusters=400, gaps=0.05).assign(y5=lambda rows: rows.x + rows.w)
    model = CFA.replace("level: 2", covariate + "level: 2") + covariate.replace("fw", "fb")
    fit = fit_of(model, data)
    best = fit.modification_indices().query("level == 2 and op == '~~'").iloc[0]
    gain = 2 * (fit_of(f"{model}{best.lhs} ~~ {best.rhs}", data).loglik - fit.loglik)
    assert best.mi == pytest.approx(gain, rel=0.1)


@pytest.mark.parametrize("model", [FULL, "level: 1\ny1 ~ y2\nlevel: 2\ny1 ~ y2"])
def test_the_bootstrap_draws_clusters(model):
    data = pupils(n_clusters=200)
    fit, robust = fit_of(model, data, se="bootstrap", bootstrap=300), fit_of(model, data, se="robust")
    assert fit.se == pytest.approx(robust.se, rel=0.2)
    assert fit.estimates(interval="bca")["ci_lower"].notna().all()


def test_a_pair_that_is_never_in_one_row_costs_one_moment():
    data = pupils(n_clusters=200)
    data.loc[::2, "y1"] = data.loc[1::2, "y2"] = np.nan
    fit = fit_of(CFA, data, estimator="MLR")
    assert fit.fit_measures()["df"] == 3
    assert fit.fit_measures()["chisq_scaling_factor"] > 0
    assert "never observed together at level 1: 'y1 with y2'" in fit.warnings[0]


def test_results_by_level():
    fit = fit_of(FULL, pupils())
    assert "Intraclass Correlations" in str(fit)
    assert "Latent Variables [between]" in str(fit)
    assert "fb" in fit.to_dot(level=2)
    assert "fb" not in fit.to_dot(level=1)
    assert fit.plot(level=2).axes
    assert fit.r_squared()[2, "z"] == pytest.approx(0.5, abs=0.15)
    assert fit.residuals(means=True).abs().max() < 0.05
    assert fit.residuals().loc[1].loc[ITEMS, ITEMS].abs().max().max() < 0.15


@pytest.mark.parametrize("fixed_x", [True, False])
def test_total_means_give_the_intercepts_as_written(fixed_x):
    """A bound that does not bind makes the fit estimate the intercept itself."""
    fits = [
        fit_of(FULL + f"z ~ y2\ny1 ~ {bound}1", pupils(), fixed_x=fixed_x) for bound in ("", "lower(-50)*")
    ]
    assert fits[0].est == pytest.approx(fits[1].est, abs=1e-5)
    assert fits[0].vcov().to_numpy() == pytest.approx(fits[1].vcov().to_numpy(), abs=1e-6)
