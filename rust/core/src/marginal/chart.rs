//! Free coordinates for parameters of which some are probabilities with a sum of 1.
//!
//! The largest probability of each simplex is 1 minus the others. Those are free above a bound, so
//! the optimizer's Karush–Kuhn–Tucker conditions decide which of them are 0.

use std::ops::Range;

use crate::error::{Feasible, Infeasible};
use crate::numeric::Matrix;
use crate::params::Constraints;

/// Stands for a probability of 0. It is too small to change a likelihood, yet posterior ÷
/// probability is still the exact slope there, with no special case in the kernels.
pub const ZERO: f64 = 1e-40;

/// The linear map `params = offset + A · free`.
#[derive(Debug, Clone)]
pub struct Chart {
    /// For each free coordinate, its parameter, and the one that falls when it rises.
    pub axes: Vec<(usize, Option<usize>)>,
    offset: Vec<f64>,
    /// On the coordinates that are not probabilities.
    others: Constraints,
}

impl Chart {
    /// Without `simplices`, the coordinates are the parameters themselves.
    pub fn around(params: &[f64], simplices: &[Range<usize>]) -> Self {
        let (mut partners, mut offset) = (vec![None; params.len()], vec![0.0; params.len()]);
        for simplex in simplices {
            let largest = simplex.clone().max_by(|&a, &b| params[a].total_cmp(&params[b]));
            partners[simplex.clone()].fill(largest);
            largest.into_iter().for_each(|largest| offset[largest] = 1.0);
        }
        Self {
            axes: partners
                .into_iter()
                .enumerate()
                .filter(|&(param, partner)| partner != Some(param))
                .collect(),
            offset,
            others: Constraints::default(),
        }
    }

    pub(super) fn bounded(self, lower: &[(usize, f64)], others: &Constraints) -> Self {
        let free = |param: usize| self.axes.partition_point(|axis| axis.0 < param);
        let others = Constraints { lower: lower.to_vec(), ..others.clone() };
        Self { others: others.substituted(|param| (free(param), 1.0)), ..self }
    }

    pub fn constraints(&self) -> Constraints {
        let bounded = self.axes.iter().enumerate().filter(|(_, axis)| axis.1.is_some());
        Constraints { lower: bounded.map(|(free, _)| (free, ZERO)).collect(), ..Constraints::default() }
            .and(self.others.clone())
    }

    pub fn free(&self, params: &[f64]) -> Vec<f64> {
        self.axes.iter().map(|&(param, _)| params[param]).collect()
    }

    pub fn params(&self, free: &[f64]) -> Feasible<Vec<f64>> {
        let params = self.spread(free, self.offset.clone());
        let inside = self.axes.iter().all(|axis| axis.1.is_none_or(|partner| params[partner] > 0.0));
        if inside { Ok(params) } else { Err(Infeasible::NotFinite) }
    }

    /// `base + A · free`.
    fn spread(&self, free: &[f64], mut base: Vec<f64>) -> Vec<f64> {
        for (&(param, partner), value) in self.axes.iter().zip(free) {
            base[param] += value;
            partner.into_iter().for_each(|partner| base[partner] -= value);
        }
        base
    }

    /// `Aᵀ · gradient`.
    pub fn reduce(&self, gradient: &[f64]) -> Vec<f64> {
        self.axes
            .iter()
            .map(|&(param, partner)| gradient[param] - partner.map_or(0.0, |j| gradient[j]))
            .collect()
    }

    /// `M · A`, for the matrix `M` whose columns are those of `first` and then those of `rest`.
    pub fn reduce_columns(&self, first: &Matrix, rest: &Matrix) -> Matrix {
        let column = |j: usize| if j < first.cols() { first.col(j) } else { rest.col(j - first.cols()) };
        let mut values = Vec::with_capacity(rest.rows() * self.axes.len());
        for &(param, partner) in &self.axes {
            match partner {
                Some(partner) => values.extend(column(param).iter().zip(column(partner)).map(|(a, b)| a - b)),
                None => values.extend_from_slice(column(param)),
            }
        }
        Matrix::from_vec(rest.rows(), self.axes.len(), values)
    }

    /// `A · covariance · Aᵀ`.
    pub fn expand(&self, covariance: &Matrix) -> Matrix {
        let size = self.offset.len();
        let left = |matrix: &Matrix| {
            let values = (0..matrix.cols()).flat_map(|j| self.spread(matrix.col(j), vec![0.0; size]));
            Matrix::from_vec(size, matrix.cols(), values.collect())
        };
        left(&left(covariance).transpose())
    }
}
