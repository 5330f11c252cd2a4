//! Fits, predictions and bootstrap draws of any class model, from the rows of data to the results.

use std::ops::Range;

use super::{Data, Job, Model, Spec, Uncertainty, Units};
use crate::control::Control;
use crate::error::Result;
use crate::estimate::multistart::{self, Record};
use crate::family::MISSING;
use crate::inference::Design;
use crate::inference::bootstrap::{self, Resampler};
use crate::numeric::Matrix;

pub struct Fitted {
    pub params: Vec<f64>,
    pub loglik: f64,
    pub iterations: usize,
    pub converged: bool,
    pub class_sizes: Vec<f64>,
    pub entropy: f64,
    /// Pearson's χ² and G² against the full table, if every row is complete and there are no covariates.
    pub table_fit: Option<(f64, f64)>,
    pub record: Record,
    /// `None` if the fit did not converge, or is too large for an information matrix.
    pub uncertainty: Option<Uncertainty>,
}

/// The best maximum from the starts, with its uncertainty.
pub struct Fit<'a> {
    pub data: Data<'a>,
    pub design: Design<'a>,
    pub control: &'a Control,
}

impl Job for Fit<'_> {
    type Output = Result<Fitted>;

    fn run<M: Model>(self, spec: &Spec, model: &M) -> Result<Fitted> {
        let Self { data, design, control } = self;
        let units = Units::collapsed(model, spec.n_classes, data, &design);
        let mixture = units.mixture();
        let (solution, record) = multistart::search(&mixture, spec.starts, control)?;
        let summit = solution.summit.clone();
        let (entropy, logliks) = mixture.classification(&summit.params)?;
        let is_complex = design.sampling.is_some() || design.is_complex();
        let mut uncertainty = None;
        if summit.converged {
            let rows = (is_complex && units.patterns.is_some())
                .then(|| Units::new(model, spec.n_classes, data, &design));
            let rows = rows.as_ref().unwrap_or(&units).mixture();
            uncertainty =
                mixture.uncertainty(solution, spec.variance, is_complex.then_some((&rows, &design)))?;
        }
        if let Some(uncertainty) = uncertainty.as_mut().filter(|_| units.membership.is_constant()) {
            let (deficiency, unidentified) = model.structural_deficiency(spec.n_classes)?;
            uncertainty.deficiency = uncertainty.deficiency.max(deficiency);
            uncertainty.unidentified.extend(unidentified);
        }
        let is_table = units.patterns.is_some() && !is_complex && !data.codes.as_slice().contains(&MISSING);
        Ok(Fitted {
            class_sizes: mixture.class_sizes(&summit.params),
            params: summit.params,
            loglik: summit.loglik,
            iterations: summit.iterations,
            converged: summit.converged,
            entropy,
            table_fit: is_table.then(|| table_fit(&units.weights, &logliks)),
            record,
            uncertainty,
        })
    }
}

/// `χ² = Σ o²/e − n` and `G² = 2 Σ o ln(o/e)`: empty cells need no term.
fn table_fit(counts: &[f64], logliks: &[f64]) -> (f64, f64) {
    let total: f64 = counts.iter().sum();
    let terms = || counts.iter().zip(logliks).map(|(count, loglik)| (count, (count / total).ln() - loglik));
    let pearson: f64 = terms().map(|(count, ratio)| count * ratio.exp_m1()).sum();
    (pearson.max(0.0), terms().map(|(count, ratio)| 2.0 * count * ratio).sum::<f64>().max(0.0))
}

/// Each unit's class probabilities and, given the covariance of `params`, their standard errors.
pub struct Predict<'a> {
    pub data: Data<'a>,
    pub params: &'a [f64],
    pub covariance: Option<&'a Matrix>,
    pub control: &'a Control,
}

impl Job for Predict<'_> {
    type Output = Result<(Matrix, Option<Matrix>)>;

    fn run<M: Model>(self, spec: &Spec, model: &M) -> Self::Output {
        let Self { data, params, covariance, control } = self;
        let units = Units::new(model, spec.n_classes, data, &Design::default());
        let mixture = units.mixture();
        let errors = covariance.map(|covariance| mixture.posterior_errors(params, covariance, control));
        Ok((mixture.posterior(params)?, errors.transpose()?))
    }
}

/// One column per bootstrap draw: the parameters, then the class sizes.
pub struct Resample<'a> {
    pub data: Data<'a>,
    pub design: Design<'a>,
    pub params: &'a [f64],
    pub draws: Range<usize>,
    pub control: &'a Control,
}

impl Job for Resample<'_> {
    type Output = Result<Matrix>;

    fn run<M: Model>(self, spec: &Spec, model: &M) -> Self::Output {
        let Self { data, design, params, draws, control } = self;
        let units = Units::collapsed(model, spec.n_classes, data, &design);
        let (mixture, resampler) = (units.mixture(), Resampler::new(design, data.n_units()));
        let (original, patterns) = (mixture.posterior(params)?, units.patterns.as_ref());
        bootstrap::replicate(spec.starts.seed, draws, params.len() + spec.n_classes, control, |stream| {
            let weights = resampler.weights(stream);
            let weights = patterns.map(|patterns| patterns.totals(&weights)).unwrap_or(weights);
            mixture.refit(&weights, params, &original, spec.starts.max_iter, control)
        })
    }
}
