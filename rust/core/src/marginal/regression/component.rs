//! The densities of a mixture regression without random effects, a block of rows at a time.

use std::ops::Range;

use super::block::Block;
use super::steps::Pooled;
use super::{COLLAPSED, OUTCOME, Regression, Runs, TERMS, TRIALS};
use crate::error::{Feasible, Infeasible};
use crate::family::response::Order;
use crate::marginal::places::Local;
use crate::marginal::{Component, Data};
use crate::numeric::Matrix;
use crate::numeric::random::Stream;
use crate::numeric::simd::{self, BLOCK, Cell, Lane};
use crate::parallel;

/// A coordinate times a lane of the block, in one argument of the density. A threshold has two:
/// it is the second argument of the answers above it, and the third of those below.
#[derive(Clone, Copy)]
struct Term {
    own: usize,
    argument: usize,
    lane: usize,
}

pub struct Linear<'a> {
    pub(super) spec: &'a Regression,
    pub(super) data: Data<'a>,
    pub(super) runs: Runs,
    /// In the order of their arguments.
    terms: Vec<Term>,
    /// Each row's unit.
    owners: Vec<u32>,
    /// Each unit's terms of the log density that have no parameters.
    constants: Vec<f64>,
    pub(super) pooled: Pooled,
}

impl<'a> Linear<'a> {
    pub(super) fn new(spec: &'a Regression, data: Data<'a>) -> Self {
        let (mut owners, mut constants) = (Vec::with_capacity(data.values.rows()), Vec::new());
        let (response, log_scale) = (&spec.response, spec.scale.ln());
        let constant = |row: usize| {
            let value = data.values.col(OUTCOME)[row];
            let is_exact =
                response.left.is_none_or(|x| value > x) && response.right.is_none_or(|x| value < x);
            response.constant(value, data.values.col(TRIALS)[row]) - if is_exact { log_scale } else { 0.0 }
        };
        for unit in 0..data.n_units() {
            let rows = data.rows(unit..unit + 1);
            owners.resize(rows.end, unit as u32);
            constants.push(rows.map(constant).sum());
        }
        let (runs, n_mean, levels) = (spec.runs(), spec.n_mean, data.values.cols());
        let term = |own, argument, lane| Term { own, argument, lane };
        let mut terms = Vec::from_iter(runs.mean.clone().map(|j| term(j, j / n_mean, TERMS + j % n_mean)));
        terms.extend(runs.thresholds.clone().zip(levels + 1..).map(|(j, lane)| term(j, 1, lane)));
        terms.extend(runs.thresholds.clone().zip(levels..).map(|(j, lane)| term(j, 2, lane)));
        // A family with a dispersion has single trials.
        terms.extend(runs.dispersion.clone().map(|j| term(j, 1, TRIALS)));
        terms.extend(runs.zero.clone().zip(TERMS + n_mean..).map(|(j, lane)| term(j, 2, lane)));
        Self { spec, data, runs, terms, owners, constants, pooled: Pooled::default() }
    }

    /// Cells of statistics for each class.
    pub(super) fn width(&self) -> usize {
        self.terms.len() * (self.terms.len() + 3) / 2
    }

    /// One class's gradient and information in its coordinates, from its cells.
    pub(super) fn local(&self, cells: &[Cell]) -> Local {
        let (size, totals) =
            (self.runs.root.end, Vec::from_iter(cells.iter().map(|cell| cell.iter().sum::<f64>())));
        let mut local = Local { gradient: vec![0.0; size], information: Matrix::zeros(size, size) };
        for (j, second) in self.terms.iter().enumerate() {
            local.gradient[second.own] += totals[j];
            for (i, first) in self.terms.iter().enumerate() {
                let place = self.terms.len() + i.max(j) * (i.max(j) + 1) / 2 + i.min(j);
                local.information[(first.own, second.own)] -= totals[place];
            }
        }
        local
    }

    /// Shows `visit` each block of the rows of `units`.
    #[inline(always)]
    fn blocks(&self, units: Range<usize>, mut visit: impl FnMut(&mut Block)) {
        let (values, n_levels) =
            (self.data.values, if self.runs.thresholds.is_empty() { 0 } else { self.spec.n_levels });
        let mut block = Block::new(&self.spec.response, values.cols() + n_levels);
        for rows in parallel::blocks(self.data.rows(units.clone()), BLOCK) {
            let (columns, levels) = block.lanes.split_at_mut(values.cols());
            for (j, lane) in columns.iter_mut().enumerate() {
                *lane = Lane::padded(&values.col(j)[rows.clone()]);
            }
            for (level, lane) in levels.iter_mut().enumerate() {
                *lane = Lane::from_fn(|i| f64::from(columns[OUTCOME][i] == level as f64));
            }
            block.owners.clear();
            block.owners.extend(self.owners[rows].iter().map(|&unit| unit as usize - units.start));
            visit(&mut block);
        }
    }

    /// Adds each term's weighted score, and then the lower triangle of their Hessian, row after row.
    #[inline(always)]
    fn add_block(&self, own: &[f64], block: &mut Block, weights: &[f64], cells: &mut [Cell]) {
        block.evaluate(self.spec, &self.runs, own, Order::Second);
        let (weights, (gradient, lower)) = (block.of_rows(weights), cells.split_at_mut(self.terms.len()));
        let mut first = 0;
        for rows in self.terms.chunk_by(|a, b| a.argument == b.argument) {
            let score = block.weighted(&[rows[0].argument], &weights);
            for (cell, term) in gradient[first..].iter_mut().zip(rows) {
                cell.add_products(&score, &block.lanes[term.lane]);
            }
            let mut start = 0;
            for columns in self.terms[..first + rows.len()].chunk_by(|a, b| a.argument == b.argument) {
                let bend = block.weighted(&[columns[0].argument, rows[0].argument], &weights);
                for (j, term) in (first..).zip(rows) {
                    let weighted = Lane::from_fn(|i| bend[i] * block.lanes[term.lane][i]);
                    for (cell, other) in lower[j * (j + 1) / 2..][start..=j].iter_mut().zip(columns) {
                        cell.add_products(&weighted, &block.lanes[other.lane]);
                    }
                }
                start += columns.len();
            }
            first += rows.len();
        }
    }

    /// Adds the sums of one class for `units` with these `weights`.
    pub(super) fn add_sums(&self, own: &[f64], units: Range<usize>, weights: &[f64], cells: &mut [Cell]) {
        simd::dispatch(
            #[inline(always)]
            || {
                self.blocks(
                    units,
                    #[inline(always)]
                    |block| self.add_block(own, block, weights, cells),
                )
            },
        );
    }

    /// Units × the class's own coordinates.
    fn class_scores(&self, own: &[f64], units: Range<usize>) -> Matrix {
        let mut scores = Matrix::zeros(units.len(), own.len());
        self.blocks(units, |block| {
            block.evaluate(self.spec, &self.runs, own, Order::Second);
            let ones = Lane::from_fn(|i| f64::from(i < block.owners.len()));
            for terms in self.terms.chunk_by(|a, b| a.argument == b.argument) {
                let score = block.weighted(&[terms[0].argument], &ones);
                for term in terms {
                    block.add_to_units(
                        &Lane::from_fn(|i| score[i] * block.lanes[term.lane][i]),
                        scores.col_mut(term.own),
                    );
                }
            }
        });
        scores
    }
}

impl Component for Linear<'_> {
    /// The coordinates of each class.
    type Prepared = Vec<Vec<f64>>;
    /// What `add_block` sums, class after class.
    type Statistics = Vec<Cell>;

    fn n_classes(&self) -> usize {
        self.spec.places.n_classes()
    }

    fn n_params(&self) -> usize {
        self.spec.places.n_params()
    }

    fn simplices(&self) -> Vec<Range<usize>> {
        Vec::new()
    }

    fn lower_bounds(&self) -> Vec<(usize, f64)> {
        let dispersions = self.spec.places.params(|j| self.runs.dispersion.contains(&j)).into_iter();
        dispersions.filter_map(|param| Some((param, self.spec.least_log_dispersion?))).collect()
    }

    fn is_degenerate(&self, params: &[f64], totals: &[f64]) -> bool {
        self.spec.is_spurious(params, totals, self.owners.len() as f64 / self.constants.len() as f64)
    }

    fn diverging(&self, _: &[f64], statistics: Vec<Cell>) -> Feasible<Vec<Vec<f64>>> {
        let places = &self.spec.places;
        let coefficients = places.params(|j| !self.spec.is_normal() && !self.runs.dispersion.contains(&j));
        self.total(places, &statistics).separations(&coefficients)
    }

    fn start(&self, stream: &mut Stream) -> Vec<f64> {
        self.random_start(stream)
    }

    fn prepare(&self, params: &[f64]) -> Feasible<Self::Prepared> {
        let classes = self.spec.places.classes(params);
        let is_collapsed =
            classes.iter().filter_map(|own| self.spec.variance(own)).any(|variance| variance < COLLAPSED);
        if is_collapsed { Err(Infeasible::NotPositiveDefinite) } else { Ok(classes) }
    }

    #[inline(always)]
    fn add_log_densities(&self, classes: &Self::Prepared, units: Range<usize>, lanes: &mut [Lane]) {
        let constants = Lane::padded(&self.constants[units.clone()]);
        lanes.iter_mut().for_each(|lane| lane.add(&constants));
        self.blocks(
            units,
            #[inline(always)]
            |block| {
                for (own, lane) in classes.iter().zip(&mut *lanes) {
                    block.evaluate(self.spec, &self.runs, own, Order::Value);
                    block.add_to_units(block.log_densities(), &mut lane.0);
                }
            },
        );
    }

    fn statistics(&self) -> Vec<Cell> {
        vec![Cell::ZERO; self.n_classes() * self.width()]
    }

    #[inline(always)]
    fn accumulate(
        &self,
        classes: &Self::Prepared,
        units: Range<usize>,
        weights: &[Lane],
        total: &mut Vec<Cell>,
    ) {
        self.blocks(
            units,
            #[inline(always)]
            |block| {
                for ((own, weights), cells) in classes.iter().zip(weights).zip(total.chunks_mut(self.width()))
                {
                    self.add_block(own, block, &weights.0, cells);
                }
            },
        );
    }

    fn merge(&self, total: &mut Vec<Cell>, part: Vec<Cell>) {
        total.iter_mut().zip(&part).for_each(|(total, part)| total.add(part));
    }

    fn maximize(&self, params: &[f64], statistics: Vec<Cell>) -> Feasible<Vec<f64>> {
        self.improved(&self.spec.places, params, &statistics)
    }

    fn gradient(&self, _: &[f64], statistics: Vec<Cell>) -> Vec<f64> {
        self.total(&self.spec.places, &statistics).gradient
    }

    fn scores(&self, params: &[f64], units: Range<usize>, weights: &Matrix) -> Matrix {
        let (places, mut scores) = (&self.spec.places, Matrix::zeros(units.len(), params.len()));
        for (class, own) in places.classes(params).iter().enumerate() {
            places.add_scores(class, &self.class_scores(own, units.clone()), weights.col(class), &mut scores);
        }
        scores
    }

    fn add_curvature(&self, params: &[f64], units: Range<usize>, weights: &Matrix, total: &mut Matrix) {
        for (class, own) in self.spec.places.classes(params).iter().enumerate() {
            let mut cells = vec![Cell::ZERO; self.width()];
            self.add_sums(own, units.clone(), weights.col(class), &mut cells);
            let squares = self.class_scores(own, units.clone()).weighted_gram(weights.col(class));
            self.spec.places.add_matrix(class, &squares.plus(-1.0, &self.local(&cells).information), total);
        }
    }

    fn reordered(&self, params: &[f64], order: &[usize]) -> Vec<f64> {
        self.spec.places.reordered(params, order)
    }
}
