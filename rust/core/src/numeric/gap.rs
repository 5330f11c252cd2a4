//! The missing entries of a normal vector, from its precision matrix `W`.

use std::ops::Range;

use super::cholesky::{backward, factor_small, forward};
use super::simd::Lane;
use super::{Matrix, add_scaled, dot};
use crate::error::Feasible;

/// The distribution of a row's missing values given the rest, through the factor `L` of `Wₘₘ`.
#[derive(Default)]
pub struct Gap {
    missing: Vec<usize>,
    factor: Vec<f64>,
    scratch: Vec<f64>,
    row: Vec<f64>,
    inverse: Vec<f64>,
}

impl Gap {
    pub fn set(&mut self, missing: &[usize], precision: &Matrix) -> Feasible<()> {
        missing.clone_into(&mut self.missing);
        self.factor.clear();
        missing.iter().for_each(|&j| self.factor.extend(missing.iter().map(|&i| precision[(i, j)])));
        self.scratch.resize(missing.len(), 0.0);
        factor_small(&mut self.factor, missing.len())
    }

    /// The same for a caller that has `L`, and writes it into the lower triangle of the result.
    pub fn factor_for(&mut self, missing: &[usize]) -> &mut [f64] {
        missing.clone_into(&mut self.missing);
        self.scratch.resize(missing.len(), 0.0);
        self.factor.resize(missing.len() * missing.len(), 0.0);
        &mut self.factor
    }

    /// Replaces NaN in centred rows by conditional means, and shows `visit` each such row's gap.
    pub fn complete_rows(centred: &mut Matrix, precision: &Matrix, mut visit: impl FnMut(usize, &mut Self)) {
        let (mut gap, mut row, mut missing) = (Self::default(), vec![0.0; centred.cols()], Vec::new());
        for i in 0..centred.rows() {
            missing.clear();
            missing.extend((0..row.len()).filter(|&j| centred[(i, j)].is_nan()));
            if !missing.is_empty() && gap.set(&missing, precision).is_ok() {
                missing.iter().for_each(|&j| centred[(i, j)] = 0.0);
                row.iter_mut().enumerate().for_each(|(j, value)| *value = centred[(i, j)]);
                gap.fill(precision, &mut row);
                missing.iter().for_each(|&j| centred[(i, j)] = row[j]);
                visit(i, &mut gap);
            }
        }
    }

    /// `ln|Wₘₘ|`.
    pub fn log_det(&self) -> f64 {
        2.0 * self.factor.iter().step_by(self.missing.len() + 1).map(|pivot| pivot.ln()).sum::<f64>()
    }

    /// Replaces the zeros that stand for missing values by their conditional means.
    pub fn fill(&mut self, precision: &Matrix, row: &mut [f64]) {
        self.scratch
            .iter_mut()
            .zip(&self.missing)
            .for_each(|(target, &j)| *target = -dot(precision.col(j), row));
        forward(&self.factor, &mut self.scratch);
        backward(&self.factor, &mut self.scratch);
        self.missing.iter().zip(&self.scratch).for_each(|(&j, &value)| row[j] = value);
    }

    /// [`Self::fill`] for a `run` of rows, in a lane for each variable. What the gaps hold is ignored.
    #[inline(always)]
    pub fn fill_lanes(&mut self, precision: &Matrix, lanes: &mut [Lane], run: Range<usize>) {
        self.missing.iter().for_each(|&j| lanes[j][run.clone()].fill(0.0));
        if run.len() < 3 {
            let mut row = std::mem::take(&mut self.row);
            for i in run {
                row.clear();
                row.extend(lanes.iter().map(|lane| lane[i]));
                self.fill(precision, &mut row);
                self.missing.iter().for_each(|&j| lanes[j][i] = row[j]);
            }
            self.row = row;
            return;
        }
        let (missing, size) = (&self.missing, self.missing.len());
        // Subtracts multiples of other lanes from lane `j`, and divides it.
        let mut reduce = |j: usize, terms: &mut dyn Iterator<Item = (usize, f64)>, pivot: f64| {
            let mut sum = lanes[j];
            for (other, factor) in terms {
                add_scaled(&mut sum[run.clone()], -factor, &lanes[other][run.clone()]);
            }
            lanes[j][run.clone()].iter_mut().zip(&sum[run.clone()]).for_each(|(to, sum)| *to = sum / pivot);
        };
        for (k, &j) in missing.iter().enumerate() {
            let seen = precision.col(j).iter().copied().enumerate().filter(|(i, _)| !missing.contains(i));
            let earlier = (0..k).map(|l| (missing[l], self.factor[l * size + k]));
            reduce(j, &mut seen.chain(earlier), self.factor[k * size + k]);
        }
        for (k, &j) in missing.iter().enumerate().rev() {
            let mut later = (k + 1..size).map(|l| (missing[l], self.factor[k * size + l]));
            reduce(j, &mut later, self.factor[k * size + k]);
        }
    }

    /// Visits each entry of the conditional covariance `C`, by its two variables.
    pub fn covariances(&mut self, mut visit: impl FnMut(usize, usize, f64)) {
        let (size, factor, inverse) = (self.missing.len(), &self.factor, &mut self.inverse);
        inverse.resize(size * size, 0.0);
        // `C L = L⁻ᵀ` is upper triangular, so each column of `C` follows from the later ones (Takahashi et al., 1973).
        for k in (0..size).rev() {
            let (below, scale) = (&factor[k * size..][k + 1..size], factor[k * size + k].recip());
            for l in k + 1..size {
                let value = -scale * dot(&inverse[l * size..][k + 1..size], below);
                (inverse[k * size + l], inverse[l * size + k]) = (value, value);
            }
            inverse[k * size + k] = scale * (scale - dot(&inverse[k * size..][k + 1..size], below));
        }
        for (&j, column) in self.missing.iter().zip(inverse.chunks_exact(size.max(1))) {
            self.missing.iter().zip(column).for_each(|(&i, &value)| visit(i, j, value));
        }
    }

    /// `Xₘ L⁻ᵀ` for a matrix `X` with a column per variable, so that its outer product is `Xₘ C Xₘᵀ`.
    pub fn whiten(&self, matrix: &Matrix) -> Matrix {
        let (rows, size) = (matrix.rows(), self.missing.len());
        let mut values = Vec::with_capacity(rows * size);
        for (k, &j) in self.missing.iter().enumerate() {
            values.extend_from_slice(matrix.col(j));
            let (earlier, column) = values.split_at_mut(k * rows);
            (0..k).for_each(|l| add_scaled(column, -self.factor[l * size + k], &earlier[l * rows..][..rows]));
            let scale = self.factor[k * size + k].recip();
            column.iter_mut().for_each(|value| *value *= scale);
        }
        Matrix::from_vec(rows, size, values)
    }
}
