//! Simulated data and simulation studies.

use latentia_core::marginal::Spec;
use latentia_core::marginal::enumeration::Draw;
use latentia_core::moments::Model;
use latentia_core::moments::population::{Population, simulate};
use latentia_core::moments::power::Study;
use latentia_core::numeric::{Matrix, random};
use pyo3::prelude::*;

use crate::arrays::Array;
use crate::job::{Runtime, parse, run};
use crate::mixture::Responses;

#[pyfunction]
fn simulate_normal(
    py: Python<'_>,
    groups: &str,
    sizes: Vec<usize>,
    shifts: Array<f64>,
    seed: u64,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let groups: Vec<Population> = parse(groups)?;
    run(py, runtime, move |_| Ok(simulate(&groups, &sizes, shifts.columns(), &mut random::stream(seed, 0))))
}

/// The codes and the values of `responses`, with new outcomes.
#[pyfunction]
fn simulate_mixture(
    py: Python<'_>,
    spec: &str,
    responses: Responses,
    params: Vec<f64>,
    seed: u64,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let spec: Spec = parse(spec)?;
    run(py, runtime, move |_| {
        let data = responses.data();
        let drawn = spec.run(Draw { data, params: &params, stream: &mut random::stream(seed, 0) });
        let codes = drawn.codes.into_iter().map(f64::from).collect();
        Ok((
            Matrix::from_vec(data.codes.rows(), data.codes.cols(), codes),
            Matrix::from_vec(data.values.rows(), data.values.cols(), drawn.values),
        ))
    })
}

/// One matrix for each list of group sizes.
#[pyfunction]
fn sem_power(
    py: Python<'_>,
    study: &str,
    sizes: Vec<Vec<usize>>,
    n_replications: usize,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let study: Study = parse(study)?;
    run(py, runtime, move |control| {
        sizes.iter().map(|sizes| study.run(sizes, n_replications, control)).collect::<Result<Vec<_>, _>>()
    })
}

/// The defined parameters, from a value for each cell.
#[pyfunction]
fn sem_defined(model: &str, cells: Vec<f64>) -> PyResult<Vec<f64>> {
    Ok(parse::<Model>(model)?.defined.iter().map(|expression| expression.value(&cells)).collect())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(simulate_normal, module)?)?;
    module.add_function(wrap_pyfunction!(simulate_mixture, module)?)?;
    module.add_function(wrap_pyfunction!(sem_defined, module)?)?;
    module.add_function(wrap_pyfunction!(sem_power, module)?)
}
