//! Fits, predictions and bootstrap draws of any class model, from the rows of data to the results.

use std::ops::Range;

use super::{Chart, Component, Data, Job, Model, Point, Solution, Spec, Uncertainty, Units};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::estimate::Run;
use crate::estimate::multistart::{Multistart, Record, Summit};
use crate::family::MISSING;
use crate::inference::bootstrap::{self, Resampler};
use crate::inference::{Design, Scores};
use crate::numeric::Matrix;

pub struct Fitted {
    pub params: Vec<f64>,
    pub loglik: f64,
    pub iterations: usize,
    pub converged: bool,
    pub class_sizes: Vec<f64>,
    /// The class sizes of each group in turn.
    pub group_sizes: Vec<f64>,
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
        let units = Units::collapsed(model, spec.n_classes, self.data, &self.design);
        let (solution, record) = model.search(self.data, &units, spec.starts, self.control)?;
        self.describe(spec, model, &units, solution, record)
    }
}

impl<'a> Fit<'a> {
    fn describe<M: Model>(
        &self,
        spec: &Spec,
        model: &'a M,
        units: &Units<'a, M>,
        solution: Solution,
        record: Record,
    ) -> Result<Fitted> {
        let (Self { data, design, .. }, mixture) = (self, units.mixture());
        let summit = solution.summit.clone();
        let (entropy, logliks) = mixture.classification(&summit.params)?;
        let is_complex = design.sampling.is_some() || design.is_complex();
        let mut uncertainty = None;
        if summit.converged {
            let rows = (is_complex && units.patterns.is_some())
                .then(|| Units::new(model, spec.n_classes, *data, design));
            let rows = rows.as_ref().unwrap_or(units).mixture();
            uncertainty =
                mixture.uncertainty(solution, spec.variance, is_complex.then_some((&rows, design)))?;
        }
        // Covariates, and groups that share their parameters, can identify what one table does not.
        let n_copies = units.component.n_copies();
        if let Some(uncertainty) = uncertainty
            .as_mut()
            .filter(|_| units.membership.n_terms() == n_copies && data.covariates.cols() == 0)
        {
            let (deficiency, unidentified) = model.structural_deficiency(spec.n_classes)?;
            uncertainty.deficiency = uncertainty.deficiency.max(n_copies * deficiency);
            for params in
                (0..n_copies).filter(|_| deficiency > 0).map(|group| Vec::from_iter(mixture.of_group(group)))
            {
                uncertainty.unidentified.extend(unidentified.iter().map(|&param| params[param]));
            }
        }
        let is_table = units.patterns.is_some() && !is_complex && !data.codes.as_slice().contains(&MISSING);
        Ok(Fitted {
            class_sizes: mixture.class_sizes(&summit.params),
            group_sizes: units.membership.group_sizes(mixture.split(&summit.params).0, &units.weights).0,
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

/// The maximum near `params`, as after quadrature has been settled there. The record of starts is left empty.
pub struct Continue<'a> {
    pub fit: Fit<'a>,
    pub params: Vec<f64>,
    /// Those that led to `params`.
    pub iterations: usize,
}

impl Job for Continue<'_> {
    type Output = Result<Fitted>;

    fn run<M: Model>(self, spec: &Spec, model: &M) -> Result<Fitted> {
        let Self { fit, params, iterations } = self;
        let units = Units::new(model, spec.n_classes, fit.data, &fit.design);
        let mixture = units.mixture();
        let mut run = Run::new(&mixture, params)?;
        run.iterations = iterations.min(spec.starts.max_iter);
        let collapsed = || {
            Error::Model("the best start collapsed once its integrals were exact. Fit fewer classes.".into())
        };
        let solution = mixture.finish(run, spec.starts.max_iter, fit.control)?.ok_or_else(collapsed)?;
        fit.describe(spec, model, &units, solution, Record::default())
    }
}

/// A fit and its bootstrap draws with class `order[k]` in place `k`. The record of starts is left empty.
pub struct Reorder<'a> {
    pub fit: Fit<'a>,
    pub summit: Summit,
    pub draws: Option<Matrix>,
    pub order: &'a [usize],
}

impl Job for Reorder<'_> {
    type Output = Result<(Fitted, Option<Matrix>)>;

    fn run<M: Model>(self, spec: &Spec, model: &M) -> Self::Output {
        let Self { fit, mut summit, mut draws, order } = self;
        let units = Units::collapsed(model, spec.n_classes, fit.data, &fit.design);
        let (mixture, height) = (units.mixture(), draws.as_ref().map_or(1, Matrix::rows));
        for draw in draws
            .iter_mut()
            .flat_map(|draws| draws.as_mut_slice().chunks_mut(height))
            .filter(|draw| !draw[height - 1].is_nan())
        {
            let (params, sizes) = draw[..height - 1].split_at_mut(mixture.n_params());
            params.copy_from_slice(&mixture.reordered(params, order));
            // A chain's order is that of its states, and its one size stays.
            for sizes in sizes.chunks_exact_mut(order.len()) {
                sizes.copy_from_slice(&Vec::from_iter(order.iter().map(|&class| sizes[class])));
            }
        }
        summit.params = mixture.reordered(&summit.params, order);
        let solution = mixture.revisit(summit, fit.control)?;
        Ok((fit.describe(spec, model, &units, solution, Record::default())?, draws))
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

/// One column per bootstrap draw: see [`super::Mixture::refit`].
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
        let n_sizes = spec.n_classes * (1 + self.data.groups.map_or(0, |groups| groups.count));
        let width = self.params.len() + n_sizes + 1;
        self.each(spec, model, width, &|_, refit| Ok(refit))
    }
}

/// From a draw's unit weights and its refit to its statistics.
type Statistics<'a> = dyn Fn(&[f64], Vec<f64>) -> Result<Vec<f64>> + Sync + 'a;

impl Resample<'_> {
    /// One column of `width` statistics per draw.
    pub(super) fn each<M: Model>(
        self,
        spec: &Spec,
        model: &M,
        width: usize,
        statistics: &Statistics,
    ) -> Result<Matrix> {
        let Self { data, design, params, draws, control } = self;
        let units = Units::collapsed(model, spec.n_classes, data, &design);
        let (mixture, resampler) = (units.mixture(), Resampler::new(design, data.n_units()));
        let (original, patterns) = (mixture.posterior(params)?, units.patterns.as_ref());
        let usual = mixture.sight(mixture.weights, params);
        bootstrap::replicate(spec.starts.seed, draws, width, control, |stream| {
            let weights = resampler.weights(stream);
            let totals = patterns.map(|patterns| patterns.totals(&weights));
            let collapsed = totals.as_ref().unwrap_or(&weights);
            bootstrap::check_informed(usual.as_ref(), || mixture.sight(collapsed, params))?;
            statistics(&weights, mixture.refit(collapsed, params, &original, spec.starts.max_iter, control)?)
        })
    }
}

/// What follows from each unit's influence on the statistics whose derivatives in `params` are the columns
/// of `slopes`. `summary` gets the scores, and the directions that turn them into influence values.
pub struct Influence<'a, T> {
    pub fit: Fit<'a>,
    pub params: &'a [f64],
    pub slopes: &'a Matrix,
    pub summary: fn(&dyn Scores, &Design, &Matrix) -> T,
}

impl<T> Job for Influence<'_, T> {
    type Output = Result<Option<T>>;

    fn run<M: Model>(self, spec: &Spec, model: &M) -> Self::Output {
        let Self { fit: Fit { data, design, control }, params, slopes, summary } = self;
        let units = Units::new(model, spec.n_classes, data, &design);
        let (mixture, plain) = (units.mixture(), Chart::around(params, &[]));
        let (scores, inverse) =
            (Point::new(&mixture, &plain, params)?, mixture.inverse_information(params, control)?);
        Ok(inverse.map(|inverse| summary(&scores, &design, &inverse.dot(slopes))))
    }
}
