//! The baseline of CFI and TLI, in which only covariates covary. It is linear in the statistics.

use super::layout::Layout;
use super::sample::Sample;
use super::weighted::Target;
use crate::error::Result;
use crate::moments::least_squares::Weight;
use crate::moments::{Block, Model};
use crate::numeric::{Cholesky, Matrix, dot};

pub struct Baseline {
    /// Each group's minimum and whitened Jacobian.
    pub values: Vec<f64>,
    pub jacobians: Vec<Matrix>,
    pub inverse: Matrix,
}

impl Baseline {
    pub fn new(model: &Model, samples: &[Sample], targets: &[Target]) -> Result<Self> {
        let free = |(block, sample): (&Block, &Sample)| {
            let Layout { outcomes, n_marginal, pairs, .. } = &sample.statistics.layout;
            let is_covariate = |j: usize| block.covariates.contains(&outcomes[j].variable);
            let is_free = |at: &usize| {
                at.checked_sub(*n_marginal)
                    .is_none_or(|pair| is_covariate(pairs[pair].0) && is_covariate(pairs[pair].1))
            };
            sample.known().into_iter().filter(is_free).collect()
        };
        let free: Vec<Vec<usize>> = model.blocks.iter().zip(samples).map(free).collect();
        let (n_free, mut first) = (free.iter().map(Vec::len).sum(), 0);
        let mut null =
            Self { values: Vec::new(), jacobians: Vec::new(), inverse: Matrix::zeros(n_free, n_free) };
        for (free, target) in free.iter().zip(targets) {
            let (mut rest, own) =
                (target.statistics.values.clone(), Vec::from_iter(first..first + free.len()));
            free.iter().for_each(|&at| rest[at] = 0.0);
            let (size, errors) = (rest.len(), target.whiten(Matrix::from_vec(rest.len(), 1, rest)));
            let jacobian = target.whiten(Matrix::from_fn(size, free.len(), |at, k| f64::from(at == free[k])));
            let inverse = match &target.weight {
                Weight::Full(_) => Cholesky::new(jacobian.gram())?.inverse(),
                Weight::Diagonal(_) => Matrix::from_diagonal(&Vec::from_iter(
                    (0..free.len()).map(|k| jacobian[(free[k], k)].powi(-2)),
                )),
            };
            let gradient = jacobian.t_apply(errors.as_slice());
            null.values.push(0.5 * (errors.inner(&errors) - dot(&gradient, &inverse.apply(&gradient))));
            null.inverse.add_at(&own, &own, &inverse);
            null.jacobians.push(Matrix::zeros(size, n_free));
            null.jacobians.last_mut().expect("just pushed").add_at(&Vec::from_iter(0..size), &own, &jacobian);
            first += free.len();
        }
        Ok(null)
    }
}
