//! The marginal likelihood by bridge sampling (Meng and Wong, 1996), with Frühwirth-Schnatter's (2004) error.
//!
//! A normal proposal is fitted to the first half of each chain and bridged to the second. The draws lie
//! in one of several equivalent modes, so the integral is taken over that mode.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::Posterior;
use super::align::Alignment;
use super::diagnostics::{effective_size, mean_and_variance};
use crate::error::{Feasible, Result};
use crate::numeric::distributions::LN_2PI;
use crate::numeric::{Cholesky, Matrix, add_scaled, dot, random};
use crate::parallel;

/// The number of prior draws that measure how much of a cut prior is left.
const PRIOR_DRAWS: usize = 10_000;

/// The log of the integral over the mode, and its standard error. `draws` are aligned parameters, chain after chain.
pub fn log_marginal(
    posterior: &Posterior,
    alignment: &Alignment,
    draws: &[Vec<f64>],
    n_chains: usize,
    seed: u64,
) -> Result<[f64; 2]> {
    let (prior, length) = (&posterior.prior, draws.len() / n_chains);
    let half = |second: usize| {
        let chosen = draws.chunks(length).flat_map(|chain| &chain[second * (length / 2)..][..length / 2]);
        chosen.map(|params| prior.coordinates(&posterior.values(params))).collect::<Feasible<Vec<_>>>()
    };
    let (fitted, bridged) = (half(0)?, half(1)?);
    let (size, count) = (fitted[0].len(), fitted.len());
    let mean = Vec::from_iter((0..size).map(|j| fitted.iter().map(|at| at[j]).sum::<f64>() / count as f64));
    let covariance =
        Matrix::from_fn(count, size, |i, j| fitted[i][j] - mean[j]).gram().scaled(1.0 / (count - 1) as f64);
    let Ok(factor) = Cholesky::new(covariance) else { return Ok([f64::NAN; 2]) };
    let (root, constant) = (factor.lower(), 0.5 * (factor.log_det() + size as f64 * LN_2PI));
    let ratio = |at: &[f64]| {
        let z = factor.whiten(&Vec::from_iter(at.iter().zip(&mean).map(|(at, mean)| at - mean)));
        posterior
            .control
            .check()
            .map(|()| posterior.heights(at).iter().sum::<f64>() + 0.5 * dot(&z, &z) + constant)
    };
    let own = parallel::map(count, |draw| ratio(&bridged[draw])).into_iter().collect::<Result<Vec<_>>>()?;
    let proposed = parallel::map(count, |draw| {
        let mut stream = random::stream(seed, n_chains + draw);
        let mut at = root.apply(&Vec::from_iter((0..size).map(|_| stream.sample(StandardNormal))));
        add_scaled(&mut at, 1.0, &mean);
        let is_inside = prior.folded().all(|k| at[k] > 0.0)
            && posterior.params(&prior.values(&at)).is_ok_and(|params| alignment.holds(&params));
        if is_inside { ratio(&at) } else { Ok(f64::NEG_INFINITY) }
    });
    let (log, variance) = bridge(&own, &proposed.into_iter().collect::<Result<Vec<_>>>()?, length / 2);
    let attempts = if prior.is_cut() { PRIOR_DRAWS } else { 1 };
    let allowed = parallel::map(attempts, |draw| {
        posterior.control.check().is_ok() && {
            let values = prior.attempt(&mut random::stream(seed, n_chains + count + draw));
            let is_defined =
                || prior.coordinates(&values).is_ok_and(|at| posterior.heights(&at)[0].is_finite());
            prior.allows(&values) && (!prior.is_limited || is_defined())
        }
    });
    let left = allowed.iter().filter(|&&is_allowed| is_allowed).count() as f64 / attempts as f64;
    Ok([log - left.ln(), (variance + (1.0 - left) / (left * attempts as f64)).sqrt()])
}

/// The log normalizing constant and its variance, from the log ratios of the posterior to the proposal
/// at equally many draws of each.
fn bridge(own: &[f64], proposed: &[f64], length: usize) -> (f64, f64) {
    let logistic = |x: f64| 1.0 / (1.0 + (-x).exp());
    let terms = |log: f64| {
        let above = Vec::from_iter(proposed.iter().map(|ratio| logistic(ratio - log)));
        (above, Vec::from_iter(own.iter().map(|ratio| logistic(log - ratio))))
    };
    let mut log = mean_and_variance(own).0;
    for _ in 0..1000 {
        let (above, below) = terms(log);
        let step = (above.iter().sum::<f64>() / below.iter().sum::<f64>()).ln();
        log += step;
        if step.is_nan() || step.abs() < 1e-10 {
            break;
        }
    }
    let (above, below) = terms(log);
    let relative = |terms: &[f64]| mean_and_variance(terms).1 / mean_and_variance(terms).0.powi(2);
    (log, relative(&above) / above.len() as f64 + relative(&below) / effective_size(&below, length))
}
