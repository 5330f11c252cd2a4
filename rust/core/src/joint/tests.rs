//! Derivatives of the richest model, on arbitrary numbers.

use super::{Class, Joint};
use crate::likelihood::checks::check_likelihood;
use crate::likelihood::{Arrays, Model};
use crate::numeric::Columns;
use crate::testing::{assert_close, random_normal};

#[test]
fn derivatives_match_finite_differences_and_classes_can_be_exchanged() {
    let class = |logits: Vec<usize>, own: usize| Class {
        logits,
        coefficients: vec![own, 0],
        root: vec![1, 2, 3],
        log_sd: own + 1,
        baseline: vec![own + 2],
        shape: Some(own + 3),
        effects: vec![4],
        trends: vec![5, 6],
        shared: vec![7, 8],
    };
    let model =
        Joint { classes: vec![class(vec![], 9), class(vec![17, 18], 13)], start: Vec::new(), log_scale: 0.3 };
    let numbers = random_normal(300, 1, 1).scaled(0.5).into_vec();
    let table =
        |first: usize, rows: usize, cols: usize| Columns::new(&numbers[first..][..rows * cols], rows, cols);
    // Each span has its end and two points, or one.
    let times = [0.0, -2.0, -0.5, -0.3, -1.0, 0.2, -1.5, -0.4, 0.1, -1.2, -0.6, -0.5, -1.9, -0.9];
    let points = [&times[..], &times.map(|time: f64| time - 0.5), &numbers[..14]].concat();
    let data = Arrays {
        floats: [
            ("outcome", table(0, 5, 1)),
            ("fixed", table(5, 5, 2)),
            ("random", table(15, 5, 2)),
            ("events", Columns::new(&[1.0, 0.0, 1.0], 3, 1)),
            ("covariates", table(25, 3, 1)),
            ("membership", table(30, 3, 2)),
            ("points", Columns::new(&points, 14, 3)),
            ("trends", table(40, 14, 8)),
        ]
        .into(),
        labels: [
            ("rows", Columns::new(&[0, 4, 4, 5], 4, 1)),
            ("spans", Columns::new(&[0, 3, 5, 8, 8, 11, 14], 7, 1)),
        ]
        .into(),
        ..Arrays::default()
    };
    let (weights, mut params) = ([2.0, 0.5, 1.0], numbers[200..219].to_vec());
    (params[12], params[16]) = (0.7, 1.6);
    let likelihood = model.bind(&data, Some(&weights)).unwrap();
    check_likelihood(&*likelihood, &params, Some(&weights));
    let exchanged = likelihood.log_densities(&likelihood.reordered(&params, &[1, 0])).unwrap();
    assert_close(&exchanged, &likelihood.log_densities(&params).unwrap(), 1e-12);
}
