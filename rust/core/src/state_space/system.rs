//! From parameters to the matrices of the state-space form, whose state is `(fₜ, …, fₜ₋ₚ₊₁)`.

use super::DynamicFactor;
use crate::error::{Feasible, Infeasible};
use crate::numeric::Matrix;

/// The model at one parameter vector, or the derivatives of the log-likelihood in the same places.
/// Those of the variances are in their logs.
pub struct System {
    pub intercepts: Vec<f64>,
    /// Items × factors.
    pub loadings: Matrix,
    pub residuals: Vec<f64>,
    /// `T`, the companion matrix.
    pub transition: Matrix,
    /// `q`.
    pub innovation: f64,
}

impl DynamicFactor {
    pub(super) fn n_factors(&self) -> usize {
        self.markers.len()
    }

    pub(super) fn state_size(&self) -> usize {
        self.n_factors() * self.order.max(1)
    }

    fn free_loadings(&self) -> impl Iterator<Item = (usize, usize)> {
        let all = (0..self.n_factors()).flat_map(|factor| (0..self.n_items).map(move |item| (item, factor)));
        all.filter(|(item, factor)| !self.markers[..*factor].contains(item))
    }

    fn free_lags(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.n_factors()).flat_map(|row| (0..self.n_factors() * self.order).map(move |col| (row, col)))
    }

    pub(super) fn system(&self, params: &[f64]) -> System {
        let (size, n_factors) = (self.state_size(), self.n_factors());
        let (mut rest, logs) = params.split_at(params.len() - self.n_items);
        let mut system = System {
            intercepts: vec![0.0; self.n_items],
            loadings: Matrix::zeros(self.n_items, n_factors),
            residuals: logs.iter().map(|log| log.exp()).collect(),
            transition: Matrix::from_fn(size, size, |i, j| f64::from(i == j + n_factors)),
            innovation: 1.0,
        };
        if self.is_local_level {
            let one = || Matrix::identity(1);
            return System { loadings: one(), transition: one(), innovation: rest[0].exp(), ..system };
        }
        let mut next = || *rest.split_off_first().expect("there is a parameter for each place");
        system.intercepts.iter_mut().filter(|_| self.intercepts).for_each(|value| *value = next());
        self.free_loadings().for_each(|at| system.loadings[at] = next());
        self.free_lags().for_each(|at| system.transition[at] = next());
        system
    }

    /// The entries of `system` that are parameters, in their order.
    pub(super) fn entries(&self, system: &System) -> Vec<f64> {
        if self.is_local_level {
            return vec![system.innovation, system.residuals[0]];
        }
        let intercepts = system.intercepts.iter().copied().filter(|_| self.intercepts);
        let (loadings, lags) = (self.free_loadings(), self.free_lags());
        let slopes = loadings.map(|at| system.loadings[at]).chain(lags.map(|at| system.transition[at]));
        intercepts.chain(slopes).chain(system.residuals.iter().copied()).collect()
    }
}

impl System {
    /// `TPTᵀ + Q`.
    pub fn advanced(&self, covariance: &Matrix) -> Matrix {
        let mut next = symmetric(times(&self.transition, &times(&self.transition, covariance).transpose()));
        (0..self.loadings.cols()).for_each(|factor| next[(factor, factor)] += self.innovation);
        next
    }

    /// The covariance of the state in the long run; an error unless the factors are stationary.
    pub fn stationary(&self) -> Feasible<Matrix> {
        let size = self.transition.rows();
        lyapunov(&self.transition, self.advanced(&Matrix::zeros(size, size)))
    }
}

/// `Σₖ Tᵏ S Tᵏᵀ`, with twice as many terms at each step.
pub fn lyapunov(transition: &Matrix, mut sum: Matrix) -> Feasible<Matrix> {
    let mut power = transition.clone();
    for _ in 0..40 {
        if power.inner(&power) < 1e-18 {
            return Ok(symmetric(sum));
        }
        sum = times(&power, &times(&power, &sum).transpose()).plus(1.0, &sum);
        power = times(&power, &power);
    }
    Err(Infeasible::NotFinite)
}

/// A product of small matrices, for which a call to faer costs more than the arithmetic.
pub fn times(left: &Matrix, right: &Matrix) -> Matrix {
    if left.rows() * left.cols() * right.cols() > 512 {
        return left.dot(right);
    }
    let mut product = Matrix::zeros(left.rows(), right.cols());
    for col in 0..right.cols() {
        add_product(product.col_mut(col), left, right.col(col));
    }
    product
}

/// `target += matrix · vector`.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
pub fn add_product(target: &mut [f64], matrix: &Matrix, vector: &[f64]) {
    let (size, entries) = (target.len(), matrix.as_slice());
    for col in 0..vector.len() {
        let (column, factor) = (&entries[col * size..][..size], vector[col]);
        for i in 0..size {
            target[i] += factor * column[i];
        }
    }
}

pub fn symmetric(mut matrix: Matrix) -> Matrix {
    for j in 0..matrix.cols() {
        for i in 0..j {
            let mean = 0.5 * (matrix[(i, j)] + matrix[(j, i)]);
            (matrix[(i, j)], matrix[(j, i)]) = (mean, mean);
        }
    }
    matrix
}

pub fn corner(matrix: &Matrix, rows: usize, cols: usize) -> Matrix {
    Matrix::from_fn(rows, cols, |i, j| matrix[(i, j)])
}

/// Whether a recursion has reached its limit, to rounding error.
pub fn is_steady(before: &Matrix, after: &Matrix) -> bool {
    let least = 2e-15 * after.trace();
    before.as_slice().iter().zip(after.as_slice()).all(|(a, b)| (a - b).abs() <= least)
}
