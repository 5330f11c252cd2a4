//! One of the equivalent modes for every draw: the signs of factors, and the labels of classes.

use std::collections::BTreeSet;

use rand::seq::SliceRandom;
use serde::Deserialize;

use super::Posterior;
use crate::error::Result;
use crate::numeric::matching;
use crate::numeric::{Matrix, random};
use crate::parallel;

/// Stephens's algorithm has nearly always ended after two passes.
const MOST_PASSES: usize = 10;
/// The draws, and the orders of the classes, at which the other modes are weighed.
const N_MIRRORED: usize = 200;
const MOST_ORDERS: f64 = 24.0;

/// A factor's reflection.
#[derive(Debug, Clone, Deserialize)]
pub struct Reflection {
    /// The values that change their sign.
    pub values: Vec<usize>,
    /// Its loadings, with weights whose sum of products with them is kept positive.
    pub pivot: Vec<(usize, f64)>,
}

/// The changes that leave both the likelihood and the prior as they are.
pub struct Alignment<'a> {
    posterior: &'a Posterior<'a>,
    reflections: Vec<&'a Reflection>,
    /// Rows × classes: the logarithms of the mean memberships, if the classes are exchangeable.
    reference: Option<Matrix>,
    /// Whether the prior gives the orders of those classes unequal masses.
    is_uneven: bool,
}

fn logs(totals: &Matrix) -> Matrix {
    Matrix::from_fn(totals.rows(), totals.cols(), |i, k| (totals[(i, k)] + 1e-300).ln())
}

impl<'a> Alignment<'a> {
    /// The symmetries are tried at `params`, which should be nowhere special, such as a draw.
    /// With `relabels`, classes that the likelihood does not tell apart are aligned whatever the prior.
    pub fn new(
        posterior: &'a Posterior<'a>,
        reflections: &'a [Reflection],
        params: &[f64],
        relabels: bool,
    ) -> Self {
        let (target, values) = (posterior.target, posterior.values(params));
        let heights = |values: &[f64]| posterior.prior.coordinates(values).map(|at| posterior.heights(&at));
        let is_symmetry = |moved: &[f64], any_prior: bool| match (heights(&values), heights(moved)) {
            (Ok(own), Ok(other)) => {
                (own[0] - other[0]).abs() < 0.05 && (any_prior || (own[1] - other[1]).abs() < 1e-6)
            }
            _ => false,
        };
        let reflections =
            reflections.iter().filter(|one| is_symmetry(&reflected(one, values.clone()), false));
        let is_exchangeable = |shares: &Matrix, any_prior: bool| {
            let exchanged = |k: usize| {
                let mut order = Vec::from_iter(0..shares.cols());
                order.swap(0, k);
                posterior.values(&target.reordered(params, &order))
            };
            shares.cols() > 1 && (1..shares.cols()).all(|k| is_symmetry(&exchanged(k), any_prior))
        };
        let shares = target.memberships(params).filter(|shares| is_exchangeable(shares, relabels));
        let is_uneven = shares.as_ref().is_some_and(|shares| !is_exchangeable(shares, false));
        Self {
            posterior,
            reflections: reflections.collect(),
            reference: shares.as_ref().map(logs),
            is_uneven,
        }
    }

    /// The logarithm of the mass of all modes over that of the one where the `draws` are.
    pub fn log_modes(&self, candidates: &[Reflection], draws: &[Vec<f64>]) -> f64 {
        let some =
            Vec::from_iter(draws.iter().step_by(draws.len().div_ceil(N_MIRRORED)).map(|draw| &draw[..]));
        let (posterior, target) = (self.posterior, self.posterior.target);
        let height = |values: &[f64]| {
            posterior
                .prior
                .coordinates(values)
                .map_or(f64::NEG_INFINITY, |at| posterior.heights(&at).iter().sum())
        };
        // A mode that only the prior tells apart, and that no chain visits, has the mass that the prior gives it.
        let mass = |moved: &dyn Fn(&[f64]) -> Vec<f64>| {
            let ratio = |draw: &&[f64]| (height(&moved(draw)) - height(&posterior.values(draw))).exp();
            some.iter().map(ratio).sum::<f64>() / some.len() as f64
        };
        let mut log = self.log_equal_modes();
        for one in
            candidates.iter().filter(|one| !self.reflections.iter().any(|own| own.values == one.values))
        {
            let n_reversed = draws.iter().filter(|draw| is_reversed(one, &posterior.values(draw))).count();
            if n_reversed % draws.len() == 0 {
                log += mass(&|draw| reflected(one, posterior.values(draw))).ln_1p();
            }
        }
        let is_weighed = self.reference.is_none() || self.is_uneven;
        if let (true, Some(shares)) = (is_weighed, target.memberships(&draws[0])) {
            let reference = Some(logs(&shares));
            let first = Self { posterior, reflections: Vec::new(), reference, is_uneven: false };
            if self.is_uneven || some.iter().all(|draw| first.holds(draw)) {
                // Orders are sampled where there are too many.
                let (count, mut stream) =
                    ((1..=shares.cols()).map(|k| k as f64).product::<f64>(), random::stream(0, 0));
                let mut orders = BTreeSet::new();
                while (orders.len() as f64) < count.min(MOST_ORDERS) {
                    let mut order = Vec::from_iter(0..shares.cols());
                    order.shuffle(&mut stream);
                    orders.insert(order);
                }
                let others = Vec::from_iter(orders.iter().filter(|order| !order.is_sorted()));
                let total: f64 = others
                    .iter()
                    .map(|order| mass(&|draw| posterior.values(&target.reordered(draw, order))))
                    .sum();
                log += (total * (count - 1.0) / others.len().max(1) as f64).ln_1p();
            }
        }
        log
    }

    fn log_equal_modes(&self) -> f64 {
        let n_classes = self.reference.as_ref().filter(|_| !self.is_uneven).map_or(1, Matrix::cols);
        self.reflections.len() as f64 * 2.0_f64.ln() + libm::lgamma(n_classes as f64 + 1.0)
    }

    /// Whether the parameters are in the chosen mode already.
    pub fn holds(&self, params: &[f64]) -> bool {
        let values = self.posterior.values(params);
        self.order(params).is_none_or(|(order, _)| order.is_sorted())
            && !self.reflections.iter().any(|one| is_reversed(one, &values))
    }

    /// The order of the classes whose memberships diverge least from the reference, and those memberships.
    fn order(&self, params: &[f64]) -> Option<(Vec<usize>, Matrix)> {
        let (reference, shares) = (self.reference.as_ref()?, self.posterior.target.memberships(params)?);
        let order = matching(&reference.t_dot(&shares));
        let ordered = shares.select(&Vec::from_iter(0..shares.rows()), &order);
        Some((order, ordered))
    }

    /// Relabels by Stephens's (2000) method, with the largest class first, and then reflects.
    pub fn apply(&mut self, draws: &mut [Vec<f64>]) -> Result<()> {
        let (posterior, mut orders) = (self.posterior, Vec::new());
        for _ in 0..self.reference.as_ref().map_or(0, |_| MOST_PASSES) {
            posterior.control.check()?;
            let one = |draw: std::ops::Range<usize>| {
                let found = posterior.control.check().ok().and_then(|()| self.order(&draws[draw.start]));
                found.map(|(order, shares)| (vec![order], shares))
            };
            let merge = |a: Option<(Vec<Vec<usize>>, Matrix)>, b: Option<(Vec<Vec<usize>>, Matrix)>| {
                a.zip(b).map(|(a, b)| ([a.0, b.0].concat(), a.1.plus(1.0, &b.1)))
            };
            let Some((mut found, totals)) = parallel::reduce(0..draws.len(), 1, &one, &merge) else { break };
            let mut by_size = Vec::from_iter(0..totals.cols());
            let size = |k: &usize| totals.col(*k).iter().sum::<f64>();
            by_size.sort_by(|a, b| size(b).total_cmp(&size(a)));
            self.reference = Some(logs(&totals.select(&Vec::from_iter(0..totals.rows()), &by_size)));
            found.iter_mut().for_each(|order| *order = by_size.iter().map(|&k| order[k]).collect());
            // If no draw was relabelled against the others, another pass would change nothing.
            let is_done = found == orders || found.iter().all(|order| *order == found[0]);
            orders = found;
            if is_done {
                break;
            }
        }
        for (draw, order) in draws.iter_mut().zip(&orders).filter(|(_, order)| !order.is_sorted()) {
            *draw = posterior.target.reordered(draw, order);
        }
        for (draw, one) in
            (0..draws.len()).flat_map(|draw| self.reflections.iter().map(move |one| (draw, one)))
        {
            let values = posterior.values(&draws[draw]);
            if is_reversed(one, &values) {
                draws[draw] = posterior.params(&reflected(one, values))?;
            }
        }
        posterior.control.check()
    }
}

fn is_reversed(reflection: &Reflection, values: &[f64]) -> bool {
    reflection.pivot.iter().map(|&(j, weight)| weight * values[j]).sum::<f64>() < 0.0
}

fn reflected(reflection: &Reflection, mut values: Vec<f64>) -> Vec<f64> {
    reflection.values.iter().for_each(|&j| values[j] = -values[j]);
    values
}
