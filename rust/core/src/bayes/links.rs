//! Between a model's own parameters and the values that priors are stated on.

use std::borrow::Cow;

use serde::Deserialize;

use crate::error::{Feasible, Infeasible};
use crate::numeric::Matrix;
use crate::params::Transform;

/// Transforms the entries at these positions. The parameters become the values through each link in turn.
#[derive(Debug, Clone, Deserialize)]
pub struct Link(pub Vec<usize>, pub Transform);

/// Each link with the inverse of its Jacobian, where that is constant and not diagonal.
pub struct Links<'a>(Vec<(&'a Link, Option<Matrix>)>);

/// The derivatives of some inputs of a link in its outputs.
enum Slope<'a> {
    One(usize, f64),
    Several(&'a [usize], Cow<'a, Matrix>),
}

/// The parameters at some values, with the way back.
pub struct Undone<'a> {
    pub params: Vec<f64>,
    /// The last link is first.
    slopes: Vec<Slope<'a>>,
}

fn at(positions: &[usize], all: &[f64]) -> Vec<f64> {
    positions.iter().map(|&j| all[j]).collect()
}

fn put(positions: &[usize], some: &[f64], all: &mut [f64]) {
    positions.iter().zip(some).for_each(|(&j, &value)| all[j] = value);
}

/// Input `k` and its derivative in output `k`, for a transform that treats each entry alone.
fn undo_entry(transform: &Transform, k: usize, value: f64) -> Option<[f64; 2]> {
    Some(match transform {
        Transform::Scaled { scales, shift } => [(value - shift[k]) / scales[k], scales[k].recip()],
        Transform::Positive { scale, power } => [(value / scale).ln() / power, (power * value).recip()],
        Transform::Covariance { matrix } if matrix.len() == 1 => {
            let root = value.sqrt() / matrix[0][0].abs();
            [root, 0.5 * root / value]
        }
        _ => return None,
    })
}

impl<'a> Links<'a> {
    pub fn new(links: &'a [Link]) -> Self {
        let inverse = |Link(positions, transform): &Link| {
            let is_linear = matches!(transform, Transform::Linear { .. });
            is_linear.then(|| transform.jacobian(&vec![0.0; positions.len()]).inverse()).flatten()
        };
        Self(links.iter().map(|link| (link, inverse(link))).collect())
    }

    pub fn values(&self, params: &[f64]) -> Vec<f64> {
        let mut values = params.to_vec();
        for (Link(positions, transform), _) in &self.0 {
            put(positions, &transform.values(&at(positions, &values)), &mut values);
        }
        values
    }

    pub fn undo(&self, values: &[f64]) -> Feasible<Undone<'_>> {
        let (mut params, mut slopes) = (values.to_vec(), Vec::with_capacity(values.len()));
        for (Link(positions, transform), inverse) in self.0.iter().rev() {
            let before = slopes.len();
            for (k, &j) in positions.iter().enumerate() {
                let Some([param, slope]) = undo_entry(transform, k, params[j]) else { break };
                params[j] = param;
                slopes.push(Slope::One(j, slope));
            }
            if slopes.len() > before {
                continue;
            }
            let mut own = at(positions, &params);
            let (own, inverse) =
                if let (Transform::Linear { shift, .. }, Some(inverse)) = (transform, inverse) {
                    own.iter_mut().zip(shift).for_each(|(value, shift)| *value -= shift);
                    (inverse.apply(&own), Cow::Borrowed(inverse))
                } else {
                    let own = transform.params(&own)?;
                    let inverse = transform.jacobian(&own).inverse().ok_or(Infeasible::NotFinite)?;
                    (own, Cow::Owned(inverse))
                };
            put(positions, &own, &mut params);
            slopes.push(Slope::Several(positions, inverse));
        }
        let is_finite = params.iter().all(|param| param.is_finite());
        is_finite.then_some(Undone { params, slopes }).ok_or(Infeasible::NotFinite)
    }
}

impl Undone<'_> {
    /// From slopes in the parameters to slopes in the values.
    pub fn pull(&self, slopes: &mut [f64]) {
        for slope in self.slopes.iter().rev() {
            match slope {
                Slope::One(j, slope) => slopes[*j] *= slope,
                Slope::Several(positions, inverse) => {
                    put(positions, &inverse.t_apply(&at(positions, slopes)), slopes);
                }
            }
        }
    }
}
