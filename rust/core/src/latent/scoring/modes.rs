//! Posterior modes and weighted-likelihood scores.
//!
//! Warm's equation is no gradient, so every method is solved as an equation: by Fisher scoring, with a
//! secant's step length and a radius that shrinks when a step overshoots.

use super::Test;
use super::bank::Bank;
use super::information::{Information, Method};
use crate::error::Result;
use crate::likelihood::Answer;
use crate::numeric::simd::Lane;
use crate::numeric::{Cholesky, Matrix, dot};
use crate::parallel;

const MAX_ITER: usize = 300;
/// Of the squared distance from the root, in standard errors.
const TOLERANCE: f64 = 1e-13;
/// The longest step, in the predictor of an item of the usual slope.
const RADIUS: f64 = 1.5;

impl Test<'_> {
    /// `moments` has each row's scores, then their error variances; NaN where the answers give none.
    /// The search starts from any `theta`.
    pub(super) fn modes(&self, method: Method) -> Result<Answer> {
        let blocks = self.blocks();
        let solvers = Vec::from_iter(self.banks.iter().map(|bank| Solver::new(bank, method)));
        let found = parallel::map(blocks.len(), |block| {
            let (group, rows) = &blocks[block];
            let solver = &solvers[*group];
            let lanes = solver.bank.lanes(&self.data, rows, self.theta);
            self.control
                .check()
                .map(|()| solver.solve(lanes, &solver.bank.answers(&self.data, rows), rows.len()))
        });
        let mut moments = Matrix::zeros(self.data.len(), 2 * self.model.groups[0].latents().len());
        for ((_, rows), block) in blocks.iter().zip(found) {
            moments.add_at(rows, &Vec::from_iter(0..moments.cols()), &block?);
        }
        Ok(Answer::from([("moments", moments)]))
    }
}

struct Solver<'a> {
    bank: &'a Bank<'a>,
    method: Method,
    latents: Vec<usize>,
    precision: Matrix,
    regression: (Matrix, Vec<f64>),
    /// The usual size of a slope on each axis.
    slopes: Vec<f64>,
}

impl<'a> Solver<'a> {
    fn new(bank: &'a Bank, method: Method) -> Self {
        let usual = |axis: usize| {
            let own = bank.loadings.iter().flatten().filter(|loading| loading.0 == axis);
            let sizes = Vec::from_iter(own.flat_map(|loading| &loading.1).map(|slope| slope.abs()));
            sizes.iter().sum::<f64>() / sizes.len() as f64
        };
        Self {
            bank,
            method,
            latents: bank.values.group.latents(),
            precision: bank.covariance.inverse(),
            regression: bank.regression(),
            slopes: (0..bank.factors.len()).map(usual).collect(),
        }
    }

    fn solve(&self, mut lanes: Vec<Lane>, answers: &[Lane], count: usize) -> Matrix {
        let (bank, size) = (self.bank, self.bank.factors.len());
        let means =
            Vec::from_iter(bank.values.group.variables.iter().enumerate().map(|(j, _)| bank.mean(j, &lanes)));
        let mut result = Matrix::from_fn(count, 2 * self.latents.len(), |_, _| f64::NAN);
        let mut sums = Information::new(size, self.method);
        let mut open = Vec::from_iter((0..count).map(|person| (person, Search::new(size))));
        for _ in 0..MAX_ITER {
            sums.clear();
            answers.iter().enumerate().for_each(|(item, answers)| sums.add(bank, item, &lanes, answers));
            open.retain_mut(|(person, search)| {
                let person = *person;
                let offset =
                    Vec::from_iter(bank.factors.iter().map(|&j| lanes[j][person] - means[j][person]));
                let Some((score, curvature, inverse)) = self.equation(&sums, person, &offset) else {
                    return false;
                };
                let direction = inverse.apply(&score);
                if dot(&direction, &score) > TOLERANCE {
                    let step = search.advance(score, direction, &curvature, &self.slopes);
                    bank.factors.iter().zip(step).for_each(|(&j, step)| lanes[j][person] += step);
                    return true;
                }
                for (column, (offset, variance)) in
                    self.finish(&sums, person, &offset, inverse).into_iter().enumerate()
                {
                    result[(person, column)] = means[self.latents[column]][person] + offset;
                    result[(person, self.latents.len() + column)] = variance;
                }
                false
            });
            if open.is_empty() {
                break;
            }
        }
        result
    }

    /// The function whose root is sought, with its expected curvature and the inverse of that.
    fn equation(
        &self,
        sums: &Information,
        person: usize,
        offset: &[f64],
    ) -> Option<(Vec<f64>, Matrix, Matrix)> {
        let (mut score, mut curvature) = (sums.score(person), sums.expected(person));
        if self.method == Method::Map {
            crate::numeric::add_scaled(&mut score, -1.0, &self.precision.apply(offset));
            curvature = curvature.plus(1.0, &self.precision);
        }
        // A factor with no answer stays where it is.
        for axis in 0..score.len() {
            curvature[(axis, axis)] += f64::from(curvature[(axis, axis)] == 0.0);
        }
        let inverse = Cholesky::with_margin(curvature.clone(), 1e-9).ok()?.inverse();
        sums.add_weighting(person, &inverse, &mut score);
        score.iter().all(|entry| entry.is_finite()).then_some((score, curvature, inverse))
    }

    /// Each latent variable's distance from its mean, and its error variance.
    fn finish(&self, sums: &Information, person: usize, offset: &[f64], inverse: Matrix) -> Vec<(f64, f64)> {
        if self.method != Method::Map {
            let information = sums.expected(person).diagonal();
            let own = |latent: &usize| match self.bank.factors.iter().position(|factor| factor == latent) {
                Some(axis) if information[axis] > 0.0 => (offset[axis], inverse[(axis, axis)]),
                _ => (f64::NAN, f64::NAN),
            };
            return self.latents.iter().map(own).collect();
        }
        let observed = Cholesky::new(sums.observed(person).plus(1.0, &self.precision));
        let (slopes, residual) = &self.regression;
        let spread = slopes.dot(&observed.map_or(inverse, |factor| factor.inverse())).dot_t(slopes);
        slopes
            .apply(offset)
            .into_iter()
            .enumerate()
            .map(|(j, offset)| (offset, spread[(j, j)] + residual[j]))
            .collect()
    }
}

/// One person's last step, and the score before it.
struct Search {
    step: Vec<f64>,
    score: Vec<f64>,
    length: f64,
    radius: f64,
}

impl Search {
    fn new(size: usize) -> Self {
        Self { step: vec![0.0; size], score: vec![0.0; size], length: 0.0, radius: RADIUS }
    }

    fn advance(
        &mut self,
        score: Vec<f64>,
        direction: Vec<f64>,
        curvature: &Matrix,
        slopes: &[f64],
    ) -> &[f64] {
        let (before, after) = (dot(&self.step, &self.score), dot(&self.step, &score));
        let secant = dot(&self.step, &curvature.apply(&self.step)) / (before - after);
        self.radius = if after < -0.5 * before { self.length / 2.0 } else { (1.3 * self.radius).min(RADIUS) };
        let full = direction.iter().zip(slopes).map(|(step, slope)| (step * slope).abs()).fold(0.0, f64::max);
        let wanted = if secant > 0.0 { secant.clamp(0.02, 50.0) } else { 1.0 + f64::from(before > 0.0) };
        let share = wanted.min(self.radius / full);
        (self.step, self.score, self.length) =
            (direction.iter().map(|step| share * step).collect(), score, share * full);
        &self.step
    }
}
