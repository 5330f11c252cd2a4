//! A continuous or count item, with any predictors.
//!
//! A count's mean at `x = 0` and a dispersion are parameters as they stand, not logs, so that a class
//! without events, or without overdispersion, is on an ordinary bound. For such a `θ = exp(s)`:
//!
//! ```text
//! ∂ℓ/∂θ = (∂ℓ/∂s) / θ      ∂²f/∂θ² / f = ((∂ℓ/∂s)² + ∂²ℓ/∂s² − ∂ℓ/∂s) / θ²
//! ```

use std::ops::Range;

use super::density::{add_products, linear, predictor_lanes, times};
use super::{Density, Family, Sums};
use crate::numeric::Matrix;
use crate::numeric::random::Stream;
use crate::numeric::simd::{self, BLOCK, Lane};

/// The parameters are the mean at `x = 0`, the slopes, and any dispersion. A count's mean is in units
/// of `scale`, and its dispersion in units of `1 / max(scale, 1)`.
pub struct Numeric<'a, F> {
    /// The item's position among the columns of values, and its values.
    column: (usize, &'a [f64]),
    predictors: Vec<&'a [f64]>,
    family: F,
    intercept: f64,
    slopes: Vec<f64>,
    /// The derivative of the intercept in the mean, and of the log dispersion in the dispersion.
    rates: (f64, f64),
}

/// The fields of `Terms` for a block, which are 0 where the value is missing.
struct Block {
    terms: Vec<Lane>,
    log_density: Lane,
    score: Lane,
    curvature: Lane,
    dispersion_score: Lane,
    dispersion_curvature: Lane,
    cross_curvature: Lane,
    seen: Lane,
}

impl<'a, F: Family> Numeric<'a, F> {
    pub fn new(column: (usize, &'a [f64]), predictors: Vec<&'a [f64]>, scale: f64, params: &[f64]) -> Self {
        let (mean, dispersion) = (params[0], if F::HAS_DISPERSION { params[params.len() - 1] } else { 1.0 });
        let (intercept, rate, unit) =
            if F::IS_NORMAL { (mean, 1.0, 1.0) } else { ((scale * mean).ln(), 1.0 / mean, scale.max(1.0)) };
        let (family, slopes) = (F::new((dispersion / unit).ln()), params[1..=predictors.len()].to_vec());
        Self { column, predictors, family, intercept, slopes, rates: (rate, 1.0 / dispersion) }
    }

    /// The fields that the caller does not read cost nothing.
    #[inline(always)]
    fn block(&self, units: Range<usize>) -> Block {
        let (zero, terms) = (Lane::ZERO, predictor_lanes(&self.predictors, units.clone()));
        let (values, predictor) =
            (Lane::padded(&self.column.1[units.clone()]), linear(self.intercept, &terms, &self.slopes));
        let mut block = Block {
            terms,
            log_density: zero,
            score: zero,
            curvature: zero,
            dispersion_score: zero,
            dispersion_curvature: zero,
            cross_curvature: zero,
            seen: zero,
        };
        for i in 0..BLOCK {
            let (seen, value) = if values[i].is_nan() { (0.0, 0.0) } else { (1.0, values[i]) };
            let terms = self.family.terms(value.into(), predictor[i]);
            block.seen[i] = seen;
            block.log_density[i] = seen * terms.log_density;
            block.score[i] = seen * terms.score;
            block.curvature[i] = seen * terms.curvature;
            block.dispersion_score[i] = seen * terms.dispersion_score;
            block.dispersion_curvature[i] = seen * terms.dispersion_curvature;
            block.cross_curvature[i] = seen * terms.cross_curvature;
        }
        block
    }

    /// Adds `Σᵢ factorᵢ ∂η ∂ηᵀ`, but for the entry of the mean, which is `corner · rate²`.
    #[inline(always)]
    fn add_regression(&self, total: &mut Matrix, factor: &Lane, corner: f64, terms: &[Lane]) {
        total[(0, 0)] += corner * self.rates.0.powi(2);
        for (j, term) in (1..).zip(terms) {
            total[(j, 0)] += self.rates.0 * factor.dot(term);
        }
        add_products(total, (1, 1), factor, terms);
    }

    fn predictor(&self, unit: usize) -> f64 {
        self.intercept
            + self
                .predictors
                .iter()
                .zip(&self.slopes)
                .map(|(column, slope)| column[unit] * slope)
                .sum::<f64>()
    }
}

impl<F: Family> Density for Numeric<'_, F> {
    fn add_log(&self, units: Range<usize>, total: &mut Lane) {
        simd::dispatch(
            #[inline(always)]
            || total.add(&self.block(units).log_density),
        );
    }

    /// A variance gets its expected information, which makes the step that of EM.
    fn accumulate(&self, units: Range<usize>, weights: &Lane, total: &mut Sums) {
        simd::dispatch(
            #[inline(always)]
            || {
                let Block { terms, score, curvature, dispersion_score, seen, .. } = self.block(units);
                let (score, curvature) = (times(weights, &score), times(weights, &curvature));
                total.gradient[0] += self.rates.0 * score.sum();
                for (slope, term) in total.gradient[1..].iter_mut().zip(&terms) {
                    *slope += score.dot(term);
                }
                self.add_regression(&mut total.information, &curvature, curvature.sum(), &terms);
                if F::HAS_DISPERSION {
                    let (last, weighted) = (terms.len() + 1, times(weights, &dispersion_score));
                    let information =
                        if F::IS_NORMAL { 0.5 * weights.dot(&seen) } else { weighted.dot(&dispersion_score) };
                    total.gradient[last] += self.rates.1 * weighted.sum();
                    total.information[(last, last)] += self.rates.1.powi(2) * information;
                }
            },
        );
    }

    fn scores(&self, units: Range<usize>) -> Vec<Lane> {
        let Block { terms, score, dispersion_score, .. } = self.block(units);
        let mut scores = vec![Lane::from_fn(|i| self.rates.0 * score[i])];
        scores.extend(terms.iter().map(|term| times(&score, term)));
        scores.extend(F::HAS_DISPERSION.then(|| Lane::from_fn(|i| self.rates.1 * dispersion_score[i])));
        scores
    }

    fn curvature(&self, units: Range<usize>, weights: &Lane) -> Matrix {
        let Block {
            terms,
            score,
            curvature,
            dispersion_score: slope,
            dispersion_curvature,
            cross_curvature,
            ..
        } = self.block(units);
        let (last, is_log) = (terms.len() + 1, f64::from(!F::IS_NORMAL));
        let size = last + usize::from(F::HAS_DISPERSION);
        let mut total = Matrix::zeros(size, size);
        let corner = Lane::from_fn(|i| score[i].powi(2) - (curvature[i] + is_log * score[i]));
        let factor = Lane::from_fn(|i| weights[i] * (score[i].powi(2) - curvature[i]));
        self.add_regression(&mut total, &factor, weights.dot(&corner), &terms);
        if F::HAS_DISPERSION {
            let cross =
                Lane::from_fn(|i| weights[i] * self.rates.1 * (score[i] * slope[i] - cross_curvature[i]));
            total[(last, 0)] = self.rates.0 * cross.sum();
            (1..).zip(&terms).for_each(|(j, term)| total[(last, j)] = cross.dot(term));
            let own = Lane::from_fn(|i| slope[i].powi(2) - (dispersion_curvature[i] + slope[i]));
            total[(last, last)] = self.rates.1.powi(2) * weights.dot(&own);
        }
        total
    }

    fn moments(&self, units: Range<usize>) -> Vec<[Lane; 2]> {
        let mut lanes = [Lane::ZERO; 2];
        for (i, unit) in units.enumerate().filter(|unit| !self.column.1[unit.1].is_nan()) {
            (lanes[0][i], lanes[1][i]) = (self.column.1[unit], F::mean(self.predictor(unit)));
        }
        vec![lanes]
    }

    fn draw(&self, _: Range<usize>, chosen: &[usize], stream: &mut Stream, _: &mut [u8], values: &mut [f64]) {
        let (column, given) = self.column;
        for &unit in chosen.iter().filter(|&&unit| !given[unit].is_nan()) {
            values[column * given.len() + unit] = self.family.draw(self.predictor(unit), 1.0, stream);
        }
    }
}
