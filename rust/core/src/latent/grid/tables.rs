//! The prior and the items on the grid, and the derivatives that follow from expected counts.

use std::ops::Range;

use super::nodes::{Nodes, Prior};
use super::plan::{Block, Plan};
use super::sweep::Counts;
use crate::error::{Feasible, Infeasible};
use crate::latent::Values;
use crate::latent::item::{Scratch, Strip, Terms};
use crate::latent::normal::Margin;
use crate::latent::sums::{Sums, Want};
use crate::numeric::Matrix;
use crate::numeric::distributions::LN_2PI;
use crate::numeric::simd::{self, BLOCK, Lane};
use crate::parallel;

type Visitor<'a> = dyn FnMut(usize, usize, Range<usize>, Strip, &Terms) + 'a;

/// A block's *sites* are the nodes at which its items differ: the primary ones, the specific ones, or
/// the primary ones for each specific one in turn.
pub struct Tables<'a> {
    pub plan: &'a Plan,
    pub values: &'a Values<'a>,
    pub nodes: &'a Nodes,
    pub prior: Prior,
    pub margin: Margin<'a>,
    /// `ln π(g)`.
    pub log_prior: Vec<f64>,
    /// For each block, `T(s | g)`: a row for each `s`.
    pub transitions: Vec<Vec<f64>>,
    /// For each item, a row of sites for each level.
    pub logs: Vec<Vec<f64>>,
}

impl<'a> Tables<'a> {
    pub fn new(plan: &'a Plan, values: &'a Values<'a>, nodes: &'a Nodes) -> Feasible<Self> {
        let (prior, margin) = (Prior::new(plan, values)?, Margin::new(&values.system, &plan.variables)?);
        let (log_prior, transitions, logs) = (Vec::new(), Vec::new(), vec![Vec::new(); values.curves.len()]);
        let mut tables = Self { plan, values, nodes, prior, margin, log_prior, transitions, logs };
        tables.log_prior = tables.primary_prior();
        tables.transitions = plan
            .blocks
            .iter()
            .map(|block| block.specific.map_or(Vec::new(), |axis| tables.transition(axis)))
            .collect();
        // A grid that no longer covers the prior, or no longer resolves it, could make the sum anything.
        let mut masses = Vec::from_iter(tables.log_prior.iter().map(|log| log.exp()));
        for transition in tables.transitions.iter().filter(|transition| !transition.is_empty()) {
            let size = masses.len();
            masses
                .iter_mut()
                .enumerate()
                .for_each(|(node, mass)| *mass *= transition[node..].iter().step_by(size).sum::<f64>());
        }
        if !(0.99..1.01).contains(&masses.iter().sum::<f64>()) {
            return Err(Infeasible::NotFinite);
        }
        let mut logs = std::mem::take(&mut tables.logs);
        tables.visit(0, &mut |item, _, sites, _, terms| {
            logs[item].extend_from_slice(&terms.log[..sites.len()])
        });
        Ok(Self { logs, ..tables })
    }

    /// The primary nodes, with their padding.
    #[inline(always)]
    pub fn n_primary(&self) -> usize {
        self.nodes.axes[self.plan.primary[0]].len()
    }

    #[inline(always)]
    pub fn n_sites(&self, block: &Block) -> usize {
        match block.specific {
            None => self.n_primary(),
            Some(axis) if block.is_wide => self.nodes.counts[axis] * self.n_primary(),
            Some(axis) => self.nodes.axes[axis].len(),
        }
    }

    /// Calls `each` with an item, a level, a run of sites and their terms: level by level, in order.
    pub fn visit(&self, order: usize, each: &mut Visitor) {
        let (mut scratch, mut terms) = (Scratch::default(), Terms::default());
        for block in &self.plan.blocks {
            let runs = Vec::from_iter(parallel::blocks(0..self.n_sites(block), BLOCK));
            let strips = Vec::from_iter(runs.iter().map(|run| self.lanes(block, run.clone())));
            for (&item, curve) in block.items.iter().map(|item| (item, &self.values.curves[*item])) {
                for level in 0..self.plan.levels[item] {
                    for (run, lanes) in runs.iter().zip(&strips) {
                        let strip = Strip { lanes, count: run.len() };
                        curve.terms(level as f64, strip, order, &mut scratch, &mut terms);
                        each(item, level, run.clone(), strip, &terms);
                    }
                }
            }
        }
    }

    /// The gradient and the complete-data information.
    pub fn differentiate(&self, counts: &Counts, want: Want, sums: &mut Sums) {
        let (is_second, Values { curves, places, system, .. }) = (want >= Want::Complete, self.values);
        self.visit(1 + usize::from(is_second), &mut |item, level, sites, strip, terms| {
            let (curve, counts) = (&curves[item], &counts.items[item]);
            let weights = Lane::padded(&counts[level * counts.len() / self.plan.levels[item]..][sites]);
            simd::dispatch(
                #[inline(always)]
                || {
                    curve.add_gradient(terms, strip, &weights, &mut sums.gradient[places[item].clone()]);
                    if is_second {
                        curve.add_information(terms, strip, &weights, places[item].start, &mut sums.complete);
                    }
                },
            );
        });
        if system.width() > 0 {
            let total = counts.primary.iter().sum();
            self.margin.accumulate(
                &self.moments(counts),
                total,
                &mut sums.gradient,
                is_second.then_some(&mut sums.complete),
            );
        }
    }

    /// The known values of the margin at a primary node, with the specific variables at their means.
    pub fn point(&self, node: usize) -> Vec<f64> {
        let mut point = self.prior.mean.clone();
        self.plan.primary.iter().for_each(|&axis| point[axis] = self.nodes.axes[axis][node]);
        point.resize(self.margin.known.len(), 1.0);
        point
    }

    /// `Σ kkᵀ`, but for the covariances of two specific variables, on which the prior does not depend.
    fn moments(&self, counts: &Counts) -> Matrix {
        let size = self.margin.known.len();
        let mut moments = Matrix::zeros(size, size);
        for (node, &count) in counts.primary.iter().enumerate() {
            let point = self.point(node);
            moments.add_outer(count, &point, &point);
            for (index, block) in self.plan.blocks.iter().enumerate() {
                let Some(axis) = block.specific else { continue };
                let (mut first, mut second) = (0.0, 0.0);
                for (own, value) in self.nodes.axes[axis][..self.nodes.counts[axis]].iter().enumerate() {
                    let (at, offset) = (own * self.n_primary() + node, value - point[axis]);
                    let mass = counts.ratios[index][at] * self.transitions[index][at];
                    (first, second) = (first + mass * offset, second + mass * offset * offset);
                }
                for (other, value) in point.iter().enumerate() {
                    moments[(axis, other)] += first * value;
                    moments[(other, axis)] += first * value;
                }
                moments[(axis, axis)] += second;
            }
        }
        moments
    }

    fn primary_prior(&self) -> Vec<f64> {
        let (primary, Nodes { axes, counts, spacings, .. }) = (&self.plan.primary, self.nodes);
        let volume: f64 = primary.iter().map(|&axis| spacings[axis].ln() - 0.5 * LN_2PI).sum();
        let constant = volume - 0.5 * self.prior.primary.log_det();
        let offsets = |node: usize| {
            Vec::from_iter(primary.iter().map(|&axis| axes[axis][node] - self.prior.mean[axis]))
        };
        let mut logs = Vec::from_iter(
            (0..counts[primary[0]]).map(|node| constant - 0.5 * self.prior.distance(&offsets(node))),
        );
        logs.resize(self.n_primary(), -1e200);
        logs
    }

    fn transition(&self, axis: usize) -> Vec<f64> {
        let (Prior { mean, precision, .. }, Nodes { axes, counts, spacings, .. }) = (&self.prior, self.nodes);
        let own = precision[(axis, axis)];
        let pull = |node: usize| {
            self.plan.primary.iter().map(|&a| precision[(axis, a)] * (axes[a][node] - mean[a])).sum::<f64>()
        };
        let centres = Vec::from_iter((0..self.n_primary()).map(|node| mean[axis] - pull(node) / own));
        let constant = spacings[axis].ln() + 0.5 * (own.ln() - LN_2PI);
        let mut table = vec![0.0; counts[axis] * centres.len()];
        simd::dispatch(
            #[inline(always)]
            || {
                for (row, value) in table.chunks_exact_mut(centres.len()).zip(&axes[axis]) {
                    for (entry, centre) in row.iter_mut().zip(&centres) {
                        // The floor keeps products with other small numbers from being subnormal.
                        let log = constant - 0.5 * own * (value - centre) * (value - centre);
                        *entry = simd::exp(if log < -100.0 { -100.0 } else { log });
                    }
                }
            },
        );
        table
    }

    /// Every variable of the group at a run of a block's sites.
    fn lanes(&self, block: &Block, sites: Range<usize>) -> Vec<Lane> {
        let mut lanes = vec![Lane::from_fn(|_| 1.0); self.values.group.variables.len()];
        let size = if block.is_wide { self.n_primary() } else { 1 };
        for (i, site) in sites.enumerate() {
            for &axis in &self.plan.primary {
                lanes[self.plan.variables[axis]][i] = self.nodes.axes[axis][site % size];
            }
            if let Some(axis) = block.specific {
                lanes[self.plan.variables[axis]][i] = self.nodes.axes[axis][site / size];
            }
        }
        lanes
    }
}
