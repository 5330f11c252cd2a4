"""What long runs of the fuzzers have found."""

import io
import zipfile

import matplotlib.pyplot as plt
import numpy as np
import pytest
from every_fit import CASES

import latentia as lt

pytest.importorskip("resource")

from fuzzing.frames import changed
from fuzzing.texts import long, wide


def test_a_file_that_was_edited_with_a_zip_tool_is_refused():
    CASES["cfa"].result.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(edited := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'"n_obs":301', b'"n_obs":310'))
    with pytest.raises(lt.DataError, match=r"fit\.json was changed after it was saved"):
        lt.load(io.BytesIO(edited.getvalue()))


def test_a_group_without_factors_has_no_scores():
    data = wide()
    fit = lt.sem("group: 1\nf =~ x1 + x2 + x3\ngroup: 2\nx1 | t1 + t2", data, group="sex")
    assert fit.predict()["f"].isna().equals(data["sex"] == 2)


@pytest.mark.parametrize("options", [{}, {"family": {"x1": "ordinal"}}])
def test_a_defined_parameter_without_a_value_is_named(options):
    with pytest.warns(lt.LatentiaWarning, match="'c' is undefined"):
        lt.sem("x1 ~ a*x2\nc := log(-1 - a^2)", wide(), **options)


def test_a_defined_parameter_without_a_slope_is_named():
    with pytest.warns(lt.LatentiaWarning, match="'c' has no slope"):
        lt.sem("f =~ x1 + a*x2 + x3\nc := sqrt(-min(a, 0))", wide())


def test_a_bound_that_a_fixed_value_breaks_is_named_without_infinity():
    with pytest.raises(lt.ModelError, match="'f=~x1' must be at least 2, but is fixed at 1"):
        lt.cfa("f =~ lower(2)*x1 + x2 + x3", wide())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ ns(week, knots = c(1e-8, 1e-320))", "needs distinct knots"),
        ("y ~ 1:x", "terms of their own"),
        ("y ~ x * -1", "terms of their own"),
        ("y ~ " + ":".join(f"I(x + {j})" for j in range(2000)), "more than 1,000 variables"),
        ("y ~ " + " + ".join(f"offset(x + {j})" for j in range(2000)), "more than 1,000 variables"),
    ],
    ids=range(5),
)
def test_an_odd_formula_is_refused(formula, message):
    with pytest.raises(lt.LatentiaError, match=message):
        lt.regression(formula, long())


def test_a_hazard_that_runs_off_has_not_converged():
    with pytest.warns(lt.LatentiaWarning):
        fit = lt.joint("y ~ week + (1 | id)", "Surv(end, dead) ~ site", long(), time="week")
    assert not fit.converged


def test_the_three_step_method_warns_of_a_tiny_class():
    with pytest.warns(lt.LatentiaWarning):
        fit = CASES["three_step_distal"].run(changed("three_step_distal", "3 rows", []))
    assert "fewer than 5 observations are in class 1 and 2" in fit.warnings[-1]


def test_an_infinite_intraclass_correlation_is_explained():
    data = wide()[["x4", "x5", "x6"]].assign(x5=lambda data: data["x5"] * 1e9)
    with pytest.warns(lt.LatentiaWarning, match="one scale"):
        result = lt.icc(data.assign(x6=data["x6"].head(1)))
    assert np.isinf(result.coefficients["est"]).any()


def test_the_two_step_summary_says_why_errors_are_blank():
    assert "no standard errors for sigma and rho" in repr(CASES["heckman_two_step"].result)


def test_a_plot_without_terms_is_refused():
    with pytest.warns(lt.LatentiaWarning):
        fit = lt.biprobit("binary ~ offset(y > -0.3)", 'arm == "drug" ~ binary', long())
    with pytest.raises(lt.ModelError, match="nothing to draw"):
        fit.plot("effects")


@pytest.mark.parametrize(
    ("name", "caption"), [("cfa_groups", "Group Grant-White"), ("sem_two_level", "Level 1")]
)
def test_a_diagram_says_which_block_it_shows(name, caption):
    figure = CASES[name].result.plot()
    plt.close(figure)
    assert caption in [text.get_text() for text in figure.axes[0].texts]


@pytest.mark.parametrize(
    ("name", "method", "column"),
    [("mixed_scale", "predict", "x"), ("mixture_two_part", "factor_scores", "time")],
)
def test_new_rows_that_are_all_incomplete_get_no_scores(name, method, column):
    data = CASES[name].data.assign(**{column: np.nan})
    scores = getattr(CASES[name].result, method)(data, se=True)
    assert scores.shape == (len(data), 2)
    assert scores.isna().all(axis=None)


@pytest.mark.parametrize(
    ("name", "method", "column", "factor", "message"),
    [
        ("regression_inflated", "marginal_effects", "x", 1e9, "overflows"),
        ("mixed_inflated", "marginal_effects", "x", 1e9, "overflows"),
        ("spatial_counts", "simulate", "x", 1e9, "overflows"),
        ("spatial_factor", "simulate", "people", 1e-320, "a size is above 0"),
    ],
)
def test_new_rows_in_wild_units_are_refused(name, method, column, factor, message):
    data = CASES[name].data
    with pytest.raises(lt.DataError, match=message):
        getattr(CASES[name].result, method)(data=data.assign(**{column: data[column] * factor}))


def test_a_method_refuses_what_is_no_number():
    with pytest.raises(lt.ModelError, match="minimum must be a number"):
        CASES["cfa"].result.modification_indices(minimum="10")
    with pytest.raises(lt.ModelError, match="rho must be"):
        CASES["heckman"].result.profile([1j, 10**400])
    with pytest.raises(lt.LatentiaError):
        CASES["lca"].result.diagnostic_accuracy(positive=10**400)


def test_errors_of_predictions_that_overflow_are_refused():
    case = CASES["mixed_inflated"]
    with pytest.raises(lt.DataError, match="overflows"):
        case.result.predict(case.data.assign(x=case.data["x"] * 1e9), se=True)
