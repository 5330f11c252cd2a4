//! The alignment of one factor across groups.

use latentia_core::moments::alignment::{Aligned, Configural};
use pyo3::prelude::*;

use crate::export::export_fields;
use crate::job::{self, Runtime};

export_fields!(Aligned { values, jacobian, n_best });

#[pyfunction]
fn align(py: Python<'_>, model: &str, n_starts: usize, seed: u64, runtime: Runtime) -> PyResult<Py<PyAny>> {
    let model: Configural = job::parse(model)?;
    job::run(py, runtime, move |control| model.align(n_starts, seed, control))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(align, module)?)
}
