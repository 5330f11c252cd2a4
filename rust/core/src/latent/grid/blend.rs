//! A row's vector at the nodes of a grid without specific variables, a register at a time.
//!
//! Each entry depends only on the node and on one item's answer. So a register of entries is a sum of a few
//! *terms*: its values at one level, under a mask of entries that have that answer.

use std::hint::black_box;

use super::chunk::Chunk;
use super::tables::Tables;
use crate::latent::sums::Spread;
use crate::numeric::simd::{self, Cell, WIDTH};

/// A larger table would not stay in the cache.
const MOST_NODES: usize = 4096;

pub struct Blend {
    registers: Vec<Register>,
    /// For each node, every register at each of its levels. These are the *slots*.
    table: Vec<Cell>,
    n_slots: usize,
    /// Of each register.
    n_terms: usize,
}

#[derive(Default, Clone)]
struct Register {
    first_slot: usize,
    n_levels: usize,
    /// Where each entry's answer is among the row's. A last answer of 0 serves the shared entries.
    answers: [usize; WIDTH],
    /// The distinct ones among those.
    owners: Vec<usize>,
}

/// What one row after another can use.
#[derive(Default)]
pub struct Scratch {
    answers: Vec<u8>,
    masks: Vec<Cell>,
    slots: Vec<usize>,
    sums: Vec<Cell>,
}

impl Blend {
    /// `shared` has its entries for each node, and `items` theirs for each level and node.
    pub fn new(tables: &Tables, shared: &[f64], items: &[Vec<f64>]) -> Option<Self> {
        let (blocks, size) = (&tables.plan.blocks, tables.n_primary());
        if size > MOST_NODES || blocks.iter().any(|block| block.specific.is_some()) {
            return None;
        }
        let own = blocks.iter().flat_map(|block| &block.items).enumerate();
        let own = own.map(|(answer, &item)| (answer, &items[item][..], tables.plan.levels[item]));
        let parts = Vec::from_iter([(items.len(), shared, 1)].into_iter().chain(own));
        let width = |part: usize| parts[part].1.len() / (parts[part].2 * size);
        let entries =
            Vec::from_iter((0..parts.len()).flat_map(|part| (0..width(part)).map(move |j| (part, j))));
        let (mut registers, mut n_slots) = (Vec::new(), 0);
        for entries in entries.chunks(WIDTH) {
            let answers: [_; WIDTH] = std::array::from_fn(|i| parts[entries[i.min(entries.len() - 1)].0].0);
            let n_levels = entries.iter().fold(1, |most, entry| parts[entry.0].2.max(most));
            let owners = answers.chunk_by(|a, b| a == b).map(|run| run[0]).collect();
            registers.push(Register { first_slot: n_slots, n_levels, answers, owners });
            n_slots += n_levels;
        }
        let mut table = vec![Cell::ZERO; size * n_slots];
        for (node, cells) in table.chunks_exact_mut(n_slots.max(1)).enumerate() {
            for (entry, &(part, column)) in entries.iter().enumerate() {
                let ((_, values, n_levels), first) = (parts[part], registers[entry / WIDTH].first_slot);
                let width = width(part);
                for level in 0..n_levels {
                    cells[first + level][entry % WIDTH] = values[(level * size + node) * width + column];
                }
            }
        }
        let n_terms = registers.iter().map(|own| own.n_levels.min(own.owners.len())).max()?;
        Some(Self { registers, table, n_slots, n_terms })
    }

    /// Gives `spread` the row's vector at `nodes`, which come with their shares.
    pub fn add_row(
        &self,
        row: (&Chunk, usize),
        nodes: &[(usize, f64)],
        work: &mut Scratch,
        spread: &mut Spread,
    ) {
        let rows = spread.nodes(nodes.iter().map(|node| node.1));
        simd::dispatch(
            #[inline(always)]
            || {
                self.choose_terms(row, work);
                for (position, &(node, _)) in nodes.iter().enumerate() {
                    let cells = &self.table[node * self.n_slots..][..self.n_slots];
                    let target = &mut rows[position * self.registers.len()..][..self.registers.len()];
                    self.combine(&work.masks, |term| cells[work.slots[term]], target);
                }
            },
        );
    }

    /// The same with the mean as the only node.
    pub fn add_mean(
        &self,
        row: (&Chunk, usize),
        nodes: &[(usize, f64)],
        work: &mut Scratch,
        spread: &mut Spread,
    ) {
        let (target, total) = (spread.nodes([1.0].into_iter()), nodes.iter().map(|node| node.1).sum::<f64>());
        simd::dispatch(
            #[inline(always)]
            || {
                self.choose_terms(row, work);
                let Scratch { masks, slots, sums, .. } = work;
                sums.clear();
                sums.resize(slots.len(), Cell::ZERO);
                for &(node, share) in nodes {
                    let (cells, share) = (&self.table[node * self.n_slots..][..self.n_slots], share / total);
                    for term in 0..slots.len() {
                        let (mut sum, cell) = (sums[term], cells[slots[term]]);
                        sum.update(|i, sum| sum + share * cell[i]);
                        black_box(());
                        sums[term] = sum;
                    }
                }
                self.combine(masks, |term| sums[term], target);
            },
        );
    }

    /// A register has a term for each level or for each item, whichever are fewer. Other terms are 0.
    #[inline(always)]
    fn choose_terms(&self, (chunk, row): (&Chunk, usize), work: &mut Scratch) {
        let Scratch { answers, masks, slots, .. } = work;
        chunk.answers(row, answers);
        answers.push(0);
        masks.resize(self.registers.len() * self.n_terms, Cell::ZERO);
        slots.resize(masks.len(), 0);
        for (index, register) in self.registers.iter().enumerate() {
            let (first, Register { first_slot, n_levels, owners, .. }) = (index * self.n_terms, register);
            if *n_levels <= owners.len() {
                let own = Cell::from_fn(|i| f64::from(answers[register.answers[i]]));
                for level in 0..*n_levels {
                    masks[first + level] = Cell::from_fn(|i| f64::from(own[i] == level as f64));
                    slots[first + level] = first_slot + level;
                    black_box(());
                }
                continue;
            }
            for (term, &owner) in owners.iter().enumerate() {
                // A missing answer is no level.
                let level = usize::from(answers[owner]);
                let chosen = if level < *n_levels { owner } else { usize::MAX };
                masks[first + term] = Cell::from_fn(|i| f64::from(register.answers[i] == chosen));
                slots[first + term] = first_slot + level.min(n_levels - 1);
                black_box(());
            }
        }
    }

    #[inline(always)]
    fn combine(&self, masks: &[Cell], value: impl Fn(usize) -> Cell, target: &mut [[f64; WIDTH]]) {
        for (register, target) in target.iter_mut().enumerate() {
            let mut sum = Cell::ZERO;
            for own in 0..self.n_terms {
                let term = register * self.n_terms + own;
                let (mask, value) = (masks[term], value(term));
                sum.update(|i, sum| sum + mask[i] * value[i]);
                // Without a barrier the compiler vectorizes across the registers, by gathers.
                black_box(());
            }
            *target = sum.0;
        }
    }
}
