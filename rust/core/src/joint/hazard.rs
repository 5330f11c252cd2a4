//! The chance of a subject's event history, averaged over normal effects.
//!
//! At point `t` of the time axis, the hazard times the point's weight is `exp(cₜ + aₜᵀb)`. The nodes form a
//! grid, so its value at all of them is an outer product of one short vector for each dimension.

use std::ops::Range;

use super::Class;
use super::likelihood::Subjects;
use super::measures::{Normal, Vector, sum, vector};
use crate::numeric::quadrature::Rule;
use crate::numeric::{add_scaled, dot};

/// Up to this, a product of one factor for each dimension is finite.
const MOST_EXPONENT: f64 = 100.0;

/// A product rule; the last dimension varies fastest.
pub struct Grid {
    pub rule: Rule,
    /// One vector for each dimension.
    pub nodes: Vec<Vec<f64>>,
    log_weights: Vec<f64>,
}

impl Grid {
    pub fn new(count: usize, dimensions: usize) -> Self {
        let (rule, size) = (Rule::hermite(count), count.pow(dimensions as u32));
        let place = |node: usize, d: usize| node / count.pow((dimensions - 1 - d) as u32) % count;
        let nodes =
            (0..dimensions).map(|d| (0..size).map(|node| rule.nodes[place(node, d)]).collect()).collect();
        let log_weights =
            (0..size).map(|node| sum(dimensions, |d| rule.weights[place(node, d)].ln())).collect();
        Self { rule, nodes, log_weights }
    }
}

/// The hazard at one point.
pub struct Point {
    /// `cₜ`, and its derivative in a Weibull shape.
    pub log: f64,
    by_shape: f64,
    /// `aₜ`.
    pub loadings: Vector,
}

#[derive(Default)]
pub struct History {
    pub log_chance: f64,
    /// Of each node, given the history.
    pub shares: Vec<f64>,
    /// The end of the span, and then its quadrature points.
    pub points: Vec<Point>,
    /// For each of those in turn, its value at every node.
    values: Vec<f64>,
    ended: bool,
}

impl Subjects<'_> {
    /// Each of the trends' columns for `x` and for `z`, at a point.
    fn trend(&self, trend: usize, point: usize) -> (impl Fn(usize) -> f64, impl Fn(usize) -> f64) {
        let (p, first) = (self.fixed.cols(), trend * (self.fixed.cols() + self.random.cols()));
        (move |j| self.trends.col(first + j)[point], move |j| self.trends.col(first + p + j)[point])
    }

    pub(super) fn fill_points(
        &self,
        class: &Class,
        params: &[f64],
        subject: usize,
        span: Range<usize>,
        points: &mut Vec<Point>,
    ) {
        let (q, log_times, log_weights) = (self.random.cols(), self.points.col(0), self.points.col(1));
        let own = sum(class.effects.len(), |j| params[class.effects[j]] * self.covariates.col(j)[subject]);
        points.clear();
        points.extend(span.clone().map(|t| {
            let (log, by_shape) = class.shape.map_or((0.0, 0.0), |param| {
                (
                    params[param].ln() + (params[param] - 1.0) * log_times[t],
                    params[param].recip() + log_times[t],
                )
            });
            Point {
                log: log + log_weights[t],
                by_shape,
                loadings: vector(class.shared.len(), |j| params[class.shared[j]]),
            }
        }));
        // A falling Weibull hazard is infinite at 0, so the first point takes what the others miss.
        if let Some(param) = class.shape.filter(|&param| params[param] < 1.0 || span.len() == 2) {
            let end = log_times[span.start];
            let share = |point: &Point| (point.log - params[param] * end).exp();
            let rest = 1.0 - points[2..].iter().map(share).sum::<f64>();
            points[1].by_shape =
                (end - points[2..].iter().map(|point| share(point) * point.by_shape).sum::<f64>()) / rest;
            points[1].log = params[param] * end + rest.ln();
        }
        for (point, t) in points.iter_mut().zip(span) {
            point.log +=
                own + sum(class.baseline.len(), |j| params[class.baseline[j]] * self.points.col(2 + j)[t]);
            for (trend, &param) in class.trends.iter().enumerate() {
                let (x, z) = self.trend(trend, t);
                point.log +=
                    params[param] * sum(class.coefficients.len(), |j| params[class.coefficients[j]] * x(j));
                (0..q).for_each(|j| point.loadings[j] += params[param] * z(j));
            }
        }
    }

    /// From the points of `history`: surviving the span, and if `ended`, having the event at its end.
    pub(super) fn integrate(&self, effects: &Normal, ended: bool, history: &mut History) {
        let (q, Grid { rule, nodes, log_weights }) = (self.random.cols(), &self.grid);
        let History { shares: logs, points, values, .. } = history;
        logs.clone_from(log_weights);
        values.resize(points.len() * logs.len(), 0.0);
        let widest = rule.nodes.iter().fold(0.0_f64, |most, node| most.max(node.abs()));
        for (t, (point, values)) in points.iter().zip(values.chunks_mut(logs.len())).enumerate() {
            let centre = point.log + sum(q, |j| point.loadings[j] * effects.mean[j]);
            let slopes = vector(nodes.len(), |d| sum(q, |j| point.loadings[j] * effects.factor[j][d]));
            if t == 0 {
                for (d, nodes) in nodes.iter().enumerate().filter(|_| ended) {
                    add_scaled(logs, slopes[d], nodes);
                }
                logs.iter_mut().filter(|_| ended).for_each(|log| *log += centre);
                continue;
            }
            // A cap on one factor would understate the hazard, and so reward an ever steeper one.
            if centre > MOST_EXPONENT || slopes.iter().any(|slope| slope.abs() * widest > MOST_EXPONENT) {
                values.fill(centre);
                for (d, nodes) in nodes.iter().enumerate() {
                    add_scaled(values, slopes[d], nodes);
                }
                values.iter_mut().for_each(|value| *value = value.min(5.0 * MOST_EXPONENT).exp());
                add_scaled(logs, -1.0, values);
                continue;
            }
            values[0] = centre.exp();
            let mut filled = 1;
            for slope in slopes[..nodes.len()].iter().rev() {
                for (k, node) in rule.nodes.iter().enumerate().rev() {
                    let factor = (slope * node).exp();
                    values.copy_within(..filled, k * filled);
                    values[k * filled..][..filled].iter_mut().for_each(|value| *value *= factor);
                }
                filled *= rule.len();
            }
            add_scaled(logs, -1.0, values);
        }
        let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        logs.iter_mut().for_each(|log| *log = (*log - top).exp());
        let total: f64 = logs.iter().sum();
        logs.iter_mut().for_each(|share| *share /= total);
        (history.log_chance, history.ended) = (top + total.ln(), ended);
    }

    /// Adds the gradient of the log chance at fixed effects, and returns its slopes in their distribution.
    pub(super) fn pull_history(
        &self,
        class: &Class,
        params: &[f64],
        place: (usize, usize),
        effects: &Normal,
        history: &mut History,
        gradient: &mut [f64],
    ) -> Normal {
        let (q, nodes, (subject, first)) = (self.random.cols(), &self.grid.nodes, place);
        let (mut slopes, mut whole) = (Normal::default(), 0.0);
        let values = history.values.chunks_mut(history.shares.len());
        for (t, (point, values)) in (first..).zip(history.points.iter().zip(values)) {
            for (value, share) in values.iter_mut().zip(&history.shares) {
                *value = share * if t == first { f64::from(history.ended) } else { -*value };
            }
            let (total, moments) =
                (values.iter().sum::<f64>(), vector(nodes.len(), |d| dot(values, &nodes[d])));
            let pulled =
                vector(q, |i| total * effects.mean[i] + sum(q, |d| effects.factor[i][d] * moments[d]));
            for i in 0..q {
                slopes.mean[i] += total * point.loadings[i];
                (0..q).for_each(|d| slopes.factor[i][d] += point.loadings[i] * moments[d]);
            }
            whole += total;
            class.shape.into_iter().for_each(|param| gradient[param] += total * point.by_shape);
            class
                .baseline
                .iter()
                .enumerate()
                .for_each(|(j, &param)| gradient[param] += total * self.points.col(2 + j)[t]);
            class.shared.iter().zip(pulled).for_each(|(&param, slope)| gradient[param] += slope);
            for (trend, &param) in class.trends.iter().enumerate() {
                let (x, z) = self.trend(trend, t);
                gradient[param] += sum(q, |j| z(j) * pulled[j]);
                for (j, &coefficient) in class.coefficients.iter().enumerate() {
                    gradient[param] += total * params[coefficient] * x(j);
                    gradient[coefficient] += total * params[param] * x(j);
                }
            }
        }
        class
            .effects
            .iter()
            .enumerate()
            .for_each(|(j, &param)| gradient[param] += whole * self.covariates.col(j)[subject]);
        slopes
    }
}
