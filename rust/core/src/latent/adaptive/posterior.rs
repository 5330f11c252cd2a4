//! Sums over the nodes of one row.

use super::integrand::{Frame, Integrand};
use super::points::Points;
use crate::latent::item::Strip;
use crate::latent::sums::{Spread, exponentiate};
use crate::numeric::simd::{self, Lane};
use crate::numeric::{Matrix, add_scaled};

/// A row's nodes.
pub struct Placed<'a> {
    pub points: &'a Points,
    pub frame: &'a Frame,
    pub shift: Vec<f64>,
}

/// Posterior means.
pub struct Expected {
    pub log_density: f64,
    /// Of the items' scores, among the columns.
    pub gradient: Vec<f64>,
    /// Of `kkᵀ` for the varying values and a last 1.
    moments: Matrix,
}

impl Integrand<'_> {
    /// Evaluates a strip of nodes. Returns their number and their log weights in the integral.
    #[inline(always)]
    fn at_nodes(&mut self, placed: &Placed, strip: usize, order: usize, plain: &mut [Lane]) -> (usize, Lane) {
        let (count, Frame { mode, root }) = (placed.points.fill(strip, &placed.shift, plain), placed.frame);
        for (axis, &variable) in self.pattern.varying[..mode.len()].iter().enumerate() {
            let mut sum = Lane::from_fn(|_| mode[axis]);
            for (other, lane) in plain[..mode.len()].iter().enumerate().skip(axis) {
                let factor = root[(axis, other)];
                sum.update(|i, sum| sum + factor * lane[i]);
            }
            self.lanes[variable] = sum;
        }
        let mut log = self.evaluate(count, order);
        log.add(&plain[mode.len()]);
        (count, log)
    }

    /// The log density; with `order` 1 the moments and the gradient too, with `None` only that.
    pub fn expect(&mut self, placed: &Placed, order: Option<usize>) -> Expected {
        let (size, varying) = (self.pattern.varying.len(), &self.pattern.varying);
        let mut gradient = vec![0.0; if order == Some(1) { self.values.width() } else { 0 }];
        let (mut moments, mut top) = (Matrix::zeros(size + 1, size + 1), f64::MIN);
        let mut plain = vec![Lane::ZERO; self.pattern.dimensions + 1];
        simd::dispatch(
            #[inline(always)]
            || {
                for strip in 0..placed.points.n_strips() {
                    let (count, mut weights) = self.at_nodes(placed, strip, order.unwrap_or(0), &mut plain);
                    let own = exponentiate(&mut weights[..]);
                    let scale = (-(own - top).abs()).exp();
                    if own > top {
                        gradient.iter_mut().chain(moments.as_mut_slice()).for_each(|sum| *sum *= scale);
                        top = own;
                    } else {
                        weights.update(|_, weight| if scale < 1e-40 { 0.0 } else { weight * scale });
                    }
                    moments[(size, size)] += weights.sum();
                    for (a, &variable) in varying.iter().enumerate().filter(|_| order.is_some()) {
                        let lane = &self.lanes[variable];
                        let weighted = Lane::from_fn(|i| weights[i] * lane[i]);
                        moments[(size, a)] += weighted.sum();
                        for (b, &other) in varying[..=a].iter().enumerate() {
                            moments[(a, b)] += weighted.dot(&self.lanes[other]);
                        }
                    }
                    let strip = Strip { lanes: &self.lanes, count };
                    for (&(item, _), terms) in
                        self.outcomes.iter().zip(&self.terms).filter(|_| order == Some(1))
                    {
                        let own = &mut gradient[self.values.places[item].clone()];
                        self.values.curves[item].add_gradient(terms, strip, &weights, own);
                    }
                }
            },
        );
        let total = moments[(size, size)];
        gradient.iter_mut().for_each(|sum| *sum /= total);
        let volume: f64 = placed.frame.root.diagonal().iter().map(|entry| entry.ln()).sum();
        Expected {
            log_density: top + total.ln() + volume,
            gradient,
            moments: moments.mirrored().scaled(1.0 / total),
        }
    }

    /// The posterior mean of the known values, and the covariance of the varying ones.
    fn centred(&self, expected: &Expected) -> (Vec<f64>, Matrix) {
        let (size, moments, mut mean) = (self.places.len(), &expected.moments, self.known.clone());
        self.places.iter().enumerate().for_each(|(a, &place)| mean[place] = moments[(size, a)]);
        (mean, Matrix::from_fn(size, size, |a, b| moments[(a, b)] - moments[(size, a)] * moments[(size, b)]))
    }

    /// Adds `weight · E[kkᵀ]`.
    pub fn add_moments(&self, expected: &Expected, weight: f64, total: &mut Matrix) {
        let (mean, covariance) = self.centred(expected);
        total.add_outer(weight, &mean, &mean);
        total.add_at(&self.places, &self.places, &covariance.scaled(weight));
    }

    /// The posterior mean of each latent variable, then the variances.
    pub fn latent_moments(&self, expected: &Expected) -> Vec<f64> {
        let ((mean, covariance), size) = (self.centred(expected), self.lanes.len());
        let latents = Vec::from_iter(self.values.group.latents().iter().map(|latent| size + latent));
        let (mapped, reach) = (self.margin.map.apply(&mean), self.margin.map.select(&latents, &self.places));
        let spread = reach.dot(&covariance).dot_t(&reach);
        let variances = latents
            .iter()
            .enumerate()
            .map(|(j, &at)| (spread[(j, j)] + self.margin.spread[(at, at)]).max(0.0));
        latents.iter().map(|&at| mapped[at]).chain(variances).collect()
    }

    /// Gives `spread` the complete-data score at each node, and adds the items' complete-data
    /// information to `complete`, `weight` times.
    pub fn add_scores(
        &mut self,
        placed: &Placed,
        log_density: f64,
        spread: &mut Spread,
        complete: &mut Matrix,
        weight: f64,
    ) {
        let (values, least) = (self.values, 1e-9);
        let offset = log_density - placed.frame.root.diagonal().iter().map(|entry| entry.ln()).sum::<f64>();
        let mut plain = vec![Lane::ZERO; self.pattern.dimensions + 1];
        let (mut scores, fixed) = (vec![Lane::ZERO; values.width()], self.margin.map.apply(&self.known));
        let mut mapped = vec![Lane::ZERO; fixed.len()];
        simd::dispatch(
            #[inline(always)]
            || {
                for strip in 0..placed.points.n_strips() {
                    let (count, logs) = self.at_nodes(placed, strip, 2, &mut plain);
                    let mut weights = Lane::ZERO;
                    for i in 0..simd::BLOCK {
                        weights[i] = simd::exp(logs[i] - offset);
                    }
                    for (entry, lane) in mapped.iter_mut().enumerate() {
                        *lane = Lane::from_fn(|_| fixed[entry]);
                        for (&place, &variable) in self.places.iter().zip(&self.pattern.varying) {
                            add_scaled(
                                &mut lane[..],
                                self.margin.map[(entry, place)],
                                &self.lanes[variable][..],
                            );
                        }
                    }
                    for (score, (a, b, factor, constant)) in scores.iter_mut().zip(self.margin.scores()) {
                        let (left, right) = (&mapped[a], &mapped[b]);
                        *score = Lane::from_fn(|i| factor * left[i] * right[i] + constant);
                    }
                    let strip = Strip { lanes: &self.lanes, count };
                    for (&(item, _), terms) in self.outcomes.iter().zip(&self.terms) {
                        let (curve, place) = (&values.curves[item], values.places[item].clone());
                        let weighted = Lane::from_fn(|i| weight * weights[i]);
                        curve.add_information(terms, strip, &weighted, place.start, complete);
                        curve.scores(terms, strip, &mut scores[place]);
                    }
                    for i in (0..count).filter(|&i| weights[i] > least) {
                        spread
                            .node(weights[i])
                            .iter_mut()
                            .zip(&scores)
                            .for_each(|(entry, lane)| *entry = lane[i]);
                    }
                }
            },
        );
    }
}
