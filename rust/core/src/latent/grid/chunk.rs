//! Some rows, as the distinct patterns of their answers to each block.

use super::plan::Plan;
use crate::family::{MISSING, Patterns};
use crate::latent::{Group, Rows};
use crate::numeric::Columns;

pub struct Keys {
    /// The key of each row.
    pub of_row: Vec<u32>,
    pub count: usize,
    n_items: usize,
    /// Each key's answers to the block's items.
    answers: Vec<u8>,
}

impl Keys {
    #[inline(always)]
    pub fn answers(&self, key: usize) -> &[u8] {
        &self.answers[key * self.n_items..][..self.n_items]
    }
}

pub struct Chunk {
    pub n_rows: usize,
    pub blocks: Vec<Keys>,
}

impl Chunk {
    pub fn new(plan: &Plan, group: &Group, data: &Rows, rows: &[usize]) -> Self {
        let keys = |items: &[usize]| {
            let (codes, Patterns { of_row, first_row }) = distinct(plan, group, items, data, rows);
            let answers = first_row
                .iter()
                .flat_map(|&row| codes.iter().skip(row).step_by(rows.len()))
                .copied()
                .collect();
            Keys { of_row, count: first_row.len(), n_items: items.len(), answers }
        };
        Self { n_rows: rows.len(), blocks: plan.blocks.iter().map(|block| keys(&block.items)).collect() }
    }

    /// Overwrites `answers` with those of a row, block after block.
    #[inline(always)]
    pub fn answers(&self, row: usize, answers: &mut Vec<u8>) {
        answers.clear();
        for keys in &self.blocks {
            answers.extend_from_slice(keys.answers(keys.of_row[row] as usize));
        }
    }
}

/// The answers of `rows` to `items`, item by item, and their distinct patterns.
pub fn distinct(
    plan: &Plan,
    group: &Group,
    items: &[usize],
    data: &Rows,
    rows: &[usize],
) -> (Vec<u8>, Patterns) {
    let mut codes = Vec::with_capacity(items.len() * rows.len());
    for item in items.iter().map(|&item| &group.items[item]) {
        if item.levels == 0 {
            codes
                .extend(rows.iter().map(|&row| data.outcome(item, row).map_or(MISSING, |count| count as u8)));
        } else {
            let column = data.codes.col(item.column);
            codes.extend(rows.iter().map(|&row| column[row]));
        }
    }
    let levels = Vec::from_iter(items.iter().map(|&item| plan.levels[item]));
    let patterns = Patterns::new(Columns::new(&codes, rows.len(), items.len()), &levels);
    (codes, patterns)
}
