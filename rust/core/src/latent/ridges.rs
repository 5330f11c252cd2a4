//! Directions that are not identified, though the error of the nodes makes them seem so.
//!
//! Along a ridge that error gives the information a small curvature of either sign. The rows' scores
//! there are errors too, but their squares are far smaller. Taking such directions off the information
//! and the scores lets the usual checks name them.

use std::ops::Range;

use crate::numeric::{Cholesky, Matrix};
use crate::parallel;

/// In parameters scaled to unit information: a curvature that may be all error, and likewise a mean
/// square of scores. Random nodes have the second pair.
const FLAT: [[f64; 2]; 2] = [[1e-3, 1e-6], [5e-3, 3e-4]];
/// Enough rows to show that a direction is identified; the rest are read only if it seems not to be.
const BATCH: usize = 4096;

#[derive(Debug, Clone, Default)]
pub struct Ridges {
    /// A column for each: its direction in the parameters, and the same as a gradient.
    directions: Matrix,
    normals: Matrix,
}

impl Ridges {
    pub fn find(
        information: &Matrix,
        scores: &dyn Fn(Range<usize>) -> Option<Matrix>,
        n_units: usize,
        is_random: bool,
    ) -> Option<Self> {
        let ([curved, spread], scales, size) =
            (FLAT[usize::from(is_random)], information.unit_scales(), information.rows());
        let scaled = information.clone().rescaled(&scales);
        if Cholesky::new(scaled.clone().plus(-curved, &Matrix::identity(size))).is_ok() {
            return None;
        }
        let (all, (values, vectors)) = (Vec::from_iter(0..size), scaled.eigen().ok()?);
        let weak = vectors.select(&all, &Vec::from_iter((0..size).filter(|&k| values[k].abs() < curved)));
        if weak.cols() == 0 {
            return None;
        }
        let (mut squares, margin) = (Matrix::zeros(size, size), Matrix::identity(weak.cols()));
        for units in parallel::blocks(0..n_units, BATCH) {
            squares = squares.plus(1.0, &scores(units)?.gram().rescaled(&scales));
            if n_units > BATCH && Cholesky::new(weak.sandwich(&squares).plus(-10.0 * spread, &margin)).is_ok()
            {
                return None;
            }
        }
        // Rows with counts have more information than squares.
        let level = (squares.trace() / size as f64).min(1.0);
        let (values, vectors) = squares.eigen().ok()?;
        let blind = vectors.select(&all, &Vec::from_iter((0..size).filter(|&k| values[k] < spread * level)));
        if blind.cols() == 0 {
            return None;
        }
        // Few distinct rows, or a prior, also leave directions without scores; those are not flat.
        let (values, turn) = blind.t_dot(&scaled.dot(&blind)).eigen().ok()?;
        let kept = Vec::from_iter((0..values.len()).filter(|&k| values[k].abs() < curved));
        let axes = blind.dot(&turn).select(&all, &kept);
        let scaled =
            |power: i32| Matrix::from_fn(size, kept.len(), |j, k| axes[(j, k)] * scales[j].powi(power));
        Some(Self { directions: scaled(1), normals: scaled(-1) })
    }

    /// Rows of gradients, less their parts along the ridges.
    pub fn off_rows(&self, rows: Matrix) -> Matrix {
        if self.directions.cols() == 0 {
            return rows;
        }
        let along = rows.dot(&self.directions).dot_t(&self.normals);
        rows.plus(-1.0, &along)
    }
}
