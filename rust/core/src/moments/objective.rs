//! A model's fit function as a sum over groups.

use std::ops::Range;

use serde::Deserialize;

use super::normal::expected_entry;
use super::{Direction, Implied, Model, Slope, Structure};
use crate::error::Feasible;
use crate::estimate::{Curvature, Objective};
use crate::numeric::Matrix;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Information {
    /// The expected information, or something cheaper that is near enough to steer by.
    Scoring,
    Expected,
    Observed,
}

/// One group's share of the fit function, on the scale of half a χ² statistic.
pub trait Term: Sync {
    /// What `evaluate` leaves for `add_information`.
    type State: Send;

    /// Adds to `gradient`.
    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<(f64, Self::State)>;

    fn add_information(&self, kind: Information, state: &Self::State, information: &mut Matrix);

    /// The expected information of the `new` parameters, which come last and have one cell each: a column
    /// with the others for each, and their own.
    fn information_of_new(&self, state: &Self::State, new: Range<usize>) -> (Matrix, Vec<f64>) {
        from_whole(self, state, new)
    }
}

fn from_whole<T: Term + ?Sized>(term: &T, state: &T::State, new: Range<usize>) -> (Matrix, Vec<f64>) {
    let mut whole = Matrix::zeros(new.end, new.end);
    term.add_information(Information::Expected, state, &mut whole);
    let cross = Matrix::from_view(whole.view().submatrix(0, new.start, new.start, new.len()));
    (cross, new.map(|param| whole[(param, param)]).collect())
}

pub struct Groups<T> {
    pub terms: Vec<T>,
    pub n_free: usize,
}

/// Each group's value and state.
pub type States<T> = Vec<(f64, <T as Term>::State)>;

impl<T: Term> Groups<T> {
    pub fn information(&self, kind: Information, states: &States<T>) -> Matrix {
        let mut information = Matrix::zeros(self.n_free, self.n_free);
        self.terms
            .iter()
            .zip(states)
            .for_each(|(term, (_, state))| term.add_information(kind, state, &mut information));
        information
    }

    /// Minus the fit function, as a log-likelihood is. It overwrites `gradient`.
    pub fn rise(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        let value = self.evaluate(params, gradient, &mut Vec::new())?;
        gradient.iter_mut().for_each(|slope| *slope = -*slope);
        Ok(-value)
    }

    /// The gradient and the states at `params`.
    pub fn at(&self, params: &[f64]) -> Feasible<(Vec<f64>, States<T>)> {
        let (mut gradient, mut states) = (vec![0.0; self.n_free], Vec::new());
        self.evaluate(params, &mut gradient, &mut states)?;
        Ok((gradient, states))
    }
}

impl<T: Term> Objective for Groups<T> {
    type Workspace = States<T>;

    fn workspace(&self) -> States<T> {
        Vec::new()
    }

    fn evaluate(&self, params: &[f64], gradient: &mut [f64], states: &mut States<T>) -> Feasible<f64> {
        gradient.fill(0.0);
        states.clear();
        for term in &self.terms {
            states.push(term.evaluate(params, gradient)?);
        }
        Ok(states.iter().map(|(value, _)| value).sum())
    }

    fn curvature(&self, kind: Curvature, _: &[f64], states: &mut States<T>) -> Matrix {
        self.information(
            if kind == Curvature::Observed { Information::Observed } else { Information::Scoring },
            states,
        )
    }
}

/// How far one block's implied moments are from a sample.
pub trait Discrepancy: Sync + Send {
    fn evaluate(&self, implied: &Implied) -> Feasible<Evaluation>;

    /// Second derivatives for each pair of directions, as if the moments were linear in them.
    fn information(
        &self,
        kind: Information,
        structure: &Structure,
        implied: &Implied,
        at: &Evaluation,
    ) -> Matrix;

    /// The number of rows, if the expected information is that of complete normal rows under the model.
    fn normal_rows(&self) -> Option<f64> {
        None
    }
}

pub struct Evaluation {
    pub value: f64,
    pub slope: Slope,
    /// `Σ⁻¹`, where the discrepancy needs it; otherwise empty.
    pub precision: Matrix,
}

/// The term of a group with one block.
pub struct Single<'a> {
    pub structure: Structure,
    pub discrepancy: &'a dyn Discrepancy,
}

impl<'a> Groups<Single<'a>> {
    /// One discrepancy for each block of `model`.
    pub fn single(model: &Model, discrepancies: impl IntoIterator<Item = &'a dyn Discrepancy>) -> Self {
        let term = |(block, discrepancy)| Single { structure: Structure::new(block), discrepancy };
        Self {
            terms: model.blocks.iter().cloned().zip(discrepancies).map(term).collect(),
            n_free: model.n_free,
        }
    }
}

impl Term for Single<'_> {
    type State = (Implied, Evaluation);

    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<(f64, Self::State)> {
        let implied = self.structure.implied(params)?;
        let evaluation = self.discrepancy.evaluate(&implied)?;
        self.structure.add_gradient(&implied, &evaluation.slope, gradient);
        Ok((evaluation.value, (implied, evaluation)))
    }

    fn add_information(
        &self,
        kind: Information,
        (implied, evaluation): &Self::State,
        information: &mut Matrix,
    ) {
        let mut block = self.discrepancy.information(kind, &self.structure, implied, evaluation);
        if kind == Information::Observed {
            block = block.plus(1.0, &self.structure.bend(implied, &evaluation.slope));
        }
        information.add_at(&self.structure.params, &self.structure.params, &block);
    }

    fn information_of_new(&self, state: &Self::State, new: Range<usize>) -> (Matrix, Vec<f64>) {
        let Some(count) = self.discrepancy.normal_rows() else { return from_whole(self, state, new) };
        let gram = state.0.basis.sandwich(&state.1.precision);
        let (added, old): (Vec<&Direction>, Vec<_>) =
            self.structure.directions.iter().partition(|d| new.contains(&d.param));
        let (mut cross, mut own) = (Matrix::zeros(new.start, new.len()), vec![0.0; new.len()]);
        for b in added {
            let column = cross.col_mut(b.param - new.start);
            old.iter().for_each(|a| column[a.param] += count * expected_entry(&gram, a, b));
            own[b.param - new.start] = count * expected_entry(&gram, b, b);
        }
        (cross, own)
    }
}
