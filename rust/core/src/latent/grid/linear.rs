//! The variance of the scores where an answer adds only a straight line in the one factor to them.
//!
//! That holds for logistic, partial credit, nominal and Poisson items. At node `k`, a complete row then
//! has the scores `c + kd + Hₖ`, where only `c` and `d` depend on its answers. With its posterior `p`,
//!
//! ```text
//! Var = σ² ddᵀ + d (Hq)ᵀ + (Hq) dᵀ + H (diag p − ppᵀ) Hᵀ      qₖ = pₖ (k − E k)      σ² = Var k
//! ```
//!
//! `H` is applied once, to sums over the rows.

use faer::MatRef;

use super::chunk::Chunk;
use super::sweep::Sweep;
use super::tables::Tables;
use crate::family::MISSING;
use crate::latent::sums::fold;
use crate::numeric::{Matrix, simd};
use crate::parallel;

/// Rows for one product. Neighbours have their posteriors on much the same nodes.
const BATCH: usize = 128;

pub struct Linear {
    /// `H`: the scores of the lowest answers, with a column for each node.
    base: Matrix,
    /// The entries in which `d` is not 0, each with its item's place among the answers and its `d` by level.
    entries: Vec<usize>,
    slopes: Vec<(usize, Vec<f64>)>,
}

/// The weighted sums of `σ²ddᵀ` (its lower triangle), `dqᵀ` and `diag p − ppᵀ` (likewise).
struct Totals([Matrix; 3]);

impl Linear {
    /// `shared` has its entries for each node, and `items` theirs for each level and node.
    pub fn new(tables: &Tables, shared: &[f64], items: &[Vec<f64>]) -> Option<Self> {
        let (size, count) = (tables.n_primary(), tables.nodes.counts[0]);
        if tables.plan.variables.len() > 1 || count < 3 {
            return None;
        }
        let (n_shared, mut base) = (shared.len() / size, Matrix::zeros(tables.values.width(), size));
        (0..size)
            .for_each(|k| base.col_mut(k)[..n_shared].copy_from_slice(&shared[k * n_shared..][..n_shared]));
        let (mut entries, mut slopes) = (Vec::new(), Vec::new());
        for (answer, &item) in tables.plan.blocks.iter().flat_map(|block| &block.items).enumerate() {
            let places = tables.values.places[item].clone();
            for (column, entry) in places.clone().enumerate() {
                let score = |level: usize, k: usize| items[item][(level * size + k) * places.len() + column];
                let slope = |level: usize| {
                    let (gap, middle) = (|k: usize| score(level, k) - score(0, k), count / 2);
                    let step = gap(middle + 1) - gap(middle);
                    let is_on_line = |k: usize| {
                        let error = gap(k) - gap(middle) - step * (k as f64 - middle as f64);
                        error.abs() <= 1e-10 * (1.0 + score(level, k).abs() + score(0, k).abs())
                    };
                    (0..count).all(is_on_line).then_some(step)
                };
                let own = (0..tables.plan.levels[item]).map(slope).collect::<Option<Vec<f64>>>()?;
                (0..size).for_each(|k| base[(entry, k)] = score(0, k));
                if own.iter().any(|slope| slope.abs() > 1e-13) {
                    entries.push(entry);
                    slopes.push((answer, own));
                }
            }
        }
        Some(Self { base, entries, slopes })
    }

    /// Adds the variances of a chunk's complete rows to `total`, and sets their weights to 0.
    pub fn add_variance(&self, sweep: &mut Sweep, chunk: &Chunk, weights: &mut [f64], total: &mut Matrix) {
        let (width, size) = (self.entries.len(), self.base.cols());
        let mut totals =
            Totals([(width, width), (width, size), (size, size)].map(|(a, b)| Matrix::zeros(a, b)));
        let mut buffers = [width, width, size, size].map(|height| Matrix::zeros(height, BATCH));
        for rows in parallel::blocks(0..weights.len(), BATCH) {
            self.add_batch(sweep, chunk, (rows.start, &mut weights[rows]), &mut buffers, &mut totals);
        }
        let (Totals([squares, mixed, nodes]), all) = (totals, Vec::from_iter(0..self.base.rows()));
        let mixed = mixed.dot_t(&self.base);
        total.add_lower(1.0, self.base.dot(&nodes.mirrored()).view(), self.base.view());
        total.add_at(&self.entries, &self.entries, &squares.mirrored());
        total.add_at(&self.entries, &all, &mixed);
        total.add_at(&all, &self.entries, &mixed.transpose());
    }

    /// The buffers hold each row's `d`, `wσ²d`, `wq` and `p√w`. The last two are left as zeros.
    fn add_batch(
        &self,
        sweep: &mut Sweep,
        chunk: &Chunk,
        (first, weights): (usize, &mut [f64]),
        [slopes, scaled, pulls, shares]: &mut [Matrix; 4],
        Totals([squares, mixed, nodes]): &mut Totals,
    ) {
        let (size, mut answers) = (self.base.cols(), Vec::new());
        let (mut count, mut low, mut high, mut sums) = (0, size, 0, vec![0.0; size]);
        let positions = Vec::from_iter((0..size).map(|k| k as f64));
        simd::dispatch(
            #[inline(always)]
            || {
                for (row, weight) in (first..).zip(weights).filter(|pair| *pair.1 > 0.0) {
                    chunk.answers(row, &mut answers);
                    if answers.contains(&MISSING) {
                        continue;
                    }
                    let (weight, peak) = (std::mem::take(weight), sweep.posterior(chunk, row).1);
                    (low, high) = (low.min(peak.start), high.max(peak.end));
                    let (posterior, at) =
                        (&sweep.posterior.row(0, size)[peak.clone()], &positions[peak.clone()]);
                    let inverse = total_of(posterior, at, |share, _| share).recip();
                    let mean = total_of(posterior, at, |share, at| share * at) * inverse;
                    let (pull, share) =
                        (&mut pulls.col_mut(count)[peak.clone()], &mut shares.col_mut(count)[peak.clone()]);
                    let (whole, root, sums) = (weight * inverse, weight.sqrt() * inverse, &mut sums[peak]);
                    for k in 0..posterior.len() {
                        (pull[k], share[k]) = (whole * posterior[k] * (at[k] - mean), root * posterior[k]);
                        sums[k] += whole * posterior[k];
                    }
                    let variance = total_of(pull, at, |pull, at| pull * (at - mean));
                    let (own, scaled) = (slopes.col_mut(count), scaled.col_mut(count));
                    for (j, (answer, by_level)) in self.slopes.iter().enumerate() {
                        own[j] = by_level[usize::from(answers[*answer])];
                        scaled[j] = variance * own[j];
                    }
                    count += 1;
                }
            },
        );
        if count == 0 {
            return;
        }
        let (slopes, span) = (slopes.view().subcols(0, count), Vec::from_iter(low..high));
        let [pulled, shared]: [MatRef<f64>; 2] =
            [&*pulls, &*shares].map(|buffer| buffer.view().submatrix(low, 0, high - low, count));
        let mut among = Matrix::from_diagonal(&sums[low..high]);
        among.add_lower(-1.0, shared, shared);
        nodes.add_at(&span, &span, &among);
        squares.add_lower(1.0, scaled.view().subcols(0, count), slopes);
        mixed.add_at(&Vec::from_iter(0..slopes.nrows()), &span, &Matrix::product(slopes, pulled.transpose()));
        for buffer in [pulls, shares] {
            buffer.as_mut_slice()[..count * size].fill(0.0);
        }
    }
}

#[inline(always)]
fn total_of(left: &[f64], right: &[f64], entry: impl Fn(f64, f64) -> f64) -> f64 {
    let [a, b, c, d, e, f, g, h] = fold(left, right, 0.0, |sum, left, right| sum + entry(left, right));
    ((a + b) + (c + d)) + ((e + f) + (g + h))
}
