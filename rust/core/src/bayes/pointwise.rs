//! Each unit's predictive density by WAIC, and by Pareto-smoothed importance sampling (Vehtari, Gelman
//! and Gabry, 2017). The draws stream past, and only the tail of a unit's weights is kept.

use super::Target;
use crate::control::Control;
use crate::error::{Feasible, Result};
use crate::numeric::Matrix;
use crate::parallel;

/// The most values in the tails at one time. More units take several passes over the draws.
const MOST_KEPT: usize = 1 << 24;
/// The most log densities at one time.
const MOST_IN_BATCH: usize = 1 << 22;

/// `ln Σ exp x`, as the largest term and the sum relative to it.
#[derive(Clone, Copy)]
struct LogSum(f64, f64);

impl LogSum {
    const EMPTY: Self = Self(f64::NEG_INFINITY, 0.0);

    fn with(self, term: f64) -> Self {
        if term > self.0 {
            Self(term, 1.0 + self.1 * (self.0 - term).exp())
        } else {
            Self(self.0, self.1 + (term - self.0).exp())
        }
    }

    fn total(self) -> f64 {
        self.0 + self.1.ln()
    }
}

#[derive(Clone)]
struct Unit {
    density: LogSum,
    /// Welford's running mean and sum of squares of the log density.
    moments: (f64, f64, f64),
    /// The log weights `−ℓ` that may be among the largest, the least of them that are, and the others.
    tail: Vec<f64>,
    floor: f64,
    body: LogSum,
}

impl Unit {
    fn add(&mut self, log_density: f64, n_tail: usize) {
        let (count, mean, squares) = self.moments;
        let next = mean + (log_density - mean) / (count + 1.0);
        self.moments = (count + 1.0, next, squares + (log_density - mean) * (log_density - next));
        self.density = self.density.with(log_density);
        if -log_density < self.floor {
            self.body = self.body.with(-log_density);
        } else {
            self.tail.push(-log_density);
            if self.tail.len() > 2 * n_tail {
                self.trim(n_tail);
            }
        }
    }

    /// Keeps the `n_tail` largest, and the one below them.
    fn trim(&mut self, n_tail: usize) {
        self.floor = *self.tail.select_nth_unstable_by(n_tail, |a, b| b.total_cmp(a)).1;
        self.body = self.tail.drain(n_tail + 1..).fold(self.body, LogSum::with);
    }

    /// The log of the mean density, the variance of the log density, the leave-one-out log density,
    /// and the Pareto shape.
    fn finish(mut self, n_tail: usize) -> Vec<f64> {
        self.trim(n_tail);
        self.tail.sort_by(f64::total_cmp);
        let (count, tail, top) = (self.moments.0, &self.tail[1..], self.tail[n_tail]);
        let cut = (self.floor - top).exp();
        let (shape, scale) = pareto(&Vec::from_iter(tail.iter().map(|weight| (weight - top).exp() - cut)));
        // In the body, a weight times its density is 1.
        let (mut weights, mut products) =
            (self.body.with(self.floor), LogSum::EMPTY.with((count - n_tail as f64).ln()));
        for (k, &raw) in tail.iter().enumerate() {
            let quantile = scale * (-shape * (-(k as f64 + 0.5) / n_tail as f64).ln_1p()).exp_m1() / shape;
            let smoothed = if quantile.is_finite() { top + (cut + quantile).ln().min(0.0) } else { raw };
            (weights, products) = (weights.with(smoothed), products.with(smoothed - raw));
        }
        let variance = self.moments.2 / (count - 1.0);
        vec![self.density.total() - count.ln(), variance, products.total() - weights.total(), shape]
    }
}

/// The shape and scale of a generalized Pareto distribution for these sorted excesses (Zhang and
/// Stephens, 2009), with the shape drawn towards 0.5 by ten observations.
fn pareto(excesses: &[f64]) -> (f64, f64) {
    let (count, size) = (excesses.len() as f64, 30 + excesses.len().isqrt());
    let quartile = excesses[((count / 4.0 + 0.5) as usize).max(1) - 1];
    let shape = |rate: f64| excesses.iter().map(|excess| (-rate * excess).ln_1p()).sum::<f64>() / count;
    let rate = |j: usize| {
        excesses[excesses.len() - 1].recip()
            + (1.0 - (size as f64 / (j as f64 + 0.5)).sqrt()) / (3.0 * quartile)
    };
    let profile = |rate: f64| {
        let shape = shape(rate);
        count * ((-rate / shape).ln() - shape - 1.0)
    };
    let heights = Vec::from_iter((0..size).map(|j| profile(rate(j))));
    let total = heights.iter().copied().fold(LogSum::EMPTY, LogSum::with).total();
    let rate: f64 = (0..size).map(|j| rate(j) * (heights[j] - total).exp()).sum();
    ((count * shape(rate) + 5.0) / (count + 10.0), -shape(rate) / rate)
}

/// A row for each unit, as [`Unit::finish`] has it. `draws` has a column of parameters for each draw.
pub fn pointwise(target: &dyn Target, draws: &Matrix, control: &Control) -> Result<Matrix> {
    let (n_units, n_draws) = (target.counts().len(), draws.cols() as f64);
    let n_tail = (0.2 * n_draws).min(3.0 * n_draws.sqrt()).ceil() as usize;
    let (empty, floor) = (LogSum::EMPTY, f64::NEG_INFINITY);
    let blank = Unit { density: empty, moments: (0.0, 0.0, 0.0), tail: Vec::new(), floor, body: empty };
    let mut rows = Vec::with_capacity(n_units);
    for pass in parallel::blocks(0..n_units, MOST_KEPT / (2 * n_tail)) {
        let mut units = vec![blank.clone(); pass.len()];
        for batch in parallel::blocks(0..draws.cols(), (MOST_IN_BATCH / n_units).clamp(2, 256)) {
            control.check()?;
            let logs = parallel::map(batch.len(), |draw| target.log_densities(draws.col(batch.start + draw)));
            let logs = logs.into_iter().collect::<Feasible<Vec<_>>>()?;
            for (unit, position) in units.iter_mut().zip(pass.clone()) {
                logs.iter().for_each(|draw| unit.add(draw[position], n_tail));
            }
        }
        rows.extend(parallel::map(units.len(), |unit| units[unit].clone().finish(n_tail)));
    }
    Ok(Matrix::from_columns(4, &rows).transpose())
}
