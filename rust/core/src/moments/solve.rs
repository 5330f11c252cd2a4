//! Minimizing a fit function, with further starts when the first does not end well.

use super::starts::starts;
use super::{Groups, Information, Kind, Model, Moments, States, Term};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::estimate::{Minimum, Objective, Settings, minimize};
use crate::inference::Tangent;
use crate::numeric::Matrix;

const ATTEMPTS: usize = 12;
/// With an RMSEA above this, a factor may have settled on the wrong cluster of its indicators.
const POOR_FIT: f64 = 0.1;

pub struct Solution<T: Term> {
    pub minimum: Minimum,
    pub states: States<T>,
    pub tangent: Tangent,
    /// The inverse of the information that was checked for identification.
    pub inverse: Matrix,
}

impl<T: Term> Solution<T> {
    /// Minimizes from `start`. `check` is the information whose rank decides identification.
    pub fn from(
        objective: &Groups<T>,
        model: &Model,
        start: &[f64],
        check: Information,
        settings: Settings,
        control: &Control,
    ) -> Result<Self> {
        let mut states = objective.workspace();
        let minimum = minimize(objective, &model.constraints, start, settings, &mut states, control)?;
        let (tangent, inverse) =
            Tangent::new(&objective.information(check, &states), &model.constraints, &minimum)?;
        Ok(Self { minimum, states, tangent, inverse })
    }

    /// Minimizes from our own starts, which are made from one sample per block.
    ///
    /// A marker with the wrong sign sends a factor's variance to 0 or below it, or a loading to
    /// infinity. So unless a run ends converged, identified and without negative variances, others
    /// follow until two agree, and the lowest wins. A factor model that fits poorly tries them all.
    pub fn find(
        objective: &Groups<T>,
        model: &Model,
        samples: &[Moments],
        check: Information,
        settings: Settings,
        control: &Control,
    ) -> Result<Self> {
        if let Some(exploratory) = &model.exploratory {
            return exploratory.solve(objective, model, samples, check, settings, control);
        }
        let (mut best, mut failure) = (None::<Self>, None);
        let df = model
            .blocks
            .iter()
            .map(|block| block.n_moments())
            .sum::<usize>()
            .saturating_sub(model.n_free)
            .max(1) as f64;
        let count = samples.iter().map(|sample| sample.count).sum::<f64>() / samples.len() as f64;
        let has_loadings = model.cells().any(|cell| cell.kind == Kind::Loading && cell.free.is_some());
        let is_poor = |value: f64| has_loadings && 2.0 * value > 3.0 + df * (1.0 + count * POOR_FIT.powi(2));
        let mut has_sound = false;
        for attempt in 0..settings.n_starts.unwrap_or(ATTEMPTS) {
            // Once there is a proper solution, only a lower proper one is of interest, and those are near.
            let max_iter = if has_sound { settings.max_iter.min(100) } else { settings.max_iter };
            let found = match Self::from(
                objective,
                model,
                &starts(model, samples, attempt),
                check,
                Settings { max_iter, ..settings },
                control,
            ) {
                Ok(found) => found,
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(error) => {
                    failure.get_or_insert(error);
                    continue;
                }
            };
            let Minimum { params, value, converged, iterations, .. } = &found.minimum;
            let negative = model
                .cells()
                .any(|cell| cell.is_variance() && cell.free.is_some_and(|param| params[param] < 0.0));
            let gain = best.as_ref().map_or(f64::INFINITY, |best| best.minimum.value - value);
            let sound = *converged && !negative && found.tangent.deficiency() == 0;
            if has_sound && !sound {
                continue;
            }
            // A short limit on iterations is the user's wish, not a failure to get round.
            let cut_short = !converged && *iterations >= settings.max_iter && settings.max_iter < 100;
            let settled = (sound && gain > -1e-6) || (*converged && attempt > 2 && gain.abs() < 1e-6);
            let done = settings.n_starts.is_none() && (cut_short || (settled && !is_poor(*value)));
            if gain > 1e-6
                || (*converged && gain > -1e-6 && best.as_ref().is_some_and(|best| !best.minimum.converged))
            {
                (best, has_sound) = (Some(found), sound);
            }
            if done {
                break;
            }
        }
        best.ok_or_else(|| failure.expect("an attempt without a solution has failed"))
    }

    /// Minimizes a model without paths, from the sample moments unless those make it indefinite.
    pub fn unstructured(
        objective: &Groups<T>,
        model: &Model,
        samples: &[Moments],
        check: Information,
        control: &Control,
    ) -> Result<Self> {
        Self::from(objective, model, &model.read_off(samples), check, Settings::default(), control)
            .or_else(|_| Self::find(objective, model, samples, check, Settings::default(), control))
    }

    /// Degrees of freedom, when the data have `n_moments` distinct moments.
    pub fn df(&self, n_moments: usize) -> i64 {
        (n_moments + self.tangent.n_equalities) as i64 - self.minimum.params.len() as i64
    }

    /// The inverse of another kind of information; `None` if it is not positive definite.
    pub fn invert(&self, objective: &Groups<T>, kind: Information) -> Option<Matrix> {
        self.tangent.invert(&objective.information(kind, &self.states)).ok()
    }
}
