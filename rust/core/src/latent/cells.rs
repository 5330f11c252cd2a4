//! A group's numbers at given parameters, and the chain rule from them back to the parameters.
//!
//! The kernels differentiate in the free cells, which are their *columns*: those of the normal system
//! first, then each item's.

use std::ops::Range;

use super::item::Curve;
use super::normal::System;
use super::{Cell, Group};
use crate::error::Feasible;
use crate::numeric::Matrix;

pub struct Values<'a> {
    pub group: &'a Group,
    pub curves: Vec<Curve<'a>>,
    pub(super) system: System,
    /// The columns of each item.
    pub(super) places: Vec<Range<usize>>,
    /// For each column: its cell, and its derivatives in the parameters.
    columns: Vec<(&'a Cell, Vec<(usize, f64)>)>,
}

impl<'a> Values<'a> {
    pub fn new(group: &'a Group, params: &[f64]) -> Feasible<Self> {
        let system = System::new(group, params)?;
        let curves = Vec::from_iter(group.items.iter().map(|item| Curve::new(item, params)));
        let mut end = system.width();
        let mut place = |width: usize| {
            end += width;
            end - width..end
        };
        let places = curves.iter().map(|curve| place(curve.width())).collect();
        let normal = group.paths.iter().chain(&group.covariances).map(|entry| &entry.2);
        let cells = normal.chain(group.items.iter().flat_map(|item| &item.cells));
        let columns = cells.filter(|cell| cell.is_free()).map(|cell| (cell, cell.slopes(params))).collect();
        Ok(Self { group, curves, system, places, columns })
    }

    pub(super) fn width(&self) -> usize {
        self.columns.len()
    }

    /// Adds a gradient in the columns to one in the parameters.
    pub(super) fn pull(&self, gradient: &[f64], total: &mut [f64]) {
        for ((_, slopes), value) in self.columns.iter().zip(gradient) {
            slopes.iter().for_each(|&(param, slope)| total[param] += slope * value);
        }
    }

    /// The same for an information matrix, whose cells have this `gradient`.
    pub(super) fn pull_information(
        &self,
        inner: &Matrix,
        gradient: &[f64],
        params: &[f64],
        total: &mut Matrix,
    ) {
        let mut pulled = vec![0.0; params.len()];
        for (column, (cell, slopes)) in self.columns.iter().enumerate() {
            pulled.fill(0.0);
            self.pull(inner.col(column), &mut pulled);
            for &(param, slope) in slopes {
                crate::numeric::add_scaled(total.col_mut(param), slope, &pulled);
            }
            if matches!(cell, Cell::Formula(_)) {
                slopes.iter().for_each(|&(param, _)| bend(cell, params, param, gradient[column], total));
            }
        }
    }
}

/// Subtracts `weight` times a column of the cell's own Hessian, by differences of its slopes.
fn bend(cell: &Cell, params: &[f64], param: usize, weight: f64, total: &mut Matrix) {
    const STEP: f64 = 1e-5;
    for sign in [1.0, -1.0] {
        let mut moved = params.to_vec();
        moved[param] += sign * STEP;
        for (other, slope) in cell.slopes(&moved) {
            total[(other, param)] -= weight * sign * slope / (2.0 * STEP);
        }
    }
}
