//! The normal distribution.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::response::{At, Derivatives, Jet, Law, Link, Rows, decay, spread};
use super::{Family, Outcome, Terms};
use crate::numeric::distributions::{LN_2PI, normal_cdf, normal_quantile};
use crate::numeric::random::Stream;
use crate::numeric::simd::Lane;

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

impl Law for Gaussian {
    const LINK: Link = Link::Identity;
    const LEAST: f64 = f64::NEG_INFINITY;

    /// `ℓ = −s − ½ (y − x)² e⁻²ˢ − ½ ln 2π`. Here `s = ln σ`.
    fn evaluate(values: &Lane, predictor: &Lane, rows: &Rows, terms: &mut Derivatives) {
        let dispersion = &spread(rows.dispersion, 0.0);
        terms.fill::<10, true>(
            #[inline(always)]
            |i, _| {
                let (residual, s) = (values[i] - predictor[i], dispersion[i]);
                let precision = decay(2.0 * s)[0];
                let mut jet = Jet::product(
                    [-0.5 * residual * residual, residual, -1.0, 0.0],
                    [precision, -2.0 * precision, 4.0 * precision, -8.0 * precision],
                );
                jet.0[0] -= s + 0.5 * LN_2PI;
                jet.0[2] -= 1.0;
                jet.0
            },
        );
    }

    fn moments(at: &At) -> [f64; 2] {
        [at.mean, at.dispersion * at.dispersion]
    }

    fn cdf(at: &At, value: f64) -> f64 {
        normal_cdf((value - at.mean) / at.dispersion)
    }

    fn quantile(at: &At, probability: f64) -> Option<f64> {
        Some(at.mean + at.dispersion * normal_quantile(probability))
    }

    fn sample(at: &At, stream: &mut Stream) -> f64 {
        at.mean + at.dispersion * stream.sample::<f64, _>(StandardNormal)
    }
}
