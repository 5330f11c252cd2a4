//! `A = LLᵀ`. Small matrices use plain loops, since faer's call overhead would dominate there.

use faer::Par;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt;
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;

use super::{Matrix, add_scaled, dot};
use crate::error::{Feasible, Infeasible};

const SMALL: usize = 16;

#[derive(Debug, Clone)]
pub struct Cholesky {
    /// `L` in the lower triangle; the upper one is unspecified.
    factor: Matrix,
}

/// Overwrites the lower triangle of a column-major `size × size` matrix with `L`.
#[inline]
pub fn factor_small(values: &mut [f64], size: usize) -> Feasible<()> {
    for j in 0..size {
        let (column, later) = values[j * size..].split_at_mut(size);
        if !(column[j] > 0.0 && column[j].is_finite()) {
            return Err(Infeasible::NotPositiveDefinite);
        }
        let scale = column[j].sqrt().recip();
        column[j..].iter_mut().for_each(|value| *value *= scale);
        for (k, other) in (j + 1..size).zip(later.chunks_exact_mut(size)) {
            add_scaled(&mut other[k..], -column[k], &column[k..]);
        }
    }
    Ok(())
}

/// `vector ← L⁻¹ vector`.
#[inline]
pub fn forward(factor: &[f64], vector: &mut [f64]) {
    let size = vector.len();
    for j in 0..size {
        let column = &factor[j * size..][..size];
        vector[j] /= column[j];
        let value = vector[j];
        add_scaled(&mut vector[j + 1..], -value, &column[j + 1..]);
    }
}

/// `vector ← L⁻ᵀ vector`.
#[inline]
pub fn backward(factor: &[f64], vector: &mut [f64]) {
    let size = vector.len();
    for j in (0..size).rev() {
        let column = &factor[j * size..][..size];
        vector[j] = (vector[j] - dot(&column[j + 1..], &vector[j + 1..])) / column[j];
    }
}

impl Cholesky {
    /// Reads the lower triangle only.
    pub fn new(mut matrix: Matrix) -> Feasible<Self> {
        let size = matrix.rows();
        if size <= SMALL {
            factor_small(matrix.as_mut_slice(), size)?;
        } else {
            let scratch = llt::factor::cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default());
            let mut buffer = MemBuffer::new(scratch);
            let stack = MemStack::new(&mut buffer);
            llt::factor::cholesky_in_place(
                matrix.view_mut(),
                Default::default(),
                Par::Seq,
                stack,
                Default::default(),
            )
            .map_err(|_| Infeasible::NotPositiveDefinite)?;
        }
        Ok(Self { factor: matrix })
    }

    /// Also refuses a covariance matrix in which some variable has less than the share `least` of
    /// its variance left, given those before it. Rounding lets many singular matrices factor.
    pub fn with_margin(matrix: Matrix, least: f64) -> Feasible<Self> {
        let (variances, factor) = (matrix.diagonal(), Self::new(matrix)?);
        let regular = variances
            .iter()
            .enumerate()
            .all(|(i, variance)| factor.factor[(i, i)].powi(2) > least * variance);
        if regular { Ok(factor) } else { Err(Infeasible::NotPositiveDefinite) }
    }

    pub fn size(&self) -> usize {
        self.factor.rows()
    }

    pub fn log_det(&self) -> f64 {
        2.0 * (0..self.size()).map(|i| self.factor[(i, i)].ln()).sum::<f64>()
    }

    /// Each `Lⱼⱼ²`.
    pub fn pivots(&self) -> impl Iterator<Item = f64> {
        (0..self.size()).map(|j| self.factor[(j, j)].powi(2))
    }

    /// `B ← B A⁻¹`, for a column-major `B` with `count` rows.
    pub fn solve_rows(&self, sides: &mut [f64], count: usize) {
        if self.size() > 0 {
            let sides = faer::MatMut::from_column_major_slice_mut(sides, count, self.size());
            let stack = MemStack::new(&mut []);
            llt::solve::solve_in_place(self.factor.view(), sides.transpose_mut(), Par::Seq, stack);
        }
    }

    /// `B L⁻ᵀ`.
    pub fn whiten_rows(&self, mut rows: Matrix) -> Matrix {
        solve_lower_triangular_in_place(self.factor.view(), rows.view_mut().transpose_mut(), Par::Seq);
        rows
    }

    /// `L`.
    pub fn lower(&self) -> Matrix {
        Matrix::from_fn(self.size(), self.size(), |i, j| if i >= j { self.factor[(i, j)] } else { 0.0 })
    }

    /// `L⁻¹ vector`.
    pub fn whiten(&self, vector: &[f64]) -> Vec<f64> {
        let mut result = vector.to_vec();
        forward(self.factor.as_slice(), &mut result);
        result
    }

    /// `L⁻ᵀ vector`.
    pub fn finish_solve(&self, mut vector: Vec<f64>) -> Vec<f64> {
        backward(self.factor.as_slice(), &mut vector);
        vector
    }

    /// `A⁻¹ vector`.
    pub fn solve(&self, vector: &[f64]) -> Vec<f64> {
        self.finish_solve(self.whiten(vector))
    }

    /// `L⁻¹`.
    pub fn whitener(&self) -> Matrix {
        let mut result = Matrix::identity(self.size());
        if self.size() <= SMALL {
            (0..self.size()).for_each(|j| forward(self.factor.as_slice(), result.col_mut(j)));
        } else {
            invert_lower_triangular(result.view_mut(), self.factor.view(), Par::Seq);
        }
        result
    }

    /// The lower triangle of `A⁻¹`, for a large `A`.
    pub fn lower_inverse(&self) -> Matrix {
        let mut result = Matrix::zeros(self.size(), self.size());
        if self.size() > 0 {
            let mut buffer = MemBuffer::new(llt::inverse::inverse_scratch::<f64>(self.size(), Par::Seq));
            llt::inverse::inverse(
                result.view_mut(),
                self.factor.view(),
                Par::Seq,
                MemStack::new(&mut buffer),
            );
        }
        result
    }

    pub fn inverse(&self) -> Matrix {
        if self.size() > 4 * SMALL { self.lower_inverse().mirrored() } else { self.whitener().gram() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, random_covariance};

    #[test]
    fn both_sizes_invert_and_solve() {
        for size in [0, 1, 5, SMALL, SMALL + 1, 70] {
            let matrix = random_covariance(size, 1);
            let factor = Cholesky::new(matrix.clone()).unwrap();
            assert_close(factor.inverse().dot(&matrix).as_slice(), Matrix::identity(size).as_slice(), 1e-10);
            assert_close(factor.lower().dot_t(&factor.lower()).as_slice(), matrix.as_slice(), 1e-12);
            let vector: Vec<f64> = (0..size).map(|i| i as f64).collect();
            assert_close(&matrix.apply(&factor.solve(&vector)), &vector, 1e-10);
        }
    }

    #[test]
    fn indefinite_and_nan_matrices_are_infeasible() {
        for (size, bad) in [(3, -1.0), (3, f64::NAN), (40, -1.0), (40, f64::NAN)] {
            let mut matrix = random_covariance(size, 2);
            matrix[(size - 1, size - 1)] = bad;
            assert!(Cholesky::new(matrix).is_err());
        }
    }
}
