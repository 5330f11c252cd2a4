//! The likelihood of a finite mixture and its EM step, streamed over blocks of units.
//!
//! ```text
//! ℓ = Σᵢ wᵢ ln Σₖ πₖ(xᵢ) fₖ(yᵢ)      τᵢₖ ∝ πₖ(xᵢ) fₖ(yᵢ)
//! ```

use std::ops::Range;

use super::membership::Priors;
use super::{Chart, Component, Membership};
use crate::error::{Feasible, Infeasible};
use crate::estimate::EmStep;
use crate::numeric::simd::{self, BLOCK, Cell, Lane};
use crate::numeric::{Matrix, add_scaled};
use crate::parallel;
use crate::params::Constraints;

/// Units per task: enough to pay for a set of statistics of its own.
const GRAIN: usize = 16_384;

/// The parameters are those of the membership model, then those of the component.
pub struct Mixture<'a, C> {
    pub membership: Membership<'a>,
    pub component: &'a C,
    /// One per unit. A weight of 1 is one observation.
    pub weights: &'a [f64],
    pub(super) simplices: Vec<Range<usize>>,
    pub(super) lower: Vec<(usize, f64)>,
    pub(super) others: Constraints,
}

/// A block of units after the E-step. Lanes are padded with units of weight 0.
pub(super) struct Block {
    pub units: Range<usize>,
    pub weights: Lane,
    pub priors: Priors,
    /// `τ`, one lane per class.
    pub posterior: Vec<Lane>,
    pub logliks: Lane,
}

/// The sums of an E-step.
pub(super) struct Expectation<S> {
    pub loglik: f64,
    /// `Σᵢ wᵢ τᵢₖ`.
    pub sizes: Vec<f64>,
    /// In the membership parameters.
    pub gradient: Vec<f64>,
    /// For `Membership::completed`; empty unless it was asked for.
    pub information: Vec<Cell>,
    pub statistics: S,
}

impl<'a, C: Component> Mixture<'a, C> {
    pub fn new(membership: Membership<'a>, component: &'a C, weights: &'a [f64]) -> Self {
        let shift = membership.n_params();
        let simplices = component.simplices().iter().map(|run| run.start + shift..run.end + shift).collect();
        let lower = component.lower_bounds().iter().map(|&(param, bound)| (param + shift, bound)).collect();
        let others = component.constraints().substituted(|param| (param + shift, 1.0));
        Self { membership, component, weights, simplices, lower, others }
    }

    /// Free coordinates that suit `params`.
    pub fn chart(&self, params: &[f64]) -> Chart {
        Chart::around(params, &self.simplices).bounded(&self.lower, &self.others)
    }

    pub fn n_classes(&self) -> usize {
        self.membership.n_classes
    }

    pub fn n_params(&self) -> usize {
        self.membership.n_params() + self.component.n_params()
    }

    pub fn n_free(&self) -> usize {
        self.n_params() - self.simplices.len()
    }

    /// The parameters of the membership model and of the component.
    pub fn split<'p>(&self, params: &'p [f64]) -> (&'p [f64], &'p [f64]) {
        params.split_at(self.membership.n_params())
    }

    pub(super) fn prepare(&self, params: &[f64]) -> Feasible<C::Prepared> {
        self.component.prepare(self.split(params).1)
    }

    /// Computes the posterior of each block of `units`. Mark `visit` `#[inline(always)]` to vectorize it.
    #[inline(always)]
    pub(super) fn sweep(
        &self,
        params: &[f64],
        prepared: &C::Prepared,
        units: Range<usize>,
        mut visit: impl FnMut(&mut Block),
    ) {
        let logits = self.split(params).0;
        simd::dispatch(
            #[inline(always)]
            || {
                let (priors, posterior) = (self.membership.priors(logits), Vec::new());
                let mut block =
                    Block { units: 0..0, weights: Lane::ZERO, priors, posterior, logliks: Lane::ZERO };
                for units in parallel::blocks(units, BLOCK) {
                    self.membership.fill(logits, units.clone(), &mut block.priors);
                    block.posterior.clone_from(&block.priors.logs);
                    self.component.add_log_densities(prepared, units.clone(), &mut block.posterior);
                    block.logliks = simd::softmax(&mut block.posterior);
                    block.weights = Lane::padded(&self.weights[units.clone()]);
                    block.units = units;
                    visit(&mut block);
                }
            },
        );
    }

    pub(super) fn expect(
        &self,
        params: &[f64],
        with_information: bool,
    ) -> Feasible<Expectation<C::Statistics>> {
        let prepared = self.prepare(params)?;
        let task = |units| self.expect_units(params, &prepared, units, with_information);
        let merge = |mut total: Expectation<C::Statistics>, part: Expectation<C::Statistics>| {
            total.loglik += part.loglik;
            add_scaled(&mut total.sizes, 1.0, &part.sizes);
            add_scaled(&mut total.gradient, 1.0, &part.gradient);
            total.information.iter_mut().zip(&part.information).for_each(|(cell, other)| cell.add(other));
            self.component.merge(&mut total.statistics, part.statistics);
            total
        };
        let total = parallel::reduce(0..self.weights.len(), GRAIN, &task, &merge);
        if total.loglik.is_finite() { Ok(total) } else { Err(Infeasible::NotFinite) }
    }

    fn expect_units(
        &self,
        params: &[f64],
        prepared: &C::Prepared,
        units: Range<usize>,
        with_information: bool,
    ) -> Expectation<C::Statistics> {
        let (n_logits, n_terms) = (self.membership.n_params(), self.membership.n_terms());
        let mut total = Expectation {
            loglik: 0.0,
            sizes: vec![0.0; self.n_classes()],
            gradient: vec![0.0; n_logits],
            information: if with_information { self.membership.blocks() } else { Vec::new() },
            statistics: self.component.statistics(),
        };
        self.sweep(
            params,
            prepared,
            units,
            #[inline(always)]
            |Block { units, weights, priors, posterior, logliks }| {
                total.loglik += logliks.dot(weights);
                for (lane, size) in posterior.iter_mut().zip(&mut total.sizes) {
                    lane.update(|i, share| share * weights[i]);
                    *size += lane.sum();
                }
                self.component.accumulate(prepared, units.clone(), posterior, &mut total.statistics);
                for (class, gradient) in (1..).zip(total.gradient.chunks_mut(n_terms)) {
                    let (after, before) = (&posterior[class], &priors.shares[class]);
                    let residual = Lane::from_fn(|i| after[i] - weights[i] * before[i]);
                    for (slope, term) in gradient[priors.first..].iter_mut().zip(&priors.terms) {
                        *slope += residual.dot(term);
                    }
                }
                if with_information {
                    self.membership.add_information(priors, weights, &mut total.information);
                }
            },
        );
        total
    }

    /// `Σᵢ wᵢ πₖ(xᵢ)` for each class.
    pub fn class_totals(&self, params: &[f64]) -> Vec<f64> {
        let logits = self.split(params).0;
        let (mut totals, mut priors) = (vec![0.0; self.n_classes()], self.membership.priors(logits));
        simd::dispatch(
            #[inline(always)]
            || {
                for units in parallel::blocks(0..self.weights.len(), BLOCK) {
                    let weights = Lane::padded(&self.weights[units.clone()]);
                    self.membership.fill(logits, units, &mut priors);
                    for (total, shares) in totals.iter_mut().zip(&priors.shares) {
                        *total += shares.dot(&weights);
                    }
                }
            },
        );
        totals
    }

    /// The model's class proportions.
    pub fn class_sizes(&self, params: &[f64]) -> Vec<f64> {
        let totals = self.class_totals(params);
        let sum: f64 = totals.iter().sum();
        totals.iter().map(|total| total / sum).collect()
    }

    /// `τ`, units × classes.
    pub fn posterior(&self, params: &[f64]) -> Feasible<Matrix> {
        Ok(self.posterior_of(params, &self.prepare(params)?, 0..self.weights.len()))
    }

    /// `ln fₖ(yᵢ)`, units × classes.
    pub fn class_log_densities(&self, params: &[f64]) -> Feasible<Matrix> {
        let (prepared, mut all) =
            (self.prepare(params)?, Matrix::zeros(self.weights.len(), self.n_classes()));
        simd::dispatch(
            #[inline(always)]
            || {
                for units in parallel::blocks(0..self.weights.len(), BLOCK) {
                    let mut lanes = vec![Lane::ZERO; self.n_classes()];
                    self.component.add_log_densities(&prepared, units.clone(), &mut lanes);
                    for (class, lane) in lanes.iter().enumerate() {
                        all.col_mut(class)[units.clone()].copy_from_slice(&lane[..units.len()]);
                    }
                }
            },
        );
        Ok(all)
    }

    pub(super) fn posterior_of(&self, params: &[f64], prepared: &C::Prepared, units: Range<usize>) -> Matrix {
        let (first, mut posterior) = (units.start, Matrix::zeros(units.len(), self.n_classes()));
        self.sweep(params, prepared, units, |block| {
            for (class, lane) in block.posterior.iter().enumerate() {
                let count = block.units.len();
                posterior.col_mut(class)[block.units.start - first..][..count]
                    .copy_from_slice(&lane[..count]);
            }
        });
        posterior
    }

    /// The relative entropy `1 + Σᵢₖ wᵢ τᵢₖ ln τᵢₖ / (n ln K)`, and each unit's log-likelihood.
    pub fn classification(&self, params: &[f64]) -> Feasible<(f64, Vec<f64>)> {
        let (mut total, mut logliks) = (0.0, Vec::with_capacity(self.weights.len()));
        self.sweep(
            params,
            &self.prepare(params)?,
            0..self.weights.len(),
            #[inline(always)]
            |block| {
                logliks.extend_from_slice(&block.logliks[..block.units.len()]);
                for lane in &mut block.posterior {
                    lane.update(|_, share| share * simd::ln(share + 1e-300));
                    total += lane.dot(&block.weights);
                }
            },
        );
        Ok((1.0 + total / (self.weights.iter().sum::<f64>() * (self.n_classes() as f64).ln()), logliks))
    }

    /// See [`Component::arranged`].
    pub(super) fn arranged(&self, params: &[f64], like: Option<&[f64]>) -> Vec<f64> {
        let (logits, within) = self.split(params);
        [logits, &self.component.arranged(within, like.map(|like| self.split(like).1))].concat()
    }

    /// The parameters with class `order[k]` in place `k`.
    pub fn reordered(&self, params: &[f64], order: &[usize]) -> Vec<f64> {
        let (logits, within) = self.split(params);
        [self.membership.reordered(logits, order), self.component.reordered(within, order)].concat()
    }
}

impl<C: Component> EmStep for Mixture<'_, C> {
    fn step(&self, params: &[f64]) -> Feasible<(f64, Vec<f64>)> {
        let (logits, within) = self.split(params);
        let Expectation { loglik, sizes, gradient, information, statistics } =
            self.expect(params, !self.membership.is_constant())?;
        if sizes.iter().any(|&size| size < 1e-8) {
            return Err(Infeasible::EmptyClass);
        }
        let mut next = if self.membership.is_constant() {
            sizes[1..].iter().map(|size| (size / sizes[0]).ln()).collect()
        } else {
            self.membership.improve(logits, &gradient, self.membership.completed(&information))?
        };
        next.extend(self.component.maximize(within, statistics)?);
        Ok((loglik, next))
    }

    fn project(&self, params: &mut [f64], anchor: &[f64]) {
        self.others.clamp(params);
        for &(param, bound) in &self.lower {
            params[param] = params[param].max(bound + 0.05 * (anchor[param] - bound));
        }
        for simplex in &self.simplices {
            let shares = &mut params[simplex.clone()];
            shares
                .iter_mut()
                .zip(&anchor[simplex.clone()])
                .for_each(|(share, old)| *share = share.max(0.05 * old));
            let total: f64 = shares.iter().sum();
            shares.iter_mut().for_each(|share| *share /= total);
        }
    }
}
