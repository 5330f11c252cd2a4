//! The second stage: the polychoric, polyserial or Pearson correlation of two residuals, by maximum
//! likelihood given the margins (Olsson, 1979; Olsson, Drasgow and Dorans, 1982).
//!
//! With `s` a row's score for `ρ`, `t` that of the pair for the margins' parameters and `z` its
//! influence on those, its influence on `ρ` is `(s − zᵀ Σ w s t) / Σ w s²`.

use super::margin::{Context, Margin, Residual, exact_pulls};
use super::probit::Interval;
use crate::numeric::bivariate::Bivariate;
use crate::numeric::distributions::{normal_cdf, normal_pdf};
use crate::numeric::simd;

/// The largest size of a correlation.
pub const BOUND: f64 = 0.999;

pub struct Pair {
    pub rho: f64,
    /// The weight of the rows that have both values.
    pub count: f64,
    /// Whether a 2 × 2 table had one empty cell.
    pub adjusted: bool,
    /// On the covariance: by row or, where both margins share their cases, by cell of their table.
    pub influence: Vec<f64>,
}

/// A case of each margin, with their joint weight.
type Case = ([usize; 2], f64);

impl Pair {
    pub fn new(margins: [&Margin; 2], context: &Context) -> Self {
        let all = cases(margins, &context.weights);
        let residuals = |case: &Case| [0, 1].map(|side| &margins[side].residuals[case.0[side]]);
        let complete =
            |case: &Case| !residuals(case).iter().any(|residual| matches!(residual, Residual::Missing));
        let mut seen: Vec<Case> = all.iter().copied().filter(complete).collect();
        let count: f64 = seen.iter().map(|case| case.1).sum();
        if count == 0.0 {
            return Self { rho: 0.0, count, adjusted: false, influence: vec![0.0; all.len()] };
        }
        let is_fourfold = margins.iter().all(|margin| margin.shared.is_some()) && seen.len() == 4;
        let adjusted = is_fourfold && fill_empty_cell(&mut seen);
        seen.retain(|case| case.1 > 0.0);
        let rho = maximize(&seen.iter().map(|case| (residuals(case), case.1)).collect::<Vec<_>>());

        let (laws, mut scores, mut information) = (laws(rho), vec![0.0; all.len()], 0.0);
        let mut crossed = margins.map(|margin| vec![0.0; margin.estimates.len()]);
        for (case, score) in all.iter().zip(&mut scores).filter(|(case, _)| case.1 > 0.0 && complete(case)) {
            let Some((slope, _, pulls)) = terms::<true>(residuals(case), &laws) else { continue };
            (*score, information) = (slope, information + case.1 * slope * slope);
            for side in 0..2 {
                let pulls = pulls[side].map(|pull| case.1 * slope * pull);
                margins[side].add_score(&mut crossed[side], case.0[side], pulls, context);
            }
        }
        let (unit, information) = (margins[0].sd * margins[1].sd, information.max(f64::MIN_POSITIVE));
        let through = [0, 1].map(|side| {
            let mut pull: Vec<f64> = crossed[side].iter().map(|value| -value / information).collect();
            // A covariance also moves with the variances.
            if margins[side].residuals.iter().any(|residual| matches!(residual, Residual::Exactly(_))) {
                pull[crossed[side].len() - 1] += 0.5 * rho;
            }
            margins[side].standard_influence.apply(&pull)
        });
        let influence = all.iter().zip(scores).map(|(&([first, second], _), score)| {
            unit * (score / information + through[0][first] + through[1][second])
        });
        Self { rho, count, adjusted, influence: influence.collect() }
    }
}

/// The cells of the two-way table, row by row, or else the rows of the data.
fn cases(margins: [&Margin; 2], weights: &[f64]) -> Vec<Case> {
    let (Some(first), Some(second)) = (&margins[0].shared, &margins[1].shared) else {
        let case = |(row, &weight): (usize, &f64)| (margins.map(|margin| margin.case(row)), weight);
        return weights.iter().enumerate().map(case).collect();
    };
    let width = margins[1].residuals.len();
    let mut table = vec![0.0; margins[0].residuals.len() * width];
    for ((&a, &b), weight) in first.iter().zip(second).zip(weights) {
        table[a as usize * width + b as usize] += weight;
    }
    table.into_iter().enumerate().map(|(cell, weight)| ([cell / width, cell % width], weight)).collect()
}

/// One empty cell of a 2 × 2 table would put the correlation at ±1. It gets half an observation,
/// and the margins stay as they were (Savalei, 2011).
fn fill_empty_cell(cells: &mut [Case]) -> bool {
    let [empty] = (0..4).filter(|&cell| cells[cell].1 == 0.0).collect::<Vec<_>>()[..] else { return false };
    let moved = 0.5 * cells[empty ^ 1].1.min(cells[empty ^ 2].1).min(1.0);
    for (flip, sign) in [1.0, -1.0, -1.0, 1.0].into_iter().enumerate() {
        cells[empty ^ flip].1 += sign * moved;
    }
    true
}

/// The distributions for `ρ` and `−ρ`.
fn laws(rho: f64) -> [Bivariate; 2] {
    let law = Bivariate::new(rho);
    let mirrored = law.mirrored();
    [law, mirrored]
}

/// Newton steps that are kept inside a bracket.
fn maximize(cases: &[([&Residual; 2], f64)]) -> f64 {
    let (mut rho, mut low, mut high) = (rough(cases), -1.0, 1.0);
    for _ in 0..200 {
        let laws = laws(rho);
        let sums = simd::dispatch(
            #[inline(always)]
            || {
                let mut sums = (0.0, 0.0);
                for &(residuals, weight) in cases {
                    let (slope, curvature, _) = terms::<false>(residuals, &laws)?;
                    sums = (sums.0 + weight * slope, sums.1 + weight * curvature);
                }
                Some(sums)
            },
        );
        // A case that is all but impossible means that the correlation is too strong.
        let (slope, curvature) = sums.unwrap_or((-rho, 0.0));
        *(if slope > 0.0 || (slope == 0.0 && rho > 0.0) { &mut low } else { &mut high }) = rho;
        let next = rho + slope / curvature;
        if curvature > 0.0 && (next - rho).abs() < 1e-6 * laws[0].rest {
            return next.clamp(-BOUND, BOUND);
        }
        if low >= BOUND || high <= -BOUND || high - low < 1e-12 {
            break;
        }
        let inside = curvature > 0.0 && next > low && next < high;
        rho = if inside { next } else { 0.5 * (low + high) }.clamp(-BOUND, BOUND);
    }
    rho
}

/// The correlation of the residuals' expected values, corrected for their coarseness.
fn rough(cases: &[([&Residual; 2], f64)]) -> f64 {
    let [mut count, mut product, mut first, mut second] = [0.0; 4];
    for (residuals, weight) in cases {
        let [a, b] = residuals.map(|residual| match residual {
            Residual::Within(interval, _) => -interval.slopes().iter().sum::<f64>(),
            Residual::Exactly(z) => *z,
            Residual::Missing => 0.0,
        });
        (count, product) = (count + weight, product + weight * a * b);
        (first, second) = (first + weight * a * a, second + weight * b * b);
    }
    let rho = count * product / (first * second);
    if rho.is_finite() { rho.clamp(-0.9, 0.9) } else { 0.0 }
}

/// Of one case's log-likelihood: the slope in `ρ`, minus the second derivative and, if `PULLS`, the
/// derivatives that each margin's `add_score` takes. `None` if the probability is lost in rounding.
#[inline(always)]
pub fn terms<const PULLS: bool>(residuals: [&Residual; 2], laws: &[Bivariate; 2]) -> Option<Terms> {
    match residuals {
        [Residual::Within(first, _), Residual::Within(second, _)] => polychoric::<PULLS>(first, second, laws),
        [Residual::Within(first, _), Residual::Exactly(z)] => polyserial(first, *z, &laws[0]),
        [Residual::Exactly(z), Residual::Within(second, _)] => {
            polyserial(second, *z, &laws[0]).map(|(slope, curvature, [a, b])| (slope, curvature, [b, a]))
        }
        [Residual::Exactly(first), Residual::Exactly(second)] => Some(pearson(*first, *second, &laws[0])),
        _ => None,
    }
}

type Terms = (f64, f64, [[f64; 2]; 2]);

#[inline(always)]
fn polychoric<const PULLS: bool>(
    first: &Interval,
    second: &Interval,
    laws: &[Bivariate; 2],
) -> Option<Terms> {
    let law = &laws[usize::from(first.mirrored != second.mirrored)];
    let (top, bottom) = (law.terms(first.high, second.high), law.terms(first.low, second.low));
    let (left, right) = (law.terms(first.low, second.high), law.terms(first.high, second.low));
    let [probability, slope, bend] = [0, 1, 2].map(|k| top[k] - left[k] - right[k] + bottom[k]);
    if probability <= 1e-14 * top[0].max(first.high.cdf * second.high.cdf) {
        return None;
    }
    let pulls = |own: &Interval, other: &Interval| {
        let edge = |at: f64| {
            let below = |limit: f64| normal_cdf((limit - law.rho * at) / law.rest.sqrt());
            if at.is_finite() {
                normal_pdf(at) * (below(other.high.at) - below(other.low.at)) / probability
            } else {
                0.0
            }
        };
        own.restore([-edge(own.low.at), edge(own.high.at)])
    };
    let (slope, pulls) = (
        slope / probability,
        if PULLS { [pulls(first, second), pulls(second, first)] } else { [[0.0; 2]; 2] },
    );
    Some((first.sign() * second.sign() * slope, slope * slope - bend / probability, pulls))
}

/// Given `z`, a limit `t` becomes `(t − ρz)/√(1 − ρ²)`.
fn polyserial(interval: &Interval, z: f64, law: &Bivariate) -> Option<Terms> {
    let (rho, rest, sd) = (law.rho, law.rest, law.rest.sqrt());
    let limits = interval.restore([interval.low.at, interval.high.at]);
    let given = Interval::new((limits[0] - rho * z) / sd, (limits[1] - rho * z) / sd);
    if given.probability() < 1e-290 {
        return None;
    }
    let ([low, high], [lows, both, highs]) = (given.slopes(), given.curvatures());
    let limits = limits.map(|limit| if limit.is_finite() { limit } else { 0.0 });
    let speeds = limits.map(|limit| (rho * limit - z) / (rest * sd));
    let bends = [0, 1].map(|k| (limits[k] / sd + 3.0 * rho * speeds[k]) / rest);
    let curvature = lows * speeds[0].powi(2) + 2.0 * both * speeds[0] * speeds[1] + highs * speeds[1].powi(2);
    let pulls = [[low / sd, high / sd], exact_pulls(z, -z - rho * (low + high) / sd)];
    Some((low * speeds[0] + high * speeds[1], curvature - low * bends[0] - high * bends[1], pulls))
}

fn pearson(a: f64, b: f64, law: &Bivariate) -> Terms {
    let (rho, rest) = (law.rho, law.rest);
    let distance = (a * a - 2.0 * rho * a * b + b * b) / rest;
    let slope = (rho + a * b - rho * distance) / rest;
    let bend = (1.0 - distance + 2.0 * rho * (2.0 * slope - rho / rest)) / rest;
    (slope, -bend, [exact_pulls(a, (rho * b - a) / rest), exact_pulls(b, (rho * a - b) / rest)])
}
