//! The covariances of items, and distribution-free variances of functions of them.
//!
//! A function with the symmetric gradient `G` errs by about `tr(G (S − Σ))`, a sum over the rows.

use std::ops::Range;

use serde::Deserialize;

use crate::control::Control;
use crate::error::{Error, Result};
use crate::inference::{Design, Scores};
use crate::moments::fiml::FullInformation;
use crate::moments::saturated::Saturated;
use crate::moments::{Block, Moments, Rows, ordinal};
use crate::numeric::{Cholesky, Columns, Matrix};

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Complete,
    Pairwise,
    Fiml,
    /// Correlations, pair by pair. The block needs only its names and thresholds.
    Polychoric(Block),
}

pub struct Associations<'a> {
    method: &'a Method,
    rows: &'a Rows<'a>,
    pub moments: Moments,
    responses: Option<ordinal::Sample>,
}

impl<'a> Associations<'a> {
    pub fn new(method: &'a Method, rows: &'a Rows<'a>, control: &Control) -> Result<Self> {
        let mut responses = None;
        let moments = match method {
            Method::Complete => Moments::of(rows),
            Method::Pairwise => Moments::pairwise(rows),
            Method::Fiml => match FullInformation::new(rows)?.saturate(control)? {
                (moments, true) => moments,
                _ => {
                    let problem = "full-information ML cannot estimate the covariances of these items: \
                        some are collinear, or too few rows have them together. Try missing='pairwise'.";
                    return Err(Error::Data(problem.into()));
                }
            },
            Method::Polychoric(block) => {
                let sample = responses.insert(ordinal::Sample::new(block, rows, "", control)?);
                sample.standardize();
                let (layout, size) = (&sample.statistics.layout, rows.data.cols());
                let mut cov = Matrix::identity(size);
                layout.pairs.iter().zip(&sample.pairs).for_each(|(&(j, k), pair)| cov[(k, j)] = pair.rho);
                Moments { count: rows.count(), mean: vec![0.0; size], cov: cov.mirrored() }
            }
        };
        Ok(Self { method, rows, moments, responses })
    }

    /// The variance of each function whose gradient is a column of `gradients`, flattened.
    pub fn variances(&self, gradients: Columns, design: &Design) -> Result<Vec<f64>> {
        let (size, cov) = (self.moments.mean.len(), &self.moments.cov);
        let lower: Vec<(usize, usize)> = (0..size).flat_map(|j| (j..size).map(move |i| (j, i))).collect();
        let directions = |skipped: usize, pairs: &[(usize, usize)]| {
            Matrix::from_fn(skipped + pairs.len(), gradients.cols(), |at, k| {
                let Some((j, i)) = at.checked_sub(skipped).map(|at| pairs[at]) else { return 0.0 };
                gradients.col(k)[j * size + i] * if i == j { 1.0 } else { 2.0 }
            })
        };
        if let Some(sample) = &self.responses {
            let layout = &sample.statistics.layout;
            return Ok(variances_along(sample, directions(layout.n_marginal, &layout.pairs), design));
        }
        if !matches!(self.method, Method::Fiml) {
            return Ok(variances_along(&Products::new(self, &lower), directions(0, &lower), design));
        }
        // The scores are those of the natural parameters, which move `tr(GΣ)` by `Cov(yᵀGy, yyᵀ) = 2ΣGΣ`.
        let (saturated, scales) = (Saturated::new(self.rows, &self.moments, true)?, cov.unit_scales());
        let information = Cholesky::new(saturated.information()?)?;
        let direction = |k: usize| {
            let moved =
                cov.sandwich(&Matrix::from_vec(size, size, gradients.col(k).to_vec())).rescaled(&scales);
            let pulls = lower.iter().map(|&pair| 2.0 * moved[pair]);
            information.solve(&std::iter::repeat_n(0.0, size).chain(pulls).collect::<Vec<_>>())
        };
        let directions: Vec<Vec<f64>> = (0..gradients.cols()).map(direction).collect();
        Ok(variances_along(&saturated, Matrix::from_columns(size + lower.len(), &directions), design))
    }
}

fn variances_along(scores: &impl Scores, directions: Matrix, design: &Design) -> Vec<f64> {
    design.meat(&Projected { scores, directions }).diagonal()
}

struct Projected<'a, S> {
    scores: &'a S,
    directions: Matrix,
}

impl<S: Scores> Scores for Projected<'_, S> {
    fn n_units(&self) -> usize {
        self.scores.n_units()
    }

    fn scores(&self, units: Range<usize>) -> Matrix {
        self.scores.scores(units).dot(&self.directions)
    }
}

/// A row moves the covariance of a pair that it has by `(zⱼzₖ − sⱼₖ)/nⱼₖ`.
struct Products<'a> {
    of: &'a Associations<'a>,
    pairs: &'a [(usize, usize)],
    counts: Vec<f64>,
}

impl<'a> Products<'a> {
    fn new(of: &'a Associations<'a>, pairs: &'a [(usize, usize)]) -> Self {
        let rows = of.rows;
        let count = |&(j, k): &(usize, usize)| {
            let both = |row: &usize| !(rows.data.col(j)[*row] + rows.data.col(k)[*row]).is_nan();
            match of.method {
                Method::Complete => of.moments.count,
                _ => rows.range.clone().filter(both).map(|row| rows.weight(row)).sum(),
            }
        };
        Self { of, pairs, counts: pairs.iter().map(count).collect() }
    }
}

impl Scores for Products<'_> {
    fn n_units(&self) -> usize {
        self.of.rows.range.len()
    }

    fn scores(&self, units: Range<usize>) -> Matrix {
        let centred = self.of.rows.centred(units.clone(), &self.of.moments.mean);
        let mut values = Vec::with_capacity(units.len() * self.pairs.len());
        for (&(j, k), count) in self.pairs.iter().zip(&self.counts) {
            let (cov, share) = (self.of.moments.cov[(j, k)], count.recip());
            let errors = centred.col(j).iter().zip(centred.col(k)).map(|(a, b)| (a * b - cov) * share);
            values.extend(errors.map(|error| if error.is_nan() { 0.0 } else { error }));
        }
        Matrix::from_vec(units.len(), self.pairs.len(), values)
    }
}
