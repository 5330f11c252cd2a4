//! The standard bivariate normal distribution function, to about 1e-15 (Genz, 2004).
//!
//! ```text
//! Φ₂(h, k; ρ) = Φ(h)Φ(k) + 1/2π ∫₀^asin ρ exp(−(h² + k² − 2hk sin θ) / (2 cos²θ)) dθ
//! ```
//!
//! by Gauss–Legendre quadrature. Beyond `|ρ| = 0.925` the integral runs from `|ρ| = 1` instead, and
//! the leading terms of its integrand are taken in closed form.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use super::Jet;
use super::distributions::{LN_2PI, normal_cdf, normal_pdf};
use super::quadrature::Rule;
use super::simd::{self, Cell, WIDTH};
use super::special::log_normal_cdf;

const STRONG: f64 = 0.925;
/// Below this, an absolute error of 1e-16 would show in the logarithm.
const SMALL: f64 = 1e-6;

/// The nodes in (0, 1) and the weights of the rules that fill one, two and three registers.
static RULES: LazyLock<[Vec<(f64, f64)>; 3]> = LazyLock::new(|| {
    [1, 2, 3]
        .map(|n| Rule::legendre(n * WIDTH))
        .map(|rule| rule.nodes.into_iter().zip(rule.weights).collect())
});

/// A limit of integration, which may be infinite, with its univariate probability.
#[derive(Debug, Clone, Copy)]
pub struct Limit {
    pub at: f64,
    pub cdf: f64,
}

impl Limit {
    pub fn new(at: f64) -> Self {
        Self { at, cdf: normal_cdf(at) }
    }
}

/// What depends on the correlation alone.
pub struct Bivariate {
    pub rho: f64,
    /// `1 − ρ²`.
    pub rest: f64,
    /// `sin θ`, `1/cos²θ` and the weight at each node.
    nodes: Vec<[Cell; 3]>,
}

impl Bivariate {
    /// `|rho| < 1`.
    pub fn new(rho: f64) -> Self {
        let (angle, rule) =
            (rho.asin(), &RULES[usize::from(rho.abs() > 0.45) + usize::from(rho.abs() > 0.8)]);
        let register = |nodes: &[(f64, f64)]| {
            let sine = Cell::from_fn(|i| (angle * nodes[i].0).sin());
            [
                sine,
                Cell::from_fn(|i| 1.0 / (1.0 - sine[i] * sine[i])),
                Cell::from_fn(|i| nodes[i].1 * angle / TAU),
            ]
        };
        Self { rho, rest: (1.0 - rho) * (1.0 + rho), nodes: rule.chunks(WIDTH).map(register).collect() }
    }

    /// The same for `−ρ`.
    pub fn mirrored(&self) -> Self {
        let negated = |cell: &Cell| Cell::from_fn(|i| -cell[i]);
        let nodes = self.nodes.iter().map(|[sine, secant, weight]| [negated(sine), *secant, negated(weight)]);
        Self { rho: -self.rho, rest: self.rest, nodes: nodes.collect() }
    }

    /// `Φ₂`, and its first two derivatives in `ρ`, of which the first is the density.
    #[inline(always)]
    pub fn terms(&self, first: Limit, second: Limit) -> [f64; 3] {
        let (h, k, rho, independent) = (first.at, second.at, self.rho, first.cdf * second.cdf);
        if h.is_infinite() || k.is_infinite() {
            return [independent, 0.0, 0.0];
        }
        let (product, half_sum) = (h * k, 0.5 * (h * h + k * k));
        let exponent = (half_sum - rho * product) / self.rest;
        let density = simd::exp(-exponent) / (TAU * self.rest.sqrt());
        let cdf = if rho.abs() <= STRONG {
            let mut sums = Cell::ZERO;
            for [sine, secant, weight] in &self.nodes {
                sums.update(
                    #[inline(always)]
                    |i, sum| sum + weight[i] * simd::exp((sine[i] * product - half_sum) * secant[i]),
                );
            }
            independent + std::hint::black_box(sums).iter().sum::<f64>()
        } else if rho > 0.0 {
            first.cdf.min(second.cdf) - self.shortfall(h, k)
        } else {
            (first.cdf - normal_cdf(-k)).max(0.0) + self.shortfall(h, -k)
        };
        [cdf, density, density * (rho + product - 2.0 * rho * exponent) / self.rest]
    }

    /// `ln Φ₂(h, k; ρ)` for finite limits, to about ten digits however small `Φ₂` is.
    ///
    /// ```text
    /// ∂Φ₂/∂h = φ(h) Φ((k − ρh)/s)     ∂Φ₂/∂ρ = ∂²Φ₂/∂h∂k = φ₂     s² = 1 − ρ²
    /// ∂²Φ₂/∂h² = −h ∂Φ₂/∂h − ρφ₂      ∂²Φ₂/∂h∂ρ = −φ₂ (h − ρk)/s²
    /// ```
    #[inline(always)]
    pub fn log_terms(&self, h: f64, k: f64) -> Jet<3, 3> {
        let (rho, rest, root) = (self.rho, self.rest, self.rest.sqrt());
        let (given_h, given_k) = ((k - rho * h) / root, (h - rho * k) / root);
        let distance = h * h + given_h * given_h;
        let limits = (Limit::new(h), Limit::new(k));
        let [cdf, density, _] = simd::dispatch(
            #[inline(always)]
            move || self.terms(limits.0, limits.1),
        );
        let (value, slopes) = if cdf > SMALL {
            let slope = |at: f64, given: f64| normal_pdf(at) * normal_cdf(given) / cdf;
            (cdf.ln(), [slope(h, given_h), slope(k, given_k), density / cdf])
        } else {
            let log = self.log_tail(h.min(k), h.max(k));
            let slope =
                |at: f64, given: f64| (log_normal_cdf(given)[0] - 0.5 * (at * at + LN_2PI) - log).exp();
            (log, [slope(h, given_h), slope(k, given_k), (-0.5 * distance - log).exp() / (TAU * root)])
        };
        let [in_h, in_k, both] = slopes;
        let (h_rho, k_rho) = (-both * given_k / root, -both * given_h / root);
        let second = [
            [-h * in_h - rho * both, both, h_rho],
            [both, -k * in_k - rho * both, k_rho],
            [h_rho, k_rho, both * (rho + h * k - rho * distance) / rest],
        ];
        let bends = [0, 1, 2].map(|i| [0, 1, 2].map(|j| second[i][j] - slopes[i] * slopes[j]));
        Jet { value, slopes, bends }
    }

    /// `ln ∫ φ(x) Φ((k − ρx)/s) dx` up to `h ≤ k`. The integrand is log-concave, so panels march down
    /// from `h` until it is negligible. They are narrow where it is steep, and where `Φ` turns.
    fn log_tail(&self, h: f64, k: f64) -> f64 {
        let (root, pace) = (self.rest.sqrt(), self.rho / self.rest.sqrt());
        let given = |x: f64| k / root - pace * x;
        let log = |x: f64| log_normal_cdf(given(x))[0] - 0.5 * x * x;
        let (mut x, top, mut total) = (h, log(h), 0.0);
        for _ in 0..100 {
            let (at, slope) = (given(x), x + pace * log_normal_cdf(given(x))[1]);
            let room = if pace > 0.0 && at > 8.0 { f64::INFINITY } else { (at - 8.0).max(1.5) / pace.abs() };
            let width = room.min(5.0 / (slope.abs() + 3.0));
            let part = |&(node, weight): &(f64, f64)| weight * (log(x - width * node) - top).exp();
            total += width * RULES[0].iter().map(part).sum::<f64>();
            x -= width;
            if log(x) < top - 30.0 {
                break;
            }
        }
        top + total.ln() - 0.5 * LN_2PI
    }

    /// `Φ₂(h, k; 1) − Φ₂(h, k; |ρ|)`, as an integral over `x = √(1 − r²)`.
    fn shortfall(&self, h: f64, k: f64) -> f64 {
        let (product, gap, square, end) = (h * k, (h - k).abs(), self.rest, self.rest.sqrt());
        let (c, d, gap2) = ((4.0 - product) / 8.0, (12.0 - product) / 16.0, gap * gap);
        let bell = |x2: f64| (-0.5 * (gap2 / x2 + product)).exp();
        let series = c * (1.0 - d * gap2 / 5.0) / 3.0;
        let mut total = end * bell(square) * (1.0 - (gap2 - square) * series + c * d * square * square / 5.0);
        if product > -100.0 {
            total -=
                (-0.5 * product).exp() * TAU.sqrt() * normal_cdf(-gap / end) * gap * (1.0 - gap2 * series);
        }
        for &(node, weight) in &RULES[2] {
            let x2 = square * node * node;
            let (r, leading) = ((1.0 - x2).sqrt(), bell(x2));
            if leading > 0.0 {
                let exact = (-0.5 * product * (1.0 - r) / (1.0 + r)).exp() / r;
                total += end * weight * leading * (exact - 1.0 - c * x2 * (1.0 + d * x2));
            }
        }
        total / TAU
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, finite_differences};

    #[test]
    fn agrees_with_the_integral_of_the_conditional_distribution() {
        for rho in [-0.999, -0.93, -0.92, -0.8, -0.45, 0.0, 0.2, 0.45, 0.8, 0.925, 0.95, 0.999] {
            for (h, k) in [(0.0, 0.0), (-1.3, 0.4), (2.1, 2.0), (-3.0, -2.5), (0.7, -0.6), (4.0, -1.0)] {
                let inner = |x: f64| normal_pdf(x) * normal_cdf((k - rho * x) / f64::sqrt(1.0 - rho * rho));
                let panel = |n: i32| -> f64 {
                    RULES[1]
                        .iter()
                        .map(|(node, weight)| 0.05 * weight * inner(h - 0.05 * (f64::from(n) + node)))
                        .sum()
                };
                let terms = |rho: f64| Bivariate::new(-rho).mirrored().terms(Limit::new(h), Limit::new(k));
                assert_close(&terms(rho)[..1], &[(0..300).rev().map(panel).sum()], 1e-14);
                let slopes = finite_differences(&[rho], |rho| terms(rho[0])[..2].to_vec());
                assert_close(&terms(rho)[1..], slopes.as_slice(), 1e-3);
            }
        }
    }

    #[test]
    fn the_logarithm_keeps_its_digits_in_the_tails() {
        for rho in [-0.9999, -0.95, -0.6, 0.0, 0.5, 0.92, 0.9999] {
            for (h, k) in [(0.3, -0.2), (-3.0, -2.5), (-4.6, 5.0), (-6.0, -6.0), (-9.0, 2.0), (-7.0, 7.1)] {
                let log =
                    |x: f64| log_normal_cdf((k - rho * x) / f64::sqrt(1.0 - rho * rho))[0] - 0.5 * x * x;
                // Panels that widen by 2% each resolve the steepest of these integrands.
                let (mut total, mut x, mut width) = (0.0, h, 1e-7);
                while x > h - 12.0 {
                    let part = |(node, weight): &(f64, f64)| weight * (log(x - width * node) - log(h)).exp();
                    total += width * RULES[1].iter().map(part).sum::<f64>();
                    (x, width) = (x - width, 1.02 * width);
                }
                let ours = Bivariate::new(rho).log_terms(h, k);
                assert_close(&[ours.value], &[log(h) + total.ln() - 0.5 * LN_2PI], 1e-9);
                if rho.abs() < 0.99 {
                    let numerical = finite_differences(&[h, k, rho], |at| {
                        let terms = Bivariate::new(at[2]).log_terms(at[0], at[1]);
                        [&[terms.value][..], &terms.slopes].concat()
                    });
                    assert_close(&ours.slopes, numerical.select(&[0], &[0, 1, 2]).as_slice(), 1e-4);
                    assert_close(
                        &ours.bends.concat(),
                        numerical.select(&[1, 2, 3], &[0, 1, 2]).as_slice(),
                        1e-3,
                    );
                }
            }
        }
    }
}
