//! Nodes for means over the persons of a group that has no covariates.

use super::bank::Bank;
use crate::error::Feasible;
use crate::latent::Variable;
use crate::latent::adaptive::{MOST_EXACT, Points};
use crate::numeric::quadrature::Rule;
use crate::numeric::simd::{BLOCK, Lane, Vector};
use crate::numeric::{Cholesky, Matrix, dot};

/// Of an even grid, in standard deviations.
const REACH: f64 = 7.0;

/// Standard normal nodes, whose means and covariances are exact. They fill whole strips.
pub struct Population {
    nodes: Matrix,
    pub weights: Vec<f64>,
}

impl Population {
    pub fn new(bank: &Bank) -> Feasible<Self> {
        let size = bank.factors.len();
        let mut points = match size {
            0 | 1 => even(size, resolving(bank)),
            2 => even(2, 57),
            3 => even(3, 27),
            _ => sparse(size),
        };
        points.resize(points.len().next_multiple_of(BLOCK), vec![0.0; size]);
        let is_node = |point: &&Vec<f64>| point.len() > size;
        let total = points.iter().filter(is_node).map(|point| point[size]).sum::<f64>();
        let weights =
            Vec::from_iter(points.iter().map(|point| point.get(size).map_or(0.0, |own| own / total)));
        let nodes = Matrix::from_fn(points.len(), size, |i, axis| points[i][axis]);
        Ok(Self { nodes: nodes.dot_t(&Cholesky::new(nodes.weighted_gram(&weights))?.whitener()), weights })
    }

    pub fn n_strips(&self) -> usize {
        self.weights.len() / BLOCK
    }

    /// Each variable of `bank` at the nodes of a strip, and their weights.
    pub fn strip(&self, bank: &Bank, strip: usize) -> (Vec<Lane>, Lane) {
        let constant = |variable: &Variable| Vector([f64::from(*variable == Variable::One); BLOCK]);
        let (mut lanes, root) =
            (Vec::from_iter(bank.values.group.variables.iter().map(constant)), bank.covariance.lower());
        for (axis, &factor) in bank.factors.iter().enumerate() {
            lanes[factor] = bank.mean(factor, &lanes);
            for other in 0..=axis {
                let nodes = &self.nodes.col(other)[strip * BLOCK..][..BLOCK];
                lanes[factor].update(|i, sum| sum + root[(axis, other)] * nodes[i]);
            }
        }
        (lanes, Lane::padded(&self.weights[strip * BLOCK..][..BLOCK]))
    }
}

/// Enough nodes on one axis to resolve the narrowest posterior that the items allow.
fn resolving(bank: &Bank) -> usize {
    let most = |item: usize| {
        let slopes = bank.loadings[item].iter().flat_map(|loading| &loading.1);
        slopes.map(|slope| slope * slope).fold(0.0, f64::max) * (bank.levels(item) - 1) as f64 / 2.0
    };
    let information = (0..bank.n_items()).map(most).sum::<f64>() * bank.covariance.log_det().exp();
    ((2.5 * REACH * information.sqrt()) as usize).clamp(128, 2048)
}

/// The points of an even grid that lie in a ball. Each ends in its weight.
fn even(size: usize, count: usize) -> Vec<Vec<f64>> {
    let (axis, mut points) = (Rule::even(count, REACH).nodes, vec![Vec::new()]);
    let reach = if size == 1 { 2.0 * REACH } else { REACH - 1.0 };
    for _ in 0..size {
        let grown =
            points.iter().flat_map(|point| axis.iter().map(move |node| [&point[..], &[*node]].concat()));
        points = grown.filter(|point| dot(point, point) <= reach * reach).collect();
    }
    points.into_iter().map(|point| weighed(point, 0.0)).collect()
}

/// The same from a Gauss–Hermite product or a lattice, of some eight thousand points.
fn sparse(size: usize) -> Vec<Vec<f64>> {
    let rule = Points::new(size, if size <= MOST_EXACT { 3 } else { 6 });
    let (shift, mut lanes, mut points) = (rule.shift(0, 0), vec![Lane::ZERO; size + 1], Vec::new());
    for strip in 0..rule.n_strips() {
        let count = rule.fill(strip, &shift, &mut lanes);
        points.extend(
            (0..count).map(|i| weighed(lanes[..size].iter().map(|lane| lane[i]).collect(), lanes[size][i])),
        );
    }
    points
}

fn weighed(mut point: Vec<f64>, log_volume: f64) -> Vec<f64> {
    point.push((log_volume - 0.5 * dot(&point, &point)).exp());
    point
}
