//! Least squares on the stacked moments: `n/2 · (s − σ)ᵀ W (s − σ)`.

use super::normal::mean_residuals;
use super::structure::stack;
use super::{Discrepancy, Evaluation, Implied, Information, Moments, Slope, Structure};
use crate::error::Feasible;
use crate::numeric::{Cholesky, Matrix, dot};

/// A root `R` of the weight matrix, `W = RᵀR`.
#[derive(Debug, Clone)]
pub enum Weight {
    Diagonal(Vec<f64>),
    Full(Matrix),
}

impl Weight {
    /// `R · columns`.
    pub fn whiten(&self, mut columns: Matrix) -> Matrix {
        match self {
            Self::Diagonal(roots) => {
                for j in 0..columns.cols() {
                    columns.col_mut(j).iter_mut().zip(roots).for_each(|(value, root)| *value *= root);
                }
                columns
            }
            Self::Full(root) => root.dot(&columns),
        }
    }

    /// `rows · Rᵀ`.
    pub fn whiten_rows(&self, mut rows: Matrix) -> Matrix {
        match self {
            Self::Diagonal(roots) => {
                for (j, root) in roots.iter().enumerate() {
                    rows.col_mut(j).iter_mut().for_each(|value| *value *= root);
                }
                rows
            }
            Self::Full(root) => rows.dot_t(root),
        }
    }

    /// The root of `Γ⁻¹` for the moments that `vary`; the others get no weight.
    pub fn inverse_of(gamma: &Matrix, vary: &[usize]) -> Feasible<Self> {
        let factor = Cholesky::with_margin(gamma.select(vary, vary), 1e-10)?;
        let mut root = Matrix::zeros(vary.len(), gamma.cols());
        root.add_at(&Vec::from_iter(0..vary.len()), vary, &factor.whitener());
        Ok(Self::Full(root))
    }

    /// `Rᵀ · whitened`.
    pub fn pull_back(&self, whitened: Matrix) -> Matrix {
        match self {
            Self::Diagonal(_) => self.whiten(whitened),
            Self::Full(root) => root.t_dot(&whitened),
        }
    }

    /// `n/2 · eᵀW e` and its gradient `−n W e` in the implied moments.
    pub fn loss(&self, residuals: Vec<f64>, count: f64) -> (f64, Vec<f64>) {
        let whitened = self.whiten(Matrix::from_vec(residuals.len(), 1, residuals));
        let value = 0.5 * count * dot(whitened.as_slice(), whitened.as_slice());
        (value, self.pull_back(whitened).scaled(-count).into_vec())
    }
}

/// `ΔᵀΔ`. A moment of a large model has few parameters, and then only their slopes are multiplied.
pub fn jacobian_gram(jacobian: &Matrix) -> Matrix {
    /// A dense product is about this many times as fast for each pair of entries.
    const DENSE_SPEED: usize = 32;
    let (n_rows, size) = (jacobian.rows(), jacobian.cols());
    let (mut entries, mut starts) = (Vec::new(), vec![0_usize; n_rows + 1]);
    for j in 0..size {
        if size < 2 * DENSE_SPEED || 8 * entries.len() > n_rows * size {
            return jacobian.gram();
        }
        for (row, &value) in jacobian.col(j).iter().enumerate().filter(|entry| *entry.1 != 0.0) {
            entries.push((row, j, value));
            starts[row + 1] += 1;
        }
    }
    if DENSE_SPEED * starts.iter().map(|count| count * count).sum::<usize>() > n_rows * size * size {
        return jacobian.gram();
    }
    (0..n_rows).for_each(|row| starts[row + 1] += starts[row]);
    // The entries come column by column, so each meets those before it in its row: the upper triangle.
    let (mut by_row, mut ends) = (vec![(0, 0.0); entries.len()], starts.clone());
    let mut gram = Matrix::zeros(size, size);
    for (row, j, value) in entries {
        by_row[ends[row]] = (j, value);
        ends[row] += 1;
        let column = gram.col_mut(j);
        by_row[starts[row]..ends[row]].iter().for_each(|&(i, other)| column[i] += value * other);
    }
    gram.transpose().mirrored()
}

pub struct LeastSquares {
    /// `sample.count` is the `n` of the formula.
    pub sample: Moments,
    pub weight: Weight,
}

impl LeastSquares {
    /// The covariance of the gradient when the data are normal, for each pair of directions.
    ///
    /// A gradient `n [tr(G S) + gᵀȳ]` has covariances `n [2 tr(Gₐ S Gᵦ S) + gₐᵀS gᵦ]`. Fixed
    /// covariates do not vary, so the part `explained` by them is taken out of `S`.
    pub fn normal_meat(&self, structure: &Structure, implied: &Implied, explained: &Matrix) -> Matrix {
        let (size, cov) = (implied.cov.rows(), &self.sample.cov);
        let weighted = self.weight.pull_back(self.weight.whiten(structure.jacobian(&implied.basis)));
        let residual = cov.clone().plus(-1.0, explained);
        let spread = crate::parallel::map(weighted.cols(), |j| {
            let slope = Slope::unstack(weighted.col(j), size);
            let mean = if slope.mean.is_empty() { Vec::new() } else { residual.apply(&slope.mean) };
            stack(&mean, &cov.sandwich(&slope.cov).plus(-1.0, &explained.sandwich(&slope.cov)).scaled(2.0))
        });
        weighted.t_dot(&Matrix::from_columns(weighted.rows(), &spread)).scaled(self.sample.count)
    }
}

impl Discrepancy for LeastSquares {
    fn evaluate(&self, implied: &Implied) -> Feasible<Evaluation> {
        let excess = self.sample.cov.clone().plus(-1.0, &implied.cov);
        let (value, gradient) =
            self.weight.loss(stack(&mean_residuals(&self.sample.mean, implied), &excess), self.sample.count);
        Ok(Evaluation {
            value,
            slope: Slope::unstack(&gradient, excess.rows()),
            precision: Matrix::default(),
        })
    }

    fn information(
        &self,
        _: Information,
        structure: &Structure,
        implied: &Implied,
        _: &Evaluation,
    ) -> Matrix {
        jacobian_gram(&self.weight.whiten(structure.jacobian(&implied.basis))).scaled(self.sample.count)
    }
}
