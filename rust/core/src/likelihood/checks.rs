//! The test that every likelihood must pass.

use super::Likelihood;
use crate::testing::{assert_close, finite_differences};

/// The gradient and any information equal finite differences, and the units add up to the whole.
/// `weights` are those that the likelihood was bound with.
#[track_caller]
pub fn check_likelihood(likelihood: &dyn Likelihood, params: &[f64], weights: Option<&[f64]>) {
    let (size, mut gradient) = (params.len(), vec![f64::NAN; params.len()]);
    let loglik = likelihood.evaluate(params, &mut gradient).unwrap();
    let numerical = finite_differences(params, |params| {
        let mut gradient = vec![0.0; size];
        let loglik = likelihood.evaluate(params, &mut gradient).unwrap();
        [gradient, vec![loglik]].concat()
    });
    let all = Vec::from_iter(0..size);
    assert_close(&gradient, numerical.select(&[size], &all).as_slice(), 1e-5);
    if let Some(information) = likelihood.information(params) {
        assert_close(information.scaled(-1.0).as_slice(), numerical.select(&all, &all).as_slice(), 1e-4);
    }
    let n_units = likelihood.n_units();
    if n_units > 0 {
        let weights = weights.map_or(vec![1.0; n_units], <[f64]>::to_vec);
        let (densities, scores) =
            (likelihood.log_densities(params).unwrap(), likelihood.scores(params).unwrap());
        assert_close(&[crate::numeric::dot(&densities, &weights)], &[loglik], 1e-9);
        assert_close(&scores(0..n_units).t_apply(&weights), &gradient, 1e-7);
        let numerical = finite_differences(params, |params| likelihood.log_densities(params).unwrap());
        let later = Vec::from_iter(n_units / 2..n_units);
        assert_close(
            scores(n_units / 2..n_units).as_slice(),
            numerical.select(&later, &all).as_slice(),
            1e-5,
        );
        assert_eq!(scores(0..0).cols(), size);
    }
}
