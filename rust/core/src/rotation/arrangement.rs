//! The order and signs of rotated factors, as a matrix that multiplies the loadings from the right.

use super::{Criterion, Method, Rotation};
use crate::numeric::{Matrix, dot};

impl Rotation {
    /// Each factor's loadings get a positive sum, and factors follow the mean position of the items
    /// that load at least 0.8 of their largest (Asparouhov and Muthén, 2009). What the rotation itself
    /// determines is kept.
    pub fn arrangement(&self, loadings: &Matrix) -> Matrix {
        let (n_items, size) = (loadings.rows(), loadings.cols());
        let position = |r: usize| {
            let largest = loadings.col(r).iter().fold(0.0, |most, value| value.abs().max(most));
            let large = || (0..n_items).filter(|&i| loadings[(i, r)].abs() >= 0.8 * largest);
            large().sum::<usize>() as f64 / large().count() as f64
        };
        let (kept, target) = match &self.method {
            Method::Axes => (size, None),
            Method::Minimize(Criterion::Target(target)) => (size, Some(target)),
            Method::Minimize(Criterion::Bifactor(_)) => (1, None),
            _ => (0, None),
        };
        let mut order = Vec::from_iter(0..size);
        order[kept..].sort_by(|&a, &b| position(a).total_cmp(&position(b)));
        let sign = |r: usize| {
            let aims = target.map_or(&[][..], |target| &target[r * n_items..][..n_items]);
            let pull: f64 =
                aims.iter().zip(loadings.col(r)).map(|(aim, value)| aim.unwrap_or(0.0) * value).sum();
            if pull == 0.0 { loadings.col(r).iter().sum::<f64>().signum() } else { pull.signum() }
        };
        Matrix::from_fn(size, size, |r, place| if order[place] == r { sign(r) } else { 0.0 })
    }
}

/// Pairs the factors with those of `reference`, the most congruent first.
pub fn matching(loadings: &Matrix, reference: &Matrix) -> Matrix {
    let size = loadings.cols();
    let length = |matrix: &Matrix, r: usize| dot(matrix.col(r), matrix.col(r)).sqrt();
    let congruence = |r: usize, s: usize| {
        dot(loadings.col(r), reference.col(s)) / length(loadings, r) / length(reference, s)
    };
    let mut open: Vec<_> =
        (0..size * size).map(|at| (at / size, at % size, congruence(at / size, at % size))).collect();
    let mut result = Matrix::zeros(size, size);
    while let Some(&(r, s, value)) = open.iter().max_by(|a, b| a.2.abs().total_cmp(&b.2.abs())) {
        result[(r, s)] = value.signum();
        open.retain(|other| other.0 != r && other.1 != s);
    }
    result
}
