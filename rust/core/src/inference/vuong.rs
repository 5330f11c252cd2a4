//! Vuong's (1989) distribution of a likelihood ratio, which Lo, Mendell and Rubin (2001) apply to
//! the number of classes.
//!
//! With `B` the variance of both models' scores side by side, and `V` each inverse information,
//!
//! ```text
//! 2 (ℓ₁ − ℓ₀) ~ Σ λⱼ χ²₁      λ = the eigenvalues of B · diag(V₁, −V₀)
//! ```
//!
//! Mplus puts the sandwich covariances in place of `V` (Vermunt, 2024).

use std::ops::Range;

use super::{Design, Scores};
use crate::error::Feasible;
use crate::numeric::Matrix;

/// A model at its maximum.
pub trait Maximum: Scores {
    /// The inverse of the observed information, in the coordinates of the scores.
    fn inverse(&self) -> &Matrix;
}

struct SideBySide<'a>(&'a dyn Maximum, &'a dyn Maximum);

impl Scores for SideBySide<'_> {
    fn n_units(&self) -> usize {
        self.0.n_units()
    }

    fn scores(&self, units: Range<usize>) -> Matrix {
        let (left, right) = (self.0.scores(units.clone()), self.1.scores(units.clone()));
        let width = left.cols() + right.cols();
        Matrix::from_vec(units.len(), width, [left.into_vec(), right.into_vec()].concat())
    }
}

/// The weights `λ` with sandwich covariances, and with `V` itself. Both models have the units of `design`.
pub fn weights(larger: &dyn Maximum, smaller: &dyn Maximum, design: &Design) -> Feasible<[Vec<f64>; 2]> {
    let meat = design.meat(&SideBySide(larger, smaller));
    let (all, scales) = (Vec::from_iter(0..meat.rows()), meat.unit_scales());
    let (first, second) = all.split_at(larger.inverse().rows());
    // With `B = RRᵀ`, the symmetric `Rᵀ · signed · R` has the same eigenvalues.
    let (values, vectors) = meat.clone().rescaled(&scales).eigen()?;
    let root =
        Matrix::from_fn(all.len(), all.len(), |i, k| vectors[(i, k)] * values[k].max(0.0).sqrt() / scales[i]);
    let eigenvalues = |is_robust: bool| -> Feasible<Vec<f64>> {
        let mut signed = Matrix::zeros(all.len(), all.len());
        for (own, inverse, sign) in [(first, larger.inverse(), 1.0), (second, smaller.inverse(), -1.0)] {
            let covariance =
                if is_robust { inverse.sandwich(&meat.select(own, own)) } else { inverse.clone() };
            signed.add_at(own, own, &covariance.scaled(sign));
        }
        Ok(root.sandwich(&signed).eigen()?.0)
    };
    Ok([eigenvalues(true)?, eigenvalues(false)?])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, random_normal};

    struct Regular(Matrix, Matrix);

    impl Scores for Regular {
        fn n_units(&self) -> usize {
            self.0.rows()
        }

        fn scores(&self, units: Range<usize>) -> Matrix {
            self.0.scores(units)
        }
    }

    impl Maximum for Regular {
        fn inverse(&self) -> &Matrix {
            &self.1
        }
    }

    #[test]
    fn regular_nested_models_give_the_chi_square_distribution() {
        let (scores, rows) = (random_normal(50, 5, 2), Vec::from_iter(0..50));
        let model = |scores: Matrix| Regular(scores.clone(), scores.gram().inverse().unwrap());
        let found =
            weights(&model(scores.clone()), &model(scores.select(&rows, &[1, 3])), &Design::default());
        for weights in found.unwrap() {
            assert_close(&weights, &[0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0], 1e-6);
        }
    }
}
