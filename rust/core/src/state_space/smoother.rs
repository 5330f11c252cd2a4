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

use super::filter::{Filtered, Series};
use super::shape::{Shape, sum, with_shape};
use super::system::{System, lyapunov};
use crate::error::Feasible;
use crate::numeric::{Matrix, dot};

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

/// Gets the covariance of the factors, for each run of steps that share it and their gaps.
type Visit<'a> = dyn FnMut(Range<usize>, &[f64]) + 'a;

/// The smoother on its way back: [`Smoothed`] so far, and room for a step's work.
struct Smoother<S: Shape> {
    shape: S,
    score: S::Vector,
    information: S::Block,
    transition: S::Block,
    innovation: f64,
    earlier: S::Vector,
}

impl Filtered {
    pub fn smooth(&self, system: &System, visit: &mut Visit) -> Smoothed {
        with_shape!(system.sizes(), shape => self.go_back(shape, system, visit))
    }

    fn go_back<S: Shape>(&self, shape: S, system: &System, visit: &mut Visit) -> Smoothed {
        let (size, n_factors) = shape.sizes();
        let mut smoother = Smoother {
            shape,
            score: shape.vector(),
            information: shape.zeros(size, size),
            transition: shape.zeros(size, size),
            innovation: 0.0,
            earlier: shape.vector(),
        };
        let (mut factors, mut spread) = (Matrix::zeros(self.surprises.cols(), n_factors), Vec::new());
        let transition = shape.load(size, system.transition.as_slice());
        for (place, steps) in self.runs.iter().enumerate().rev() {
            let gain = &self.gains[place * (size * size + n_factors * n_factors)..];
            let (covariance, precision) =
                (shape.load(size, gain), shape.load(n_factors, &gain[size * size..]));
            let leading = shape.block(size, n_factors, |i, j| covariance[(i, j)]);
            let weighted = shape.times([size, n_factors, n_factors], &leading, &precision);
            let lost = shape.times([size, size, n_factors], &transition, &weighted);
            let carry = shape.block(size, size, |i, j| {
                transition[(i, j)] - if j < n_factors { lost[(i, j)] } else { 0.0 }
            });
            smoother.follow_means(self, steps.clone(), [&covariance, &carry], &mut factors);
            let blocks = [&covariance, &leading, &precision, &carry];
            smoother.follow_covariances(steps.clone(), blocks, &mut spread, visit);
        }
        let mut score = Vec::with_capacity(size);
        for i in 0..size {
            score.push(smoother.score[i]);
        }
        Smoothed {
            factors,
            score,
            information: shape.matrix(size, &smoother.information),
            transition: shape.matrix(size, &smoother.transition),
            innovation: smoother.innovation,
        }
    }
}

impl<S: Shape> Smoother<S> {
    #[inline(always)]
    fn follow_means(
        &mut self,
        filtered: &Filtered,
        steps: Range<usize>,
        [covariance, carry]: [&S::Block; 2],
        factors: &mut Matrix,
    ) {
        let (size, n_factors) = self.shape.sizes();
        for step in steps.rev() {
            for i in 0..size {
                let surprise = if i < n_factors { filtered.surprises[(i, step)] } else { 0.0 };
                self.earlier[i] = surprise + sum(size, |j| carry[(j, i)] * self.score[j]);
            }
            for j in 0..size {
                let state =
                    filtered.predicted[(j, step)] + sum(size, |i| covariance[(i, j)] * self.earlier[i]);
                for i in 0..n_factors {
                    self.transition[(i, j)] += self.score[i] * state;
                }
                if j < n_factors {
                    factors[(step, j)] = state;
                }
            }
            self.innovation += 0.5 * sum(n_factors, |i| self.score[i] * self.score[i]);
            for i in 0..size {
                self.score[i] = self.earlier[i];
            }
        }
    }

    #[inline(always)]
    fn follow_covariances(
        &mut self,
        Range { start, mut end }: Range<usize>,
        [covariance, leading, precision, carry]: [&S::Block; 4],
        spread: &mut Vec<f64>,
        visit: &mut Visit,
    ) {
        let (shape, (size, n_factors)) = (self.shape, self.shape.sizes());
        let back = shape.block(size, size, |i, j| carry[(j, i)]);
        while end > start {
            let carried = shape.times([size; 3], &self.information, carry);
            let whole = shape.times([size; 3], &back, &carried);
            let earlier = shape.block(size, size, |i, j| {
                let own = if i.max(j) < n_factors { precision[(i, j)] + precision[(j, i)] } else { 0.0 };
                0.5 * (whole[(i, j)] + whole[(j, i)] + own)
            });
            let first = if shape.is_steady(&self.information, &earlier) { start } else { end - 1 };
            let (count, lagged) = ((end - first) as f64, shape.times([size; 3], &carried, covariance));
            self.transition =
                shape.block(size, size, |i, j| self.transition[(i, j)] - count * lagged[(i, j)]);
            self.innovation -= 0.5 * count * sum(n_factors, |j| self.information[(j, j)]);
            let learnt = shape.times([size, size, n_factors], &earlier, leading);
            let entry = |a, b| leading[(a, b)] - sum(size, |l| leading[(l, a)] * learnt[(l, b)]);
            spread.clear();
            shape.push(n_factors, &shape.block(n_factors, n_factors, entry), spread);
            visit(first..end, spread);
            (self.information, end) = (earlier, first);
        }
    }
}

impl Series {
    /// The log-likelihood, and its derivatives.
    pub fn gradient(&self, system: &System) -> Feasible<(f64, System)> {
        let (filtered, n_items, n_factors) =
            (self.filter(system)?, system.loadings.rows(), system.loadings.cols());
        // For each pattern of gaps, and then for each item, the sum of the factors' covariances.
        let mut spreads = Matrix::zeros(n_factors * n_factors, self.patterns.cols());
        let smoothed = filtered.smooth(system, &mut |steps, covariance| {
            for (entry, value) in covariance.iter().enumerate() {
                spreads[(entry, self.pattern_of[steps.start])] += steps.len() as f64 * value;
            }
        });
        let spreads = spreads.dot_t(&self.patterns);
        let Smoothed { factors, score, mut information, transition, innovation } = smoothed;
        let mut slopes = System {
            intercepts: Vec::new(),
            loadings: Matrix::zeros(n_items, n_factors),
            residuals: Vec::new(),
            transition,
            innovation: innovation * system.innovation,
        };
        let mut residuals = Vec::new();
        for (item, variance) in system.residuals.iter().enumerate() {
            self.residuals(system, item, &factors, &mut residuals);
            let loadings = Vec::from_iter((0..n_factors).map(|j| system.loadings[(item, j)]));
            let blurred = Vec::from_iter(spreads.col(item).chunks(n_factors).map(|row| dot(row, &loadings)));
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
            let adjoint = lyapunov(&system.transition.transpose(), &information)?;
            let size = system.sizes().0;
            let start = Matrix::from_vec(size, size, filtered.gains[..size * size].to_vec());
            let through = adjoint.dot(&system.transition).dot(&start);
            slopes.transition = slopes.transition.plus(-1.0, &through);
        }
        Ok((filtered.loglik, slopes))
    }
}
