//! The map from the parameters that an optimizer moves to the values that users read.
//!
//! Parameters have a scale near 1, whatever the units of the data. Values are in the user's units,
//! and so are priors.

use serde::Deserialize;

use crate::error::Feasible;
use crate::numeric::{Cholesky, Matrix};

/// A run of parameters `θ`, and as many values. In JSON, `{"positive": {"scale": 1, "power": 2}}`.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Transform {
    /// `shift + scales ∘ θ`.
    Scaled { scales: Vec<f64>, shift: Vec<f64> },
    /// `shift + Aθ`, as for the coefficients of whitened columns. `A` is given by rows.
    Linear { matrix: Vec<Vec<f64>>, shift: Vec<f64> },
    /// `scale · exp(power · θ)`.
    Positive { scale: f64, power: f64 },
    /// `tanh θ`.
    Correlation,
    /// All but the first of `size + 1` probabilities, from their logits against the first.
    Simplex { size: usize },
    /// The lower triangle of `A L Lᵀ Aᵀ`, where `θ` is that of `L`; both run column by column.
    Covariance { matrix: Vec<Vec<f64>> },
}

/// The positions of a lower triangle, column by column.
pub fn triangle(size: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..size).flat_map(move |col| (col..size).map(move |row| (row, col)))
}

/// The lower triangular matrix with these entries.
pub fn lower(size: usize, entries: &[f64]) -> Matrix {
    let mut factor = Matrix::zeros(size, size);
    triangle(size).zip(entries).for_each(|(at, &entry)| factor[at] = entry);
    factor
}

fn square(rows: &[Vec<f64>]) -> Matrix {
    Matrix::from_fn(rows.len(), rows.len(), |i, j| rows[i][j])
}

impl Transform {
    pub fn size(&self) -> usize {
        match self {
            Self::Scaled { shift, .. } | Self::Linear { shift, .. } => shift.len(),
            Self::Positive { .. } | Self::Correlation => 1,
            Self::Simplex { size } => *size,
            Self::Covariance { matrix } => triangle(matrix.len()).count(),
        }
    }

    pub fn values(&self, params: &[f64]) -> Vec<f64> {
        match self {
            Self::Scaled { scales, shift } => {
                (0..params.len()).map(|j| shift[j] + scales[j] * params[j]).collect()
            }
            Self::Linear { matrix, shift } => matrix
                .iter()
                .zip(shift)
                .map(|(row, shift)| shift + crate::numeric::dot(row, params))
                .collect(),
            Self::Positive { scale, power } => vec![scale * (power * params[0]).exp()],
            Self::Correlation => vec![params[0].tanh()],
            Self::Simplex { .. } => {
                let top = params.iter().fold(0.0, |top, &logit| logit.max(top));
                let total = (-top).exp() + params.iter().map(|logit| (logit - top).exp()).sum::<f64>();
                params.iter().map(|logit| (logit - top).exp() / total).collect()
            }
            Self::Covariance { matrix } => {
                let root = square(matrix).dot(&lower(matrix.len(), params));
                let covariance = root.dot_t(&root);
                triangle(matrix.len()).map(|at| covariance[at]).collect()
            }
        }
    }

    /// Values × parameters.
    pub fn jacobian(&self, params: &[f64]) -> Matrix {
        let (size, values) = (params.len(), self.values(params));
        match self {
            Self::Scaled { scales, .. } => Matrix::from_diagonal(scales),
            Self::Linear { matrix, .. } => square(matrix),
            Self::Positive { power, .. } => Matrix::from_diagonal(&[power * values[0]]),
            Self::Correlation => Matrix::from_diagonal(&[params[0].cosh().powi(-2)]),
            Self::Simplex { .. } => {
                Matrix::from_fn(size, size, |i, j| values[i] * (f64::from(i == j) - values[j]))
            }
            Self::Covariance { matrix } => {
                let root = square(matrix).dot(&lower(matrix.len(), params));
                let places = Vec::from_iter(triangle(matrix.len()));
                Matrix::from_fn(size, size, |value, param| {
                    let ((i, j), (row, col)) = (places[value], places[param]);
                    matrix[i][row] * root[(j, col)] + matrix[j][row] * root[(i, col)]
                })
            }
        }
    }

    /// The inverse of [`Self::values`].
    pub fn params(&self, values: &[f64]) -> Feasible<Vec<f64>> {
        let inverse = |rows: &[Vec<f64>]| square(rows).inverse().ok_or(crate::error::Infeasible::NotFinite);
        Ok(match self {
            Self::Scaled { scales, shift } => {
                (0..values.len()).map(|j| (values[j] - shift[j]) / scales[j]).collect()
            }
            Self::Linear { matrix, shift } => {
                inverse(matrix)?.apply(&Vec::from_iter(values.iter().zip(shift).map(|(a, b)| a - b)))
            }
            Self::Positive { scale, power } => vec![(values[0] / scale).ln() / power],
            Self::Correlation => vec![values[0].atanh()],
            Self::Simplex { .. } => {
                let first = 1.0 - values.iter().sum::<f64>();
                values.iter().map(|share| (share / first).ln()).collect()
            }
            Self::Covariance { matrix } => {
                let inverse = inverse(matrix)?;
                let within = inverse.dot(&lower(matrix.len(), values).mirrored()).dot_t(&inverse);
                let factor = Cholesky::new(within)?.lower();
                triangle(matrix.len()).map(|at| factor[at]).collect()
            }
        })
    }
}

/// The transforms of a whole parameter vector, in order.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Transforms(pub Vec<Transform>);

impl Transforms {
    /// Each transform with its positions.
    pub fn runs(&self) -> impl Iterator<Item = (&Transform, std::ops::Range<usize>)> {
        self.0.iter().scan(0, |end, transform| {
            *end += transform.size();
            Some((transform, *end - transform.size()..*end))
        })
    }

    pub fn values(&self, params: &[f64]) -> Vec<f64> {
        self.runs().flat_map(|(transform, run)| transform.values(&params[run])).collect()
    }

    pub fn jacobian(&self, params: &[f64]) -> Matrix {
        let mut jacobian = Matrix::zeros(params.len(), params.len());
        for (transform, run) in self.runs() {
            let positions = Vec::from_iter(run.clone());
            jacobian.add_at(&positions, &positions, &transform.jacobian(&params[run]));
        }
        jacobian
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, finite_differences};

    #[test]
    fn each_has_its_jacobian_and_its_inverse() {
        let matrix = vec![vec![2.0, -1.0], vec![0.5, 3.0]];
        let transforms = Transforms(vec![
            Transform::Scaled { scales: vec![4.0], shift: vec![-2.0] },
            Transform::Linear { matrix: matrix.clone(), shift: vec![1.0, 5.0] },
            Transform::Positive { scale: 3.0, power: 2.0 },
            Transform::Correlation,
            Transform::Simplex { size: 2 },
            Transform::Covariance { matrix },
        ]);
        let params = [0.1, -0.7, 0.3, 0.4, -0.9, 1.2, -0.3, 0.8, -0.5, 1.1];
        let numerical = finite_differences(&params, |params| transforms.values(params));
        assert_close(transforms.jacobian(&params).as_slice(), numerical.as_slice(), 1e-8);
        for (transform, run) in transforms.runs() {
            assert_close(
                &transform.params(&transform.values(&params[run.clone()])).unwrap(),
                &params[run],
                1e-12,
            );
        }
    }
}
