//! Using a calibrated test: scores, information, and the fit of items, persons and the whole model.
//!
//! It serves categorical items whose factors are normal given the covariates. Beside the model's own
//! arrays, a question may have `weights`, and `theta` with a column for each latent variable.

mod bank;
mod curves;
mod information;
mod margins;
mod modes;
mod population;
mod residuals;
mod sum_scores;

use serde::Deserialize;

use self::bank::Bank;
use super::{Latent, Rows};
use crate::control::Control;
use crate::error::{Feasible, Result};
use crate::likelihood::{Answer, Arrays};
use crate::numeric::Columns;
use crate::numeric::simd::BLOCK;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Modes(information::Method),
    /// With `true`, also the correlations of the items' residuals.
    Residuals(bool),
    /// With the least expected count of a cell.
    SumScores(f64),
    Margins(margins::Margins),
    /// For a group, along one of its latent variables.
    Curves(usize, usize),
    Reliability,
    Effects,
}

/// A fitted model with some rows.
struct Test<'a> {
    model: &'a Latent,
    params: &'a [f64],
    /// One for each group.
    banks: Vec<Bank<'a>>,
    data: Rows<'a>,
    weights: Option<&'a [f64]>,
    theta: Option<Columns<'a>>,
    control: &'a Control,
}

pub fn answer(
    model: &Latent,
    question: Question,
    arrays: &Arrays,
    params: &[f64],
    control: &Control,
) -> Result<Answer> {
    let test = Test {
        model,
        params,
        banks: model.groups.iter().map(|group| Bank::new(group, params)).collect::<Feasible<_>>()?,
        data: Rows::new(model, arrays)?,
        weights: arrays.floats.get("weights").map(Columns::as_slice),
        theta: arrays.floats.get("theta").copied(),
        control,
    };
    match question {
        Question::Modes(method) => test.modes(method),
        Question::Residuals(with_pairs) => test.residuals(with_pairs),
        Question::SumScores(least) => test.sum_scores(least),
        Question::Margins(margins) => test.margins(&margins),
        Question::Curves(group, latent) => test.curves(group, latent),
        Question::Reliability => test.reliability(),
        Question::Effects => test.effects(),
    }
}

impl Test<'_> {
    fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    fn members(&self, group: usize) -> Vec<usize> {
        (0..self.data.len()).filter(|&row| self.data.group(row) == group).collect()
    }

    /// The rows in runs that share a group and fill a lane, each with its group.
    fn blocks(&self) -> Vec<(usize, Vec<usize>)> {
        let runs =
            |group| Vec::from_iter(self.members(group).chunks(BLOCK).map(|rows| (group, rows.to_vec())));
        (0..self.banks.len()).flat_map(runs).collect()
    }
}
