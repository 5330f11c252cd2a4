use super::derivatives::POWERS;
use super::*;
use crate::numeric::random;
use crate::testing::{assert_close, finite_differences};

/// Each response, with outcomes that it can have.
fn responses() -> Vec<(Response, Vec<f64>)> {
    use Distribution::*;
    let (counts, positive) = (vec![0.0, 1.0, 5.0, 33.0, 70.0], vec![0.2, 0.7]);
    let (binary, logs) =
        ([Link::Logit, Link::Probit, Link::Cloglog], [Link::Log, Link::Identity, Link::Inverse]);
    let mut all = Vec::new();
    for (family, links, values) in [
        (Gaussian, &logs[..], &positive),
        (Binomial, &[&binary[..], &logs[..2]].concat(), &vec![0.0, 2.0, 4.0]),
        (Ordinal, &binary, &vec![0.0, 1.0, 2.0]),
        (Poisson, &logs, &counts),
        (NegativeBinomial, &logs, &counts),
        (Gamma, &logs, &positive),
        (Lognormal, &logs[..1], &positive),
        (Beta, &binary, &positive),
    ] {
        for &link in links {
            let plain = Response { link: Some(link), ..family.into() };
            all.push((plain, values.clone()));
            if matches!(family, Gaussian | Lognormal) {
                all.push((Response { left: Some(0.3), right: Some(1.5), ..plain }, vec![0.3, 0.7, 1.5]));
                all.push((Response { left: Some(0.3), zeros: Zeros::Inflated, ..plain }, vec![0.3, 0.7]));
            }
            if !matches!(family, Gaussian | Ordinal) {
                all.push((Response { zeros: Zeros::Hurdle, ..plain }, [&values[..], &[0.0]].concat()));
            }
            if matches!(family, Binomial | Poisson | NegativeBinomial) {
                all.push((Response { zeros: Zeros::Inflated, ..plain }, values.clone()));
            }
        }
    }
    all
}

fn arguments(response: &Response) -> [f64; 3] {
    let is_share = response.family == Distribution::Binomial && response.link() == Link::Log;
    [if is_share { -0.6 } else { 0.6 }, -0.4, 0.3]
}

fn evaluated(response: &Response, value: f64, at: &[f64], order: Order) -> Derivatives {
    // The thresholds around the answer are the arguments.
    let thresholds = [[at[2], 9.0], [at[1], at[2]], [-9.0, at[1]]][(value as usize).min(2)];
    let (predictor, dispersion, zero) = (&at[..1], &at[1..2], &at[2..]);
    let rows =
        Rows { values: &[value], trials: &[4.0], predictor, dispersion, zero, thresholds: &thresholds };
    let mut terms = Derivatives::default();
    response.evaluate(&rows, order, &mut terms);
    terms
}

#[test]
fn every_derivative_is_the_slope_of_a_lower_one() {
    for (response, values) in responses() {
        let at = arguments(&response);
        for value in values {
            let exact = evaluated(&response, value, &at, Order::Third);
            assert_eq!(evaluated(&response, value, &at, Order::Value).of(0, 0, 0)[0], exact.of(0, 0, 0)[0]);
            for [a, b, c] in POWERS.into_iter().filter(|powers| powers.iter().sum::<usize>() < 3) {
                let lower = |at: &[f64]| vec![evaluated(&response, value, at, Order::Second).of(a, b, c)[0]];
                let slopes = [exact.of(a + 1, b, c)[0], exact.of(a, b + 1, c)[0], exact.of(a, b, c + 1)[0]];
                assert_close(&slopes, finite_differences(&at, lower).as_slice(), 1e-6);
            }
        }
    }
}

#[test]
fn densities_moments_quantiles_and_draws_agree() {
    for (response, values) in responses() {
        let [predictor, dispersion, zero] = arguments(&response);
        let at = Point { predictor, dispersion, zero, trials: 4.0, thresholds: &[-0.4, 0.3] };
        for value in values.into_iter().filter(|&value| value < 30.0) {
            let (predictor, thresholds) = (&[predictor], at.thresholds);
            let rows = Rows {
                values: &[value],
                trials: &[4.0],
                predictor,
                dispersion: &[dispersion],
                zero: &[zero],
                thresholds,
            };
            let mut terms = Derivatives::default();
            response.evaluate(&rows, Order::Value, &mut terms);
            let density = (terms.of(0, 0, 0)[0] + response.constant(value, 4.0)).exp();
            let rise = response.cdf(&at, value + 1e-7) - response.cdf(&at, value - 1e-7);
            let is_atom = response.family.is_discrete() || [0.0, 0.3, 1.5].contains(&value);
            assert_close(&[density], &[if is_atom { rise } else { rise / 2e-7 }], 1e-5);
        }
        let (mut stream, n) = (random::stream(1, 0), 10_000);
        let draws = Vec::from_iter((0..n).map(|_| response.draw(&at, &mut stream)));
        let average = |term: &dyn Fn(f64) -> f64| draws.iter().map(|&y| term(y)).sum::<f64>() / f64::from(n);
        let (mean, variance, upper) =
            (response.mean(&at), response.variance(&at), response.quantile(&at, 0.8));
        assert!((average(&|y| y) - mean).abs() < 0.04 * variance.sqrt(), "{response:?}");
        assert_close(&[average(&|y| (y - mean).powi(2)) / variance], &[1.0], 0.15);
        assert!(average(&|y| f64::from(y <= upper)) > 0.78 && average(&|y| f64::from(y < upper)) < 0.82);
    }
}

#[test]
fn rows_of_a_block_do_not_touch_each_other() {
    for (response, values) in responses().into_iter().filter(|pair| pair.0.family != Distribution::Ordinal) {
        let [predictor, _, zero] = arguments(&response);
        let values = Vec::from_iter(values.into_iter().cycle().take(37));
        let dispersion = Vec::from_iter((0..37).map(|i| f64::from(i / 2) / 20.0));
        let rows = Rows { values: &values, trials: &[4.0], dispersion: &dispersion, ..Rows::default() };
        let mut terms = Derivatives::default();
        response.evaluate(&Rows { predictor: &[predictor], zero: &[zero], ..rows }, Order::Third, &mut terms);
        for i in 0..37 {
            let alone = evaluated(&response, values[i], &[predictor, dispersion[i], zero], Order::Third);
            let row = |terms: &Derivatives, i: usize| POWERS.map(|[a, b, c]| terms.of(a, b, c)[i]);
            assert_close(&row(&terms, i), &row(&alone, 0), 1e-12);
        }
    }
}

#[test]
fn shares_have_their_derivatives() {
    let shares = |at: &[f64]| {
        let mut shares = Shares::default();
        shares.evaluate(&[2.0], &[spread(&at[..1], 0.0), spread(&at[1..], 0.0)]);
        shares
    };
    let (at, exact) = ([0.3, -0.8], shares(&[0.3, -0.8]));
    for (j, k) in [(0, 0), (0, 1), (1, 1)] {
        let lower = |s: Shares| vec![s.log_density[0], s.first(j)[0], s.second(j, k)[0]];
        let slopes = [0, 1].map(|l| [exact.first(l)[0], exact.second(j, l)[0], exact.third(j, k, l)[0]]);
        assert_close(&slopes.concat(), finite_differences(&at, |at| lower(shares(at))).as_slice(), 1e-7);
    }
}
