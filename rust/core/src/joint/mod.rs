//! Joint models of repeated measures and a time to an event, with or without latent classes.
//!
//! ```text
//! y(t) = m(t) + e      m(t) = x(t)ᵀβ + z(t)ᵀb      b ~ N(0, LLᵀ)      e ~ N(0, σ²)
//! h(t) = h₀(t) exp(wᵀγ + α₁ m(t) + α₂ m′(t) + α₃ᵀb)
//! ```
//!
//! The measures are integrated exactly, and the event by Gauss–Hermite quadrature around the effects
//! that they imply. With delayed entry, a subject's density is divided by the chance of reaching it.

mod answers;
mod hazard;
mod likelihood;
mod measures;
#[cfg(test)]
mod tests;

use serde::Deserialize;
use serde_json::Value;

use self::likelihood::Subjects;
use crate::control::Control;
use crate::error::Result;
use crate::likelihood::{Answer, Arrays, Likelihood, Model};

/// The most random effects.
const MOST: usize = 6;

/// The positions of one class's parameters. Classes may share them.
#[derive(Debug, Clone, Deserialize)]
pub struct Class {
    /// Against the first class, which has none.
    logits: Vec<usize>,
    coefficients: Vec<usize>,
    /// The lower triangle of `L`, column by column.
    root: Vec<usize>,
    log_sd: usize,
    /// Of the columns of the log baseline hazard.
    baseline: Vec<usize>,
    /// Of a Weibull hazard.
    shape: Option<usize>,
    /// `γ`.
    effects: Vec<usize>,
    /// `α₁` and `α₂`, as far as the model has them.
    trends: Vec<usize>,
    /// `α₃`.
    shared: Vec<usize>,
}

/// Its arrays are described at [`Subjects`].
#[derive(Debug, Clone, Deserialize)]
pub struct Joint {
    classes: Vec<Class>,
    start: Vec<f64>,
    /// Of what the outcome was divided by.
    log_scale: f64,
}

impl Class {
    /// All but the logits.
    fn positions(&self) -> impl Iterator<Item = usize> {
        let runs =
            [&self.coefficients, &self.root, &self.baseline, &self.effects, &self.trends, &self.shared];
        runs.into_iter().flatten().copied().chain(self.shape).chain([self.log_sd])
    }
}

impl Model for Joint {
    fn bind<'a>(&'a self, data: &Arrays<'a>, weights: Option<&'a [f64]>) -> Result<Box<dyn Likelihood + 'a>> {
        Ok(Box::new(Subjects::new(self, data, weights)?))
    }

    fn answer(&self, question: Value, data: &Arrays, params: &[f64], control: &Control) -> Result<Answer> {
        answers::answer(
            Subjects::new(self, data, None)?,
            serde_json::from_value(question)?,
            data,
            params,
            control,
        )
    }
}
