//! Rotations of a matrix of loadings, and the conditions that hold at their solutions.

mod arrangement;
mod criterion;
mod projection;

pub use arrangement::matching;
pub use criterion::Criterion;
pub use projection::normalize;
use serde::Deserialize;

use self::projection::{Problem, unit_columns};
use crate::control::Control;
use crate::error::{Feasible, Infeasible, Result};
use crate::numeric::{Matrix, add_scaled};

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Minimize(Criterion),
    /// Varimax, then the least-squares fit to this power of its loadings (Hendrickson and White, 1964).
    /// Kaiser's normalization applies to the first step only, as in R's `promax`.
    Promax {
        power: f64,
        kaiser: bool,
    },
    /// Orthogonal columns of loadings, the longest first.
    Axes,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Rotation {
    pub method: Method,
    pub orthogonal: bool,
    pub n_starts: Option<usize>,
    pub seed: u64,
}

/// The gradient of a condition: in the loadings, and in each correlation as one parameter.
pub struct Condition {
    pub loadings: Matrix,
    pub correlations: Matrix,
}

impl Rotation {
    /// For loadings `A` of uncorrelated factors, the `T` that rotates them to `A T⁻ᵀ`.
    /// `first` is the first start.
    pub fn axes(&self, loadings: &Matrix, first: &Matrix, control: &Control) -> Result<Matrix> {
        let (n_items, size) = (loadings.rows(), loadings.cols());
        let solve = |loadings: &Matrix, criterion: &Criterion, orthogonal: bool, first: &Matrix| {
            Problem { loadings, criterion, orthogonal }.solve(first, self.n_starts, self.seed, control)
        };
        match &self.method {
            _ if size == 1 => Ok(Matrix::identity(1)),
            Method::Minimize(criterion) => solve(loadings, criterion, self.orthogonal, first),
            Method::Promax { power, kaiser } => {
                let varimax = Criterion::CrawfordFerguson((n_items as f64).recip());
                let rows =
                    if *kaiser { unit_columns(loadings.transpose()).transpose() } else { loadings.clone() };
                let mut target = loadings.dot(&solve(&rows, &varimax, true, &Matrix::identity(size))?);
                target.as_mut_slice().iter_mut().for_each(|value| *value *= value.abs().powf(power - 1.0));
                let inverse = target.t_dot(loadings).inverse().ok_or(Infeasible::NotFinite)?;
                Ok(unit_columns(loadings.gram().dot(&inverse)))
            }
            Method::Axes => {
                let vectors = loadings.gram().eigen()?.1;
                Ok(Matrix::from_fn(size, size, |i, r| vectors[(i, size - 1 - r)]))
            }
        }
    }

    /// The pairs of factors whose relation the rotation settles.
    pub fn pairs(&self, size: usize) -> impl Iterator<Item = (usize, usize)> {
        let all = (0..size).flat_map(move |r| (0..size).map(move |s| (r, s)));
        all.filter(|&(r, s)| r < s || (r > s && !self.orthogonal))
    }

    /// What is 0 at a solution, one for each pair; promax has nothing of the kind. With `G` the
    /// criterion's gradient, `LᵀGΦ⁻¹` is diagonal after an oblique rotation and symmetric after an
    /// orthogonal one (Archer and Jennrich, 1973; Jennrich, 1973).
    pub fn conditions(&self, loadings: &Matrix, correlations: &Matrix) -> Feasible<Option<Vec<Condition>>> {
        let (n_items, size) = (loadings.rows(), loadings.cols());
        let criterion = match &self.method {
            Method::Minimize(criterion) => criterion,
            Method::Promax { .. } => return Ok(None),
            Method::Axes => {
                let product = |(r, s): (usize, usize)| {
                    let mut slopes = Matrix::zeros(n_items, size);
                    slopes.col_mut(r).copy_from_slice(loadings.col(s));
                    slopes.col_mut(s).copy_from_slice(loadings.col(r));
                    Condition { loadings: slopes, correlations: Matrix::zeros(size, size) }
                };
                return Ok(Some(self.pairs(size).map(product).collect()));
            }
        };
        let inverse = correlations.inverse().ok_or(Infeasible::NotPositiveDefinite)?;
        let pulled = criterion.evaluate(loadings).1.dot(&inverse);
        let product = loadings.t_dot(&pulled);
        // The criterion's Hessian times one direction, by a central difference of its gradient.
        let entry = |r: usize, s: usize| {
            let step = 1e-6 / inverse[(s, s)];
            let [up, down] = [step, -step].map(|step| {
                let mut moved = loadings.clone();
                moved.add_outer(step, loadings.col(r), inverse.col(s));
                criterion.evaluate(&moved).1
            });
            let mut slopes = up.plus(-1.0, &down).scaled(0.5 / step);
            add_scaled(slopes.col_mut(r), 1.0, pulled.col(s));
            slopes
        };
        let condition = |(r, s): (usize, usize)| Condition {
            loadings: if self.orthogonal { entry(r, s).plus(-1.0, &entry(s, r)) } else { entry(r, s) },
            correlations: Matrix::from_fn(size, size, |a, b| {
                -(product[(r, a)] * inverse[(b, s)] + product[(r, b)] * inverse[(a, s)])
            }),
        };
        Ok(Some(self.pairs(size).map(condition).collect()))
    }
}

#[cfg(test)]
mod tests;
