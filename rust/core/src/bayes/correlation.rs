//! Priors on a covariance matrix: Lewandowski, Kurowicka and Joe's (2009) on its correlations, or the
//! inverse Wishart on the whole.
//!
//! The coordinates are `atanh zᵢⱼ` of the canonical partial correlations, row by row:
//!
//! ```text
//! R = LLᵀ     Lᵢⱼ = zᵢⱼ Πₘ<ⱼ √(1 − zᵢₘ²)     zᵢᵢ = 1
//! ```
//!
//! Under LKJ(η) they are independent, each with a density ∝ `(1 − z²)^b`, `b = η + (k − 2 − j)/2`.

use rand::RngExt;
use rand_distr::{Beta, ChiSquared, StandardNormal};
use serde::Deserialize;

use crate::error::Feasible;
use crate::numeric::random::Stream;
use crate::numeric::{Cholesky, Matrix};

/// An entry of a matrix.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Value(usize),
    Fixed(f64),
}

impl Entry {
    pub fn of(self, values: &[f64]) -> f64 {
        match self {
            Self::Value(position) => values[position],
            Self::Fixed(value) => value,
        }
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    Lkj(f64),
    /// Degrees of freedom, and the multiple of the identity that is the scale matrix.
    InvWishart(f64, f64),
}

/// The variances come from earlier blocks; under the inverse Wishart their own priors are flat.
#[derive(Debug, Clone, Deserialize)]
pub struct Correlations {
    pub variances: Vec<Entry>,
    /// The values below the diagonal, row by row.
    pub covariances: Vec<usize>,
    pub shape: Shape,
}

/// The positions below a diagonal, row by row.
pub fn pairs(size: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..size).flat_map(|row| (0..row).map(move |col| (row, col)))
}

impl Correlations {
    fn size(&self) -> usize {
        self.variances.len()
    }

    fn exponent(&self, col: usize) -> f64 {
        0.5 * (self.size() - 2 - col) as f64 + if let Shape::Lkj(eta) = self.shape { eta } else { 1.0 }
    }

    /// `L`, with each row times its standard deviation.
    fn factor(&self, coordinates: &[f64], values: &[f64]) -> Matrix {
        let (mut factor, mut next) = (Matrix::zeros(self.size(), self.size()), coordinates.iter());
        for (row, variance) in self.variances.iter().enumerate() {
            let mut rest = variance.of(values).sqrt();
            for (col, coordinate) in next.by_ref().take(row).enumerate() {
                factor[(row, col)] = rest * coordinate.tanh();
                rest /= coordinate.cosh();
            }
            factor[(row, row)] = rest;
        }
        factor
    }

    fn matrix(&self, values: &[f64]) -> Matrix {
        let mut matrix = Matrix::from_diagonal(&Vec::from_iter(self.variances.iter().map(|v| v.of(values))));
        pairs(self.size()).zip(&self.covariances).for_each(|(at, &value)| matrix[at] = values[value]);
        matrix.mirrored()
    }

    pub fn fill(&self, coordinates: &[f64], values: &mut [f64]) {
        let factor = self.factor(coordinates, values);
        for ((i, j), &value) in pairs(self.size()).zip(&self.covariances) {
            values[value] = (0..=j).map(|m| factor[(i, m)] * factor[(j, m)]).sum();
        }
    }

    /// Returns the log density of the coordinates. `slopes`, those of the likelihood in the values,
    /// are carried back to `gradient` and to the variances, with the prior's own.
    pub fn pull(
        &self,
        at: &[f64],
        values: &[f64],
        slopes: &mut [f64],
        gradient: &mut [f64],
    ) -> Feasible<f64> {
        let (size, factor) = (self.size(), self.factor(at, values));
        let (mut log, mut outer) = (0.0, Matrix::zeros(size, size));
        for ((i, j), &value) in pairs(size).zip(&self.covariances) {
            (outer[(i, j)], outer[(j, i)]) = (0.5 * slopes[value], 0.5 * slopes[value]);
        }
        let mut own = vec![0.0; size];
        if let Shape::InvWishart(df, scale) = self.shape {
            let (k, root) = (size as f64, Cholesky::new(self.matrix(values))?);
            let inverse = root.inverse();
            let gamma: f64 = (0..size).map(|j| libm::lgamma(0.5 * (df - j as f64))).sum();
            log +=
                0.5 * df * k * (0.5 * scale).ln() - 0.25 * k * (k - 1.0) * std::f64::consts::PI.ln() - gamma;
            log -= 0.5 * ((df + k + 1.0) * root.log_det() + scale * inverse.trace());
            outer = outer.plus(0.5 * scale, &inverse.gram()).plus(-0.5 * (df + k + 1.0), &inverse);
            // The Jacobian from correlations to covariances.
            log += self.variances.iter().map(|v| 0.5 * (k - 1.0) * v.of(values).ln()).sum::<f64>();
            own.fill(0.5 * (k - 1.0));
        }
        let mut position = 0;
        for (i, variance) in self.variances.iter().enumerate() {
            let back = |j: usize| 2.0 * (j..size).map(|m| outer[(i, m)] * factor[(m, j)]).sum::<f64>();
            let total: f64 = (0..=i).map(|j| back(j) * factor[(i, j)]).sum();
            let (mut later, mut rest) = (total, variance.of(values).sqrt());
            for j in 0..i {
                let (z, sech, b) = (at[position].tanh(), at[position].cosh().recip(), self.exponent(j));
                later -= back(j) * factor[(i, j)];
                gradient[position] = back(j) * rest * sech * sech - z * (later + 2.0 * b);
                log += 2.0 * b * sech.ln();
                if let Shape::Lkj(_) = self.shape {
                    log += libm::lgamma(b + 0.5) - libm::lgamma(b) - 0.5 * std::f64::consts::PI.ln();
                }
                (rest, position) = (rest * sech, position + 1);
            }
            if let Entry::Value(value) = *variance {
                slopes[value] += (0.5 * total + own[i]) / values[value];
            }
        }
        Ok(log)
    }

    /// The inverse of [`Self::fill`].
    pub fn coordinates(&self, values: &[f64]) -> Feasible<Vec<f64>> {
        let factor = Cholesky::new(self.matrix(values))?.lower();
        let rest = |i: usize, j: usize| (j + 1..=i).map(|m| factor[(i, m)].powi(2)).sum::<f64>().sqrt();
        Ok(pairs(self.size()).map(|(i, j)| (factor[(i, j)] / rest(i, j)).asinh()).collect())
    }

    pub fn precisions(&self) -> impl Iterator<Item = f64> {
        pairs(self.size()).map(|(_, col)| self.exponent(col))
    }

    pub fn draw(&self, values: &mut [f64], stream: &mut Stream) {
        let Shape::InvWishart(df, scale) = self.shape else {
            let mut one =
                |b: f64| Beta::new(b, b).map_or(0.0, |beta| (2.0 * stream.sample(beta) - 1.0).atanh());
            return self
                .fill(&Vec::from_iter(pairs(self.size()).map(|(_, j)| one(self.exponent(j)))), values);
        };
        // Bartlett's decomposition of the inverse.
        let root = Matrix::from_fn(self.size(), self.size(), |i, j| match i.cmp(&j) {
            std::cmp::Ordering::Less => 0.0,
            std::cmp::Ordering::Equal => {
                ChiSquared::new(df - i as f64).map_or(1.0, |x| stream.sample(x).sqrt())
            }
            std::cmp::Ordering::Greater => stream.sample(StandardNormal),
        });
        let matrix = root.inverse().unwrap_or(root).gram().scaled(scale);
        pairs(self.size()).zip(&self.covariances).for_each(|(at, &value)| values[value] = matrix[at]);
        for (i, variance) in self.variances.iter().enumerate() {
            if let Entry::Value(value) = *variance {
                values[value] = matrix[(i, i)];
            }
        }
    }
}
