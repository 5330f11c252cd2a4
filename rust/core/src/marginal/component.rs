//! What a mixture needs from the model within its classes.

use std::ops::Range;

use crate::error::Feasible;
use crate::numeric::Matrix;
use crate::numeric::random::Stream;
use crate::numeric::simd::Lane;
use crate::params::Constraints;

/// The densities `fₖ(yᵢ)` of every class, with the data of the units.
///
/// One parameter vector serves all classes, so they may share entries. `weights` has a value
/// `wᵢₖ` for each unit and class. It may be a posterior probability times a survey weight, or any
/// other number, negative ones included: the driver gets its mixed derivatives that way.
///
/// The methods on lanes see at most one block of units and run inside `simd::dispatch`. Mark them
/// `#[inline(always)]`. Past the last unit, weights are 0 and densities must stay finite.
///
/// A new method must be passed on in `erased.rs` and `grouped.rs`, even if it has a default.
pub trait Component: Send + Sync {
    /// What is computed once for each parameter vector, such as tables or Cholesky factors.
    type Prepared: Sync;
    /// Sums over units that are linear in the weights.
    type Statistics: Send + 'static;

    fn n_classes(&self) -> usize;

    fn n_params(&self) -> usize;

    /// More than 1 if the parameters are equal runs, one for each of the membership model's groups.
    fn n_copies(&self) -> usize {
        1
    }

    /// The runs of parameters that are probabilities with a sum of 1. Derivatives treat their
    /// entries as unrelated; the driver applies the constraint and the bounds.
    fn simplices(&self) -> Vec<Range<usize>>;

    /// The least value of other parameters that may end on a bound, such as a dispersion of 0.
    fn lower_bounds(&self) -> Vec<(usize, f64)> {
        Vec::new()
    }

    /// Upper bounds and general constraints, which `maximize` keeps to. Only without simplices.
    fn constraints(&self) -> Constraints {
        Constraints::default()
    }

    /// Whether the classes may be put in any order. If not, they are neither sorted nor matched.
    fn is_exchangeable(&self) -> bool {
        true
    }

    /// Whether a block of units costs only its share of a pass. If not, `add_curvature` gets all at once.
    fn is_streamed(&self) -> bool {
        true
    }

    /// Whether the densities are approximate and will be settled later, so that EM alone ends the search.
    fn is_rough(&self) -> bool {
        false
    }

    /// Whether `add_curvature` may be called. If not, the information comes from differences of the gradient.
    fn has_curvature(&self) -> bool {
        true
    }

    /// If there are states within the one class: steps × states, the smoothed probabilities times the weights.
    /// `reordered` then takes an order of the states.
    fn states(&self, _params: &[f64]) -> Option<Matrix> {
        None
    }

    /// Picks one of the equivalent solutions that differ within a class, as in the order of a chain's
    /// states: the one to report, or the one nearest to `like`. Only for a component that is not exchangeable.
    fn arranged(&self, params: &[f64], _like: Option<&[f64]>) -> Vec<f64> {
        params.to_vec()
    }

    /// Whether a run that ends here must not win, as when a class has collapsed on a few points.
    /// `totals` has the weight of each class.
    fn is_degenerate(&self, _params: &[f64], _totals: &[f64]) -> bool {
        false
    }

    /// Given the statistics at a maximum, the orthonormal directions in which parameters are on their
    /// way to infinity. Only for a component without simplices.
    fn diverging(&self, _params: &[f64], _statistics: Self::Statistics) -> Feasible<Vec<Vec<f64>>> {
        Ok(Vec::new())
    }

    fn start(&self, stream: &mut Stream) -> Vec<f64>;

    fn prepare(&self, params: &[f64]) -> Feasible<Self::Prepared>;

    /// Adds `ln fₖ(yᵢ)` to lane `k`.
    fn add_log_densities(&self, prepared: &Self::Prepared, units: Range<usize>, densities: &mut [Lane]);

    /// The statistics of no units.
    fn statistics(&self) -> Self::Statistics;

    fn accumulate(
        &self,
        prepared: &Self::Prepared,
        units: Range<usize>,
        weights: &[Lane],
        total: &mut Self::Statistics,
    );

    fn merge(&self, total: &mut Self::Statistics, part: Self::Statistics);

    /// The M-step: parameters that raise `Σᵢₖ wᵢₖ ln fₖ(yᵢ)`. An error if a class has collapsed.
    fn maximize(&self, params: &[f64], statistics: Self::Statistics) -> Feasible<Vec<f64>>;

    /// `Σᵢₖ wᵢₖ ∂ ln fₖ(yᵢ)`.
    fn gradient(&self, params: &[f64], statistics: Self::Statistics) -> Vec<f64>;

    /// `Σₖ wᵢₖ ∂ ln fₖ(yᵢ)`, one row per unit.
    fn scores(&self, params: &[f64], units: Range<usize>, weights: &Matrix) -> Matrix;

    /// Adds `Σᵢₖ wᵢₖ ∂²fₖ(yᵢ) / fₖ(yᵢ)`. That is `∂² ln f + (∂ ln f)(∂ ln f)ᵀ`, whose two terms
    /// are huge and cancel where a probability is near 0.
    fn add_curvature(&self, params: &[f64], units: Range<usize>, weights: &Matrix, total: &mut Matrix);

    /// If the outcomes are items: their observed and their expected values in `class`, with a row for
    /// each unit, a column for each level or numeric item, and 0 in both where an answer is missing.
    fn item_moments(&self, _params: &[f64], _units: Range<usize>, _class: usize) -> Option<[Matrix; 2]> {
        None
    }

    /// The parameters with class `order[k]` in place `k`.
    fn reordered(&self, params: &[f64], order: &[usize]) -> Vec<f64>;
}
