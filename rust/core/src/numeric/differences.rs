//! Derivatives by differences, of functions whose arguments have a scale near 1.

use super::Matrix;
use crate::error::{Feasible, Infeasible};
use crate::parallel;

/// Balances a truncation error of `STEP²` against a rounding error of `1e-16 / STEP`.
const STEP: f64 = 1e-5;
/// Its truncation error is of its own size.
const FORWARD_STEP: f64 = 1e-7;

/// One column for each argument. Where `function` is undefined on one side, the other is used.
pub fn jacobian(at: &[f64], function: &(dyn Fn(&[f64]) -> Feasible<Vec<f64>> + Sync)) -> Feasible<Matrix> {
    let columns = parallel::map(at.len(), |j| {
        let moved = |steps: f64| {
            let mut moved = at.to_vec();
            moved[j] += steps * STEP;
            let values = function(&moved)?;
            if values.iter().any(|value| value.is_nan()) { Err(Infeasible::NotFinite) } else { Ok(values) }
        };
        let (above, below, span) = match (moved(1.0), moved(-1.0)) {
            (Ok(above), Ok(below)) => (above, below, 2.0),
            (Ok(above), Err(_)) => (above, moved(0.0)?, 1.0),
            (Err(_), below) => (moved(0.0)?, below?, 1.0),
        };
        Ok(above.iter().zip(below).map(|(above, below)| (above - below) / (span * STEP)).collect())
    });
    let columns = columns.into_iter().collect::<Feasible<Vec<Vec<f64>>>>()?;
    Ok(Matrix::from_columns(columns.first().map_or(0, Vec::len), &columns))
}

/// The same for a `function` whose values begin with a gradient, and are `base` at `at`. Forward
/// differences cost half as much, and serve unless the Hessian's asymmetry shows that rounding spoils them.
pub fn of_gradient(
    at: &[f64],
    base: &[f64],
    function: &(dyn Fn(&[f64]) -> Feasible<Vec<f64>> + Sync),
) -> Feasible<Matrix> {
    let is_symmetric = |slopes: &Matrix| {
        let limit = |i: usize, j: usize| 1e-5 * (slopes[(i, i)] * slopes[(j, j)]).abs().sqrt();
        (0..at.len()).all(|i| (0..=i).all(|j| (slopes[(i, j)] - slopes[(j, i)]).abs() <= limit(i, j)))
    };
    forward(at, base, function).ok().filter(is_symmetric).map_or_else(|| jacobian(at, function), Ok)
}

fn forward(
    at: &[f64],
    base: &[f64],
    function: &(dyn Fn(&[f64]) -> Feasible<Vec<f64>> + Sync),
) -> Feasible<Matrix> {
    let columns = parallel::map(at.len(), |j| {
        let mut moved = at.to_vec();
        moved[j] += FORWARD_STEP;
        Ok(function(&moved)?
            .iter()
            .zip(base)
            .map(|(value, base)| (value - base) / (moved[j] - at[j]))
            .collect())
    });
    Ok(Matrix::from_columns(base.len(), &columns.into_iter().collect::<Feasible<Vec<Vec<f64>>>>()?))
}
