//! An outcome that is not a part of the normal system: its density at a strip of latent points.
//!
//! A log density has *slots*: the item's predictors, then those of its own parameters that the
//! outcome involves. [`Curve::terms`] differentiates in the slots, [`Curve::along`] in a variable.

mod kernels;

use std::ops::Range;

use serde::Deserialize;

use self::kernels::{adjacent, graded, guessing, nominal};
use super::Cell;
use crate::family::response::{Derivatives, Distribution, Link, Order, Response, Rows, Shares};
use crate::numeric::Matrix;
use crate::numeric::simd::{self, BLOCK, Lane, Vector};

/// The log density of an outcome that a link does not allow.
const IMPOSSIBLE: f64 = -1e100;

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Its own parameters are its thresholds or its log dispersion. A nominal one has a predictor for
    /// each level but the first.
    Family(Response),
    /// `P(1) = g + (1 − g) F(η − τ)`. Its own parameters are `τ` and `g`.
    Guessing(Link),
    /// Partial credit: the log odds of level `c` against `c − 1` are `η − τ_c`.
    Adjacent,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Item {
    pub kind: Kind,
    /// Its column of `codes`, or of `values` if it has no levels.
    pub column: usize,
    pub levels: usize,
    /// The variables in its predictors.
    pub inputs: Vec<usize>,
    /// Each predictor's coefficients, then its own parameters.
    pub cells: Vec<Cell>,
    /// The given variable that holds its outcome, if that predicts something.
    pub feeds: Option<usize>,
}

impl Item {
    pub fn n_predictors(&self) -> usize {
        match self.kind {
            Kind::Family(Response { family: Distribution::Nominal, .. }) => self.levels - 1,
            _ => 1,
        }
    }
}

/// A log density and its derivatives at a strip of points. Past its end they are finite.
#[derive(Debug, Clone)]
pub struct Terms {
    pub log: Lane,
    /// By slot.
    pub first: Vec<Lane>,
    /// Slots `a ≥ b` are at `a(a + 1)/2 + b`.
    second: Vec<Lane>,
    /// The own parameters that have a slot.
    own: Range<usize>,
}

impl Default for Terms {
    fn default() -> Self {
        Self { log: Lane::ZERO, first: Vec::new(), second: Vec::new(), own: 0..0 }
    }
}

impl Terms {
    #[inline(always)]
    pub fn second(&self, a: usize, b: usize) -> &Lane {
        &self.second[pair(a.max(b), a.min(b))]
    }

    fn resize(&mut self, n_predictors: usize, own: Range<usize>, order: usize) {
        let n_slots = n_predictors + own.len();
        for (lanes, size) in [(&mut self.first, n_slots), (&mut self.second, pair(n_slots, 0) * (order / 2))]
        {
            if lanes.len() < size {
                lanes.resize(size, Lane::ZERO);
            }
        }
        self.own = own;
    }
}

#[inline(always)]
fn pair(a: usize, b: usize) -> usize {
    a * (a + 1) / 2 + b
}

/// Buffers that all items can share.
#[derive(Default)]
pub struct Scratch {
    predictors: Vec<Lane>,
    derivatives: Derivatives,
    shares: Shares,
}

/// Up to [`BLOCK`] points: a lane for each variable of the group, finite to its end.
#[derive(Clone, Copy)]
pub struct Strip<'a> {
    pub lanes: &'a [Lane],
    pub count: usize,
}

/// An item at given parameters.
pub struct Curve<'a> {
    pub item: &'a Item,
    /// Of its cells.
    pub values: Vec<f64>,
    /// For each free cell: its predictor and variable, or else its place among the own parameters.
    columns: Vec<(usize, Option<usize>)>,
    n_predictors: usize,
}

impl<'a> Curve<'a> {
    pub fn new(item: &'a Item, params: &[f64]) -> Self {
        let (n_predictors, n_inputs) = (item.n_predictors(), item.inputs.len());
        let column = |cell: usize| match cell.checked_sub(n_predictors * n_inputs) {
            Some(own) => (own, None),
            None => (cell / n_inputs, Some(item.inputs[cell % n_inputs])),
        };
        let columns = (0..item.cells.len()).filter(|&cell| item.cells[cell].is_free()).map(column).collect();
        Self {
            item,
            values: item.cells.iter().map(|cell| cell.value(params)).collect(),
            columns,
            n_predictors,
        }
    }

    /// The number of its free cells.
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    pub fn own(&self) -> &[f64] {
        &self.values[self.n_predictors * self.item.inputs.len()..]
    }

    /// The coefficient of a variable in each predictor; none if the item does not depend on it.
    pub fn slopes(&self, variable: usize) -> impl Iterator<Item = f64> + Clone {
        let inputs = &self.item.inputs;
        let first = inputs.iter().position(|&input| input == variable).unwrap_or(usize::MAX);
        self.values.iter().copied().skip(first).step_by(inputs.len().max(1)).take(self.n_predictors)
    }

    /// One predictor at a point, which has a value for each variable.
    pub fn predictor(&self, index: usize, point: &[f64]) -> f64 {
        let slopes = &self.values[index * self.item.inputs.len()..];
        self.item.inputs.iter().zip(slopes).map(|(&input, slope)| slope * point[input]).sum()
    }

    /// The log density of `outcome`, constants included, with derivatives up to `order`: 0, 1 or 2.
    pub fn terms(&self, outcome: f64, strip: Strip, order: usize, scratch: &mut Scratch, terms: &mut Terms) {
        scratch.predictors.resize(self.n_predictors, Lane::ZERO);
        simd::dispatch(
            #[inline(always)]
            || {
                let mut slopes = self.values.iter();
                for predictor in &mut scratch.predictors {
                    let mut sum = Lane::ZERO;
                    for (&input, slope) in self.item.inputs.iter().zip(&mut slopes) {
                        let lane = &strip.lanes[input];
                        sum.update(|i, sum| sum + slope * lane[i]);
                    }
                    *predictor = sum;
                }
            },
        );
        match self.item.kind {
            Kind::Family(Response { family: Distribution::Nominal, .. }) => {
                nominal(outcome, order, scratch, terms)
            }
            Kind::Family(response)
                if response.family == Distribution::Ordinal && response.link() == Link::Logit =>
            {
                graded(outcome as usize, self.own(), order, &scratch.predictors[0], strip.count, terms);
            }
            Kind::Family(response) => self.family(&response, outcome, strip.count, order, scratch, terms),
            Kind::Guessing(link) => {
                guessing(link, outcome, self.own(), &scratch.predictors[0][..strip.count], terms)
            }
            Kind::Adjacent => adjacent(outcome, self.own(), order, scratch, terms),
        }
    }

    /// From `terms`: the first derivative of the log density in variable `a`, and the second in `a` and `b`.
    pub fn along(&self, terms: &Terms, point: usize, a: usize, b: usize) -> [f64; 2] {
        let mut sums = [0.0; 2];
        for (row, left) in self.slopes(a).enumerate() {
            sums[0] += left * terms.first[row][point];
            for (col, right) in self.slopes(b).enumerate() {
                sums[1] += left * right * terms.second(row, col)[point];
            }
        }
        sums
    }

    /// The probability of each level at the points of a strip.
    pub fn probabilities(&self, strip: Strip, scratch: &mut Scratch, terms: &mut Terms) -> Vec<Lane> {
        let level = |level: usize| {
            self.terms(level as f64, strip, 0, scratch, terms);
            Lane::from_fn(|i| simd::exp(terms.log[i]))
        };
        (0..self.item.levels).map(level).collect()
    }

    /// For each free cell that the outcome involves: its position, its slot, and what multiplies it.
    #[inline(always)]
    fn active<'b>(
        &'b self,
        terms: &'b Terms,
        strip: Strip<'b>,
    ) -> impl Iterator<Item = (usize, usize, &'b Lane)> {
        self.columns.iter().enumerate().filter_map(move |(column, &(index, input))| match input {
            Some(input) => Some((column, index, &strip.lanes[input])),
            None if terms.own.contains(&index) => {
                Some((column, self.n_predictors + index - terms.own.start, &Vector([1.0; BLOCK])))
            }
            None => None,
        })
    }

    /// The score of each free cell at each point.
    #[inline(always)]
    pub fn scores(&self, terms: &Terms, strip: Strip, scores: &mut [Lane]) {
        scores.fill(Lane::ZERO);
        for (column, slot, factor) in self.active(terms, strip) {
            let first = &terms.first[slot];
            scores[column] = Lane::from_fn(|i| first[i] * factor[i]);
        }
    }

    /// Adds the weighted sum of those scores.
    #[inline(always)]
    pub fn add_gradient(&self, terms: &Terms, strip: Strip, weights: &Lane, gradient: &mut [f64]) {
        for (column, slot, factor) in self.active(terms, strip) {
            gradient[column] += Lane::from_fn(|i| weights[i] * factor[i]).dot(&terms.first[slot]);
        }
    }

    /// Adds the weighted sum of `−∂² ln f` to the lower triangle of the block at `corner`.
    #[inline(always)]
    pub fn add_information(
        &self,
        terms: &Terms,
        strip: Strip,
        weights: &Lane,
        corner: usize,
        total: &mut Matrix,
    ) {
        for (row, slot, left) in self.active(terms, strip) {
            let weighted = Lane::from_fn(|i| weights[i] * left[i]);
            for (col, other, right) in self.active(terms, strip).take_while(|entry| entry.0 <= row) {
                let sum = Lane::from_fn(|i| weighted[i] * right[i]).dot(terms.second(slot, other));
                total[(corner + row, corner + col)] -= sum;
            }
        }
    }

    fn family(
        &self,
        response: &Response,
        outcome: f64,
        count: usize,
        order: usize,
        scratch: &mut Scratch,
        terms: &mut Terms,
    ) {
        let (own, level) = (self.own(), outcome as usize);
        let (active, arguments): (_, &[usize]) = match response.family {
            Distribution::Ordinal if level == 0 => (0..1, &[0, 2]),
            Distribution::Ordinal if level < own.len() => (level - 1..level + 1, &[0, 1, 2]),
            Distribution::Ordinal => (level - 1..level, &[0, 1]),
            _ => (0..own.len(), &[0, 1][..=own.len()]),
        };
        terms.resize(1, active, order);
        let predictor = &scratch.predictors[0][..count];
        let (dispersion, thresholds) = if self.item.levels == 0 { (own, &[][..]) } else { (&[][..], own) };
        let rows = Rows { values: &[outcome], predictor, dispersion, thresholds, ..Rows::default() };
        response.evaluate(
            &rows,
            if order == 0 { Order::Value } else { Order::Second },
            &mut scratch.derivatives,
        );
        let (found, constant) = (&scratch.derivatives, response.constant(outcome, 1.0));
        simd::dispatch(
            #[inline(always)]
            || {
                let log = found.of(0, 0, 0);
                let is_valid = Lane::from_fn(|i| f64::from(i < count && log[i] > IMPOSSIBLE));
                terms.log = Lane::from_fn(|i| if is_valid[i] > 0.0 { log[i] + constant } else { IMPOSSIBLE });
                for (a, &row) in arguments.iter().enumerate().filter(|_| order > 0) {
                    terms.first[a] = masked(&is_valid, found.along(&[row]));
                    for (b, &col) in arguments[..=a].iter().enumerate().filter(|_| order > 1) {
                        terms.second[pair(a, b)] = masked(&is_valid, found.along(&[row, col]));
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn masked(mask: &Lane, lane: &Lane) -> Lane {
    Lane::from_fn(|i| if mask[i] > 0.0 { lane[i] } else { 0.0 })
}
