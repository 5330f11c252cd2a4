//! The items of a model, bound to their data.

use std::sync::Arc;

use super::slots::Slots;
use super::{Indicators, Item, ItemFamily};
use crate::family::{
    Answers, Density, Family, Gaussian, MISSING, NegativeBinomial, Nominal, Numeric, Ordinal, Poisson, Table,
    Tilted,
};
use crate::marginal::Data;
use crate::marginal::categorical::Categorical;

/// The density of a class is the product of those of its items.
pub struct Product<'a> {
    pub(super) model: &'a Indicators,
    pub(super) data: Data<'a>,
    pub(super) slots: Slots,
    /// The first `n_plain` items are single categorical columns. Their E-step is `packed`.
    pub(super) n_plain: usize,
    pub(super) packed: Option<Categorical>,
    /// For each item that is a table.
    answers: Vec<Option<Arc<Answers>>>,
    /// The terms of each unit's log density that have no parameters.
    pub(super) constants: Vec<f64>,
    /// For each column of codes, the weight of each level. Starts are drawn around them.
    pub(super) margins: Vec<Vec<f64>>,
}

impl<'a> Product<'a> {
    pub(super) fn new(
        model: &'a Indicators,
        data: Data<'a>,
        n_classes: usize,
        distinct: Option<&[usize]>,
        weights: Option<&[f64]>,
    ) -> Self {
        let rows = distinct.map_or_else(|| Vec::from_iter(0..data.n_units()), <[usize]>::to_vec);
        let is_table = |item: &Item| item.family == ItemFamily::Table;
        let n_plain = model.items.iter().take_while(|item| is_table(item) && item.columns.len() == 1).count();
        let answers = |item: &Item| {
            let items = item.columns.iter().map(|&column| (column, model.levels[column])).collect();
            Arc::new(Answers::new(data.codes, items, &rows))
        };
        let margin = |(column, &count): (usize, &usize)| {
            let mut totals = vec![if weights.is_some() { 0.01 } else { 1.0 }; count];
            for (&row, weight) in rows.iter().zip(weights.unwrap_or_default()) {
                let code = data.codes.col(column)[row];
                if code != MISSING {
                    totals[code as usize] += weight;
                }
            }
            totals
        };
        Self {
            slots: Slots::new(model, n_classes),
            packed: (n_plain > 0).then(|| {
                Categorical::new(data.codes.first(n_plain), &model.levels[..n_plain], &rows, n_classes)
            }),
            answers: model.items.iter().map(|item| is_table(item).then(|| answers(item))).collect(),
            constants: constants(model, data, rows.len()),
            margins: model.levels.iter().enumerate().map(margin).collect(),
            model,
            data,
            n_plain,
        }
    }

    pub(super) fn density(&self, params: &[f64], class: usize, position: usize) -> Box<dyn Density + 'a> {
        let own: Vec<f64> = self.slots.of[class][position].iter().map(|slot| slot.value(params)).collect();
        let (item, data) = (&self.model.items[position], self.data);
        let (column, predictors) =
            (item.columns[0], item.predictors.clone().map(|j| data.values.col(j)).collect());
        let (codes, values) = (|| (column, data.codes.col(column)), || (column, data.values.col(column)));
        match item.family {
            ItemFamily::Table => {
                Box::new(Table::new(self.answers[position].clone().expect("a table has answers"), own))
            }
            ItemFamily::Nominal => {
                Box::new(Tilted::<Nominal>::new(codes(), predictors, self.model.levels[column], own))
            }
            ItemFamily::Ordinal => {
                Box::new(Tilted::<Ordinal>::new(codes(), predictors, self.model.levels[column], own))
            }
            ItemFamily::Gaussian => {
                Box::new(Numeric::<Gaussian>::new(values(), predictors, item.scale, &own))
            }
            ItemFamily::Poisson => Box::new(Numeric::<Poisson>::new(values(), predictors, item.scale, &own)),
            ItemFamily::NegativeBinomial => {
                Box::new(Numeric::<NegativeBinomial>::new(values(), predictors, item.scale, &own))
            }
        }
    }

    /// Those of every item in `class`.
    pub(super) fn densities(&self, params: &[f64], class: usize) -> Vec<Box<dyn Density + 'a>> {
        (0..self.model.items.len()).map(|item| self.density(params, class, item)).collect()
    }
}

fn constants(model: &Indicators, data: Data<'_>, n_units: usize) -> Vec<f64> {
    let mut totals = vec![0.0; n_units];
    for item in &model.items {
        let (constant, shift): (fn(_) -> f64, f64) = match item.family {
            ItemFamily::Gaussian => (Gaussian::constant, item.scale.ln()),
            ItemFamily::Poisson => (Poisson::constant, 0.0),
            ItemFamily::NegativeBinomial => (NegativeBinomial::constant, 0.0),
            _ => continue,
        };
        for (total, &value) in
            totals.iter_mut().zip(data.values.col(item.columns[0])).filter(|pair| !pair.1.is_nan())
        {
            *total += constant(value.into()) - shift;
        }
    }
    totals
}
