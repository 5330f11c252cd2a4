//! Bootstrap draws of whole clusters, within each group.

use super::means::{self, fitted_form};
use super::prepared::Prepared;
use super::saturated::saturate;
use super::solve::starting_moments;
use super::summary::Summary;
use super::term::{ClusterScores, TwoLevel, objective};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::inference::Design;
use crate::inference::bootstrap::{Resampler, acceleration, replicate};
use crate::moments::estimates::Table;
use crate::moments::options::Options;
use crate::moments::resampling::{Draws, directions, refit};
use crate::moments::{Groups, Information, Model, Moments, Solution};

/// `template` is the model before conditioning on covariates.
pub fn run<'a>(
    template: &Model,
    prepared: &'a Prepared,
    (function, solution): (&'a Groups<TwoLevel<'a>>, &'a Solution<TwoLevel<'a>>),
    table: &Table,
    options: &Options,
    control: &Control,
) -> Result<Draws> {
    let groups: Vec<u32> =
        prepared.clusters.iter().zip(0..).flat_map(|(own, group)| vec![group; own.len()]).collect();
    let design = Design { groups: Some(&groups), ..Design::default() };
    let (resampler, form) = (Resampler::new(design, groups.len()), fitted_form(template));
    let values = replicate(options.seed, 0..options.bootstrap, table.values.len(), control, |stream| {
        let (summaries, samples) = redraw(template, prepared, &resampler.weights(stream), control)?;
        let model = form.conditioned_on(&samples);
        let (function, moments) =
            (objective(&model, &summaries), starting_moments(&model, &summaries, &samples));
        let (params, _) =
            refit(&function, &model, &moments, &solution.minimum.params, options.settings, control)?;
        Ok(means::table(&template.conditioned_on(&samples), &model, &params)?.values)
    })?;
    let inverse = solution.invert(function, Information::Observed);
    let directions = directions(table, inverse.as_ref().unwrap_or(&solution.inverse));
    let scores =
        ClusterScores { objective: function, states: &solution.states, clusters: &prepared.clusters };
    Ok(Draws { values, acceleration: acceleration(&scores, &design, &directions), ..Draws::default() })
}

/// The data with each cluster as often as `counts` says, and moments that are right for its covariates.
fn redraw(
    template: &Model,
    prepared: &Prepared,
    counts: &[f64],
    control: &Control,
) -> Result<(Vec<Summary>, Vec<Moments>)> {
    let (mut counts, mut summaries, mut samples) = (counts.iter(), Vec::new(), Vec::new());
    for (group, blocks) in template.blocks.chunks(2).enumerate() {
        let (layout, mut levels) =
            (&prepared.summaries[group].layout, prepared.samples[2 * group..][..2].to_vec());
        let drawn = prepared.clusters[group].iter().zip(&mut counts);
        let summary =
            Summary::new(layout.clone(), drawn.flat_map(|(cluster, &count)| vec![cluster; count as usize]))?;
        let crude = summary.crude_moments();
        let varies = |(drawn, whole): (&Moments, &Moments)| {
            drawn.cov.diagonal().iter().zip(whole.cov.diagonal()).all(|(drawn, whole)| *drawn > 1e-10 * whole)
        };
        if !crude.iter().zip(&levels).all(varies) {
            return Err(Error::Data("a variable is constant".into()));
        }
        if (0..2).any(|level| blocks[level].given().iter().any(|&j| layout.is_shared(level, j))) {
            levels = saturate(&summary, &crude, control)?.levels.to_vec();
        }
        summary.set_covariates(blocks, &crude, &mut levels)?;
        samples.extend(levels);
        summaries.push(summary);
    }
    Ok((summaries, samples))
}
