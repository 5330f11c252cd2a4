//! Starting values and the M-step: one scoring step for each item, exact where there are no predictors.

use rand::RngExt;
use rand_distr::Exp1;

use super::product::Product;
use super::slots::Role;
use super::{ItemFamily, LEAST_DISPERSION};
use crate::error::{Feasible, Infeasible};
use crate::family::Sums;
use crate::marginal::categorical::LEAST_IN_EM;
use crate::numeric::random::Stream;
use crate::numeric::{Cholesky, Matrix};

/// A variance this far below the item's own has collapsed.
const COLLAPSED: f64 = 1e-10;
/// The longest step of a slope on the log or logit scale.
const LONGEST_STEP: f64 = 1.0;
/// The most by which a step may multiply or divide a positive parameter, unless the step is exact.
const LARGEST_FACTOR: f64 = 30.0;

impl Product<'_> {
    /// Each class starts near the numbers of one random unit, with random probabilities.
    pub(super) fn random_start(&self, stream: &mut Stream) -> Vec<f64> {
        // With many items, classes that start far apart would leave some without members.
        let spread = (8.0 / self.model.items.len() as f64).sqrt().min(1.0);
        let mut params: Vec<f64> =
            self.slots.roles.iter().map(|&role| f64::from(role != Role::Slope)).collect();
        for items in &self.slots.of {
            let unit = stream.random_range(0..self.data.n_units());
            for (item, slots) in self.model.order.iter().map(|&j| (&self.model.items[j], &items[j])) {
                let value =
                    || Some(self.data.values.col(item.columns[0])[unit]).filter(|value| !value.is_nan());
                for (cell, param) in
                    slots.iter().enumerate().filter_map(|(cell, slot)| Some((cell, slot.param?)))
                {
                    params[param] = match self.slots.roles[param] {
                        Role::Probability => {
                            self.centre(&item.columns, cell)
                                * (0.01 + stream.sample::<f64, _>(Exp1)).powf(spread)
                        }
                        // The jitter keeps classes apart that drew equal values.
                        Role::Mean => spread * (value().unwrap_or(0.0) + stream.random_range(-0.1..0.1)),
                        Role::Rate => (value().map_or(1.0, |count| 0.7 * count / item.scale)
                            + stream.random_range(0.1..0.5))
                        .powf(spread),
                        _ => continue,
                    };
                }
            }
        }
        self.normalize(&mut params);
        params
    }

    /// The weight of a cell if its columns were independent.
    fn centre(&self, columns: &[usize], mut cell: usize) -> f64 {
        let weight = |&column: &usize| {
            let margin = &self.margins[column];
            let level = cell % margin.len();
            cell /= margin.len();
            margin[level]
        };
        columns.iter().rev().map(weight).product()
    }

    fn normalize(&self, params: &mut [f64]) {
        for simplex in &self.slots.simplices {
            let total: f64 = params[simplex.clone()].iter().sum();
            params[simplex.clone()].iter_mut().for_each(|share| *share = (*share / total).max(LEAST_IN_EM));
        }
    }

    /// `sums` has those of the items that are not packed, class by class.
    pub(super) fn improved(
        &self,
        params: &[f64],
        gradient: &[f64],
        sums: &[Vec<Sums>],
    ) -> Feasible<Vec<f64>> {
        let (mut next, mut paces) = (params.to_vec(), vec![0.0; params.len()]);
        for item in self.n_plain..self.model.items.len() {
            let run = self.slots.regressions[item].clone();
            let mut information = Matrix::zeros(run.len(), run.len());
            for (slots, sums) in self.slots.of.iter().zip(sums) {
                let own = &sums[item - self.n_plain].information;
                let free = || slots[item].iter().enumerate().filter_map(|(a, slot)| Some((a, slot.param?)));
                free().for_each(|(a, param)| paces[param] += own[(a, a)]);
                for (a, i) in free().filter(|slot| run.contains(&slot.1)) {
                    for (b, j) in free().filter(|slot| run.contains(&slot.1)) {
                        information[(i - run.start, j - run.start)] += own[(a.max(b), a.min(b))];
                    }
                }
            }
            if !run.is_empty() {
                self.step_regression(item, information, &gradient[run.clone()], &mut next[run])?;
            }
        }
        for simplex in &self.slots.simplices {
            let total: f64 = simplex.clone().map(|j| params[j] * gradient[j]).sum();
            // Otherwise nobody in the class answered the item.
            for j in simplex.clone().filter(|_| total > 1e-200) {
                next[j] *= if paces[j] > 0.0 {
                    (1.0 + (gradient[j] - total) / paces[j]).max(1.0 / LARGEST_FACTOR)
                } else {
                    gradient[j] / total
                };
            }
        }
        self.normalize(&mut next);
        Ok(next)
    }

    fn step_regression(
        &self,
        item: usize,
        mut information: Matrix,
        gradient: &[f64],
        params: &mut [f64],
    ) -> Feasible<()> {
        // A class may have no answers to the item, or its predictors no variance.
        (0..params.len()).for_each(|j| information[(j, j)] = information[(j, j)] * (1.0 + 1e-9) + 1e-100);
        let step = Cholesky::new(information)?.solve(gradient);
        let roles = &self.slots.roles[self.slots.regressions[item].clone()];
        let is_limited =
            |role: Role| role == Role::Slope && self.model.items[item].family != ItemFamily::Gaussian;
        let longest = step
            .iter()
            .zip(roles)
            .filter(|pair| is_limited(*pair.1))
            .fold(LONGEST_STEP, |most, pair| most.max(pair.0.abs()));
        for ((value, step), role) in params.iter_mut().zip(step).zip(roles) {
            let moved = *value + step * LONGEST_STEP / longest;
            let limited = moved.max(*value / LARGEST_FACTOR).min(*value * LARGEST_FACTOR);
            *value = match role {
                Role::Rate => limited.max(LEAST_IN_EM),
                Role::Dispersion => limited.max(10.0 * LEAST_DISPERSION),
                Role::Variance if moved < COLLAPSED => return Err(Infeasible::NotPositiveDefinite),
                _ => moved,
            };
        }
        Ok(())
    }
}
