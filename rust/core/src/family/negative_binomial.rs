//! The negative binomial distribution with a log link.

use rand::RngExt;
use rand_distr::Gamma;

use super::poisson::{draw_count, limited};
use super::{Family, Outcome, Poisson, Terms};
use crate::numeric::random::Stream;
use crate::numeric::simd;
use crate::numeric::special::Series;

/// Sums up to this count are tabulated. Beyond it, Stirling's series is exact to rounding.
const TABULATED: usize = 32;
/// A log dispersion beyond these counts as the nearer one.
pub(super) const LOG_DISPERSIONS: [f64; 2] = [-100.0, 40.0];

/// Counts with the mean `μ = exp(η)` and the variance `μ + αμ²`. The log dispersion is `s = ln α`.
///
/// ```text
/// ℓ = Σ_{j<y} ln(1 + αj) + yη − (y + 1/α) ln(1 + αμ) − ln y!      ∂ℓ/∂η = (y − μ) / (1 + αμ)
/// ```
///
/// Unlike a difference of log gamma functions, this form stays exact on the way to the Poisson
/// distribution at `α = 0`.
#[derive(Debug, Clone)]
pub struct NegativeBinomial {
    dispersion: f64,
    /// `1/α`.
    size: f64,
    /// For each count, the sum and its three derivatives in `s`, less `stirling` at the last count.
    sums: [Series; TABULATED + 1],
}

impl NegativeBinomial {
    /// `ln Γ(y + 1/α) + y ln α` and its three derivatives in `s`, up to terms without `y`.
    #[inline(always)]
    fn stirling(&self, count: f64) -> Series {
        let (log, inverse) = (simd::ln_1p(self.dispersion * count), 1.0 / (self.size + count));
        let (square, share) = (inverse * inverse, self.size * inverse);
        let series = |a: f64, b: f64, c: f64| inverse * (1.0 / a - square * (1.0 / b - square * (1.0 / c)));
        let (excess, slope) = (self.size * log - count, share * series(12.0, 120.0, 252.0));
        let rest = count * inverse;
        [
            excess + (count - 0.5) * log + series(12.0, 360.0, 1260.0),
            slope - excess - 0.5 * count * inverse,
            excess + count * inverse * (count - 0.5 * share) - slope
                + share * share * series(6.0, 30.0, 42.0),
            slope - excess - rest * (count * rest - 0.5 * share * (rest - share))
                + share * share * (share * series(2.0, 6.0, 6.0) - series(2.0, 10.0, 14.0)),
        ]
    }

    /// For counts up to `most`.
    pub(super) fn up_to(log_dispersion: f64, most: f64) -> Self {
        let dispersion = log_dispersion.clamp(LOG_DISPERSIONS[0], LOG_DISPERSIONS[1]).exp();
        let mut family = Self { dispersion, size: 1.0 / dispersion, sums: [[0.0; 4]; TABULATED + 1] };
        family.sums[0] = family.stirling(TABULATED as f64).map(|term| -term);
        for count in 0..TABULATED.min(most as usize) {
            let step = dispersion * count as f64;
            let share = step / (1.0 + step);
            let bend = share * (1.0 - share);
            let terms = [simd::ln_1p(step), share, bend, bend * (1.0 - 2.0 * share)];
            family.sums[count + 1] = std::array::from_fn(|k| family.sums[count][k] + terms[k]);
        }
        family
    }

    /// `Σ_{j<y} ln(1 + αj)` with its derivatives in `s`.
    #[inline]
    pub(super) fn rising(&self, count: f64) -> Series {
        let head = self.sums[(count as usize).min(TABULATED)];
        let tail = if count > TABULATED as f64 { self.stirling(count) } else { self.sums[0].map(|x| -x) };
        std::array::from_fn(|k| head[k] + tail[k])
    }
}

impl Family for NegativeBinomial {
    const HAS_DISPERSION: bool = true;

    fn new(log_dispersion: f64) -> Self {
        Self::up_to(log_dispersion, f64::INFINITY)
    }

    fn constant(count: Outcome) -> f64 {
        Poisson::constant(count)
    }

    fn mean(predictor: f64) -> f64 {
        Poisson::mean(predictor)
    }

    fn rough_predictor(count: Outcome) -> f64 {
        Poisson::rough_predictor(count)
    }

    #[inline(always)]
    fn terms(&self, Outcome { value: count, .. }: Outcome, predictor: f64) -> Terms {
        let head = self.sums[(count as u8 as usize).min(TABULATED)];
        let tail = self.stirling(count.max(TABULATED as f64));
        let (predictor, mean) = limited(predictor);
        let extra = self.dispersion * mean;
        let (log, shrink) = (simd::ln_1p(extra), 1.0 / (1.0 + extra));
        let (score, spread) = ((count - mean) * shrink, (1.0 + self.dispersion * count) * mean * shrink);
        let cross_curvature = score * extra * shrink;
        Terms {
            log_density: head[0] + tail[0] + count * predictor - (count + self.size) * log,
            score,
            curvature: spread * shrink,
            dispersion_score: head[1] + tail[1] + self.size * log - spread,
            dispersion_curvature: self.size * log - mean * shrink + cross_curvature - head[2] - tail[2],
            cross_curvature,
        }
    }

    fn draw(&self, predictor: f64, _: f64, stream: &mut Stream) -> f64 {
        let frailty = Gamma::new(self.size, self.dispersion).map_or(f64::NAN, |gamma| stream.sample(gamma));
        draw_count(frailty * limited(predictor).1, stream)
    }
}
