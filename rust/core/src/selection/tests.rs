//! Derivatives of every variant against finite differences.

use super::Selection;
use super::compliance::Compliance;
use crate::likelihood::checks::check_likelihood;
use crate::likelihood::{Arrays, Likelihood, Model};
use crate::numeric::Columns;
use crate::testing::{assert_close, finite_differences, random_normal};

const ROWS: usize = 150;

fn check(likelihood: &dyn Likelihood, size: usize, weights: &[f64]) {
    let params = random_normal(size, 1, 9).scaled(0.5).into_vec();
    check_likelihood(likelihood, &params, Some(weights));
    let numerical = finite_differences(&params, |params| likelihood.derived(params).unwrap());
    assert_close(likelihood.derived_slopes(&params).unwrap().as_slice(), numerical.as_slice(), 1e-6);
}

/// Two binary columns, and an outcome with gaps.
fn observed(binary: bool) -> Vec<f64> {
    let value = |(j, draw): (usize, f64)| match j {
        _ if j >= 2 * ROWS && j % 5 == 0 => f64::NAN,
        _ if j >= 2 * ROWS && !binary => draw,
        _ => f64::from(draw > 0.0),
    };
    random_normal(ROWS, 3, 2).into_vec().into_iter().enumerate().map(value).collect()
}

fn arrays<'a>(tables: &[(&'a str, usize)], pool: &'a [f64]) -> Arrays<'a> {
    let table = |(j, &(name, cols))| (name, Columns::new(&pool[j * ROWS..][..cols * ROWS], ROWS, cols));
    Arrays { floats: tables.iter().enumerate().map(table).collect(), ..Arrays::default() }
}

#[test]
fn two_equations_have_their_derivatives() {
    let (pool, weights) =
        (random_normal(ROWS, 8, 1).into_vec(), Vec::from_iter((0..ROWS).map(|j| (j % 3) as f64)));
    for (binary, propensity, selected) in
        [(false, false, true), (false, true, false), (true, false, true), (true, false, false)]
    {
        let tables = [("first", 2), ("first_offset", 1), ("second", 2), ("treated", 2), ("untreated", 2)];
        let (mut data, outcomes) = (arrays(&tables[..if selected { 3 } else { 5 }], &pool), observed(binary));
        data.floats.insert("outcomes", Columns::new(&outcomes[ROWS..], ROWS, 2));
        let (centre, scale) = if binary { (0.0, 1.0) } else { (0.3, 1.7) };
        let model = Selection { binary, propensity, two_step: false, selected, centre, scale };
        let size = 5 + usize::from(propensity) + usize::from(!binary);
        check(&*model.bind(&data, Some(&weights)).unwrap(), size, &weights);
    }
}

#[test]
fn a_trial_has_its_derivatives() {
    let (pool, weights) =
        (random_normal(ROWS, 8, 1).into_vec(), Vec::from_iter((0..ROWS).map(|j| (j % 3) as f64)));
    for (binary, contrasts) in [(false, false), (true, false), (false, true)] {
        let tables = [("outcome", 2), ("effect", 1), ("shift", 3), ("never", 2), ("always", 2)];
        let (mut data, outcomes) =
            (arrays(&tables[..if contrasts { 2 } else { 5 }], &pool), observed(binary));
        data.floats.insert("observed", Columns::new(&outcomes, ROWS, 3));
        let shifts = vec![(0, false), (0, true), (1, false)];
        let model = Compliance { binary, centre: 0.3, scale: 1.7, shifts, contrasts };
        let size = if contrasts { 3 } else { 10 + usize::from(!binary) };
        check(&*model.bind(&data, Some(&weights)).unwrap(), size, &weights);
    }
}
