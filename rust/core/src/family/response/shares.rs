//! A nominal outcome: the multinomial logit against the first level.

use super::spread;
use crate::numeric::simd::{self, Lane};

/// `P(y = c) = exp(η_c) / Σ exp(η_d)` with `η₀ = 0`, for a block of rows. Keep it between blocks.
///
/// Predictor `j` belongs to level `j + 1`.
#[derive(Debug, Clone)]
pub struct Shares {
    /// For every level, the first included.
    pub probabilities: Vec<Lane>,
    pub log_density: Lane,
    values: Lane,
}

impl Default for Shares {
    fn default() -> Self {
        Self { probabilities: Vec::new(), log_density: Lane::ZERO, values: Lane::ZERO }
    }
}

impl Shares {
    /// `values` are codes from 0: one for each row, one for all, or none if only probabilities are wanted.
    pub fn evaluate(&mut self, values: &[f64], predictors: &[Lane]) {
        self.values = spread(values, 0.0);
        self.probabilities.clear();
        self.probabilities.push(Lane::ZERO);
        self.probabilities.extend_from_slice(predictors);
        let chosen =
            Lane::from_fn(|i| self.probabilities.get(self.values[i] as usize).map_or(f64::NAN, |p| p[i]));
        simd::dispatch(
            #[inline(always)]
            || {
                let totals = simd::softmax(&mut self.probabilities);
                self.log_density = Lane::from_fn(|i| chosen[i] - totals[i]);
            },
        );
    }

    /// `∂ℓ/∂ηⱼ`.
    #[inline(always)]
    pub fn first(&self, j: usize) -> Lane {
        let share = &self.probabilities[j + 1];
        Lane::from_fn(|i| f64::from(self.values[i] == (j + 1) as f64) - share[i])
    }

    /// `∂²ℓ/∂ηⱼ∂ηₖ`.
    #[inline(always)]
    pub fn second(&self, j: usize, k: usize) -> Lane {
        let (a, b) = (&self.probabilities[j + 1], &self.probabilities[k + 1]);
        Lane::from_fn(|i| a[i] * (b[i] - f64::from(j == k)))
    }

    /// `∂³ℓ/∂ηⱼ∂ηₖ∂ηₗ`.
    #[inline(always)]
    pub fn third(&self, j: usize, k: usize, l: usize) -> Lane {
        let [a, b, c] = [j, k, l].map(|index| &self.probabilities[index + 1]);
        let [jk, jl, kl] = [j == k, j == l, k == l].map(f64::from);
        Lane::from_fn(|i| a[i] * ((jl - c[i]) * (b[i] - jk) + b[i] * (kl - c[i])))
    }
}
