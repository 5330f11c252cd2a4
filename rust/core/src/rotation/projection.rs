//! Gradient projection (Jennrich, 2001, 2002), with the step lengths of Barzilai and Borwein (1988).
//!
//! The columns of `T` are the rotated factors, of unit length. The loadings become `A T⁻ᵀ` and the
//! factors' correlations `TᵀT`.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::Criterion;
use crate::control::Control;
use crate::error::{Error, Result};
use crate::numeric::{Matrix, add_scaled, dot, orthogonalize, random};
use crate::parallel;

/// On the length of the projected gradient: for every start, and then for the best.
const ROUGH: f64 = 1e-5;
const FINE: f64 = 1e-10;
const MAX_ITER: usize = 10_000;
/// Unless their number is given, starts run in batches until the best value has come up this often.
const BATCH: usize = 30;
const REPLICATIONS: usize = 3;
const MAX_STARTS: usize = 300;

pub struct Problem<'a> {
    /// `A`, of uncorrelated factors.
    pub loadings: &'a Matrix,
    pub criterion: &'a Criterion,
    pub orthogonal: bool,
}

struct Point {
    axes: Matrix,
    value: f64,
    /// Projected on the moves that `T` is allowed.
    gradient: Matrix,
}

impl Problem<'_> {
    /// The best `T` from `first` and from random orthogonal starts.
    pub fn solve(
        &self,
        first: &Matrix,
        n_starts: Option<usize>,
        seed: u64,
        control: &Control,
    ) -> Result<Matrix> {
        let (size, mut ends, mut done) = (first.rows(), Vec::<Point>::new(), 0);
        let run = |start: usize| {
            let mut stream = random::stream(seed, start);
            let random = || orthonormal(&Matrix::from_fn(size, size, |_, _| stream.sample(StandardNormal)));
            self.descend((start > 0).then(random).unwrap_or_else(|| first.clone()), ROUGH, control)
        };
        while done < n_starts.unwrap_or(MAX_STARTS) {
            let batch = n_starts.map_or(BATCH, |count| (count - done).min(MAX_STARTS));
            ends.extend(parallel::map(batch, |start| run(done + start)).into_iter().flatten());
            control.check()?;
            done += batch;
            ends.sort_by(|a, b| a.value.total_cmp(&b.value));
            ends.truncate(REPLICATIONS);
            let replicated = ends.get(REPLICATIONS - 1).is_some_and(|last| last.value - ends[0].value < 1e-7);
            if n_starts.is_none() && (replicated || ends.is_empty()) {
                break;
            }
        }
        let best = ends.first().ok_or_else(|| {
            Error::Model(
                "the rotation did not converge from any start, as when it drives factors together. Use fewer \
                 factors or another rotation."
                    .into(),
            )
        })?;
        Ok(self.descend(best.axes.clone(), FINE, control).map_or_else(|| best.axes.clone(), |end| end.axes))
    }

    /// `None` if it does not converge.
    fn descend(&self, start: Matrix, tolerance: f64, control: &Control) -> Option<Point> {
        let mut point = self.at(start)?;
        let (mut length, mut recent) = (0.1, [point.value; 8]);
        for iteration in 0..MAX_ITER {
            control.check().ok()?;
            let slope = point.gradient.inner(&point.gradient);
            if slope < tolerance * tolerance {
                return Some(point);
            }
            // A step need only improve on the worst of the last few values, up to rounding.
            let worst = recent.into_iter().fold(f64::MIN, f64::max) + 1e-13 * point.value.abs();
            let attempt = |halvings: i32| {
                let step = f64::min(length, 0.5 / slope.sqrt()) * 0.5_f64.powi(halvings);
                let next = self.at(self.restore(point.axes.clone().plus(-step, &point.gradient)))?;
                (next.value <= worst - 1e-4 * step * slope).then_some(next)
            };
            let next = (0..40).find_map(attempt)?;
            let moved = point.axes.plus(-1.0, &next.axes);
            let turned = point.gradient.plus(-1.0, &next.gradient);
            let bend = moved.inner(&turned);
            length = match (bend > 0.0, iteration % 2) {
                (true, 0) => bend / turned.inner(&turned),
                (true, _) => moved.inner(&moved) / bend,
                (false, _) => 2.0 * length,
            };
            recent[iteration % recent.len()] = next.value;
            point = next;
        }
        None
    }

    /// `None` where the factors are all but collinear.
    fn at(&self, axes: Matrix) -> Option<Point> {
        if self.orthogonal {
            let (value, slopes) = self.criterion.evaluate(&self.loadings.dot(&axes));
            let inner = axes.t_dot(&self.loadings.t_dot(&slopes));
            let gradient = axes.dot(&inner.clone().plus(-1.0, &inner.transpose())).scaled(0.5);
            return Some(Point { axes, value, gradient });
        }
        let inverse = axes.inverse().filter(|inverse| inverse.inner(inverse) < 1e8)?;
        let rotated = self.loadings.dot_t(&inverse);
        let (value, slopes) = self.criterion.evaluate(&rotated);
        let mut gradient = inverse.t_dot(&slopes.t_dot(&rotated)).scaled(-1.0);
        for r in 0..axes.cols() {
            let along = dot(axes.col(r), gradient.col(r));
            add_scaled(gradient.col_mut(r), -along, axes.col(r));
        }
        Some(Point { axes, value, gradient })
    }

    fn restore(&self, axes: Matrix) -> Matrix {
        if self.orthogonal { orthonormal(&axes) } else { unit_columns(axes) }
    }
}

pub fn unit_columns(mut matrix: Matrix) -> Matrix {
    (0..matrix.cols()).for_each(|r| normalize(matrix.col_mut(r)));
    matrix
}

pub fn normalize(vector: &mut [f64]) {
    let length = dot(vector, vector).sqrt().max(f64::MIN_POSITIVE);
    vector.iter_mut().for_each(|value| *value /= length);
}

fn orthonormal(matrix: &Matrix) -> Matrix {
    let mut basis = Vec::new();
    for r in 0..matrix.cols() {
        let mut rest = orthogonalize(&basis, matrix.col(r)).1;
        normalize(&mut rest);
        basis.push(rest);
    }
    Matrix::from_columns(matrix.rows(), &basis)
}
