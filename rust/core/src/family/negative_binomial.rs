//! The negative binomial distribution.

use super::gamma::draw_frailty;
use super::poisson::{draw_count, limited};
use super::response::{At, Derivatives, Law, Link, Rows, beta_cdf, decay, spread};
use super::{Family, Outcome, Poisson, Terms};
use crate::numeric::random::Stream;
use crate::numeric::simd::{self, Lane};
use crate::numeric::special::{Series, softplus};

/// Sums up to this count are tabulated. Beyond it, Stirling's series is exact to rounding.
const TABULATED: usize = 32;
/// A log dispersion beyond these counts as the nearer one.
const LOG_DISPERSIONS: [f64; 2] = [-100.0, 40.0];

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
    fn up_to(log_dispersion: f64, most: f64) -> Self {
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
    fn rising(&self, count: f64) -> Series {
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
        draw_count(draw_frailty(self.dispersion, stream) * limited(predictor).1, stream)
    }
}

impl Law for NegativeBinomial {
    const LINK: Link = Link::Log;
    const IS_DISCRETE: bool = true;

    /// `ℓ = Σ_{j<y} ln(1 + eˢj) + yx − (y + e⁻ˢ) ln(1 + eˣ⁺ˢ)`.
    fn evaluate(values: &Lane, predictor: &Lane, rows: &Rows, terms: &mut Derivatives) {
        let (mut sums, counts) = ([Lane::ZERO; 4], &values[..terms.n_rows]);
        let mut logs = spread(rows.dispersion, 0.0);
        logs.update(|_, s| s.clamp(LOG_DISPERSIONS[0], LOG_DISPERSIONS[1]));
        let most = counts.iter().fold(0.0, |most, &count| count.max(most));
        let shared = Self::up_to(logs[0], most);
        for (i, &count) in counts.iter().enumerate().filter(|pair| *pair.1 > 1.0) {
            let rising = match logs[i] == logs[0] {
                true => shared.rising(count),
                false => Self::up_to(logs[i], count).rising(count),
            };
            (0..4).for_each(|k| sums[k][i] = rising[k]);
        }
        terms.fill::<10, true>(
            #[inline(always)]
            |i, _| {
                let (y, x, size) = (values[i], predictor[i], decay(logs[i])[0]);
                let [log, first, second, third] = softplus(x + logs[i]);
                let (a, b, c) = ((y + size) * first, (y + size) * second, (y + size) * third);
                [
                    sums[0][i] + y * x - (y + size) * log,
                    y - a,
                    sums[1][i] + size * log - a,
                    -b,
                    size * first - b,
                    sums[2][i] + size * (2.0 * first - log) - b,
                    -c,
                    size * second - c,
                    size * (2.0 * second - first) - c,
                    sums[3][i] + size * (log - 3.0 * (first - second)) - c,
                ]
            },
        );
    }

    fn omitted(value: f64, trials: f64) -> f64 {
        Poisson::omitted(value, trials)
    }

    fn rough_mean(value: f64, trials: f64) -> f64 {
        Poisson::rough_mean(value, trials)
    }

    fn moments(at: &At) -> [f64; 2] {
        [at.mean, at.mean * (1.0 + at.dispersion * at.mean)]
    }

    fn cdf(at: &At, value: f64) -> f64 {
        if value < 1.0 {
            Self::log_none(at).exp()
        } else if at.dispersion * at.mean.max(1.0) < 1e-7 {
            Poisson::cdf(at, value)
        } else {
            beta_cdf(1.0 / at.dispersion, value.floor() + 1.0, 1.0 / (1.0 + at.dispersion * at.mean))
        }
    }

    fn log_none(at: &At) -> f64 {
        -(at.dispersion * at.mean).ln_1p() / at.dispersion
    }

    fn sample(at: &At, stream: &mut Stream) -> f64 {
        draw_count(at.mean * draw_frailty(at.dispersion, stream), stream)
    }
}
