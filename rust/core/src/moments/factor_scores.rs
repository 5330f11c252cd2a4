//! Factor scores by the regression method, for complete and incomplete rows.
//!
//! ```text
//! E(η | y) = m + K (ŷ − μ)      Var(η | y) = V − K Σ Kᵀ + Kₘ C Kₘᵀ      K = Cov(η, y) Σ⁻¹
//! ```
//!
//! where `ŷ` is the row completed by conditional means, whose covariance is `C`.

use super::Rows;
use crate::error::Feasible;
use crate::numeric::{Cholesky, Gap, Matrix};
use crate::parallel;

/// The scores and their standard deviations, rows × factors. `mean` and `cov` are those of the
/// observed variables, then the factors. A row with nothing observed gets NaN.
pub fn regression_scores(rows: &Rows, mean: &[f64], cov: &Matrix) -> Feasible<(Matrix, Matrix)> {
    let size = rows.data.cols();
    let (observed, latent) = (Vec::from_iter(0..size), Vec::from_iter(size..mean.len()));
    let (precision, with) =
        (Cholesky::new(cov.select(&observed, &observed))?.inverse(), cov.select(&latent, &observed));
    let weights = with.dot(&precision);
    let left = cov.select(&latent, &latent).plus(-1.0, &weights.dot_t(&with)).diagonal();
    let blocks: Vec<_> = parallel::blocks(rows.range.clone(), 1024).chain(std::iter::once(0..0)).collect();
    let (scores, spreads): (Vec<Matrix>, Vec<Matrix>) = parallel::map(blocks.len(), |block| {
        let mut centred = rows.centred(blocks[block].clone(), &mean[..size]);
        let mut variances = Matrix::from_fn(centred.rows(), latent.len(), |_, k| left[k]);
        let mut empty = Vec::new();
        Gap::complete_rows(&mut centred, &precision, |row, gap| {
            let unseen = gap.whiten(&weights);
            empty.extend((unseen.cols() == size).then_some(row));
            (0..latent.len()).for_each(|k| {
                variances[(row, k)] += (0..unseen.cols()).map(|j| unseen[(k, j)].powi(2)).sum::<f64>()
            });
        });
        let mut scores = centred.dot_t(&weights);
        for k in 0..latent.len() {
            scores.col_mut(k).iter_mut().for_each(|score| *score += mean[size + k]);
            // A factor that is observed exactly has a variance of 0, give or take rounding.
            let rounding = 1e-10 * cov[(size + k, size + k)];
            variances
                .col_mut(k)
                .iter_mut()
                .for_each(|value| *value = if value.abs() < rounding { 0.0 } else { value.sqrt() });
            empty.iter().for_each(|&row| (scores[(row, k)], variances[(row, k)]) = (f64::NAN, f64::NAN));
        }
        (scores, variances)
    })
    .into_iter()
    .unzip();
    Ok((Matrix::stack_rows(&scores), Matrix::stack_rows(&spreads)))
}
