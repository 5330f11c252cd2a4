//! Every outcome distribution behind one run-time interface, evaluated on blocks of rows.
//!
//! A log density has up to three arguments, and [`Derivatives::of`] takes their powers in this order:
//!
//! | Family | 0 | 1 | 2 |
//! |---|---|---|---|
//! | ordinal | predictor `η` | the threshold below the answer | the one above it |
//! | any other | predictor `η` | log dispersion `s` | predictor of the zeros `ζ` |
//!
//! ```text
//! let mut terms = Derivatives::default();                    // keep it: it is 10 kB
//! let rows = Rows { values, predictor, dispersion: &[s], ..Rows::default() };
//! response.evaluate(&rows, Order::Second, &mut terms);       // at most BLOCK rows
//! terms.of(0, 0, 0)[i] + response.constant(values[i], 1.0)   // ℓ
//! terms.of(1, 0, 0)[i], terms.of(1, 1, 0)[i]                 // ∂ℓ/∂η, ∂²ℓ/∂η∂s
//! ```
//!
//! A nominal outcome has a predictor for each level but the first, and so has its own [`Shares`].
//! Means, quantiles and draws are methods of [`Response`] at a [`Point`].
//! Each distribution is a [`Law`], in a file of its own one level up.

mod censoring;
mod derivatives;
mod jet;
mod law;
mod link;
mod shares;
mod summaries;
#[cfg(test)]
mod tests;
mod zeros;

use serde::Deserialize;

pub(super) use derivatives::slot;
pub use derivatives::{Derivatives, Order};
pub(super) use jet::Jet;
pub(super) use law::{At, Law, beta_cdf, decay};
pub use link::Link;
pub use shares::Shares;
pub use summaries::Point;

use crate::numeric::simd::{BLOCK, Lane};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Distribution {
    Gaussian,
    Binomial,
    Ordinal,
    /// Codes from 0. Use [`Shares`]: here it has only the two levels of one predictor.
    Nominal,
    Poisson,
    NegativeBinomial,
    Gamma,
    Lognormal,
    Beta,
}

/// A constant or a call of a family's [`Law`].
macro_rules! of_law {
    ($family:expr, $($item:tt)+) => {{
        use $crate::family::{self, response::{Distribution, Law}};
        match $family {
            Distribution::Gaussian => family::Gaussian::$($item)+,
            Distribution::Binomial | Distribution::Nominal => family::Binomial::$($item)+,
            Distribution::Ordinal => family::Ordinal::$($item)+,
            Distribution::Poisson => family::Poisson::$($item)+,
            Distribution::NegativeBinomial => family::NegativeBinomial::$($item)+,
            Distribution::Gamma => family::gamma::Gamma::$($item)+,
            Distribution::Lognormal => family::lognormal::Lognormal::$($item)+,
            Distribution::Beta => family::beta::Beta::$($item)+,
        }
    }};
}
use of_law;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Zeros {
    #[default]
    Plain,
    /// `ζ` is the logit of a structural zero: for counts, or at the left limit of a censored outcome.
    Inflated,
    /// `ζ` is the logit of a **positive** outcome. Counts are then truncated at 0; with a gamma,
    /// lognormal or beta distribution this is the two-part model.
    Hurdle,
}

/// In JSON, `{"family": "poisson", "link": "log", "zeros": "hurdle"}`; only the family is needed.
#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Response {
    pub family: Distribution,
    /// By default identity, logit or log, by the range of the mean.
    pub link: Option<Link>,
    #[serde(default)]
    pub zeros: Zeros,
    /// A Gaussian or lognormal outcome at or below this limit is censored there.
    pub left: Option<f64>,
    /// Likewise at or above.
    pub right: Option<f64>,
}

/// At most [`BLOCK`] rows. A slice of one value serves all rows, and what the family lacks stays empty.
#[derive(Debug, Clone, Copy, Default)]
pub struct Rows<'a> {
    /// None may be missing.
    pub values: &'a [f64],
    /// Empty for single trials.
    pub trials: &'a [f64],
    pub predictor: &'a [f64],
    pub dispersion: &'a [f64],
    pub zero: &'a [f64],
    /// Increasing, and shared by the rows: one fewer than the levels.
    pub thresholds: &'a [f64],
}

/// `values`, with the first repeated to the end; `otherwise` if there are none.
#[inline(always)]
pub(super) fn spread(values: &[f64], otherwise: f64) -> Lane {
    let mut lane = crate::numeric::simd::Vector([values.first().copied().unwrap_or(otherwise); BLOCK]);
    lane[..values.len()].copy_from_slice(values);
    lane
}

impl Distribution {
    pub fn has_dispersion(self) -> bool {
        of_law!(self, HAS_DISPERSION)
    }

    pub fn is_discrete(self) -> bool {
        of_law!(self, IS_DISCRETE)
    }

    /// The link in which the density is written, which is also the default.
    pub fn natural_link(self) -> Link {
        of_law!(self, LINK)
    }
}

impl From<Distribution> for Response {
    fn from(family: Distribution) -> Self {
        Self { family, link: None, zeros: Zeros::Plain, left: None, right: None }
    }
}

impl Response {
    pub fn link(&self) -> Link {
        self.link.unwrap_or(self.family.natural_link())
    }

    pub fn is_censored(&self) -> bool {
        self.left.is_some() || self.right.is_some()
    }

    /// The value of an excess zero.
    pub fn floor(&self) -> f64 {
        self.left.unwrap_or(0.0)
    }

    /// The part of a log density that `evaluate` leaves out. Sum it once, when the data are prepared.
    pub fn constant(&self, value: f64, trials: f64) -> f64 {
        of_law!(self.family, omitted(value, trials))
    }

    /// A finite predictor whose mean is close to the outcome, for starting values.
    pub fn rough_predictor(&self, value: f64, trials: f64) -> f64 {
        match self.family {
            Distribution::Ordinal | Distribution::Nominal => 0.0,
            family => self.link().predictor(of_law!(family, rough_mean(value, trials))),
        }
    }

    /// The log densities of `rows`, less their `constant`, and their derivatives up to `order`.
    ///
    /// A predictor that the link does not allow, or thresholds out of order, give NaN.
    /// Entries past the number of rows mean nothing, and need not be finite.
    pub fn evaluate(&self, rows: &Rows, order: Order, terms: &mut Derivatives) {
        terms.begin(rows.values.len().max(rows.predictor.len()), order);
        if self.family == Distribution::Ordinal {
            return super::ordinal::log_densities(self.link(), rows, terms);
        }
        terms.active = [self.family.has_dispersion(), self.zeros != Zeros::Plain];
        let (values, mut natural) = (spread(rows.values, 0.0), spread(rows.predictor, 0.0));
        let slopes = self.link().convert(self.family.natural_link(), &mut natural[..terms.n_rows]);
        match self.zeros {
            Zeros::Plain | Zeros::Inflated => self.natural(&values, &natural, rows, terms),
            Zeros::Hurdle => zeros::positive_part(self, &values, &natural, rows, terms),
        }
        for (row, series) in slopes.iter().enumerate() {
            terms.set_jet(row, terms.jet(row).through(*series));
        }
        match self.zeros {
            Zeros::Plain => {}
            Zeros::Inflated => {
                zeros::inflate(&Lane::from_fn(|i| values[i] - self.floor()), &spread(rows.zero, 0.0), terms)
            }
            Zeros::Hurdle => zeros::add_hurdle(&values, &spread(rows.zero, 0.0), terms),
        }
    }

    /// The densities without excess zeros, from predictors under the natural link.
    fn natural(&self, values: &Lane, predictor: &Lane, rows: &Rows, terms: &mut Derivatives) {
        of_law!(self.family, evaluate(values, predictor, rows, terms));
        if self.is_censored() {
            self.censor(values, predictor, rows, terms);
        }
    }
}
