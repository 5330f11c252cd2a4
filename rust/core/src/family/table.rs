//! The joint distribution of a few categorical items, with one probability for each cell.
//!
//! A unit that has answered only some of them has the sum of the cells that agree with its answers.

use std::ops::Range;
use std::sync::Arc;

use super::{Density, MISSING, Sums};
use crate::numeric::random::{Stream, pick};
use crate::numeric::simd::Lane;
use crate::numeric::{Columns, Matrix};

/// The units' answers, as positions among the distinct ones.
pub struct Answers {
    /// The column and the number of levels of each item. The last item varies fastest over the cells.
    items: Vec<(usize, usize)>,
    keys: Vec<u16>,
    /// For each key, the answers and the cells that agree with them: none if all are missing.
    distinct: Vec<(Vec<u8>, Vec<usize>)>,
}

impl Answers {
    /// The units are the given `rows` of `codes`.
    pub fn new(codes: Columns<'_, u8>, items: Vec<(usize, usize)>, rows: &[usize]) -> Self {
        let mut found = Self { items, keys: Vec::with_capacity(rows.len()), distinct: Vec::new() };
        let (n_cells, mut seen) = (
            found.items.iter().map(|item| item.1).product(),
            vec![None; found.items.iter().map(|item| item.1 + 1).product()],
        );
        for &row in rows {
            let digit = |number: usize, &(column, count): &(usize, usize)| {
                number * (count + 1) + count.min(codes.col(column)[row].into())
            };
            let key = seen[found.items.iter().fold(0, digit)].get_or_insert_with(|| {
                let given: Vec<u8> = found.items.iter().map(|item| codes.col(item.0)[row]).collect();
                let agrees = |&cell: &usize| {
                    (0..given.len())
                        .all(|item| given[item] == MISSING || given[item] == found.level(cell, item))
                };
                let cells = (0..n_cells)
                    .filter(|_| given.iter().any(|&code| code != MISSING))
                    .filter(agrees)
                    .collect();
                found.distinct.push((given, cells));
                found.distinct.len() as u16 - 1
            });
            found.keys.push(*key);
        }
        found
    }

    fn level(&self, cell: usize, item: usize) -> u8 {
        (cell / self.items[item + 1..].iter().map(|item| item.1).product::<usize>() % self.items[item].1)
            as u8
    }

    fn of(&self, unit: usize) -> &(Vec<u8>, Vec<usize>) {
        &self.distinct[self.keys[unit] as usize]
    }
}

pub struct Table {
    answers: Arc<Answers>,
    probabilities: Vec<f64>,
    /// `ln f` and `1/f` for each key.
    densities: Vec<(f64, f64)>,
}

impl Table {
    pub fn new(answers: Arc<Answers>, probabilities: Vec<f64>) -> Self {
        let density = |(_, cells): &(_, Vec<usize>)| {
            let total = if cells.is_empty() {
                1.0
            } else {
                cells.iter().map(|&cell| probabilities[cell]).sum::<f64>()
            };
            (total.ln(), 1.0 / total)
        };
        Self { densities: answers.distinct.iter().map(density).collect(), answers, probabilities }
    }

    /// Calls `visit` with each unit's place in the block, each of its cells, and `1/f`.
    fn each_cell(&self, units: Range<usize>, mut visit: impl FnMut(usize, usize, f64)) {
        for (i, unit) in units.enumerate() {
            let slope = self.densities[self.answers.keys[unit] as usize].1;
            self.answers.of(unit).1.iter().for_each(|&cell| visit(i, cell, slope));
        }
    }
}

impl Density for Table {
    fn add_log(&self, units: Range<usize>, total: &mut Lane) {
        total
            .iter_mut()
            .zip(&self.answers.keys[units])
            .for_each(|(total, &key)| *total += self.densities[key as usize].0);
    }

    fn accumulate(&self, units: Range<usize>, weights: &Lane, total: &mut Sums) {
        self.each_cell(units, |i, cell, slope| total.gradient[cell] += weights[i] * slope);
    }

    fn scores(&self, units: Range<usize>) -> Vec<Lane> {
        let mut scores = vec![Lane::ZERO; self.probabilities.len()];
        self.each_cell(units, |i, cell, slope| scores[cell][i] = slope);
        scores
    }

    /// `f` is linear.
    fn curvature(&self, _: Range<usize>, _: &Lane) -> Matrix {
        Matrix::zeros(self.probabilities.len(), self.probabilities.len())
    }

    /// The margins, item after item.
    fn moments(&self, units: Range<usize>) -> Vec<[Lane; 2]> {
        let mut all = Vec::new();
        for (item, &(_, count)) in self.answers.items.iter().enumerate() {
            for level in 0..count as u8 {
                let cells = self
                    .probabilities
                    .iter()
                    .enumerate()
                    .filter(|cell| self.answers.level(cell.0, item) == level);
                let (margin, mut lanes) = (cells.map(|cell| cell.1).sum::<f64>(), [Lane::ZERO; 2]);
                for (i, given) in units.clone().map(|unit| self.answers.of(unit).0[item]).enumerate() {
                    (lanes[0][i], lanes[1][i]) =
                        (f64::from(given == level), f64::from(given != MISSING) * margin);
                }
                all.push(lanes);
            }
        }
        all
    }

    fn draw(&self, _: Range<usize>, chosen: &[usize], stream: &mut Stream, codes: &mut [u8], _: &mut [f64]) {
        for &unit in chosen {
            let cell = pick(self.probabilities.iter().copied(), stream);
            for (item, &(column, _)) in self.answers.items.iter().enumerate() {
                if self.answers.of(unit).0[item] != MISSING {
                    codes[column * self.answers.keys.len() + unit] = self.answers.level(cell, item);
                }
            }
        }
    }
}
