//! A row's vector at the nodes of a grid without specific variables, a register at a time.
//!
//! Each entry depends only on the node and on one item's answer. So a register of entries is a blend
//! of its values at each level, under a mask of the items that have that answer.

use super::chunk::Chunk;
use super::tables::Tables;
use crate::latent::sums::Spread;
use crate::numeric::simd::{self, Cell, WIDTH};

/// A larger table would not stay in the cache.
const MOST_NODES: usize = 4096;

pub struct Blend {
    /// For each register of entries and each level, the values at each node.
    values: Vec<Vec<Vec<Cell>>>,
    /// For each entry, where its answer is among the row's. The first answer is 0, for the shared entries.
    owners: Vec<[usize; WIDTH]>,
}

impl Blend {
    /// `shared` has its entries for each node, and `items` theirs for each level and node.
    pub fn new(tables: &Tables, shared: &[f64], items: &[Vec<f64>]) -> Option<Self> {
        let (blocks, size) = (&tables.plan.blocks, tables.n_primary());
        if size > MOST_NODES || blocks.iter().any(|block| block.specific.is_some()) {
            return None;
        }
        let own = |&item: &usize| (&items[item][..], tables.plan.levels[item]);
        let parts = [(shared, 1)].into_iter().chain(blocks.iter().flat_map(|block| &block.items).map(own));
        let (mut blend, mut entry) = (Self { values: Vec::new(), owners: Vec::new() }, 0);
        for (owner, (values, n_levels)) in parts.enumerate() {
            let width = values.len() / (n_levels * size);
            for column in 0..width {
                let (register, lane) = (entry / WIDTH, entry % WIDTH);
                blend.owners.resize(register + 1, [0; WIDTH]);
                blend.values.resize(register + 1, Vec::new());
                blend.owners[register][lane] = owner;
                let levels = &mut blend.values[register];
                levels.resize_with(levels.len().max(n_levels), || vec![Cell::ZERO; size]);
                for (cells, values) in levels.iter_mut().zip(values.chunks_exact(size * width)) {
                    let values = values[column..].iter().step_by(width);
                    cells.iter_mut().zip(values).for_each(|(cell, value)| cell[lane] = *value);
                }
                entry += 1;
            }
        }
        Some(blend)
    }

    /// Gives `spread` the row's vector at `nodes`, which come with their shares.
    pub fn add_row(&self, chunk: &Chunk, row: usize, nodes: &[(usize, f64)], spread: &mut Spread) {
        let mut answers = Vec::with_capacity(self.owners.len() * WIDTH + 1);
        answers.push(0);
        chunk.blocks.iter().for_each(|keys| answers.extend(keys.answers(keys.of_row[row] as usize)));
        let (rows, stride) = (spread.nodes(nodes.iter().map(|node| node.1)), self.owners.len());
        let mut masked: Vec<(Cell, &[Cell])> = Vec::with_capacity(WIDTH);
        simd::dispatch(
            #[inline(always)]
            || {
                for register in 0..stride {
                    let (levels, owners) = (&self.values[register], &self.owners[register]);
                    let own = Cell::from_fn(|i| f64::from(answers[owners[i]]));
                    // A bit for each level that has been taken. A missing answer is no level.
                    let mut taken = [0_u64; 4];
                    masked.clear();
                    for &owner in owners {
                        let level = usize::from(answers[owner]);
                        if taken[level / 64] >> (level % 64) & 1 == 0 && level < levels.len() {
                            taken[level / 64] |= 1 << (level % 64);
                            masked
                                .push((Cell::from_fn(|i| f64::from(own[i] == level as f64)), &levels[level]));
                        }
                    }
                    for position in 0..nodes.len() {
                        let mut sum = Cell::ZERO;
                        for (mask, values) in &masked {
                            let value = &values[nodes[position].0];
                            sum.update(|i, sum| sum + mask[i] * value[i]);
                            // Without a barrier the compiler vectorizes across the registers, by gathers.
                            std::hint::black_box(());
                        }
                        rows[position * stride + register] = sum.0;
                    }
                }
            },
        );
    }
}
