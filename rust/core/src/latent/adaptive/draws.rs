//! Draws from each row's posterior: plausible values.
//!
//! An independence Metropolis chain proposes around the mode, a strip of points at a time. Some
//! proposals are much wider than the peak, to cover skewed tails and a second mode.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::Adaptive;
use super::integrand::{Frame, Integrand};
use crate::control::Control;
use crate::error::{Feasible, Result};
use crate::latent::{Latent, Rows, Values};
use crate::numeric::random::{self, Stream};
use crate::numeric::simd::{self, BLOCK, Lane};
use crate::numeric::{Matrix, add_scaled};

/// The share of each kind of proposal, and its spread against that of the peak.
const PROPOSALS: [(f64, f64); 4] = [(0.55, 1.05), (0.25, 1.4), (0.12, 2.5), (0.08, 6.0)];
/// Steps before the first draw, and between draws for each dimension.
const WARMUP: usize = 48;
const THINNING: usize = 16;

/// For each row, `count` draws of its latent variables, one draw after another.
pub fn draws(
    model: &Latent,
    data: &Rows,
    params: &[f64],
    (count, seed): (usize, u64),
    control: &Control,
) -> Result<Matrix> {
    let mut result = Matrix::zeros(data.len(), count * model.groups[0].latents().len());
    for (index, group) in model.groups.iter().enumerate() {
        let rows = Vec::from_iter((0..data.len()).filter(|&row| data.group(row) == index));
        let (adaptive, values) = (Adaptive::new(group, data, &rows), Values::new(group, params)?);
        let found = adaptive.map(&values, data, &Vec::from_iter(0..rows.len()), &|integrand, member| {
            let count = if control.check().is_ok() { count } else { 0 };
            chain(integrand, count, &mut random::stream(seed, adaptive.members[member].1))
        })?;
        control.check()?;
        for (&(_, row), drawn) in adaptive.members.iter().zip(found) {
            drawn.into_iter().enumerate().for_each(|(j, value)| result[(row, j)] = value);
        }
    }
    Ok(result)
}

fn chain(integrand: &mut Integrand, count: usize, stream: &mut Stream) -> Feasible<Vec<f64>> {
    let (pattern, size) = (integrand.pattern, integrand.lanes.len());
    let latents = Vec::from_iter(integrand.values.group.latents().iter().map(|latent| size + latent));
    // Given the integrated variables, the other latent ones are normal.
    let is_open = |j: usize| !pattern.own.contains(&(latents[j] - size));
    let open = |i: usize, j: usize| {
        if is_open(i) && is_open(j) { integrand.margin.spread[(latents[i], latents[j])] } else { 0.0 }
    };
    let root = Matrix::from_fn(latents.len(), latents.len(), open).root()?;
    let frame = (pattern.dimensions > 0).then(|| integrand.highest_peak(None)).transpose()?;
    let (mut known, mut log_weight, mut drawn) = (integrand.known.clone(), f64::NEG_INFINITY, Vec::new());
    let (mut ratios, mut next) = (Lane::ZERO, BLOCK);
    for draw in 0..count {
        let steps = THINNING * pattern.dimensions + if draw == 0 { WARMUP } else { 0 };
        for frame in frame.iter().cycle().take(steps) {
            if next == BLOCK {
                let proposed = propose(integrand, frame, stream);
                (ratios, next) = (integrand.evaluate(BLOCK, 0), 0);
                ratios.update(|i, log| log - proposed[i]);
            }
            if simd::ln(1.0 - stream.random::<f64>()) < ratios[next] - log_weight {
                log_weight = ratios[next];
                for (&place, &variable) in integrand.places.iter().zip(&pattern.varying) {
                    known[place] = integrand.lanes[variable][next];
                }
            }
            next += 1;
        }
        let mapped = integrand.margin.map.apply(&known);
        let mut point = root.apply(&Vec::from_iter(latents.iter().map(|_| stream.sample(StandardNormal))));
        add_scaled(&mut point, 1.0, &Vec::from_iter(latents.iter().map(|&at| mapped[at])));
        drawn.extend(point);
    }
    Ok(drawn)
}

/// Fills the integrand's lanes with proposals, and returns their log density up to a constant.
fn propose(integrand: &mut Integrand, frame: &Frame, stream: &mut Stream) -> Lane {
    let variables = &integrand.pattern.varying[..frame.mode.len()];
    let (mut spreads, mut squares, mut normal) = (Lane::ZERO, Lane::ZERO, Lane::ZERO);
    spreads.fill_with(|| PROPOSALS[random::pick(PROPOSALS.iter().map(|kind| kind.0), stream)].1);
    variables.iter().zip(&frame.mode).for_each(|(&variable, &mode)| integrand.lanes[variable].fill(mode));
    for axis in 0..variables.len() {
        (0..BLOCK).for_each(|i| normal[i] = spreads[i] * stream.sample::<f64, _>(StandardNormal));
        squares.update(|i, sum| sum + normal[i] * normal[i]);
        for (&variable, entry) in variables.iter().zip(frame.root.col(axis)) {
            integrand.lanes[variable].update(|i, sum| sum + entry * normal[i]);
        }
    }
    simd::dispatch(
        #[inline(always)]
        || {
            let mut density = Lane::ZERO;
            for (share, spread) in PROPOSALS {
                let (height, rate) = (share / spread.powi(variables.len() as i32), -0.5 / (spread * spread));
                density.update(|i, sum| sum + height * simd::exp(rate * squares[i]));
            }
            Lane::from_fn(|i| simd::ln(density[i]))
        },
    )
}
