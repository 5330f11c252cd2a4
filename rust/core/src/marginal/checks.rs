//! The checks that every component must pass, for the unit tests.

use super::derivatives::{Charted, Point};
use super::{Component, Mixture};
use crate::inference::Scores;
use crate::testing::{assert_close, check_derivatives, finite_differences};

/// The scores, gradient and Hessian match finite differences, and the order of the classes does not matter.
pub fn check_mixture<C: Component>(mixture: &Mixture<'_, C>, params: &[f64]) {
    let (chart, logliks) =
        (mixture.chart(params), |params: &[f64]| mixture.classification(params).unwrap().1);
    let numerical = finite_differences(&chart.free(params), |free| logliks(&chart.params(free).unwrap()));
    let scores = Point::new(mixture, &chart, params).unwrap().scores(0..mixture.weights.len());
    assert_close(scores.as_slice(), numerical.as_slice(), 1e-5);
    check_derivatives(&Charted { mixture, chart: &chart }, &chart.free(params));
    let order = Vec::from_iter((1..mixture.n_classes()).chain([0]));
    assert_close(&logliks(&mixture.reordered(params, &order)), &logliks(params), 1e-12);
}
