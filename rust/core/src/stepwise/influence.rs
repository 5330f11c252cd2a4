//! Carries the first step's sampling error into the equations of the last.

use std::ops::Range;

use super::assignment::Assignment;
use super::structural::{BLOCK, Block, Structural, weighted};
use super::{FirstStep, Method};
use crate::control::Control;
use crate::error::Result;
use crate::family::Family;
use crate::numeric::{Matrix, add_scaled};
use crate::parallel;

/// `ψᵢ + C V sᵢ`, one row per unit. The equations of `D` are folded into `ψ` and `C`.
pub(super) fn equations<F: Family>(
    first: &dyn FirstStep,
    assignment: &Assignment,
    model: &Structural<F>,
    method: Method,
    params: &[f64],
    control: &Control,
) -> Result<Matrix> {
    let effects =
        (method != Method::TwoStep).then(|| Effects::new(assignment, model, method, params)).transpose()?;
    control.check()?;
    // `Cᵀ`, through each class's log density.
    let slope = model.total(|units| {
        let (weights, moved) = match &effects {
            Some(effects) => (assignment.weights, effects.sensitivities(&units)),
            None => (&model.weights[..], sensitivities(&model.block(params, units.clone()))),
        };
        let of_class = |(class, moved): (usize, &Matrix)| {
            first
                .class_scores(class, units.clone(), effects.is_some())
                .t_dot(&weighted(moved, &weights[units.clone()]))
        };
        moved.iter().enumerate().map(of_class).reduce(|a, b| a.plus(1.0, &b)).unwrap_or_default()
    });
    control.check()?;
    let carried = first.inverse().dot(&slope);
    let blocks: Vec<_> = parallel::blocks(0..first.n_units(), BLOCK).collect();
    Ok(Matrix::stack_rows(&parallel::map(blocks.len(), |index| {
        let units = blocks[index].clone();
        let used: Vec<f64> =
            model.weights[units.clone()].iter().map(|&weight| f64::from(weight > 0.0)).collect();
        let mut rows = weighted(&model.block(params, units.clone()).scores, &used);
        if let Some(effects) = &effects {
            rows = rows.plus(1.0, &effects.mean(&units));
        }
        rows.plus(1.0, &first.scores(units).dot(&carried))
    })))
}

/// For each class, `∂ψᵢ / ∂ ln mᵢₖ = rᵢₖ (∂cᵢₖ − ψᵢ)`.
fn sensitivities(block: &Block) -> Vec<Matrix> {
    let of_class = |class: usize| {
        weighted(&block.slopes[class].clone().plus(-1.0, &block.scores), block.shares.col(class))
    };
    (0..block.slopes.len()).map(of_class).collect()
}

/// How the summed equations `Ψ` move when a unit is added to the table of classification errors.
struct Effects<'a> {
    assignment: &'a Assignment<'a>,
    /// For each true class `t`, a row for each assigned class `u`: `Σₛ ∂Ψ/∂Dₜₛ ([u = s] − Dₜₛ) / Nₜ`.
    tables: Vec<Matrix>,
}

impl<'a> Effects<'a> {
    fn new<F: Family>(
        assignment: &'a Assignment,
        model: &Structural<F>,
        method: Method,
        params: &[f64],
    ) -> Result<Self> {
        let Assignment { errors, sizes, assigned, .. } = assignment;
        let (n_classes, inverse) = (model.n_classes, assignment.inverse()?);
        // Row `k·K + u` is `∂Ψ` in class `k`'s `ln m` or `b`, for the units assigned to `u`.
        let sums = model.total(|units| {
            let block = model.block(params, units.clone());
            let members = Matrix::from_fn(units.len(), n_classes, |i, u| {
                model.weights[units.start + i] * f64::from(assigned[units.start + i] == u)
            });
            let moved = if method == Method::Ml { sensitivities(&block) } else { block.slopes };
            Matrix::stack_rows(&moved.iter().map(|moved| members.t_dot(moved)).collect::<Vec<_>>())
        });
        let table = |t: usize| {
            let slopes = Matrix::from_fn(n_classes, n_classes * n_classes, |s, row| {
                let (k, u) = (row / n_classes, row % n_classes);
                match method {
                    Method::Ml => f64::from((k, u) == (t, s)) / errors[(t, s)],
                    _ => -inverse[(u, t)] * inverse[(s, k)],
                }
            });
            let shift =
                Matrix::from_fn(n_classes, n_classes, |u, s| (f64::from(u == s) - errors[(t, s)]) / sizes[t]);
            shift.dot(&slopes.dot(&sums))
        };
        Ok(Self { assignment, tables: (0..n_classes).map(table).collect() })
    }

    fn of_class(&self, class: usize, units: &Range<usize>) -> Matrix {
        let table = &self.tables[class];
        table.select(&self.assignment.assigned[units.clone()], &Vec::from_iter(0..table.cols()))
    }

    fn by_posterior(&self, class: usize, units: &Range<usize>, rows: &Matrix) -> Matrix {
        weighted(rows, &self.assignment.posterior.col(class)[units.clone()])
    }

    /// Each unit's effect, averaged over its posterior.
    fn mean(&self, units: &Range<usize>) -> Matrix {
        let mut total = Matrix::zeros(units.len(), self.tables[0].cols());
        for class in 0..self.tables.len() {
            let part = self.by_posterior(class, units, &self.of_class(class, units));
            add_scaled(total.as_mut_slice(), 1.0, part.as_slice());
        }
        total
    }

    /// For each class, the derivative of that mean in `ln πₖfₖ`.
    fn sensitivities(&self, units: &Range<usize>) -> Vec<Matrix> {
        let mean = self.mean(units);
        let of_class =
            |class| self.by_posterior(class, units, &self.of_class(class, units).plus(-1.0, &mean));
        (0..self.tables.len()).map(of_class).collect()
    }
}
