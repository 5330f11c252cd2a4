//! The logarithm of the normal distribution function, with its derivatives, far into both tails.

use super::distributions::{LN_2PI, normal_cdf, normal_pdf};

/// Below this, `x + λ` would lose digits and `Φ` would soon underflow.
const FAR: f64 = -10.0;

/// `ln Φ(x)`, its slope `λ = φ(x)/Φ(x)` (the inverse Mills ratio), and its second derivative `−λ(x + λ)`.
///
/// In the far left tail, by Laplace's continued fraction: `x + λ = 1/(t + 2/(t + 3/(t + …)))`, `t = −x`.
#[inline]
pub fn log_cdf(x: f64) -> [f64; 3] {
    if x < FAR {
        let excess = (1..=16).rev().fold(0.0, |rest, k| f64::from(k) / (rest - x));
        let mills = excess - x;
        return [-0.5 * (x * x + LN_2PI) - mills.ln(), mills, -mills * excess];
    }
    let tail = normal_cdf(-x.abs());
    let (cdf, log) = if x > 0.0 { (1.0 - tail, (-tail).ln_1p()) } else { (tail, tail.ln()) };
    let mills = normal_pdf(x) / cdf;
    [log, mills, if mills > 0.0 { -mills * (x + mills) } else { 0.0 }]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, finite_differences};

    /// Expected values are from R 4.5's `pnorm(log.p = TRUE)`.
    #[test]
    fn agrees_with_r_and_with_its_differences() {
        assert_close(&[log_cdf(-40.0)[0]], &[-804.608_442_013_753_8], 1e-13);
        assert_close(&[log_cdf(10.0)[0] * 1e24], &[-7.619_853_024_160_527], 1e-12);
        assert_close(&log_cdf(FAR - 1e-14), &log_cdf(FAR), 1e-11);
        for x in [-300.0, -12.0, -9.0, -1.0, 0.0, 2.5, 40.0] {
            let slopes = finite_differences(&[x], |x| log_cdf(x[0])[..2].to_vec());
            assert_close(&log_cdf(x)[1..], slopes.as_slice(), 1e-6);
        }
    }
}
