//! The prior probabilities of the classes: a multinomial logit against the first class.
//!
//! ```text
//! πₖ(x) ∝ exp(xᵀβₖ)      β₀ = 0      ∂ ln πₖ / ∂βₗ = (δₖₗ − πₗ) x
//! ```

use std::ops::Range;

use super::{Data, Groups};
use crate::error::Feasible;
use crate::numeric::simd::{self, BLOCK, Cell, Lane};
use crate::numeric::{Cholesky, Columns, Matrix, dot};

/// The longest M-step in one class's coefficients. Newton's step overshoots where a prior is small.
const LONGEST_STEP: f64 = 2.0;

/// The parameters are the intercept and slopes of the second class, then of the third, and so on.
/// With groups, each class has an intercept and slopes for each group in turn.
#[derive(Debug, Clone, Copy)]
pub struct Membership<'a> {
    /// Units × covariates, without the intercept: centred, uncorrelated and of unit variance.
    pub covariates: Columns<'a>,
    pub n_classes: usize,
    pub groups: Option<Groups<'a>>,
}

/// The covariates and priors of a block of units.
pub(super) struct Priors {
    /// The intercept, then the covariates, for each group of the block: 0 in the other groups' units.
    pub terms: Vec<Lane>,
    /// The position of the first of `terms` among a class's parameters.
    pub first: usize,
    pub shares: Vec<Lane>,
    /// `ln πₖ`.
    pub logs: Vec<Lane>,
}

impl<'a> Membership<'a> {
    pub fn of(data: Data<'a>, n_classes: usize) -> Self {
        Self { covariates: data.covariates, n_classes, groups: data.groups }
    }

    /// The number of coefficients of one class.
    pub fn n_terms(&self) -> usize {
        self.groups.map_or(1, |groups| groups.count) * self.width()
    }

    /// The number of coefficients of one class in one group.
    pub(super) fn width(&self) -> usize {
        self.covariates.cols() + 1
    }

    /// The value of term `j` in a unit.
    pub(super) fn term(&self, unit: usize, j: usize) -> f64 {
        match j % self.width() {
            _ if self.groups.is_some_and(|groups| groups.of_unit[unit] as usize != j / self.width()) => 0.0,
            0 => 1.0,
            own => self.covariates.col(own - 1)[unit],
        }
    }

    /// The parameters that belong to `group`.
    pub(super) fn of_group(&self, group: usize) -> impl Iterator<Item = usize> {
        (0..self.n_params()).filter(move |param| param % self.n_terms() / self.width() == group)
    }

    pub fn n_params(&self) -> usize {
        (self.n_classes - 1) * self.n_terms()
    }

    pub fn is_constant(&self) -> bool {
        self.n_terms() == 1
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
        Priors { terms: vec![constant(1.0); self.width()], first: 0, shares, logs }
    }

    #[inline(always)]
    pub(super) fn fill(&self, params: &[f64], units: Range<usize>, priors: &mut Priors) {
        if self.is_constant() {
            return;
        }
        let Priors { terms, first, shares, logs } = priors;
        let span = self.groups.map_or(0..1, |groups| groups.span(units.clone()));
        *first = span.start * self.width();
        terms.resize(span.len() * self.width(), Lane::ZERO);
        for (group, terms) in span.zip(terms.chunks_mut(self.width())) {
            for (column, term) in terms[1..].iter_mut().enumerate() {
                *term = Lane::padded(&self.covariates.col(column)[units.clone()]);
            }
            if let Some(groups) = self.groups {
                let members = groups.members(group, units.clone());
                terms[0] = members;
                for term in &mut terms[1..] {
                    term.update(|i, value| value * members[i]);
                }
            }
        }
        logs[0] = Lane::ZERO;
        for (logit, coefficients) in logs[1..].iter_mut().zip(params.chunks(self.n_terms())) {
            let mut sum = Lane::ZERO;
            for (term, coefficient) in terms.iter().zip(&coefficients[*first..]) {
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

    /// The sums of `add_block` over no units. For each pair of classes and each group, they are a
    /// lower triangle of terms, column by column.
    pub(super) fn blocks(&self) -> Vec<Cell> {
        vec![Cell::ZERO; self.place((self.n_classes, 1), 0)]
    }

    /// Where the triangle of a pair of classes and a group begins.
    #[inline(always)]
    fn place(&self, (first, second): (usize, usize), group: usize) -> usize {
        let (pair, width) = (first * (first - 1) / 2 + second - 1, self.width());
        (pair * self.groups.map_or(1, |groups| groups.count) + group) * (width * (width + 1) / 2)
    }

    /// Adds `Σᵢ factorᵢ xᵢxᵢᵀ` to the block of classes `first ≥ second > 0`. See [`Self::completed`].
    #[inline(always)]
    pub(super) fn add_block(&self, priors: &Priors, pair: (usize, usize), factor: &Lane, total: &mut [Cell]) {
        let mut next = self.place(pair, priors.first / self.width());
        for terms in priors.terms.chunks_exact(self.width()) {
            for b in 0..terms.len() {
                let weighted = Lane::from_fn(|i| factor[i] * terms[b][i]);
                for left in &terms[b..] {
                    total[next].add_products(&weighted, left);
                    next += 1;
                }
            }
        }
    }

    /// Adds the information `Σᵢ wᵢ (diag πᵢ − πᵢπᵢᵀ) ⊗ xᵢxᵢᵀ` that known classes would give.
    #[inline(always)]
    pub(super) fn add_information(&self, priors: &Priors, weights: &Lane, total: &mut [Cell]) {
        for first in 1..self.n_classes {
            for second in 1..=first {
                let (own, other) = (&priors.shares[first], &priors.shares[second]);
                let same = f64::from(first == second);
                let factor = Lane::from_fn(|i| weights[i] * own[i] * (same - other[i]));
                self.add_block(priors, (first, second), &factor, total);
            }
        }
    }

    /// The whole matrix from its `blocks`.
    pub(super) fn completed(&self, blocks: &[Cell]) -> Matrix {
        let (size, width) = (self.n_terms(), self.width());
        Matrix::from_fn(self.n_params(), self.n_params(), |i, j| {
            let (group, (a, b)) =
                (i % size / width, ((i % width).max(j % width), (i % width).min(j % width)));
            let first = self.place((i.max(j) / size + 1, i.min(j) / size + 1), group);
            let within = b * width - b * (b + 1) / 2 + a;
            if group == j % size / width { blocks[first + within].iter().sum() } else { 0.0 }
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
            step.chunks(self.width()).map(|step| dot(step, step).sqrt()).fold(LONGEST_STEP, f64::max);
        Ok(params.iter().zip(step).map(|(param, step)| param + step * LONGEST_STEP / longest).collect())
    }

    /// The class proportions of each group in turn, and their derivatives in the parameters.
    pub(super) fn group_sizes(&self, params: &[f64], weights: &[f64]) -> (Vec<f64>, Matrix) {
        let Some(groups) = self.groups else { return (Vec::new(), Matrix::zeros(0, params.len())) };
        let (mut sizes, mut priors) = (vec![0.0; groups.count * self.n_classes], self.priors(params));
        let mut slopes = Matrix::zeros(sizes.len(), params.len());
        for (group, run) in groups.runs(0..weights.len()) {
            let total: f64 = weights[run.clone()].iter().sum();
            for units in crate::parallel::blocks(run, BLOCK) {
                self.fill(params, units.clone(), &mut priors);
                let weights = Lane::padded(&weights[units]);
                for (class, own) in priors.shares.iter().enumerate() {
                    let row = group * self.n_classes + class;
                    sizes[row] += own.dot(&weights) / total;
                    for (other, shares) in priors.shares.iter().enumerate().skip(1) {
                        let factor =
                            Lane::from_fn(|i| weights[i] * own[i] * (f64::from(class == other) - shares[i]));
                        for (j, term) in ((other - 1) * self.n_terms() + priors.first..).zip(&priors.terms) {
                            slopes[(row, j)] += factor.dot(term) / total;
                        }
                    }
                }
            }
        }
        (sizes, slopes)
    }

    /// The parameters with class `order[k]` in place `k`.
    pub(super) fn reordered(&self, params: &[f64], order: &[usize]) -> Vec<f64> {
        let size = self.n_terms();
        let entry =
            |class: usize, term: usize| if class == 0 { 0.0 } else { params[(class - 1) * size + term] };
        (0..params.len()).map(|i| entry(order[i / size + 1], i % size) - entry(order[0], i % size)).collect()
    }
}
