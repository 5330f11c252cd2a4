//! Principal stratification in a trial with noncompliance (Imbens and Rubin, 1997).
//!
//! A person is a complier, a never-taker or an always-taker. One who takes what was assigned is a
//! complier or else of the stratum that always does so; anyone else is of that stratum:
//!
//! ```text
//! f(d, y | z) = [d = z] π꜀ f(y | η + effect) + πₛ f(y | η + shift)     s = always if d = 1, else never
//! ```
//!
//! The tables `outcome`, `effect` and `shift` give those indices, and `never` and `always` the logits
//! against compliers; a stratum without columns does not exist. The columns of `shift` are those of
//! [`Compliance::shifts`]. `observed` has `z`, `d` and `y`, which is NaN if missing. `ln σ` comes last.

use std::ops::Range;

use rand::RngExt;
use serde::Deserialize;
use serde_json::Value;

use crate::control::Control;
use crate::error::{Feasible, Result};
use crate::likelihood::indices::{Index, Indices, RowFunction, Total, covariance_of};
use crate::likelihood::{Answer, Arrays, Likelihood, Model, UnitScores};
use crate::numeric::distributions::LN_2PI;
use crate::numeric::random::Stream;
use crate::numeric::{Columns, Jet, Matrix, add_scaled, simd};

const OUTCOME: usize = 0;
const EFFECT: usize = 1;
const SHIFT: usize = 2;
/// The logit of never-takers; that of always-takers follows.
const LOGITS: usize = 3;
const SPREAD: usize = 5;
const N: usize = 6;

#[derive(Debug, Clone, Deserialize)]
pub struct Compliance {
    pub binary: bool,
    /// The indices are for `(y − centre) / scale`.
    pub centre: f64,
    pub scale: f64,
    /// For each column of `shift`: its stratum's `d`, and whether it applies only where `z = 1`.
    pub shifts: Vec<(usize, bool)>,
    /// In place of the model, least squares of `y` and of `d` on `z` and the covariates, which are the
    /// tables `outcome` and `effect`. The derived values are the two slopes of `z`, and their ratio.
    pub contrasts: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Question {
    /// The probability of each stratum given all that was observed, or given the covariates alone.
    Posterior,
    Prior,
    /// The mean outcome of each stratum in each arm, and the residual SD.
    Means,
}

struct Trial<'a> {
    model: &'a Compliance,
    indices: Indices<'a, N>,
    observed: Columns<'a>,
    /// Of the normal density, in the units of `y`.
    constant: f64,
}

impl Compliance {
    fn trial<'a>(&'a self, data: &Arrays<'a>, weights: Option<&'a [f64]>) -> Result<Trial<'a>> {
        let (observed, mut indices) =
            (data.floats("observed")?, std::array::from_fn(|_| Index::scalar(0, false)));
        let mut end = 0;
        for (index, name) in indices.iter_mut().zip(["outcome", "effect", "shift", "never", "always"]) {
            *index = Index::of(data, name, end).unwrap_or(Index::scalar(end, false));
            end = index.params.end;
        }
        indices[SPREAD] = Index::scalar(end, !self.binary && !self.contrasts);
        let constant = -0.5 * LN_2PI - self.scale.ln();
        Ok(Trial {
            model: self,
            constant,
            indices: Indices { indices, n_rows: observed.rows(), weights },
            observed,
        })
    }
}

impl Model for Compliance {
    fn bind<'a>(&'a self, data: &Arrays<'a>, weights: Option<&'a [f64]>) -> Result<Box<dyn Likelihood + 'a>> {
        Ok(Box::new(self.trial(data, weights)?))
    }

    fn answer(&self, question: Value, data: &Arrays, params: &[f64], _: &Control) -> Result<Answer> {
        let (trial, question) = (self.trial(data, None)?, serde_json::from_value(question)?);
        let (covariance, mut values, mut errors) = (covariance_of(data), Vec::new(), Vec::new());
        let mut add = |function: &dyn RowFunction<N, 0>| {
            values.push(trial.indices.each(params, &function));
            errors.extend(
                covariance.iter().map(|covariance| trial.indices.errors(params, covariance, function)),
            );
        };
        for stratum in trial.strata() {
            match question {
                Question::Posterior => add(&|row, at| trial.posterior(row, at, stratum)),
                Question::Prior => add(&|_, at| trial.log_share(at, stratum).exp()),
                Question::Means => [false, true].into_iter().for_each(|arm| {
                    let added = trial.added(stratum, arm);
                    add(&|_, at| trial.mean(params, &added, at));
                }),
            }
        }
        let sd = self.scale * trial.indices.indices[SPREAD].constant(params).exp();
        let table = |columns: &[Vec<f64>]| Matrix::from_columns(trial.n_units(), columns);
        Ok([("values", table(&values)), ("errors", table(&errors)), ("sd", Matrix::from_diagonal(&[sd]))]
            .into())
    }
}

/// Compliers are `None`; the others are known by their `d`.
type Stratum = Option<usize>;

impl Trial<'_> {
    fn has(&self, taken: usize) -> bool {
        !self.indices.indices[LOGITS + taken].params.is_empty()
    }

    fn strata(&self) -> impl Iterator<Item = Stratum> {
        [None, Some(0), Some(1)].into_iter().filter(|stratum| stratum.is_none_or(|taken| self.has(taken)))
    }

    /// The log of the sum of the strata's odds against compliers, in the two logits.
    #[inline(always)]
    fn log_odds(&self, at: [f64; N]) -> Jet<2, 2> {
        let logit = |taken: usize| if self.has(taken) { at[LOGITS + taken] } else { f64::NEG_INFINITY };
        let top = logit(0).max(logit(1)).max(0.0);
        let (never, always) = (simd::exp(logit(0) - top), simd::exp(logit(1) - top));
        let total = simd::exp(-top) + never + always;
        let (never, always) = (never / total, always / total);
        let bends = [[never * (1.0 - never), -never * always], [-never * always, always * (1.0 - always)]];
        Jet { value: top + total.ln(), slopes: [never, always], bends }
    }

    fn log_share(&self, at: [f64; N], stratum: Stratum) -> Jet<N, 0> {
        let mut log = stratum.map_or(Jet::constant(0.0), |own| Jet::argument(LOGITS + own, at[LOGITS + own]));
        let odds = self.log_odds(at);
        log.add_derivatives(-1.0, &odds, [&[LOGITS], &[LOGITS + 1]]);
        log + -odds.value
    }

    /// `ln f(y)`, in its index and in `ln σ`.
    #[inline(always)]
    fn log_outcome(&self, y: f64, index: f64, log_sd: f64) -> Jet<2, 2> {
        if y.is_nan() {
            return Jet::constant(0.0);
        } else if self.model.binary {
            return (Jet::argument(0, index) * (1.0 - 2.0 * y)).softplus() * -1.0;
        }
        let precision = (-log_sd).exp();
        let z = ((y - self.model.centre) / self.model.scale - index) * precision;
        let (value, both) = (self.constant - 0.5 * z * z - log_sd, -2.0 * z * precision);
        Jet {
            value,
            slopes: [z * precision, z * z - 1.0],
            bends: [[-precision * precision, both], [both, -2.0 * z * z]],
        }
    }

    /// `ln f(d, y)`, and the log odds that the row is a noncomplier. With `p` the probability of that,
    /// the derivatives are the mean of the two strata's, plus `p(1 − p)` times the square of those of the odds.
    #[inline(always)]
    fn mixed<const H: usize>(&self, row: usize, at: [f64; N]) -> (Jet<N, H>, Jet<N, 0>) {
        let (taken, y) = (self.observed.col(1)[row] as usize, self.observed.col(2)[row]);
        let part = |is_possible: bool, own: usize| {
            if is_possible {
                self.log_outcome(y, at[OUTCOME] + at[own], at[SPREAD])
            } else {
                Jet::constant(f64::NEG_INFINITY)
            }
        };
        let complier = part(self.observed.col(0)[row] == taken as f64, EFFECT);
        let other = part(self.has(taken), SHIFT) + at[LOGITS + taken];
        let (mut log, mut gap) =
            (Jet::<N, H>::constant(0.0), Jet::argument(LOGITS + taken, other.value - complier.value));
        let (odds, small) = (self.log_odds(at), simd::exp(-gap.value.abs()));
        let share = if gap.value > 0.0 { 1.0 } else { small } / (1.0 + small);
        for (inner, own, weight, sign) in
            [(&complier, EFFECT, 1.0 - share, -1.0), (&other, SHIFT, share, 1.0)]
        {
            log.add_derivatives(weight, inner, [&[OUTCOME, own], &[SPREAD]]);
            gap.add_derivatives(sign, inner, [&[OUTCOME, own], &[SPREAD]]);
        }
        log.add_derivatives(-1.0, &odds, [&[LOGITS], &[LOGITS + 1]]);
        log.slopes[LOGITS + taken] += share;
        for (bends, slope) in log.bends.iter_mut().zip(gap.slopes) {
            add_scaled(bends, share * (1.0 - share) * slope, &gap.slopes);
        }
        log.value = complier.value.max(other.value) + small.ln_1p() - odds.value;
        (log, gap)
    }

    fn posterior(&self, row: usize, at: [f64; N], stratum: Stratum) -> Jet<N, 0> {
        let gap = self.mixed::<0>(row, at).1;
        match stratum {
            Some(own) if self.observed.col(1)[row] != own as f64 => {
                Jet::constant(if gap.value.is_nan() { f64::NAN } else { 0.0 })
            }
            _ => ((gap * if stratum.is_some() { -1.0 } else { 1.0 }).softplus() * -1.0).exp(),
        }
    }

    fn density<const H: usize>(&self) -> impl RowFunction<N, H> {
        |row: usize, at: [f64; N]| {
            if !self.model.contrasts {
                return self.mixed(row, at).0;
            }
            let (taken, y) = (self.observed.col(1)[row], self.observed.col(2)[row]);
            let square = |k: usize, target: f64| {
                Jet::argument(k, at[k]).through([-0.5 * (target - at[k]).powi(2), target - at[k], -1.0])
            };
            let y = (y - self.model.centre) / self.model.scale;
            if y.is_nan() { Jet::constant(0.0) } else { square(OUTCOME, y) + square(EFFECT, taken) }
        }
    }

    /// The parameters that a stratum in an arm adds to the outcome's index.
    fn added(&self, stratum: Stratum, arm: bool) -> Vec<usize> {
        let [effect, shift] = [EFFECT, SHIFT].map(|k| self.indices.indices[k].params.clone());
        let Some(taken) = stratum else { return effect.filter(|_| arm).collect() };
        let applies = |&(own, if_assigned): &(usize, bool)| own == taken && (arm || !if_assigned);
        shift.zip(&self.model.shifts).filter(|(_, column)| applies(column)).map(|(param, _)| param).collect()
    }

    /// The mean outcome. Its slope in the `added` parameters stands in the place of `SPREAD`.
    fn mean(&self, params: &[f64], added: &[usize], at: [f64; N]) -> Jet<N, 0> {
        let added = Jet::argument(SPREAD, added.iter().map(|&param| params[param]).sum());
        let index = Jet::argument(OUTCOME, at[OUTCOME]) + added;
        let logistic = || ((index * -1.0).softplus() * -1.0).exp();
        if self.model.binary { logistic() } else { index * self.model.scale + self.model.centre }
    }

    /// The complier average effect; then for each stratum its share, and its mean outcome in each arm.
    fn reported(&self, params: &[f64]) -> Vec<Total> {
        if self.model.contrasts {
            return self.contrasts(params);
        }
        // One more parameter collects the slope that the added ones share.
        let (mut indices, longer) = (self.indices.clone(), [params, &[0.0]].concat());
        indices.indices[SPREAD] = Index::scalar(params.len(), true);
        let sum = |function: &dyn RowFunction<N, 0>, added: &[usize]| {
            let mut total = indices.total(&longer, &function);
            let slope = total.slopes.pop().unwrap_or(0.0);
            added.iter().for_each(|&param| total.slopes[param] = slope);
            total
        };
        let (everyone, mut totals) = (sum(&|_, _| Jet::constant(1.0), &[]), Vec::new());
        for stratum in self.strata() {
            let share = |at| self.log_share(at, stratum).exp();
            let members = sum(&|_, at| share(at), &[]);
            totals.push(members.over(&everyone));
            for arm in [false, true] {
                let added = self.added(stratum, arm);
                let outcomes = sum(&|_, at| share(at) * self.mean(params, &added, at), &added);
                totals.push(outcomes.over(&members));
            }
        }
        totals.insert(0, totals[2].clone().plus(-1.0, &totals[1]));
        totals
    }

    /// `z` is the last column of both tables, and is not scaled.
    fn contrasts(&self, params: &[f64]) -> Vec<Total> {
        let slope = |run: &Range<usize>, scale: f64| Total {
            value: scale * params[run.end - 1],
            slopes: (0..params.len()).map(|param| scale * f64::from(param == run.end - 1)).collect(),
            bends: Matrix::default(),
        };
        let intention = slope(&self.indices.indices[OUTCOME].params, self.model.scale);
        let uptake = slope(&self.indices.indices[EFFECT].params, 1.0);
        vec![intention.over(&uptake), intention, uptake]
    }
}

impl Likelihood for Trial<'_> {
    fn n_units(&self) -> usize {
        self.indices.n_rows
    }

    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        let total = self.indices.total(params, &self.density::<0>());
        gradient.copy_from_slice(&total.slopes);
        Ok(total.value)
    }

    fn log_densities(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        Ok(self.indices.each(params, &self.density::<0>()))
    }

    fn scores<'a>(&'a self, params: &'a [f64]) -> Feasible<UnitScores<'a>> {
        Ok(self.indices.scores(params, self.density::<0>()))
    }

    fn information(&self, params: &[f64]) -> Option<Matrix> {
        Some(self.indices.total(params, &self.density::<N>()).bends.scaled(-1.0))
    }

    /// Later starts draw the strata apart in either direction.
    fn start(&self, index: usize, stream: &mut Stream) -> Vec<f64> {
        let mut params = vec![0.0; self.indices.n_params()];
        let apart = self.indices.indices[EFFECT].params.start..self.indices.indices[SHIFT].params.end;
        apart.filter(|_| index > 0).for_each(|param| params[param] = stream.random_range(-2.0..2.0));
        params
    }

    /// Without the exclusion restriction, the strata of an arm can trade places.
    fn n_starts(&self) -> usize {
        let is_free = self.model.shifts.iter().any(|&(_, if_assigned)| if_assigned);
        if self.model.contrasts {
            1
        } else if is_free {
            20
        } else {
            4
        }
    }

    fn derived(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        Ok(Total::values(&self.reported(params)))
    }

    fn derived_slopes(&self, params: &[f64]) -> Option<Matrix> {
        Some(Total::jacobian(&self.reported(params), params.len()))
    }
}
