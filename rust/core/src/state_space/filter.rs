//! The Kalman filter, with each step's items collapsed to the size of the factors.
//!
//! Over the items that are observed, let `C = ΛᵀΨ⁻¹Λ` and `b = ΛᵀΨ⁻¹(y − μ)`. If the factors are
//! predicted as `a` with covariance `S`, then
//!
//! ```text
//! M = S⁻¹ + C      δ = M⁻¹(b − Ca)      u = S⁻¹δ      e = y − μ − Λ(a + δ)
//! −2ℓₜ = Σ ln 2πψ + ln|S| + ln|M| + eᵀΨ⁻¹e + uᵀδ
//! ```
//!
//! Covariances depend on the data only through its gaps, so a run of steps shares them once they are steady.

use std::f64::consts::TAU;

use super::system::{System, add_product, corner, is_steady, times};
use crate::error::Feasible;
use crate::numeric::{Columns, Matrix, add_scaled, cholesky, dot};

pub struct Series {
    /// Steps × items, with 0 in the gaps; and 1 for what was observed.
    pub values: Matrix,
    pub seen: Matrix,
    /// Of each item.
    pub counts: Vec<f64>,
    /// For each step, whether its gaps are those of the step before.
    is_repeat: Vec<bool>,
    /// Under a diffuse start, the first step with a value, and that value. The series begins there,
    /// and is conditional on it.
    pub anchor: Option<(usize, f64)>,
}

impl Series {
    pub fn new(data: Columns<'_>, is_diffuse: bool) -> Self {
        let anchor =
            data.col(0).iter().copied().enumerate().find(|step| !step.1.is_nan()).filter(|_| is_diffuse);
        let first = anchor.map_or(0, |anchor| anchor.0);
        let is_seen = |step: usize, item: usize| {
            !(data.col(item)[first + step].is_nan() || anchor.is_some() && step == 0)
        };
        let (n_steps, items) = (data.rows() - first, || 0..data.cols());
        let seen = Matrix::from_fn(n_steps, data.cols(), |step, item| f64::from(is_seen(step, item)));
        Self {
            values: Matrix::from_fn(n_steps, data.cols(), |t, j| {
                if is_seen(t, j) { data.col(j)[first + t] } else { 0.0 }
            }),
            counts: items().map(|item| seen.col(item).iter().sum()).collect(),
            is_repeat: (0..n_steps)
                .map(|t| t > 0 && items().all(|j| is_seen(t, j) == is_seen(t - 1, j)))
                .collect(),
            seen,
            anchor,
        }
    }

    pub fn len(&self) -> usize {
        self.values.rows()
    }

    /// An item's `y − μ − λᵀf`, or 0 in a gap. `factors` is steps × factors, and may have no columns.
    pub fn residuals(&self, system: &System, item: usize, factors: &Matrix, residuals: &mut Vec<f64>) {
        residuals.clear();
        residuals.extend(self.values.col(item).iter().map(|value| value - system.intercepts[item]));
        (0..factors.cols()).for_each(|j| add_scaled(residuals, -system.loadings[(item, j)], factors.col(j)));
        if self.counts[item] < self.len() as f64 {
            residuals.iter_mut().zip(self.seen.col(item)).for_each(|(residual, seen)| *residual *= seen);
        }
    }
}

/// What the steps from `first` to `end` share.
pub struct Gain {
    pub first: usize,
    pub end: usize,
    /// `P`, of the predicted state.
    pub covariance: Matrix,
    /// `W = ΛᵀF⁻¹Λ`, where `F` is the covariance of the predicted items.
    pub precision: Matrix,
}

/// The matrices that the means of a run of steps need.
struct Update {
    /// `M⁻¹` and `−M⁻¹C`.
    of_items: Matrix,
    of_prediction: Matrix,
    /// `S⁻¹`.
    inverse: Matrix,
    log_det: f64,
    precision: Matrix,
}

pub struct Filtered {
    pub loglik: f64,
    pub gains: Vec<Gain>,
    /// A column for each step, and for the one after the last: the predicted state.
    pub predicted: Matrix,
    /// A column for each step: `u`.
    pub surprises: Matrix,
    /// Of the state after the last step.
    pub next_covariance: Matrix,
}

impl Series {
    pub fn filter(&self, system: &System) -> Feasible<Filtered> {
        let (n_steps, size, n_factors) = (self.len(), system.transition.rows(), system.loadings.cols());
        let mut filtered = Filtered {
            loglik: 0.0,
            gains: Vec::new(),
            predicted: Matrix::zeros(size, n_steps + 1),
            surprises: Matrix::zeros(n_factors, n_steps),
            next_covariance: match self.anchor {
                Some(_) => Matrix::from_diagonal(&system.residuals),
                None => system.stationary()?,
            },
        };
        filtered.predicted[(0, 0)] = self.anchor.map_or(0.0, |anchor| anchor.1);
        let (mut factors, mut first) = (self.collapsed(system), 0);
        while first < n_steps {
            let update = self.update(system, first, &filtered.next_covariance)?;
            let (covariance, leading) =
                (&filtered.next_covariance, corner(&filtered.next_covariance, size, n_factors));
            let learnt = times(&times(&leading, &update.precision), &leading.transpose());
            let next = system.advanced(&learnt.scaled(-1.0).plus(1.0, covariance));
            let n_repeats = || self.is_repeat[first + 1..].iter().take_while(|&&is_repeat| is_repeat).count();
            let end = first + 1 + if is_steady(covariance, &next) { n_repeats() } else { 0 };
            filtered.follow(system, &update, &times(&system.transition, &leading), first..end, &mut factors);
            let covariance = std::mem::replace(&mut filtered.next_covariance, next);
            filtered.gains.push(Gain { first, end, covariance, precision: update.precision });
            first = end;
        }
        let mut residuals = Vec::new();
        for (item, (variance, count)) in system.residuals.iter().zip(&self.counts).enumerate() {
            self.residuals(system, item, &factors, &mut residuals);
            filtered.loglik -= 0.5 * (count * (TAU * variance).ln() + dot(&residuals, &residuals) / variance);
        }
        Ok(filtered)
    }

    /// `b`, steps × factors.
    fn collapsed(&self, system: &System) -> Matrix {
        let (mut collapsed, mut centred) = (Matrix::zeros(self.len(), system.loadings.cols()), Vec::new());
        for (item, variance) in system.residuals.iter().enumerate() {
            self.residuals(system, item, &Matrix::default(), &mut centred);
            for factor in 0..collapsed.cols() {
                add_scaled(collapsed.col_mut(factor), system.loadings[(item, factor)] / variance, &centred);
            }
        }
        collapsed
    }

    fn update(&self, system: &System, step: usize, covariance: &Matrix) -> Feasible<Update> {
        let (System { loadings, residuals, .. }, size) = (system, system.loadings.cols());
        let (zero, items) =
            (|| Matrix::zeros(size, size), || (0..residuals.len()).filter(|&j| self.seen[(step, j)] > 0.0));
        if items().next().is_none() {
            return Ok(Update {
                of_items: zero(),
                of_prediction: zero(),
                inverse: zero(),
                log_det: 0.0,
                precision: zero(),
            });
        }
        let mut information = zero();
        for item in items() {
            let precision = 1.0 / residuals[item];
            for b in 0..size {
                let factor = precision * loadings[(item, b)];
                (0..size).for_each(|a| information[(a, b)] += factor * loadings[(item, a)]);
            }
        }
        let (inverse, before) = inverted(corner(covariance, size, size))?;
        let (of_items, after) = inverted(information.clone().plus(1.0, &inverse))?;
        // `M⁻¹C = I − M⁻¹S⁻¹`. Each form loses its digits where the other is small.
        let taken = if information.trace() < inverse.trace() {
            times(&of_items, &information)
        } else {
            Matrix::identity(size).plus(-1.0, &times(&of_items, &inverse))
        };
        let precision = times(&inverse, &taken);
        Ok(Update {
            of_items,
            of_prediction: taken.scaled(-1.0),
            inverse,
            log_det: before + after,
            precision,
        })
    }
}

/// The inverse and the log determinant.
fn inverted(mut matrix: Matrix) -> Feasible<(Matrix, f64)> {
    let (size, mut inverse) = (matrix.rows(), Matrix::identity(matrix.rows()));
    cholesky::factor_small(matrix.as_mut_slice(), size)?;
    for j in 0..size {
        cholesky::forward(matrix.as_slice(), inverse.col_mut(j));
        cholesky::backward(matrix.as_slice(), inverse.col_mut(j));
    }
    Ok((inverse, 2.0 * (0..size).map(|j| matrix[(j, j)].ln()).sum::<f64>()))
}

impl Filtered {
    /// The means over a run of steps: `aₜ₊₁ = Taₜ + gain · uₜ`. `factors` comes as `b` and leaves as `a + δ`.
    fn follow(
        &mut self,
        system: &System,
        update: &Update,
        gain: &Matrix,
        steps: std::ops::Range<usize>,
        factors: &mut Matrix,
    ) {
        let (size, n_factors, mut squares) = (gain.rows(), gain.cols(), steps.len() as f64 * update.log_det);
        let mut shift = vec![0.0; n_factors];
        for step in steps {
            let (now, next) = self.predicted.as_mut_slice()[step * size..][..2 * size].split_at_mut(size);
            for (i, shift) in shift.iter_mut().enumerate() {
                let term =
                    |j| update.of_items[(i, j)] * factors[(step, j)] + update.of_prediction[(i, j)] * now[j];
                *shift = (0..n_factors).map(term).sum();
            }
            let surprise = self.surprises.col_mut(step);
            for i in 0..n_factors {
                surprise[i] = (0..n_factors).map(|j| update.inverse[(i, j)] * shift[j]).sum();
                squares += surprise[i] * shift[i];
                factors[(step, i)] = now[i] + shift[i];
            }
            add_product(next, &system.transition, now);
            add_product(next, gain, surprise);
        }
        self.loglik -= 0.5 * squares;
    }
}
