//! Fitting and resampling, for every [`Likelihood`].

use std::ops::Range;

use super::climb::Units;
use super::uncertainty::uncertainty;
use super::{Answer, Arrays, Likelihood, Model, Search, Uncertainty, observed_information};
use crate::control::Control;
use crate::error::{Error, Feasible, Result};
use crate::estimate::Minimum;
use crate::estimate::multistart::{Record, Starts};
use crate::inference::bootstrap::{self, Resampler};
use crate::inference::{Design, Scores, Sight, Variance, cross_product};
use crate::numeric::{Matrix, differences};
use crate::params::{Constraints, Expression, Transforms};

/// A [`Spec`](crate::compiled::Spec) with its data.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub model: &'a dyn Model,
    pub transforms: &'a Transforms,
    pub defined: &'a [Expression],
    pub constraints: &'a Constraints,
    pub starts: Starts,
    pub variance: Option<Variance>,
    pub data: &'a Arrays<'a>,
    pub design: Design<'a>,
    pub control: &'a Control,
}

#[derive(Debug, Clone)]
pub struct Fitted {
    pub params: Vec<f64>,
    pub loglik: f64,
    pub iterations: usize,
    pub converged: bool,
    pub record: Record,
    /// Transformed, derived and defined, with their derivatives in the parameters.
    pub values: Vec<f64>,
    pub jacobian: Matrix,
    /// The parameters that sit on a bound.
    pub held: Vec<usize>,
    pub uncertainty: Option<Uncertainty>,
    pub facts: Answer,
}

impl<'a> Problem<'a> {
    pub fn fit(&self) -> Result<Fitted> {
        let weights = self.design.weights();
        let mut likelihood = self.model.bind(self.data, weights.as_deref())?;
        let search = self.search(weights.as_deref());
        let (mut minimum, record) = likelihood.search(self.starts.n_starts.map(|count| 0..count), &search)?;
        let found = minimum.params.clone();
        likelihood.arrange(&mut minimum.params);
        let is_moved = minimum.params != found;
        let minimum = settled(&mut *likelihood, minimum, is_moved, &search)?;
        let (likelihood, params) = (&*likelihood, &minimum.params);
        let jacobian = self.jacobian(likelihood, params)?;
        let local =
            |variance| uncertainty(likelihood, self.constraints, &minimum, &jacobian, variance, &self.design);
        Ok(Fitted {
            values: self.values(likelihood, params)?,
            held: self.constraints.held(params),
            uncertainty: self.variance.and_then(|variance| local(variance).ok()),
            facts: likelihood.facts(params)?,
            loglik: -minimum.value,
            iterations: minimum.iterations,
            converged: minimum.converged,
            record,
            jacobian,
            params: minimum.params,
        })
    }

    /// The parameters and then the values of each bootstrap draw, from the estimate `params`. A value
    /// is NaN in a draw that does not identify it, as one without any case of a rare level does not.
    pub fn resample(&self, params: &[f64], draws: Range<usize>) -> Result<Matrix> {
        let whole = self.at(params, None)?;
        let width = params.len() + self.values(&*whole, params)?.len();
        let (resampler, inner) = (Resampler::new(self.design, whole.n_units()), self.control.inner());
        let sight = |likelihood: &dyn Likelihood, weights: Option<&[f64]>| {
            let units = Units(likelihood.n_units(), likelihood.scores(params).ok()?);
            let observed = || observed_information(likelihood, params);
            Sight::new(cross_product(&units, weights), &observed, self.constraints, params)
        };
        let (usual, slopes) = (sight(&*whole, None), self.jacobian(&*whole, params)?.transpose());
        bootstrap::replicate(self.starts.seed, draws, width, self.control, |stream| {
            let weights = resampler.weights(stream);
            let search = Search { control: &inner, ..self.search(Some(&weights)) };
            let mut likelihood = self.at(params, Some(&weights))?;
            let own = sight(&*likelihood, Some(&weights));
            let minimum = likelihood.climb(params, &search)?;
            let minimum = settled(&mut *likelihood, minimum, false, &search)?;
            if !minimum.converged {
                return Err(Error::Model("a draw did not converge.".into()));
            }
            let mut values = self.values(&*likelihood, &minimum.params)?;
            if let Some((own, usual)) = own.zip(usual.as_ref()).filter(|(own, usual)| own.is_less_than(usual))
            {
                let blind = (0..slopes.cols()).filter(|&j| !own.identifies(slopes.col(j), usual));
                blind.for_each(|j| values[j] = f64::NAN);
            }
            Ok([minimum.params, values].concat())
        })
    }

    /// The acceleration of BCa intervals. A unit's scores times a column of `directions` is its influence.
    pub fn acceleration(&self, params: &[f64], directions: &Matrix) -> Result<Vec<f64>> {
        let likelihood = self.at(params, None)?;
        let units = Units(likelihood.n_units(), likelihood.scores(params)?);
        Ok(bootstrap::acceleration(&units, &self.design, directions))
    }

    /// Each unit's log density and scores.
    pub fn units(&self, params: &[f64]) -> Result<(Vec<f64>, Matrix)> {
        let likelihood = self.at(params, None)?;
        let units = Units(likelihood.n_units(), likelihood.scores(params)?);
        Ok((likelihood.log_densities(params)?, units.scores(0..units.0)))
    }

    /// The likelihood, with its quadrature settled at `params`.
    pub fn at<'b>(&'b self, params: &[f64], weights: Option<&'b [f64]>) -> Result<Box<dyn Likelihood + 'b>> {
        let mut likelihood = self.model.bind(self.data, weights)?;
        while likelihood.settle(params, self.control)? {}
        Ok(likelihood)
    }

    pub fn values(&self, likelihood: &dyn Likelihood, params: &[f64]) -> Feasible<Vec<f64>> {
        let mut values = [self.transforms.values(params), likelihood.derived(params)?].concat();
        let defined = Vec::from_iter(self.defined.iter().map(|rule| rule.value(&values)));
        values.extend(defined);
        Ok(values)
    }

    fn jacobian(&self, likelihood: &dyn Likelihood, params: &[f64]) -> Feasible<Matrix> {
        let (mut jacobian, derived) = (self.transforms.jacobian(params), likelihood.derived(params)?);
        if !derived.is_empty() {
            let slopes = match likelihood.derived_slopes(params) {
                Some(slopes) => slopes,
                None => differences::jacobian(params, &|params| likelihood.derived(params))?,
            };
            jacobian = Matrix::stack_rows(&[jacobian, slopes]);
        }
        let values = [self.transforms.values(params), derived].concat();
        let chained =
            Vec::from_iter(self.defined.iter().map(|rule| jacobian.t_apply(&rule.evaluate(&values).1)));
        Ok(Matrix::stack_rows(&[jacobian, Matrix::from_columns(params.len(), &chained).transpose()]))
    }

    fn search<'b>(&'b self, weights: Option<&'b [f64]>) -> Search<'b> {
        let Starts { max_iter, seed, .. } = self.starts;
        Search { constraints: self.constraints, weights, max_iter, seed, control: self.control }
    }
}

/// Climbs again for as long as the quadrature changes, and once if the parameters were moved.
fn settled(
    likelihood: &mut dyn Likelihood,
    mut at: Minimum,
    mut is_moved: bool,
    search: &Search,
) -> Result<Minimum> {
    while likelihood.settle(&at.params, search.control)? | std::mem::take(&mut is_moved) {
        let (spent, max_iter) = (at.iterations, search.max_iter.saturating_sub(at.iterations));
        at = likelihood.climb(&at.params, &Search { max_iter, ..*search })?;
        at.iterations += spent;
    }
    Ok(at)
}
