//! Refits of a mixture under other unit weights, with the classes matched to the original ones.

use super::{Component, Mixture};
use crate::control::Control;
use crate::error::{Error, Feasible, Result};
use crate::estimate::Run;
use crate::estimate::multistart::{Multistart, Summit};
use crate::numeric::{Matrix, matching};

impl<C: Component> Mixture<'_, C> {
    /// The maximum near `params`; `None` if the run degenerates.
    pub fn climb_from(&self, params: &[f64], max_iter: usize, control: &Control) -> Result<Option<Summit>> {
        let mut start = params.to_vec();
        // EM cannot leave a bound.
        for simplex in &self.simplices {
            start[simplex.clone()]
                .iter_mut()
                .for_each(|share| *share = 0.99 * *share + 0.01 / simplex.len() as f64);
        }
        for (param, bound) in self.component.lower_bounds() {
            let value = &mut start[param + self.membership.n_params()];
            *value = value.max(bound + 1e-3);
        }
        let run = Run::new(self, start)?.climb(self, 1e-3, max_iter, control)?;
        let solution = run.map(|run| self.finish(run, max_iter, control)).transpose()?.flatten();
        Ok(solution.map(|solution| solution.summit))
    }

    /// The parameters, the class sizes of any groups, those overall, and 1 if the classes are separated,
    /// under `weights` and from a start at `params`, whose posterior is `original`.
    pub fn refit(
        &self,
        weights: &[f64],
        params: &[f64],
        original: &Matrix,
        max_iter: usize,
        control: &Control,
    ) -> Result<Vec<f64>> {
        let model = Mixture::new(self.membership, self.component, weights);
        let summit = model.climb_from(params, max_iter, control)?.filter(|summit| summit.converged);
        let found = summit.ok_or_else(|| Error::Model("the refit did not converge".into()))?.params;
        let aligned = if self.component.is_exchangeable() {
            model.aligned(original, found)?
        } else {
            model.arranged(&found, Some(params))
        };
        let by_group = self.membership.group_sizes(self.split(&aligned).0, weights).0;
        let (sizes, is_separated) = (model.class_sizes(&aligned), model.is_separated(&aligned)?);
        Ok([aligned, by_group, sizes, vec![f64::from(is_separated)]].concat())
    }

    /// `params` with each class in the place of the `original` class that it shares most units with.
    /// Groups that share no parameters are matched one by one.
    fn aligned(&self, original: &Matrix, params: Vec<f64>) -> Feasible<Vec<f64>> {
        let Some(groups) = self.membership.groups.filter(|_| self.component.n_copies() > 1) else {
            return Ok(self.reordered(&params, &matching(&self.overlap(original, &params)?)));
        };
        let (posterior, mut aligned) = (self.weighted_posterior(&params)?, params.clone());
        for (group, run) in groups.runs(0..self.weights.len()) {
            let rows = |all: &Matrix| Matrix::from_view(all.view().subrows(run.start, run.len()));
            let reordered = self.reordered(&params, &matching(&rows(original).t_dot(&rows(&posterior))));
            self.of_group(group).for_each(|param| aligned[param] = reordered[param]);
        }
        Ok(aligned)
    }

    /// The parameters of one group, if the groups share none, in the order of a mixture without groups.
    pub(super) fn of_group(&self, group: usize) -> impl Iterator<Item = usize> {
        let size = self.component.n_params() / self.component.n_copies();
        let first = self.membership.n_params() + group * size;
        self.membership.of_group(group).chain(first..first + size)
    }

    /// The weight that each `original` class (a row) shares with each class at `params`.
    pub(super) fn overlap(&self, original: &Matrix, params: &[f64]) -> Feasible<Matrix> {
        Ok(original.t_dot(&self.weighted_posterior(params)?))
    }

    pub(super) fn weighted_posterior(&self, params: &[f64]) -> Feasible<Matrix> {
        let mut posterior = self.posterior(params)?;
        for class in 0..posterior.cols() {
            posterior
                .col_mut(class)
                .iter_mut()
                .zip(self.weights)
                .for_each(|(share, weight)| *share *= weight);
        }
        Ok(posterior)
    }
}
