//! One group's share of the fit function, and each cluster's scores.

use std::ops::Range;

use super::clusters::Shape;
use super::information::Curvature;
use super::likelihood::{Point, evaluate};
use super::summary::Summary;
use crate::error::Feasible;
use crate::inference::Scores;
use crate::moments::{Groups, Implied, Information, Model, Slope, States, Structure, Term};
use crate::numeric::Matrix;

pub struct TwoLevel<'a> {
    pub structures: [Structure; 2],
    pub summary: &'a Summary,
}

pub struct State {
    pub implied: [Implied; 2],
    point: Point,
    slopes: [Slope; 2],
}

/// The fit function of `model`, whose fixed covariates must have their values.
pub fn objective<'a>(model: &Model, summaries: &'a [Summary]) -> Groups<TwoLevel<'a>> {
    let term = |(group, summary): (usize, _)| TwoLevel {
        structures: [0, 1].map(|level: usize| Structure::new(model.blocks[2 * group + level].clone())),
        summary,
    };
    Groups { terms: summaries.iter().enumerate().map(term).collect(), n_free: model.n_free }
}

impl TwoLevel<'_> {
    fn add_gradient(&self, implied: &[Implied; 2], slopes: &[Slope; 2], gradient: &mut [f64]) {
        (0..2)
            .for_each(|level| self.structures[level].add_gradient(&implied[level], &slopes[level], gradient));
    }
}

impl Term for TwoLevel<'_> {
    type State = State;

    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<(f64, State)> {
        let Summary { layout, shapes, origin, .. } = self.summary;
        let implied = [self.structures[0].implied(params)?, self.structures[1].implied(params)?];
        let point =
            Point::new(layout, [&implied[0].cov, &implied[1].cov], [&implied[0].mean, &implied[1].mean])?;
        let (value, slopes) = evaluate(layout, shapes, &point)?;
        self.add_gradient(&implied, &slopes, gradient);
        Ok((value - origin, State { implied, point, slopes }))
    }

    fn add_information(&self, kind: Information, state: &State, information: &mut Matrix) {
        let (Self { structures, summary }, State { implied, point, slopes }) = (self, state);
        let observed = kind == Information::Observed;
        let curvature = Curvature { layout: &summary.layout, structures, implied, point, observed };
        // Where a between variance is negative, the stand-ins may be infeasible though the data are not.
        let rough = (kind == Information::Scoring).then(|| curvature.of(&summary.stand_ins).ok()).flatten();
        let [within, cross, between] =
            rough.unwrap_or_else(|| curvature.of(&summary.shapes).expect("the point has been evaluated"));
        for (level, mut block) in [within, between].into_iter().enumerate() {
            if observed {
                block = block.plus(1.0, &structures[level].bend(&implied[level], &slopes[level]));
            }
            information.add_at(&structures[level].params, &structures[level].params, &block);
        }
        information.add_at(&structures[0].params, &structures[1].params, &cross);
        information.add_at(&structures[1].params, &structures[0].params, &cross.transpose());
    }
}

/// The gradient of each cluster's log-likelihood.
pub struct ClusterScores<'a> {
    pub objective: &'a Groups<TwoLevel<'a>>,
    pub states: &'a States<TwoLevel<'a>>,
    /// The single clusters of each group.
    pub clusters: &'a [Vec<Shape>],
}

impl Scores for ClusterScores<'_> {
    fn n_units(&self) -> usize {
        self.clusters.iter().map(Vec::len).sum()
    }

    fn scores(&self, units: Range<usize>) -> Matrix {
        let (mut scores, mut start) = (Matrix::zeros(self.objective.n_free, units.len()), 0);
        for ((term, (_, state)), clusters) in self.objective.terms.iter().zip(self.states).zip(self.clusters)
        {
            for unit in units.start.max(start)..units.end.min(start + clusters.len()) {
                let (_, slopes) =
                    evaluate(&term.summary.layout, &clusters[unit - start..][..1], &state.point)
                        .expect("the point has been evaluated");
                term.add_gradient(&state.implied, &slopes, scores.col_mut(unit - units.start));
            }
            start += clusters.len();
        }
        scores.transpose().scaled(-1.0)
    }
}
