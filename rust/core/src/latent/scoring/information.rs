//! The derivatives of the log-likelihood in the factors, for a block of persons at once.
//!
//! With `ℓ` the log probability of an answer, the test information is `I = Σ E[ℓₐℓ_b]`, over the items
//! that a person answered. Weighted likelihood adds `½ Σ_cd (I⁻¹)_cd Tₐ_cd` to the score `ℓₐ`:
//!
//! ```text
//! Warm (1989), Wang (2015):  Tₐ_cd = Σ E[ℓₐ(ℓ_cℓ_d + ℓ_cd)]      it removes the bias of order 1/n
//! Jeffreys:                  Tₐ_cd = ∂I_cd/∂θₐ                   the mode of L·√|I|
//! ```
//!
//! They are the same for logistic two-parameter, partial credit and nominal items.

use serde::Deserialize;

use super::bank::{Bank, Buffers};
use crate::latent::item::{Strip, Terms};
use crate::numeric::Matrix;
use crate::numeric::simd::{self, BLOCK, Lane};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Map,
    Wle,
    Jeffreys,
}

/// Sums over items. A lane's index has a digit for each of its axes.
pub struct Information {
    size: usize,
    method: Method,
    score: Vec<Lane>,
    observed: Vec<Lane>,
    expected: Vec<Lane>,
    /// `T`; empty for `Map`.
    third: Vec<Lane>,
    /// `ℓₐ` and `ℓₐ_b` of one answer, on its item's own axes.
    first: Vec<Lane>,
    second: Vec<Lane>,
    buffers: Box<Buffers>,
}

impl Information {
    pub fn new(size: usize, method: Method) -> Self {
        let lanes = |power: u32| vec![Lane::ZERO; size.pow(power)];
        Self {
            size,
            method,
            score: lanes(1),
            observed: lanes(2),
            expected: lanes(2),
            third: if method == Method::Map { Vec::new() } else { lanes(3) },
            first: lanes(1),
            second: lanes(2),
            buffers: Box::default(),
        }
    }

    pub fn clear(&mut self) {
        for lanes in [&mut self.score, &mut self.observed, &mut self.expected, &mut self.third] {
            lanes.fill(Lane::ZERO);
        }
    }

    /// Adds an item, for those whose `answers` are not missing.
    pub fn add(&mut self, bank: &Bank, item: usize, lanes: &[Lane], answers: &Lane) {
        let (axes, levels) = (&bank.loadings[item], bank.levels(item));
        for level in (0..levels).map(|level| level as f64) {
            let (scratch, terms) = &mut *self.buffers;
            bank.values.curves[item].terms(level, Strip { lanes, count: BLOCK }, 2, scratch, terms);
            simd::dispatch(
                #[inline(always)]
                || {
                    let terms = &self.buffers.1;
                    differentiate(axes, terms, &mut self.first, &mut self.second);
                    let chance =
                        Lane::from_fn(|i| f64::from(answers[i] < levels as f64) * simd::exp(terms.log[i]));
                    self.add_level(axes, &chance, &Lane::from_fn(|i| f64::from(answers[i] == level)));
                },
            );
        }
    }

    #[inline(always)]
    fn add_level(&mut self, axes: &[(usize, Vec<f64>)], chance: &Lane, is_given: &Lane) {
        let (size, count, first, second) = (self.size, axes.len(), &self.first, &self.second);
        for c in 0..count {
            self.score[axes[c].0].update(|i, sum| sum + is_given[i] * first[c][i]);
            for d in 0..count {
                let (pair, bend) = (axes[c].0 * size + axes[d].0, &second[c * count + d]);
                let product = Lane::from_fn(|i| first[c][i] * first[d][i]);
                self.observed[pair].update(|i, sum| sum - is_given[i] * bend[i]);
                self.expected[pair].update(|i, sum| sum + chance[i] * product[i]);
                for a in (0..count).filter(|_| self.method != Method::Map) {
                    let (own, with_c, with_d) = (&first[a], &second[a * count + c], &second[a * count + d]);
                    let rest = match self.method {
                        Method::Wle => Lane::from_fn(|i| own[i] * bend[i]),
                        _ => Lane::from_fn(|i| with_c[i] * first[d][i] + with_d[i] * first[c][i]),
                    };
                    self.third[pair * size + axes[a].0]
                        .update(|i, sum| sum + chance[i] * (own[i] * product[i] + rest[i]));
                }
            }
        }
    }

    pub fn score(&self, person: usize) -> Vec<f64> {
        self.score.iter().map(|lane| lane[person]).collect()
    }

    pub fn observed(&self, person: usize) -> Matrix {
        Matrix::from_fn(self.size, self.size, |a, b| self.observed[a * self.size + b][person])
    }

    pub fn expected(&self, person: usize) -> Matrix {
        Matrix::from_fn(self.size, self.size, |a, b| self.expected[a * self.size + b][person])
    }

    /// Adds the weighting's part of a person's score. `inverse` is `I⁻¹`.
    pub fn add_weighting(&self, person: usize, inverse: &Matrix, score: &mut [f64]) {
        for (entry, lanes) in inverse.as_slice().iter().zip(self.third.chunks_exact(self.size)) {
            score.iter_mut().zip(lanes).for_each(|(score, lane)| *score += 0.5 * entry * lane[person]);
        }
    }
}

/// From derivatives in an item's predictors to those on its axes.
#[inline(always)]
fn differentiate(axes: &[(usize, Vec<f64>)], terms: &Terms, first: &mut [Lane], second: &mut [Lane]) {
    first[..axes.len()].fill(Lane::ZERO);
    second[..axes.len().pow(2)].fill(Lane::ZERO);
    for (a, (_, slopes)) in axes.iter().enumerate() {
        for (row, left) in slopes.iter().enumerate() {
            let lane = &terms.first[row];
            first[a].update(|i, sum| sum + left * lane[i]);
            for (b, (_, others)) in axes.iter().enumerate() {
                for (col, right) in others.iter().enumerate() {
                    let lane = terms.second(row, col);
                    second[a * axes.len() + b].update(|i, sum| sum + left * right * lane[i]);
                }
            }
        }
    }
}
