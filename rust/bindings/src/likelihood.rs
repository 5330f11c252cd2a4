//! Every model that is a `Likelihood`.

use std::collections::BTreeMap;

use latentia_core::compiled::Spec;
use latentia_core::control::Control;
use latentia_core::error::Result;
use latentia_core::likelihood::driver::{Fitted, Problem};
use latentia_core::likelihood::{Answer, Arrays, Uncertainty};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Array, DesignArrays};
use crate::export::{Export, export_fields};
use crate::job::{self, Runtime};

export_fields!(Fitted {
    params,
    loglik,
    iterations,
    converged,
    record,
    values,
    jacobian,
    held,
    uncertainty,
    facts
});
export_fields!(Uncertainty { covariance, bread, unidentified, deficiency, n_equalities });

impl Export for Answer {
    fn export(self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let dict = PyDict::new(py);
        for (name, matrix) in self {
            dict.set_item(name, matrix.export(py)?)?;
        }
        Ok(dict.into_any().unbind())
    }
}

#[derive(FromPyObject)]
pub enum Table {
    Floats(Array<f64>),
    Codes(Array<u8>),
    Labels(Array<u32>),
}

pub type Tables = BTreeMap<String, Table>;

pub fn arrays(tables: &Tables) -> Arrays<'_> {
    let mut arrays = Arrays::default();
    for (name, table) in tables {
        match table {
            Table::Floats(table) => arrays.floats.extend([(&name[..], table.columns())]),
            Table::Codes(table) => arrays.codes.extend([(&name[..], table.columns())]),
            Table::Labels(table) => arrays.labels.extend([(&name[..], table.columns())]),
        }
    }
    arrays
}

/// `latentia.results.likelihood.Problem`.
#[derive(FromPyObject)]
pub struct Posed {
    spec: String,
    arrays: Tables,
    design: DesignArrays,
}

impl Posed {
    pub fn run<T: Export + Send + 'static>(
        self,
        py: Python<'_>,
        runtime: Runtime,
        job: impl FnOnce(Problem) -> Result<T> + Send + 'static,
    ) -> PyResult<Py<PyAny>> {
        let spec: Spec = job::parse(&self.spec)?;
        job::run(py, runtime, move |control: &Control| {
            job(spec.problem(&arrays(&self.arrays), self.design.design(), control))
        })
    }
}

#[pyfunction]
fn likelihood_fit(py: Python<'_>, problem: Posed, runtime: Runtime) -> PyResult<Py<PyAny>> {
    problem.run(py, runtime, |problem| problem.fit())
}

#[pyfunction]
fn likelihood_resample(
    py: Python<'_>,
    problem: Posed,
    params: Vec<f64>,
    draws: (usize, usize),
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    problem.run(py, runtime, move |problem| problem.resample(&params, draws.0..draws.1))
}

#[pyfunction]
fn likelihood_acceleration(
    py: Python<'_>,
    problem: Posed,
    params: Vec<f64>,
    directions: Array<f64>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    problem.run(py, runtime, move |problem| problem.acceleration(&params, &directions.to_matrix()))
}

#[pyfunction]
fn likelihood_units(
    py: Python<'_>,
    problem: Posed,
    params: Vec<f64>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    problem.run(py, runtime, move |problem| problem.units(&params))
}

#[pyfunction]
fn likelihood_answer(
    py: Python<'_>,
    problem: Posed,
    params: Vec<f64>,
    question: &str,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let question = job::parse(question)?;
    problem.run(py, runtime, move |problem| {
        problem.model.answer(question, problem.data, &params, problem.control)
    })
}

/// The variance of the total of any estimating equations, units × equations, under a sampling design.
#[pyfunction]
fn design_meat(py: Python<'_>, scores: Array<f64>, design: DesignArrays) -> PyResult<Py<PyAny>> {
    py.detach(|| design.design().meat(&scores.to_matrix())).export(py)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(design_meat, module)?)?;
    module.add_function(wrap_pyfunction!(likelihood_fit, module)?)?;
    module.add_function(wrap_pyfunction!(likelihood_resample, module)?)?;
    module.add_function(wrap_pyfunction!(likelihood_acceleration, module)?)?;
    module.add_function(wrap_pyfunction!(likelihood_units, module)?)?;
    module.add_function(wrap_pyfunction!(likelihood_answer, module)?)
}
