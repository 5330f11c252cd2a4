//! The model of the last step. If unit `i` were known to be in class `k`, its log density would be
//!
//! ```text
//! cᵢₖ = ln πₖ(zᵢ) + ln f(yᵢ | αₖ + βᵀzᵢ, σₖ)
//! ```
//!
//! The ML and two-step methods maximize `Σ wᵢ ln Σₖ mᵢₖ exp(cᵢₖ)`, and BCH `Σ wᵢ Σₖ bᵢₖ cᵢₖ`.
//! Either way the equations are `ψᵢ = Σₖ rᵢₖ ∂cᵢₖ`, where `r` is the posterior or `b`.

use std::marker::PhantomData;
use std::ops::Range;

use super::{Analysis, Distal, Estimate};
use crate::control::Control;
use crate::error::{Feasible, Result};
use crate::estimate::{Curvature, Objective, Settings, minimize};
use crate::family::{Family, Terms};
use crate::numeric::simd::{self, Lane};
use crate::numeric::{Cholesky, Matrix, add_scaled, dot};
use crate::parallel;
use crate::params::Constraints;

pub(super) const BLOCK: usize = 256;
/// An intercept this far out on the logit or log scale stands for a mean on its bound.
const FARTHEST: f64 = 30.0;
/// With less information in a direction, the parameters diverge along it or are not identified.
const FLAT: f64 = 1e-5;

/// What ties the units to the classes: units × classes.
pub(super) enum Link {
    /// `ln m`.
    LogDensities(Matrix),
    /// `b`, of either sign.
    Weights(Matrix),
}

pub(super) struct Structural<'a, F> {
    analysis: &'a Analysis<'a>,
    link: Link,
    /// 0 for a unit that is not used.
    pub weights: Vec<f64>,
    pub n_classes: usize,
    /// Where each kind of parameter lies. Any may be empty.
    logits: Range<usize>,
    intercepts: Range<usize>,
    slopes: Range<usize>,
    variances: Range<usize>,
    family: PhantomData<F>,
}

/// A block of units at one parameter vector. Each matrix has a row per unit.
pub(super) struct Block {
    value: f64,
    priors: Matrix,
    /// For each class, the outcome's terms.
    terms: Vec<Vec<Terms>>,
    /// `r`.
    pub shares: Matrix,
    /// For each class, `∂c`.
    pub slopes: Vec<Matrix>,
    /// `ψ`.
    pub scores: Matrix,
}

impl<'a, F: Family> Structural<'a, F> {
    pub fn new(analysis: &'a Analysis<'a>, link: Link, weights: &[f64]) -> Self {
        let (Link::LogDensities(table) | Link::Weights(table)) = &link;
        let (n_classes, n_covariates) = (table.cols(), analysis.covariates.cols());
        let (is_mixture, has_outcome) = (matches!(link, Link::LogDensities(_)), analysis.outcome.is_some());
        let after = |before: &Range<usize>, count: usize, present: bool| {
            before.end..before.end + count * usize::from(present)
        };
        let logits = after(&(0..0), (n_classes - 1) * (n_covariates + 1), is_mixture || !has_outcome);
        let intercepts = after(&logits, n_classes, has_outcome);
        let slopes = after(&intercepts, n_covariates, has_outcome);
        // Negative weights could make a variance negative, so BCH uses least squares.
        let variances = after(&slopes, n_classes, has_outcome && is_mixture && F::HAS_DISPERSION);
        let weights =
            weights.iter().zip(analysis.used).map(|(weight, &used)| weight * f64::from(used)).collect();
        Self {
            analysis,
            link,
            weights,
            n_classes,
            logits,
            intercepts,
            slopes,
            variances,
            family: PhantomData,
        }
    }

    pub fn n_params(&self) -> usize {
        self.variances.end
    }

    fn n_terms(&self) -> usize {
        self.analysis.covariates.cols() + 1
    }

    /// `intercept + coefficientsᵀ z`.
    fn predictor(&self, intercept: f64, coefficients: &[f64], units: &Range<usize>) -> Vec<f64> {
        let mut sums = vec![intercept; units.len()];
        for (j, &coefficient) in coefficients.iter().enumerate() {
            add_scaled(&mut sums, coefficient, &self.analysis.covariates.col(j)[units.clone()]);
        }
        sums
    }

    pub fn block(&self, params: &[f64], units: Range<usize>) -> Block {
        let mut complete = Matrix::zeros(units.len(), self.n_classes);
        for (class, logit) in (1..).zip(params[self.logits.clone()].chunks(self.n_terms())) {
            complete.col_mut(class).copy_from_slice(&self.predictor(logit[0], &logit[1..], &units));
        }
        let (priors, totals) = softmax(&complete);
        (0..self.n_classes).for_each(|class| add_scaled(complete.col_mut(class), -1.0, &totals));
        let terms: Vec<_> =
            (0..self.intercepts.len()).map(|class| self.terms(params, class, &units)).collect();
        for (class, terms) in terms.iter().enumerate() {
            complete.col_mut(class).iter_mut().zip(terms).for_each(|(sum, terms)| *sum += terms.log_density);
        }
        let of_units = |table: &Matrix| Matrix::from_view(table.view().subrows(units.start, units.len()));
        let weights = &self.weights[units.clone()];
        let (shares, value) = match &self.link {
            Link::LogDensities(table) => {
                let (posterior, logliks) = softmax(&complete.plus(1.0, &of_units(table)));
                (posterior, dot(&logliks, weights))
            }
            Link::Weights(table) => (of_units(table), weighted(&of_units(table), weights).inner(&complete)),
        };
        let slopes: Vec<_> = (0..self.n_classes)
            .map(|class| self.class_slopes(class, &priors, terms.get(class), &units))
            .collect();
        let scores = (slopes.iter().enumerate())
            .fold(Matrix::zeros(units.len(), params.len()), |sum, (class, slopes)| {
                sum.plus(1.0, &weighted(slopes, shares.col(class)))
            });
        Block { value, priors, terms, shares, slopes, scores }
    }

    fn terms(&self, params: &[f64], class: usize, units: &Range<usize>) -> Vec<Terms> {
        let family = F::new(params[self.variances.clone()].get(class).copied().unwrap_or(0.0));
        let predictors =
            self.predictor(params[self.intercepts.start + class], &params[self.slopes.clone()], units);
        let outcomes = self.analysis.outcome.iter().flat_map(|(_, values)| &values[units.clone()]);
        outcomes.zip(predictors).map(|(&value, predictor)| family.terms(value.into(), predictor)).collect()
    }

    /// Writes `factor` in column `first`, and `factor · z` from column `rest` on.
    fn spread(
        &self,
        factor: &[f64],
        units: &Range<usize>,
        (first, rest): (usize, usize),
        target: &mut Matrix,
    ) {
        target.col_mut(first).copy_from_slice(factor);
        for j in 0..self.analysis.covariates.cols() {
            let products =
                factor.iter().zip(&self.analysis.covariates.col(j)[units.clone()]).map(|(a, z)| a * z);
            target.col_mut(rest + j).iter_mut().zip(products).for_each(|(entry, product)| *entry = product);
        }
    }

    /// `∂ ln πₖ` and, given the outcome's terms, `∂ ln f`.
    fn class_slopes(
        &self,
        class: usize,
        priors: &Matrix,
        terms: Option<&Vec<Terms>>,
        units: &Range<usize>,
    ) -> Matrix {
        let mut slopes = Matrix::zeros(units.len(), self.n_params());
        for (other, first) in (1..).zip(self.logits.clone().step_by(self.n_terms())) {
            let factor: Vec<f64> =
                priors.col(other).iter().map(|prior| f64::from(class == other) - prior).collect();
            self.spread(&factor, units, (first, first + 1), &mut slopes);
        }
        if let Some(terms) = terms {
            let factor: Vec<f64> = terms.iter().map(|terms| terms.score).collect();
            self.spread(&factor, units, (self.intercepts.start + class, self.slopes.start), &mut slopes);
            if let Some(column) = self.variances.clone().nth(class) {
                slopes
                    .col_mut(column)
                    .iter_mut()
                    .zip(terms)
                    .for_each(|(slope, terms)| *slope = terms.dispersion_score);
            }
        }
        slopes
    }

    /// Minus the Hessian or, unless `exact`, the expected information that known classes would give.
    fn information(&self, params: &[f64], units: Range<usize>, exact: bool) -> Matrix {
        let (block, weights) = (self.block(params, units.clone()), &self.weights[units.clone()]);
        let mut total = Matrix::zeros(params.len(), params.len());
        let mut add = |rows: &Matrix, factor: &dyn Fn(usize) -> f64| {
            let factors: Vec<f64> =
                weights.iter().enumerate().map(|(i, weight)| weight * factor(i)).collect();
            total.add_lower(1.0, weighted(rows, &factors).view().transpose(), rows.view().transpose());
        };
        let is_mixture = exact && matches!(self.link, Link::LogDensities(_));
        for class in 0..self.n_classes {
            let share =
                |i: usize| if exact { block.shares[(i, class)] } else { block.shares[(i, class)].abs() };
            add(&self.class_slopes(class, &block.priors, None, &units), &|i| block.priors[(i, class)]);
            if is_mixture {
                add(&block.slopes[class].clone().plus(-1.0, &block.scores), &|i| -share(i));
            }
            let Some(terms) = block.terms.get(class) else { continue };
            let (ones, mut rows) = (vec![1.0; units.len()], Matrix::zeros(units.len(), params.len()));
            self.spread(&ones, &units, (self.intercepts.start + class, self.slopes.start), &mut rows);
            if let Some(column) = self.variances.clone().nth(class) {
                // The 2 × 2 curvature in the predictor and the log variance, as a sum of two squares.
                let tilt = |i: usize| if exact { terms[i].cross_curvature / terms[i].curvature } else { 0.0 };
                let mut alone = Matrix::zeros(units.len(), params.len());
                alone.col_mut(column).fill(1.0);
                let rest = |i: usize| terms[i].dispersion_curvature - tilt(i) * terms[i].cross_curvature;
                add(&alone, &|i| share(i) * if exact { rest(i) } else { 0.5 });
                (0..units.len()).for_each(|i| rows[(i, column)] = tilt(i));
            }
            add(&rows, &|i| share(i) * terms[i].curvature);
        }
        total.mirrored()
    }

    /// The sum of `task` over the blocks of units.
    pub fn total(&self, task: impl Fn(Range<usize>) -> Matrix + Sync) -> Matrix {
        parallel::reduce(0..self.weights.len(), BLOCK, &task, &|a: Matrix, b: Matrix| a.plus(1.0, &b))
    }

    /// Class sizes and outcome means under the first step's posterior, which are drawn together.
    fn start(&self, posterior: &Matrix) -> Vec<f64> {
        let (mut params, shares) = (vec![0.0; self.n_params()], weighted(posterior, &self.weights));
        let size = |class: usize| shares.col(class).iter().sum::<f64>() + 0.5;
        for (class, first) in (1..).zip(self.logits.clone().step_by(self.n_terms())) {
            params[first] = (size(class) / size(0)).ln();
        }
        for (class, place) in self.intercepts.clone().enumerate() {
            let values = self.analysis.outcome.map_or(&[][..], |(_, values)| values);
            params[place] = F::rough_predictor((dot(shares.col(class), values) / size(class)).into());
        }
        params
    }

    /// The estimate and, if it converged, `A⁻¹`.
    pub fn estimate(&self, posterior: &Matrix, control: &Control) -> Result<(Estimate, Option<Matrix>)> {
        let mut bounds = Constraints::default();
        let family = self.analysis.outcome.map(|(family, _)| family);
        let bounded = if family == Some(Distal::Gaussian) { &self.variances } else { &self.intercepts };
        bounds.lower.extend(bounded.clone().map(|param| (param, -FARTHEST)));
        bounds.upper.extend(
            bounded.clone().filter(|_| family == Some(Distal::Binomial)).map(|param| (param, FARTHEST)),
        );
        let settings = Settings { max_iter: 300, ..Settings::default() };
        let minimum = minimize(self, &bounds, &self.start(posterior), settings, &mut (), control)?;
        let held = bounds.held(&minimum.params);
        // A variance of 0 is no maximum, and a BCH mean beyond its bound would bias the slopes.
        let is_weighted = matches!(self.link, Link::Weights(_));
        let spoiled =
            !held.is_empty() && (!self.variances.is_empty() || is_weighted && !self.slopes.is_empty());
        let (diverging, inverse) =
            invert(self.curvature(Curvature::Observed, &minimum.params, &mut ()), &held)?;
        let inverse = inverse.filter(|_| minimum.converged && !spoiled);
        let outcomes = self.analysis.outcome.iter().flat_map(|(_, values)| values.iter().zip(&self.weights));
        let constant: f64 = outcomes.map(|(&value, weight)| weight * F::constant(value.into())).sum();
        let loglik = if is_weighted { f64::NAN } else { constant - minimum.value };
        Ok((Estimate { params: minimum.params, loglik, converged: inverse.is_some(), diverging }, inverse))
    }
}

impl<F: Family> Objective for Structural<'_, F> {
    type Workspace = ();

    fn workspace(&self) {}

    fn evaluate(&self, params: &[f64], gradient: &mut [f64], _: &mut ()) -> Feasible<f64> {
        let sums = self.total(|units| {
            let block = self.block(params, units.clone());
            let sums = [block.scores.t_apply(&self.weights[units]), vec![block.value]].concat();
            Matrix::from_vec(sums.len(), 1, sums).scaled(-1.0)
        });
        gradient.copy_from_slice(&sums.as_slice()[..params.len()]);
        Ok(sums[(params.len(), 0)])
    }

    /// Scoring is as slow as EM here, so it too takes the Hessian wherever that is definite.
    fn curvature(&self, kind: Curvature, params: &[f64], _: &mut ()) -> Matrix {
        let observed = self.total(|units| self.information(params, units, true));
        if kind == Curvature::Observed || Cholesky::new(observed.clone()).is_ok() {
            return observed;
        }
        self.total(|units| self.information(params, units, false))
    }
}

/// The flat directions of an information matrix, and its inverse on the others if it has one.
fn invert(mut information: Matrix, held: &[usize]) -> Feasible<(Matrix, Option<Matrix>)> {
    let all = Vec::from_iter(0..information.rows());
    // Large counts carry so much information that rounding would hide a flat direction.
    let scale =
        |param| if held.contains(&param) { 0.0 } else { information[(param, param)].max(1.0).sqrt().recip() };
    let scales: Vec<f64> = all.iter().copied().map(scale).collect();
    information = information.rescaled(&scales);
    let (values, vectors) = information.eigen()?;
    let (flat, curved) = all.split_at(values.partition_point(|&value| value < FLAT));
    let root = Matrix::from_fn(all.len(), curved.len(), |i, k| {
        scales[i] * vectors[(i, curved[k])] / values[curved[k]].sqrt()
    });
    let unscaled = |i: usize, k: usize| vectors[(i, k)] * if scales[i] > 0.0 { scales[i] } else { 1.0 };
    Ok((Matrix::from_fn(all.len(), flat.len(), unscaled), (values[0] > -FLAT).then(|| root.dot_t(&root))))
}

/// Each row times its factor.
pub(super) fn weighted(rows: &Matrix, factors: &[f64]) -> Matrix {
    let mut result = rows.clone();
    for j in 0..result.cols() {
        result.col_mut(j).iter_mut().zip(factors).for_each(|(entry, factor)| *entry *= factor);
    }
    result
}

/// Each row's exponentials scaled to a sum of 1, and the logarithm of their sum.
fn softmax(logits: &Matrix) -> (Matrix, Vec<f64>) {
    let (mut shares, mut totals) = (logits.clone(), Vec::with_capacity(logits.rows()));
    for start in (0..logits.rows()).step_by(simd::BLOCK) {
        let rows = start..logits.rows().min(start + simd::BLOCK);
        let mut lanes: Vec<Lane> =
            (0..logits.cols()).map(|k| Lane::padded(&logits.col(k)[rows.clone()])).collect();
        let logs = simd::dispatch(
            #[inline(always)]
            || simd::softmax(&mut lanes),
        );
        totals.extend_from_slice(&logs[..rows.len()]);
        for (k, lane) in lanes.iter().enumerate() {
            shares.col_mut(k)[rows.clone()].copy_from_slice(&lane[..rows.len()]);
        }
    }
    (shares, totals)
}
