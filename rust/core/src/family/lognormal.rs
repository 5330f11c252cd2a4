//! The lognormal distribution.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::Gaussian;
use super::response::{At, Derivatives, Law, Link, Rows};
use crate::numeric::distributions::{normal_cdf, normal_quantile};
use crate::numeric::random::Stream;
use crate::numeric::simd::{self, Lane};

/// `ln y ~ N(η, σ²)` with `s = ln σ`. Its only link is `log`, so `At::mean` is the median.
pub struct Lognormal;

impl Law for Lognormal {
    const LINK: Link = Link::Log;

    fn evaluate(values: &Lane, predictor: &Lane, rows: &Rows, terms: &mut Derivatives) {
        let logs = Lane::from_fn(|i| simd::ln(values[i]));
        Gaussian::evaluate(&logs, predictor, rows, terms);
        terms.lanes[0].update(|i, density| density - logs[i]);
    }

    fn moments(at: &At) -> [f64; 2] {
        let mean = at.mean * (0.5 * at.dispersion * at.dispersion).exp();
        [mean, mean * mean * (at.dispersion * at.dispersion).exp_m1()]
    }

    fn cdf(at: &At, value: f64) -> f64 {
        normal_cdf((value.ln() - at.point.predictor) / at.dispersion)
    }

    fn quantile(at: &At, probability: f64) -> Option<f64> {
        Some((at.point.predictor + at.dispersion * normal_quantile(probability)).exp())
    }

    fn sample(at: &At, stream: &mut Stream) -> f64 {
        at.mean * (at.dispersion * stream.sample::<f64, _>(StandardNormal)).exp()
    }
}
