//! The fit of a single-level model to continuous variables, from the data to everything reported.

use super::analysis::{Assessment, Solved, analysed};
use super::estimates::{Estimates, Table};
use super::modification::{Candidate, modification_indices};
use super::options::{Errors, Estimator, Options, TestKind};
use super::prepared::{Criterion, Source};
use super::resampling::{self, Draws};
use super::statistic::{Sensitivity, Test};
use super::{Information, Model, Moments, Solution};
use crate::control::Control;
use crate::error::Result;
use crate::estimate::Settings;
use crate::inference::{influence_values, scaling};
use crate::numeric::Matrix;

pub struct Fit {
    pub estimates: Estimates,
    pub test: Test,
    pub baseline: Test,
    /// One per group, with the divisor that the estimator uses.
    pub samples: Vec<Moments>,
    pub coverage: Vec<Matrix>,
    /// Whether the unrestricted model reached a maximum. The tests are void if it did not.
    pub saturated: bool,
    pub loglik: Option<f64>,
    pub saturated_loglik: Option<f64>,
    pub sensitivity: Option<Sensitivity>,
    pub draws: Option<Draws>,
}

pub fn fit(model: Model, source: &Source, options: &Options, control: &Control) -> Result<Fit> {
    analysed(model, source, options, control, |template, analysis| {
        let prepared = analysis.prepared;

        let model = template.conditioned_on(&prepared.samples);
        if let Some(fit) = super::exploratory::direct::fit(&model, prepared, options, control)? {
            return Ok(fit);
        }
        let objective = prepared.objective(&model);
        let solution = Solution::find(
            &objective,
            &model,
            &prepared.samples,
            prepared.check(),
            options.settings,
            control,
        )?;
        let solved = Solved { model: &model, objective: &objective, solution: &solution };
        let saturated_trace =
            (options.test == TestKind::YuanBentlerMplus).then(|| analysis.saturated_trace(&model));
        let Assessment { test, covariance, sensitivity } =
            analysis.assess(&solved, options.se, saturated_trace)?;

        let null = template.independence().conditioned_on(&prepared.samples);
        let null_objective = prepared.objective(&null);
        let null_solution =
            Solution::unstructured(&null_objective, &null, &prepared.samples, prepared.check(), control)?;
        let null_solved = Solved { model: &null, objective: &null_objective, solution: &null_solution };
        let baseline = analysis.assess(&null_solved, Errors::None, saturated_trace)?.test;

        let table = Table::new(&model, &solution.minimum.params)?;
        let draws = resampling::run(template, source, analysis, &solved, &table, control)?;
        let has_likelihood = matches!(options.estimator, Estimator::Ml | Estimator::Wishart);
        let saturated_loglik = has_likelihood.then(|| prepared.saturated_loglik(&model)).transpose()?;
        let misfit = |(group, statistic): (usize, &f64)| {
            0.5 * statistic * prepared.samples[group].count / prepared.counted(group, options).count
        };
        let discrepancies = Test::new(solution.states.iter().map(|(value, _)| *value), 1.0, 0).by_group;
        let mut estimates = Estimates::new(&model, table, &solution, covariance);
        for ((fitted, (structure, _)), sample) in
            estimates.blocks.iter_mut().zip(solved.groups()).zip(&prepared.samples)
        {
            if !structure.block.has_means() {
                fitted.mean = structure.means_given(&solution.minimum.params, &sample.mean)?;
            }
        }
        Ok(Fit {
            estimates,
            loglik: saturated_loglik
                .map(|saturated| saturated - discrepancies.iter().enumerate().map(misfit).sum::<f64>()),
            samples: prepared.samples.clone(),
            coverage: prepared.coverage.clone(),
            saturated: prepared.saturated,
            test,
            baseline,
            saturated_loglik,
            sensitivity,
            draws,
        })
    })
}

/// The modification indices of a model that was fitted at `params`.
pub fn modifications(
    model: Model,
    source: &Source,
    options: &Options,
    params: &[f64],
    candidates: &[Candidate],
    control: &Control,
) -> Result<Matrix> {
    analysed(model, source, options, control, |model, analysis| {
        let prepared = analysis.prepared;
        let model = model.conditioned_on(&prepared.samples);
        let stay = Settings { max_iter: 0, ..options.settings };
        let inverse = Solution::from(
            &prepared.objective(&model),
            &model,
            params,
            Information::Expected,
            stay,
            control,
        )?
        .inverse;
        let mut indices = modification_indices(
            &model,
            params,
            &inverse,
            candidates,
            |wider| prepared.objective(wider),
            control,
        )?;
        // As in lavaan: n rows under the Wishart likelihood, and a gradient shrunk by (n − 1)/n under least squares.
        let count: f64 = prepared.samples.iter().map(|sample| sample.count).sum();
        let share = 1.0 - prepared.samples.len() as f64 / count;
        let factors = match options.estimator {
            Estimator::Ml => [1.0, 1.0],
            Estimator::Wishart => [share.recip(), 1.0],
            _ => [share * prepared.unit, share],
        };
        (0..2).for_each(|j| indices.col_mut(j).iter_mut().for_each(|value| *value *= factors[j]));
        Ok(indices)
    })
}

/// Each row's unweighted influence on the `wanted` rows of the table, for a model fitted at `params`.
pub fn influence(
    model: Model,
    source: &Source,
    options: &Options,
    (params, wanted): (&[f64], &[usize]),
    control: &Control,
) -> Result<Matrix> {
    analysed(model, source, options, control, |model, analysis| {
        let prepared = analysis.prepared;
        let model = model.conditioned_on(&prepared.samples);
        let (objective, stay) = (prepared.objective(&model), Settings { max_iter: 0, ..options.settings });
        let solution = Solution::from(&objective, &model, params, prepared.check(), stay, control)?;
        let solved = Solved { model: &model, objective: &objective, solution: &solution };
        let directions =
            resampling::directions_of(wanted, &Table::new(&model, params)?, &objective, &solution);
        Ok(match prepared.criteria[0] {
            Criterion::Likelihood(_) | Criterion::FullInformation(_) => {
                influence_values(&analysis.scores(&solved), &directions)
            }
            _ => influence_values(&scaling::Projected(&analysis.fitted_moments(&solved)?), &directions),
        })
    })
}
