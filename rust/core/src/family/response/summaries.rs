//! Moments, probabilities, quantiles and draws of one row's outcome, zeros and censoring included.

use rand::RngExt;

use super::{At, Link, Response, Zeros, of_law};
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
            Zeros::Hurdle => {
                Link::Logit.mean(at.zero) / -of_law!(self.family, log_none(&self.at(at))).exp_m1()
            }
        }
    }

    fn at<'a>(&self, point: &'a Point) -> At<'a> {
        let link = self.link();
        At { point, link, mean: link.mean(point.predictor), dispersion: point.dispersion.exp() }
    }

    /// The mean and the variance without the zeros' part.
    fn plain_moments(&self, at: &Point) -> [f64; 2] {
        if self.is_censored() {
            self.censored_moments(at)
        } else {
            of_law!(self.family, moments(&self.at(at)))
        }
    }

    fn plain_cdf(&self, at: &Point, value: f64) -> f64 {
        let least = of_law!(self.family, LEAST);
        let is_below = value < least || (value == least && !self.family.is_discrete());
        if is_below { 0.0 } else { of_law!(self.family, cdf(&self.at(at), value)) }
    }

    /// In closed form, or by doubling and then bisection.
    fn plain_quantile(&self, at: &Point, probability: f64) -> f64 {
        let mean = self.plain_moments(at)[0];
        if !(mean + probability).is_finite() {
            return f64::NAN;
        }
        if let Some(quantile) = of_law!(self.family, quantile(&self.at(at), probability.clamp(0.0, 1.0))) {
            return quantile;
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
        of_law!(self.family, sample(&self.at(at), stream))
    }
}
