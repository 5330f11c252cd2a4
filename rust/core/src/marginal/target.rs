//! A class model as the sampler sees it.

use super::{Component, Data, Job, Mixture, Model, Point, Spec, Units};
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

/// The runs of parameters that are probabilities, and the lower and the upper bounds of others.
pub struct Supports<'a>(pub Data<'a>);

impl Job for Supports<'_> {
    type Output = (Vec<(usize, usize)>, Vec<Vec<(usize, f64)>>);

    fn run<M: Model>(self, spec: &Spec, model: &M) -> Self::Output {
        let units = Units::new(model, spec.n_classes, self.0, &Design::default());
        let mixture = units.mixture();
        (
            mixture.simplices.iter().map(|run| (run.start, run.end)).collect(),
            vec![mixture.lower, mixture.others.upper],
        )
    }
}

impl<C: Component> Target for Mixture<'_, C> {
    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        let (loglik, slopes) = self.gradient(params)?;
        gradient.copy_from_slice(&slopes);
        Ok(loglik)
    }

    fn information(&self, params: &[f64]) -> Feasible<Matrix> {
        // The shares that the chart leaves out follow from the others, so they need no entries.
        let chart = self.chart(params);
        let (mut whole, free) =
            (Matrix::zeros(params.len(), params.len()), Vec::from_iter(chart.axes.iter().map(|axis| axis.0)));
        whole.add_at(&free, &free, &Point::new(self, &chart, params)?.information().observed);
        Ok(whole)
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
        let classes = || self.component.is_exchangeable().then(|| self.weighted_posterior(params).ok())?;
        self.component.states(params).or_else(classes)
    }

    fn reordered(&self, params: &[f64], order: &[usize]) -> Vec<f64> {
        if self.n_classes() == 1 {
            self.component.reordered(params, order)
        } else {
            Mixture::reordered(self, params, order)
        }
    }
}
