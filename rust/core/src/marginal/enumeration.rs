//! Tests of `K − 1` classes against `K`, whose likelihood ratio is not χ².

use super::first_step::Estimated;
use super::{Data, Job, Model, Outcomes, Spec, Units};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::estimate::multistart::Starts;
use crate::inference::{Design, bootstrap, vuong};
use crate::numeric::Matrix;
use crate::numeric::chisq_sum::chisq_sum_sf;
use crate::numeric::random::Stream;
use rand::RngExt;

/// Starts are added to a draw this many at a time.
const BATCH: usize = 10;
/// More starts do not lift a ratio `r` past `r · (1 + REACH.0) + REACH.1`.
const REACH: (f64, f64) = (0.5, 10.0);

/// Two fits to the same units.
#[derive(Debug, Clone)]
pub struct Pair {
    pub smaller: Estimated,
    pub larger: Estimated,
    /// Twice the difference of their log-likelihoods.
    pub ratio: f64,
    /// The most starts of the larger model in one draw.
    pub n_starts: usize,
}

impl Pair {
    /// The Vuong–Lo–Mendell–Rubin p-value, and the weights of its reference distribution: in
    /// Mplus's version, and then in Vuong's.
    pub fn vuong(&self, data: Data<'_>, design: &Design, control: &Control) -> Result<Vec<(f64, Vec<f64>)>> {
        let weights = self.larger.with(data, design, control, &|larger| {
            self.smaller.with(data, design, control, &|smaller| Ok(vuong::weights(larger, smaller, design)?))
        })?;
        Ok(weights.map(|weights| (chisq_sum_sf(&weights, self.ratio), weights)).into())
    }

    /// The ratios of data drawn from the smaller fit (McLachlan, 1987); NaN where a fit failed.
    /// The units have no weights. Each draw keeps their covariates and their gaps.
    pub fn bootstrap(&self, data: Data<'_>, n_draws: usize, control: &Control) -> Result<Vec<f64>> {
        let (Estimated { spec, params }, inner) = (&self.smaller, control.inner());
        let draw = |stream: &mut Stream| {
            let outcomes = spec.run(Draw { data, params, stream });
            Ok(vec![self.ratio_of(outcomes.within(data), stream, &inner)?])
        };
        bootstrap::replicate(spec.starts.seed, 0..n_draws, 1, control, draw).map(Matrix::into_vec)
    }

    /// A p-value needs only the side of the observed ratio on which a draw lies. Too short a search
    /// of the larger model would put it below, and so reject too often. That search therefore goes
    /// on until the draw is above, is far below, or has had all its starts.
    fn ratio_of(&self, data: Data<'_>, stream: &mut Stream, control: &Control) -> Result<f64> {
        let mut search = |spec: &Spec, n_starts: usize| {
            let starts = Starts { n_starts: Some(n_starts), seed: stream.random(), ..spec.starts };
            or_lowest(spec.run(Search { data, starts, from: None, control }))
        };
        let Estimated { spec, params } = &self.smaller;
        let mut smaller =
            or_lowest(spec.run(Search { data, starts: spec.starts, from: Some(params), control }))?;
        let (mut larger, mut is_searched) = (f64::NEG_INFINITY, false);
        for batch in crate::parallel::blocks(0..self.n_starts, BATCH) {
            larger = larger.max(search(&self.larger.spec, batch.len())?);
            // The smaller model rarely has a better maximum than that near the truth.
            if !is_searched && (2.0 * (larger - smaller) >= self.ratio || smaller.is_infinite()) {
                (smaller, is_searched) = (smaller.max(search(spec, BATCH)?), true);
            }
            let ratio = 2.0 * (larger - smaller);
            if ratio >= self.ratio || larger.is_finite() && ratio * (1.0 + REACH.0) + REACH.1 < self.ratio {
                break;
            }
        }
        Ok(if (larger - smaller).is_finite() { (2.0 * (larger - smaller)).max(0.0) } else { f64::NAN })
    }
}

/// A search in which every start degenerates finds nothing.
fn or_lowest(loglik: Result<f64>) -> Result<f64> {
    match loglik {
        Err(Error::Model(_) | Error::Data(_)) => Ok(f64::NEG_INFINITY),
        loglik => loglik,
    }
}

/// New outcomes for `data`, from a mixture at `params`.
pub struct Draw<'a> {
    pub data: Data<'a>,
    pub params: &'a [f64],
    pub stream: &'a mut Stream,
}

impl Job for Draw<'_> {
    type Output = Outcomes;

    fn run<M: Model>(self, spec: &Spec, model: &M) -> Outcomes {
        let membership = super::Membership::of(self.data, spec.n_classes);
        membership.simulate(model, self.data, self.params, self.stream)
    }
}

/// The highest log-likelihood from random starts, or from the one start `from`.
struct Search<'a> {
    data: Data<'a>,
    starts: Starts,
    from: Option<&'a [f64]>,
    control: &'a Control,
}

impl Job for Search<'_> {
    type Output = Result<f64>;

    fn run<M: Model>(self, spec: &Spec, model: &M) -> Result<f64> {
        let Self { data, starts, from, control } = self;
        let units = Units::collapsed(model, spec.n_classes, data, &Design::default());
        let mixture = units.mixture();
        Ok(match from {
            Some(params) => mixture
                .climb_from(params, starts.max_iter, control)?
                .map_or(f64::NEG_INFINITY, |summit| summit.loglik),
            None => model.search(data, &units, starts, control)?.0.summit.loglik,
        })
    }
}
