//! Tail probabilities and quantiles of the reference distributions.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

use statrs::function::{
    beta::{beta_reg, inv_beta_reg},
    erf::erfc_inv,
    gamma,
};

pub const LN_2PI: f64 = 1.837_877_066_409_345_6;

pub fn normal_pdf(x: f64) -> f64 {
    (-0.5 * (x * x + LN_2PI)).exp()
}

pub fn normal_cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x * FRAC_1_SQRT_2)
}

pub fn normal_quantile(probability: f64) -> f64 {
    -SQRT_2 * erfc_inv(2.0 * probability)
}

/// The quantile of Student's t, for a probability above ½. An infinite `df` gives the normal limit.
pub fn t_quantile(probability: f64, df: f64) -> f64 {
    let normal = normal_quantile(probability);
    if df > 1e4 {
        return normal + (normal.powi(3) + normal) / (4.0 * df);
    }
    if df > 0.0 {
        (df * (inv_beta_reg(df / 2.0, 0.5, 2.0 * (1.0 - probability)).recip() - 1.0)).sqrt()
    } else {
        f64::NAN
    }
}

/// `P(χ²_df > x)`; NaN unless `df > 0`.
pub fn chisq_sf(x: f64, df: f64) -> f64 {
    if x.is_nan() || !(df > 0.0 && df.is_finite()) {
        f64::NAN
    } else if x <= 0.0 {
        1.0
    } else if x.is_infinite() {
        0.0
    } else {
        gamma::gamma_ur(df / 2.0, x / 2.0)
    }
}

/// `P(F > x)`. An infinite `df2` gives the χ² limit.
pub fn f_sf(x: f64, df1: f64, df2: f64) -> f64 {
    if df2 > 1e9 || !(x > 0.0 && df1 > 0.0 && df2 > 0.0) {
        return chisq_sf(x * df1, df1);
    }
    beta_reg(df2 / 2.0, df1 / 2.0, df2 / (df2 + df1 * x))
}

/// The quantile of F, by bisection of its logarithm; NaN unless both `df` are positive.
pub fn f_quantile(probability: f64, df1: f64, df2: f64) -> f64 {
    let (mut low, mut high) = (-200.0_f64, 200.0);
    for _ in 0..60 {
        let middle = 0.5 * (low + high);
        *(if f_sf(middle.exp(), df1, df2) > 1.0 - probability { &mut low } else { &mut high }) = middle;
    }
    if df1 > 0.0 && df2 > 0.0 { low.exp() } else { f64::NAN }
}

/// `P(χ²_df(λ) ≤ x)` and its derivative in `λ`, as a Poisson mixture of central distributions.
///
/// ```text
/// F = Σⱼ wⱼ P(df/2 + j, x/2)     ∂F/∂λ = −½ Σⱼ wⱼ tⱼ     wⱼ = Poisson(j; λ/2)
/// tⱼ = P(df/2 + j, x/2) − P(df/2 + j + 1, x/2) = (x/2)^(df/2+j) e^(−x/2) / Γ(df/2 + j + 1)
/// ```
///
/// The sum runs outwards from the largest weight, by recurrences.
fn noncentral_terms(x: f64, df: f64, noncentrality: f64) -> (f64, f64) {
    let (x, shape, rate) = (x / 2.0, df / 2.0, noncentrality / 2.0);
    let mode = rate.floor();
    let weight = if mode == 0.0 { -rate } else { mode * rate.ln() - rate - libm::lgamma(mode + 1.0) }.exp();
    let lower = gamma::gamma_lr(shape + mode, x);
    let step = ((shape + mode) * x.ln() - x - libm::lgamma(shape + mode + 1.0)).exp();
    let (mut total, mut slope) = (weight * lower, weight * step);

    let (mut j, mut w, mut p, mut t) = (mode, weight, lower, step);
    while w > 1e-17 {
        j += 1.0;
        (w, p, t) = (w * rate / j, p - t, t * x / (shape + j));
        (total, slope) = (total + w * p, slope + w * t);
    }
    let (mut j, mut w, mut p, mut t) = (mode, weight, lower, step);
    while j > 0.0 && w > 1e-17 {
        (w, t) = (w * j / rate, t * (shape + j) / x);
        (p, j) = (p + t, j - 1.0);
        (total, slope) = (total + w * p, slope + w * t);
    }
    (total.clamp(0.0, 1.0), -0.5 * slope)
}

/// Beyond this the distribution is normal to four digits, and the series is long.
const NORMAL_LIMIT: f64 = 1e8;

/// `P(χ²_df(λ) ≤ x)`.
pub fn noncentral_chisq_cdf(x: f64, df: f64, noncentrality: f64) -> f64 {
    if !(df > 0.0 && noncentrality >= 0.0 && (x + df + noncentrality).is_finite()) {
        f64::NAN
    } else if x <= 1e-10 {
        0.0
    } else if noncentrality > NORMAL_LIMIT {
        normal_cdf((x - df - noncentrality) / (2.0 * df + 4.0 * noncentrality).sqrt())
    } else {
        noncentral_terms(x, df, noncentrality).0
    }
}

/// The `λ` at which `P(χ²_df(λ) ≤ x) = probability`, or 0 if even `λ = 0` gives less.
pub fn noncentrality(x: f64, df: f64, probability: f64) -> f64 {
    let central = noncentral_chisq_cdf(x, df, 0.0);
    if central.is_nan() || central <= probability {
        return central * 0.0;
    }
    // The root of the normal approximation starts Newton steps that are kept inside a bracket.
    let z = normal_quantile(probability);
    let spread = (4.0 * z * z + 4.0 * x - 2.0 * df).max(0.0).sqrt();
    let mut root = (x - df + 2.0 * z * z - z * spread).max(0.1);
    if root > NORMAL_LIMIT {
        return root;
    }
    let (mut low, mut high) = (0.0, 2.0 * (root + x) + 100.0);
    for _ in 0..200 {
        let (value, slope) = noncentral_terms(x, df, root);
        *(if value > probability { &mut low } else { &mut high }) = root;
        let next = root - (value - probability) / slope;
        if (next - root).abs() < 1e-8 * (1.0 + root) {
            return next.max(0.0);
        }
        root = if next > low && next < high { next } else { 0.5 * (low + high) };
    }
    root
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;

    /// Expected values are from R 4.5's `pchisq`, `pf` and `qnorm`.
    #[test]
    fn agrees_with_r() {
        let ours = [
            chisq_sf(30.0, 24.0),
            f_sf(2.5, 3.0, 17.5),
            normal_quantile(0.975),
            noncentral_chisq_cdf(85.3, 24.0, 60.0),
            noncentral_chisq_cdf(3.0, 1.0, 0.4),
            noncentral_chisq_cdf(9092.0, 6954.0, 2000.0),
        ];
        assert_close(
            &ours,
            &[0.184751799024, 0.093249926328, 1.959963984540, 0.552449100926, 0.855218690145, 0.824609095969],
            1e-9,
        );
    }

    #[test]
    fn noncentrality_inverts_the_distribution() {
        for (x, df) in [(85.3, 24.0), (5.0, 1.0), (9092.0, 6954.0), (2e6, 30.0), (36.5, 24.0)] {
            for probability in [0.05, 0.95] {
                let root = noncentrality(x, df, probability);
                assert_close(&[noncentral_chisq_cdf(x, df, root)], &[probability], 1e-7);
            }
        }
        assert_eq!(noncentrality(3.0, 24.0, 0.05), 0.0);
    }
}
