//! A Markov chain of classes over items: hidden Markov and latent transition models.
//!
//! ```text
//! f(y) = ∫ Σ_c P(c₁ | x) Πₜ P(cₜ | cₜ₋₁, xₜ) Πₜ f(yₜ | cₜ, z) φ(z) dz
//! ```
//!
//! Each factor is a [`part`]: the items of a latent class model. The first state is one nominal item,
//! and the next state is one whose class is the state before. A random intercept `z` is a direct effect
//! on every item. This folder adds only the sum over paths.
//!
//! To the driver a chain is a mixture of one class, whose units are the series. The parameters are
//! those of the first state, of each set of transitions, and of each set of items.

mod answers;
mod component;
mod draws;
mod order;
mod part;
mod paths;
mod recursion;
mod rows;
mod simulate;
mod spares;
#[cfg(test)]
mod tests;
mod tile;
mod tree;
mod wave;

use std::ops::Range;

use serde::Deserialize;

use self::paths::{Paths, View};
use super::indicators::Indicators;
use super::latent_class::table_deficiency;
use super::{Data, Model};
use crate::error::Result;
use crate::family::Patterns;
use crate::numeric::quadrature::Rule;

pub use answers::{Question, Questions};
pub(super) use wave::Wave;

/// In wide data a unit is one row, whose codes and values have each wave's items in turn. In long data
/// it has the rows within its `bounds`, and the last column of values numbers their steps from 0.
#[derive(Debug, Clone, Deserialize)]
pub struct Chain {
    pub n_states: usize,
    /// `None` for long data.
    pub n_waves: Option<usize>,
    /// Its predictors are the covariates of the data.
    pub initial: Indicators,
    /// One for all steps, or one for each wave but the first, with the columns of values that predict it.
    pub transitions: Vec<(Indicators, Range<usize>)>,
    /// The items of one step, with the random intercept as their last column of values.
    pub items: Indicators,
    /// The number of numeric items.
    pub n_numeric: usize,
    /// 1, or the number of waves if each has its own parameters.
    pub n_item_sets: usize,
    /// 1 without a random intercept.
    pub n_nodes: usize,
    /// Their positions among the parameters of the items.
    pub loadings: Vec<usize>,
    /// The step whose state a three-step analysis takes as the class.
    pub wave: Option<usize>,
}

/// One row of data, as a step of its series.
#[derive(Clone, Copy)]
struct Occasion {
    step: usize,
    row: usize,
    /// Which run of columns has its items.
    wave: usize,
}

impl Chain {
    /// An even grid resolves steep items better than Gauss–Hermite. Its reach grows with its fineness.
    fn rule(&self) -> Rule {
        let reach = (1.1 * (self.n_nodes as f64).sqrt()).min(7.0);
        if self.n_nodes == 1 { Rule::hermite(1) } else { Rule::even(self.n_nodes, reach) }
    }

    fn occasions(&self, data: Data<'_>, unit: usize) -> impl Iterator<Item = Occasion> {
        let rows = data.bounds.map(|bounds| bounds[unit] as usize..bounds[unit + 1] as usize);
        let steps = rows.is_some().then(|| data.values.col(data.values.cols() - 1));
        rows.unwrap_or(0..self.n_waves.unwrap_or(0)).map(move |place| match steps {
            Some(steps) => Occasion { step: steps[place] as usize, row: place, wave: 0 },
            None => Occasion { step: place, row: unit, wave: place },
        })
    }

    /// The part that leads into `step`.
    fn move_part(&self, step: usize) -> usize {
        step.min(self.transitions.len())
    }

    fn item_part(&self, step: usize) -> usize {
        1 + self.transitions.len() + step.min(self.n_item_sets - 1)
    }

    /// The levels of all waves' items, if the data are a contingency table.
    fn table_levels(&self) -> Option<Vec<usize>> {
        let is_table = self.n_numeric == 0 && self.transitions.iter().all(|set| set.1.is_empty());
        self.n_waves.filter(|_| is_table).map(|count| self.items.levels.repeat(count))
    }
}

impl Model for Chain {
    type Component<'a> = Paths<'a>;

    fn component<'a>(
        &'a self,
        data: Data<'a>,
        _: usize,
        distinct: Option<&[usize]>,
        weights: Option<&[f64]>,
    ) -> Paths<'a> {
        let units = distinct.map_or_else(|| Vec::from_iter(0..data.n_units()), <[usize]>::to_vec);
        Paths::new(self, data, units, weights, View::default())
    }

    fn patterns(&self, data: Data<'_>) -> Option<Patterns> {
        self.table_levels().map(|levels| Patterns::new(data.codes, &levels))
    }

    fn structural_deficiency(&self, _: usize) -> Result<(usize, Vec<usize>)> {
        self.table_levels().map_or(Ok((0, Vec::new())), |levels| table_deficiency(self, &levels, 1))
    }
}
