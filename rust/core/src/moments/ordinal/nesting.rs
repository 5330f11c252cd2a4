//! The check that one model is nested in another (Bentler and Satorra, 2010).

use super::fit::Options;
use super::layout::Layout;
use super::sample::Statistics;
use super::weighted::{Target, objective, with_starts};
use crate::control::Control;
use crate::error::Result;
use crate::estimate::Settings;
use crate::moments::least_squares::Weight;
use crate::moments::{Block, Information, Model, Moments, Solution};

/// Whether the model fits these statistics exactly. They come with each group's joint moments.
pub fn reproduces(
    model: &Model,
    options: &Options,
    groups: Vec<(Vec<f64>, Moments)>,
    control: &Control,
) -> Result<bool> {
    let target = |(block, (values, joint)): (&Block, (Vec<f64>, Moments))| {
        let (layout, scales) = (Layout::new(block), joint.cov.unit_scales());
        // Weights that undo the units.
        let mut roots = vec![1.0; layout.n_marginal];
        for outcome in &layout.outcomes {
            let scale = scales[outcome.variable];
            roots[outcome.locations.clone()].fill(scale);
            outcome.slopes.clone().zip(&layout.given).for_each(|(at, &k)| roots[at] = scale / scales[k]);
            outcome.variance().into_iter().for_each(|at| roots[at] = scale * scale);
        }
        let scale = |j: usize| scales[layout.outcomes[j].variable];
        roots.extend(layout.pairs.iter().map(|&(j, k)| scale(j) * scale(k)));
        let covariates = joint.select(&layout.given);
        Target { statistics: Statistics { layout, values, covariates }, weight: Weight::Diagonal(roots) }
    };
    let targets: Vec<Target> = model.blocks.iter().zip(groups).map(target).collect();
    let objective = objective(model, &targets, options.parameterization);
    let (model, starts) = with_starts(model, &targets, options.parameterization);
    Ok(Solution::find(&objective, &model, &starts, Information::Expected, Settings::default(), control)?
        .minimum
        .value
        < 5e-4)
}
