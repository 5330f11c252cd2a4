//! The means and covariances behind the parameters of latent profiles.

use latentia_core::marginal::profiles::Profiles;
use pyo3::prelude::*;

use crate::arrays::Array;
use crate::job::{self, Runtime};

#[pyfunction]
fn profile_moments(
    py: Python<'_>,
    model: &str,
    n_classes: usize,
    params: Array<f64>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let model: Profiles = job::parse(model)?;
    job::run(py, runtime, move |_| Ok(model.moments(n_classes, &params.to_matrix())))
}

#[pyfunction]
fn profile_jacobian(
    py: Python<'_>,
    model: &str,
    n_classes: usize,
    params: Vec<f64>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let model: Profiles = job::parse(model)?;
    job::run(py, runtime, move |_| Ok(model.jacobian(n_classes, &params)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(profile_moments, module)?)?;
    module.add_function(wrap_pyfunction!(profile_jacobian, module)?)
}
