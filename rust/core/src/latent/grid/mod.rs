//! Sums over an even grid that all rows share, from tables of the items' log probabilities.
//!
//! The latent variables are *primary* or *specific*. Given the primary ones `g`, the specific ones are
//! independent, and no item has two of them:
//!
//! ```text
//! f(y) = Σ_g π(g) Π_blocks Σ_s T(s | g) Π_items P(yⱼ | g, s)
//! ```
//!
//! So a bifactor or second-order model needs two dimensions, and the last factor of a simple structure
//! leaves the product grid. Items without a specific variable are packed into blocks of a few. Each block
//! is computed once for each distinct pattern of its answers in a chunk of rows.

mod blend;
mod chunk;
mod linear;
mod nodes;
mod plan;
mod sweep;
mod tables;
mod variance;

pub use nodes::Nodes;

use self::chunk::Chunk;
use self::plan::Plan;
use self::sweep::{Counts, Sweep};
use self::tables::Tables;
use self::variance::Vectors;
use super::sums::{PerRow, Sums, Want};
use super::{Group, Rows, Values};
use crate::error::Feasible;
use crate::family::Patterns;
use crate::numeric::{Matrix, simd};
use crate::parallel;

/// A group's rows, collapsed and cut into chunks.
pub struct Grid {
    plan: Plan,
    /// Each row with its pattern.
    members: Vec<(usize, usize)>,
    /// Of the patterns, in order.
    chunks: Vec<Chunk>,
    /// The largest share of the items that one row answers.
    answered: f64,
}

impl Grid {
    /// `None` if the model does not suit a grid.
    pub fn new(group: &Group, params: &[f64], data: &Rows, rows: &[usize]) -> Option<Self> {
        let plan = Plan::new(group, params, data, rows)?;
        let items = Vec::from_iter(0..group.items.len());
        let (codes, Patterns { of_row, first_row }) = chunk::distinct(&plan, group, &items, data, rows);
        // Neighbours then share their answers to a block, or at least their part of the grid.
        let (mut keys, mut answered) = (vec![0_u64; rows.len()], vec![0_u32; rows.len()]);
        let largest =
            plan.blocks.iter().filter(|block| block.specific.is_some()).max_by_key(|block| block.items.len());
        for (item, column) in codes.chunks_exact(rows.len().max(1)).enumerate() {
            let levels = plan.levels[item] as u8;
            let is_key = largest.is_none_or(|block| block.items.contains(&item));
            let radix = largest.map_or(1, |_| u64::from(levels) + 1);
            simd::dispatch(
                #[inline(always)]
                || {
                    for (count, &code) in answered.iter_mut().zip(column) {
                        *count += u32::from(code < levels);
                    }
                    for (key, &code) in keys.iter_mut().zip(if is_key { column } else { &[] }) {
                        *key = key.wrapping_mul(radix).wrapping_add(code.min(levels).into());
                    }
                },
            );
        }
        drop(codes);
        let mut order = Vec::from_iter(0..first_row.len());
        order.sort_by_key(|&pattern| keys[first_row[pattern]]);
        let mut ranks = vec![0; order.len()];
        order.iter().enumerate().for_each(|(rank, &pattern)| ranks[pattern] = rank);
        let members = rows.iter().zip(of_row).map(|(&row, pattern)| (row, ranks[pattern as usize])).collect();
        let firsts = Vec::from_iter(order.iter().map(|&pattern| rows[first_row[pattern]]));
        let pieces = Vec::from_iter(firsts.chunks(plan.chunk_size));
        let chunks = parallel::map(pieces.len(), |piece| Chunk::new(&plan, group, data, pieces[piece]));
        let answered = answered.into_iter().max().unwrap_or(0) as f64 / items.len() as f64;
        Some(Self { plan, members, chunks, answered })
    }

    /// A grid for these values, finer at each `level`; `None` if it would be too large.
    pub fn nodes(&self, values: &Values, level: usize) -> Feasible<Option<Nodes>> {
        Nodes::new(&self.plan, values, level, self.members.len(), self.answered)
    }

    /// The dimensions of the largest grid in the sum.
    pub fn dimensions(&self) -> usize {
        self.plan.primary.len() + usize::from(self.plan.blocks.iter().any(|block| block.specific.is_some()))
    }

    /// Whether [`PerRow::Moments`] would cover every latent variable.
    pub fn has_all_latents(&self, group: &Group) -> bool {
        self.plan.variables.len() == group.latents().len()
    }

    pub fn sums(
        &self,
        values: &Values,
        nodes: &Nodes,
        weights: Option<&[f64]>,
        want: Want,
    ) -> Feasible<Sums> {
        let (tables, size) = (Tables::new(&self.plan, values, nodes)?, self.plan.chunk_size);
        let mut totals = vec![0.0; self.chunks.len() * size];
        self.members
            .iter()
            .for_each(|&(row, pattern)| totals[pattern] += weights.map_or(1.0, |weights| weights[row]));
        let vectors = (want == Want::Missing).then(|| Vectors::new(&tables, PerRow::Scores));
        let task = |chunks: std::ops::Range<usize>| {
            let (mut counts, mut sweep) = (Counts::zeros(&tables, want), Sweep::new(&tables));
            for index in chunks {
                let (chunk, weights) = (&self.chunks[index], &totals[index * size..][..size]);
                sweep.count(chunk, weights, want, &mut counts);
                if let Some(vectors) = &vectors {
                    vectors.add_variance(&mut sweep, chunk, weights, &mut counts.missing);
                }
            }
            counts
        };
        let counts = parallel::reduce(
            0..self.chunks.len(),
            self.chunks.len().div_ceil(8).min(8),
            &task,
            &Counts::plus,
        );
        let mut sums = Sums::zeros(values.width(), want);
        sums.loglik =
            counts.densities.iter().zip(&totals).filter(|pair| *pair.1 != 0.0).map(|(a, b)| a * b).sum();
        if want == Want::Densities {
            sums.densities =
                self.members.iter().map(|&(row, pattern)| (row, counts.densities[pattern])).collect();
        } else {
            tables.differentiate(&counts, want, &mut sums);
        }
        Ok(Sums { missing: counts.missing, ..sums })
    }

    /// A column for each of `rows`.
    pub fn per_row(
        &self,
        values: &Values,
        nodes: &Nodes,
        data: &Rows,
        rows: &[usize],
        what: PerRow,
    ) -> Feasible<Matrix> {
        let tables = Tables::new(&self.plan, values, nodes)?;
        let vectors = Vectors::new(&tables, what);
        if rows.len() == self.members.len() {
            let of_chunk = |chunk: usize| vectors.means(&mut Sweep::new(&tables), &self.chunks[chunk]);
            let (means, size) = (parallel::map(self.chunks.len(), of_chunk), self.plan.chunk_size);
            let mut found = Matrix::zeros(vectors.width, rows.len());
            for (position, &(_, pattern)) in self.members.iter().enumerate() {
                let own = &means[pattern / size][pattern % size * vectors.width..][..vectors.width];
                found.col_mut(position).copy_from_slice(own);
            }
            return Ok(found);
        }
        let pieces = Vec::from_iter(rows.chunks(self.plan.chunk_size));
        let means = parallel::map(pieces.len(), |piece| {
            vectors
                .means(&mut Sweep::new(&tables), &Chunk::new(&self.plan, values.group, data, pieces[piece]))
        });
        Ok(Matrix::from_vec(vectors.width, rows.len(), means.concat()))
    }
}
