//! The nodes of every group, and their refinement until the log-likelihood settles.

use std::sync::Arc;

use super::adaptive::{Frame, MOST_EXACT, Placement, Points};
use super::sums::Want;
use super::{Engine, Values, grid};
use crate::control::Control;
use crate::error::{Feasible, Infeasible, Result};

/// The error allowed in the log-likelihood: where nodes are cheap, where they are not, and as a
/// Monte Carlo standard error.
const TOLERANCES: [f64; 3] = [3e-4, 4e-3, 0.085];
/// In evaluations of an item, for one pass: what counts as cheap, and the most that is tried.
const BUDGETS: [f64; 2] = [5e7, 3e10];
const MOST_LEVELS: usize = 12;
/// Enough nodes for a row's information.
const INFORMATION_NODES: usize = 1300;

#[derive(Clone)]
pub enum Nodes {
    Grid(grid::Nodes),
    Adaptive { frames: Arc<Vec<Frame>>, points: Arc<Vec<Points>> },
}

#[derive(Clone)]
pub struct Rule {
    /// Where the nodes were placed.
    pub params: Vec<f64>,
    pub level: usize,
    pub groups: Vec<Nodes>,
    pub seed: u64,
    /// Of the log-likelihood, once it has been measured.
    pub error: f64,
}

impl Nodes {
    pub fn placement(&self, seed: u64) -> Option<Placement<'_>> {
        match self {
            Self::Grid(_) => None,
            Self::Adaptive { frames, points } => Some(Placement { frames, points, seed }),
        }
    }

    /// For one row.
    pub fn size(&self) -> usize {
        match self {
            Self::Grid(nodes) => nodes.size,
            Self::Adaptive { points, .. } => points[points.len() - 1].count,
        }
    }
}

impl Rule {
    pub fn is_grid(&self) -> bool {
        self.groups.iter().all(|nodes| matches!(nodes, Nodes::Grid(_)))
    }

    /// The most that any adaptive nodes have.
    pub fn adaptive_dimensions(&self) -> usize {
        let dimensions =
            self.groups.iter().filter_map(|nodes| nodes.placement(0)).map(|at| at.points.len() - 1);
        dimensions.max().unwrap_or(0)
    }

    pub fn is_random(&self) -> bool {
        self.adaptive_dimensions() > MOST_EXACT
    }
}

/// The largest change of a parameter.
pub fn distance(from: &[f64], to: &[f64]) -> f64 {
    from.iter().zip(to).fold(0.0, |most, (a, b)| (a - b).abs().max(most))
}

impl Engine<'_> {
    /// Nodes for `params`. The search for each row's mode begins at that of an `earlier` rule.
    pub(super) fn place(&self, params: &[f64], level: usize, earlier: Option<&Rule>) -> Feasible<Rule> {
        let groups = (0..self.samples.len())
            .map(|index| self.nodes(index, params, level, earlier))
            .collect::<Feasible<_>>()?;
        Ok(Rule { params: params.to_vec(), level, groups, seed: self.model.seed, error: f64::NAN })
    }

    /// The same for one group.
    pub(super) fn nodes(
        &self,
        index: usize,
        params: &[f64],
        level: usize,
        earlier: Option<&Rule>,
    ) -> Feasible<Nodes> {
        let values = Values::new(&self.model.groups[index], params)?;
        if let Some(nodes) =
            self.samples[index].grid.as_ref().map(|grid| grid.nodes(&values, level)).transpose()?.flatten()
        {
            return Ok(Nodes::Grid(nodes));
        }
        let (adaptive, before) = (self.adaptive(index), earlier.map(|rule| (rule, &rule.groups[index])));
        if adaptive.dimensions > super::engine::MOST_DIMENSIONS {
            return Err(Infeasible::NotFinite);
        }
        let Some((rule, Nodes::Adaptive { frames, points })) = before else {
            let frames = Arc::new(adaptive.frames(&values, &self.data, None)?);
            return Ok(Nodes::Adaptive { frames, points: Arc::new(adaptive.points(level)) });
        };
        let moved = || adaptive.frames(&values, &self.data, Some(frames)).map(Arc::new);
        Ok(Nodes::Adaptive {
            frames: if rule.params == params { frames.clone() } else { moved()? },
            points: if rule.level == level { points.clone() } else { Arc::new(adaptive.points(level)) },
        })
    }

    /// The first rule from `level` on whose error is small enough, or else the finest that is affordable.
    pub(super) fn refine(
        &self,
        params: &[f64],
        level: usize,
        earlier: Option<&Rule>,
        control: &Control,
    ) -> Result<Rule> {
        let mut rule = self.place(params, level, earlier)?;
        let mut densities = self.densities(params, &rule)?;
        loop {
            control.check()?;
            if rule.is_random() {
                let other = self.densities(params, &Rule { seed: !rule.seed, ..rule.clone() })?;
                rule.error = self.gaps(&densities, &other)[1] / 2_f64.sqrt();
                // The error falls a little more slowly than the number of points grows.
                let steps = ((rule.error / TOLERANCES[2]).log2() / 0.9).ceil().clamp(1.0, 3.0) as usize;
                let steps = (1..=steps).rev().find(|steps| self.can_afford(&rule, rule.level + steps));
                let Some(steps) = steps.filter(|_| rule.error > TOLERANCES[2]) else { return Ok(rule) };
                rule = self.place(params, rule.level + steps, Some(&rule))?;
                densities = self.densities(params, &rule)?;
            } else if rule.adaptive_dimensions() == 0
                && !rule.groups.iter().any(|nodes| matches!(nodes, Nodes::Grid(_)))
            {
                return Ok(Rule { error: 0.0, ..rule });
            } else if !self.can_afford(&rule, rule.level + 1) {
                if rule.error.is_nan() && rule.level > 0 {
                    let coarser =
                        self.densities(params, &self.place(params, rule.level - 1, Some(&rule))?)?;
                    rule.error = self.gaps(&densities, &coarser).iter().sum();
                }
                return Ok(rule);
            } else {
                let finer = self.place(params, rule.level + 1, Some(&rule))?;
                let closer = self.densities(params, &finer)?;
                let error: f64 = self.gaps(&densities, &closer).iter().sum();
                if error <= TOLERANCES[usize::from(self.cost(&finer) > BUDGETS[0])] {
                    return Ok(Rule { error, ..rule });
                }
                (rule, densities) = (Rule { error, ..finer }, closer);
            }
        }
    }

    /// The rule with no more adaptive nodes than the information needs.
    pub(super) fn for_information(&self, rule: &Rule) -> Feasible<Rule> {
        let most = INFORMATION_NODES / if rule.is_random() { 2 } else { 1 };
        let level =
            (0..=rule.level).rev().find(|&level| Points::size(rule.adaptive_dimensions(), level) <= most);
        self.place(&rule.params, level.unwrap_or(0), Some(rule))
    }

    /// The error that a fit should not exceed.
    pub(super) fn tolerance(&self, rule: &Rule) -> f64 {
        TOLERANCES[if rule.is_random() { 2 } else { usize::from(self.cost(rule) > BUDGETS[0]) }]
    }

    pub(super) fn densities(&self, params: &[f64], rule: &Rule) -> Feasible<Vec<f64>> {
        let mut densities = vec![0.0; self.data.len()];
        for (index, group) in self.model.groups.iter().enumerate() {
            let sums = self.sums(index, &Values::new(group, params)?, rule, None, Want::Densities)?;
            sums.densities.into_iter().for_each(|(row, log)| densities[row] = log);
        }
        Ok(densities)
    }

    /// Between two rules: the difference of the log-likelihoods, and its size if the rows' differences
    /// had random signs.
    fn gaps(&self, first: &[f64], second: &[f64]) -> [f64; 2] {
        let weights = (0..first.len()).map(|row| (row, self.weights.map_or(1.0, |weights| weights[row])));
        let gaps =
            weights.filter(|pair| pair.1 != 0.0).map(|(row, weight)| weight * (first[row] - second[row]));
        let (sum, squares) =
            gaps.fold((0.0_f64, 0.0_f64), |(sum, squares), gap| (sum + gap, squares + gap * gap));
        [sum.abs(), squares.sqrt()]
    }

    fn cost(&self, rule: &Rule) -> f64 {
        let cost = |((nodes, sample), group): ((&Nodes, &super::engine::Sample), &super::Group)| {
            let each = if matches!(nodes, Nodes::Grid(_)) { 0.02 } else { 1.0 };
            each * (sample.rows.len() * nodes.size()) as f64 * (group.items.len() + 2) as f64
        };
        rule.groups.iter().zip(&self.samples).zip(&self.model.groups).map(cost).sum()
    }

    fn can_afford(&self, rule: &Rule, level: usize) -> bool {
        let dimensions = rule.adaptive_dimensions();
        let growth = Points::size(dimensions, level) as f64 / Points::size(dimensions, rule.level) as f64;
        level < if dimensions == 0 { MOST_LEVELS } else { Points::n_levels(dimensions) }
            && self.cost(rule) * growth <= BUDGETS[1]
    }
}
