//! Ordered levels with a cumulative logit: `η` adds to the log odds of being above every level.

use super::tilted::Logit;
use crate::numeric::simd::Lane;

/// The difference of two cumulative probabilities, as a product in which nothing cancels:
///
/// ```text
/// P(y) = p_y exp(η) / (D_y D_{y−1})      D_c = Σ_{d≤c} p_d + exp(η) Σ_{d>c} p_d
/// ```
pub struct Ordinal;

impl Logit for Ordinal {
    const N_SUMS: usize = 2;

    fn n_equations(_: usize) -> usize {
        1
    }

    fn equation(_: usize) -> usize {
        0
    }

    #[inline(always)]
    fn in_numerator(_: usize, _: &Lane) -> Lane {
        Lane::from_fn(|_| 1.0)
    }

    #[inline(always)]
    fn in_sum(sum: usize, level: usize, answers: &Lane) -> Lane {
        Lane::from_fn(|i| f64::from((level + sum) as f64 > answers[i]))
    }
}
