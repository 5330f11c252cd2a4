//! Minimizing a two-level fit function.
//!
//! A negative between variance can make the largest cluster's covariance matrix singular, and the
//! likelihood unbounded. The estimate is therefore a regular maximum, not the highest point reached.

use super::summary::Summary;
use super::term::TwoLevel;
use crate::control::Control;
use crate::error::{Error, Result};
use crate::estimate::Settings;
use crate::moments::starts::starts;
use crate::moments::{Cell, Groups, Information, Kind, Model, Moments, Solution, Structure};

/// A run that is still going after this many steps from a further start is taken to have run away.
const PATIENCE: usize = 100;

/// Further starts are tried if the first does not end well. A negative residual variance at level 2
/// is no such sign: those are often near 0.
pub fn solve<'a>(
    function: &Groups<TwoLevel<'a>>,
    model: &Model,
    moments: &[Moments],
    check: Information,
    settings: Settings,
    control: &Control,
) -> Result<Solution<TwoLevel<'a>>> {
    let first = Solution::from(function, model, &starts(model, moments, 0), check, settings, control);
    let sound = |found: &Solution<TwoLevel>| {
        let negative = model.blocks.iter().enumerate().any(|(index, block)| {
            let routine = if index % 2 == 1 { block.n_observed() } else { 0 };
            let variances = block.cells.iter().filter(|cell| cell.is_variance() && cell.row >= routine);
            variances.filter_map(|cell| cell.free).any(|param| found.minimum.params[param] < 0.0)
        });
        found.minimum.converged && found.tangent.deficiency() == 0 && !negative
    };
    if first.as_ref().is_ok_and(sound) {
        return first;
    }
    let brief = Settings { max_iter: settings.max_iter.min(PATIENCE), ..settings };
    match (first, Solution::find(function, model, moments, check, brief, control)) {
        (_, Err(Error::Interrupted)) => Err(Error::Interrupted),
        (Ok(first), Ok(other)) => {
            let (one, two) = (&first.minimum, &other.minimum);
            Ok(if two.converged && (!one.converged || two.value < one.value - 1e-6) { other } else { first })
        }
        (first, other) => first.or(other),
    }
}

/// The baseline model. If it has no regular maximum, its between variances are kept from going below 0.
pub fn solve_baseline<'a>(
    function: &Groups<TwoLevel<'a>>,
    mut null: Model,
    moments: &[Moments],
    control: &Control,
) -> Result<Solution<TwoLevel<'a>>> {
    let (start, settings) = (null.read_off(moments), Settings { max_iter: PATIENCE, ..Settings::default() });
    let free = Solution::from(function, &null, &start, Information::Scoring, settings, control);
    if free.as_ref().is_ok_and(|free| free.minimum.converged) {
        return free;
    }
    let between = null.blocks.iter().skip(1).step_by(2).flat_map(|block| &block.cells);
    let bound = |cell: &Cell| Some((cell.free.filter(|_| cell.is_variance())?, 0.0));
    null.constraints.lower = between.filter_map(bound).collect();
    Solution::from(function, &null, &start, Information::Scoring, settings, control)
}

/// The moments to make starting values from: between variances are kept off 0, and between means
/// leave room for what the within model adds to them.
pub fn starting_moments(model: &Model, summaries: &[Summary], samples: &[Moments]) -> Vec<Moments> {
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
