//! Where each item's own parameters, in each class, lie in the one vector of the model.

use std::ops::Range;

use super::{Indicators, Item, ItemFamily, Slot};
use crate::family::{Logit, Nominal, Ordinal};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Probability,
    Mean,
    /// The mean of a count.
    Rate,
    Slope,
    Variance,
    /// That of a negative binomial item.
    Dispersion,
}

impl Slot {
    pub fn value(&self, params: &[f64]) -> f64 {
        self.param.map_or(self.factor, |param| self.factor * params[param])
    }
}

impl Item {
    /// Those of its own parameters, in the order of its `Density`.
    fn roles(&self, levels: &[usize]) -> Vec<Role> {
        let probabilities =
            || vec![Role::Probability; self.columns.iter().map(|&column| levels[column]).product()];
        let slopes = |n_equations: usize| vec![Role::Slope; n_equations * self.predictors.len()];
        match self.family {
            ItemFamily::Table => probabilities(),
            ItemFamily::Nominal => {
                [probabilities(), slopes(Nominal::n_equations(levels[self.columns[0]]))].concat()
            }
            ItemFamily::Ordinal => {
                [probabilities(), slopes(Ordinal::n_equations(levels[self.columns[0]]))].concat()
            }
            ItemFamily::Gaussian => [vec![Role::Mean], slopes(1), vec![Role::Variance]].concat(),
            ItemFamily::Poisson => [vec![Role::Rate], slopes(1)].concat(),
            ItemFamily::NegativeBinomial => [vec![Role::Rate], slopes(1), vec![Role::Dispersion]].concat(),
        }
    }
}

pub struct Slots {
    /// Classes × items × own parameters.
    pub of: Vec<Vec<Vec<Slot>>>,
    /// Of each parameter of the model.
    pub roles: Vec<Role>,
    /// For each item, the run of its parameters that are not probabilities.
    pub regressions: Vec<Range<usize>>,
    pub simplices: Vec<Range<usize>>,
}

impl Slots {
    pub fn new(model: &Indicators, n_classes: usize) -> Self {
        let own: Vec<Vec<Role>> = model.items.iter().map(|item| item.roles(&model.levels)).collect();
        let mut slots = Self::of_probabilities(model, &own, n_classes);
        for (item, roles) in own.iter().enumerate() {
            let first = slots.roles.len();
            for &role in roles.iter().filter(|&&role| role != Role::Probability) {
                let varies = match role {
                    Role::Slope => model.varying_slopes,
                    Role::Variance | Role::Dispersion => model.varying_dispersions,
                    _ => true,
                };
                for (class, items) in slots.of.iter_mut().enumerate() {
                    slots.roles.extend((varies || class == 0).then_some(role));
                    items[item].push(Slot { param: Some(slots.roles.len() - 1), factor: 1.0 });
                }
            }
            slots.regressions.push(first..slots.roles.len());
        }
        slots
    }

    /// The free probabilities of one item in one class are a whole simplex, which others may share.
    fn of_probabilities(model: &Indicators, own: &[Vec<Role>], n_classes: usize) -> Self {
        let slot = |cell: usize| {
            model.ties.as_ref().map_or(Slot { param: Some(cell), factor: 1.0 }, |ties| ties[cell])
        };
        let (mut cells, mut of, mut simplices) =
            (0.., vec![Vec::new(); n_classes], Vec::<Range<usize>>::new());
        for items in &mut of {
            for roles in own {
                let count = roles.iter().filter(|&&role| role == Role::Probability).count();
                let slots: Vec<Slot> = cells.by_ref().take(count).map(slot).collect();
                let params = || slots.iter().filter_map(|slot| slot.param);
                simplices.extend(params().min().zip(params().max()).map(|(first, last)| first..last + 1));
                items.push(slots);
            }
        }
        simplices.sort_by_key(|simplex| simplex.start);
        simplices.dedup();
        let roles = vec![Role::Probability; simplices.last().map_or(0, |last| last.end)];
        Self { of, roles, regressions: Vec::new(), simplices }
    }

    /// The slots of all items in a class, one after another.
    pub fn in_class(&self, class: usize) -> impl Iterator<Item = &Slot> {
        self.of[class].iter().flatten()
    }
}
