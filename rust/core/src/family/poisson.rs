//! The Poisson distribution with a log link.

use rand::RngExt;

use super::{Family, Outcome, Terms};
use crate::numeric::random::Stream;
use crate::numeric::simd;

/// `y ~ Poisson(exp(η))`.
///
/// ```text
/// ℓ = yη − exp(η) − ln y!     ∂ℓ/∂η = y − exp(η)     −∂²ℓ/∂η² = exp(η)
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Poisson;

/// Larger predictors count as this one, so that the square of a mean stays finite.
const LARGEST_PREDICTOR: f64 = 300.0;

/// The predictor within its limit, and the mean.
#[inline(always)]
pub(super) fn limited(predictor: f64) -> (f64, f64) {
    let predictor = if predictor > LARGEST_PREDICTOR { LARGEST_PREDICTOR } else { predictor };
    (predictor, simd::exp(predictor))
}

pub(super) fn draw_count(mean: f64, stream: &mut Stream) -> f64 {
    // The sampler refuses a mean of 0, and one so large that the spread is below rounding.
    rand_distr::Poisson::new(mean).map_or(mean.round(), |poisson| stream.sample(poisson))
}

impl Family for Poisson {
    const HAS_DISPERSION: bool = false;

    fn new(_: f64) -> Self {
        Self
    }

    fn constant(count: Outcome) -> f64 {
        -libm::lgamma(count.value + 1.0)
    }

    fn mean(predictor: f64) -> f64 {
        predictor.exp()
    }

    fn rough_predictor(count: Outcome) -> f64 {
        (count.value + 0.5).ln()
    }

    #[inline(always)]
    fn terms(&self, count: Outcome, predictor: f64) -> Terms {
        let (predictor, mean) = limited(predictor);
        Terms {
            log_density: count.value * predictor - mean,
            score: count.value - mean,
            curvature: mean,
            ..Terms::default()
        }
    }

    fn draw(&self, predictor: f64, _: f64, stream: &mut Stream) -> f64 {
        draw_count(limited(predictor).1, stream)
    }
}
