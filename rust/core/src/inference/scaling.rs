//! Robust errors and scaled tests for estimators that fit a vector of sample moments
//! (Satorra and Bentler, 1994; Asparouhov and Muthén, 2010).
//!
//! Everything is whitened by the estimator's weight matrix, so that the statistic is a sum of
//! squared residuals. With `Δ` the Jacobian of the moments, `V = (ΔᵀΔ)⁻¹` and `Γ = YᵀY` their
//! covariance, made of one row of influence values per unit,
//!
//! ```text
//! B = ΔᵀΓΔ      tr(UΓ) = tr Γ − tr(VB)      tr((UΓ)²) = ‖Γ‖² − 2 tr(V ΔᵀΓ²Δ) + tr((VB)²)
//! ```
//!
//! `Γ` itself is formed only when it is smaller than `YYᵀ`.

use std::ops::Range;

use super::{Design, Scores};
use crate::numeric::Matrix;
use crate::parallel;

/// The moments of one group.
pub struct Fitted<S> {
    /// Whitened and scaled so that the cross-product of the rows is `Γ`.
    pub influence: S,
    /// `Δ`, with a column for every free parameter of the model.
    pub jacobian: Matrix,
}

pub struct Spread {
    /// `B`.
    pub meat: Matrix,
    /// `tr(UΓ)`: the mean of the statistic when the model is true.
    pub first: f64,
    /// `tr((UΓ)²)`: half its variance.
    pub second: f64,
}

/// `groups` cover the units of `design` in order. `inverse` is `V`.
pub fn spread<S: Scores>(groups: &[Fitted<S>], design: &Design, inverse: &Matrix) -> Spread {
    let mut parts = Vec::new();
    if groups.len() == 1 || design.separates_groups() {
        let mut start = 0;
        for Fitted { influence, jacobian } in groups {
            parts.push(Part::new(
                influence,
                jacobian,
                &design.within(start..start + influence.n_units()),
                inverse,
            ));
            start += influence.n_units();
        }
    } else {
        let jacobian = Matrix::stack_rows(&groups.iter().map(|group| &group.jacobian).collect::<Vec<_>>());
        parts.push(Part::new(&SideBySide(groups), &jacobian, design, inverse));
    }
    let meat = parts
        .iter()
        .fold(Matrix::zeros(inverse.rows(), inverse.cols()), |sum, part| sum.plus(1.0, &part.meat));
    let fitted = inverse.dot(&meat);
    Spread {
        first: parts.iter().map(|part| part.trace).sum::<f64>() - fitted.trace(),
        second: parts.iter().map(|part| part.square).sum::<f64>() + fitted.inner(&fitted.transpose()),
        meat,
    }
}

/// The terms of one set of units that is independent of the others.
struct Part {
    meat: Matrix,
    /// `tr Γ`.
    trace: f64,
    /// `‖Γ‖² − 2 tr(V ΔᵀΓ²Δ)`.
    square: f64,
}

impl Part {
    fn new(influence: &impl Scores, jacobian: &Matrix, design: &Design, inverse: &Matrix) -> Self {
        let (trace, norm, pulled) = if influence.n_units() > jacobian.rows() && !design.is_complex() {
            let gamma = design.meat(influence);
            (gamma.trace(), gamma.inner(&gamma), gamma.dot(jacobian))
        } else {
            let rows = design.contributions(influence);
            (rows.inner(&rows), squared_gram_norm(&rows), rows.t_dot(&rows.dot(jacobian)))
        };
        Self { meat: jacobian.t_dot(&pulled), trace, square: norm - 2.0 * inverse.inner(&pulled.gram()) }
    }
}

/// `‖YᵀY‖² = ‖YYᵀ‖²`, from the smaller of the two, a tile at a time.
fn squared_gram_norm(rows: &Matrix) -> f64 {
    let wide = if rows.rows() <= rows.cols() { rows.view() } else { rows.view().transpose() };
    let bands: Vec<Range<usize>> = parallel::blocks(0..wide.nrows(), 512).collect();
    let tiles: Vec<(usize, usize)> = (0..bands.len()).flat_map(|i| (0..=i).map(move |j| (i, j))).collect();
    let norms = parallel::map(tiles.len(), |tile| {
        let (i, j) = tiles[tile];
        let band = |index: usize| wide.subrows(bands[index].start, bands[index].len());
        let product = Matrix::product(band(i), band(j).transpose());
        product.inner(&product) * if i == j { 1.0 } else { 2.0 }
    });
    norms.iter().sum()
}

/// The moments of all groups as one vector, of which each unit moves only its group's part.
pub struct SideBySide<'a, S>(pub &'a [Fitted<S>]);

impl<S: Scores> Scores for SideBySide<'_, S> {
    fn n_units(&self) -> usize {
        self.0.iter().map(|group| group.influence.n_units()).sum()
    }

    fn scores(&self, units: Range<usize>) -> Matrix {
        let mut result = Matrix::zeros(units.len(), self.0.iter().map(|group| group.jacobian.rows()).sum());
        let (mut start, mut column) = (0, 0);
        for Fitted { influence, jacobian } in self.0 {
            let (low, high) = (units.start.max(start), units.end.min(start + influence.n_units()));
            if low < high {
                let block = influence.scores(low - start..high - start);
                result
                    .view_mut()
                    .submatrix_mut(low - units.start, column, high - low, block.cols())
                    .copy_from(block.view());
            }
            (start, column) = (start + influence.n_units(), column + jacobian.rows());
        }
        result
    }
}

/// The estimating equations of a least-squares fit: influence values times the Jacobian.
pub struct Projected<'a, S>(pub &'a [Fitted<S>]);

impl<S: Scores> Scores for Projected<'_, S> {
    fn n_units(&self) -> usize {
        self.0.iter().map(|group| group.influence.n_units()).sum()
    }

    fn scores(&self, units: Range<usize>) -> Matrix {
        let mut start = 0;
        let part = |Fitted { influence, jacobian }: &Fitted<S>| {
            let own = |unit: usize| unit.saturating_sub(start).min(influence.n_units());
            let scores = influence.scores(own(units.start)..own(units.end)).dot(jacobian);
            start += influence.n_units();
            scores
        };
        Matrix::stack_rows(&self.0.iter().map(part).collect::<Vec<_>>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, random_normal};

    #[test]
    fn every_route_agrees_with_the_full_matrices() {
        for (n_units, clustered) in [(4, false), (30, false), (30, true)] {
            let group = |seed| Fitted {
                influence: random_normal(n_units, 6, seed),
                jacobian: random_normal(6, 3, seed + 5),
            };
            let groups = [group(1), group(2)];
            let cluster: Vec<u32> = (0..2 * n_units as u32).map(|unit| unit % 7).collect();
            let design = Design { cluster: clustered.then_some(&cluster[..]), ..Design::default() };
            let jacobian = Matrix::from_fn(12, 3, |i, j| groups[i / 6].jacobian[(i % 6, j)]);
            let (inverse, gamma) = (jacobian.gram().inverse().unwrap(), design.meat(&SideBySide(&groups)));
            let product =
                Matrix::identity(12).plus(-1.0, &jacobian.transpose().sandwich(&inverse)).dot(&gamma);
            let found = spread(&groups, &design, &inverse);
            assert_close(
                &[found.first, found.second],
                &[product.trace(), product.dot(&product).trace()],
                1e-10,
            );
            assert_close(found.meat.as_slice(), jacobian.sandwich(&gamma).as_slice(), 1e-10);
        }
    }
}
