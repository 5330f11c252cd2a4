//! A binary equation and a second one, tied by normal errors: sample selection, an endogenous
//! treatment and the bivariate probit (Heckman, 1978, 1979; van de Ven and van Praag, 1981).
//!
//! ```text
//! d* = η₁ + u     d = [d* > 0]     y* = η₂ + κd* + ε     Var u = 1, Var ε = σ², Corr(u, ε) = ρ
//! ```
//!
//! `y` is `y*`, or `[y* > 0]` with `σ = 1` and `κ = 0`. A row without `y` gives only `P(d)`, which is
//! all that sets selection apart from a treatment. `d` may be among the columns of `η₂`.
//!
//! The tables are `first` and `second` (the columns of the indices) and `outcomes` (`d` and `y`, NaN
//! where unseen). If `d` is in `η₂`, `untreated` and `treated` are `second` with `d` set to 0 and 1.
//! The parameters are those of `η₁` and `η₂`, then `κ`, `ln σ` and `artanh ρ`.

pub mod compliance;
mod effects;
mod equations;
mod search;
#[cfg(test)]
mod tests;
mod two_step;

use serde::Deserialize;
use serde_json::Value;

use crate::control::Control;
use crate::error::Result;
use crate::likelihood::{Answer, Arrays, Likelihood, Model};
use crate::numeric::Matrix;
use effects::Quantity;
use equations::Equations;
use two_step::TwoStep;

#[derive(Debug, Clone, Deserialize)]
pub struct Selection {
    /// Whether `y` is binary.
    pub binary: bool,
    /// Whether `κ` is free.
    pub propensity: bool,
    /// Whether the parameters end in `ρσ` alone, found by least squares after a probit.
    pub two_step: bool,
    /// Whether `y` is seen only where `d = 1`.
    pub selected: bool,
    /// The indices are for `(y − centre) / scale`.
    pub centre: f64,
    pub scale: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Question {
    /// For each row, with standard errors if there is a table `covariance`.
    Rows(Vec<Quantity>),
    /// Sums under the table `weights`, with their derivatives.
    Totals(Vec<Quantity>),
    /// `σ`, `ρ` and `κ`, in the units of `y`.
    Errors,
    /// The highest log-likelihood at each of these correlations, under the table `weights`.
    Profile(Vec<f64>),
}

impl Model for Selection {
    fn bind<'a>(&'a self, data: &Arrays<'a>, weights: Option<&'a [f64]>) -> Result<Box<dyn Likelihood + 'a>> {
        data.floats("outcomes")?;
        let equations = Equations::new(self, data, weights)?;
        Ok(if self.two_step { Box::new(TwoStep(equations)) } else { Box::new(equations) })
    }

    fn answer(&self, question: Value, data: &Arrays, params: &[f64], control: &Control) -> Result<Answer> {
        let weights = data.floats("weights").ok().map(|weights| weights.col(0));
        let equations = Equations::new(self, data, weights)?;
        let column = |values: Vec<f64>| Answer::from([("values", Matrix::from_vec(values.len(), 1, values))]);
        Ok(match serde_json::from_value(question)? {
            Question::Rows(quantities) => equations.rows(params, &quantities, data),
            Question::Totals(quantities) => equations.totals(params, &quantities),
            Question::Errors => {
                let errors = equations.errors::<0>(params);
                column(vec![self.scale * errors.sd.value, errors.rho.value, self.scale * errors.kappa.value])
            }
            Question::Profile(correlations) => column(equations.profile(params, &correlations, control)?),
        })
    }
}
