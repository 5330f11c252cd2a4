//! Class models of every kind.

use latentia_core::estimate::multistart::{Record, Summit};
use latentia_core::inference::{bootstrap, influence_values};
use latentia_core::marginal::dependence::Dependence;
use latentia_core::marginal::driver::{Continue, Fit, Fitted, Influence, Predict, Reorder, Resample};
use latentia_core::marginal::regression::Regression;
use latentia_core::marginal::{Data, Groups, Kind, Spec, Uncertainty};
use pyo3::prelude::*;

use crate::arrays::{Array, DesignArrays};
use crate::export::export_fields;
use crate::job::{self, Runtime};

export_fields!(Fitted {
    params,
    loglik,
    iterations,
    converged,
    class_sizes,
    group_sizes,
    entropy,
    table_fit,
    record,
    uncertainty
});
export_fields!(Record { logliks, n_best });
export_fields!(Uncertainty {
    covariance,
    size_slopes,
    group_slopes,
    diverging,
    diverging_within,
    unidentified,
    deficiency
});

/// `latentia.data.responses.Responses`.
#[derive(FromPyObject)]
pub struct Responses {
    codes: Array<u8>,
    values: Array<f64>,
    bounds: Option<Array<u32>>,
    covariates: Array<f64>,
    groups: Option<Array<u32>>,
    n_groups: usize,
}

impl Responses {
    pub fn data(&self) -> Data<'_> {
        Data {
            codes: self.codes.columns(),
            values: self.values.columns(),
            bounds: self.bounds.as_ref().map(Array::as_slice),
            covariates: self.covariates.columns(),
            groups: self
                .groups
                .as_ref()
                .map(|groups| Groups { of_unit: groups.as_slice(), count: self.n_groups }),
        }
    }
}

#[pyfunction]
fn fit_mixture(
    py: Python<'_>,
    spec: &str,
    responses: Responses,
    design: DesignArrays,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let spec: Spec = job::parse(spec)?;
    job::run(py, runtime, move |control| {
        spec.run(Fit { data: responses.data(), design: design.design(), control })
    })
}

#[pyfunction]
fn predict_mixture(
    py: Python<'_>,
    spec: &str,
    responses: Responses,
    params: Vec<f64>,
    covariance: Option<Array<f64>>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let spec: Spec = job::parse(spec)?;
    job::run(py, runtime, move |control| {
        let covariance = covariance.as_ref().map(Array::to_matrix);
        spec.run(Predict {
            data: responses.data(),
            params: &params,
            covariance: covariance.as_ref(),
            control,
        })
    })
}

#[pyfunction]
fn resample_mixture(
    py: Python<'_>,
    spec: &str,
    responses: Responses,
    design: DesignArrays,
    params: Vec<f64>,
    n_draws: usize,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let spec: Spec = job::parse(spec)?;
    job::run(py, runtime, move |control| {
        spec.run(Resample {
            data: responses.data(),
            design: design.design(),
            params: &params,
            draws: 0..n_draws,
            control,
        })
    })
}

/// The entries of a fit's dict that say where it ended.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Found {
    params: Vec<f64>,
    loglik: f64,
    iterations: usize,
    converged: bool,
    draws: Option<Array<f64>>,
}

#[pyfunction]
fn reorder_mixture(
    py: Python<'_>,
    spec: &str,
    responses: Responses,
    design: DesignArrays,
    found: Found,
    order: Vec<usize>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let (spec, Found { params, loglik, iterations, converged, draws }): (Spec, _) =
        (job::parse(spec)?, found);
    job::run(py, runtime, move |control| {
        spec.run(Reorder {
            fit: Fit { data: responses.data(), design: design.design(), control },
            summit: Summit { params, loglik, iterations, converged },
            draws: draws.as_ref().map(Array::to_matrix),
            order: &order,
        })
    })
}

#[pyfunction]
fn continue_mixture(
    py: Python<'_>,
    spec: &str,
    responses: Responses,
    design: DesignArrays,
    found: Found,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let (spec, Found { params, iterations, .. }): (Spec, _) = (job::parse(spec)?, found);
    job::run(py, runtime, move |control| {
        spec.run(Continue {
            fit: Fit { data: responses.data(), design: design.design(), control },
            params,
            iterations,
        })
    })
}

/// The means and variances of each unit's effects in a class with the coordinates `own`.
#[pyfunction]
fn mixture_effects(
    py: Python<'_>,
    model: &str,
    responses: Responses,
    own: Vec<f64>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let model: Kind = job::parse(model)?;
    job::run(py, runtime, move |control| model.effects(responses.data(), &own, control))
}

#[pyfunction]
fn mixture_means(
    py: Python<'_>,
    model: &str,
    values: Array<f64>,
    own: Vec<f64>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let model: Regression = job::parse(model)?;
    job::run(py, runtime, move |_| Ok(model.means(values.columns(), &own)?))
}

#[pyfunction]
fn accelerate_mixture(
    py: Python<'_>,
    spec: &str,
    responses: Responses,
    design: DesignArrays,
    params: Vec<f64>,
    slopes: Array<f64>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let spec: Spec = job::parse(spec)?;
    job::run(py, runtime, move |control| {
        let fit = Fit { data: responses.data(), design: design.design(), control };
        spec.run(Influence {
            fit,
            params: &params,
            slopes: &slopes.to_matrix(),
            summary: bootstrap::acceleration,
        })
    })
}

#[pyfunction]
fn mixture_influence(
    py: Python<'_>,
    spec: &str,
    responses: Responses,
    design: DesignArrays,
    params: Vec<f64>,
    slopes: Array<f64>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let spec: Spec = job::parse(spec)?;
    job::run(py, runtime, move |control| {
        let fit = Fit { data: responses.data(), design: design.design(), control };
        spec.run(Influence {
            fit,
            params: &params,
            slopes: &slopes.to_matrix(),
            summary: |scores, _, directions| influence_values(scores, directions),
        })
    })
}

#[pyfunction]
fn mixture_dependence(
    py: Python<'_>,
    spec: &str,
    responses: Responses,
    design: DesignArrays,
    params: Vec<f64>,
    pairs: Vec<[(usize, usize); 2]>,
    runtime: Runtime,
) -> PyResult<Py<PyAny>> {
    let spec: Spec = job::parse(spec)?;
    let pairs: Vec<_> = pairs.iter().map(|pair| pair.map(|(start, end)| start..end)).collect();
    job::run(py, runtime, move |control| {
        let fit = Fit { data: responses.data(), design: design.design(), control };
        spec.run(Dependence { fit, params: &params, pairs: &pairs })
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("HELD_PROBABILITY", latentia_core::marginal::ZERO)?;
    module.add("MOST_FOR_NEWTON", latentia_core::marginal::MOST_FOR_NEWTON)?;
    module.add_function(wrap_pyfunction!(mixture_influence, module)?)?;
    module.add_function(wrap_pyfunction!(fit_mixture, module)?)?;
    module.add_function(wrap_pyfunction!(continue_mixture, module)?)?;
    module.add_function(wrap_pyfunction!(mixture_effects, module)?)?;
    module.add_function(wrap_pyfunction!(mixture_means, module)?)?;
    module.add_function(wrap_pyfunction!(reorder_mixture, module)?)?;
    module.add_function(wrap_pyfunction!(accelerate_mixture, module)?)?;
    module.add("LEAST_DISPERSION", latentia_core::marginal::LEAST_DISPERSION)?;
    module.add_function(wrap_pyfunction!(mixture_dependence, module)?)?;
    module.add_function(wrap_pyfunction!(predict_mixture, module)?)?;
    module.add_function(wrap_pyfunction!(resample_mixture, module)?)
}
