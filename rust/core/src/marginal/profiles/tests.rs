//! Every structure against a plain density, and its derivatives against differences.

use super::Profiles;
use super::structure::Sharing::{Equal, Identity, Variable};
use crate::estimate::EmStep;
use crate::estimate::multistart::Multistart;
use crate::inference::Design;
use crate::marginal::checks::check_mixture;
use crate::marginal::{Data, Units};
use crate::numeric::distributions::LN_2PI;
use crate::numeric::{Cholesky, Columns, Matrix, add_scaled, dot, random};
use crate::testing::{assert_close, finite_differences, random_normal};

const CODES: [&str; 14] =
    ["EII", "VII", "EEI", "VEI", "EVI", "VVI", "EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"];
const SCALES: [f64; 4] = [1.0, 2.0, 0.7, 1.3];
const ROWS: usize = 150;

/// Calls `check` for each structure, with three classes, gaps, and parameters away from any maximum.
fn each_structure(check: impl Fn(&Profiles, Data<'_>, &Units<'_, Profiles>, Vec<f64>)) {
    let mut values = random_normal(ROWS, 4, 1).dot(&random_normal(4, 4, 2)).scaled(0.5).into_vec();
    (0..values.len()).filter(|i| i % 7 == 0 || i % 11 == 0).for_each(|i| values[i] = f64::NAN);
    let covariates = random_normal(ROWS, 1, 3);
    let covariates = Columns::new(covariates.as_slice(), ROWS, 1);
    let data = Data { values: Columns::new(&values, ROWS, 4), covariates, ..Data::empty(ROWS) };
    for code in CODES {
        let sharing = [0, 1, 2].map(|i| [Identity, Equal, Variable]["IEV".find(&code[i..=i]).unwrap()]);
        let model = Profiles { sharing, scales: SCALES.to_vec() };
        let units = Units::collapsed(&model, 3, data, &Design::default());
        let mut params = units.mixture().start(&mut random::stream(4, 0));
        let noise = random_normal(params.len(), 1, 5);
        add_scaled(&mut params, 0.1, noise.as_slice());
        check(&model, data, &units, params);
    }
}

/// The mean and covariance matrix of a class, from what is reported.
fn moments(model: &Profiles, params: &[f64], class: usize) -> (Vec<f64>, Matrix) {
    let all = model.moments(3, &Matrix::from_vec(params.len(), 1, params.to_vec())).into_vec();
    let (own, mut covariance) = (all.chunks(all.len() / 3).nth(class).unwrap(), Matrix::zeros(4, 4));
    model.structure(3).pairs().into_iter().zip(&own[4..]).for_each(|(pair, &value)| covariance[pair] = value);
    (own[..4].to_vec(), covariance.mirrored())
}

#[test]
fn densities_match_the_definition() {
    each_structure(|model, data, units, params| {
        let plain = Matrix::from_fn(ROWS, 3, |i, class| {
            let (mean, covariance) = moments(model, &params[4..], class);
            let seen = Vec::from_iter((0..4).filter(|&j| !data.values.col(j)[i].is_nan()));
            let centred = Vec::from_iter(seen.iter().map(|&j| (data.values.col(j)[i] - mean[j]) * SCALES[j]));
            let factor = Cholesky::new(covariance.rescaled(&SCALES).select(&seen, &seen)).unwrap();
            -0.5 * (seen.len() as f64 * LN_2PI + factor.log_det() + dot(&centred, &factor.solve(&centred)))
        });
        assert_close(
            units.mixture().class_log_densities(&params).unwrap().as_slice(),
            plain.as_slice(),
            1e-10,
        );
    });
}

#[test]
fn derivatives_match_finite_differences() {
    each_structure(|model, _, units, params| {
        check_mixture(&units.mixture(), &params);
        let reported =
            |params: &[f64]| model.moments(3, &Matrix::from_vec(params.len(), 1, params.to_vec())).into_vec();
        assert_close(
            model.jacobian(3, &params[4..]).as_slice(),
            finite_differences(&params[4..], reported).as_slice(),
            1e-7,
        );
    });
}

#[test]
fn every_step_of_em_climbs() {
    each_structure(|_, _, units, mut params| {
        let mut last = f64::NEG_INFINITY;
        for _ in 0..15 {
            let (loglik, next) = units.mixture().step(&params).unwrap();
            assert!(loglik > last);
            (last, params) = (loglik, next);
        }
    });
}

#[test]
fn draws_have_the_moments_of_their_class() {
    each_structure(|model, _, _, params| {
        let (count, values) = (20_000, vec![0.0; 80_000]);
        let mut drawn = crate::marginal::Outcomes { codes: Vec::new(), values };
        let mut stream = random::stream(1, 0);
        crate::marginal::Simulate::simulate(
            model,
            Data::empty(count),
            3,
            &params[4..],
            &vec![1; count],
            &mut stream,
            &mut drawn,
        );
        let (mean, covariance) = moments(model, &params[4..], 1);
        let centred = Matrix::from_fn(count, 4, |i, j| drawn.values[j * count + i] - mean[j]);
        assert_close(centred.gram().scaled(1.0 / count as f64).as_slice(), covariance.as_slice(), 0.05);
    });
}
