//! Latent class models.

use latentia_core::estimate::multistart::Record;
use latentia_core::marginal::Uncertainty;
use latentia_core::marginal::latent_class::{self, Data, Fitted, Spec};
use pyo3::prelude::*;

use crate::arrays::{Array, DesignArrays};
use crate::export::export_fields;
use crate::job::{self, Runtime};

export_fields!(Fitted {
    params,
    loglik,
    iterations,
    converged,
    class_sizes,
    entropy,
    table_fit,
    record,
    uncertainty
});
export_fields!(Record { logliks, n_best });
export_fields!(Uncertainty { covariance, size_slopes, diverging, unidentified, deficiency });

/// `latentia.data.responses.Responses`.
#[derive(FromPyObject)]
struct Responses {
    codes: Array<u8>,
    covariates: Array<f64>,
}

impl Responses {
    fn data(&self) -> Data<'_> {
        Data { codes: self.codes.columns(), covariates: self.covariates.columns() }
    }
}

#[pyfunction]
fn fit_lca(
    py: Python<'_>,
    spec: &str,
    responses: Responses,
    design: DesignArrays,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let spec: Spec = job::parse(spec)?;
    job::run(py, runtime, move |control| {
        latent_class::fit(&spec, responses.data(), &design.design(), control)
    })
}

#[pyfunction]
fn predict_lca(
    py: Python<'_>,
    spec: &str,
    responses: Responses,
    params: Vec<f64>,
    covariance: Option<Array<f64>>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let spec: Spec = job::parse(spec)?;
    job::run(py, runtime, move |control| {
        let covariance = covariance.as_ref().map(Array::to_matrix);
        latent_class::predict(&spec, responses.data(), &params, covariance.as_ref(), control)
    })
}

#[pyfunction]
fn resample_lca(
    py: Python<'_>,
    spec: &str,
    responses: Responses,
    design: DesignArrays,
    params: Vec<f64>,
    n_draws: usize,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let spec: Spec = job::parse(spec)?;
    job::run(py, runtime, move |control| {
        latent_class::resample(&spec, responses.data(), &design.design(), &params, 0..n_draws, control)
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("HELD_PROBABILITY", latent_class::HELD)?;
    module.add("MOST_FOR_NEWTON", latentia_core::marginal::MOST_FOR_NEWTON)?;
    module.add_function(wrap_pyfunction!(fit_lca, module)?)?;
    module.add_function(wrap_pyfunction!(predict_lca, module)?)?;
    module.add_function(wrap_pyfunction!(resample_lca, module)?)
}
