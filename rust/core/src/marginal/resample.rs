//! Refits of a mixture under other unit weights, with the classes matched to the original ones.

use super::{Component, Mixture};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::estimate::Run;
use crate::estimate::multistart::{Multistart, Summit};
use crate::numeric::Matrix;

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
        let run = Run::new(self, start)?.climb(self, 1e-3, max_iter, control)?;
        let solution = run.map(|run| self.finish(run, max_iter, control)).transpose()?.flatten();
        Ok(solution.map(|solution| solution.summit))
    }

    /// The parameters and then the class sizes under `weights`, from a start at `params`, whose
    /// posterior is `original`.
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
        let mut posterior = model.posterior(&found)?;
        for class in 0..posterior.cols() {
            posterior.col_mut(class).iter_mut().zip(weights).for_each(|(share, weight)| *share *= weight);
        }
        let aligned = if self.component.is_exchangeable() {
            model.reordered(&found, &matching(&original.t_dot(&posterior)))
        } else {
            found
        };
        let sizes = model.class_sizes(&aligned);
        Ok([aligned, sizes].concat())
    }
}

/// For each original class (a row of `overlap`), the new class that takes its place: the largest
/// overlaps first, then exchanges for as long as one raises the total.
fn matching(overlap: &Matrix) -> Vec<usize> {
    let size = overlap.rows();
    let mut pairs: Vec<(usize, usize)> = (0..size * size).map(|i| (i / size, i % size)).collect();
    pairs.sort_by(|&a, &b| overlap[b].total_cmp(&overlap[a]));
    let mut order = vec![usize::MAX; size];
    for &(old, new) in &pairs {
        if order[old] == usize::MAX && !order.contains(&new) {
            order[old] = new;
        }
    }
    let total = |a: usize, x: usize, b: usize, y: usize| overlap[(a, x)] + overlap[(b, y)];
    while let Some(&(a, b)) =
        pairs.iter().find(|&&(a, b)| total(a, order[b], b, order[a]) > total(a, order[a], b, order[b]))
    {
        order.swap(a, b);
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matching_does_better_than_the_largest_overlap_first() {
        let overlap = Matrix::from_vec(3, 3, vec![10.0, 9.0, 0.0, 0.0, 0.0, 5.0, 9.0, 1.0, 0.0]);
        assert_eq!(matching(&overlap), [2, 0, 1]);
    }
}
