"""Factor and growth mixtures whose indicators are ordinal or counts."""

import numpy as np
import pytest
from growth_data import items, outcomes, value
from scipy import stats
from scipy.special import logsumexp

import latentia as lt

ORDINAL, COUNTS = "f =~ u1 + u2 + u3 + u4 + u5", "f =~ k1 + k2 + k3 + k4 + k5"


@pytest.fixture(scope="module")
def ordinal():
    data = items()
    data.loc[::7, "u2"] = np.nan
    return lt.cfa(ORDINAL, data, n_classes=2, ordered=True, class_varying="lv_variances", n_starts=6), data


def test_ordinal_classes_have_their_integral(ordinal):
    (fit, data), nodes, parts = ordinal, np.linspace(-7, 7, 141), []
    for k in (1, 2):
        factor = value(fit, "f~1", k) + value(fit, "f~~f", k) ** 0.5 * nodes
        logs = np.log(stats.norm.pdf(nodes) * 0.1 * fit.class_sizes.iloc[k - 1]) + np.zeros((len(data), 1))
        for name in ["u1", "u2", "u3", "u4", "u5"]:
            cuts = np.array([-np.inf, *(value(fit, f"{name}|t{t}", k) for t in (1, 2, 3)), np.inf])
            chances = np.diff(stats.norm.cdf(cuts[:, None] - value(fit, f"f=~{name}", k) * factor), axis=0)
            logs += np.log(np.vstack([chances, np.ones(141)]) + 1e-300)[data[name].fillna(4).astype(int)]
        parts.append(logs)
    assert fit.converged
    assert fit.loglik == pytest.approx(logsumexp(parts, axis=(0, 2)).sum(), abs=2e-3)
    posterior = np.exp(parts[1] - logsumexp(parts[1], axis=1, keepdims=True))
    np.testing.assert_allclose(fit.factor_scores(latent_class=2)["f"], posterior @ factor, atol=2e-3)
    assert value(fit, "f~1") == 0
    assert value(fit, "f~1", 2) == pytest.approx(3, abs=3 * value(fit, "f~1", 2, "se"))


def test_the_first_class_gives_the_origin_in_any_order(ordinal):
    fit, data = ordinal
    turned = fit.reorder([2, 1])
    assert value(turned, "f~1", 2) == pytest.approx(-value(fit, "f~1", 2))
    assert value(turned, "f~1", 2, "se") == pytest.approx(value(fit, "f~1", 2, "se"), rel=1e-3)
    np.testing.assert_allclose(turned.predict(data[::-1]).to_numpy()[::-1, ::-1], fit.predict(), atol=1e-4)


@pytest.mark.parametrize(
    ("model", "options"),
    [(ORDINAL, {"family": "ordinal", "std_lv": True}), (COUNTS + "\nf ~ u1", {"family": "poisson"})],
)
def test_one_class_is_no_classes(model, options):
    one, plain = (
        lt.cfa(model, items(200), n_classes=1, n_starts=1, **options),
        lt.cfa(model, items(200), **options),
    )
    assert (one.loglik, one.n_params) == (pytest.approx(plain.loglik, abs=3e-3), plain.n_params)
    columns = ["est", "se", "std_lv"] + ["std_all"] * (model == ORDINAL)
    np.testing.assert_allclose(
        one.estimates(True)[columns][:-1], plain.estimates(True)[columns], rtol=3e-3, atol=2e-3
    )


def test_wide_and_long_counts_agree():
    data = outcomes(120, spread=0.4)
    waves = data.pivot(index="id", columns="time", values="count").set_axis(list("abcde"), axis=1)
    model = "i =~ 1*a + 1*b + 1*c + 1*d + 1*e\ns =~ 0*a + 1*b + 2*c + 3*d + 4*e\ns ~~ 0*s + 0*i"
    first = lt.growth(model, waves, n_classes=2, family="poisson", n_starts=3)
    second = lt.mixture("count ~ time", data, 2, family="poisson", subject="id", random="1", n_starts=3)
    assert first.loglik == pytest.approx(second.loglik, abs=3e-3)
    for column in ("est", "se"):
        assert value(first, "s~1", 2, column) == pytest.approx(
            value(second, "count~time", 2, column), rel=2e-3
        )
    assert first.plot().axes[0].get_ylabel() == "Mean of the linear predictor"


def test_without_factors_it_is_a_latent_class_model():
    data, names = items(300), ["u1", "u2", "u3", "u4"]
    fit = lt.sem("\n".join(f"{name} | t1" for name in names), data[names] > 1, n_classes=2, n_starts=3)
    assert fit.loglik == pytest.approx(lt.lca(data[names] > 1, 2).loglik, abs=1e-6)


def test_simulated_rows_return_the_estimates(ordinal):
    fit = ordinal[0]
    again = lt.cfa(
        ORDINAL, fit.simulate(800), n_classes=2, ordered=True, class_varying="lv_variances", n_starts=2
    )
    assert (np.abs(again.est - fit.est) <= 4.5 * again.se + 1e-9).all()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("f ~~ v*f\nv > 1", {}, "no bounds or constraints"),
        ("f ~~ c(0, NA)*f", {}, "0 only in all classes"),
        ("k1 ~ u1", {}, "also be a predictor"),
        ("", {"parameterization": "delta"}, "theta"),
    ],
)
def test_what_cannot_be_honoured_is_refused(model, options, message):
    with pytest.raises(lt.ModelError, match=message):
        lt.cfa(f"{ORDINAL}\n{model}", items(100), n_classes=2, family="ordinal", **options)
