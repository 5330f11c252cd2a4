//! The fit of a two-level model, from the data to everything reported.

use super::clusters::{Layout, Nested, Shape};
use super::likelihood::{Point, evaluate};
use super::resampling;
use super::saturated::saturate;
use super::summary::Summary;
use super::term::{ClusterScores, TwoLevel, objective};
use crate::control::Control;
use crate::error::{Feasible, Result};
use crate::estimate::Settings;
use crate::inference::cross_product;
use crate::moments::continuous::Fit;
use crate::moments::estimates::{Estimates, Table};
use crate::moments::modification::{Candidate, modification_indices};
use crate::moments::options::{Errors, InformationKind, Missing, Options, TestKind};
use crate::moments::starts::starts;
use crate::moments::statistic::Test;
use crate::moments::{Block, Cell, Groups, Information, Kind, Model, Moments, Solution, Structure};
use crate::numeric::Matrix;

/// The data of all groups, with their unrestricted model.
pub(super) struct Prepared {
    /// Each group's clusters, one by one and pooled.
    pub clusters: Vec<Vec<Shape>>,
    pub summaries: Vec<Summary>,
    /// For each block.
    pub samples: Vec<Moments>,
    coverage: Vec<Matrix>,
    /// The unrestricted log-likelihood, given the fixed covariates that are at one level.
    loglik: f64,
    saturated: bool,
    on_boundary: bool,
}

impl Prepared {
    pub fn new(model: &Model, nested: &Nested, places: &[String], control: &Control) -> Result<Self> {
        let (clusters, summaries, samples, coverage) = Default::default();
        let mut all =
            Self { clusters, summaries, samples, coverage, loglik: 0.0, saturated: true, on_boundary: false };
        for (group, (blocks, place)) in model.blocks.chunks(2).zip(places).enumerate() {
            let (layout, members) = (Layout::new(blocks).centred_on(nested, group), nested.members(group));
            let clusters =
                Vec::from_iter(members.iter().map(|rows| Shape::of_cluster(&nested.data, &layout, rows)));
            let mut summary = Summary::new(layout, clusters.iter())?;
            let crude = summary.crude_moments();
            check_rank(&summary, blocks, &crude, place)?;
            let mut saturated = saturate(&summary, &crude, control)?;
            let coverage = summary.coverage();
            // With few complete rows, the estimates can be singular though no variables are collinear.
            if coverage[0].as_slice().iter().all(|&count| count > 10.0 * blocks[0].n_observed() as f64) {
                saturated.levels[0].check_rank(&blocks[0].names, &format!(" within clusters{place}"))?;
            }
            summary.origin = saturated.value;
            all.loglik -= saturated.value + summary.set_covariates(blocks, &crude, &mut saturated.levels)?;
            all.saturated &= saturated.converged;
            all.on_boundary |= saturated.on_boundary;
            all.samples.extend(saturated.levels);
            all.coverage.extend(coverage);
            all.clusters.push(clusters);
            all.summaries.push(summary);
        }
        Ok(all)
    }

    /// `model` without the free moments that the data say nothing of: the within mean of a variable
    /// that is at both levels, and the covariance of a pair that is never seen together.
    fn identified(&self, mut model: Model) -> Model {
        model.n_free = 0;
        for (index, block) in model.blocks.iter_mut().enumerate() {
            let layout = &self.summaries[index / 2].layout;
            for cell in block.cells.iter_mut().filter(|cell| cell.free.is_some()) {
                if cell.is_intercept() && index % 2 == 0 && layout.is_shared(0, cell.row) {
                    *cell = Cell { free: None, value: Some(0.0), ..*cell };
                } else if self.coverage[index][(cell.row, cell.col)] == 0.0 {
                    *cell = Cell {
                        free: None,
                        value: Some(self.samples[index].cov[(cell.row, cell.col)]),
                        ..*cell
                    };
                } else {
                    cell.free = Some(model.n_free);
                    model.n_free += 1;
                }
            }
        }
        model.conditioned_on(&self.samples)
    }

    /// `tr(H⁻¹B)` of the unrestricted model; NaN if its information is singular.
    fn saturated_trace(&self, saturated: &Model) -> f64 {
        let group = |group: usize| {
            let mut model =
                Model { blocks: saturated.blocks[2 * group..][..2].to_vec(), ..saturated.clone() };
            let free = model
                .blocks
                .iter_mut()
                .flat_map(|block| &mut block.cells)
                .filter_map(|cell| cell.free.as_mut());
            model.n_free = free.zip(0..).map(|(param, own)| *param = own).count();
            let objective = objective(&model, &self.summaries[group..=group]);
            let (_, states) = objective.at(&model.read_off(&self.samples[2 * group..])).ok()?;
            let scores = ClusterScores {
                objective: &objective,
                states: &states,
                clusters: &self.clusters[group..=group],
            };
            let information = objective.information(Information::Observed, &states);
            let scales = information.unit_scales();
            Some(
                information
                    .rescaled(&scales)
                    .inverse()?
                    .inner(&cross_product(&scores, None).rescaled(&scales)),
            )
        };
        (0..self.summaries.len()).map(|index| group(index).unwrap_or(f64::NAN)).sum()
    }

    /// The test, and the covariance of the parameters if `errors` asks for one.
    fn assess<'a>(
        &'a self,
        objective: &'a Groups<TwoLevel<'a>>,
        solution: &'a Solution<TwoLevel<'a>>,
        (information, errors): (InformationKind, Errors),
        (n_moments, saturated_trace): (usize, Option<f64>),
    ) -> (Test, Option<Matrix>) {
        let mut test =
            Test::new(solution.states.iter().map(|(value, _)| *value), 1.0, solution.df(n_moments));
        let (analytic, robust) =
            (!matches!(errors, Errors::None | Errors::Bootstrap), errors == Errors::RobustHuberWhite);
        let meat = || {
            cross_product(
                &ClusterScores { objective, states: &solution.states, clusters: &self.clusters },
                None,
            )
        };
        let bread = (analytic || saturated_trace.is_some()).then(|| match information {
            InformationKind::Expected => solution.invert(objective, Information::Expected),
            InformationKind::Observed => solution.invert(objective, Information::Observed),
            InformationKind::FirstOrder => solution.tangent.invert(&meat()).ok(),
        });
        let (bread, meat) = (bread.flatten(), (robust || saturated_trace.is_some()).then(meat));
        if let (Some(saturated), Some(meat)) = (saturated_trace, &meat) {
            test.scale_by_traces(bread.as_ref().map_or(f64::NAN, |bread| bread.inner(meat)), saturated);
        }
        let sandwich =
            |bread: Matrix| meat.filter(|_| robust).map(|meat| bread.sandwich(&meat)).unwrap_or(bread);
        (test, bread.filter(|_| analytic).map(sandwich))
    }
}

/// Collinear variables have no likelihood. Between parts may be collinear, as they are not observed.
fn check_rank(summary: &Summary, blocks: &[Block], crude: &[Moments; 2], place: &str) -> Result<()> {
    crude[0].check_rank(&blocks[0].names, &format!(" within clusters{place}"))?;
    let own = Vec::from_iter((0..blocks[1].n_observed()).filter(|&j| !summary.layout.is_shared(1, j)));
    let names = Vec::from_iter(own.iter().map(|&j| blocks[1].names[j].clone()));
    crude[1].select(&own).check_rank(&names, &format!(" between clusters{place}"))
}

/// The moments to make starting values from: between variances are kept off 0, and between means
/// leave room for what the within model adds to them.
pub(super) fn starting_moments(model: &Model, summaries: &[Summary], samples: &[Moments]) -> Vec<Moments> {
    let mut samples = samples.to_vec();
    for (levels, summary) in samples.chunks_mut(2).zip(summaries) {
        levels[1].cov = summary.noise(&levels[0].cov).scaled(0.05).plus(1.0, &levels[1].cov);
    }
    if model.blocks.iter().step_by(2).flat_map(|block| &block.cells).all(|cell| cell.kind != Kind::Regression)
    {
        return samples;
    }
    let params = starts(model, &samples, 0);
    for ((levels, summary), blocks) in samples.chunks_mut(2).zip(summaries).zip(model.blocks.chunks(2)) {
        let Ok(implied) = Structure::new(blocks[0].clone()).implied(&params) else { continue };
        let (from, to) = summary.layout.shared();
        from.iter().zip(to).for_each(|(&j, k)| levels[1].mean[k] += levels[0].mean[j] - implied.mean[j]);
    }
    samples
}

/// Also says whether an unrestricted between covariance matrix is singular.
pub fn fit(model: Model, nested: &Nested, options: &Options, control: &Control) -> Result<(Fit, bool)> {
    let template = model.with_total_means();
    let prepared = Prepared::new(&template, nested, &options.places, control)?;
    let Prepared { summaries, samples, .. } = &prepared;
    let saturated = prepared.identified(template.saturated());
    let trace = (options.test == TestKind::YuanBentlerMplus).then(|| prepared.saturated_trace(&saturated));
    let unrestricted = (saturated.n_free, trace);

    let model = template.conditioned_on(samples);
    let (function, moments) = (objective(&model, summaries), starting_moments(&model, summaries, samples));
    // Complete clusters of typical sizes identify the same parameters, if every pair has been seen.
    let unseen = prepared.coverage.iter().any(|counts| counts.as_slice().contains(&0.0));
    let check = if unseen { Information::Expected } else { Information::Scoring };
    let solution = Solution::find(&function, &model, &moments, check, options.settings, control)?;
    let (test, covariance) =
        prepared.assess(&function, &solution, (options.information, options.se), unrestricted);

    let null = prepared.identified(template.independence());
    let (null_function, start) =
        (objective(&null, summaries), null.read_off(&starting_moments(&null, summaries, samples)));
    let null_solution =
        Solution::from(&null_function, &null, &start, Information::Scoring, Settings::default(), control)?;
    let mut baseline =
        prepared.assess(&null_function, &null_solution, (options.information, Errors::None), unrestricted).0;
    if !(null_solution.minimum.converged && prepared.saturated) {
        baseline.statistic = f64::NAN;
    }

    let table = Table::new(&model, &solution.minimum.params)?;
    let draws = (options.se == Errors::Bootstrap && solution.minimum.converged)
        .then(|| resampling::run(&template, &prepared, (&function, &solution), &table, options, control))
        .transpose()?;
    let fit = Fit {
        estimates: Estimates::new(&model, table, &solution, covariance),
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
    let (model, stay) =
        (model.with_total_means().conditioned_on(&samples), Settings { max_iter: 0, ..options.settings });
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

/// Whether `model` can fit these moments, one for each block, exactly (Bentler and Satorra, 2010).
pub fn reproduces(model: Model, samples: &[Moments], control: &Control) -> Result<bool> {
    let exact = |(blocks, levels)| Summary::exact(Layout::new(blocks), levels);
    let summaries = model.blocks.chunks(2).zip(samples.chunks(2)).map(exact).collect::<Feasible<Vec<_>>>()?;
    let mut least = 0.0;
    for (Summary { layout, shapes, .. }, levels) in summaries.iter().zip(samples.chunks(2)) {
        let point = Point::new(layout, [&levels[0].cov, &levels[1].cov], [&levels[0].mean, &levels[1].mean])?;
        least += evaluate(layout, shapes, &point)?.0;
    }
    let model = model.with_total_means().conditioned_on(samples);
    let (function, moments) = (objective(&model, &summaries), starting_moments(&model, &summaries, samples));
    let solution =
        Solution::find(&function, &model, &moments, Information::Scoring, Settings::default(), control)?;
    Ok(solution.minimum.value - least < 5e-4)
}
