"""Reliability and validity: formulas, invariances, coverage and bad input."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import latentia as lt

LOADINGS = np.array([0.8, 0.7, 0.6, 0.5, 0.7])
THREE = "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9"
NUMBERS = ["est", "se", "ci_lower", "ci_upper"]
OMEGA = LOADINGS.sum() ** 2 / (LOADINGS.sum() ** 2 + (1 - LOADINGS**2).sum())


def answers(n=300, seed=0, gaps=0.0, cuts=None):
    random = np.random.default_rng(seed)
    factor = random.normal(size=(n, 1))
    values = factor * LOADINGS + random.normal(size=(n, 5)) * np.sqrt(1 - LOADINGS**2)
    values = values if cuts is None else 1.0 + np.digitize(values, cuts)
    values[random.random(values.shape) < gaps] = np.nan
    return pd.DataFrame(values, columns=list("abcde"))


def alpha_of(cov):
    return len(cov) / (len(cov) - 1) * (1 - np.trace(cov) / np.sum(cov))


def by_name(result):
    return result.coefficients.set_index("coefficient")


def test_statistics_match_their_definitions():
    data = answers()
    found = lt.reliability(data)
    assert_allclose(found.alpha, alpha_of(data.cov().to_numpy()))
    assert_allclose(found.table()["alpha_standardized"], alpha_of(data.corr().to_numpy()))
    rests = [data.drop(columns=name) for name in data]
    assert_allclose(found.items["alpha_if_dropped"], [alpha_of(rest.cov().to_numpy()) for rest in rests])
    totals = [data[name].corr(rest.sum(axis=1)) for name, rest in zip(data, rests, strict=True)]
    assert_allclose(found.items["item_total"], totals)


@pytest.mark.parametrize("options", [{}, {"missing": "pairwise"}])
def test_standard_errors_match_the_jackknife(options):
    data = answers(250, gaps=0.1, cuts=[-0.5, 0.6]).dropna(how="all").iloc[:, :4]
    drops = [lt.reliability(data.drop(index=row), **options).coefficients["est"] for row in data.index]
    jackknife = np.std(drops, axis=0) * np.sqrt(len(data) - 1)
    assert_allclose(lt.reliability(data, **options).coefficients["se"], jackknife, rtol=0.06)


def test_intervals_cover():
    cov = np.outer(LOADINGS, LOADINGS) + np.diag(1 - LOADINGS**2)
    truth = [alpha_of(cov), alpha_of(cov), OMEGA, np.mean(LOADINGS**2)]
    tables = [lt.reliability(answers(200, seed, gaps=0.15)).coefficients for seed in range(200)]
    coverage = np.mean(
        [(table["ci_lower"] < truth) & (table["ci_upper"] > truth) for table in tables], axis=0
    )
    assert_allclose(coverage, 0.95, atol=0.045)


def test_ordinal_intervals_cover():
    def table(n, seed):
        return lt.reliability(answers(n, seed, gaps=0.1, cuts=[-0.5, 0.6]), ordered=True).coefficients

    truth, tables = table(200_000, 1000)["est"], [table(250, seed) for seed in range(400)]
    coverage = np.mean([(one["ci_lower"] < truth) & (one["ci_upper"] > truth) for one in tables], axis=0)
    assert_allclose(coverage, 0.95, atol=0.03)


@pytest.mark.parametrize("cut_items", ["abcde", "abc"])
def test_ordinal_omega_is_the_correlation_of_parallel_forms(cut_items):
    random = np.random.default_rng(1)
    forms = random.normal(size=(40_000, 1)) * LOADINGS + random.normal(size=(2, 40_000, 5)) * np.sqrt(
        1 - LOADINGS**2
    )
    forms[..., : len(cut_items)] = np.digitize(forms[..., : len(cut_items)], [0.2, 1.3])
    found = by_name(lt.reliability(pd.DataFrame(forms[0], columns=list("abcde")), ordered=list(cut_items)))[
        "est"
    ]
    assert_allclose(found["omega_total"], np.corrcoef(forms.sum(axis=2))[0, 1], atol=0.01)
    if len(cut_items) == 5:
        assert_allclose(found["ordinal_omega_total"], OMEGA, atol=0.01)


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"keys": "b"},
        {"keys": [1, -1, 1, 1, 1]},
        {"keys": {"b": -1}},
        {"keys": ["a", "-b"]},
        {"items": ["a", "-b", *"cde"]},
    ],
)
def test_keys_undo_a_reversal(options, ordered):
    data = answers(gaps=0.05, cuts=[-1, 0, 0.4])
    expected = lt.reliability(data, ordered=ordered)
    found = lt.reliability(data.assign(b=5 - data["b"]), ordered=ordered, **options)
    assert_allclose(found.coefficients[NUMBERS], expected.coefficients[NUMBERS], atol=1e-5)
    assert_allclose(found.items["item_total"], expected.items["item_total"], atol=1e-6)


def test_an_unreversed_item_is_named():
    data = answers()
    data[["a", "d"]] *= -1
    with pytest.warns(lt.LatentiaWarning, match=r"'a' and 'd' oppose the other items.*keys=\['a', 'd'\]"):
        lt.reliability(data)
    with pytest.warns(lt.LatentiaWarning, match=r"'d' opposes .* of 'f'.*keys=\['a', 'd'\]"):
        lt.reliability(lt.cfa("f =~ a + b + c + d + e", data), keys="a")


def test_a_fit_gives_what_its_data_give():
    data = answers(gaps=0.1).assign(w=np.arange(300) % 3 + 1, school=np.arange(300) // 10)
    design = {"sampling_weights": "w", "cluster": "school"}
    fit = lt.cfa("f =~ a + b + c + d + e", data, **design)
    assert_allclose(
        lt.reliability(fit).coefficients[NUMBERS],
        lt.reliability(data, **design).coefficients[NUMBERS],
        atol=1e-5,
    )


def test_frequencies_are_repeated_rows():
    data = answers(100, gaps=0.1).assign(count=np.arange(100) % 3 + 1)
    long = lt.reliability(data.loc[data.index.repeat(data["count"])], items=list("abcde"))
    short = lt.reliability(data, frequency="count")
    assert_allclose(short.coefficients[NUMBERS], long.coefficients[NUMBERS], atol=1e-5)
    assert_allclose(short.items[["n", "mean", "sd"]], long.items[["n", "mean", "sd"]])


def test_omega_has_the_error_of_a_defined_parameter():
    model = "f =~ p*a + q*b + r*c; a ~~ s*a; b ~~ t*b; c ~~ u*c; w := (p+q+r)^2 / ((p+q+r)^2 + s+t+u)"
    for options in ({}, {"se": "bootstrap", "bootstrap": 100}):
        fit = lt.cfa(model, answers(), std_lv=True, **options)
        columns = NUMBERS if options else ["est", "se"]
        found = by_name(lt.reliability(fit)).loc["omega_total", columns].astype(float)
        assert_allclose(found, fit.estimates().iloc[-1][columns].astype(float), rtol=1e-5)


def test_groups_and_moments():
    data = lt.datasets.holzinger_swineford()
    own = data[data["school"] == "Pasteur"].filter(regex=r"^x\d")
    expected = lt.reliability(lt.cfa(THREE, own))
    assert_allclose(
        lt.reliability(lt.cfa(THREE, data, group="school")).table().loc["Pasteur"],
        expected.table(),
        atol=1e-5,
    )
    moments = lt.reliability(lt.cfa(THREE, sample_cov=own.cov(), sample_nobs=len(own)))
    assert_allclose(moments.table(), expected.table(), atol=1e-6)
    assert_allclose(moments.coefficients["se"], expected.coefficients["se"], rtol=0.25)


def test_omega_hierarchical_of_a_second_order_model():
    # semTools 0.5's compRelSEM, as in r_bridge/cases/test_scale.py.
    found = lt.reliability(
        lt.cfa(f"{THREE}; g =~ visual + textual + speed", lt.datasets.holzinger_swineford())
    )
    assert found.omega_hierarchical.dropna().index.tolist() == ["g"]
    assert_allclose(
        found.table().loc["g", ["omega_total", "omega_hierarchical"]], [0.8453, 0.5543], atol=1e-4
    )


def test_omega_of_an_exploratory_fit():
    tests = lt.datasets.holzinger_swineford().filter(regex=r"^x\d")
    fit = lt.efa(tests, 3, rotation="bifactor")
    found, cov, sd = lt.reliability(fit), fit.matrices()["cov"].to_numpy(), tests.std(ddof=0)
    assert_allclose(found.omega_total, 1 - fit.uniquenesses @ sd**2 / cov.sum(), atol=1e-5)
    assert_allclose(found.omega_hierarchical, (fit.loadings.iloc[:, 0] @ sd) ** 2 / cov.sum(), atol=1e-5)
    oblique = lt.reliability(lt.efa(tests, 3)).coefficients[NUMBERS]
    assert_allclose(oblique, found.coefficients[NUMBERS][:3], atol=1e-5)


def test_frames_names_and_units_do_not_matter():
    data = answers(gaps=0.05)
    expected = lt.reliability(data).coefficients[NUMBERS]
    odd = (data * 1e4 + 1e9).set_axis(["<b>", "my item", "common", "-x", "é"], axis=1)
    found = lt.reliability(pl.from_pandas(odd))
    assert_allclose(found.coefficients[NUMBERS], expected, atol=1e-5)
    assert "<td" in found._repr_html_()
    assert "&lt;b&gt;" in found._repr_html_()
    assert "Omega total" in str(found)


def test_listwise_scales_share_their_rows():
    data, items = answers(gaps=0.1), {"first": list("abc"), "second": list("de")}
    found = lt.reliability(data, items=items, missing="listwise")
    assert_allclose(found.table(), lt.reliability(data.dropna(), items=items).table())
    assert found.dropped == {"a missing value": len(data) - len(data.dropna())}


def test_collinear_items_are_named():
    with pytest.warns(lt.LatentiaWarning, match="no omega.*'f'"):
        found = lt.reliability(answers().assign(f=lambda data: data["a"]))
    with pytest.raises(lt.ModelError, match="no omega_total"):
        _ = found.omega_total


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"items": "a"}, "two items"),
        ({}, {"items": ["a", "B"]}, "Did you mean 'b'"),
        ({}, {"keys": "z"}, "not an item"),
        ({}, {"keys": [1, -1]}, "2 signs for 5"),
        ({}, {"keys": {"a": 0}}, "1 or -1"),
        ({}, {"items": ["-a", "b"], "keys": "b"}, "one of the two"),
        ({}, {"level": 95}, "level"),
        ({"a": 1.0}, {}, "constant"),
        ({"a": lambda data: data["a"].mask(data.index == 3, -99)}, {}, "na_values"),
        ({"a": lambda data: -data["b"]}, {"items": ["a", "b"]}, "no variance"),
        (
            {"a": lambda data: data["a"][:150], "b": lambda data: data["b"][150:]},
            {},
            "0 rows have both 'a' and 'b'",
        ),
    ],
)
def test_bad_input(change, options, message):
    with pytest.raises(lt.LatentiaError, match=message):
        lt.reliability(answers().assign(**change), **options)


def test_fits_that_have_no_reliability():
    with pytest.raises(lt.ModelError, match="no factor"):
        lt.reliability(lt.sem("a ~ b", answers()))
    with pytest.raises(lt.ModelError, match="settled by the fit"):
        lt.reliability(lt.cfa("f =~ a + b + c", answers()), ordered=True)
    with pytest.raises(lt.ModelError, match="single-level factor model"):
        lt.reliability(lt.lca(lt.datasets.carcinoma(), 1))


def test_corrected_correlations_cover_the_true_one():
    covered = []
    for seed in range(300):
        random = np.random.default_rng(seed)
        traits = random.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 200)
        values = np.repeat(traits, 3, axis=1) + random.exponential(size=(200, 6))
        values[random.random(values.shape) < 0.1] = np.nan
        row = lt.disattenuate(
            pd.DataFrame(values, columns=list("abcdef")), {"x": list("abc"), "y": list("def")}
        )
        covered.append(row.correlations["ci_lower"][0] < 0.6 < row.correlations["ci_upper"][0])
    assert_allclose(np.mean(covered), 0.95, atol=0.035)


def test_known_reliabilities_and_criteria():
    data = answers()
    found = lt.disattenuate(data, {"x": ["a", "b"], "y": "c"}, reliabilities={"x": 0.81})
    assert_allclose(found.correlations["est"], (data["a"] + data["b"]).corr(data["c"]) / 0.9)
    assert "Corrected" in str(found)
    with pytest.raises(lt.ModelError, match="share 'b'"):
        lt.disattenuate(data, {"x": ["a", "b"], "y": ["b", "c"]})
    with pytest.warns(lt.LatentiaWarning, match="beyond"):
        lt.disattenuate(data, {"x": "a", "y": "b"}, reliabilities={"x": 0.1})
