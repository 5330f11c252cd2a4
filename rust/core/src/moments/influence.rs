//! Each complete row's influence on the sample moments.
//!
//! A row `d = y − ȳ` moves the means by `d` and the covariances by `ddᵀ − S`. With fixed
//! covariates, the part `d̂` that they predict does not vary: the influences are `d − d̂` and
//! `ddᵀ − d̂d̂ᵀ` less its mean.

use std::f64::consts::FRAC_1_SQRT_2;
use std::ops::Range;

use super::least_squares::Weight;
use super::structure::stack;
use super::{Block, Implied, Moments, Rows, Structure};
use crate::error::Feasible;
use crate::inference::Scores;
use crate::numeric::{Cholesky, Matrix};

/// The inner product in which an estimator measures residual moments.
#[derive(Clone)]
pub struct Metric {
    /// Applied to the variables first, if there is one.
    pub transform: Option<Matrix>,
    pub weight: Weight,
}

impl Metric {
    /// That of normal theory at `cov`: whitened variables, whose variances count half.
    pub fn normal(cov: &Matrix, has_means: bool) -> Feasible<Self> {
        let size = cov.rows();
        let roots = Matrix::from_fn(size, size, |i, j| if i == j { FRAC_1_SQRT_2 } else { 1.0 });
        let weight = Weight::Diagonal(stack(&vec![1.0; if has_means { size } else { 0 }], &roots));
        Ok(Self { transform: Some(Cholesky::new(cov.clone())?.whitener()), weight })
    }

    pub fn plain(block: &Block) -> Self {
        Self { transform: None, weight: Weight::Diagonal(vec![1.0; block.n_stacked()]) }
    }

    /// The whitened Jacobian of `count` rows, with a column for each of `n_free` parameters.
    pub fn jacobian(&self, structure: &Structure, implied: &Implied, count: f64, n_free: usize) -> Matrix {
        let basis = self
            .transform
            .as_ref()
            .map_or_else(|| implied.basis.clone(), |transform| transform.dot(&implied.basis));
        let own = self.weight.whiten(structure.jacobian(&basis)).scaled(count.sqrt());
        let mut all = Matrix::zeros(own.rows(), n_free);
        all.add_at(&Vec::from_iter(0..own.rows()), &structure.params, &own);
        all
    }
}

pub struct Influence<'a> {
    rows: &'a Rows<'a>,
    /// With the divisor `count`.
    sample: Moments,
    metric: Metric,
    has_means: bool,
    given: &'a [usize],
    /// From the given covariates to the transformed `d̂`.
    slopes: Matrix,
    /// The mean of the transformed `ddᵀ − d̂d̂ᵀ`.
    centre: Matrix,
}

impl<'a> Influence<'a> {
    pub fn new(rows: &'a Rows<'a>, block: &'a Block, metric: Metric) -> Feasible<Self> {
        let (sample, given) = (Moments::of(rows), block.given());
        let (explained, mut slopes) = sample.explained_by(given)?;
        let mut centre = sample.cov.clone().plus(-1.0, &explained);
        if let Some(transform) = &metric.transform {
            (slopes, centre) = (slopes.dot_t(transform), transform.transpose().sandwich(&centre));
        }
        Ok(Self { rows, sample, metric, has_means: block.has_means(), given, slopes, centre })
    }
}

/// Scaled by `1/√count`, so that their cross-product is the covariance `Γ` of one row's moments.
impl Scores for Influence<'_> {
    fn n_units(&self) -> usize {
        self.rows.range.len()
    }

    fn scores(&self, units: Range<usize>) -> Matrix {
        let (start, size) = (self.rows.range.start, self.sample.mean.len());
        let mut whole = self.rows.centred(start + units.start..start + units.end, &self.sample.mean);
        let predicted = whole.select(&Vec::from_iter(0..units.len()), self.given).dot(&self.slopes);
        if let Some(transform) = &self.metric.transform {
            whole = whole.dot_t(transform);
        }
        let mut values =
            if self.has_means { whole.clone().plus(-1.0, &predicted).into_vec() } else { Vec::new() };
        let width = if self.has_means { size } else { 0 } + size * (size + 1) / 2;
        for (i, j) in (0..size).flat_map(|j| (j..size).map(move |i| (i, j))) {
            let products =
                whole.col(i).iter().zip(whole.col(j)).zip(predicted.col(i).iter().zip(predicted.col(j)));
            values.extend(products.map(|((a, b), (c, d))| a * b - c * d - self.centre[(i, j)]));
        }
        let influence = Matrix::from_vec(units.len(), width, values).scaled(self.sample.count.sqrt().recip());
        self.metric.weight.whiten_rows(influence)
    }
}
