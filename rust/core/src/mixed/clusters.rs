//! The linear mixed model for one grouping factor, a block of clusters at a time.
//!
//! A cluster has `y ~ N(Xβ, ZGZᵀ + σ²I)`. With `Z = QR`, its `n` rows are reduced once to `R`,
//! `T = Qᵀ[X y]` and `W = [X y]ᵀ(I − QQᵀ)[X y]`. Then, with `q` effects and `c = (−β, 1)`,
//!
//! ```text
//! V = RGRᵀ + σ²I     e = Tc     −2ℓ = n ln 2π + (n − q) ln σ² + ln|V| + eᵀV⁻¹e + cᵀWc / σ²
//! ```
//!
//! Where `Z` lacks full rank, `R` and `T` have rows of zeros and the formula still holds. `G` may
//! be singular. Centre `y` and the columns of `X`, or `cᵀWc` loses digits.
//!
//! Inside `simd::dispatch`, call [`Block::load`], then [`Block::factor`] for each `G` and `σ²`,
//! then [`Block::log_densities`] or [`Block::slopes`] for each `β`.

use std::f64::consts::TAU;
use std::ops::Range;

use crate::numeric::simd::{self, Cell, Lane};
use crate::numeric::{Columns, Matrix, add_scaled, dot};
use crate::parallel;
use crate::params::transform::{lower, triangle};

/// A column with less than this share of its sum of squares left lies in the span of `Z`.
const NEGLIGIBLE: f64 = 1e-24;

/// The cross-products of every cluster.
#[derive(Debug, Clone)]
pub struct Clusters {
    n_fixed: usize,
    n_random: usize,
    /// The entries of the lower triangle of `W` that some cluster has. Terms of the growth curve
    /// that are also random, and covariates of the cluster, have none.
    pairs: Vec<(usize, usize)>,
    /// A row for each cluster: `n`, then `R` and `T` row by row, then `W`.
    table: Matrix,
}

impl Clusters {
    /// Cluster `i` has the rows `bounds[i]..bounds[i + 1]`. No value may be missing.
    pub fn new(outcome: &[f64], fixed: Columns, random: Columns, bounds: &[usize]) -> Self {
        let (n_fixed, n_random, count) = (fixed.cols(), random.cols(), bounds.len() - 1);
        let columns = (0..n_random).map(|j| random.col(j)).chain((0..n_fixed).map(|j| fixed.col(j)));
        let columns = Vec::from_iter(columns.chain([outcome]));
        let first = 1 + n_random * columns.len();
        let all = Vec::from_iter(triangle(n_fixed + 1));
        let runs = Vec::from_iter(parallel::blocks(0..count, 1024));
        let parts = parallel::map(runs.len(), |run| {
            let (mut part, mut rest) = (Matrix::zeros(first + all.len(), runs[run].len()), Vec::new());
            for (i, cluster) in runs[run].clone().enumerate() {
                reduce(&columns, n_random, bounds[cluster]..bounds[cluster + 1], &mut rest, part.col_mut(i));
            }
            part
        });
        let entries =
            |j: usize| parts.iter().flat_map(move |part| (0..part.cols()).map(move |i| part[(j, i)]));
        let kept = (0..first + all.len()).filter(|&j| j < first || entries(j).any(|entry| entry != 0.0));
        let kept = Vec::from_iter(kept);
        let table = Matrix::from_vec(count, kept.len(), kept.iter().flat_map(|&j| entries(j)).collect());
        Self { n_fixed, n_random, pairs: kept[first..].iter().map(|j| all[j - first]).collect(), table }
    }

    pub fn n_fixed(&self) -> usize {
        self.n_fixed
    }

    pub fn n_random(&self) -> usize {
        self.n_random
    }

    /// A workspace, to be used for many blocks.
    pub fn block(&self) -> Block<'_> {
        self.block_in(Room::default())
    }

    /// The same, in the buffers of an earlier one.
    pub fn block_in(&self, mut room: Room) -> Block<'_> {
        let (q, p) = (self.n_random, self.n_fixed);
        let sizes = [self.table.cols(), q * q, q * (q + p + 1), q * q + q, p + q * (q + 1) / 2 + 1];
        room.iter_mut().zip(sizes).for_each(|(lanes, size)| lanes.resize(size, Lane::ZERO));
        let [data, whitener, whitened, scratch, slopes] = room;
        Block {
            clusters: self,
            data,
            whitener,
            whitened,
            scratch,
            slopes,
            constant: Lane::ZERO,
            variance: 1.0,
        }
    }

    /// The sum over no clusters.
    pub fn information(&self) -> Information {
        Information { n_fixed: self.n_fixed, cells: vec![Cell::ZERO; triangle(self.n_fixed).count()] }
    }
}

/// The row of the table for one cluster.
fn reduce(columns: &[&[f64]], q: usize, rows: Range<usize>, rest: &mut Vec<f64>, entries: &mut [f64]) {
    let (n, width) = (rows.len(), columns.len());
    entries[0] = n as f64;
    rotate(columns, q, rows, rest, &mut entries[1..]);
    for ((i, j), entry) in triangle(width - q).zip(&mut entries[1 + q * width..]) {
        *entry = dot(&rest[(q + i) * n..][..n], &rest[(q + j) * n..][..n]);
    }
}

/// Modified Gram–Schmidt on the first `q` columns. `[R T]` goes row by row into `entries`, which
/// must be 0, and `rest` ends with what is left of the other columns.
pub(super) fn rotate(
    columns: &[&[f64]],
    q: usize,
    rows: Range<usize>,
    rest: &mut Vec<f64>,
    entries: &mut [f64],
) {
    let (n, width) = (rows.len(), columns.len());
    rest.clear();
    columns.iter().for_each(|column| rest.extend_from_slice(&column[rows.clone()]));
    for j in 0..width {
        let (column, later) = rest[j * n..].split_at_mut(n);
        let (left, whole) = (dot(column, column), &columns[j][rows.clone()]);
        if left <= NEGLIGIBLE * dot(whole, whole) {
            column.fill(0.0);
        } else if j < q {
            entries[j * width + j] = left.sqrt();
            for (k, other) in (j + 1..).zip(later.chunks_exact_mut(n)) {
                let product = dot(column, other);
                add_scaled(other, -product / left, column);
                entries[j * width + k] = product / left.sqrt();
            }
        }
    }
}

/// `−Σ w ∂²ℓ/∂β²` over clusters with weights `w`.
#[derive(Debug, Clone)]
pub struct Information {
    n_fixed: usize,
    cells: Vec<Cell>,
}

impl Information {
    pub fn merge(&mut self, other: &Self) {
        self.cells.iter_mut().zip(&other.cells).for_each(|(cell, other)| cell.add(other));
    }

    pub fn total(&self) -> Matrix {
        lower(self.n_fixed, &Vec::from_iter(self.cells.iter().map(|cell| cell.iter().sum::<f64>())))
            .mirrored()
    }
}

/// The buffers of a [`Block`], which writes each lane before it reads it.
pub type Room = [Vec<Lane>; 5];

/// At most [`simd::BLOCK`] clusters. Past the last one, every result is finite.
pub struct Block<'a> {
    clusters: &'a Clusters,
    data: Vec<Lane>,
    /// `C⁻¹` row by row, where `V = CCᵀ`.
    whitener: Vec<Lane>,
    /// `C⁻¹[R T]` row by row.
    whitened: Vec<Lane>,
    scratch: Vec<Lane>,
    slopes: Vec<Lane>,
    /// The terms of `−2ℓ` without `β`.
    constant: Lane,
    variance: f64,
}

/// `Σₖ term(k, i)` for each cluster `i`.
macro_rules! sum {
    ($k:ident in $range:expr, $i:ident => $term:expr) => {{
        let mut total = Lane::ZERO;
        for $k in $range {
            for $i in 0..simd::BLOCK {
                total[$i] += $term;
            }
        }
        total
    }};
}

impl Block<'_> {
    pub fn into_room(self) -> Room {
        [self.data, self.whitener, self.whitened, self.scratch, self.slopes]
    }

    #[inline(always)]
    fn shape(&self) -> (usize, usize, usize) {
        let Clusters { n_fixed, n_random, .. } = *self.clusters;
        (n_fixed, n_random, n_random + n_fixed + 1)
    }

    #[inline(always)]
    pub fn load(&mut self, clusters: Range<usize>) {
        for (j, lane) in self.data.iter_mut().enumerate() {
            *lane = Lane::padded(&self.clusters.table.col(j)[clusters.clone()]);
        }
    }

    /// `covariance` must be positive semi-definite, and `variance` positive.
    #[inline(always)]
    pub fn factor(&mut self, covariance: &Matrix, variance: f64) {
        let ((_, q, width), log_variance) = (self.shape(), variance.ln());
        let Self { data, whitener, whitened, scratch, .. } = self;
        let (rows, (factor, spread)) = (&data[1..], scratch.split_at_mut(q * q));
        let mut determinant = Lane::from_fn(|_| 1.0);
        for a in 0..q {
            for (b, spread) in spread.iter_mut().enumerate() {
                let column = covariance.col(b);
                *spread = sum!(k in a..q, i => rows[a * width + k][i] * column[k]);
            }
            // The diagonal of `factor` holds reciprocals.
            for b in 0..=a {
                let entry = sum!(k in b..q, i => spread[k][i] * rows[b * width + k][i]);
                let known = sum!(k in 0..b, i => factor[a * q + k][i] * factor[b * q + k][i]);
                factor[a * q + b] = if b < a {
                    Lane::from_fn(|i| (entry[i] - known[i]) * factor[b * q + b][i])
                } else {
                    let pivot = Lane::from_fn(|i| variance + (entry[i] - known[i]).max(0.0));
                    determinant.update(|i, value| value * pivot[i] * variance.recip());
                    Lane::from_fn(|i| pivot[i].sqrt().recip())
                };
            }
            whitener[a * q + a] = factor[a * q + a];
            for b in 0..a {
                let known = sum!(k in b..a, i => factor[a * q + k][i] * whitener[k * q + b][i]);
                whitener[a * q + b] = Lane::from_fn(|i| -known[i] * factor[a * q + a][i]);
            }
            for j in 0..width {
                whitened[a * width + j] =
                    sum!(k in 0..=a, i => whitener[a * q + k][i] * rows[k * width + j][i]);
            }
        }
        let each_row = TAU.ln() + log_variance;
        for i in 0..simd::BLOCK {
            self.constant[i] = self.data[0][i] * each_row + simd::ln(determinant[i]);
        }
        self.variance = variance;
    }

    /// Puts `C⁻¹e` in the first lanes of `scratch`, and returns `cᵀWc`.
    #[inline(always)]
    fn residuals(&mut self, coefficients: &[f64]) -> Lane {
        let (p, q, width) = self.shape();
        for a in 0..q {
            let row = &self.whitened[a * width + q..];
            let fitted = sum!(j in 0..p, i => row[j][i] * coefficients[j]);
            self.scratch[a] = Lane::from_fn(|i| row[p][i] - fitted[i]);
        }
        let (mut within, contrast) = (Lane::ZERO, |j: usize| coefficients.get(j).map_or(1.0, |value| -value));
        for (&(j, k), entry) in self.clusters.pairs.iter().zip(&self.data[1 + q * width..]) {
            let factor = contrast(j) * contrast(k) * if j == k { 1.0 } else { 2.0 };
            within.update(|i, value| value + factor * entry[i]);
        }
        within
    }

    /// Each `ℓ`.
    #[inline(always)]
    pub fn log_densities(&mut self, coefficients: &[f64]) -> Lane {
        let (within, precision) = (self.residuals(coefficients), self.variance.recip());
        let between = sum!(a in 0..self.clusters.n_random, i => self.scratch[a][i].powi(2));
        Lane::from_fn(|i| -0.5 * (self.constant[i] + between[i] + within[i] * precision))
    }

    /// Each cluster's `∂ℓ/∂β`, the lower triangle of its `S` column by column, and its `∂ℓ/∂σ²`.
    /// `S` is symmetric, with `dℓ = tr(S dG)`; for `G = LLᵀ`, the gradient in `L` is `2SL`.
    #[inline(always)]
    pub fn slopes(&mut self, coefficients: &[f64]) -> &[Lane] {
        let (within, precision) = (self.residuals(coefficients), self.variance.recip());
        let (p, q, width) = self.shape();
        let Self { data, whitener, whitened, scratch, slopes, .. } = self;
        let (residuals, pulls) = scratch.split_at_mut(q);
        for j in 0..p {
            slopes[j] = sum!(a in 0..q, i => whitened[a * width + q + j][i] * residuals[a][i]);
        }
        for (&(j, k), entry) in self.clusters.pairs.iter().zip(&data[1 + q * width..]) {
            for (to, from) in [(k, j), (j, k)].into_iter().take(1 + usize::from(j != k)) {
                if to < p {
                    let factor = precision * coefficients.get(from).map_or(1.0, |value| -value);
                    slopes[to].update(|i, value| value + factor * entry[i]);
                }
            }
        }
        let mut spread = Lane::from_fn(|i| (within[i] * precision - data[0][i] + q as f64) * precision);
        for b in 0..q {
            pulls[b] = sum!(a in 0..q, i => whitened[a * width + b][i] * residuals[a][i]);
            let solved = sum!(a in b..q, i => whitener[a * q + b][i] * residuals[a][i]);
            let trace = sum!(a in b..q, i => whitener[a * q + b][i].powi(2));
            spread.update(|i, value| value + solved[i] * solved[i] - trace[i]);
        }
        for (at, (j, k)) in (p..).zip(triangle(q)) {
            let expected = sum!(a in 0..q, i => whitened[a * width + j][i] * whitened[a * width + k][i]);
            slopes[at] = Lane::from_fn(|i| 0.5 * (pulls[j][i] * pulls[k][i] - expected[i]));
        }
        slopes[p + q * (q + 1) / 2] = Lane::from_fn(|i| 0.5 * spread[i]);
        slopes
    }

    /// Adds `w Xᵀ(ZGZᵀ + σ²I)⁻¹X`.
    #[inline(always)]
    pub fn add_information(&self, weights: &Lane, sums: &mut Information) {
        let ((p, q, width), whitened) = (self.shape(), &self.whitened[self.clusters.n_random..]);
        let within = self.clusters.pairs.iter().zip(&self.data[1 + q * width..]);
        let (mut within, precision) =
            (within.filter(|(pair, _)| pair.0 < p).peekable(), self.variance.recip());
        for ((j, k), cell) in triangle(p).zip(&mut sums.cells) {
            let mut total = sum!(a in 0..q, i => whitened[a * width + j][i] * whitened[a * width + k][i]);
            if let Some((_, entry)) = within.next_if(|(pair, _)| **pair == (j, k)) {
                total.update(|i, value| value + entry[i] * precision);
            }
            cell.add_products(weights, &total);
        }
    }

    /// The mean and covariance of the effects of each cluster, given its rows.
    /// `covariance` is the one that was factored.
    pub fn effects(&mut self, coefficients: &[f64], covariance: &Matrix) -> Vec<(Vec<f64>, Matrix)> {
        self.residuals(coefficients);
        let (_, q, width) = self.shape();
        let each = |i: usize| {
            let gain = Matrix::from_fn(q, q, |a, b| self.whitened[a * width + b][i]).dot(covariance);
            let residuals = Vec::from_iter(self.scratch[..q].iter().map(|lane| lane[i]));
            (gain.t_apply(&residuals), covariance.clone().plus(-1.0, &gain.gram()))
        };
        (0..simd::BLOCK).map(each).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::Cholesky;
    use crate::testing::{assert_close, finite_differences, random_normal};

    #[test]
    fn agrees_with_dense_algebra_and_differences() {
        let (bounds, mut table) = ([0, 1, 3, 9, 14], random_normal(14, 6, 1));
        table.col_mut(2).fill(1.0);
        let columns = |first: usize| Columns::new(&table.as_slice()[14 * first..][..42], 14, 3);
        let clusters = Clusters::new(table.col(5), columns(0), columns(2), &bounds);
        let params = [0.3, -0.2, 0.5, 1.0, 0.2, -0.1, 0.8, 0.3, 0.6, 0.7];
        let dense = |params: &[f64], cluster: usize| {
            let rows = Vec::from_iter(bounds[cluster]..bounds[cluster + 1]);
            let (fixed, random) = (table.select(&rows, &[0, 1, 2]), table.select(&rows, &[2, 3, 4]));
            let spread = random.dot(&lower(3, &params[3..9]).mirrored());
            let whole = spread.dot_t(&random).plus(params[9], &Matrix::identity(rows.len()));
            let (factor, mut rest) = (Cholesky::new(whole).unwrap(), table.select(&rows, &[5]).into_vec());
            add_scaled(&mut rest, -1.0, &fixed.apply(&params[..3]));
            let solved = factor.solve(&rest);
            (
                -0.5 * (rows.len() as f64 * TAU.ln() + factor.log_det() + dot(&rest, &solved)),
                spread.t_apply(&solved),
            )
        };
        let totals = |params: &[f64]| {
            let (mut block, mut sums) = (clusters.block(), clusters.information());
            let (weights, covariance) =
                (Lane::padded(&[1.0, 2.0, -0.5, 3.0]), lower(3, &params[3..9]).mirrored());
            block.load(0..4);
            block.factor(&covariance, params[9]);
            let (densities, effects) =
                (block.log_densities(&params[..3]), block.effects(&params[..3], &covariance));
            for cluster in 0..4 {
                assert_close(&[densities[cluster]], &[dense(params, cluster).0], 1e-10);
                assert_close(&effects[cluster].0, &dense(params, cluster).1, 1e-10);
            }
            block.add_information(&weights, &mut sums);
            let slopes = Vec::from_iter(block.slopes(&params[..3]).iter().map(|lane| lane.dot(&weights)));
            (densities.dot(&weights), slopes, sums.total())
        };
        let (_, mut gradient, information) = totals(&params);
        for ((j, k), slope) in triangle(3).zip(&mut gradient[3..]) {
            *slope *= if j == k { 1.0 } else { 2.0 };
        }
        assert_close(
            &gradient,
            finite_differences(&params, |params| vec![totals(params).0]).as_slice(),
            1e-6,
        );
        let second = finite_differences(&params, |params| totals(params).1[..3].to_vec());
        assert_close(information.scaled(-1.0).as_slice(), &second.as_slice()[..9], 1e-6);
    }
}
