"""Two-level models against lavaan and Mplus."""

import numpy as np
import pandas as pd
import pytest

import latentia as lt
from latentia_r import cross_check, difference_against_lavaan

pytestmark = pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")


def pupils(seed=0, n_clusters=80, largest=12, gaps=()):
    """y1 to y5 and c are at both levels, x and v within, and w and z between."""
    rng = np.random.default_rng(seed)
    cluster = np.repeat(np.arange(n_clusters), rng.integers(1, largest + 1, n_clusters))
    lower, upper = rng.standard_t(9, (len(cluster), 9)), rng.normal(size=(n_clusters, 9))[cluster]
    x, w = 1 + lower[:, 5], upper[:, 5] - 1
    within, between = 0.5 * x + 0.3 * lower[:, 6] + lower[:, 7], 0.4 * w + 0.3 * upper[:, 6] + upper[:, 7]
    data = pd.DataFrame(
        {
            f"y{j + 1}": j
            + (1 - 0.1 * j) * within
            + (1 + 0.1 * j) * between
            + lower[:, j]
            + 0.9 * upper[:, j]
            for j in range(5)
        }
    )
    data = data.assign(x=x, w=w, c=lower[:, 6] + upper[:, 6], v=within + lower[:, 8], z=between + upper[:, 8])
    for name in gaps:
        draws = rng.random(n_clusters)[cluster] if name in ("w", "z") else rng.random(len(data))
        data.loc[draws < 0.12, name] = np.nan
    # lavaan's scores and expected information are right only where within covariates have a mean of 0.
    data["x"] -= data["x"].groupby(cluster % 2).transform("mean")
    return data.assign(school=cluster, kind=cluster % 2)


def levels(within, between):
    return f"level: 1\n{within}\nlevel: 2\n{between}\n"


ITEMS = "y1 + y2 + y3 + y4"
CFA = levels(f"fw =~ {ITEMS}", f"fb =~ {ITEMS}")
FULL = levels(f"fw =~ {ITEMS} + v\nfw ~ x", f"fb =~ {ITEMS}\nfb ~ w\nz ~ fb")
SHARED = "f =~ y1 + a*y2 + b*y3 + d*y4"
MODELS = {
    "cfa": CFA,
    "full": FULL,
    "regression": levels("y1 ~ x", "y1 ~ w"),
    "covariate at both levels": levels(f"fw =~ {ITEMS}\nfw ~ x + c", f"fb =~ {ITEMS}\nfb ~ w + c"),
    "equal loadings": levels(f"{SHARED}\nf ~~ vw*f", f"{SHARED}\nf ~~ vb*f\nshare := vb/(vb + vw)"),
    "mediation": levels("y2 ~ a*y1\ny3 ~ b*y2", "y2 ~ d*y1 + w\ny3 ~ e*y2\nab := a*b\nde := d*e"),
}
OPTIONS = [
    (CFA, {"estimator": "MLR"}),
    (CFA, {"information": "expected"}),
    (CFA, {"group": "kind", "group_equal": ["loadings", "intercepts"]}),
    *(
        pytest.param(FULL, options, marks=pytest.mark.full)
        for options in [{"estimator": "MLR"}, {"estimator": "MLF"}, {"fixed_x": False}, {"std_lv": True}]
    ),
]


@pytest.mark.parametrize("name", MODELS)
def test_models(agrees, name):
    agrees(lt.sem(MODELS[name], pupils(), cluster="school"))


@pytest.mark.parametrize(
    ("model", "options"), OPTIONS, ids=lambda value: str(value) * isinstance(value, dict)
)
def test_options(agrees, model, options):
    agrees(lt.sem(model, pupils(n_clusters=160 if "group" in options else 80), cluster="school", **options))


def test_free_groups_equal_separate_fits(agrees):
    """lavaan's robust errors and modification indices for groups differ from its own for each group alone."""
    data, options = pupils(n_clusters=120), {"cluster": "school", "estimator": "MLR"}
    joint = lt.sem(CFA, data, group="kind", **options)
    for kind, rows in data.groupby("kind"):
        alone = lt.sem(CFA, rows, **options)
        agrees(alone)
        for name, column in [("estimates", "se"), ("modification_indices", "mi")]:
            table, expected = getattr(joint, name)(), getattr(alone, name)()
            assert sorted(table[column][table["group"] == kind]) == pytest.approx(
                sorted(expected[column]), rel=1e-4, abs=1e-6
            )


@pytest.mark.parametrize("gaps", [[], ["y1"]], ids=str)
def test_robust_errors_with_a_covariate_at_both_levels(gaps):
    """The sandwich is built here from each cluster's joint normal density."""
    data = pupils(gaps=gaps)
    fit = lt.sem(levels("y1 ~ c\ny2 ~ y1", "y1 ~ c\ny2 ~ y1"), data, cluster="school", estimator="MLR")
    names, free = ["y1", "y2", "c"], fit.table.free_rows()

    def logliks(values):
        paths, spreads, means = np.zeros((2, 3, 3)), np.zeros((2, 3, 3)), np.zeros((2, 3))
        for row, value in zip(fit.parameters, values, strict=True):
            target = {"~": paths, "~~": spreads, "~1": means}[row.op]
            target[(row.level - 1, *(names.index(name) for name in (row.lhs, row.rhs) if name))] = value
        total = np.linalg.inv(np.eye(3) - paths)
        (within, between), mean = total @ spreads @ total.swapaxes(1, 2), total[1] @ means[1]
        for _, rows in data.groupby("school"):
            centred, size = (rows[names].to_numpy() - mean).ravel(), len(rows)
            seen = ~np.isnan(centred)
            cov = (np.kron(np.eye(size), within) + np.kron(np.ones((size, size)), between))[seen][:, seen]
            yield -0.5 * (np.linalg.slogdet(cov)[1] + centred[seen] @ np.linalg.solve(cov, centred[seen]))

    steps = 1e-5 * np.eye(len(fit.est))[free]
    scores = np.array(
        [np.subtract([*logliks(fit.est + step)], [*logliks(fit.est - step)]) / 2e-5 for step in steps]
    )
    bread = lt.sem(fit.recipe.syntax, data, cluster="school").vcov().to_numpy()
    assert fit.se[free] == pytest.approx(np.sqrt(np.diag(bread @ scores @ scores.T @ bread)), rel=1e-5)


@pytest.mark.full
def test_errors_with_gaps_and_a_covariate_at_both_levels():
    """lavaan's are up to 1% off the curvature of its own profile likelihood, which is the reference here."""
    data = pupils(24, 60, 7, ["y1", "y2"])
    model = levels("fw =~ y1 + y2 + y3\nfw ~ {}c", "fb =~ y1 + y2 + y3\nfb ~ w + c")
    fit = lt.sem(model.format(""), data, cluster="school")
    slope, se = fit.est[3], fit.se[3]
    moved = [
        lt.sem(model.format(f"{slope + step * se:.12f}*"), data, cluster="school") for step in (0.2, -0.2)
    ]
    top, *sides = (cross_check(each).query("quantity == 'loglik'")["r"].iloc[0] for each in (fit, *moved))
    assert 0.2 * se / np.sqrt(2 * top - sum(sides)) == pytest.approx(se, rel=1e-3)


def test_indices_with_gaps_predict_the_fall_in_chisq():
    data = pupils(n_clusters=1500, gaps=["y1", "y3", "v", "z"])
    data["v"] += 0.1 * (data["y3"] - data["y3"].groupby(data["school"]).transform("mean")).fillna(0)
    fit, freed = (
        lt.sem(FULL.replace("fw ~ x", "fw ~ x" + extra), data, cluster="school")
        for extra in ("", "\ny3 ~~ v")
    )
    assert fit.modification_indices()["mi"][0] == pytest.approx(2 * (freed.loglik - fit.loglik), rel=0.08)


def test_a_constraint_equals_shared_labels():
    """lavaan's optimizer for constraints stops about 0.004 standard errors short."""
    models = [levels("fw =~ y1 + a*y2 + y3", f"fb =~ y1 + {label}*y2 + y3") for label in "ab"]
    tied, constrained = (
        lt.sem(model, pupils(), cluster="school") for model in (models[0], models[1] + "a/b == 1")
    )
    assert [*constrained.est, *constrained.se] == pytest.approx([*tied.est, *tied.se], abs=1e-5)


@pytest.mark.parametrize(
    "options",
    [{}, pytest.param({"estimator": "MLR"}, marks=pytest.mark.full), {"missing": "listwise"}],
    ids=str,
)
def test_gaps(agrees, options):
    agrees(
        lt.sem(
            FULL, pupils(n_clusters=60, largest=8, gaps=["y1", "y3", "v", "z"]), cluster="school", **options
        )
    )


@pytest.mark.parametrize("estimator", ["ML", "MLR"])
def test_difference(agrees, estimator):
    models = (CFA, levels(SHARED.replace("f", "fw"), SHARED.replace("f", "fb")))
    agrees(
        difference_against_lavaan(
            *(lt.cfa(model, pupils(), cluster="school", estimator=estimator) for model in models)
        )
    )


def random_case(seed):
    rng = np.random.default_rng([7, seed])

    def some(choices, chance=0.5):
        return [choice for choice in choices if rng.random() < chance]

    items, tied = [f"y{j}" for j in range(1, rng.integers(4, 6))], rng.random() < 0.3
    loadings = " + ".join(f"l{item}*{item}" if tied and item != "y1" else item for item in items)
    both = some(["c"], 0.3)
    within = [f"fw =~ {loadings}", *(f"fw ~ {name}" for name in some(["x"]) + both), *some(["v ~ fw"])]
    between = [f"fb =~ {loadings}", *(f"fb ~ {name}" for name in some(["w"]) + both), *some(["z ~ fb"])]
    within += some(["y1 ~~ y2"], 0.3 * (len(items) > 3))
    options = [
        {"estimator": "MLR"},
        {"fixed_x": False},
        {"std_lv": not tied},
        {"group": "kind", "group_equal": "loadings"},
    ]
    options = {name: value for option in some(options, 0.35) for name, value in option.items()}
    # These keep clear of the differences that docs/two-level.md lists.
    if "group" in options:
        within, between, options["std_lv"] = within[:1], between[:1], False
        options.pop("estimator", None)
    if "estimator" in options and "fw ~ x" in within:
        options.pop("fixed_x", None)
    gaps = some(["y1", "y2", "y3", "v", "z"]) if rng.random() < 0.4 else []
    gaps = [] if both else gaps
    data = pupils(seed, rng.integers(50, 80) * (1 + ("group" in options)), rng.integers(5, 10), gaps)
    return lt.sem(levels("\n".join(within), "\n".join(between)), data, cluster="school", **options)


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(2, 30))]
)
def test_random(agrees, seed):
    agrees(random_case(seed))


PUBLISHED = {
    "mplus_ex9_1a": levels("y ~ x", "y ~ w + xm"),
    "mplus_ex9_6": levels(
        f"fw =~ {ITEMS}\nfw ~ x1 + x2",
        f"fb =~ {ITEMS}\nfb ~ w\n" + "\n".join(f"y{j} ~~ 0*y{j}" for j in range(1, 5)),
    ),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_published(published, name):
    case, data = published(name)
    if "x" in data:
        data["x"] -= data["x"].mean()
    fit = lt.sem(PUBLISHED[name], data, cluster="clus", estimator="MLR")
    ours = {
        f"{['within', 'between'][row.level - 1]}:{row.lhs}{row.op}{row.rhs}": [row.est, row.se]
        for row in fit.estimates().itertuples()
    }
    # Mplus prints three decimals, and its EM stops within about 0.001 of the maximum.
    for parameter, expected in case["estimates"].items():
        assert ours[parameter] == pytest.approx(expected, abs=1.5e-3), parameter
    measures, theirs = fit.fit_measures(), case["fit"]
    assert (fit.loglik, fit.n_params, measures["df"]) == (
        pytest.approx(case["loglik"], abs=1e-3),
        case["n_params"],
        theirs["df"],
    )
    for measure in ("aic", "bic", "sabic", "cfi", "rmsea", "srmr_within", "srmr_between"):
        assert measures[measure] == pytest.approx(theirs[measure], abs=2e-3), measure
    assert measures["scaling_factor_h0"] == pytest.approx(theirs["h0_scaling"], rel=1e-3)
    # Where the unrestricted between matrix is singular, EM stops short of the maximum.
    assert -1e-3 < measures["unrestricted_logl"] - theirs["loglik_h1"] < (0.1 if fit.on_boundary else 1e-3)
