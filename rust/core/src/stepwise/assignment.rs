//! The second step: each unit goes to its most probable class `Wᵢ`, with the errors
//!
//! ```text
//! Dₜₛ = P(W = s | class t) = Σᵢ wᵢ τᵢₜ [Wᵢ = s] / Σᵢ wᵢ τᵢₜ
//! ```
//!
//! The third step is consistent under any fixed rule of assignment, so the first step's sampling
//! error reaches it through `D` alone. The rule takes the overall class sizes as every unit's prior,
//! so that `D` is the same in groups whose sizes differ.

use crate::error::{Error, Result};
use crate::numeric::{Matrix, dot};

/// Stands for an error that never occurs, so that its logarithm is finite.
const NEVER: f64 = 1e-100;

pub(super) struct Assignment<'a> {
    pub posterior: Matrix,
    /// The first step's `ln fₖ(yᵢ)`.
    pub fitted: Matrix,
    pub weights: &'a [f64],
    pub assigned: Vec<usize>,
    /// `D`.
    pub errors: Matrix,
    /// `Σᵢ wᵢ τᵢₜ`.
    pub sizes: Vec<f64>,
}

impl<'a> Assignment<'a> {
    pub fn new(posterior: Matrix, log_densities: Matrix, weights: &'a [f64]) -> Self {
        let n_classes = posterior.cols();
        let sizes: Vec<f64> = (0..n_classes).map(|class| dot(posterior.col(class), weights)).collect();
        let log_sizes: Vec<f64> = sizes.iter().map(|size| size.ln()).collect();
        let joint = |i: usize, class: usize| log_densities[(i, class)] + log_sizes[class];
        let modal = |i| (1..n_classes).fold(0, |best, k| if joint(i, k) > joint(i, best) { k } else { best });
        let assigned: Vec<usize> = (0..weights.len()).map(modal).collect();
        let mut errors = Matrix::from_fn(n_classes, n_classes, |_, _| NEVER);
        for (class, size) in sizes.iter().enumerate() {
            for ((share, weight), &given) in posterior.col(class).iter().zip(weights).zip(&assigned) {
                errors[(class, given)] += weight * share / size;
            }
        }
        Self { posterior, fitted: log_densities, weights, assigned, errors, sizes }
    }

    /// `D⁻¹`. Without it, the assignments cannot tell the classes apart.
    pub fn inverse(&self) -> Result<Matrix> {
        let cause = match (0..self.sizes.len()).find(|class| !self.assigned.contains(class)) {
            Some(class) => format!("class {} is nobody's most probable class", class + 1),
            None => "the most probable classes do not tell the true classes apart".into(),
        };
        let inverse = self.errors.inverse().filter(|inverse| inverse.inner(inverse) < 1e16);
        inverse.ok_or_else(|| {
            Error::Model(format!(
                "{cause}, so the errors of classification cannot be corrected. Use method='two_step', or fewer classes."
            ))
        })
    }

    /// `ln P(Wᵢ | class)`, units × classes.
    pub fn log_densities(&self) -> Result<Matrix> {
        self.inverse()?;
        Ok(self
            .by_unit(&Matrix::from_fn(self.sizes.len(), self.sizes.len(), |s, t| self.errors[(t, s)].ln())))
    }

    /// Each unit's row of `D⁻¹`. Its expectation is 1 in the unit's true class and 0 in the others.
    pub fn bch_weights(&self) -> Result<Matrix> {
        Ok(self.by_unit(&self.inverse()?))
    }

    fn by_unit(&self, table: &Matrix) -> Matrix {
        table.select(&self.assigned, &Vec::from_iter(0..table.cols()))
    }
}
