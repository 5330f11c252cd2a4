//! The table and the moments behind the parameters of a mixture of structural equation models.

use latentia_core::marginal::structural::Structural;
use pyo3::prelude::*;

use crate::arrays::Array;
use crate::job::{self, Runtime};

#[pyfunction]
fn structural_rows(py: Python<'_>, model: &str, params: Array<f64>, runtime: Runtime) -> PyResult<Py<PyAny>> {
    let model: Structural = job::parse(model)?;
    job::run(py, runtime, move |_| Ok(model.rows(&params.to_matrix())))
}

#[pyfunction]
fn structural_jacobian(
    py: Python<'_>,
    model: &str,
    params: Vec<f64>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let model: Structural = job::parse(model)?;
    job::run(py, runtime, move |_| Ok(model.jacobian(&params)))
}

#[pyfunction]
fn structural_moments(
    py: Python<'_>,
    model: &str,
    params: Vec<f64>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let model: Structural = job::parse(model)?;
    let nested = |(mean, cov, slopes)| (mean, (cov, slopes));
    job::run(py, runtime, move |_| Ok(Vec::from_iter(model.moments(&params)?.into_iter().map(nested))))
}

#[pyfunction]
fn structural_is_exchangeable(model: &str) -> PyResult<bool> {
    Ok(job::parse::<Structural>(model)?.is_symmetric())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(structural_is_exchangeable, module)?)?;
    module.add_function(wrap_pyfunction!(structural_rows, module)?)?;
    module.add_function(wrap_pyfunction!(structural_jacobian, module)?)?;
    module.add_function(wrap_pyfunction!(structural_moments, module)?)
}
