"""Item response models, against a plain sum over a fine grid and against their own equivalents."""

import numpy as np
import pandas as pd
import pytest
from latent_data import answers, simple_structure, two_groups
from scipy.special import expit, logsumexp, ndtr, softmax

import latentia as lt
from latentia.models.irt import refit

THETA = np.linspace(-9, 9, 601)


def plain_posteriors(fit, data, itemtype, link=expit):
    """Each row's log weights on the grid, from `item_parameters` and the textbook formulas."""
    variance = fit.estimates().query("op == '~~'")["est"].item()
    theta, logs = THETA * np.sqrt(variance), -(THETA**2) / 2 - logsumexp(-(THETA**2) / 2)
    for name, item in fit.item_parameters().iterrows():
        intercepts, slopes = (
            item.filter(like="intercept").to_numpy()[:, None],
            item.filter(like="slope").to_numpy()[:, None],
        )
        if itemtype in ("pcm", "gpcm", "nominal"):
            slopes = slopes if itemtype == "nominal" else slopes * np.arange(1, len(intercepts) + 1)[:, None]
            chances = softmax(np.vstack([0 * theta, slopes * theta + intercepts]), axis=0)
        else:
            above = item["guessing"] + (1 - item["guessing"]) * link(slopes * theta + intercepts)
            chances = -np.diff(np.vstack([1 + 0 * theta, above, 0 * theta]), axis=0)
        table = np.log(np.vstack([chances.clip(1e-300), 1 + 0 * theta]))
        logs = logs + table[data[name].fillna(-1).astype(int)]
    return theta, logs


@pytest.mark.parametrize(
    ("itemtype", "n_levels", "link"),
    [(name, 2, "logit") for name in ("Rasch", "1PL", "2PL", "3PL")]
    + [(name, 4, "logit") for name in ("graded", "pcm", "gpcm", "nominal")]
    + [("graded", 3, "probit"), ("3PL", 2, "probit")],
)
def test_the_likelihood_and_scores_are_those_of_the_formulas(itemtype, n_levels, link):
    data = answers(n_levels=n_levels, gaps=0.1)
    fit = lt.irt(data, itemtype, link=link, **({"guessing_prior": (5, 17)} if itemtype == "3PL" else {}))
    theta, logs = plain_posteriors(fit, data, itemtype, expit if link == "logit" else ndtr)
    assert fit.converged
    assert fit.loglik == pytest.approx(logsumexp(logs, axis=1).sum(), abs=1e-3)
    mean = softmax(logs, axis=1) @ theta
    expected = np.c_[mean, np.sqrt(softmax(logs, axis=1) @ theta**2 - mean**2)]
    np.testing.assert_allclose(fit.predict(se=True), expected, atol=1e-4)
    np.testing.assert_allclose(fit.predict(data[:1], se=True), expected[:1], atol=1e-4)


def test_the_two_forms_agree_and_have_the_errors_of_a_defined_parameter():
    fit = lt.irt(answers(), model="f =~ a*u1 + u2 + u3 + u4 + u5 + u6\nu1 | t*t1\nb := t/a")
    items, defined = fit.item_parameters(se=True), fit.estimates().iloc[-1]
    np.testing.assert_allclose(items["difficulty"], -items["intercept"] / items["slope"])
    assert items.loc["u1", ["difficulty", "difficulty_se"]].tolist() == pytest.approx(
        [defined["est"], defined["se"]]
    )


def test_items_that_differ_by_a_space_are_not_mistaken_for_each_other():
    with pytest.raises(lt.ModelError, match="differ only by spaces"):
        lt.irt(two_groups().rename(columns={"u5": "u 2"}), group="g", anchors=["u1", "u2", "u3"])


def test_anchors_link_the_groups():
    data = two_groups()
    fit = lt.irt(data, group="g", anchors=["u1", "u2", "u3"])
    first, second = (part.drop(columns="group") for _, part in fit.item_parameters().groupby("group"))
    assert (first == second).all(axis=1).tolist() == [True] * 3 + [False] * 3
    assert fit.estimates().query("op == '~1'")["est"].tolist()[1] > 0.5
    assert refit(fit, anchors=list(data.columns[:6])).loglik == pytest.approx(
        lt.irt(data, group="g").loglik, abs=1e-3
    )
    data = answers(900).assign(g=np.arange(900) % 2)
    apart = sum(lt.irt(part.drop(columns="g")).loglik for _, part in data.groupby("g"))
    assert lt.irt(data, group="g", anchors=[]).loglik == pytest.approx(apart, abs=1e-3)
    rasch, equal = (lt.irt(data, itemtype, group="g", anchors=[]) for itemtype in ("Rasch", "1PL"))
    assert (equal.n_params, equal.loglik) == (rasch.n_params, pytest.approx(rasch.loglik, abs=1e-3))


def test_threads_row_order_codes_and_counts_change_nothing():
    data = answers(3000, n_items=12)
    fit = lt.irt(data, n_jobs=1)
    np.testing.assert_array_equal(fit.se, lt.irt(data, n_jobs=3).se)
    counted = data.value_counts().reset_index()
    for other in (lt.irt(data[::-1] * 2 + 1), lt.irt(counted, frequency="count")):
        np.testing.assert_allclose([other.est, other.se], [fit.est, fit.se], atol=1e-4)


def test_simulated_answers_give_back_the_parameters():
    fit = lt.irt(answers(n_levels=3), "gpcm")
    again = lt.irt(fit.simulate(20_000), "gpcm")
    assert (np.abs(again.est - fit.est) <= 4 * again.se).all()


@pytest.mark.parametrize("rotation", ["geomin", "varimax"])
def test_a_rotation_keeps_the_likelihood(rotation):
    data = answers(800, 4, 3, n_factors=2)
    fit = lt.irt(data, n_factors=2, rotation=rotation)
    fixed = "a =~ u1 + u2 + u3 + u4 + u5 + u6 + u7 + u8\nb =~ u1 + u2 + u3 + u5 + u6 + u7 + u8\na ~~ 0*b"
    echelon = lt.irt(data, model=fixed)
    assert (fit.loglik, fit.n_params) == pytest.approx((echelon.loglik, echelon.n_params), abs=2e-3)
    assert fit.loadings.abs().idxmax(axis=1).tolist() == ["f1"] * 4 + ["f2"] * 4
    thresholds = [each.estimates().query("op == '|'")[["est", "se"]] for each in (fit, echelon)]
    np.testing.assert_allclose(*thresholds, atol=1e-3)


def test_numbers_of_factors_are_compared():
    assert len(lt.irt(answers(800, 4, 3, n_factors=2), n_factors=[1, 2]).best().loadings.columns) == 2


def test_five_factors_report_their_monte_carlo_error():
    """With the correlations of a second-order model fixed, the grid gives the exact value."""
    data, model = answers(150, 3, 3, n_factors=5), simple_structure(5, 3).replace("u", "1.4*u")
    pairs = [f"f{a} ~~ 0.4*f{b}" for a in range(1, 6) for b in range(a + 1, 6)]
    higher = [
        "g =~ " + " + ".join(f"sqrt(0.4)*f{k}" for k in range(1, 6)),
        *(f"f{k} ~~ 0.6*f{k}" for k in range(1, 6)),
    ]
    random, exact = (lt.irt(data, model="\n".join([model, *lines])) for lines in (pairs, higher))
    assert (random.integration.method, exact.integration[:2]) == ("monte_carlo", ("grid", 2))
    assert abs(random.loglik - exact.loglik) < 3.5 * random.integration.error < 0.35


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda data: data.assign(u7=data["u6"]), {}, "'f1=~u6' and 'f1=~u7' is so steep"),
        (lambda data: data[["u1", "u2"]], {}, "not identified"),
        (lambda data: data, {"model": "f =~ u1 + u2 + u3 + u4\nf ~~ NA*f"}, "not identified.*f~~f"),
        (lambda data: data, {"model": "a =~ u1 + u3 + u5\nb =~ u2 + u4 + u6"}, "almost perfectly correlated"),
        (lambda data: data, {"max_iter": 2}, "did not converge in 2"),
    ],
)
def test_trouble_is_named(change, options, message):
    with pytest.warns(lt.LatentiaWarning) as raised:
        fit = lt.irt(change(answers(500)), **options)
    assert pd.Series([str(warning.message) for warning in raised]).str.contains(message).any()
    assert np.isfinite(fit.predict()).all(axis=None)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"u2": 1}, {}, "'u2' is constant"),
        ({"u2": np.arange(400) % 3}, {"itemtype": "2PL"}, "'u2' has 3"),
        ({"u2": np.arange(400) % 3}, {"itemtype": "gpcm", "link": "probit"}, "no probit form"),
        ({"id": np.arange(400)}, {}, "'id' has 400 different values"),
        ({}, {"itemtype": "4PL"}, "not supported"),
        ({}, {"anchors": ["u1"]}, "anchors needs group"),
        ({}, {"guessing": 0.2}, "3PL"),
        ({}, {"rotation": "varimax"}, "needs exploratory"),
        ({}, {"n_factors": 20}, "WLSMV"),
        ({}, {"model": "f =~ u1 + u2 + u3\nu1 ~~ u2"}, "Let a factor stand for it"),
        (
            {"g": np.arange(400) % 2, "u2": np.arange(400) % 4 // 3},
            {"group": "g", "anchors": ["u1"]},
            "never holds 1",
        ),
    ],
)
def test_bad_input_is_refused(change, options, message):
    with pytest.raises(lt.LatentiaError, match=message):
        lt.irt(answers().assign(**change), **options)


def test_too_many_dimensions_are_refused_at_once():
    with pytest.raises(lt.ModelError, match=r"16 dimensions.*WLSMV"):
        lt.irt(answers(300, 3, n_factors=16), model=simple_structure(16, 3))


def test_both_kernels_give_the_same_covariance():
    """With this many rows, the grid compresses each posterior."""
    data = answers(700, n_items=24)
    whole = lt.irt(data, model=(model := "f =~ " + " + ".join(data.columns)))
    # A covariate without an effect takes the same model to nodes around each row's mode.
    plain = lt.irt(data.assign(x=np.arange(700)), model=model + "\nf ~ 0*x")
    assert (whole.integration.method, plain.integration.method) == ("grid", "adaptive")
    errors = np.sqrt(np.diag(plain.vcov()))
    assert (np.abs(whole.vcov() - plain.vcov()) < 1e-3 * np.outer(errors, errors)).all(axis=None)


@pytest.mark.parametrize("n_booklets", [1, 2])
def test_many_rows_reach_the_maximum_of_their_counted_patterns(n_booklets):
    rng = np.random.default_rng(4)
    scores = rng.normal(size=(9000, 1)) * np.linspace(0.8, 2, 7) + rng.logistic(size=(9000, 7))
    data = pd.DataFrame(scores > np.linspace(-1, 1, 7), columns=list("abcdefg")).astype(int)
    if n_booklets == 2:
        data = data.astype(float)
        data.iloc[::2, 0] = data.iloc[1::2, 1] = np.nan
    counted = lt.irt(data.value_counts(dropna=False).reset_index(), itemtype="2PL", frequency="count")
    fit = lt.irt(data, itemtype="2PL")
    assert fit.converged
    assert fit.loglik == pytest.approx(counted.loglik, abs=1e-3)
    np.testing.assert_allclose(fit.estimates()["est"], counted.estimates()["est"], atol=1e-3)
