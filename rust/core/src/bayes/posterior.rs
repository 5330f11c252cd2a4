//! The posterior density of the coordinates, with its mode and its curvature there.

use serde::Deserialize;

use super::{Prior, Target};
use crate::control::Control;
use crate::error::{Error, Feasible, Infeasible, Result};
use crate::estimate::{Curvature, Objective, Settings, minimize};
use crate::likelihood::positive;
use crate::numeric::{Matrix, differences};
use crate::params::{Constraints, Transform};

/// The mode only centres the sampler, so it need not be exact.
const ROUGH: Settings = Settings { max_iter: 200, tolerance: 1e-3, n_starts: None };

/// Transforms the entries at these positions. The parameters become the values through each link in turn.
#[derive(Debug, Clone, Deserialize)]
pub struct Link(pub Vec<usize>, pub Transform);

pub struct Posterior<'a> {
    pub target: &'a dyn Target,
    pub prior: Prior,
    /// With the inverse of the Jacobian, where that is constant and not diagonal.
    links: Vec<(&'a Link, Option<Matrix>)>,
    pub control: &'a Control,
}

fn at(positions: &[usize], all: &[f64]) -> Vec<f64> {
    positions.iter().map(|&j| all[j]).collect()
}

fn put(positions: &[usize], some: &[f64], all: &mut [f64]) {
    positions.iter().zip(some).for_each(|(&j, &value)| all[j] = value);
}

impl<'a> Posterior<'a> {
    pub fn new(
        target: &'a dyn Target,
        prior: &Prior,
        links: &'a [Link],
        control: &'a Control,
    ) -> Result<Self> {
        let inverse = |Link(positions, transform): &Link| {
            let is_linear = matches!(transform, Transform::Linear { .. });
            is_linear.then(|| transform.jacobian(&vec![0.0; positions.len()]).inverse()).flatten()
        };
        let links = links.iter().map(|link| (link, inverse(link))).collect();
        Ok(Self { target, prior: prior.clone().normalized()?, links, control })
    }

    pub fn values(&self, params: &[f64]) -> Vec<f64> {
        let mut values = params.to_vec();
        for (Link(positions, transform), _) in &self.links {
            put(positions, &transform.values(&at(positions, &values)), &mut values);
        }
        values
    }

    pub fn params(&self, values: &[f64]) -> Feasible<Vec<f64>> {
        let mut params = values.to_vec();
        for (Link(positions, transform), inverse) in self.links.iter().rev() {
            let mut own = at(positions, &params);
            if let (Transform::Linear { shift, .. }, Some(inverse)) = (transform, inverse) {
                own.iter_mut().zip(shift).for_each(|(value, shift)| *value -= shift);
                put(positions, &inverse.apply(&own), &mut params);
            } else {
                put(positions, &transform.params(&own)?, &mut params);
            }
        }
        if params.iter().all(|param| param.is_finite()) { Ok(params) } else { Err(Infeasible::NotFinite) }
    }

    /// From slopes in the parameters to slopes in the values.
    fn pull(&self, params: &[f64], slopes: &mut [f64]) -> Feasible<()> {
        let mut entries = params.to_vec();
        for (Link(positions, transform), inverse) in &self.links {
            let (own, inputs) = (at(positions, slopes), at(positions, &entries));
            put(positions, &transform.values(&inputs), &mut entries);
            let jacobian = || transform.jacobian(&inputs);
            let pulled = match (transform, inverse) {
                (_, Some(inverse)) => inverse.t_apply(&own),
                (Transform::Scaled { scales, .. }, _) => own.iter().zip(scales).map(|(a, b)| a / b).collect(),
                _ if own.len() == 1 => vec![own[0] / jacobian()[(0, 0)]],
                _ => jacobian().inverse().ok_or(Infeasible::NotFinite)?.t_apply(&own),
            };
            put(positions, &pulled, slopes);
        }
        Ok(())
    }

    /// The log-likelihood and the log prior. `gradient` gets the slopes of their sum.
    pub fn terms(&self, coordinates: &[f64], gradient: &mut [f64]) -> Feasible<[f64; 2]> {
        let values = self.prior.values(coordinates);
        if !self.prior.allows(&values) {
            return Err(Infeasible::NotPositiveDefinite);
        }
        let (params, mut slopes) = (self.params(&values)?, vec![0.0; values.len()]);
        let loglik = self.target.evaluate(&params, &mut slopes)?;
        self.pull(&params, &mut slopes)?;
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
        let (values, params) =
            (self.prior.values(coordinates), |at: &[f64]| self.params(&self.prior.values(at)));
        let jacobian = self.jacobian(coordinates, &values, &params(coordinates)?)?;
        let information = jacobian.sandwich(&self.target.information(&params(coordinates)?)?);
        Ok(positive(information).plus(1.0, &Matrix::from_diagonal(&self.prior.precisions(coordinates))))
    }

    /// Parameters × coordinates. Only the prior's maps are differenced: their coordinates either have
    /// a scale near 1, or are the values themselves.
    fn jacobian(&self, coordinates: &[f64], values: &[f64], params: &[f64]) -> Feasible<Matrix> {
        let steps = Vec::from_iter(coordinates.iter().map(|at| if at.abs() > 50.0 { at.abs() } else { 1.0 }));
        let moved = |by: &[f64]| {
            Ok(self.prior.values(&Vec::from_iter((0..by.len()).map(|k| coordinates[k] + steps[k] * by[k]))))
        };
        let inner = differences::jacobian(&vec![0.0; coordinates.len()], &moved)?;
        let mut outer = Matrix::identity(values.len());
        (0..values.len()).try_for_each(|j| self.pull(params, outer.col_mut(j)))?;
        Ok(outer.t_dot(&Matrix::from_fn(values.len(), steps.len(), |j, k| inner[(j, k)] / steps[k])))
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
