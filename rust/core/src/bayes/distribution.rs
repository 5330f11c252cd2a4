//! The prior of one value, on the interval where that value may lie.

use rand::RngExt;
use rand::distr::Open01;
use serde::Deserialize;
use statrs::distribution::{self as known, Continuous, ContinuousCDF};

use crate::error::{Error, Result};
use crate::numeric::random::Stream;

/// In JSON, `{"normal": [0, 1]}`.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Distribution {
    /// Mean and standard deviation.
    Normal(f64, f64),
    /// Degrees of freedom, location and scale.
    StudentT(f64, f64, f64),
    /// Mean and standard deviation of the logarithm.
    Lognormal(f64, f64),
    /// Shape and rate.
    Gamma(f64, f64),
    /// Shape and scale.
    InvGamma(f64, f64),
    Beta(f64, f64),
    Uniform(f64, f64),
    /// The LKJ distribution of a single correlation.
    Correlation(f64),
    /// For a value whose density is a part of a joint prior.
    Flat,
}

/// Evaluates `$body` with `$law` as the distribution's counterpart in statrs.
macro_rules! with_law {
    ($distribution:expr, $law:ident => $body:expr) => {
        match $distribution {
            Distribution::Normal(a, b) => known::Normal::new(a, b).ok().map(|$law| $body),
            Distribution::StudentT(df, a, b) => known::StudentsT::new(a, b, df).ok().map(|$law| $body),
            Distribution::Lognormal(a, b) => known::LogNormal::new(a, b).ok().map(|$law| $body),
            Distribution::Gamma(a, b) => known::Gamma::new(a, b).ok().map(|$law| $body),
            Distribution::InvGamma(a, b) => known::InverseGamma::new(a, b).ok().map(|$law| $body),
            Distribution::Beta(a, b) => known::Beta::new(a, b).ok().map(|$law| $body),
            Distribution::Uniform(a, b) => known::Uniform::new(a, b).ok().map(|$law| $body),
            Distribution::Correlation(_) | Distribution::Flat => None,
        }
    };
}

impl Distribution {
    /// The log density up to a constant, and its derivative.
    fn kernel(self, x: f64) -> (f64, f64) {
        match self {
            Self::Normal(mean, sd) => (-0.5 * ((x - mean) / sd).powi(2), (mean - x) / (sd * sd)),
            Self::StudentT(df, location, scale) => {
                let z = (x - location) / scale;
                (-0.5 * (df + 1.0) * (z * z / df).ln_1p(), -(df + 1.0) * z / (scale * (df + z * z)))
            }
            Self::Lognormal(mean, sd) => {
                let (log, slope) = Self::Normal(mean, sd).kernel(x.ln());
                (log - x.ln(), (slope - 1.0) / x)
            }
            Self::Gamma(shape, rate) => ((shape - 1.0) * x.ln() - rate * x, (shape - 1.0) / x - rate),
            Self::InvGamma(shape, scale) => {
                (-(shape + 1.0) * x.ln() - scale / x, (scale / x - shape - 1.0) / x)
            }
            Self::Beta(a, b) => {
                ((a - 1.0) * x.ln() + (b - 1.0) * (-x).ln_1p(), (a - 1.0) / x - (b - 1.0) / (1.0 - x))
            }
            Self::Correlation(eta) => ((eta - 1.0) * (-x * x).ln_1p(), 2.0 * (1.0 - eta) * x / (1.0 - x * x)),
            Self::Uniform(..) | Self::Flat => (0.0, 0.0),
        }
    }

    fn constant(self) -> f64 {
        match self {
            Self::Gamma(shape, rate) | Self::InvGamma(shape, rate) => shape * rate.ln() - libm::lgamma(shape),
            Self::Beta(a, b) => libm::lgamma(a + b) - libm::lgamma(a) - libm::lgamma(b),
            Self::Normal(at, _) | Self::StudentT(_, at, _) | Self::Uniform(at, _) => self.constant_from(at),
            Self::Lognormal(mean, _) => self.constant_from(mean.exp()),
            Self::Correlation(eta) => Self::Beta(eta, eta).constant() - (2.0 * eta - 1.0) * 2.0_f64.ln(),
            Self::Flat => 0.0,
        }
    }

    fn constant_from(self, at: f64) -> f64 {
        with_law!(self, law => law.ln_pdf(at)).unwrap_or(f64::NAN) - self.kernel(at).0
    }

    fn cdf(self, x: f64) -> f64 {
        if let Self::Correlation(eta) = self {
            return Self::Beta(eta, eta).cdf(0.5 * (x + 1.0));
        }
        if x.is_infinite() {
            f64::from(x > 0.0)
        } else {
            with_law!(self, law => law.cdf(x)).unwrap_or(f64::NAN)
        }
    }
}

/// `distribution` is that of `value^power`, cut to where the value lies between its bounds.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Scalar {
    pub distribution: Distribution,
    /// Other than 1 only for a positive value.
    pub power: f64,
    /// They lie within the distribution's own support.
    pub lower: Option<f64>,
    pub upper: Option<f64>,
    #[serde(skip)]
    constant: f64,
}

impl Scalar {
    #[cfg(test)]
    pub fn new(distribution: Distribution, power: f64, lower: Option<f64>, upper: Option<f64>) -> Self {
        Self { distribution, power, lower, upper, constant: 0.0 }
    }

    pub fn normalize(&mut self) -> Result<()> {
        if self.distribution != Distribution::Flat {
            let [low, high] = self.shares();
            self.constant = self.distribution.constant() - (high - low).abs().ln();
        }
        let empty =
            || Error::Model("a prior gives no probability to the values that its parameter may have.".into());
        if self.constant.is_finite() { Ok(()) } else { Err(empty()) }
    }

    /// The distribution function at both bounds.
    fn shares(&self) -> [f64; 2] {
        [self.lower.unwrap_or(f64::NEG_INFINITY), self.upper.unwrap_or(f64::INFINITY)]
            .map(|bound| self.distribution.cdf(bound.powf(self.power)))
    }

    /// The log density of the value, and its derivative.
    pub fn log_density(&self, value: f64) -> (f64, f64) {
        if self.power == 1.0 {
            let (log, slope) = self.distribution.kernel(value);
            return (self.constant + log, slope);
        }
        let raised = value.powf(self.power);
        let ((log, slope), stretch) = (self.distribution.kernel(raised), self.power * raised / value);
        (self.constant + log + stretch.abs().ln(), slope * stretch + (self.power - 1.0) / value)
    }

    /// A variance whose root has a smooth density at 0 is the square of its coordinate, in this unit, and
    /// both signs are sampled. Its logarithm would have a long tail on one side and a wall on the other.
    pub fn fold(&self) -> Option<f64> {
        let is_root = (self.power, self.lower, self.upper) == (0.5, Some(0.0), None);
        match self.distribution {
            Distribution::Normal(0.0, scale) | Distribution::StudentT(_, 0.0, scale) if is_root => {
                Some(scale)
            }
            _ => None,
        }
    }

    /// The value at a coordinate, its derivative, and the derivative of the logarithm of that.
    pub fn value(&self, coordinate: f64) -> [f64; 3] {
        if let Some(unit) = self.fold() {
            return [(unit * coordinate).powi(2), 2.0 * unit * unit * coordinate, coordinate.recip()];
        }
        match (self.lower, self.upper) {
            (None, None) => [coordinate, 1.0, 0.0],
            (Some(lower), None) => [lower + coordinate.exp(), coordinate.exp(), 1.0],
            (None, Some(upper)) => [upper - (-coordinate).exp(), (-coordinate).exp(), -1.0],
            (Some(lower), Some(upper)) => {
                let [share, rest] = [-coordinate, coordinate].map(|logit| 1.0 / (1.0 + logit.exp()));
                [lower + (upper - lower) * share, (upper - lower) * share * rest, rest - share]
            }
        }
    }

    /// The inverse of [`Self::value`]; not finite outside the bounds.
    pub fn coordinate(&self, value: f64) -> f64 {
        if let Some(unit) = self.fold() {
            return value.sqrt() / unit;
        }
        match (self.lower, self.upper) {
            (None, None) => value,
            (lower, upper) => {
                lower.map_or(0.0, |lower| (value - lower).ln())
                    - upper.map_or(0.0, |upper| (upper - value).ln())
            }
        }
    }

    /// `value`, moved if it is outside the bounds or all but on one.
    pub fn inside(&self, value: f64) -> f64 {
        let is_flat = self.distribution == Distribution::Flat;
        let [least, most] =
            if is_flat { [1e-6, f64::INFINITY] } else { [0.002, 0.998].map(|p| self.quantile(p)) };
        let (least, most) = (least.min(most), least.max(most));
        // An estimate far in an open tail stays: the likelihood put it there.
        let value = if self.lower.is_some_and(|lower| value - lower < 1e-3 * (least - lower)) {
            least
        } else {
            value
        };
        if self.upper.is_some_and(|upper| upper - value < 1e-3 * (upper - most)) { most } else { value }
    }

    /// About the curvature of the log density in the coordinate.
    pub fn precision(&self, coordinate: f64) -> f64 {
        if self.fold().is_some() {
            return 1.0 + coordinate.powi(-2);
        }
        let [value, slope, bend] = self.value(coordinate);
        let stretch = self.power * value.powf(self.power - 1.0) * slope;
        let own = match self.distribution {
            Distribution::Normal(_, scale) | Distribution::StudentT(_, _, scale) => (stretch / scale).powi(2),
            Distribution::Lognormal(_, sd) => (self.power / sd).powi(2),
            Distribution::Gamma(shape, _) | Distribution::InvGamma(shape, _) => shape * self.power.powi(2),
            Distribution::Correlation(eta) => 0.5 * eta,
            Distribution::Beta(a, b) => a * b / (a + b),
            Distribution::Uniform(..) | Distribution::Flat => 0.0,
        };
        // A bound adds the curvature of the map, which matters only near it.
        own + if self.lower.is_some() && self.upper.is_some() { 0.5 * (1.0 - bend * bend) } else { 0.0 }
            + if self.lower.is_some() || self.upper.is_some() { 0.1 } else { 0.0 }
    }

    /// By bisection in the coordinate, so that it is exact near a bound and in any units.
    pub fn quantile(&self, probability: f64) -> f64 {
        let [low, high] = self.shares();
        let wanted = low + probability * (high - low);
        let is_below = |coordinate: f64| {
            (self.distribution.cdf(self.value(coordinate)[0].powf(self.power)) < wanted) == (high > low)
        };
        let reach = if self.lower.is_some() || self.upper.is_some() { 700.0_f64 } else { 1e300 }.asinh();
        let mut span = [if self.fold().is_some() { 0.0 } else { -reach }, reach];
        for _ in 0..64 {
            let middle = 0.5 * (span[0] + span[1]);
            span[usize::from(!is_below(middle.sinh()))] = middle;
        }
        self.value(span[0].sinh())[0]
    }

    pub fn draw(&self, stream: &mut Stream) -> f64 {
        match (self.distribution, self.lower, self.upper) {
            (Distribution::Normal(mean, sd), None, None) => {
                mean + sd * stream.sample::<f64, _>(rand_distr::StandardNormal)
            }
            (Distribution::Flat, ..) => 1.0,
            _ => self.quantile(stream.sample(Open01)),
        }
    }
}
