//! The search for the highest of several maxima. [`search`] makes many short EM runs, of which the best
//! go on. [`best_of`] is for models without EM, whose starts each climb to the end.

use std::ops::Range;

use serde::Deserialize;

use super::{EmStep, Minimum, Run};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::numeric::random::{self, Stream};
use crate::parallel;
use crate::sharing::Site;

/// Starts are added this many at a time.
const BATCH: usize = 50;
/// The default search stops once this many starts reach the best maximum. The fewer do, the more
/// rugged is the likelihood, and the longer the search goes on for a higher one.
const ENOUGH: usize = 20;
/// The default search never runs more.
const MOST_STARTS: usize = 1000;
/// Log-likelihoods this close are the same maximum.
pub const SAME: f64 = 0.01;
/// A run this close to the best could still overtake it, so it is finished too.
const RIVAL: f64 = 0.1;
const MOST_RIVALS: usize = 3;

/// A model whose likelihood may have several maxima.
pub trait Multistart: EmStep {
    type Solution: AsRef<Summit>;

    fn start(&self, stream: &mut Stream) -> Vec<f64>;

    /// Whether a run has ended where it must not win, as on a class without members.
    fn is_degenerate(&self, params: &[f64]) -> bool;

    /// Converges a run within `max_iter` iterations in all; `None` if it degenerates.
    fn finish(&self, run: Run, max_iter: usize, control: &Control) -> Result<Option<Self::Solution>>;
}

/// Where a finished run ended.
#[derive(Debug, Clone)]
pub struct Summit {
    pub params: Vec<f64>,
    pub loglik: f64,
    pub iterations: usize,
    pub converged: bool,
}

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Starts {
    /// `None` adds batches until there are enough.
    pub n_starts: Option<usize>,
    /// For each start.
    pub max_iter: usize,
    pub seed: u64,
}

/// What became of the starts.
#[derive(Debug, Clone, Default)]
pub struct Record {
    /// Where each start stopped; NaN if it degenerated.
    pub logliks: Vec<f64>,
    /// How many reached the best maximum.
    pub n_best: usize,
}

/// The best solution from the starts. Start `i` draws from stream `i` of the seed.
pub fn search<M: Multistart>(model: &M, starts: Starts, control: &Control) -> Result<(M::Solution, Record)> {
    let task = |input: &[f64]| advance(model, input, starts, control);
    let site = Site::enter(&control.sharing, &task)?;
    let (mut best, mut record) = (None::<M::Solution>, Record::default());
    if let Some(winner) = site.concluded() {
        best = Run::unpacked(winner).map_or(Ok(None), |run| model.finish(run, starts.max_iter, control))?;
        return Ok((best.ok_or_else(|| Error::Model("no start succeeded".into()))?, record));
    }
    let height =
        |best: &Option<M::Solution>| best.as_ref().map_or(f64::NEG_INFINITY, |best| best.as_ref().loglik);
    for batch in parallel::blocks(0..starts.n_starts.unwrap_or(MOST_STARTS), BATCH) {
        let runs = explore(&site, batch.clone(), height(&best))?;
        record.logliks.extend(runs.iter().map(|run| run.as_ref().map_or(f64::NAN, |run| run.loglik)));
        let mut ranked: Vec<(usize, Run)> =
            batch.zip(runs).filter_map(|(index, run)| Some((index, run?))).collect();
        ranked.sort_by(|a, b| b.1.loglik.total_cmp(&a.1.loglik));
        let mut finished = 0;
        for (index, run) in ranked {
            let gap = height(&best) - run.loglik;
            let stopped = best.as_ref().is_some_and(|best| !best.as_ref().converged);
            let is_rival = gap < RIVAL && (gap > 0.1 * SAME || stopped) && finished <= MOST_RIVALS;
            if gap < -1e-6 || is_rival {
                let solution = model.finish(run.clone(), starts.max_iter, control)?;
                record.logliks[index] = height(&solution);
                finished += usize::from(solution.is_some());
                match solution {
                    None => record.logliks[index] = f64::NAN,
                    Some(_) if height(&solution) > height(&best) + if stopped { -1e-6 } else { 1e-6 } => {
                        site.conclude(|| run.packed());
                        best = solution
                    }
                    Some(_) => {}
                }
            }
        }
        record.n_best = record.logliks.iter().filter(|&&loglik| loglik > height(&best) - SAME).count();
        if starts.n_starts.is_none() && record.n_best >= ENOUGH {
            break;
        }
    }
    let count = record.logliks.len();
    let message = || {
        format!(
            "every one of {count} starts ended with an empty class, or one that had collapsed. Fit fewer classes."
        )
    };
    Ok((best.ok_or_else(|| Error::Model(message()))?, record))
}

fn coarse(run: &Run) -> f64 {
    0.02 + 2e-6 * run.loglik.abs()
}

/// A start's number gives its short run, and a packed run goes on. A degenerate run gives no numbers.
fn advance(model: &impl Multistart, input: &[f64], starts: Starts, control: &Control) -> Result<Vec<f64>> {
    control.check()?;
    let run = if let Some(run) = Run::unpacked(input) {
        run.climb(model, 1e-3, starts.max_iter.min(1500), control)?
    } else {
        let params = model.start(&mut random::stream(starts.seed, input[0] as usize));
        let run = Run::new(model, params).map_or(Ok(None), |run| {
            let tolerance = coarse(&run);
            run.climb(model, tolerance, starts.max_iter.min(300), control)
        });
        control.advance();
        run?
    };
    Ok(run.filter(|run| !model.is_degenerate(&run.params)).map_or(Vec::new(), |run| run.packed()))
}

/// Runs every start until it slows down, and then those that could still reach the top.
fn explore(site: &Site, batch: Range<usize>, known: f64) -> Result<Vec<Option<Run>>> {
    let short = site.map(batch.map(|index| vec![index as f64]).collect())?;
    let mut runs = Vec::from_iter(short.iter().map(|run| Run::unpacked(run)));
    let top = runs.iter().flatten().map(|run| run.loglik).fold(known, f64::max);
    let is_near = |run: &Run| top - run.loglik < 5.0 + 50.0 * coarse(run);
    let near = Vec::from_iter((0..runs.len()).filter(|&index| runs[index].as_ref().is_some_and(is_near)));
    let long = site.map(near.iter().map(|&index| short[index].clone()).collect())?;
    near.into_iter().zip(long).for_each(|(index, run)| runs[index] = Run::unpacked(&run));
    Ok(runs)
}

/// The best of the numbered climbs, which may run on workers, with the record of them all.
pub fn best_of(
    climb: &(dyn Fn(usize) -> Result<Minimum> + Sync),
    starts: Range<usize>,
    control: &Control,
) -> Result<(Minimum, Record)> {
    let task = |index: &[f64]| match climb(index[0] as usize) {
        Err(Error::Interrupted) => Err(Error::Interrupted),
        run => {
            control.advance();
            Ok(run.map_or(Vec::new(), |run| run.packed()))
        }
    };
    let site = Site::enter(&control.sharing, &task)?;
    // A start that failed is run again for its error.
    let found = |numbers: &[f64]| Minimum::unpacked(numbers).map_or_else(|| climb(starts.start), Ok);
    if let Some(winner) = site.concluded() {
        return Ok((found(winner)?, Record::default()));
    }
    let packed = site.map(starts.clone().map(|index| vec![index as f64]).collect())?;
    let runs = Vec::from_iter(packed.iter().map(|run| Minimum::unpacked(run)));
    let logliks = Vec::from_iter(runs.iter().map(|run| run.as_ref().map_or(f64::NAN, |run| -run.value)));
    let cost = |run: &Option<Minimum>| {
        run.as_ref().map_or(f64::INFINITY, |run| run.value + if run.converged { 0.0 } else { SAME })
    };
    // The first of equal maxima wins, so that rounding does not choose among them.
    let first =
        (0..runs.len()).fold(0, |best, j| if cost(&runs[j]) < cost(&runs[best]) - 1e-7 { j } else { best });
    site.conclude(|| packed[first].clone());
    let best = found(&packed[first])?;
    let n_best = logliks.iter().filter(|&&loglik| loglik > -best.value - SAME).count();
    Ok((best, Record { logliks, n_best }))
}
