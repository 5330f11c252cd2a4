//! Two-level structural equation models.

use latentia_core::moments::options::Options;
use latentia_core::moments::prepared::Source;
use latentia_core::moments::twolevel::factor_scores::factor_scores;
use latentia_core::moments::twolevel::{Nested, fit};
use latentia_core::moments::{Model, Moments};
use pyo3::prelude::*;

use crate::job::{Runtime, parse, run};
use crate::sem::Sample;

pub fn nested(sample: &Sample) -> Nested<'_> {
    let Source::Rows { data, offsets, design } = sample.source() else { unreachable!("the sample has rows") };
    Nested { data, offsets, cluster: design.cluster.expect("the sample has clusters") }
}

/// A two-level model has two blocks for each group.
pub fn has_levels(model: &Model, options: &Options) -> bool {
    model.blocks.len() > options.places.len()
}

fn moments(sample: &Sample) -> Vec<Moments> {
    let Source::Moments(moments) = sample.source() else { unreachable!("the sample has moments") };
    moments
}

#[pyfunction]
fn twolevel_fit(
    py: Python<'_>,
    model: &str,
    options: &str,
    sample: Sample,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let (model, options): (Model, Options) = (parse(model)?, parse(options)?);
    run(py, runtime, move |control| fit::fit(model, &nested(&sample), &options, control))
}

#[pyfunction]
fn twolevel_reproduces(py: Python<'_>, model: &str, levels: Sample, runtime: Runtime) -> PyResult<Py<PyAny>> {
    let model: Model = parse(model)?;
    run(py, runtime, move |control| fit::reproduces(model, &moments(&levels), control))
}

/// `sample` has rows of this one `group`, and `fitted` the implied moments of its two blocks.
#[pyfunction]
fn twolevel_factor_scores(
    py: Python<'_>,
    model: &str,
    group: usize,
    fitted: Sample,
    sample: Sample,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let model: Model = parse(model)?;
    run(py, runtime, move |control| {
        factor_scores(&nested(&sample), &model.blocks[2 * group..], &moments(&fitted), control)
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(twolevel_factor_scores, module)?)?;
    module.add_function(wrap_pyfunction!(twolevel_fit, module)?)?;
    module.add_function(wrap_pyfunction!(twolevel_reproduces, module)?)
}
