//! The latent class model: a mixture of categorical items, from the rows of data to the results.

use std::ops::Range;

use serde::Deserialize;

use super::chart::ZERO;
use super::{Membership, Mixture, Uncertainty, Variance};
use crate::control::Control;
use crate::error::{Feasible, Result};
use crate::estimate::multistart::{self, Multistart, Record, Starts};
use crate::family::{Categorical, MISSING, Patterns};
use crate::inference::Design;
use crate::inference::bootstrap::{self, Resampler};
use crate::numeric::{Columns, Matrix, random};

/// In a table with more cells, only the estimate itself is checked for identification.
const MOST_CELLS: usize = 2048;

#[derive(Debug, Clone, Deserialize)]
pub struct Spec {
    pub n_classes: usize,
    /// The number of levels of each item.
    pub levels: Vec<usize>,
    /// The items in the order in which starts are drawn.
    pub order: Vec<usize>,
    pub starts: Starts,
    pub variance: Variance,
}

/// One row per respondent.
#[derive(Debug, Clone, Copy)]
pub struct Data<'a> {
    pub codes: Columns<'a, u8>,
    /// As `Membership` takes them. There may be none.
    pub covariates: Columns<'a>,
}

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

/// The rows as units of a mixture.
struct Units<'a> {
    membership: Membership<'a>,
    component: Categorical,
    weights: Vec<f64>,
    patterns: Option<Patterns>,
}

impl<'a> Units<'a> {
    /// With `collapse`, equal rows become one unit unless there are covariates.
    fn new(spec: &Spec, data: Data<'a>, design: &Design, collapse: bool) -> Self {
        let weights = design.weights().unwrap_or_else(|| vec![1.0; data.codes.rows()]);
        let patterns =
            (collapse && data.covariates.cols() == 0).then(|| Patterns::new(data.codes, &spec.levels));
        let component = |rows: &[usize]| Categorical::new(data.codes, &spec.levels, rows, spec.n_classes);
        let (component, weights) = match &patterns {
            Some(patterns) => (component(&patterns.first_row), patterns.totals(&weights)),
            None => (component(&Vec::from_iter(0..weights.len())), weights),
        };
        let membership = Membership { covariates: data.covariates, n_classes: spec.n_classes };
        Self { membership, component, weights, patterns }
    }

    fn mixture(&self) -> Mixture<'_, Categorical> {
        Mixture::new(self.membership, &self.component, &self.weights)
    }
}

pub fn fit(spec: &Spec, data: Data<'_>, design: &Design, control: &Control) -> Result<Fitted> {
    let mut units = Units::new(spec, data, design, true);
    units.component = units.component.starting_from(&units.weights, &spec.order);
    let mixture = units.mixture();
    let (solution, record) = multistart::search(&mixture, spec.starts, control)?;
    let summit = solution.summit.clone();
    let (entropy, logliks) = mixture.classification(&summit.params)?;
    let is_complex = design.sampling.is_some() || design.cluster.is_some() || design.strata.is_some();
    let mut uncertainty = None;
    if summit.converged {
        let rows = is_complex.then(|| Units::new(spec, data, design, false));
        let rows = rows.as_ref().map(Units::mixture);
        uncertainty =
            mixture.uncertainty(solution, spec.variance, rows.as_ref().map(|rows| (rows, design)))?;
    }
    if let Some(uncertainty) = uncertainty.as_mut().filter(|_| units.membership.is_constant()) {
        let (deficiency, unidentified) = structural_deficiency(spec)?;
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

/// What no data could identify: the rank that the full table lacks at a random point (Goodman, 1974).
/// An estimate on the boundary can hide it.
fn structural_deficiency(spec: &Spec) -> Feasible<(usize, Vec<usize>)> {
    let cells = spec.levels.iter().fold(1usize, |cells, &count| cells.saturating_mul(count));
    if cells > MOST_CELLS {
        return Ok((0, Vec::new()));
    }
    let (mut codes, mut place) = (Vec::new(), 1);
    for &count in &spec.levels {
        codes.extend((0..cells).map(|cell| (cell / place % count) as u8));
        place *= count;
    }
    let data = Data {
        codes: Columns::new(&codes, cells, spec.levels.len()),
        covariates: Columns::new(&[], cells, 0),
    };
    let table = Units::new(spec, data, &Design::default(), false);
    let (mixture, mut found) = (table.mixture(), (usize::MAX, Vec::new()));
    // One point may be nearly singular by chance.
    for attempt in 0..3 {
        if found.0 > 0 {
            found = found.min(mixture.deficiency_at(&mixture.start(&mut random::stream(0, attempt)))?);
        }
    }
    Ok(found)
}

/// `χ² = Σ o²/e − n` and `G² = 2 Σ o ln(o/e)`: empty cells need no term.
fn table_fit(counts: &[f64], logliks: &[f64]) -> (f64, f64) {
    let total: f64 = counts.iter().sum();
    let terms = || counts.iter().zip(logliks).map(|(count, loglik)| (count, (count / total).ln() - loglik));
    let pearson: f64 = terms().map(|(count, ratio)| count * ratio.exp_m1()).sum();
    (pearson.max(0.0), terms().map(|(count, ratio)| 2.0 * count * ratio).sum::<f64>().max(0.0))
}

/// Each row's class probabilities and, given the covariance of `params`, their standard errors.
pub fn predict(
    spec: &Spec,
    data: Data<'_>,
    params: &[f64],
    covariance: Option<&Matrix>,
    control: &Control,
) -> Result<(Matrix, Option<Matrix>)> {
    let units = Units::new(spec, data, &Design::default(), false);
    let mixture = units.mixture();
    let errors = covariance.map(|covariance| mixture.posterior_errors(params, covariance, control));
    Ok((mixture.posterior(params)?, errors.transpose()?))
}

/// One column per draw: the parameters, then the class sizes.
pub fn resample(
    spec: &Spec,
    data: Data<'_>,
    design: &Design,
    params: &[f64],
    draws: Range<usize>,
    control: &Control,
) -> Result<Matrix> {
    let units = Units::new(spec, data, design, true);
    let (mixture, resampler) = (units.mixture(), Resampler::new(*design, data.codes.rows()));
    let original = mixture.posterior(params)?;
    bootstrap::replicate(spec.starts.seed, draws, params.len() + spec.n_classes, control, |stream| {
        let weights = resampler.weights(stream);
        let weights = units.patterns.as_ref().map(|patterns| patterns.totals(&weights)).unwrap_or(weights);
        mixture.refit(&weights, params, &original, spec.starts.max_iter, control)
    })
}

/// The value in `Fitted::params` of a probability that is held at 0.
pub const HELD: f64 = ZERO;
