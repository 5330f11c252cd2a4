//! The distribution of `Q = Σ λⱼ χ²₁`, with independent terms and weights of either sign.
//!
//! With `M(s) = Π (1 − 2λⱼs)^(−½)`, and a path that crosses the real axis upwards at `c`,
//!
//! ```text
//! (1/2πi) ∫ M(s) exp(−sx) / s ds = P(Q > x) if c > 0,   and −P(Q ≤ x) if c < 0
//! ```
//!
//! Through the saddle point the integrand hardly oscillates, so far tails keep their digits.

use std::f64::consts::PI;

/// The angle of each path, and the trapezoid rule's step in the logarithm of the distance along it.
/// A path that leans to the side where the integrand decays needs few steps. On the upright one
/// it never grows.
const PATHS: [(f64, f64); 3] = [(0.375 * PI, 0.06), (0.625 * PI, 0.06), (0.5 * PI, 0.001)];

/// `P(Σ λⱼ χ²₁ > x)`.
pub fn chisq_sum_sf(weights: &[f64], x: f64) -> f64 {
    let scale = weights.iter().fold(0.0, |largest: f64, weight| largest.max(weight.abs()));
    if !(x + weights.iter().sum::<f64>()).is_finite() || scale == 0.0 {
        return f64::NAN;
    }
    let sign = if x < 0.0 { -1.0 } else { 1.0 };
    let weights: Vec<f64> = weights.iter().map(|weight| sign * weight / scale).collect();
    let x = x.abs() / scale;
    let is_upper = x >= weights.iter().sum();
    let tail = saddle(&weights, x, is_upper).map_or(0.0, |saddle| {
        PATHS.iter().find_map(|&path| integral(&weights, x, saddle, path)).map_or(f64::NAN, f64::abs)
    });
    if is_upper == (sign > 0.0) { tail } else { 1.0 - tail }.clamp(0.0, 1.0)
}

/// Where `M(s) exp(−sx) / |s|` is least on one side of 0; `None` if that tail is empty.
fn saddle(weights: &[f64], x: f64, is_upper: bool) -> Option<f64> {
    let side = if is_upper { 1.0 } else { -1.0 };
    let rises =
        |s: f64| side * (weights.iter().map(|w| w / (1.0 - 2.0 * w * s)).sum::<f64>() - x - 1.0 / s) > 0.0;
    let nearest = weights.iter().fold(0.0, |largest: f64, weight| largest.max(side * weight));
    let (mut low, mut high) = (1e-12, (0.5 / nearest).min(1e100));
    if high == 1e100 && !rises(side * high) {
        return None;
    }
    for _ in 0..60 {
        let middle = f64::sqrt(low * high);
        if rises(side * middle) { high = middle } else { low = middle }
    }
    Some(side * low)
}

/// Along `s = c + z`, each factor of the integrand is its value at `c` times a power of `1 + az`.
/// `None` if the integrand grows along this path.
fn integral(weights: &[f64], x: f64, saddle: f64, (angle, step): (f64, f64)) -> Option<f64> {
    let factors: Vec<(f64, f64)> = (weights.iter().map(|w| (-2.0 * w / (1.0 - 2.0 * w * saddle), 0.5)))
        .chain([(1.0 / saddle, 1.0)])
        .collect();
    let width = factors.iter().map(|(slope, power)| power * slope * slope).sum::<f64>().sqrt().recip();
    let mut total = 0.0;
    for position in (0..).map(|count| step * f64::from(count) - 30.0).take_while(|&position| position < 90.0)
    {
        let distance = width * position.exp();
        let (real, imaginary) = (distance * angle.cos(), distance * angle.sin());
        let (mut size, mut phase) = (-x * real, angle - x * imaginary);
        for (slope, power) in &factors {
            size -= power * f64::hypot(1.0 + slope * real, slope * imaginary).ln();
            phase -= power * f64::atan2(slope * imaginary, 1.0 + slope * real);
        }
        if size > 0.5 {
            return None;
        }
        total += (size + position).exp() * phase.sin();
        if position > 0.0 && size + position < -32.0 {
            break;
        }
    }
    let peak = -0.5 * weights.iter().map(|w| (-2.0 * w * saddle).ln_1p()).sum::<f64>() - saddle * x;
    Some(peak.exp() / saddle * total * width * step / PI)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::distributions::{chisq_sf, f_sf};
    use crate::testing::{assert_close, random_normal};

    #[test]
    fn equal_weights_give_the_chi_square_distribution_far_into_its_tail() {
        for df in [1, 2, 7, 60, 900] {
            for share in [0.0, 1e-6, 0.3, 0.99, 1.0, 1.4, 2.5] {
                let x = share * (df as f64 + if share > 1.0 { 100.0 } else { 0.0 });
                let ratio = chisq_sum_sf(&vec![3.0; df], 3.0 * x) / chisq_sf(x, df as f64);
                assert_close(&[ratio], &[1.0], 1e-8);
            }
        }
    }

    #[test]
    fn weights_of_both_signs_give_the_f_distribution_at_zero() {
        for (df1, df2, ratio) in [
            (1, 1, 3.0),
            (4, 30, 0.2),
            (50, 3, 9.0),
            (2, 400, 6.0),
            (400, 2, 0.1),
            (90, 1, 0.4),
            (70, 60, 1.1),
        ] {
            let weights = [vec![1.0 / df1 as f64; df1], vec![-ratio / df2 as f64; df2]].concat();
            assert_close(&[chisq_sum_sf(&weights, 0.0)], &[f_sf(ratio, df1 as f64, df2 as f64)], 1e-8);
        }
    }

    #[test]
    fn agrees_with_simulation() {
        let (weights, normal) = ([5.0, 1.0, 0.3, 1e-9, 0.0, -0.7, -2.0], random_normal(7, 200_000, 1));
        let sums =
            (0..normal.cols()).map(|j| normal.col(j).iter().zip(weights).map(|(z, w)| w * z * z).sum());
        let sums: Vec<f64> = sums.collect();
        for x in [-6.0, -0.5, 1.0, 4.0, 25.0] {
            let share = sums.iter().filter(|&&sum| sum > x).count() as f64 / 2e5;
            assert_close(&[chisq_sum_sf(&weights, x)], &[share], 3e-3);
        }
    }
}
