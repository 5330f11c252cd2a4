//! Mixed items as the component of a mixture.

use std::ops::Range;

use super::LEAST_DISPERSION;
use super::product::Product;
use super::slots::Role;
use crate::error::{Feasible, Infeasible};
use crate::family::{Density, Sums};
use crate::marginal::{Component, ZERO};
use crate::numeric::random::Stream;
use crate::numeric::simd::{BLOCK, Cell, Lane};
use crate::numeric::{Matrix, add_scaled};
use crate::parallel;

/// A class with a variance of its own has collapsed if it has fewer observations than the first of
/// these, or fewer than the second and a variance below `NARROW` times that of another class.
const FEW: (f64, f64) = (5.0, 20.0);
const NARROW: f64 = 1e-3;

/// The table of the packed items, and something for each class and each other item.
pub struct Parts<T> {
    table: Vec<Cell>,
    others: Vec<Vec<T>>,
}

impl Product<'_> {
    /// The slots of the packed items, in the order of their own component.
    fn packed_slots(&self) -> impl Iterator<Item = &super::Slot> {
        self.slots.of.iter().flat_map(|items| items[..self.n_plain].iter().flatten())
    }

    fn packed_params(&self, params: &[f64]) -> Vec<f64> {
        self.packed_slots().map(|slot| slot.value(params)).collect()
    }

    fn for_others<T>(&self, make: impl Fn(usize, usize) -> T) -> Vec<Vec<T>> {
        let items = || self.n_plain..self.model.items.len();
        (0..self.n_classes()).map(|class| items().map(|item| make(class, item)).collect()).collect()
    }

    fn slopes(&self, params: &[f64], table: Vec<Cell>, others: &[Vec<Sums>]) -> Vec<f64> {
        let packed = self.packed.as_ref().map(|packed| packed.gradient(&self.packed_params(params), table));
        let slots = self.slots.of.iter().flat_map(|items| items[self.n_plain..].iter().flatten());
        let others = slots.zip(others.iter().flatten().flat_map(|sums| &sums.gradient));
        let mut gradient = vec![0.0; params.len()];
        for (slot, slope) in self.packed_slots().zip(packed.iter().flatten()).chain(others) {
            slot.param.into_iter().for_each(|param| gradient[param] += slot.factor * slope);
        }
        gradient
    }
}

impl<'a> Component for Product<'a> {
    type Prepared = Parts<Box<dyn Density + 'a>>;
    type Statistics = Parts<Sums>;

    fn n_classes(&self) -> usize {
        self.slots.of.len()
    }

    fn n_params(&self) -> usize {
        self.slots.roles.len()
    }

    fn simplices(&self) -> Vec<Range<usize>> {
        self.slots.simplices.clone()
    }

    fn lower_bounds(&self) -> Vec<(usize, f64)> {
        let bound = |(param, role): (usize, &Role)| match role {
            Role::Rate => Some((param, ZERO)),
            Role::Dispersion => Some((param, LEAST_DISPERSION)),
            _ => None,
        };
        self.slots.roles.iter().enumerate().filter_map(bound).collect()
    }

    fn is_exchangeable(&self) -> bool {
        self.model.ties.is_none()
    }

    fn is_degenerate(&self, params: &[f64], totals: &[f64]) -> bool {
        let has_collapsed = |run: &Range<usize>| {
            let variances: Vec<f64> =
                run.clone().filter(|&j| self.slots.roles[j] == Role::Variance).map(|j| params[j]).collect();
            let widest = variances.iter().copied().fold(0.0, f64::max);
            let is_spike = |(&variance, &total): (&f64, &f64)| {
                total < FEW.0 || (total < FEW.1 && variance < NARROW * widest)
            };
            variances.len() > 1 && variances.iter().zip(totals).any(is_spike)
        };
        self.slots.regressions.iter().any(has_collapsed)
    }

    fn start(&self, stream: &mut Stream) -> Vec<f64> {
        self.random_start(stream)
    }

    fn prepare(&self, params: &[f64]) -> Feasible<Self::Prepared> {
        if params.iter().zip(&self.slots.roles).any(|(&value, &role)| role == Role::Variance && value <= 0.0)
        {
            return Err(Infeasible::NotPositiveDefinite);
        }
        let table =
            self.packed.as_ref().map(|packed| packed.prepare(&self.packed_params(params))).transpose()?;
        Ok(Parts {
            table: table.unwrap_or_default(),
            others: self.for_others(|class, item| self.density(params, class, item)),
        })
    }

    #[inline(always)]
    fn add_log_densities(&self, prepared: &Self::Prepared, units: Range<usize>, densities: &mut [Lane]) {
        if let Some(packed) = &self.packed {
            packed.add_log_densities(&prepared.table, units.clone(), densities);
        }
        let constants = Lane::padded(&self.constants[units.clone()]);
        for (lane, items) in densities.iter_mut().zip(&prepared.others) {
            lane.add(&constants);
            items.iter().for_each(|item| item.add_log(units.clone(), lane));
        }
    }

    fn statistics(&self) -> Parts<Sums> {
        let table = self.packed.as_ref().map(Component::statistics).unwrap_or_default();
        Parts { table, others: self.for_others(|class, item| Sums::zeros(self.slots.of[class][item].len())) }
    }

    #[inline(always)]
    fn accumulate(
        &self,
        prepared: &Self::Prepared,
        units: Range<usize>,
        weights: &[Lane],
        total: &mut Parts<Sums>,
    ) {
        if let Some(packed) = &self.packed {
            packed.accumulate(&prepared.table, units.clone(), weights, &mut total.table);
        }
        for ((items, sums), weights) in prepared.others.iter().zip(&mut total.others).zip(weights) {
            items.iter().zip(sums).for_each(|(item, sums)| item.accumulate(units.clone(), weights, sums));
        }
    }

    fn merge(&self, total: &mut Parts<Sums>, part: Parts<Sums>) {
        total.table.iter_mut().zip(&part.table).for_each(|(total, part)| total.add(part));
        for (total, part) in total.others.iter_mut().flatten().zip(part.others.iter().flatten()) {
            add_scaled(&mut total.gradient, 1.0, &part.gradient);
            add_scaled(total.information.as_mut_slice(), 1.0, part.information.as_slice());
        }
    }

    fn maximize(&self, params: &[f64], Parts { table, others }: Parts<Sums>) -> Feasible<Vec<f64>> {
        self.improved(params, &self.slopes(params, table, &others), &others)
    }

    fn gradient(&self, params: &[f64], Parts { table, others }: Parts<Sums>) -> Vec<f64> {
        self.slopes(params, table, &others)
    }

    fn scores(&self, params: &[f64], units: Range<usize>, weights: &Matrix) -> Matrix {
        let mut total = Matrix::zeros(units.len(), params.len());
        for class in 0..self.n_classes() {
            let own =
                side_by_side(&self.densities(params, class), units.clone(), |item, units| item.scores(units));
            for (j, slot, param) in self
                .slots
                .in_class(class)
                .enumerate()
                .filter_map(|(j, slot)| Some((j, slot, slot.param?)))
                .take(own.cols())
            {
                for ((total, score), weight) in
                    total.col_mut(param).iter_mut().zip(own.col(j)).zip(weights.col(class))
                {
                    *total += slot.factor * weight * score;
                }
            }
        }
        total
    }

    /// Two items give the product of their scores, and one item its own curvature.
    fn add_curvature(&self, params: &[f64], units: Range<usize>, weights: &Matrix, total: &mut Matrix) {
        for class in 0..self.n_classes() {
            let (items, weights) = (self.densities(params, class), weights.col(class));
            let scores = side_by_side(&items, units.clone(), |item, units| item.scores(units));
            let mut own = Matrix::from_fn(scores.rows(), scores.cols(), |i, j| weights[i] * scores[(i, j)])
                .t_dot(&scores);
            let mut first = 0;
            for (item, slots) in items.iter().zip(&self.slots.of[class]) {
                let part = |block: Range<usize>| {
                    item.curvature(
                        block.clone(),
                        &Lane::padded(&weights[block.start - units.start..block.end - units.start]),
                    )
                };
                let zero = Matrix::zeros(slots.len(), slots.len());
                let block = parallel::blocks(units.clone(), BLOCK)
                    .fold(zero, |sum, block| sum.plus(1.0, &part(block)))
                    .mirrored();
                (0..slots.len()).for_each(|j| {
                    own.col_mut(first + j)[first..][..slots.len()].copy_from_slice(block.col(j))
                });
                first += slots.len();
            }
            let free: Vec<_> = self
                .slots
                .in_class(class)
                .enumerate()
                .filter_map(|(a, slot)| Some((a, slot.param?, slot.factor)))
                .collect();
            for &(b, j, right) in &free {
                free.iter().for_each(|&(a, i, left)| total[(i, j)] += left * right * own[(a, b)]);
            }
        }
    }

    fn item_moments(&self, params: &[f64], units: Range<usize>, class: usize) -> Option<[Matrix; 2]> {
        let items = self.densities(params, class);
        Some([0, 1].map(|side| {
            side_by_side(&items, units.clone(), |item, units| {
                item.moments(units).iter().map(|lanes| lanes[side]).collect()
            })
        }))
    }

    /// With ties, the classes are reordered by reordering those.
    fn reordered(&self, params: &[f64], order: &[usize]) -> Vec<f64> {
        let (mut next, is_tied) = (params.to_vec(), |param: usize| {
            self.model.ties.is_some() && self.slots.roles[param] == Role::Probability
        });
        for (class, &old) in order.iter().enumerate() {
            let pairs = self
                .slots
                .in_class(class)
                .zip(self.slots.in_class(old))
                .filter_map(|(new, old)| new.param.zip(old.param));
            pairs.filter(|pair| !is_tied(pair.0)).for_each(|(new, old)| next[new] = params[old]);
        }
        next
    }
}

/// The `lanes` of all items as the columns of one matrix, with a row for each unit.
fn side_by_side(
    items: &[Box<dyn Density + '_>],
    units: Range<usize>,
    lanes: impl Fn(&dyn Density, Range<usize>) -> Vec<Lane>,
) -> Matrix {
    let mut all = Matrix::default();
    for block in parallel::blocks(units.clone(), BLOCK) {
        let columns: Vec<Lane> = items.iter().flat_map(|item| lanes(item.as_ref(), block.clone())).collect();
        if all.cols() == 0 {
            all = Matrix::zeros(units.len(), columns.len());
        }
        for (j, lane) in columns.iter().enumerate() {
            all.col_mut(j)[block.start - units.start..][..block.len()].copy_from_slice(&lane[..block.len()]);
        }
    }
    all
}
