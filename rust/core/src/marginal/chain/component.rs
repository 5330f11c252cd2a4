//! A chain as the one class of a mixture.

use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use rand::RngExt;

use super::part::Table;
use super::paths::{Paths, View};
use super::recursion::{Pass, Wanted};
use super::spares::Spares;
use crate::error::Feasible;
use crate::marginal::Component;
use crate::numeric::Matrix;
use crate::numeric::random::Stream;
use crate::numeric::simd::Lane;
use crate::parallel;

/// A state that is visited less often is empty.
const LEAST_VISITS: f64 = 0.5;
/// The most rows of a part whose scores are in memory at once.
const SCORE_ROWS: usize = 1024;

/// The forward recursion is most of an E-step. So that it runs once, the backward one follows it at
/// once, under the weights of the search. Any other weights need a pass of their own.
pub struct Prepared {
    table: Table,
    pass: Pass,
    spares: Spares,
}

impl Drop for Prepared {
    fn drop(&mut self) {
        self.spares.keep(take(&mut self.table.values).into_vec());
        self.spares.keep(take(&mut self.table.peaks));
        self.spares.keep(take(&mut self.pass.counts).into_vec());
    }
}

/// The weights of runs of units, by their first.
#[derive(Default)]
pub struct Weights {
    prepared: Option<Arc<Prepared>>,
    runs: Vec<(usize, Vec<f64>)>,
}

impl Paths<'_> {
    /// Calls `task` with the expected counts under these weights.
    fn with_counts<T>(&self, weights: Weights, task: impl FnOnce(&Matrix) -> T) -> T {
        let Some(prepared) = weights.prepared else {
            return task(&Matrix::zeros(self.parts[self.parts.len() - 1].slots.end, self.model.n_states));
        };
        let mut all = vec![0.0; self.units.len()];
        for (first, run) in weights.runs {
            crate::numeric::add_scaled(&mut all[first..first + run.len()], 1.0, &run);
        }
        if self.weights.as_ref() == Some(&all) {
            task(&prepared.pass.counts)
        } else {
            task(&self.pass(&prepared.table, Wanted::Counts(&all)).counts)
        }
    }

    /// Some of the units, seen in another way.
    pub(super) fn viewed(&self, units: Range<usize>, view: View) -> Self {
        Paths::new(self.model, self.data, self.units[units].to_vec(), None, view)
    }

    pub(super) fn run(&self, params: &[f64], wanted: Wanted) -> Feasible<Pass> {
        Ok(self.pass(&self.table(params, self.parts.len())?, wanted))
    }

    /// `wᵢ ∂ℓᵢ` for some units, one row each: the scores of the parts' rows under their expected counts.
    pub(super) fn unit_scores(
        &self,
        params: &[f64],
        units: Range<usize>,
        weights: &[f64],
        view: View,
    ) -> Matrix {
        let mut total = Matrix::zeros(units.len(), params.len());
        if units.is_empty() {
            return total;
        }
        let paths = self.viewed(units, View { is_separate: true, ..view });
        let counts = paths.run(params, Wanted::Counts(weights)).expect("the point has been evaluated").counts;
        for part in &paths.parts {
            let size = part.items().n_classes();
            for rows in parallel::blocks(0..part.n_rows(), SCORE_ROWS) {
                let weights =
                    Matrix::from_fn(rows.len(), size, |i, k| counts[(part.slots.start + rows.start + i, k)]);
                let scores = part.items().scores(part.own(params), rows.clone(), &weights);
                let copies = part.n_rows() / part.owners.len();
                let owners = Vec::from_iter(rows.map(|row| part.owners[row / copies] as usize));
                for (j, param) in part.params.clone().enumerate() {
                    let total = total.col_mut(param);
                    owners.iter().zip(scores.col(j)).for_each(|(&owner, score)| total[owner] += score);
                }
            }
        }
        total
    }
}

impl Component for Paths<'_> {
    type Prepared = Arc<Prepared>;
    type Statistics = Weights;

    fn n_classes(&self) -> usize {
        1
    }

    fn n_params(&self) -> usize {
        self.parts[self.parts.len() - 1].params.end
    }

    fn simplices(&self) -> Vec<Range<usize>> {
        let runs = self.parts.iter().flat_map(|part| {
            let shift = part.params.start;
            part.items().simplices().into_iter().map(move |run| run.start + shift..run.end + shift)
        });
        runs.collect()
    }

    fn lower_bounds(&self) -> Vec<(usize, f64)> {
        let bounds = self.parts.iter().flat_map(|part| {
            part.items().lower_bounds().into_iter().map(|(param, bound)| (param + part.params.start, bound))
        });
        bounds.collect()
    }

    fn is_exchangeable(&self) -> bool {
        false
    }

    fn has_curvature(&self) -> bool {
        false
    }

    fn is_degenerate(&self, params: &[f64], _: &[f64]) -> bool {
        let (weights, size) = (self.unit_weights(), self.model.n_states);
        let Ok(Pass { counts, .. }) = self.run(params, Wanted::Counts(&weights)) else { return true };
        self.split_parts().1.iter().any(|part| {
            let visits = |state: usize| counts.col(state)[part.slots.clone()].iter().sum::<f64>();
            let visits = Vec::from_iter((0..size).map(visits));
            visits.iter().any(|&count| count < LEAST_VISITS)
                || part.items().is_degenerate(part.own(params), &visits)
        })
    }

    /// States start equally likely, and more or less apt to last. Every wave starts with the same items.
    fn start(&self, stream: &mut Stream) -> Vec<f64> {
        let ((movers, sets), size) = (self.split_parts(), self.model.n_states);
        let (mut params, stay) = (vec![0.0; self.n_params()], stream.random_range(0.0..0.8));
        params[..size].fill(1.0 / size as f64);
        for part in &movers[1..] {
            for (entry, share) in params[part.params.start..][..size * size].iter_mut().enumerate() {
                *share = (1.0 - stay) / size as f64 + stay * f64::from(entry % (size + 1) == 0);
            }
        }
        let mut items = sets[0].items().start(stream);
        // Loadings of 0 are a saddle point.
        self.model.loadings.iter().for_each(|&param| items[param] = stream.random_range(-0.2..0.8));
        sets.iter().for_each(|part| params[part.params.clone()].copy_from_slice(&items));
        params
    }

    fn prepare(&self, params: &[f64]) -> Feasible<Arc<Prepared>> {
        let table = self.table(params, self.parts.len())?;
        let pass = self.pass(&table, self.weights.as_deref().map_or(Wanted::Logliks, Wanted::Counts));
        Ok(Arc::new(Prepared { table, pass, spares: self.spares.clone() }))
    }

    fn add_log_densities(&self, prepared: &Arc<Prepared>, units: Range<usize>, densities: &mut [Lane]) {
        densities[0].add(&Lane::padded(&prepared.pass.logliks[units]));
    }

    fn statistics(&self) -> Weights {
        Weights::default()
    }

    fn accumulate(
        &self,
        prepared: &Arc<Prepared>,
        units: Range<usize>,
        weights: &[Lane],
        total: &mut Weights,
    ) {
        total.prepared.get_or_insert_with(|| Arc::clone(prepared));
        total.runs.push((units.start, weights[0][..units.len()].to_vec()));
    }

    fn merge(&self, total: &mut Weights, part: Weights) {
        total.prepared = total.prepared.take().or(part.prepared);
        total.runs.extend(part.runs);
    }

    fn maximize(&self, params: &[f64], weights: Weights) -> Feasible<Vec<f64>> {
        self.with_counts(weights, |counts| {
            let steps = self
                .parts
                .iter()
                .map(|part| part.items().maximize(part.own(params), part.statistics(params, counts)?));
            Ok(steps.collect::<Feasible<Vec<_>>>()?.concat())
        })
    }

    fn gradient(&self, params: &[f64], weights: Weights) -> Vec<f64> {
        self.with_counts(weights, |counts| {
            let slopes = self.parts.iter().flat_map(|part| {
                let statistics = part.statistics(params, counts).expect("the point has been evaluated");
                part.items().gradient(part.own(params), statistics)
            });
            slopes.collect()
        })
    }

    fn scores(&self, params: &[f64], units: Range<usize>, weights: &Matrix) -> Matrix {
        self.unit_scores(params, units, weights.col(0), View::default())
    }

    fn add_curvature(&self, _: &[f64], _: Range<usize>, _: &Matrix, _: &mut Matrix) {
        unreachable!("the information of a chain comes from differences of its gradient")
    }

    /// The order of the one class changes nothing. A longer one is that of the states.
    fn reordered(&self, params: &[f64], order: &[usize]) -> Vec<f64> {
        if order.len() == 1 { params.to_vec() } else { self.relabelled(params, &[order.to_vec()]) }
    }

    fn states(&self, params: &[f64]) -> Option<Matrix> {
        let (smoothed, size) = (self.run(params, Wanted::Smoothed).ok()?.smoothed, self.model.n_states);
        let repeated = |(unit, weight): (usize, f64)| self.steps(unit).map(move |_| weight);
        let weights = Vec::from_iter(self.unit_weights().into_iter().enumerate().flat_map(repeated));
        Some(Matrix::from_fn(weights.len(), size, |step, state| {
            weights[step] * smoothed[step * size + state]
        }))
    }

    fn arranged(&self, params: &[f64], like: Option<&[f64]>) -> Vec<f64> {
        self.in_order(params, like)
    }
}
