//! What a model gives to the driver.

use std::ops::Range;

use serde_json::Value;

use super::{Answer, Arrays, Search, climb, from_starts};
use crate::control::Control;
use crate::error::{Feasible, Result};
use crate::estimate::Minimum;
use crate::estimate::multistart::Record;
use crate::numeric::Matrix;
use crate::numeric::random::Stream;

/// A compiled model. It holds no rows: any centring and scaling of the data is a part of it.
pub trait Model: Sync {
    /// The likelihood of `data`, with a weight for each independent unit. Weights may be 0 or
    /// fractions, and each bootstrap draw binds anew.
    fn bind<'a>(&'a self, data: &Arrays<'a>, weights: Option<&'a [f64]>) -> Result<Box<dyn Likelihood + 'a>>;

    /// Whatever else is asked of a fit, such as scores or simulated outcomes, for any rows.
    fn answer(&self, question: Value, data: &Arrays, params: &[f64], control: &Control) -> Result<Answer>;
}

/// For a run of units, which may be empty: a row each, with `∂ℓᵢ` in its columns. It has no weights.
pub type UnitScores<'a> = Box<dyn Fn(Range<usize>) -> Matrix + Sync + 'a>;

/// `ℓ = Σᵢ wᵢℓᵢ`, constants included, in parameters whose scale is near 1.
pub trait Likelihood: Send + Sync {
    /// The number of independent units: 0 for a map, a single series or crossed effects.
    fn n_units(&self) -> usize;

    /// Returns `ℓ` and overwrites `gradient`.
    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64>;

    /// Each `ℓᵢ`. Like `scores`, it is called only if there are units.
    fn log_densities(&self, params: &[f64]) -> Feasible<Vec<f64>>;

    fn scores<'a>(&'a self, params: &'a [f64]) -> Feasible<UnitScores<'a>>;

    /// `log_densities` and all `scores`, which a mixture needs together at every step.
    fn per_unit(&self, params: &[f64]) -> Feasible<(Vec<f64>, Matrix)> {
        Ok((self.log_densities(params)?, self.scores(params)?(0..self.n_units())))
    }

    /// `−∂²ℓ`. Without it, the search uses BFGS and standard errors use differences of the gradient.
    fn information(&self, _params: &[f64]) -> Option<Matrix> {
        None
    }

    /// `evaluate` for a Newton step, with the information if the same pass gives it cheaply.
    fn evaluate_informed(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<(f64, Option<Matrix>)> {
        Ok((self.evaluate(params, gradient)?, None))
    }

    /// A cheaper positive semi-definite stand-in for the information, for the first steps.
    fn scoring(&self, _params: &[f64]) -> Option<Matrix> {
        None
    }

    /// Start 0 is the best guess, and later ones are spread out. Bounds are applied afterwards.
    fn start(&self, index: usize, stream: &mut Stream) -> Vec<f64>;

    /// How many starts are run by default.
    fn n_starts(&self) -> usize {
        1
    }

    /// Adapts any quadrature to `params`. Returns whether that changed `ℓ` enough to climb again.
    /// The rule is frozen between calls, and the search from the starts uses the one that `bind` chose.
    /// At the same `params` it must return false after a few calls.
    fn settle(&mut self, _params: &[f64], _control: &Control) -> Result<bool> {
        Ok(false)
    }

    /// Does any set-up that pays only over the thousands of calls that a sampler makes.
    fn expect_many_calls(&mut self) {}

    /// The maximum nearest to `start`, with `−ℓ` as its value.
    fn climb(&self, start: &[f64], search: &Search) -> Result<Minimum> {
        climb(self, start, search)
    }

    /// The best maximum from the numbered `starts`; by default from as many as the model needs.
    fn search(&self, starts: Option<Range<usize>>, search: &Search) -> Result<(Minimum, Record)> {
        from_starts(self, starts.unwrap_or(0..self.n_starts()), search)
    }

    /// Picks one of the equivalent solutions: the signs of factors, the order of states.
    fn arrange(&self, _params: &mut [f64]) {}

    /// Rows × classes: the posterior probabilities times the rows' weights, if the model has classes or
    /// states that can be put in any order.
    fn memberships(&self, _params: &[f64]) -> Option<Matrix> {
        None
    }

    /// The parameters with class `order[k]` in place `k`.
    fn reordered(&self, params: &[f64], _order: &[usize]) -> Vec<f64> {
        params.to_vec()
    }

    /// Further reported values, smooth in the parameters, such as an average effect. They get
    /// standard errors and draws.
    fn derived(&self, _params: &[f64]) -> Feasible<Vec<f64>> {
        Ok(Vec::new())
    }

    /// Derived values × parameters. Without it, they come from differences, at two calls a parameter.
    fn derived_slopes(&self, _params: &[f64]) -> Option<Matrix> {
        None
    }

    /// What the result keeps besides, such as how the likelihood was integrated. It holds no rows.
    fn facts(&self, _params: &[f64]) -> Result<Answer> {
        Ok(Answer::new())
    }
}
