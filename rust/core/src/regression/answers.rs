//! Predictions for any rows, with their derivatives in the parameters.

use std::ops::Range;

use serde::Deserialize;

use super::arguments::{Arguments, optional};
use super::{CHUNK, Regression};
use crate::control::Control;
use crate::error::Result;
use crate::family::response::{Distribution, Point};
use crate::likelihood::{Answer, Arrays};
use crate::numeric::random::{self, Stream};
use crate::numeric::{Matrix, dot};
use crate::parallel;

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quantity {
    /// The linear predictor of the mean: one for each level but the first, if the outcome is nominal.
    Link,
    /// The expected outcome, or the probability of each level.
    Response,
    Sd,
    /// The probability of a zero, or of the left limit.
    Zero,
    Quantiles(Vec<f64>),
    /// The expected information about the predictor of the mean, `(∂μ/∂η)² / Var y`.
    Working,
    /// With this seed.
    Draw(u64),
}

/// The answer `values` is rows × columns, with `errors` if the arrays have the parameters' `covariance`.
///
/// With `cells`, row `i` adds `shares[i]` times its value to the cell `cells[i]`. Then `values` has
/// the cells of one column after another, and `gradients` is parameters × values.
#[derive(Debug, Deserialize)]
pub struct Question {
    quantity: Quantity,
    cells: Option<usize>,
}

pub fn answer(
    model: &Regression,
    question: &Question,
    data: &Arrays,
    params: &[f64],
    control: &Control,
) -> Result<Answer> {
    let asked = Asked { arguments: Arguments::new(model, data)?, quantity: &question.quantity, params };
    if let Some(n_cells) = question.cells {
        return asked.totals(
            n_cells,
            data.labels("cells")?.as_slice(),
            data.floats("shares")?.as_slice(),
            control,
        );
    }
    let covariance =
        optional(data, "covariance").map(|x| Matrix::from_vec(params.len(), params.len(), x.to_vec()));
    let chunks = Vec::from_iter(parallel::blocks(0..asked.arguments.n_rows, CHUNK));
    let parts = parallel::map(chunks.len(), |c| -> Result<_> {
        control.check()?;
        let at = asked.arguments.predictors(params, &chunks[c]);
        let errors = covariance.as_ref().map(|covariance| asked.errors(&at, &chunks[c], covariance));
        Ok((asked.values(&at, &chunks[c]), errors))
    });
    let (values, errors): (Vec<_>, Vec<_>) = parts.into_iter().collect::<Result<_>>()?;
    let stacked = |parts: Vec<Matrix>| {
        if parts.is_empty() { Matrix::zeros(0, asked.width()) } else { Matrix::stack_rows(&parts) }
    };
    Ok(Answer::from([
        ("values", stacked(values)),
        ("errors", stacked(errors.into_iter().flatten().collect())),
    ]))
}

struct Asked<'a> {
    arguments: Arguments<'a>,
    quantity: &'a Quantity,
    params: &'a [f64],
}

impl Asked<'_> {
    fn width(&self) -> usize {
        let model = self.arguments.model;
        match self.quantity {
            Quantity::Link if model.response.family == Distribution::Nominal => model.n_levels - 1,
            Quantity::Response => model.n_levels.max(1),
            Quantity::Quantiles(probabilities) => probabilities.len(),
            _ => 1,
        }
    }

    /// Rows × `width`, from rows × arguments.
    fn values(&self, predictors: &Matrix, rows: &Range<usize>) -> Matrix {
        let seed = if let Quantity::Draw(seed) = self.quantity { *seed } else { 0 };
        let (mut stream, mut values) =
            (random::stream(seed, rows.start), Matrix::zeros(rows.len(), self.width()));
        let (mut at, mut found) = (vec![0.0; predictors.cols()], Vec::new());
        for (i, row) in rows.clone().enumerate() {
            at.iter_mut().enumerate().for_each(|(a, value)| *value = predictors[(i, a)]);
            found.clear();
            self.one_row(
                &at,
                self.arguments.trials.map_or(1.0, |trials| trials[row]),
                &mut stream,
                &mut found,
            );
            found.iter().enumerate().for_each(|(k, &value)| values[(i, k)] = value);
        }
        values
    }

    fn one_row(&self, at: &[f64], trials: f64, stream: &mut Stream, found: &mut Vec<f64>) {
        let Regression { response, power, n_levels, .. } = self.arguments.model;
        if response.family == Distribution::Nominal && !matches!(self.quantity, Quantity::Link) {
            let top = at.iter().fold(0.0, |top, &logit| logit.max(top));
            found.extend([0.0].iter().chain(at).map(|logit| (logit - top).exp()));
            let total: f64 = found.iter().sum();
            found.iter_mut().for_each(|share| *share /= total);
            if let Quantity::Draw(_) = self.quantity {
                *found = vec![random::pick(found.iter().copied(), stream) as f64];
            }
            return;
        }
        let part = |argument: Option<usize>| argument.map_or(0.0, |a| at[a]);
        let extra = power.map_or(0.0, |power| at[2] * power.term(response.link(), at[0])[0]);
        let (dispersion, zero) = (part(self.arguments.dispersion) + extra, part(self.arguments.zero));
        let point = Point {
            predictor: at[0],
            dispersion,
            zero,
            trials,
            thresholds: self.arguments.thresholds(&at[1..]),
        };
        let below = |value: f64| response.cdf(&point, value);
        match self.quantity {
            Quantity::Link => found.extend(&at[..self.width()]),
            Quantity::Response if *n_levels > 0 => {
                found.extend((0..*n_levels).map(|level| below(level as f64) - below(level as f64 - 1.0)));
            }
            Quantity::Response => found.push(response.mean(&point)),
            Quantity::Sd => found.push(response.variance(&point).sqrt()),
            Quantity::Zero => found.push(below(response.floor())),
            Quantity::Quantiles(shares) => found.extend(shares.iter().map(|&p| response.quantile(&point, p))),
            Quantity::Working if response.family == Distribution::Lognormal => {
                found.push((-2.0 * dispersion).exp())
            }
            Quantity::Working => {
                let slope = trials * response.link().slope(at[0]);
                let variance = response.variance(&point);
                found.push(if variance > 0.0 { slope * slope / variance } else { 0.0 });
            }
            Quantity::Draw(_) => found.push(response.draw(&point, stream)),
        }
    }

    /// For each column, rows × arguments: central differences, with steps in proportion where a
    /// predictor is in the outcome's units.
    fn slopes(&self, predictors: &Matrix, rows: &Range<usize>) -> Vec<Matrix> {
        let mut slopes = vec![Matrix::zeros(rows.len(), predictors.cols()); self.width()];
        let response = &self.arguments.model.response;
        let is_limited = response.link() != response.family.natural_link() && response.link().has_units();
        for a in 0..predictors.cols() {
            let step = |x: f64| 1e-5 * if a == 0 && is_limited { x.abs().max(1e-100) } else { 1.0 };
            let [above, below] = [1.0, -1.0].map(|sign| {
                let mut moved = predictors.clone();
                moved.col_mut(a).iter_mut().for_each(|x| *x += sign * step(*x));
                self.values(&moved, rows)
            });
            for (k, slopes) in slopes.iter_mut().enumerate() {
                for i in 0..rows.len() {
                    slopes[(i, a)] = (above[(i, k)] - below[(i, k)]) / (2.0 * step(predictors[(i, a)]));
                }
            }
        }
        slopes
    }

    fn errors(&self, predictors: &Matrix, rows: &Range<usize>, covariance: &Matrix) -> Matrix {
        let error = |slopes: Matrix| {
            let gradients = self.arguments.spread(&slopes, rows).transpose();
            let moved = covariance.dot(&gradients);
            Vec::from_iter((0..rows.len()).map(|i| dot(moved.col(i), gradients.col(i)).abs().sqrt()))
        };
        Matrix::from_columns(
            rows.len(),
            &Vec::from_iter(self.slopes(predictors, rows).into_iter().map(error)),
        )
    }

    fn totals(&self, n_cells: usize, cells: &[u32], shares: &[f64], control: &Control) -> Result<Answer> {
        let mut totals = Matrix::zeros(n_cells * self.width(), 1);
        let mut gradients = Matrix::zeros(self.params.len(), totals.rows());
        for rows in parallel::blocks(0..self.arguments.n_rows, CHUNK) {
            control.check()?;
            let at = self.arguments.predictors(self.params, &rows);
            let values = self.values(&at, &rows);
            for (k, slopes) in self.slopes(&at, &rows).iter().enumerate() {
                let each = self.arguments.spread(slopes, &rows);
                for (i, row) in rows.clone().enumerate() {
                    let cell = k * n_cells + cells[row] as usize;
                    totals[(cell, 0)] += shares[row] * values[(i, k)];
                    gradients
                        .col_mut(cell)
                        .iter_mut()
                        .enumerate()
                        .for_each(|(j, x)| *x += shares[row] * each[(i, j)]);
                }
            }
        }
        Ok(Answer::from([("values", totals), ("gradients", gradients)]))
    }
}
