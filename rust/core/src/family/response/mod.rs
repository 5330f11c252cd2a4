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

mod derivatives;
mod jet;
mod kernels;
mod link;
mod shares;
mod summaries;
#[cfg(test)]
mod tests;
mod zeros;

use serde::Deserialize;

pub use derivatives::{Derivatives, Order};
pub use link::Link;
pub use shares::Shares;
pub use summaries::Point;

use super::{Binomial, Family, Outcome, Poisson};
use crate::numeric::simd::{BLOCK, Lane};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Distribution {
    /// `s = ln σ`.
    Gaussian,
    Binomial,
    /// Codes from 0, with `P(y ≤ k) = F(τₖ − η)`.
    Ordinal,
    /// Codes from 0. Use [`Shares`]: here it has only the two levels of one predictor.
    Nominal,
    Poisson,
    /// The variance is `μ + eˢμ²`.
    NegativeBinomial,
    /// The variance is `eˢμ²`.
    Gamma,
    /// `ln y ~ N(η, σ²)` with `s = ln σ`. Its link is `log`.
    Lognormal,
    /// The precision is `e⁻ˢ`.
    Beta,
}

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
fn spread(values: &[f64], otherwise: f64) -> Lane {
    let mut lane = crate::numeric::simd::Vector([values.first().copied().unwrap_or(otherwise); BLOCK]);
    lane[..values.len()].copy_from_slice(values);
    lane
}

impl Distribution {
    pub fn has_dispersion(self) -> bool {
        !matches!(self, Self::Binomial | Self::Ordinal | Self::Nominal | Self::Poisson)
    }

    pub fn is_discrete(self) -> bool {
        !self.has_dispersion() || self == Self::NegativeBinomial
    }

    /// The link in which the density is written, which is also the default.
    pub fn natural_link(self) -> Link {
        match self {
            Self::Gaussian => Link::Identity,
            Self::Binomial | Self::Ordinal | Self::Nominal | Self::Beta => Link::Logit,
            Self::Poisson | Self::NegativeBinomial | Self::Gamma | Self::Lognormal => Link::Log,
        }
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
        match self.family {
            Distribution::Binomial if trials > 1.0 => Binomial::constant(Outcome { value, trials }),
            Distribution::Poisson | Distribution::NegativeBinomial if value > 1.0 => {
                Poisson::constant(value.into())
            }
            _ => 0.0,
        }
    }

    /// A finite predictor whose mean is close to the outcome, for starting values.
    pub fn rough_predictor(&self, value: f64, trials: f64) -> f64 {
        self.link().predictor(match self.family {
            Distribution::Ordinal | Distribution::Nominal => return 0.0,
            Distribution::Binomial => (value + 0.5) / (trials + 1.0),
            Distribution::Poisson | Distribution::NegativeBinomial => value + 0.5,
            _ => value,
        })
    }

    /// The log densities of `rows`, less their `constant`, and their derivatives up to `order`.
    ///
    /// A predictor that the link does not allow, or thresholds out of order, give NaN.
    /// Entries past the number of rows mean nothing, and need not be finite.
    pub fn evaluate(&self, rows: &Rows, order: Order, terms: &mut Derivatives) {
        terms.begin(rows.values.len().max(rows.predictor.len()), order);
        if self.family == Distribution::Ordinal {
            return kernels::ordinal(self.link(), rows, terms);
        }
        terms.active = [self.family.has_dispersion(), self.zeros != Zeros::Plain];
        let (values, mut natural) = (spread(rows.values, 0.0), spread(rows.predictor, 0.0));
        let slopes = self.link().convert(self.family.natural_link(), &mut natural[..terms.n_rows]);
        match self.zeros {
            Zeros::Plain | Zeros::Inflated => kernels::natural(self, &values, &natural, rows, terms),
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
}
