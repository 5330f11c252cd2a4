//! Factors that are rotated together, and the parameters that turn with them.

use serde::Deserialize;

use crate::control::Control;
use crate::error::{Feasible, Infeasible, Result};
use crate::moments::{Kind, Model, Structure};
use crate::numeric::{Cholesky, Matrix, dot, orthogonalize};
use crate::rotation::{Rotation, matching, normalize};

/// The variance by whose root an item's loadings are divided for the rotation.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Divisor {
    /// The diagonal of `ΛΨΛᵀ + Θ`, to which regressions add nothing.
    Total,
    /// Kaiser's normalization.
    Common,
    Unique,
}

/// Each inner list has one free parameter per factor.
#[derive(Debug, Clone, Deserialize)]
pub struct Set {
    /// The block whose loadings are rotated, and their items in it.
    pub block: usize,
    pub items: Vec<usize>,
    /// Whether each item's variance is 1 by definition.
    pub unit: Vec<bool>,
    /// Each item's residual variance, as a parameter or else a value, in the groups that share its
    /// loadings, first that of `block`. As in lavaan, their mean counts in its total variance.
    pub residuals: Vec<Vec<(Option<usize>, f64)>>,
    /// Paths from the factors, first those to `items`.
    pub outgoing: Vec<Vec<usize>>,
    /// Paths to them, their means, and their covariances with other variables.
    pub incoming: Vec<Vec<usize>>,
    /// Their covariance matrices, first that of `block`. A fixed entry is that of the identity.
    pub covariances: Vec<Vec<Vec<Option<usize>>>>,
    pub rotation: Rotation,
    pub divisor: Divisor,
}

/// The items at some parameters.
struct View {
    loadings: Matrix,
    correlations: Matrix,
    totals: Vec<f64>,
    divisors: Vec<f64>,
    /// The derivatives of the divisors: parameters × items.
    slopes: Matrix,
}

/// The rows of `loadings` over the roots of `variances`.
fn divided(loadings: &Matrix, variances: &[f64]) -> Matrix {
    Matrix::from_fn(loadings.rows(), loadings.cols(), |i, r| loadings[(i, r)] / variances[i].sqrt())
}

impl Set {
    pub fn size(&self) -> usize {
        self.outgoing[0].len()
    }

    pub fn loadings(&self, params: &[f64]) -> Matrix {
        Matrix::from_fn(self.items.len(), self.size(), |i, r| params[self.outgoing[i][r]])
    }

    pub fn covariance(&self, which: usize, params: &[f64]) -> Matrix {
        let entry = |r: usize, s: usize| {
            self.covariances[which][r][s].map_or(f64::from(r == s), |param| params[param])
        };
        Matrix::from_fn(self.size(), self.size(), entry)
    }

    pub fn set_covariance(&self, which: usize, matrix: &Matrix, params: &mut [f64]) {
        for (r, row) in self.covariances[which].iter().enumerate() {
            row.iter()
                .enumerate()
                .filter_map(|(s, param)| Some((s, (*param)?)))
                .for_each(|(s, param)| params[param] = matrix[(r, s)]);
        }
    }

    /// Multiplies the loadings by `turn`, and changes the rest so that the model's moments stay.
    pub fn transform(&self, turn: &Matrix, params: &mut [f64]) -> Feasible<()> {
        let back = turn.inverse().ok_or(Infeasible::NotFinite)?.transpose();
        for (lists, matrix) in [(&self.outgoing, turn), (&self.incoming, &back)] {
            for list in lists {
                let turned = matrix.t_apply(&list.iter().map(|&param| params[param]).collect::<Vec<_>>());
                list.iter().zip(turned).for_each(|(&param, value)| params[param] = value);
            }
        }
        for which in 0..self.covariances.len() {
            self.set_covariance(which, &back.sandwich(&self.covariance(which, params)), params);
        }
        Ok(())
    }

    /// Turns to uncorrelated factors with a triangle of zero loadings, on the items that tell the
    /// factors apart best. Returns the turn, and the parameters that it makes 0.
    pub fn to_echelon(&self, model: &Model, params: &mut [f64]) -> Feasible<(Matrix, Vec<usize>)> {
        let view = self.view(model, params)?;
        let root = Cholesky::new(view.correlations)?.lower();
        let rows = divided(&view.loadings, &view.totals).dot(&root).transpose();
        let (mut basis, mut zeros) = (Vec::new(), Vec::new());
        for r in 0..self.size() {
            let rests = (0..rows.cols()).map(|i| (i, orthogonalize(&basis, rows.col(i)).1));
            let (pivot, mut rest) =
                rests.max_by(|(_, a), (_, b)| dot(a, a).total_cmp(&dot(b, b))).expect("a set has items");
            normalize(&mut rest);
            basis.push(rest);
            zeros.extend(&self.outgoing[pivot][r + 1..]);
            zeros.extend(self.covariances[0][r][..r].iter().flatten());
        }
        let turn = root.dot(&Matrix::from_columns(self.size(), &basis));
        self.transform(&turn, params)?;
        Ok((turn, zeros))
    }

    /// With a `reference`, there is one start, and the factors take the order and signs that they have there.
    pub fn rotate(
        &self,
        model: &Model,
        params: &mut [f64],
        reference: Option<&[f64]>,
        control: &Control,
    ) -> Result<()> {
        let View { loadings, correlations, totals, divisors, .. } = self.view(model, params)?;
        let root = Cholesky::new(correlations)?.lower();
        let rotation =
            Rotation { n_starts: reference.map(|_| 1).or(self.rotation.n_starts), ..self.rotation.clone() };
        let axes = rotation.axes(&divided(&loadings, &divisors).dot(&root), &root.transpose(), control)?;
        let turn = root.dot_t(&axes.inverse().ok_or(Infeasible::NotFinite)?);
        let rotated = divided(&loadings, &totals).dot(&turn);
        let arrangement = match reference {
            Some(reference) => matching(&rotated, &divided(&self.loadings(reference), &totals)),
            None => rotation.arrangement(&rotated),
        };
        Ok(self.transform(&turn.dot(&arrangement), params)?)
    }

    /// The gradients of the conditions that pick this rotation among all that fit alike. Where it
    /// has none, they are of conditions that serve for everything but standard errors.
    pub fn normals(&self, model: &Model, params: &[f64]) -> Feasible<Vec<Vec<f64>>> {
        let View { loadings, correlations, divisors, slopes, .. } = self.view(model, params)?;
        let weighted = divided(&loadings, &divisors);
        let Some(conditions) = self.rotation.conditions(&weighted, &correlations)? else {
            return Ok(self.orbit(params));
        };
        let normals = conditions.iter().map(|condition| {
            let stretch = |i: usize| {
                (0..self.size()).map(|r| condition.loadings[(i, r)] * weighted[(i, r)]).sum::<f64>()
            };
            let pulls =
                Vec::from_iter(divisors.iter().enumerate().map(|(i, divisor)| -0.5 * stretch(i) / divisor));
            let mut normal = slopes.apply(&pulls);
            self.add(&divided(&condition.loadings, &divisors), &condition.correlations, &mut normal);
            normal
        });
        Ok(normals.collect())
    }

    /// How the loadings and correlations move as one factor leans towards another, for each pair.
    pub fn orbit(&self, params: &[f64]) -> Vec<Vec<f64>> {
        let (loadings, correlations, size) = (self.loadings(params), self.covariance(0, params), self.size());
        let direction = |(r, s): (usize, usize)| {
            let (mut lean, mut direction) = (Matrix::zeros(size, size), vec![0.0; params.len()]);
            (lean[(r, s)], lean[(r, r)]) = (1.0, -correlations[(r, s)]);
            lean[(s, r)] = -f64::from(self.rotation.orthogonal);
            let half = lean.dot(&correlations);
            self.add(&loadings.dot(&lean).scaled(-1.0), &half.transpose().plus(1.0, &half), &mut direction);
            direction
        };
        self.rotation.pairs(size).map(direction).collect()
    }

    /// Adds a number for each loading and for each free correlation to a vector over all parameters.
    fn add(&self, loadings: &Matrix, correlations: &Matrix, vector: &mut [f64]) {
        for r in 0..self.size() {
            loadings.col(r).iter().zip(&self.outgoing).for_each(|(value, list)| vector[list[r]] += value);
            for (param, value) in self.covariances[0][r][..r].iter().zip(correlations.col(r)) {
                param.iter().for_each(|&param| vector[param] += value);
            }
        }
    }

    fn view(&self, model: &Model, params: &[f64]) -> Feasible<View> {
        let mut block = model.blocks[self.block].clone();
        block.cells.retain(|cell| matches!(cell.kind, Kind::Loading | Kind::Covariance));
        let structure = Structure::new(block);
        let (implied, loadings, correlations) =
            (structure.implied(params)?, self.loadings(params), self.covariance(0, params));
        let (of_total, of_common) = match self.divisor {
            Divisor::Total => (1.0, 0.0),
            Divisor::Common => (0.0, 1.0),
            Divisor::Unique => (1.0, -1.0),
        };
        let (covariances, rows) = (correlations.dot_t(&loadings), loadings.transpose());
        let (mut totals, mut divisors) = (Vec::new(), Vec::new());
        let mut slopes = Matrix::zeros(params.len(), self.items.len());
        for (i, (&item, &unit)) in self.items.iter().zip(&self.unit).enumerate() {
            let share = |group: usize| (self.residuals[i].len() as f64).recip() - f64::from(group == 0);
            let residuals = || self.residuals[i].iter().enumerate().filter(|_| !unit);
            let pooling =
                residuals().map(|(group, (free, value))| share(group) * free.map_or(*value, |at| params[at]));
            let total = if unit { 1.0 } else { implied.cov[(item, item)] + pooling.sum::<f64>() };
            let divisor = of_total * total + of_common * dot(rows.col(i), covariances.col(i));
            totals.push(total);
            divisors.push(divisor.max(1e-8 * total));
            if divisor < 1e-8 * total {
                continue;
            }
            let (slopes, basis) = (slopes.col_mut(i), &implied.basis);
            for direction in structure.directions.iter().filter(|direction| !unit && direction.weight != 0.0)
            {
                slopes[direction.param] += 2.0
                    * of_total
                    * direction.weight
                    * basis[(item, direction.u)]
                    * basis[(item, direction.v)];
            }
            for (group, (free, _)) in residuals() {
                free.iter().for_each(|&param| slopes[param] += of_total * share(group));
            }
            for (r, &param) in self.outgoing[i].iter().enumerate() {
                slopes[param] += 2.0 * of_common * covariances[(r, i)];
                for (param, other) in self.covariances[0][r][..r].iter().zip(rows.col(i)) {
                    param.iter().for_each(|&param| slopes[param] += 2.0 * of_common * other * rows[(r, i)]);
                }
            }
        }
        Ok(View { loadings, correlations, totals, divisors, slopes })
    }
}
