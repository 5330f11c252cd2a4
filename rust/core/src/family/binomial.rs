//! The binomial distribution.

use rand::RngExt;

use super::response::{At, Derivatives, Jet, Law, Link, Rows, beta_cdf, spread};
use super::{Family, Outcome, Terms};
use crate::numeric::random::Stream;
use crate::numeric::simd::{self, Lane};
use crate::numeric::special::softplus;

/// `y` successes in `n` trials, each with the probability `p = 1 / (1 + exp(−η))`.
///
/// ```text
/// ℓ = yη − n ln(1 + exp(η)) + ln C(n, y)     ∂ℓ/∂η = y − np     −∂²ℓ/∂η² = np(1 − p)
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Binomial;

fn draw_successes(trials: f64, chance: f64, stream: &mut Stream) -> f64 {
    rand_distr::Binomial::new(trials as u64, chance)
        .map_or(f64::NAN, |binomial| stream.sample(binomial) as f64)
}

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
        draw_successes(trials, Self::mean(predictor), stream)
    }
}

impl Law for Binomial {
    const LINK: Link = Link::Logit;
    const HAS_DISPERSION: bool = false;
    const IS_DISCRETE: bool = true;

    /// `ℓ = yx − n ln(1 + eˣ)`, counting the less likely result so that nothing cancels.
    fn evaluate(values: &Lane, predictor: &Lane, rows: &Rows, terms: &mut Derivatives) {
        let trials = &spread(rows.trials, 1.0);
        terms.fill::<10, false>(
            #[inline(always)]
            |i, _| {
                let (x, n) = (predictor[i], trials[i]);
                let (surprises, sign) = if x > 0.0 { (n - values[i], -1.0) } else { (values[i], 1.0) };
                let [log, first, second, third] = softplus(-x.abs());
                let value = -surprises * x.abs() - n * log;
                Jet::of_x([value, sign * (surprises - n * first), -n * second, -sign * n * third]).0
            },
        );
    }

    fn omitted(value: f64, trials: f64) -> f64 {
        if trials > 1.0 { Self::constant(Outcome { value, trials }) } else { 0.0 }
    }

    fn rough_mean(value: f64, trials: f64) -> f64 {
        (value + 0.5) / (trials + 1.0)
    }

    fn moments(at: &At) -> [f64; 2] {
        [at.point.trials * at.mean, at.point.trials * at.mean * (1.0 - at.mean)]
    }

    fn cdf(at: &At, value: f64) -> f64 {
        let (count, trials) = (value.floor(), at.point.trials);
        if count >= trials { 1.0 } else { beta_cdf(trials - count, count + 1.0, 1.0 - at.mean) }
    }

    fn log_none(at: &At) -> f64 {
        at.point.trials * (-at.mean).ln_1p()
    }

    fn sample(at: &At, stream: &mut Stream) -> f64 {
        draw_successes(at.point.trials, at.mean, stream)
    }
}
