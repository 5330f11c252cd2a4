//! The fit of a model to ordinal and mixed variables, from the data to everything reported.

use serde::Deserialize;

use super::baseline::Baseline;
use super::pair::BOUND;
use super::response::{Parameterization, table};
use super::sample::Sample;
use super::weighted::{Influence, State, Target, Weighted, objective, with_starts};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::estimate::Settings;
use crate::inference::bootstrap::{Resampler, acceleration, replicate};
use crate::inference::scaling::{Fitted, Linearized, Projected, spreads};
use crate::inference::{Design, cross_product, influence_values};
use crate::moments::estimates::{Estimates, Table};
use crate::moments::least_squares::Weight;
use crate::moments::modification::{Candidate, modification_indices};
use crate::moments::options::{Errors, TestKind};
use crate::moments::resampling::{Draws, directions, directions_of, refit};
use crate::moments::score_test::{Released, widen};
use crate::moments::statistic::{Sensitivity, Test};
use crate::moments::{Block, Groups, Information, Model, Moments, Rows, Solution};
use crate::numeric::{Columns, Matrix};

/// The weight matrix: the identity, the inverse of the diagonal of `Γ`, or that of all of it.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Estimator {
    Uls,
    Dwls,
    Wls,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Options {
    pub estimator: Estimator,
    pub parameterization: Parameterization,
    pub se: Errors,
    pub test: TestKind,
    /// The number of draws.
    pub bootstrap: usize,
    pub seed: u64,
    pub settings: Settings,
    /// For each group, words such as " in group 'a'" for messages.
    pub places: Vec<String>,
}

/// A model with its data, whose ordinal variables hold categories from 0.
pub struct Job<'a> {
    pub model: &'a Model,
    pub options: &'a Options,
    pub data: Columns<'a>,
    /// Where each group's rows begin, and where the last ends.
    pub offsets: &'a [usize],
    pub design: Design<'a>,
    pub control: &'a Control,
}

pub struct Fit {
    pub estimates: Estimates,
    pub test: Test,
    pub baseline: Test,
    /// One per group.
    pub samples: Vec<Moments>,
    pub summaries: Vec<Summary>,
    pub implied: Vec<Vec<f64>>,
    pub sensitivity: Option<Sensitivity>,
    pub draws: Option<Draws>,
}

/// A group's statistics in the order of its layout, and what is to be said of its pairs.
pub struct Summary {
    pub values: Vec<f64>,
    /// For each pair, the weight of the rows that have both values.
    pub counts: Vec<f64>,
    /// The pairs whose 2 × 2 table has an empty cell, and those whose correlation is at ±1.
    pub adjusted: Vec<usize>,
    pub extreme: Vec<usize>,
}

impl Summary {
    pub(super) fn of(Sample { statistics, pairs, .. }: &Sample) -> Self {
        Self {
            values: statistics.values.clone(),
            counts: pairs.iter().map(|pair| pair.count).collect(),
            adjusted: (0..pairs.len()).filter(|&pair| pairs[pair].adjusted).collect(),
            extreme: (0..pairs.len()).filter(|&pair| pairs[pair].rho.abs() > BOUND - 0.009).collect(),
        }
    }
}

impl Job<'_> {
    /// The first two stages. The weight matrix takes the rows of `design` as independent.
    pub(super) fn prepare(&self, design: &Design) -> Result<(Vec<Sample>, Vec<Target>)> {
        let (weights, squares) = (design.weights(), design.squared_weights());
        let group = |(group, block): (usize, &Block)| {
            let (range, place) = (self.offsets[group]..self.offsets[group + 1], &self.options.places[group]);
            let squares = squares.as_ref().map(|squares| &squares[range.clone()]);
            let rows = Rows { data: self.data, range, weights: weights.as_deref() };
            let mut sample = Sample::new(block, &rows, place, self.control)?;
            // As in lavaan, the covariates' covariances have the divisor n − 1 unless the rows are weighted.
            if design.sampling.is_none() {
                sample.statistics.covariates = sample.statistics.covariates.unbiased();
            }
            let weight = weight_of(&sample, self.options.estimator, squares).ok_or_else(|| {
                Error::Data(format!(
                    "WLS cannot invert the covariance matrix of the {} sample statistics{place}: there are too few \
                     rows, or too few in some cells. Use estimator='WLSMV'.",
                    sample.statistics.values.len()
                ))
            })?;
            let target = Target { statistics: sample.statistics.clone(), weight };
            Ok((sample, target))
        };
        self.model.blocks.iter().enumerate().map(group).collect()
    }

    pub fn fit(&self) -> Result<Fit> {
        let (Self { options, design, control, .. }, n_free) = (self, self.model.n_free);
        let (samples, targets) = self.prepare(design)?;
        let objective = objective(self.model, &targets, options.parameterization);
        let (model, starts) = with_starts(self.model, &targets, options.parameterization);
        let solution =
            Solution::find(&objective, &model, &starts, Information::Expected, options.settings, control)?;
        let n_known = samples.iter().map(|sample| sample.known().len()).sum();
        let mut test = Test::new(solution.states.iter().map(|(value, _)| *value), 1.0, solution.df(n_known));
        let null = Baseline::new(&model, &samples, &targets)?;
        let mut baseline =
            Test::new(null.values.iter().copied(), 1.0, (n_known - null.inverse.rows()) as i64);

        let groups = linearize(&objective, &solution, &samples);
        let mut covariance = (options.se == Errors::Standard).then(|| solution.inverse.clone());
        let mut sensitivity = None;
        if options.se == Errors::RobustSem || options.test != TestKind::Standard {
            let models = [
                Linearized {
                    jacobians: groups.iter().map(|group| &group.jacobian).collect(),
                    inverse: &solution.inverse,
                },
                Linearized { jacobians: null.jacobians.iter().collect(), inverse: &null.inverse },
            ];
            let [spread, null_spread] = spreads(&groups, design, models);
            test.scale(options.test, &spread, 1.0);
            baseline.scale(options.test, &null_spread, 1.0);
            if options.se == Errors::RobustSem {
                covariance = Some(solution.inverse.sandwich(&spread.meat));
            }
            if options.test == TestKind::ScaledShifted {
                let jacobian = |term: &Weighted| {
                    Ok(term.widen(
                        &term.responses.jacobian(&term.responses.at(&solution.minimum.params)?),
                        n_free,
                    ))
                };
                let jacobian =
                    Matrix::stack_rows(&objective.terms.iter().map(jacobian).collect::<Result<Vec<_>>>()?);
                sensitivity =
                    Some(Sensitivity { jacobian, inverse: solution.inverse.clone(), meat: spread.meat });
            }
        }
        let table = table(&model, options.parameterization, &solution.minimum.params)?;
        let wanted = options.se == Errors::Bootstrap && solution.minimum.converged;
        Ok(Fit {
            draws: wanted.then(|| self.resample(&solution, &groups, &table)).transpose()?,
            estimates: Estimates::new(&model, table, &solution, covariance),
            samples: samples.iter().map(|sample| sample.statistics.joint()).collect(),
            summaries: samples.iter().map(Summary::of).collect(),
            implied: solution.states.iter().map(|(_, state)| state.implied.clone()).collect(),
            test,
            baseline,
            sensitivity,
        })
    }

    /// Each draw repeats all three stages. One that leaves a category empty fails.
    fn resample(
        &self,
        solution: &Solution<Weighted>,
        groups: &[Fitted<Influence>],
        table: &Table,
    ) -> Result<Draws> {
        let Self { options, design, control, .. } = self;
        let resampler = Resampler::new(*design, self.data.rows());
        let values = replicate(options.seed, 0..options.bootstrap, table.values.len(), control, |stream| {
            let mut counts = resampler.weights(stream);
            counts
                .iter_mut()
                .zip(design.sampling.unwrap_or_default())
                .for_each(|(count, weight)| *count /= weight);
            let (_, targets) = self.prepare(&Design { frequency: Some(&counts), ..*design })?;
            let (model, starts) = with_starts(self.model, &targets, options.parameterization);
            let objective = objective(self.model, &targets, options.parameterization);
            let (params, _) =
                refit(&objective, &model, &starts, &solution.minimum.params, options.settings, control)?;
            Ok(super::table(&model, options.parameterization, &params)?.values)
        })?;
        let acceleration = acceleration(&Projected(groups), design, &directions(table, &solution.inverse));
        Ok(Draws { values, acceleration, ..Draws::default() })
    }

    /// The modification indices of the model that was fitted at `params`.
    pub fn modifications(&self, params: &[f64], candidates: &[Candidate]) -> Result<Matrix> {
        let (_, targets) = self.prepare(&self.design)?;
        let build = |model: &Model| self.for_score_tests(model, &targets);
        let inverse = self.solution_at(&build(self.model), params)?.inverse;
        modification_indices(self.model, params, &inverse, candidates, build, self.control)
    }

    /// Each row's unweighted influence on the `wanted` rows of the table.
    pub fn influence(&self, params: &[f64], wanted: &[usize]) -> Result<Matrix> {
        let ((samples, targets), kind) = (self.prepare(&self.design)?, self.options.parameterization);
        let objective = objective(self.model, &targets, kind);
        let solution = self.solution_at(&objective, params)?;
        let directions = directions_of(wanted, &table(self.model, kind, params)?, &objective, &solution);
        Ok(influence_values(&Projected(&linearize(&objective, &solution, &samples)), &directions))
    }

    /// What a score test of these cells and equalities needs.
    pub fn released(&self, params: &[f64], cells: &[Candidate], equalities: &[usize]) -> Result<Released> {
        let (samples, targets) = self.prepare(&self.design)?;
        let (wider, params) = widen(self.model, params, cells);
        let objective = self.for_score_tests(&wider, &targets);
        let state = Solution::at(&objective, &wider, &params, Information::Expected)?;
        let meat = self.design.meat(&Projected(&linearize(&objective, &state.0, &samples)));
        Released::new(&wider, &state, cells.len(), equalities, Some(&meat))
    }

    /// As in lavaan, a group counts `n` times in the information, though `n − 1` times in the gradient.
    fn for_score_tests<'a>(&self, model: &Model, targets: &'a [Target]) -> Groups<Weighted<'a>> {
        let mut objective = objective(model, targets, self.options.parameterization);
        for term in &mut objective.terms {
            let count = term.target.statistics.covariates.count;
            term.inflation = count / (count - 1.0);
        }
        objective
    }

    pub(super) fn solution_at<'a>(
        &self,
        objective: &Groups<Weighted<'a>>,
        params: &[f64],
    ) -> Result<Solution<Weighted<'a>>> {
        let stay = Settings { max_iter: 0, ..self.options.settings };
        Solution::from(objective, self.model, params, Information::Expected, stay, self.control)
    }
}

fn weight_of(sample: &Sample, estimator: Estimator, squares: Option<&[f64]>) -> Option<Weight> {
    let (known, count) = (sample.known(), sample.count());
    if estimator == Estimator::Wls {
        return Weight::inverse_of(&cross_product(sample, squares).scaled(count), &known).ok();
    }
    let variances = (estimator == Estimator::Dwls).then(|| sample.variances(squares));
    let mut roots = vec![0.0; sample.statistics.values.len()];
    known
        .iter()
        .for_each(|&at| roots[at] = variances.as_ref().map_or(1.0, |of| (count * of[at]).sqrt().recip()));
    Some(Weight::Diagonal(roots))
}

/// Each group's influence values and Jacobian, whitened.
pub(super) fn linearize<'a>(
    objective: &Groups<Weighted<'a>>,
    solution: &Solution<Weighted<'a>>,
    samples: &'a [Sample],
) -> Vec<Fitted<Influence<'a>>> {
    let group = |((term, (_, state)), sample): ((&Weighted<'a>, &(f64, State)), &'a Sample)| Fitted {
        influence: Influence { sample, weight: &term.target.weight },
        jacobian: term.widen(&state.jacobian, objective.n_free),
    };
    objective.terms.iter().zip(&solution.states).zip(samples).map(group).collect()
}
