//! The beta distribution.

use rand::RngExt;

use super::response::{At, Derivatives, Jet, Law, Link, Rows, beta_cdf, decay, spread};
use crate::numeric::random::Stream;
use crate::numeric::simd::Lane;
use crate::numeric::special::{Series, log_gamma, reflected, softplus};

/// Shares between 0 and 1, with the precision `e⁻ˢ`.
pub struct Beta;

impl Law for Beta {
    const LINK: Link = Link::Logit;

    /// `ℓ = ln Γ(a + b) − ln Γ(a) − ln Γ(b) + (a − 1) ln y + (b − 1) ln(1 − y)`, with `a = μe⁻ˢ`, `b = e⁻ˢ − a`.
    fn evaluate(values: &Lane, predictor: &Lane, rows: &Rows, terms: &mut Derivatives) {
        let dispersion = &spread(rows.dispersion, 0.0);
        let logistic = |x: f64| {
            let [_, mean, first, second] = softplus(x);
            [mean, first, second, first * (1.0 - 6.0 * first)]
        };
        let mut norm = Jet::default();
        for i in 0..terms.n_rows {
            let precision = decay(dispersion[i]);
            if i == 0 || dispersion[i] != dispersion[i - 1] {
                norm = Jet::of_y(precision).apply(log_gamma);
            }
            let side = |mean: Series, log: f64| {
                let shape = Jet::product(mean, precision);
                shape * log - shape.apply(log_gamma) - Jet::of_x([log, 0.0, 0.0, 0.0])
            };
            let upper = side(logistic(predictor[i]), values[i].ln());
            terms.set_jet(i, norm + upper + side(reflected(logistic(-predictor[i])), (-values[i]).ln_1p()));
        }
    }

    fn moments(at: &At) -> [f64; 2] {
        [at.mean, at.mean * (1.0 - at.mean) * at.dispersion / (1.0 + at.dispersion)]
    }

    fn cdf(at: &At, value: f64) -> f64 {
        beta_cdf(at.mean / at.dispersion, (1.0 - at.mean) / at.dispersion, value.min(1.0))
    }

    fn sample(at: &At, stream: &mut Stream) -> f64 {
        rand_distr::Beta::new(at.mean / at.dispersion, (1.0 - at.mean) / at.dispersion)
            .map_or(f64::NAN, |beta| stream.sample::<f64, _>(beta).clamp(1e-300, 1.0 - f64::EPSILON))
    }
}
