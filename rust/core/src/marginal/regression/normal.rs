//! The linear mixed model of `mixed::clusters` within the classes.
//!
//! A class's coordinates are `β`, `ln σ` and the lower triangle of `Λ`, where `G = ΛΛᵀ`.

use std::ops::Range;

use super::{COLLAPSED, OFFSET, OUTCOME, Regression};
use crate::error::{Feasible, Infeasible};
use crate::marginal::Data;
use crate::marginal::composed::{add_outer, outer_cells, outer_totals};
use crate::marginal::coordinates::{Coordinates, Root};
use crate::marginal::placed::Within;
use crate::marginal::places::Local;
use crate::mixed::clusters::{Block, Clusters, Information};
use crate::numeric::Matrix;
use crate::numeric::simd::{self, BLOCK, Cell, Lane};
use crate::parallel;
use crate::params::transform::{lower, triangle};

pub struct Subjects {
    clusters: Clusters,
    /// Each subject's `−n ln scale`.
    constants: Vec<f64>,
    /// From a class's coordinates to `β`, `ln σ` and `G`.
    coordinates: Coordinates,
}

pub struct Class {
    coefficients: Vec<f64>,
    covariance: Matrix,
    variance: f64,
    /// Whether its variances differ from those of the class before it.
    is_new: bool,
}

impl Class {
    #[inline(always)]
    fn factor(&self, block: &mut Block) {
        if self.is_new {
            block.factor(&self.covariance, self.variance);
        }
    }
}

/// The slopes of `β`, the products of those of `G` and `σ²`, and the information of `β`.
pub struct Totals {
    coefficients: Vec<Cell>,
    spreads: Vec<Cell>,
    information: Information,
}

impl Subjects {
    pub fn new(spec: &Regression, data: Data) -> Self {
        let ([fixed, _, random], runs) = (spec.designs(data.values), spec.runs());
        let net = data.values.col(OUTCOME).iter().zip(data.values.col(OFFSET)).map(|(y, offset)| y - offset);
        let bounds = Vec::from_iter((0..=data.n_units()).map(|unit| data.rows(unit..unit).start));
        let root = Root { params: runs.root.clone().collect(), units: vec![1.0; spec.n_random] };
        Self {
            clusters: Clusters::new(&Vec::from_iter(net), fixed, random, &bounds),
            constants: bounds
                .windows(2)
                .map(|ends| (ends[0] as f64 - ends[1] as f64) * spec.scale.ln())
                .collect(),
            coordinates: Coordinates { scales: vec![1.0; runs.root.end], roots: vec![root] },
        }
    }

    fn class(&self, own: &[f64], is_new: bool) -> Class {
        let (size, values) = (self.clusters.n_fixed(), self.coordinates.values(own));
        let covariance = lower(self.clusters.n_random(), &values[size + 1..]).mirrored();
        Class { coefficients: own[..size].to_vec(), covariance, variance: (2.0 * own[size]).exp(), is_new }
    }

    /// For each slope of a variance that the kernel gives: its place among `β`, `ln σ` and `G`, and its factor.
    fn links(&self, own: &[f64]) -> Vec<(usize, f64)> {
        let size = self.clusters.n_fixed();
        let entries = (size + 1..).zip(triangle(self.clusters.n_random()));
        let entries = entries.map(|(place, (row, col))| (place, if row == col { 1.0 } else { 2.0 }));
        entries.chain([(size, 2.0 * (2.0 * own[size]).exp())]).collect()
    }

    /// Subjects × effects: their posterior means, and their variances.
    pub fn effects(&self, own: &[f64]) -> (Matrix, Matrix) {
        let (class, mut block, mut found) = (self.class(own, true), self.clusters.block(), Vec::new());
        for units in parallel::blocks(0..self.constants.len(), BLOCK) {
            block.load(units.clone());
            class.factor(&mut block);
            found.extend(block.effects(&class.coefficients, &class.covariance).into_iter().take(units.len()));
        }
        let (count, size) = (found.len(), self.clusters.n_random());
        (
            Matrix::from_fn(count, size, |i, j| found[i].0[j]),
            Matrix::from_fn(count, size, |i, j| found[i].1[(j, j)]),
        )
    }
}

impl Within for Subjects {
    type Prepared = Vec<Class>;
    type Sums = Totals;

    fn prepare(&self, classes: Vec<Vec<f64>>) -> Feasible<Vec<Class>> {
        let size = self.clusters.n_fixed();
        let class =
            |k: usize| self.class(&classes[k], k == 0 || classes[k][size..] != classes[k - 1][size..]);
        let classes = Vec::from_iter((0..classes.len()).map(class));
        let is_sound = |class: &Class| class.variance > COLLAPSED && class.variance.is_finite();
        if classes.iter().all(is_sound) { Ok(classes) } else { Err(Infeasible::NotPositiveDefinite) }
    }

    #[inline(always)]
    fn add_log_densities(&self, classes: &Vec<Class>, units: Range<usize>, densities: &mut [Lane]) {
        let (mut block, constants) = (self.clusters.block(), Lane::padded(&self.constants[units.clone()]));
        block.load(units);
        for (class, lane) in classes.iter().zip(densities) {
            class.factor(&mut block);
            let logs = block.log_densities(&class.coefficients);
            lane.update(|i, log| log + (logs[i] + constants[i]));
        }
    }

    fn sums(&self) -> Totals {
        let size = self.clusters.n_fixed();
        let spreads = outer_cells(self.coordinates.scales.len() - size);
        Totals { coefficients: vec![Cell::ZERO; size], spreads, information: self.clusters.information() }
    }

    #[inline(always)]
    fn accumulate(&self, classes: &Vec<Class>, units: Range<usize>, weights: &[Lane], sums: &mut [Totals]) {
        let mut block = self.clusters.block();
        block.load(units);
        for ((class, weights), sums) in classes.iter().zip(weights).zip(sums) {
            class.factor(&mut block);
            block.add_information(weights, &mut sums.information);
            let (coefficients, spreads) =
                block.slopes(&class.coefficients).split_at(class.coefficients.len());
            for (cell, slope) in sums.coefficients.iter_mut().zip(coefficients) {
                cell.add_products(weights, slope);
            }
            add_outer(spreads, weights, &mut sums.spreads);
        }
    }

    fn merge(&self, total: &mut Totals, part: Totals) {
        let cells = total.coefficients.iter_mut().chain(&mut total.spreads);
        cells.zip(part.coefficients.iter().chain(&part.spreads)).for_each(|(total, part)| total.add(part));
        total.information.merge(&part.information);
    }

    /// Exact for the coefficients, and from the products of scores for the variances.
    fn local(&self, own: &[f64], sums: Totals) -> Local {
        let (links, fixed) = (self.links(own), Vec::from_iter(0..self.clusters.n_fixed()));
        let (spreads, mut information) =
            (outer_totals(&sums.spreads, links.len()), Matrix::zeros(own.len(), own.len()));
        let mut gradient = Vec::from_iter(sums.coefficients.iter().map(|cell| cell.iter().sum::<f64>()));
        gradient.resize(own.len(), 0.0);
        let (places, factors): (Vec<usize>, Vec<f64>) = links.into_iter().unzip();
        (0..places.len()).for_each(|j| gradient[places[j]] = factors[j] * spreads.gradient[j]);
        information.add_at(&fixed, &fixed, &sums.information.total());
        information.add_at(&places, &places, &spreads.information.rescaled(&factors));
        Local {
            information: self.coordinates.scoring(own, information, &gradient),
            gradient: self.coordinates.gradient(own, gradient),
        }
    }

    fn scores(&self, _: usize, own: &[f64], units: Range<usize>) -> Feasible<Matrix> {
        let (class, mut scores) = (self.class(own, true), Matrix::zeros(units.len(), own.len()));
        let links = Vec::from_iter((0..class.coefficients.len()).map(|j| (j, 1.0)).chain(self.links(own)));
        simd::dispatch(
            #[inline(always)]
            || {
                let mut block = self.clusters.block();
                for run in parallel::blocks(units.clone(), BLOCK) {
                    block.load(run.clone());
                    class.factor(&mut block);
                    for (slope, &(place, factor)) in block.slopes(&class.coefficients).iter().zip(&links) {
                        let targets = &mut scores.col_mut(place)[run.start - units.start..][..run.len()];
                        targets
                            .iter_mut()
                            .zip(slope.iter())
                            .for_each(|(score, slope)| *score = factor * slope);
                    }
                }
            },
        );
        Ok(self.coordinates.pulled(own, scores))
    }
}
