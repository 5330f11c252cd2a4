//! A subject's measures: their density, and the normal distribution of the effects given them.
//!
//! With `G = ZᵀZ`, `s = Zᵀ(y − Xβ)` and `τ = 1/σ²`,
//!
//! ```text
//! I + τ LᵀGL = RRᵀ      F = LR⁻ᵀ      b | y ~ N(τ FFᵀs, FFᵀ)
//! ```

use std::ops::Range;

use super::likelihood::Subjects;
use super::{Class, MOST};
use crate::numeric::distributions::LN_2PI;
use crate::params::transform::triangle;

pub type Vector = [f64; MOST];
pub type Square = [Vector; MOST];

pub fn vector(size: usize, mut entry: impl FnMut(usize) -> f64) -> Vector {
    std::array::from_fn(|i| if i < size { entry(i) } else { 0.0 })
}

pub fn square(size: usize, entry: impl Fn(usize, usize) -> f64) -> Square {
    std::array::from_fn(|i| if i < size { vector(size, |j| entry(i, j)) } else { [0.0; MOST] })
}

pub fn sum(size: usize, term: impl Fn(usize) -> f64) -> f64 {
    (0..size).map(term).sum()
}

/// The effects are `mean + factor · z`, with a standard normal `z`. It also holds slopes in those two.
#[derive(Clone, Copy, Default)]
pub struct Normal {
    pub mean: Vector,
    pub factor: Square,
}

pub struct Measures {
    pub log_density: f64,
    pub effects: Normal,
    rows: Range<usize>,
    gram: Square,
    /// `R⁻¹`.
    inverse: Square,
    crossed: Vector,
    /// `Fᵀs`.
    seen: Vector,
    squares: f64,
    precision: f64,
}

impl Subjects<'_> {
    pub(super) fn residual(&self, class: &Class, params: &[f64], row: usize) -> f64 {
        self.outcome[row]
            - sum(class.coefficients.len(), |j| params[class.coefficients[j]] * self.fixed.col(j)[row])
    }

    /// Without `rows`, the effects have their prior.
    pub(super) fn measures(&self, class: &Class, params: &[f64], rows: Range<usize>) -> Measures {
        let (q, log_sd) = (self.random.cols(), params[class.log_sd]);
        let (precision, mut root) = ((-2.0 * log_sd).exp(), Square::default());
        triangle(q).zip(&class.root).for_each(|((i, j), &param)| root[i][j] = params[param]);
        let (mut gram, mut crossed, mut squares) = (Square::default(), Vector::default(), 0.0);
        for row in rows.clone() {
            let (residual, z) = (self.residual(class, params, row), vector(q, |j| self.random.col(j)[row]));
            squares += residual * residual;
            for i in 0..q {
                crossed[i] += z[i] * residual;
                (0..q).for_each(|j| gram[i][j] += z[i] * z[j]);
            }
        }
        let half = square(q, |i, j| sum(q, |k| gram[i][k] * root[k][j]));
        let (mut lower, mut inverse, mut log_det) = (Square::default(), Square::default(), 0.0);
        for i in 0..q {
            for j in 0..=i {
                let entry = f64::from(i == j) + precision * sum(q, |k| root[k][i] * half[k][j]);
                let rest = entry - sum(j, |k| lower[i][k] * lower[j][k]);
                lower[i][j] = if i == j { rest.sqrt() } else { rest / lower[j][j] };
            }
            inverse[i] = vector(i + 1, |j| {
                (f64::from(i == j) - sum(i, |k| lower[i][k] * inverse[k][j])) / lower[i][i]
            });
            log_det += lower[i][i].ln();
        }
        let factor = square(q, |i, j| sum(q, |k| root[i][k] * inverse[j][k]));
        let seen = vector(q, |j| sum(q, |k| factor[k][j] * crossed[k]));
        let mean = vector(q, |i| precision * sum(q, |k| factor[i][k] * seen[k]));
        let distance = precision * (squares - precision * sum(q, |k| seen[k] * seen[k]));
        let log_density =
            -(rows.len() as f64) * (0.5 * LN_2PI + log_sd + self.model.log_scale) - log_det - 0.5 * distance;
        Measures {
            log_density,
            effects: Normal { mean, factor },
            rows,
            gram,
            inverse,
            crossed,
            seen,
            squares,
            precision,
        }
    }

    /// Adds the gradient of the log density plus a function of the effects' distribution with these `slopes`.
    pub(super) fn pull_measures(
        &self,
        class: &Class,
        params: &[f64],
        at: &Measures,
        slopes: &Normal,
        gradient: &mut [f64],
    ) {
        let (q, Measures { gram, inverse, crossed, seen, precision, .. }) = (self.random.cols(), at);
        let (Normal { mean, factor }, tau) = (&at.effects, *precision);
        let pulled = vector(q, |j| sum(q, |k| factor[k][j] * slopes.mean[k]));
        let outer = square(q, |i, j| {
            slopes.factor[i][j] + tau * (slopes.mean[i] * seen[j] + crossed[i] * (pulled[j] + tau * seen[j]))
        });
        // The slope in `RRᵀ` is `R⁻ᵀ middle R⁻¹` (Murray, 2016).
        let middle = square(q, |i, j| {
            -0.5 * (f64::from(i == j) + sum(q, |k| outer[k][i.max(j)] * factor[k][i.min(j)]))
        });
        let spread = square(q, |i, j| sum(q, |k| gram[i][k] * factor[k][j]));
        let bent = square(q, |i, j| sum(q, |k| spread[i][k] * middle[k][j]));
        for ((i, j), &param) in triangle(q).zip(&class.root) {
            gradient[param] += sum(q, |k| (outer[i][k] + 2.0 * tau * bent[i][k]) * inverse[k][j]);
        }
        let through =
            sum(q, |k| (pulled[k] + tau * seen[k]) * seen[k] + sum(q, |j| bent[k][j] * factor[k][j]));
        gradient[class.log_sd] -= at.rows.len() as f64 + tau * (2.0 * through - at.squares);
        let along = vector(q, |i| mean[i] + sum(q, |k| factor[i][k] * pulled[k]));
        for row in at.rows.clone() {
            let left =
                tau * (self.residual(class, params, row) - sum(q, |j| self.random.col(j)[row] * along[j]));
            class
                .coefficients
                .iter()
                .enumerate()
                .for_each(|(j, &param)| gradient[param] += left * self.fixed.col(j)[row]);
        }
    }
}
