//! Tests of fit to the one- and two-way margins (Maydeu-Olivares and Joe, 2006; Cai and Hansen, 2013).
//!
//! A *feature* is a function of one item's answer, and a *moment* is the mean of a feature or of the
//! product of two from different items. With `e` the moments' residuals, `Ξ` their covariance and `Δ`
//! their derivatives in the parameters,
//!
//! ```text
//! M = n eᵀ[Ξ⁻¹ − Ξ⁻¹Δ(ΔᵀΞ⁻¹Δ)⁻ΔᵀΞ⁻¹]e
//! ```
//!
//! Given `θ`, let features have means `F` and, within an item, covariances `C`. Then `Ξ` needs no sum over
//! four-way tables: it is the covariance of the products `FₐF_b` over `θ`, plus the mean of `Cₐ_c F_b F_d`
//! for each item that two moments share, plus that of `Cₐ_c C_bd` if they share both.

use std::ops::Range;

use serde::Deserialize;

use super::Test;
use super::bank::Bank;
use super::population::Population;
use crate::error::{Error, Feasible, Result};
use crate::likelihood::Answer;
use crate::numeric::simd::BLOCK;
use crate::numeric::{Cholesky, Matrix, dot, orthogonalize};
use crate::parallel;
use crate::params::Expression;

/// Rows or nodes in one matrix product.
const CHUNK: usize = 512;
/// Of central differences in the parameters.
const STEP: f64 = 1e-5;

#[derive(Deserialize)]
pub struct Margins {
    /// For each item and feature, its value at each level. They are numbered from 1; 0 is the constant.
    features: Vec<Vec<Vec<f64>>>,
    /// Each moment's two features, the larger first.
    moments: Vec<(usize, usize)>,
    /// Constraints on the parameters.
    equal: Vec<Expression>,
}

impl Test<'_> {
    /// `test` has the statistic and the rank of `Δ`. `observed` and `expected` have the mean products of
    /// all features, group under group. No answer may be missing.
    pub(super) fn margins(&self, margins: &Margins) -> Result<Answer> {
        let size = self.params.len();
        let (mut form, mut tables) = (Matrix::zeros(size + 1, size + 1), [Vec::new(), Vec::new()]);
        for (group, bank) in self.banks.iter().enumerate() {
            let (population, (count, observed)) = (Population::new(bank)?, self.observed(margins, group));
            let implied = Implied::new(margins, bank, &population);
            let expected = implied.products();
            let slopes = parallel::map(size, |param| self.slopes(&implied, group, param));
            let mut sides = slopes.into_iter().collect::<Result<Vec<_>>>()?;
            sides.push(margins.moments.iter().map(|&pair| observed[pair] - expected[pair]).collect());
            let sides = Matrix::from_columns(margins.moments.len(), &sides);
            let factor = Cholesky::new(self.covariance(&implied, &expected)?).map_err(|_| {
                Error::Model(
                    "the margins' covariance matrix is singular: some items all but decide each other."
                        .into(),
                )
            })?;
            let mut solved = sides.transpose();
            factor.solve_rows(solved.as_mut_slice(), size + 1);
            form = form.plus(count, &solved.dot(&sides));
            tables.iter_mut().zip([observed, expected]).for_each(|(parts, part)| parts.push(part));
        }
        let gradients = margins.equal.iter().map(|rule| rule.evaluate(self.params).1);
        let (test, [observed, expected]) =
            (unexplained(&form, gradients)?, tables.map(|parts| Matrix::stack_rows(&parts)));
        Ok(Answer::from([
            ("test", Matrix::from_vec(2, 1, test.to_vec())),
            ("observed", observed),
            ("expected", expected),
        ]))
    }

    /// A group's total weight, and its mean products.
    fn observed(&self, margins: &Margins, group: usize) -> (f64, Matrix) {
        let (rows, items) = (self.members(group), &self.model.groups[group].items);
        let task = |range: Range<usize>| {
            let rows = &rows[range];
            let mut columns = vec![vec![1.0; rows.len()]];
            for (item, features) in items.iter().zip(&margins.features) {
                let codes = self.data.codes.col(item.column);
                columns.extend(
                    features
                        .iter()
                        .map(|values| rows.iter().map(|&row| values[usize::from(codes[row])]).collect()),
                );
            }
            Matrix::from_columns(rows.len(), &columns)
                .weighted_gram(&Vec::from_iter(rows.iter().map(|&row| self.weight(row))))
        };
        let sums = parallel::reduce(0..rows.len(), 4 * CHUNK, &task, &|a, b| a.plus(1.0, &b));
        let count = sums[(0, 0)];
        (count, sums.scaled(1.0 / count))
    }

    /// A column of `Δ`. Only the items that the parameter moves are computed again.
    fn slopes(&self, implied: &Implied, group: usize, param: usize) -> Result<Vec<f64>> {
        self.control.check()?;
        let moved = |step: f64| {
            let mut params = self.params.to_vec();
            params[param] += step;
            Bank::new(&self.model.groups[group], &params)
        };
        let (above, below) = (moved(STEP)?, moved(-STEP)?);
        let (first, second) = (&above.values, &below.values);
        let moves_all =
            first.system.effects != second.system.effects || first.system.residual != second.system.residual;
        let (margins, width) = (implied.margins, implied.means.cols());
        // Column `a` has `E[∂Fₐ F_b]`.
        let mut changes = vec![Vec::new(); width];
        for item in (0..above.n_items())
            .filter(|&item| moves_all || first.curves[item].values != second.curves[item].values)
        {
            let [high, low] = [&above, &below].map(|bank| probabilities(bank, item, implied.population));
            let change = high.plus(-1.0, &low).scaled(0.5 / STEP);
            for (feature, values) in implied.features[item].clone().zip(&margins.features[item]) {
                changes[feature] = implied.means.t_apply(&implied.weighted(&change.apply(values)));
            }
        }
        let change = |a: usize, b: usize| changes[a].get(b).copied().unwrap_or(0.0);
        Ok(margins.moments.iter().map(|&(a, b)| change(a, b) + change(b, a)).collect())
    }

    /// The lower triangle of `Ξ`.
    fn covariance(&self, implied: &Implied, expected: &Matrix) -> Result<Matrix> {
        let (moments, means, weights) =
            (&implied.margins.moments, &implied.means, &implied.population.weights);
        let mut total = Matrix::zeros(moments.len(), moments.len());
        for nodes in parallel::blocks(0..weights.len(), CHUNK) {
            self.control.check()?;
            let roots = Vec::from_iter(weights[nodes.clone()].iter().map(|weight| weight.sqrt()));
            let centred = Matrix::from_fn(nodes.len(), moments.len(), |i, moment| {
                let ((a, b), node) = (moments[moment], nodes.start + i);
                roots[i] * (means[(node, a)] * means[(node, b)] - expected[(a, b)])
            });
            total.add_lower(1.0, centred.view().transpose(), centred.view().transpose());
        }
        // For each feature: its moments, and the other feature of each.
        let mut uses = vec![(Vec::new(), Vec::new()); means.cols()];
        for (moment, &(a, b)) in moments.iter().enumerate() {
            for (own, other) in [(a, b), (b, a)] {
                uses[own].0.push(moment);
                uses[own].1.push(other);
            }
        }
        for item in 0..implied.features.len() {
            self.control.check()?;
            implied.add_shared(item, &uses, &mut total);
        }
        Ok(total)
    }
}

/// The features at the nodes.
struct Implied<'a> {
    margins: &'a Margins,
    population: &'a Population,
    /// Of each item, and the item of each.
    features: Vec<Range<usize>>,
    owners: Vec<usize>,
    /// Nodes × features: `F`.
    means: Matrix,
    /// For each item, nodes × levels.
    chances: Vec<Matrix>,
}

impl<'a> Implied<'a> {
    fn new(margins: &'a Margins, bank: &Bank, population: &'a Population) -> Self {
        let chances = parallel::map(bank.n_items(), |item| probabilities(bank, item, population));
        let (mut columns, mut features, mut owners) =
            (vec![vec![1.0; population.weights.len()]], Vec::new(), vec![usize::MAX]);
        for (item, (chances, own)) in chances.iter().zip(&margins.features).enumerate() {
            features.push(columns.len()..columns.len() + own.len());
            columns.extend(own.iter().map(|values| chances.apply(values)));
            owners.resize(columns.len(), item);
        }
        Self {
            margins,
            population,
            features,
            owners,
            means: Matrix::from_columns(population.weights.len(), &columns),
            chances,
        }
    }

    fn weighted(&self, values: &[f64]) -> Vec<f64> {
        values.iter().zip(&self.population.weights).map(|(value, weight)| value * weight).collect()
    }

    /// `C` at each node, for two features of one item.
    fn within(&self, a: usize, c: usize) -> Vec<f64> {
        let item = self.owners[a];
        let [left, right] =
            [a, c].map(|feature| &self.margins.features[item][feature - self.features[item].start]);
        let products = self.chances[item]
            .apply(&Vec::from_iter(left.iter().zip(right).map(|(left, right)| left * right)));
        products
            .iter()
            .zip(self.means.col(a))
            .zip(self.means.col(c))
            .map(|((product, a), c)| product - a * c)
            .collect()
    }

    /// The mean product of every two features.
    fn products(&self) -> Matrix {
        let mut products = self.means.weighted_gram(&self.population.weights);
        for (a, c) in self.features.iter().flat_map(|own| pairs(own, own)) {
            products[(a, c)] += dot(&self.within(a, c), &self.population.weights);
        }
        products
    }

    /// Adds to `Ξ` what comes of two moments sharing this item.
    fn add_shared(&self, item: usize, uses: &[(Vec<usize>, Vec<usize>)], total: &mut Matrix) {
        let (own, nodes) = (&self.features[item], Vec::from_iter(0..self.means.rows()));
        for (a, c) in pairs(own, own) {
            let (weights, (left, right)) = (self.weighted(&self.within(a, c)), (&uses[a], &uses[c]));
            let scaled = Matrix::from_fn(nodes.len(), left.1.len(), |node, j| {
                weights[node] * self.means[(node, left.1[j])]
            });
            let mut block = scaled.t_dot(&self.means.select(&nodes, &right.1));
            for (j, &b) in left.1.iter().enumerate().filter(|&(_, &b)| self.owners[b] < item) {
                for (k, &d) in right.1.iter().enumerate().filter(|&(_, &d)| self.owners[d] == self.owners[b])
                {
                    block[(j, k)] += dot(&weights, &self.within(b, d));
                }
            }
            total.add_at(&left.0, &right.0, &block);
        }
    }
}

fn pairs(first: &Range<usize>, second: &Range<usize>) -> Vec<(usize, usize)> {
    first.clone().flat_map(|a| second.clone().map(move |b| (a, b))).collect()
}

/// Nodes × levels.
fn probabilities(bank: &Bank, item: usize, population: &Population) -> Matrix {
    let (mut result, mut buffers) =
        (Matrix::zeros(population.weights.len(), bank.levels(item)), Default::default());
    for strip in 0..population.n_strips() {
        let chances = bank.probabilities(item, &population.strip(bank, strip).0, &mut buffers);
        for (level, lane) in chances.iter().enumerate() {
            result.col_mut(level)[strip * BLOCK..][..BLOCK].copy_from_slice(&lane[..]);
        }
    }
    result
}

/// From `n [Δ e]ᵀΞ⁻¹[Δ e]`: the statistic, and the rank of `Δ` in the directions that keep the constraints.
fn unexplained(form: &Matrix, gradients: impl Iterator<Item = Vec<f64>>) -> Feasible<[f64; 2]> {
    let (size, mut basis) = (form.rows() - 1, Vec::new());
    let mut projection = Matrix::identity(size);
    for gradient in gradients {
        let rest = orthogonalize(&basis, &gradient).1;
        let length = dot(&rest, &rest).sqrt();
        if length > 1e-8 * dot(&gradient, &gradient).sqrt() {
            let unit = Vec::from_iter(rest.iter().map(|entry| entry / length));
            projection.add_outer(-1.0, &unit, &unit);
            basis.push(unit);
        }
    }
    let all = Vec::from_iter(0..size);
    let (sizes, axes) = projection.sandwich(&form.select(&all, &all)).eigen()?;
    let (pulls, least) = (axes.t_apply(&form.col(size)[..size]), 1e-11 * sizes.last().unwrap_or(&0.0));
    let explained = Vec::from_iter(
        sizes.iter().zip(pulls).filter(|entry| *entry.0 > least).map(|(size, pull)| pull * pull / size),
    );
    Ok([(form[(size, size)] - explained.iter().sum::<f64>()).max(0.0), explained.len() as f64])
}
