//! How far a matrix of loadings is from a simple structure (Browne, 2001).

use serde::Deserialize;

use crate::numeric::Matrix;

/// With `s = λ²`, and `R` and `C` the sums of `s` over the rest of its row and of its column:
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Criterion {
    /// `¼ Σ s ((1 − κ) R + κ C)`. Among orthogonal rotations, `κ = 0` is quartimax and `1/p` varimax.
    CrawfordFerguson(f64),
    /// `¼ Σ s (R − γ R̄)`, where `R̄` is the mean of `R` over the items.
    Oblimin(f64),
    /// The sum over the items of the geometric mean of `s + ε`.
    Geomin(f64),
    /// `Σ (λ − t)²` over the loadings that have a target; column after column.
    Target(Vec<Option<f64>>),
    /// Another criterion on all factors but the first (Jennrich and Bentler, 2011).
    Bifactor(Box<Criterion>),
}

impl Criterion {
    /// The value and the gradient.
    pub fn evaluate(&self, loadings: &Matrix) -> (f64, Matrix) {
        let (n_items, n_factors) = (loadings.rows(), loadings.cols());
        match self {
            Self::CrawfordFerguson(kappa) => {
                quartic(loadings, |square, row, column, _| (1.0 - kappa) * row + kappa * column - square)
            }
            Self::Oblimin(gamma) => quartic(loadings, |square, row, column, total| {
                row - square - gamma * (total - column) / n_items as f64
            }),
            Self::Geomin(epsilon) => geomin(loadings, *epsilon),
            Self::Target(target) => {
                let gaps = Matrix::from_fn(n_items, n_factors, |i, r| {
                    target[r * n_items + i].map_or(0.0, |target| loadings[(i, r)] - target)
                });
                (gaps.inner(&gaps), gaps.scaled(2.0))
            }
            Self::Bifactor(inner) => {
                let specific = Matrix::from_fn(n_items, n_factors - 1, |i, r| loadings[(i, r + 1)]);
                let (value, gradient) = inner.evaluate(&specific);
                let padded = [&vec![0.0; n_items], gradient.as_slice()].concat();
                (value, Matrix::from_vec(n_items, n_factors, padded))
            }
        }
    }
}

/// `¼ Σ s w`, where `w` is a symmetric linear function of `s` and its row, column and total sums.
fn quartic(loadings: &Matrix, weight: impl Fn(f64, f64, f64, f64) -> f64) -> (f64, Matrix) {
    let (mut rows, mut columns) = (vec![0.0; loadings.rows()], vec![0.0; loadings.cols()]);
    for (r, column) in columns.iter_mut().enumerate() {
        for (row, loading) in rows.iter_mut().zip(loadings.col(r)) {
            *row += loading * loading;
            *column += loading * loading;
        }
    }
    let (total, mut gradient) = (columns.iter().sum(), loadings.clone());
    for (r, &column) in columns.iter().enumerate() {
        for (entry, &row) in gradient.col_mut(r).iter_mut().zip(&rows) {
            *entry *= weight(*entry * *entry, row, column, total);
        }
    }
    (0.25 * gradient.inner(loadings), gradient)
}

/// The products cannot underflow with at most 50 factors and `ε ≥ 1e-6`.
fn geomin(loadings: &Matrix, epsilon: f64) -> (f64, Matrix) {
    let (mut means, power) = (vec![1.0; loadings.rows()], (loadings.cols() as f64).recip());
    for r in 0..loadings.cols() {
        means
            .iter_mut()
            .zip(loadings.col(r))
            .for_each(|(mean, loading)| *mean *= loading * loading + epsilon);
    }
    means.iter_mut().for_each(|mean| *mean = mean.powf(power));
    let mut gradient = loadings.clone();
    for r in 0..loadings.cols() {
        for (entry, mean) in gradient.col_mut(r).iter_mut().zip(&means) {
            *entry *= 2.0 * power * mean / (*entry * *entry + epsilon);
        }
    }
    (means.iter().sum(), gradient)
}
