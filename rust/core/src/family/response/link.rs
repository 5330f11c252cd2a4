//! Links between a predictor and a mean.

use serde::Deserialize;

use super::jet::Jet;
use crate::numeric::distributions::{normal_cdf, normal_quantile};
use crate::numeric::special::{Series, log_complement, log_logistic, log_normal_cdf, reflected};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    Identity,
    Log,
    Inverse,
    Logit,
    Probit,
    Cloglog,
}

fn log(x: f64) -> Series {
    [x.ln(), 1.0 / x, -1.0 / (x * x), 2.0 / (x * x * x)]
}

fn compose(outer: fn(f64) -> Series, inner: Series) -> Series {
    let jet = Jet::of_x(inner).apply(outer).0;
    [jet[0], jet[1], jet[3], jet[6]]
}

impl Link {
    pub fn mean(self, predictor: f64) -> f64 {
        match self {
            Self::Identity => predictor,
            Self::Log => predictor.exp(),
            Self::Inverse => 1.0 / predictor,
            Self::Logit => 1.0 / (1.0 + (-predictor).exp()),
            Self::Probit => normal_cdf(predictor),
            Self::Cloglog => -(-predictor.exp()).exp_m1(),
        }
    }

    pub fn predictor(self, mean: f64) -> f64 {
        match self {
            Self::Identity => mean,
            Self::Log => mean.ln(),
            Self::Inverse => 1.0 / mean,
            Self::Logit => (mean / (1.0 - mean)).ln(),
            Self::Probit => normal_quantile(mean),
            Self::Cloglog => (-(-mean).ln_1p()).ln(),
        }
    }

    /// `∂μ/∂η`.
    pub fn slope(self, predictor: f64) -> f64 {
        if self == Self::Identity { 1.0 } else { self.mean(predictor) * self.log_mean(predictor)[1] }
    }

    /// Whether the predictor changes its scale with the units of the outcome.
    pub fn has_units(self) -> bool {
        matches!(self, Self::Identity | Self::Inverse)
    }

    /// `ln μ`, with its derivatives in the predictor.
    pub fn log_mean(self, predictor: f64) -> Series {
        match self {
            Self::Identity => log(predictor),
            Self::Log => [predictor, 1.0, 0.0, 0.0],
            Self::Inverse => log(predictor).map(|term| -term),
            Self::Logit => log_logistic(predictor),
            Self::Probit => log_normal_cdf(predictor),
            Self::Cloglog if predictor < -40.0 => [predictor, 1.0, 0.0, 0.0],
            Self::Cloglog => compose(log_complement, self.log_rest(predictor)),
        }
    }

    /// `ln(1 − μ)`.
    pub fn log_rest(self, predictor: f64) -> Series {
        match self {
            Self::Logit | Self::Probit => reflected(self.log_mean(-predictor)),
            Self::Cloglog => [-predictor.min(200.0).exp(); 4],
            _ => compose(log_complement, self.log_mean(predictor)),
        }
    }

    /// Turns predictors into those of the link `natural` with the same mean. Returns the series of
    /// each, or none if the links are the same.
    pub(super) fn convert(self, natural: Self, predictors: &mut [f64]) -> Vec<Series> {
        if self == natural {
            return Vec::new();
        }
        let converted = |predictor: &mut f64| {
            let series = match natural {
                Self::Identity => compose(|x| [x.exp(); 4], self.log_mean(*predictor)),
                Self::Log => self.log_mean(*predictor),
                _ => {
                    let (mean, rest) = (self.log_mean(*predictor), self.log_rest(*predictor));
                    std::array::from_fn(|k| mean[k] - rest[k])
                }
            };
            *predictor = series[0];
            series
        };
        predictors.iter_mut().map(converted).collect()
    }
}
