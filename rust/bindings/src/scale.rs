//! Covariances of items, and parallel analysis.

use latentia_core::moments::Rows;
use latentia_core::moments::scale::associations::{Associations, Method};
use latentia_core::moments::scale::horn::{self, Answers, Communalities, Plan};
use pyo3::prelude::*;

use crate::arrays::{Array, DesignArrays};
use crate::job::{Runtime, parse, run};

/// The covariance matrix, and the variances of the functions of it that have these `gradients`.
#[pyfunction]
fn scale_covariances(
    py: Python<'_>,
    method: &str,
    values: Array<f64>,
    design: DesignArrays,
    gradients: Option<Array<f64>>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let method: Method = parse(method)?;
    run(py, runtime, move |control| {
        let (data, design) = (values.columns(), design.design());
        let weights = design.weights();
        let rows = Rows { data, range: 0..data.rows(), weights: weights.as_deref() };
        let found = Associations::new(&method, &rows, control)?;
        let variances =
            gradients.map(|gradients| found.variances(gradients.columns(), &design)).transpose()?;
        Ok((found.moments.cov, variances))
    })
}

#[pyfunction]
fn scale_correlations(
    py: Python<'_>,
    method: &str,
    values: Array<f64>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let method: Method = parse(method)?;
    run(py, runtime, move |control| Answers::new(&method, values.columns()).correlations(|_| (), control))
}

#[pyfunction]
fn scale_eigenvalues(
    py: Python<'_>,
    correlations: Array<f64>,
    communalities: &str,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let communalities: Communalities = parse(communalities)?;
    run(py, runtime, move |_| Ok(horn::eigenvalues(&correlations.to_matrix(), communalities)?))
}

#[pyfunction]
fn scale_simulate(py: Python<'_>, plan: &str, values: Array<f64>, runtime: Runtime) -> PyResult<Py<PyAny>> {
    let plan: Plan = parse(plan)?;
    run(py, runtime, move |control| horn::simulate(&plan, values.columns(), control))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(scale_correlations, module)?)?;
    module.add_function(wrap_pyfunction!(scale_covariances, module)?)?;
    module.add_function(wrap_pyfunction!(scale_eigenvalues, module)?)?;
    module.add_function(wrap_pyfunction!(scale_simulate, module)?)
}
