//! The binomial distribution with a logit link.

use rand::RngExt;

use super::{Family, Outcome, Terms};
use crate::numeric::random::Stream;
use crate::numeric::simd;

/// `y` successes in `n` trials, each with the probability `p = 1 / (1 + exp(−η))`.
///
/// ```text
/// ℓ = yη − n ln(1 + exp(η)) + ln C(n, y)     ∂ℓ/∂η = y − np     −∂²ℓ/∂η² = np(1 − p)
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Binomial;

impl Family for Binomial {
    const HAS_DISPERSION: bool = false;

    fn new(_: f64) -> Self {
        Self
    }

    fn constant(Outcome { value, trials }: Outcome) -> f64 {
        libm::lgamma(trials + 1.0) - libm::lgamma(value + 1.0) - libm::lgamma(trials - value + 1.0)
    }

    fn mean(predictor: f64) -> f64 {
        1.0 / (1.0 + (-predictor).exp())
    }

    fn rough_predictor(Outcome { value, trials }: Outcome) -> f64 {
        ((value + 0.5) / (trials - value + 0.5)).ln()
    }

    /// Counts the less likely result, so that nothing cancels where `p` is near 0 or 1.
    #[inline(always)]
    fn terms(&self, Outcome { value, trials }: Outcome, predictor: f64) -> Terms {
        let (surprises, sign) = if predictor > 0.0 { (trials - value, -1.0) } else { (value, 1.0) };
        let odds = simd::exp(sign * predictor);
        let likely = 1.0 / (1.0 + odds);
        let expected = trials * odds * likely;
        Terms {
            log_density: surprises * sign * predictor - trials * simd::ln_1p(odds),
            score: sign * (surprises - expected),
            curvature: expected * likely,
            ..Terms::default()
        }
    }

    fn draw(&self, predictor: f64, trials: f64, stream: &mut Stream) -> f64 {
        rand_distr::Binomial::new(trials as u64, Self::mean(predictor))
            .map_or(f64::NAN, |binomial| stream.sample(binomial) as f64)
    }
}
