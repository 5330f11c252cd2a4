//! The Poisson distribution.

use rand::RngExt;
use statrs::function::gamma::checked_gamma_ur;

use super::response::{At, Derivatives, Jet, Law, Link, Rows};
use super::{Family, Outcome, Terms};
use crate::numeric::random::Stream;
use crate::numeric::simd::{self, Lane};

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

impl Law for Poisson {
    const LINK: Link = Link::Log;
    const HAS_DISPERSION: bool = false;
    const IS_DISCRETE: bool = true;

    /// `ℓ = yx − eˣ`.
    fn evaluate(values: &Lane, predictor: &Lane, _: &Rows, terms: &mut Derivatives) {
        terms.fill::<10, false>(
            #[inline(always)]
            |i, _| {
                let (x, mean) = limited(predictor[i]);
                Jet::of_x([values[i] * x - mean, values[i] - mean, -mean, -mean]).0
            },
        );
    }

    fn omitted(value: f64, _: f64) -> f64 {
        if value > 1.0 { Self::constant(value.into()) } else { 0.0 }
    }

    fn rough_mean(value: f64, _: f64) -> f64 {
        value + 0.5
    }

    fn moments(at: &At) -> [f64; 2] {
        [at.mean, at.mean]
    }

    fn cdf(at: &At, value: f64) -> f64 {
        if value < 1.0 {
            return Self::log_none(at).exp();
        }
        checked_gamma_ur(value.floor() + 1.0, at.mean.max(1e-300)).unwrap_or(f64::NAN)
    }

    fn log_none(at: &At) -> f64 {
        -at.mean
    }

    fn sample(at: &At, stream: &mut Stream) -> f64 {
        draw_count(at.mean, stream)
    }
}
