//! The rows of a model for a normal or lognormal outcome.

use std::ops::Range;

use crate::error::Result;
use crate::family::response::Distribution;
use crate::likelihood::Arrays;
use crate::numeric::{Columns, Matrix, add_scaled, dot};
use crate::regression::{Regression, optional};

pub struct NormalRows<'a> {
    pub fixed: Columns<'a>,
    pub random: Columns<'a>,
    outcome: &'a [f64],
    /// The least squares coefficients, and their residuals. Cross-products of those lose no digits.
    pub origin: Vec<f64>,
    residuals: Vec<f64>,
    is_logged: bool,
    log_scale: f64,
    /// What divides each row's residual standard deviation; empty for 1.
    pub roots: Vec<f64>,
    /// About the residual standard deviation.
    pub unit: f64,
}

impl<'a> NormalRows<'a> {
    pub fn new(model: &Regression, unit: f64, data: &Arrays<'a>) -> Result<Self> {
        let (fixed, outcome) = (data.floats("mean")?, data.floats("outcome")?.col(0));
        let is_logged = model.response.family == Distribution::Lognormal;
        let mut residuals =
            Vec::from_iter(outcome.iter().map(|&value| if is_logged { value.ln() } else { value }));
        if let Some(offset) = optional(data, "mean_offset") {
            add_scaled(&mut residuals, -1.0, offset);
        }
        // The columns are orthogonal.
        let origin = Vec::from_iter((0..fixed.cols()).map(|j| fixed.col(j)).map(|column| {
            let coefficient = dot(column, &residuals) / dot(column, column);
            add_scaled(&mut residuals, -coefficient, column);
            coefficient
        }));
        Ok(Self {
            fixed,
            random: data.floats("random")?,
            outcome,
            origin,
            residuals,
            is_logged,
            log_scale: model.scale.ln(),
            roots: optional(data, "dispersion_offset")
                .unwrap_or_default()
                .iter()
                .map(|log| (-log).exp())
                .collect(),
            unit,
        })
    }

    pub fn root_weight(&self, row: usize) -> f64 {
        self.roots.get(row).copied().unwrap_or(1.0)
    }

    /// `[Z X y]`, where `y` has the residuals, with each row times the root of its weight.
    pub fn table(&self, rows: Range<usize>) -> Matrix {
        let (width, mut values) = (self.random.cols() + self.fixed.cols() + 1, Vec::new());
        values.reserve(width * rows.len());
        for design in [self.random, self.fixed] {
            (0..design.cols()).for_each(|j| values.extend_from_slice(&design.col(j)[rows.clone()]));
        }
        values.extend_from_slice(&self.residuals[rows.clone()]);
        if let Some(roots) = self.roots.get(rows.clone()) {
            values.iter_mut().zip(roots.iter().cycle()).for_each(|(value, root)| *value *= root);
        }
        Matrix::from_vec(rows.len(), width, values)
    }

    /// The log of the Jacobian from the outcome to the `y` of `table`.
    pub fn constant(&self, rows: Range<usize>) -> f64 {
        let logs =
            |values: &[f64]| values.get(rows.clone()).unwrap_or_default().iter().map(|x| x.ln()).sum::<f64>();
        logs(&self.roots)
            - logs(if self.is_logged { self.outcome } else { &[] })
            - rows.len() as f64 * self.log_scale
    }
}
