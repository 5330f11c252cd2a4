//! The normal-theory fit functions, ML and GLS. With `r = ȳ − μ` and `W = Σ⁻¹`,
//!
//! ```text
//! ML:   n/2 · [ln|Σ| − ln|S| + tr(W S) − p + rᵀW r]
//! GLS:  n/2 · [½ tr((S⁻¹(S − Σ))²) + rᵀS⁻¹r]
//! ```

use super::{Direction, Discrepancy, Evaluation, Implied, Information, Moments, Slope, Structure};
use crate::error::Feasible;
use crate::numeric::{Cholesky, Matrix, dot};

/// `ȳ − μ`; empty without a mean structure.
pub fn mean_residuals(sample: &[f64], implied: &Implied) -> Vec<f64> {
    sample.iter().zip(&implied.mean).map(|(sample, implied)| sample - implied).collect()
}

/// `½ tr(W ∂Σₐ W ∂Σᵦ) + ∂μₐᵀW ∂μᵦ` from `gram = BᵀWB`.
#[inline]
pub fn expected_entry(gram: &Matrix, a: &Direction, b: &Direction) -> f64 {
    let (u, v) = (gram.col(b.u), gram.col(b.v));
    let of_means = a.mean.zip(b.mean).map_or(0.0, |pair| gram[pair]);
    a.weight * b.weight * (u[a.u] * v[a.v] + u[a.v] * v[a.u]) + of_means
}

/// The expected information of `count` normal rows with this `precision`.
pub fn expected_information(
    structure: &Structure,
    implied: &Implied,
    precision: &Matrix,
    count: f64,
) -> Matrix {
    let gram = implied.basis.sandwich(precision);
    structure.pairs(|a, b| count * expected_entry(&gram, a, b))
}

/// The observed information of `count` complete rows, from their slope `G = n/2 (W − W S* W)`,
/// `g = −n W r`, where `S* = S + rrᵀ`:
///
/// ```text
/// ½ tr(W ∂Σₐ (nW − 4G) ∂Σᵦ) + n ∂μₐᵀW ∂μᵦ − ∂μₐᵀW ∂Σᵦ g − ∂μᵦᵀW ∂Σₐ g
/// ```
pub fn observed_information(structure: &Structure, implied: &Implied, at: &Evaluation, count: f64) -> Matrix {
    let (gram, misfit) = (implied.basis.sandwich(&at.precision), implied.basis.sandwich(&at.slope.cov));
    let pull = if at.slope.mean.is_empty() { Vec::new() } else { implied.basis.t_apply(&at.slope.mean) };
    let cross = |a: &Direction, b: &Direction| {
        a.mean.map_or(0.0, |mean| b.weight * (gram[(mean, b.u)] * pull[b.v] + gram[(mean, b.v)] * pull[b.u]))
    };
    structure.pairs(|a, b| {
        let ((pu, pv), (gu, gv)) = ((gram.col(b.u), gram.col(b.v)), (misfit.col(b.u), misfit.col(b.v)));
        let mixed = pu[a.u] * gv[a.v] + pv[a.u] * gu[a.v] + pu[a.v] * gv[a.u] + pv[a.v] * gu[a.u];
        count * expected_entry(&gram, a, b) - 2.0 * a.weight * b.weight * mixed - cross(a, b) - cross(b, a)
    })
}

/// `G = −n/2 · W (S* − Σ) W` and `g = −n W r`, where `excess` is `S* − Σ`.
pub fn slope(precision: &Matrix, excess: &Matrix, residuals: &[f64], count: f64) -> Slope {
    let mean = if residuals.is_empty() { Vec::new() } else { precision.apply(residuals) };
    let mut cov = Matrix::zeros(precision.rows(), precision.rows());
    cov.add_lower(-0.5 * count, precision.dot(excess).view(), precision.view());
    Slope { cov: cov.mirrored(), mean: mean.iter().map(|value| -count * value).collect() }
}

pub struct MaximumLikelihood {
    sample: Moments,
    log_det: f64,
}

impl MaximumLikelihood {
    /// `sample.count` is the `n` of the formula.
    pub fn new(sample: Moments) -> Feasible<Self> {
        Ok(Self { log_det: Cholesky::new(sample.cov.clone())?.log_det(), sample })
    }

    /// The same up to a constant, for a sample whose covariance matrix may be singular.
    pub fn unanchored(sample: Moments) -> Self {
        let log_det = sample.cov.diagonal().iter().map(|variance| variance.max(1e-300).ln()).sum();
        Self { log_det, sample }
    }
}

impl Discrepancy for MaximumLikelihood {
    fn evaluate(&self, implied: &Implied) -> Feasible<Evaluation> {
        let factor = Cholesky::with_margin(implied.cov.clone(), 1e-13)?;
        let (precision, residuals) = (factor.inverse(), mean_residuals(&self.sample.mean, implied));
        let mut excess = self.sample.cov.clone().plus(-1.0, &implied.cov);
        excess.add_outer(1.0, &residuals, &residuals);
        let value = 0.5 * self.sample.count * (factor.log_det() - self.log_det + precision.inner(&excess));
        Ok(Evaluation { value, slope: slope(&precision, &excess, &residuals, self.sample.count), precision })
    }

    fn information(
        &self,
        kind: Information,
        structure: &Structure,
        implied: &Implied,
        at: &Evaluation,
    ) -> Matrix {
        match kind {
            Information::Observed => observed_information(structure, implied, at, self.sample.count),
            _ => expected_information(structure, implied, &at.precision, self.sample.count),
        }
    }

    fn normal_rows(&self) -> Option<f64> {
        Some(self.sample.count)
    }
}

pub struct GeneralizedLeastSquares {
    sample: Moments,
    precision: Matrix,
}

impl GeneralizedLeastSquares {
    /// `sample.count` is the `n` of the formula.
    pub fn new(sample: Moments) -> Feasible<Self> {
        Ok(Self { precision: Cholesky::new(sample.cov.clone())?.inverse(), sample })
    }
}

impl Discrepancy for GeneralizedLeastSquares {
    fn evaluate(&self, implied: &Implied) -> Feasible<Evaluation> {
        let (excess, residuals) =
            (self.sample.cov.clone().plus(-1.0, &implied.cov), mean_residuals(&self.sample.mean, implied));
        let slope = slope(&self.precision, &excess, &residuals, self.sample.count);
        let value = -0.5 * (slope.cov.inner(&excess) + dot(&slope.mean, &residuals));
        Ok(Evaluation { value, slope, precision: Matrix::default() })
    }

    fn information(
        &self,
        _: Information,
        structure: &Structure,
        implied: &Implied,
        _: &Evaluation,
    ) -> Matrix {
        expected_information(structure, implied, &self.precision, self.sample.count)
    }
}
