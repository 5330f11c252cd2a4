//! The random effects that a row has, and the factor `Λ` of their covariance.

use std::ops::Range;

use serde::Deserialize;

use crate::numeric::{Matrix, add_scaled};
use crate::params::transform::triangle;

/// A diagonal entry of `Λ` below this may be on its way to 0.
const SMALL: f64 = 1e-3;
/// What moving it there may cost in log-likelihood.
const FREE: f64 = 1e-7;

/// Each row has one slot for each effect of each grouping factor. The slots of a factor are adjacent.
/// A level's effects are `Λu`, where `u` is standard normal.
#[derive(Debug, Clone, Deserialize)]
pub struct Effects {
    /// For each slot, its grouping factor.
    pub factors: Vec<usize>,
    /// For each slot, the argument of the density that it moves.
    pub arguments: Vec<usize>,
    /// The sizes of the runs of correlated slots. Their lower triangles of `Λ` are a model's last parameters.
    pub blocks: Vec<usize>,
    /// By rows, the matrix from a level's effects to those in the user's units.
    basis: Vec<Vec<f64>>,
}

impl Effects {
    pub fn n_slots(&self) -> usize {
        self.factors.len()
    }

    pub fn n_factors(&self) -> usize {
        self.factors.last().map_or(0, |last| last + 1)
    }

    pub fn slots(&self, factor: usize) -> Range<usize> {
        self.factors.partition_point(|&f| f < factor)..self.factors.partition_point(|&f| f <= factor)
    }

    /// The position in `Λ` of each parameter.
    pub fn entries(&self) -> Vec<(usize, usize)> {
        let mut end = 0;
        let each = self.blocks.iter().flat_map(|&size| {
            end += size;
            let first = end - size;
            triangle(size).map(move |(row, col)| (first + row, first + col))
        });
        each.collect()
    }

    pub fn n_params(&self) -> usize {
        self.blocks.iter().map(|size| size * (size + 1) / 2).sum()
    }

    /// Where its parameters begin among `params`.
    pub fn first(&self, params: &[f64]) -> usize {
        params.len() - self.n_params()
    }

    pub fn basis(&self) -> Matrix {
        Matrix::from_fn(self.n_slots(), self.n_slots(), |i, j| self.basis[i][j])
    }

    pub fn root(&self, params: &[f64]) -> Matrix {
        let mut root = Matrix::zeros(self.n_slots(), self.n_slots());
        self.entries()
            .into_iter()
            .zip(&params[self.first(params)..])
            .for_each(|(at, &value)| root[at] = value);
        root
    }

    /// Uncorrelated effects that share the variance `total`.
    pub fn start(&self, total: f64) -> Vec<f64> {
        let each = (total / self.n_slots() as f64).sqrt();
        self.entries().into_iter().map(|(row, col)| if row == col { each } else { 0.0 }).collect()
    }

    /// A start that a search can leave: at 0, the gradient of a column of `Λ` is 0 too.
    pub fn off_boundary(&self, mut params: Vec<f64>) -> Vec<f64> {
        let first = self.first(&params);
        for ((row, col), param) in self.entries().into_iter().zip(&mut params[first..]) {
            if row == col && *param == 0.0 {
                *param = 0.1;
            }
        }
        params
    }

    /// For each slot, the coefficient of its `u` in `argument`, row by row; empty where there is none.
    pub fn loadings(&self, root: &Matrix, design: &Matrix, argument: usize) -> Vec<Vec<f64>> {
        let mut loadings = vec![Vec::new(); self.n_slots()];
        for (effect, slot) in self.entries().into_iter().filter(|entry| self.arguments[entry.0] == argument) {
            loadings[slot].resize(design.rows(), 0.0);
            add_scaled(&mut loadings[slot], root[(effect, slot)], design.col(effect));
        }
        loadings
    }

    /// Adds the curvature that comes from `ΛΛᵀ` being quadratic, along each column that the `gradient`
    /// of `ℓ` shrinks. Without it, scoring cannot reach a variance of 0.
    pub fn bend(&self, curvature: &mut Matrix, params: &[f64], gradient: &[f64]) {
        let (first, entries) = (self.first(params), self.entries());
        for slot in 0..self.n_slots() {
            let column = || (first..).zip(&entries).filter(|(_, entry)| entry.1 == slot).map(|pair| pair.0);
            let along: f64 = column().map(|j| gradient[j] * params[j]).sum();
            let length: f64 = column().map(|j| params[j] * params[j]).sum();
            column().for_each(|j| {
                curvature[(j, j)] += if length > 0.0 { (-along / length).max(0.0) } else { 1.0 }
            });
        }
    }

    /// The same covariance with a diagonal of `Λ` that is positive, or exactly 0 where that is as likely.
    /// `best` is `ℓ` before, and the result is `ℓ` after.
    pub fn tidy(&self, params: &mut [f64], mut best: f64, loglik: &dyn Fn(&[f64]) -> Option<f64>) -> f64 {
        let (first, entries, mut root) = (self.first(params), self.entries(), self.root(params));
        let store = |root: &Matrix, params: &mut [f64]| {
            entries.iter().zip(&mut params[first..]).for_each(|(&at, param)| *param = root[at]);
        };
        for slot in 0..self.n_slots() {
            if root[(slot, slot)].abs() < SMALL {
                let trial = without_column(root.clone(), slot);
                store(&trial, params);
                if let Some(found) = loglik(params).filter(|&found| found > best - FREE - 1e-13 * best.abs())
                {
                    (root, best) = (trial, found);
                }
            }
            if root[(slot, slot)] < 0.0 {
                root.col_mut(slot).iter_mut().for_each(|entry| *entry = -*entry);
            }
        }
        store(&root, params);
        best
    }
}

/// Drops the diagonal entry of a column, and rotates the rest of it into the later columns.
fn without_column(mut root: Matrix, slot: usize) -> Matrix {
    root[(slot, slot)] = 0.0;
    for later in slot + 1..root.rows() {
        let (kept, moved) = (root[(later, later)], root[(later, slot)]);
        if moved != 0.0 {
            let (cos, sin) = (kept / kept.hypot(moved), moved / kept.hypot(moved));
            for row in later..root.rows() {
                let (a, b) = (root[(row, later)], root[(row, slot)]);
                (root[(row, later)], root[(row, slot)]) = (cos * a + sin * b, cos * b - sin * a);
            }
            root[(later, slot)] = 0.0;
        }
    }
    root
}
