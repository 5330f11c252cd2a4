//! Sample means and covariances.

use std::ops::Range;

use crate::error::{Error, Feasible, Result};
use crate::numeric::distributions::LN_2PI;
use crate::numeric::{Cholesky, Columns, Matrix, dot};
use crate::parallel;

#[derive(Debug, Clone)]
pub struct Moments {
    /// The number of observations: the sum of their weights.
    pub count: f64,
    pub mean: Vec<f64>,
    pub cov: Matrix,
}

/// The rows of one group. `weights` runs over all rows of `data`.
#[derive(Debug, Clone)]
pub struct Rows<'a> {
    pub data: Columns<'a>,
    pub range: Range<usize>,
    pub weights: Option<&'a [f64]>,
}

impl Rows<'_> {
    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    pub fn count(&self) -> f64 {
        self.weights.map_or(self.range.len() as f64, |weights| weights[self.range.clone()].iter().sum())
    }

    /// `rows` of the data less `centre`, one column per variable.
    pub fn centred(&self, rows: Range<usize>, centre: &[f64]) -> Matrix {
        let mut values = Vec::with_capacity(rows.len() * centre.len());
        for (j, centre) in centre.iter().enumerate() {
            values.extend(self.data.col(j)[rows.clone()].iter().map(|value| value - centre));
        }
        Matrix::from_vec(rows.len(), centre.len(), values)
    }
}

impl Moments {
    /// The moments of complete rows, with the divisor `count`.
    ///
    /// One pass sums around the mean of the first rows, which is near enough to the true mean
    /// that nothing cancels.
    pub fn of(rows: &Rows) -> Self {
        const BLOCK: usize = 512;
        let (size, count) = (rows.data.cols(), rows.count());
        let first = rows.range.start..rows.range.end.min(rows.range.start + BLOCK);
        let mut mean: Vec<f64> = (0..size)
            .map(|j| rows.data.col(j)[first.clone()].iter().sum::<f64>() / first.len() as f64)
            .collect();
        let task = |range: Range<usize>| {
            let (mut sums, mut products) = (Matrix::zeros(size, 1), Matrix::zeros(size, size));
            for range in parallel::blocks(range, BLOCK) {
                let roots: Vec<f64> = range.clone().map(|row| rows.weight(row).sqrt()).collect();
                let mut block = rows.centred(range, &mean);
                for j in 0..size {
                    if rows.weights.is_some() {
                        block.col_mut(j).iter_mut().zip(&roots).for_each(|(value, root)| *value *= root);
                    }
                    sums[(j, 0)] += dot(block.col(j), &roots);
                }
                products.add_lower(1.0, block.view().transpose(), block.view().transpose());
            }
            (sums, products)
        };
        let merge = |a: (Matrix, Matrix), b: (Matrix, Matrix)| (a.0.plus(1.0, &b.0), a.1.plus(1.0, &b.1));
        let (sums, products) = parallel::reduce(rows.range.clone(), 8 * BLOCK, &task, &merge);
        let (shift, mut cov) = (sums.scaled(1.0 / count).into_vec(), products.mirrored().scaled(1.0 / count));
        cov.add_outer(-1.0, &shift, &shift);
        mean.iter_mut().zip(shift).for_each(|(mean, shift)| *mean += shift);
        Self { count, mean, cov }
    }

    /// Each covariance from the rows that have both values, scaled as if its divisor were
    /// `count`. It is NaN for a pair with fewer than two such rows.
    pub fn pairwise(rows: &Rows) -> Self {
        let (size, count) = (rows.data.cols(), rows.count());
        let pair = |j: usize, k: usize| {
            let all = rows
                .range
                .clone()
                .map(|row| (rows.data.col(j)[row], rows.data.col(k)[row], rows.weight(row)));
            let both = all.filter(|(x, y, _)| !(x + y).is_nan());
            let (n, x, y) = both
                .clone()
                .fold((0.0, 0.0, 0.0), |sums, (x, y, w)| (sums.0 + w, sums.1 + w * x, sums.2 + w * y));
            let products: f64 = both.map(|(a, b, w)| w * (a - x / n) * (b - y / n)).sum();
            (x / n, if n > 1.0 { products / (n - 1.0) * (count - 1.0) / count } else { f64::NAN })
        };
        let columns =
            parallel::map(size, |k| (0..size).map(|j| if j < k { 0.0 } else { pair(j, k).1 }).collect());
        Self {
            count,
            mean: (0..size).map(|j| pair(j, j).0).collect(),
            cov: Matrix::from_columns(size, &columns).mirrored(),
        }
    }

    /// The part of the covariance matrix that regressions on the variables `given` explain, and
    /// their coefficients, with a row for each of them.
    pub fn explained_by(&self, given: &[usize]) -> Feasible<(Matrix, Matrix)> {
        let with = self.cov.select(given, &Vec::from_iter(0..self.mean.len()));
        let slopes = Cholesky::new(self.cov.select(given, given))?.inverse().dot(&with);
        Ok((with.t_dot(&slopes), slopes))
    }

    /// The same with the divisor `count − 1`.
    pub fn unbiased(self) -> Self {
        Self { cov: self.cov.scaled(self.count / (self.count - 1.0)), ..self }
    }

    pub fn select(&self, variables: &[usize]) -> Self {
        let mean = variables.iter().map(|&variable| self.mean[variable]).collect();
        Self { count: self.count, mean, cov: self.cov.select(variables, variables) }
    }

    /// The normal log-likelihood at these moments.
    pub fn saturated_loglik(&self) -> Result<f64> {
        let log_det = Cholesky::new(self.cov.clone())?.log_det();
        Ok(-0.5 * self.count * (log_det + self.mean.len() as f64 * (1.0 + LN_2PI)))
    }

    /// Refuses a singular covariance matrix, naming the variables at fault.
    pub fn check_rank(&self, names: &[String], place: &str) -> Result<()> {
        /// A variable with less of its variance left, given the others, is a rounded copy of them.
        const LEAST: f64 = 1e-10;
        if Cholesky::with_margin(self.cov.clone(), LEAST).is_ok() {
            return Ok(());
        }
        let (values, vectors) = self.cov.clone().rescaled(&self.cov.unit_scales()).eigen()?;
        let involved: Vec<String> = dominant(vectors.col(0), 1e-3)
            .into_iter()
            .take(20)
            .map(|variable| format!("'{}'", names[variable]))
            .collect();
        let involved = involved.join(", ");
        Err(Error::Data(if values[0] < -1e-8 {
            format!(
                "the covariance matrix{place} is not positive definite: the entries for {involved} contradict each other."
            )
        } else {
            format!(
                "the variables {involved} are collinear{place}: one is determined by the others. Leave one out of the model."
            )
        }))
    }
}

/// The positions of the entries of `vector` that are at least `share` of the largest.
pub fn dominant(vector: &[f64], share: f64) -> Vec<usize> {
    let largest = vector.iter().fold(0.0, |largest, value| value.abs().max(largest));
    (0..vector.len()).filter(|&i| vector[i].abs() >= share * largest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, random_normal};

    #[test]
    fn blocks_and_weights_agree_with_the_plain_formula() {
        let (data, draws) = (random_normal(9000, 3, 1), random_normal(9000, 1, 2));
        let weights: Vec<f64> = draws.as_slice().iter().map(|draw| draw.exp()).collect();
        let shifted: Vec<f64> = data.as_slice().iter().map(|value| value + 1e9).collect();
        let moments = Moments::of(&Rows {
            data: Columns::new(&shifted, 9000, 3),
            range: 10..9000,
            weights: Some(&weights),
        });
        let average = |value: &dyn Fn(usize) -> f64| {
            (10..9000).map(|i| weights[i] * value(i)).sum::<f64>() / moments.count
        };
        let mean: Vec<f64> = (0..3).map(|j| average(&|i| data[(i, j)])).collect();
        let cov =
            Matrix::from_fn(3, 3, |j, k| average(&|i| (data[(i, j)] - mean[j]) * (data[(i, k)] - mean[k])));
        assert_close(&moments.mean.iter().map(|mean| mean - 1e9).collect::<Vec<_>>(), &mean, 1e-6);
        assert_close(moments.cov.as_slice(), cov.as_slice(), 1e-7);
    }
}
