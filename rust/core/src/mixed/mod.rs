//! Regression with random effects or correlated residuals.
//!
//! | Model | Where |
//! |---|---|
//! | Normal outcomes with nested or crossed effects | `linear.rs`, under `profile.rs` |
//! | Normal outcomes with a form for the residuals | `repeated.rs`, under `profile.rs` |
//! | Any family, with effects on any argument of its density | `general/` |
//! | One grouping factor within the classes of a mixture | [`clusters`] |
//!
//! The data are `levels` (rows × factors), `bounds` (of the independent units, if there are any),
//! `random` (rows × slots), `outcome` and, if given, `weights`.

pub mod clusters;
mod effects;
mod general;
mod layout;
mod linear;
mod profile;
mod repeated;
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
use crate::numeric::random::Stream;
use crate::numeric::{Columns, Matrix};
use crate::params::Constraints;
use effects::Effects;
use layout::Grouping;

#[derive(Debug, Clone, Deserialize)]
pub struct Mixed {
    effects: Effects,
    engine: Engine,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Engine {
    Normal(Normal),
    General(general::Spec),
}

/// The outcome comes centred and divided by `scale`, and `fixed` is the design of its mean.
#[derive(Debug, Clone, Deserialize)]
struct Normal {
    scale: f64,
    /// For REML, what the units of the design and the outcome add to the log-likelihood.
    reml: Option<f64>,
    residual: Option<repeated::Residual>,
    /// Whether the facts include what Satterthwaite's degrees of freedom need.
    satterthwaite: bool,
}

impl Model for Mixed {
    fn bind<'a>(&'a self, data: &Arrays<'a>, weights: Option<&'a [f64]>) -> Result<Box<dyn Likelihood + 'a>> {
        let (effects, grouping) = (&self.effects, Grouping::new(data, weights)?);
        let spec = match &self.engine {
            Engine::General(spec) => {
                return Ok(Box::new(general::General::new(spec, effects, grouping, data)?));
            }
            Engine::Normal(spec) => spec,
        };
        let rows = NormalRows {
            outcome: data.floats("outcome")?.col(0),
            fixed: data.floats("fixed")?,
            random: data.floats("random")?,
            weights: optional(data, "weights"),
            log_scale: spec.scale.ln(),
        };
        Ok(Box::new(profile::Normal {
            effects,
            n_fixed: rows.fixed.cols(),
            n_units: grouping.n_units,
            total_weight: (0..grouping.n_units).map(|unit| grouping.weight(unit)).sum(),
            reml: spec.reml,
            slopes: Default::default(),
            wants_slopes: spec.satterthwaite,
            covariance: match spec.residual {
                None => Box::new(linear::Linear::new(effects, grouping, rows)?),
                Some(residual) => Box::new(repeated::Repeated::new(effects, residual, grouping, rows, data)?),
            },
        }))
    }

    /// The facts at other parameters or for other rows, chiefly the predicted effects.
    fn answer(&self, _: Value, data: &Arrays, params: &[f64], _: &Control) -> Result<Answer> {
        let mut model = self.clone();
        if let Engine::Normal(spec) = &mut model.engine {
            spec.satterthwaite = false;
        }
        model.bind(data, None)?.facts(params)
    }
}

/// A column of the data, or nothing.
fn optional<'a>(data: &Arrays<'a>, name: &str) -> &'a [f64] {
    data.floats(name).map_or(&[], |table| table.col(0))
}

/// The rows of a normal model. A row's residual variance is divided by its weight.
#[derive(Clone, Copy)]
struct NormalRows<'a> {
    outcome: &'a [f64],
    fixed: Columns<'a>,
    random: Columns<'a>,
    weights: &'a [f64],
    log_scale: f64,
}

impl NormalRows<'_> {
    fn root_weight(&self, row: usize) -> f64 {
        self.weights.get(row).map_or(1.0, |weight| weight.sqrt())
    }

    /// `[Z X y]`, with each row times the root of its weight.
    fn table(&self, rows: Range<usize>) -> Matrix {
        let designs = [self.random, self.fixed].into_iter();
        let columns =
            designs.flat_map(|design| (0..design.cols()).map(move |j| design.col(j))).chain([self.outcome]);
        let mut table = Matrix::zeros(rows.len(), self.random.cols() + self.fixed.cols() + 1);
        for (j, column) in columns.enumerate() {
            table.col_mut(j).copy_from_slice(&column[rows.clone()]);
            if !self.weights.is_empty() {
                table
                    .col_mut(j)
                    .iter_mut()
                    .zip(rows.clone())
                    .for_each(|(value, row)| *value *= self.root_weight(row));
            }
        }
        table
    }

    /// The log of the Jacobian from the outcome to that of `table`.
    fn constant(&self, rows: Range<usize>) -> f64 {
        let weights = self.weights.get(rows.clone()).unwrap_or_default();
        0.5 * weights.iter().map(|weight| weight.ln()).sum::<f64>() - rows.len() as f64 * self.log_scale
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

/// The bounds of the parameters from `first` on, less those of the run `free`.
fn loosened(constraints: &Constraints, first: usize, free: Range<usize>) -> Constraints {
    let kept = |bounds: &[(usize, f64)]| {
        let kept = bounds.iter().filter(|(param, _)| *param >= first && !free.contains(param));
        kept.map(|&(param, bound)| (param - first, bound)).collect()
    };
    Constraints { lower: kept(&constraints.lower), upper: kept(&constraints.upper), ..Constraints::default() }
}
