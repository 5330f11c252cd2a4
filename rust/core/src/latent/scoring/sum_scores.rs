//! S-X²: each item's answers at each sum score (Orlando and Thissen, 2000; Kang and Chen, 2008).
//!
//! ```text
//! P(yⱼ = k, S = s) = E[ Pⱼₖ(θ) · P(the other items sum to s − k | θ) ]
//! ```
//!
//! The sums come from Lord and Wingersky's recursion. Halving the list of items gives all the
//! distributions that leave one out in `O(n² log n)`, with no division.

use std::ops::Range;

use super::Test;
use super::bank::Bank;
use super::population::Population;
use crate::error::Result;
use crate::likelihood::Answer;
use crate::numeric::simd::{self, Lane};
use crate::numeric::{Matrix, add_scaled};
use crate::parallel;

/// An observed count and an expected one.
type Cell = [f64; 2];

impl Test<'_> {
    /// `items` has each item's χ² and number of free cells, summed over the groups. No answer may be missing.
    pub(super) fn sum_scores(&self, least: f64) -> Result<Answer> {
        let mut items = Matrix::zeros(self.banks[0].n_items(), 2);
        for (group, bank) in self.banks.iter().enumerate() {
            let (rows, joint) = (self.members(group), self.joint(bank)?);
            let codes = |item: usize| self.data.codes.col(bank.values.curves[item].item.column);
            let mut scores = vec![0; rows.len()];
            for codes in (0..bank.n_items()).map(codes) {
                scores.iter_mut().zip(&rows).for_each(|(score, &row)| *score += usize::from(codes[row]));
            }
            for (item, joint) in joint.iter().enumerate() {
                let (mut observed, codes) = (Matrix::zeros(joint.rows(), joint.cols()), codes(item));
                for (&row, &score) in rows.iter().zip(&scores) {
                    observed[(usize::from(codes[row]), score)] += self.weight(row);
                }
                for cells in pooled(table(&observed, joint), least) {
                    items[(item, 0)] += cells
                        .iter()
                        .map(|[seen, expected]| (seen - expected).powi(2) / expected)
                        .sum::<f64>();
                    items[(item, 1)] += cells.len() as f64 - 1.0;
                }
            }
        }
        Ok(Answer::from([("items", items)]))
    }

    /// For each item, levels × sum scores.
    fn joint(&self, bank: &Bank) -> Result<Vec<Matrix>> {
        let (population, items) = (Population::new(bank)?, 0..bank.n_items());
        let n_scores = items.clone().map(|item| bank.levels(item) - 1).sum::<usize>() + 1;
        let task = |strips: Range<usize>| {
            let mut joint =
                Vec::from_iter(items.clone().map(|item| Matrix::zeros(bank.levels(item), n_scores)));
            let mut buffers = Default::default();
            for strip in strips {
                self.control.check()?;
                let (lanes, weights) = population.strip(bank, strip);
                let chances =
                    Vec::from_iter(items.clone().map(|item| bank.probabilities(item, &lanes, &mut buffers)));
                leave_out(&chances, &[weights], &mut joint);
            }
            Ok(joint)
        };
        let merge = |first: Result<Vec<Matrix>>, second: Result<Vec<Matrix>>| {
            Ok(first?.into_iter().zip(&second?).map(|(a, b)| a.plus(1.0, b)).collect())
        };
        parallel::reduce(0..population.n_strips(), 2, &task, &merge)
    }
}

/// Adds to the `joint` table of each of `items`. `others` is the distribution of the sum of all the rest.
fn leave_out(items: &[Vec<Lane>], others: &[Lane], joint: &mut [Matrix]) {
    if let [levels] = items {
        for (level, chance) in levels.iter().enumerate() {
            others
                .iter()
                .enumerate()
                .for_each(|(sum, lane)| joint[0][(level, sum + level)] += chance.dot(lane));
        }
        return;
    }
    let ((first, second), (front, back)) =
        (items.split_at(items.len() / 2), joint.split_at_mut(items.len() / 2));
    for (own, rest, joint) in [(first, second, front), (second, first, back)] {
        leave_out(own, &rest.iter().fold(others.to_vec(), |sums, levels| convolve(&sums, levels)), joint);
    }
}

fn convolve(sums: &[Lane], levels: &[Lane]) -> Vec<Lane> {
    let mut result = vec![Lane::ZERO; sums.len() + levels.len() - 1];
    simd::dispatch(
        #[inline(always)]
        || {
            for (sum, lane) in sums.iter().enumerate() {
                for (total, chance) in result[sum..].iter_mut().zip(levels) {
                    total.update(|i, total| total + lane[i] * chance[i]);
                }
            }
            // Subnormal numbers are slow.
            result
                .iter_mut()
                .for_each(|lane| lane.update(|_, value| if value < 1e-200 { 0.0 } else { value }));
        },
    );
    result
}

/// A row of cells for each sum score but the lowest and the highest, which decide the answer. Scores at
/// which some level is impossible join the nearest at which none is.
fn table(observed: &Matrix, joint: &Matrix) -> Vec<Vec<Cell>> {
    let (top, most) = (joint.rows() - 1, joint.cols() - 1);
    let (low, high) = (top.min(most / 2), (most - top).max(most / 2));
    let mut rows = vec![vec![[0.0; 2]; top + 1]; high - low + 1];
    for score in 1..most {
        let [count, chance] = [observed, joint].map(|table| table.col(score).iter().sum::<f64>());
        for (level, cell) in
            rows[score.clamp(low, high) - low].iter_mut().enumerate().filter(|_| chance > 0.0)
        {
            add_scaled(cell, 1.0, &[observed[(level, score)], count * joint[(level, score)] / chance]);
        }
    }
    rows
}

/// Pools scores, from each end toward the middle, until two cells of merged levels expect `least`.
fn pooled(mut rows: Vec<Vec<Cell>>, least: f64) -> Vec<Vec<Cell>> {
    rows.retain(|row| row.iter().any(|cell| cell[1] > 0.0));
    loop {
        let inward = (0..rows.len()).map(|k| if k % 2 == 0 { k / 2 } else { rows.len() - 1 - k / 2 });
        let thin = inward.into_iter().find(|&row| merged(rows[row].clone(), least).len() < 2);
        let Some(thin) = thin.filter(|_| rows.len() > 1) else {
            return rows.into_iter().map(|row| merged(row, least)).collect();
        };
        let row = rows.remove(thin);
        let neighbour = if 2 * thin < rows.len() { thin } else { thin - 1 };
        add_scaled(rows[neighbour].as_flattened_mut(), 1.0, row.as_flattened());
    }
}

/// The smallest cell joins its smaller neighbour, until each expects `least`.
fn merged(mut cells: Vec<Cell>, least: f64) -> Vec<Cell> {
    while cells.len() > 1 {
        let smallest =
            (0..cells.len()).fold(0, |best, k| if cells[k][1] < cells[best][1] { k } else { best });
        if cells[smallest][1] >= least && cells[smallest][1] > 0.0 {
            break;
        }
        let cell = cells.remove(smallest);
        let is_below =
            smallest == cells.len() || (smallest > 0 && cells[smallest - 1][1] <= cells[smallest][1]);
        add_scaled(&mut cells[smallest - usize::from(is_below)], 1.0, &cell);
    }
    cells
}
