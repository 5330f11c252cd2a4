"""What `lt.lca` accepts and refuses, and how its results are shown."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest

import latentia as lt

ITEMS = ["a", "b", "c", "d", "e"]


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    answers = rng.random((300, 5)) < rng.choice([0.15, 0.85], (300, 1))
    frame = pd.DataFrame(answers.astype(float), columns=ITEMS, index=[f"r{i}" for i in range(300)])
    return frame.assign(
        **{"x": rng.normal(size=300), "my age": rng.uniform(20, 60, 300), "g": rng.choice(list("uvw"), 300)}
    )


def test_unusable_rows_are_counted_and_keep_their_place(data):
    data.loc["r0", ITEMS] = data.loc["r1", "x"] = data.loc["r2", "a"] = np.nan
    fit = lt.lca(data, 2, items=ITEMS, membership="~ x")
    assert (fit.n_obs, fit.rows.dropped) == (298, {"a missing covariate": 1, "no answer to any item": 1})
    assert fit.predict().isna().any(axis=1).tolist() == [True, True] + [False] * 298
    pd.testing.assert_frame_equal(fit.predict(), fit.predict(data))
    assert fit.predict(data[:2], se=True).isna().all(axis=None)


def test_new_rows_keep_the_fitted_coding(data):
    fit = lt.lca(data, 2, membership="g * x + log(`my age`) + I(x^2)")
    names = fit.estimates().query("op == '~'")["rhs"].tolist()
    assert names == ["gv", "gw", "x", "log(my age)", "I(x^2)", "gv:x", "gw:x"]
    assert "reference level of g is 'u'" in fit.summary()
    rows = data.query("g == 'w'")[:1]
    pd.testing.assert_frame_equal(
        pickle.loads(pickle.dumps(fit)).predict(rows), fit.predict().loc[rows.index]
    )
    for column, value in [("g", "z"), ("a", 2)]:
        with pytest.raises(lt.DataError, match="has not seen"):
            fit.predict(rows.assign(**{column: value}))


def test_polars_codes_and_values_from_r(data):
    data.loc["r3", "a"] = np.nan
    expected = lt.lca(data, 2, items=ITEMS, membership="g + x").est
    coded = pl.from_pandas(data.fillna(-99))
    np.testing.assert_array_equal(
        lt.lca(coded, 2.0, items=ITEMS, membership="g + x", na_values=-99).est, expected
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_start": 3}, "Did you mean 'n_starts'"),
        ({"n_starts": 0}, "n_starts must be"),
        ({"items": None}, "'x' has 300 different values"),
        ({"bootstrap": 100}, "Ask for them with se"),
        ({"items": []}, "no items"),
        ({"membership": "a"}, "'a' cannot be an item"),
        ({"membership": "xx + g"}, r"'xx', which is not a column(.|\n)*\^\^"),
        ({"membership": "class ~ x"}, "left-hand side"),
        ({"membership": "x - 1"}, "needs its intercept"),
        ({"membership": "0 + g"}, "needs its intercept"),
        ({"membership": ""}, "needs a name"),
        ({"membership": "x^2"}, "outside I"),
        ({"membership": "x / 2"}, "outside I"),
        ({"membership": "bs(x, 2)"}, r"bs\(\)"),
        ({"membership": "I(__import__('os'))"}, r"__import__\(\)"),
        ({"membership": "x + (1 | g)"}, r"'\|'"),
        ({"membership": "log(x)"}, r"'log\(x\)' is nan in row 'r"),
        ({"membership": "log(g)"}, "must be numeric"),
        ({"membership": "x + g + I(2 * x + 1)"}, "collinear with 'x' in"),
        ({"membership": "I(x - x)"}, "is constant"),
        ({"membership": "factor(x)"}, "300 level"),
        ({"membership": "*".join(f"I(x + {j})" for j in range(40))}, "more than 500 terms"),
        ({"cluster": "g", "se": "standard"}, "Use se='robust'"),
        ({"se": "robust", "information": "first_order"}, "applies to se='standard'"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(lt.LatentiaError, match=message):
        lt.lca(data, 2, **{"items": ITEMS} | options)


def test_numbers_with_a_stray_text_do_not_become_a_factor(data):
    data["x"] = data["x"].round().astype(str).mask(data["x"] > 2, "n/a")
    with pytest.raises(lt.DataError, match="'n/a'"):
        lt.lca(data, 2, items=ITEMS, membership="x")


def test_without_standard_errors(data):
    fit = lt.lca(data[ITEMS], 2, se="none")
    assert np.isnan(fit.se).all()
    with pytest.raises(lt.ModelError, match="standard errors"):
        fit.predict(se=True)


@pytest.mark.parametrize("n_levels", [2, 3])
def test_names_stay_text_in_the_summary_and_the_plot(data, n_levels):
    name = r"<b>$\oops$"
    data[name] = np.arange(300) % n_levels
    fit = lt.lca(data, 2, items=[*ITEMS, name])
    assert "&lt;b&gt;" in fit._repr_html_()
    figure = fit.plot()
    figure.canvas.draw()
    if n_levels == 2:
        np.testing.assert_allclose(
            figure.axes[0].lines[1].get_ydata(), fit.profiles().xs(1, level="level")["class_2"]
        )
    else:
        assert sum(bar.get_width() for bar in figure.axes[0].patches) == pytest.approx(12)
    plt.close(figure)
