//! The log densities of a piece's rows, with their derivatives in the arguments, as columns.

use crate::family::response::{Derivatives, Distribution, Order, Response, Rows, Shares};
use crate::numeric::simd::{BLOCK, Lane};
use crate::parallel;

pub struct Density<'a> {
    pub response: &'a Response,
    pub values: &'a [f64],
    /// Each may be empty.
    pub trials: &'a [f64],
    pub weights: &'a [f64],
}

/// Some derivatives of each row's log density, each named by the sorted list of its arguments.
#[derive(Clone)]
pub struct Terms<'a> {
    names: &'a [Vec<usize>],
    columns: Vec<Vec<f64>>,
}

impl<'a> Terms<'a> {
    /// `names` run from the lowest order to the highest.
    pub fn new(names: &'a [Vec<usize>], n_rows: usize) -> Self {
        Self { names, columns: vec![vec![0.0; n_rows]; names.len()] }
    }

    pub fn order(&self) -> usize {
        self.names.last().map_or(0, Vec::len)
    }

    pub fn of<const N: usize>(&self, mut arguments: [usize; N]) -> &[f64] {
        arguments.sort_unstable();
        let place = self.names.binary_search_by(|name| (name.len(), &name[..]).cmp(&(N, &arguments[..])));
        place.map_or(&[], |place| &self.columns[place])
    }
}

/// The names of the derivatives up to `order`. Of a third, at least two arguments are `random`.
pub fn names(used: &[usize], random: &[usize], order: usize) -> Vec<Vec<usize>> {
    let mut names = vec![Vec::new()];
    for length in 1..=order {
        let shorter = names.iter().filter(|name| name.len() == length - 1);
        let more = if length == 3 { random } else { used };
        let longer = shorter.flat_map(|name| more.iter().map(|&argument| [&name[..], &[argument]].concat()));
        let mut longer = Vec::from_iter(longer);
        longer.retain(|name| length < 3 || name.iter().filter(|k| random.contains(k)).count() >= 2);
        longer.iter_mut().for_each(|name| name.sort_unstable());
        longer.sort_unstable();
        longer.dedup();
        names.extend(longer);
    }
    names
}

impl Density<'_> {
    /// `arguments` has a column for each, which is empty if the density lacks it.
    pub fn evaluate(&self, arguments: &[Vec<f64>], thresholds: &[f64], terms: &mut Terms) {
        let order = if terms.order() == 3 { Order::Third } else { Order::Second };
        let (mut derivatives, mut shares) = (Derivatives::default(), Shares::default());
        for block in parallel::blocks(0..self.values.len(), BLOCK) {
            let (values, part) =
                (&self.values[block.clone()], |k: usize| arguments[k].get(block.clone()).unwrap_or_default());
            let columns =
                terms.names.iter().zip(terms.columns.iter_mut().map(|column| &mut column[block.clone()]));
            if self.response.family == Distribution::Nominal {
                shares.evaluate(values, &Vec::from_iter((0..arguments.len()).map(|k| Lane::padded(part(k)))));
                for (name, column) in columns {
                    let lane = match name[..] {
                        [j] => shares.first(j),
                        [j, k] => shares.second(j, k),
                        [j, k, l] => shares.third(j, k, l),
                        _ => shares.log_density,
                    };
                    column.copy_from_slice(&lane[..values.len()]);
                }
            } else {
                let trials = self.trials.get(block.clone()).unwrap_or_default();
                let rows = Rows {
                    values,
                    trials,
                    predictor: part(0),
                    dispersion: part(1),
                    zero: part(2),
                    thresholds,
                };
                self.response.evaluate(&rows, order, &mut derivatives);
                columns.for_each(|(name, column)| {
                    column.copy_from_slice(&derivatives.along(name)[..values.len()])
                });
            }
        }
        for column in &mut terms.columns {
            column.iter_mut().zip(self.weights).for_each(|(term, weight)| *term *= weight);
        }
    }
}
