//! The fit of a two-level model, from the data to everything reported.

use super::clusters::{Layout, Nested};
use super::likelihood::{Point, evaluate};
use super::means::{self, fitted_form};
use super::prepared::Prepared;
use super::resampling;
use super::solve::{solve, solve_baseline, starting_moments};
use super::summary::Summary;
use super::term::{ClusterScores, objective};
use crate::control::Control;
use crate::error::{Feasible, Result};
use crate::estimate::Settings;
use crate::inference::influence_values;
use crate::moments::continuous::Fit;
use crate::moments::estimates::Estimates;
use crate::moments::modification::{Candidate, modification_indices};
use crate::moments::options::{Errors, Missing, Options, TestKind};
use crate::moments::resampling::directions_of;
use crate::moments::{Information, Model, Moments, Solution};
use crate::numeric::Matrix;

/// Also says whether an unrestricted between covariance matrix is singular.
pub fn fit(model: Model, nested: &Nested, options: &Options, control: &Control) -> Result<(Fit, bool)> {
    let template = model.with_total_means();
    let prepared = Prepared::new(&template, nested, &options.places, control)?;
    let Prepared { summaries, samples, .. } = &prepared;
    let saturated = prepared.identified(template.saturated());
    let trace = (options.test == TestKind::YuanBentlerMplus).then(|| prepared.saturated_trace(&saturated));
    let unrestricted = (saturated.n_free, trace);

    let (written, model) = (template.conditioned_on(samples), fitted_form(&template).conditioned_on(samples));
    let (function, moments) = (objective(&model, summaries), starting_moments(&model, summaries, samples));
    // Complete clusters of typical sizes identify the same parameters, if every pair has been seen.
    let unseen = prepared.coverage.iter().any(|counts| counts.as_slice().contains(&0.0));
    let check = if unseen { Information::Expected } else { Information::Scoring };
    let solution = solve(&function, &model, &moments, check, options.settings, control)?;
    let (test, covariance) =
        prepared.assess(&function, &solution, (options.information, options.se), unrestricted);

    let null = prepared.identified(template.independence());
    let (null_function, null_moments) =
        (objective(&null, summaries), starting_moments(&null, summaries, samples));
    let null_solution = solve_baseline(&null_function, null, &null_moments, control)?;
    let mut baseline =
        prepared.assess(&null_function, &null_solution, (options.information, Errors::None), unrestricted).0;
    if !(null_solution.minimum.converged && prepared.saturated) {
        baseline.statistic = f64::NAN;
    }

    let table = means::table(&written, &model, &solution.minimum.params)?;
    let draws = (options.se == Errors::Bootstrap && solution.minimum.converged)
        .then(|| resampling::run(&template, &prepared, (&function, &solution), &table, options, control))
        .transpose()?;
    let fit = Fit {
        estimates: Estimates::new(&written, table, &solution, covariance),
        loglik: Some(prepared.loglik - solution.minimum.value),
        saturated_loglik: Some(prepared.loglik),
        samples: samples.clone(),
        coverage: if options.missing == Missing::Fiml { prepared.coverage.clone() } else { Vec::new() },
        saturated: prepared.saturated,
        sensitivity: None,
        test,
        baseline,
        draws,
    };
    Ok((fit, prepared.on_boundary))
}

/// The modification indices of a model that was fitted at `params`.
pub fn modifications(
    model: Model,
    nested: &Nested,
    options: &Options,
    params: &[f64],
    candidates: &[Candidate],
    control: &Control,
) -> Result<Matrix> {
    let Prepared { summaries, samples, .. } = Prepared::new(&model, nested, &options.places, control)?;
    let (model, stay) = (
        fitted_form(&model.with_total_means()).conditioned_on(&samples),
        Settings { max_iter: 0, ..options.settings },
    );
    let solution =
        Solution::from(&objective(&model, &summaries), &model, params, Information::Expected, stay, control)?;
    modification_indices(
        &model,
        params,
        &solution.inverse,
        candidates,
        |wider| objective(wider, &summaries),
        control,
    )
}

/// Each cluster's influence on the `wanted` rows of the table, for a model fitted at `params`.
pub fn influence(
    model: Model,
    nested: &Nested,
    options: &Options,
    (params, wanted): (&[f64], &[usize]),
    control: &Control,
) -> Result<Matrix> {
    let template = model.with_total_means();
    let Prepared { summaries, samples, clusters, .. } =
        &Prepared::new(&template, nested, &options.places, control)?;
    let (written, model) = (template.conditioned_on(samples), fitted_form(&template).conditioned_on(samples));
    let (function, stay) = (objective(&model, summaries), Settings { max_iter: 0, ..options.settings });
    let solution = Solution::from(&function, &model, params, Information::Expected, stay, control)?;
    let directions = directions_of(wanted, &means::table(&written, &model, params)?, &function, &solution);
    Ok(influence_values(
        &ClusterScores { objective: &function, states: &solution.states, clusters },
        &directions,
    ))
}

/// Whether `model` can fit these moments, one for each block, exactly (Bentler and Satorra, 2010).
pub fn reproduces(model: Model, samples: &[Moments], control: &Control) -> Result<bool> {
    let exact = |(blocks, levels)| Summary::exact(Layout::new(blocks), levels);
    let summaries = model.blocks.chunks(2).zip(samples.chunks(2)).map(exact).collect::<Feasible<Vec<_>>>()?;
    let mut least = 0.0;
    for (Summary { layout, shapes, .. }, levels) in summaries.iter().zip(samples.chunks(2)) {
        let point = Point::new(layout, [&levels[0].cov, &levels[1].cov], [&levels[0].mean, &levels[1].mean])?;
        least += evaluate(layout, shapes, &point)?.0;
    }
    let model = fitted_form(&model.with_total_means()).conditioned_on(samples);
    let (function, moments) = (objective(&model, &summaries), starting_moments(&model, &summaries, samples));
    let solution = solve(&function, &model, &moments, Information::Scoring, Settings::default(), control)?;
    Ok(solution.minimum.value - least < 5e-4)
}
