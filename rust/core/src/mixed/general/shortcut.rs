//! When a piece takes the quick path of `logistic.rs`, and how.

use super::integral::Grid;
use super::logistic::{Logistic, Pass};
use super::{Density, General, Piece};
use crate::family::response::{Distribution, Link, Zeros};
use crate::mixed::layout::{Tally, add_multiple};
use crate::numeric::simd;

impl Piece<'_> {
    pub fn shortcut(&self) -> Option<Logistic> {
        let (Density { response, values, trials, weights }, design) = (&self.density, self.design.as_slice());
        let is_logistic = (response.family, response.link(), response.zeros)
            == (Distribution::Binomial, Link::Logit, Zeros::Plain);
        let is_intercept = self.design.cols() == 1 && design.iter().all(|&value| value == design[0]);
        let is_plain = trials.is_empty() && weights.is_empty();
        (is_logistic && is_intercept && is_plain).then(|| Logistic::new(&self.bounds, values))?
    }

    /// Adds the gradient and `ℓ`, and returns the modes. None if the general path is needed.
    pub fn tally_logistic(
        &self,
        model: &General,
        params: &[f64],
        start: &[f64],
        grid: &Grid,
        tolerance: f64,
        tally: &mut Tally,
    ) -> Option<Vec<f64>> {
        let (logistic, count, last) = (self.logistic.as_ref()?, self.layout.n_units, params.len() - 1);
        let (columns, mut predictors) = (model.fixed.columns(&self.rows), model.fixed.offset(0, &self.rows));
        columns.iter().for_each(|&(param, _, column)| add_multiple(&mut predictors, params[param], column));
        let mut odds = vec![0.0; predictors.len() + 1];
        exponentials(&predictors, &mut odds[..predictors.len()]);
        let mut pass = Pass {
            odds: &odds,
            loading: params[last] * self.design[(0, 0)],
            nodes: &grid.nodes,
            tolerance,
            modes: if start.is_empty() { vec![0.0; count] } else { start.to_vec() },
            slopes: vec![0.0; odds.len()],
            pulls: vec![0.0; count],
            heights: vec![0.0; count],
        };
        logistic.run(&mut pass)?;
        let (slopes, units) = (&mut pass.slopes[..predictors.len()], Vec::from_iter(0..count as u32));
        add_multiple(slopes, 1.0, self.density.values);
        columns.iter().for_each(|&(param, _, column)| tally.add_dot(param, column, slopes));
        tally.add(last, &units, pass.pulls.iter().map(|pull| pull * self.design[(0, 0)]));
        tally.add(last + 1, &units, pass.heights.into_iter());
        tally.add_dot(last + 1, self.density.values, &predictors);
        Some(pass.modes)
    }
}

fn exponentials(values: &[f64], results: &mut [f64]) {
    simd::dispatch(
        #[inline(always)]
        move || {
            let results = &mut results[..values.len()];
            for i in 0..values.len() {
                results[i] = simd::exp(values[i].min(700.0));
            }
        },
    );
}
