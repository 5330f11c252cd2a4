//! Unordered levels with a multinomial logit against the first. Two levels give the binary logit.

use super::tilted::Logit;
use crate::numeric::simd::Lane;

/// `P(y) = p_y exp(η_y) / Σ_c p_c exp(η_c)`, with `η₀ = 0`.
pub struct Nominal;

impl Logit for Nominal {
    const N_SUMS: usize = 1;

    fn n_equations(n_levels: usize) -> usize {
        n_levels - 1
    }

    fn equation(level: usize) -> usize {
        level.max(1) - 1
    }

    #[inline(always)]
    fn in_numerator(equation: usize, answers: &Lane) -> Lane {
        Lane::from_fn(|i| f64::from(answers[i] == (equation + 1) as f64))
    }

    #[inline(always)]
    fn in_sum(_: usize, level: usize, _: &Lane) -> Lane {
        Lane::from_fn(|_| f64::from(level > 0))
    }
}
