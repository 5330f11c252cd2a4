//! The normal distribution with an identity link.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::{Family, Outcome, Terms};
use crate::numeric::distributions::LN_2PI;
use crate::numeric::random::Stream;

/// `y ~ N(η, σ²)`, with the log dispersion `s = ln σ²`.
///
/// ```text
/// ℓ = −½ (s + q + ln 2π)     q = (y − η)² / σ²     ∂ℓ/∂η = (y − η) / σ²     ∂ℓ/∂s = ½ (q − 1)
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Gaussian {
    log_variance: f64,
    precision: f64,
}

impl Family for Gaussian {
    const HAS_DISPERSION: bool = true;
    const IS_NORMAL: bool = true;

    fn new(log_variance: f64) -> Self {
        Self { log_variance, precision: (-log_variance).exp() }
    }

    fn constant(_: Outcome) -> f64 {
        -0.5 * LN_2PI
    }

    fn mean(predictor: f64) -> f64 {
        predictor
    }

    fn rough_predictor(outcome: Outcome) -> f64 {
        outcome.value
    }

    #[inline(always)]
    fn terms(&self, outcome: Outcome, predictor: f64) -> Terms {
        let residual = outcome.value - predictor;
        let score = residual * self.precision;
        let distance = residual * score;
        Terms {
            log_density: -0.5 * (self.log_variance + distance),
            score,
            curvature: self.precision,
            dispersion_score: 0.5 * (distance - 1.0),
            dispersion_curvature: 0.5 * distance,
            cross_curvature: score,
        }
    }

    fn draw(&self, predictor: f64, _: f64, stream: &mut Stream) -> f64 {
        predictor + stream.sample::<f64, _>(StandardNormal) / self.precision.sqrt()
    }
}
