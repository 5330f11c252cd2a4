//! The recursions for categorical items under a random intercept, where many series begin alike.
//!
//! In sorted order the series are the leaves of a tree. The prediction `pₜ` of the state and the node is
//! made once for all series that agree before step `t`, and their derivatives in it are passed back together:
//!
//! ```text
//! pₜ₊₁ = Aᵀ(pₜ ∘ eₜ)      f = Σ p_T ∘ e_T      p̄_T = Σ w e_T / f      p̄ₜ = Σ eₜ ∘ A p̄ₜ₊₁
//! ```
//!
//! An entry's expected count is the entry times the derivative in it. No step is rescaled, so a pass in
//! which some `f` is tiny is left to the scaled recursions.

use super::part::Table;
use super::paths::{BLANK, Paths};
use super::recursion::{LANES, Pass};
use super::tile::fold;
use crate::numeric::Matrix;
use crate::numeric::simd::{self, Vector};

/// Above this, a term that underflows is negligible even for a probability at its bound.
const LEAST_DENSITY: f64 = 1e-60;
/// With more, as under a continuous covariate, the series share too little.
const MOST_MOVES: usize = 256;

type Nodes = Vector<LANES>;

/// The units in sorted order, each with the number of predictions that it shares with the one before.
pub(super) struct Tree(Vec<(usize, usize)>);

impl Tree {
    /// `None` where the scaled recursions serve better.
    pub fn of(paths: &Paths) -> Option<Self> {
        let (model, view) = (paths.model, &paths.view);
        let n_waves =
            model.n_waves.filter(|_| model.n_nodes.is_multiple_of(LANES) && model.n_numeric == 0)?;
        if view.is_separate || view.through.is_some() || paths.first_answer() > model.n_nodes + MOST_MOVES {
            return None;
        }
        let key = |unit: usize| paths.steps(unit).flat_map(|step| [paths.moves[step], paths.answers[step]]);
        let mut order = Vec::from_iter(0..paths.units.len());
        order.sort_by(|&a, &b| key(a).cmp(key(b)));
        let shared = |a, b| key(a).zip(key(b)).take_while(|(a, b)| a == b).count().div_ceil(2).min(n_waves);
        let counts = std::iter::once(0).chain(order.windows(2).map(|pair| shared(pair[0], pair[1])));
        Some(Self(order.iter().copied().zip(counts).collect()))
    }

    /// The log-likelihoods, and with `weights` the counts. `None` if a density is too small.
    pub fn pass(&self, paths: &Paths, table: &Table, weights: Option<&[f64]>) -> Option<Pass> {
        simd::dispatch(
            #[inline(always)]
            || {
                let (mut walk, n_waves) = (Walk::new(paths, table), paths.model.n_waves?);
                let (mut logliks, mut densities) = (vec![0.0; self.0.len()], vec![1.0; self.0.len()]);
                for (place, &(unit, shared)) in self.0.iter().enumerate() {
                    let first = paths.bounds[unit];
                    for step in shared..n_waves {
                        walk.predict(first, step);
                    }
                    densities[unit] = walk.finish(first, n_waves - 1, weights.map(|all| all[unit]))?;
                    for step in first..first + n_waves {
                        logliks[unit] += walk.peaks[walk.pattern(step)];
                    }
                    let kept = self.0.get(place + 1).map_or(0, |next| next.1);
                    for step in (kept..if weights.is_some() { n_waves } else { 0 }).rev() {
                        walk.pass_back(first, step);
                    }
                }
                for unit in 0..logliks.len() {
                    logliks[unit] += simd::ln(densities[unit]);
                }
                let counts = if weights.is_some() { walk.counts() } else { Matrix::default() };
                Some(Pass { logliks, counts, smoothed: Vec::new() })
            },
        )
    }
}

/// A *run* has `width` entries: rounds of nodes × states.
struct Walk<'a> {
    paths: &'a Paths<'a>,
    table: &'a Table,
    size: usize,
    width: usize,
    first_answer: usize,
    /// For each pattern of answers, after the blank one: a run of `e`, the log of the factor that was
    /// taken out of it, and a run of derivatives.
    densities: Vec<Nodes>,
    peaks: Vec<f64>,
    density_slopes: Vec<Nodes>,
    /// For each step, a run of `pₜ`, of `p̄ₜ`, and of what `pₜ` was made from.
    predictions: Vec<Nodes>,
    slopes: Vec<Nodes>,
    origins: Vec<Nodes>,
    /// Slots of moves × origins: the derivatives.
    flows: Vec<Nodes>,
}

#[inline(always)]
fn nodes(values: &[f64], first: usize) -> Nodes {
    Vector(*values[first..].first_chunk().expect("there is a slot for each node"))
}

#[inline(always)]
fn add_product(total: &mut Nodes, left: Nodes, right: Nodes) {
    total.update(|i, total| total + left[i] * right[i]);
}

#[allow(clippy::needless_range_loop)]
impl<'a> Walk<'a> {
    #[inline(always)]
    fn new(paths: &'a Paths<'a>, table: &'a Table) -> Self {
        let (size, n_nodes, first_answer) = (paths.model.n_states, paths.model.n_nodes, paths.first_answer());
        let (width, n_patterns) = (size * n_nodes / LANES, 1 + (table.peaks.len() - first_answer) / n_nodes);
        let (mut densities, mut peaks) = (Vec::with_capacity(n_patterns * width), vec![0.0; n_patterns]);
        densities.resize(width, Vector([1.0; LANES]));
        for pattern in 1..n_patterns {
            let first = first_answer + (pattern - 1) * n_nodes;
            let peak = table.peaks[first..first + n_nodes].iter().copied().fold(f64::MIN, f64::max);
            for round in 0..n_nodes / LANES {
                let mut factors = nodes(&table.peaks, first + round * LANES);
                for i in 0..LANES {
                    factors[i] = simd::exp(factors[i] - peak);
                }
                for state in 0..size {
                    let values = nodes(table.values.col(state), first + round * LANES);
                    densities.push(Nodes::from_fn(|i| values[i] * factors[i]));
                }
            }
            peaks[pattern] = peak;
        }
        let runs = |count: usize| vec![Nodes::ZERO; count * width];
        let n_waves = paths.model.n_waves.unwrap_or(1);
        let mut origins = runs(n_waves);
        for round in 0..n_nodes / LANES {
            origins[round * size] = nodes(&paths.rule.weights, round * LANES);
        }
        let (density_slopes, predictions, slopes) = (runs(n_patterns), runs(n_waves), runs(n_waves));
        let flows = vec![Nodes::ZERO; first_answer * size];
        Self {
            paths,
            table,
            size,
            width,
            first_answer,
            densities,
            peaks,
            density_slopes,
            predictions,
            slopes,
            origins,
            flows,
        }
    }

    /// `step` is among those of all series.
    #[inline(always)]
    fn pattern(&self, step: usize) -> usize {
        let slot = self.paths.answers[step];
        if slot == BLANK {
            0
        } else {
            1 + ((slot - self.first_answer as u32) / self.paths.model.n_nodes as u32) as usize
        }
    }

    /// `pₜ` for the series that begins at `first`. It enters its first state from state 0.
    #[inline(always)]
    fn predict(&mut self, first: usize, step: usize) {
        let (size, at, slot) = (self.size, step * self.width, self.paths.moves[first + step] as usize);
        if step > 0 {
            let answers = self.pattern(first + step - 1) * self.width;
            for j in 0..self.width {
                let (before, density) = (self.predictions[at - self.width + j], self.densities[answers + j]);
                self.origins[at + j] = Nodes::from_fn(|i| before[i] * density[i]);
            }
        }
        for round in 0..self.width / size {
            let at = at + round * size;
            for to in 0..size {
                let mut total = Nodes::ZERO;
                for from in 0..if step == 0 { 1 } else { size } {
                    let chance = self.table.values[(slot + to, from)];
                    add_product(&mut total, self.origins[at + from], Vector([chance; LANES]));
                }
                (self.predictions[at + to], self.slopes[at + to]) = (total, Nodes::ZERO);
            }
        }
    }

    /// Returns `f`, and adds the derivatives of `weight · ln f` at the last step.
    #[inline(always)]
    fn finish(&mut self, first: usize, step: usize, weight: Option<f64>) -> Option<f64> {
        let (width, answers) = (self.width, self.pattern(first + step) * self.width);
        let (predictions, densities) =
            (&self.predictions[step * width..][..width], &self.densities[answers..][..width]);
        let mut totals = Nodes::ZERO;
        for j in 0..width {
            add_product(&mut totals, predictions[j], densities[j]);
        }
        let total = fold(totals.0, |a, b| a + b);
        if let Some(weight) = weight {
            let (slopes, density_slopes) =
                (&mut self.slopes[step * width..][..width], &mut self.density_slopes[answers..][..width]);
            let factor = Vector([weight / total; LANES]);
            for j in 0..width {
                add_product(&mut slopes[j], factor, densities[j]);
                add_product(&mut density_slopes[j], factor, predictions[j]);
            }
        }
        (total > LEAST_DENSITY).then_some(total)
    }

    /// Hands `p̄ₜ`, which is complete, to the moves and the step before.
    #[inline(always)]
    fn pass_back(&mut self, first: usize, step: usize) {
        let (size, width, slot) = (self.size, self.width, self.paths.moves[first + step] as usize);
        let answers = self.pattern(first + step.saturating_sub(1)) * width;
        for round in 0..width / size {
            let at = step * width + round * size;
            for from in 0..if step == 0 { 1 } else { size } {
                let (origin, mut total) = (self.origins[at + from], Nodes::ZERO);
                for to in 0..size {
                    let (slope, chance) = (self.slopes[at + to], self.table.values[(slot + to, from)]);
                    add_product(&mut self.flows[(slot + to) * size + from], origin, slope);
                    add_product(&mut total, slope, Vector([chance; LANES]));
                }
                if step > 0 {
                    let (before, answer) = (at - width + from, answers + round * size + from);
                    add_product(&mut self.slopes[before], total, self.densities[answer]);
                    add_product(&mut self.density_slopes[answer], total, self.predictions[before]);
                }
            }
        }
    }

    #[inline(always)]
    fn counts(&self) -> Matrix {
        let (size, mut counts) = (self.size, Matrix::zeros(self.table.peaks.len(), self.size));
        for state in 0..size {
            let (moves, answers) = counts.col_mut(state).split_at_mut(self.first_answer);
            for slot in self.paths.model.n_nodes..self.first_answer {
                let flow = fold(self.flows[slot * size + state].0, |a, b| a + b);
                moves[slot] = flow * self.table.values[(slot, state)];
            }
            for (round, counts) in answers.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                let at = self.width + round * size + state;
                let (density, slope) = (self.densities[at], self.density_slopes[at]);
                *counts = Nodes::from_fn(|i| density[i] * slope[i]).0;
            }
        }
        counts
    }
}
