//! Predictions, and their averages.

use serde::Deserialize;

use super::equations::{Equations, FIRST, N, SECOND, log_probit};
use crate::likelihood::indices::{Indices, RowFunction, Total, covariance_of};
use crate::likelihood::{Answer, Arrays};
use crate::numeric::special::log_normal_cdf;
use crate::numeric::{Jet, Matrix};

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quantity {
    FirstIndex,
    /// In the units of `y`.
    SecondIndex,
    /// `P(d = 1)`.
    Probability,
    /// `E[y]`.
    Outcome,
    /// `E[y | d = 0]` and `E[y | d = 1]`.
    GivenZero,
    GivenOne,
    /// `P(d, y)` of a binary `y`.
    Cell(bool, bool),
}

impl<'a> Equations<'a> {
    /// For a continuous outcome, `E[y | d] = η₂ + κη₁ + (κ + ρσ) qλ(qη₁)` with `q = 2d − 1`.
    fn quantity(&self, params: &[f64], quantity: Quantity) -> impl RowFunction<N, 0> + use<'a> {
        let (errors, model) = (self.errors::<0>(params), self.model);
        move |_: usize, at: [f64; N]| {
            let (first, second) = (Jet::argument(FIRST, at[FIRST]), Jet::argument(SECOND, at[SECOND]));
            let units = |value: Jet<N, 0>| value * model.scale + model.centre;
            let given = |sign: f64| {
                if model.binary {
                    return (errors.log_pair(at, [sign, 1.0]) - log_probit(FIRST, at, sign)).exp();
                }
                let [_, mills, slope, _] = log_normal_cdf(sign * first.value);
                units(
                    second
                        + errors.kappa * first
                        + errors.covariance * first.through([sign * mills, slope, 0.0]),
                )
            };
            match quantity {
                Quantity::FirstIndex => first,
                Quantity::SecondIndex => units(second),
                Quantity::Probability => log_probit(FIRST, at, 1.0).exp(),
                Quantity::Outcome if model.binary => log_probit(SECOND, at, 1.0).exp(),
                Quantity::Outcome => units(second + errors.kappa * first),
                Quantity::GivenZero => given(-1.0),
                Quantity::GivenOne => given(1.0),
                Quantity::Cell(d, y) => errors.log_pair(at, [d, y].map(|is| 2.0 * f64::from(is) - 1.0)).exp(),
            }
        }
    }

    /// Rows × quantities: their `values` and, given a covariance, their `errors`.
    pub(super) fn rows(&self, params: &[f64], quantities: &[Quantity], data: &Arrays) -> Answer {
        let table = |column: &dyn Fn(Quantity) -> Vec<f64>| {
            Matrix::from_columns(self.indices.n_rows, &Vec::from_iter(quantities.iter().copied().map(column)))
        };
        let values = table(&|quantity| self.indices.each(params, &self.quantity(params, quantity)));
        let errors = covariance_of(data).map(|covariance| {
            table(&|quantity| self.indices.errors(params, &covariance, &self.quantity(params, quantity)))
        });
        [("values", values)].into_iter().chain(errors.map(|errors| ("errors", errors))).collect()
    }

    /// A row for each quantity: its weighted sum, then the derivatives of that.
    pub(super) fn totals(&self, params: &[f64], quantities: &[Quantity]) -> Answer {
        let row = |&quantity| {
            let total = self.indices.total(params, &self.quantity(params, quantity));
            [vec![total.value], total.slopes].concat()
        };
        let rows = Vec::from_iter(quantities.iter().map(row));
        Answer::from([("values", Matrix::from_columns(params.len() + 1, &rows).transpose())])
    }

    /// With a treatment, its average effect on all and on the treated. With selection, how far it
    /// moves the mean of the outcomes that are seen.
    pub(super) fn averages(&self, params: &[f64]) -> Vec<Total> {
        let weighted = |counts: &dyn Fn(usize) -> bool| {
            let weights =
                (0..self.indices.n_rows).map(|row| self.indices.weight(row) * f64::from(counts(row)));
            let mut weights = Vec::from_iter(weights);
            let total: f64 = weights.iter().sum();
            weights.iter_mut().for_each(|weight| *weight /= total);
            weights
        };
        let mean = |second: &_, quantity, weights: &[f64]| {
            let mut indices = Indices { weights: Some(weights), ..self.indices.clone() };
            indices.indices[SECOND].clone_from(second);
            indices.total(params, &self.quantity(params, quantity))
        };
        if let Some([untreated, treated]) = &self.arms {
            let effect = |quantity, weights: Vec<f64>| {
                mean(treated, quantity, &weights).plus(-1.0, &mean(untreated, quantity, &weights))
            };
            let on_treated = effect(Quantity::GivenOne, weighted(&|row| self.first[row] == 1.0));
            vec![effect(Quantity::Outcome, weighted(&|_| true)), on_treated]
        } else if self.model.selected {
            let (seen, second) = (weighted(&|row| !self.second[row].is_nan()), &self.indices.indices[SECOND]);
            vec![mean(second, Quantity::GivenOne, &seen).plus(-1.0, &mean(second, Quantity::Outcome, &seen))]
        } else {
            Vec::new()
        }
    }
}
