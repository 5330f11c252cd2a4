//! What every distribution with one linear predictor `η` gives to a model.

use crate::numeric::random::Stream;

/// One observation. Only the binomial reads `trials`.
#[derive(Debug, Clone, Copy)]
pub struct Outcome {
    pub value: f64,
    pub trials: f64,
}

impl From<f64> for Outcome {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self { value, trials: 1.0 }
    }
}

/// A log density `ℓ` with its derivatives in `η` and in the log dispersion `s`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Terms {
    /// Without `Family::constant`.
    pub log_density: f64,
    /// `∂ℓ/∂η`.
    pub score: f64,
    /// `−∂²ℓ/∂η²`, which is never negative.
    pub curvature: f64,
    /// `∂ℓ/∂s`.
    pub dispersion_score: f64,
    /// `−∂²ℓ/∂s²`.
    pub dispersion_curvature: f64,
    /// `−∂²ℓ/∂η∂s`.
    pub cross_curvature: f64,
}

/// A distribution at one value of its dispersion. Make it once for each parameter vector.
///
/// `terms` has no branches and is inlined, so a loop over a lane is vectorized inside
/// `simd::dispatch`, and the fields that the caller does not read cost nothing.
pub trait Family: Send + Sync {
    const HAS_DISPERSION: bool;
    /// Whether the log density is quadratic in the predictor, and the dispersion is its variance.
    const IS_NORMAL: bool = false;

    /// A family without a dispersion ignores it.
    fn new(log_dispersion: f64) -> Self;

    /// The part of the log density that has no parameters: sum it once, when the data are prepared.
    fn constant(outcome: Outcome) -> f64;

    /// The expected outcome of one trial.
    fn mean(predictor: f64) -> f64;

    /// A finite predictor whose mean is close to the outcome, for starting values.
    fn rough_predictor(outcome: Outcome) -> f64;

    fn terms(&self, outcome: Outcome, predictor: f64) -> Terms;

    fn draw(&self, predictor: f64, trials: f64, stream: &mut Stream) -> f64;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::family::{Binomial, Gaussian, NegativeBinomial, Poisson};
    use crate::numeric::random;
    use crate::testing::{assert_close, finite_differences};

    fn log_density<F: Family>(outcome: Outcome, predictor: f64, log_dispersion: f64) -> f64 {
        F::constant(outcome) + F::new(log_dispersion).terms(outcome, predictor).log_density
    }

    fn check<F: Family>(outcome: Outcome) {
        for at in [[0.3, -0.4], [-4.0, 1.5], [3.5, -7.0]] {
            let terms = |at: &[f64]| F::new(at[1]).terms(outcome, at[0]);
            let numerical = finite_differences(&at, |at| {
                vec![terms(at).log_density, -terms(at).score, -terms(at).dispersion_score]
            });
            let Terms { score, curvature, dispersion_score, dispersion_curvature, cross_curvature, .. } =
                terms(&at);
            let exact =
                [score, curvature, cross_curvature, dispersion_score, cross_curvature, dispersion_curvature];
            assert_close(&exact, numerical.as_slice(), 1e-6);
        }
    }

    #[test]
    fn derivatives_match_finite_differences() {
        for value in [0.0, 1.0, 7.0, 31.0, 32.0, 33.0, 400.0] {
            check::<Gaussian>(value.into());
            check::<Poisson>(value.into());
            check::<NegativeBinomial>(value.into());
            check::<Binomial>(Outcome { value, trials: 400.0 });
        }
    }

    #[test]
    fn counts_have_a_total_probability_of_one() {
        let total =
            |density: &dyn Fn(f64) -> f64, most: u32| (0..=most).map(|y| density(y.into()).exp()).sum();
        let totals: [f64; 4] = [
            total(&|y| log_density::<Poisson>(y.into(), 3.0, 0.0), 200),
            total(&|y| log_density::<NegativeBinomial>(y.into(), 3.5, 0.7), 5000),
            total(&|y| log_density::<NegativeBinomial>(y.into(), 3.5, -3.0), 5000),
            total(&|value| log_density::<Binomial>(Outcome { value, trials: 9.0 }, -0.8, 0.0), 9),
        ];
        assert_close(&totals, &[1.0; 4], 1e-12);
    }

    #[test]
    fn limits_are_exact() {
        for count in [0.0, 5.0, 90.0] {
            let poisson = log_density::<Poisson>(count.into(), 2.0, 0.0);
            assert_close(&[log_density::<NegativeBinomial>(count.into(), 2.0, -40.0)], &[poisson], 1e-12);
        }
        assert_eq!(log_density::<Binomial>(0.0.into(), 900.0, 0.0), -900.0);
        assert_eq!(log_density::<Binomial>(1.0.into(), 900.0, 0.0), 0.0);
    }

    /// The mean score of draws from a density is 0, and its variance is the mean curvature.
    fn check_draws<F: Family>() {
        let (family, mut stream, mut sums) = (F::new(-0.5), random::stream(1, 0), [0.0; 4]);
        for _ in 0..200_000 {
            let outcome = Outcome { value: family.draw(0.4, 3.0, &mut stream), trials: 3.0 };
            let terms = family.terms(outcome, 0.4);
            sums[0] += terms.score;
            sums[1] += terms.dispersion_score;
            sums[2] += terms.score.powi(2) - terms.curvature;
            sums[3] += terms.dispersion_score.powi(2) - terms.dispersion_curvature;
        }
        assert_close(&sums.map(|sum| sum / 200_000.0), &[0.0; 4], 0.02);
    }

    #[test]
    fn draws_follow_the_density() {
        check_draws::<Gaussian>();
        check_draws::<Poisson>();
        check_draws::<NegativeBinomial>();
        check_draws::<Binomial>();
    }
}
