//! One class's normal density on a block of rows, and its weighted moments.
//!
//! A missing value is replaced by its conditional mean. With `W = Σ⁻¹`, the quadratic form is then
//! that of the observed values, and `ln|Σₒₒ| = ln|Σ| + ln|Wₘₘ|`.

use super::structure::{Class, Structure};
use crate::error::{Feasible, Infeasible};
use crate::numeric::simd::{BLOCK, Cell, Lane};
use crate::numeric::{Cholesky, Gap, Matrix};

/// A class has collapsed if, given the other variables, one keeps less than this share of its total variance.
const COLLAPSED: f64 = 1e-12;

pub struct Density {
    pub(super) mean: Vec<f64>,
    pub(super) spread: Spread,
}

pub(super) enum Spread {
    Diagonal {
        variances: Vec<f64>,
        logs: Vec<f64>,
    },
    /// `whitener` is the transpose of `L⁻¹`, where `Σ = LLᵀ`.
    Full {
        whitener: Matrix,
        precision: Matrix,
        log_det: f64,
    },
}

/// A block of rows, one lane per variable, with buffers.
pub(super) struct Block {
    values: Vec<Lane>,
    /// The rows that have a missing value.
    incomplete: Vec<usize>,
    centred: Vec<Lane>,
}

impl Block {
    #[inline(always)]
    pub fn new<'a>(columns: impl Iterator<Item = &'a [f64]>) -> Self {
        let (mut values, mut sum) = (Vec::with_capacity(columns.size_hint().0), Lane::ZERO);
        for column in columns {
            let lane = Lane::padded(column);
            sum.add(&lane);
            values.push(lane);
        }
        let incomplete =
            (0..if sum.sum().is_nan() { BLOCK } else { 0 }).filter(|&row| sum[row].is_nan()).collect();
        Self { centred: values.clone(), values, incomplete }
    }

    /// Fills `centred`, and shows `visit` the gap of each incomplete row.
    #[inline(always)]
    fn complete(&mut self, mean: &[f64], precision: &Matrix, visit: impl FnMut(usize, &mut Gap)) {
        for ((centred, values), mean) in self.centred.iter_mut().zip(&self.values).zip(mean) {
            *centred = Lane::from_fn(|i| values[i] - mean);
        }
        if !self.incomplete.is_empty() {
            self.fill(precision, visit);
        }
    }

    fn fill(&mut self, precision: &Matrix, mut visit: impl FnMut(usize, &mut Gap)) {
        let Self { incomplete, centred, .. } = self;
        let mut rows = Matrix::from_fn(incomplete.len(), centred.len(), |i, j| centred[j][incomplete[i]]);
        Gap::complete_rows(&mut rows, precision, |i, gap| visit(incomplete[i], gap));
        for (j, lane) in centred.iter_mut().enumerate() {
            incomplete.iter().zip(rows.col(j)).for_each(|(&row, &value)| lane[row] = value);
        }
    }
}

impl Density {
    pub(super) fn new(structure: &Structure, class: &Class) -> Feasible<Self> {
        let covariance = structure.covariance(class);
        let (spread, conditional) = if structure.is_diagonal() {
            let variances = covariance.into_vec();
            let logs = variances.iter().map(|variance| variance.ln()).collect();
            (Spread::Diagonal { variances: variances.clone(), logs }, variances)
        } else {
            let factor = Cholesky::new(covariance)?;
            let whitener = factor.whitener().transpose();
            let precision = whitener.dot_t(&whitener);
            let conditional = precision.diagonal().into_iter().map(f64::recip).collect();
            (Spread::Full { whitener, precision, log_det: factor.log_det() }, conditional)
        };
        let is_sound = conditional.iter().all(|variance: &f64| *variance > COLLAPSED && variance.is_finite());
        if is_sound {
            Ok(Self { mean: class.mean.clone(), spread })
        } else {
            Err(Infeasible::NotPositiveDefinite)
        }
    }

    /// `ln|Σₒₒ| + (y − μ)ᵀ Σₒₒ⁻¹ (y − μ)`.
    #[inline(always)]
    pub(super) fn deviances(&self, block: &mut Block) -> Lane {
        let mut total = Lane::ZERO;
        match &self.spread {
            Spread::Diagonal { variances, logs } => {
                for (j, values) in block.values.iter().enumerate() {
                    let (mean, precision, log) = (self.mean[j], variances[j].recip(), logs[j]);
                    for i in 0..BLOCK {
                        let term = log + (values[i] - mean) * (values[i] - mean) * precision;
                        total[i] += if values[i].is_nan() { 0.0 } else { term };
                    }
                }
            }
            Spread::Full { whitener, precision, log_det } => {
                block.complete(&self.mean, precision, |row, gap| total[row] = gap.log_det());
                for j in 0..self.mean.len() {
                    let mut whitened = Lane::ZERO;
                    for (centred, &factor) in block.centred.iter().zip(&whitener.col(j)[..=j]) {
                        whitened.update(|i, sum| sum + factor * centred[i]);
                    }
                    total.update(|i, sum| sum + whitened[i] * whitened[i]);
                }
                total.update(|_, sum| sum + log_det);
            }
        }
        total
    }

    /// Adds the weighted expectations of 1, of `r = y − μ`, and of the products of `r`: the
    /// squares for a diagonal structure, or else the lower triangle, row after row.
    #[inline(always)]
    pub(super) fn accumulate(&self, block: &mut Block, weights: &Lane, sums: &mut [Cell]) {
        let (count, sums) = sums.split_at_mut(1);
        let (firsts, seconds) = sums.split_at_mut(self.mean.len());
        count[0].add_lane(weights);
        match &self.spread {
            Spread::Diagonal { variances, .. } => {
                for (j, values) in block.values.iter().enumerate() {
                    let (mean, variance) = (self.mean[j], variances[j]);
                    let centred = Lane::from_fn(|i| values[i] - mean);
                    let first = Lane::from_fn(|i| if centred[i].is_nan() { 0.0 } else { centred[i] });
                    let second =
                        Lane::from_fn(
                            |i| if centred[i].is_nan() { variance } else { centred[i] * centred[i] },
                        );
                    firsts[j].add_products(weights, &first);
                    seconds[j].add_products(weights, &second);
                }
            }
            Spread::Full { precision, .. } => {
                block.complete(&self.mean, precision, |row, gap| {
                    gap.covariances(|i, j, value| {
                        if i >= j {
                            seconds[i * (i + 1) / 2 + j][0] += weights[row] * value;
                        }
                    });
                });
                for (j, centred) in block.centred.iter().enumerate() {
                    let weighted = Lane::from_fn(|i| weights[i] * centred[i]);
                    firsts[j].add_lane(&weighted);
                    for (sum, other) in seconds[j * (j + 1) / 2..].iter_mut().zip(&block.centred[..=j]) {
                        sum.add_products(&weighted, other);
                    }
                }
            }
        }
    }
}
