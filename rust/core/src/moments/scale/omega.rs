//! The share of a sum score's variance that a model's factors explain (McDonald, 1999).
//!
//! With `w` the items' signs and `T` the covariances that the factors cause, `ω = wᵀTw / wᵀΣw`. For
//! ordinal items both matrices are carried over to the categories' numbers (Green and Yang, 2009).

use serde::Deserialize;

use crate::error::Feasible;
use crate::moments::ram::{Ram, sources};
use crate::moments::{Block, Kind};
use crate::numeric::bivariate::{Bivariate, Limit};
use crate::numeric::distributions::normal_pdf;
use crate::numeric::{Matrix, dot};

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// Of the sum of the answers.
    Answers,
    /// Of the sum of the standardized responses behind ordinal items.
    Responses,
    /// The average variance extracted, `tr T / tr Σ` (Fornell and Larcker, 1981).
    Extracted,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Share {
    pub measure: Measure,
    pub items: Vec<usize>,
    pub signs: Vec<f64>,
    /// The one factor that counts, through all its paths. Otherwise all do.
    pub factor: Option<usize>,
}

/// `values` are those of the block's cells.
pub fn shares(block: &Block, values: &[f64], wanted: &[Share]) -> Feasible<Vec<f64>> {
    let (implied, n_observed) = (Ram::new(block, &sources(block), values)?, block.n_observed());
    let mut loadings = Matrix::zeros(block.n_variables, n_observed);
    let mut cuts: Vec<Vec<Limit>> = vec![Vec::new(); n_observed];
    for (cell, &value) in block.cells.iter().zip(values).filter(|(cell, _)| cell.row < n_observed) {
        if cell.kind == Kind::Threshold {
            let sd = implied.cov[(cell.row, cell.row)].sqrt();
            cuts[cell.row].push(Limit::new((value - implied.mean[cell.row]) / sd));
        } else if cell.is_path() && cell.col >= n_observed {
            loadings[(cell.col, cell.row)] = value;
        }
    }
    let (common, unit) = (loadings.sandwich(&implied.cov), implied.cov.unit_scales());
    let share = |Share { measure, items, signs, factor }: &Share| {
        let scales: Vec<f64> =
            items.iter().map(|&j| if cuts[j].is_empty() { 1.0 } else { unit[j] }).collect();
        let explained = factor.map_or_else(
            || common.select(items, items),
            |factor| {
                let reach = |i: usize| implied.total[(items[i], factor)];
                let variance = implied.cov[(factor, factor)];
                Matrix::from_fn(items.len(), items.len(), |i, j| reach(i) * reach(j) * variance)
            },
        );
        let size = |matrix: Matrix, is_total: bool| {
            let matrix = matrix.rescaled(&scales);
            let of_answers = |i: usize, j: usize| {
                let rho = if is_total && i == j && !cuts[items[i]].is_empty() { 1.0 } else { matrix[(i, j)] };
                if i < j { 0.0 } else { answers_covariance(rho, &cuts[items[i]], &cuts[items[j]]) }
            };
            match measure {
                Measure::Extracted => matrix.trace(),
                Measure::Responses => dot(signs, &matrix.apply(signs)),
                Measure::Answers => {
                    dot(signs, &Matrix::from_fn(items.len(), items.len(), of_answers).mirrored().apply(signs))
                }
            }
        };
        size(explained, false) / size(implied.cov.select(items, items), true)
    };
    Ok(wanted.iter().map(share).collect())
}

/// The covariance of two answers, from that of their responses. A continuous item has no cuts.
fn answers_covariance(rho: f64, first: &[Limit], second: &[Limit]) -> f64 {
    if first.is_empty() || second.is_empty() {
        let slope = |cuts: &[Limit]| match cuts {
            [] => 1.0,
            _ => cuts.iter().map(|cut| normal_pdf(cut.at)).sum(),
        };
        return rho * slope(first) * slope(second);
    }
    let pairs = first.iter().flat_map(|a| second.iter().map(move |b| (*a, *b)));
    if rho == 1.0 {
        pairs.map(|(a, b)| a.cdf.min(b.cdf) - a.cdf * b.cdf).sum()
    } else if rho.abs() < 1.0 {
        let law = Bivariate::new(rho);
        pairs.map(|(a, b)| law.terms(a, b)[0] - a.cdf * b.cdf).sum()
    } else {
        f64::NAN
    }
}
