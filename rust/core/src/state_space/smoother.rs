//! The smoother of de Jong (1989), and from it the gradient (Koopman and Shephard, 1992).
//!
//! With `Z` picking the factors from the state, and `L = T(I − PZᵀWZ)`:
//!
//! ```text
//! rₜ₋₁ = Zᵀuₜ + Lᵀrₜ      Nₜ₋₁ = ZᵀWZ + LᵀNₜL      α̂ₜ = aₜ + Prₜ₋₁      Vₜ = P − PNₜ₋₁P
//! ∂ℓ/∂T = Σ rₜα̂ₜᵀ − NₜLP      ∂ℓ/∂Q = ½ Σ rₜrₜᵀ − Nₜ      ∂ℓ/∂a₁ = r₀      ∂ℓ/∂P₁ = ½ (r₀r₀ᵀ − N₀)
//! ```
//!
//! The gradient in `μ`, `Λ` and `ψ` is that of a regression on the factors, averaged over their posterior.

use std::ops::Range;

use super::filter::{Filtered, Gain, Series};
use super::system::{System, add_product, corner, is_steady, lyapunov, symmetric, times};
use crate::error::Feasible;
use crate::numeric::{Matrix, add_scaled, dot};

pub struct Smoothed {
    /// Steps × factors.
    pub factors: Matrix,
    /// `r₀` and `N₀`.
    score: Vec<f64>,
    information: Matrix,
    /// The derivatives in `T` and `q`, for a given start.
    transition: Matrix,
    innovation: f64,
}

impl Filtered {
    /// `visit` gets the covariance of the factors, for each run of steps that share it and their gaps.
    pub fn smooth(&self, system: &System, visit: &mut dyn FnMut(Range<usize>, &Matrix)) -> Smoothed {
        let (size, n_factors) = (system.transition.rows(), system.loadings.cols());
        let mut smoothed = Smoothed {
            factors: Matrix::zeros(self.surprises.cols(), n_factors),
            score: vec![0.0; size],
            information: Matrix::zeros(size, size),
            transition: Matrix::zeros(size, size),
            innovation: 0.0,
        };
        for gain in self.gains.iter().rev() {
            let (leading, mut carry) = (corner(&gain.covariance, size, n_factors), system.transition.clone());
            let lost = times(&system.transition, &times(&leading, &gain.precision));
            add_scaled(&mut carry.as_mut_slice()[..size * n_factors], -1.0, lost.as_slice());
            let back = carry.transpose();
            smoothed.follow_means(self, gain, &back);
            smoothed.follow_covariances(gain, &leading, [&carry, &back], visit);
        }
        smoothed
    }
}

impl Smoothed {
    fn follow_means(&mut self, filtered: &Filtered, gain: &Gain, back: &Matrix) {
        let (size, n_factors) = (self.score.len(), self.factors.cols());
        let (mut earlier, mut state) = (vec![0.0; size], vec![0.0; size]);
        for step in (gain.first..gain.end).rev() {
            let (surprise, predicted) = (filtered.surprises.col(step), filtered.predicted.col(step));
            for i in 0..size {
                (earlier[i], state[i]) = (if i < n_factors { surprise[i] } else { 0.0 }, predicted[i]);
            }
            add_product(&mut earlier, back, &self.score);
            add_product(&mut state, &gain.covariance, &earlier);
            for (i, score) in self.score[..n_factors].iter().enumerate() {
                state.iter().enumerate().for_each(|(j, value)| self.transition[(i, j)] += score * value);
                self.innovation += 0.5 * score * score;
                self.factors[(step, i)] = state[i];
            }
            std::mem::swap(&mut self.score, &mut earlier);
        }
    }

    fn follow_covariances(
        &mut self,
        gain: &Gain,
        leading: &Matrix,
        [carry, back]: [&Matrix; 2],
        visit: &mut dyn FnMut(Range<usize>, &Matrix),
    ) {
        let (n_factors, mut end) = (leading.cols(), gain.end);
        while end > gain.first {
            let carried = times(&self.information, carry);
            let mut earlier = times(back, &carried);
            (0..n_factors)
                .for_each(|j| add_scaled(&mut earlier.col_mut(j)[..n_factors], 1.0, gain.precision.col(j)));
            let earlier = symmetric(earlier);
            let steps = if is_steady(&self.information, &earlier) { gain.first..end } else { end - 1..end };
            let (count, lagged) = (steps.len() as f64, times(&carried, &gain.covariance));
            add_scaled(self.transition.as_mut_slice(), -count, lagged.as_slice());
            self.innovation -= 0.5 * count * (0..n_factors).map(|j| self.information[(j, j)]).sum::<f64>();
            let learnt = times(&earlier, leading);
            let entry = |a, b| leading[(a, b)] - dot(leading.col(a), learnt.col(b));
            visit(steps.clone(), &Matrix::from_fn(n_factors, n_factors, entry));
            (self.information, end) = (earlier, steps.start);
        }
    }
}

impl Series {
    /// The log-likelihood, and its derivatives.
    pub fn gradient(&self, system: &System) -> Feasible<(f64, System)> {
        let (filtered, n_items, n_factors) =
            (self.filter(system)?, system.loadings.rows(), system.loadings.cols());
        // For each item, the sum of the factors' covariances over the steps where it was observed.
        let mut spreads = vec![Matrix::zeros(n_factors, n_factors); n_items];
        let smoothed = filtered.smooth(system, &mut |steps, covariance| {
            for (item, spread) in spreads.iter_mut().enumerate() {
                let count = self.seen[(steps.start, item)] * steps.len() as f64;
                add_scaled(spread.as_mut_slice(), count, covariance.as_slice());
            }
        });
        let Smoothed { factors, score, mut information, transition, innovation } = smoothed;
        let mut slopes = System {
            intercepts: Vec::new(),
            loadings: Matrix::zeros(n_items, n_factors),
            residuals: Vec::new(),
            transition,
            innovation: innovation * system.innovation,
        };
        let mut residuals = Vec::new();
        for (item, (variance, spread)) in system.residuals.iter().zip(&spreads).enumerate() {
            self.residuals(system, item, &factors, &mut residuals);
            let loadings = Vec::from_iter((0..n_factors).map(|j| system.loadings[(item, j)]));
            let blurred = spread.apply(&loadings);
            for (j, blur) in blurred.iter().enumerate() {
                slopes.loadings[(item, j)] = (dot(&residuals, factors.col(j)) - blur) / variance;
            }
            let squares = dot(&residuals, &residuals) + dot(&loadings, &blurred);
            slopes.intercepts.push(dot(&residuals, self.seen.col(item)) / variance);
            slopes.residuals.push(0.5 * (squares / variance - self.counts[item]));
        }
        // Now `−2 ∂ℓ/∂P₁`. A stationary `P₁ = TP₁Tᵀ + Q` passes it on through the adjoint equation.
        information.add_outer(-1.0, &score, &score);
        if self.anchor.is_some() {
            slopes.residuals[0] -= 0.5 * information[(0, 0)] * system.residuals[0];
        } else {
            let adjoint = lyapunov(&system.transition.transpose(), information)?;
            let through = times(&times(&adjoint, &system.transition), &filtered.gains[0].covariance);
            slopes.transition = slopes.transition.plus(-1.0, &through);
        }
        Ok((filtered.loglik, slopes))
    }
}
