"""Item response models against mirt, and the general model against published fits."""

import numpy as np
import pandas as pd
import pytest

import latentia as lt


def answers(n, slopes, n_levels, correlation=0.0, guess=0.0, gaps=0.05):
    """`slopes` is items × factors."""
    random, (n_items, n_factors) = np.random.default_rng(4), slopes.shape
    shared = np.sqrt(correlation) * random.standard_normal((n, 1))
    ability = shared + np.sqrt(1 - correlation) * random.standard_normal((n, n_factors))
    response = ability @ slopes.T - random.uniform(-0.6, 1.2, n_items) + random.logistic(size=(n, n_items))
    values = np.searchsorted(np.linspace(-3, 3, n_levels + 1)[1:-1], response).astype(float)
    values[random.random(values.shape) < guess] = 1
    values[random.random(values.shape) < gaps] = np.nan
    return pd.DataFrame(values, columns=[f"u{j + 1}" for j in range(n_items)])


def blocks(n_factors, n_each):
    lines = [
        f"f{k} =~ " + " + ".join(f"u{k * n_each + j + 1}" for j in range(n_each)) for k in range(n_factors)
    ]
    return np.kron(np.eye(n_factors), np.linspace(1.1, 1.8, n_each)[:, None]), "\n".join(lines)


ONE = np.linspace(1.0, 2.2, 6)[:, None]
full = pytest.mark.full


@pytest.mark.parametrize(
    ("itemtype", "n_levels"),
    [("2PL", 2), ("graded", 4)]
    + [
        pytest.param(*case, marks=full)
        for case in [("Rasch", 2), ("1PL", 2), ("pcm", 3), ("gpcm", 4), ("nominal", 3)]
    ],
)
def test_each_item_type(agrees, itemtype, n_levels):
    agrees(lt.irt(answers(600, ONE, n_levels), itemtype))


@full
def test_guessing(agrees):
    data = answers(5000, np.linspace(1.8, 2.8, 8)[:, None], 2, guess=0.2, gaps=0)
    agrees(lt.irt(data, "3PL", guessing={"u1": 0.2, "u2": 0.2}))


@full
def test_item_types_mixed_with_fixed_and_equal_parameters(agrees):
    data = answers(800, ONE, 3)
    data[["u1", "u2", "u3"]] = data[["u1", "u2", "u3"]].clip(upper=1)
    model = "f =~ a*u1 + a*u2 + 1.5*u3 + u4 + u5 + u6"
    agrees(lt.irt(data, ["2PL", "2PL", "2PL", "graded", "gpcm", "nominal"], model=model))


@full
def test_groups_with_anchors(agrees):
    data = answers(1200, ONE, 3, gaps=0)
    is_second = np.random.default_rng(0).random(1200) < 0.3 + data.sum(axis=1) / 30
    agrees(lt.irt(data.assign(g=is_second * 1), "graded", group="g", anchors=["u1", "u2", "u3"]))


@full
def test_correlated_factors(agrees):
    slopes, model = blocks(2, 4)
    agrees(lt.irt(answers(600, slopes, 2, 0.4), model=model))


@full
def test_a_bifactor_model(agrees):
    slopes, model = blocks(3, 4)
    general = "g =~ " + " + ".join(f"u{j + 1}" for j in range(12))
    model = f"{general}\n{model}\ng ~~ 0*f0 + 0*f1 + 0*f2\nf0 ~~ 0*f1 + 0*f2\nf1 ~~ 0*f2"
    agrees(lt.irt(answers(1500, np.hstack([np.full((12, 1), 1.3), slopes]), 2, gaps=0), model=model))


def test_the_published_two_parameter_model(published):
    """Its source used 15 nodes, which shows in the two steep items."""
    case, data = published("mplus_irt_2pl")
    fit = lt.cfa("factor =~ u1 + u2 + u3 + u4 + u5 + u6", data, family="ordinal", estimator="MLR")
    assert fit.n_params == case["n_params"]
    assert fit.loglik == pytest.approx(case["fit"]["loglik_recomputed"], abs=0.002)
    ours = {row.lhs + row.op + row.rhs: row for row in fit.estimates().itertuples()}
    for name, (est, se) in case["estimates"].items():
        is_steep = name in ("factor=~u5", "factor=~u6")
        assert (ours[name].est, ours[name].se) == pytest.approx((est, se), abs=0.025 if is_steep else 0.002)


def test_the_published_model_of_diet(published):
    """Its source used the Laplace approximation, and gives total effects on `chd`."""
    case, data = published("diet_mixed_types")
    model = """
        z =~ 1*fiber1 + 1*fiber2 + l*chd
        fiber1 ~~ v*fiber1; fiber2 ~~ v*fiber2
        z ~ a1*age + a2*bus + a3*age:bus
        chd ~ b1*age + b2*bus + b3*age:bus
        age_total := b1 + l*a1; bus_total := b2 + l*a2; both_total := b3 + l*a3
    """
    fit = lt.sem(model, data, family={"chd": "binomial"})
    assert (fit.n_params, fit.n_obs) == (case["n_params"], case["fit"]["n"])
    assert 0 < fit.loglik - case["fit"]["loglik_recomputed"] < 0.05
    ours = {row.label or row.lhs + row.op + row.rhs: row for row in fit.estimates().itertuples()}
    names = {
        "latent:1": "fiber1~1",
        "latent:age": "a1",
        "latent:bus": "a2",
        "latent:age:bus": "a3",
        "loading": "l",
    }
    names |= {"chd:1": "chd~1", "chd:age": "age_total", "chd:bus": "bus_total", "chd:age:bus": "both_total"}
    for theirs, name in names.items():
        est, se = case["estimates"][theirs]
        assert ours[name].est == pytest.approx(est, abs=0.15 * se)
        assert ours[name].se == pytest.approx(se, rel=0.03)
    assert ours["z~~z"].est == pytest.approx(case["estimates"]["latent_variance"][0], rel=0.002)
