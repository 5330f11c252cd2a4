//! What the items say without any answers: their curves, their information, and their bias between groups.

use super::Test;
use super::bank::{Bank, expect};
use super::information::{Information, Method};
use super::population::Population;
use crate::error::Result;
use crate::likelihood::Answer;
use crate::numeric::simd::{BLOCK, Lane};
use crate::numeric::{Cholesky, Matrix};

impl Test<'_> {
    /// At each row of `theta`: the `probabilities` of every item's levels, and each item's `information`
    /// on one latent variable.
    pub(super) fn curves(&self, group: usize, latent: usize) -> Result<Answer> {
        let (bank, count, mut buffers) = (&self.banks[group], self.data.len(), Default::default());
        let variable = bank.values.group.latents()[latent];
        let axis = bank.factors.iter().position(|&factor| factor == variable);
        let mut sums = Information::new(bank.factors.len(), Method::Map);
        let (mut probabilities, mut information) = (Vec::new(), Vec::new());
        for rows in Vec::from_iter(0..count).chunks(BLOCK) {
            let lanes = bank.lanes(&self.data, rows, self.theta);
            let levels = Vec::from_iter(
                (0..bank.n_items()).flat_map(|item| bank.probabilities(item, &lanes, &mut buffers)),
            );
            probabilities.push(Matrix::from_fn(rows.len(), levels.len(), |i, j| levels[j][i]));
            let own = Vec::from_iter((0..bank.n_items()).map(|item| {
                sums.clear();
                sums.add(bank, item, &lanes, &Lane::ZERO);
                Vec::from_iter(
                    (0..rows.len()).map(|i| axis.map_or(0.0, |axis| sums.expected(i)[(axis, axis)])),
                )
            }));
            information.push(Matrix::from_columns(rows.len(), &own));
        }
        let [probabilities, information] =
            [probabilities, information].map(|parts| Matrix::stack_rows(&parts));
        Ok(Answer::from([("probabilities", probabilities), ("information", information)]))
    }

    /// Groups × latent variables: `reliability` is `1 − E[(I(θ) + Σ⁻¹)⁻¹] / Σ`, on the diagonal.
    pub(super) fn reliability(&self) -> Result<Answer> {
        let groups = self.banks.iter().map(marginal_reliability).collect::<Result<Vec<_>>>()?;
        Ok(Answer::from([("reliability", Matrix::from_columns(groups[0].len(), &groups).transpose())]))
    }

    /// `effects` has a row for each item in each group after the first. Its columns are means over that
    /// group's persons, under their own curves and under the first group's (Meade, 2010): the difference in
    /// expected score, its absolute value, the two expected scores' mean variance, and the share of answers
    /// that would differ.
    pub(super) fn effects(&self) -> Result<Answer> {
        let (reference, mut buffers, mut parts) = (&self.banks[0], Default::default(), Vec::new());
        for focal in &self.banks[1..] {
            let (population, mut sums) = (Population::new(focal)?, vec![[0.0; 6]; focal.n_items()]);
            for strip in 0..population.n_strips() {
                let (lanes, weights) = population.strip(focal, strip);
                for (item, sums) in sums.iter_mut().enumerate() {
                    let chances =
                        [focal, reference].map(|bank| bank.probabilities(item, &lanes, &mut buffers));
                    let [own, other] = [0, 1].map(|side| expect(&chances[side], |level| level as f64));
                    for i in 0..BLOCK {
                        let moved =
                            chances[0].iter().zip(&chances[1]).map(|(a, b)| (a[i] - b[i]).abs()).sum::<f64>();
                        let terms = [
                            own[i],
                            other[i],
                            (own[i] - other[i]).abs(),
                            own[i].powi(2),
                            other[i].powi(2),
                            moved,
                        ];
                        crate::numeric::add_scaled(sums, weights[i], &terms);
                    }
                }
            }
            parts.push(Matrix::from_fn(sums.len(), 4, |item, column| {
                let [own, other, unsigned, own_square, other_square, moved] = sums[item];
                [
                    own - other,
                    unsigned,
                    (own_square - own * own + other_square - other * other) / 2.0,
                    moved / 2.0,
                ][column]
            }));
        }
        Ok(Answer::from([("effects", Matrix::stack_rows(&parts))]))
    }
}

fn marginal_reliability(bank: &Bank) -> Result<Vec<f64>> {
    let (population, precision, size) =
        (Population::new(bank)?, bank.covariance.inverse(), bank.factors.len());
    let (mut sums, mut error) = (Information::new(size, Method::Map), Matrix::zeros(size, size));
    for strip in 0..population.n_strips() {
        let (lanes, weights) = population.strip(bank, strip);
        sums.clear();
        (0..bank.n_items()).for_each(|item| sums.add(bank, item, &lanes, &Lane::ZERO));
        for (i, &weight) in weights.iter().enumerate() {
            error = error.plus(weight, &Cholesky::new(sums.expected(i).plus(1.0, &precision))?.inverse());
        }
    }
    let ((slopes, residual), whole) = (bank.regression(), &bank.values.system.covariance);
    let error = slopes.dot(&error).dot_t(&slopes);
    let latents = bank.values.group.latents().into_iter().enumerate();
    Ok(latents.map(|(j, latent)| 1.0 - (error[(j, j)] + residual[j]) / whole[(latent, latent)]).collect())
}
