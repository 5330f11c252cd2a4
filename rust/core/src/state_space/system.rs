//! From parameters to the matrices of the state-space form, whose state is `(fₜ, …, fₜ₋ₚ₊₁)`.

use super::DynamicFactor;
use super::shape::{Free, Shape, sum, with_shape};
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
    /// That of the state, and the number of factors.
    pub fn sizes(&self) -> (usize, usize) {
        (self.transition.rows(), self.loadings.cols())
    }

    /// An entry of `Q`.
    #[inline(always)]
    pub fn shock(&self, n_factors: usize, row: usize, col: usize) -> f64 {
        if row == col && row < n_factors { self.innovation } else { 0.0 }
    }

    /// `TPTᵀ + Q`.
    pub fn advanced(&self, covariance: &Matrix) -> Matrix {
        let (size, n_factors) = self.sizes();
        Free { size, n_factors }.sandwich(&self.transition, covariance, |i, j| self.shock(n_factors, i, j))
    }

    /// The covariance of the state in the long run; an error unless the factors are stationary.
    pub fn stationary(&self) -> Feasible<Matrix> {
        let (size, n_factors) = self.sizes();
        lyapunov(&self.transition, &Matrix::from_fn(size, size, |i, j| self.shock(n_factors, i, j)))
    }
}

/// `Σₖ Tᵏ S Tᵏᵀ`, with twice as many terms at each step.
pub fn lyapunov(transition: &Matrix, first: &Matrix) -> Feasible<Matrix> {
    fn double<S: Shape>(shape: S, transition: &Matrix, first: &Matrix) -> Feasible<Matrix> {
        let size = shape.sizes().0;
        let (mut power, mut total) =
            (shape.load(size, transition.as_slice()), shape.load(size, first.as_slice()));
        for _ in 0..40 {
            if sum(size, |j| sum(size, |i| power[(i, j)] * power[(i, j)])) < 1e-18 {
                return Ok(shape.matrix(size, &total));
            }
            total = shape.sandwich(&power, &total, |i, j| total[(i, j)]);
            power = shape.times([size; 3], &power, &power);
        }
        Err(Infeasible::NotFinite)
    }
    with_shape!((transition.rows(), transition.rows()), shape => double(shape, transition, first))
}
