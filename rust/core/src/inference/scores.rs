//! Cross-products of per-unit estimating equations.

use std::ops::Range;

use crate::numeric::Matrix;
use crate::parallel;

/// Estimating equations at the estimate, one set per independent unit: likelihood scores,
/// influence values, or several of them stacked. A model without independent units has none.
pub trait Scores: Sync {
    fn n_units(&self) -> usize;

    /// The unweighted equations of `units`: one row per unit, one column per equation.
    /// The range may be empty.
    fn scores(&self, units: Range<usize>) -> Matrix;
}

/// Units per block: enough for a fast product, few enough to stay in cache.
const BLOCK: usize = 256;

/// Units × statistics: `scores · direction`, to first order what one unit adds to each statistic.
pub fn influence_values(scores: &dyn Scores, directions: &Matrix) -> Matrix {
    if scores.n_units() == 0 {
        return Matrix::zeros(0, directions.cols());
    }
    let blocks: Vec<_> = parallel::blocks(0..scores.n_units(), BLOCK).collect();
    Matrix::stack_rows(&parallel::map(blocks.len(), |b| {
        let block = scores.scores(blocks[b].clone());
        match narrowed(&block) {
            Some((used, own)) => own.dot(&directions.select(&used, &Vec::from_iter(0..directions.cols()))),
            None => block.dot(directions),
        }
    }))
}

/// The columns that are not 0, if they are few: units of one group have no part in another's parameters.
fn narrowed(block: &Matrix) -> Option<(Vec<usize>, Matrix)> {
    let used = Vec::from_iter((0..block.cols()).filter(|&j| block.col(j).iter().any(|&score| score != 0.0)));
    let own =
        (2 * used.len() <= block.cols()).then(|| block.select(&Vec::from_iter(0..block.rows()), &used))?;
    Some((used, own))
}

/// `Σᵢ countᵢ sᵢsᵢᵀ`, the first-order information. Without `counts`, each unit counts once.
pub fn cross_product(scores: &impl Scores, counts: Option<&[f64]>) -> Matrix {
    let task = |units: Range<usize>| {
        let mut total = Matrix::default();
        for units in parallel::blocks(units, BLOCK) {
            let mut block = scores.scores(units.clone());
            if let Some(counts) = counts {
                let roots: Vec<f64> = counts[units].iter().map(|count| count.sqrt()).collect();
                for j in 0..block.cols() {
                    block.col_mut(j).iter_mut().zip(&roots).for_each(|(score, root)| *score *= root);
                }
            }
            if total.cols() == 0 {
                total = Matrix::zeros(block.cols(), block.cols());
            }
            match narrowed(&block) {
                Some((used, own)) => total.add_at(&used, &used, &own.gram()),
                None => total.add_lower(1.0, block.view().transpose(), block.view().transpose()),
            }
        }
        total
    };
    parallel::reduce(0..scores.n_units(), 8 * BLOCK, &task, &|a: Matrix, b: Matrix| a.plus(1.0, &b))
        .mirrored()
}

/// Scores that are already in memory, one row per unit.
impl Scores for Matrix {
    fn n_units(&self) -> usize {
        self.rows()
    }

    fn scores(&self, units: Range<usize>) -> Matrix {
        Matrix::from_view(self.view().subrows(units.start, units.len()))
    }
}
