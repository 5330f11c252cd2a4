//! The likelihood of the linear model with one grouping factor, for the sampler's many calls. The
//! clusters lie side by side in SIMD lanes, and no sparse matrix is factored.

use std::cell::Cell;
use std::ops::Range;

use super::clusters::{Block, Clusters, Room};
use super::layout::Grouping;
use super::{Effects, NormalRows};
use crate::numeric::simd::{self, BLOCK, Lane};
use crate::numeric::{Columns, Matrix, add_scaled, dot};
use crate::parallel;
use crate::params::transform::{lower, triangle};

/// The clusters of one task.
const GRAIN: usize = 64 * BLOCK;

thread_local! {
    /// Allocating it would take a third of a small model's call.
    static ROOM: Cell<Room> = Cell::default();
}

pub struct Lanes {
    /// The position in `L` of each of its parameters.
    entries: Vec<(usize, usize)>,
    clusters: Clusters,
    weights: Vec<f64>,
    /// Each cluster's log Jacobian, and their weighted sum.
    constants: Vec<f64>,
    constant: f64,
}

impl Lanes {
    pub fn new(effects: &Effects, grouping: &Grouping, rows: &NormalRows) -> Self {
        let (count, q, p) = (rows.fixed.rows(), rows.random.cols(), rows.fixed.cols());
        let table = rows.table(0..count);
        let part =
            |first, size| Columns::new(&table.as_slice()[count * first..][..count * size], count, size);
        let clusters = Clusters::new(table.col(q + p), part(q, p), part(0, q), &grouping.bounds);
        let weights = Vec::from_iter((0..grouping.n_units).map(|unit| grouping.weight(unit)));
        let constants =
            Vec::from_iter(grouping.bounds.windows(2).map(|ends| rows.constant(ends[0]..ends[1])));
        Self { entries: effects.entries(), clusters, constant: dot(&weights, &constants), weights, constants }
    }

    fn root(&self, spread: &[f64]) -> Matrix {
        let mut root = Matrix::zeros(self.clusters.n_random(), self.clusters.n_random());
        self.entries.iter().zip(&spread[1..]).for_each(|(&at, &value)| root[at] = value);
        root
    }

    /// Calls `visit` with each block of these clusters, factored at `G = LLᵀ` and `σ²`.
    #[inline(always)]
    fn each(
        &self,
        run: Range<usize>,
        root: &Matrix,
        variance: f64,
        mut visit: impl FnMut(Range<usize>, &mut Block),
    ) {
        let size = root.rows();
        let covariance =
            Matrix::from_fn(size, size, |i, j| (0..size).map(|k| root[(i, k)] * root[(j, k)]).sum());
        let mut block = self.clusters.block_in(ROOM.take());
        simd::dispatch(
            #[inline(always)]
            || {
                for own in parallel::blocks(run, BLOCK) {
                    block.load(own.clone());
                    block.factor(&covariance, variance);
                    visit(own, &mut block);
                }
            },
        );
        ROOM.set(block.into_room());
    }

    /// Returns `ℓ`, and overwrites `gradient` with its slopes in `β` and `ψ`.
    pub fn evaluate(&self, coefficients: &[f64], spread: &[f64], gradient: &mut [f64]) -> f64 {
        let (root, variance) = (self.root(spread), (2.0 * spread[0]).exp());
        let (p, q) = (coefficients.len(), root.rows());
        let part = |run| {
            let mut sums = vec![0.0; 1 + p + triangle(q).count() + 1];
            self.each(
                run,
                &root,
                variance,
                #[inline(always)]
                |own, block| {
                    let weights = Lane::padded(&self.weights[own]);
                    sums[0] += block.log_densities(coefficients).dot(&weights);
                    for (sum, slopes) in sums[1..].iter_mut().zip(block.slopes(coefficients)) {
                        *sum += slopes.dot(&weights);
                    }
                },
            );
            sums
        };
        let sums = parallel::reduce(0..self.weights.len(), GRAIN, &part, &|mut sums, more| {
            add_scaled(&mut sums, 1.0, &more);
            sums
        });
        let middle = lower(q, &sums[1 + p..]).mirrored();
        gradient[..p].copy_from_slice(&sums[1..=p]);
        gradient[p] = 2.0 * variance * sums[sums.len() - 1];
        for (slope, &(effect, slot)) in gradient[p + 1..].iter_mut().zip(&self.entries) {
            *slope = 2.0 * dot(middle.col(effect), root.col(slot));
        }
        sums[0] + self.constant
    }

    pub fn log_densities(&self, coefficients: &[f64], spread: &[f64]) -> Vec<f64> {
        let mut logs = self.constants.clone();
        self.each(
            0..logs.len(),
            &self.root(spread),
            (2.0 * spread[0]).exp(),
            #[inline(always)]
            |own, block| {
                add_scaled(&mut logs[own.clone()], 1.0, &block.log_densities(coefficients)[..own.len()])
            },
        );
        logs
    }
}
