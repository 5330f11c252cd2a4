//! Derivatives against finite differences, and fast paths against plain ones, on one model that has
//! every kind of cell.

use super::estimates::Table;
use super::fiml::FullInformation;
use super::least_squares::{LeastSquares, Weight};
use super::normal::{GeneralizedLeastSquares, MaximumLikelihood};
use super::saturated::{Saturated, complete_trace};
use super::scores::RowScores;
use super::structure::stack;
use super::*;
use crate::control::Control;
use crate::inference::{Design, Scores};
use crate::numeric::distributions::LN_2PI;
use crate::numeric::{Cholesky, Columns, Matrix, dot};
use crate::testing::{assert_close, check_derivatives, finite_differences, random_covariance, random_normal};

const SIZE: usize = 5;

/// Two factors (5 and 6) in a feedback loop, with shared parameters and both kinds of intercept.
fn example() -> (Model, Vec<f64>) {
    use Kind::*;
    let free = [
        (Loading, 1, 5, 0),
        (Loading, 3, 6, 0),
        (Loading, 1, 6, 1),
        (Regression, 6, 5, 2),
        (Regression, 5, 6, 3),
        (Regression, 5, 4, 4),
        (Regression, 2, 0, 5),
        (Covariance, 5, 6, 6),
        (Covariance, 1, 3, 7),
        (Intercept, 0, 0, 8),
        (Intercept, 1, 1, 9),
        (Intercept, 2, 2, 9),
        (Intercept, 4, 4, 10),
        (Intercept, 6, 6, 11),
    ];
    let variances = (0..7).map(|variable| (Covariance, variable, variable, 12 + variable));
    let mut cells: Vec<Cell> = free
        .into_iter()
        .chain(variances)
        .map(|(kind, row, col, param)| Cell { kind, row, col, free: Some(param), value: None })
        .collect();
    cells.extend([(0, 5), (2, 6)].map(|(row, col)| Cell {
        kind: Loading,
        row,
        col,
        free: None,
        value: Some(1.0),
    }));
    let block = Block {
        names: vec![String::new(); SIZE],
        n_variables: 7,
        covariates: Vec::new(),
        fixed_x: false,
        n_auxiliary: 0,
        cells,
    };
    let model = Model {
        blocks: vec![block],
        n_free: 19,
        constraints: Default::default(),
        defined: Vec::new(),
        exploratory: None,
    };
    let draws = random_normal(19, 1, 3).into_vec();
    (model, draws.iter().enumerate().map(|(i, draw)| 0.25 * draw + if i >= 12 { 1.5 } else { 0.1 }).collect())
}

fn sample() -> Moments {
    Moments { count: 40.0, mean: random_normal(SIZE, 1, 1).into_vec(), cov: random_covariance(SIZE, 2) }
}

/// 300 rows, so that some patterns are summarized and others not.
fn data(with_gaps: bool) -> Matrix {
    let (mut data, chance) =
        (random_normal(300, SIZE, 4).dot(&random_covariance(SIZE, 5)), random_normal(300, SIZE, 6));
    for (i, j) in (0..300).flat_map(|i| (0..SIZE - 1).map(move |j| (i, j))) {
        if with_gaps && chance[(i, j)] > 0.8 {
            data[(i, j)] = f64::NAN;
        }
    }
    data
}

fn rows<'a>(data: &'a Matrix, weights: Option<&'a [f64]>) -> Rows<'a> {
    Rows { data: Columns::new(data.as_slice(), data.rows(), SIZE), range: 0..data.rows(), weights }
}

/// Each row's log density, straight from the formula.
fn plain_logliks(model: &Model, params: &[f64], data: &Matrix) -> Vec<f64> {
    let implied = Structure::new(model.blocks[0].clone()).implied(params).unwrap();
    let loglik = |i: usize| {
        let seen: Vec<usize> = (0..SIZE).filter(|&j| !data[(i, j)].is_nan()).collect();
        let factor = Cholesky::new(implied.cov.select(&seen, &seen)).unwrap();
        let white = factor.whiten(&Vec::from_iter(seen.iter().map(|&j| data[(i, j)] - implied.mean[j])));
        -0.5 * (seen.len() as f64 * LN_2PI + factor.log_det() + dot(&white, &white))
    };
    (0..data.rows()).map(loglik).collect()
}

#[test]
fn every_fit_function_has_the_right_gradient_and_hessian() {
    let (data, (model, params)) = (data(true), example());
    let weights: Vec<f64> = (0..300).map(|row| (row % 4) as f64 / 3.0).collect();
    let criteria: [&dyn Discrepancy; 5] = [
        &MaximumLikelihood::new(sample()).unwrap(),
        &GeneralizedLeastSquares::new(sample()).unwrap(),
        &LeastSquares { sample: sample(), weight: Weight::Diagonal(random_normal(20, 1, 7).into_vec()) },
        &LeastSquares { sample: sample(), weight: Weight::Full(random_normal(18, 20, 8)) },
        &FullInformation::new(&rows(&data, Some(&weights))).unwrap(),
    ];
    for criterion in criteria {
        check_derivatives(&Groups::single(&model, [criterion]), &params);
        check_derivatives(&Groups::single(&model.clone().with_total_means(), [criterion]), &params);
    }
}

#[test]
fn the_jacobians_of_the_moments_and_of_the_table_are_right() {
    let (model, params) = example();
    let model = model.with_total_means();
    let structure = Structure::new(model.blocks[0].clone());
    let moments =
        |params: &[f64]| structure.implied(params).map(|implied| stack(&implied.mean, &implied.cov)).unwrap();
    let analytic = influence::Metric::plain(&structure.block).jacobian(
        &structure,
        &structure.implied(&params).unwrap(),
        1.0,
        19,
    );
    assert_close(analytic.as_slice(), finite_differences(&params, moments).as_slice(), 1e-7);

    let table = Table::new(&model, &params).unwrap();
    let numerical =
        finite_differences(&params, |params| Table::new(&model, params).unwrap().values).transpose();
    (0..table.values.len()).for_each(|row| assert_close(&table.gradient(row, 19), numerical.col(row), 1e-7));
}

#[test]
fn total_means_describe_the_same_model_as_intercepts() {
    let (plain, params) = example();
    let centred = plain.clone().with_total_means();
    let (values, mut intercepts) = (Table::new(&centred, &params).unwrap().values, params.clone());
    plain
        .cells()
        .zip(values)
        .filter_map(|(cell, value)| Some((cell.free?, value)))
        .for_each(|(param, value)| intercepts[param] = value);
    let mean =
        |model: &Model, params: &[f64]| Structure::new(model.blocks[0].clone()).implied(params).unwrap().mean;
    assert_ne!(intercepts, params);
    assert_close(&mean(&plain, &intercepts), &mean(&centred, &params), 1e-12);
}

#[test]
fn fiml_equals_the_sum_over_rows_and_each_score_is_its_rows_derivative() {
    let (data, (model, params)) = (data(true), example());
    let all = [rows(&data, None)];
    let criterion = FullInformation::new(&all[0]).unwrap();
    let objective = Groups::single(&model, [&criterion as &dyn Discrepancy]);
    let (_, states) = objective.at(&params).unwrap();
    assert_close(&[-states[0].0], &[plain_logliks(&model, &params, &data).iter().sum()], 1e-12);
    let scores = RowScores::new(&objective, &states, &all, [&[][..]].into_iter(), true).scores(0..300);
    assert_close(
        scores.as_slice(),
        finite_differences(&params, |params| plain_logliks(&model, params, &data)).as_slice(),
        1e-6,
    );
}

#[test]
fn the_saturated_trace_equals_that_of_a_fitted_saturated_model() {
    for with_gaps in [false, true] {
        let (data, design) = (data(with_gaps), Design::default());
        let all = [rows(&data, None)];
        let mut criterion = FullInformation::new(&all[0]).unwrap();
        let (sample, converged) = criterion.saturate(&Control::default()).unwrap();
        let mut model = example().0;
        (model.blocks[0].covariates, model.blocks[0].fixed_x) = (vec![4], true);
        let samples = [sample];
        let model = model.saturated().conditioned_on(&samples);
        let objective = Groups::single(&model, [&criterion as &dyn Discrepancy]);
        let (gradient, states) = objective.at(&model.read_off(&samples)).unwrap();
        let inverse = objective.information(Information::Observed, &states).inverse().unwrap();
        assert!(converged && dot(&gradient, &inverse.apply(&gradient)) < 1e-6);
        let scores = RowScores::new(&objective, &states, &all, [&[][..]].into_iter(), true);
        let expected = inverse.inner(&design.meat(&scores));
        assert_close(
            &[Saturated::new(&all[0], &samples[0], true).unwrap().trace(&[4], &design).unwrap()],
            &[expected],
            1e-4,
        );
        if !with_gaps {
            assert_close(
                &[complete_trace(&all[0], &samples[0], &[4], true, &design).unwrap()],
                &[expected],
                1e-9,
            );
            let (general, plain) = (
                objective.information(Information::Expected, &states),
                objective.information(Information::Scoring, &states),
            );
            assert_close(general.as_slice(), plain.as_slice(), 1e-9);
        }
    }
}
