//! A Gaussian or lognormal outcome that is recorded only up to its limits.

use super::{Derivatives, Distribution, Jet, Point, Response, Rows, decay, spread};
use crate::numeric::distributions::{normal_cdf, normal_pdf};
use crate::numeric::simd::Lane;
use crate::numeric::special::log_normal_cdf;

impl Response {
    /// Overwrites the rows at or beyond a limit by `ln Φ(±(limit − x) e⁻ˢ)`, with the limit on the scale of `x`.
    pub(super) fn censor(&self, values: &Lane, predictor: &Lane, rows: &Rows, terms: &mut Derivatives) {
        let dispersion = spread(rows.dispersion, 0.0);
        for (limit, sign) in [(self.left, 1.0), (self.right, -1.0)] {
            let Some(limit) = limit else { continue };
            let scaled = if self.family == Distribution::Lognormal { limit.ln() } else { limit };
            for i in (0..terms.n_rows).filter(|&i| sign * values[i] <= sign * limit) {
                let distance = [sign * (scaled - predictor[i]), -sign, 0.0, 0.0];
                terms.set_jet(i, Jet::product(distance, decay(dispersion[i])).apply(log_normal_cdf));
            }
        }
    }

    /// The mass at each limit, and the partial moments of what lies between, about an `origin`.
    pub(super) fn censored_moments(&self, at: &Point) -> [f64; 2] {
        let (centre, sd) = (self.link().mean(at.predictor), at.dispersion.exp());
        let is_log = self.family == Distribution::Lognormal;
        let score =
            |limit: f64| if is_log { (limit.ln() - at.predictor) / sd } else { (limit - centre) / sd };
        let (low, high) = (self.left.map_or(-40.0, score), self.right.map_or(40.0, score));
        let between = |shift: f64| normal_cdf(high - shift) - normal_cdf(low - shift);
        let (origin, mut moments) = if is_log {
            (0.0, [1.0, 2.0].map(|k| (k * at.predictor + 0.5 * (k * sd).powi(2)).exp() * between(k * sd)))
        } else {
            let (a, b) = (normal_pdf(low), normal_pdf(high));
            (centre, [sd * (a - b), sd * sd * (between(0.0) + low * a - high * b)])
        };
        for (limit, mass) in [(self.left, normal_cdf(low)), (self.right, normal_cdf(-high))] {
            let distance = limit.map_or(0.0, |limit| limit - origin);
            moments = [moments[0] + mass * distance, moments[1] + mass * distance * distance];
        }
        [origin + moments[0], (moments[1] - moments[0] * moments[0]).max(0.0)]
    }
}
