use super::margin::{Residual, exact_pulls};
use super::pair::terms;
use super::probit::{Interval, Probit};
use super::response::{Parameterization, Responses};
use crate::moments::{Block, Cell, Kind};
use crate::numeric::bivariate::{Bivariate, Limit};
use crate::numeric::distributions::normal_cdf;
use crate::testing::{assert_close, check_derivatives, finite_differences, random_normal};

#[test]
fn the_probit_has_the_right_derivatives() {
    let covariates = random_normal(2, 40, 1);
    let answers = (0..40).map(|row| (row, row % 4, 0.5 + (row % 3) as f64)).collect();
    check_derivatives(&Probit { answers, covariates: &covariates }, &[-0.8, 0.1, 0.9, 0.4, -0.7]);
}

/// The parameters are `ρ`, then each side's two limits or its mean and variance.
fn log_likelihood(params: &[f64], exact: [Option<f64>; 2]) -> f64 {
    let (rho, rest) = (params[0], 1.0 - params[0] * params[0]);
    let sides = [&params[1..3], &params[3..]];
    let z = [0, 1].map(|side| exact[side].map(|value| (value - sides[side][0]) / sides[side][1].sqrt()));
    let serial = |limits: &[f64], z: f64, variance: f64| {
        let below = |limit: f64| normal_cdf((limit - rho * z) / rest.sqrt());
        (below(limits[1]) - below(limits[0])).ln() - 0.5 * (z * z + variance.ln())
    };
    match z {
        [None, None] => {
            let cdf = |a: usize, b: usize| {
                Bivariate::new(rho).terms(Limit::new(sides[0][a]), Limit::new(sides[1][b]))[0]
            };
            (cdf(1, 1) - cdf(0, 1) - cdf(1, 0) + cdf(0, 0)).ln()
        }
        [None, Some(z)] => serial(sides[0], z, sides[1][1]),
        [Some(z), None] => serial(sides[1], z, sides[0][1]),
        [Some(a), Some(b)] => {
            -0.5 * ((rest * sides[0][1] * sides[1][1]).ln() + (a * a - 2.0 * rho * a * b + b * b) / rest)
        }
    }
}

#[test]
fn every_kind_of_pair_has_the_right_derivatives() {
    assert_eq!(exact_pulls(2.0, -2.0), [2.0, 1.5]);
    let kinds = [
        (None, [0.2, 1.1]),
        (None, [f64::NEG_INFINITY, 0.3]),
        (None, [-0.4, f64::INFINITY]),
        (Some(0.6), [0.0, 1.0]),
    ];
    for (first, second) in kinds.iter().flat_map(|first| kinds.iter().map(move |second| (first, second))) {
        let residuals = [first, second].map(|&(exact, [low, high])| {
            exact.map_or(Residual::Within(Interval::new(low, high), 0), Residual::Exactly)
        });
        let at = |rho: f64| {
            terms::<true>(residuals.each_ref(), &[Bivariate::new(rho), Bivariate::new(-rho)]).unwrap()
        };
        for rho in [-0.6, 0.3, 0.95] {
            let ((slope, curvature, pulls), params) = (at(rho), [&[rho][..], &first.1, &second.1].concat());
            let expected =
                finite_differences(&params, |params| vec![log_likelihood(params, [first.0, second.0])]);
            assert_close(&[&[slope], pulls.as_flattened()].concat(), expected.as_slice(), 1e-6);
            assert_close(
                &[curvature],
                finite_differences(&[rho], |rho| vec![-at(rho[0]).0]).as_slice(),
                1e-5,
            );
        }
    }
}

/// Variables 0, 1 and 2 are ordinal, and the first two feed each other. 3 is continuous, 4 a
/// covariate and 5 a factor.
#[test]
fn the_jacobian_agrees_with_finite_differences() {
    use Kind::*;
    let mut free =
        vec![(Loading, 0, 5), (Loading, 2, 5), (Loading, 3, 5), (Regression, 5, 4), (Regression, 1, 4)];
    free.extend([(Regression, 1, 0), (Regression, 0, 1), (Regression, 3, 1), (Regression, 2, 3)]);
    free.extend([(Covariance, 2, 1), (Covariance, 3, 3), (Covariance, 5, 5)]);
    free.extend([(Intercept, 0, 0), (Intercept, 3, 3), (Intercept, 5, 5), (Threshold, 0, 1)]);
    free.extend(
        (0..3).flat_map(|item| [(Threshold, item, 0), (Scale, item, item), (Covariance, item, item)]),
    );
    let mut cells: Vec<Cell> = free
        .iter()
        .enumerate()
        .map(|(param, &(kind, row, col))| Cell { kind, row, col, free: Some(param), value: None })
        .collect();
    cells.extend([Covariance, Intercept].map(|kind| Cell { kind, row: 4, col: 4, free: None, value: None }));
    let block = Block {
        names: vec![String::new(); 5],
        n_variables: 6,
        covariates: vec![4],
        fixed_x: true,
        cells,
        ..Block::default()
    };
    let params: Vec<f64> =
        random_normal(free.len(), 1, 3).as_slice().iter().map(|draw| 0.5 + 0.08 * draw).collect();
    for parameterization in [Parameterization::Delta, Parameterization::Theta] {
        let responses = Responses::new(&block, parameterization);
        let expected = finite_differences(&params, |params| responses.at(params).unwrap().statistics);
        let expected = expected.select(&Vec::from_iter(0..expected.rows()), &responses.structure.params);
        assert_close(
            responses.jacobian(&responses.at(&params).unwrap()).as_slice(),
            expected.as_slice(),
            1e-7,
        );
    }
}
