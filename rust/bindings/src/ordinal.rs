//! Structural equation models for ordinal and mixed variables.

use latentia_core::control::Control;
use latentia_core::error::Result;
use latentia_core::moments::modification::Candidate;
use latentia_core::moments::ordinal::{self, Fit, Job, Options, Polychoric, Robust, Summary};
use latentia_core::moments::{Block, Model, Moments, Rows};
use pyo3::prelude::*;

use crate::arrays::{Array, DesignArrays};
use crate::export::{Export, export_fields};
use crate::job::{Runtime, parse, run};

export_fields!(Fit { estimates, test, baseline, samples, summaries, implied, sensitivity, draws });
export_fields!(Summary { values, counts, adjusted, extreme });
export_fields!(Polychoric { summary, se });
export_fields!(Robust { statistic, expected, baseline, baseline_expected });

/// The attributes of a `latentia.data.sample.Sample` that has rows.
#[derive(FromPyObject)]
struct Sample {
    values: Array<f64>,
    offsets: Vec<usize>,
    design: DesignArrays,
}

/// The attributes of `latentia.results.sem.recipe.Recipe`.
#[derive(FromPyObject)]
struct Recipe {
    model: String,
    options: String,
}

impl Recipe {
    fn run<T: Export + Send + 'static>(
        self,
        py: Python<'_>,
        sample: Sample,
        runtime: Runtime,
        task: impl FnOnce(Job) -> Result<T> + Send + 'static,
    ) -> PyResult<Py<PyAny>> {
        let (model, options): (Model, Options) = (parse(&self.model)?, parse(&self.options)?);
        run(py, runtime, move |control: &Control| {
            let (data, design) = (sample.values.columns(), sample.design.design());
            task(Job { model: &model, options: &options, data, offsets: &sample.offsets, design, control })
        })
    }
}

#[pyfunction]
fn ordinal_fit(py: Python<'_>, recipe: Recipe, sample: Sample, runtime: Runtime) -> PyResult<Py<PyAny>> {
    recipe.run(py, sample, runtime, |job| job.fit())
}

#[pyfunction]
fn ordinal_modifications(
    py: Python<'_>,
    recipe: Recipe,
    sample: Sample,
    params: Vec<f64>,
    candidates: &str,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let candidates: Vec<Candidate> = parse(candidates)?;
    recipe.run(py, sample, runtime, move |job| job.modifications(&params, &candidates))
}

#[pyfunction]
fn ordinal_influence(
    py: Python<'_>,
    recipe: Recipe,
    sample: Sample,
    params: Vec<f64>,
    rows: Vec<usize>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    recipe.run(py, sample, runtime, move |job| job.influence(&params, &rows))
}

#[pyfunction]
fn ordinal_released(
    py: Python<'_>,
    recipe: Recipe,
    sample: Sample,
    params: Vec<f64>,
    restrictions: &str,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let (cells, equalities): (Vec<Candidate>, Vec<usize>) = parse(restrictions)?;
    recipe.run(py, sample, runtime, move |job| job.released(&params, &cells, &equalities))
}

#[pyfunction]
fn ordinal_robust(
    py: Python<'_>,
    recipe: Recipe,
    sample: Sample,
    params: Vec<f64>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    recipe.run(py, sample, runtime, move |job| job.robust(&params))
}

/// A group's statistics, and the count, means and covariances of its observed variables.
type Group = (Vec<f64>, f64, Vec<f64>, Array<f64>);

#[pyfunction]
fn ordinal_reproduces(
    py: Python<'_>,
    recipe: Recipe,
    groups: Vec<Group>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let (model, options): (Model, Options) = (parse(&recipe.model)?, parse(&recipe.options)?);
    let groups = groups
        .into_iter()
        .map(|(values, count, mean, cov)| (values, Moments { count, mean, cov: cov.to_matrix() }))
        .collect();
    run(py, runtime, move |control| ordinal::reproduces(&model, &options, groups, control))
}

#[pyfunction]
fn ordinal_scores(
    py: Python<'_>,
    values: Array<f64>,
    rows: (usize, usize),
    mean: Vec<f64>,
    cov: Array<f64>,
    thresholds: Vec<Vec<f64>>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    run(py, runtime, move |control| {
        let rows = Rows { data: values.columns(), range: rows.0..rows.1, weights: None };
        ordinal::modal_scores(
            &rows,
            &Moments { count: 1.0, mean, cov: cov.to_matrix() },
            &thresholds,
            control,
        )
    })
}

#[pyfunction]
fn polychoric(py: Python<'_>, block: &str, sample: Sample, runtime: Runtime) -> PyResult<Py<PyAny>> {
    let block: Block = parse(block)?;
    run(py, runtime, move |control| {
        ordinal::polychoric(&block, sample.values.columns(), &sample.design.design(), control)
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(ordinal_influence, module)?)?;
    module.add_function(wrap_pyfunction!(ordinal_fit, module)?)?;
    module.add_function(wrap_pyfunction!(ordinal_modifications, module)?)?;
    module.add_function(wrap_pyfunction!(ordinal_reproduces, module)?)?;
    module.add_function(wrap_pyfunction!(ordinal_released, module)?)?;
    module.add_function(wrap_pyfunction!(ordinal_robust, module)?)?;
    module.add_function(wrap_pyfunction!(ordinal_scores, module)?)?;
    module.add_function(wrap_pyfunction!(polychoric, module)?)
}
