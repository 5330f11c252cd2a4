//! Mixtures of structural equation models: the groups of a model in `moments` are unobserved.
//!
//! ```text
//! fₖ(yᵢ | xᵢ) = φ(yᵢ, xᵢ; μₖ(θ), Σₖ(θ)) / φ(xᵢ)
//! ```
//!
//! Fixed covariates `x` have the same moments in every class, so those cancel.

mod component;
mod generalized;
mod order;
mod steps;
#[cfg(test)]
mod tests;

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::Deserialize;

use self::component::Classes;
pub use self::generalized::Generalized;
use super::coordinates::Coordinates;
use super::{Data, Model, Outcomes, Simulate};
use crate::error::Feasible;
use crate::moments::{self, Implied, Structure};
use crate::numeric::random::Stream;
use crate::numeric::{Cholesky, Matrix, dot};

/// The observed variables are the columns of `Data::values`, in their own units.
#[derive(Debug, Clone, Deserialize)]
pub struct Structural {
    /// A block for each class. All have the same cells and a mean structure, and the moments of
    /// fixed covariates have their values. Its constraints keep the variances admissible.
    model: moments::Model,
    coordinates: Coordinates,
    /// The standard deviation of each observed variable.
    spreads: Vec<f64>,
    exchangeable: bool,
}

impl Structural {
    fn structures(&self) -> Vec<Structure> {
        self.model.blocks.iter().cloned().map(Structure::new).collect()
    }

    fn implied(&self, structures: &[Structure], params: &[f64]) -> Feasible<Vec<Implied>> {
        let values = self.coordinates.values(params);
        structures.iter().map(|structure| structure.implied(&values)).collect()
    }

    /// The rows of the parameter table, for each column of `params`: the cells, then what is defined.
    pub fn rows(&self, params: &Matrix) -> Matrix {
        let column = |draw: usize| {
            let mut rows = self.cells(params.col(draw));
            rows.extend(Vec::from_iter(self.model.defined.iter().map(|formula| formula.value(&rows))));
            rows
        };
        let height = self.model.cells().count() + self.model.defined.len();
        Matrix::from_columns(height, &Vec::from_iter((0..params.cols()).map(column)))
    }

    fn cells(&self, params: &[f64]) -> Vec<f64> {
        let values = self.coordinates.values(params);
        let value = |cell: &moments::Cell| cell.free.map(|param| values[param]).or(cell.value);
        self.model.cells().map(|cell| value(cell).unwrap_or(f64::NAN)).collect()
    }

    /// The derivatives of [`Self::rows`]: rows × parameters.
    pub fn jacobian(&self, params: &[f64]) -> Matrix {
        let cells = self.cells(params);
        let slopes = Vec::from_iter(self.model.defined.iter().map(|formula| formula.evaluate(&cells).1));
        let mut jacobian = Matrix::zeros(cells.len() + slopes.len(), params.len());
        for (row, param) in self.model.cells().enumerate().filter_map(|(row, cell)| Some((row, cell.free?))) {
            jacobian[(row, param)] = 1.0;
            (cells.len()..).zip(&slopes).for_each(|(at, slopes)| jacobian[(at, param)] += slopes[row]);
        }
        self.coordinates.pulled(params, jacobian)
    }

    /// For each class: the means of all variables, their covariances, and the means' derivatives.
    pub fn moments(&self, params: &[f64]) -> Feasible<Vec<(Vec<f64>, Matrix, Matrix)>> {
        let structures = self.structures();
        let class = |(structure, Implied { ram, .. }): (&Structure, Implied)| {
            let mut slopes = Matrix::zeros(ram.mean.len(), params.len());
            for direction in structure.directions.iter().filter(|direction| direction.mean.is_some()) {
                let cell = direction.cell;
                let reach = if cell.is_intercept() { 1.0 } else { ram.mean[cell.col] };
                crate::numeric::add_scaled(
                    slopes.col_mut(direction.param),
                    reach,
                    ram.mean_total.col(cell.row),
                );
            }
            (ram.mean, ram.cov, self.coordinates.pulled(params, slopes))
        };
        Ok(structures.iter().zip(self.implied(&structures, params)?).map(class).collect())
    }
}

impl Model for Structural {
    type Component<'a> = Classes<'a>;

    fn component<'a>(
        &'a self,
        data: Data<'a>,
        _: usize,
        _: Option<&[usize]>,
        weights: Option<&[f64]>,
    ) -> Classes<'a> {
        Classes::new(self, data.values, weights)
    }
}

impl Simulate for Structural {
    /// With the covariates first, `μ + Lz` keeps their values if their part of `z` is solved for.
    fn simulate(
        &self,
        data: Data<'_>,
        _: usize,
        params: &[f64],
        classes: &[usize],
        stream: &mut Stream,
        outcomes: &mut Outcomes,
    ) {
        let given = self.model.blocks[0].given();
        let order = (0..self.spreads.len()).filter(|j| !given.contains(j));
        let order = Vec::from_iter(given.iter().copied().chain(order));
        let root = |implied: Implied| {
            Ok((Cholesky::new(implied.cov.select(&order, &order))?.lower().transpose(), implied.mean))
        };
        let known =
            self.implied(&self.structures(), params).and_then(|all| all.into_iter().map(root).collect());
        let (known, mut noise): (Vec<_>, _) = (known.expect("the parameters are fitted"), Vec::new());
        for (row, (root, mean)) in classes.iter().map(|&class| &known[class]).enumerate() {
            noise.clear();
            for (place, &j) in order.iter().enumerate() {
                let (expected, spread) =
                    (mean[j] + dot(&root.col(place)[..place], &noise), root[(place, place)]);
                let value = data.values.col(j)[row];
                if place < given.len() {
                    noise.push((value - expected) / spread);
                    continue;
                }
                noise.push(stream.sample(StandardNormal));
                if !value.is_nan() {
                    outcomes.values[j * classes.len() + row] = expected + spread * noise[place];
                }
            }
        }
    }
}
