//! The Rasch and partial credit models by conditional maximum likelihood (Andersen, 1972).
//!
//! A person's sum score `r` is sufficient for their trait, so given it the answers depend on the items alone:
//!
//! ```text
//! ℓ = Σⱼ βⱼ(yⱼ) − ln γ(r)        βⱼ(k) = −(τⱼ₁ + … + τⱼₖ)
//! ```
//!
//! `γ` is the symmetric function of the items that the person answered. In `β`, the gradient is the counts of
//! answers less their expectation, and the information is their covariance. The items' mean thresholds
//! average 0, so the parameters are all thresholds but the last, which is derived.

mod symmetric;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;

use rand::RngExt;
use serde::Deserialize;
use serde_json::Value;

use self::symmetric::Symmetric;
use crate::control::Control;
use crate::error::{Error, Feasible, Infeasible, Result};
use crate::family::MISSING;
use crate::likelihood::{Answer, Arrays, Likelihood, Model, UnitScores};
use crate::numeric::random::Stream;
use crate::numeric::{Columns, Matrix, add_scaled, dot};
use crate::parallel;

/// Its array is `codes`, with a column for each item.
#[derive(Debug, Clone, Deserialize)]
pub struct Rasch {
    pub levels: Vec<usize>,
    pub start: Vec<f64>,
}

impl Model for Rasch {
    fn bind<'a>(&'a self, data: &Arrays<'a>, weights: Option<&'a [f64]>) -> Result<Box<dyn Likelihood + 'a>> {
        Ok(Box::new(Conditional::new(self, data.codes("codes")?, weights)))
    }

    fn answer(&self, _: Value, _: &Arrays, _: &[f64], _: &Control) -> Result<Answer> {
        Err(Error::Model("a conditional likelihood says nothing of persons.".into()))
    }
}

/// The persons who answered the same items.
struct Booklet {
    items: Vec<usize>,
    /// The places in `β` of their levels above 0.
    places: Vec<usize>,
    /// The weight at each sum score, up to the largest that anyone has.
    counts: Vec<f64>,
}

struct Conditional<'a> {
    model: &'a Rasch,
    codes: Columns<'a, u8>,
    /// Of each item in `β`.
    places: Vec<Range<usize>>,
    /// The last threshold's derivative in each of the others.
    last: Vec<f64>,
    booklets: Vec<Booklet>,
    /// Each row's booklet and sum score.
    members: Vec<(usize, usize)>,
    /// The weight of each answer.
    observed: Vec<f64>,
}

impl<'a> Conditional<'a> {
    fn new(model: &'a Rasch, codes: Columns<'a, u8>, weights: Option<&[f64]>) -> Self {
        let (mut places, mut shares) = (Vec::new(), Vec::new());
        for levels in &model.levels {
            places.push(shares.len()..shares.len() + levels - 1);
            shares.resize(shares.len() + levels - 1, 1.0 / (levels - 1) as f64);
        }
        let (mut observed, mut known) = (vec![0.0; shares.len()], BTreeMap::new());
        let (mut booklets, mut members, mut items) = (Vec::<Booklet>::new(), Vec::new(), Vec::new());
        for row in 0..codes.rows() {
            let (weight, mut score) = (weights.map_or(1.0, |weights| weights[row]), 0);
            items.clear();
            items.extend((0..places.len()).filter(|&item| codes.col(item)[row] != MISSING));
            for &item in &items {
                let level = usize::from(codes.col(item)[row]);
                score += level;
                observed[places[item].start + level.saturating_sub(1)] += weight * f64::from(level > 0);
            }
            if !known.contains_key(&items) {
                known.insert(items.clone(), booklets.len());
                let places = items.iter().flat_map(|&item| places[item].clone()).collect();
                booklets.push(Booklet { items: items.clone(), places, counts: Vec::new() });
            }
            let booklet = known[&items];
            let counts = &mut booklets[booklet].counts;
            counts.resize(counts.len().max(score + 1), 0.0);
            counts[score] += weight;
            members.push((booklet, score));
        }
        let own = shares.pop().unwrap_or(1.0);
        let last = shares.iter().map(|share| -share / own).collect();
        Self { model, codes, places, last, booklets, members, observed }
    }

    /// `β`, and each item's `ε`.
    fn odds(&self, params: &[f64]) -> (Vec<f64>, Vec<Vec<f64>>) {
        let mut logs =
            Vec::from_iter(params.iter().chain([&dot(params, &self.last)]).map(|threshold| -threshold));
        for place in self.places.iter().flat_map(|places| places.clone().skip(1)) {
            logs[place] += logs[place - 1];
        }
        let own = |places: &Range<usize>| {
            [1.0].into_iter().chain(logs[places.clone()].iter().map(|log| log.exp())).collect()
        };
        let odds = self.places.iter().map(own).collect();
        (logs, odds)
    }

    /// From a gradient in `β` to one in the parameters.
    fn pull(&self, mut gradient: Vec<f64>) -> Vec<f64> {
        for place in self.places.iter().flat_map(|places| places.clone().skip(1).rev()) {
            gradient[place - 1] += gradient[place];
        }
        let own = gradient.pop().unwrap_or(0.0);
        gradient.iter().zip(&self.last).map(|(slope, last)| -slope - own * last).collect()
    }

    fn pull_columns(&self, matrix: &Matrix) -> Matrix {
        let columns = Vec::from_iter((0..matrix.cols()).map(|j| self.pull(matrix.col(j).to_vec())));
        Matrix::from_columns(self.last.len(), &columns).transpose()
    }

    /// The sum of what `add` puts into `size` numbers for each booklet.
    fn total(
        &self,
        odds: &[Vec<f64>],
        size: usize,
        add: &(dyn Fn(&Booklet, &Symmetric, &mut [f64]) + Sync),
    ) -> Vec<f64> {
        let task = |range: Range<usize>| {
            let (mut sums, mut functions) = (vec![0.0; size], Symmetric::default());
            for booklet in &self.booklets[range] {
                booklet.fill(odds, &mut functions);
                add(booklet, &functions, &mut sums);
            }
            sums
        };
        let merge = |mut first: Vec<f64>, second: Vec<f64>| {
            add_scaled(&mut first, 1.0, &second);
            first
        };
        parallel::reduce(0..self.booklets.len(), 16.max(self.booklets.len() / 32), &task, &merge)
    }

    /// The places in `β` of a row's answers.
    fn answers(&self, row: usize) -> impl Iterator<Item = usize> {
        self.booklets[self.members[row].0].items.iter().filter_map(move |&item| {
            Some(self.places[item].start + usize::from(self.codes.col(item)[row]).checked_sub(1)?)
        })
    }

    fn unit_scores(&self, odds: &[Vec<f64>], units: Range<usize>) -> Matrix {
        let (mut rows, mut functions) = (Vec::from_iter(units.clone()), Symmetric::default());
        let mut scores = Matrix::zeros(self.observed.len(), units.len());
        rows.sort_unstable_by_key(|&row| self.members[row]);
        for rows in rows.chunk_by(|&a, &b| self.members[a].0 == self.members[b].0) {
            let booklet = &self.booklets[self.members[rows[0]].0];
            let mut totals = Vec::from_iter(rows.iter().map(|&row| self.members[row].1));
            totals.dedup();
            booklet.fill(odds, &mut functions);
            let expected = functions.expected(&booklet.sources(&totals, |_| 1.0), false);
            for &row in rows {
                let (own, source) = (
                    scores.col_mut(row - units.start),
                    totals.partition_point(|&total| total <= self.members[row].1),
                );
                booklet.places.iter().enumerate().for_each(|(j, &place)| own[place] = -expected[(source, j)]);
                self.answers(row).for_each(|place| own[place] += 1.0);
            }
        }
        self.pull_columns(&scores)
    }
}

impl Booklet {
    fn fill(&self, odds: &[Vec<f64>], functions: &mut Symmetric) {
        functions.fill(self.items.iter().map(|&item| &odds[item][..]), self.counts.len() - 1);
    }

    /// A first row with `count` persons at each of `totals`, then a row with one person at each.
    fn sources(&self, totals: &[usize], count: impl Fn(usize) -> f64) -> Matrix {
        let mut sources = Matrix::zeros(1 + totals.len(), self.counts.len());
        for (j, &total) in totals.iter().enumerate() {
            (sources[(0, total)], sources[(1 + j, total)]) = (count(total), 1.0);
        }
        sources
    }

    /// Adds `Σᵣ nᵣ (E[xxᵀ | r] − πᵣπᵣᵀ)` to the lower triangle of a matrix with `size` rows.
    fn add_information(&self, functions: &Symmetric, size: usize, sums: &mut [f64]) {
        let totals = Vec::from_iter((0..self.counts.len()).filter(|&total| self.counts[total] > 0.0));
        let expected = functions.expected(&self.sources(&totals, |total| self.counts[total]), true);
        let (counts, all) = (
            Vec::from_iter(totals.iter().map(|&total| self.counts[total])),
            Vec::from_iter(0..self.places.len()),
        );
        let products = expected.select(&Vec::from_iter(1..=totals.len()), &all).weighted_gram(&counts);
        for (j, &col) in self.places.iter().enumerate() {
            sums[col * size + col] += expected[(0, j)];
            for (k, &row) in self.places.iter().enumerate().skip(j) {
                sums[col * size + row] += expected[(expected.rows() - 1 - k, j)] - products[(k, j)];
            }
        }
    }
}

impl Likelihood for Conditional<'_> {
    fn n_units(&self) -> usize {
        self.members.len()
    }

    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        let ((logs, odds), size) = (self.odds(params), self.observed.len());
        let sums = self.total(&odds, size + 1, &|booklet, functions, sums| {
            let expected =
                functions.expected(&Matrix::from_vec(1, booklet.counts.len(), booklet.counts.clone()), false);
            booklet.places.iter().zip(expected.as_slice()).for_each(|(&place, count)| sums[place] += count);
            sums[size] += dot(&booklet.counts, &functions.logs());
        });
        gradient.copy_from_slice(
            &self.pull(self.observed.iter().zip(&sums).map(|(seen, expected)| seen - expected).collect()),
        );
        let loglik = dot(&self.observed, &logs) - sums[size];
        if (loglik + gradient.iter().sum::<f64>()).is_finite() {
            Ok(loglik)
        } else {
            Err(Infeasible::NotFinite)
        }
    }

    fn log_densities(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        let ((logs, odds), mut functions) = (self.odds(params), Symmetric::default());
        let totals = Vec::from_iter(self.booklets.iter().map(|booklet| {
            booklet.fill(&odds, &mut functions);
            functions.logs()
        }));
        let density = |(row, &(booklet, score)): (usize, &(usize, usize))| {
            self.answers(row).map(|place| logs[place]).sum::<f64>() - totals[booklet][score]
        };
        Ok(self.members.iter().enumerate().map(density).collect())
    }

    fn scores<'b>(&'b self, params: &'b [f64]) -> Feasible<UnitScores<'b>> {
        let odds = self.odds(params).1;
        Ok(Box::new(move |units| self.unit_scores(&odds, units)))
    }

    fn information(&self, params: &[f64]) -> Option<Matrix> {
        let size = self.observed.len();
        let add = |booklet: &Booklet, functions: &Symmetric, sums: &mut [f64]| {
            booklet.add_information(functions, size, sums)
        };
        let inner =
            Matrix::from_vec(size, size, self.total(&self.odds(params).1, size * size, &add)).mirrored();
        Some(self.pull_columns(&self.pull_columns(&inner)))
    }

    fn start(&self, index: usize, stream: &mut Stream) -> Vec<f64> {
        self.model
            .start
            .iter()
            .map(|start| start + f64::from(index > 0) * stream.random_range(-1.0..1.0))
            .collect()
    }

    fn derived(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        Ok(vec![dot(params, &self.last)])
    }

    fn derived_slopes(&self, _: &[f64]) -> Option<Matrix> {
        Some(Matrix::from_vec(1, self.last.len(), self.last.clone()))
    }
}
