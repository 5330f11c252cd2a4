//! The posterior density of the coordinates, with its mode and its curvature there.

use super::links::{Link, Links, Undone};
use super::{Prior, Target};
use crate::control::Control;
use crate::error::{Error, Feasible, Infeasible, Result};
use crate::estimate::{Curvature, Objective, Settings, minimize};
use crate::likelihood::positive;
use crate::numeric::{Matrix, differences};
use crate::params::Constraints;

/// The mode only centres the sampler, so it need not be exact.
const ROUGH: Settings = Settings { max_iter: 200, tolerance: 1e-3, n_starts: None };

pub struct Posterior<'a> {
    pub target: &'a dyn Target,
    pub prior: Prior,
    links: Links<'a>,
    pub control: &'a Control,
}

impl<'a> Posterior<'a> {
    pub fn new(
        target: &'a dyn Target,
        prior: &Prior,
        links: &'a [Link],
        control: &'a Control,
    ) -> Result<Self> {
        Ok(Self { target, prior: prior.clone().normalized()?, links: Links::new(links), control })
    }

    pub fn values(&self, params: &[f64]) -> Vec<f64> {
        self.links.values(params)
    }

    pub fn params(&self, values: &[f64]) -> Feasible<Vec<f64>> {
        Ok(self.links.undo(values)?.params)
    }

    /// The log-likelihood and the log prior. `gradient` gets the slopes of their sum.
    pub fn terms(&self, coordinates: &[f64], gradient: &mut [f64]) -> Feasible<[f64; 2]> {
        let values = self.prior.values(coordinates);
        if !self.prior.allows(&values) {
            return Err(Infeasible::NotPositiveDefinite);
        }
        let (undone, mut slopes) = (self.links.undo(&values)?, vec![0.0; values.len()]);
        let loglik = self.target.evaluate(&undone.params, &mut slopes)?;
        undone.pull(&mut slopes);
        let log_prior = self.prior.pull(coordinates, &values, slopes, gradient)?;
        let is_finite = (loglik + log_prior).is_finite() && gradient.iter().all(|slope| slope.is_finite());
        if is_finite { Ok([loglik, log_prior]) } else { Err(Infeasible::NotFinite) }
    }

    /// The same without the gradient; `−∞` where the model is undefined.
    pub fn heights(&self, coordinates: &[f64]) -> [f64; 2] {
        self.terms(coordinates, &mut vec![0.0; coordinates.len()]).unwrap_or([f64::NEG_INFINITY; 2])
    }

    /// The information carried to the coordinates, plus the prior's precision.
    pub fn precision(&self, coordinates: &[f64]) -> Feasible<Matrix> {
        let undone = self.links.undo(&self.prior.values(coordinates))?;
        let information =
            self.jacobian(coordinates, &undone)?.sandwich(&self.target.information(&undone.params)?);
        Ok(positive(information).plus(1.0, &Matrix::from_diagonal(&self.prior.precisions(coordinates))))
    }

    /// Parameters × coordinates. Only the prior's maps are differenced: their coordinates either have
    /// a scale near 1, or are the values themselves.
    fn jacobian(&self, coordinates: &[f64], undone: &Undone) -> Feasible<Matrix> {
        let steps = Vec::from_iter(coordinates.iter().map(|at| if at.abs() > 50.0 { at.abs() } else { 1.0 }));
        let moved = |by: &[f64]| {
            Ok(self.prior.values(&Vec::from_iter((0..by.len()).map(|k| coordinates[k] + steps[k] * by[k]))))
        };
        let inner = differences::jacobian(&vec![0.0; coordinates.len()], &moved)?;
        let size = undone.params.len();
        let mut outer = Matrix::identity(size);
        (0..size).for_each(|j| undone.pull(outer.col_mut(j)));
        Ok(outer.t_dot(&Matrix::from_fn(size, steps.len(), |j, k| inner[(j, k)] / steps[k])))
    }

    /// The highest point that is reached from the `estimate`, or from the model's own start.
    pub fn mode(&self, estimate: &[f64]) -> Result<Vec<f64>> {
        let mut best = None::<(f64, Vec<f64>)>;
        for start in [Some(estimate.to_vec()), self.target.start()].into_iter().flatten() {
            let near = [false, true].map(|uncorrelated| self.prior.near(&self.values(&start), uncorrelated));
            let Some(start) = near.iter().find(|at| self.heights(at)[0].is_finite()) else { continue };
            let found = minimize(self, &Constraints::default(), start, ROUGH, &mut (), self.control)?;
            if best.as_ref().is_none_or(|best| found.value < best.0 - 0.1) {
                best = Some((found.value, found.params));
            }
        }
        let message = "no parameters were found that both the priors and the model allow. Widen the priors.";
        best.map(|best| best.1).ok_or_else(|| Error::Model(message.into()))
    }
}

/// Minus the log density, with folded variances on the log scale: at 0 they would have no curvature.
impl Objective for Posterior<'_> {
    type Workspace = ();

    fn workspace(&self) {}

    fn evaluate(&self, coordinates: &[f64], gradient: &mut [f64], _: &mut ()) -> Feasible<f64> {
        let [loglik, log_prior] = self.terms(coordinates, gradient)?;
        gradient.iter_mut().for_each(|slope| *slope = -*slope);
        let mut value = -loglik - log_prior;
        for k in self.prior.folded() {
            value -= coordinates[k].abs().ln();
            gradient[k] -= coordinates[k].recip();
        }
        Ok(value)
    }

    fn curvature(&self, _: Curvature, coordinates: &[f64], _: &mut ()) -> Matrix {
        self.precision(coordinates).unwrap_or_else(|_| Matrix::identity(coordinates.len()))
    }
}
