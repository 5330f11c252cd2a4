//! How a full covariance matrix moves with a class's own coordinates.
//!
//! A frame's coordinate `(i, j)` has `∂T = P E N`, where `E = eᵢeⱼᵀ`, less its transpose in a
//! rotation. A triangle has `P = N = I`; a rotation has `P = 2N` and `N = (I − S)⁻¹`. Then
//!
//! ```text
//! ∂Σ/∂dⱼ = ZⱼZⱼᵀ      ∂Σ/∂tᵢⱼ = P E Qᵀ + Q Eᵀ Pᵀ      Q = T D Nᵀ      D = diag(exp d)
//! ```
//!
//! with `Z`, `P` and `Q` multiplied on the left by the units `U`.

use super::frame::Frame;
use super::structure::{Class, Structure};
use crate::numeric::Matrix;

pub(super) struct Slopes {
    frame: Frame,
    /// `Z`.
    root: Matrix,
    /// `P`.
    left: Matrix,
    /// `Q`.
    right: Matrix,
    /// `N`.
    inner: Matrix,
    /// `exp d/2`.
    deviations: Vec<f64>,
}

impl Slopes {
    pub fn new(structure: &Structure, class: &Class) -> Self {
        let (size, frame, root) = (structure.size, structure.frame, structure.root(class));
        let (mut inner, mut factor) = (Matrix::identity(size), 1.0);
        if frame == Frame::Rotation {
            (inner, factor) = (inner.plus(1.0, &class.axes).scaled(0.5), 2.0);
        }
        let deviations: Vec<f64> = class.spreads.iter().map(|spread| spread.sqrt()).collect();
        let left = Matrix::from_fn(size, size, |i, j| factor * structure.units[i] * inner[(i, j)]);
        let right = Matrix::from_fn(size, size, |i, j| root[(i, j)] * deviations[j]).dot_t(&inner);
        Self { frame, root, left, right, inner, deviations }
    }

    fn entries(&self) -> impl Iterator<Item = (usize, usize)> {
        self.frame.entries(self.root.rows())
    }

    /// `tr(Eᵀ A)` for the matrix `A` with these entries.
    #[inline(always)]
    fn along(&self, (i, j): (usize, usize), entry: impl Fn(usize, usize) -> f64) -> f64 {
        if self.frame == Frame::Rotation { entry(i, j) - entry(j, i) } else { entry(i, j) }
    }

    /// The derivatives of `Σ`: one row for each of `pairs`, one column per coordinate.
    pub fn jacobian(&self, pairs: &[(usize, usize)]) -> Matrix {
        let Self { root, left, right, .. } = self;
        let mut values = Vec::with_capacity(pairs.len() * pairs.len());
        for j in 0..root.cols() {
            values.extend(pairs.iter().map(|&(a, b)| root[(a, j)] * root[(b, j)]));
        }
        for entry in self.entries() {
            values.extend(pairs.iter().map(|&(a, b)| {
                self.along(entry, |i, j| left[(a, i)] * right[(b, j)] + left[(b, i)] * right[(a, j)])
            }));
        }
        Matrix::from_vec(pairs.len(), pairs.len(), values)
    }

    /// The gradient of `½ tr(B Σ)` for a fixed symmetric `B`.
    pub fn gradient(&self, fixed: &Matrix) -> Vec<f64> {
        let cross = self.left.t_dot(&fixed.dot(&self.right));
        let spreads = self.root.sandwich(fixed).scaled(0.5).diagonal();
        spreads
            .into_iter()
            .chain(self.entries().map(|entry| self.along(entry, |i, j| cross[(i, j)])))
            .collect()
    }

    /// Appends the gradients for `B = uuᵀ`, where `u` is each of `rows`: a column per coordinate,
    /// each less its entry of `less`.
    #[inline(always)]
    pub fn append_gradients(&self, rows: &Matrix, less: &[f64], target: &mut Vec<f64>) {
        let (roots, left, right) = (rows.dot(&self.root), rows.dot(&self.left), rows.dot(&self.right));
        let (count, size) = (rows.rows(), rows.cols());
        for (j, less) in less[..size].iter().enumerate() {
            target.extend(roots.col(j).iter().map(|value| 0.5 * value * value - less));
        }
        for ((i, j), less) in self.entries().zip(&less[size..]) {
            let start = target.len();
            target.extend(left.col(i).iter().zip(right.col(j)).map(|(a, b)| a * b - less));
            if self.frame == Frame::Rotation {
                let mirrored = left.col(j).iter().zip(right.col(i));
                target[start..start + count].iter_mut().zip(mirrored).for_each(|(sum, (a, b))| *sum -= a * b);
            }
        }
    }

    /// The Hessian of `½ tr(B Σ)`. A rotation has `∂²T = P E₁ N E₂ N + P E₂ N E₁ N`.
    pub fn hessian(&self, fixed: &Matrix) -> Matrix {
        let Self { root, left, right, inner, deviations, .. } = self;
        let (size, entries, images) = (root.rows(), Vec::from_iter(self.entries()), left.t_dot(fixed));
        let (with_root, with_left, with_right) = (images.dot(root), images.dot(left), images.dot(right));
        let stretched = Matrix::from_fn(size, size, |i, j| inner[(i, j)] * deviations[j]);
        let (middle, bend) = (stretched.dot_t(&stretched), f64::from(self.frame == Frame::Rotation));
        let mut hessian = Matrix::zeros(size + entries.len(), size + entries.len());
        for (l, value) in root.sandwich(fixed).diagonal().into_iter().enumerate() {
            hessian[(l, l)] = 0.5 * value;
        }
        for (t, &first) in entries.iter().enumerate() {
            for l in 0..size {
                hessian[(size + t, l)] = self.along(first, |i, j| with_root[(i, l)] * stretched[(j, l)]);
            }
            for (s, &second) in entries[..=t].iter().enumerate() {
                hessian[(size + t, size + s)] = self.along(first, |i, j| {
                    self.along(second, |k, l| {
                        let curve = inner[(j, k)] * with_right[(i, l)] + inner[(l, i)] * with_right[(k, j)];
                        with_left[(i, k)] * middle[(j, l)] + bend * curve
                    })
                });
            }
        }
        hessian.mirrored()
    }
}
