//! Checks shared by the unit tests.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::estimate::{Curvature, Objective};
use crate::numeric::{Matrix, random};

/// Equal up to `tolerance`, relative to the larger of 1 and the expected value.
#[track_caller]
pub fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    for (i, (a, e)) in actual.iter().zip(expected).enumerate() {
        assert!((a - e).abs() <= tolerance * e.abs().max(1.0), "entry {i}: {a} is not {e}");
    }
}

pub fn random_normal(rows: usize, cols: usize, seed: u64) -> Matrix {
    let mut stream = random::stream(seed, 0);
    Matrix::from_fn(rows, cols, |_, _| stream.sample(StandardNormal))
}

pub fn random_covariance(size: usize, seed: u64) -> Matrix {
    random_normal(2 * size + 5, size, seed).gram().scaled(1.0 / (2 * size + 5) as f64)
}

/// Central differences: one column per parameter.
pub fn finite_differences(params: &[f64], mut function: impl FnMut(&[f64]) -> Vec<f64>) -> Matrix {
    const STEP: f64 = 1e-5;
    let columns: Vec<Vec<f64>> = (0..params.len())
        .map(|i| {
            let [above, below] = [STEP, -STEP].map(|step| {
                let mut moved = params.to_vec();
                moved[i] += step;
                function(&moved)
            });
            above.iter().zip(below).map(|(above, below)| (above - below) / (2.0 * STEP)).collect()
        })
        .collect();
    Matrix::from_columns(columns[0].len(), &columns)
}

/// Checks the gradient and the observed curvature against finite differences.
#[track_caller]
pub fn check_derivatives(objective: &impl Objective, params: &[f64]) {
    let mut work = objective.workspace();
    let numerical = finite_differences(params, |params| {
        let mut gradient = vec![0.0; params.len()];
        let value = objective.evaluate(params, &mut gradient, &mut work).unwrap();
        gradient.push(value);
        gradient
    });
    let size = params.len();
    let all: Vec<usize> = (0..size).collect();
    let mut gradient = vec![0.0; size];
    objective.evaluate(params, &mut gradient, &mut work).unwrap();
    assert_close(&gradient, numerical.select(&[size], &all).as_slice(), 1e-5);
    let observed = objective.curvature(Curvature::Observed, params, &mut work);
    assert_close(observed.as_slice(), numerical.select(&all, &all).as_slice(), 1e-4);
}
