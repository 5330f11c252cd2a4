//! A group's items and the distribution of their factors.

use crate::error::Feasible;
use crate::family::MISSING;
use crate::latent::item::{Curve, Scratch, Strip, Terms};
use crate::latent::{Group, Rows, Values, Variable};
use crate::numeric::simd::{BLOCK, Lane, Vector};
use crate::numeric::{Cholesky, Columns, Matrix};

pub type Buffers = (Scratch, Terms);

pub struct Bank<'a> {
    pub values: Values<'a>,
    /// The latent variables that items depend on. Their positions in this list are the *axes*.
    pub factors: Vec<usize>,
    /// Of the factors, given the covariates.
    pub covariance: Cholesky,
    /// For each item: its axes, each with its coefficient in every predictor.
    pub loadings: Vec<Vec<(usize, Vec<f64>)>>,
}

impl<'a> Bank<'a> {
    pub fn new(group: &'a Group, params: &[f64]) -> Feasible<Self> {
        let values = Values::new(group, params)?;
        let factors = Vec::from_iter(group.latents().into_iter().filter(|&latent| group.needs(latent)));
        let covariance = Cholesky::new(values.system.covariance.select(&factors, &factors))?;
        let loadings = |curve: &Curve| {
            let slopes = factors.iter().map(|&factor| Vec::from_iter(curve.slopes(factor)));
            Vec::from_iter(slopes.enumerate().filter(|(_, slopes)| !slopes.is_empty()))
        };
        Ok(Self { loadings: values.curves.iter().map(loadings).collect(), values, factors, covariance })
    }

    pub fn n_items(&self) -> usize {
        self.values.curves.len()
    }

    pub fn levels(&self, item: usize) -> usize {
        self.values.curves[item].item.levels
    }

    /// Each variable in a block of rows, whose last fills the lanes. The latent ones are at `theta`, or
    /// else at their means.
    pub fn lanes(&self, data: &Rows, rows: &[usize], theta: Option<Columns>) -> Vec<Lane> {
        let group = self.values.group;
        let gather = |column: &[f64]| Lane::from_fn(|i| column[rows[i.min(rows.len() - 1)]]);
        let mut lanes = Vec::from_iter(group.variables.iter().map(|variable| match *variable {
            Variable::One => Vector([1.0; BLOCK]),
            Variable::Given(column) => gather(data.values.col(column)),
            _ => Lane::ZERO,
        }));
        for (column, latent) in group.latents().into_iter().enumerate() {
            lanes[latent] =
                theta.map_or_else(|| self.mean(latent, &lanes), |theta| gather(theta.col(column)));
        }
        lanes
    }

    /// Of a latent variable, given the covariates.
    pub fn mean(&self, latent: usize, lanes: &[Lane]) -> Lane {
        let system = &self.values.system;
        Lane::from_fn(|i| system.inputs.iter().map(|&j| system.effects[(latent, j)] * lanes[j][i]).sum())
    }

    /// Each item's codes in a block of rows. Past its end they are missing.
    pub fn answers(&self, data: &Rows, rows: &[usize]) -> Vec<Lane> {
        let gather =
            |codes: &[u8]| Lane::from_fn(|i| f64::from(rows.get(i).map_or(MISSING, |&row| codes[row])));
        self.values.curves.iter().map(|curve| gather(data.codes.col(curve.item.column))).collect()
    }

    /// Of each level of an item.
    pub fn probabilities(&self, item: usize, lanes: &[Lane], (scratch, terms): &mut Buffers) -> Vec<Lane> {
        self.values.curves[item].probabilities(Strip { lanes, count: BLOCK }, scratch, terms)
    }

    /// The regression of all latent variables on the factors: its slopes, and its residual variances.
    pub fn regression(&self) -> (Matrix, Vec<f64>) {
        let (latents, whole) = (self.values.group.latents(), &self.values.system.covariance);
        let shared = whole.select(&latents, &self.factors);
        let slopes = shared.dot(&self.covariance.inverse());
        let explained = slopes.dot_t(&shared).diagonal();
        (slopes, latents.iter().zip(explained).map(|(&j, part)| (whole[(j, j)] - part).max(0.0)).collect())
    }
}

/// The mean of `value(level)`, given each level's probabilities.
pub fn expect(probabilities: &[Lane], value: impl Fn(usize) -> f64) -> Lane {
    let mut sum = Lane::ZERO;
    for (level, lane) in probabilities.iter().enumerate() {
        let value = value(level);
        sum.update(|i, sum| sum + value * lane[i]);
    }
    sum
}
