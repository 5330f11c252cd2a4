//! The likelihood for one search, in which the modes begin where they were at the best point so far.

use std::sync::Mutex;

use super::General;
use crate::error::{Feasible, Infeasible};
use crate::likelihood::{Likelihood, UnitScores, positive};
use crate::numeric::Matrix;
use crate::numeric::random::Stream;

pub struct Trail<'a> {
    model: &'a General<'a>,
    best: Mutex<Best>,
}

struct Best {
    params: Vec<f64>,
    modes: Vec<Vec<f64>>,
    totals: Vec<f64>,
}

impl<'a> Trail<'a> {
    pub fn new(model: &'a General<'a>) -> Self {
        Self {
            model,
            best: Mutex::new(Best { params: Vec::new(), modes: model.modes.clone(), totals: Vec::new() }),
        }
    }
}

impl Likelihood for Trail<'_> {
    fn n_units(&self) -> usize {
        0
    }

    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        let mut best = self.best.lock().unwrap();
        // Far away the approximation can have false maxima, so `Λ` may at most double in a step.
        let mut moves = params.iter().zip(&best.params).skip(self.model.first_effect());
        if moves.any(|(new, old)| (new - old).abs() > old.abs().max(1.0)) {
            return Err(Infeasible::NotFinite);
        }
        // Quadrature hardly depends on where its nodes are centred.
        let tolerance = if self.model.grid.count < 5 { 1e-9 } else { 1e-6 };
        let (totals, modes) = self.model.totals(params, &best.modes, &self.model.grid, tolerance)?;
        let loglik = totals[params.len()];
        gradient.copy_from_slice(&totals[..params.len()]);
        if best.totals.last().is_none_or(|&highest| loglik > highest - 1e-6) {
            *best = Best { params: params.to_vec(), modes, totals };
        }
        Ok(loglik)
    }

    fn log_densities(&self, _: &[f64]) -> Feasible<Vec<f64>> {
        unreachable!("a trail has no units")
    }

    fn scores<'a>(&'a self, _: &'a [f64]) -> Feasible<UnitScores<'a>> {
        unreachable!("a trail has no units")
    }

    fn scoring(&self, params: &[f64]) -> Option<Matrix> {
        let (model, best) = (self.model, &*self.best.lock().unwrap());
        let rough = model.rough_information(params, &best.modes);
        let mut curvature = rough.map_or_else(|_| Matrix::identity(params.len()), positive);
        model.effects.bend(&mut curvature, params, &best.totals);
        Some(curvature)
    }

    fn start(&self, index: usize, stream: &mut Stream) -> Vec<f64> {
        self.model.start(index, stream)
    }
}
