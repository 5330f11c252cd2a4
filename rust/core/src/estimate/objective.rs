//! What a model gives to the estimators.

use crate::error::Feasible;
use crate::numeric::Matrix;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Curvature {
    /// A cheap positive semi-definite stand-in for the Hessian, such as the expected information.
    Scoring,
    /// The Hessian itself.
    Observed,
}

/// A function to minimize: minus the log-likelihood, or half a χ² statistic.
///
/// On that scale its curvature is an information matrix, and tolerances mean standard errors.
pub trait Objective: Sync {
    /// Buffers, and whatever `evaluate` leaves for `curvature`.
    type Workspace: Send;

    fn workspace(&self) -> Self::Workspace;

    /// Returns the value and overwrites `gradient`.
    fn evaluate(&self, params: &[f64], gradient: &mut [f64], work: &mut Self::Workspace) -> Feasible<f64>;

    /// Second derivatives at `params`, where `work` was last evaluated.
    fn curvature(&self, kind: Curvature, params: &[f64], work: &mut Self::Workspace) -> Matrix;
}
