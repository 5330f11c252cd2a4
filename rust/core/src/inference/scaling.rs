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

use faer::MatRef;

use super::{Design, Scores};
use crate::numeric::{Matrix, add_scaled};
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

/// One model for the moments: each group's `Δ`, and `V`.
pub struct Linearized<'a> {
    pub jacobians: Vec<&'a Matrix>,
    pub inverse: &'a Matrix,
}

/// `groups` cover the units of `design` in order. `inverse` is `V`.
pub fn spread<S: Scores>(groups: &[Fitted<S>], design: &Design, inverse: &Matrix) -> Spread {
    let jacobians = groups.iter().map(|group| &group.jacobian).collect();
    let [spread] = spreads(groups, design, [Linearized { jacobians, inverse }]);
    spread
}

/// The same for several models with one weight matrix, which share the work on `Γ`.
pub fn spreads<S: Scores, const N: usize>(
    groups: &[Fitted<S>],
    design: &Design,
    models: [Linearized; N],
) -> [Spread; N] {
    let mut spreads = models.each_ref().map(|Linearized { inverse, .. }| Spread {
        meat: Matrix::zeros(inverse.rows(), inverse.cols()),
        first: 0.0,
        second: 0.0,
    });
    if groups.len() == 1 || design.separates_groups() {
        let mut start = 0;
        for (group, Fitted { influence, jacobian }) in groups.iter().enumerate() {
            let part =
                Part::new(influence, jacobian.rows(), &design.within(start..start + influence.n_units()));
            for (spread, model) in spreads.iter_mut().zip(&models) {
                part.add_to(spread, model.jacobians[group], model.inverse);
            }
            start += influence.n_units();
        }
    } else {
        let n_moments = groups.iter().map(|group| group.jacobian.rows()).sum();
        let part = Part::new(&SideBySide(groups), n_moments, design);
        for (spread, model) in spreads.iter_mut().zip(&models) {
            part.add_to(spread, &Matrix::stack_rows(&model.jacobians), model.inverse);
        }
    }
    for (spread, model) in spreads.iter_mut().zip(&models) {
        let fitted = times(model.inverse.view(), &spread.meat);
        spread.first -= fitted.trace();
        spread.second += fitted.inner(&fitted.transpose());
    }
    spreads
}

/// The `Γ` of one set of units that is independent of the others.
struct Part {
    /// `Γ` if it is `formed`, otherwise `Y`.
    matrix: Matrix,
    formed: bool,
    /// `tr Γ` and `‖Γ‖²`.
    trace: f64,
    norm: f64,
}

impl Part {
    fn new(influence: &impl Scores, n_moments: usize, design: &Design) -> Self {
        if influence.n_units() > n_moments && !design.is_complex() {
            let gamma = design.meat(influence);
            Self { trace: gamma.trace(), norm: gamma.inner(&gamma), matrix: gamma, formed: true }
        } else {
            let rows = design.contributions(influence);
            Self { trace: rows.inner(&rows), norm: squared_gram_norm(&rows), matrix: rows, formed: false }
        }
    }

    /// Adds `B`, `tr Γ` and `‖Γ‖² − 2 tr(V ΔᵀΓ²Δ)`.
    fn add_to(&self, spread: &mut Spread, jacobian: &Matrix, inverse: &Matrix) {
        let moves = |param: &usize| jacobian.col(*param).iter().any(|&slope| slope != 0.0);
        let used: Vec<usize> = (0..jacobian.cols()).filter(moves).collect();
        let jacobian = jacobian.select(&Vec::from_iter(0..jacobian.rows()), &used);
        let mut pulled = times(self.matrix.view(), &jacobian);
        if !self.formed {
            pulled = times(self.matrix.view().transpose(), &pulled);
        }
        spread.meat.add_at(&used, &used, &times(pulled.transpose().view(), &jacobian));
        spread.first += self.trace;
        spread.second += self.norm - 2.0 * inverse.select(&used, &used).inner(&pulled.gram());
    }
}

/// `left · right`, in parallel. A Jacobian is mostly zeros, which are then skipped.
fn times(left: MatRef<'_, f64>, right: &Matrix) -> Matrix {
    let n_nonzero = right.as_slice().iter().filter(|&&value| value != 0.0).count();
    let sparse = left.try_as_col_major().filter(|_| 16 * n_nonzero < right.as_slice().len());
    let bands: Vec<Range<usize>> = parallel::blocks(0..right.cols(), 128).collect();
    let products = parallel::map(bands.len(), |band| {
        let band = bands[band].clone();
        let Some(left) = sparse else {
            return Matrix::product(left, right.view().subcols(band.start, band.len())).into_vec();
        };
        let mut product = Matrix::zeros(left.nrows(), band.len());
        for (j, column) in band.enumerate() {
            for (k, &value) in right.col(column).iter().enumerate().filter(|(_, value)| **value != 0.0) {
                add_scaled(product.col_mut(j), value, left.col(k).as_slice());
            }
        }
        product.into_vec()
    });
    Matrix::from_vec(left.nrows(), right.cols(), products.concat())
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
    fn sparse_and_dense_products_agree() {
        let (left, dense) = (random_normal(7, 40, 1), random_normal(40, 300, 2));
        let sparse = Matrix::from_fn(40, 300, |i, j| if i == j % 40 { dense[(i, j)] } else { 0.0 });
        for right in [dense, sparse] {
            assert_close(times(left.view(), &right).as_slice(), left.dot(&right).as_slice(), 1e-12);
        }
    }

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
