//! What one distribution gives to [`Response`](super::Response), which adds links, censoring and zeros.

use statrs::function::beta::checked_beta_reg;

use super::{Derivatives, Link, Point, Rows};
use crate::numeric::random::Stream;
use crate::numeric::simd::{self, Lane};
use crate::numeric::special::Series;

/// One row's arguments, with the mean `μ` that its link gives and the dispersion `eˢ`.
pub struct At<'a> {
    pub point: &'a Point<'a>,
    pub link: Link,
    pub mean: f64,
    pub dispersion: f64,
}

/// The defaults suit a positive continuous outcome. `gamma.rs` is the example.
pub trait Law {
    /// The link in which `evaluate` is written, which is also the default.
    const LINK: Link;
    const HAS_DISPERSION: bool = true;
    const IS_DISCRETE: bool = false;
    /// The lower end of the support.
    const LEAST: f64 = 0.0;

    /// The log densities as a [`Jet`](super::Jet) in the predictor `x` and the log dispersion `s`.
    fn evaluate(values: &Lane, predictor: &Lane, rows: &Rows, terms: &mut Derivatives);

    /// The part of a log density that `evaluate` leaves out.
    fn omitted(_value: f64, _trials: f64) -> f64 {
        0.0
    }

    /// A mean that is close to the outcome, and has a finite predictor.
    fn rough_mean(value: f64, _trials: f64) -> f64 {
        value
    }

    /// The mean and the variance.
    fn moments(at: &At) -> [f64; 2];

    /// `P(y ≤ value)`, for a value that is not below the support.
    fn cdf(at: &At, value: f64) -> f64;

    /// Without a closed form, it comes from `cdf` by bisection.
    fn quantile(_at: &At, _probability: f64) -> Option<f64> {
        None
    }

    /// `ln P(y = 0)`.
    fn log_none(_at: &At) -> f64 {
        f64::NEG_INFINITY
    }

    fn sample(at: &At, stream: &mut Stream) -> f64;
}

/// `e⁻ˢ`.
#[inline(always)]
pub fn decay(s: f64) -> Series {
    let value = simd::exp(if s < -700.0 { 700.0 } else { -s });
    [value, -value, value, -value]
}

pub fn beta_cdf(a: f64, b: f64, x: f64) -> f64 {
    checked_beta_reg(a, b, x).unwrap_or(f64::NAN)
}
