//! The normal densities of classes on blocks of rows, and their weighted moments.
//!
//! A missing value is replaced by its conditional mean. With `W = Σ⁻¹`, the quadratic form is then
//! that of the observed values, and `ln|Σₒₒ| = ln|Σ| + ln|Wₘₘ|`.

use std::ops::Range;

use crate::error::{Feasible, Infeasible};
use crate::numeric::simd::{BLOCK, Cell, Lane};
use crate::numeric::{Cholesky, Columns, Gap, Matrix};

/// A class has collapsed if, given the other variables, one keeps less than this share of its total variance.
const COLLAPSED: f64 = 1e-12;
/// A class of a few points is spurious if, in some direction, the pooled variance is this many times its own.
const SPURIOUS: f64 = 100.0;
/// Next to a class's other rows, one with less weight changes no digit of the information.
pub(super) const NEGLIGIBLE: f64 = 1e-20;

/// The rows of a mixture of normal classes, with the steps of a `Component` that pass over them.
pub(super) struct NormalRows<'a> {
    /// NaN is missing.
    pub values: Columns<'a>,
    /// The part of each row's log density that has no parameters.
    pub constants: Vec<f64>,
    pub is_diagonal: bool,
}

impl NormalRows<'_> {
    #[inline(always)]
    fn block(&self, units: &Range<usize>) -> Block {
        Block::new((0..self.values.cols()).map(|j| &self.values.col(j)[units.clone()]))
    }

    /// The number of cells that [`Density::accumulate`] fills.
    fn width(&self) -> usize {
        let size = self.values.cols();
        1 + size + if self.is_diagonal { size } else { size * (size + 1) / 2 }
    }

    #[inline(always)]
    pub fn add_log_densities(&self, densities: &[Density], units: Range<usize>, lanes: &mut [Lane]) {
        let (mut block, constants) = (self.block(&units), Lane::padded(&self.constants[units]));
        for (density, lane) in densities.iter().zip(lanes) {
            let deviances = density.deviances(&mut block);
            lane.update(|i, log| log + (constants[i] - 0.5 * deviances[i]));
        }
    }

    pub fn statistics(&self, n_classes: usize) -> Vec<Cell> {
        vec![Cell::ZERO; n_classes * self.width()]
    }

    #[inline(always)]
    pub fn accumulate(
        &self,
        densities: &[Density],
        units: Range<usize>,
        weights: &[Lane],
        total: &mut [Cell],
    ) {
        let mut block = self.block(&units);
        for ((density, weights), sums) in densities.iter().zip(weights).zip(total.chunks_mut(self.width())) {
            density.accumulate(&mut block, weights, sums);
        }
    }

    /// Those of each class in turn.
    pub fn sums(&self, statistics: &[Cell]) -> impl Iterator<Item = Sums> {
        statistics.chunks(self.width()).map(|cells| Sums::of(cells, self.values.cols(), self.is_diagonal))
    }

    pub fn select(&self, units: impl ExactSizeIterator<Item = usize> + Clone) -> Matrix {
        let values = (0..self.values.cols()).flat_map(|j| units.clone().map(move |i| self.values.col(j)[i]));
        Matrix::from_vec(units.len(), self.values.cols(), values.collect())
    }
}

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

/// A class's weighted sums of 1, `r = y − μ` and `rrᵀ`, or of `r²` in a diagonal structure.
pub(super) struct Sums {
    pub count: f64,
    pub first: Vec<f64>,
    pub second: Matrix,
}

impl Sums {
    fn of(cells: &[Cell], size: usize, is_diagonal: bool) -> Self {
        let totals = Vec::from_iter(cells.iter().map(|cell| cell.iter().sum::<f64>()));
        let (first, second) = totals[1..].split_at(size);
        let second = if is_diagonal {
            Matrix::from_vec(size, 1, second.to_vec())
        } else {
            Matrix::from_fn(size, size, |i, j| second[i.max(j) * (i.max(j) + 1) / 2 + i.min(j)])
        };
        Self { count: totals[0], first: first.to_vec(), second }
    }
}

/// A block of rows, one lane per variable, with buffers.
pub(super) struct Block {
    values: Vec<Lane>,
    /// The runs of rows that lack the same values. Sorted rows have few.
    incomplete: Vec<Range<usize>>,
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
        let mut incomplete = Vec::<Range<usize>>::new();
        if sum.sum().is_nan() {
            let mut changes = Lane::ZERO;
            for lane in &values {
                for i in 1..BLOCK {
                    changes[i] += f64::from(lane[i].is_nan() != lane[i - 1].is_nan());
                }
            }
            for row in (0..BLOCK).filter(|&row| sum[row].is_nan()) {
                match incomplete.last_mut() {
                    Some(run) if changes[row] == 0.0 => run.end += 1,
                    _ => incomplete.push(row..row + 1),
                }
            }
        }
        Self { centred: values.clone(), values, incomplete }
    }

    /// Fills `centred`, and shows `visit` each run of incomplete rows with its gap.
    #[inline(always)]
    fn complete(&mut self, mean: &[f64], precision: &Matrix, mut visit: impl FnMut(Range<usize>, &mut Gap)) {
        for ((centred, values), mean) in self.centred.iter_mut().zip(&self.values).zip(mean) {
            *centred = Lane::from_fn(|i| values[i] - mean);
        }
        let (mut gap, mut missing) = (Gap::default(), Vec::new());
        for run in &self.incomplete {
            missing.clear();
            missing.extend((0..mean.len()).filter(|&j| self.values[j][run.start].is_nan()));
            if gap.set(&missing, precision).is_ok() {
                gap.fill_lanes(precision, &mut self.centred, run.clone());
                visit(run.clone(), &mut gap);
            }
        }
    }
}

impl Density {
    /// `covariance` is the whole matrix or a column of variances. `unit` gives each variable's total variance.
    pub(super) fn new(
        mean: Vec<f64>,
        covariance: Matrix,
        is_diagonal: bool,
        unit: impl Fn(usize) -> f64,
    ) -> Feasible<Self> {
        let (spread, conditional) = if is_diagonal {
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
        let is_sound = |(j, variance): (usize, &f64)| *variance > COLLAPSED * unit(j) && variance.is_finite();
        if conditional.iter().enumerate().all(is_sound) {
            Ok(Self { mean, spread })
        } else {
            Err(Infeasible::NotPositiveDefinite)
        }
    }

    /// Whether it is far narrower, in some direction, than the `pooled` covariance of all classes.
    pub(super) fn is_thin(&self, pooled: &Matrix) -> bool {
        match &self.spread {
            Spread::Diagonal { variances, .. } => {
                pooled.col(0).iter().zip(variances).any(|(all, own)| *all > SPURIOUS * own)
            }
            Spread::Full { whitener, .. } => whitener
                .sandwich(pooled)
                .eigen()
                .map_or(true, |(ratios, _)| ratios[ratios.len() - 1] > SPURIOUS),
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
                block.complete(&self.mean, precision, |run, gap| total[run].fill(gap.log_det()));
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
    fn accumulate(&self, block: &mut Block, weights: &Lane, sums: &mut [Cell]) {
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
                block.complete(&self.mean, precision, |run, gap| {
                    let weight: f64 = weights[run].iter().sum();
                    gap.covariances(|i, j, value| {
                        if i >= j {
                            seconds[i * (i + 1) / 2 + j][0] += weight * value;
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
