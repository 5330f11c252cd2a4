use super::extraction::Concentrated;
use crate::numeric::Cholesky;
use crate::testing::{check_derivatives, random_covariance};

#[test]
fn concentrated_fit_functions_have_their_derivatives() {
    let cov = random_covariance(7, 1);
    let correlations = cov.clone().rescaled(&cov.unit_scales());
    for whitener in [None, Some(Cholesky::new(correlations.clone()).unwrap().whitener())] {
        let objective = Concentrated { correlations: &correlations, whitener, n_factors: 2, count: 50.0 };
        check_derivatives(&objective, &[0.5, 0.0, 0.6, 0.4, 0.7, 0.3, 0.55]);
    }
}
