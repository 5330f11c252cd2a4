//! What builds on fitted class models: tests of the number of classes, and three-step methods.

use latentia_core::error::{Error, Result};
use latentia_core::marginal::driver::Resample;
use latentia_core::marginal::enumeration::Pair;
use latentia_core::marginal::first_step::{Estimated, ResampleSteps};
use latentia_core::stepwise::{self, Analysis, Distal, Estimate, Method, Results};
use pyo3::prelude::*;

use crate::arrays::{Array, DesignArrays};
use crate::export::export_fields;
use crate::job::{self, Runtime};
use crate::mixture::Responses;

export_fields!(Results { estimates, covariance, classification });
export_fields!(Estimate { params, loglik, converged, diverging });

/// From a `MixtureFit`.
fn estimated(fit: &Bound<'_, PyAny>) -> PyResult<Estimated> {
    Ok(Estimated {
        spec: job::parse(&fit.getattr("spec")?.extract::<String>()?)?,
        params: fit.getattr("core_params")?.extract()?,
    })
}

/// From a `latentia.models.enumeration.Pair`.
fn pair(pair: &Bound<'_, PyAny>) -> PyResult<Pair> {
    Ok(Pair {
        smaller: estimated(&pair.getattr("smaller")?)?,
        larger: estimated(&pair.getattr("larger")?)?,
        ratio: pair.getattr("ratio")?.extract()?,
        n_starts: pair.getattr("n_starts")?.extract()?,
    })
}

/// `latentia.results.three_step.method.Analysis`.
#[derive(FromPyObject)]
struct AnalysisArrays {
    #[pyo3(from_py_with = named)]
    method: Method,
    #[pyo3(from_py_with = named)]
    family: Option<Distal>,
    covariates: Array<f64>,
    outcome: Option<Array<f64>>,
    used: Array<bool>,
}

fn named<T: serde::de::DeserializeOwned>(name: &Bound<'_, PyAny>) -> PyResult<T> {
    job::parse(&serde_json::json!(name.extract::<Option<String>>()?).to_string())
}

impl AnalysisArrays {
    fn analysis(&self) -> Analysis<'_> {
        Analysis {
            method: self.method,
            covariates: self.covariates.columns(),
            outcome: self.family.zip(self.outcome.as_ref().map(Array::as_slice)),
            used: self.used.as_slice(),
        }
    }
}

#[pyfunction]
fn three_step(
    py: Python<'_>,
    #[pyo3(from_py_with = estimated)] fit: Estimated,
    responses: Responses,
    design: DesignArrays,
    analyses: Vec<AnalysisArrays>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    job::run(py, runtime, move |control| {
        let (design, analyses) =
            (design.design(), Vec::from_iter(analyses.iter().map(AnalysisArrays::analysis)));
        fit.with(responses.data(), &design, control, &|first| {
            stepwise::fit(first, &analyses, &design, control)
        })
    })
}

#[pyfunction]
fn resample_steps(
    py: Python<'_>,
    #[pyo3(from_py_with = estimated)] fit: Estimated,
    responses: Responses,
    design: DesignArrays,
    analyses: Vec<AnalysisArrays>,
    shape: (usize, usize),
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    job::run(py, runtime, move |control| {
        let (data, design) = (responses.data(), design.design());
        fit.spec.run(ResampleSteps {
            first: Resample { data, design, params: &fit.params, draws: 0..shape.1, control },
            analyses: &Vec::from_iter(analyses.iter().map(AnalysisArrays::analysis)),
            width: shape.0,
        })
    })
}

/// `None` if an information matrix cannot be inverted.
#[pyfunction]
fn vuong_test(
    py: Python<'_>,
    #[pyo3(from_py_with = pair)] fits: Pair,
    responses: Responses,
    design: DesignArrays,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    job::run(py, runtime, move |control| match fits.vuong(responses.data(), &design.design(), control) {
        Err(Error::Model(_)) => Ok(None),
        result => result.map(Some),
    })
}

/// One job for all tests, so that they share a progress bar.
#[pyfunction]
fn bootstrap_ratios(
    py: Python<'_>,
    tests: Vec<(Bound<'_, PyAny>, Responses)>,
    n_draws: usize,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let tests = tests
        .into_iter()
        .map(|(fits, responses)| Ok((pair(&fits)?, responses)))
        .collect::<PyResult<Vec<_>>>()?;
    job::run(py, runtime, move |control| {
        tests
            .iter()
            .map(|(fits, responses)| fits.bootstrap(responses.data(), n_draws, control))
            .collect::<Result<Vec<_>>>()
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(three_step, module)?)?;
    module.add_function(wrap_pyfunction!(resample_steps, module)?)?;
    module.add_function(wrap_pyfunction!(vuong_test, module)?)?;
    module.add_function(wrap_pyfunction!(bootstrap_ratios, module)?)
}
