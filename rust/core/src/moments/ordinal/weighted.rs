//! The third stage: `(n − 1)/2 · (s − σ)ᵀ W (s − σ)`, summed over the groups.

use std::ops::Range;

use super::response::{Parameterization, Responses};
use super::sample::{Sample, Statistics};
use crate::error::Feasible;
use crate::inference::Scores;
use crate::moments::least_squares::{Weight, jacobian_gram};
use crate::moments::{Groups, Information, Kind, Model, Moments, Term};
use crate::numeric::{Matrix, add_scaled, dot};

/// What one group's model is fitted to.
pub struct Target {
    pub statistics: Statistics,
    pub weight: Weight,
}

impl Target {
    /// `√(n − 1) R · columns`, in which the fit function is half a sum of squares.
    pub fn whiten(&self, columns: Matrix) -> Matrix {
        self.weight.whiten(columns).scaled((self.statistics.covariates.count - 1.0).sqrt())
    }
}

pub struct Weighted<'a> {
    pub responses: Responses,
    pub target: &'a Target,
    /// A factor on the information.
    pub inflation: f64,
}

pub struct State {
    pub implied: Vec<f64>,
    /// Whitened, with a column per direction.
    pub jacobian: Matrix,
}

pub fn objective<'a>(
    model: &Model,
    targets: &'a [Target],
    parameterization: Parameterization,
) -> Groups<Weighted<'a>> {
    let term = |(block, target)| Weighted {
        responses: Responses::new(block, parameterization),
        target,
        inflation: 1.0,
    };
    Groups { terms: model.blocks.iter().zip(targets).map(term).collect(), n_free: model.n_free }
}

impl Weighted<'_> {
    /// From a column per direction to one per free parameter.
    pub fn widen(&self, jacobian: &Matrix, n_free: usize) -> Matrix {
        let mut wide = Matrix::zeros(jacobian.rows(), n_free);
        for (direction, &param) in self.responses.structure.params.iter().enumerate() {
            add_scaled(wide.col_mut(param), 1.0, jacobian.col(direction));
        }
        wide
    }
}

impl Term for Weighted<'_> {
    type State = State;

    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<(f64, State)> {
        let (point, sample) = (self.responses.at(params)?, &self.target.statistics.values);
        let errors =
            self.target.whiten(Matrix::from_fn(sample.len(), 1, |at, _| point.statistics[at] - sample[at]));
        let jacobian = self.target.whiten(self.responses.jacobian(&point));
        for (direction, &param) in self.responses.structure.params.iter().enumerate() {
            gradient[param] += dot(jacobian.col(direction), errors.as_slice());
        }
        Ok((0.5 * errors.inner(&errors), State { implied: point.statistics, jacobian }))
    }

    /// The expected information serves for every kind: the steps are Gauss–Newton's.
    fn add_information(&self, _: Information, state: &State, information: &mut Matrix) {
        let params = &self.responses.structure.params;
        information.add_at(params, params, &jacobian_gram(&state.jacobian).scaled(self.inflation));
    }
}

/// A sample's influence values in the metric of its weights, with the cross-product `R Γ Rᵀ`.
pub struct Influence<'a> {
    pub sample: &'a Sample,
    pub weight: &'a Weight,
}

impl Scores for Influence<'_> {
    fn n_units(&self) -> usize {
        self.sample.n_units()
    }

    fn scores(&self, rows: Range<usize>) -> Matrix {
        self.weight.whiten_rows(self.sample.scores(rows)).scaled(self.sample.count().sqrt())
    }
}

/// The model with starts for its thresholds and scales, and the moments from which to start the rest.
pub fn with_starts(
    model: &Model,
    targets: &[Target],
    parameterization: Parameterization,
) -> (Model, Vec<Moments>) {
    let (mut model, mut samples) = (model.clone(), Vec::new());
    for (block, Target { statistics, .. }) in model.blocks.iter_mut().zip(targets) {
        let (mut sample, outcomes) = (statistics.joint(), &statistics.layout.outcomes);
        let correlations = sample.cov.clone().rescaled(&sample.cov.unit_scales());
        let mut sds = vec![1.0; block.n_observed()];
        for outcome in outcomes.iter().filter(|outcome| outcome.is_ordinal()) {
            let own = outcome.variable;
            // An outcome's strongest correlation is a guess at the share of it that is explained.
            let others = outcomes.iter().filter(|other| other.variable != own);
            let mut explained =
                others.map(|other| correlations[(other.variable, own)].abs()).fold(0.0, f64::max);
            if !block
                .cells
                .iter()
                .any(|cell| cell.is_path() && cell.row == own && !block.covariates.contains(&cell.col))
            {
                explained = 0.0;
            }
            for cell in block.cells.iter().filter(|cell| cell.row == own) {
                let value = cell.value.filter(|&value| value > 0.0).unwrap_or(1.0);
                match parameterization {
                    Parameterization::Delta if cell.kind == Kind::Scale => sds[own] = value.recip(),
                    Parameterization::Theta if cell.is_variance() => {
                        sds[own] = (value / (1.0 - explained.min(0.8))).sqrt()
                    }
                    _ => {}
                }
            }
            for cell in block.cells.iter_mut().filter(|cell| cell.row == own && cell.value.is_none()) {
                match cell.kind {
                    Kind::Threshold => {
                        cell.value = Some(sds[own] * statistics.values[outcome.locations.start + cell.col])
                    }
                    Kind::Scale => cell.value = Some(1.0),
                    _ => {}
                }
            }
        }
        sample.cov = sample.cov.rescaled(&sds);
        sample.mean.iter_mut().zip(sds).for_each(|(mean, sd)| *mean *= sd);
        samples.push(sample);
    }
    (model.conditioned_on(&samples), samples)
}
