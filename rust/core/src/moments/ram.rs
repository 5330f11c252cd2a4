//! The moments of all variables of a block, in McArdle and McDonald's (1984) reticular action model.
//!
//! ```text
//! T = (I − A)⁻¹      V = T S Tᵀ      m = T M
//! ```
//!
//! `A` holds the paths, `S` the residual covariances and `M` the intercepts. Only the columns of
//! `A` that belong to sources, the variables with an outgoing path, are stored and multiplied.

use super::{Block, Cell, Kind};
use crate::error::{Feasible, Infeasible};
use crate::numeric::{Matrix, add_scaled};

#[derive(Debug, Clone)]
pub struct Ram {
    /// `T`: the total effect of each column on each row.
    pub total: Matrix,
    /// `V`.
    pub cov: Matrix,
    /// `m`; zeros without a mean structure.
    pub mean: Vec<f64>,
    /// `T` without the paths into variables whose mean is a parameter; empty without a mean structure.
    pub mean_total: Matrix,
}

/// The variables with an outgoing path, in order.
pub fn sources(block: &Block) -> Vec<usize> {
    let mut sources: Vec<usize> =
        block.cells.iter().filter(|cell| cell.is_path()).map(|cell| cell.col).collect();
    sources.sort_unstable();
    sources.dedup();
    sources
}

/// For each variable, whether its mean is a parameter or a weighted sum, so that paths into it do not move it.
pub fn absorbing(block: &Block) -> Vec<bool> {
    let mut absorbing = vec![false; block.n_variables];
    block
        .cells
        .iter()
        .filter(|cell| matches!(cell.kind, Kind::Mean | Kind::Weight))
        .for_each(|cell| absorbing[cell.row] = true);
    absorbing
}

impl Ram {
    /// `values` has one entry per cell.
    pub fn new(block: &Block, sources: &[usize], values: &[f64]) -> Feasible<Self> {
        if block.has_composites() {
            return super::composites::ram(block, values);
        }
        let size = block.n_variables;
        let cells = || block.cells.iter().zip(values.iter().copied());
        let effects = source_effects(size, sources, cells().filter(|(cell, _)| cell.is_path()))?;
        let total = widen(&effects, sources);

        let mut cov = Matrix::zeros(size, size);
        for (cell, value) in cells().filter(|(cell, _)| cell.kind == Kind::Covariance) {
            add_scaled(cov.col_mut(cell.col), value, total.col(cell.row));
            if cell.row != cell.col {
                add_scaled(cov.col_mut(cell.row), value, total.col(cell.col));
            }
        }
        // `cov` holds `T S`, and `T` is the identity outside the columns of the sources.
        let through = Matrix::from_fn(size, sources.len(), |i, k| cov[(i, sources[k])]);
        sources.iter().for_each(|&source| cov.col_mut(source).fill(0.0));
        cov.add_lower(1.0, through.view(), effects.view());

        let (mut mean, mut mean_total) = (vec![0.0; size], Matrix::default());
        if block.has_means() {
            let absorbing = absorbing(block);
            let paths = cells().filter(|(cell, _)| cell.is_path() && !absorbing[cell.row]);
            mean_total = widen(&source_effects(size, sources, paths)?, sources);
            for (cell, value) in cells().filter(|(cell, _)| cell.is_intercept()) {
                add_scaled(&mut mean, value, mean_total.col(cell.row));
            }
        }
        Ok(Self { total, cov: cov.mirrored(), mean, mean_total })
    }
}

/// The columns of `(I − A)⁻¹` that belong to the sources.
///
/// Gauss–Jordan elimination runs without pivoting. That makes it independent of the variables'
/// units, and in a model without loops every pivot is exactly 1.
pub fn source_effects<'a>(
    size: usize,
    sources: &[usize],
    paths: impl Iterator<Item = (&'a Cell, f64)>,
) -> Feasible<Matrix> {
    let mut effects = Matrix::zeros(size, sources.len());
    for (cell, value) in paths {
        effects[(cell.row, sources.partition_point(|&source| source < cell.col))] = value;
    }
    // After step k, an entry sums all routes whose inner stops are among the first k sources.
    let mut onward = vec![0.0; size];
    for (k, &stop) in sources.iter().enumerate() {
        let pivot = 1.0 - effects[(stop, k)];
        if pivot.abs() < 1e-12 {
            return Err(Infeasible::SingularPaths);
        }
        onward.copy_from_slice(effects.col(k));
        for j in 0..sources.len() {
            let arriving = effects[(stop, j)];
            if arriving != 0.0 {
                add_scaled(effects.col_mut(j), arriving / pivot, &onward);
            }
        }
    }
    sources.iter().enumerate().for_each(|(k, &source)| effects[(source, k)] += 1.0);
    Ok(effects)
}

fn widen(effects: &Matrix, sources: &[usize]) -> Matrix {
    let mut total = Matrix::identity(effects.rows());
    sources.iter().enumerate().for_each(|(k, &source)| total.col_mut(source).copy_from_slice(effects.col(k)));
    total
}
