//! The log densities of a chunk of rows, with their derivatives in the arguments.

use std::ops::Range;

use super::Power;
use super::arguments::Arguments;
use crate::family::response::{Derivatives, Distribution, Order, Rows, Shares};
use crate::numeric::Matrix;
use crate::numeric::simd::{BLOCK, Lane};
use crate::parallel;

pub struct Terms {
    /// Without the constants.
    pub logs: Vec<f64>,
    /// Rows × arguments.
    pub first: Matrix,
    /// Rows × the pairs of arguments that were asked for.
    pub second: Matrix,
}

impl Arguments<'_> {
    /// The pairs `a ≥ b` of arguments whose second derivative need not be 0.
    pub fn pairs(&self) -> Vec<(usize, usize)> {
        let is_ordinal = self.model.response.family == Distribution::Ordinal;
        let all = (0..self.list.len()).flat_map(|a| (0..=a).map(move |b| (a, b)));
        all.filter(|&(a, b)| !is_ordinal || b == 0 || a <= b + 1).collect()
    }

    pub fn terms(
        &self,
        values: &[f64],
        params: &[f64],
        rows: &Range<usize>,
        pairs: &[(usize, usize)],
    ) -> Terms {
        let (response, size) = (&self.model.response, self.list.len());
        let (mut predictors, values) = (self.predictors(params, rows), &values[rows.clone()]);
        let mut terms = Terms {
            logs: vec![0.0; rows.len()],
            first: Matrix::zeros(rows.len(), size),
            second: Matrix::zeros(rows.len(), pairs.len()),
        };
        if response.family == Distribution::Nominal {
            terms.fill_nominal(values, &predictors, pairs);
            return terms;
        }
        if let Some(power) = self.model.power {
            for i in 0..rows.len() {
                predictors[(i, 1)] += predictors[(i, 2)] * power.term(response.link(), predictors[(i, 0)])[0];
            }
        }
        let mut found = Derivatives::default();
        for block in parallel::blocks(0..rows.len(), BLOCK) {
            let part =
                |argument: Option<usize>| argument.map_or(&[][..], |a| &predictors.col(a)[block.clone()]);
            let given = Rows {
                values: &values[block.clone()],
                trials: self.trials.map_or(&[], |trials| &trials[rows.clone()][block.clone()]),
                predictor: part(Some(0)),
                dispersion: part(self.dispersion),
                zero: part(self.zero),
                thresholds: self.thresholds(&params[self.list[0].params.end..]),
            };
            response.evaluate(&given, Order::Second, &mut found);
            terms.logs[block.clone()].copy_from_slice(&found.of(0, 0, 0)[..block.len()]);
            match self.model.power {
                Some(power) => self.fill_power(power, &found, &predictors, &block, &mut terms),
                None if response.family == Distribution::Ordinal => {
                    terms.fill_ordinal(given.values, &found, &block, pairs);
                }
                None => {
                    let slot = |a: usize| if Some(a) == self.zero { 2 } else { a };
                    terms.fill(
                        &block,
                        pairs,
                        |a| *found.along(&[slot(a)]),
                        |a, b| *found.along(&[slot(a), slot(b)]),
                    );
                }
            }
        }
        terms
    }

    /// `later` is what follows the mean.
    pub fn thresholds<'p>(&self, later: &'p [f64]) -> &'p [f64] {
        if self.model.response.family == Distribution::Ordinal { later } else { &[] }
    }

    /// With `s = s₀ + δ g(η)`, from the derivatives in `(η, s)` to those in `(η, s₀, δ)`.
    fn fill_power(
        &self,
        power: Power,
        found: &Derivatives,
        at: &Matrix,
        block: &Range<usize>,
        terms: &mut Terms,
    ) {
        for (k, i) in block.clone().enumerate() {
            let [g, slope, bend] = power.term(self.model.response.link(), at[(i, 0)]);
            let [x, s, xx, xs, ss] =
                [(1, 0), (0, 1), (2, 0), (1, 1), (0, 2)].map(|(a, b)| found.of(a, b, 0)[k]);
            let (delta, rate) = (at[(i, 2)], at[(i, 2)] * slope);
            let cross = xs + ss * rate;
            let second = [
                xx + rate * (xs + cross) + s * delta * bend,
                cross,
                ss,
                g * cross + s * slope,
                g * ss,
                g * g * ss,
            ];
            (0..3).zip([x + s * rate, s, s * g]).for_each(|(a, value)| terms.first[(i, a)] = value);
            (0..terms.second.cols()).zip(second).for_each(|(pair, value)| terms.second[(i, pair)] = value);
        }
    }
}

impl Terms {
    fn fill(
        &mut self,
        block: &Range<usize>,
        pairs: &[(usize, usize)],
        first: impl Fn(usize) -> Lane,
        second: impl Fn(usize, usize) -> Lane,
    ) {
        for a in 0..self.first.cols() {
            self.first.col_mut(a)[block.clone()].copy_from_slice(&first(a)[..block.len()]);
        }
        for (pair, &(a, b)) in pairs.iter().enumerate() {
            self.second.col_mut(pair)[block.clone()].copy_from_slice(&second(a, b)[..block.len()]);
        }
    }

    fn fill_nominal(&mut self, values: &[f64], predictors: &Matrix, pairs: &[(usize, usize)]) {
        let mut shares = Shares::default();
        for block in parallel::blocks(0..values.len(), BLOCK) {
            let lanes = Vec::from_iter(
                (0..predictors.cols()).map(|a| Lane::padded(&predictors.col(a)[block.clone()])),
            );
            shares.evaluate(&values[block.clone()], &lanes);
            self.logs[block.clone()].copy_from_slice(&shares.log_density[..block.len()]);
            self.fill(&block, pairs, |a| shares.first(a), |a, b| shares.second(a, b));
        }
    }

    /// Argument `a` is the threshold below the answer `a`, and the one above the answer `a − 1`.
    fn fill_ordinal(
        &mut self,
        values: &[f64],
        found: &Derivatives,
        block: &Range<usize>,
        pairs: &[(usize, usize)],
    ) {
        let values = Lane::padded(values);
        let only = |answer: usize, lane: &Lane| {
            Lane::from_fn(|i| if values[i] == answer as f64 { lane[i] } else { 0.0 })
        };
        let either = |a: usize, below: &Lane, above: &Lane| {
            let mut lane = only(a, below);
            lane.add(&only(a - 1, above));
            lane
        };
        let first =
            |a| if a == 0 { *found.of(1, 0, 0) } else { either(a, found.of(0, 1, 0), found.of(0, 0, 1)) };
        self.fill(block, pairs, first, |a, b| match (a, b) {
            (0, _) => *found.of(2, 0, 0),
            (_, 0) => either(a, found.of(1, 1, 0), found.of(1, 0, 1)),
            _ if a == b => either(a, found.of(0, 2, 0), found.of(0, 0, 2)),
            _ => only(b, found.of(0, 1, 1)),
        });
    }
}
