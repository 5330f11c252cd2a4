//! A categorical item with predictors, written as its probabilities at `x = 0` times a smooth factor.
//!
//! ```text
//! f = p_y · exp(g)      g = Σₑ aₑ ηₑ − Σₘ ln Zₘ      Zₘ = Σ_c p_c exp(b_mc η_e(c))      ηₑ = xᵀβₑ
//! ```
//!
//! A [`Logit`] gives the indicators `a` and `b`. Intercepts on the logit scale would run to infinity
//! in a class that never gives some answer; here that is the ordinary bound `p = 0`.

use std::marker::PhantomData;
use std::ops::Range;

use super::density::{add_products, linear, predictor_lanes, times};
use super::{Density, MISSING, Sums};
use crate::numeric::Matrix;
use crate::numeric::random::{Stream, pick};
use crate::numeric::simd::{self, Lane};

/// Larger predictors count as this one, so that squared ratios stay finite.
const LARGEST_PREDICTOR: f64 = 150.0;

pub trait Logit: Send + Sync {
    /// The number of sums `Zₘ`.
    const N_SUMS: usize;

    fn n_equations(n_levels: usize) -> usize;

    /// `e(c)`.
    fn equation(level: usize) -> usize;

    /// `aₑ` for these answers.
    fn in_numerator(equation: usize, answers: &Lane) -> Lane;

    /// `b_mc` for these answers.
    fn in_sum(sum: usize, level: usize, answers: &Lane) -> Lane;
}

/// The parameters are the probabilities, then the slopes of each equation.
pub struct Tilted<'a, L> {
    /// The item's position among the columns of codes, and its codes.
    column: (usize, &'a [u8]),
    predictors: Vec<&'a [f64]>,
    probabilities: Vec<f64>,
    slopes: Vec<f64>,
    logit: PhantomData<L>,
}

/// A block of units with given answers.
struct Block {
    /// 1 where there is an answer.
    seen: Lane,
    answers: Lane,
    terms: Vec<Lane>,
    /// `ηₑ` and `exp(ηₑ)`.
    equations: Vec<(Lane, Lane)>,
}

/// The derivatives of one `ln Zₘ`, which are 0 where the answer is missing.
struct Slopes {
    /// In each `p_c`.
    levels: Vec<Lane>,
    /// In each `ηₑ`.
    equations: Vec<Lane>,
}

impl<'a, L: Logit> Tilted<'a, L> {
    pub fn new(
        column: (usize, &'a [u8]),
        predictors: Vec<&'a [f64]>,
        n_levels: usize,
        mut params: Vec<f64>,
    ) -> Self {
        let slopes = params.split_off(n_levels);
        Self { column, predictors, probabilities: params, slopes, logit: PhantomData }
    }

    fn is_unanswered(&self, units: Range<usize>) -> bool {
        self.column.1[units].iter().all(|&code| code == MISSING)
    }

    #[inline(always)]
    fn block(&self, units: Range<usize>) -> Block {
        let (mut seen, mut answers) = (Lane::ZERO, Lane::ZERO);
        for ((seen, answer), &code) in seen.iter_mut().zip(&mut *answers).zip(&self.column.1[units.clone()]) {
            (*seen, *answer) = (f64::from(code != MISSING), if code == MISSING { 0.0 } else { code.into() });
        }
        let (terms, mut equations) = (predictor_lanes(&self.predictors, units), Vec::new());
        for slopes in self.slopes.chunks(terms.len()) {
            let mut predictor = linear(0.0, &terms, slopes);
            predictor.update(|_, value| value.clamp(-LARGEST_PREDICTOR, LARGEST_PREDICTOR));
            let mut odds = predictor;
            odds.iter_mut().for_each(|value| *value = simd::exp(*value));
            equations.push((predictor, odds));
        }
        Block { seen, answers, terms, equations }
    }

    /// `exp(b_mc η)`.
    #[inline(always)]
    fn tilt(&self, block: &Block, sum: usize, level: usize) -> Lane {
        let (is_tilted, odds) =
            (L::in_sum(sum, level, &block.answers), &block.equations[L::equation(level)].1);
        Lane::from_fn(|i| if is_tilted[i] > 0.0 { odds[i] } else { 1.0 })
    }

    /// `Zₘ`.
    #[inline(always)]
    fn total(&self, block: &Block, sum: usize) -> Lane {
        let mut total = Lane::ZERO;
        for (level, probability) in self.probabilities.iter().enumerate() {
            let tilt = self.tilt(block, sum, level);
            total.update(|i, total| total + probability * tilt[i]);
        }
        total
    }

    /// `ln f`, as if no answer were missing.
    #[inline(always)]
    fn log_density(&self, block: &Block) -> Lane {
        let mut ratio = Lane::from_fn(|i| self.probabilities[block.answers[i] as usize]);
        for sum in 0..L::N_SUMS {
            let total = self.total(block, sum);
            ratio.update(|i, ratio| ratio / total[i]);
        }
        for value in ratio.iter_mut() {
            *value = simd::ln(*value);
        }
        for (equation, (predictor, _)) in block.equations.iter().enumerate() {
            let is_own = L::in_numerator(equation, &block.answers);
            ratio.update(|i, log| log + is_own[i] * predictor[i]);
        }
        ratio
    }

    #[inline(always)]
    fn sum_slopes(&self, block: &Block, sum: usize) -> Slopes {
        let total = self.total(block, sum);
        let inverse = Lane::from_fn(|i| block.seen[i] / total[i]);
        let mut slopes = Slopes {
            levels: Vec::with_capacity(self.probabilities.len()),
            equations: vec![Lane::ZERO; block.equations.len()],
        };
        for (level, probability) in self.probabilities.iter().enumerate() {
            let (ratio, is_tilted) =
                (times(&self.tilt(block, sum, level), &inverse), L::in_sum(sum, level, &block.answers));
            slopes.equations[L::equation(level)]
                .update(|i, share| share + probability * is_tilted[i] * ratio[i]);
            slopes.levels.push(ratio);
        }
        slopes
    }

    /// `∂ ln p_y / ∂p_c`.
    #[inline(always)]
    fn own_slope(&self, block: &Block, level: usize) -> Lane {
        let slope = 1.0 / self.probabilities[level];
        Lane::from_fn(|i| if block.answers[i] == level as f64 { block.seen[i] * slope } else { 0.0 })
    }

    /// `∂g`, for each parameter.
    fn smooth_scores(&self, block: &Block) -> Vec<Lane> {
        let numerator = |equation| times(&L::in_numerator(equation, &block.answers), &block.seen);
        let levels = vec![Lane::ZERO; self.probabilities.len()];
        let mut scores =
            Slopes { levels, equations: (0..block.equations.len()).map(numerator).collect() }.expanded(block);
        for sum in 0..L::N_SUMS {
            for (score, slope) in scores.iter_mut().zip(self.sum_slopes(block, sum).expanded(block)) {
                score.update(|i, score| score - slope[i]);
            }
        }
        scores
    }

    /// The first slope of an equation.
    fn first(&self, equation: usize) -> usize {
        self.probabilities.len() + equation * self.predictors.len()
    }

    /// The probability of each level, in every unit of the block.
    fn chances(&self, block: &mut Block) -> Vec<Lane> {
        let chance = |level: usize| {
            block.answers = Lane::from_fn(|_| level as f64);
            let logs = self.log_density(block);
            Lane::from_fn(|i| logs[i].exp())
        };
        (0..self.probabilities.len()).map(chance).collect()
    }
}

impl Slopes {
    /// One lane per parameter.
    fn expanded(&self, block: &Block) -> Vec<Lane> {
        let slopes =
            self.equations.iter().flat_map(|slope| block.terms.iter().map(|term| times(slope, term)));
        self.levels.iter().copied().chain(slopes).collect()
    }
}

impl<L: Logit> Density for Tilted<'_, L> {
    fn add_log(&self, units: Range<usize>, total: &mut Lane) {
        if self.is_unanswered(units.clone()) {
            return;
        }
        simd::dispatch(
            #[inline(always)]
            || {
                let block = self.block(units);
                total.add(&times(&self.log_density(&block), &block.seen));
            },
        );
    }

    /// A constant is added to the slopes of the probabilities, so that they add up as counts do.
    fn accumulate(&self, units: Range<usize>, weights: &Lane, total: &mut Sums) {
        if self.is_unanswered(units.clone()) {
            return;
        }
        simd::dispatch(
            #[inline(always)]
            || {
                let block = self.block(units);
                let (count, mut residuals) = (weights.dot(&block.seen), Vec::new());
                for level in 0..self.probabilities.len() {
                    total.gradient[level] +=
                        weights.dot(&self.own_slope(&block, level)) + L::N_SUMS as f64 * count;
                }
                for equation in 0..block.equations.len() {
                    residuals.push(times(&L::in_numerator(equation, &block.answers), &block.seen));
                }
                for sum in 0..L::N_SUMS {
                    let Slopes { levels, equations } = self.sum_slopes(&block, sum);
                    for (level, ratio) in levels.iter().enumerate() {
                        let cost = weights.dot(ratio);
                        total.gradient[level] -= cost;
                        total.information[(level, level)] += cost / L::N_SUMS as f64;
                    }
                    for (e, share) in equations.iter().enumerate() {
                        residuals[e].update(|i, residual| residual - share[i]);
                        for (f, other) in equations[..=e].iter().enumerate() {
                            let factor =
                                Lane::from_fn(|i| weights[i] * share[i] * (f64::from(e == f) - other[i]));
                            add_products(
                                &mut total.information,
                                (self.first(e), self.first(f)),
                                &factor,
                                &block.terms,
                            );
                        }
                    }
                }
                for (equation, residual) in residuals.iter().enumerate() {
                    let weighted = times(weights, residual);
                    for (slope, term) in total.gradient[self.first(equation)..].iter_mut().zip(&block.terms) {
                        *slope += weighted.dot(term);
                    }
                }
            },
        );
    }

    fn scores(&self, units: Range<usize>) -> Vec<Lane> {
        let block = self.block(units);
        let mut scores = self.smooth_scores(&block);
        (0..self.probabilities.len()).for_each(|level| scores[level].add(&self.own_slope(&block, level)));
        scores
    }

    /// With `s = ∂ ln p_y`, it is `s ∂gᵀ + ∂g sᵀ + ∂g ∂gᵀ + Σₘ (∂ ln Zₘ ∂ ln Zₘᵀ − ∂²Zₘ / Zₘ)`.
    fn curvature(&self, units: Range<usize>, weights: &Lane) -> Matrix {
        let block = self.block(units);
        let smooth = self.smooth_scores(&block);
        let mut total = Matrix::zeros(smooth.len(), smooth.len());
        let own: Vec<_> = (0..self.probabilities.len()).map(|level| self.own_slope(&block, level)).collect();
        for (left, right) in [(&own, &smooth), (&smooth, &own), (&smooth, &smooth)] {
            add_lower(&mut total, weights, left, right);
        }
        for sum in 0..L::N_SUMS {
            let slopes = self.sum_slopes(&block, sum);
            let expanded = slopes.expanded(&block);
            add_lower(&mut total, weights, &expanded, &expanded);
            for (level, ratio) in slopes.levels.iter().enumerate() {
                let factor = times(weights, &times(ratio, &L::in_sum(sum, level, &block.answers)));
                for (j, term) in (self.first(L::equation(level))..).zip(&block.terms) {
                    total[(j, level)] -= factor.dot(term);
                }
            }
            for (e, share) in slopes.equations.iter().enumerate() {
                add_products(
                    &mut total,
                    (self.first(e), self.first(e)),
                    &Lane::from_fn(|i| -weights[i] * share[i]),
                    &block.terms,
                );
            }
        }
        total
    }

    fn moments(&self, units: Range<usize>) -> Vec<[Lane; 2]> {
        let mut block = self.block(units);
        let Block { seen, answers, .. } = block;
        let observed = |level: usize| Lane::from_fn(|i| seen[i] * f64::from(answers[i] == level as f64));
        self.chances(&mut block)
            .iter()
            .enumerate()
            .map(|(level, chance)| [observed(level), times(chance, &seen)])
            .collect()
    }

    fn draw(
        &self,
        units: Range<usize>,
        chosen: &[usize],
        stream: &mut Stream,
        codes: &mut [u8],
        _: &mut [f64],
    ) {
        let (chances, (column, given)) = (self.chances(&mut self.block(units.clone())), self.column);
        for &unit in chosen.iter().filter(|&&unit| given[unit] != MISSING) {
            codes[column * given.len() + unit] =
                pick(chances.iter().map(|chance| chance[unit - units.start]), stream) as u8;
        }
    }
}

/// Adds the lower triangle of `Σᵢ wᵢ leftᵢ rightᵢᵀ`.
fn add_lower(total: &mut Matrix, weights: &Lane, left: &[Lane], right: &[Lane]) {
    for (b, right) in right.iter().enumerate() {
        let weighted = times(weights, right);
        left.iter().enumerate().skip(b).for_each(|(a, left)| total[(a, b)] += weighted.dot(left));
    }
}
