//! A block of rows, and what one class's density makes of them.

use super::{OFFSET, OUTCOME, Regression, Runs, TERMS, TRIALS};
use crate::family::response::{Derivatives, Distribution, Order, Response, Rows, Shares, Zeros};
use crate::family::{Binomial, Family, Gaussian, Outcome, Poisson};
use crate::numeric::simd::{self, BLOCK, Lane};

/// Where the derivatives are.
enum Found {
    /// `ℓ`, then its derivatives in `η`, `s`, `ηη`, `ηs` and `ss`. The commonest families have fused
    /// kernels, which are several times as fast as those that serve any link and censoring.
    Fused(Box<[Lane; 6]>),
    General(Box<Derivatives>),
    Nominal(Box<Shares>),
}

pub(super) struct Block {
    /// The columns of the data, then for an ordinal outcome an indicator of each level.
    pub lanes: Vec<Lane>,
    /// Each row's position among the units at hand.
    pub owners: Vec<usize>,
    found: Found,
}

impl Block {
    pub fn new(response: &Response, n_lanes: usize) -> Self {
        let is_plain = response.zeros == Zeros::Plain
            && !response.is_censored()
            && response.link() == response.family.natural_link();
        let found = match response.family {
            Distribution::Nominal => Found::Nominal(Box::default()),
            Distribution::Gaussian | Distribution::Binomial | Distribution::Poisson if is_plain => {
                Found::Fused(Box::new([Lane::ZERO; 6]))
            }
            _ => Found::General(Box::default()),
        };
        Self { lanes: vec![Lane::ZERO; n_lanes], owners: Vec::with_capacity(BLOCK), found }
    }

    /// At a class's coordinates `own`, up to the second order.
    #[inline(always)]
    pub fn evaluate(&mut self, spec: &Regression, runs: &Runs, own: &[f64], order: Order) {
        let (Self { lanes, owners, found }, response) = (self, &spec.response);
        let (values, terms, mean) =
            (&lanes[OUTCOME][..owners.len()], &lanes[TERMS..], &own[runs.mean.clone()]);
        match found {
            Found::Nominal(shares) => {
                let levels = mean.chunks(spec.n_mean).map(|slopes| combined(Lane::ZERO, terms, slopes));
                shares.evaluate(values, &Vec::from_iter(levels));
            }
            Found::Fused(found) => {
                let (predictor, log_sd) = (combined(lanes[OFFSET], terms, mean), own.get(runs.mean.end));
                match response.family {
                    Distribution::Binomial => fuse(Binomial::new(0.0), lanes, &predictor, order, found),
                    Distribution::Poisson => fuse(Poisson::new(0.0), lanes, &predictor, order, found),
                    _ => fuse(Gaussian::new(2.0 * log_sd.unwrap_or(&0.0)), lanes, &predictor, order, found),
                }
            }
            Found::General(derivatives) => {
                let predictor = combined(lanes[OFFSET], terms, mean);
                let zero = combined(Lane::ZERO, &terms[spec.n_mean..], &own[runs.zero.clone()]);
                let rows = Rows {
                    values,
                    trials: &lanes[TRIALS][..values.len()],
                    predictor: &predictor[..values.len()],
                    dispersion: &own[runs.dispersion.clone()],
                    zero: &zero[..values.len()],
                    thresholds: &own[runs.thresholds.clone()],
                };
                response.evaluate(&rows, order, derivatives);
            }
        }
    }

    /// Less `Response::constant`.
    #[inline(always)]
    pub fn log_densities(&self) -> &Lane {
        match &self.found {
            Found::Fused(found) => &found[0],
            Found::General(derivatives) => derivatives.of(0, 0, 0),
            Found::Nominal(shares) => &shares.log_density,
        }
    }

    /// `weights` times the derivative of the log density in one or two arguments. Past the last row,
    /// and wherever else the weight is 0, it is 0.
    #[inline(always)]
    pub fn weighted(&self, arguments: &[usize], weights: &Lane) -> Lane {
        let mut lane = match (&self.found, arguments) {
            (Found::Fused(found), _) => found[2 * arguments.len() - 1 + arguments.iter().sum::<usize>()],
            (Found::General(derivatives), _) => *derivatives.along(arguments),
            (Found::Nominal(shares), &[j, k]) => shares.second(j, k),
            (Found::Nominal(shares), _) => shares.first(arguments[0]),
        };
        for i in 0..BLOCK {
            lane[i] = if weights[i] == 0.0 { 0.0 } else { weights[i] * lane[i] };
        }
        lane
    }

    /// Each row's value from that of its unit, and 0 past the last row.
    #[inline(always)]
    pub fn of_rows(&self, values: &[f64]) -> Lane {
        let mut lane = Lane::ZERO;
        lane.iter_mut().zip(&self.owners).for_each(|(value, &owner)| *value = values[owner]);
        lane
    }

    #[inline(always)]
    pub fn add_to_units(&self, values: &Lane, totals: &mut [f64]) {
        self.owners.iter().zip(values.iter()).for_each(|(&owner, value)| totals[owner] += value);
    }
}

/// `sum` plus each lane times its slope.
#[inline(always)]
fn combined(mut sum: Lane, lanes: &[Lane], slopes: &[f64]) -> Lane {
    for (lane, slope) in lanes.iter().zip(slopes) {
        sum.update(|i, sum| sum + slope * lane[i]);
    }
    sum
}

/// The family's dispersion is a log variance, and so `2s`. The copies let the loops be vectorized.
#[inline(never)]
fn fuse<F: Family>(family: F, lanes: &[Lane], predictor: &Lane, order: Order, found: &mut [Lane; 6]) {
    simd::dispatch(
        #[inline(always)]
        move || {
            let (family, values, trials, predictor) = (family, lanes[OUTCOME], lanes[TRIALS], *predictor);
            if order == Order::Value {
                let (mut logs, constant) =
                    (Lane::ZERO, if F::IS_NORMAL { F::constant(0.0.into()) } else { 0.0 });
                for i in 0..BLOCK {
                    let outcome = Outcome { value: values[i], trials: trials[i] };
                    logs[i] = constant + family.terms(outcome, predictor[i]).log_density;
                }
                found[0] = logs;
                return;
            }
            let [mut score, mut bend, mut last, mut cross, mut last_bend] = [Lane::ZERO; 5];
            for i in 0..BLOCK {
                let terms = family.terms(Outcome { value: values[i], trials: trials[i] }, predictor[i]);
                (score[i], bend[i], last[i]) = (terms.score, -terms.curvature, 2.0 * terms.dispersion_score);
                (cross[i], last_bend[i]) = (-2.0 * terms.cross_curvature, -4.0 * terms.dispersion_curvature);
            }
            (found[1], found[3]) = (score, bend);
            if F::HAS_DISPERSION {
                (found[2], found[4], found[5]) = (last, cross, last_bend);
            }
        },
    );
}
