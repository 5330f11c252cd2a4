//! BFGS: the update of a matrix, and a search without one (Nocedal and Wright, 2006, algorithm 7.4) for
//! many free parameters whose curvature is roughly known.

use super::Minimum;
use crate::control::Control;
use crate::error::{Feasible, Result};
use crate::numeric::{Matrix, add_scaled, difference, dot};

/// On the squared length of the next step, in standard errors.
const TOLERANCE: f64 = 1e-10;

/// Minimizes `function`, which gives a value and a gradient. `curvatures` is a guess at the
/// diagonal of its Hessian. All steps are remembered, so keep `max_iter` small and start again.
pub fn descend(
    function: impl Fn(&[f64]) -> Feasible<(f64, Vec<f64>)>,
    mut params: Vec<f64>,
    curvatures: &[f64],
    max_iter: usize,
    control: &Control,
) -> Result<Minimum> {
    let (mut value, mut gradient) = function(&params)?;
    let (mut history, mut iterations) = (Vec::new(), 0);
    let converged = loop {
        control.check()?;
        let step = direction(&gradient, curvatures, &history);
        let decrement = -dot(&step, &gradient);
        if decrement < TOLERANCE || iterations == max_iter {
            break decrement < TOLERANCE;
        }
        iterations += 1;
        let attempt = |halvings: i32| {
            let (length, mut next) = (0.5_f64.powi(halvings), params.clone());
            add_scaled(&mut next, length, &step);
            let (found, slopes) = function(&next).ok()?;
            // Near the solution the gain is lost in rounding, but the slope still shows an overshoot.
            let level = found <= value + 1e-12 * value.abs() && dot(&slopes, &step) < 0.9 * decrement;
            (found <= value - 1e-4 * length * decrement || level).then_some((next, found, slopes))
        };
        let Some((next, found, slopes)) = (0..30).find_map(attempt) else { break decrement < 1e-6 };
        let (moved, turned) = (difference(&next, &params), difference(&slopes, &gradient));
        if dot(&moved, &turned) > 0.0 {
            history.push((moved, turned));
        }
        (params, value, gradient) = (next, found, slopes);
    };
    Ok(Minimum { params, value, gradient, multipliers: Vec::new(), iterations, converged })
}

/// The two-loop recursion. `history` has each step with the change of the gradient over it.
fn direction(gradient: &[f64], curvatures: &[f64], history: &[(Vec<f64>, Vec<f64>)]) -> Vec<f64> {
    let (mut step, mut shares) = (Vec::from_iter(gradient.iter().map(|slope| -slope)), Vec::new());
    for (moved, turned) in history.iter().rev() {
        let share = dot(moved, &step) / dot(moved, turned);
        add_scaled(&mut step, -share, turned);
        shares.push(share);
    }
    step.iter_mut().zip(curvatures).for_each(|(step, curvature)| *step /= curvature);
    for ((moved, turned), share) in history.iter().zip(shares.iter().rev()) {
        let back = dot(turned, &step) / dot(moved, turned);
        add_scaled(&mut step, share - back, moved);
    }
    step
}

/// Powell's damped BFGS update (Nocedal and Wright, 2006, procedure 18.2).
pub fn updated(mut curvature: Matrix, moved: &[f64], mut turned: Vec<f64>) -> Matrix {
    let expected = curvature.apply(moved);
    let (predicted, found) = (dot(moved, &expected), dot(moved, &turned));
    if predicted > 1e-14 {
        let share = if found < 0.2 * predicted { 0.8 * predicted / (predicted - found) } else { 1.0 };
        turned.iter_mut().zip(&expected).for_each(|(a, b)| *a = share * *a + (1.0 - share) * b);
        curvature.add_outer(-1.0 / predicted, &expected, &expected);
        curvature.add_outer(1.0 / dot(moved, &turned), &turned, &turned);
    }
    curvature
}
