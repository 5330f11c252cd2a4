//! Relates classes to covariates and outcomes after the classes have been fitted.
//!
//! Every method solves equations `Σ wᵢψᵢ(γ; θ) = 0` in which the first step's estimates `θ` are
//! held fixed. Stacked on the first step's scores `sᵢ`, they give each unit the influence
//!
//! ```text
//! A⁻¹ (ψᵢ + C V sᵢ)      A = −Σ wᵢ ∂ψᵢ/∂γ      C = Σ wᵢ ∂ψᵢ/∂θ      V = the inverse information of θ
//! ```
//!
//! and the sampling design turns those into a covariance.

mod assignment;
mod influence;
mod structural;
#[cfg(test)]
mod tests;

use std::ops::Range;

use serde::Deserialize;

use self::assignment::Assignment;
use self::structural::{Link, Structural};
use crate::control::Control;
use crate::error::Result;
use crate::family::{Binomial, Family, Gaussian, Poisson};
use crate::inference::Design;
use crate::inference::vuong::Maximum;
use crate::numeric::{Cholesky, Columns, Matrix};

/// A fitted mixture whose class sizes are the same for every unit, or within each group.
pub trait FirstStep: Maximum {
    /// `τ`, units × classes.
    fn posterior(&self) -> Matrix;

    /// `ln fₖ(yᵢ)`, units × classes.
    fn log_densities(&self) -> Matrix;

    /// `∂ ln fₖ(yᵢ)` or, `with_prior`, `∂ ln πₖfₖ(yᵢ)`, in the coordinates of the scores.
    fn class_scores(&self, class: usize, units: Range<usize>, with_prior: bool) -> Matrix;
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// The assigned class is an indicator with known errors (Vermunt, 2010).
    Ml,
    /// Units are weighted by the inverse of those errors (Bolck, Croon and Hagenaars, 2004).
    Bch,
    /// The indicators themselves stay in the likelihood (Bakk and Kuha, 2018).
    TwoStep,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Distal {
    Gaussian,
    Binomial,
    Poisson,
}

/// One regression: of the class on covariates, or of an outcome on the class and covariates.
/// Everything has one row for each unit of the first step, and is finite where it is not used.
#[derive(Debug, Clone, Copy)]
pub struct Analysis<'a> {
    pub method: Method,
    /// As `Membership` takes them.
    pub covariates: Columns<'a>,
    /// A Gaussian outcome is standardized.
    pub outcome: Option<(Distal, &'a [f64])>,
    pub used: &'a [bool],
}

impl Analysis<'_> {
    /// Whether the covariates have full rank among the rows that have weight.
    fn varies_under(&self, weights: &[f64]) -> bool {
        let entry = |i: usize, j: usize| j.checked_sub(1).map_or(1.0, |j| self.covariates.col(j)[i]);
        let own =
            Vec::from_iter(weights.iter().zip(self.used).map(|(weight, &used)| weight * f64::from(used)));
        let columns = Matrix::from_fn(own.len(), self.covariates.cols() + 1, entry);
        Cholesky::with_margin(columns.weighted_gram(&own), 1e-10).is_ok()
    }
}

/// The parameters are the membership coefficients, unless the method is BCH with an outcome; then
/// the outcome's intercept in each class, its slopes, and its log variance in each class if it has one.
#[derive(Debug, Clone)]
pub struct Estimate {
    pub params: Vec<f64>,
    /// NaN for BCH, which has no likelihood.
    pub loglik: f64,
    pub converged: bool,
    /// One column for each direction in which the parameters diverge or are not identified.
    pub diverging: Matrix,
}

pub struct Results {
    pub estimates: Vec<Estimate>,
    /// Of all analyses' parameters, one after another.
    pub covariance: Matrix,
    /// `P(assigned class | true class)`, with a row for each true class.
    pub classification: Matrix,
}

pub fn fit(
    first: &dyn FirstStep,
    analyses: &[Analysis],
    design: &Design,
    control: &Control,
) -> Result<Results> {
    let weights = design.weights().unwrap_or_else(|| vec![1.0; first.n_units()]);
    let assignment = Assignment::new(first.posterior(), first.log_densities(), &weights);
    let (mut estimates, mut influences) = (Vec::new(), Vec::new());
    for analysis in analyses {
        let (estimate, influence) = solve_any(Some(first), &assignment, analysis, control)?;
        estimates.push(estimate);
        influences.extend(influence.into_vec());
    }
    let influences = Matrix::from_vec(weights.len(), influences.len() / weights.len(), influences);
    Ok(Results { estimates, covariance: design.meat(&influences), classification: assignment.errors })
}

/// The last steps of one bootstrap draw, from its first step's `τ` and `ln f`: for each analysis, its
/// parameters and then the number of directions in which they diverge, or NaN if it has no solution.
pub fn refit(
    posterior: Matrix,
    log_densities: Matrix,
    weights: &[f64],
    analyses: &[Analysis],
    control: &Control,
) -> Result<Vec<f64>> {
    let (assignment, mut values) = (Assignment::new(posterior, log_densities, weights), Vec::new());
    for analysis in analyses {
        let is_informed = analysis.varies_under(weights);
        let Estimate { params, converged, diverging, .. } =
            solve_any(None, &assignment, analysis, control)?.0;
        let found = params.into_iter().chain([diverging.cols() as f64]);
        values.extend(found.map(|value| if converged && is_informed { value } else { f64::NAN }));
    }
    Ok(values)
}

/// The estimate and, given the `first` step, each unit's influence on it.
fn solve_any(
    first: Option<&dyn FirstStep>,
    assignment: &Assignment,
    analysis: &Analysis,
    control: &Control,
) -> Result<(Estimate, Matrix)> {
    match analysis.outcome {
        Some((Distal::Binomial, _)) => solve::<Binomial>(first, assignment, analysis, control),
        Some((Distal::Poisson, _)) => solve::<Poisson>(first, assignment, analysis, control),
        _ => solve::<Gaussian>(first, assignment, analysis, control),
    }
}

fn solve<F: Family>(
    first: Option<&dyn FirstStep>,
    assignment: &Assignment,
    analysis: &Analysis,
    control: &Control,
) -> Result<(Estimate, Matrix)> {
    let link = match analysis.method {
        Method::Ml => Link::LogDensities(assignment.log_densities()?),
        Method::Bch => Link::Weights(assignment.bch_weights()?),
        Method::TwoStep => Link::LogDensities(assignment.fitted.clone()),
    };
    let model = Structural::<F>::new(analysis, link, assignment.weights);
    let (estimate, inverse) = model.estimate(&assignment.posterior, control)?;
    let influence = match first.zip(inverse) {
        Some((first, inverse)) => {
            influence::equations(first, assignment, &model, analysis.method, &estimate.params, control)?
                .dot(&inverse)
        }
        None => Matrix::zeros(assignment.weights.len(), estimate.params.len()),
    };
    Ok((estimate, influence))
}
