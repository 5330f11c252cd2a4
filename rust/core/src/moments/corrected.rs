//! What the χ² statistics of a FIML fit would be with complete data, for the robust CFI and RMSEA
//! of Zhang and Savalei (2023).
//!
//! The complete-data fit function is evaluated at the FIML estimates. With `Wₘ` and `W꜀` the observed
//! and complete-data information of the unrestricted model, `Γ` the covariance of its
//! estimates and `Δ` the Jacobian of the model's moments, the statistic's mean under a true model is
//!
//! ```text
//! tr(W꜀ P Γ Pᵀ)      P = I − Δ (ΔᵀWₘΔ)⁻¹ ΔᵀWₘ
//! ```

use super::analysis::{Analysis, analysed};
use super::influence::Metric;
use super::normal::MaximumLikelihood;
use super::options::{Errors, Options, TestKind};
use super::prepared::Source;
use super::scores::RowScores;
use super::{Discrepancy, Groups, Information, Model, Single, Solution, Structure};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::estimate::Settings;
use crate::numeric::{Cholesky, Matrix};

/// The statistic and its mean: for the model fitted at `params`, then for its baseline.
pub fn complete_data_statistics(
    model: Model,
    source: &Source,
    options: &Options,
    params: &[f64],
    control: &Control,
) -> Result<((f64, f64), (f64, f64))> {
    analysed(model, source, options, control, |template, analysis| {
        let &Analysis { design, rows, prepared, .. } = analysis;
        let samples = &prepared.samples;
        let undefined = || {
            Error::Data("robust fit indices need every pair of variables to be observed together, often enough to estimate their covariance.".into())
        };

        let saturated = template.saturated().conditioned_on(samples);
        if saturated.n_free > 6000 {
            return Err(Error::Model(format!(
                "robust fit indices need the covariances of {} moments; the limit is 6000.",
                saturated.n_free
            )));
        }
        let objective = prepared.objective(&saturated);
        let (_, states) = objective.at(&saturated.read_off(samples))?;
        let [observed, complete] =
            [Information::Observed, Information::Scoring].map(|kind| objective.information(kind, &states));
        let factor = Cholesky::new(observed.clone())
            .ok()
            .filter(|_| prepared.saturated && prepared.n_unseen() == 0)
            .ok_or_else(undefined)?;
        let scores =
            RowScores::new(&objective, &states, rows, samples.iter().map(|sample| &sample.mean[..]), true);
        let robust = options.se == Errors::RobustHuberWhite || options.test == TestKind::YuanBentlerMplus;
        let gamma = if robust { factor.inverse().sandwich(&design.meat(&scores)) } else { factor.inverse() };
        // The unrestricted model has a cell for each stacked moment, in their order.
        let random: Vec<usize> =
            saturated.cells().enumerate().filter_map(|(moment, cell)| cell.free.and(Some(moment))).collect();
        let criteria = samples
            .iter()
            .cloned()
            .map(MaximumLikelihood::new)
            .collect::<std::result::Result<Vec<_>, _>>()?;

        let assess = |model: &Model, solution: Solution<Single>| -> Result<(f64, f64)> {
            let filled =
                Groups::single(model, criteria.iter().map(|criterion| criterion as &dyn Discrepancy));
            let (_, states) = filled.at(&solution.minimum.params)?;
            let part = |structure: &Structure, implied| {
                Metric::plain(&structure.block).jacobian(structure, implied, 1.0, model.n_free)
            };
            let parts: Vec<Matrix> = filled
                .terms
                .iter()
                .zip(&states)
                .map(|(term, (_, (implied, _)))| part(&term.structure, implied))
                .collect();
            let jacobian = Matrix::stack_rows(&parts).select(&random, &Vec::from_iter(0..model.n_free));
            let fitted = jacobian
                .dot(&solution.tangent.invert(&jacobian.sandwich(&observed))?)
                .dot_t(&observed.dot(&jacobian));
            let projection = Matrix::identity(random.len()).plus(-1.0, &fitted);
            Ok((
                2.0 * states.iter().map(|(value, _)| value).sum::<f64>(),
                projection.sandwich(&complete).inner(&gamma),
            ))
        };
        let (own, null) = (template.conditioned_on(samples), template.independence().conditioned_on(samples));
        let fitted = Solution::from(
            &prepared.objective(&own),
            &own,
            params,
            Information::Scoring,
            Settings::default(),
            control,
        )?;
        let baseline = Solution::unstructured(
            &prepared.objective(&null),
            &null,
            samples,
            Information::Scoring,
            control,
        )?;
        Ok((assess(&own, fitted)?, assess(&null, baseline)?))
    })
}
