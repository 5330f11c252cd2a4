//! The matrix `T` of determinant 1 in `Σ = T diag(exp d) Tᵀ`: its coordinates and its M-step.

use super::structure::{Class, geometric_mean};
use crate::error::Feasible;
use crate::numeric::{Cholesky, Matrix, add_scaled, dot};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Frame {
    /// The identity.
    Diagonal,
    /// Unit lower triangular. Where shape and orientation are shared alike, it gives the same
    /// matrices as a rotation, does not depend on units, and is identified at equal eigenvalues.
    Triangle,
    /// Cayley's `2(I − S)⁻¹ − I`, for the skew matrix `S` whose lower triangle has the coordinates.
    Rotation,
}

impl Frame {
    /// The row and column of each coordinate.
    pub fn entries(self, size: usize) -> impl Iterator<Item = (usize, usize)> {
        let size = if self == Self::Diagonal { 0 } else { size };
        (0..size).flat_map(move |j| (j + 1..size).map(move |i| (i, j)))
    }

    pub fn axes(self, coordinates: &[f64], size: usize) -> Matrix {
        let mut matrix = Matrix::identity(if self == Self::Diagonal { 0 } else { size });
        for ((i, j), &value) in self.entries(size).zip(coordinates) {
            (matrix[(i, j)], matrix[(j, i)]) =
                if self == Self::Rotation { (-value, value) } else { (value, 0.0) };
        }
        if self != Self::Rotation {
            return matrix;
        }
        invert_shifted(matrix, |_| 0.0).0.scaled(2.0).plus(-1.0, &Matrix::identity(size))
    }

    /// An axis and its opposite give one covariance matrix. Each is given the sign that keeps
    /// `I + T` away from singular, so that the coordinates `S = I − 2(I + T)⁻¹` stay small.
    pub fn coordinates(self, axes: &Matrix) -> Vec<f64> {
        let entries = self.entries(axes.rows());
        if self != Self::Rotation {
            return entries.map(|entry| axes[entry]).collect();
        }
        let (inverse, signs) = invert_shifted(axes.clone(), f64::signum);
        entries.map(|(i, j)| -2.0 * signs[i] * inverse[(i, j)]).collect()
    }

    /// Improves the frame that `classes` share. Returns each one's sums of `squares` along the new axes.
    pub fn turn(self, classes: &mut [Class], squares: &[Matrix]) -> Feasible<Vec<Vec<f64>>> {
        let (axes, duals) = match self {
            Self::Diagonal => return Ok(squares.iter().map(|squares| squares.col(0).to_vec()).collect()),
            Self::Triangle => triangle(classes, squares)?,
            Self::Rotation => {
                let axes = sweep(classes, squares);
                (axes.clone(), axes)
            }
        };
        classes.iter_mut().for_each(|class| class.axes.clone_from(&axes));
        let along = |squares: &Matrix| {
            let images = squares.dot(&duals);
            (0..duals.cols()).map(|j| dot(duals.col(j), images.col(j))).collect()
        };
        Ok(squares.iter().map(along).collect())
    }
}

/// `(A + diag(shifts))⁻¹` and the shifts, each of which is chosen from its pivot in Gauss–Jordan
/// elimination. Both callers have pivots of at least 1, so no rows are exchanged.
fn invert_shifted(mut matrix: Matrix, shift: impl Fn(f64) -> f64) -> (Matrix, Vec<f64>) {
    let (size, mut shifts) = (matrix.rows(), Vec::new());
    for j in 0..size {
        shifts.push(shift(matrix[(j, j)]));
        let (pivot, mut column) = (matrix[(j, j)] + shifts[j], matrix.col(j).to_vec());
        column[j] = 0.0;
        matrix.col_mut(j).fill(0.0);
        matrix[(j, j)] = 1.0;
        for k in 0..size {
            matrix[(j, k)] /= pivot;
            let factor = -matrix[(j, k)];
            add_scaled(matrix.col_mut(k), factor, &column);
        }
    }
    (matrix, shifts)
}

/// `T` and `T⁻ᵀ` from the Cholesky factor of `Σₖ Sₖ / volumeₖ`.
fn triangle(classes: &[Class], squares: &[Matrix]) -> Feasible<(Matrix, Matrix)> {
    let size = squares[0].rows();
    let pooled = classes.iter().zip(squares).fold(Matrix::zeros(size, size), |pooled, (class, squares)| {
        pooled.plus(geometric_mean(&class.spreads).recip(), squares)
    });
    let factor = Cholesky::new(pooled)?;
    let (lower, whitener) = (factor.lower(), factor.whitener());
    Ok((
        Matrix::from_fn(size, size, |i, j| lower[(i, j)] / lower[(j, j)]),
        Matrix::from_fn(size, size, |i, j| whitener[(j, i)] * lower[(j, j)]),
    ))
}

/// Lowers `Σₖ tr(Tᵀ Sₖ T diag(exp −dₖ))` by the best rotation in each plane of two axes (Flury and
/// Gautschi, 1986). For one class this is Jacobi's method, which finds small eigenvalues beside
/// large ones to full relative accuracy.
fn sweep(classes: &[Class], squares: &[Matrix]) -> Matrix {
    let mut axes = classes[0].axes.clone();
    let mut turned: Vec<Matrix> = squares.iter().map(|squares| axes.sandwich(squares)).collect();
    for (i, j) in Frame::Rotation.entries(axes.rows()) {
        // Turning by θ adds `−gap · cos 2θ − cross · sin 2θ`, up to a constant.
        let (mut gap, mut cross) = (0.0, 0.0);
        for (class, turned) in classes.iter().zip(&turned) {
            let contrast = class.spreads[j].recip() - class.spreads[i].recip();
            gap += 0.5 * contrast * (turned[(i, i)] - turned[(j, j)]);
            cross += contrast * turned[(i, j)];
        }
        let (sine, cosine) =
            if gap == 0.0 && cross == 0.0 { (0.0, 1.0) } else { (0.5 * cross.atan2(gap)).sin_cos() };
        let rotate = |matrix: &mut Matrix, a: (usize, usize), b: (usize, usize)| {
            (matrix[a], matrix[b]) =
                (cosine * matrix[a] + sine * matrix[b], cosine * matrix[b] - sine * matrix[a]);
        };
        (0..axes.rows()).for_each(|k| rotate(&mut axes, (k, i), (k, j)));
        for turned in &mut turned {
            (0..axes.rows()).for_each(|k| rotate(turned, (k, i), (k, j)));
            (0..axes.rows()).for_each(|k| rotate(turned, (i, k), (j, k)));
        }
    }
    axes
}
