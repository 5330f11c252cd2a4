"""Models that trouble other programs, in each function where they can arise."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from chain_data import panel, waves
from changes import numbers
from every_fit import CASES
from every_fit.structural import ITEMS, TWO, gaps, ratings, scores
from joint_data import visits
from latent_data import two_groups
from numpy.testing import assert_allclose
from regression_data import endogenous
from replay import QUICK, again, are_same
from spatial_data import adjacency, areas, pairs

import latentia as lt

#: An indicator of each model of a factor, the marker where there is one.
INDICATORS = dict.fromkeys(["cfa", "cfa_fiml", "cfa_groups", "cfa_ordinal", "sem", "sam", "efa"], "x1")
INDICATORS |= {"sem_two_level": "y1", "sem_families": "y1", "irt": "u1", "irt_groups": "u1"}
INDICATORS |= {"dynamic_factor": "a", "spatial_factor": "a"}
MIXTURES = [
    "lca",
    "lca_mixed",
    "lpa",
    "mixture",
    "mixture_random",
    "growth_classes",
    "hmm",
    "lta",
    "joint_classes",
]


@pytest.mark.parametrize(("name", "item"), INDICATORS.items())
def test_reversing_the_first_indicator_changes_only_signs(name, item):
    case = CASES[name]
    fit = again(case, case.data.assign(**{item: 5 - case.data[item]}))
    found, expected = (each.estimates().query("op in ('=~', '~~', '~')") for each in (fit, case.result))
    assert_allclose(found[["est", "se"]].abs(), expected[["est", "se"]].abs(), rtol=2e-3, atol=2e-3)
    assert_allclose(found["est"][expected["se"] == 0], expected["est"][expected["se"] == 0], atol=1e-9)


@pytest.mark.parametrize(
    "fit",
    [
        lambda: lt.cfa("f =~ x4 + x5", scores()),
        lambda: lt.cfa("f =~ x4 + x5\ng =~ x1 + x2 + x3", scores(), orthogonal=True, estimator="MLR"),
        lambda: lt.cfa("f =~ x4 + x5", ratings(), ordered=True),
        lambda: lt.cfa("f =~ x4 + x5", scores(), estimator="MML"),
        lambda: lt.irt(ratings().clip(1, 2), "2PL", items=["x4", "x5"]),
        lambda: lt.lca(ratings().clip(1, 2), 2, items=["x4", "x5"], n_starts=4),
        lambda: lt.sem(
            "level: 1\nf =~ y1 + y2\nlevel: 2\ny1 ~~ y2", CASES["sem_two_level"].data, cluster="school"
        ),
    ],
)
def test_two_indicators_alone_are_named_and_get_no_errors(fit):
    with pytest.warns(lt.LatentiaWarning) as raised:
        table = fit().estimates()
    assert any(
        "not identified" in str(each.message) and ("x5" in str(each.message) or "y2" in str(each.message))
        for each in raised
    )
    assert table["se"].isna().sum() >= 2


@pytest.mark.parametrize("function", [lt.cfa, lt.sem, lt.growth])
def test_a_binary_item_has_no_residual_variance_to_fix_under_delta(function):
    with pytest.raises(lt.ModelError, match="theta"):
        function("f =~ x4 + x5 + x6\nx5 ~~ 0.5*x5", ratings().clip(1, 2), ordered=True)


@pytest.mark.parametrize(
    "call",
    [
        lambda **moments: lt.cfa(TWO, **moments),
        lambda **moments: lt.sam(TWO + "\ntextual ~ visual", **moments),
        lambda **moments: lt.efa(None, 2, items=ITEMS, **moments),
        lambda **moments: lt.factorability(None, items=ITEMS, **moments),
        lambda **moments: lt.parallel_analysis(None, items=ITEMS, draws=20, **moments),
    ],
)
def test_a_covariance_matrix_is_aligned_by_its_labels_and_refused_without(call):
    cov = scores()[ITEMS].cov()
    mixed = cov.iloc[[3, 1, 5, 0, 2, 4], ::-1]
    assert are_same(call(sample_cov=mixed, sample_nobs=301), call(sample_cov=cov, sample_nobs=301))
    for bare in (cov.to_numpy(), pd.DataFrame(cov.to_numpy())):
        with pytest.raises(lt.DataError, match=r"[Ll]abel"):
            call(sample_cov=bare, sample_nobs=301)


def test_nearly_equal_models_are_each_fitted_as_written():
    data = scores()
    slope = lt.regression("x4 ~ x5", data).est[1]
    for value in np.arange(1000, 1150) / 1000:
        assert lt.cfa(f"f =~ x4 + {value}*x5 + x6", data, se="none").est[1] == value
        assert lt.regression(f"x4 ~ I({value}*x5)", data).est[1] == pytest.approx(slope / value)


@pytest.mark.parametrize(
    "name", ["lca_chosen", "efa_sizes", "invariance", "mimic", "dif", "alignment", "three_step"]
)
def test_sampling_weights_reach_every_fit_inside_a_call(name):
    """Rows of another population, with next to no weight, leave the estimates as they were."""
    case = CASES[name]
    others = case.data.apply(lambda column: np.random.default_rng(column.nunique()).permutation(column))
    data = pd.concat([case.data.assign(w=1.0), others.assign(w=1e-9)], ignore_index=True)
    if name == "three_step":
        first = again(CASES["lca"], data, sampling_weights="w")
        result, expected = first.three_step(covariates="age"), case.result
    elif name == "lca_chosen":
        result, expected = again(case, data, sampling_weights="w"), case.result
    else:
        result, expected = (again(case, each, sampling_weights="w") for each in (data, data.query("w == 1")))
    pairs = zip(result._members().values(), expected._members().values(), strict=True)
    for found, plain in list(pairs) or [(result, expected)]:
        assert_allclose(*(each.estimates()["est"] for each in (found, plain)), atol=2e-3)


@pytest.mark.parametrize("name", MIXTURES)
def test_few_iterations_of_many_starts_do_not_converge(name):
    fit = again(CASES[name], max_iter=2, n_starts=12)
    assert not fit.converged
    assert fit.iterations <= 2
    assert "did not converge" in " ".join(fit.warnings)


@pytest.mark.parametrize("name", ["lca", "lca_mixed", "lpa", "mixture", "growth_classes", "hmm"])
def test_entropy_is_the_relative_one(name):
    chances = CASES[name].result.predict().to_numpy().clip(1e-300)
    expected = 1 + (chances * np.log(chances)).sum(axis=1).mean() / np.log(2)
    assert CASES[name].result.fit_measures()["entropy"] == pytest.approx(expected, abs=1e-6)


#: These have no rows, or are never compared.
UNCOMPARED = ("three_step", "three_step_distal", "cfa_moments", "heckman_two_step", "mixed_slopes")


@pytest.mark.parametrize(
    "name", [case.name for case in QUICK if case.kind == "fit" and case.name not in UNCOMPARED]
)
def test_fits_to_other_rows_are_not_compared(name):
    case = CASES[name]
    fewer = case.data.drop(case.data.index[10]).reindex(case.data.index)
    with pytest.raises(lt.LatentiaError, match=r"same (rows|subjects)"):
        lt.compare(case.result, again(case, fewer))


@pytest.mark.parametrize(
    ("name", "column"),
    [
        *INDICATORS.items(),
        *{
            "lca": "c",
            "lca_mixed": "u",
            "lpa": "v",
            "lta": "b2",
            "hmm": "mood",
            "growth_classes": "y2",
        }.items(),
        *{"irt_conditional": "u2", "biprobit": "b", "treatment_effect": "y"}.items(),
    ],
)
def test_fits_to_a_shuffled_column_are_not_compared(name, column):
    case = CASES[name]
    shuffled = case.data.assign(**{column: np.random.default_rng(0).permutation(case.data[column])})
    with pytest.raises(lt.DataError, match="same rows"):
        lt.compare(case.result, again(case, shuffled, max_iter=20))


@pytest.mark.parametrize(
    "call",
    [
        lambda data: lt.lca(data, 2, n_starts=2),
        lambda data: lt.lca(data, 2, family="ordinal", n_starts=2),
        lambda data: lt.irt(data, "nominal"),
        lambda data: lt.irt(data, "graded"),
        lambda data: lt.cfa(TWO, data, ordered=True),
        lambda data: lt.regression("x1 ~ x2", data, family="nominal"),
        lambda data: lt.lta(data, 2, waves=[ITEMS[:3], ITEMS[3:]], n_starts=2),
    ],
)
@pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
def test_uneven_codes_come_back_as_they_were(call):
    data = scores()[ITEMS].apply(lambda column: np.array([1, 3, 5, 9])[pd.qcut(column, 4, labels=False)])
    fit = call(data)
    assert set(fit.simulate()["x1"]) == {1, 3, 5, 9}
    if hasattr(fit, "class_sizes"):
        assert fit.profiles().loc["x1"].index.tolist() == [1, 3, 5, 9]


@pytest.mark.parametrize(
    "call",
    [
        lambda terms, **options: lt.regression(f"x4 ~ {' + '.join(terms)}", scores(), **options),
        lambda terms, **options: lt.sem("\n".join(f"x4 ~ {term}" for term in terms), scores(), **options),
    ],
)
@pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
def test_a_tight_prior_finds_its_slope_in_any_order(call):
    for terms in (["x5", "x1"], ["x1", "x5"]):
        fit = call(terms, estimator="bayes", priors={"x4~x1": "normal(-0.2, 0.001)"}, chains=1, draws=100)
        slopes = fit.estimates().query("op == '~'").set_index("rhs")
        assert slopes.loc["x1", "est"] == pytest.approx(-0.2, abs=0.005)
        assert slopes.loc["x5", "se"] > 0.02


def test_equal_intercepts_include_the_thresholds_of_a_family():
    data, model = two_groups(n_levels=3), "f =~ u1 + u2 + u3 + u4"
    first, second = (
        lt.cfa(model, data, family="ordinal", group="g", group_equal=["loadings", kind])
        for kind in ("intercepts", "thresholds")
    )
    assert not first.warnings
    assert are_same(first, second)


def test_a_covariate_that_decides_the_transitions_is_named():
    with pytest.warns(lt.LatentiaWarning) as raised:
        fit = lt.lta(panel(effect=100), 2, waves=waves(), transition="x", n_starts=2, progress=False)
    assert any("transition_1_2.2~x.c2" in str(each.message) for each in raised)
    assert fit.estimates().query("op == '~'")["se"].isna().any()


def test_an_association_without_a_finite_estimate_is_named():
    data, rng = visits(80, 1), np.random.default_rng(1)
    level = rng.normal(size=81)[data["id"]]
    data = data.assign(y=level + 0.05 * rng.normal(size=len(data)), end=np.exp(1.5 - 0.5 * level), dead=1)
    with pytest.warns(lt.LatentiaWarning) as raised:
        lt.joint(
            "y ~ time + (1 | id)",
            "Surv(end, dead) ~ 1",
            data.query("time < end"),
            time="time",
            max_iter=100,
            progress=False,
        )
    assert any("'event~value(y)' have no finite estimate" in str(each.message) for each in raised)


def test_simulated_regressors_stay_endogenous():
    data = endogenous(2000)
    fit = lt.iv(formula := "y ~ x + w + offset(z3) | z1 + z2 + w", data, weights="precision")
    rows = fit.simulate(50_000, seed=1)
    found = lt.iv(formula, rows, weights="precision")
    assert (np.abs(found.est - fit.est) < 4 * found.se).all()
    naive, biased = (
        lt.regression("y ~ x + w + offset(z3)", each, weights="precision") for each in (rows, data)
    )
    assert_allclose(naive.est, biased.est, rtol=0.03)
    assert naive.est[1] > fit.est[1] + 0.3


def test_simulation_gives_instrumented_slopes_their_sampling_error():
    fit = lt.iv(formula := "y ~ x + w | z1 + z2 + w", endogenous(1000))
    slopes = [lt.iv(formula, fit.simulate(seed=seed)).est[1] for seed in range(150)]
    assert np.std(slopes) == pytest.approx(fit.se[1], rel=0.2)


def test_a_matrix_of_neighbours_numbered_from_1_is_matched_by_its_labels():
    data = areas().set_axis(pd.RangeIndex(1, 121))
    matrix = pd.DataFrame(adjacency(120), data.index, data.index)
    fits = (lt.spatial("y ~ x", rows, matrix) for rows in (data, data.sample(frac=1, random_state=0)))
    assert_allclose(*map(numbers, fits), rtol=1e-5)


def test_a_gaussian_kernel_without_a_nugget_finds_the_higher_maximum():
    options = {"coordinates": ["east", "north"], "kind": "gaussian", "nugget": False}
    usual, thorough = (lt.spatial("ore ~ x", areas(60, 4), n_starts=count, **options) for count in (None, 40))
    assert usual.loglik == pytest.approx(thorough.loglik)


def test_an_undefined_value_of_a_mixture_is_named():
    with pytest.warns(lt.LatentiaWarning) as raised:
        lt.sem("x1 ~ a*x2\nc := log(-1 - a^2)", scores(), n_classes=2, n_starts=2)
    assert any("'c'" in str(each.message) for each in raised)


def test_a_map_without_links_predicts_from_the_covariates():
    fit, data = CASES["spatial_lag"].result, CASES["spatial_lag"].data
    found = fit.predict(data.assign(x=data["x"].where(data.index == data.index[0])))["y"].dropna()
    assert found.tolist() == pytest.approx([fit.est[:3] @ [1, *data[["x", "z"]].iloc[0]]])


def test_a_mixture_of_subjects_counts_them():
    assert re.search(r"Number of subjects +200", repr(CASES["mixture_random"].result))


QUIET = pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")


@pytest.mark.parametrize("function", [partial(lt.irt, itemtype="2PL"), lt.dif])
def test_an_id_is_not_a_group(function):
    with pytest.raises(lt.DataError, match=r"'person'.*as an ID"):
        function(ratings().clip(1, 2).assign(person=range(301)), group="person")


@QUIET
@pytest.mark.parametrize(
    ("seed", "kind", "outcome"),
    [(2, "leroux", "visits"), (12, "leroux", "visits"), (14, "leroux", "visits"), (24, "car", "weak")],
)
def test_counts_on_a_map_find_the_higher_maximum(seed, kind, outcome):
    data, family = areas(60, seed), "poisson" if outcome == "weak" else "negative_binomial"
    data["weak"] = np.random.default_rng(seed).poisson(np.exp(1 + 0.15 * data["index"]))
    usual, one, thorough = (
        lt.spatial(f"{outcome} ~ x", data, pairs(data), kind=kind, family=family, n_starts=count).loglik
        for count in (None, 1, 24)
    )
    assert usual == pytest.approx(thorough)
    assert usual > one + 0.04


def test_a_tiny_variance_with_rho_at_its_end_is_not_taken_for_none():
    data, family = areas(60, 28), "negative_binomial"
    with pytest.warns(lt.LatentiaWarning, match="rho"):
        fit = lt.spatial("cases ~ x", data, pairs(data), kind="car", family=family)
    assert fit.loglik > lt.regression("cases ~ x", data, family=family).loglik + 4


def inflated_fit(seed, **options):
    rng, person = np.random.default_rng(seed), np.repeat(np.arange(30), 5)
    x, z = rng.normal(size=(2, 150))
    counts = rng.poisson(np.exp(0.5 * x + 0.6 * rng.normal(size=30)[person]) * rng.gamma(2, 0.5, 150))
    y = counts * (rng.random(150) > 1 / (1 + np.exp(1.2 - 0.5 * z)))
    data = pd.DataFrame({"id": person, "x": x, "z": z, "y": y})
    return lt.regression(
        "y ~ x + (1 | id)", data, family="negative_binomial", zero_inflation="x + z", **options
    )


def test_inflation_with_random_effects_finds_the_higher_finite_maximum():
    assert inflated_fit(93).loglik > inflated_fit(93, n_starts=1).loglik + 0.7
    with pytest.warns(lt.LatentiaWarning, match="local maximum.*go to infinity"):
        assert np.isfinite(inflated_fit(57).se).all()


@QUIET
@pytest.mark.parametrize(("n_levels", "share", "most"), [(2, 0.93, 0.01), (4, 0.6, 0.03)])
def test_rare_answers_do_not_make_pairs_seem_dependent(n_levels, share, most):
    """With the sample's variance of the scores alone, the rates at 1% are 20% and 11%."""
    pvalues = []
    for rng in map(np.random.default_rng, range(60)):
        usual = rng.choice([0, n_levels - 1], (300, 1))
        slips = rng.integers(1, n_levels, (300, 6)) * (rng.random((300, 6)) > share)
        fit = lt.lca(pd.DataFrame((usual + slips) % n_levels, columns=ITEMS), 2, n_starts=3)
        pvalues += fit.bivariate_residuals()["pvalue"].tolist()
    assert np.mean(np.less(pvalues, 0.01)) < most
    assert min(pvalues) > 1e-6


def line_from(origin, extra="", **options):
    slope = " + ".join(f"{origin + j}*t{j + 1}" for j in range(4))
    return lt.growth(
        f"i =~ 1*t1 + 1*t2 + 1*t3 + 1*t4\ns =~ {slope}\n{extra}", CASES["growth"].data, **options
    )


@QUIET
def test_a_far_origin_of_time_gives_the_same_errors_or_is_named():
    for origin, extra in [(400, ""), (2010, "s ~~ 0*s + 0*i")]:
        far, near = (
            line_from(each, extra).estimates().query("lhs != 'i' and op != '=~'") for each in (origin, 0)
        )
        assert_allclose(far[["est", "se"]], near[["est", "se"]], rtol=1e-4)
    for origin, options in [(1000, {}), (45_000, {}), (45_000, {"n_classes": 2, "n_starts": 2})]:
        with pytest.raises(lt.ModelError, match=r"'i' and 's' are nearly collinear.*Count time from"):
            line_from(origin, **options)
    assert "Count time from" in line_from(2010).warnings[-1]


@pytest.mark.parametrize(
    "call",
    [
        lambda data, **keys: lt.reliability(data, items=ITEMS, ordered=True, **keys).coefficients,
        lambda data, **keys: lt.reliability(lt.cfa(TWO, data, group="school"), **keys).coefficients,
        lambda data, **keys: lt.disattenuate(data, {"one": [*ITEMS, "x9"], "other": ["x7", "x8"]}, **keys),
    ],
)
def test_an_unreversed_item_is_named_and_a_key_reverses_it(call):
    data = scores().assign(**ratings())
    turned = data.assign(x5=4 - data["x5"])
    with pytest.warns(lt.LatentiaWarning) as raised:
        call(turned)
    assert any(re.search(r"'x5' opposes.*keys=", str(each.message)) for each in raised)
    assert are_same(call(turned, keys="x5"), call(data), 1e-4)


@pytest.mark.parametrize(
    "call",
    [
        partial(lt.sem, "m ~ a*x\ny ~ b*m + x\nab := a*b", estimator="MML"),
        partial(lt.sem, "m ~ a*x\ncount ~ b*m\nab := a*b", family={"count": "poisson"}),
        partial(lt.regression, "y ~ m + x"),
        partial(lt.sem, "split ~ x", n_classes=2),
        partial(lt.mixture, "split ~ 1", n_classes=2, common="x", class_equal="residuals"),
    ],
)
def test_draws_without_a_rare_predictor_are_counted_and_tests_invert_intervals(call):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": np.arange(40) < 2, "m": rng.normal(size=40), "y": rng.normal(size=40)})
    with pytest.warns(lt.LatentiaWarning, match=r"\d+ of 500 bootstrap draws failed"):
        fit = call(
            data.assign(count=rng.poisson(3, 40), split=data["y"] + 8 * (data.index % 2)),
            se="bootstrap",
            bootstrap=500,
        )
    assert fit.draws.n_failed == pytest.approx(500 * 0.95**40, abs=25)
    for row, pvalue in fit.estimates().query("op in ('~', ':=') and 0.01 < pvalue < 1")["pvalue"].items():
        limits = fit.estimates(level=1 - pvalue).loc[row, ["ci_lower", "ci_upper"]]
        assert limits.abs().min() == pytest.approx(0, abs=1e-9)


CURVE = "i =~ 1*x3 + 1*x4 + 1*x5 + 1*x6\ns =~ 0*x3 + 1*x4 + 2*x5 + 3*x6"


@QUIET
@pytest.mark.parametrize(
    ("call", "items"),
    [
        (partial(lt.cfa, TWO), ITEMS),
        (partial(lt.growth, CURVE), ITEMS[2:]),
        (partial(lt.efa, n_factors=2), ITEMS),
    ],
)
def test_the_chi_square_with_gaps_is_from_the_fitted_saturated_model(call, items):
    fit, saturated = call(gaps()[items]), lt.lpa(gaps()[items], 1, covariance="VVV")
    assert fit.fit_measures()["chisq"] == pytest.approx(2 * (saturated.loglik - fit.loglik), abs=1e-4)


@pytest.mark.parametrize(
    ("data", "options"), [(gaps, {}), (ratings, {"ordered": True}), (scores, {"estimator": "ULS"})]
)
def test_oblique_loadings_reproduce_the_common_part_under_any_estimator(data, options):
    fit, plain = (lt.efa(data(), 2, items=ITEMS, rotation=each, **options) for each in ("geomin", "none"))
    assert fit.factor_correlations.iloc[0, 1] > 0.2
    common = fit.loadings @ fit.factor_correlations @ fit.loadings.T
    pd.testing.assert_frame_equal(common, plain.loadings @ plain.loadings.T, atol=1e-5)
    assert_allclose(np.diag(common) + fit.uniquenesses[ITEMS], 1, atol=1e-6)


@QUIET
@pytest.mark.parametrize(
    "call",
    [partial(lt.cfa, TWO), partial(lt.sem, TWO, group="half"), partial(lt.efa, n_factors=1, items=ITEMS)],
)
def test_an_ordinal_fit_shows_one_cfi_and_gives_three(call):
    fit = call(ratings().assign(half=np.arange(301) % 2), ordered=ITEMS)
    measures, text = fit.fit_measures(robust=True), str(fit.summary())
    assert measures[["cfi", "cfi_scaled", "cfi_robust"]].between(0, 1).all()
    assert "from the scaled tests" in text
    assert re.findall(r"CFI\)? +([\d.]+)", text) == [f"{measures['cfi_scaled']:.3f}"]


def noise(seed, n=100):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, 3)), columns=["x", "y", "z"])
    return data.assign(id=np.arange(n) // 10, count=rng.poisson(3, n))


@QUIET
@pytest.mark.parametrize(
    "call",
    [
        partial(lt.lca, n_classes=2, items="y", family="gaussian", class_varying="residuals"),
        partial(lt.mixture, "y ~ 1", n_classes=2),
        partial(lt.sem, "y ~ 1", n_classes=2, class_varying="residuals"),
        partial(lt.hmm, n_states=3, items="y"),
    ],
)
def test_a_start_that_collapses_is_recorded_and_loses(call):
    data = noise(3)
    data.loc[50:52, "y"] = [4, 4.0001, 4.0002]
    fit = call(data, n_starts=100)
    assert np.isnan(fit.start_logliks).any()
    assert fit.loglik == pytest.approx(np.nanmax(fit.start_logliks))
    assert fit.estimates().query("op == '~~'")["est"].min() > 1e-3


@QUIET
@pytest.mark.parametrize(
    "call",
    [
        partial(lt.lpa, n_classes=[2], items=["x", "y"]),
        partial(lt.mixture, "count ~ x", n_classes=[2], family="poisson"),
        partial(lt.sem, "y ~ x", n_classes=[2]),
        partial(lt.hmm, n_states=[2], items="count", family="poisson", subject="id"),
    ],
)
def test_the_test_of_one_class_more_names_its_reference_and_is_uniform(call):
    found = [call(noise(seed), bootstrap=9, n_starts=4, seed=seed) for seed in range(30)]
    pvalues = [each.to_frame()["blrt_pvalue"][2] for each in found]
    assert "bootstrap" in str(found[0].summary())
    assert np.isfinite(pvalues).sum() > 20
    assert np.nanmean(pvalues) == pytest.approx(0.55, abs=3 * 0.29 / np.sqrt(30))


@QUIET
@pytest.mark.parametrize(
    "call",
    [
        partial(lt.lca, n_classes=2, items=["x4", "x5", "x6"]),
        partial(lt.lpa, n_classes=2, items=["u", "v"]),
        partial(lt.mixture, "u ~ 1", n_classes=2),
        partial(lt.hmm, n_states=2, items="u"),
    ],
)
def test_classes_of_equal_size_keep_their_parameters_in_every_draw(call):
    """Half the draws have the sizes in the other order, so sorting by size would mix the classes."""
    rng, high = np.random.default_rng(0), np.arange(120)[:, None] // 10 % 2
    answers = rng.random((120, 3)) < 0.1 + 0.8 * high
    data = pd.DataFrame(
        np.hstack([answers, rng.normal(6 * high, size=(120, 2))]), columns=[*ITEMS[3:], "u", "v"]
    )
    fit = call(data, n_starts=4, estimator="bayes", chains=4, draws=100, warmup=100)
    table = fit.estimates().query("lhs in ('u', 'x4')")
    assert len(table) >= 2
    assert (table["se"] < np.where(table["lhs"] == "u", 0.4, 0.1)).all()
