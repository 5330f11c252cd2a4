//! Score tests of a two-level model's restrictions.

use super::Nested;
use super::prepared::Prepared;
use super::term::{ClusterScores, objective};
use crate::control::Control;
use crate::error::Result;
use crate::inference::cross_product;
use crate::moments::modification::Candidate;
use crate::moments::options::{Errors, Options, TestKind};
use crate::moments::score_test::{Released, widen};
use crate::moments::{Information, Model, Solution};

/// For a model that was fitted at `params`.
pub fn released(
    model: Model,
    nested: &Nested,
    options: &Options,
    params: &[f64],
    (cells, equalities): (&[Candidate], &[usize]),
    control: &Control,
) -> Result<Released> {
    let Prepared { summaries, samples, clusters, .. } =
        Prepared::new(&model, nested, &options.places, control)?;
    let (wider, params) = widen(&model.with_total_means().conditioned_on(&samples), params, cells);
    let objective = objective(&wider, &summaries);
    let state = Solution::at(&objective, &wider, &params, Information::Expected)?;
    let scores = ClusterScores { objective: &objective, states: &state.0.states, clusters: &clusters };
    let robust = options.se == Errors::RobustHuberWhite || options.test == TestKind::YuanBentlerMplus;
    Released::new(
        &wider,
        &state,
        cells.len(),
        equalities,
        robust.then(|| cross_product(&scores, None)).as_ref(),
    )
}
