//! Dynamic factor models, by the exact Kalman likelihood.
//!
//! ```text
//! yₜ = μ + Λfₜ + εₜ      εₜ ~ N(0, diag ψ)      fₜ = A₁fₜ₋₁ + … + Aₚfₜ₋ₚ + ηₜ      ηₜ ~ N(0, qI)
//! ```
//!
//! The factors start stationary, and `q = 1`. The parameters are any intercepts, the free loadings factor
//! by factor, the rows of `[A₁ … Aₚ]`, and each `ln ψ`.
//!
//! A local level is one item with `λ = A = 1`, `μ = 0` and a diffuse start. Its parameters are `ln q` and `ln ψ`.

mod answers;
mod filter;
mod likelihood;
mod shape;
mod smoother;
mod starts;
mod system;
#[cfg(test)]
mod tests;

use serde::Deserialize;
use serde_json::Value;

use self::filter::Series;
use self::likelihood::Bound;
use crate::control::Control;
use crate::error::Result;
use crate::likelihood::{Answer, Arrays, Likelihood, Model};

/// The data are `values`: steps × items, in units near 1, with NaN for a gap.
#[derive(Debug, Clone, Deserialize)]
pub struct DynamicFactor {
    pub n_items: usize,
    /// For each factor, the item that loads on no later one.
    pub markers: Vec<usize>,
    pub order: usize,
    pub intercepts: bool,
    pub is_local_level: bool,
    /// For each factor, the weights of a principal component of the items.
    pub components: Vec<Vec<f64>>,
    /// The items in the order in which random numbers are drawn.
    pub drawn: Vec<usize>,
    /// What each item was divided by.
    pub scales: Vec<f64>,
}

impl Model for DynamicFactor {
    fn bind<'a>(&'a self, data: &Arrays<'a>, _: Option<&'a [f64]>) -> Result<Box<dyn Likelihood + 'a>> {
        Ok(Box::new(Bound { model: self, series: Series::new(data.floats("values")?, self.is_local_level) }))
    }

    fn answer(&self, question: Value, data: &Arrays, params: &[f64], control: &Control) -> Result<Answer> {
        answers::answer(self, serde_json::from_value(question)?, data, params, control)
    }
}
