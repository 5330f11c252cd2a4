//! The search for the maximum, with nodes that follow the parameters and then stand still.
//!
//! Far from the maximum, a coarse rule is placed anew at each point. Its value and gradient agree only
//! as far as it is accurate, so that phase ends early. Then the rule is refined and frozen.
//!
//! On a grid the complete-data information costs nothing, and BFGS updates supply the rest. With many
//! rows they start from the observed information of a sample. Adaptive nodes, and a grid that converges
//! slowly, use that of all rows.

use super::Engine;
use super::engine::Local;
use super::rule::{Rule, distance};
use super::sums::Want;
use crate::error::{Error, Feasible, Infeasible, Result};
use crate::estimate::quasi_newton::updated;
use crate::estimate::{Curvature, Minimum, Objective, Settings, minimize};
use crate::likelihood::{Search, positive};
use crate::numeric::{Cholesky, Matrix, difference};

/// Steps on a grid before the observed information is worth its cost.
const SECANT_STEPS: usize = 30;
/// The steps that BFGS remembers.
const MEMORY: usize = 20;
/// The least size of a sample of rows, and the steps that its information serves.
const SAMPLE: usize = 1000;
const SAMPLE_STEPS: usize = 7;
const STEPS_PER_ROUND: usize = 40;
const MOST_ROUNDS: usize = 12;
/// In the log of a standard deviation, this is 55 times its bound. Only such logs are far below 0.
const NEAR: f64 = 4.0;

struct Ascent<'a> {
    engine: &'a Engine<'a>,
    is_frozen: bool,
}

struct Work {
    rule: Rule,
    /// At the last point evaluated: the gradient, and on a grid the complete-data information.
    gradient: Vec<f64>,
    complete: Matrix,
    /// The last point accepted, with its gradient and curvature, and the points tried since.
    accepted: Option<(Vec<f64>, Vec<f64>, Matrix)>,
    trials: usize,
    /// The points tried in this phase, and the steps taken in all.
    spent: usize,
    n_steps: usize,
    /// The observed information, once it is used; then each step with its change of the gradient.
    observed: Option<Matrix>,
    history: Vec<(Vec<f64>, Vec<f64>)>,
    /// Until then, that of a sample.
    sampled: Option<Matrix>,
}

impl Engine<'_> {
    /// The maximum nearest to `start`, and the rule under which it is one.
    pub(super) fn ascend(&self, start: &[f64], search: &Search) -> Result<(Minimum, Rule)> {
        let mut params = start.to_vec();
        search.constraints.clamp(&mut params);
        let settled =
            self.settled.as_ref().filter(|settled| settled.0 == params).map(|settled| settled.1.clone());
        let mut is_near = settled.is_some();
        let mut work = Work::new(settled.map_or_else(|| self.place(&params, 0, None), Ok)?);
        let mut best = f64::INFINITY;
        for round in 1.. {
            if !is_near {
                params = self.run(false, 0.02, &params, search, &mut work)?.params;
            }
            if work.rule.params != params || work.rule.error.is_nan() {
                work.rule = self.refine(&params, work.rule.level.max(1), Some(&work.rule), search.control)?;
            }
            let minimum =
                self.run(true, if work.rule.is_random() { 1e-5 } else { 1e-8 }, &params, search, &mut work)?;
            is_near = minimum.converged;
            let is_done = is_near && self.still_suits(&work.rule, &minimum);
            let is_stuck = !is_near && minimum.value > best - 0.01;
            let is_over = is_done || is_stuck || round >= MOST_ROUNDS;
            if is_over
                && work.n_steps < search.max_iter
                && round < 2 * MOST_ROUNDS
                && let Some(landed) = self.onto_bound(&minimum.params, &work.rule, search)
            {
                (params, is_near, best) = (landed, false, f64::INFINITY);
                continue;
            }
            if is_over || work.n_steps >= search.max_iter {
                return Ok((Minimum { converged: is_done, iterations: work.n_steps, ..minimum }, work.rule));
            }
            (params, best) = (minimum.params, best.min(minimum.value));
        }
        unreachable!("the last round returns")
    }

    /// The point with a parameter put on a nearby lower bound, if that is no worse. The likelihood
    /// flattens as the log of a variance falls, so steps stall before they get there.
    fn onto_bound(&self, params: &[f64], rule: &Rule, search: &Search) -> Option<Vec<f64>> {
        let height = |params: &[f64]| {
            let rule = self.place(params, rule.level, Some(rule)).ok()?;
            Some(self.penalized(params, &rule, Want::Densities).ok()?.loglik)
        };
        let is_near =
            |&&(j, bound): &&(usize, f64)| bound < params[j] && params[j] < (bound + NEAR).min(-1.0);
        let mut near = search.constraints.lower.iter().filter(is_near).peekable();
        near.peek()?;
        let least = height(params)? - 1e-6;
        let landed = |&(j, bound): &(usize, f64)| [&params[..j], &[bound], &params[j + 1..]].concat();
        near.map(landed).find(|landed| height(landed).is_some_and(|height| height >= least))
    }

    /// One phase. If it stalls, it ends at the last point that it accepted.
    fn run(
        &self,
        is_frozen: bool,
        tolerance: f64,
        start: &[f64],
        search: &Search,
        work: &mut Work,
    ) -> Result<Minimum> {
        let attempt = |start: &[f64], max_iter: usize, work: &mut Work| {
            let settings = Settings { max_iter, tolerance, n_starts: None };
            (work.accepted, work.trials, work.spent) = (None, 0, 0);
            minimize(
                &Ascent { engine: self, is_frozen },
                search.constraints,
                start,
                settings,
                work,
                search.control,
            )
        };
        let max_iter = STEPS_PER_ROUND.min(search.max_iter.saturating_sub(work.n_steps));
        match (attempt(start, max_iter, work), work.accepted.take()) {
            (Err(Error::Model(_)), Some(accepted)) => attempt(&accepted.0, 0, work),
            (found, _) => found,
        }
    }

    /// Whether nodes placed at the maximum would give the same value.
    fn still_suits(&self, rule: &Rule, minimum: &Minimum) -> bool {
        let fresh = || {
            self.penalized(
                &minimum.params,
                &self.place(&minimum.params, rule.level, Some(rule))?,
                Want::Densities,
            )
        };
        let allowed = self.tolerance(rule).max(rule.error);
        distance(&rule.params, &minimum.params) < 0.03
            || fresh().is_ok_and(|fresh| (fresh.loglik + minimum.value).abs() < allowed)
    }
}

impl Work {
    fn new(rule: Rule) -> Self {
        let (gradient, complete, history) = (Vec::new(), Matrix::default(), Vec::new());
        Self {
            rule,
            gradient,
            complete,
            accepted: None,
            trials: 0,
            spent: 0,
            n_steps: 0,
            observed: None,
            sampled: None,
            history,
        }
    }
}

/// As much of the missing information taken off as leaves the rest positive definite.
fn observed(Local { complete, missing, .. }: Local) -> Matrix {
    let less = |share: f64| complete.clone().plus(-share, &missing);
    let is_positive = |matrix: &Matrix| Cholesky::new(matrix.clone()).is_ok();
    [1.0, 0.999, 0.99].into_iter().map(less).find(is_positive).unwrap_or_else(|| positive(less(0.97)))
}

impl Ascent<'_> {
    fn informed(&self, params: &[f64], rule: &Rule, weights: Option<&[f64]>) -> Option<Local> {
        let rule = self.engine.for_information(rule).ok()?;
        let local = self.engine.local(params, &rule, weights, Want::Missing).ok()?;
        Some(self.engine.with_priors(local, params))
    }

    /// The information of a sample that leaves out most rows and is like them in its `complete` information.
    fn sampled(&self, params: &[f64], rule: &Rule, complete: &Matrix) -> Option<Matrix> {
        let n_rows = self.engine.data.len();
        let share = SAMPLE.max(5 * params.len()) as f64 / n_rows as f64;
        // Steps of the golden ratio fall evenly on rows that come in any cycle.
        let weight = |row: usize| {
            let own = self.engine.weights.map_or(1.0, |weights| weights[row]);
            if (row as f64 * 0.618_033_988_749_895).fract() < share { own / share } else { 0.0 }
        };
        let weights = (share <= 0.25).then(|| Vec::from_iter((0..n_rows).map(weight)))?;
        let local = self.informed(params, rule, Some(&weights))?;
        let is_like = |j: usize| (0.4..2.5).contains(&(local.complete[(j, j)] / complete[(j, j)]));
        (0..params.len()).all(is_like).then(|| observed(local))
    }
}

impl Objective for Ascent<'_> {
    type Workspace = Work;

    fn workspace(&self) -> Work {
        Work::new(Rule { params: Vec::new(), level: 0, groups: Vec::new(), seed: 0, error: f64::NAN })
    }

    fn evaluate(&self, params: &[f64], gradient: &mut [f64], work: &mut Work) -> Feasible<f64> {
        (work.trials, work.spent) = (work.trials + 1, work.spent + 1);
        // Refusing every point ends a search that the error of a rule has stalled.
        if (!self.is_frozen && work.trials > 8) || work.spent > 3 * STEPS_PER_ROUND {
            return Err(Infeasible::NotFinite);
        }
        let is_moved = !self.is_frozen && work.rule.params != params;
        let moved =
            is_moved.then(|| self.engine.place(params, work.rule.level, Some(&work.rule))).transpose()?;
        let rule = moved.as_ref().unwrap_or(&work.rule);
        let want = if rule.is_grid() && work.observed.is_none() { Want::Complete } else { Want::Gradient };
        let local = self.engine.penalized(params, rule, want)?;
        gradient.iter_mut().zip(&local.gradient).for_each(|(slope, own)| *slope = -own);
        (work.gradient, work.complete) = (gradient.to_vec(), local.complete);
        if let Some(moved) = moved {
            work.rule = moved;
        }
        Ok(-local.loglik)
    }

    fn curvature(&self, _: Curvature, params: &[f64], work: &mut Work) -> Matrix {
        match &work.accepted {
            Some((at, _, curvature)) if at == params => return curvature.clone(),
            Some((at, gradient, _)) => {
                work.history.push((difference(params, at), difference(&work.gradient, gradient)));
                work.history.drain(..work.history.len().saturating_sub(MEMORY));
                work.n_steps += 1;
            }
            None => {}
        }
        let is_due = match work.observed {
            None => work.complete.rows() == 0 || work.n_steps >= SECANT_STEPS,
            Some(_) => work.history.len() >= if self.is_frozen { 3 } else { 1 },
        };
        if is_due && let Some(local) = self.informed(params, &work.rule, self.engine.weights) {
            (work.observed, work.history) = (Some(observed(local)), Vec::new());
        } else if work.complete.rows() > 0 && work.n_steps % SAMPLE_STEPS == 2 && work.accepted.is_some() {
            work.sampled = self.sampled(params, &work.rule, &work.complete);
            work.history.retain(|_| work.sampled.is_none());
        }
        let complete = || {
            if work.complete.rows() == 0 {
                Matrix::identity(params.len())
            } else {
                positive(work.complete.clone())
            }
        };
        let base = work.observed.clone().or(work.sampled.clone()).unwrap_or_else(complete);
        let curvature = work
            .history
            .iter()
            .fold(base, |curvature, (moved, turned)| updated(curvature, moved, turned.clone()));
        (work.accepted, work.trials) = (Some((params.to_vec(), work.gradient.clone(), curvature.clone())), 0);
        curvature
    }
}
