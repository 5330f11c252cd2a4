//! Unordered categorical items that are independent within a class.
//!
//! ```text
//! f(y | k) = Πⱼ p(k, j, yⱼ)      over the items j that were answered
//! ```
//!
//! The parameters are the probabilities themselves, class after class and item after item, so a
//! probability of 0 is an ordinary bound. Tables hold eight classes side by side in one register;
//! further classes go to further planes.

use std::ops::Range;

use rand::RngExt;
use rand_distr::Exp1;

use super::Component;
use crate::error::Feasible;
use crate::family::Packed;
use crate::numeric::random::Stream;
use crate::numeric::simd::{self, BLOCK, Cell, Lane, WIDTH};
use crate::numeric::{Columns, Matrix};

/// EM can only multiply a probability, so it must not reach 0 while it may have to grow again.
pub const LEAST_IN_EM: f64 = 1e-12;

pub struct Categorical {
    packed: Packed,
    n_classes: usize,
    /// The number of levels of all items together.
    width: usize,
    /// Each item, in the order in which starts are drawn, with the weight of each of its levels.
    centres: Vec<(usize, Vec<f64>)>,
}

impl Categorical {
    /// The units are the given `rows` of `codes`. Item `j` has codes below `levels[j]`, or `MISSING`.
    pub fn new(codes: Columns<'_, u8>, levels: &[usize], rows: &[usize], n_classes: usize) -> Self {
        let centres = levels.iter().map(|&count| vec![1.0; count]).enumerate().collect();
        Self { packed: Packed::new(codes, levels, rows), n_classes, width: levels.iter().sum(), centres }
    }

    /// Draws starts around the observed shares, for the items in `order`. An order that does not
    /// depend on that of the columns gives the same starts however they are arranged.
    pub fn starting_from(mut self, weights: &[f64], order: &[usize]) -> Self {
        let centre = |&item: &usize| {
            let mut totals = vec![0.0; self.packed.radices[item]];
            let answers = self.packed.answers(item, 0..weights.len());
            answers.iter().zip(weights).for_each(|(&answer, weight)| totals[answer as usize] += weight);
            (item, totals)
        };
        self.centres = order.iter().map(centre).collect();
        self
    }

    fn n_planes(&self) -> usize {
        self.n_classes.div_ceil(WIDTH)
    }

    /// The weight of each class and level, laid out as the parameters are.
    fn counts(&self, mut table: Vec<Cell>) -> Vec<f64> {
        let (mut counts, mut margins) = (vec![0.0; self.n_params()], vec![Cell::ZERO; self.width]);
        for (table, counts) in
            table.chunks_mut(self.packed.table_size).zip(counts.chunks_mut(WIDTH * self.width))
        {
            simd::dispatch(
                #[inline(always)]
                || self.packed.margins(table, &mut margins),
            );
            for (class, counts) in counts.chunks_mut(self.width).enumerate() {
                counts.iter_mut().zip(&margins).for_each(|(count, margin)| *count = margin[class]);
            }
        }
        counts
    }
}

impl Component for Categorical {
    /// The log probability of each key.
    type Prepared = Vec<Cell>;
    /// The weight of each key.
    type Statistics = Vec<Cell>;

    fn n_classes(&self) -> usize {
        self.n_classes
    }

    fn n_params(&self) -> usize {
        self.n_classes * self.width
    }

    fn simplices(&self) -> Vec<Range<usize>> {
        let shifted =
            |shift: usize| self.packed.levels.iter().map(move |item| item.start + shift..item.end + shift);
        (0..self.n_classes).flat_map(|class| shifted(class * self.width)).collect()
    }

    fn start(&self, stream: &mut Stream) -> Vec<f64> {
        // With many items, classes that start far apart would leave some without members.
        let spread = (8.0 / self.centres.len() as f64).sqrt().min(1.0);
        let mut params = vec![0.0; self.n_params()];
        for class in params.chunks_mut(self.width) {
            for (item, centre) in &self.centres {
                let shares = &mut class[self.packed.levels[*item].clone()];
                for (share, centre) in shares.iter_mut().zip(centre) {
                    *share = centre * (0.01 + stream.sample::<f64, _>(Exp1)).powf(spread);
                }
                let total: f64 = shares.iter().sum();
                shares.iter_mut().for_each(|share| *share /= total);
            }
        }
        params
    }

    fn prepare(&self, params: &[f64]) -> Feasible<Vec<Cell>> {
        let (mut table, mut terms) = (self.statistics(), vec![Cell::ZERO; self.width]);
        for (table, params) in table.chunks_mut(self.packed.table_size).zip(params.chunks(WIDTH * self.width))
        {
            simd::dispatch(
                #[inline(always)]
                || {
                    let mut logs = params.to_vec();
                    for log in &mut logs {
                        *log = simd::ln(*log);
                    }
                    for (class, logs) in logs.chunks(self.width).enumerate() {
                        terms.iter_mut().zip(logs).for_each(|(term, log)| term[class] = *log);
                    }
                    self.packed.tabulate(&terms, table);
                },
            );
        }
        Ok(table)
    }

    #[inline(always)]
    fn add_log_densities(&self, table: &Vec<Cell>, units: Range<usize>, densities: &mut [Lane]) {
        for (table, lanes) in table.chunks(self.packed.table_size).zip(densities.chunks_mut(WIDTH)) {
            let mut sums = [Cell::ZERO; BLOCK];
            for (offset, keys) in self.packed.keys(units.clone()) {
                let table = &table[offset..];
                for (sum, &key) in sums.iter_mut().zip(keys) {
                    sum.add(&table[key as usize]);
                }
            }
            for (class, lane) in (0..WIDTH).zip(lanes) {
                lane.update(|unit, value| value + sums[unit][class]);
            }
        }
    }

    fn statistics(&self) -> Vec<Cell> {
        vec![Cell::ZERO; self.n_planes() * self.packed.table_size]
    }

    #[inline(always)]
    fn accumulate(&self, _: &Vec<Cell>, units: Range<usize>, weights: &[Lane], table: &mut Vec<Cell>) {
        for (table, lanes) in table.chunks_mut(self.packed.table_size).zip(weights.chunks(WIDTH)) {
            let mut cells = [Cell::ZERO; BLOCK];
            for (class, lane) in (0..WIDTH).zip(lanes) {
                for unit in 0..BLOCK {
                    cells[unit][class] = lane[unit];
                }
            }
            for (offset, keys) in self.packed.keys(units.clone()) {
                let table = &mut table[offset..];
                for (cell, &key) in cells.iter().zip(keys) {
                    table[key as usize].add(cell);
                }
            }
        }
    }

    fn merge(&self, total: &mut Vec<Cell>, part: Vec<Cell>) {
        total.iter_mut().zip(&part).for_each(|(total, part)| total.add(part));
    }

    fn maximize(&self, params: &[f64], table: Vec<Cell>) -> Feasible<Vec<f64>> {
        let mut next = self.counts(table);
        for (next, params) in next.chunks_mut(self.width).zip(params.chunks(self.width)) {
            for item in &self.packed.levels {
                let shares = &mut next[item.clone()];
                let total: f64 = shares.iter().sum();
                if total > 1e-200 {
                    shares.iter_mut().for_each(|share| *share = (*share / total).max(LEAST_IN_EM));
                } else {
                    // Nobody in the class answered the item.
                    shares.copy_from_slice(&params[item.clone()]);
                }
            }
        }
        Ok(next)
    }

    fn gradient(&self, params: &[f64], table: Vec<Cell>) -> Vec<f64> {
        self.counts(table).iter().zip(params).map(|(count, probability)| count / probability).collect()
    }

    fn scores(&self, params: &[f64], units: Range<usize>, weights: &Matrix) -> Matrix {
        let answers: Vec<_> =
            (0..self.centres.len()).map(|item| self.packed.answers(item, units.clone())).collect();
        let mut scores = Vec::with_capacity(units.len() * params.len());
        simd::dispatch(
            #[inline(always)]
            || {
                for (class, params) in params.chunks(self.width).enumerate() {
                    for (item, answers) in self.packed.levels.iter().zip(&answers) {
                        for (level, probability) in (0..).zip(&params[item.clone()]) {
                            let (slope, start) = (1.0 / probability, scores.len());
                            scores.extend_from_slice(weights.col(class));
                            for (score, &answer) in scores[start..].iter_mut().zip(answers) {
                                *score *= if answer == level { slope } else { 0.0 };
                            }
                        }
                    }
                }
            },
        );
        Matrix::from_vec(units.len(), params.len(), scores)
    }

    /// `f` is linear in each item's probabilities, so only pairs of items have a second
    /// derivative: their two-way table, divided by both probabilities.
    fn add_curvature(&self, params: &[f64], units: Range<usize>, weights: &Matrix, total: &mut Matrix) {
        let Packed { levels, radices, .. } = &self.packed;
        let answers: Vec<_> =
            (0..levels.len()).map(|item| self.packed.answers(item, units.clone())).collect();
        let mut table = Vec::new();
        for classes in crate::parallel::blocks(0..self.n_classes, WIDTH) {
            let weight = |unit, class| if class < classes.end { weights[(unit, class)] } else { 0.0 };
            let cells: Vec<Cell> =
                (0..units.len()).map(|unit| Cell::from_fn(|k| weight(unit, classes.start + k))).collect();
            for (first, second) in
                (0..levels.len()).flat_map(|first| (0..first).map(move |second| (first, second)))
            {
                let stride = radices[second];
                table.clear();
                table.resize(radices[first] * stride, Cell::ZERO);
                simd::dispatch(
                    #[inline(always)]
                    || {
                        let table = &mut table[..];
                        for ((cell, &a), &b) in cells.iter().zip(&answers[first]).zip(&answers[second]) {
                            table[a as usize * stride + b as usize].add(cell);
                        }
                    },
                );
                for (k, shift) in classes.clone().map(|class| class * self.width).enumerate() {
                    for (a, i) in levels[first].clone().map(|level| level + shift).enumerate() {
                        for (b, j) in levels[second].clone().map(|level| level + shift).enumerate() {
                            total[(j, i)] += table[a * stride + b][k] / (params[i] * params[j]);
                            total[(i, j)] = total[(j, i)];
                        }
                    }
                }
            }
        }
    }

    fn item_moments(&self, params: &[f64], units: Range<usize>, class: usize) -> Option<[Matrix; 2]> {
        let mut moments = [(); 2].map(|()| Matrix::zeros(units.len(), self.width));
        for (item, levels) in self.packed.levels.iter().enumerate() {
            let answers = self.packed.answers(item, units.clone());
            for (i, &answer) in answers.iter().enumerate().filter(|pair| usize::from(*pair.1) < levels.len())
            {
                moments[0][(i, levels.start + usize::from(answer))] = 1.0;
                levels.clone().for_each(|level| moments[1][(i, level)] = params[class * self.width + level]);
            }
        }
        Some(moments)
    }

    fn reordered(&self, params: &[f64], order: &[usize]) -> Vec<f64> {
        order.iter().flat_map(|class| &params[class * self.width..][..self.width]).copied().collect()
    }
}
