"""Growth and factor mixtures against OpenMx, and against published fits from default starts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentia as lt
from latentia_r import session

SCRIPT = Path(__file__).with_name("growth_mixtures.R")
LINEAR = "i =~ 1*y0 + 1*y1 + 1*y2 + 1*y3\ns =~ 0*y0 + 1*y1 + 2*y2 + 3*y3\n"
PARALLEL = LINEAR + "j =~ 1*z0 + 1*z1 + 1*z2 + 1*z3\nt =~ 0*z0 + 1*z1 + 2*z2 + 3*z3\n"


def by_name(fit):
    table = fit.estimates()
    return table.set_index([table["latent_class"], table["lhs"] + table["op"] + table["rhs"]])


def curves(names):
    rng, columns = np.random.default_rng(3), {}
    rising = rng.random(400) < 0.35
    for name in names:
        level, slope = 3 * rising + rng.normal(size=400), rising + 0.4 * rng.normal(size=400)
        columns |= {
            f"{name}{t}": level + t * slope + rng.normal(size=400) * (0.6 + 0.3 * rising) for t in range(4)
        }
    data = pd.DataFrame(columns)
    return data.mask((rng.random(data.shape) < 0.1) & (data.columns != "y0"))


def in_openmx(fit, data, optimize):
    """The free rows, and OpenMx's fit from a standard error away, or its likelihood at the estimates."""
    table = fit.estimates().assign(name=[f"p{row.free}" * (row.free is not None) for row in fit.parameters])
    table = table.iloc[fit.layout.within].rename(columns={"latent_class": "class"})
    free = table[table["name"] != ""]
    theirs = session.call(
        SCRIPT,
        "fit_classes",
        data=data,
        table=table[["lhs", "op", "rhs", "class", "est", "name"]],
        sizes=fit.class_sizes.to_numpy(),
        start=(table["est"] + optimize * table["se"].fillna(0)).to_numpy(),
        optimize=optimize,
    )
    return free, theirs


@pytest.mark.full
@pytest.mark.parametrize(
    ("function", "model", "names", "varying"),
    [
        (lt.growth, LINEAR, "y", ["residuals", "lv_variances", "lv_covariances"]),
        (lt.growth, PARALLEL, "yz", None),
        (lt.cfa, "f =~ y0 + y1 + y2 + y3", "y", "lv_variances"),
    ],
    ids=["growth", "parallel", "factor"],
)
def test_continuous_classes(function, model, names, varying):
    data = curves(names)
    fit = function(model, data, n_classes=2, class_varying=varying)
    free, theirs = in_openmx(fit, data, optimize=True)
    assert fit.loglik == pytest.approx(theirs["loglik"][0], abs=1e-4)
    assert np.abs((free["est"] - theirs["est"]) / free["se"]).max() < 1e-3
    # OpenMx's come from a numerical Hessian, and differ by up to 0.3%. The core's tests check the exact one.
    np.testing.assert_allclose(free["se"], theirs["se"], rtol=5e-3)


@pytest.mark.full
def test_an_ordinal_factor_mixture():
    rng = np.random.default_rng(2)
    factor = 2.5 * (rng.random(600) < 0.4) + 0.7 * rng.normal(size=600)
    answers = np.digitize(np.outer(factor, [1, 0.9, 1.2]) + rng.normal(size=(600, 3)), [0, 1.3, 2.6])
    data = pd.DataFrame(answers, columns=["a", "b", "c"])
    fit = lt.cfa("f =~ a + b + c", data, n_classes=2, ordered=True, n_starts=10)
    # Its integrals take minutes to maximize.
    assert fit.loglik == pytest.approx(in_openmx(fit, data, optimize=False)[1]["loglik"][0], abs=0.01)


def test_lsay_gmm2(published):
    case, data = published("lsay_gmm2")
    waves = [f"sci{grade}" for grade in range(7, 13)]
    model = "".join(f"i =~ 1*{name}\ns =~ {time}*{name}\n" for time, name in enumerate(waves))
    fit = lt.growth(model, data, n_classes=2, class_varying=["residuals", "lv_covariances"], estimator="MLR")
    assert (fit.loglik, fit.n_params) == (pytest.approx(case["loglik"], abs=1e-3), case["n_params"])
    assert (fit.bic, fit.entropy) == pytest.approx((case["fit"]["bic"], case["fit"]["entropy"]), abs=1e-3)
    table = by_name(fit)
    for name, expected in case["estimates"].items():
        # Mplus has the smaller class first, and the last as the reference.
        side, _, own = name.replace("s~~i", "i~~s").replace("c#1", "class1:class").partition(":")
        assert table.loc[(3 - int(side[-1]), own), ["est", "se"]].tolist() == pytest.approx(
            expected, abs=2e-3
        )


def test_paquid_gmm2(published):
    case, data = published("paquid_gmm2")
    trend = "age65 + I(age65^2)"
    fit = lt.mixture(f"normMMSE ~ {trend}", data, 2, subject="ID", random=trend, common="CEP")
    assert (fit.loglik, fit.n_params) == (pytest.approx(case["loglik"], abs=1e-3), case["n_params"])
    assert (fit.bic, fit.entropy) == pytest.approx((case["fit"]["bic"], case["fit"]["entropy"]), abs=5e-3)
    table, theirs = fit.estimates(), case["estimates"]
    names = ["c#1~1", "class2:1", "class2:age65", "class2:age65^2", "CEP"]
    rows = [0, 1, 2, 4, 3] if table["rhs"][3] == "CEP" else range(5)
    for name, row in zip(names, rows, strict=True):
        assert table["est"][row] == pytest.approx(theirs[name][0], abs=0.005 * theirs[name][1])
        assert table["se"][row] == pytest.approx(theirs[name][1], rel=0.01)
    spreads = table.query("latent_class == 1 and op == '~~'")["est"].to_numpy()
    expected = [
        theirs["sigma"][0] ** 2,
        *(pair[0] for name, pair in theirs.items() if name.startswith("cov")),
    ]
    np.testing.assert_allclose(np.sort(spreads), np.sort(expected), rtol=2e-3)
