//! Structural equation models.

use latentia_core::moments::continuous::{self, Fit};
use latentia_core::moments::corrected::complete_data_statistics;
use latentia_core::moments::estimates::{BlockEstimates, Estimates};
use latentia_core::moments::factor_scores::regression_scores;
use latentia_core::moments::modification::Candidate;
use latentia_core::moments::options::Options;
use latentia_core::moments::prepared::Source;
use latentia_core::moments::resampling::Draws;
use latentia_core::moments::standardize::{Scope, standardize};
use latentia_core::moments::statistic::{Sensitivity, Test};
use latentia_core::moments::{Model, Moments, Rows, twolevel};
use latentia_core::numeric::Matrix;
use latentia_core::params::Expression;
use pyo3::prelude::*;

use crate::arrays::{Array, DesignArrays};
use crate::export::export_fields;
use crate::job::{Runtime, parse, run};
use crate::twolevel::{has_levels, nested};

export_fields!(Fit {
    estimates,
    test,
    baseline,
    samples,
    coverage,
    saturated,
    loglik,
    saturated_loglik,
    sensitivity,
    draws
});
export_fields!(Estimates {
    params,
    values,
    se,
    covariance,
    unidentified,
    held,
    binding,
    n_equalities,
    iterations,
    converged,
    blocks
});
export_fields!(BlockEstimates { cov, mean, indefinite, explosive });
export_fields!(Test { statistic, by_group, discrepancy, df, scaling, shift, traces });
export_fields!(Sensitivity { jacobian, inverse, meat });
export_fields!(Draws { values, acceleration, statistics });
export_fields!(Moments { count, mean, cov });

/// The attributes of `latentia.data.sample.Sample`.
#[derive(FromPyObject)]
pub struct Sample {
    values: Option<Array<f64>>,
    offsets: Vec<usize>,
    design: DesignArrays,
    moments: Vec<(f64, Array<f64>, Array<f64>)>,
}

impl Sample {
    pub fn source(&self) -> Source<'_> {
        let moments = |(count, mean, cov): &(f64, Array<f64>, Array<f64>)| Moments {
            count: *count,
            mean: mean.as_slice().to_vec(),
            cov: cov.to_matrix(),
        };
        match &self.values {
            Some(values) => {
                Source::Rows { data: values.columns(), offsets: &self.offsets, design: self.design.design() }
            }
            None => Source::Moments(self.moments.iter().map(moments).collect()),
        }
    }
}

#[pyfunction]
fn sem_fit(
    py: Python<'_>,
    model: &str,
    options: &str,
    sample: Sample,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let (model, options): (Model, Options) = (parse(model)?, parse(options)?);
    run(py, runtime, move |control| continuous::fit(model, &sample.source(), &options, control))
}

#[pyfunction]
fn sem_influence(
    py: Python<'_>,
    model: &str,
    options: &str,
    sample: Sample,
    params: Vec<f64>,
    rows: Vec<usize>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let (model, options): (Model, Options) = (parse(model)?, parse(options)?);
    run(py, runtime, move |control| {
        if has_levels(&model, &options) {
            return twolevel::fit::influence(model, &nested(&sample), &options, (&params, &rows), control);
        }
        continuous::influence(model, &sample.source(), &options, (&params, &rows), control)
    })
}

#[pyfunction]
fn sem_modifications(
    py: Python<'_>,
    model: &str,
    options: &str,
    sample: Sample,
    params: Vec<f64>,
    candidates: &str,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let (model, options, candidates): (Model, Options, Vec<Candidate>) =
        (parse(model)?, parse(options)?, parse(candidates)?);
    run(py, runtime, move |control| {
        if has_levels(&model, &options) {
            return twolevel::fit::modifications(
                model,
                &nested(&sample),
                &options,
                &params,
                &candidates,
                control,
            );
        }
        continuous::modifications(model, &sample.source(), &options, &params, &candidates, control)
    })
}

#[pyfunction]
fn sem_corrected(
    py: Python<'_>,
    model: &str,
    options: &str,
    sample: Sample,
    params: Vec<f64>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let (model, options): (Model, Options) = (parse(model)?, parse(options)?);
    run(py, runtime, move |control| {
        complete_data_statistics(model, &sample.source(), &options, &params, control)
    })
}

/// Standardizes each column of `values`.
#[pyfunction]
fn sem_standardize(
    py: Python<'_>,
    model: &str,
    values: Array<f64>,
    scope: &str,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let (model, scope): (Model, Scope) = (parse(model)?, parse(scope)?);
    run(py, runtime, move |control| {
        let values = values.columns();
        let column = |j: usize| {
            control
                .check()
                .map(|()| standardize(&model, values.col(j), scope).unwrap_or(vec![f64::NAN; values.rows()]))
        };
        let columns =
            latentia_core::parallel::map(values.cols(), column).into_iter().collect::<Result<Vec<_>, _>>()?;
        Ok(Matrix::from_columns(values.rows(), &columns))
    })
}

#[pyfunction]
fn sem_factor_scores(
    py: Python<'_>,
    values: Array<f64>,
    rows: (usize, usize),
    mean: Vec<f64>,
    cov: Array<f64>,
    n_observed: usize,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    run(py, runtime, move |_| {
        let rows = Rows { data: values.columns().first(n_observed), range: rows.0..rows.1, weights: None };
        Ok(regression_scores(&rows, &mean, &cov.to_matrix())?)
    })
}

/// The value of an expression without parameters.
#[pyfunction]
fn evaluate(steps: &str) -> PyResult<f64> {
    Ok(parse::<Expression>(steps)?.value(&[]))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(sem_influence, module)?)?;
    module.add_function(wrap_pyfunction!(evaluate, module)?)?;
    module.add_function(wrap_pyfunction!(sem_factor_scores, module)?)?;
    module.add_function(wrap_pyfunction!(sem_corrected, module)?)?;
    module.add_function(wrap_pyfunction!(sem_fit, module)?)?;
    module.add_function(wrap_pyfunction!(sem_modifications, module)?)?;
    module.add_function(wrap_pyfunction!(sem_standardize, module)?)
}
