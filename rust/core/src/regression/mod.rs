//! Regression without random effects: any [`Response`], with a linear predictor for each of its arguments.
//!
//! The arrays have a row for each observation:
//!
//! | Name | Holds |
//! |---|---|
//! | `outcome`, `trials` | The values, and any numbers of trials |
//! | `mean`, `dispersion`, `zero` | The whitened design matrix of each part that the response has |
//! | `mean_offset`, `dispersion_offset`, `zero_offset` | Any offsets. A nominal outcome may have a column for each predictor |
//! | `weights` | Any factors on the rows' log densities |
//!
//! The parameters are those of the mean (for each level but the first, if the outcome is nominal),
//! then any thresholds, dispersion, power of the mean, and zeros.

mod answers;
mod arguments;
mod fitting;
pub mod instruments;
mod starts;
mod terms;
#[cfg(test)]
mod tests;

use serde::Deserialize;
use serde_json::Value;

use crate::control::Control;
use crate::error::Result;
use crate::family::response::Response;
use crate::likelihood::{Answer, Arrays, Likelihood, Model};
pub(crate) use arguments::optional;
pub(crate) use fitting::{Bound, diverging};

/// Rows per task.
const CHUNK: usize = 512;

#[derive(Debug, Clone, Deserialize)]
pub struct Regression {
    pub response: Response,
    /// Of an ordinal or nominal outcome.
    pub n_levels: usize,
    /// The outcome was divided by this, which the log density of each uncensored row undoes.
    pub scale: f64,
    pub power: Option<Power>,
}

/// A term `δ (ln(origin + μ) − reference)` in the log dispersion.
#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Power {
    pub origin: f64,
    pub reference: f64,
}

impl Model for Regression {
    fn bind<'a>(&'a self, data: &Arrays<'a>, weights: Option<&'a [f64]>) -> Result<Box<dyn Likelihood + 'a>> {
        Ok(Box::new(fitting::Bound::new(self, data, weights)?))
    }

    fn answer(&self, question: Value, data: &Arrays, params: &[f64], control: &Control) -> Result<Answer> {
        answers::answer(self, &serde_json::from_value(question)?, data, params, control)
    }
}
