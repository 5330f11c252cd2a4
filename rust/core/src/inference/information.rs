//! From an information matrix to a covariance matrix, under constraints and without identification.
//!
//! In parameters scaled to unit information, let the columns of `Q` be an orthonormal basis of
//! the directions that are excluded: the normals of binding constraints, and whatever is left
//! that the data say nothing about. With `P = I − QQᵀ`,
//!
//! ```text
//! V = (P H P + QQᵀ)⁻¹ − QQᵀ
//! ```
//!
//! is the inverse of `H` on the remaining directions. It is the right covariance for every
//! function of the parameters that is identified.

use crate::error::{Feasible, Infeasible};
use crate::estimate::Minimum;
use crate::numeric::{Cholesky, Matrix, dot, orthogonalize};
use crate::params::Constraints;

/// A direction with less scaled information than this is not identified. Rounding leaves about
/// 1e-15 in a direction with none; at 1e-11 a standard error is inflated 300,000 times.
const LEAST_INFORMATION: f64 = 1e-11;

/// The directions in which the estimates can vary and the data can tell.
#[derive(Debug, Clone)]
pub struct Tangent {
    /// 0 for a parameter that is held on a bound.
    scales: Vec<f64>,
    /// `Q`, constraint normals first.
    excluded: Vec<Vec<f64>>,
    /// The number of independent equality constraints.
    pub n_equalities: usize,
    /// The number of independent general constraints that bind, equalities included.
    pub n_binding: usize,
    /// The parameters that sit on a bound.
    pub held: Vec<usize>,
}

impl Tangent {
    /// Finds the directions at `minimum`, and inverts `information` on them.
    ///
    /// `information` must be a Gram matrix, such as the expected or first-order information:
    /// those are singular to rounding error in an unidentified model, a Hessian only roughly.
    pub fn new(
        information: &Matrix,
        constraints: &Constraints,
        minimum: &Minimum,
    ) -> Feasible<(Self, Matrix)> {
        Self::with_normals(information, constraints, minimum, &[])
    }

    /// The same under further equalities, which have these gradients.
    pub fn with_normals(
        information: &Matrix,
        constraints: &Constraints,
        minimum: &Minimum,
        normals: &[Vec<f64>],
    ) -> Feasible<(Self, Matrix)> {
        let held = constraints.held(&minimum.params);
        let mut scales = information.unit_scales();
        held.iter().for_each(|&param| scales[param] = 0.0);
        let mut tangent = Self { scales, excluded: Vec::new(), n_equalities: 0, n_binding: 0, held };
        for normal in normals {
            tangent.n_binding += usize::from(tangent.exclude(&tangent.scaled(normal)));
        }
        tangent.n_equalities = normals.len();
        for ((rule, equality), &multiplier) in constraints.general().zip(&minimum.multipliers) {
            if (equality || multiplier != 0.0)
                && tangent.exclude(&tangent.scaled(&rule.evaluate(&minimum.params).1))
            {
                tangent.n_binding += 1;
                tangent.n_equalities += usize::from(equality);
            }
        }
        // The largest eigenvalue of an inverse is at most its trace.
        let projected = tangent.project(information);
        let inverse = Cholesky::new(projected.clone()).map(|factor| factor.inverse());
        if let Some(inverse) = inverse.ok().filter(|inverse| inverse.trace() < 1.0 / LEAST_INFORMATION) {
            let covariance = tangent.restore(inverse);
            return Ok((tangent, covariance));
        }
        let (values, vectors) = projected.eigen()?;
        for k in (0..values.len()).filter(|&k| values[k] < LEAST_INFORMATION) {
            tangent.exclude(vectors.col(k));
        }
        let covariance = tangent.invert(information)?;
        Ok((tangent, covariance))
    }

    /// The inverse of any information matrix on these directions.
    pub fn invert(&self, information: &Matrix) -> Feasible<Matrix> {
        let inverse = Cholesky::new(self.project(information))?.inverse();
        if inverse.is_finite() { Ok(self.restore(inverse)) } else { Err(Infeasible::NotFinite) }
    }

    /// The number of independent directions that the data do not identify.
    pub fn deficiency(&self) -> usize {
        self.excluded.len() - self.n_binding
    }

    /// Whether a function of the parameters with this gradient is identified.
    pub fn identifies(&self, gradient: &[f64]) -> bool {
        let gradient = self.scaled(gradient);
        let blind = self.excluded[self.n_binding..].iter().map(|axis| dot(axis, &gradient).powi(2));
        blind.sum::<f64>() <= 1e-8 * dot(&gradient, &gradient)
    }

    /// Whether the constraints leave a function with this gradient no room to vary.
    pub fn fixes(&self, gradient: &[f64]) -> bool {
        let gradient = self.scaled(gradient);
        let rest = orthogonalize(&self.excluded[..self.n_binding], &gradient).1;
        dot(&rest, &rest) <= 1e-20 * dot(&gradient, &gradient)
    }

    fn scaled(&self, gradient: &[f64]) -> Vec<f64> {
        gradient.iter().zip(&self.scales).map(|(slope, scale)| slope * scale).collect()
    }

    /// Adds a direction to `Q`; false if it was in its span already.
    fn exclude(&mut self, direction: &[f64]) -> bool {
        let rest = orthogonalize(&self.excluded, direction).1;
        let length = dot(&rest, &rest).sqrt();
        let new = length > 1e-8 * dot(direction, direction).sqrt();
        if new {
            self.excluded.push(rest.iter().map(|value| value / length).collect());
        }
        new
    }

    fn basis(&self) -> Matrix {
        Matrix::from_columns(self.scales.len(), &self.excluded)
    }

    /// `P H P + QQᵀ`, with 1 on the diagonal for held parameters.
    fn project(&self, information: &Matrix) -> Matrix {
        let mut result = information.clone().rescaled(&self.scales);
        self.held.iter().for_each(|&param| result[(param, param)] = 1.0);
        if !self.excluded.is_empty() {
            let basis = self.basis();
            let right = result.dot(&basis).dot_t(&basis);
            result = result.plus(-1.0, &right);
            let left = basis.dot(&basis.t_dot(&result));
            result = result.plus(-1.0, &left).plus(1.0, &basis.dot_t(&basis));
        }
        result
    }

    /// From the inverse of [`Self::project`] to a covariance in the parameters' own units.
    fn restore(&self, mut inverse: Matrix) -> Matrix {
        if !self.excluded.is_empty() {
            let basis = self.basis();
            inverse = inverse.plus(-1.0, &basis.dot_t(&basis));
            // What is left for a parameter that the constraints fix is rounding error.
            let fixed = |param: usize| if inverse[(param, param)] < 1e-13 { 0.0 } else { 1.0 };
            let keep: Vec<f64> = (0..self.scales.len()).map(fixed).collect();
            inverse = inverse.rescaled(&keep);
        }
        inverse.rescaled(&self.scales)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::params::Expression;
    use crate::params::expression::{Binary, Step};
    use crate::testing::{assert_close, random_covariance};

    fn at_zero(size: usize, n_constraints: usize) -> Minimum {
        let (params, multipliers) = (vec![0.0; size], vec![0.0; n_constraints]);
        Minimum { gradient: params.clone(), params, value: 0.0, multipliers, iterations: 0, converged: true }
    }

    /// The first two parameters move together, the last not at all.
    fn merged() -> Matrix {
        Matrix::from_vec(4, 2, vec![1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0])
    }

    #[test]
    fn constraints_give_the_covariance_of_the_smaller_model() {
        let information = random_covariance(4, 3).rescaled(&[1e-4, 1e-3, 1e5, 1.0]);
        let same = Expression(vec![Step::Param(0), Step::Param(1), Step::Binary(Binary::Subtract, 0, 1)]);
        let constraints =
            Constraints { equal: vec![same.clone(), same], lower: vec![(3, 0.0)], ..Default::default() };
        let (tangent, covariance) = Tangent::new(&information, &constraints, &at_zero(4, 2)).unwrap();
        let expected = merged().transpose().sandwich(&merged().sandwich(&information).inverse().unwrap());
        let scales = expected.unit_scales();
        assert_close(covariance.rescaled(&scales).as_slice(), expected.rescaled(&scales).as_slice(), 1e-9);
        assert_eq!((tangent.n_equalities, tangent.deficiency(), &tangent.held[..]), (1, 0, &[3][..]));
        assert!(tangent.fixes(&[1.0, -1.0, 0.0, 5.0]) && !tangent.fixes(&[1.0, 0.0, 0.0, 0.0]));
    }

    #[test]
    fn names_what_is_not_identified_and_keeps_the_rest() {
        let smaller = random_covariance(2, 4);
        let information = merged().transpose().sandwich(&smaller);
        let (tangent, covariance) =
            Tangent::new(&information, &Constraints::default(), &at_zero(4, 0)).unwrap();
        let is_known = [0, 1, 2, 3].map(|param| tangent.identifies(Matrix::identity(4).col(param)));
        assert_eq!((is_known, tangent.deficiency()), ([false, false, true, false], 2));
        assert!(tangent.identifies(&[1.0, 1.0, 0.0, 0.0]) && !tangent.identifies(&[1.0, 0.0, 0.0, 0.0]));
        assert_close(merged().sandwich(&covariance).as_slice(), smaller.inverse().unwrap().as_slice(), 1e-10);
    }
}
