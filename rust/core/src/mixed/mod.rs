//! Regression with random effects or correlated residuals.
//!
//! | Model | Where |
//! |---|---|
//! | Normal outcomes with nested or crossed effects | `linear.rs`, under `profile.rs` |
//! | Normal outcomes with a form for the residuals | `repeated.rs`, under `profile.rs` |
//! | Any family, with effects on any argument of its density | `general/` |
//! | One grouping factor, within the classes of a mixture or for the sampler | [`clusters`], `lanes.rs` |
//!
//! The data are a regression's, and `levels` (rows × factors), `random` (rows × slots) and, if there
//! are independent units, their `bounds`. The parameters begin with the regression's.

pub mod clusters;
mod effects;
mod general;
mod lanes;
mod layout;
mod linear;
mod profile;
mod repeated;
mod rows;
#[cfg(test)]
mod tests;

use std::ops::Range;

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::Deserialize;
use serde_json::Value;

use crate::control::Control;
use crate::error::Result;
use crate::likelihood::{Answer, Arrays, Likelihood, Model};
use crate::numeric::Matrix;
use crate::numeric::random::Stream;
use crate::params::Constraints;
use crate::regression::Regression;
use effects::Effects;
use general::General;
use layout::Grouping;
use rows::NormalRows;

#[derive(Debug, Clone, Deserialize)]
pub struct Mixed {
    regression: Regression,
    effects: Effects,
    engine: Engine,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Engine {
    Normal(Normal),
    /// `n_quad` nodes in each dimension, or as many as it takes. More than one needs a single factor.
    General {
        n_quad: Option<usize>,
    },
}

#[derive(Debug, Clone, Deserialize)]
struct Normal {
    /// About the residual standard deviation of a row of weight 1.
    unit: f64,
    /// For REML, what the units of the design and the outcome add to the log-likelihood.
    reml: Option<f64>,
    residual: Option<repeated::Residual>,
    /// Whether the facts include what Satterthwaite's degrees of freedom need.
    satterthwaite: bool,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Question {
    /// The predicted effects, and their variances.
    Effects,
    /// For each row, the covariance of the random parts of its arguments, given the data. New rows
    /// can be among the data with a weight of 0.
    Covariances,
}

impl Model for Mixed {
    fn bind<'a>(&'a self, data: &Arrays<'a>, weights: Option<&'a [f64]>) -> Result<Box<dyn Likelihood + 'a>> {
        let (effects, grouping) = (&self.effects, Grouping::new(data, weights)?);
        let spec = match &self.engine {
            Engine::General { n_quad } => return Ok(Box::new(General::new(self, *n_quad, grouping, data)?)),
            Engine::Normal(spec) => spec,
        };
        let rows = NormalRows::new(&self.regression, spec.unit, data)?;
        Ok(Box::new(profile::Normal {
            effects,
            n_fixed: rows.fixed.cols(),
            origin: rows.origin.clone(),
            n_units: grouping.n_units,
            total_weight: (0..grouping.n_units).map(|unit| grouping.weight(unit)).sum(),
            reml: spec.reml,
            slopes: Default::default(),
            lanes: None,
            wants_slopes: spec.satterthwaite,
            covariance: match spec.residual {
                None => Box::new(linear::Linear::new(effects, grouping, rows)?),
                Some(residual) => Box::new(repeated::Repeated::new(effects, residual, grouping, rows, data)?),
            },
        }))
    }

    fn answer(&self, question: Value, data: &Arrays, params: &[f64], _: &Control) -> Result<Answer> {
        let general = || General::new(self, Some(1), Grouping::new(data, None)?, data);
        Ok(match (serde_json::from_value(question)?, &self.engine) {
            (Question::Covariances, _) => Answer::from([("covariances", general()?.covariances(params)?)]),
            (Question::Effects, Engine::General { .. }) => {
                Answer::from([("effects", general()?.predicted(params)?)])
            }
            (Question::Effects, Engine::Normal(spec)) => {
                let engine = Engine::Normal(Normal { satterthwaite: false, ..spec.clone() });
                Self { engine, ..self.clone() }.bind(data, None)?.facts(params)?
            }
        })
    }
}

fn summed(parts: impl IntoIterator<Item = Matrix>) -> Matrix {
    parts.into_iter().reduce(|total, part| total.plus(1.0, &part)).unwrap_or_default()
}

/// Start `index` around `start`.
fn scattered(start: Vec<f64>, index: usize, stream: &mut Stream) -> Vec<f64> {
    let spread = if index == 0 { 0.0 } else { 0.4 };
    let mut noise = || spread * stream.sample::<f64, _>(StandardNormal);
    start.into_iter().map(|value| value * noise().exp() + 0.5 * noise()).collect()
}

/// The bounds of a run of parameters, counted from its first.
fn within(constraints: &Constraints, run: Range<usize>) -> Constraints {
    let kept = |bounds: &[(usize, f64)]| {
        let kept = bounds.iter().filter(|(param, _)| run.contains(param));
        kept.map(|&(param, bound)| (param - run.start, bound)).collect()
    };
    Constraints { lower: kept(&constraints.lower), upper: kept(&constraints.upper), ..Constraints::default() }
}
