//! From a start to a maximum, with whatever curvature a likelihood offers.

use std::ops::Range;

use super::Likelihood;
use crate::control::Control;
use crate::error::{Feasible, Infeasible, Result};
use crate::estimate::multistart::{Record, best_of};
use crate::estimate::quasi_newton::updated;
use crate::estimate::{Curvature, Minimum, Objective, Settings, minimize};
use crate::inference::{Scores, cross_product};
use crate::numeric::{Cholesky, Matrix, difference, differences, random};
use crate::params::Constraints;

/// With fewer units for each parameter, the first-order information is a poor curvature.
const UNITS_PER_PARAMETER: usize = 10;

/// What every step of a search needs.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub constraints: &'a Constraints,
    /// Those that the likelihood was bound with.
    pub weights: Option<&'a [f64]>,
    pub max_iter: usize,
    pub seed: u64,
    pub control: &'a Control,
}

pub(super) struct Units<'a>(pub usize, pub super::UnitScores<'a>);

impl Scores for Units<'_> {
    fn n_units(&self) -> usize {
        self.0
    }

    fn scores(&self, units: Range<usize>) -> Matrix {
        self.1(units)
    }
}

/// `−∂²ℓ`: the model's own, or central differences of its gradient.
pub fn observed_information(likelihood: &(impl Likelihood + ?Sized), params: &[f64]) -> Feasible<Matrix> {
    if let Some(information) = likelihood.information(params) {
        return Ok(information);
    }
    let slopes = differences::jacobian(params, &|params| {
        let mut gradient = vec![0.0; params.len()];
        likelihood.evaluate(params, &mut gradient).map(|_| gradient)
    })?;
    Ok(slopes.transpose().plus(1.0, &slopes).scaled(-0.5))
}

/// Newton's method where the information is known, and BFGS where it is not.
pub fn climb(likelihood: &(impl Likelihood + ?Sized), start: &[f64], search: &Search) -> Result<Minimum> {
    climb_with(&Reversed { likelihood: &Borrowed(likelihood), weights: search.weights }, start, search)
}

fn climb_with(objective: &Reversed, start: &[f64], search: &Search) -> Result<Minimum> {
    let (mut start, settings) =
        (start.to_vec(), Settings { max_iter: search.max_iter, ..Settings::default() });
    search.constraints.clamp(&mut start);
    minimize(objective, search.constraints, &start, settings, &mut objective.workspace(), search.control)
}

/// Climbs from each start. A converged maximum wins over one that is not clearly higher.
pub fn from_starts(
    likelihood: &(impl Likelihood + ?Sized),
    starts: Range<usize>,
    search: &Search,
) -> Result<(Minimum, Record)> {
    let climb = |index: usize| {
        likelihood.climb(&likelihood.start(index, &mut random::stream(search.seed, index)), search)
    };
    best_of(&climb, starts, search.control)
}

/// The part of a likelihood that the optimizer sees, so that it is compiled once for all models.
trait Slopes: Sync {
    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<(f64, Option<Matrix>)>;
    fn own(&self, kind: Curvature, params: &[f64]) -> Option<Matrix>;
    fn guess(&self, params: &[f64], weights: Option<&[f64]>) -> Feasible<Matrix>;
}

struct Borrowed<'a, L: ?Sized>(&'a L);

impl<L: Likelihood + ?Sized> Slopes for Borrowed<'_, L> {
    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<(f64, Option<Matrix>)> {
        self.0.evaluate_informed(params, gradient)
    }

    fn own(&self, kind: Curvature, params: &[f64]) -> Option<Matrix> {
        match kind {
            Curvature::Observed => self.0.information(params),
            Curvature::Scoring => self.0.scoring(params).or_else(|| self.0.information(params).map(positive)),
        }
    }

    fn guess(&self, params: &[f64], weights: Option<&[f64]>) -> Feasible<Matrix> {
        if let Some(scoring) = self.0.scoring(params) {
            Ok(scoring)
        } else if self.0.n_units() >= UNITS_PER_PARAMETER * params.len() {
            Ok(cross_product(&Units(self.0.n_units(), self.0.scores(params)?), weights))
        } else {
            observed_information(self.0, params).map(positive)
        }
    }
}

/// The matrix with the signs of its negative eigenvalues turned.
pub fn positive(matrix: Matrix) -> Matrix {
    if Cholesky::new(matrix.clone()).is_ok() {
        return matrix;
    }
    let scales = matrix.unit_scales();
    let Ok((values, vectors)) = matrix.clone().rescaled(&scales).eigen() else { return matrix };
    let root = |k: usize, j: usize| values[k].abs().sqrt() * vectors[(j, k)] / scales[j];
    Matrix::from_fn(scales.len(), scales.len(), root).gram()
}

/// `−ℓ`.
struct Reversed<'a> {
    likelihood: &'a dyn Slopes,
    weights: Option<&'a [f64]>,
}

#[derive(Default)]
struct Secant {
    gradient: Vec<f64>,
    /// The point last evaluated, if its information came with it.
    informed: Option<(Vec<f64>, Matrix)>,
    /// The parameters, gradient and curvature of the last step, and how often that was updated.
    last: Option<(Vec<f64>, Vec<f64>, Matrix, usize)>,
}

impl Objective for Reversed<'_> {
    type Workspace = Secant;

    fn workspace(&self) -> Secant {
        Secant::default()
    }

    fn evaluate(&self, params: &[f64], gradient: &mut [f64], work: &mut Secant) -> Feasible<f64> {
        let (loglik, information) = self.likelihood.evaluate(params, gradient)?;
        work.informed = information.map(|information| (params.to_vec(), information));
        gradient.iter_mut().for_each(|slope| *slope = -*slope);
        work.gradient = gradient.to_vec();
        let is_finite = loglik.is_finite() && gradient.iter().all(|slope| slope.is_finite());
        if is_finite { Ok(-loglik) } else { Err(Infeasible::NotFinite) }
    }

    fn curvature(&self, kind: Curvature, params: &[f64], work: &mut Secant) -> Matrix {
        if let Some((_, information)) = work.informed.as_ref().filter(|informed| informed.0 == params) {
            return match kind {
                Curvature::Observed => information.clone(),
                Curvature::Scoring => positive(information.clone()),
            };
        }
        if let Some(own) = self.likelihood.own(kind, params) {
            return own;
        }
        // Far from the maximum the curvature changes quickly, so the updates begin afresh now and then.
        let (curvature, age) = match work.last.take().filter(|last| last.3 < 10 + 2 * params.len()) {
            Some((at, _, curvature, age)) if at == params => (curvature, age),
            Some((at, gradient, curvature, age)) => {
                (updated(curvature, &difference(params, &at), difference(&work.gradient, &gradient)), age + 1)
            }
            None => {
                let guess = self.likelihood.guess(params, self.weights);
                (guess.unwrap_or_else(|_| Matrix::identity(params.len())), 0)
            }
        };
        work.last = Some((params.to_vec(), work.gradient.clone(), curvature.clone(), age));
        curvature
    }
}
