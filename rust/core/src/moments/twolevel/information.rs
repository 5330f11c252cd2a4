//! Second derivatives of the two-level likelihood, as if the moments were linear in the parameters.
//!
//! In the symbols of [`super::likelihood`], each slot and each cluster's between part contribute
//! what normal rows with the precision `Wᵢ` or `P` do. The rest couples the rows of a cluster.
//! For within directions `a` and `a′` and a between direction `c`, with
//!
//! ```text
//! Mₐ = Σ Wᵢ ∂Σₐ Wᵢ      hₐ = Σ Wᵢ (∂Σₐ eᵢ + ∂μₐ)      t꜀ = ∂Σ꜀ b + ∂μ꜀
//! a, a′:  ∓½ tr(C Mₐ C Mₐ′) − hₐᵀC hₐ′        a, c:  ∓½ tr(Mₐ K ∂Σ꜀ Kᵀ) + hₐᵀK t꜀
//! ```
//!
//! The observed information takes the upper signs. The expected one takes the lower, and `e = b = 0`.
//! Where all rows share one `Wᵢ`, each `M` has rank two, and the traces need only products of the bases.

use super::clusters::{Layout, Shape};
use super::likelihood::{Point, Posterior, over_shapes};
use crate::error::Feasible;
use crate::moments::normal::observed_information;
use crate::moments::{Direction, Evaluation, Implied, Slope, Structure};
use crate::numeric::{Matrix, add_scaled};

pub struct Curvature<'a> {
    pub layout: &'a Layout,
    pub structures: &'a [Structure; 2],
    pub implied: &'a [Implied; 2],
    pub point: &'a Point,
    pub observed: bool,
}

/// Within × within, within × between and between × between, by direction.
pub type Blocks = [Matrix; 3];

/// What a shape's slots add up to: their own information, and each direction's `M` and `h`.
struct Within {
    information: Matrix,
    /// Empty if there is only one slot.
    squares: Matrix,
    /// A column per direction, with the members one under the other.
    moves: Matrix,
}

impl Curvature<'_> {
    pub fn of(&self, shapes: &[Shape]) -> Feasible<Blocks> {
        let plus = |[a, b, c]: Blocks, [x, y, z]: Blocks| [a.plus(1.0, &x), b.plus(1.0, &y), c.plus(1.0, &z)];
        over_shapes(shapes, |shape| self.of_shape(shape), plus)
    }

    fn of_shape(&self, shape: &Shape) -> Feasible<Blocks> {
        let (size, mut posterior) = (self.layout.n_within, Posterior::new(self.layout, shape, self.point)?);
        let ((residuals, pulls), ones) = if self.observed {
            (posterior.residuals(), shape.ones.clone())
        } else {
            let zeros = (Matrix::zeros(size, shape.slots.len()), Matrix::zeros(self.layout.n_between(), 1));
            (zeros, vec![shape.count.sqrt()])
        };
        let Within { information, squares, moves } = self.within(shape, &posterior, &residuals, &ones);

        let (directions, basis) = (&self.structures[1].directions, &self.implied[1].basis);
        let (reached, seen) = (posterior.gain.dot(basis), basis.t_dot(&pulls));
        let mut upper_moves = Matrix::zeros(size * ones.len(), directions.len());
        for (j, direction) in directions.iter().enumerate() {
            add_moves(upper_moves.col_mut(j), direction, &reached, &seen, &ones, 1.0);
        }

        let half = if self.observed { -0.5 } else { 0.5 } * shape.count;
        let [among, across] = if shape.slots.len() == 1 {
            self.traces_of_one_slot(&posterior, shape.slots[0].size, &reached)
        } else {
            self.traces(&posterior.cov, &squares, &reached)
        };
        let (mut within, pulled) = (information.plus(half, &among), times_each(&posterior.cov, &moves));
        within.add_lower(-1.0, moves.view().transpose(), pulled.view().transpose());
        let cross = moves.t_dot(&upper_moves).plus(half, &across);

        let n_between = self.layout.n_between();
        let slope = if self.observed {
            posterior.between_slope(&pulls)
        } else {
            Slope { cov: Matrix::zeros(n_between, n_between), mean: vec![0.0; n_between] }
        };
        Ok([within.mirrored(), cross, self.of_rows(1, posterior.precision, slope, shape.count)])
    }

    /// The lower triangle of `tr(C Mₐ C Mₐ′)`, and `tr(Mₐ K ∂Σ꜀ Kᵀ)`. `reached` is `K` times the between basis.
    fn traces(&self, cov: &Matrix, squares: &Matrix, reached: &Matrix) -> [Matrix; 2] {
        let (size, directions) = (cov.rows(), &self.structures[1].directions);
        let mut upper_squares = Matrix::zeros(size * size, directions.len());
        for (j, direction) in directions.iter().enumerate() {
            add_square(upper_squares.col_mut(j), direction, reached, 1.0);
        }
        let left = times_each(cov, squares);
        let (mut right, mut among) = (left.clone(), Matrix::zeros(squares.cols(), squares.cols()));
        for square in right.as_mut_slice().chunks_exact_mut(size * size) {
            (0..size).for_each(|j| (0..j).for_each(|i| square.swap(i + j * size, j + i * size)));
        }
        among.add_lower(1.0, left.view().transpose(), right.view().transpose());
        [among, squares.t_dot(&upper_squares)]
    }

    /// The same for clusters of `size` rows with one precision.
    fn traces_of_one_slot(&self, posterior: &Posterior, size: f64, reached: &Matrix) -> [Matrix; 2] {
        let trace = |gram: &Matrix, a: &Direction, b: &Direction| {
            let (u, v) = (gram.col(b.u), gram.col(b.v));
            2.0 * size * a.weight * b.weight * (u[a.u] * v[a.v] + u[a.v] * v[a.u])
        };
        let ([lower, upper], weighted) =
            (self.structures, posterior.slot_precision(0).dot(&self.implied[0].basis));
        let (among, across) = (weighted.sandwich(&posterior.cov), weighted.t_dot(reached));
        let entry = |a: usize, c: usize| trace(&across, &lower.directions[a], &upper.directions[c]);
        [
            lower.pairs(|a, b| size * trace(&among, a, b)),
            Matrix::from_fn(lower.directions.len(), upper.directions.len(), entry),
        ]
    }

    fn within(&self, shape: &Shape, posterior: &Posterior, residuals: &Matrix, ones: &[f64]) -> Within {
        let (size, directions, basis) =
            (residuals.rows(), &self.structures[0].directions, &self.implied[0].basis);
        let mut sum = Within {
            information: Matrix::zeros(directions.len(), directions.len()),
            squares: Matrix::zeros(if shape.slots.len() == 1 { 0 } else { size * size }, directions.len()),
            moves: Matrix::zeros(size * ones.len(), directions.len()),
        };
        for (k, slot) in shape.slots.iter().enumerate() {
            let (precision, count) = (posterior.slot_precision(k), slot.size * shape.count);
            let own =
                Matrix::from_fn(size, ones.len(), |j, member| residuals[(j, member * shape.slots.len() + k)]);
            let (errors, weighted) = (self.point.precision.dot(&own), precision.dot(basis));
            let seen = basis.t_dot(&errors);
            for (j, direction) in directions.iter().enumerate() {
                add_square(sum.squares.col_mut(j), direction, &weighted, slot.size);
                add_moves(sum.moves.col_mut(j), direction, &weighted, &seen, ones, slot.size);
            }
            let mut cov = precision.sandwich(&posterior.cov).scaled(0.5 * count);
            if self.observed {
                let spread = precision.dot(&slot.spread);
                let scatter = spread.dot_t(&spread).plus(slot.size, &errors.dot_t(&errors));
                cov = cov.scaled(-1.0).plus(0.5 * count, &precision).plus(-0.5, &scatter);
            }
            let mean = errors.apply(ones).iter().map(|value| -slot.size * value).collect();
            sum.information =
                sum.information.plus(1.0, &self.of_rows(0, precision, Slope { cov, mean }, count));
        }
        sum
    }

    fn of_rows(&self, level: usize, precision: Matrix, slope: Slope, count: f64) -> Matrix {
        let at = Evaluation { value: 0.0, slope, precision };
        observed_information(&self.structures[level], &self.implied[level], &at, count)
    }
}

/// Adds `factor · ∂Σ` in this `basis` to a square matrix.
fn add_square(target: &mut [f64], direction: &Direction, basis: &Matrix, factor: f64) {
    let (u, v, factor) = (basis.col(direction.u), basis.col(direction.v), factor * direction.weight);
    for (j, column) in target.chunks_exact_mut(u.len()).enumerate().filter(|_| factor != 0.0) {
        let (first, second) = (factor * v[j], factor * u[j]);
        column.iter_mut().zip(u).zip(v).for_each(|((value, u), v)| *value += first * u + second * v);
    }
}

/// Adds `factor · (∂Σ e + ∂μ)` in this `basis` for each member, where `seen` is `Bᵀe`.
fn add_moves(
    target: &mut [f64],
    direction: &Direction,
    basis: &Matrix,
    seen: &Matrix,
    ones: &[f64],
    factor: f64,
) {
    let Direction { u, v, weight, mean, .. } = *direction;
    for (member, column) in target.chunks_exact_mut(basis.rows()).enumerate() {
        add_scaled(column, factor * weight * seen[(v, member)], basis.col(u));
        add_scaled(column, factor * weight * seen[(u, member)], basis.col(v));
        mean.inspect(|&mean| add_scaled(column, factor * ones[member], basis.col(mean)));
    }
}

/// `square` times each of the vectors that the columns of `stacked` are made of.
fn times_each(square: &Matrix, stacked: &Matrix) -> Matrix {
    let (size, values) = (square.rows(), stacked.as_slice());
    let wide = faer::MatRef::from_column_major_slice(values, size, values.len() / size);
    Matrix::from_vec(stacked.rows(), stacked.cols(), Matrix::product(square.view(), wide).into_vec())
}
