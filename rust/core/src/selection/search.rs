//! The search over the correlation.
//!
//! At a given correlation the likelihood has one maximum (Olsen, 1982), but over the correlation it
//! may have several. So each start first holds its own correlation, and then lets it go. With many
//! rows the starts run on a sample, and go on to all rows unless that sample rules them out.

use std::ops::Range;

use rand::RngExt;

use super::equations::{Equations, FIRST, PROPENSITY, SECOND};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::estimate::Minimum;
use crate::estimate::multistart::{Record, SAME, best_of};
use crate::likelihood::{Likelihood, Search};
use crate::numeric::{Columns, random};
use crate::parallel;
use crate::params::Constraints;

/// The size of the sample is this, or `ROWS_PER_PARAMETER` for each parameter.
const SAMPLE: usize = 2000;
const ROWS_PER_PARAMETER: usize = 100;
/// A start that is this far below the best in the sample is ruled out: more than four standard errors.
const MARGIN: f64 = 10.0;
/// Steps at a held correlation. They need only come near the maximum.
const HELD_STEPS: usize = 4;

/// `artanh ρ`: 0, then pairs of opposite sign that fill in the range up to `|ρ| = 0.98`.
pub fn starting_correlation(index: usize) -> f64 {
    let size = 2.4 * (0.618_034 * index.div_ceil(2) as f64).fract();
    if index % 2 == 1 { size } else { -size }
}

fn within<'a>(search: &Search<'a>, most_steps: usize) -> Search<'a> {
    Search { max_iter: search.max_iter.min(most_steps), ..*search }
}

impl Equations<'_> {
    pub(super) fn over_correlations(
        &self,
        starts: Range<usize>,
        search: &Search,
    ) -> Result<(Minimum, Record)> {
        let size = SAMPLE.max(ROWS_PER_PARAMETER * self.indices.n_params());
        let (best, mut record) = if self.indices.n_rows > 2 * size {
            let runs =
                self.follow(&self.on_sample(size, |sample| sample.leads(starts.clone(), search))?, search);
            best_of(&|index| runs[index - starts.start].clone(), starts.clone(), search.control)?
        } else {
            let apart = self.apart(search)?;
            best_of(&|index| self.run(&apart, index, search).map(|[_, free]| free), starts, search.control)?
        };
        let best = self.or_on_bound(best, search);
        record.n_best = record.logliks.iter().filter(|&&loglik| loglik > -best.value - SAME).count().max(1);
        Ok((best, record))
    }

    /// Near the fit of each equation by itself.
    fn apart(&self, search: &Search) -> Result<Vec<f64>> {
        Ok(self.held(&vec![0.0; self.indices.n_params()], 0.0, true, &within(search, 3 * HELD_STEPS))?.params)
    }

    /// The maximum at a start's correlation, and the maximum that follows.
    fn run(&self, apart: &[f64], index: usize, search: &Search) -> Result<[Minimum; 2]> {
        let held = self.held(apart, starting_correlation(index), true, &within(search, HELD_STEPS))?;
        self.climb(&held.params, search).map(|free| [held, free])
    }

    /// The maximum at `artanh ρ = at`, with `κ` where it is if `holds_kappa`.
    fn held(&self, start: &[f64], at: f64, holds_kappa: bool, search: &Search) -> Result<Minimum> {
        let kappa = self.indices.indices[PROPENSITY].params.clone().filter(|_| holds_kappa);
        let fixed = Vec::from_iter(kappa.map(|param| (param, start[param])).chain([(start.len() - 1, at)]));
        let constraints = Constraints { lower: fixed.clone(), upper: fixed, ..Constraints::default() };
        self.climb(start, &Search { constraints: &constraints, ..*search })
    }

    /// Where each start goes on from: its own correlation if that is not ruled out, or else its maximum.
    fn leads(&self, starts: Range<usize>, search: &Search) -> Result<Vec<Option<Vec<f64>>>> {
        let (apart, search) = (self.apart(search)?, within(search, 40));
        let runs = parallel::map(starts.len(), |j| self.run(&apart, starts.start + j, &search));
        search.control.check()?;
        let limit = runs.iter().flatten().map(|[held, _]| held.value).fold(f64::INFINITY, f64::min) + MARGIN;
        let best = runs.iter().flatten().map(|[_, free]| free.value).fold(f64::INFINITY, f64::min);
        let is_rival =
            |held: &Minimum| held.value < limit && (held.value < best + MARGIN || self.model.propensity);
        let n_rivals = runs.iter().flatten().filter(|[held, _]| is_rival(held)).count();
        let lead = |[held, free]: [Minimum; 2]| {
            let is_own = is_rival(&held) && n_rivals > 1;
            if is_own { Some(held.params) } else { (free.value < limit).then_some(free.params) }
        };
        Ok(runs.into_iter().map(|run| run.ok().and_then(lead)).collect())
    }

    /// Climbs once from each distinct lead.
    fn follow(&self, leads: &[Option<Vec<f64>>], search: &Search) -> Vec<Result<Minimum>> {
        let mut runs: Vec<Result<Minimum>> = Vec::new();
        for lead in leads {
            let is_same = |other: &Option<Vec<f64>>| {
                lead.iter().flatten().zip(other.iter().flatten()).all(|(a, b)| (a - b).abs() < 1e-3)
                    && other.is_some()
            };
            runs.push(match (lead, leads[..runs.len()].iter().position(is_same)) {
                (None, _) => Err(Error::Model("no start reached a maximum.".into())),
                (Some(_), Some(twin)) => runs[twin].clone(),
                (Some(lead), None) => self.climb(lead, search),
            });
        }
        runs
    }

    /// Runs `job` on one row from each of `size` stretches of the rows, with weights of mean 1.
    fn on_sample<T>(&self, size: usize, job: impl FnOnce(&Equations) -> T) -> T {
        let (n_rows, mut stream) = (self.indices.n_rows, random::stream(0, 0));
        let rows = Vec::from_iter(
            (0..size).map(|j| stream.random_range(j * n_rows / size..(j + 1) * n_rows / size)),
        );
        let take = |values: &[f64]| {
            Vec::from_iter(values.chunks(n_rows).flat_map(|column| rows.iter().map(|&row| column[row])))
        };
        let tables = [FIRST, SECOND].map(|k| &self.indices.indices[k]).map(|index| {
            (index.columns.map_or(Vec::new(), |columns| take(columns.as_slice())), index.offset.map(take))
        });
        let (first, second) = (take(self.first), take(self.second));
        let weights = self.indices.weights.map(take).map(|weights| {
            let mean = weights.iter().sum::<f64>() / size as f64;
            Vec::from_iter(weights.iter().map(|weight| weight / mean))
        });
        let mut sample = Equations { first: &first, second: &second, arms: None, ..self.clone() };
        (sample.indices.n_rows, sample.indices.weights) = (size, weights.as_deref());
        for (index, (columns, offset)) in sample.indices.indices.iter_mut().zip(&tables) {
            index.columns = Some(Columns::new(columns, size, index.params.len()));
            index.offset = offset.as_deref();
        }
        job(&sample)
    }

    /// The likelihood may level off on its way to `|ρ| = 1`. Then the bound is the answer.
    fn or_on_bound(&self, best: Minimum, search: &Search) -> Minimum {
        let last = best.params.len() - 1;
        let is_near = |&(param, bound, _): &(usize, f64, f64)| {
            param == last && best.params[last] != bound && best.params[last].tanh() * bound.signum() > 0.95
        };
        let Some((_, bound, _)) = search.constraints.bounds().find(is_near) else { return best };
        match self.held(&best.params, bound, false, &within(search, 60)) {
            Ok(end) if end.converged && end.value < best.value + 1e-7 => {
                self.climb(&end.params, search).unwrap_or(best)
            }
            _ => best,
        }
    }

    pub(super) fn profile(
        &self,
        params: &[f64],
        correlations: &[f64],
        control: &Control,
    ) -> Result<Vec<f64>> {
        let (constraints, weights) = (&Constraints::default(), self.indices.weights);
        let search = Search { constraints, weights, max_iter: 200, seed: 0, control };
        let logliks = parallel::map(correlations.len(), |j| {
            let run = self.held(params, correlations[j].atanh(), false, &search).ok();
            run.filter(|run| run.converged).map_or(f64::NAN, |run| -run.value)
        });
        control.check()?;
        Ok(logliks)
    }
}
