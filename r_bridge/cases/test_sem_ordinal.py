"""Ordinal and mixed variables against lavaan, R's survey package and Mplus."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentia as lt
from latentia_r import cross_check, difference_against_lavaan, differences, session

pytestmark = pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")

ITEMS = "f =~ u1 + u2 + u3 + u4\ng =~ u5 + u6 + u7 + u8\n"
MIXED = "f =~ u1 + u2 + y1 + u4\ng =~ y2 + u6 + u7\n"
MIMIC = MIXED + "f + g ~ x1 + x2\nu8 ~ g + x2\n"
MODELS = {"items": ITEMS, "mixed": MIXED, "mimic": MIMIC}
STRONG = ["loadings", "thresholds", "intercepts"]


def survey(seed=1, n_rows=700, gaps=False, n_categories=(3, 4, 5, 2, 4, 3, 2, 5)):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x1": rng.normal(1, 1.5, n_rows), "x2": rng.integers(0, 2, n_rows)})
    data["sex"], data["room"] = (np.arange(n_rows) >= 0.4 * n_rows) + 1, np.arange(n_rows) // 7
    data["weight"], data["count"] = rng.uniform(0.4, 2.5, n_rows), rng.integers(1, 4, n_rows)
    f = (
        0.3 * data["x1"]
        + 0.3 * data["sex"]
        + rng.normal(size=n_rows)
        + 0.4 * rng.normal(size=n_rows)[data["room"]]
    )
    g = 0.5 * f - 0.4 * data["x2"] + rng.normal(size=n_rows)
    for item, count in enumerate(n_categories):
        own, other = (f, g) if item < 4 else (g, f)
        response = rng.uniform(0.6, 1.1) * own + rng.uniform(-0.1, 0.1) * other + rng.normal(size=n_rows)
        shares = np.cumsum(rng.uniform(0.6, 1.4, count))
        data[f"u{item + 1}"] = 1 + np.searchsorted(np.quantile(response, shares[:-1] / shares[-1]), response)
    data["y1"], data["y2"] = 3 + 2 * f + rng.normal(0, 2, n_rows), g + rng.standard_t(9, n_rows)
    for name in ["u1", "u4", "u6", "y1", "y2"] if gaps else []:
        data[name] = data[name].mask(rng.random(n_rows) < 0.12)
    return data


def fit(model, data, **options):
    return lt.sem(model, data, ordered=[name for name in data if name[0] == "u" and name in model], **options)


OPTIONS = [
    {},
    *({"estimator": name} for name in ["WLSM", "DWLS", "ULSMV", "ULSM", "ULS", "WLS"]),
    {"parameterization": "theta"},
    {"std_lv": True},
    {"frequency": "count"},
    {"sampling_weights": "weight"},
    {"cluster": "room"},
    {"cluster": "room", "sampling_weights": "weight"},
    {"group": "sex"},
    {"group": "sex", "group_equal": ["loadings", "thresholds"]},
    {"group": "sex", "group_equal": STRONG, "group_partial": ["u2|t1", "f=~u4"], "cluster": "room"},
    {"group": "sex", "group_equal": [*STRONG, "residuals"], "parameterization": "theta"},
    {"group": "sex", "group_equal": STRONG, "estimator": "WLS"},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(
    "model", ["items", *(pytest.param(name, marks=pytest.mark.full) for name in ("mixed", "mimic"))]
)
def test_complete(agrees, model, options):
    agrees(fit(MODELS[model], survey(), **options))


@pytest.mark.parametrize(
    "options", [{}, {"missing": "listwise", "sampling_weights": "weight"}, {"estimator": "ULSMV"}], ids=str
)
@pytest.mark.parametrize("model", MODELS)
def test_incomplete(agrees, model, options):
    agrees(fit(MODELS[model], survey(gaps=True), **options))


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("y1 + u1 ~ x1 + y2\nu5 ~ y1", {"fixed_x": False}),
        (ITEMS + "u1 | a*t1\nu2 | a*t1 + 0.1*t2\nu2 ~*~ NA*u2\nu1 ~~ u5\nd := 2*a", {}),
        ("u4 ~ a*x1 + x2\ny1 ~ b*u4 + x1\nu8 ~ y1 + u4\nab := a*b", {"parameterization": "theta"}),
        (ITEMS + "g ~ f\nu1 ~~ 2*u1\nu5 ~ 1\nu5 | 0*t1", {"parameterization": "theta"}),
        ("u1 ~ x1 + x2", {}),
        ("f =~ u1 + a*u2 + b*u3 + u4\na == 2*b", {}),
    ],
)
def test_syntax(agrees, model, options):
    agrees(fit(model, survey(), **options))


def test_an_empty_cell(agrees):
    data = survey(n_rows=300, n_categories=[2] * 4 + [5] * 4)
    data.loc[data["u1"] == 2, "u2"] = 2
    data.loc[data["u5"] == 5, "u6"] = data["u6"].clip(lower=3)
    agrees(fit(ITEMS + "u1 ~~ u2", data))


@pytest.mark.parametrize(
    "options",
    [{}, {"estimator": "WLSM"}, {"estimator": "WLS"}, {"parameterization": "theta"}, {"cluster": "room"}],
    ids=str,
)
@pytest.mark.parametrize(
    "steps",
    [pytest.param(([], STRONG[:2]), marks=pytest.mark.full), (STRONG[:2], STRONG)],
    ids=["metric", "scalar"],
)
def test_difference(agrees, steps, options):
    data = survey(n_categories=[4] * 8)
    agrees(
        difference_against_lavaan(
            *(fit(MIXED, data, group="sex", group_equal=equal, **options) for equal in steps)
        )
    )


def in_r(code, data):
    """The numbers that R code gives for the frame `d`."""
    return np.array(session.call(Path(__file__).with_name("ordinal.R"), "evaluate", code=code, d=data))


def test_correlations_alone(agrees):
    data = survey(gaps=True)[["u1", "u4", "y1", "u3", "y2"]]
    ours, lower = lt.polychoric(data, ordered=["u1", "u4", "u3"]), np.triu_indices(5, 1)
    theirs = in_r(
        """fit <- lavaan::lavCor(d, ordered = c("u1", "u4", "u3"),
          missing = "pairwise", se = "robust.sem", output = "fit")
        table <- lavaan::standardizedSolution(fit)
        unlist(table[table$op == "|" | (table$op == "~~" & table$lhs != table$rhs), c("est.std", "se")])""",
        data,
    )
    numbers = [
        ours.to_numpy()[lower],
        ours.thresholds["est"],
        ours.se.to_numpy()[lower],
        ours.thresholds["se"],
    ]
    numbers = np.sort(np.concatenate(numbers))
    agrees(differences.statistics("polychoric", range(len(numbers)), numbers, np.sort(theirs)))


def test_strata_against_survey(agrees):
    """A probit regression is a saturated model, whose errors come from the scores and the design alone."""
    data = survey().assign(region=lambda data: data["room"] % 8)
    design = {"sampling_weights": "weight", "cluster": "room", "strata": "region"}
    ours = fit("f =~ u4 + u7 + u1", data, **design).estimates().query("op == '|' and lhs != 'u1'")
    theirs = in_r(
        """design <- survey::svydesign(~room, strata = ~region, weights = ~weight, data = d)
        shares <- survey::svymean(~ as.numeric(u4 == 1) + as.numeric(u7 == 1), design)
        c(qnorm(coef(shares)), survey::SE(shares) / dnorm(qnorm(coef(shares))))""",
        data,
    )
    alone = lt.polychoric(data, items=["u4", "u7"], **design).thresholds
    for table in (ours, alone):
        agrees(differences.statistics("threshold", range(4), [*table["est"], *table["se"]], theirs))


def test_with_clusters_and_gaps_our_errors_match_simulation_and_lavaans_are_too_small():
    rng, room, fits = np.random.default_rng(0), np.arange(700) // 7, []
    for _ in range(400):
        factor = 0.7 * rng.normal(size=100)[room] + 0.7 * rng.normal(size=700)
        answers = np.searchsorted([-0.6, 0.5], 0.7 * factor[:, None] + 0.7 * rng.normal(size=(700, 4)))
        data = pd.DataFrame(answers, columns=["u1", "u2", "u3", "u4"]).mask(rng.random((700, 4)) < 0.12)
        fits.append(fit("f =~ u1 + u2 + u3 + u4", data.assign(room=room), cluster="room"))
    spread, se = np.std([one.est for one in fits], axis=0), np.mean([one.se for one in fits], axis=0)
    np.testing.assert_allclose(se[se > 0], spread[se > 0], rtol=0.1)
    errors = cross_check(fits[-1]).query("quantity == 'se' and r > 0")
    assert (errors["r"] < 0.9 * errors["latentia"]).all()


def test_lavaan_scores_move_with_an_intercept_that_changes_nothing():
    models, data = (ITEMS, ITEMS + "u1 ~ 1*1"), survey()
    theirs = [
        in_r(f"lavaan::lavPredict(lavaan::cfa({model!r}, d, ordered = TRUE))[, 1]", data) for model in models
    ]
    np.testing.assert_allclose(*(fit(model, data).predict() for model in models), atol=1e-6)
    assert np.abs(theirs[0] - theirs[1]).mean() > 0.05


def random_case(seed):
    rng = np.random.default_rng(seed)

    def chance(probability):
        return rng.random() < probability

    options = {"estimator": str(rng.choice(["WLSMV"] * 4 + ["WLSM", "DWLS", "ULSMV", "ULSM", "ULS", "WLS"]))}
    options |= {"parameterization": "theta" if chance(0.4) else "delta", "std_lv": chance(0.3)}
    first, second = (
        list(rng.permutation(names)[: rng.integers(3, 5)])
        for names in (["u1", "u2", "u3", "u4"], ["u5", "u6", "u7", "u8"])
    )
    first, second = first + ["y1"] * chance(0.4), second + ["y2"] * chance(0.3)
    lines = [f"f =~ {' + '.join(first)}", f"g =~ {' + '.join(second)}"]
    lines += (
        ["g ~ f"] * chance(0.4)
        + [f"{first[1]} ~~ {second[2]}"] * chance(0.3)
        + [f"g =~ {first[2]}"] * chance(0.2)
    )
    if has_covariates := chance(0.4):
        lines += ["f + g ~ x1 + x2"] + [f"{second[1]} ~ x2"] * chance(0.5)
    if chance(0.4):
        equal = [[], ["loadings"], ["thresholds"], STRONG[:2], STRONG, [*STRONG, "lv_covariances"]][
            rng.integers(6)
        ]
        options |= {"group": "sex", "group_equal": equal}
    has_gaps = chance(0.3)
    if has_gaps and chance(0.3):
        options["missing"] = "listwise"
    # lavaan stops with an error when weights, gaps and covariates come together.
    if chance(0.25) and not (has_gaps and has_covariates):
        options["sampling_weights"] = "weight"
    is_pairwise = has_gaps and "missing" not in options
    if chance(0.2) and options["estimator"] in ("WLSMV", "ULSMV", "WLSM", "ULSM") and not is_pairwise:
        options["cluster"] = "room"
    data = survey(seed, 35 * int(rng.integers(14, 30)), has_gaps, rng.integers(2, 7, 8))
    return "\n".join(lines), data, options


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.full] * (seed >= 4)) for seed in range(70)]
)
def test_random(agrees, seed):
    model, data, options = random_case(seed)
    agrees(fit(model, data, **options))


GROWTH = """
i =~ 1*u11 + 1*u12 + 1*u13 + 1*u14
s =~ 0*u11 + 1*u12 + 2*u13 + 3*u14
u11 + u12 + u13 + u14 | t*t1
u12 ~*~ u12; u13 ~*~ u13; u14 ~*~ u14
s ~ 1
"""


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("mplus_ex3_14", "y1 + y2 ~ x1 + x2 + x3\nu1 ~ y1 + y2 + x2"),
        ("mplus_ex5_2", "f1 =~ u1 + u2 + u3\nf2 =~ u4 + u5 + u6"),
        ("mplus_ex5_3", "f1 =~ u1 + u2 + u3\nf2 =~ y4 + y5 + y6"),
        ("mplus_ex6_4", GROWTH),
    ],
)
def test_published(agrees, published, name, model):
    case, data = published(name)
    result = fit(model, data)
    table = cross_check(result)
    # Factors that barely correlate leave some modification indices all but unidentified.
    agrees(table[~table["quantity"].isin(["mi", "epc"])])
    # Mplus prints three decimals, and has n where lavaan has n − 1.
    ours = {spelling: at for at, row in enumerate(result.parameters) for spelling in row.spellings()}
    for parameter, (est, se) in case["estimates"].items():
        assert result.est[ours[parameter]] == pytest.approx(est, abs=0.0015), parameter
        assert result.se[ours[parameter]] == pytest.approx(se, abs=0.0006, rel=0.005), parameter
    measures = result.fit_measures()
    assert (result.n_params, measures["df"]) == (case["n_params"], case["fit"]["df"])
    assert measures["chisq_scaled"] == pytest.approx(case["fit"]["chisq"], rel=0.005)
