//! Mixture regressions against a plain density, and their derivatives against differences.

use std::marker::PhantomData;

use super::{Regression, Shape};
use crate::estimate::multistart::Multistart;
use crate::family::{Binomial, Family, Gaussian, NegativeBinomial, Outcome, Poisson};
use crate::inference::Design;
use crate::marginal::checks::check_mixture;
use crate::marginal::{Data, Units};
use crate::numeric::{Columns, Matrix, random};
use crate::testing::{assert_close, random_normal};

/// 90 subjects with 1 to 3 rows, two varying terms and a common one.
fn check<F: Family>(dispersion_varies: bool) {
    let bounds = Vec::from_iter((0..=90_u32).map(|unit| unit / 3 * 6 + [0, 1, 3][unit as usize % 3]));
    let mut values = random_normal(180, 6, 1).scaled(0.5);
    values.col_mut(1).fill(5.0);
    let covariates = random_normal(90, 1, 2);
    let covariates = Columns::new(covariates.as_slice(), 90, 1);
    let blank = Data {
        values: Columns::new(values.as_slice(), 180, 6),
        bounds: Some(&bounds),
        covariates,
        ..Data::empty(90)
    };
    let shape =
        Shape { n_varying: 2, n_common: 1, dispersion_varies, least_log_dispersion: None, scale: 1.0 };
    let model = Regression::<F> { shape, family: PhantomData };
    let units = Units::new(&model, 2, blank, &Design::default());
    let params = random_normal(units.mixture().n_params(), 1, 3).scaled(0.5).into_vec();
    let drawn = units.membership.simulate(&model, blank, &params, &mut random::stream(4, 0));
    let data = drawn.within(blank);
    let units = Units::collapsed(&model, 2, data, &Design::default());

    let plain = Matrix::from_fn(90, 2, |unit, k| {
        let family = F::new(params.get(7 + k * usize::from(dispersion_varies)).copied().unwrap_or(0.0));
        let density = |row: u32| {
            let at = |j: usize| data.values.col(j)[row as usize];
            let predictor = at(2) + params[2 + 2 * k] * at(3) + params[3 + 2 * k] * at(4) + params[6] * at(5);
            let outcome = Outcome { value: at(0), trials: at(1) };
            F::constant(outcome) + family.terms(outcome, predictor).log_density
        };
        (bounds[unit]..bounds[unit + 1]).map(density).sum()
    });
    assert_close(units.mixture().class_log_densities(&params).unwrap().as_slice(), plain.as_slice(), 1e-12);
    check_mixture(&units.mixture(), &params);
    assert!(units.mixture().start(&mut random::stream(5, 0)).iter().all(|param| param.is_finite()));
}

#[test]
fn densities_and_derivatives_are_right() {
    for dispersion_varies in [false, true] {
        check::<Gaussian>(dispersion_varies);
        check::<Binomial>(dispersion_varies);
        check::<Poisson>(dispersion_varies);
        check::<NegativeBinomial>(dispersion_varies);
    }
}
