//! Mixed items against densities written from the textbook, and their derivatives against differences.

use super::{Indicators, Item, ItemFamily, Slot};
use crate::estimate::EmStep;
use crate::estimate::multistart::Multistart;
use crate::family::MISSING;
use crate::inference::{Design, Scores};
use crate::marginal::derivatives::Charted;
use crate::marginal::grouped::PerGroup;
use crate::marginal::{Component, Data, Groups, Model, Outcomes, Point, Units};
use crate::numeric::{Columns, random};
use crate::testing::{assert_close, check_derivatives, finite_differences, random_normal};

const LEVELS: [usize; 6] = [2, 3, 2, 3, 3, 4];

fn model(varying: bool) -> Indicators {
    let item = |family, columns: &[usize], predictors| Item {
        family,
        columns: columns.to_vec(),
        predictors,
        scale: 1.5,
    };
    let items = vec![
        item(ItemFamily::Table, &[0], 0..0),
        item(ItemFamily::Table, &[1], 0..0),
        item(ItemFamily::Table, &[2, 3], 0..0),
        item(ItemFamily::Nominal, &[4], 3..5),
        item(ItemFamily::Ordinal, &[5], 3..5),
        item(ItemFamily::Gaussian, &[0], 3..5),
        item(ItemFamily::Poisson, &[1], 4..5),
        item(ItemFamily::NegativeBinomial, &[2], 3..4),
    ];
    Indicators {
        levels: LEVELS.to_vec(),
        order: (0..8).collect(),
        items,
        varying_dispersions: varying,
        varying_slopes: varying,
        ties: None,
    }
}

/// The first item is fixed in one class, and the second has two equal levels and is equal in both.
fn tied() -> Indicators {
    let (fixed, free) =
        (|factor| Slot { param: None, factor }, |param, factor| Slot { param: Some(param), factor });
    let (shared, plain) = ([free(0, 0.5), free(1, 1.0), free(0, 0.5)], |run: std::ops::Range<usize>| {
        run.map(move |j| free(j, 1.0))
    });
    let first = [fixed(0.3), fixed(0.7)].into_iter().chain(shared).chain(plain(2..15));
    Indicators {
        ties: Some(first.chain(plain(15..17)).chain(shared).chain(plain(17..30)).collect()),
        ..model(false)
    }
}

/// Calls `check` with a mixture of two classes away from the bounds, and data drawn from it with gaps.
fn with<M: Model>(model: &M, n_units: usize, n_groups: usize, check: impl Fn(&Units<M>, Data, &[f64])) {
    let mut values = random_normal(n_units, 5, 1).into_vec();
    values[n_units..3 * n_units].fill(1.0);
    values[..3 * n_units].iter_mut().step_by(11).for_each(|value| *value = f64::NAN);
    let blank =
        Outcomes { codes: (0..6 * n_units).map(|i| if i % 7 == 3 { MISSING } else { 0 }).collect(), values };
    let (covariates, of_unit) =
        (random_normal(n_units, 1, 2), Vec::from_iter((0..n_units).map(|i| (i * n_groups / n_units) as u32)));
    let data = Data {
        codes: Columns::new(&blank.codes, n_units, 6),
        values: Columns::new(&blank.values, n_units, 5),
        covariates: Columns::new(covariates.as_slice(), n_units, 1),
        groups: (n_groups > 1).then_some(Groups { of_unit: &of_unit, count: n_groups }),
        bounds: None,
    };
    let (units, stream) = (Units::new(model, 2, data, &Design::default()), &mut random::stream(3, 0));
    let (mixture, mut params) = (units.mixture(), units.mixture().start(stream));
    let noise = random_normal(params.len(), 1, 4);
    params.iter_mut().zip(noise.as_slice()).for_each(|(value, noise)| *value += 0.2 + 0.1 * noise.abs());
    let anchor = params.clone();
    mixture.project(&mut params, &anchor);
    let drawn = units.membership.simulate(model, data, &params, stream);
    check(&Units::new(model, 2, drawn.within(data), &Design::default()), drawn.within(data), &params);
}

fn check_all_derivatives<M: Model>(units: &Units<M>, _: Data, params: &[f64]) {
    let mixture = units.mixture();
    let chart = mixture.chart(params);
    check_derivatives(&Charted { mixture: &mixture, chart: &chart }, &chart.free(params));
    let logliks = |free: &[f64]| mixture.classification(&chart.params(free).unwrap()).unwrap().1;
    let scores = Point::new(&mixture, &chart, params).unwrap().scores(0..units.weights.len());
    assert_close(scores.as_slice(), finite_differences(&chart.free(params), logliks).as_slice(), 1e-5);
    let (before, next) = mixture.step(params).unwrap();
    assert!(mixture.step(&next).unwrap().0 > before);
}

#[test]
fn derivatives_match_finite_differences() {
    for model in [model(false), model(true), tied()] {
        with(&model, 150, 1, check_all_derivatives);
    }
    with(&model(false), 150, 3, check_all_derivatives);
    with(&PerGroup(&model(true)), 300, 2, check_all_derivatives);
}

#[test]
fn densities_are_those_of_the_textbook() {
    with(&model(true), 70, 1, |units, data, params| {
        let (found, within) = (units.mixture().class_log_densities(params).unwrap(), &params[2..]);
        for (unit, class) in (0..70).flat_map(|unit| [(unit, 0), (unit, 1)]) {
            let own = |item: usize| {
                Vec::from_iter(units.component.slots.of[class][item].iter().map(|slot| slot.value(within)))
            };
            let (x, z) = (data.values.col(3)[unit], data.values.col(4)[unit]);
            let chance = |column: usize, of: &dyn Fn(usize) -> f64| {
                let code = data.codes.col(column)[unit];
                (0..LEVELS[column])
                    .filter(|&level| code == MISSING || level == code as usize)
                    .map(of)
                    .sum::<f64>()
            };
            let density = |column: usize, of: &dyn Fn(f64) -> f64| {
                Some(data.values.col(column)[unit]).filter(|y| !y.is_nan()).map_or(1.0, of)
            };
            let [nominal, ordinal, normal, poisson, negative] = [3, 4, 5, 6, 7].map(own);
            let odds = |c: usize| {
                nominal[c]
                    * if c == 0 { 1.0 } else { (nominal[2 * c + 1] * x + nominal[2 * c + 2] * z).exp() }
            };
            let below = |c: usize| {
                let share: f64 = ordinal[..c].iter().sum();
                1.0 / (1.0 + (1.0 - share) / share * (ordinal[4] * x + ordinal[5] * z).exp())
            };
            let (rate, mean, size) = (
                1.5 * poisson[0] * (poisson[1] * z).exp(),
                1.5 * negative[0] * (negative[1] * x).exp(),
                1.5 / negative[2],
            );
            let expected = chance(0, &|c| own(0)[c])
                * chance(1, &|c| own(1)[c])
                * chance(2, &|a| chance(3, &|b| own(2)[3 * a + b]))
                * chance(4, &|c| odds(c) / (odds(0) + odds(1) + odds(2)))
                * chance(5, &|c| below(c + 1) - below(c))
                * density(0, &|y| {
                    (-0.5 * (y - normal[0] - normal[1] * x - normal[2] * z).powi(2) / normal[3]).exp()
                        / (1.5 * (std::f64::consts::TAU * normal[3]).sqrt())
                })
                * density(1, &|y| rate.powf(y) * (-rate).exp() / libm::tgamma(y + 1.0))
                * density(2, &|y| {
                    libm::tgamma(y + size) / libm::tgamma(size) / libm::tgamma(y + 1.0)
                        * (size / (size + mean)).powf(size)
                        * (mean / (size + mean)).powf(y)
                });
            assert_close(&[found[(unit, class)]], &[expected.ln()], 1e-10);
        }
    });
}

#[test]
fn draws_keep_their_gaps_and_have_the_distribution_of_the_model() {
    fn check<M: Model>(units: &Units<M>, data: Data, params: &[f64]) {
        assert!(data.codes.as_slice().iter().enumerate().all(|(i, &code)| (code == MISSING) == (i % 7 == 3)));
        let mixture = units.mixture();
        let chart = mixture.chart(params);
        let information = Point::new(&mixture, &chart, params).unwrap().first_order();
        let slopes = chart.reduce(&mixture.gradient(params).unwrap().1);
        assert!(
            slopes
                .iter()
                .zip(information.diagonal())
                .all(|(slope, variance)| slope.abs() < 4.0 * variance.sqrt())
        );
        assert_eq!(units.component.reordered(mixture.split(params).1, &[0, 1]), mixture.split(params).1);
    }
    with(&tied(), 20_000, 1, check);
    with(&PerGroup(&model(true)), 20_000, 2, check);
}
