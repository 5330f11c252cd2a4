//! A dense column-major matrix over plain slices. Products and factorizations go to faer.

use std::borrow::Borrow;
use std::ops::{Index, IndexMut};

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::solvers::DenseSolveCore;
use faer::{Accum, MatMut, MatRef, Par, Side};

use crate::error::{Feasible, Infeasible};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Matrix {
    rows: usize,
    cols: usize,
    data: Vec<f64>,
}

/// `Σ aᵢbᵢ`, in four running sums so that the additions overlap.
#[inline]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    debug_assert_eq!(a.len(), b.len());
    let ((a_fours, a_rest), (b_fours, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a_fours.iter().zip(b_fours) {
        for lane in 0..4 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum();
    (sums[0] + sums[1]) + (sums[2] + sums[3]) + rest
}

/// `target += factor · values`.
#[inline]
pub fn add_scaled(target: &mut [f64], factor: f64, values: &[f64]) {
    debug_assert_eq!(target.len(), values.len());
    for (target, value) in target.iter_mut().zip(values) {
        *target += factor * value;
    }
}

/// `a − b`.
pub fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

/// The coordinates of `vector` in an orthonormal `basis`, and the part of it outside their span.
pub fn orthogonalize(basis: &[Vec<f64>], vector: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let (mut coordinates, mut rest) = (vec![0.0; basis.len()], vector.to_vec());
    // The second pass removes what rounding left of the first.
    for _ in 0..2 {
        for (coordinate, axis) in coordinates.iter_mut().zip(basis) {
            let share = dot(axis, &rest);
            add_scaled(&mut rest, -share, axis);
            *coordinate += share;
        }
    }
    (coordinates, rest)
}

impl Matrix {
    pub fn zeros(rows: usize, cols: usize) -> Self {
        Self { rows, cols, data: vec![0.0; rows * cols] }
    }

    pub fn from_diagonal(diagonal: &[f64]) -> Self {
        let mut matrix = Self::zeros(diagonal.len(), diagonal.len());
        for (i, &value) in diagonal.iter().enumerate() {
            matrix[(i, i)] = value;
        }
        matrix
    }

    pub fn identity(size: usize) -> Self {
        Self::from_diagonal(&vec![1.0; size])
    }

    /// From values stored column after column.
    pub fn from_vec(rows: usize, cols: usize, data: Vec<f64>) -> Self {
        assert_eq!(data.len(), rows * cols);
        Self { rows, cols, data }
    }

    pub fn from_columns(rows: usize, columns: &[Vec<f64>]) -> Self {
        Self::from_vec(rows, columns.len(), columns.concat())
    }

    /// Matrices of one width, each under the one before.
    pub fn stack_rows(parts: &[impl Borrow<Self>]) -> Self {
        let (rows, cols) = (parts.iter().map(|part| part.borrow().rows).sum(), parts[0].borrow().cols);
        Self::from_vec(
            rows,
            cols,
            (0..cols)
                .flat_map(|j| parts.iter().flat_map(move |part| part.borrow().col(j)))
                .copied()
                .collect(),
        )
    }

    pub fn from_fn(rows: usize, cols: usize, mut entry: impl FnMut(usize, usize) -> f64) -> Self {
        let mut data = Vec::with_capacity(rows * cols);
        for j in 0..cols {
            data.extend((0..rows).map(|i| entry(i, j)));
        }
        Self { rows, cols, data }
    }

    pub fn from_view(view: MatRef<'_, f64>) -> Self {
        Self::from_fn(view.nrows(), view.ncols(), |i, j| view[(i, j)])
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    pub fn as_slice(&self) -> &[f64] {
        &self.data
    }

    pub fn as_mut_slice(&mut self) -> &mut [f64] {
        &mut self.data
    }

    pub fn into_vec(self) -> Vec<f64> {
        self.data
    }

    #[inline]
    pub fn col(&self, j: usize) -> &[f64] {
        &self.data[j * self.rows..][..self.rows]
    }

    #[inline]
    pub fn col_mut(&mut self, j: usize) -> &mut [f64] {
        &mut self.data[j * self.rows..][..self.rows]
    }

    pub fn view(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.data, self.rows, self.cols)
    }

    pub fn view_mut(&mut self) -> MatMut<'_, f64> {
        MatMut::from_column_major_slice_mut(&mut self.data, self.rows, self.cols)
    }

    pub fn diagonal(&self) -> Vec<f64> {
        (0..self.rows).map(|i| self[(i, i)]).collect()
    }

    pub fn trace(&self) -> f64 {
        (0..self.rows).map(|i| self[(i, i)]).sum()
    }

    pub fn transpose(&self) -> Self {
        Self::from_fn(self.cols, self.rows, |i, j| self[(j, i)])
    }

    pub fn select(&self, rows: &[usize], cols: &[usize]) -> Self {
        Self::from_fn(rows.len(), cols.len(), |i, j| self[(rows[i], cols[j])])
    }

    /// Adds `block` to the given rows and columns: the reverse of [`Self::select`].
    pub fn add_at(&mut self, rows: &[usize], cols: &[usize], block: &Self) {
        for (j, &col) in cols.iter().enumerate() {
            let target = self.col_mut(col);
            for (&row, value) in rows.iter().zip(block.col(j)) {
                target[row] += value;
            }
        }
    }

    pub fn scaled(mut self, factor: f64) -> Self {
        self.data.iter_mut().for_each(|value| *value *= factor);
        self
    }

    /// `D · self · D` with `D = diag(scales)`.
    pub fn rescaled(mut self, scales: &[f64]) -> Self {
        for (j, outer) in scales.iter().enumerate() {
            self.col_mut(j).iter_mut().zip(scales).for_each(|(value, inner)| *value *= inner * outer);
        }
        self
    }

    /// `self + factor · other`.
    pub fn plus(mut self, factor: f64, other: &Self) -> Self {
        add_scaled(&mut self.data, factor, &other.data);
        self
    }

    /// `self += factor · left rightᵀ`.
    pub fn add_outer(&mut self, factor: f64, left: &[f64], right: &[f64]) {
        for (j, value) in right.iter().enumerate() {
            add_scaled(self.col_mut(j), factor * value, left);
        }
    }

    /// `tr(selfᵀ other)`.
    pub fn inner(&self, other: &Self) -> f64 {
        dot(&self.data, &other.data)
    }

    pub fn product(left: MatRef<'_, f64>, right: MatRef<'_, f64>) -> Self {
        let mut result = Self::zeros(left.nrows(), right.ncols());
        faer::linalg::matmul::matmul(result.view_mut(), Accum::Replace, left, right, 1.0, Par::Seq);
        result
    }

    /// `self · other`.
    pub fn dot(&self, other: &Self) -> Self {
        Self::product(self.view(), other.view())
    }

    /// `selfᵀ · other`.
    pub fn t_dot(&self, other: &Self) -> Self {
        Self::product(self.view().transpose(), other.view())
    }

    /// `self · otherᵀ`.
    pub fn dot_t(&self, other: &Self) -> Self {
        Self::product(self.view(), other.view().transpose())
    }

    /// `selfᵀ · middle · self`.
    pub fn sandwich(&self, middle: &Self) -> Self {
        self.t_dot(&middle.dot(self))
    }

    /// `self · vector`.
    pub fn apply(&self, vector: &[f64]) -> Vec<f64> {
        let mut result = vec![0.0; self.rows];
        for (j, &value) in vector.iter().enumerate() {
            add_scaled(&mut result, value, self.col(j));
        }
        result
    }

    /// `selfᵀ · vector`.
    pub fn t_apply(&self, vector: &[f64]) -> Vec<f64> {
        (0..self.cols).map(|j| dot(self.col(j), vector)).collect()
    }

    /// `self += factor · left rightᵀ` in the lower triangle. Finish with [`Self::mirrored`].
    pub fn add_lower(&mut self, factor: f64, left: MatRef<'_, f64>, right: MatRef<'_, f64>) {
        let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
        let target = self.view_mut();
        triangular::matmul(target, lower, Accum::Add, left, full, right.transpose(), full, factor, Par::Seq);
    }

    /// The symmetric matrix with this lower triangle.
    pub fn mirrored(mut self) -> Self {
        for j in 0..self.cols {
            for i in j + 1..self.rows {
                self[(j, i)] = self[(i, j)];
            }
        }
        self
    }

    /// `selfᵀ · self`.
    pub fn gram(&self) -> Self {
        let mut result = Self::zeros(self.cols, self.cols);
        result.add_lower(1.0, self.view().transpose(), self.view().transpose());
        result.mirrored()
    }

    /// `selfᵀ · diag(weights) · self`, for weights of either sign.
    pub fn weighted_gram(&self, weights: &[f64]) -> Self {
        let (mut weighted, mut result) = (self.clone(), Self::zeros(self.cols, self.cols));
        for j in 0..self.cols {
            weighted.col_mut(j).iter_mut().zip(weights).for_each(|(value, weight)| *value *= weight);
        }
        result.add_lower(1.0, weighted.view().transpose(), self.view().transpose());
        result.mirrored()
    }

    pub fn is_finite(&self) -> bool {
        self.data.iter().all(|value| value.is_finite())
    }

    /// The inverse of any square matrix, or `None` if it is singular.
    pub fn inverse(&self) -> Option<Self> {
        Some(Self::from_view(self.view().partial_piv_lu().inverse().as_ref())).filter(Self::is_finite)
    }

    /// The eigenvalues, ascending, and eigenvectors of a symmetric matrix.
    pub fn eigen(&self) -> Feasible<(Vec<f64>, Self)> {
        if !self.is_finite() {
            return Err(Infeasible::NotFinite);
        }
        let eigen = self.view().self_adjoint_eigen(Side::Lower).map_err(|_| Infeasible::NotFinite)?;
        Ok((eigen.S().column_vector().iter().copied().collect(), Self::from_view(eigen.U())))
    }

    /// An `R` with `RRᵀ = self`, for a covariance matrix that may be singular.
    pub fn root(&self) -> Feasible<Self> {
        let scales = self.unit_scales();
        let (sizes, axes) = self.clone().rescaled(&scales).eigen()?;
        Ok(Self::from_fn(self.rows, self.rows, |i, j| axes[(i, j)] * sizes[j].max(0.0).sqrt() / scales[i]))
    }

    /// `1/√|diagonal|`, which [`Self::rescaled`] turns into a unit diagonal; 1 where that is 0.
    pub fn unit_scales(&self) -> Vec<f64> {
        self.diagonal()
            .iter()
            .map(|value| if value.is_normal() { value.abs().sqrt().recip() } else { 1.0 })
            .collect()
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;

    #[inline]
    fn index(&self, (row, col): (usize, usize)) -> &f64 {
        debug_assert!(row < self.rows);
        &self.data[col * self.rows + row]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    #[inline]
    fn index_mut(&mut self, (row, col): (usize, usize)) -> &mut f64 {
        debug_assert!(row < self.rows);
        &mut self.data[col * self.rows + row]
    }
}
