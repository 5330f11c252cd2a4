//! The state at one wave, as the class of a three-step analysis.
//!
//! Units are assigned by that wave's answers alone. The other waves' answers tell of other states, to
//! which a covariate or an outcome may well be related, so the corrections would not hold with them.
//! They do serve to estimate the errors of the assignment, through the smoothed probabilities.

use std::ops::Range;

use super::Chain;
use super::paths::{BLANK, Paths, View};
use super::recursion::Wanted;
use crate::error::Feasible;
use crate::inference::Scores;
use crate::inference::vuong::Maximum;
use crate::marginal::{Chart, Component, Data};
use crate::numeric::Matrix;
use crate::stepwise::FirstStep;

pub(in crate::marginal) struct Wave<'a> {
    paths: Paths<'a>,
    step: usize,
}

impl<'a> Wave<'a> {
    /// `None` unless the model names a wave.
    pub fn of(model: &'a Chain, data: Data<'a>) -> Option<Self> {
        let paths = || Paths::new(model, data, Vec::from_iter(0..data.n_units()), None, View::default());
        model.wave.map(|step| Self { paths: paths(), step })
    }

    /// Units × states. A unit without answers at this wave has a row of zeros, and so counts nowhere.
    pub fn posterior(&self, params: &[f64]) -> Feasible<Matrix> {
        let (paths, size) = (&self.paths, self.paths.model.n_states);
        let smoothed = paths.run(params, Wanted::Smoothed)?.smoothed;
        Ok(Matrix::from_fn(paths.units.len(), size, |unit, state| {
            let place = paths.steps(unit).nth(self.step).filter(|&place| paths.answers[place] != BLANK);
            place.map_or(0.0, |place| smoothed[place * size + state])
        }))
    }

    /// `ln f(yₜ | cₜ) = ln P(yₜ, cₜ) − ln P(cₜ)`.
    pub fn log_densities(&self, params: &[f64]) -> Feasible<Matrix> {
        let (all, size) = (0..self.paths.units.len(), self.paths.model.n_states);
        let logs = |seen: Range<usize>| {
            let of = |state| self.paths.viewed(all.clone(), self.view(state, Some(seen.clone())));
            let columns = (0..size).map(|state| Ok(of(state).run(params, Wanted::Logliks)?.logliks));
            Ok(Matrix::from_columns(all.len(), &columns.collect::<Feasible<Vec<_>>>()?))
        };
        Ok(logs(self.step..self.step + 1)?.plus(-1.0, &logs(0..0)?))
    }

    fn view(&self, state: usize, seen: Option<Range<usize>>) -> View {
        View { is_separate: false, seen, through: Some((self.step, state)) }
    }

    /// `whole` is the chain at its maximum `params`.
    pub fn first_step(&'a self, whole: &'a dyn FirstStep, params: &'a [f64]) -> impl FirstStep + 'a {
        AtWave { wave: self, whole, params, chart: Chart::around(params, &self.paths.simplices()) }
    }
}

struct AtWave<'a> {
    wave: &'a Wave<'a>,
    whole: &'a dyn FirstStep,
    params: &'a [f64],
    chart: Chart,
}

impl Scores for AtWave<'_> {
    fn n_units(&self) -> usize {
        self.whole.n_units()
    }

    fn scores(&self, units: Range<usize>) -> Matrix {
        self.whole.scores(units)
    }
}

impl Maximum for AtWave<'_> {
    fn inverse(&self) -> &Matrix {
        self.whole.inverse()
    }
}

impl FirstStep for AtWave<'_> {
    fn posterior(&self) -> Matrix {
        self.wave.posterior(self.params).expect("the point has been evaluated")
    }

    fn log_densities(&self) -> Matrix {
        self.wave.log_densities(self.params).expect("the point has been evaluated")
    }

    fn class_scores(&self, class: usize, units: Range<usize>, with_prior: bool) -> Matrix {
        let (Wave { paths, step }, ones) = (self.wave, vec![1.0; units.len()]);
        let scores = |seen| paths.unit_scores(self.params, units.clone(), &ones, self.wave.view(class, seen));
        let scores = if with_prior {
            scores(None)
        } else {
            scores(Some(*step..step + 1)).plus(-1.0, &scores(Some(0..0)))
        };
        self.chart.reduce_columns(&Matrix::default(), &scores)
    }
}
