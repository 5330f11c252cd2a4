//! Starting values: least squares on a rough predictor for each row.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::CHUNK;
use super::fitting::Bound;
use crate::family::response::{Distribution, Link, Zeros};
use crate::likelihood::Likelihood;
use crate::numeric::dot;
use crate::numeric::random::Stream;
use crate::parallel;

impl Bound<'_> {
    /// Where the model limits the predictor, the start moves towards the overall mean until it is allowed.
    pub fn starting_values(&self, index: usize, stream: &mut Stream) -> Vec<f64> {
        let model = self.arguments.model;
        let link = model.response.link();
        let is_free =
            link == model.response.family.natural_link() || matches!(link, Link::Probit | Link::Cloglog);
        if is_free && model.power.is_none() {
            return self.guess(1.0, index, stream);
        }
        let mut gradient = vec![0.0; self.arguments.n_params()];
        let guesses = [1.0, 0.6, 0.3, 0.1].map(|pull| self.guess(pull, index, stream));
        let heights = guesses.into_iter().filter_map(|x| Some((self.evaluate(&x, &mut gradient).ok()?, x)));
        heights
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map_or_else(|| self.guess(0.001, index, stream), |best| best.1)
    }

    fn guess(&self, pull: f64, index: usize, stream: &mut Stream) -> Vec<f64> {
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
            _ => self.start_mean(pull, &mut params),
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

    /// Each row's rough predictor, with the share `pull` of the way from that of the overall mean.
    fn start_mean(&self, pull: f64, params: &mut [f64]) {
        let response = &self.arguments.model.response;
        let trials = |i: usize| self.arguments.trials.map_or(1.0, |trials| trials[i]);
        let counts =
            |i: usize| f64::from(response.zeros == Zeros::Plain || self.values[i] > response.floor());
        let mean = self.average(&|i| counts(i) * self.values[i]) / self.average(&|i| counts(i) * trials(i));
        let overall = response.link().predictor(mean);
        let is_raised =
            !response.family.is_discrete() && matches!(response.link(), Link::Log | Link::Inverse);
        let least =
            if is_raised && response.family != Distribution::Lognormal { 0.2 * mean } else { f64::MIN };
        let rough = |i: usize| match counts(i) > 0.0 {
            true => {
                overall + pull * (response.rough_predictor(self.values[i].max(least), trials(i)) - overall)
            }
            false => overall,
        };
        self.project(0, &rough, params);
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
