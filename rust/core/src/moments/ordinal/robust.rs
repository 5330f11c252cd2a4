//! What the robust CFI and RMSEA of ordinal items need (Savalei, 2021).
//!
//! They estimate the indices that maximum likelihood would give for the responses behind the items.
//! The ML discrepancy at the least-squares estimates is biased by `tr(UᵀVUΓ)`, where `U` takes the
//! statistics to their residuals and `V` is the normal-theory weight. If a unit's influence on the
//! residual correlations is the matrix `E`, its term of that trace is `½ tr((Σ⁻¹E)²)`.

use super::fit::{Job, linearize};
use super::sample::Statistics;
use super::weighted::objective;
use crate::error::Result;
use crate::inference::Scores;
use crate::inference::scaling::Projected;
use crate::numeric::{Cholesky, Matrix, dot};
use crate::parallel;

/// The ML statistic of the model and of its baseline, and the mean of each if its model is true.
pub struct Robust {
    pub statistic: f64,
    pub expected: f64,
    pub baseline: f64,
    pub baseline_expected: f64,
}

/// One group's influence values, with zeros for the rows of the other groups.
struct Padded<'a, S> {
    scores: &'a S,
    start: usize,
    n_units: usize,
}

impl<S: Scores> Scores for Padded<'_, S> {
    fn n_units(&self) -> usize {
        self.n_units
    }

    fn scores(&self, units: std::ops::Range<usize>) -> Matrix {
        let own = |unit: usize| unit.saturating_sub(self.start).min(self.scores.n_units());
        let block = self.scores.scores(own(units.start)..own(units.end));
        let before = self.start.saturating_sub(units.start).min(units.len());
        let zeros = |rows: usize| Matrix::zeros(rows, block.cols());
        Matrix::stack_rows(&[&zeros(before), &block, &zeros(units.len() - before - block.rows())])
    }
}

impl Job<'_> {
    /// For a model of ordinal variables alone that was fitted at `params`. `None` if a sample or
    /// implied correlation matrix is not positive definite.
    pub fn robust(&self, params: &[f64]) -> Result<Option<Robust>> {
        let (samples, targets) = self.prepare(&self.design)?;
        let objective = objective(self.model, &targets, self.options.parameterization);
        let solution = self.solution_at(&objective, params)?;
        let moves = self
            .design
            .contributions(&Projected(&linearize(&objective, &solution, &samples)))
            .dot(&solution.inverse);
        let mut robust = Robust { statistic: 0.0, expected: 0.0, baseline: 0.0, baseline_expected: 0.0 };
        for ((term, sample), &start) in objective.terms.iter().zip(&samples).zip(self.offsets) {
            let (point, layout, count) =
                (term.responses.at(params)?, &sample.statistics.layout, sample.count());
            let jacobian = term.widen(&term.responses.jacobian(&point), self.model.n_free);
            let observed = sample.statistics.joint().cov;
            let implied = Statistics { values: point.statistics, ..sample.statistics.clone() }.joint().cov;
            let (Ok(own), Ok(factor)) = (Cholesky::new(observed.clone()), Cholesky::new(implied)) else {
                return Ok(None);
            };
            let (precision, size) = (factor.inverse(), observed.rows());
            robust.statistic +=
                count * (factor.log_det() - own.log_det() + precision.inner(&observed) - size as f64);
            robust.baseline -= count * own.log_det();

            let totals =
                self.design.contributions(&Padded { scores: sample, start, n_units: self.data.rows() });
            let pairs = layout.n_marginal..layout.n_statistics();
            robust.baseline_expected +=
                count * pairs.clone().map(|at| dot(totals.col(at), totals.col(at))).sum::<f64>();
            let shrink = ((count - 1.0) / count).sqrt();
            let task = |units: std::ops::Range<usize>| {
                let fitted = Matrix::product(
                    jacobian.view(),
                    moves.view().subrows(units.start, units.len()).transpose(),
                );
                let term = |(k, unit): (usize, usize)| {
                    let mut errors = Matrix::zeros(size, size);
                    for (at, &(i, j)) in pairs.clone().zip(&layout.pairs) {
                        errors[(j, i)] = totals[(unit, at)] - shrink * fitted[(at, k)];
                    }
                    let product = precision.dot(&errors.mirrored());
                    0.5 * product.inner(&product.transpose())
                };
                units.enumerate().map(term).sum::<f64>()
            };
            robust.expected += count * parallel::reduce(0..totals.rows(), 64, &task, &|a, b| a + b);
            self.control.check()?;
        }
        Ok(Some(robust))
    }
}
