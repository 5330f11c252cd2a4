//! The gamma distribution.

use rand::RngExt;
use statrs::function::gamma::checked_gamma_lr;

use super::response::{At, Derivatives, Jet, Law, Link, Rows, decay, spread};
use crate::numeric::random::Stream;
use crate::numeric::simd::{self, Lane};
use crate::numeric::special::log_gamma;

/// Positive values with the variance `eˢμ²`.
pub struct Gamma;

/// A draw with mean 1.
pub(super) fn draw_frailty(variance: f64, stream: &mut Stream) -> f64 {
    rand_distr::Gamma::new(1.0 / variance, variance).map_or(f64::NAN, |gamma| stream.sample(gamma))
}

impl Law for Gamma {
    const LINK: Link = Link::Log;

    /// `ℓ = k ln k − ln Γ(k) + k (ln y − x − y e⁻ˣ) − ln y`, with the shape `k = e⁻ˢ`.
    fn evaluate(values: &Lane, predictor: &Lane, rows: &Rows, terms: &mut Derivatives) {
        let dispersion = &spread(rows.dispersion, 0.0);
        let mut norm = Jet::default();
        for i in 0..terms.n_rows {
            let (s, shape) = (dispersion[i], decay(dispersion[i]));
            if i == 0 || s != dispersion[i - 1] {
                let product =
                    [-s * shape[0], (s - 1.0) * shape[0], (2.0 - s) * shape[0], (s - 3.0) * shape[0]];
                norm = Jet::of_y(product) - Jet::of_y(shape).apply(log_gamma);
            }
            let (log, ratio) = (simd::ln(values[i]), values[i] * decay(predictor[i])[0]);
            let mut jet =
                norm + Jet::product([log - predictor[i] - ratio, ratio - 1.0, -ratio, ratio], shape);
            jet.0[0] -= log;
            terms.set_jet(i, jet);
        }
    }

    fn moments(at: &At) -> [f64; 2] {
        [at.mean, at.dispersion * at.mean * at.mean]
    }

    fn cdf(at: &At, value: f64) -> f64 {
        checked_gamma_lr(1.0 / at.dispersion, value / (at.dispersion * at.mean)).unwrap_or(f64::NAN)
    }

    fn sample(at: &At, stream: &mut Stream) -> f64 {
        (at.mean * draw_frailty(at.dispersion, stream)).clamp(f64::MIN_POSITIVE, f64::MAX)
    }
}
