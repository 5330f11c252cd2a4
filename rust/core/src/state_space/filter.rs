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

use std::collections::HashMap;
use std::f64::consts::TAU;
use std::ops::Range;

use super::shape::{Product, Shape, sum, with_shape};
use super::system::System;
use crate::error::Feasible;
use crate::numeric::{Columns, Matrix, add_scaled, dot};

/// Where `C` is this many times `S⁻¹`, as when an item has almost no residual variance, `δ` is refined once.
/// The rounding of `M⁻¹` times a large `b` would swamp that item's residual, and with it the gradient.
const STIFF: f64 = 100.0;

pub struct Series {
    /// Steps × items, with 0 in the gaps; and 1 for what was observed.
    pub values: Matrix,
    pub seen: Matrix,
    /// Of each item.
    pub counts: Vec<f64>,
    /// The distinct rows of `seen`, a column each, and which of them each step has.
    pub patterns: Matrix,
    pub pattern_of: Vec<usize>,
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
        let (patterns, pattern_of) = distinct_rows(&seen);
        Self {
            values: Matrix::from_fn(n_steps, data.cols(), |t, j| {
                if is_seen(t, j) { data.col(j)[first + t] } else { 0.0 }
            }),
            counts: items().map(|item| seen.col(item).iter().sum()).collect(),
            patterns,
            pattern_of,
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

fn distinct_rows(seen: &Matrix) -> (Matrix, Vec<usize>) {
    let (mut known, mut distinct, mut numbers) = (HashMap::new(), Vec::new(), Vec::<usize>::new());
    for step in 0..seen.rows() {
        let row = || (0..seen.cols()).map(|item| seen[(step, item)]);
        if step > 0 && (0..seen.cols()).all(|item| seen[(step, item)] == seen[(step - 1, item)]) {
            numbers.push(numbers[step - 1]);
            continue;
        }
        numbers.push(*known.entry(Vec::from_iter(row().map(|seen| seen > 0.0))).or_insert_with(|| {
            distinct.push(Vec::from_iter(row()));
            distinct.len() - 1
        }));
    }
    (Matrix::from_columns(seen.cols(), &distinct), numbers)
}

/// The matrices that the means of a run of steps need.
struct Update<S: Shape> {
    /// `M⁻¹` and `M⁻¹C`.
    of_items: S::Block,
    of_prediction: S::Block,
    /// `S⁻¹`.
    inverse: S::Block,
    /// `C`, and whether it is [`STIFF`].
    information: S::Block,
    is_stiff: bool,
    log_det: f64,
}

pub struct Filtered {
    pub loglik: f64,
    /// The runs of steps that share their covariances.
    pub runs: Vec<Range<usize>>,
    /// For each run: `P`, of the predicted state, and then `W = ΛᵀF⁻¹Λ`, where `F` is the covariance of
    /// the predicted items.
    pub gains: Vec<f64>,
    /// A column for each step, and for the one after the last: the predicted state.
    pub predicted: Matrix,
    /// A column for each step: `u`.
    pub surprises: Matrix,
    /// Of the state after the last step.
    pub next_covariance: Matrix,
}

impl Series {
    pub fn filter(&self, system: &System) -> Feasible<Filtered> {
        let (n_steps, (size, n_factors)) = (self.len(), system.sizes());
        let mut filtered = Filtered {
            loglik: 0.0,
            runs: Vec::new(),
            gains: Vec::new(),
            predicted: Matrix::zeros(size, n_steps + 1),
            surprises: Matrix::zeros(n_factors, n_steps),
            next_covariance: match self.anchor {
                Some(_) => Matrix::from_diagonal(&system.residuals),
                None => system.stationary()?,
            },
        };
        filtered.predicted[(0, 0)] = self.anchor.map_or(0.0, |anchor| anchor.1);
        let mut factors = self.collapsed(system);
        with_shape!(system.sizes(), shape => self.recur(shape, system, &mut filtered, &mut factors))?;
        let mut residuals = Vec::new();
        for (item, (variance, count)) in system.residuals.iter().zip(&self.counts).enumerate() {
            self.residuals(system, item, &factors, &mut residuals);
            filtered.loglik -= 0.5 * (count * (TAU * variance).ln() + dot(&residuals, &residuals) / variance);
        }
        Ok(filtered)
    }

    /// `factors` comes as `b` and leaves as `a + δ`.
    fn recur<S: Shape>(
        &self,
        shape: S,
        system: &System,
        filtered: &mut Filtered,
        factors: &mut Matrix,
    ) -> Feasible<()> {
        let ((size, n_factors), patterns) = (shape.sizes(), &self.pattern_of);
        let (informations, transition) =
            (self.informations(system), shape.load(size, system.transition.as_slice()));
        let (mut covariance, mut first) = (shape.load(size, filtered.next_covariance.as_slice()), 0);
        let mut scratch = [shape.vector(), shape.vector(), shape.vector()];
        while first < patterns.len() {
            let information = shape.load(n_factors, informations.col(patterns[first]));
            let update = Update::new(shape, &covariance, information)?;
            let precision = shape.times([n_factors; 3], &update.inverse, &update.of_prediction);
            let leading = shape.block(size, n_factors, |i, j| covariance[(i, j)]);
            let weighted = shape.times([size, n_factors, n_factors], &leading, &precision);
            let known = shape.block(size, size, |i, j| {
                covariance[(i, j)] - sum(n_factors, |l| weighted[(i, l)] * leading[(j, l)])
            });
            let next = shape.sandwich(&transition, &known, |i, j| system.shock(n_factors, i, j));
            let mut end = first + 1;
            if shape.is_steady(&covariance, &next) {
                end += patterns[end..].iter().take_while(|&&pattern| pattern == patterns[first]).count();
            }
            let gain = shape.times([size, size, n_factors], &transition, &leading);
            filtered.follow(shape, &update, [&transition, &gain], first..end, factors, &mut scratch);
            filtered.runs.push(first..end);
            shape.push(size, &covariance, &mut filtered.gains);
            shape.push(n_factors, &precision, &mut filtered.gains);
            (covariance, first) = (next, end);
        }
        filtered.next_covariance = shape.matrix(size, &covariance);
        Ok(())
    }

    /// A column for each pattern of gaps: `C`.
    fn informations(&self, System { loadings, residuals, .. }: &System) -> Matrix {
        let size = loadings.cols();
        let by_item = Matrix::from_fn(size * size, residuals.len(), |entry, item| {
            loadings[(item, entry % size)] * loadings[(item, entry / size)] / residuals[item]
        });
        by_item.dot(&self.patterns)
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
}

impl<S: Shape> Update<S> {
    #[inline(always)]
    fn new(shape: S, covariance: &S::Block, information: S::Block) -> Feasible<Self> {
        let (size, mut determinant) = (shape.sizes().1, Product::ONE);
        let inverse = shape.inverse(shape.block(size, size, |i, j| covariance[(i, j)]), &mut determinant)?;
        let both = shape.block(size, size, |i, j| information[(i, j)] + inverse[(i, j)]);
        let of_items = shape.inverse(both, &mut determinant)?;
        let (observed, prior) = (sum(size, |j| information[(j, j)]), sum(size, |j| inverse[(j, j)]));
        // `M⁻¹C = I − M⁻¹S⁻¹`. Each form loses its digits where the other is small.
        let of_prediction = if observed < prior {
            shape.times([size; 3], &of_items, &information)
        } else {
            let kept = shape.times([size; 3], &of_items, &inverse);
            shape.block(size, size, |i, j| f64::from(i == j) - kept[(i, j)])
        };
        let is_stiff = size > 1 && observed > STIFF * prior;
        Ok(Self { of_items, of_prediction, inverse, information, is_stiff, log_det: determinant.ln() })
    }
}

impl Filtered {
    /// The means over a run of steps: `aₜ₊₁ = Taₜ + gain · uₜ`.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn follow<S: Shape>(
        &mut self,
        shape: S,
        update: &Update<S>,
        [transition, gain]: [&S::Block; 2],
        steps: Range<usize>,
        factors: &mut Matrix,
        [now, shift, surprise]: &mut [S::Vector; 3],
    ) {
        let ((size, n_factors), mut squares) = (shape.sizes(), steps.len() as f64 * update.log_det);
        for step in steps {
            for i in 0..size {
                now[i] = self.predicted[(i, step)];
            }
            for i in 0..n_factors {
                shift[i] = sum(n_factors, |j| {
                    update.of_items[(i, j)] * factors[(step, j)] - update.of_prediction[(i, j)] * now[j]
                });
            }
            if update.is_stiff {
                // For now `surprise` is `b − Ca − Mδ`.
                for i in 0..n_factors {
                    let observed = sum(n_factors, |j| update.information[(i, j)] * (now[j] + shift[j]));
                    let prior = sum(n_factors, |j| update.inverse[(i, j)] * shift[j]);
                    surprise[i] = factors[(step, i)] - observed - prior;
                }
                for i in 0..n_factors {
                    shift[i] += sum(n_factors, |j| update.of_items[(i, j)] * surprise[j]);
                }
            }
            for i in 0..n_factors {
                surprise[i] = sum(n_factors, |j| update.inverse[(i, j)] * shift[j]);
                squares += surprise[i] * shift[i];
                (factors[(step, i)], self.surprises[(i, step)]) = (now[i] + shift[i], surprise[i]);
            }
            for i in 0..size {
                self.predicted[(i, step + 1)] = sum(size, |j| transition[(i, j)] * now[j])
                    + sum(n_factors, |j| gain[(i, j)] * surprise[j]);
            }
        }
        self.loglik -= 0.5 * squares;
    }
}
