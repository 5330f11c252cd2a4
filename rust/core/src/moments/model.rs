//! A compiled structural equation model: the cells of its RAM matrices, block by block.

use serde::Deserialize;

use super::Moments;
use super::exploratory::Exploratory;
use crate::params::{Constraints, Expression};

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A path from the factor `col` to its indicator `row`.
    Loading,
    /// A path from `col` to `row`.
    Regression,
    /// The weight of the indicator `col` in the composite `row`.
    Weight,
    /// The (residual) covariance of `row` and `col`.
    Covariance,
    Intercept,
    /// An intercept whose parameter is the variable's mean: see [`Model::with_total_means`].
    Mean,
    /// Threshold number `col`, from 0, of the ordinal variable `row`.
    Threshold,
    /// One over the standard deviation of the response behind an ordinal variable.
    Scale,
}

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Cell {
    pub kind: Kind,
    pub row: usize,
    pub col: usize,
    pub free: Option<usize>,
    /// The fixed value, or the start of a free cell. A cell with neither `free` nor `value` is a
    /// moment of fixed covariates, and takes its sample value.
    pub value: Option<f64>,
}

impl Cell {
    pub fn is_path(&self) -> bool {
        matches!(self.kind, Kind::Loading | Kind::Regression)
    }

    pub fn is_intercept(&self) -> bool {
        matches!(self.kind, Kind::Intercept | Kind::Mean)
    }

    pub fn is_variance(&self) -> bool {
        self.kind == Kind::Covariance && self.row == self.col
    }

    /// Its value, if it is fixed at a number.
    pub fn fixed(&self) -> Option<f64> {
        self.value.filter(|_| self.free.is_none())
    }
}

/// The model of one group at one level. Variables are numbered observed first, then latent.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Block {
    /// The observed variables, for messages.
    pub names: Vec<String>,
    pub n_variables: usize,
    /// The observed variables that only predict.
    pub covariates: Vec<usize>,
    /// Whether the model is conditional on them.
    pub fixed_x: bool,
    /// How many of the last observed variables are auxiliary, and covary with all others.
    #[serde(default)]
    pub n_auxiliary: usize,
    pub cells: Vec<Cell>,
}

impl Block {
    pub fn n_observed(&self) -> usize {
        self.names.len()
    }

    pub fn has_means(&self) -> bool {
        self.cells.iter().any(Cell::is_intercept)
    }

    pub fn has_composites(&self) -> bool {
        self.cells.iter().any(|cell| cell.kind == Kind::Weight)
    }

    /// The covariates that the model is conditional on.
    pub fn given(&self) -> &[usize] {
        if self.fixed_x { &self.covariates } else { &[] }
    }

    fn n_moments_of(&self, size: usize) -> usize {
        size * (size + 1) / 2 + if self.has_means() { size } else { 0 }
    }

    /// The number of sample moments.
    pub fn n_stacked(&self) -> usize {
        self.n_moments_of(self.n_observed())
    }

    /// The number of sample moments that the model has to explain.
    pub fn n_moments(&self) -> usize {
        self.n_stacked() - self.n_moments_of(self.given().len()) - super::composites::n_fixed(self)
    }

    /// Fixes the moments of the given covariates at their values in `sample`.
    pub fn condition_on(&mut self, sample: &Moments) {
        for cell in self.cells.iter_mut().filter(|cell| cell.free.is_none() && cell.value.is_none()) {
            cell.value = Some(if cell.is_intercept() {
                sample.mean[cell.row]
            } else {
                sample.cov[(cell.row, cell.col)]
            });
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct Model {
    pub blocks: Vec<Block>,
    pub n_free: usize,
    /// On the free parameters.
    #[serde(default)]
    pub constraints: Constraints,
    /// Functions of the cells' values, numbered through all blocks.
    #[serde(default)]
    pub defined: Vec<Expression>,
    /// The factors to rotate, if any.
    #[serde(default)]
    pub exploratory: Option<Exploratory>,
}

impl Model {
    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.blocks.iter().flat_map(|block| &block.cells)
    }

    /// Estimates a variable's mean in place of its intercept, wherever the intercept is a
    /// parameter of its own. The model is the same, but a predictor with a mean of 1e9 no longer
    /// makes its slope collinear with the intercept.
    pub fn with_total_means(mut self) -> Self {
        let constrained = self.constraints.touched(self.n_free);
        let mut uses = vec![0; self.n_free];
        self.cells().filter_map(|cell| cell.free).for_each(|param| uses[param] += 1);
        for cell in self.blocks.iter_mut().flat_map(|block| &mut block.cells) {
            let alone = cell.free.is_some_and(|param| uses[param] == 1 && !constrained[param]);
            if cell.kind == Kind::Intercept && alone && cell.value.is_none() {
                cell.kind = Kind::Mean;
            }
        }
        self
    }

    /// This model with the moments of its fixed covariates taken from one sample per block.
    pub fn conditioned_on(&self, samples: &[Moments]) -> Self {
        let mut model = self.clone();
        model.blocks.iter_mut().zip(samples).for_each(|(block, sample)| block.condition_on(sample));
        model
    }

    /// The baseline of CFI and TLI: only covariates and auxiliary variables covary.
    pub fn independence(&self) -> Self {
        self.unstructured(false)
    }

    /// The model in which every pair of variables covaries.
    pub fn saturated(&self) -> Self {
        self.unstructured(true)
    }

    fn unstructured(&self, all_pairs: bool) -> Self {
        let mut n_free = 0;
        let convert = |block: &Block| {
            let size = block.n_observed();
            let mut is_covariate = vec![false; size];
            block.covariates.iter().for_each(|&variable| is_covariate[variable] = true);
            let means = (0..size).filter(|_| block.has_means()).map(|row| (Kind::Mean, row, row));
            let pairs = (0..size).flat_map(|col| (col..size).map(move |row| (Kind::Covariance, row, col)));
            let cells = means.chain(pairs).filter_map(|(kind, row, col)| {
                let covariates = is_covariate[row] && is_covariate[col];
                (all_pairs || row == col || covariates || row >= size - block.n_auxiliary).then(|| {
                    let free = (!(covariates && block.fixed_x)).then_some(n_free);
                    n_free += usize::from(free.is_some());
                    Cell { kind, row, col, free, value: None }
                })
            });
            Block { n_variables: size, cells: cells.collect(), ..block.clone() }
        };
        let blocks = self.blocks.iter().map(convert).collect();
        Self { blocks, n_free, constraints: Constraints::default(), defined: Vec::new(), exploratory: None }
    }

    /// The parameters of a model without latent variables or paths that reproduce `samples`.
    pub fn read_off(&self, samples: &[Moments]) -> Vec<f64> {
        let mut params = vec![0.0; self.n_free];
        for (block, sample) in self.blocks.iter().zip(samples) {
            for (cell, param) in block.cells.iter().filter_map(|cell| Some((cell, cell.free?))) {
                params[param] = if cell.is_intercept() {
                    sample.mean[cell.row]
                } else {
                    sample.cov[(cell.row, cell.col)]
                };
            }
        }
        params
    }
}
