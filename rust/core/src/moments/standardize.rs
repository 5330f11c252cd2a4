//! The standardized solutions.

use serde::Deserialize;

use super::ram::{self, Ram};
use super::{Block, Cell, Kind, Model};
use crate::error::Feasible;

/// The variables that are put on a unit variance.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    StdLv,
    StdAll,
    /// All but the fixed covariates.
    StdNox,
}

/// The rows of the parameter table, standardized. `values` begins with one entry per cell.
///
/// A residual covariance becomes the correlation of the residuals. A variable whose implied
/// variance is negative has no standard deviation, and its rows are NaN.
pub fn standardize(model: &Model, values: &[f64], scope: Scope) -> Feasible<Vec<f64>> {
    let mut result = Vec::with_capacity(values.len());
    for block in &model.blocks {
        result.extend(standardize_block(block, &values[result.len()..][..block.cells.len()], scope)?);
    }
    let defined: Vec<f64> = model.defined.iter().map(|expression| expression.value(&result)).collect();
    result.extend(defined);
    Ok(result)
}

fn standardize_block(block: &Block, values: &[f64], scope: Scope) -> Feasible<Vec<f64>> {
    let mut total = Ram::new(block, &ram::sources(block), values)?.cov.diagonal();
    let mut residual = total.clone();
    for (cell, value) in block.cells.iter().zip(values).filter(|(cell, _)| cell.is_variance()) {
        residual[cell.row] = value.abs();
    }
    let unscaled = match scope {
        Scope::StdLv => (0..block.n_observed()).collect(),
        Scope::StdAll => Vec::new(),
        Scope::StdNox => block.given().to_vec(),
    };
    unscaled.into_iter().for_each(|variable| (total[variable], residual[variable]) = (1.0, 1.0));
    let convert = |(cell, &value): (&Cell, &f64)| match cell.kind {
        _ if value == 0.0 => 0.0,
        Kind::Loading | Kind::Regression | Kind::Weight => {
            value * total[cell.col].sqrt() / total[cell.row].sqrt()
        }
        Kind::Covariance if cell.row == cell.col => value / total[cell.row].sqrt().powi(2),
        Kind::Covariance => value / (residual[cell.row] * residual[cell.col]).sqrt(),
        Kind::Intercept | Kind::Mean | Kind::Threshold => value / total[cell.row].sqrt(),
        Kind::Scale if scope == Scope::StdLv => value,
        Kind::Scale => 1.0,
    };
    Ok(block
        .cells
        .iter()
        .zip(values)
        .map(convert)
        .map(|value| if value.is_finite() { value } else { f64::NAN })
        .collect())
}
