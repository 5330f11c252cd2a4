//! The likelihood of all subjects, over their classes.

use std::ops::Range;

use rand::RngExt;
use rand_distr::StandardNormal;

use super::hazard::{Grid, History};
use super::measures::{Normal, sum};
use super::{Class, Joint};
use crate::control::Control;
use crate::error::{Error, Feasible, Infeasible, Result};
use crate::estimate::Minimum;
use crate::likelihood::{Answer, Arrays, Likelihood, Search, UnitScores, climb};
use crate::numeric::random::Stream;
use crate::numeric::{Columns, Matrix, add_scaled};
use crate::parallel;

/// The numbers of nodes in each dimension that are tried in turn.
const COUNTS: [usize; 9] = [3, 5, 7, 11, 15, 21, 31, 45, 65];
const MOST_NODES: usize = 20_000;
/// More nodes are used until they change the subjects' log densities by less than this in all.
const TOLERANCE: f64 = 0.003;
/// A class with a smaller residual standard deviation, against that of the outcome, has collapsed.
const LEAST_LOG_SD: f64 = -9.0;
/// Below this chance of reaching entry, the survivors lie beyond the nodes. The chance is then understated,
/// and dividing by it would reward an ever higher hazard.
const LEAST_LOG_ENTRY: f64 = -30.0;
const N_STARTS: usize = 50;

pub struct Subjects<'a> {
    pub(super) model: &'a Joint,
    /// One row for each measure. Subject `i` has those from `rows[i]` to `rows[i + 1]`.
    pub(super) outcome: &'a [f64],
    pub(super) fixed: Columns<'a>,
    pub(super) random: Columns<'a>,
    rows: &'a [u32],
    /// One row for each subject: 1 for an event, `w`, and the terms of class membership.
    pub(super) events: &'a [f64],
    pub(super) covariates: Columns<'a>,
    membership: Columns<'a>,
    /// One row for each point of time: its logarithm, that of its weight, and the columns of the log baseline.
    pub(super) points: Columns<'a>,
    /// For those points, `x` and `z` for each trend.
    pub(super) trends: Columns<'a>,
    /// The bounds of each subject's two spans of points: up to its end, and up to its entry. A span begins
    /// with its last time, whose weight converts the hazard to the user's units. One without an entry is empty.
    spans: &'a [u32],
    weights: Option<&'a [f64]>,
    pub(super) grid: Grid,
    /// How much the next finer grid changed the log-likelihood.
    error: f64,
}

#[derive(Default)]
pub(super) struct Work {
    pub history: History,
    /// For each class, the log density and then the probability, and its gradient.
    pub shares: Vec<f64>,
    gradients: Vec<f64>,
}

/// Turns logs into shares, and returns the log of their sum.
fn normalize(logs: &mut [f64]) -> f64 {
    let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let total = top + logs.iter().map(|log| (log - top).exp()).sum::<f64>().ln();
    logs.iter_mut().for_each(|log| *log = (*log - total).exp());
    total
}

impl<'a> Subjects<'a> {
    pub fn new(model: &'a Joint, data: &Arrays<'a>, weights: Option<&'a [f64]>) -> Result<Self> {
        let (first, random) = (&model.classes[0], data.floats("random")?);
        let dimensions = if first.trends.is_empty() && first.shared.is_empty() { 0 } else { random.cols() };
        Ok(Self {
            model,
            outcome: data.floats("outcome")?.col(0),
            fixed: data.floats("fixed")?,
            random,
            rows: data.labels("rows")?.col(0),
            events: data.floats("events")?.col(0),
            covariates: data.floats("covariates")?,
            membership: data.floats("membership")?,
            points: data.floats("points")?,
            trends: data.floats("trends")?,
            spans: data.labels("spans")?.col(0),
            weights,
            grid: Grid::new(COUNTS[usize::from(dimensions < 4)], dimensions),
            error: 0.0,
        })
    }

    pub(super) fn rows(&self, subject: usize) -> Range<usize> {
        self.rows[subject] as usize..self.rows[subject + 1] as usize
    }

    pub(super) fn span(&self, subject: usize, to_entry: bool) -> Range<usize> {
        let at = 2 * subject + usize::from(to_entry);
        self.spans[at] as usize..self.spans[at + 1] as usize
    }

    fn weight(&self, subject: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[subject])
    }

    pub(super) fn logit(&self, class: &Class, params: &[f64], subject: usize) -> f64 {
        sum(class.logits.len(), |j| params[class.logits[j]] * self.membership.col(j)[subject])
    }

    /// The log density in one class, of all the subject's data or of reaching its entry, and the
    /// distribution of the effects given the measures. `gradient` may be empty.
    pub(super) fn within(
        &self,
        class: &Class,
        params: &[f64],
        (subject, to_entry): (usize, bool),
        history: &mut History,
        gradient: &mut [f64],
    ) -> (f64, Normal) {
        let span = self.span(subject, to_entry);
        if span.is_empty() {
            return (0.0, Normal::default());
        }
        let measures = self.measures(class, params, if to_entry { 0..0 } else { self.rows(subject) });
        self.fill_points(class, params, subject, span.clone(), &mut history.points);
        self.integrate(&measures.effects, !to_entry && self.events[subject] > 0.0, history);
        if !gradient.is_empty() {
            let slopes =
                self.pull_history(class, params, (subject, span.start), &measures.effects, history, gradient);
            self.pull_measures(class, params, &measures, &slopes, gradient);
        }
        (measures.log_density + history.log_chance, measures.effects)
    }

    /// Returns `ℓᵢ`, adds `weight` times its gradient unless that is empty, and leaves the class probabilities.
    pub(super) fn subject(
        &self,
        params: &[f64],
        subject: usize,
        weight: f64,
        gradient: &mut [f64],
        work: &mut Work,
    ) -> f64 {
        let (size, mut log) = (gradient.len(), 0.0);
        // The sum over classes of the chance of entry also normalizes their odds.
        for (to_entry, sign) in [(true, -1.0), (false, 1.0)] {
            work.shares.clear();
            work.gradients.clear();
            work.gradients.resize(size * self.model.classes.len(), 0.0);
            for (k, class) in self.model.classes.iter().enumerate() {
                let own = &mut work.gradients[k * size..][..size];
                let density = self.within(class, params, (subject, to_entry), &mut work.history, own).0;
                work.shares.push(density + self.logit(class, params, subject));
                for (j, &param) in class.logits.iter().enumerate().filter(|_| size > 0) {
                    own[param] += self.membership.col(j)[subject];
                }
            }
            let total = normalize(&mut work.shares);
            log += if to_entry && total < LEAST_LOG_ENTRY { f64::NAN } else { sign * total };
            for (k, share) in work.shares.iter().enumerate().filter(|(_, share)| **share > 0.0) {
                add_scaled(gradient, sign * weight * share, &work.gradients[k * size..][..size]);
            }
        }
        log
    }

    fn class_sizes(&self, params: &[f64]) -> Vec<f64> {
        let (mut sizes, mut shares) = (vec![0.0; self.model.classes.len()], Vec::new());
        for subject in 0..self.n_units() {
            shares.clear();
            shares.extend(self.model.classes.iter().map(|class| self.logit(class, params, subject)));
            normalize(&mut shares);
            add_scaled(&mut sizes, self.weight(subject), &shares);
        }
        let total: f64 = sizes.iter().sum();
        sizes.iter().map(|size| size / total).collect()
    }

    /// Subjects × classes, times the subjects' weights.
    fn posterior(&self, params: &[f64]) -> Matrix {
        let mut work = Work::default();
        let shares = (0..self.n_units()).map(|subject| {
            self.subject(params, subject, 0.0, &mut [], &mut work);
            work.shares.iter().map(|share| share * self.weight(subject)).collect()
        });
        Matrix::from_columns(self.model.classes.len(), &Vec::from_iter(shares)).transpose()
    }
}

impl Likelihood for Subjects<'_> {
    fn n_units(&self) -> usize {
        self.events.len()
    }

    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        let task = |subjects: Range<usize>| {
            let (mut total, mut work) = (Matrix::zeros(params.len() + 1, 1), Work::default());
            let (loglik, gradient) = total.as_mut_slice().split_first_mut().expect("it has an entry");
            for subject in subjects.filter(|&subject| self.weight(subject) > 0.0) {
                *loglik += self.weight(subject)
                    * self.subject(params, subject, self.weight(subject), gradient, &mut work);
            }
            total
        };
        let total = parallel::reduce(0..self.n_units(), 128, &task, &|a: Matrix, b: Matrix| a.plus(1.0, &b));
        gradient.copy_from_slice(&total.as_slice()[1..]);
        if total.is_finite() { Ok(total[(0, 0)]) } else { Err(Infeasible::NotFinite) }
    }

    fn log_densities(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        let task = |subjects: Range<usize>| {
            let mut work = Work::default();
            Vec::from_iter(subjects.map(|subject| self.subject(params, subject, 0.0, &mut [], &mut work)))
        };
        Ok(parallel::reduce(0..self.n_units(), 128, &task, &|a: Vec<f64>, b: Vec<f64>| [a, b].concat()))
    }

    fn scores<'b>(&'b self, params: &'b [f64]) -> Feasible<UnitScores<'b>> {
        Ok(Box::new(move |subjects| {
            let (mut scores, mut work) = (Matrix::zeros(params.len(), subjects.len()), Work::default());
            for (column, subject) in subjects.enumerate() {
                self.subject(params, subject, 1.0, scores.col_mut(column), &mut work);
            }
            scores.transpose()
        }))
    }

    /// The classes are drawn apart, or else the later starts try other associations.
    fn start(&self, index: usize, stream: &mut Stream) -> Vec<f64> {
        let (mut params, classes) = (self.model.start.clone(), &self.model.classes);
        let mut spread = |positions: &[usize], sd: f64, is_own: &dyn Fn(usize) -> bool| {
            for &param in positions.iter().filter(|&&param| is_own(param)) {
                params[param] += sd * stream.sample::<f64, _>(StandardNormal);
            }
        };
        let is_own = |param: usize| classes.iter().any(|class| class.positions().all(|own| own != param));
        for class in classes {
            spread(&class.coefficients, 0.4, &is_own);
            spread(&[&class.baseline[..], &class.effects].concat(), 0.7, &is_own);
            spread(&[&class.root[..], &[class.log_sd]].concat(), 0.1, &is_own);
            spread(&class.logits[..class.logits.len().min(1)], 0.7, &|_| true);
            spread(&[&class.trends[..], &class.shared].concat(), 0.3, &|_| index > 0);
        }
        params
    }

    fn n_starts(&self) -> usize {
        if self.model.classes.len() > 1 { N_STARTS } else { 1 }
    }

    fn settle(&mut self, params: &[f64], control: &Control) -> Result<bool> {
        let (dimensions, first) = (self.grid.nodes.len(), self.grid.rule.len());
        let mut logs = self.log_densities(params)?;
        for count in COUNTS.into_iter().filter(|&count| dimensions > 0 && count > first) {
            control.check()?;
            if count.pow(dimensions as u32) > MOST_NODES {
                break;
            }
            let coarse = std::mem::replace(&mut self.grid, Grid::new(count, dimensions));
            let finer = self.log_densities(params)?;
            // Errors of both signs cancel at one point, but need not at the next.
            let changes =
                || (0..logs.len()).map(|subject| self.weight(subject) * (finer[subject] - logs[subject]));
            self.error =
                changes().sum::<f64>().abs().max(changes().map(|change| change * change).sum::<f64>().sqrt());
            if self.error < TOLERANCE {
                self.grid = coarse;
                break;
            }
            logs = finer;
        }
        Ok(self.grid.rule.len() > first)
    }

    fn climb(&self, start: &[f64], search: &Search) -> Result<Minimum> {
        let (found, classes) = (climb(self, start, search)?, &self.model.classes);
        if classes.len() > 1 {
            let shares = self.posterior(&found.params);
            let is_empty = |k: usize| shares.col(k).iter().sum::<f64>() < 1.5;
            if (0..classes.len()).any(|k| is_empty(k) || found.params[classes[k].log_sd] < LEAST_LOG_SD) {
                let message =
                    "every start ended with an empty class, or one that had collapsed. Fit fewer classes.";
                return Err(Error::Model(message.into()));
            }
        }
        Ok(found)
    }

    fn arrange(&self, params: &mut [f64]) {
        let (sizes, mut order) = (self.class_sizes(params), Vec::from_iter(0..self.model.classes.len()));
        order.sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
        params.copy_from_slice(&self.reordered(params, &order));
    }

    fn memberships(&self, params: &[f64]) -> Option<Matrix> {
        Some(self.posterior(params))
    }

    fn reordered(&self, params: &[f64], order: &[usize]) -> Vec<f64> {
        let (classes, mut moved) = (&self.model.classes, params.to_vec());
        let logit = |k: usize, j: usize| classes[k].logits.get(j).map_or(0.0, |&param| params[param]);
        for (class, &old) in classes.iter().zip(order) {
            class.positions().zip(classes[old].positions()).for_each(|(to, from)| moved[to] = params[from]);
            class
                .logits
                .iter()
                .enumerate()
                .for_each(|(j, &param)| moved[param] = logit(old, j) - logit(order[0], j));
        }
        moved
    }

    /// The class sizes.
    fn derived(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        Ok(if self.model.classes.len() > 1 { self.class_sizes(params) } else { Vec::new() })
    }

    /// `integration`: the nodes in each dimension, the dimensions and the error.
    fn facts(&self, _: &[f64]) -> Result<Answer> {
        let integration = vec![self.grid.rule.len() as f64, self.grid.nodes.len() as f64, self.error];
        Ok([("integration", Matrix::from_vec(3, 1, integration))].into())
    }
}
