//! The answers less their expected values at each person's score.
//!
//! With `W` and `C` an answer's second and fourth central moments (Wright and Masters, 1982),
//!
//! ```text
//! outfit = Σ(r²/W) / n,  variance Σ(C/W² − 1) / n²        infit = Σr² / ΣW,  variance Σ(C − W²) / (ΣW)²
//! ```

use std::ops::Range;

use super::Test;
use super::bank::expect;
use crate::error::Result;
use crate::likelihood::Answer;
use crate::numeric::simd::{BLOCK, Lane};
use crate::numeric::{Matrix, add_scaled};
use crate::parallel;

/// Of `1, r²/W, C/W² − 1, W, r², C − W²`.
type Sums = [f64; 6];

struct Totals {
    items: Vec<Sums>,
    persons: Vec<(usize, Sums)>,
    /// Items × items, over the rows that have both: the sums of `1`, `rᵢ`, `rᵢ²` and `rᵢrⱼ`.
    pairs: Vec<Matrix>,
}

impl Test<'_> {
    /// `items` and `persons` have the infit, its z value, the outfit and its z value. `pairs` has Yen's
    /// (1984) Q3, and `counts` the weight of the rows behind it. Rows without a score are left out.
    pub(super) fn residuals(&self, with_pairs: bool) -> Result<Answer> {
        let blocks = self.blocks();
        let task = |range: Range<usize>| self.totals(&blocks[range], with_pairs);
        let merge = |first: Result<Totals>, second: Result<Totals>| {
            let (mut first, second) = (first?, second?);
            add_scaled(first.items.as_flattened_mut(), 1.0, second.items.as_flattened());
            first.persons.extend(second.persons);
            first.pairs = first.pairs.into_iter().zip(&second.pairs).map(|(a, b)| a.plus(1.0, b)).collect();
            Ok(first)
        };
        let mut totals = parallel::reduce(0..blocks.len(), 16, &task, &merge)?;
        totals.persons.sort_unstable_by_key(|person| person.0);
        let table = |sums: Vec<Sums>| {
            Matrix::from_vec(4, sums.len(), sums.iter().flat_map(mean_squares).collect()).transpose()
        };
        let persons = totals.persons.into_iter().map(|person| person.1).collect();
        let mut answer = Answer::from([("items", table(totals.items)), ("persons", table(persons))]);
        if let [counts, sums, squares, products] = &totals.pairs[..] {
            let spread = |i, j| (squares[(i, j)] - sums[(i, j)].powi(2) / counts[(i, j)]).sqrt();
            let correlation = |i, j| {
                (products[(i, j)] - sums[(i, j)] * sums[(j, i)] / counts[(i, j)])
                    / (spread(i, j) * spread(j, i))
            };
            answer.insert("pairs", Matrix::from_fn(counts.rows(), counts.rows(), correlation));
            answer.insert("counts", counts.clone());
        }
        Ok(answer)
    }

    fn totals(&self, blocks: &[(usize, Vec<usize>)], with_pairs: bool) -> Result<Totals> {
        self.control.check()?;
        let (n_items, mut buffers) = (self.banks[0].n_items(), Default::default());
        let (mut items, mut persons) = (vec![[0.0; 6]; n_items], Vec::new());
        let height = if with_pairs { blocks.len() * BLOCK } else { 0 };
        // Times the root of each row's weight: 1, r and r² where there is an answer.
        let mut powers = [(); 3].map(|()| Matrix::zeros(height, n_items));
        for (block, (group, rows)) in blocks.iter().enumerate() {
            let bank = &self.banks[*group];
            let mut lanes = bank.lanes(&self.data, rows, self.theta);
            let is_scored = Vec::from_iter(bank.factors.iter().map(|&j| lanes[j].map(f64::is_finite)));
            lanes
                .iter_mut()
                .for_each(|lane| lane.update(|_, value| if value.is_finite() { value } else { 0.0 }));
            let mut own = vec![[0.0; 6]; rows.len()];
            for (item, answers) in bank.answers(&self.data, rows).iter().enumerate() {
                let chances = bank.probabilities(item, &lanes, &mut buffers);
                let [mean, second, fourth] = moments(&chances);
                for (i, &row) in rows.iter().enumerate() {
                    let has_score = bank.loadings[item].iter().all(|loading| is_scored[loading.0][i]);
                    if answers[i] >= chances.len() as f64 || !has_score {
                        continue;
                    }
                    let (residual, variance, weight) =
                        (answers[i] - mean[i], second[i].max(1e-100), self.weight(row));
                    let (square, excess) = (residual * residual, fourth[i] - variance * variance);
                    let terms = [1.0, square / variance, excess / variance.powi(2), variance, square, excess];
                    add_scaled(&mut own[i], 1.0, &terms);
                    add_scaled(&mut items[item], weight, &terms);
                    for (power, value) in
                        powers.iter_mut().zip([1.0, residual, square]).filter(|_| with_pairs)
                    {
                        power[(block * BLOCK + i, item)] = weight.sqrt() * value;
                    }
                }
            }
            persons.extend(rows.iter().copied().zip(own));
        }
        let pairs = [(0, 0), (1, 0), (2, 0), (1, 1)].into_iter().filter(|_| with_pairs);
        Ok(Totals { items, persons, pairs: pairs.map(|(a, b)| powers[a].t_dot(&powers[b])).collect() })
    }
}

/// An answer's mean, `W` and `C`.
fn moments(chances: &[Lane]) -> [Lane; 3] {
    let mean = expect(chances, |level| level as f64);
    let (mut second, mut fourth) = (Lane::ZERO, Lane::ZERO);
    for (level, chance) in chances.iter().enumerate() {
        second.update(|i, sum| sum + chance[i] * (level as f64 - mean[i]).powi(2));
        fourth.update(|i, sum| sum + chance[i] * (level as f64 - mean[i]).powi(4));
    }
    [mean, second, fourth]
}

/// The z values come from Wilson and Hilferty's cube root. It fails for a large variance, which is held at 2.
fn mean_squares(&[count, scaled, scaled_excess, variance, square, excess]: &Sums) -> [f64; 4] {
    let standardized = |mean: f64, sd: f64| {
        let third = sd.min(std::f64::consts::SQRT_2) / 3.0;
        if sd > 0.0 { (mean.cbrt() - 1.0) / third + third } else { f64::NAN }
    };
    let (infit, outfit) = (square / variance, scaled / count);
    [
        infit,
        standardized(infit, excess.sqrt() / variance),
        outfit,
        standardized(outfit, scaled_excess.sqrt() / count),
    ]
}
