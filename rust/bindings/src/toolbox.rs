//! What is asked of a structural equation model after it has been fitted.

use latentia_core::moments::bartlett::bartlett_scores;
use latentia_core::moments::derived::Derivation;
use latentia_core::moments::modification::Candidate;
use latentia_core::moments::options::Options;
use latentia_core::moments::residuals::{self, Variances};
use latentia_core::moments::sam::{self, Plan, TwoStep};
use latentia_core::moments::score_test::{self, Released};
use latentia_core::moments::{Model, Rows, twolevel};
use pyo3::prelude::*;

use crate::arrays::Array;
use crate::export::export_fields;
use crate::job::{Runtime, parse, run};
use crate::sem::Sample;
use crate::twolevel::{has_levels, nested};

export_fields!(Released { gradient, information, unadjusted, meat });
export_fields!(TwoStep { estimates, test, measurement, samples, latent, coverage, shares, draws });
export_fields!(Variances { sample, residual });

#[pyfunction]
fn sem_derive(py: Python<'_>, derivation: &str, tables: Array<f64>, runtime: Runtime) -> PyResult<Py<PyAny>> {
    let derivation: Derivation = parse(derivation)?;
    run(py, runtime, move |control| derivation.values(tables.columns(), control))
}

#[pyfunction]
fn sem_jacobian(
    py: Python<'_>,
    derivation: &str,
    table: Vec<f64>,
    params: Vec<usize>,
    steps: Vec<f64>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let derivation: Derivation = parse(derivation)?;
    run(py, runtime, move |control| derivation.jacobian(&table, &params, &steps, control))
}

#[pyfunction]
fn sem_monte_carlo(
    py: Python<'_>,
    derivation: &str,
    table: Vec<f64>,
    params: Vec<usize>,
    root: Array<f64>,
    count_and_seed: (usize, u64),
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let derivation: Derivation = parse(derivation)?;
    run(py, runtime, move |control| {
        derivation.simulate(&table, &params, &root.to_matrix(), count_and_seed, control)
    })
}

/// For continuous variables, at one level or two.
#[pyfunction]
fn sem_released(
    py: Python<'_>,
    model: &str,
    options: &str,
    sample: Sample,
    params: Vec<f64>,
    restrictions: &str,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let (model, options): (Model, Options) = (parse(model)?, parse(options)?);
    let (cells, equalities): (Vec<Candidate>, Vec<usize>) = parse(restrictions)?;
    run(py, runtime, move |control| {
        let restrictions = (&cells[..], &equalities[..]);
        if has_levels(&model, &options) {
            return twolevel::score_test::released(
                model,
                &nested(&sample),
                &options,
                &params,
                restrictions,
                control,
            );
        }
        score_test::continuous(model, &sample.source(), &options, &params, restrictions, control)
    })
}

#[pyfunction]
fn sem_residual_variances(
    py: Python<'_>,
    model: &str,
    options: &str,
    sample: Sample,
    params: Vec<f64>,
    fitted: &str,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let (model, options, fitted): (Model, Options, Vec<Candidate>) =
        (parse(model)?, parse(options)?, parse(fitted)?);
    run(py, runtime, move |control| {
        residuals::continuous(model, &sample.source(), &options, &params, &fitted, control)
    })
}

#[pyfunction]
fn sem_bartlett_scores(
    py: Python<'_>,
    values: Array<f64>,
    rows: (usize, usize),
    mean: Vec<f64>,
    loadings: Array<f64>,
    errors: Array<f64>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    run(py, runtime, move |_| {
        let rows = Rows { data: values.columns().first(mean.len()), range: rows.0..rows.1, weights: None };
        Ok(bartlett_scores(&rows, &mean, &loadings.to_matrix(), &errors.to_matrix())?)
    })
}

#[pyfunction]
fn sam_fit(
    py: Python<'_>,
    model: &str,
    plan: &str,
    options: &str,
    sample: Sample,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let (model, plan, options): (Model, Plan, Options) = (parse(model)?, parse(plan)?, parse(options)?);
    run(py, runtime, move |control| sam::fit(model, &plan, &sample.source(), &options, control))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(sam_fit, module)?)?;
    module.add_function(wrap_pyfunction!(sem_bartlett_scores, module)?)?;
    module.add_function(wrap_pyfunction!(sem_derive, module)?)?;
    module.add_function(wrap_pyfunction!(sem_jacobian, module)?)?;
    module.add_function(wrap_pyfunction!(sem_monte_carlo, module)?)?;
    module.add_function(wrap_pyfunction!(sem_released, module)?)?;
    module.add_function(wrap_pyfunction!(sem_residual_variances, module)?)
}
