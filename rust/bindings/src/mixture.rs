//! Class models of every kind.

use latentia_core::estimate::multistart::Record;
use latentia_core::marginal::driver::{Fit, Fitted, Predict, Resample};
use latentia_core::marginal::{Data, Spec, Uncertainty};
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
export_fields!(Uncertainty {
    covariance,
    size_slopes,
    diverging,
    diverging_within,
    unidentified,
    deficiency
});

/// `latentia.data.responses.Responses`.
#[derive(FromPyObject)]
pub struct Responses {
    codes: Array<u8>,
    values: Array<f64>,
    bounds: Option<Array<u32>>,
    covariates: Array<f64>,
    groups: Option<Array<u32>>,
}

impl Responses {
    pub fn data(&self) -> Data<'_> {
        Data {
            codes: self.codes.columns(),
            values: self.values.columns(),
            bounds: self.bounds.as_ref().map(Array::as_slice),
            covariates: self.covariates.columns(),
            groups: self.groups.as_ref().map(Array::as_slice),
        }
    }
}

#[pyfunction]
fn fit_mixture(
    py: Python<'_>,
    spec: &str,
    responses: Responses,
    design: DesignArrays,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let spec: Spec = job::parse(spec)?;
    job::run(py, runtime, move |control| {
        spec.run(Fit { data: responses.data(), design: design.design(), control })
    })
}

#[pyfunction]
fn predict_mixture(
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
        spec.run(Predict {
            data: responses.data(),
            params: &params,
            covariance: covariance.as_ref(),
            control,
        })
    })
}

#[pyfunction]
fn resample_mixture(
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
        spec.run(Resample {
            data: responses.data(),
            design: design.design(),
            params: &params,
            draws: 0..n_draws,
            control,
        })
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("HELD_PROBABILITY", latentia_core::marginal::ZERO)?;
    module.add("MOST_FOR_NEWTON", latentia_core::marginal::MOST_FOR_NEWTON)?;
    module.add_function(wrap_pyfunction!(fit_mixture, module)?)?;
    module.add_function(wrap_pyfunction!(predict_mixture, module)?)?;
    module.add_function(wrap_pyfunction!(resample_mixture, module)?)
}
