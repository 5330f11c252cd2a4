//! The item types whose terms are not simply those of a family.

use super::{IMPOSSIBLE, Scratch, Terms, pair};
use crate::family::response::Link;
use crate::numeric::simd::{self, BLOCK, Lane, WIDTH};

/// The cumulative logit, several times as fast as the family's where all points have one level.
/// With `E = exp(η − τ)` at the threshold below and `c = exp(τ − τ′)` for the one above,
///
/// ```text
/// P(y) = (1 − c) E / ((1 + E)(1 + cE))
/// ```
///
/// The highest level has `c = 0`, and the lowest has `1 / (1 + E)` at the threshold above.
pub fn graded(
    level: usize,
    thresholds: &[f64],
    order: usize,
    predictor: &Lane,
    count: usize,
    terms: &mut Terms,
) {
    let (first, is_inner) = (level.max(1) - 1, level > 0 && level < thresholds.len());
    terms.resize(1, first..first + 1 + usize::from(is_inner), order);
    let (threshold, above) = (thresholds[first], f64::from(level > 0));
    let ratio = if is_inner { (threshold - thresholds[level]).exp() } else { 0.0 };
    let constant = if !is_inner {
        0.0
    } else if ratio < 1.0 {
        (-ratio).ln_1p()
    } else {
        IMPOSSIBLE
    };
    let odds = if ratio < 1.0 { ratio / (1.0 - ratio) } else { 0.0 };
    simd::dispatch(
        #[inline(always)]
        || {
            let (mut log, mut lower, mut upper) = (Lane::ZERO, Lane::ZERO, Lane::ZERO);
            for i in 0..count.next_multiple_of(WIDTH).min(BLOCK) {
                let x = (predictor[i] - threshold).clamp(-250.0, 250.0);
                let power = simd::exp(x);
                let inverse = 1.0 / ((1.0 + power) * (1.0 + ratio * power));
                log[i] = constant + above * x + simd::ln(inverse);
                lower[i] = power * (1.0 + ratio * power) * inverse;
                upper[i] = ratio * power * (1.0 + power) * inverse;
            }
            terms.log = log;
            if order > 0 {
                terms.first[0] = Lane::from_fn(|i| above - lower[i] - upper[i]);
                terms.first[1] = Lane::from_fn(|i| lower[i] - above - odds);
                if is_inner {
                    terms.first[2] = Lane::from_fn(|i| upper[i] + odds);
                }
            }
            if order > 1 {
                let (below, beyond) = (
                    Lane::from_fn(|i| lower[i] * (1.0 - lower[i])),
                    Lane::from_fn(|i| upper[i] * (1.0 - upper[i])),
                );
                let gap = odds * (1.0 + odds);
                terms.second[0] = Lane::from_fn(|i| -below[i] - beyond[i]);
                (terms.second[1], terms.second[2]) = (below, Lane::from_fn(|i| -below[i] - gap));
                if is_inner {
                    (terms.second[3], terms.second[4]) = (beyond, Lane::from_fn(|_| gap));
                    terms.second[5] = Lane::from_fn(|i| -beyond[i] - gap);
                }
            }
        },
    );
}

pub fn nominal(outcome: f64, order: usize, scratch: &mut Scratch, terms: &mut Terms) {
    let Scratch { predictors, shares, .. } = scratch;
    terms.resize(predictors.len(), 0..0, order);
    shares.evaluate(&[outcome], predictors);
    terms.log = shares.log_density;
    for a in (0..predictors.len()).filter(|_| order > 0) {
        terms.first[a] = shares.first(a);
        (0..=a).filter(|_| order > 1).for_each(|b| terms.second[pair(a, b)] = shares.second(a, b));
    }
}

/// With `Sₖ = P(y ≥ k)`: `∂ℓ/∂τₖ = Sₖ − [y ≥ k]`, `∂²ℓ/∂τₖ∂τₗ = SₖSₗ − Sₖ` for `k ≥ l`, and `∂η = −Σₖ ∂τₖ`.
pub fn adjacent(outcome: f64, steps: &[f64], order: usize, scratch: &mut Scratch, terms: &mut Terms) {
    let Scratch { predictors, shares, .. } = scratch;
    let (predictor, mut sum) = (predictors[0], Lane::ZERO);
    predictors.clear();
    for step in steps {
        sum.update(|i, sum| sum + predictor[i] - step);
        predictors.push(sum);
    }
    shares.evaluate(&[outcome], predictors);
    terms.resize(1, 0..steps.len(), order);
    (terms.log, terms.first[0]) = (shares.log_density, Lane::ZERO);
    let above = &mut shares.probabilities;
    for k in (1..=steps.len()).rev().filter(|_| order > 0) {
        let (tail, is_reached) = (above[k], f64::from(outcome >= k as f64));
        above[k - 1].add(&tail);
        terms.first[k] = Lane::from_fn(|i| tail[i] - is_reached);
        terms.first[0].update(|i, sum| sum + is_reached - tail[i]);
    }
    if order > 1 {
        let mut total = Lane::ZERO;
        for k in 1..=steps.len() {
            let mut mixed = Lane::ZERO;
            for l in 1..=steps.len() {
                let (high, low) = (&above[k.max(l)], &above[k.min(l)]);
                let second = Lane::from_fn(|i| high[i] * (low[i] - 1.0));
                mixed.update(|i, sum| sum - second[i]);
                terms.second[pair(k.max(l), k.min(l))] = second;
            }
            total.update(|i, sum| sum - mixed[i]);
            terms.second[pair(k, 0)] = mixed;
        }
        terms.second[0] = total;
    }
}

pub fn guessing(link: Link, outcome: f64, own: &[f64], predictor: &[f64], terms: &mut Terms) {
    let (threshold, guess, rest) = (own[0], own[1], 1.0 - own[1]);
    terms.resize(1, 0..2, 2);
    for (i, predictor) in predictor.iter().enumerate() {
        // The log density, and its derivatives in `x = η − τ` and in `g`.
        let [log, x, g, xx, xg] = if outcome == 0.0 {
            let series = link.log_rest(predictor - threshold);
            [series[0] + rest.ln(), series[1], -1.0 / rest, series[2], 0.0]
        } else {
            let series = link.log_mean(predictor - threshold);
            let known = series[0].exp();
            let (slope, bend) = (known * series[1], known * (series[2] + series[1] * series[1]));
            let chance = (guess + rest * known).max(1e-100);
            let (x, g) = (rest * slope / chance, (1.0 - known) / chance);
            [chance.ln(), x, g, rest * bend / chance - x * x, -slope / chance - x * g]
        };
        terms.log[i] = log;
        terms.first.iter_mut().zip([x, -x, g]).for_each(|(lane, value)| lane[i] = value);
        terms.second.iter_mut().zip([xx, -xx, xx, xg, -xg, -g * g]).for_each(|(lane, value)| lane[i] = value);
    }
}
