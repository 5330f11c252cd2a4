//! Any [`Likelihood`] with independent units as the model within the classes.
//!
//! Quadrature is settled in two stages. The search runs on the rule that `bind` chose. The fit is
//! then continued with each class's rule settled at its coordinates, which become part of the model.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::placed::Within;
use super::places::Local;
use crate::control::Control;
use crate::error::{Feasible, Infeasible, Result};
use crate::likelihood::Likelihood;
use crate::numeric::Matrix;
use crate::numeric::simd::{Cell, Lane};
use crate::params::transform::{lower, triangle};

/// A rule that is still changing after this many rounds is used as it is.
const MOST_ROUNDS: usize = 6;

/// Every unit's log density and scores at one class's coordinates.
pub struct Pass {
    own: Vec<f64>,
    logs: Vec<f64>,
    scores: Matrix,
}

pub struct Composed<'a> {
    /// One for all classes, or once they are settled, one for each. Empty if the data were refused.
    likelihoods: Vec<Box<dyn Likelihood + 'a>>,
    /// The number of a class's coordinates.
    size: usize,
    /// As in `Outline`.
    spreads: Vec<Vec<usize>>,
    /// For each class, its latest passes. The driver asks for scores a block of units at a time.
    recent: Vec<Mutex<VecDeque<Arc<Pass>>>>,
}

impl<'a> Composed<'a> {
    /// `bind` gives the likelihood of all units without weights. `settled` has the coordinates of
    /// every class, or of none.
    pub fn new(
        bind: &dyn Fn() -> Result<Box<dyn Likelihood + 'a>>,
        settled: &[Vec<f64>],
        (n_classes, size): (usize, usize),
        spreads: Vec<Vec<usize>>,
    ) -> Self {
        let at = |own: &Vec<f64>| {
            let mut likelihood = bind()?;
            for _ in 0..MOST_ROUNDS {
                if !likelihood.settle(own, &Control::default())? {
                    break;
                }
            }
            Ok(likelihood)
        };
        let likelihoods =
            if settled.is_empty() { bind().map(|one| vec![one]) } else { settled.iter().map(at).collect() };
        let recent = (0..n_classes).map(|_| Mutex::default()).collect();
        Self { likelihoods: likelihoods.unwrap_or_default(), size, spreads, recent }
    }

    fn evaluated(&self, class: usize, own: &[f64]) -> Feasible<Pass> {
        let likelihood =
            self.likelihoods.get(class).or(self.likelihoods.first()).ok_or(Infeasible::NotFinite)?;
        let (logs, scores) = likelihood.per_unit(own)?;
        let is_finite = scores.is_finite() && logs.iter().all(|log| log.is_finite());
        if is_finite { Ok(Pass { own: own.to_vec(), logs, scores }) } else { Err(Infeasible::NotFinite) }
    }

    fn pass(&self, class: usize, own: &[f64]) -> Feasible<Arc<Pass>> {
        let recent = || self.recent[class].lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        if let Some(pass) = recent().iter().find(|pass| pass.own == own) {
            return Ok(Arc::clone(pass));
        }
        let pass = Arc::new(self.evaluated(class, own)?);
        let threads = rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads());
        let mut recent = recent();
        recent.push_front(Arc::clone(&pass));
        recent.truncate(2 * threads);
        Ok(pass)
    }
}

/// Adds the weighted `scores`, and then the lower triangle of their products.
#[inline(always)]
pub fn add_outer(scores: &[Lane], weights: &Lane, cells: &mut [Cell]) {
    let (gradient, mut products) = cells.split_at_mut(scores.len());
    for (j, score) in scores.iter().enumerate() {
        let weighted = Lane::from_fn(|i| weights[i] * score[i]);
        gradient[j].add_lane(&weighted);
        let column = products.split_off_mut(..scores.len() - j).unwrap_or_default();
        for (cell, other) in column.iter_mut().zip(&scores[j..]) {
            cell.add_products(&weighted, other);
        }
    }
}

/// Room for [`add_outer`].
pub fn outer_cells(size: usize) -> Vec<Cell> {
    vec![Cell::ZERO; size + triangle(size).count()]
}

/// What [`add_outer`] has summed: the gradient, and the first-order information.
pub fn outer_totals(cells: &[Cell], size: usize) -> Local {
    let totals = Vec::from_iter(cells.iter().map(|cell| cell.iter().sum::<f64>()));
    Local { gradient: totals[..size].to_vec(), information: lower(size, &totals[size..]).mirrored() }
}

impl Within for Composed<'_> {
    type Prepared = Vec<Arc<Pass>>;
    type Sums = Vec<Cell>;

    fn prepare(&self, classes: Vec<Vec<f64>>) -> Feasible<Self::Prepared> {
        classes.iter().enumerate().map(|(class, own)| self.pass(class, own)).collect()
    }

    #[inline(always)]
    fn add_log_densities(&self, passes: &Self::Prepared, units: Range<usize>, densities: &mut [Lane]) {
        for (pass, lane) in passes.iter().zip(densities) {
            lane.add(&Lane::padded(&pass.logs[units.clone()]));
        }
    }

    fn sums(&self) -> Vec<Cell> {
        outer_cells(self.size)
    }

    #[inline(always)]
    fn accumulate(
        &self,
        passes: &Self::Prepared,
        units: Range<usize>,
        weights: &[Lane],
        sums: &mut [Vec<Cell>],
    ) {
        for ((pass, weights), cells) in passes.iter().zip(weights).zip(sums) {
            let scores =
                Vec::from_iter((0..self.size).map(|j| Lane::padded(&pass.scores.col(j)[units.clone()])));
            add_outer(&scores, weights, cells);
        }
    }

    fn merge(&self, total: &mut Vec<Cell>, part: Vec<Cell>) {
        total.iter_mut().zip(&part).for_each(|(total, part)| total.add(part));
    }

    /// Scores vanish with a column of a Cholesky factor, so the bend along it is added.
    fn local(&self, own: &[f64], cells: Vec<Cell>) -> Local {
        let mut local = outer_totals(&cells, self.size);
        for column in &self.spreads {
            let along = |values: &[f64]| column.iter().map(|&j| values[j] * own[j]).sum::<f64>();
            let bend = along(&local.gradient).abs() / along(own).max(1e-300);
            column.iter().for_each(|&j| local.information[(j, j)] += bend);
        }
        local
    }

    fn scores(&self, class: usize, own: &[f64], units: Range<usize>) -> Feasible<Matrix> {
        Ok(Matrix::from_view(self.pass(class, own)?.scores.view().subrows(units.start, units.len())))
    }

    fn gradient(
        &self,
        class: usize,
        own: &[f64],
        units: Range<usize>,
        weights: &[f64],
    ) -> Feasible<Vec<f64>> {
        let scores = self.evaluated(class, own)?.scores;
        Ok((0..self.size).map(|j| crate::numeric::dot(&scores.col(j)[units.clone()], weights)).collect())
    }
}
