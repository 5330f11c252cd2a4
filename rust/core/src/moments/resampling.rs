//! Bootstrap draws of a model for continuous variables.

use super::analysis::{Analysis, Solved};
use super::estimates::Table;
use super::options::{Errors, Missing, TestKind};
use super::patterns::Patterns;
use super::prepared::{Criterion, Prepared, Source};
use super::{Groups, Information, Model, Moments, Rows, Solution, Term};
use crate::control::Control;
use crate::error::{Error, Feasible, Result};
use crate::estimate::{Objective, Settings, minimize};
use crate::inference::bootstrap::{Resampler, acceleration, replicate};
use crate::inference::scaling::Projected;
use crate::numeric::{Columns, Matrix};

#[derive(Default)]
pub struct Draws {
    /// The rows of the parameter table × draws; NaN for a draw that failed. Empty unless the
    /// standard errors come from the bootstrap.
    pub values: Matrix,
    /// For each row's BCa interval; empty where the estimator has no influence values.
    pub acceleration: Vec<f64>,
    /// The test statistic of each Bollen–Stine draw.
    pub statistics: Vec<f64>,
}

/// Minimizes from the estimate, or from fresh starts if that fails; returns the parameters and value.
pub fn refit<T: Term>(
    objective: &Groups<T>,
    model: &Model,
    samples: &[Moments],
    start: &[f64],
    settings: Settings,
    control: &Control,
) -> Result<(Vec<f64>, f64)> {
    // A draw is wanted to 0.001 standard errors, far inside the Monte Carlo error.
    let settings = Settings { tolerance: 1e-7, max_iter: settings.max_iter.min(200), n_starts: Some(3) };
    let mut minimum = match &model.exploratory {
        Some(exploratory) => exploratory.follow(objective, model, start, settings, control)?,
        None => match minimize(
            objective,
            &model.constraints,
            start,
            settings,
            &mut objective.workspace(),
            control,
        ) {
            Ok(minimum) if minimum.converged => minimum,
            _ => Solution::find(objective, model, samples, Information::Scoring, settings, control)?.minimum,
        },
    };
    if minimum.converged {
        super::signs::align(objective, model, samples, start, &mut minimum.params, minimum.value);
        Ok((minimum.params, minimum.value))
    } else {
        Err(Error::Model("no convergence".into()))
    }
}

/// The direction of each row of `table` in the space of the scores.
pub fn directions(table: &Table, inverse: &Matrix) -> Matrix {
    let columns: Vec<Vec<f64>> =
        (0..table.values.len()).map(|row| inverse.apply(&table.gradient(row, inverse.rows()))).collect();
    Matrix::from_columns(inverse.rows(), &columns)
}

/// The directions of some `rows` of `table`, from the observed information where it has an inverse.
pub fn directions_of<T: Term>(
    rows: &[usize],
    table: &Table,
    objective: &Groups<T>,
    solution: &Solution<T>,
) -> Matrix {
    let observed = solution.invert(objective, Information::Observed);
    let all = directions(table, observed.as_ref().unwrap_or(&solution.inverse));
    all.select(&Vec::from_iter(0..all.rows()), rows)
}

/// The draws that the options ask for. `template` is the model before conditioning on covariates.
pub(super) fn run<'a>(
    template: &Model,
    source: &Source,
    analysis: &Analysis<'a>,
    solved: &Solved<'a>,
    table: &Table,
    control: &Control,
) -> Result<Option<Draws>> {
    let (Analysis { options, design, prepared, .. }, minimum) = (analysis, &solved.solution.minimum);
    let wanted = options.se == Errors::Bootstrap || options.test == TestKind::BollenStine;
    let (Source::Rows { data, offsets, .. }, true) = (source, wanted && minimum.converged) else {
        return Ok(None);
    };
    let resampler = Resampler::new(*design, data.rows());
    let draw = |source: &Source, weights: &[f64], known: Option<&[Moments]>| {
        let rows = source.rows(template, Some(weights));
        let drawn = Prepared::new(template, source, &rows, options, known, control)?;
        let spreads =
            |samples: &[Moments]| samples.iter().flat_map(|sample| sample.cov.diagonal()).collect::<Vec<_>>();
        if spreads(&drawn.samples)
            .iter()
            .zip(spreads(&prepared.samples))
            .any(|(drawn, whole)| drawn.is_nan() || *drawn < 1e-10 * whole)
        {
            return Err(Error::Data("a variable is constant".into()));
        }
        let model = template.conditioned_on(&drawn.samples);
        let (params, value) = refit(
            &drawn.objective(&model),
            &model,
            &drawn.samples,
            &minimum.params,
            options.settings,
            control,
        )?;
        Ok((model, params, 2.0 * drawn.unit * value))
    };
    let mut draws = Draws::default();
    if options.se == Errors::Bootstrap {
        draws.values =
            replicate(options.seed, 0..options.bootstrap, table.values.len(), control, |stream| {
                let (model, params, _) = draw(source, &resampler.weights(stream), Some(&prepared.samples))?;
                Ok(Table::new(&model, &params)?.values)
            })?;
        if options.missing != Missing::Pairwise {
            let inverse = solved.solution.invert(solved.objective, Information::Observed);
            let directions = directions(table, inverse.as_ref().unwrap_or(&solved.solution.inverse));
            draws.acceleration = match prepared.criteria[0] {
                Criterion::Likelihood(_) | Criterion::FullInformation(_) => {
                    acceleration(&analysis.scores(solved), design, &directions)
                }
                _ => acceleration(&Projected(&analysis.fitted_moments(solved)?), design, &directions),
            };
        }
    }
    if options.test == TestKind::BollenStine {
        let mut moved = Matrix::from_vec(data.rows(), data.cols(), data.as_slice().to_vec());
        for ((rows, sample), (_, implied)) in analysis.rows.iter().zip(&prepared.samples).zip(solved.groups())
        {
            let mean = if implied.mean.is_empty() { &sample.mean } else { &implied.mean };
            move_rows(
                rows,
                sample,
                &Moments { mean: mean.clone(), cov: implied.cov.clone(), count: sample.count },
                &mut moved,
            )?;
        }
        let null = Source::Rows {
            data: Columns::new(moved.as_slice(), data.rows(), data.cols()),
            offsets,
            design: *design,
        };
        let statistic = |stream: &mut _| Ok(vec![draw(&null, &resampler.weights(stream), None)?.2]);
        draws.statistics = replicate(options.seed, 0..options.bootstrap, 1, control, statistic)?.into_vec();
    }
    Ok(Some(draws))
}

/// Writes `μ + Σ^½ S^(−½) (y − ȳ)` into `target`, so that the model is true of the rows (Bollen and
/// Stine, 1992). Each pattern of gaps uses its observed block (Savalei and Yuan, 2009).
fn move_rows(rows: &Rows, from: &Moments, to: &Moments, target: &mut Matrix) -> Feasible<()> {
    for (missing, members) in Patterns::members(rows) {
        let seen: Vec<usize> = (0..from.mean.len()).filter(|variable| !missing.contains(variable)).collect();
        let (from, to) = (from.select(&seen), to.select(&seen));
        let scales = from.cov.unit_scales();
        let power = |cov: &Matrix, exponent: f64| -> Feasible<Matrix> {
            let (values, vectors) = cov.clone().rescaled(&scales).eigen()?;
            Ok(vectors.transpose().sandwich(&Matrix::from_diagonal(&Vec::from_iter(
                values.iter().map(|value| value.powf(exponent)),
            ))))
        };
        let turn = power(&to.cov, 0.5)?.dot(&power(&from.cov, -0.5)?);
        for row in members.into_iter().map(|row| row as usize) {
            let standard: Vec<f64> =
                (0..seen.len()).map(|k| (rows.data.col(seen[k])[row] - from.mean[k]) * scales[k]).collect();
            turn.apply(&standard)
                .iter()
                .enumerate()
                .for_each(|(k, value)| target[(row, seen[k])] = to.mean[k] + value / scales[k]);
        }
    }
    Ok(())
}
