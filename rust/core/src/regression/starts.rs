//! Starting values: least squares on a rough predictor for each row.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::CHUNK;
use super::fitting::Bound;
use crate::family::response::{Distribution, Link, Zeros};
use crate::numeric::dot;
use crate::numeric::random::Stream;
use crate::parallel;

impl Bound<'_> {
    pub fn starting_values(&self, index: usize, stream: &mut Stream) -> Vec<f64> {
        let (arguments, response) = (&self.arguments, &self.arguments.model.response);
        let mut params = vec![0.0; arguments.n_params()];
        match response.family {
            Distribution::Nominal => {}
            Distribution::Ordinal => {
                for (level, argument) in arguments.list[1..].iter().enumerate() {
                    let share = self.average(&|i| f64::from(self.values[i] <= level as f64));
                    params[argument.params.start] = response.link().predictor(share.clamp(1e-9, 1.0 - 1e-9));
                }
            }
            _ => self.start_mean(&mut params),
        }
        if let Some(dispersion) = arguments.dispersion {
            let log = self.rough_dispersion(&params);
            self.project(dispersion, &|_| log, &mut params);
        }
        if let Some(zero) = arguments.zero {
            let zeros = self.average(&|i| f64::from(self.values[i] <= response.floor())).clamp(0.01, 0.99);
            let share = if response.zeros == Zeros::Hurdle {
                1.0 - zeros
            } else {
                zeros * [0.5, 0.95, 0.1][index % 3]
            };
            self.project(zero, &|_| Link::Logit.predictor(share), &mut params);
        }
        if index > 0 {
            let chosen = &arguments.list[arguments.zero.unwrap_or(0)];
            let spread =
                if arguments.zero.is_some() { 1.0 } else { 0.3 } / (chosen.params.len() as f64).sqrt();
            params[chosen.params.clone()]
                .iter_mut()
                .for_each(|x| *x += spread * stream.sample::<f64, _>(StandardNormal));
        }
        params
    }

    fn average(&self, term: &dyn Fn(usize) -> f64) -> f64 {
        let sums = (0..self.values.len()).map(|i| (self.weight(i), term(i)));
        let (size, total) = sums.fold((0.0, 0.0), |(size, total), (w, x)| (size + w, total + w * x));
        total / size
    }

    /// Least squares of `target` on an argument's columns, which are orthogonal.
    fn project(&self, argument: usize, target: &dyn Fn(usize) -> f64, params: &mut [f64]) {
        let argument = &self.arguments.list[argument];
        let mut sums = vec![[0.0; 2]; argument.params.len()];
        for rows in parallel::blocks(0..self.values.len(), CHUNK) {
            let net = Vec::from_iter(rows.clone().map(|i| target(i) - argument.offset.map_or(0.0, |x| x[i])));
            for (j, sum) in sums.iter_mut().enumerate() {
                let column = argument.column(j, &rows);
                *sum = [sum[0] + dot(column, &net), sum[1] + dot(column, column)];
            }
        }
        params[argument.params.clone()]
            .iter_mut()
            .zip(sums)
            .for_each(|(x, [cross, square])| *x = cross / square);
    }

    /// Where a link limits the predictor, the start is the overall mean, which is within the limits.
    fn start_mean(&self, params: &mut [f64]) {
        let response = &self.arguments.model.response;
        let trials = |i: usize| self.arguments.trials.map_or(1.0, |trials| trials[i]);
        let counts =
            |i: usize| f64::from(response.zeros == Zeros::Plain || self.values[i] > response.floor());
        let total = self.average(&|i| counts(i) * self.values[i]) / self.average(&|i| counts(i) * trials(i));
        let overall = response.link().predictor(total);
        let is_free =
            response.link() == response.family.natural_link() && self.arguments.model.power.is_none();
        let rough = |i: usize| match is_free && counts(i) > 0.0 {
            true => response.rough_predictor(self.values[i], trials(i)),
            false => overall,
        };
        let is_skewed = response.family == Distribution::Gamma;
        self.project(
            0,
            &|i| if is_skewed && is_free { 0.5 * (rough(i) + overall) } else { rough(i) },
            params,
        );
    }

    /// From the residuals of a normal family, and a moderate value otherwise.
    fn rough_dispersion(&self, params: &[f64]) -> f64 {
        let response = &self.arguments.model.response;
        let residual = |value: f64, predictor: f64| match response.family {
            Distribution::Gaussian => value - response.link().mean(predictor),
            _ if value > 0.0 => value.ln() - predictor,
            _ => 0.0,
        };
        if !matches!(response.family, Distribution::Gaussian | Distribution::Lognormal) {
            return if response.family == Distribution::Beta { -1.5 } else { -0.3 };
        }
        let mut squares = Vec::with_capacity(self.values.len());
        for rows in parallel::blocks(0..self.values.len(), CHUNK) {
            let predictors = self.arguments.predictors(params, &rows);
            squares.extend(
                self.values[rows].iter().zip(predictors.col(0)).map(|(&y, &x)| residual(y, x).powi(2)),
            );
        }
        0.5 * self.average(&|i| squares[i]).max(1e-200).ln()
    }
}
