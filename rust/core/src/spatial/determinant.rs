//! `f(ρ) = ln|I − ρW|` and its derivatives, from a few sparse factors.
//!
//! In `u = ln((ρ − lower)/(1 − ρ))` each eigenvalue adds a function as smooth as `ln(1 + eᵘ)`, however
//! close `ρ` is to an end. So `f` is computed exactly at even steps of `u`, when first needed, and a
//! polynomial through the six nearest is within about 1e-12 for each area (1e-10 if `W` has complex
//! eigenvalues). A fit needs six to twelve factors, and a sampler reuses them.

use std::sync::OnceLock;

use rand::RngExt;

use super::map::Map;
use super::stretched::Stretch;
use crate::error::{Feasible, Infeasible};
use crate::numeric::{dot, random};
use crate::parallel;

const STEP: f64 = 1.0 / 32.0;
/// The nodes cover `|u| ≤ REACH`.
const REACH: f64 = 20.0;
const STENCIL: usize = 6;
/// The terms of the rough series.
const POWERS: usize = 40;

pub struct Nodes(Vec<OnceLock<Feasible<f64>>>);

impl Default for Nodes {
    fn default() -> Self {
        Self(vec![OnceLock::new(); (2.0 * REACH / STEP) as usize + STENCIL])
    }
}

impl Map<'_> {
    /// `f`, `f′` and `f″`.
    pub fn log_det(&self, rho: f64) -> Feasible<[f64; 3]> {
        let stretch = Stretch(self.lower);
        let steps = (stretch.free(rho) + REACH) / STEP;
        if !(2.0..2.0 * REACH / STEP).contains(&steps) {
            return Err(Infeasible::NotPositiveDefinite);
        }
        let first = steps as usize - 2;
        let node =
            |k: usize| *self.nodes.0[k].get_or_init(|| self.exact(stretch.rho(k as f64 * STEP - REACH)));
        let missing = Vec::from_iter((first..first + STENCIL).filter(|&k| self.nodes.0[k].get().is_none()));
        parallel::map(missing.len(), |k| node(missing[k]).is_ok());
        let mut values = [0.0; STENCIL];
        for (k, value) in values.iter_mut().enumerate() {
            *value = node(first + k)?;
        }
        let ([value, slope, bend], [pace, turn]) =
            (interpolate(values, steps - first as f64), stretch.slopes(rho));
        let slope = slope / (STEP * pace);
        Ok([value, slope, (bend / (STEP * STEP) - slope * turn) / (pace * pace)])
    }

    pub(super) fn exact(&self, rho: f64) -> Feasible<f64> {
        Ok(self.factor(rho, &[])?.log_det() * if self.weights.roots.is_some() { 1.0 } else { 0.5 })
    }

    /// A rough `f` that needs no factor, for starting values (Barry and Pace, 1999).
    ///
    /// With `B = (W − cI)/(1 − c)`, whose eigenvalues are within ±1, `f = n ln(1 − ρc) − Σₖ tᵏ tr(Bᵏ)/k`
    /// at `t = ρ(1 − c)/(1 − ρc)`. The first two traces are exact, and random signs estimate the rest.
    pub fn rough_log_det(&self) -> impl Fn(f64) -> f64 + use<> {
        let (weights, size, centre) = (&self.weights, self.size(), 0.5 + 0.5 / self.lower);
        let (n_probes, mut traces, mut stream) =
            ((4000 / size).clamp(1, 32), [0.0; POWERS], random::stream(0, 0));
        for _ in 0..n_probes {
            let signs = Vec::from_iter((0..size).map(|_| if stream.random() { 1.0 } else { -1.0 }));
            let mut power = signs.clone();
            for trace in &mut traces {
                let (image, stretch) = (weights.apply(&power), (1.0 - centre).recip());
                power
                    .iter_mut()
                    .zip(image)
                    .for_each(|(value, image)| *value = (image - centre * *value) * stretch);
                *trace += dot(&signs, &power) / n_probes as f64;
            }
        }
        let returns = |i: usize| weights.row(i).map(|(j, weight)| weight * weights.entry(j, i)).sum::<f64>();
        let (first, second): (f64, f64) =
            ((0..size).map(|i| weights.entry(i, i)).sum(), (0..size).map(returns).sum());
        let size = size as f64;
        traces[0] = (first - centre * size) / (1.0 - centre);
        traces[1] = (second - 2.0 * centre * first + centre * centre * size) / (1.0 - centre).powi(2);
        move |rho| {
            let ratio = rho * (1.0 - centre) / (1.0 - rho * centre);
            let series = (0..POWERS).rev().fold(0.0, |sum, k| ratio * (sum + traces[k] / (k + 1) as f64));
            size * (1.0 - rho * centre).ln() - series
        }
    }
}

/// The polynomial with these values at 0, 1, …, and its two derivatives, in Newton's form.
fn interpolate(mut values: [f64; STENCIL], at: f64) -> [f64; 3] {
    for order in 1..STENCIL {
        (order..STENCIL).rev().for_each(|k| values[k] = (values[k] - values[k - 1]) / order as f64);
    }
    (0..STENCIL).rev().fold([0.0; 3], |[value, slope, bend], k| {
        let gap = at - k as f64;
        [values[k] + gap * value, value + gap * slope, 2.0 * slope + gap * bend]
    })
}
