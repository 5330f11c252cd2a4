//! The direction of a factor that only its variance scales is arbitrary. Refits must share it.

use super::{Groups, Kind, Model, Moments, Term};

/// Mirrors each factor whose loadings oppose those of `reference`, where that is the same solution:
/// the fit function still has this `value`, and the constraints still hold.
pub fn align<T: Term>(
    objective: &Groups<T>,
    model: &Model,
    samples: &[Moments],
    reference: &[f64],
    params: &mut Vec<f64>,
    value: f64,
) {
    let all: Vec<usize> = (0..model.blocks.len()).collect();
    let depth = model.blocks.iter().map(|block| block.n_variables - block.n_observed()).max().unwrap_or(0);
    // Groups that share loadings turn together. A higher-order factor waits for the second round.
    let scopes = || std::iter::once(&all[..]).chain(all.chunks(1).filter(|_| all.len() > 1));
    for (scope, factor) in
        (0..2).flat_map(|_| scopes()).flat_map(|scope| (0..depth).map(move |factor| (scope, factor)))
    {
        let (mut agreement, mut turning) = (0.0, Vec::new());
        for &index in scope {
            let (block, sample) = (&model.blocks[index], &samples[index]);
            let variable = block.n_observed() + factor;
            for (cell, param) in block.cells.iter().filter_map(|cell| Some((cell, cell.free?))) {
                if cell.kind == Kind::Loading && cell.col == variable {
                    let spread =
                        if cell.row < sample.cov.rows() { sample.cov[(cell.row, cell.row)] } else { 1.0 };
                    agreement += params[param] * reference[param] / spread;
                }
                if (cell.row == variable || cell.col == variable)
                    && !cell.is_variance()
                    && cell.kind != Kind::Threshold
                {
                    turning.push(param);
                }
            }
        }
        if agreement < 0.0 {
            let mut mirrored = params.clone();
            turning.iter().for_each(|&param| mirrored[param] = -params[param]);
            let mut inside = mirrored.clone();
            model.constraints.clamp(&mut inside);
            let allowed = |(rule, equality): (&crate::params::Expression, bool)| {
                let (before, after) = (rule.value(params), rule.value(&mirrored));
                (after - before).abs() < 1e-6 || (!equality && after >= 0.0)
            };
            let same = objective.at(&mirrored).is_ok_and(|(_, states)| {
                (states.iter().map(|state| state.0).sum::<f64>() - value).abs() < 1e-6
            });
            if same && inside == mirrored && model.constraints.general().all(allowed) {
                *params = mirrored;
            }
        }
    }
}
