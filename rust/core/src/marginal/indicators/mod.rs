//! Latent classes with items of several families, direct effects of covariates, locally dependent
//! sets of items, and fixed or equal probabilities.

mod component;
mod product;
mod slots;
#[cfg(test)]
mod tests;
mod update;

use std::ops::Range;

use serde::Deserialize;

use self::product::Product;
use super::latent_class::table_deficiency;
use super::{Data, Model, Outcomes, Simulate};
use crate::error::Result;
use crate::family::Patterns;
use crate::numeric::random::Stream;
use crate::numeric::simd::BLOCK;
use crate::parallel;

/// The least dispersion of a negative binomial item, times its mean. It stands for 0.
pub const LEAST_DISPERSION: f64 = 1e-8;

/// The parameters are all probabilities (class after class, or as `ties` numbers them), and then the
/// rest item by item: for each of an item's other parameters, one value or one for each class.
#[derive(Debug, Clone, Deserialize)]
pub struct Indicators {
    /// The number of levels of each column of codes.
    pub levels: Vec<usize>,
    /// Tables of a single column come first, in the order of the columns.
    pub items: Vec<Item>,
    /// The items in the order in which random numbers are drawn.
    pub order: Vec<usize>,
    pub varying_dispersions: bool,
    pub varying_slopes: bool,
    /// With fixed or equal probabilities, the source of each: class after class and item after item.
    pub ties: Option<Vec<Slot>>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Item {
    pub family: ItemFamily,
    /// Its columns of codes, or its one column of values.
    pub columns: Vec<usize>,
    /// Columns of values: centred, uncorrelated and of unit variance.
    pub predictors: Range<usize>,
    /// The standard deviation that a Gaussian item was divided by, or the mean of a count.
    pub scale: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemFamily {
    /// Categorical columns without predictors.
    Table,
    Nominal,
    Ordinal,
    Gaussian,
    Poisson,
    NegativeBinomial,
}

/// The value `factor · params[param]`, or `factor` itself without a parameter.
#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Slot {
    pub param: Option<usize>,
    pub factor: f64,
}

impl Indicators {
    fn is_table(&self) -> bool {
        self.items.iter().all(|item| item.family == ItemFamily::Table)
    }
}

impl Model for Indicators {
    type Component<'a> = Product<'a>;

    fn component<'a>(
        &'a self,
        data: Data<'a>,
        n_classes: usize,
        distinct: Option<&[usize]>,
        weights: Option<&[f64]>,
    ) -> Product<'a> {
        Product::new(self, data, n_classes, distinct, weights)
    }

    fn patterns(&self, data: Data<'_>) -> Option<Patterns> {
        self.is_table().then(|| Patterns::new(data.codes, &self.levels))
    }

    fn structural_deficiency(&self, n_classes: usize) -> Result<(usize, Vec<usize>)> {
        if self.is_table() { table_deficiency(self, &self.levels, n_classes) } else { Ok((0, Vec::new())) }
    }
}

impl Simulate for Indicators {
    fn simulate(
        &self,
        data: Data<'_>,
        n_classes: usize,
        params: &[f64],
        classes: &[usize],
        stream: &mut Stream,
        outcomes: &mut Outcomes,
    ) {
        let product = Product::new(self, data, n_classes, None, None);
        for (class, &item) in
            (0..n_classes).flat_map(|class| self.order.iter().map(move |item| (class, item)))
        {
            let density = product.density(params, class, item);
            for units in parallel::blocks(0..classes.len(), BLOCK) {
                let chosen: Vec<usize> = units.clone().filter(|&unit| classes[unit] == class).collect();
                density.draw(units, &chosen, stream, &mut outcomes.codes, &mut outcomes.values);
            }
        }
    }
}
