//! Derivatives of every form against finite differences, and the interpolated determinant against factors.

use super::map::Map;
use super::{Form, Kernel, Spatial, Structure};
use crate::family::response::Distribution;
use crate::likelihood::checks::check_likelihood;
use crate::likelihood::{Arrays, Model};
use crate::numeric::Columns;
use crate::testing::{assert_close, finite_differences, random_normal};

const SIZE: usize = 30;

/// Runs `test` on a ring, in which each area has the next and, if `symmetric`, the one before as neighbours.
fn on_ring(symmetric: bool, test: &dyn Fn(&Arrays)) {
    let others = |i: usize| {
        let mut others = [(i + 1) % SIZE, (i + if symmetric { SIZE - 1 } else { 3 }) % SIZE];
        others.sort_unstable();
        others
    };
    let pairs = (0..2 * SIZE).map(|k| k / 2).chain((0..SIZE).flat_map(others));
    let (pairs, areas) = (Vec::from_iter(pairs.map(|area| area as u32)), Vec::from_iter(0..SIZE as u32));
    let (weights, roots) = (vec![0.5; 2 * SIZE], vec![f64::from(symmetric); SIZE]);
    let pool = random_normal(SIZE, 6, 1).into_vec();
    let counts =
        [Vec::from_iter((0..SIZE).map(|i| (i % 5) as f64)), vec![6.0; SIZE], vec![0.1; SIZE]].concat();
    let (mut items, sizes) =
        (pool[..3 * SIZE].to_vec(), Vec::from_iter((0..SIZE).map(|i| 0.5 + (i % 3) as f64)));
    items[4] = f64::NAN;
    let mut data = Arrays::default();
    data.labels
        .extend([("pairs", Columns::new(&pairs, 2 * SIZE, 2)), ("areas", Columns::new(&areas, SIZE, 1))]);
    data.floats.extend([
        ("weights", Columns::new(&weights, 2 * SIZE, 1)),
        ("roots", Columns::new(&roots, SIZE, 1)),
        ("columns", Columns::new(&pool[..3 * SIZE], SIZE, 3)),
        ("lagged", Columns::new(&pool[3 * SIZE..4 * SIZE], SIZE, 1)),
        ("points", Columns::new(&pool[4 * SIZE..], 2, SIZE)),
        ("counts", Columns::new(&counts, SIZE, 3)),
        ("items", Columns::new(&items, SIZE, 3)),
        ("sizes", Columns::new(&sizes, SIZE, 1)),
    ]);
    test(&data);
}

fn check(symmetric: bool, form: Form, place: usize, size: usize) {
    let model = Spatial { form, lower: -1.0, place, ..Spatial::default() };
    let mut params = random_normal(size, 1, 9).scaled(0.3).into_vec();
    params[place] = 0.6;
    on_ring(symmetric, &|data| {
        let likelihood = model.bind(data, None).unwrap();
        check_likelihood(&*likelihood, &params, None);
        if !likelihood.derived(&params).unwrap().is_empty() {
            let numerical = finite_differences(&params, |params| likelihood.derived(params).unwrap());
            assert_close(likelihood.derived_slopes(&params).unwrap().as_slice(), numerical.as_slice(), 1e-5);
        }
    });
}

#[test]
fn every_form_has_its_derivatives() {
    let gaussian = |structure| Form::Gaussian { structure, slopes: vec![vec![0.5, 2.0, -0.3, 0.0, 1.0]] };
    for symmetric in [true, false] {
        check(symmetric, gaussian(Structure::Lag), 2, 4);
        check(symmetric, gaussian(Structure::Error), 2, 4);
    }
    check(true, gaussian(Structure::Conditional), 2, 4);
    check(true, Form::Counts(Distribution::Poisson.into()), 3, 5);
    check(true, Form::Counts(Distribution::Binomial.into()), 3, 5);
    check(true, Form::Counts(Distribution::NegativeBinomial.into()), 3, 6);
    check(true, Form::Factor { marker: true }, 9, 10);
    check(true, Form::Factor { marker: false }, 9, 10);
    for kernel in [Kernel::Exponential, Kernel::Gaussian, Kernel::Spherical, Kernel::Matern] {
        check(true, Form::Points { kernel, nugget: true }, 4, 5);
    }
}

#[test]
fn the_interpolated_determinant_is_the_exact_one() {
    let model = Spatial { lower: -1.0, ..Spatial::default() };
    for symmetric in [true, false] {
        on_ring(symmetric, &|data| {
            let map = Map::new(&model, data).unwrap();
            for rho in [-0.97, -0.2, 0.01, 0.55, 0.99] {
                assert_close(&[map.log_det(rho).unwrap()[0]], &[map.exact(rho).unwrap()], 1e-8);
            }
        });
    }
}
