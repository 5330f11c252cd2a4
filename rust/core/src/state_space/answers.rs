//! Smoothed factors, forecasts and simulated series.

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::Deserialize;

use super::DynamicFactor;
use super::filter::Series;
use super::system::System;
use crate::control::Control;
use crate::error::Result;
use crate::likelihood::{Answer, Arrays};
use crate::numeric::{Cholesky, Columns, Matrix, dot, random};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    /// The `means` and `variances` of the factors at each step, given the whole series.
    Smoothed,
    /// The same, with a draw of the whole path from this seed in place of the `means`.
    Drawn(u64),
    /// Those of the factors and then the items, for this many steps from the state `next`.
    Forecast(usize),
    /// The `values` of the items. A local level starts at 0.
    Simulate { n_steps: usize, seed: u64 },
}

pub fn answer(
    model: &DynamicFactor,
    question: Question,
    data: &Arrays,
    params: &[f64],
    control: &Control,
) -> Result<Answer> {
    let system = model.system(params);
    let (means, variances) = match question {
        Question::Smoothed => smoothed(&system, &Series::new(data.floats("values")?, model.is_local_level))?,
        Question::Drawn(seed) => drawn(model, &system, data.floats("values")?, seed)?,
        Question::Forecast(n_steps) => forecast(&system, data.floats("next")?.as_slice(), n_steps, control)?,
        Question::Simulate { n_steps, seed } => {
            return Ok(Answer::from([("values", simulated(model, &system, n_steps, seed)?.0)]));
        }
    };
    Ok(Answer::from([("means", means), ("variances", variances)]))
}

/// Before its first value, a local level is a random walk back from there.
fn smoothed(system: &System, series: &Series) -> Result<(Matrix, Matrix)> {
    let (first, size) = (series.anchor.map_or(0, |anchor| anchor.0), system.loadings.cols());
    let mut variances = Matrix::zeros(first + series.len(), size);
    let factors = series
        .filter(system)?
        .smooth(system, &mut |steps, covariance| {
            (0..size).for_each(|j| {
                variances.col_mut(j)[first..][steps.clone()].fill(covariance[j * size + j].max(0.0))
            });
        })
        .factors;
    (0..first).rev().for_each(|step| variances[(step, 0)] = variances[(step + 1, 0)] + system.innovation);
    Ok((
        Matrix::from_fn(variances.rows(), size, |step, j| factors[(step.saturating_sub(first), j)]),
        variances,
    ))
}

/// The errors of the smoothed factors do not depend on the values, so those of a simulated series with
/// the same gaps serve (Durbin and Koopman, 2002).
fn drawn(model: &DynamicFactor, system: &System, data: Columns, seed: u64) -> Result<(Matrix, Matrix)> {
    let smooth = |values| smoothed(system, &Series::new(values, model.is_local_level));
    let (values, factors) = simulated(model, system, data.rows(), seed)?;
    let seen =
        Vec::from_iter(values.as_slice().iter().zip(data.as_slice()).map(|(new, old)| new + 0.0 * old));
    let ((means, variances), theirs) =
        (smooth(data)?, smooth(Columns::new(&seen, data.rows(), data.cols()))?.0);
    Ok((means.plus(1.0, &factors).plus(-1.0, &theirs), variances))
}

fn forecast(system: &System, next: &[f64], n_steps: usize, control: &Control) -> Result<(Matrix, Matrix)> {
    let (size, n_factors, loadings) =
        (system.transition.rows(), system.loadings.cols(), system.loadings.transpose());
    let (mut state, mut covariance) =
        (next[..size].to_vec(), Matrix::from_vec(size, size, next[size..].to_vec()));
    let (mut means, mut variances) = (Vec::new(), Vec::new());
    for _ in 0..n_steps {
        control.check()?;
        let spread = Matrix::from_fn(n_factors, n_factors, |i, j| covariance[(i, j)]);
        means.extend_from_slice(&state[..n_factors]);
        variances.extend(spread.diagonal());
        for (item, (intercept, residual)) in system.intercepts.iter().zip(&system.residuals).enumerate() {
            means.push(intercept + dot(loadings.col(item), &state[..n_factors]));
            variances.push(residual + dot(loadings.col(item), &spread.apply(loadings.col(item))));
        }
        (state, covariance) = (system.transition.apply(&state), system.advanced(&covariance));
    }
    let by_step = |values| Matrix::from_vec(n_factors + loadings.cols(), n_steps, values).transpose();
    Ok((by_step(means), by_step(variances)))
}

/// The items and the factors.
fn simulated(model: &DynamicFactor, system: &System, n_steps: usize, seed: u64) -> Result<(Matrix, Matrix)> {
    let start = if model.is_local_level { None } else { Some(Cholesky::new(system.stationary()?)?.lower()) };
    let (size, n_factors, loadings) =
        (system.transition.rows(), system.loadings.cols(), system.loadings.transpose());
    let mut stream = random::stream(seed, 0);
    let mut normal = || stream.sample::<f64, _>(StandardNormal);
    let mut state =
        start.map_or(vec![0.0; size], |root| root.apply(&Vec::from_iter((0..size).map(|_| normal()))));
    let (mut values, mut factors) =
        (Matrix::zeros(n_steps, loadings.cols()), Matrix::zeros(n_steps, n_factors));
    for step in 0..n_steps {
        (0..n_factors).for_each(|j| factors[(step, j)] = state[j]);
        for (item, (intercept, residual)) in system.intercepts.iter().zip(&system.residuals).enumerate() {
            values[(step, item)] =
                intercept + dot(loadings.col(item), &state[..n_factors]) + residual.sqrt() * normal();
        }
        state = system.transition.apply(&state);
        state[..n_factors].iter_mut().for_each(|factor| *factor += system.innovation.sqrt() * normal());
    }
    Ok((values, factors))
}
