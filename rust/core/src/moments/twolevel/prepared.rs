//! Clustered data with their unrestricted model, and the tests and errors of models fitted to them.

use super::clusters::{Layout, Nested, Shape};
use super::saturated::saturate;
use super::summary::Summary;
use super::term::{ClusterScores, TwoLevel, objective};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::inference::cross_product;
use crate::moments::options::{Errors, InformationKind};
use crate::moments::statistic::Test;
use crate::moments::{Block, Cell, Groups, Information, Model, Moments, Solution};
use crate::numeric::Matrix;

/// The data of all groups, with their unrestricted model.
pub struct Prepared {
    /// Each group's clusters, one by one and pooled.
    pub clusters: Vec<Vec<Shape>>,
    pub summaries: Vec<Summary>,
    /// For each block.
    pub samples: Vec<Moments>,
    pub coverage: Vec<Matrix>,
    /// The unrestricted log-likelihood, given the fixed covariates that are at one level.
    pub loglik: f64,
    pub saturated: bool,
    pub on_boundary: bool,
}

impl Prepared {
    pub fn new(model: &Model, nested: &Nested, places: &[String], control: &Control) -> Result<Self> {
        let (clusters, summaries, samples, coverage) = Default::default();
        let mut all =
            Self { clusters, summaries, samples, coverage, loglik: 0.0, saturated: true, on_boundary: false };
        for (group, (blocks, place)) in model.blocks.chunks(2).zip(places).enumerate() {
            let (layout, members) = (Layout::new(blocks).centred_on(nested, group), nested.members(group));
            let clusters =
                Vec::from_iter(members.iter().map(|rows| Shape::of_cluster(&nested.data, &layout, rows)));
            let mut summary = Summary::new(layout, clusters.iter())?;
            let crude = summary.crude_moments();
            check_rank(&summary, blocks, &crude, place)?;
            let mut saturated = saturate(&summary, &crude, control)?;
            let coverage = summary.coverage();
            // With few complete rows, the estimates can be singular though no variables are collinear.
            if coverage[0].as_slice().iter().all(|&count| count > 10.0 * blocks[0].n_observed() as f64) {
                saturated.levels[0].check_rank(&blocks[0].names, &format!(" within clusters{place}"))?;
            }
            summary.origin = saturated.value;
            all.loglik -= saturated.value + summary.set_covariates(blocks, &crude, &mut saturated.levels)?;
            all.saturated &= saturated.converged;
            all.on_boundary |= saturated.on_boundary;
            all.samples.extend(saturated.levels);
            all.coverage.extend(coverage);
            all.clusters.push(clusters);
            all.summaries.push(summary);
        }
        Ok(all)
    }

    /// `model` without the free moments that the data say nothing of: the within mean of a variable
    /// that is at both levels, and the covariance of a pair that is never seen together.
    pub fn identified(&self, mut model: Model) -> Model {
        model.n_free = 0;
        for (index, block) in model.blocks.iter_mut().enumerate() {
            let layout = &self.summaries[index / 2].layout;
            for cell in block.cells.iter_mut().filter(|cell| cell.free.is_some()) {
                if cell.is_intercept() && index % 2 == 0 && layout.is_shared(0, cell.row) {
                    *cell = Cell { free: None, value: Some(0.0), ..*cell };
                } else if self.coverage[index][(cell.row, cell.col)] == 0.0 {
                    *cell = Cell {
                        free: None,
                        value: Some(self.samples[index].cov[(cell.row, cell.col)]),
                        ..*cell
                    };
                } else {
                    cell.free = Some(model.n_free);
                    model.n_free += 1;
                }
            }
        }
        model.conditioned_on(&self.samples)
    }

    /// `tr(H⁻¹B)` of the unrestricted model; NaN if its information is singular.
    pub fn saturated_trace(&self, saturated: &Model) -> f64 {
        let group = |group: usize| {
            let mut model =
                Model { blocks: saturated.blocks[2 * group..][..2].to_vec(), ..saturated.clone() };
            let free = model
                .blocks
                .iter_mut()
                .flat_map(|block| &mut block.cells)
                .filter_map(|cell| cell.free.as_mut());
            model.n_free = free.zip(0..).map(|(param, own)| *param = own).count();
            let objective = objective(&model, &self.summaries[group..=group]);
            let (_, states) = objective.at(&model.read_off(&self.samples[2 * group..])).ok()?;
            let scores = ClusterScores {
                objective: &objective,
                states: &states,
                clusters: &self.clusters[group..=group],
            };
            let information = objective.information(Information::Observed, &states);
            let scales = information.unit_scales();
            Some(
                information
                    .rescaled(&scales)
                    .inverse()?
                    .inner(&cross_product(&scores, None).rescaled(&scales)),
            )
        };
        (0..self.summaries.len()).map(|index| group(index).unwrap_or(f64::NAN)).sum()
    }

    /// The test, and the covariance of the parameters if `errors` asks for one.
    pub fn assess<'a>(
        &'a self,
        objective: &'a Groups<TwoLevel<'a>>,
        solution: &'a Solution<TwoLevel<'a>>,
        (information, errors): (InformationKind, Errors),
        (n_moments, saturated_trace): (usize, Option<f64>),
    ) -> (Test, Option<Matrix>) {
        let mut test =
            Test::new(solution.states.iter().map(|(value, _)| *value), 1.0, solution.df(n_moments));
        let (analytic, robust) =
            (!matches!(errors, Errors::None | Errors::Bootstrap), errors == Errors::RobustHuberWhite);
        let meat = || {
            cross_product(
                &ClusterScores { objective, states: &solution.states, clusters: &self.clusters },
                None,
            )
        };
        let bread = (analytic || saturated_trace.is_some()).then(|| match information {
            InformationKind::Expected => solution.invert(objective, Information::Expected),
            InformationKind::Observed => solution.invert(objective, Information::Observed),
            InformationKind::FirstOrder => solution.tangent.invert(&meat()).ok(),
        });
        let (bread, meat) = (bread.flatten(), (robust || saturated_trace.is_some()).then(meat));
        if let (Some(saturated), Some(meat)) = (saturated_trace, &meat) {
            test.scale_by_traces(bread.as_ref().map_or(f64::NAN, |bread| bread.inner(meat)), saturated);
        }
        let sandwich =
            |bread: Matrix| meat.filter(|_| robust).map(|meat| bread.sandwich(&meat)).unwrap_or(bread);
        (test, bread.filter(|_| analytic).map(sandwich))
    }
}

/// Refuses data whose likelihood has no maximum. Between parts may be collinear, as they are not observed.
fn check_rank(summary: &Summary, blocks: &[Block], crude: &[Moments; 2], place: &str) -> Result<()> {
    crude[0].check_rank(&blocks[0].names, &format!(" within clusters{place}"))?;
    for (j, k) in std::iter::zip(summary.layout.shared().0, summary.layout.shared().1) {
        if crude[1].cov[(k, k)] < 1e-10 * crude[0].cov[(j, j)] {
            let name = &blocks[0].names[j];
            return Err(Error::Data(format!(
                "'{name}' has the same mean in every cluster{place}, so it cannot be at level 2. Use it at level 1 only."
            )));
        }
    }
    let own = Vec::from_iter((0..blocks[1].n_observed()).filter(|&j| !summary.layout.is_shared(1, j)));
    let names = Vec::from_iter(own.iter().map(|&j| blocks[1].names[j].clone()));
    crude[1].select(&own).check_rank(&names, &format!(" between clusters{place}"))
}
