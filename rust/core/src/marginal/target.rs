//! A class model as the sampler sees it.

use super::{Chart, Component, Data, Job, Mixture, Model, Point, Spec, Units};
use crate::bayes::{self, Target};
use crate::error::{Feasible, Result};
use crate::inference::Design;
use crate::likelihood::Answer;
use crate::numeric::Matrix;

pub struct Sample<'a> {
    pub data: Data<'a>,
    pub design: Design<'a>,
    pub job: &'a bayes::Job<'a>,
}

impl Job for Sample<'_> {
    type Output = Result<Answer>;

    fn run<M: Model>(self, spec: &Spec, model: &M) -> Result<Answer> {
        // Pointwise results are wanted for each row, and all else is quicker with equal rows as one.
        let units =
            if matches!(self.job.task, bayes::Task::Pointwise) { Units::new } else { Units::collapsed };
        self.job.run(&units(model, spec.n_classes, self.data, &self.design).mixture())
    }
}

/// The runs of parameters that are probabilities, and the lower bounds of others.
pub struct Supports<'a>(pub Data<'a>);

impl Job for Supports<'_> {
    type Output = (Vec<(usize, usize)>, Vec<(usize, f64)>);

    fn run<M: Model>(self, spec: &Spec, model: &M) -> Self::Output {
        let units = Units::new(model, spec.n_classes, self.0, &Design::default());
        let mixture = units.mixture();
        (mixture.simplices.iter().map(|run| (run.start, run.end)).collect(), mixture.lower)
    }
}

impl<C: Component> Target for Mixture<'_, C> {
    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        let (loglik, slopes) = self.gradient(params)?;
        gradient.copy_from_slice(&slopes);
        Ok(loglik)
    }

    fn information(&self, params: &[f64]) -> Feasible<Matrix> {
        Ok(Point::new(self, &Chart::around(params, &[]), params)?.information().observed)
    }

    fn counts(&self) -> Vec<f64> {
        self.weights.to_vec()
    }

    fn log_densities(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        Ok(self.classification(params)?.1)
    }

    /// The parameters, the class sizes of any groups, and those overall.
    fn report(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        let by_group = self.membership.group_sizes(self.split(params).0, self.weights).0;
        Ok([params, &by_group, &self.class_sizes(params)].concat())
    }

    fn memberships(&self, params: &[f64]) -> Option<Matrix> {
        self.component.is_exchangeable().then(|| self.weighted_posterior(params).ok()).flatten()
    }

    fn reordered(&self, params: &[f64], order: &[usize]) -> Vec<f64> {
        Mixture::reordered(self, params, order)
    }
}
