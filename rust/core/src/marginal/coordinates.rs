//! Parameters near unit scale in which whole covariance matrices cannot turn indefinite.
//!
//! A model's value is `θⱼ = sⱼ φⱼ`, or else an entry of `D L Lᵀ D`, where `φ` fills the lower
//! triangular `L` and `D` is diagonal. A singular matrix is then an ordinary stationary point.

use serde::Deserialize;

use crate::numeric::{Cholesky, Matrix};
use crate::params::transform::{lower, triangle};

/// A start keeps each diagonal entry of `L` this far from 0, where its gradient would vanish.
const LEAST_PIVOT: f64 = 0.05;

/// One covariance matrix.
#[derive(Debug, Clone, Deserialize)]
pub struct Root {
    /// The parameters of its lower triangle, column by column.
    pub params: Vec<usize>,
    /// The diagonal of `D`.
    pub units: Vec<f64>,
}

impl Root {
    fn entries(&self) -> impl Iterator<Item = (usize, (usize, usize))> {
        self.params.iter().copied().zip(triangle(self.units.len()))
    }

    fn lower(&self, params: &[f64]) -> Matrix {
        lower(self.units.len(), &Vec::from_iter(self.params.iter().map(|&param| params[param])))
    }

    /// The symmetric `G` with `gradientᵀ dθ = tr(G d(LLᵀ))`.
    fn slope(&self, gradient: &[f64]) -> Matrix {
        let mut slope = self.lower(gradient).scaled(0.5);
        (0..slope.rows()).for_each(|i| slope[(i, i)] *= 2.0);
        slope.mirrored().rescaled(&self.units)
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Coordinates {
    /// `s`, which is 1 for the entries of a root.
    pub scales: Vec<f64>,
    pub roots: Vec<Root>,
}

impl Coordinates {
    /// `θ`.
    pub fn values(&self, params: &[f64]) -> Vec<f64> {
        let mut values = Vec::from_iter(params.iter().zip(&self.scales).map(|(param, scale)| param * scale));
        for root in &self.roots {
            let factor = root.lower(params);
            for (param, (i, j)) in root.entries() {
                let product: f64 = (0..=j).map(|k| factor[(i, k)] * factor[(j, k)]).sum();
                values[param] = root.units[i] * root.units[j] * product;
            }
        }
        values
    }

    /// A start near `values`, which need not be admissible.
    pub fn near(&self, values: &[f64]) -> Vec<f64> {
        let mut params = Vec::from_iter(values.iter().zip(&self.scales).map(|(value, scale)| value / scale));
        for root in &self.roots {
            let inverse = Vec::from_iter(root.units.iter().map(|unit| unit.recip()));
            let matrix = root.lower(values).mirrored().rescaled(&inverse);
            let spreads = Vec::from_iter(matrix.diagonal().iter().map(|variance| variance.abs().sqrt()));
            let factor = Cholesky::new(matrix).map_or(Matrix::from_diagonal(&spreads), |found| found.lower());
            root.entries().for_each(|(param, at)| params[param] = factor[at]);
        }
        self.lift(&mut params);
        params
    }

    /// Moves a start away from singular matrices.
    pub fn lift(&self, params: &mut [f64]) {
        for (param, _) in self.roots.iter().flat_map(Root::entries).filter(|(_, (i, j))| i == j) {
            params[param] = params[param].abs().max(LEAST_PIVOT).copysign(params[param]);
        }
    }

    /// `M · ∂θ/∂φ`: from rows of derivatives in `θ` to rows of derivatives in `φ`.
    pub fn pulled(&self, params: &[f64], mut matrix: Matrix) -> Matrix {
        for (j, &scale) in self.scales.iter().enumerate().filter(|(_, scale)| **scale != 1.0) {
            matrix.col_mut(j).iter_mut().for_each(|entry| *entry *= scale);
        }
        for root in &self.roots {
            let (factor, size) = (root.lower(params), root.units.len());
            let place = |i: usize, j: usize| root.params[j * (2 * size - j - 1) / 2 + i];
            // Entry `(i, c)` of `L` moves the entries `(i, j)` of `θ` with `j ≥ c`.
            let column = |(_, (i, c)): (usize, (usize, usize))| {
                let mut column = vec![0.0; matrix.rows()];
                for j in c..size {
                    let slope =
                        root.units[i] * root.units[j] * factor[(j, c)] * if i == j { 2.0 } else { 1.0 };
                    crate::numeric::add_scaled(&mut column, slope, matrix.col(place(i.max(j), i.min(j))));
                }
                column
            };
            for (column, &param) in Vec::from_iter(root.entries().map(column)).iter().zip(&root.params) {
                matrix.col_mut(param).copy_from_slice(column);
            }
        }
        matrix
    }

    pub fn gradient(&self, params: &[f64], gradient: Vec<f64>) -> Vec<f64> {
        self.pulled(params, Matrix::from_vec(1, gradient.len(), gradient)).into_vec()
    }

    /// The Hessian in `φ` of a function with this `hessian` and `gradient` in `θ`.
    pub fn hessian(&self, params: &[f64], hessian: Matrix, gradient: &[f64]) -> Matrix {
        self.bent(params, hessian, |root| root.slope(gradient))
    }

    /// The same with the bend of the roots made positive. Without it, a step from a nearly singular
    /// matrix would have no limit.
    pub fn scoring(&self, params: &[f64], information: Matrix, gradient: &[f64]) -> Matrix {
        self.bent(params, information, |root| match root.slope(gradient).eigen() {
            Ok((values, vectors)) => {
                vectors.transpose().weighted_gram(&Vec::from_iter(values.iter().map(|value| value.abs())))
            }
            Err(_) => root.slope(gradient),
        })
    }

    fn bent(&self, params: &[f64], hessian: Matrix, slope: impl Fn(&Root) -> Matrix) -> Matrix {
        let mut result = self.pulled(params, self.pulled(params, hessian).transpose());
        for root in &self.roots {
            let slope = slope(root);
            for (first, (i, column)) in root.entries() {
                for (second, (j, _)) in root.entries().filter(|(_, at)| at.1 == column) {
                    result[(first, second)] += 2.0 * slope[(i, j)];
                }
            }
        }
        result
    }
}
