//! Factor scores at both levels: each factor's mean and spread, given all rows of the cluster.
//!
//! In the symbols of [`super::likelihood`], with `G` the factors' covariances with their level's variables:
//!
//! ```text
//! within:   m + G eᵢ,  V − G (Wᵢ − Wᵢ C Wᵢ) Gᵀ        between:  m + G b,  V − G P Gᵀ
//! ```

use super::clusters::{Layout, Nested, Shape};
use super::likelihood::{Point, Posterior};
use crate::control::Control;
use crate::error::Result;
use crate::moments::{Block, Moments};
use crate::numeric::{Matrix, dot};
use crate::parallel;

/// The scores and their standard deviations for the rows of one group, rows × factors, the within
/// factors first. `fitted` has the moments of all variables of each of the two `blocks`.
/// A row, or cluster, with nothing observed gets NaN.
pub fn factor_scores(
    nested: &Nested,
    blocks: &[Block],
    fitted: &[Moments],
    control: &Control,
) -> Result<(Matrix, Matrix)> {
    let layout = Layout::new(blocks);
    let levels = [0, 1].map(|level| Level::new(&blocks[level], &fitted[level]));
    let [within, between] = levels.each_ref().map(|level| &level.observed);
    let point = Point::new(&layout, [&within.cov, &between.cov], [&within.mean, &between.mean])?;
    let members = nested.members(0);
    let clusters = parallel::map(members.len(), |cluster| -> Result<Vec<Vec<[f64; 2]>>> {
        control.check()?;
        let shape = Shape::of_slots(&nested.data, &layout, &Vec::from_iter(members[cluster].chunks(1)));
        let mut posterior = Posterior::new(&layout, &shape, &point)?;
        let (residuals, pulls) = posterior.residuals();
        let errors = point.precision.dot(&residuals);
        let upper = levels[1].score(
            pulls.col(0),
            &levels[1].with.sandwich(&posterior.precision),
            !shape.seen.is_empty(),
        );
        let row = |row: usize| {
            let weighted = posterior.slot_precision(row).dot(&levels[0].with);
            let explained = levels[0].with.t_dot(&weighted).plus(-1.0, &weighted.sandwich(&posterior.cov));
            let seen = shape.slots[row].missing.len() < layout.n_within;
            [levels[0].score(errors.col(row), &explained, seen), upper.clone()].concat()
        };
        Ok((0..shape.slots.len()).map(row).collect())
    });
    let empty = Matrix::zeros(nested.data.rows(), levels[0].with.cols() + levels[1].with.cols());
    let (mut scores, mut spreads) = (empty.clone(), empty);
    for (rows, cluster) in members.iter().zip(clusters) {
        for (&row, factors) in rows.iter().zip(cluster?) {
            factors.iter().enumerate().for_each(|(k, &pair)| [scores[(row, k)], spreads[(row, k)]] = pair);
        }
    }
    Ok((scores, spreads))
}

struct Level {
    observed: Moments,
    latent: Moments,
    /// `Gᵀ`.
    with: Matrix,
}

impl Level {
    fn new(block: &Block, fitted: &Moments) -> Self {
        let (observed, latent) =
            (Vec::from_iter(0..block.n_observed()), Vec::from_iter(block.n_observed()..block.n_variables));
        Self {
            observed: fitted.select(&observed),
            latent: fitted.select(&latent),
            with: fitted.cov.select(&observed, &latent),
        }
    }

    /// Each factor's mean and standard deviation.
    fn score(&self, pull: &[f64], explained: &Matrix, seen: bool) -> Vec<[f64; 2]> {
        let factor = |k: usize| {
            let (prior, left) = (self.latent.cov[(k, k)], self.latent.cov[(k, k)] - explained[(k, k)]);
            // A factor that is observed exactly has a variance of 0, give or take rounding.
            [
                self.latent.mean[k] + dot(self.with.col(k), pull),
                if left.abs() < 1e-10 * prior { 0.0 } else { left.sqrt() },
            ]
        };
        (0..self.with.cols()).map(|k| if seen { factor(k) } else { [f64::NAN; 2] }).collect()
    }
}
