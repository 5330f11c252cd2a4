//! Chains of the No-U-Turn sampler, in coordinates that the curvature at the mode makes round.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use nuts_rs::{Chain, CpuLogpFunc, CpuMath, CpuMathError, DiagNutsSettings, HasDims, LogpError, Settings};
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::Deserialize;

use super::Posterior;
use crate::error::{Error, Infeasible, Result};
use crate::numeric::{Cholesky, Matrix, add_scaled, random};
use crate::parallel;

/// Chains start this many standard deviations from the mode, so that R-hat can show a failure to mix.
const SPREAD: f64 = 1.5;

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Sampling {
    pub chains: usize,
    pub draws: usize,
    pub warmup: usize,
    pub target_accept: f64,
}

pub struct Draw {
    pub coordinates: Vec<f64>,
    /// The log-likelihood and the log prior.
    pub heights: [f64; 2],
    pub diverged: bool,
    pub n_steps: usize,
}

/// The coordinates are `mode + Wᵀz`, where `WᵀW` is the inverse of the curvature.
#[derive(Clone, Copy)]
struct Round<'a> {
    posterior: &'a Posterior<'a>,
    mode: &'a [f64],
    whitener: &'a Matrix,
    /// The heights at each point of the current trajectory, by its first entry.
    visited: &'a RefCell<Vec<(f64, [f64; 2])>>,
}

impl Round<'_> {
    fn coordinates(&self, position: &[f64]) -> Vec<f64> {
        let mut coordinates = self.whitener.t_apply(position);
        add_scaled(&mut coordinates, 1.0, self.mode);
        coordinates
    }

    fn chain(
        self,
        sampling: Sampling,
        seed: u64,
        index: usize,
        has_diverged: Option<&AtomicBool>,
    ) -> Result<Vec<Draw>> {
        let failed = |cause: String| Error::Model(format!("the sampler stopped: {cause}."));
        let (mut stream, mut settings) = (random::stream(seed, index), DiagNutsSettings::default());
        (settings.num_tune, settings.num_draws) = (sampling.warmup as u64, sampling.draws as u64);
        settings.adapt_options.step_size_settings.target_accept = sampling.target_accept;
        let chain = settings.new_chain(index as u64, CpuMath::new(self), &mut stream);
        let mut chain = chain.map_err(|cause| failed(cause.to_string()))?;
        let top: f64 = self.posterior.heights(self.mode).iter().sum();
        let mut starts = (0..60).map(|attempt| {
            let spread = SPREAD * 0.8_f64.powi(attempt);
            Vec::from_iter(self.mode.iter().map(|_| spread * stream.sample::<f64, _>(StandardNormal)))
        });
        let fall = |start: &[f64]| top - self.posterior.heights(&self.coordinates(start)).iter().sum::<f64>();
        let start = starts.find(|start| fall(start) < 20.0 + 3.0 * start.len() as f64);
        chain
            .set_position(&start.ok_or(Infeasible::NotFinite)?)
            .map_err(|cause| failed(cause.to_string()))?;
        let mut draws = Vec::with_capacity(sampling.draws);
        for iteration in 0..sampling.warmup + sampling.draws {
            self.posterior.control.check()?;
            self.visited.borrow_mut().clear();
            let (position, progress) = chain.draw().map_err(|cause| failed(cause.to_string()))?;
            if iteration >= sampling.warmup {
                let (diverged, n_steps) = (progress.diverging, progress.num_steps as usize);
                let known = self.visited.borrow().iter().find(|point| point.0 == position[0]).copied();
                let coordinates = self.coordinates(&position);
                let heights = known.map_or_else(|| self.posterior.heights(&coordinates), |point| point.1);
                draws.push(Draw { coordinates, heights, diverged, n_steps });
            }
            let diverged = draws.last().is_some_and(|draw| draw.diverged);
            if has_diverged.is_some_and(|flag| flag.fetch_or(diverged, Ordering::Relaxed) || diverged) {
                break;
            }
            self.posterior.control.advance();
        }
        Ok(draws)
    }
}

/// The draws of each chain in turn. Chain `i` draws from stream `i` of the seed. In a trial, the first
/// divergent draw ends all chains.
pub fn sample(
    posterior: &Posterior,
    mode: &[f64],
    sampling: Sampling,
    seed: u64,
    is_trial: bool,
) -> Result<Vec<Draw>> {
    let precision = posterior.precision(mode)?;
    let scales = precision.unit_scales();
    let unit = precision.rescaled(&scales).plus(1e-14, &Matrix::identity(mode.len()));
    let whitener = Cholesky::new(unit)?.whitener().dot(&Matrix::from_diagonal(&scales));
    let has_diverged = is_trial.then(AtomicBool::default);
    let chains = parallel::map(sampling.chains, |index| {
        let round = Round { posterior, mode, whitener: &whitener, visited: &RefCell::default() };
        round.chain(sampling, seed, index, has_diverged.as_ref())
    });
    Ok(chains.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

impl LogpError for Infeasible {
    fn is_recoverable(&self) -> bool {
        true
    }
}

impl HasDims for Round<'_> {
    fn dim_sizes(&self) -> HashMap<String, u64> {
        HashMap::from([("unconstrained_parameter".into(), self.mode.len() as u64)])
    }
}

impl CpuLogpFunc for Round<'_> {
    type LogpError = Infeasible;
    type FlowParameters = ();
    type ExpandedVector = Vec<f64>;

    fn dim(&self) -> usize {
        self.mode.len()
    }

    fn logp(&mut self, position: &[f64], gradient: &mut [f64]) -> std::result::Result<f64, Infeasible> {
        // An error ends the trajectory, and the chain then sees the interruption.
        self.posterior.control.check().map_err(|_| Infeasible::NotFinite)?;
        let [loglik, log_prior] = self.posterior.terms(&self.coordinates(position), gradient)?;
        gradient.copy_from_slice(&self.whitener.apply(gradient));
        self.visited.borrow_mut().push((position[0], [loglik, log_prior]));
        Ok(loglik + log_prior)
    }

    fn expand_vector<R>(&mut self, _: &mut R, position: &[f64]) -> std::result::Result<Vec<f64>, CpuMathError>
    where
        R: rand::Rng + ?Sized,
    {
        Ok(position.to_vec())
    }
}
