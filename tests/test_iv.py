"""Instrumental variables against their textbook formulas, and the coverage of their intervals."""

import numpy as np
import pytest
from regression_data import endogenous

import latentia as lt

DATA = endogenous()
FORMULA = "y ~ x + w | z1 + z2 + w"
X, Z = (np.column_stack([np.ones(300), DATA[names]]) for names in (["x", "w"], ["z1", "z2", "w"]))
Y = DATA["y"].to_numpy()


def left(terms, values):
    return values - terms @ np.linalg.lstsq(terms, values, rcond=None)[0]


@pytest.mark.parametrize("method", ["2sls", "liml"])
def test_the_k_class_estimator(method):
    both = DATA[["y", "x"]].to_numpy()
    ratio = np.linalg.solve(both.T @ left(Z, both), both.T @ left(X[:, [0, 2]], both))
    kappa = np.linalg.eigvals(ratio).min() if method == "liml" else 1
    blend = X - kappa * left(Z, X)
    bread = np.linalg.inv(blend.T @ X)
    residuals = Y - X @ bread @ blend.T @ Y
    fit, robust = (lt.iv(FORMULA, DATA, method=method, se=se) for se in (None, "robust"))
    assert fit.loglik is None
    assert [*fit.est, fit.fit_measures()["kappa"]] == pytest.approx([*bread @ blend.T @ Y, kappa])
    assert fit.vcov().to_numpy() == pytest.approx(bread * (residuals @ residuals) / 297)
    assert robust.vcov().to_numpy() == pytest.approx(bread @ (blend.T * residuals**2) @ blend @ bread)
    assert fit.residuals()["y"].to_numpy() == pytest.approx(residuals)
    assert fit.predict(DATA[["x", "w"]])["y"].to_numpy() == pytest.approx(Y - residuals)


def test_hansens_statistic_is_the_criterion_of_two_step_gmm():
    fit = lt.iv(FORMULA, DATA, se="robust")
    weight = np.linalg.inv((Z.T * fit.residuals()["y"].to_numpy() ** 2) @ Z)
    moments = Z.T @ (Y - X @ np.linalg.solve(X.T @ Z @ weight @ Z.T @ X, X.T @ Z @ weight @ Z.T @ Y))
    assert fit.fit_measures()["hansen_j"] == pytest.approx(moments @ weight @ moments)


def test_the_conditional_first_stage():
    fit = lt.iv("y ~ x + x2 | z1 + z2 + z3", DATA)
    residuals = lt.iv("x ~ x2 | z1 + z2 + z3", DATA).residuals()["x"].to_numpy()
    rest = left(np.column_stack([np.ones(300), DATA[["z1", "z2", "z3"]]]), residuals)
    expected = (residuals @ residuals / (rest @ rest) - 1) * 296 / 2
    assert fit.diagnostics().set_index("test")["statistic"]["Conditional first stage: x"] == pytest.approx(
        expected
    )
    with pytest.raises(lt.ModelError, match="one endogenous"):
        fit.anderson_rubin()


@pytest.mark.parametrize("options", [{}, {"se": "HC1"}, {"cluster": "site", "weights": "precision"}])
def test_the_anderson_rubin_set_inverts_its_test(options):
    data = DATA.assign(x=1e6 + 1000 * DATA["x"])
    [ends] = lt.iv(FORMULA, data, **options).anderson_rubin(0.9).to_numpy()
    for end in ends:
        shifted = lt.iv(FORMULA, data.assign(y=data["y"] - end * data["x"]), **options)
        assert shifted.diagnostics()["pvalue"].iloc[-1] == pytest.approx(0.1, rel=1e-5)


@pytest.mark.filterwarnings("ignore:the instruments are weak")
def test_with_weak_instruments_only_anderson_rubin_covers():
    covers, unbounded = [], 0
    for seed in range(200):
        fit = lt.iv(FORMULA, endogenous(100, seed, strength=0.03))
        pieces, own = fit.anderson_rubin(), fit.estimates().iloc[1]
        covers.append(
            [
                ((pieces["ci_lower"] < 1) & (pieces["ci_upper"] > 1)).any(),
                own["ci_lower"] < 1 < own["ci_upper"],
            ]
        )
        unbounded += np.isinf(pieces.to_numpy()).any()
    robust, wald = np.mean(covers, axis=0)
    assert robust == pytest.approx(0.95, abs=0.04)
    assert wald < 0.8
    assert unbounded > 150
    assert "weak" in fit.warnings[0]


def test_frequencies_are_repeated_rows_and_the_bootstrap_is_near_the_sandwich():
    counted = DATA.assign(n=DATA["site"] % 3 + 1)
    short = lt.iv(FORMULA, counted, frequency="n", se="HC1", method="liml")
    long = lt.iv(FORMULA, counted.loc[counted.index.repeat(counted["n"])], se="HC1", estimator="LIML")
    assert short.se == pytest.approx(long.se)
    assert short.diagnostics()["pvalue"].to_numpy() == pytest.approx(long.diagnostics()["pvalue"].to_numpy())
    assert lt.iv(FORMULA, DATA, se="bootstrap").se == pytest.approx(
        lt.iv(FORMULA, DATA, se="robust").se, rel=0.1
    )


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + w", {}, "no instruments"),
        ("y ~ x + w | z1", {}, "too few instruments: 'x' and 'w'"),
        ("y ~ x | x + z1", {}, "none is endogenous"),
        ("y ~ x | y", {}, "cannot also be"),
        ("y ~ x | z1 + I(2 * z1)", {}, "collinear"),
        ("y ~ x | I(2 * x)", {}, "reproduce 'x' exactly"),
        ("y ~ x | unrelated", {}, "do not identify"),
        ("y ~ x + (1 | site) | z1", {}, "random effect"),
        (FORMULA, {"se": "HC3"}, "instruments"),
        (FORMULA, {"n_starts": 3}, "does not apply"),
        (FORMULA, {"estimator": "bayes"}, "has no estimator='bayes'"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(lt.LatentiaError, match=message):
        lt.iv(formula, DATA.assign(unrelated=left(X[:, :2], DATA["z3"].to_numpy())), **options)


#: The values below are those of linearmodels 7.1 (IVLIML, IVGMM) and ivmodels 0.10.0, for these data.
THREE = "y ~ x + w | z1 + z2 + z3 + w"


def test_liml_agrees_with_linearmodels():
    fit, robust = (lt.iv(THREE, DATA, method="liml", se=se) for se in (None, "robust"))
    assert fit.fit_measures()["kappa"] - 1 == pytest.approx(2.80519911868e-5)
    assert fit.est == pytest.approx([1.878660673, 1.0112078891, -1.1242132089], rel=1e-9)
    # With cov_type="unadjusted" and debiased=True; then with cov_type="robust".
    assert fit.se == pytest.approx([0.067075977, 0.0780737856, 0.1049438038], rel=1e-8)
    assert robust.se == pytest.approx([0.0680973419, 0.0828160381, 0.1104315907], rel=1e-5)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"se": "robust"}, 0.00917486951513728),
        ({"se": "robust", "weights": "precision"}, 0.46697459619934323),
        # With weight_type="clustered", which lacks our factor of G / (G − 1) on the variance.
        ({"cluster": "site"}, 0.00841817985008999 * 39 / 40),
    ],
)
def test_hansens_statistic_agrees_with_linearmodels(options, expected):
    assert lt.iv(THREE, DATA, **options).fit_measures()["hansen_j"] == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(
    ("formula", "ends", "test"),
    [
        (THREE, [0.741583170, 1.200194800], [15.294686326671474, 2.823937528262377e-9]),
        ("y ~ x + w | z3 + w", [-np.inf, np.inf], [0.14223531381410973, 0.7063381771279522]),
    ],
)
@pytest.mark.filterwarnings("ignore:the instruments are weak")
def test_anderson_rubin_agrees_with_ivmodels(formula, ends, test):
    """With critical_values="f"."""
    fit = lt.iv(formula, DATA)
    assert fit.anderson_rubin().to_numpy().ravel() == pytest.approx(ends, rel=1e-8)
    assert fit.diagnostics()[["statistic", "pvalue"]].iloc[-1].tolist() == pytest.approx(
        test, rel=1e-6, abs=0
    )
