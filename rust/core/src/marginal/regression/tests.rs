//! Mixture regressions against a plain density, and their derivatives against differences.

use super::{NormalEffects, Regression};
use crate::estimate::multistart::Multistart;
use crate::family::response::{Distribution, Response, Zeros};
use crate::family::{Family, Outcome, Poisson};
use crate::inference::Design;
use crate::marginal::checks::check_mixture;
use crate::marginal::places::{Place, Places};
use crate::marginal::{Data, Model, Units};
use crate::numeric::{Columns, Matrix, random};
use crate::testing::{assert_close, random_normal};

/// Three terms, of which the last is common, and any two of the zeros or of the random effects.
fn regression(response: Response, n_random: usize) -> Regression {
    let (n_zero, places) = (if response.zeros == Zeros::Plain { 0 } else { 2 }, Places(Vec::new()));
    let mut model = Regression {
        response,
        n_levels: 3,
        n_mean: 3,
        n_zero,
        n_random,
        places,
        least_log_dispersion: None,
        scale: 1.0,
    };
    let (runs, mut count) = (model.runs(), 0);
    let place = |j: usize| {
        if j == runs.thresholds.start && !runs.thresholds.is_empty() {
            return [Place::Fixed(0.0); 2];
        }
        count += 1 + usize::from(j != 2);
        [Place::Free(count - 1 - usize::from(j != 2)), Place::Free(count - 1)]
    };
    let places = Vec::from_iter((0..runs.root.end).map(place));
    model.places = Places((0..2).map(|class| places.iter().map(|pair| pair[class]).collect()).collect());
    model
}

/// 90 subjects with 1 to 3 rows. `look` is shown the data, the classes' parameters and their log densities.
fn check(model: &impl Model, spec: &Regression, look: impl Fn(Data, &[f64], Matrix)) {
    let bounds = Vec::from_iter((0..=90_u32).map(|unit| unit / 3 * 6 + [0, 1, 3][unit as usize % 3]));
    let (width, covariates) = (6 + spec.n_zero + spec.n_random, random_normal(90, 1, 2));
    let mut values = random_normal(180, width, 1).scaled(0.5);
    values.col_mut(1).fill(if spec.response.family == Distribution::Binomial { 5.0 } else { 1.0 });
    let blank = Data {
        values: Columns::new(values.as_slice(), 180, width),
        bounds: Some(&bounds),
        covariates: Columns::new(covariates.as_slice(), 90, 1),
        ..Data::empty(90)
    };
    let mut params = random_normal(2 + spec.places.n_params(), 1, 3).scaled(0.5).into_vec();
    spec.places.params(|j| spec.runs().thresholds.contains(&j)).iter().for_each(|j| params[2 + j] += 2.0);
    let membership = crate::marginal::Membership::of(blank, 2);
    let drawn = membership.simulate(model, blank, &params, &mut random::stream(4, 0));
    let data = drawn.within(blank);
    let units = Units::collapsed(model, 2, data, &Design::default());
    look(data, &params[2..], units.mixture().class_log_densities(&params).unwrap());
    check_mixture(&units.mixture(), &params);
    assert!(units.mixture().start(&mut random::stream(5, 0)).iter().all(|param| param.is_finite()));
}

#[test]
fn every_family_has_its_derivatives() {
    use Distribution::*;
    let with = |family: Distribution, zeros| Response { zeros, ..family.into() };
    let special = [
        with(NegativeBinomial, Zeros::Inflated),
        with(Lognormal, Zeros::Hurdle),
        Response { left: Some(-0.3), ..Gaussian.into() },
    ];
    for response in
        [Gaussian, Binomial, Ordinal, Nominal, Gamma, Beta].map(Response::from).into_iter().chain(special)
    {
        let model = regression(response, 0);
        check(&model, &model, |_, _, _| {});
    }
}

#[test]
fn a_subject_has_the_product_of_its_rows() {
    let model = regression(Distribution::Poisson.into(), 0);
    check(&model, &model, |data, params, found| {
        let plain = Matrix::from_fn(90, 2, |unit, k| {
            let density = |row: usize| {
                let at = |j: usize| data.values.col(j)[row];
                let predictor = at(2) + params[k] * at(3) + params[2 + k] * at(4) + params[4] * at(5);
                let outcome = Outcome::from(at(0));
                Poisson::constant(outcome) + Poisson::new(0.0).terms(outcome, predictor).log_density
            };
            data.rows(unit..unit + 1).map(density).sum()
        });
        assert_close(found.as_slice(), plain.as_slice(), 1e-12);
    });
}

#[test]
fn random_effects_have_their_derivatives() {
    let model = NormalEffects(regression(Distribution::Gaussian.into(), 2));
    check(&model, &model.0, |_, _, _| {});
}
