//! Standard errors of the reported values, by the delta method.

use super::climb::Units;
use super::{Likelihood, observed_information};
use crate::error::Feasible;
use crate::estimate::Minimum;
use crate::inference::{Design, Tangent, Variance, cross_product};
use crate::numeric::Matrix;
use crate::params::Constraints;

#[derive(Debug, Clone)]
pub struct Uncertainty {
    /// Of the parameters; `None` if the information cannot be inverted.
    pub covariance: Option<Matrix>,
    /// The inverse of the observed information: times a unit's scores, that unit's influence.
    pub bread: Option<Matrix>,
    /// The values that are not identified.
    pub unidentified: Vec<usize>,
    /// The number of independent directions that are not identified.
    pub deficiency: usize,
    /// The number of independent equality constraints.
    pub n_equalities: usize,
}

/// `jacobian` is values × parameters.
pub(super) fn uncertainty(
    likelihood: &dyn Likelihood,
    constraints: &Constraints,
    minimum: &Minimum,
    jacobian: &Matrix,
    variance: Variance,
    design: &Design,
) -> Feasible<Uncertainty> {
    let (params, weights) = (&minimum.params, design.weights());
    let units = || likelihood.scores(params).map(|scores| Units(likelihood.n_units(), scores));
    let first_order = || units().map(|units| cross_product(&units, weights.as_deref()));
    let observed = observed_information(likelihood, params)?;
    let if_any = || (likelihood.n_units() > 0).then(first_order).transpose();
    let tangent = Tangent::of_likelihood(&observed, &if_any, constraints, minimum)?;
    let bread = tangent.invert(&observed).ok();
    let covariance = match (variance, &bread) {
        (Variance::FirstOrder, _) => tangent.invert(&first_order()?).ok(),
        (Variance::Sandwich, Some(bread)) => Some(bread.sandwich(&design.meat(&units()?))),
        _ => bread.clone(),
    };
    let slopes = jacobian.transpose();
    let is_blind = |&value: &usize| tangent.deficiency() > 0 && !tangent.identifies(slopes.col(value));
    Ok(Uncertainty {
        covariance,
        bread,
        unidentified: (0..slopes.cols()).filter(is_blind).collect(),
        deficiency: tangent.deficiency(),
        n_equalities: tangent.n_equalities,
    })
}
