//! Mixtures of regressions, in any family. A unit is one row, or all the rows of a subject.
//!
//! ```text
//! fₖ(yᵢ) = ∫ Πᵣ f(yᵣ | ηᵣₖ, sₖ, ζᵣₖ) φ(u) du      ηᵣₖ = offsetᵣ + xᵣᵀβₖ + zᵣᵀΛₖu      ζᵣₖ = wᵣᵀγₖ
//! ```
//!
//! A class's coordinates are those of `crate::regression` and then of `crate::mixed`: `β` (for each
//! level but the first, if the outcome is nominal), any thresholds, `s`, `γ` and the triangle of `Λ`.

mod block;
mod component;
mod effects;
mod normal;
mod outcomes;
mod steps;
#[cfg(test)]
mod tests;

use std::ops::Range;

use serde::Deserialize;

use self::component::Linear;
pub use self::effects::{Integrated, NormalEffects};
use super::places::Places;
use super::{Data, Model};
use crate::family::response::{Distribution, Response, Zeros};
use crate::numeric::{Columns, dot};
use crate::params::transform::triangle;

/// The first columns of `Data::values`. Those of `x`, `w` and `z` follow, each set whitened.
const OUTCOME: usize = 0;
const TRIALS: usize = 1;
const OFFSET: usize = 2;
const TERMS: usize = 3;

/// A class has collapsed if its residual variance is below this share of the outcome's variance.
const COLLAPSED: f64 = 1e-12;
/// A class of a few rows is spurious if the pooled residual variance is this many times its own.
const SPURIOUS: f64 = 100.0;

#[derive(Debug, Clone, Deserialize)]
pub struct Regression {
    response: Response,
    /// Of an ordinal or nominal outcome. The first threshold is fixed at 0.
    n_levels: usize,
    /// The columns of `x`, `w` and `z`.
    n_mean: usize,
    n_zero: usize,
    n_random: usize,
    places: Places,
    /// The bound at which a negative binomial class counts as Poisson. A variance has none.
    least_log_dispersion: Option<f64>,
    /// What a continuous outcome was divided by, and otherwise 1.
    scale: f64,
}

/// The runs of a class's coordinates.
#[derive(Debug, Clone)]
struct Runs {
    mean: Range<usize>,
    thresholds: Range<usize>,
    dispersion: Range<usize>,
    zero: Range<usize>,
    root: Range<usize>,
}

impl Regression {
    fn runs(&self) -> Runs {
        let (family, mut end) = (self.response.family, 0);
        let mut next = |size: usize| {
            end += size;
            end - size..end
        };
        let steps = |kind: Distribution| if family == kind { self.n_levels - 1 } else { 0 };
        Runs {
            mean: next(self.n_mean * steps(Distribution::Nominal).max(1)),
            thresholds: next(steps(Distribution::Ordinal)),
            dispersion: next(usize::from(family.has_dispersion())),
            zero: next(self.n_zero),
            root: next(triangle(self.n_random).count()),
        }
    }

    /// The columns of `x`, `w` and `z`.
    fn designs<'a>(&self, values: Columns<'a>) -> [Columns<'a>; 3] {
        let mut end = TERMS;
        [self.n_mean, self.n_zero, self.n_random].map(|size| {
            end += size;
            values.run(end - size..end)
        })
    }

    /// Whether the log density is quadratic in the coefficients.
    fn is_normal(&self) -> bool {
        let Response { family, zeros, .. } = self.response;
        matches!(family, Distribution::Gaussian | Distribution::Lognormal)
            && zeros == Zeros::Plain
            && !self.response.is_censored()
    }

    /// A continuous outcome's variance in one class, up to a factor that all classes share.
    fn variance(&self, own: &[f64]) -> Option<f64> {
        let power = match self.response.family {
            Distribution::Gaussian | Distribution::Lognormal => 2.0,
            family if family.is_discrete() => return None,
            _ => 1.0,
        };
        Some((power * own[self.runs().dispersion.start]).exp())
    }

    /// Whether a class has collapsed, or has fitted a few rows that happen to lie close to one line.
    fn is_spurious(&self, params: &[f64], totals: &[f64], rows_each: f64) -> bool {
        let variances =
            Vec::from_iter(self.places.classes(params).iter().filter_map(|own| self.variance(own)));
        if variances.is_empty() {
            return false;
        }
        let pooled = dot(&variances, totals) / totals.iter().sum::<f64>();
        let n_varying = self.runs().mean.chain(self.runs().root).filter(|&j| self.places.varies(j)).count();
        let is_few = |total: f64| total * rows_each < 2.0 * (n_varying + 2) as f64;
        let is_thin = |(&variance, &total): (&f64, &f64)| {
            variance < 100.0 * COLLAPSED || is_few(total) && pooled > SPURIOUS * variance
        };
        variances.iter().zip(totals).any(is_thin)
    }

    /// For one class. Least squares on the scale of the predictor is a product, since `x` is whitened.
    fn guess(&self, values: Columns) -> Vec<f64> {
        let (runs, count) = (self.runs(), values.rows());
        let mut own = vec![0.0; runs.root.end];
        let rough = |row: usize| {
            self.response.rough_predictor(values.col(OUTCOME)[row], values.col(TRIALS)[row])
                - values.col(OFFSET)[row]
        };
        // The zeros of a two-part outcome have no predictor of their own.
        let mut targets = Vec::from_iter((0..count).map(rough));
        let finite = || targets.iter().filter(|target| target.is_finite());
        let typical = finite().sum::<f64>() / finite().count() as f64;
        targets.iter_mut().filter(|target| !target.is_finite()).for_each(|target| *target = typical);
        let gap = 3.0 / self.n_levels as f64;
        runs.thresholds.clone().enumerate().for_each(|(k, j)| own[j] = k as f64 * gap);
        let middle = runs.thresholds.last().map_or(0.0, |last| 0.5 * own[last]);
        targets.iter_mut().for_each(|target| *target += middle);
        (0..self.n_mean).for_each(|j| own[j] = dot(values.col(TERMS + j), &targets) / count as f64);
        for (j, (row, col)) in runs.root.zip(triangle(self.n_random)) {
            own[j] = if row == col { (0.4 / self.n_random as f64).sqrt() } else { 0.0 };
        }
        own[runs.dispersion].fill(if self.n_random > 0 { -0.4 } else { 0.0 });
        own
    }
}

impl Model for Regression {
    type Component<'a> = Linear<'a>;

    fn component<'a>(
        &'a self,
        data: Data<'a>,
        _: usize,
        _: Option<&[usize]>,
        weights: Option<&[f64]>,
    ) -> Linear<'a> {
        let component = Linear::new(self, data);
        match weights {
            Some(weights) => component.starting_from(weights),
            None => component,
        }
    }
}
