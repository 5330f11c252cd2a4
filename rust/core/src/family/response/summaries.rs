//! Moments, probabilities, quantiles and draws of one row's outcome, zeros and censoring included.

use rand::RngExt;
use rand_distr::StandardNormal;
use statrs::function::beta::checked_beta_reg;
use statrs::function::gamma::{checked_gamma_lr, checked_gamma_ur};

use super::{Distribution, Link, Response, Zeros};
use crate::family::poisson::draw_count;
use crate::numeric::distributions::{normal_cdf, normal_pdf, normal_quantile};
use crate::numeric::random::Stream;

/// The arguments of one row. What the family lacks is ignored.
#[derive(Debug, Clone, Copy)]
pub struct Point<'a> {
    pub predictor: f64,
    pub dispersion: f64,
    pub zero: f64,
    pub trials: f64,
    pub thresholds: &'a [f64],
}

impl Default for Point<'_> {
    fn default() -> Self {
        Self { predictor: 0.0, dispersion: 0.0, zero: 0.0, trials: 1.0, thresholds: &[] }
    }
}

impl Response {
    /// `E y`: of the successes in all trials, of an ordinal code, of a censored outcome as recorded.
    pub fn mean(&self, at: &Point) -> f64 {
        let kept = self.kept(at);
        kept * self.plain_moments(at)[0] + (1.0 - kept) * self.floor()
    }

    pub fn variance(&self, at: &Point) -> f64 {
        let (kept, [mean, variance]) = (self.kept(at), self.plain_moments(at));
        kept * (variance + (1.0 - kept) * (mean - self.floor()).powi(2))
    }

    /// `P(y ≤ value)`.
    pub fn cdf(&self, at: &Point, value: f64) -> f64 {
        if self.left.is_some_and(|limit| value < limit)
            || (self.zeros != Zeros::Plain && value < self.floor())
        {
            return 0.0;
        }
        if self.right.is_some_and(|limit| value >= limit) {
            return 1.0;
        }
        let kept = self.kept(at);
        (1.0 - kept) + kept * self.plain_cdf(at, value)
    }

    /// The least value whose `cdf` reaches `probability`, which is strictly between 0 and 1.
    pub fn quantile(&self, at: &Point, probability: f64) -> f64 {
        if self.zeros != Zeros::Plain && self.cdf(at, self.floor()) >= probability {
            return self.floor();
        }
        let kept = self.kept(at);
        self.recorded(self.plain_quantile(at, (probability - (1.0 - kept)) / kept))
    }

    pub fn draw(&self, at: &Point, stream: &mut Stream) -> f64 {
        let (zero, share) = (Link::Logit.mean(at.zero), |stream: &mut Stream| stream.random::<f64>());
        match self.zeros {
            Zeros::Inflated if share(stream) < zero => self.floor(),
            Zeros::Hurdle if share(stream) >= zero => 0.0,
            Zeros::Hurdle if self.family.is_discrete() => match self.plain_draw(at, stream) {
                0.0 => {
                    let none = self.plain_cdf(at, 0.0);
                    self.plain_quantile(at, none + share(stream) * (1.0 - none)).max(1.0)
                }
                count => count,
            },
            _ => self.recorded(self.plain_draw(at, stream)),
        }
    }

    fn recorded(&self, value: f64) -> f64 {
        value.clamp(self.left.unwrap_or(f64::NEG_INFINITY), self.right.unwrap_or(f64::INFINITY))
    }

    /// The factor by which the zeros' part scales the probability of every positive value.
    fn kept(&self, at: &Point) -> f64 {
        match self.zeros {
            Zeros::Plain => 1.0,
            Zeros::Inflated => Link::Logit.mean(-at.zero),
            Zeros::Hurdle => Link::Logit.mean(at.zero) / -self.log_none(at).exp_m1(),
        }
    }

    /// `ln f(0)` without the zeros' part.
    fn log_none(&self, at: &Point) -> f64 {
        let (mean, spread) = (self.link().mean(at.predictor), at.dispersion.exp());
        match self.family {
            Distribution::Poisson => -mean,
            Distribution::NegativeBinomial => -(spread * mean).ln_1p() / spread,
            Distribution::Binomial => at.trials * (-mean).ln_1p(),
            _ => f64::NEG_INFINITY,
        }
    }

    /// The mean and the variance without the zeros' part.
    fn plain_moments(&self, at: &Point) -> [f64; 2] {
        let (mean, spread) = (self.link().mean(at.predictor), at.dispersion.exp());
        match self.family {
            Distribution::Gaussian | Distribution::Lognormal if self.is_censored() => {
                self.censored_moments(at)
            }
            Distribution::Gaussian => [mean, spread * spread],
            Distribution::Binomial | Distribution::Nominal => {
                [at.trials * mean, at.trials * mean * (1.0 - mean)]
            }
            Distribution::Ordinal => {
                let above = (0..at.thresholds.len()).map(|k| (k as f64, 1.0 - self.plain_cdf(at, k as f64)));
                let [mean, square] = above.fold([0.0; 2], |[a, b], (k, p)| [a + p, b + (2.0 * k + 1.0) * p]);
                [mean, square - mean * mean]
            }
            Distribution::Poisson => [mean, mean],
            Distribution::NegativeBinomial => [mean, mean * (1.0 + spread * mean)],
            Distribution::Gamma => [mean, spread * mean * mean],
            Distribution::Lognormal => {
                let mean = mean * (0.5 * spread * spread).exp();
                [mean, mean * mean * (spread * spread).exp_m1()]
            }
            Distribution::Beta => [mean, mean * (1.0 - mean) * spread / (1.0 + spread)],
        }
    }

    /// The mass at each limit, and the partial moments of what lies between, about an `origin`.
    fn censored_moments(&self, at: &Point) -> [f64; 2] {
        let (centre, sd) = (self.link().mean(at.predictor), at.dispersion.exp());
        let is_log = self.family == Distribution::Lognormal;
        let score =
            |limit: f64| if is_log { (limit.ln() - at.predictor) / sd } else { (limit - centre) / sd };
        let (low, high) = (self.left.map_or(-40.0, score), self.right.map_or(40.0, score));
        let between = |shift: f64| normal_cdf(high - shift) - normal_cdf(low - shift);
        let (origin, mut moments) = if is_log {
            (0.0, [1.0, 2.0].map(|k| (k * at.predictor + 0.5 * (k * sd).powi(2)).exp() * between(k * sd)))
        } else {
            let (a, b) = (normal_pdf(low), normal_pdf(high));
            (centre, [sd * (a - b), sd * sd * (between(0.0) + low * a - high * b)])
        };
        for (limit, mass) in [(self.left, normal_cdf(low)), (self.right, normal_cdf(-high))] {
            let distance = limit.map_or(0.0, |limit| limit - origin);
            moments = [moments[0] + mass * distance, moments[1] + mass * distance * distance];
        }
        [origin + moments[0], (moments[1] - moments[0] * moments[0]).max(0.0)]
    }

    fn plain_cdf(&self, at: &Point, value: f64) -> f64 {
        let (mean, spread, count) = (self.link().mean(at.predictor), at.dispersion.exp(), value.floor());
        let beta = |a: f64, b: f64, x: f64| checked_beta_reg(a, b, x).unwrap_or(f64::NAN);
        let poisson = || checked_gamma_ur(count + 1.0, mean.max(1e-300)).unwrap_or(f64::NAN);
        match self.family {
            Distribution::Gaussian => normal_cdf((value - mean) / spread),
            _ if value < 0.0 || (value == 0.0 && !self.family.is_discrete()) => 0.0,
            Distribution::Ordinal => {
                at.thresholds.get(count as usize).map_or(1.0, |cut| self.link().mean(cut - at.predictor))
            }
            Distribution::Binomial | Distribution::Nominal if count >= at.trials => 1.0,
            Distribution::Binomial | Distribution::Nominal => {
                beta(at.trials - count, count + 1.0, 1.0 - mean)
            }
            _ if count == 0.0 && self.family.is_discrete() => self.log_none(at).exp(),
            Distribution::Poisson => poisson(),
            Distribution::NegativeBinomial if spread * mean.max(1.0) < 1e-7 => poisson(),
            Distribution::NegativeBinomial => beta(1.0 / spread, count + 1.0, 1.0 / (1.0 + spread * mean)),
            Distribution::Gamma => {
                checked_gamma_lr(1.0 / spread, value / (spread * mean)).unwrap_or(f64::NAN)
            }
            Distribution::Lognormal => normal_cdf((value.ln() - at.predictor) / spread),
            Distribution::Beta => beta(mean / spread, (1.0 - mean) / spread, value.min(1.0)),
        }
    }

    /// In closed form, or by doubling and then bisection.
    fn plain_quantile(&self, at: &Point, probability: f64) -> f64 {
        let normal = || at.dispersion.exp() * normal_quantile(probability.clamp(0.0, 1.0));
        let mean = self.plain_moments(at)[0];
        match self.family {
            _ if !(mean + probability).is_finite() => return f64::NAN,
            Distribution::Gaussian => return self.link().mean(at.predictor) + normal(),
            Distribution::Lognormal => return (at.predictor + normal()).exp(),
            _ => {}
        }
        let is_discrete = self.family.is_discrete();
        let (mut low, mut high) =
            if is_discrete { (-1.0, mean.ceil().max(1.0)) } else { (0.0, mean.max(1e-300)) };
        while self.plain_cdf(at, high) < probability && high < 1e300 {
            (low, high) = (high, 2.0 * high);
        }
        while high - low > if is_discrete { 1f64.max(1e-13 * high) } else { 1e-300_f64.max(1e-13 * high) } {
            let middle = if is_discrete { (0.5 * (low + high)).floor() } else { 0.5 * (low + high) };
            *if self.plain_cdf(at, middle) < probability { &mut low } else { &mut high } = middle;
        }
        high
    }

    fn plain_draw(&self, at: &Point, stream: &mut Stream) -> f64 {
        let (mean, spread) = (self.link().mean(at.predictor), at.dispersion.exp());
        let gamma = |stream: &mut Stream| {
            rand_distr::Gamma::new(1.0 / spread, spread).map_or(f64::NAN, |gamma| stream.sample(gamma))
        };
        match self.family {
            Distribution::Gaussian => mean + spread * stream.sample::<f64, _>(StandardNormal),
            Distribution::Lognormal => mean * (spread * stream.sample::<f64, _>(StandardNormal)).exp(),
            Distribution::Binomial | Distribution::Nominal => {
                rand_distr::Binomial::new(at.trials as u64, mean)
                    .map_or(f64::NAN, |binomial| stream.sample(binomial) as f64)
            }
            Distribution::Ordinal => {
                let share = stream.random::<f64>();
                at.thresholds.iter().filter(|&cut| self.link().mean(cut - at.predictor) <= share).count()
                    as f64
            }
            Distribution::Poisson => draw_count(mean, stream),
            Distribution::NegativeBinomial => draw_count(mean * gamma(stream), stream),
            Distribution::Gamma => (mean * gamma(stream)).clamp(f64::MIN_POSITIVE, f64::MAX),
            Distribution::Beta => rand_distr::Beta::new(mean / spread, (1.0 - mean) / spread)
                .map_or(f64::NAN, |beta| stream.sample::<f64, _>(beta).clamp(1e-300, 1.0 - f64::EPSILON)),
        }
    }
}
