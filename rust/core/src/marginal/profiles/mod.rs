//! Latent profiles: a mixture of multivariate normal distributions with structured covariances.

mod component;
mod derivatives;
mod frame;
mod slopes;
mod starts;
mod structure;
#[cfg(test)]
mod tests;

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::Deserialize;

use self::component::Normal;
use self::slopes::Slopes;
pub(super) use self::starts::Partitions;
use self::structure::{Sharing, Structure};
use super::{Data, Model, Outcomes, Simulate};
use crate::numeric::Matrix;
use crate::numeric::random::Stream;

/// The variables are the columns of `Data::values`, standardized.
#[derive(Debug, Clone, Deserialize)]
pub struct Profiles {
    /// Of the volume, the shape and the orientation.
    sharing: [Sharing; 3],
    /// What each variable was divided by.
    scales: Vec<f64>,
}

impl Profiles {
    fn structure(&self, n_classes: usize) -> Structure {
        Structure::new(self.sharing, &self.scales, n_classes)
    }

    /// For each column of `params`, and class after class: the standardized means, variances, and
    /// any covariances, column after column of the lower triangle.
    pub fn moments(&self, n_classes: usize, params: &Matrix) -> Matrix {
        let structure = self.structure(n_classes);
        let (pairs, mut values) = (structure.pairs(), Vec::new());
        for class in (0..params.cols()).flat_map(|draw| structure.classes(params.col(draw))) {
            let covariance = structure.covariance(&class);
            values.extend(class.mean);
            values.extend(
                pairs.iter().map(|&(i, j)| covariance[(i, if structure.is_diagonal() { 0 } else { j })]),
            );
        }
        Matrix::from_vec(n_classes * (structure.size + pairs.len()), params.cols(), values)
    }

    /// The derivatives of [`Self::moments`]: moments × parameters.
    pub fn jacobian(&self, n_classes: usize, params: &[f64]) -> Matrix {
        let structure = self.structure(n_classes);
        let (size, pairs) = (structure.size, structure.pairs());
        let mut jacobian = Matrix::zeros(n_classes * (size + pairs.len()), params.len());
        for (k, class) in structure.classes(params).iter().enumerate() {
            let spreads = if structure.is_diagonal() {
                Matrix::from_diagonal(structure.covariance(class).col(0))
            } else {
                Slopes::new(&structure, class).jacobian(&pairs)
            };
            for (own, param, factor) in structure.links(k) {
                let column = &mut jacobian.col_mut(param)[k * (size + pairs.len())..][..size + pairs.len()];
                match own.checked_sub(size) {
                    None => column[own] += factor,
                    Some(own) => crate::numeric::add_scaled(&mut column[size..], factor, spreads.col(own)),
                }
            }
        }
        jacobian
    }
}

impl Model for Profiles {
    type Component<'a> = Normal<'a>;

    fn component<'a>(
        &'a self,
        data: Data<'a>,
        n_classes: usize,
        _: Option<&[usize]>,
        weights: Option<&[f64]>,
    ) -> Normal<'a> {
        Normal::new(data.values, self.structure(n_classes), &self.scales, weights)
    }
}

impl Simulate for Profiles {
    fn simulate(
        &self,
        _: Data<'_>,
        n_classes: usize,
        params: &[f64],
        classes: &[usize],
        stream: &mut Stream,
        outcomes: &mut Outcomes,
    ) {
        let structure = self.structure(n_classes);
        let known = structure.classes(params);
        let root =
            |class| if structure.is_diagonal() { structure.covariance(class) } else { structure.root(class) };
        let roots: Vec<Matrix> = known.iter().map(root).collect();
        for (row, &k) in classes.iter().enumerate() {
            let mut noise =
                Vec::from_iter((0..structure.size).map(|_| stream.sample::<f64, _>(StandardNormal)));
            if structure.is_diagonal() {
                noise.iter_mut().zip(roots[k].col(0)).for_each(|(noise, variance)| *noise *= variance.sqrt());
            } else {
                noise = roots[k].apply(&noise);
            }
            let targets = outcomes.values[row..].iter_mut().step_by(classes.len());
            for ((target, mean), noise) in
                targets.zip(&known[k].mean).zip(noise).filter(|((target, _), _)| !target.is_nan())
            {
                *target = mean + noise;
            }
        }
    }
}
