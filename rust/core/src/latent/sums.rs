//! What a pass over rows adds up, in the columns of one group.

use std::ops::Range;

use faer::MatRef;

use crate::numeric::simd::{self, WIDTH};
use crate::numeric::{Matrix, add_scaled};

/// How much a pass computes. Each includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Want {
    Densities,
    Gradient,
    /// The complete-data information.
    Complete,
    /// The missing information too.
    Missing,
}

/// What to give for each row.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PerRow {
    /// A score for each column.
    Scores,
    /// The posterior mean of each latent variable, then the variances.
    Moments,
}

#[derive(Debug, Clone)]
pub struct Sums {
    pub loglik: f64,
    /// Rows with their log densities, if no more than those was wanted.
    pub densities: Vec<(usize, f64)>,
    pub gradient: Vec<f64>,
    /// Lower triangles; empty unless wanted.
    pub complete: Matrix,
    pub missing: Matrix,
}

impl Sums {
    pub fn zeros(width: usize, want: Want) -> Self {
        let square =
            |least: Want| if want >= least { Matrix::zeros(width, width) } else { Matrix::default() };
        let (complete, missing) = (square(Want::Complete), square(Want::Missing));
        Self { loglik: 0.0, densities: Vec::new(), gradient: vec![0.0; width], complete, missing }
    }

    pub fn plus(mut self, other: Self) -> Self {
        self.loglik += other.loglik;
        self.densities.extend(other.densities);
        add_scaled(&mut self.gradient, 1.0, &other.gradient);
        Self {
            complete: self.complete.plus(1.0, &other.complete),
            missing: self.missing.plus(1.0, &other.missing),
            ..self
        }
    }
}

/// The sum over posteriors of the variance of a vector, as a product of many centred rows at once.
pub struct Spread {
    width: usize,
    /// The rows that wait for the next product; those from `open` on are not yet centred.
    rows: Vec<f64>,
    open: usize,
    end: usize,
    shares: Vec<f64>,
    mean: Vec<f64>,
    total: Matrix,
}

impl Spread {
    /// Enough rows for a fast product, in a buffer that stays in the cache.
    const BATCH: usize = 256;

    pub fn new(width: usize) -> Self {
        let (rows, shares, mean) = (Vec::new(), Vec::new(), vec![0.0; width.next_multiple_of(WIDTH)]);
        Self { width, rows, open: 0, end: 0, shares, mean, total: Matrix::default() }
    }

    /// The place for the vector at a node that has this share of the posterior. Fill all of it.
    #[inline(always)]
    pub fn node(&mut self, share: f64) -> &mut [f64] {
        self.shares.push(share);
        self.end += self.mean.len();
        if self.rows.len() < self.end {
            self.rows.resize(self.end, 0.0);
        }
        &mut self.rows[self.end - self.mean.len()..][..self.width]
    }

    /// The places for the vectors at several nodes, in whole registers. Fill all of them.
    pub fn nodes(&mut self, shares: impl Iterator<Item = f64>) -> &mut [[f64; WIDTH]] {
        let start = self.end;
        self.shares.extend(shares);
        self.end = self.open + self.shares.len() * self.mean.len();
        if self.rows.len() < self.end {
            self.rows.resize(self.end, 0.0);
        }
        self.rows[start..self.end].as_chunks_mut().0
    }

    /// Ends a posterior, adds its variance `weight` times, and returns its mean.
    pub fn close(&mut self, weight: f64) -> &[f64] {
        let (stride, total) = (self.mean.len(), self.shares.iter().sum::<f64>());
        let (rows, mean, shares) = (&mut self.rows[self.open..self.end], &mut self.mean, &self.shares);
        simd::dispatch(
            #[inline(always)]
            || {
                mean.fill(0.0);
                for (row, share) in rows.chunks_exact(stride.max(1)).zip(shares) {
                    let share = share / total;
                    combine(mean, row, |mean, value| mean + share * value);
                }
                for (row, share) in rows.chunks_exact_mut(stride.max(1)).zip(shares).filter(|_| weight > 0.0)
                {
                    let root = (weight * share / total).sqrt();
                    combine(row, mean, |value, mean| root * (value - mean));
                }
            },
        );
        self.shares.clear();
        self.end = if weight > 0.0 { self.end } else { self.open };
        self.open = self.end;
        if self.end > Self::BATCH * stride {
            self.flush();
        }
        &self.mean[..self.width]
    }

    /// Ends a posterior on consecutive nodes of an even grid. If its standard deviation is at most
    /// `narrow` nodes, the vector is taken as cubic there, and three rows hold its whole variance: its
    /// coefficients on the posterior's orthonormal polynomials.
    pub fn close_smooth(&mut self, weight: f64, narrow: f64) {
        const MOST: usize = 16;
        let (count, stride, total) = (self.shares.len(), self.mean.len(), self.shares.iter().sum::<f64>());
        if !(6..=MOST).contains(&count) {
            self.close(weight);
            return;
        }
        let (mut shares, mut factors) = ([0.0; MOST], [[0.0; MOST]; 3]);
        (0..count).for_each(|k| shares[k] = self.shares[k] / total);
        // Stieltjes's recurrence.
        let (mut before, mut last, mut length) = ([0.0; MOST], [1.0; MOST], 0.0);
        for (degree, factors) in factors.iter_mut().enumerate() {
            let centre: f64 = (0..count).map(|k| shares[k] * k as f64 * last[k] * last[k]).sum();
            let next: [f64; MOST] =
                std::array::from_fn(|k| (k as f64 - centre) * last[k] - length * before[k]);
            length = (0..count).map(|k| shares[k] * next[k] * next[k]).sum::<f64>().sqrt();
            if degree == 0 && length > narrow {
                self.close(weight);
                return;
            }
            let (inverse, root) = (1.0 / length, weight.sqrt());
            (before, last) = (last, next.map(|value| value * inverse));
            *factors = std::array::from_fn(|k| root * shares[k] * last[k]);
        }
        let (cells, size) = (self.rows[self.open..self.end].as_chunks_mut::<WIDTH>().0, stride / WIDTH);
        simd::dispatch(
            #[inline(always)]
            || {
                for cell in 0..size {
                    let mut sums = [[0.0; WIDTH]; 3];
                    for k in 0..count {
                        let values = cells[k * size + cell];
                        for degree in 0..3 {
                            for i in 0..WIDTH {
                                sums[degree][i] += factors[degree][k] * values[i];
                            }
                        }
                    }
                    let sums = std::hint::black_box(sums);
                    (0..3).for_each(|degree| cells[degree * size + cell] = sums[degree]);
                }
            },
        );
        self.shares.clear();
        self.end = self.open + 3 * stride;
        self.open = self.end;
        if self.end > Self::BATCH * stride {
            self.flush();
        }
    }

    /// The lower triangle of the sum.
    pub fn finish(mut self) -> Matrix {
        self.flush();
        self.total
    }

    fn flush(&mut self) {
        if self.total.rows() < self.width {
            self.total = Matrix::zeros(self.width, self.width);
        }
        if self.end > 0 {
            let stride = self.mean.len();
            let rows = MatRef::from_column_major_slice_with_stride(
                &self.rows,
                self.width,
                self.end / stride,
                stride,
            );
            self.total.add_lower(1.0, rows, rows);
        }
        (self.open, self.end) = (0, 0);
    }
}

/// `target ← entry(target, other)`, a register at a time. The lengths are multiples of [`WIDTH`].
#[inline(always)]
pub fn combine(target: &mut [f64], other: &[f64], entry: impl Fn(f64, f64) -> f64) {
    let (target, other) = (target.as_chunks_mut::<WIDTH>().0, other.as_chunks::<WIDTH>().0);
    for cell in 0..target.len().min(other.len()) {
        let (mut values, other) = (target[cell], other[cell]);
        for i in 0..WIDTH {
            values[i] = entry(values[i], other[i]);
        }
        // Without a barrier the compiler vectorizes across the registers, by gathers.
        std::hint::black_box(());
        target[cell] = values;
    }
}

/// Folds pairs of values into one running result for each position of a register.
#[inline(always)]
pub fn fold(left: &[f64], right: &[f64], start: f64, entry: impl Fn(f64, f64, f64) -> f64) -> [f64; WIDTH] {
    let mut results = [start; WIDTH];
    let (left, right) = (left.as_chunks::<WIDTH>().0, right.as_chunks::<WIDTH>().0);
    for cell in 0..left.len().min(right.len()) {
        let (left, right) = (left[cell], right[cell]);
        for i in 0..WIDTH {
            results[i] = entry(results[i], left[i], right[i]);
        }
    }
    std::hint::black_box(results)
}

/// Turns logs into weights whose largest is 1, and returns the largest log.
#[inline(always)]
pub fn exponentiate(logs: &mut [f64]) -> f64 {
    let top = largest(logs);
    for log in logs {
        *log = simd::exp(*log - top);
    }
    top
}

/// The same for the registers from the first to the last that has a log within `reach` of the largest.
/// Returns that log and those positions; the rest stay logs.
#[inline(always)]
pub fn exponentiate_peak(logs: &mut [f64], reach: f64) -> (f64, Range<usize>) {
    let top = largest(logs);
    let cells = logs.as_chunks::<WIDTH>().0;
    let is_far = |cell: usize| (0..WIDTH).fold(true, |is_far, i| is_far & (cells[cell][i] < top - reach));
    let (mut start, mut end) = (0, cells.len());
    while start + 1 < end && is_far(start) {
        start += 1;
    }
    while start + 1 < end && is_far(end - 1) {
        end -= 1;
    }
    let peak = start * WIDTH..end * WIDTH;
    for log in &mut logs[peak.clone()] {
        *log = simd::exp(*log - top);
    }
    (top, peak)
}

#[inline(always)]
fn largest(values: &[f64]) -> f64 {
    let larger = |a: f64, b: f64| if b > a { b } else { a };
    let [a, b, c, d, e, f, g, h] = fold(values, values, f64::MIN, |top, value, _| larger(top, value));
    larger(larger(larger(a, b), larger(c, d)), larger(larger(e, f), larger(g, h)))
}
