//! Which directions a likelihood identifies, and which information its standard errors use.

use serde::Deserialize;

use super::Tangent;
use crate::error::Feasible;
use crate::estimate::Minimum;
use crate::numeric::{Cholesky, Matrix};
use crate::params::Constraints;

/// An eigenvalue of the scaled Hessian that is 0 but for the convergence tolerance.
const FLAT: f64 = 1e-5;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Variance {
    Observed,
    FirstOrder,
    Sandwich,
}

/// What some units, under some weights, can tell about the parameters at the estimates.
pub struct Sight {
    tangent: Tangent,
    /// The diagonal of the first-order information.
    amounts: Vec<f64>,
}

impl Sight {
    /// `observed` is called only if the first-order information is singular.
    pub fn new(
        first_order: Matrix,
        observed: &dyn Fn() -> Feasible<Matrix>,
        constraints: &Constraints,
        params: &[f64],
    ) -> Option<Self> {
        let (params, multipliers) = (params.to_vec(), vec![0.0; constraints.general().count()]);
        let at =
            Minimum { params, value: 0.0, gradient: Vec::new(), multipliers, iterations: 0, converged: true };
        let tangent = match Tangent::new(&first_order, constraints, &at) {
            Ok((tangent, _)) if tangent.deficiency() == 0 => tangent,
            _ => {
                Tangent::of_likelihood(&observed().ok()?, &|| Ok(Some(first_order.clone())), constraints, &at)
                    .ok()?
            }
        };
        Some(Self { tangent, amounts: first_order.diagonal() })
    }

    /// Scores that are only rounding error look like information once they are scaled, so sizes count too.
    fn faint(&self, whole: &Self) -> impl Iterator<Item = usize> {
        (0..self.amounts.len()).filter(|&j| self.amounts[j] < 1e-20 * whole.amounts[j])
    }

    pub fn is_less_than(&self, whole: &Self) -> bool {
        self.tangent.deficiency() > whole.tangent.deficiency() || self.faint(whole).next().is_some()
    }

    /// Whether they identify the function of the parameters that has this gradient.
    pub fn identifies(&self, gradient: &[f64], whole: &Self) -> bool {
        self.tangent.identifies(gradient) && self.faint(whole).all(|j| gradient[j] == 0.0)
    }
}

impl Tangent {
    /// The identified directions. The first-order information is exactly singular on a ridge, but also
    /// wherever there are fewer distinct units than parameters, so the Hessian has the last word.
    /// `first_order` gives `None` for a model without independent units.
    pub fn of_likelihood(
        observed: &Matrix,
        first_order: &dyn Fn() -> Feasible<Option<Matrix>>,
        constraints: &Constraints,
        minimum: &Minimum,
    ) -> Feasible<Self> {
        let of = |information: &Matrix| Self::new(information, constraints, minimum).map(|found| found.0);
        let held = constraints.held(&minimum.params);
        let mut scales = observed.unit_scales();
        held.iter().for_each(|&j| scales[j] = 0.0);
        let mut scaled = observed.clone().rescaled(&scales);
        held.iter().for_each(|&j| scaled[(j, j)] = 1.0);
        if Cholesky::new(scaled.clone().plus(-FLAT, &Matrix::identity(scales.len()))).is_ok() {
            return of(observed);
        }
        let tangent = match first_order()?.as_ref().map(of).transpose()? {
            Some(tangent) if tangent.deficiency() == 0 => return Ok(tangent),
            tangent => tangent,
        };
        let (values, vectors) = scaled.eigen()?;
        let root = |k: usize| if values[k].abs() < FLAT { 0.0 } else { values[k].abs().sqrt() };
        let factor = Matrix::from_fn(values.len(), values.len(), |k, j| {
            if scales[j] > 0.0 { root(k) * vectors[(j, k)] / scales[j] } else { 0.0 }
        });
        let curved = of(&factor.gram())?;
        Ok(tangent.filter(|tangent| tangent.deficiency() <= curved.deficiency()).unwrap_or(curved))
    }
}
