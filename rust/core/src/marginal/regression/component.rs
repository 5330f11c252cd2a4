//! The densities of a mixture regression and their derivatives, a block of rows at a time.

use std::marker::PhantomData;
use std::ops::Range;

use super::steps::{Pooled, Sums};
use super::{OFFSET, OUTCOME, Shape, TERMS, TRIALS};
use crate::error::{Feasible, Infeasible};
use crate::family::{Family, Outcome, Terms};
use crate::marginal::{Component, Data};
use crate::numeric::random::Stream;
use crate::numeric::simd::{self, BLOCK, Cell, Lane};
use crate::numeric::{Columns, Matrix};
use crate::parallel;

/// A class has collapsed if its residual variance is below this share of the outcome's variance.
const COLLAPSED: f64 = 1e-12;

pub struct Linear<'a, F> {
    values: Columns<'a>,
    bounds: Option<&'a [u32]>,
    /// Each row's unit.
    owners: Vec<u32>,
    /// Each unit's terms of the log density that have no parameters.
    constants: Vec<f64>,
    pub(super) shape: Shape,
    pub(super) n_classes: usize,
    pub(super) pooled: Pooled,
    family: PhantomData<F>,
}

/// One class. Its own coordinates are the coefficients, and then any log dispersion.
pub struct Class<F> {
    pub(super) coefficients: Vec<f64>,
    pub(super) family: F,
}

impl<F: Family> Class<F> {
    /// Shows `visit` the terms of each row of a `block`, which has a lane for each column of the data.
    #[inline(always)]
    fn evaluate(&self, block: &[Lane], mut visit: impl FnMut(usize, Terms)) {
        let (mut predictors, values, trials) = (block[OFFSET], block[OUTCOME], block[TRIALS]);
        for (column, slope) in block[TERMS..].iter().zip(&self.coefficients) {
            predictors.update(|i, sum| sum + slope * column[i]);
        }
        for i in 0..BLOCK {
            visit(i, self.family.terms(Outcome { value: values[i], trials: trials[i] }, predictors[i]));
        }
    }

    /// Adds the weighted gradient, and then the lower triangle of minus the Hessian, row after row.
    #[inline(always)]
    fn accumulate(&self, block: &[Lane], weights: &Lane, sums: &mut [Cell]) {
        let [mut score, mut curvature, mut cross, mut last_score, mut last_curvature] = [Lane::ZERO; 5];
        self.evaluate(
            block,
            #[inline(always)]
            |i, terms| {
                (score[i], curvature[i]) = (weights[i] * terms.score, weights[i] * terms.curvature);
                cross[i] = weights[i] * terms.cross_curvature;
                last_score[i] = weights[i] * terms.dispersion_score;
                last_curvature[i] = weights[i] * terms.dispersion_curvature;
            },
        );
        let (columns, size) = (&block[TERMS..], block.len() - TERMS);
        let (gradient, lower) = sums.split_at_mut(size + usize::from(F::HAS_DISPERSION));
        for (j, column) in columns.iter().enumerate() {
            gradient[j].add_products(&score, column);
            let weighted = Lane::from_fn(|i| curvature[i] * column[i]);
            for (sum, other) in lower[j * (j + 1) / 2..].iter_mut().zip(&columns[..=j]) {
                sum.add_products(&weighted, other);
            }
        }
        if F::HAS_DISPERSION {
            let last = &mut lower[size * (size + 1) / 2..];
            for (sum, column) in last.iter_mut().zip(columns) {
                sum.add_products(&cross, column);
            }
            last[size].add_lane(&last_curvature);
            gradient[size].add_lane(&last_score);
        }
    }
}

impl<'a, F: Family> Linear<'a, F> {
    pub(super) fn new(data: Data<'a>, shape: Shape, n_classes: usize) -> Self {
        let (Data { values, bounds, .. }, pooled) = (data, Pooled::default());
        let (owners, constants) = (Vec::with_capacity(values.rows()), Vec::with_capacity(data.n_units()));
        let mut linear =
            Self { values, bounds, owners, constants, shape, n_classes, pooled, family: PhantomData };
        let log_scale = shape.scale.ln();
        for unit in 0..data.n_units() {
            let rows = linear.rows(unit..unit + 1);
            linear.owners.resize(rows.end, unit as u32);
            linear.constants.push(rows.map(|row| F::constant(linear.outcome(row)) - log_scale).sum());
        }
        linear
    }

    pub(super) fn rows(&self, units: Range<usize>) -> Range<usize> {
        self.bounds.map_or(units.clone(), |bounds| bounds[units.start] as usize..bounds[units.end] as usize)
    }

    fn outcome(&self, row: usize) -> Outcome {
        Outcome { value: self.values.col(OUTCOME)[row], trials: self.values.col(TRIALS)[row] }
    }

    pub(super) fn n_units(&self) -> usize {
        self.constants.len()
    }

    /// Least squares on the scale of the predictor, which is a product since the columns are whitened.
    pub(super) fn rough_coefficients(&self) -> Vec<f64> {
        let offsets = self.values.col(OFFSET).iter().enumerate();
        let targets =
            Vec::from_iter(offsets.map(|(row, offset)| F::rough_predictor(self.outcome(row)) - offset));
        (TERMS..self.values.cols())
            .map(|j| crate::numeric::dot(self.values.col(j), &targets) / targets.len() as f64)
            .collect()
    }

    /// The number of coefficients, of all classes.
    pub(super) fn n_coefficients(&self) -> usize {
        self.n_classes * self.shape.n_varying + self.shape.n_common
    }

    /// The parameter behind each of a class's own coordinates.
    pub(super) fn places(&self, class: usize) -> Vec<usize> {
        let (Shape { n_varying, n_common, dispersion_varies, .. }, end) = (self.shape, self.n_coefficients());
        let dispersion = F::HAS_DISPERSION.then_some(end + if dispersion_varies { class } else { 0 });
        (class * n_varying..(class + 1) * n_varying).chain(end - n_common..end).chain(dispersion).collect()
    }

    pub(super) fn classes(&self, params: &[f64]) -> Vec<Class<F>> {
        let class = |class| {
            let mut coefficients = Vec::from_iter(self.places(class).into_iter().map(|place| params[place]));
            let family = F::new(if F::HAS_DISPERSION { coefficients.pop().unwrap_or(0.0) } else { 0.0 });
            Class { coefficients, family }
        };
        (0..self.n_classes).map(class).collect()
    }

    /// Cells of statistics for each class.
    pub(super) fn width(&self) -> usize {
        let size = self.shape.n_varying + self.shape.n_common + usize::from(F::HAS_DISPERSION);
        size * (size + 3) / 2
    }

    /// Shows `visit` each block of the rows of `units`, and each row's position among those units.
    #[inline(always)]
    fn blocks(&self, units: Range<usize>, mut visit: impl FnMut(&[Lane], &[usize])) {
        let (mut block, mut owners) = (vec![Lane::ZERO; self.values.cols()], [0; BLOCK]);
        for rows in parallel::blocks(self.rows(units.clone()), BLOCK) {
            for (j, lane) in block.iter_mut().enumerate() {
                *lane = Lane::padded(&self.values.col(j)[rows.clone()]);
            }
            for (owner, &unit) in owners.iter_mut().zip(&self.owners[rows.clone()]) {
                *owner = unit as usize - units.start;
            }
            visit(&block, &owners[..rows.len()]);
        }
    }

    /// Adds the sums of one class for `units` with these `weights`.
    pub(super) fn add_sums(
        &self,
        class: &Class<F>,
        units: Range<usize>,
        weights: &[f64],
        cells: &mut [Cell],
    ) {
        simd::dispatch(
            #[inline(always)]
            || {
                self.blocks(
                    units,
                    #[inline(always)]
                    |block, owners| class.accumulate(block, &of_rows(weights, owners), cells),
                )
            },
        );
    }

    /// Units × the class's own coordinates.
    fn class_scores(&self, class: &Class<F>, units: Range<usize>) -> Matrix {
        let size = class.coefficients.len();
        let mut scores = Matrix::zeros(units.len(), size + usize::from(F::HAS_DISPERSION));
        simd::dispatch(
            #[inline(always)]
            || {
                self.blocks(
                    units,
                    #[inline(always)]
                    |block, owners| {
                        let (mut score, mut last) = (Lane::ZERO, Lane::ZERO);
                        class.evaluate(
                            block,
                            #[inline(always)]
                            |i, terms| (score[i], last[i]) = (terms.score, terms.dispersion_score),
                        );
                        for j in 0..scores.cols() {
                            let terms = if j < size {
                                Lane::from_fn(|i| score[i] * block[TERMS + j][i])
                            } else {
                                last
                            };
                            add_to_units(&terms, owners, scores.col_mut(j));
                        }
                    },
                );
            },
        );
        scores
    }
}

/// Each row's value from that of its unit, and 0 past the last row.
#[inline(always)]
fn of_rows(values: &[f64], owners: &[usize]) -> Lane {
    let mut lane = Lane::ZERO;
    lane.iter_mut().zip(owners).for_each(|(value, &owner)| *value = values[owner]);
    lane
}

#[inline(always)]
fn add_to_units(values: &Lane, owners: &[usize], totals: &mut [f64]) {
    owners.iter().zip(values.iter()).for_each(|(&owner, value)| totals[owner] += value);
}

impl<F: Family> Component for Linear<'_, F> {
    type Prepared = Vec<Class<F>>;
    /// What `Class::accumulate` sums, class after class.
    type Statistics = Vec<Cell>;

    fn n_classes(&self) -> usize {
        self.n_classes
    }

    fn n_params(&self) -> usize {
        let copies = if self.shape.dispersion_varies { self.n_classes } else { 1 };
        self.n_coefficients() + if F::HAS_DISPERSION { copies } else { 0 }
    }

    fn simplices(&self) -> Vec<Range<usize>> {
        Vec::new()
    }

    fn lower_bounds(&self) -> Vec<(usize, f64)> {
        let dispersions = self.n_coefficients()..self.n_params();
        dispersions.filter_map(|param| Some((param, self.shape.least_log_dispersion?))).collect()
    }

    fn is_degenerate(&self, params: &[f64], totals: &[f64]) -> bool {
        self.is_spurious(params, totals)
    }

    fn diverging(&self, statistics: Vec<Cell>) -> Feasible<Vec<Vec<f64>>> {
        self.separations(&statistics)
    }

    fn start(&self, stream: &mut Stream) -> Vec<f64> {
        self.random_start(stream)
    }

    fn prepare(&self, params: &[f64]) -> Feasible<Vec<Class<F>>> {
        let is_collapsed =
            F::IS_NORMAL && params[self.n_coefficients()..].iter().any(|&log| log < COLLAPSED.ln());
        if is_collapsed { Err(Infeasible::NotPositiveDefinite) } else { Ok(self.classes(params)) }
    }

    #[inline(always)]
    fn add_log_densities(&self, classes: &Vec<Class<F>>, units: Range<usize>, lanes: &mut [Lane]) {
        let constants = Lane::padded(&self.constants[units.clone()]);
        lanes.iter_mut().for_each(|lane| lane.add(&constants));
        self.blocks(
            units,
            #[inline(always)]
            |block, owners| {
                for (class, lane) in classes.iter().zip(&mut *lanes) {
                    let mut logs = Lane::ZERO;
                    class.evaluate(
                        block,
                        #[inline(always)]
                        |i, terms| logs[i] = terms.log_density,
                    );
                    add_to_units(&logs, owners, &mut lane.0);
                }
            },
        );
    }

    fn statistics(&self) -> Vec<Cell> {
        vec![Cell::ZERO; self.n_classes * self.width()]
    }

    #[inline(always)]
    fn accumulate(
        &self,
        classes: &Vec<Class<F>>,
        units: Range<usize>,
        weights: &[Lane],
        total: &mut Vec<Cell>,
    ) {
        self.blocks(
            units,
            #[inline(always)]
            |block, owners| {
                for ((class, weights), sums) in
                    classes.iter().zip(weights).zip(total.chunks_mut(self.width()))
                {
                    class.accumulate(block, &of_rows(&weights.0, owners), sums);
                }
            },
        );
    }

    fn merge(&self, total: &mut Vec<Cell>, part: Vec<Cell>) {
        total.iter_mut().zip(&part).for_each(|(total, part)| total.add(part));
    }

    fn maximize(&self, params: &[f64], statistics: Vec<Cell>) -> Feasible<Vec<f64>> {
        self.improved(params, &statistics)
    }

    fn gradient(&self, _: &[f64], statistics: Vec<Cell>) -> Vec<f64> {
        self.total(&statistics).gradient
    }

    fn scores(&self, params: &[f64], units: Range<usize>, weights: &Matrix) -> Matrix {
        let mut scores = Matrix::zeros(units.len(), params.len());
        for (k, class) in self.classes(params).iter().enumerate() {
            let own = self.class_scores(class, units.clone());
            for (j, place) in self.places(k).into_iter().enumerate() {
                let terms = own.col(j).iter().zip(weights.col(k));
                scores
                    .col_mut(place)
                    .iter_mut()
                    .zip(terms)
                    .for_each(|(score, (own, weight))| *score += weight * own);
            }
        }
        scores
    }

    fn add_curvature(&self, params: &[f64], units: Range<usize>, weights: &Matrix, total: &mut Matrix) {
        for (k, class) in self.classes(params).iter().enumerate() {
            let (mut cells, places) = (vec![Cell::ZERO; self.width()], self.places(k));
            self.add_sums(class, units.clone(), weights.col(k), &mut cells);
            let squares = self.class_scores(class, units.clone()).weighted_gram(weights.col(k));
            total.add_at(&places, &places, &squares.plus(-1.0, &Sums::of(&cells, places.len()).information));
        }
    }

    fn reordered(&self, params: &[f64], order: &[usize]) -> Vec<f64> {
        let mut moved = params.to_vec();
        for (new, &old) in order.iter().enumerate() {
            self.places(new)
                .into_iter()
                .zip(self.places(old))
                .for_each(|(new, old)| moved[new] = params[old]);
        }
        moved
    }
}
