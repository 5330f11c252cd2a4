//! The local structural-after-measurement estimator (Rosseel and Loh, 2024).
//!
//! Each measurement block is fitted on its own. The moments of the factors' Bartlett scores, less
//! their errors, then stand for a sample to which the structural part is fitted.

mod parts;
mod uncertainty;

pub use parts::Plan;
use parts::{Mapping, Part, check_separate};

use super::estimates::{Estimates, Table};
use super::normal::MaximumLikelihood;
use super::options::{Errors, Missing, Options, TestKind};
use super::prepared::{Prepared, Source};
use super::statistic::Test;
use super::{Discrepancy, Groups, Information, Model, Moments, Rows, Single, Solution};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::inference::bootstrap::{Resampler, replicate};
use crate::numeric::{Columns, Matrix};

pub struct TwoStep {
    pub estimates: Estimates,
    /// Of the structural part. It is scaled for the first step if there are complete rows.
    pub test: Test,
    /// Of each measurement block, under normality.
    pub measurement: Vec<Test>,
    /// Of the observed variables, and of the structural ones.
    pub samples: Vec<Moments>,
    pub latent: Vec<Moments>,
    pub coverage: Vec<Matrix>,
    /// For each group, the share of the scores' errors that was removed.
    pub shares: Vec<f64>,
    /// The rows of the table × bootstrap draws.
    pub draws: Matrix,
}

struct Problem<'a> {
    plan: &'a Plan,
    source: &'a Source<'a>,
    options: &'a Options,
    control: &'a Control,
    whole: Model,
    measurement: Vec<Part>,
    /// The columns of each measurement block's indicators, if there are rows.
    columns: Vec<Matrix>,
    structural: Part,
}

/// Both steps under one set of weights.
struct Steps<'a> {
    prepared: Prepared<'a>,
    /// For each measurement block.
    rows: Vec<Vec<Rows<'a>>>,
    blocks: Vec<Prepared<'a>>,
    first: Vec<Vec<f64>>,
    tests: Vec<Test>,
    /// For each group.
    mappings: Vec<Mapping>,
    shares: Vec<f64>,
    latent: Vec<Moments>,
    criteria: Vec<MaximumLikelihood>,
    /// Of the structural part, and of the whole model.
    second: Vec<f64>,
    params: Vec<f64>,
    iterations: usize,
    test: Test,
}

impl<'a> Problem<'a> {
    fn estimate(&'a self, weights: Option<&'a [f64]>) -> Result<Steps<'a>> {
        let Self { source, options, control, whole, .. } = self;
        let prepared = Prepared::new(whole, source, &source.rows(whole, weights), options, None, control)?;
        if !prepared.saturated || prepared.n_unseen() > 0 {
            return Err(Error::Data(
                "sam() needs all covariances, but too few rows have some variables together.".into(),
            ));
        }
        let (mut params, mut iterations) = (vec![0.0; whole.n_free], 0);
        let mut solve =
            |part: &Part, objective: &Groups<Single>, samples: &[Moments], what: &str, advice: &str| {
                let found = Solution::find(
                    objective,
                    &part.model,
                    samples,
                    Information::Scoring,
                    options.settings,
                    control,
                )?;
                if found.tangent.deficiency() > 0 {
                    return Err(Error::Model(format!("{what} is not identified on its own.{advice}")));
                } else if !found.minimum.converged {
                    return Err(Error::Model(format!("the fit of {what} did not converge.{advice}")));
                }
                part.shared.iter().for_each(|&(own, param)| params[param] = found.minimum.params[own]);
                iterations += found.minimum.iterations;
                let df = found.df(part.model.blocks.iter().map(|block| block.n_moments()).sum());
                Ok((found.minimum.params, Test::new(found.states.iter().map(|(value, _)| *value), 1.0, df)))
            };
        let (mut rows, mut blocks, mut first, mut tests) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (number, (part, (indicators, _))) in
            self.measurement.iter().zip(&self.plan.measurement).enumerate()
        {
            let own = match (source, self.columns.get(number)) {
                (Source::Rows { offsets, design, .. }, Some(data)) => Source::Rows {
                    data: Columns::new(data.as_slice(), data.rows(), data.cols()),
                    offsets,
                    design: *design,
                },
                _ => {
                    Source::Moments(prepared.samples.iter().map(|sample| sample.select(indicators)).collect())
                }
            };
            rows.push(own.rows(&part.model, weights));
            blocks.push(Prepared::new(&part.model, &own, &rows[number], options, None, control)?);
        }
        for ((part, block), (_, factors)) in self.measurement.iter().zip(&blocks).zip(&self.plan.measurement)
        {
            let names: Vec<String> =
                factors.iter().map(|&factor| format!("'{}'", self.plan.names[factor])).collect();
            let what = format!("the measurement block of {}", names.join(", "));
            let advice = " Fit it together with another factor, as in blocks=[['f', 'g']].";
            let (found, test) = solve(part, &block.objective(&part.model), &block.samples, &what, advice)?;
            first.push(found);
            tests.push(test);
        }
        let (mut mappings, mut shares, mut latent, mut criteria) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (group, sample) in prepared.samples.iter().enumerate() {
            mappings.push(Mapping::new(self.plan, &self.measurement, &first, group, sample)?);
            shares.push(mappings[group].safe_share(sample)?);
            latent.push(mappings[group].moments(sample, shares[group]));
            criteria.push(MaximumLikelihood::new(latent[group].clone())?);
        }
        let objective =
            Groups::single(&self.structural.model, criteria.iter().map(|one| one as &dyn Discrepancy));
        let (second, test) = solve(&self.structural, &objective, &latent, "the structural part", "")?;
        Ok(Steps {
            prepared,
            rows,
            blocks,
            first,
            tests,
            mappings,
            shares,
            latent,
            criteria,
            second,
            params,
            iterations,
            test,
        })
    }

    fn bootstrap(&self, width: usize) -> Result<Matrix> {
        let (Source::Rows { data, design, .. }, Errors::Bootstrap) = (self.source, self.options.se) else {
            return Ok(Matrix::default());
        };
        let resampler = Resampler::new(*design, data.rows());
        replicate(self.options.seed, 0..self.options.bootstrap, width, self.control, |stream| {
            let weights = resampler.weights(stream);
            let steps = self.estimate(Some(&weights))?;
            Ok(Table::new(&self.whole.conditioned_on(&steps.prepared.samples), &steps.params)?.values)
        })
    }
}

/// Standard errors are the two-step ones under normality, robust ones, or from the bootstrap.
pub fn fit(
    model: Model,
    plan: &Plan,
    source: &Source,
    options: &Options,
    control: &Control,
) -> Result<TwoStep> {
    let whole = plan.whole(model);
    let measurement: Vec<Part> =
        plan.measurement.iter().map(|block| plan.measurement_part(&whole, block)).collect();
    let structural = plan.structural_part(&whole);
    check_separate(&whole, measurement.iter().chain([&structural]))?;
    let copy = |(indicators, _): &(Vec<usize>, _)| {
        let Source::Rows { data, .. } = source else { return None };
        Some(Matrix::from_vec(
            data.rows(),
            indicators.len(),
            indicators.iter().flat_map(|&j| data.col(j)).copied().collect(),
        ))
    };
    let columns = plan.measurement.iter().filter_map(copy).collect();
    let problem = Problem { plan, source, options, control, whole, measurement, columns, structural };
    let weights = source.design().weights();
    let mut steps = problem.estimate(weights.as_deref())?;

    let model = problem.whole.conditioned_on(&steps.prepared.samples);
    let objective = steps.prepared.objective(&model);
    let (mut solution, _) = Solution::at(&objective, &model, &steps.params, Information::Scoring)?;
    solution.minimum.iterations = steps.iterations;
    let has_influence = matches!(source, Source::Rows { .. }) && options.missing == Missing::Listwise;
    let robust = has_influence.then(|| problem.robust(&steps, weights.as_deref())).transpose()?;
    let covariance = match options.se {
        Errors::Standard => problem.two_step_covariance(&steps, &model, &objective, &solution)?,
        _ => robust.as_ref().and_then(|(_, covariance)| covariance.clone()),
    };
    let table = Table::new(&model, &steps.params)?;
    let draws = problem.bootstrap(table.values.len())?;
    let mut estimates = Estimates::new(&model, table, &solution, covariance);
    for ((fitted, term), sample) in
        estimates.blocks.iter_mut().zip(&objective.terms).zip(&steps.prepared.samples)
    {
        if !term.structure.block.has_means() {
            fitted.mean = term.structure.means_given(&steps.params, &sample.mean)?;
        }
    }
    if let Some((spread, _)) = robust {
        steps.test.scale(TestKind::SatorraBentler, &spread, 1.0);
    }
    let Steps { prepared, tests, shares, latent, test, .. } = steps;
    let Prepared { samples, coverage, .. } = prepared;
    Ok(TwoStep { estimates, test, measurement: tests, samples, latent, coverage, shares, draws })
}
