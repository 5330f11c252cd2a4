//! Instrumental variables by the k-class estimator (Theil, 1961).
//!
//! With `M` the residual maker of the instruments, `X̃ = (I − κM) X` and `e = y − Xβ`:
//!
//! ```text
//! X̃ᵀe = 0      Var β = σ² (X̃ᵀX)⁻¹      σ² = eᵀe / (n − p)
//! ```
//!
//! `κ` is 1 for two-stage least squares, and the least value of `eᵀe / eᵀMe` for limited-information
//! maximum likelihood. There is no likelihood: the driver is given `−eᵀ(I − κM)e / 2σ²` with `κ` and `σ²`
//! held, whose information and scores give those errors and the usual sandwich.
//!
//! The arrays are `columns`, which is `[X y]`, and `instruments`, both times the roots of any precisions.

use std::ops::Range;

use faer::MatRef;
use serde::Deserialize;
use serde_json::Value;

use super::CHUNK;
use crate::control::Control;
use crate::error::{Error, Feasible, Infeasible, Result};
use crate::likelihood::{Answer, Arrays, Likelihood, Model, UnitScores};
use crate::numeric::random::Stream;
use crate::numeric::{Cholesky, Columns, Matrix, dot};
use crate::parallel;

/// Below this share of their variance, the instruments explain nothing of some combination of regressors.
const LEAST_EXPLAINED: f64 = 1e-13;

#[derive(Debug, Clone, Deserialize)]
pub struct Instrumented {
    pub is_liml: bool,
}

struct Solved<'a> {
    columns: Columns<'a>,
    instruments: Columns<'a>,
    /// The coefficients of `columns` on the instruments.
    reduced: Matrix,
    /// `[X y]ᵀ(I − κM)[X y]`.
    moments: Matrix,
    kappa: f64,
    variance: f64,
    estimate: Vec<f64>,
}

fn view<'a>(columns: Columns<'a>, rows: &Range<usize>) -> MatRef<'a, f64> {
    MatRef::from_column_major_slice(columns.as_slice(), columns.rows(), columns.cols())
        .subrows(rows.start, rows.len())
}

/// `leftᵀ diag(weights) right`.
fn crossed(left: Columns, right: Columns, weights: Option<&[f64]>) -> Matrix {
    let task = |rows: Range<usize>| {
        let weighted = Matrix::from_fn(rows.len(), right.cols(), |i, j| {
            right.col(j)[rows.start + i] * weights.map_or(1.0, |weights| weights[rows.start + i])
        });
        Matrix::product(view(left, &rows).transpose(), weighted.view())
    };
    parallel::reduce(0..left.rows(), CHUNK, &task, &|a, b| a.plus(1.0, &b))
}

/// `(−β, 1)`, which turns `[X y]` into residuals.
fn contrast(params: &[f64]) -> Vec<f64> {
    params.iter().map(|param| -param).chain([1.0]).collect()
}

impl<'a> Solved<'a> {
    fn new(
        model: &Instrumented,
        columns: Columns<'a>,
        instruments: Columns<'a>,
        weights: Option<&[f64]>,
    ) -> Feasible<Self> {
        let (total, between) = (crossed(columns, columns, weights), crossed(instruments, columns, weights));
        let reduced =
            Cholesky::with_margin(crossed(instruments, instruments, weights), 1e-12)?.inverse().dot(&between);
        let (explained, own) = (between.t_dot(&reduced), Vec::from_iter(0..columns.cols() - 1));
        let least_share = |chosen: &[usize]| -> Feasible<f64> {
            let whitener = Cholesky::new(total.select(chosen, chosen))?.whitener();
            let shares = whitener.dot(&explained.select(chosen, chosen)).dot_t(&whitener).eigen()?.0;
            Ok(shares.into_iter().fold(1.0, f64::min))
        };
        if least_share(&own)? < LEAST_EXPLAINED {
            return Err(Infeasible::NotPositiveDefinite);
        }
        let is_moved = model.is_liml && instruments.cols() > own.len();
        let share = if is_moved { least_share(&Vec::from_iter(0..columns.cols()))?.max(0.0) } else { 0.0 };
        let kappa = 1.0 / (1.0 - share);
        let moments = explained.scaled(kappa).plus(1.0 - kappa, &total);
        let estimate = Cholesky::new(moments.select(&own, &own))?.solve(&moments.col(own.len())[..own.len()]);
        let (size, residual) =
            (weights.map_or(columns.rows() as f64, |w| w.iter().sum()), contrast(&estimate));
        let variance = dot(&residual, &total.apply(&residual)).max(1e-300) / (size - own.len() as f64);
        Ok(Self { columns, instruments, reduced, moments, kappa, variance, estimate })
    }
}

impl Model for Instrumented {
    fn bind<'a>(&'a self, data: &Arrays<'a>, weights: Option<&'a [f64]>) -> Result<Box<dyn Likelihood + 'a>> {
        let solved = Solved::new(self, data.floats("columns")?, data.floats("instruments")?, weights);
        let blind = "the instruments do not identify the coefficients: given the other terms, they are \
                     unrelated to a regressor or to a combination of regressors.";
        Ok(Box::new(solved.map_err(|_| Error::Data(blind.into()))?))
    }

    fn answer(&self, _: Value, _: &Arrays, _: &[f64], _: &Control) -> Result<Answer> {
        Err(Error::Model("instrumental variables do not describe the distribution of the outcome.".into()))
    }
}

impl Likelihood for Solved<'_> {
    fn n_units(&self) -> usize {
        self.columns.rows()
    }

    /// Measured from the estimate, where it is 0.
    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        let away = Vec::from_iter(self.estimate.iter().zip(params).map(|(a, b)| a - b));
        gradient.copy_from_slice(&self.information(params).ok_or(Infeasible::NotFinite)?.apply(&away));
        Ok(-0.5 * dot(gradient, &away))
    }

    fn log_densities(&self, _: &[f64]) -> Feasible<Vec<f64>> {
        Ok(vec![f64::NAN; self.n_units()])
    }

    fn scores<'a>(&'a self, params: &'a [f64]) -> Feasible<UnitScores<'a>> {
        Ok(Box::new(move |rows| {
            let observed = Matrix::from_view(view(self.columns, &rows));
            let fitted = Matrix::product(view(self.instruments, &rows), self.reduced.view());
            let residuals = observed.apply(&contrast(params));
            let blend = fitted.scaled(self.kappa).plus(1.0 - self.kappa, &observed);
            Matrix::from_fn(rows.len(), params.len(), |i, j| blend[(i, j)] * residuals[i] / self.variance)
        }))
    }

    fn information(&self, params: &[f64]) -> Option<Matrix> {
        let own = Vec::from_iter(0..params.len());
        Some(self.moments.select(&own, &own).scaled(1.0 / self.variance))
    }

    fn start(&self, _: usize, _: &mut Stream) -> Vec<f64> {
        self.estimate.clone()
    }

    fn facts(&self, _: &[f64]) -> Result<Answer> {
        let single = |value: f64| Matrix::from_diagonal(&[value]);
        Ok(Answer::from([("kappa", single(self.kappa)), ("variance", single(self.variance))]))
    }
}
