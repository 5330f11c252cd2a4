"""What every result promises, checked for each case in every_fit/."""

import inspect
import math
import pickle
import re
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from every_fit import CASES, each
from matplotlib.figure import Figure
from report_reading import page_of, run

import latentia as lt
from latentia.reports.figures import pictures_of
from latentia.results.calls import Call
from latentia.results.comparison import Comparison
from latentia.results.document import Picture
from latentia.results.fit import Fit

#: Public functions that return no result of their own: a frame, a file, or what another call made.
NOT_FITTING = {"compare", "load", "polychoric", "report", "simulate"}
COLUMNS = ["lhs", "op", "rhs", "est", "se", "z", "pvalue", "ci_lower", "ci_upper"]


def test_every_public_function_has_a_case():
    public = {name for name in lt.__all__ if inspect.isfunction(getattr(lt, name))}
    covered = {case.result.call.function for case in CASES.values()}
    assert not public - covered - NOT_FITTING, "add a case for each of these to tests/every_fit/"


@each()
def test_a_result_shows_itself_and_knows_its_call(case):
    result = case.result
    assert case.kind == (
        "fit" if isinstance(result, Fit) else "comparison" if isinstance(result, Comparison) else "table"
    )
    assert repr(result) == repr(result.summary())
    assert "<table" in result._repr_html_()
    assert isinstance(result.call, Call)
    assert result.call.versions["latentia"] == lt.__version__
    assert len(pickle.dumps(result.call)) < 5000


@each()
def test_warnings_are_kept_and_point_at_the_caller(case):
    assert set(case.result.warnings) <= {str(warning.message) for warning in case.raised}
    assert all("every_fit" in warning.filename for warning in case.raised)


@each("fit")
def test_the_headline_numbers(case):
    fit, measures = case.result, case.result.fit_measures()
    assert fit.converged is True
    assert isinstance(fit.n_obs, int)
    assert fit.n_params > 0
    assert measures.dtype == float
    assert measures.index.is_unique
    if fit.loglik is None:
        assert fit.aic is fit.bic is None
    else:
        assert fit.aic == pytest.approx(2 * fit.n_params - 2 * fit.loglik)
        assert 0 < fit.bic + 2 * fit.loglik <= fit.n_params * math.log(fit.n_obs) + 1e-6
        assert measures["bic"] == pytest.approx(fit.bic)


@each("fit")
def test_estimates_are_a_flat_table(case):
    table = case.result.estimates()
    assert [name for name in table if name in COLUMNS] == COLUMNS
    assert table.index.equals(pd.RangeIndex(len(table)))
    assert np.isfinite(table["est"]).all()
    known = table[table["se"] > 0]
    assert len(known)
    assert (known["ci_lower"] < known["ci_upper"]).all()
    assert known["pvalue"].dropna().between(0, 1).all()


@each("fit")
def test_the_covariance_is_labelled_and_symmetric(case):
    covariance = case.result.vcov()
    assert covariance.index.equals(covariance.columns)
    np.testing.assert_allclose(covariance, covariance.T, rtol=1e-6, atol=1e-10)
    assert not (np.diag(covariance) < 0).any()


@each("fit")
def test_predictions_have_the_rows_of_the_data(case):
    if "predict" in case.refuses:
        with pytest.raises(lt.LatentiaError):
            case.result.predict()
    else:
        assert case.result.predict().index.equals(case.data.index)


@each("fit", "comparison")
def test_there_is_a_plot(case, monkeypatch):
    assert isinstance(case.result.plot(), Figure)
    plt.close("all")
    # Rendering is matplotlib's work, and slow.
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)
    assert isinstance(pictures_of(case.result, "png")[0], Picture)
    assert not plt.get_fignums()


@each("comparison")
def test_the_rows_of_a_comparison_are_fits(case):
    assert len(case.result.to_frame()) >= len(case.result) > 1
    assert all(isinstance(fit, Fit) and fit.call.access for fit in case.result)


def test_a_recorded_function_keeps_its_signature_and_pickles():
    assert "group_equal" in inspect.signature(lt.cfa).parameters
    assert lt.cfa.__doc__.startswith("Fit a confirmatory")
    assert pickle.loads(pickle.dumps(lt.cfa)) is lt.cfa


def test_the_default_seed_is_the_one_that_reports_name():
    for function in (getattr(lt, name) for name in lt.__all__):
        if inspect.isfunction(function) and (seed := inspect.signature(function).parameters.get("seed")):
            assert seed.default in (0, None), function.__name__


@each()
def test_a_report_has_every_part_and_its_code_repeats_the_result(case, tmp_path):
    page = page_of(case.result, tmp_path)
    assert page.of("h2") == ["Method", "Warnings", "Results", "Reproducing This Analysis"]
    assert f"latentia {lt.__version__}" in page.method
    assert "N = " in page.method or (case.kind == "table" and not hasattr(case.result, "n_obs"))
    assert page.tables
    assert not re.search(r"\b(nan|None)\b", page.method)
    assert not any(cell == "nan" for cell in page.of("td"))
    assert all(message[1:] in page.text for message in case.result.warnings)
    with warnings.catch_warnings(action="ignore", category=lt.LatentiaWarning):
        again = run(page.code, **{"data": case.data} | case.inputs(case.data))
    assert repr(again) == repr(case.result)


@each()
def test_a_loaded_result_reports_alike(case, tmp_path):
    case.result.save(tmp_path / "saved")
    for ending in ("md", "tex"):
        for name, result in (("fitted", case.result), ("loaded", lt.load(tmp_path / "saved"))):
            result.report(tmp_path / f"{name}.{ending}", figures=False)
        assert (tmp_path / f"loaded.{ending}").read_bytes() == (tmp_path / f"fitted.{ending}").read_bytes()


@each("fit")
def test_a_diagnosis_changes_nothing_and_finds_no_problem_in_a_sound_fit(case, tmp_path):
    fit = case.result
    before, diagnosis = pickle.dumps((fit.est, fit.se, fit.parameters, fit.warnings)), fit.diagnose()
    assert pickle.dumps((fit.est, fit.se, fit.parameters, fit.warnings)) == before
    assert fit.warnings or not [finding for finding in diagnosis if finding.severity == "problem"]
    assert len(diagnosis) >= bool(fit.warnings)
    assert all(finding.message and finding.remedy for finding in diagnosis)
    assert len(diagnosis.to_frame()) == len(diagnosis)
    fit.save(tmp_path / "saved")
    loaded = lt.load(tmp_path / "saved").diagnose()
    assert {finding.message for finding in loaded} <= {finding.message for finding in diagnosis}
    assert len(loaded) == len(diagnosis) or len(loaded.skipped) > len(diagnosis.skipped)
