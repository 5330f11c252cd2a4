//! Logs of special functions, each with its first three derivatives, exact far into the tails.

use super::distributions::{LN_2PI, normal_cdf, normal_pdf};
use super::simd;

/// A value and its first three derivatives.
pub type Series = [f64; 4];

/// `ln Φ(x)`. Its slope is the inverse Mills ratio `λ = φ/Φ`, and its second derivative `−λ(x + λ)`.
///
/// In the lower tail `x + λ` cancels, and comes from Laplace's continued fraction instead:
/// `x + λ = r₁`, with `rₖ = k / (rₖ₊₁ − x)`.
#[inline]
pub fn log_normal_cdf(x: f64) -> Series {
    if x < -6.0 {
        let third = (3..=24).rev().fold(0.0, |rest, k| f64::from(k) / (rest - x));
        let second = 2.0 / (third - x);
        let first = 1.0 / (second - x);
        let ratio = first - x;
        let bend = ratio * first;
        return [
            -0.5 * (x * x + LN_2PI) - ratio.ln(),
            ratio,
            -bend,
            bend * first * second * (third - second),
        ];
    }
    let tail = normal_cdf(-x.abs());
    let (cdf, log) = if x > 0.0 { (1.0 - tail, (-tail).ln_1p()) } else { (tail, tail.ln()) };
    let ratio = normal_pdf(x) / cdf;
    if ratio == 0.0 {
        return [0.0; 4];
    }
    [log, ratio, -ratio * (x + ratio), ratio * ((x + ratio) * (x + 2.0 * ratio) - 1.0)]
}

/// `ln Γ(x)`, digamma, trigamma and tetragamma for `x > 0`: by recurrence up to 12, then Stirling's series.
pub fn log_gamma(x: f64) -> Series {
    let (mut at, mut series) = (x, [libm::lgamma(x), 0.0, 0.0, 0.0]);
    if x.is_nan() || x <= 0.0 {
        return [f64::NAN; 4];
    }
    while at < 12.0 {
        let inverse = 1.0 / at;
        series[1] -= inverse;
        series[2] += inverse * inverse;
        series[3] -= 2.0 * inverse * inverse * inverse;
        at += 1.0;
    }
    let (inverse, square) = (1.0 / at, 1.0 / (at * at));
    series[1] += at.ln() - 0.5 * inverse;
    series[2] += inverse + 0.5 * square;
    series[3] -= square + square * inverse;
    let bernoulli = [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0];
    let (mut power, mut order) = (square, 2.0);
    for number in bernoulli {
        series[1] -= number * power / order;
        series[2] += number * power * inverse;
        series[3] -= number * power * square * (order + 1.0);
        (power, order) = (power * square, order + 2.0);
    }
    series
}

/// `ln(1 + eˣ)`, whose slope is the logistic function. It has no branches.
#[inline(always)]
pub fn softplus(x: f64) -> Series {
    let odds = simd::exp(-x.abs());
    let likely = 1.0 / (1.0 + odds);
    let unlikely = odds * likely;
    let (linear, slope, rest) = if x > 0.0 { (x, likely, unlikely) } else { (0.0, unlikely, likely) };
    [linear + simd::ln_1p(odds), slope, slope * rest, slope * rest * (rest - slope)]
}

/// `ln(1 − eˣ)` for `x < 0`. It has no branches.
#[inline(always)]
pub fn log_complement(x: f64) -> Series {
    let power = simd::exp(x);
    let tail = 1.0 / 120.0 + x * (1.0 / 720.0 + x * (1.0 / 5040.0 + x * (1.0 / 40_320.0)));
    let near = -x * (1.0 + x * (0.5 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * tail))));
    let rest = if x > -0.05 { near } else { 1.0 - power };
    let odds = power / rest;
    let log = simd::ln(rest) + if x < -1.0 { ((1.0 - rest) - power) / rest } else { 0.0 };
    let bend = -odds * (1.0 + odds);
    [if rest > 0.0 { log } else { f64::NAN }, -odds, bend, bend * (1.0 + 2.0 * odds)]
}

/// The series of `f(−x)`, from that of `f` at `−x`.
#[inline(always)]
pub fn reflected(series: Series) -> Series {
    [series[0], -series[1], series[2], -series[3]]
}

/// `ln(1 / (1 + e⁻ˣ))`.
#[inline(always)]
pub fn log_logistic(x: f64) -> Series {
    let series = softplus(-x);
    [-series[0], series[1], -series[2], series[3]]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, finite_differences};

    fn check(function: fn(f64) -> Series, points: &[f64]) {
        for &x in points {
            let numerical = finite_differences(&[x], |x| function(x[0])[..3].to_vec());
            assert_close(&function(x)[1..], numerical.as_slice(), 1e-6);
        }
    }

    #[test]
    fn each_term_is_the_slope_of_the_one_before() {
        check(log_normal_cdf, &[-300.0, -40.0, -6.0, -1.0, 0.0, 2.0, 9.0, 50.0]);
        check(log_gamma, &[0.1, 1.0, 4.5, 12.0, 900.0]);
        check(log_logistic, &[-800.0, -3.0, 0.0, 5.0, 800.0]);
        check(log_complement, &[-0.05, -0.3, -1.0, -40.0]);
    }

    #[test]
    fn known_values() {
        // R's pnorm(-40, log.p = TRUE); Euler's constant, π²/6 and −2ζ(3).
        assert_close(&log_normal_cdf(-40.0)[..1], &[-804.608_442_013_753_8], 1e-14);
        let at_one = [0.0, -0.577_215_664_901_532_9, 1.644_934_066_848_226_4, -2.404_113_806_319_188_5];
        assert_close(&log_gamma(1.0), &at_one, 1e-14);
        assert_close(&log_complement(-1e-30)[..1], &[1e-30_f64.ln()], 1e-14);
    }
}
