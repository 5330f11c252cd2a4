//! The prior probabilities of the classes: a multinomial logit against the first class.
//!
//! ```text
//! πₖ(x) ∝ exp(xᵀβₖ)      β₀ = 0      ∂ ln πₖ / ∂βₗ = (δₖₗ − πₗ) x
//! ```

use std::ops::Range;

use crate::error::Feasible;
use crate::numeric::simd::{self, BLOCK, Lane};
use crate::numeric::{Cholesky, Columns, Matrix, dot};

/// The longest M-step in one class's coefficients. Newton's step overshoots where a prior is small.
const LONGEST_STEP: f64 = 2.0;

/// The parameters are the intercept and slopes of the second class, then of the third, and so on.
#[derive(Debug, Clone, Copy)]
pub struct Membership<'a> {
    /// Units × covariates, without the intercept: centred, uncorrelated and of unit variance.
    pub covariates: Columns<'a>,
    pub n_classes: usize,
}

/// The covariates and priors of a block of units.
pub(super) struct Priors {
    /// The intercept, then the covariates.
    pub terms: Vec<Lane>,
    pub shares: Vec<Lane>,
    /// `ln πₖ`.
    pub logs: Vec<Lane>,
}

impl Membership<'_> {
    pub fn n_terms(&self) -> usize {
        self.covariates.cols() + 1
    }

    pub fn n_params(&self) -> usize {
        (self.n_classes - 1) * self.n_terms()
    }

    pub fn is_constant(&self) -> bool {
        self.covariates.cols() == 0
    }

    /// The priors of a unit whose covariates are all 0, and their logs.
    pub(super) fn baseline(&self, params: &[f64]) -> impl Iterator<Item = (f64, f64)> {
        let logits = std::iter::once(0.0).chain(params.iter().step_by(self.n_terms()).copied());
        let largest = logits.clone().fold(0.0, f64::max);
        let total = largest + logits.clone().map(|logit| (logit - largest).exp()).sum::<f64>().ln();
        logits.map(move |logit| ((logit - total).exp(), logit - total))
    }

    /// Buffers for [`Self::fill`], which have nothing left to fill if there are no covariates.
    #[inline(always)]
    pub(super) fn priors(&self, params: &[f64]) -> Priors {
        let constant = |value| simd::Vector([value; BLOCK]);
        let (mut shares, mut logs) = (Vec::with_capacity(self.n_classes), Vec::with_capacity(self.n_classes));
        for (share, log) in self.baseline(params) {
            shares.push(constant(share));
            logs.push(constant(log));
        }
        Priors { terms: vec![constant(1.0); self.n_terms()], shares, logs }
    }

    #[inline(always)]
    pub(super) fn fill(&self, params: &[f64], units: Range<usize>, priors: &mut Priors) {
        if self.is_constant() {
            return;
        }
        let Priors { terms, shares, logs } = priors;
        for (column, term) in terms[1..].iter_mut().enumerate() {
            *term = Lane::padded(&self.covariates.col(column)[units.clone()]);
        }
        logs[0] = Lane::ZERO;
        for (logit, coefficients) in logs[1..].iter_mut().zip(params.chunks(self.n_terms())) {
            let mut sum = Lane::ZERO;
            for (term, coefficient) in terms.iter().zip(coefficients) {
                sum.update(|i, sum| sum + coefficient * term[i]);
            }
            *logit = sum;
        }
        shares.copy_from_slice(logs);
        let total = simd::softmax(shares);
        for log in logs {
            log.update(|i, logit| logit - total[i]);
        }
    }

    /// Adds `Σᵢ factorᵢ xᵢxᵢᵀ` to the block of classes `first ≥ second > 0`. See [`Self::completed`].
    #[inline(always)]
    pub(super) fn add_block(
        &self,
        priors: &Priors,
        (first, second): (usize, usize),
        factor: &Lane,
        total: &mut Matrix,
    ) {
        let (row, col) = ((first - 1) * self.n_terms(), (second - 1) * self.n_terms());
        for (b, right) in priors.terms.iter().enumerate() {
            let weighted = Lane::from_fn(|i| factor[i] * right[i]);
            for (sum, left) in total.col_mut(col + b)[row + b..].iter_mut().zip(&priors.terms[b..]) {
                *sum += weighted.dot(left);
            }
        }
    }

    /// Adds the information `Σᵢ wᵢ (diag πᵢ − πᵢπᵢᵀ) ⊗ xᵢxᵢᵀ` that known classes would give.
    #[inline(always)]
    pub(super) fn add_information(&self, priors: &Priors, weights: &Lane, total: &mut Matrix) {
        for first in 1..self.n_classes {
            for second in 1..=first {
                let (own, other) = (&priors.shares[first], &priors.shares[second]);
                let same = f64::from(first == second);
                let factor = Lane::from_fn(|i| weights[i] * own[i] * (same - other[i]));
                self.add_block(priors, (first, second), &factor, total);
            }
        }
    }

    /// The whole matrix from the lower triangles of its lower blocks.
    pub(super) fn completed(&self, lower: &Matrix) -> Matrix {
        let size = self.n_terms();
        Matrix::from_fn(lower.rows(), lower.cols(), |i, j| {
            let (row, col, a, b) = (i.max(j) / size, i.min(j) / size, i % size, j % size);
            lower[(row * size + a.max(b), col * size + a.min(b))]
        })
    }

    /// The M-step with covariates: one Newton step of limited length.
    pub(super) fn improve(
        &self,
        params: &[f64],
        gradient: &[f64],
        mut information: Matrix,
    ) -> Feasible<Vec<f64>> {
        // Under separation the information vanishes in some direction.
        let ridge = 1e-10 * (1.0 + information.trace());
        (0..params.len()).for_each(|i| information[(i, i)] += ridge);
        let step = Cholesky::new(information)?.solve(gradient);
        let longest =
            step.chunks(self.n_terms()).map(|step| dot(step, step).sqrt()).fold(LONGEST_STEP, f64::max);
        Ok(params.iter().zip(step).map(|(param, step)| param + step * LONGEST_STEP / longest).collect())
    }

    /// The parameters with class `order[k]` in place `k`.
    pub(super) fn reordered(&self, params: &[f64], order: &[usize]) -> Vec<f64> {
        let size = self.n_terms();
        let entry =
            |class: usize, term: usize| if class == 0 { 0.0 } else { params[(class - 1) * size + term] };
        (0..params.len()).map(|i| entry(order[i / size + 1], i % size) - entry(order[0], i % size)).collect()
    }
}
