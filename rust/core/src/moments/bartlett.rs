//! Bartlett's (1937) factor scores, for complete and incomplete rows.
//!
//! For `y = Λ ξ + ε` they are the generalized least squares estimate of `ξ`. Any matrix
//! `Σ = Λ Λᵀ + Θ` may stand for `Θ`, which allows for errors without variance:
//!
//! ```text
//! ξ̂ = (ΛᵀΣ⁻¹Λ)⁻¹ ΛᵀΣ⁻¹ y      Var(ξ̂ − ξ) = (ΛᵀΣ⁻¹Λ)⁻¹ − I
//! ```

use super::Rows;
use crate::error::Feasible;
use crate::numeric::{Cholesky, Gap, Matrix};
use crate::parallel;

/// The scores and their standard errors, rows × factors; NaN for a factor that a row's observed
/// variables do not determine. `loadings` should be those of factors with a variance near 1.
pub fn bartlett_scores(
    rows: &Rows,
    mean: &[f64],
    loadings: &Matrix,
    errors: &Matrix,
) -> Feasible<(Matrix, Matrix)> {
    let precision = Cholesky::new(loadings.dot_t(loadings).plus(1.0, errors))?.inverse();
    let weighted = loadings.t_dot(&precision);
    let information = weighted.dot(loadings);
    let complete = Estimator::new(&information);
    let blocks: Vec<_> = parallel::blocks(rows.range.clone(), 1024).chain(std::iter::once(0..0)).collect();
    let (scores, spreads): (Vec<Matrix>, Vec<Matrix>) = parallel::map(blocks.len(), |block| {
        let (mut centred, mut own) = (rows.centred(blocks[block].clone(), mean), Vec::new());
        Gap::complete_rows(&mut centred, &precision, |row, gap| {
            let unseen = gap.whiten(&weighted);
            own.push((row, Estimator::new(&information.clone().plus(-1.0, &unseen.dot_t(&unseen)))));
        });
        let sums = centred.dot_t(&weighted);
        let mut scores = sums.dot_t(&complete.inverse);
        let mut spreads = Matrix::from_fn(sums.rows(), sums.cols(), |_, k| complete.se[k]);
        for (row, estimator) in own {
            let score = estimator.inverse.apply(&Vec::from_iter((0..sums.cols()).map(|k| sums[(row, k)])));
            (0..sums.cols())
                .for_each(|k| (scores[(row, k)], spreads[(row, k)]) = (score[k], estimator.se[k]));
        }
        (scores, spreads)
    })
    .into_iter()
    .unzip();
    Ok((Matrix::stack_rows(&scores), Matrix::stack_rows(&spreads)))
}

struct Estimator {
    /// A generalized inverse of the information, with NaN in the rows of undetermined factors.
    inverse: Matrix,
    se: Vec<f64>,
}

impl Estimator {
    fn new(information: &Matrix) -> Self {
        const LEAST: f64 = 1e-10;
        let size = information.rows();
        let regular = Cholesky::new(information.clone()).map(|factor| factor.inverse());
        let inverse = regular.ok().filter(|inverse| inverse.trace() < 1.0 / LEAST).unwrap_or_else(|| {
            let Ok((values, vectors)) = information.eigen() else {
                return Matrix::from_fn(size, size, |_, _| f64::NAN);
            };
            let term = |i: usize, j: usize, k: usize| match values[k] > LEAST {
                true => vectors[(i, k)] * vectors[(j, k)] / values[k],
                false if vectors[(i, k)].abs() > 1e-5 => f64::NAN,
                false => 0.0,
            };
            Matrix::from_fn(size, size, |i, j| (0..size).map(|k| term(i, j, k)).sum())
        });
        let error = |value: &f64| if (value - 1.0).abs() < LEAST { 0.0 } else { (value - 1.0).sqrt() };
        Self { se: inverse.diagonal().iter().map(error).collect(), inverse }
    }
}
