//! What the sampler needs from a model.

use crate::error::{Feasible, Result};
use crate::likelihood::driver::Problem;
use crate::likelihood::{Likelihood, observed_information};
use crate::numeric::Matrix;
use crate::numeric::random::Stream;

/// A likelihood with its latent variables integrated out.
pub trait Target: Sync {
    /// Returns the log-likelihood, constants included, and overwrites `gradient`.
    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64>;

    /// Any kind of information matrix. It only shapes the sampler's steps.
    fn information(&self, params: &[f64]) -> Feasible<Matrix>;

    /// A further point from which to seek the mode, for when the data alone do not identify one.
    fn start(&self) -> Option<Vec<f64>> {
        None
    }

    /// How many observations each independent unit stands for; empty if there are no such units.
    fn counts(&self) -> Vec<f64>;

    fn log_densities(&self, params: &[f64]) -> Feasible<Vec<f64>>;

    /// The values of one draw, from which Python makes the rows of the table.
    fn report(&self, params: &[f64]) -> Feasible<Vec<f64>>;

    /// Rows × classes: the posterior probabilities, times the rows' weights. `None` unless the classes
    /// can be put in any order.
    fn memberships(&self, _params: &[f64]) -> Option<Matrix> {
        None
    }

    /// The parameters with class `order[k]` in place `k`.
    fn reordered(&self, params: &[f64], _order: &[usize]) -> Vec<f64> {
        params.to_vec()
    }

    /// The χ² of the data against the unrestricted model at `params`, and that of data drawn there.
    fn discrepancies(&self, _params: &[f64], _stream: &mut Stream) -> Option<Result<[f64; 2]>> {
        None
    }
}

/// A [`Likelihood`] with its quadrature frozen.
pub struct Marginal<'a> {
    pub problem: &'a Problem<'a>,
    pub likelihood: &'a dyn Likelihood,
}

impl Target for Marginal<'_> {
    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        self.likelihood.evaluate(params, gradient)
    }

    fn information(&self, params: &[f64]) -> Feasible<Matrix> {
        self.likelihood.scoring(params).map_or_else(|| observed_information(self.likelihood, params), Ok)
    }

    fn counts(&self) -> Vec<f64> {
        self.problem.design.weights().unwrap_or_else(|| vec![1.0; self.likelihood.n_units()])
    }

    fn log_densities(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        self.likelihood.log_densities(params)
    }

    fn report(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        self.problem.values(self.likelihood, params)
    }

    fn memberships(&self, params: &[f64]) -> Option<Matrix> {
        self.likelihood.memberships(params)
    }

    fn reordered(&self, params: &[f64], order: &[usize]) -> Vec<f64> {
        self.likelihood.reordered(params, order)
    }
}
