//! A dynamic factor model with its series, as the shared driver takes it.

use std::f64::consts::TAU;

use super::DynamicFactor;
use super::filter::Series;
use crate::error::{Feasible, Result};
use crate::likelihood::{Answer, Likelihood, UnitScores};
use crate::numeric::Matrix;
use crate::numeric::random::Stream;

/// Maxima differ mostly in which item the factors follow closely, or in how long they last.
const N_STARTS: usize = 6;

pub struct Bound<'a> {
    pub model: &'a DynamicFactor,
    pub series: Series,
}

impl Likelihood for Bound<'_> {
    fn n_units(&self) -> usize {
        0
    }

    /// The value that a diffuse start is conditional on adds `−½ ln 2π` (Durbin and Koopman, 2012, §7.2.2).
    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        let (loglik, slopes) = self.series.gradient(&self.model.system(params))?;
        gradient.copy_from_slice(&self.model.entries(&slopes));
        let units: f64 =
            self.series.counts.iter().zip(&self.model.scales).map(|(count, scale)| count * scale.ln()).sum();
        Ok(loglik - units - self.series.anchor.map_or(0.0, |_| 0.5 * TAU.ln()))
    }

    fn log_densities(&self, _: &[f64]) -> Feasible<Vec<f64>> {
        Ok(Vec::new())
    }

    fn scores<'a>(&'a self, params: &'a [f64]) -> Feasible<UnitScores<'a>> {
        Ok(Box::new(|_| Matrix::zeros(0, params.len())))
    }

    fn start(&self, index: usize, stream: &mut Stream) -> Vec<f64> {
        super::starts::start(self.model, &self.series, index, stream)
    }

    fn n_starts(&self) -> usize {
        N_STARTS
    }

    /// Each marker loads positively on its factor.
    fn arrange(&self, params: &mut [f64]) {
        let (model, mut system) = (self.model, self.model.system(params));
        let signs = Vec::from_iter(
            model.markers.iter().enumerate().map(|(j, &item)| system.loadings[(item, j)].signum()),
        );
        if signs.contains(&-1.0) {
            system.loadings = system.loadings.dot(&Matrix::from_diagonal(&signs));
            system.transition = system.transition.rescaled(&signs.repeat(model.order.max(1)));
            let n_slopes = params.len() - model.n_items;
            params[..n_slopes].copy_from_slice(&model.entries(&system)[..n_slopes]);
        }
    }

    /// `next` has the mean of the state after the last step, and then its covariance.
    fn facts(&self, params: &[f64]) -> Result<Answer> {
        let system = self.model.system(params);
        let (filtered, size) = (self.series.filter(&system)?, self.model.state_size());
        let next = [filtered.predicted.col(self.series.len()), filtered.next_covariance.as_slice()].concat();
        Ok(Answer::from([("next", Matrix::from_vec(size, size + 1, next))]))
    }
}
