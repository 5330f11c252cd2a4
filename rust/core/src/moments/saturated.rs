//! `tr(H⁻¹B)` of the unrestricted normal model, which the scaled test of MLR needs
//! (Yuan and Bentler, 2000; Asparouhov and Muthén, 2005).
//!
//! The trace is the same in any parameters. In the natural ones, with `y` standardized and
//! extended by a constant 1, a row's score is its expected `yyᵀ` less the mean, and the
//! information is `N Var(yyᵀ) − Σ Var(yyᵀ | observed)`.

use std::ops::Range;

use super::patterns::Patterns;
use super::{Moments, Rows};
use crate::error::Feasible;
use crate::inference::{Design, Scores};
use crate::numeric::{Cholesky, Gap, Matrix, add_scaled, dot};
use crate::parallel;

/// The trace for complete rows that were drawn one by one: with `q` the squared Mahalanobis
/// distance, each adds `½(q² − 2q + p)` for the covariances and `q` for the means.
pub fn complete_trace(
    rows: &Rows,
    sample: &Moments,
    given: &[usize],
    has_means: bool,
    design: &Design,
) -> Feasible<f64> {
    let size = sample.mean.len();
    // With the covariates first, the leading whitened variables are theirs alone.
    let order: Vec<usize> = given.iter().copied().chain((0..size).filter(|j| !given.contains(j))).collect();
    let mut whitener = Matrix::zeros(size, size);
    whitener.add_at(
        &Vec::from_iter(0..size),
        &order,
        &Cholesky::new(sample.cov.select(&order, &order))?.whitener(),
    );
    let weights = design.squared_weights();
    let share = |q: f64, size: usize| 0.5 * (q * q + size as f64) - if has_means { 0.0 } else { q };
    let task = |range: Range<usize>| {
        let block_trace = |range: Range<usize>| {
            let white = rows.centred(range.clone(), &sample.mean).dot_t(&whitener);
            let distances = |count: usize| {
                let mut squares = vec![0.0; range.len()];
                (0..count).for_each(|j| {
                    squares.iter_mut().zip(white.col(j)).for_each(|(sum, value)| *sum += value * value)
                });
                squares
            };
            let shares: Vec<f64> = distances(size)
                .iter()
                .zip(distances(given.len()))
                .map(|(&all, own)| share(all, size) - share(own, given.len()))
                .collect();
            weights.as_ref().map_or_else(|| shares.iter().sum(), |weights| dot(&shares, &weights[range]))
        };
        parallel::blocks(range, 256).map(block_trace).sum::<f64>()
    };
    Ok(parallel::reduce(rows.range.clone(), 4096, &task, &|a, b| a + b) / sample.count)
}

/// The unrestricted model of one group, at its estimate. Its units are all rows of the data.
pub struct Saturated<'a> {
    rows: &'a Rows<'a>,
    sample: &'a Moments,
    precision: Matrix,
    scales: Vec<f64>,
    /// The two factors of each statistic. The constant is the variable after the last.
    pairs: Vec<(usize, usize)>,
}

impl<'a> Saturated<'a> {
    pub fn new(rows: &'a Rows<'a>, sample: &'a Moments, has_means: bool) -> Feasible<Self> {
        let size = sample.mean.len();
        let means = (0..size).filter(|_| has_means).map(|j| (size, j));
        let pairs = means.chain((0..size).flat_map(|j| (j..size).map(move |i| (i, j)))).collect();
        let scales = [sample.cov.unit_scales(), vec![1.0]].concat();
        Ok(Self { rows, sample, precision: Cholesky::new(sample.cov.clone())?.inverse(), scales, pairs })
    }

    /// The trace, less that of the `given` covariates, which are complete.
    pub fn trace(&self, given: &[usize], design: &Design) -> Feasible<f64> {
        let (size, mut information) = (self.sample.mean.len(), self.information()?);
        let fixed = |variable: usize| variable == size || given.contains(&variable);
        let own: Vec<usize> =
            (0..self.pairs.len()).filter(|&k| fixed(self.pairs[k].0) && fixed(self.pairs[k].1)).collect();
        let of_covariates = Cholesky::new(information.select(&own, &own))?.inverse();
        // A pair that is never observed together leaves a direction without information or score.
        (0..self.pairs.len()).for_each(|k| information[(k, k)] += 1e-10 * self.sample.count);
        let factor = Cholesky::new(information)?;
        if self.n_units() > self.pairs.len() {
            let meat = design.meat(self);
            return Ok(factor.inverse().inner(&meat) - of_covariates.inner(&meat.select(&own, &own)));
        }
        // With `B = RᵀR` and few rows, neither `B` nor the inverse is formed.
        let rows = design.contributions(self);
        let meat = rows.select(&Vec::from_iter(0..rows.rows()), &own).gram();
        let white = factor.whiten_rows(rows);
        Ok(white.inner(&white) - of_covariates.inner(&meat))
    }

    /// The observed information. `Var(yₐyᵦ, y꜀y_d)` is the sum of `Cₐ꜀ (ŷᵦŷ_d + ½Cᵦ_d)` over the four
    /// ways to take one factor from each product, so one table by pairs of pairs holds it all.
    pub fn information(&self) -> Feasible<Matrix> {
        let (size, patterns) = (self.sample.mean.len(), Patterns::new(self.rows)?);
        let place = |i: usize, j: usize| i.max(j) * (i.max(j) + 1) / 2 + i.min(j);
        let length = place(size, size) + 1;
        let mut table = Matrix::zeros(length, length);
        let mut add = |weight: f64, second: &mut [f64], spread: &[(usize, f64)]| {
            spread.iter().for_each(|&(at, value)| second[at] += 0.5 * weight * value);
            spread.iter().for_each(|&(at, value)| add_scaled(table.col_mut(at), value, second));
        };
        let standard =
            |i: usize, j: usize, value: f64| (place(i, j), value * self.scales[i] * self.scales[j]);
        let (mut gap, mut second) = (Gap::default(), vec![0.0; length]);
        // Complete data count as a pattern with everything missing, and the opposite sign.
        second[length - 1] = self.sample.count;
        let all = (0..size)
            .flat_map(|i| (0..=i).map(move |j| (i, j)))
            .map(|(i, j)| standard(i, j, self.sample.cov[(i, j)]));
        add(self.sample.count, &mut second, &all.collect::<Vec<_>>());
        for pattern in patterns.list.iter().filter(|pattern| !pattern.missing.is_empty()) {
            gap.set(&pattern.missing, &self.precision)?;
            second.fill(0.0);
            patterns.for_each(pattern, &self.sample.mean, |row, weight| {
                gap.fill(&self.precision, row);
                let row: Vec<f64> =
                    row.iter().chain(&[1.0]).zip(&self.scales).map(|(value, scale)| value * scale).collect();
                (0..=size)
                    .for_each(|i| add_scaled(&mut second[place(i, 0)..][..=i], -weight * row[i], &row[..=i]));
            });
            let mut spread = Vec::new();
            gap.covariances(|i, j, value| spread.extend((i >= j).then(|| standard(i, j, value))));
            add(-pattern.count, &mut second, &spread);
        }
        // Two of the four ways are the transposes of the others. This keeps the reading within few columns.
        let table = with_transpose(table);
        Ok(Matrix::from_fn(self.pairs.len(), self.pairs.len(), |first, second| {
            let ((a, b), (c, d)) = (self.pairs[first], self.pairs[second]);
            table[(place(a, c), place(b, d))] + table[(place(a, d), place(b, c))]
        }))
    }
}

/// `A + Aᵀ`, in place and a tile at a time.
fn with_transpose(mut matrix: Matrix) -> Matrix {
    for columns in parallel::blocks(0..matrix.cols(), 32) {
        for i in columns.start..matrix.rows() {
            for j in columns.start..columns.end.min(i + 1) {
                let sum = matrix[(i, j)] + matrix[(j, i)];
                (matrix[(i, j)], matrix[(j, i)]) = (sum, sum);
            }
        }
    }
    matrix
}

impl Scores for Saturated<'_> {
    fn n_units(&self) -> usize {
        self.rows.data.rows()
    }

    fn scores(&self, units: Range<usize>) -> Matrix {
        let (size, mut result) = (self.sample.mean.len(), Matrix::zeros(units.len(), self.pairs.len()));
        let rows = units.start.max(self.rows.range.start)..units.end.min(self.rows.range.end);
        if rows.is_empty() {
            return result;
        }
        let (offset, mut centred) =
            (rows.start - units.start, self.rows.centred(rows.clone(), &self.sample.mean));
        let column = |i: usize, j: usize| self.pairs.len() - (size - j) * (size - j + 1) / 2 + i - j;
        Gap::complete_rows(&mut centred, &self.precision, |row, gap| {
            gap.covariances(|i, j, value| result[(offset + row, column(i.max(j), i.min(j)))] = value);
        });
        for (k, &(i, j)) in self.pairs.iter().enumerate() {
            for (row, score) in result.col_mut(k)[offset..][..rows.len()].iter_mut().enumerate() {
                let product = if i == size {
                    centred[(row, j)]
                } else {
                    centred[(row, i)] * centred[(row, j)] - self.sample.cov[(i, j)]
                };
                *score = (*score + product) * self.scales[i] * self.scales[j];
            }
        }
        result
    }
}
