//! What is asked of a fitted chain: the sizes of its states, and the states of each series.

use serde::Deserialize;

use super::paths::{Paths, View};
use super::recursion::Wanted;
use crate::control::Control;
use crate::error::{Error, Feasible, Result};
use crate::inference::Design;
use crate::marginal::{Component, Data, Kind, Spec, ZERO};
use crate::numeric::{Matrix, add_scaled, dot, random};
use crate::parallel;

/// The step of the delta method's differences, in standard errors.
const STEP: f64 = 1e-4;

/// Each answer about states has a row for each row of long data, or for each wave of each row of wide.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    /// The log-likelihood of each column of the parameters.
    Loglik,
    /// The sizes of the states at each column of the parameters, or NaN for a column of NaN.
    Sizes,
    /// Their derivatives in the parameters, along the constraints.
    SizeSlopes,
    /// The probability of each state, given the whole series.
    Smoothed,
    /// Their standard errors. The parameters come with their covariance as further columns.
    SmoothedErrors,
    /// The states of the most probable path, from 0.
    Viterbi,
    /// Those of a path drawn given the answers. A second column begins with the seed.
    Drawn,
}

pub struct Questions<'a> {
    pub spec: &'a Spec,
    pub data: Data<'a>,
    pub design: Design<'a>,
    pub control: &'a Control,
}

impl Questions<'_> {
    pub fn answer(&self, question: Question, columns: &Matrix) -> Result<Matrix> {
        let Kind::Chain(model) = &self.spec.model else {
            return Err(Error::Model("this is no chain.".into()));
        };
        let weights = self.design.weights().unwrap_or_else(|| vec![1.0; self.data.n_units()]);
        let mut paths = Paths::new(model, self.data, Vec::from_iter(0..weights.len()), None, View::default());
        paths.weights = Some(weights.clone());
        let (params, n_sizes) = (columns.col(0), (model.n_waves.unwrap_or(0) + 1) * model.n_states);
        match question {
            Question::Loglik => self.each(columns.cols(), 1, &|j| {
                Ok(vec![dot(&paths.run(columns.col(j), Wanted::Logliks)?.logliks, &weights)])
            }),
            Question::Sizes => self.each(columns.cols(), n_sizes, &|j| match columns.col(j) {
                params if params[0].is_nan() => Ok(vec![f64::NAN; n_sizes]),
                params => paths.sizes(params),
            }),
            Question::SizeSlopes => {
                let (chart, n_moving) = (
                    crate::marginal::Chart::around(params, &paths.simplices()),
                    paths.split_parts().1[0].params.start,
                );
                self.each(params.len(), n_sizes, &|param| {
                    let Some(axis) = chart.axes.iter().find(|axis| axis.0 == param && param < n_moving)
                    else {
                        return Ok(vec![0.0; n_sizes]);
                    };
                    let mut direction = vec![0.0; params.len()];
                    direction[param] = 0.1;
                    axis.1.into_iter().for_each(|partner| direction[partner] = -0.1);
                    let slopes = paths.along(params, direction, &|params| paths.sizes(params))?;
                    Ok(slopes.iter().map(|slope| 10.0 * slope).collect())
                })
            }
            Question::Smoothed => Ok(paths.by_occasion(&paths.run(params, Wanted::Smoothed)?.smoothed)),
            Question::SmoothedErrors => {
                let all = Vec::from_iter(0..=params.len());
                let errors =
                    paths.errors(params, &columns.select(&all[..params.len()], &all[1..]), self.control)?;
                Ok(paths.by_occasion(&errors))
            }
            Question::Viterbi => Ok(paths.by_occasion(&paths.viterbi(params)?)),
            Question::Drawn => {
                let mut stream = random::stream(columns[(0, 1)] as u64, 0);
                Ok(paths.by_occasion(&paths.drawn(params, &mut stream)?))
            }
        }
    }

    fn each(
        &self,
        count: usize,
        height: usize,
        column: &(dyn Fn(usize) -> Feasible<Vec<f64>> + Sync),
    ) -> Result<Matrix> {
        let columns = parallel::map(count, |j| self.control.check().and_then(|()| Ok(column(j)?)));
        Ok(Matrix::from_columns(height, &columns.into_iter().collect::<Result<Vec<_>>>()?))
    }
}

impl Paths<'_> {
    /// From equal runs of values, one for each step, to a row for each occasion.
    fn by_occasion(&self, values: &[f64]) -> Matrix {
        let (width, mut places) = (values.len() / self.moves.len(), Vec::new());
        for (&unit, first) in self.units.iter().zip(&self.bounds) {
            places.extend(self.model.occasions(self.data, unit).map(|at| first + at.step));
        }
        Matrix::from_fn(places.len(), width, |i, j| values[places[i] * width + j])
    }

    /// The derivative of `function` along `direction`, by central differences that stay within the
    /// bounds. What is held on a bound stays there.
    fn along(
        &self,
        params: &[f64],
        mut direction: Vec<f64>,
        function: &dyn Fn(&[f64]) -> Feasible<Vec<f64>>,
    ) -> Feasible<Vec<f64>> {
        let mut step = STEP;
        for (param, bound) in
            self.simplices().into_iter().flatten().map(|j| (j, ZERO)).chain(self.lower_bounds())
        {
            match params[param] - bound {
                room if room > 0.0 => step = step.min(0.5 * room / direction[param].abs()),
                _ => direction[param] = 0.0,
            }
        }
        let at =
            |step: f64| function(&Vec::from_iter(params.iter().zip(&direction).map(|(x, d)| x + step * d)));
        Ok(at(step)?.iter().zip(at(-step)?).map(|(above, below)| (above - below) / (2.0 * step)).collect())
    }

    /// The delta method, along one principal axis of the covariance at a time.
    fn errors(&self, params: &[f64], covariance: &Matrix, control: &Control) -> Result<Vec<f64>> {
        let (values, vectors) = covariance.eigen()?;
        let smoothed = |params: &[f64]| Ok(self.run(params, Wanted::Smoothed)?.smoothed);
        let mut variances = vec![0.0; self.moves.len() * self.model.n_states];
        for axis in (0..values.len()).filter(|&axis| values[axis] > 1e-14 * values[values.len() - 1]) {
            control.check()?;
            let direction = vectors.col(axis).iter().map(|entry| entry * values[axis].sqrt()).collect();
            let squares =
                Vec::from_iter(self.along(params, direction, &smoothed)?.iter().map(|slope| slope * slope));
            add_scaled(&mut variances, 1.0, &squares);
        }
        Ok(variances.into_iter().map(f64::sqrt).collect())
    }

    /// The state of each step on its series' most probable path (Viterbi, 1967), without a random intercept.
    fn viterbi(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        let (size, mut logs) = (self.model.n_states, self.table(params, self.parts.len())?.values);
        logs.as_mut_slice().iter_mut().for_each(|value| *value = value.ln());
        let best = |score: &dyn Fn(usize) -> f64| {
            (1..size).fold(0, |best, k| if score(k) > score(best) { k } else { best })
        };
        let (mut origins, mut path) = (vec![0u8; self.moves.len() * size], vec![0.0; self.moves.len()]);
        let (mut now, mut before) = (vec![0.0; size], vec![0.0; size]);
        for steps in (0..self.units.len()).map(|unit| self.steps(unit)) {
            for place in steps.clone() {
                for to in 0..size {
                    let arrival = |from: usize| before[from] + logs[self.entry(place, from, to)];
                    let from = if place == steps.start { None } else { Some(best(&arrival)) };
                    origins[place * size + to] = from.unwrap_or(0) as u8;
                    now[to] = from.map_or_else(|| logs[self.entry(place, 0, to)], arrival)
                        + logs[(self.answers[place] as usize, to)];
                }
                std::mem::swap(&mut now, &mut before);
            }
            let mut state = best(&|state| before[state]);
            for place in steps.rev() {
                (path[place], state) = (state as f64, origins[place * size + state].into());
            }
        }
        Ok(path)
    }
}
