//! The likelihood of the two equations.

use std::ops::Range;

use super::Selection;
use crate::error::{Feasible, Infeasible, Result};
use crate::estimate::Minimum;
use crate::estimate::multistart::Record;
use crate::likelihood::indices::{Index, Indices, RowFunction, Total};
use crate::likelihood::{Arrays, Likelihood, Search, UnitScores};
use crate::numeric::bivariate::Bivariate;
use crate::numeric::distributions::LN_2PI;
use crate::numeric::random::Stream;
use crate::numeric::special::log_normal_cdf;
use crate::numeric::{Jet, Matrix};

/// The positions of the indices: `η₁`, `η₂`, `artanh ρ`, `ln σ` and `κ`.
pub const FIRST: usize = 0;
pub const SECOND: usize = 1;
pub const CORRELATION: usize = 2;
pub const SPREAD: usize = 3;
pub const PROPENSITY: usize = 4;
pub const N: usize = 5;

#[derive(Clone)]
pub struct Equations<'a> {
    pub model: &'a Selection,
    pub indices: Indices<'a, N>,
    /// `d` and `y`; empty in rows to predict.
    pub first: &'a [f64],
    pub second: &'a [f64],
    /// `η₂` without and with the treatment.
    pub arms: Option<[Index<'a>; 2]>,
}

/// What all rows share.
pub struct Errors<const H: usize> {
    pub rho: Jet<N, H>,
    pub sd: Jet<N, H>,
    pub kappa: Jet<N, H>,
    /// Of `u` and `κu + ε`.
    pub covariance: Jet<N, H>,
    /// For `ρ` and for `−ρ`, if `y` is binary.
    pairs: Option<[Bivariate; 2]>,
}

impl<const H: usize> Errors<H> {
    /// `ln Φ₂(q₁η₁, q₂η₂; q₁q₂ρ)` for the signs `q`.
    #[inline(always)]
    pub fn log_pair(&self, at: [f64; N], [first, second]: [f64; 2]) -> Jet<N, H> {
        let Some(pairs) = &self.pairs else { return Jet::constant(f64::NAN) };
        let terms = pairs[usize::from(first != second)].log_terms(first * at[FIRST], second * at[SECOND]);
        let inner = [first, second, first * second * self.rho.slopes[CORRELATION]];
        let mut log = Jet::constant(terms.value);
        for i in 0..3 {
            log.slopes[i] = inner[i] * terms.slopes[i];
            if H > 0 {
                (0..3).for_each(|j| log.bends[i][j] = inner[i] * inner[j] * terms.bends[i][j]);
            }
        }
        if H > 0 {
            log.bends[CORRELATION][CORRELATION] -= 2.0 * self.rho.value * log.slopes[CORRELATION];
        }
        log
    }
}

/// `ln Φ(sign · η)` of one index.
#[inline(always)]
pub fn log_probit<const H: usize>(position: usize, at: [f64; N], sign: f64) -> Jet<N, H> {
    let [value, slope, bend, _] = log_normal_cdf(sign * at[position]);
    let mut log = Jet::constant(value);
    log.slopes[position] = sign * slope;
    if H > 0 {
        log.bends[position][position] = bend;
    }
    log
}

impl<'a> Equations<'a> {
    pub fn new(model: &'a Selection, data: &Arrays<'a>, weights: Option<&'a [f64]>) -> Result<Self> {
        let first = Index::of(data, "first", 0)?;
        let second = Index::of(data, "second", first.params.end)?;
        let arm = |name| Index::of(data, name, first.params.end).ok();
        let arms = arm("untreated").zip(arm("treated")).map(<[Index; 2]>::from);
        let kappa = Index::scalar(second.params.end, model.propensity);
        let spread = Index::scalar(kappa.params.end, !model.binary && !model.two_step);
        let correlation = Index::scalar(spread.params.end, true);
        let n_rows = data.floats("first")?.rows();
        let indices = Indices { indices: [first, second, correlation, spread, kappa], n_rows, weights };
        let outcome = |j| data.floats("outcomes").map_or(&[][..], |outcomes| outcomes.col(j));
        Ok(Self { model, indices, first: outcome(0), second: outcome(1), arms })
    }

    pub fn errors<const H: usize>(&self, params: &[f64]) -> Errors<H> {
        let scalar = |k: usize| Jet::argument(k, self.indices.indices[k].constant(params));
        let (rho, sd, kappa) = (scalar(CORRELATION).tanh(), scalar(SPREAD).exp(), scalar(PROPENSITY));
        let covariance = if self.model.two_step { scalar(CORRELATION) } else { kappa + rho * sd };
        let pair = self.model.binary.then(|| Bivariate::new(rho.value));
        let pairs = pair.map(|pair| [pair.mirrored().mirrored(), pair.mirrored()]);
        Errors { rho, sd, kappa, covariance, pairs }
    }

    /// With `q = 2d − 1`, and with `τ` and `r` the SD of `κu + ε` and its correlation with `u`:
    ///
    /// ```text
    /// ℓ = ln φ(z) − ln τ + ln Φ(q(η₁ + rz)/√(1 − r²))     z = (y − η₂ − κη₁)/τ
    /// ```
    fn density<const H: usize>(&self, params: &[f64]) -> impl RowFunction<N, H> + use<'_, 'a, H> {
        let (errors, model) = (self.errors::<H>(params), self.model);
        let left = errors.sd * errors.sd * (errors.rho * errors.rho * -1.0 + 1.0);
        let variance = errors.covariance * errors.covariance + left;
        let (precision, pull) = (variance.powf(-0.5), errors.covariance * left.powf(-0.5));
        let stretch = variance.powf(0.5) * left.powf(-0.5);
        let constant = precision.ln() + -(0.5 * LN_2PI + model.scale.ln());
        move |row: usize, at: [f64; N]| {
            let (sign, y) = (2.0 * self.first[row] - 1.0, self.second[row]);
            if y.is_nan() {
                log_probit(FIRST, at, sign)
            } else if sign.is_nan() {
                log_probit(SECOND, at, 2.0 * y - 1.0)
            } else if model.binary {
                errors.log_pair(at, [sign, 2.0 * y - 1.0])
            } else {
                let (first, mut mean) = (Jet::argument(FIRST, at[FIRST]), Jet::argument(SECOND, at[SECOND]));
                if model.propensity {
                    mean = mean + errors.kappa * first;
                }
                let z = (mean * -1.0 + (y - model.centre) / model.scale) * precision;
                let given = first * stretch + z * pull;
                let [log, slope, bend, _] = log_normal_cdf(sign * given.value);
                let normal = z.through([-0.5 * z.value * z.value, -z.value, -1.0]);
                given.through([log, sign * slope, bend]) + normal + constant
            }
        }
    }

    fn total<const H: usize>(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<Total> {
        if self.indices.indices[CORRELATION].constant(params).tanh().abs() >= 1.0 {
            return Err(Infeasible::NotPositiveDefinite);
        }
        let total = self.indices.total(params, &self.density::<H>(params));
        gradient.copy_from_slice(&total.slopes);
        Ok(total)
    }

    /// `Cov(u, ε)`, then `σ` if `y` is continuous, then the average effects.
    fn reported(&self, params: &[f64]) -> Vec<Total> {
        let errors = self.errors::<0>(params);
        let shared = [errors.rho * errors.sd, errors.sd].map(|jet| {
            let mut slopes = vec![0.0; params.len()];
            for (index, slope) in self.indices.indices.iter().zip(jet.slopes) {
                slopes[index.params.clone()].fill(self.model.scale * slope);
            }
            Total { value: self.model.scale * jet.value, slopes, bends: Matrix::default() }
        });
        shared.into_iter().take(2 - usize::from(self.model.binary)).chain(self.averages(params)).collect()
    }
}

impl Likelihood for Equations<'_> {
    fn n_units(&self) -> usize {
        self.indices.n_rows
    }

    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        self.total::<0>(params, gradient).map(|total| total.value)
    }

    fn evaluate_informed(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<(f64, Option<Matrix>)> {
        self.total::<N>(params, gradient).map(|total| (total.value, Some(total.bends.scaled(-1.0))))
    }

    fn log_densities(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        Ok(self.indices.each(params, &self.density::<0>(params)))
    }

    fn scores<'a>(&'a self, params: &'a [f64]) -> Feasible<UnitScores<'a>> {
        Ok(self.indices.scores(params, self.density::<0>(params)))
    }

    fn information(&self, params: &[f64]) -> Option<Matrix> {
        Some(self.indices.total(params, &self.density::<N>(params)).bends.scaled(-1.0))
    }

    fn start(&self, index: usize, _: &mut Stream) -> Vec<f64> {
        let mut params = vec![0.0; self.indices.n_params() - 1];
        params.push(super::search::starting_correlation(index));
        params
    }

    fn n_starts(&self) -> usize {
        5
    }

    fn search(&self, starts: Option<Range<usize>>, search: &Search) -> Result<(Minimum, Record)> {
        self.over_correlations(starts.unwrap_or(0..self.n_starts()), search)
    }

    fn derived(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        Ok(Total::values(&self.reported(params)))
    }

    fn derived_slopes(&self, params: &[f64]) -> Option<Matrix> {
        Some(Total::jacobian(&self.reported(params), params.len()))
    }
}
