//! Models with exploratory factors (Asparouhov and Muthén, 2009).
//!
//! The model has every loading and correlation free. It is fitted with enough of them held at 0, and
//! then rotated. The rotation's conditions join the constraints, so that every kind of standard
//! error and test applies to the rotated parameters as it stands.

pub mod direct;
mod extraction;
mod set;

use serde::Deserialize;

pub use self::extraction::Extraction;
use self::extraction::Factors;
use self::set::Set;
use super::starts::starts;
use super::{Groups, Information, Model, Moments, Solution, Term};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::estimate::{Minimum, Objective, Settings, minimize};
use crate::inference::Tangent;
use crate::numeric::Matrix;

const ATTEMPTS: usize = 6;

#[derive(Debug, Clone, Deserialize)]
pub struct Exploratory {
    sets: Vec<Set>,
    /// Given if the model is one set and nothing else, and this extraction gives its estimates.
    pub extraction: Option<Extraction>,
}

impl Exploratory {
    /// The rotated solution, from starts that are made from one sample per block.
    pub fn solve<T: Term>(
        &self,
        objective: &Groups<T>,
        model: &Model,
        samples: &[Moments],
        check: Information,
        settings: Settings,
        control: &Control,
    ) -> Result<Solution<T>> {
        let (mut best, mut failure) = (None::<Minimum>, None);
        for attempt in 0..settings.n_starts.unwrap_or(ATTEMPTS) {
            let run = |(start, clear): (Vec<f64>, bool)| {
                Ok((self.descend(objective, model, start, settings, control)?, clear))
            };
            match self.start(model, samples, attempt, control).and_then(run) {
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(error) => failure = Some(error),
                Ok((found, clear)) => {
                    let margin = if found.converged { -1e-7 } else { 1e-6 };
                    let better = best.take().filter(|best| best.value - margin <= found.value);
                    let done = best.insert(better.unwrap_or(found)).converged && (clear || attempt > 0);
                    if settings.n_starts.is_none() && (done || settings.max_iter < 100) {
                        break;
                    }
                }
            }
        }
        let mut minimum = best.ok_or_else(|| failure.expect("an attempt without a solution has failed"))?;
        for set in &self.sets {
            set.rotate(model, &mut minimum.params, None, control)?;
        }
        let mut normals = Vec::new();
        for set in &self.sets {
            normals.extend(set.normals(model, &minimum.params)?);
        }
        let (gradient, states) = objective.at(&minimum.params)?;
        minimum.gradient = gradient;
        let information = objective.information(check, &states);
        let (tangent, inverse) = Tangent::with_normals(&information, &model.constraints, &minimum, &normals)?;
        Ok(Solution { minimum, states, tangent, inverse })
    }

    /// The solution for a bootstrap draw, whose factors correspond to those of `estimates`.
    pub fn follow<T: Term>(
        &self,
        objective: &Groups<T>,
        model: &Model,
        estimates: &[f64],
        settings: Settings,
        control: &Control,
    ) -> Result<Minimum> {
        let mut minimum = self.descend(objective, model, estimates.to_vec(), settings, control)?;
        for set in &self.sets {
            set.rotate(model, &mut minimum.params, Some(estimates), control)?;
        }
        Ok(minimum)
    }

    /// Minimizes in echelon form, and turns the result back to the orientation of `start`.
    fn descend<T: Term>(
        &self,
        objective: &Groups<T>,
        model: &Model,
        mut start: Vec<f64>,
        settings: Settings,
        control: &Control,
    ) -> Result<Minimum> {
        let (mut constraints, mut turns) = (model.constraints.clone(), Vec::new());
        for set in &self.sets {
            let (turn, zeros) = set.to_echelon(model, &mut start)?;
            constraints.lower.extend(zeros.iter().map(|&param| (param, 0.0)));
            constraints.upper.extend(zeros.iter().map(|&param| (param, 0.0)));
            turns.push(turn.inverse().expect("the turn has been inverted once"));
        }
        let mut minimum =
            minimize(objective, &constraints, &start, settings, &mut objective.workspace(), control)?;
        for (set, turn) in self.sets.iter().zip(turns) {
            set.transform(&turn, &mut minimum.params)?;
        }
        Ok(minimum)
    }

    /// The usual starts, with each set extracted from its own items, by ML and minimum residual in
    /// turn. Also says whether those extractions were clear.
    fn start(
        &self,
        model: &Model,
        samples: &[Moments],
        attempt: usize,
        control: &Control,
    ) -> Result<(Vec<f64>, bool)> {
        let (mut params, mut clear) = (starts(model, samples, attempt), true);
        let extraction =
            [Extraction::Likelihood, Extraction::MinimumResidual, Extraction::Components][attempt % 3];
        for set in &self.sets {
            let mut factors = set.extract(extraction, &samples[set.block], Settings::default(), control)?;
            factors.minimum.params.iter_mut().for_each(|share| *share = share.max(0.005));
            set.place(&factors, model, &samples[set.block], &mut params);
            clear &= factors.clear;
        }
        Ok((params, clear))
    }
}

impl Set {
    fn extract(
        &self,
        extraction: Extraction,
        sample: &Moments,
        settings: Settings,
        control: &Control,
    ) -> Result<Factors> {
        let cov = sample.cov.select(&self.items, &self.items);
        extraction.run(
            &cov.clone().rescaled(&cov.unit_scales()),
            self.size(),
            sample.count,
            settings,
            control,
        )
    }

    /// Writes these factors into `params`, in the units of `sample` and unrelated to all else.
    fn place(&self, factors: &Factors, model: &Model, sample: &Moments, params: &mut [f64]) {
        self.outgoing.iter().chain(&self.incoming).flatten().for_each(|&param| params[param] = 0.0);
        (0..self.covariances.len())
            .for_each(|which| self.set_covariance(which, &Matrix::identity(self.size()), params));
        for (i, (list, &item)) in self.outgoing.iter().zip(&self.items).enumerate() {
            for (r, &param) in list.iter().enumerate() {
                params[param] = factors.loadings[(i, r)] * sample.cov[(item, item)].sqrt();
            }
        }
        for cell in model.blocks[self.block].cells.iter().filter(|cell| cell.is_variance()) {
            if let (Some(param), Some(i)) = (cell.free, self.items.iter().position(|&item| item == cell.row))
            {
                params[param] = factors.minimum.params[i] * sample.cov[(cell.row, cell.row)];
            }
        }
    }
}

#[cfg(test)]
mod tests;
