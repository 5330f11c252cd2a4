//! A model with its rows, as a [`Likelihood`].

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use rand::RngExt;
use rand_distr::StandardNormal;

use super::adaptive::Adaptive;
use super::grid::Grid;
use super::ridges::Ridges;
use super::rule::{Nodes, Rule, distance};
use super::sums::{PerRow, Sums, Want};
use super::{Latent, Rows, Values};
use crate::control::Control;
use crate::error::{Error, Feasible, Infeasible, Result};
use crate::estimate::Minimum;
use crate::estimate::multistart::{Record, best_of};
use crate::likelihood::{Answer, Arrays, Likelihood, Search, UnitScores};
use crate::numeric::Matrix;
use crate::numeric::random::{Stream, stream};

pub(super) const MOST_DIMENSIONS: usize = 15;
/// Settled nodes serve parameters that are at most this far from theirs.
const NEAR: f64 = 0.25;

/// The rows of one group.
pub(super) struct Sample {
    pub rows: Vec<usize>,
    pub grid: Option<Grid>,
    adaptive: OnceLock<Adaptive>,
}

/// Each row is a unit, and follows the model of its group. A mixture can stack its rows, with a group
/// for each class, and use `log_densities` and [`Engine::weighted`].
///
/// Far from where it settled, it places nodes anew at each call: that is slower, but just as accurate.
pub struct Engine<'a> {
    pub(super) model: &'a Latent,
    pub(super) data: Rows<'a>,
    pub(super) weights: Option<&'a [f64]>,
    pub(super) samples: Vec<Sample>,
    /// The rule, and the parameters for which it was accepted.
    pub(super) settled: Option<(Vec<f64>, Rule)>,
    /// The same, as the last climb left them.
    reached: Mutex<Option<(Vec<f64>, Rule)>>,
    /// Those that the information last found at the settled parameters.
    ridges: OnceLock<Ridges>,
}

/// The log-likelihood and its derivatives in the parameters.
pub(super) struct Local {
    pub loglik: f64,
    pub gradient: Vec<f64>,
    /// The observed information is the first less the second.
    pub complete: Matrix,
    pub missing: Matrix,
}

impl<'a> Engine<'a> {
    pub fn new(model: &'a Latent, data: &Arrays<'a>, weights: Option<&'a [f64]>) -> Result<Self> {
        let (data, mut members) = (Rows::new(model, data)?, vec![Vec::new(); model.groups.len()]);
        (0..data.len()).for_each(|row| members[data.group(row)].push(row));
        let sample = |(group, rows): (_, Vec<usize>)| {
            let grid = (!model.is_adaptive).then(|| Grid::new(group, &model.start, &data, &rows)).flatten();
            Sample { rows, grid, adaptive: OnceLock::new() }
        };
        let samples = model.groups.iter().zip(members).map(sample).collect();
        let engine = Self {
            model,
            data,
            weights,
            samples,
            settled: None,
            reached: Mutex::new(None),
            ridges: OnceLock::new(),
        };
        for index in (0..model.groups.len()).filter(|&index| engine.samples[index].grid.is_none()) {
            let dimensions = engine.adaptive(index).dimensions;
            if dimensions > MOST_DIMENSIONS {
                return Err(Error::Model(format!(
                    "the likelihood is an integral in {dimensions} dimensions, and the limit is {MOST_DIMENSIONS}. For \
                     ordinal items use cfa() or sem() with ordered= and estimator='WLSMV', which needs no integration."
                )));
            }
        }
        Ok(engine)
    }

    /// A row for each unit: the posterior means of its group's latent variables, then their variances.
    pub fn moments(&self, params: &[f64], control: &Control) -> Result<Matrix> {
        let has_all = |(sample, group): (&Sample, _)| {
            sample.grid.as_ref().is_none_or(|grid| grid.has_all_latents(group))
        };
        if !self.samples.iter().zip(&self.model.groups).all(has_all) {
            let plain =
                |sample: &Sample| Sample { rows: sample.rows.clone(), grid: None, adaptive: OnceLock::new() };
            let (samples, reached) = (self.samples.iter().map(plain).collect(), Mutex::new(None));
            return Self { samples, reached, settled: None, ridges: OnceLock::new(), ..*self }
                .moments(params, control);
        }
        // A few rows have a small error in total, though each may have as much as ever.
        let probe = self.place(params, 0, None)?;
        let rule = self.refine(params, if probe.is_random() { 5 } else { 2 }, Some(&probe), control)?;
        let width = 2 * self.model.groups.iter().map(|group| group.latents().len()).max().unwrap_or(0);
        Ok(self.per_row(params, &rule, 0..self.data.len(), PerRow::Moments, width)?)
    }

    pub(super) fn adaptive(&self, index: usize) -> &Adaptive {
        let sample = &self.samples[index];
        sample.adaptive.get_or_init(|| Adaptive::new(&self.model.groups[index], &self.data, &sample.rows))
    }

    pub(super) fn sums(
        &self,
        index: usize,
        values: &Values,
        rule: &Rule,
        weights: Option<&[f64]>,
        want: Want,
    ) -> Feasible<Sums> {
        self.sums_at(index, values, (&rule.groups[index], rule.seed), weights, want)
    }

    /// One group's log-likelihood under the coarsest rule.
    pub(super) fn rough_loglik(&self, index: usize, params: &[f64]) -> Feasible<f64> {
        let (values, nodes) =
            (Values::new(&self.model.groups[index], params)?, self.nodes(index, params, 0, None)?);
        Ok(self.sums_at(index, &values, (&nodes, self.model.seed), self.weights, Want::Densities)?.loglik)
    }

    fn sums_at(
        &self,
        index: usize,
        values: &Values,
        (nodes, seed): (&Nodes, u64),
        weights: Option<&[f64]>,
        want: Want,
    ) -> Feasible<Sums> {
        match (nodes, &self.samples[index].grid) {
            (Nodes::Grid(nodes), Some(grid)) => grid.sums(values, nodes, weights, want),
            (nodes, _) => self.adaptive(index).sums(
                values,
                nodes.placement(seed).ok_or(Infeasible::NotFinite)?,
                &self.data,
                weights,
                want,
            ),
        }
    }

    pub(super) fn local(
        &self,
        params: &[f64],
        rule: &Rule,
        weights: Option<&[f64]>,
        want: Want,
    ) -> Feasible<Local> {
        let Sums { mut loglik, mut gradient, mut complete, mut missing, .. } =
            Sums::zeros(params.len(), want);
        for (index, group) in self.model.groups.iter().enumerate() {
            let values = Values::new(group, params)?;
            let sums = self.sums(index, &values, rule, weights, want)?;
            loglik += sums.loglik;
            values.pull(&sums.gradient, &mut gradient);
            if want >= Want::Complete {
                values.pull_information(&sums.complete.mirrored(), &sums.gradient, params, &mut complete);
            }
            if want == Want::Missing {
                values.pull_information(
                    &sums.missing.mirrored(),
                    &vec![0.0; values.width()],
                    params,
                    &mut missing,
                );
            }
        }
        // An outcome that no node allows has a huge negative log density.
        let is_finite = loglik > -1e90 && gradient.iter().sum::<f64>().is_finite();
        if is_finite { Ok(Local { loglik, gradient, complete, missing }) } else { Err(Infeasible::NotFinite) }
    }

    /// The objective: `local` under the model's own weights, with the priors.
    pub(super) fn penalized(&self, params: &[f64], rule: &Rule, want: Want) -> Feasible<Local> {
        self.local(params, rule, self.weights, want).map(|local| self.with_priors(local, params))
    }

    pub(super) fn with_priors(&self, mut local: Local, params: &[f64]) -> Local {
        local.loglik += self.log_prior(params);
        for &(param, first, second) in &self.model.priors {
            let (up, down) = (1.0 / params[param], 1.0 / (1.0 - params[param]));
            local.gradient[param] += (first - 1.0) * up - (second - 1.0) * down;
            if local.complete.rows() > 0 {
                local.complete[(param, param)] += (first - 1.0) * up * up + (second - 1.0) * down * down;
            }
        }
        local
    }

    /// Up to a constant.
    fn log_prior(&self, params: &[f64]) -> f64 {
        let log = |&(param, a, b): &(usize, f64, f64)| {
            (a - 1.0) * params[param].ln() + (b - 1.0) * (-params[param]).ln_1p()
        };
        self.model.priors.iter().map(log).sum()
    }

    fn rule(&self, params: &[f64]) -> Feasible<Cow<'_, Rule>> {
        match &self.settled {
            Some((at, rule)) if distance(at, params) <= NEAR => Ok(Cow::Borrowed(rule)),
            Some((_, rule)) => self.place(params, rule.level, Some(rule)).map(Cow::Owned),
            None => self.place(params, 1, None).map(Cow::Owned),
        }
    }

    fn per_row(
        &self,
        params: &[f64],
        rule: &Rule,
        units: Range<usize>,
        what: PerRow,
        width: usize,
    ) -> Feasible<Matrix> {
        let (mut result, mut pulled) = (Matrix::zeros(units.len(), width), vec![0.0; width]);
        for (index, (group, sample)) in self.model.groups.iter().zip(&self.samples).enumerate() {
            let [start, end] =
                [units.start, units.end].map(|limit| sample.rows.partition_point(|&row| row < limit));
            if start == end {
                continue;
            }
            let (values, rows) = (Values::new(group, params)?, &sample.rows[start..end]);
            let found = match (&rule.groups[index], &sample.grid) {
                (Nodes::Grid(nodes), Some(grid)) => grid.per_row(&values, nodes, &self.data, rows, what),
                (nodes, _) => self.adaptive(index).per_row(
                    &values,
                    nodes.placement(rule.seed).ok_or(Infeasible::NotFinite)?,
                    &self.data,
                    rows,
                    what,
                ),
            }?;
            for (position, row) in rows.iter().enumerate() {
                pulled.fill(0.0);
                match what {
                    PerRow::Scores => values.pull(found.col(position), &mut pulled),
                    PerRow::Moments => pulled[..found.rows()].copy_from_slice(found.col(position)),
                }
                pulled.iter().enumerate().for_each(|(j, &value)| result[(row - units.start, j)] = value);
            }
        }
        Ok(result)
    }

    fn is_settled_at(&self, params: &[f64]) -> bool {
        self.settled.as_ref().is_some_and(|settled| settled.0 == params)
    }

    fn leave(&self, reached: Option<(Vec<f64>, Rule)>) -> Option<(Vec<f64>, Rule)> {
        self.reached.lock().ok().and_then(|mut last| std::mem::replace(&mut *last, reached))
    }

    fn reach(&self, (minimum, rule): (Minimum, Rule)) -> Minimum {
        self.leave(Some((minimum.params.clone(), rule)));
        minimum
    }

    fn scores_under<'b>(&'b self, params: &'b [f64], rule: &Rule) -> Feasible<UnitScores<'b>> {
        let rule = self.for_information(rule)?;
        let ridges = self.ridges.get().filter(|_| self.is_settled_at(params)).cloned().unwrap_or_default();
        Ok(Box::new(move |units| {
            let undefined = |_| Matrix::from_fn(units.len(), params.len(), |_, _| f64::NAN);
            ridges.off_rows(
                self.per_row(params, &rule, units.clone(), PerRow::Scores, params.len())
                    .unwrap_or_else(undefined),
            )
        }))
    }
}

impl Likelihood for Engine<'_> {
    fn n_units(&self) -> usize {
        self.data.len()
    }

    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        let local = self.penalized(params, &*self.rule(params)?, Want::Gradient)?;
        gradient.copy_from_slice(&local.gradient);
        Ok(local.loglik)
    }

    fn log_densities(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        self.densities(params, &*self.rule(params)?)
    }

    fn scores<'b>(&'b self, params: &'b [f64]) -> Feasible<UnitScores<'b>> {
        self.scores_under(params, &*self.rule(params)?)
    }

    /// The nodes are placed once for both.
    fn per_unit(&self, params: &[f64]) -> Feasible<(Vec<f64>, Matrix)> {
        let rule = self.rule(params)?;
        Ok((self.densities(params, &rule)?, self.scores_under(params, &rule)?(0..self.data.len())))
    }

    fn information(&self, params: &[f64]) -> Option<Matrix> {
        let rule = self.for_information(&*self.rule(params).ok()?).ok()?;
        let local = self.penalized(params, &rule, Want::Missing).ok()?;
        let information = local.complete.plus(-1.0, &local.missing);
        if !self.is_settled_at(params) {
            return Some(information);
        }
        let scores = |units| self.per_row(params, &rule, units, PerRow::Scores, params.len()).ok();
        let ridges =
            || Ridges::find(&information, &scores, self.data.len(), rule.is_random()).unwrap_or_default();
        let ridges = self.ridges.get_or_init(ridges);
        Some(ridges.off_rows(ridges.off_rows(information).transpose()))
    }

    fn start(&self, index: usize, stream: &mut Stream) -> Vec<f64> {
        let noise = Vec::from_iter(self.model.start.iter().map(|_| stream.sample::<f64, _>(StandardNormal)));
        let moved = |size: f64| {
            Vec::from_iter(
                self.model
                    .start
                    .iter()
                    .zip(&noise)
                    .map(|(start, noise)| start + size * noise * (0.3 + start.abs().min(1.0))),
            )
        };
        let is_feasible = |params: &Vec<f64>| {
            self.place(params, 0, None).and_then(|rule| self.penalized(params, &rule, Want::Gradient)).is_ok()
        };
        let sizes = [0.6, 0.3, 0.15, 0.07, 0.03].into_iter().filter(|_| index > 0);
        sizes.map(moved).find(is_feasible).unwrap_or_else(|| moved(0.0))
    }

    fn settle(&mut self, params: &[f64], control: &Control) -> Result<bool> {
        self.ridges.take();
        self.settled = self.leave(None).or(self.settled.take());
        if self.is_settled_at(params) {
            return Ok(false);
        }
        let earlier = self.settled.as_ref().map(|settled| &settled.1);
        let rule = self.refine(params, earlier.map_or(1, |rule| rule.level), earlier, control)?;
        self.settled = Some((params.to_vec(), rule));
        Ok(true)
    }

    fn climb(&self, start: &[f64], search: &Search) -> Result<Minimum> {
        self.ascend(start, search).map(|found| self.reach(found))
    }

    fn search(&self, starts: Option<Range<usize>>, search: &Search) -> Result<(Minimum, Record)> {
        let starts = starts.unwrap_or(0..1);
        let climb = |index: usize| {
            let start = self.start(index, &mut stream(search.seed, index));
            self.ascend_over_signs(&start, search).map(|found| self.reach(found))
        };
        let found = best_of(&climb, starts.clone(), search.control);
        if starts.len() > 1 {
            // Which climb ended last depends on the threads.
            self.leave(None);
        }
        found
    }

    fn arrange(&self, params: &mut [f64]) {
        for flip in &self.model.flips {
            if flip.signposts.iter().map(|&param| params[param]).sum::<f64>() < 0.0 {
                flip.params.iter().for_each(|&param| params[param] = -params[param]);
            }
        }
    }

    /// `integration` has: whether the nodes are a grid, the dimensions, the nodes of a row, and the error.
    fn facts(&self, params: &[f64]) -> Result<Answer> {
        let rule = self.rule(params)?;
        let on_grid =
            self.samples.iter().filter_map(|sample| sample.grid.as_ref().map(Grid::dimensions)).max();
        let dimensions = on_grid.filter(|_| rule.is_grid()).unwrap_or(rule.adaptive_dimensions());
        let size = rule.groups.iter().map(Nodes::size).max().unwrap_or(0);
        let integration = vec![f64::from(rule.is_grid()), dimensions as f64, size as f64, rule.error];
        let log_prior = Matrix::from_vec(1, 1, vec![self.log_prior(params)]);
        Ok(Answer::from([("integration", Matrix::from_vec(4, 1, integration)), ("log_prior", log_prior)]))
    }
}
