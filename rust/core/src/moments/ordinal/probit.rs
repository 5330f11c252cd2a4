//! The ordered probit regression of one variable: `P(y ≤ c | x) = Φ(τ꜀ − xᵀβ)`.

use crate::error::{Feasible, Infeasible};
use crate::estimate::{Curvature, Objective};
use crate::numeric::bivariate::Limit;
use crate::numeric::distributions::normal_pdf;
use crate::numeric::{Matrix, add_scaled, dot};

/// The range of a standard normal variable that an answer stands for. One that lies mostly above 0
/// is stored as its mirror image, where small probabilities keep their digits.
#[derive(Debug, Clone, Copy)]
pub struct Interval {
    pub low: Limit,
    pub high: Limit,
    pub mirrored: bool,
}

impl Interval {
    pub fn new(low: f64, high: f64) -> Self {
        let mirrored = low + high > 0.0;
        let (low, high) = if mirrored { (-high, -low) } else { (low, high) };
        Self { low: Limit::new(low), high: Limit::new(high), mirrored }
    }

    /// Of a category, for a response with this mean and a variance of 1.
    pub fn of(thresholds: &[f64], category: usize, mean: f64) -> Self {
        let low = category.checked_sub(1).map_or(f64::NEG_INFINITY, |below| thresholds[below]);
        Self::new(low - mean, thresholds.get(category).unwrap_or(&f64::INFINITY) - mean)
    }

    pub fn probability(&self) -> f64 {
        self.high.cdf - self.low.cdf
    }

    pub fn sign(&self) -> f64 {
        if self.mirrored { -1.0 } else { 1.0 }
    }

    /// From derivatives in the stored limits to those in the true ones.
    pub fn restore(&self, [low, high]: [f64; 2]) -> [f64; 2] {
        if self.mirrored { [-high, -low] } else { [low, high] }
    }

    /// The derivatives of `ln P` in the lower and upper limit.
    pub fn slopes(&self) -> [f64; 2] {
        self.restore(
            [-normal_pdf(self.low.at), normal_pdf(self.high.at)].map(|slope| slope / self.probability()),
        )
    }

    /// `−∂² ln P` in the lower limit, in both, and in the upper one.
    pub fn curvatures(&self) -> [f64; 3] {
        let [low, high] = self.slopes();
        let [from, to] =
            self.restore([self.low.at, self.high.at].map(|at| if at.is_finite() { at } else { 0.0 }));
        [low * (from + low), low * high, high * (to + high)]
    }
}

/// Adds the derivatives in thresholds and slopes that follow from those in an answer's two limits.
pub fn add_score(score: &mut [f64], category: usize, covariates: &[f64], [low, high]: [f64; 2]) {
    let (thresholds, slopes) = score.split_at_mut(score.len() - covariates.len());
    if category > 0 {
        thresholds[category - 1] += low;
    }
    if category < thresholds.len() {
        thresholds[category] += high;
    }
    add_scaled(slopes, -(low + high), covariates);
}

pub struct Probit<'a> {
    /// The row, category and weight of each answer.
    pub answers: Vec<(usize, usize, f64)>,
    /// A column per row.
    pub covariates: &'a Matrix,
}

impl Objective for Probit<'_> {
    type Workspace = Vec<Interval>;

    fn workspace(&self) -> Vec<Interval> {
        Vec::new()
    }

    fn evaluate(&self, params: &[f64], gradient: &mut [f64], intervals: &mut Vec<Interval>) -> Feasible<f64> {
        let (thresholds, slopes) = params.split_at(params.len() - self.covariates.rows());
        let mut value = 0.0;
        gradient.fill(0.0);
        intervals.clear();
        for &(row, category, weight) in &self.answers {
            let covariates = self.covariates.col(row);
            let interval = Interval::of(thresholds, category, dot(slopes, covariates));
            value -= weight * interval.probability().ln();
            add_score(gradient, category, covariates, interval.slopes().map(|slope| -weight * slope));
            intervals.push(interval);
        }
        if value.is_finite() { Ok(value) } else { Err(Infeasible::NotFinite) }
    }

    fn curvature(&self, _: Curvature, params: &[f64], intervals: &mut Vec<Interval>) -> Matrix {
        let (size, n_thresholds) = (params.len(), params.len() - self.covariates.rows());
        let mut result = Matrix::zeros(size, size);
        for (&(row, category, weight), interval) in self.answers.iter().zip(intervals) {
            let ([low, both, high], covariates) =
                (interval.curvatures().map(|value| weight * value), self.covariates.col(row));
            if category > 0 {
                add_score(result.col_mut(category - 1), category, covariates, [low, both]);
            }
            if category < n_thresholds {
                add_score(result.col_mut(category), category, covariates, [both, high]);
            }
            for (k, x) in covariates.iter().enumerate() {
                let pulls = [-x * (low + both), -x * (both + high)];
                add_score(result.col_mut(n_thresholds + k), category, covariates, pulls);
            }
        }
        result
    }
}
