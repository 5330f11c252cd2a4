//! The fixed part, which is a regression's, as columns that add to the arguments of the density.

use std::ops::Range;

use crate::control::Control;
use crate::error::Result;
use crate::family::response::{Distribution, Zeros};
use crate::likelihood::{Arrays, Likelihood, Search, climb};
use crate::numeric::Matrix;
use crate::numeric::random::Stream;
use crate::params::Constraints;
use crate::regression::{Bound, Regression};

pub struct Fixed<'a> {
    pub rows: Bound<'a>,
    /// For each argument of the density, its place among the regression's, if it has one.
    places: Vec<Option<usize>>,
    /// For an ordinal outcome, rows × thresholds: which is below each answer, and which is above it.
    steps: Vec<Matrix>,
}

impl<'a> Fixed<'a> {
    pub fn new(model: &'a Regression, data: &Arrays<'a>) -> Result<Self> {
        let rows = Bound::new(model, data, None)?;
        let (list, values, family) = (&rows.arguments.list, rows.values, model.response.family);
        let places = match family {
            Distribution::Nominal => (0..list.len()).map(Some).collect(),
            _ => vec![Some(0), rows.arguments.dispersion, rows.arguments.zero],
        };
        let side = |shift: usize| {
            Matrix::from_fn(values.len(), list.len() - 1, |i, k| f64::from(values[i] as usize == k + shift))
        };
        let steps = if family == Distribution::Ordinal { vec![side(1), side(0)] } else { Vec::new() };
        Ok(Self { rows, places, steps })
    }

    pub fn n_params(&self) -> usize {
        self.rows.arguments.n_params()
    }

    pub fn n_arguments(&self) -> usize {
        self.places.len()
    }

    /// The arguments that the density has.
    pub fn used(&self) -> Vec<usize> {
        (0..self.places.len()).filter(|&k| self.places[k].is_some() || !self.steps.is_empty()).collect()
    }

    pub fn thresholds(&self) -> Range<usize> {
        let first = self.rows.arguments.list[0].params.end;
        first..first + self.steps.first().map_or(0, Matrix::cols)
    }

    pub fn offset(&self, argument: usize, rows: &Range<usize>) -> Vec<f64> {
        let offset = self.places[argument].and_then(|place| self.rows.arguments.list[place].offset);
        offset.map_or_else(|| vec![0.0; rows.len()], |offset| offset[rows.clone()].to_vec())
    }

    /// Each column in these rows, with its parameter and its argument.
    pub fn columns(&self, rows: &Range<usize>) -> Vec<(usize, usize, &[f64])> {
        let mut columns = Vec::new();
        for (k, part) in self
            .places
            .iter()
            .enumerate()
            .filter_map(|(k, place)| Some((k, &self.rows.arguments.list[(*place)?])))
        {
            columns
                .extend(part.params.clone().enumerate().map(|(j, param)| (param, k, part.column(j, rows))));
        }
        for (k, side) in (1..).zip(&self.steps) {
            columns.extend(
                self.thresholds().enumerate().map(|(j, param)| (param, k, &side.col(j)[rows.clone()])),
            );
        }
        columns
    }

    /// A few steps towards the fit without random effects. That fit itself may have run off to where
    /// the likelihood is flat, above all with zero inflation.
    pub fn start(&self, index: usize, stream: &mut Stream) -> Vec<f64> {
        let (start, constraints, control) =
            (self.rows.start(index, stream), Constraints::default(), Control::default());
        let max_iter = if self.rows.arguments.model.response.zeros == Zeros::Inflated { 0 } else { 2 };
        let search =
            Search { constraints: &constraints, weights: None, max_iter, seed: 0, control: &control };
        climb(&self.rows, &start, &search).map_or(start, |found| found.params)
    }
}
