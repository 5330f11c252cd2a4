//! Alignment (Asparouhov and Muthén, 2014): the factor means and variances under which the groups'
//! measurement parameters are most alike.
//!
//! A group's configural loading `λ` and intercept `ν` fit equally well with any factor mean `m` and
//! standard deviation `exp(t)` if they become
//!
//! ```text
//! λ* = λ exp(−t)     ν* = ν − m λ*
//! ```
//!
//! The loss sums `√(n_g n_h) (d² + ε)^¼` over parameters and pairs of groups, where `d` is the
//! difference of their aligned values. It is minimized with `m₁ = 0` and `Σ t = 0`.

use rand::RngExt;
use serde::Deserialize;

use crate::control::Control;
use crate::error::{Error, Feasible, Infeasible, Result};
use crate::estimate::{Curvature, Minimum, Objective, Settings, minimize};
use crate::numeric::{Cholesky, Matrix, dot, random};
use crate::parallel;
use crate::params::Constraints;

/// The configural solution of one factor. Its parameters are `[m₁, t₁, m₂, t₂, ...]`.
#[derive(Debug, Clone, Deserialize)]
pub struct Configural {
    /// For each measurement parameter, its estimate in each group.
    pub values: Vec<Vec<f64>>,
    /// For each, the position of its item's loading: its own, if it is a loading.
    pub loading_of: Vec<usize>,
    pub sizes: Vec<f64>,
    pub epsilon: f64,
}

/// The solution in which the first group's factor has mean 0 and variance 1.
pub struct Aligned {
    /// The groups' means, their variances, then each aligned parameter in each group.
    pub values: Vec<f64>,
    /// Their derivatives in the configural estimates.
    pub jacobian: Matrix,
    /// How many starts reached the least loss.
    pub n_best: usize,
}

/// An aligned value, with its derivatives in its group's `(m, t)` and in the item's loading.
struct Term {
    value: f64,
    slopes: [f64; 2],
    bends: [[f64; 2]; 2],
    by_loading: f64,
    slopes_by_loading: [f64; 2],
}

/// The derivatives of the loss in one parameter's aligned values.
struct Pairs {
    loss: f64,
    gradient: Vec<f64>,
    curvature: Matrix,
}

impl Configural {
    pub fn align(&self, n_starts: usize, seed: u64, control: &Control) -> Result<Aligned> {
        let open = Constraints::default();
        let runs = parallel::map(n_starts, |index| {
            let settings = Settings { tolerance: 1e-13, ..Settings::default() };
            minimize(self, &open, &self.start(seed, index), settings, &mut (), control)
        });
        let mut runs: Vec<Minimum> = runs.into_iter().collect::<Result<_>>()?;
        runs.retain(|run| run.converged);
        let best = runs.iter().min_by(|a, b| a.value.total_cmp(&b.value));
        let best = best.ok_or_else(|| Error::Model("no start of the alignment converged.".into()))?;
        let n_best = runs.iter().filter(|run| run.value < best.value * (1.0 + 1e-9)).count();
        let (params, moves) = self.rescaled(&best.params)?;
        let (values, jacobian) = self.report(&params, &moves);
        Ok(Aligned { values, jacobian, n_best })
    }

    fn n_groups(&self) -> usize {
        self.sizes.len()
    }

    /// The matrix that takes the free parameters, those of the later groups, to all.
    fn basis(&self) -> Matrix {
        let size = 2 * self.n_groups();
        Matrix::from_fn(size, size - 2, |row, col| match row {
            1 => -((col % 2) as f64),
            _ => f64::from(row == col + 2),
        })
    }

    /// Least squares for the first start, and random points around it for the others.
    fn start(&self, seed: u64, index: usize) -> Vec<f64> {
        let (loadings, intercepts): (Vec<_>, Vec<_>) =
            (0..self.values.len()).partition(|&k| self.loading_of[k] == k);
        let log_length =
            |g: usize| loadings.iter().map(|&k| self.values[k][g].powi(2)).sum::<f64>().ln() / 2.0;
        let centre = (0..self.n_groups()).map(log_length).sum::<f64>() / self.n_groups() as f64;
        let mut stream = random::stream(seed, index);
        let spread = if index == 0 { 0.0 } else { stream.random_range(0.2..1.0) };
        let mut start = Vec::new();
        for g in 1..self.n_groups() {
            let t = log_length(g) - centre;
            let slopes = Vec::from_iter(intercepts.iter().map(|&k| self.values[self.loading_of[k]][g]));
            let gaps = Vec::from_iter(intercepts.iter().map(|&k| self.values[k][g] - self.values[k][0]));
            let m = t.exp() * dot(&slopes, &gaps) / dot(&slopes, &slopes);
            start.push(m + spread * stream.random_range(-1.0..1.0));
            start.push(t + spread * stream.random_range(-0.5..0.5));
        }
        start
    }

    fn terms(&self, k: usize, params: &[f64]) -> Vec<Term> {
        let is_loading = self.loading_of[k] == k;
        let term = |g: usize| {
            let shrink = (-params[2 * g + 1]).exp();
            let loading = self.values[self.loading_of[k]][g] * shrink;
            // The value is `own + share λ*`, and `turn` is the derivative of `share` in `m`.
            let (own, share, turn) =
                if is_loading { (0.0, 1.0, 0.0) } else { (self.values[k][g], -params[2 * g], -1.0) };
            Term {
                value: own + share * loading,
                slopes: [turn * loading, -share * loading],
                bends: [[0.0, -turn * loading], [-turn * loading, share * loading]],
                by_loading: share * shrink,
                slopes_by_loading: [turn * shrink, -share * shrink],
            }
        };
        (0..self.n_groups()).map(term).collect()
    }

    /// Scoring uses `f′(d) / d` for `f″(d)`: the parabola that touches `f` from above.
    fn pairs(&self, terms: &[Term], kind: Option<Curvature>) -> Pairs {
        let n_groups = self.n_groups();
        let size = if kind.is_some() { n_groups } else { 0 };
        let mut sum =
            Pairs { loss: 0.0, gradient: vec![0.0; n_groups], curvature: Matrix::zeros(size, size) };
        let roots = Vec::from_iter(self.sizes.iter().map(|size| (size / n_groups as f64).sqrt()));
        for (g, h) in (0..n_groups).flat_map(|g| (0..g).map(move |h| (g, h))) {
            let gap = terms[g].value - terms[h].value;
            let square = gap * gap + self.epsilon;
            let loss = roots[g] * roots[h] * square.sqrt().sqrt();
            let ratio = 0.5 * loss / square;
            sum.loss += loss;
            sum.gradient[g] += ratio * gap;
            sum.gradient[h] -= ratio * gap;
            let bend = match kind {
                None => continue,
                Some(Curvature::Scoring) => ratio,
                Some(Curvature::Observed) => ratio * (1.0 - 1.5 * gap * gap / square),
            };
            for (cell, sign) in [((g, g), 1.0), ((h, h), 1.0), ((g, h), -1.0), ((h, g), -1.0)] {
                sum.curvature[cell] += sign * bend;
            }
        }
        sum
    }

    /// The derivatives of the loss's gradient in the configural estimates.
    fn mixed(&self, params: &[f64]) -> Matrix {
        let n_groups = self.n_groups();
        let mut mixed = Matrix::zeros(2 * n_groups, n_groups * self.values.len());
        for (k, &loading) in self.loading_of.iter().enumerate() {
            let terms = self.terms(k, params);
            let pairs = self.pairs(&terms, Some(Curvature::Observed));
            for row in 0..2 * n_groups {
                let (g, i) = (row / 2, row % 2);
                mixed[(row, loading * n_groups + g)] += pairs.gradient[g] * terms[g].slopes_by_loading[i];
                for (h, other) in terms.iter().enumerate() {
                    let pull = terms[g].slopes[i] * pairs.curvature[(g, h)];
                    mixed[(row, loading * n_groups + h)] += pull * other.by_loading;
                    mixed[(row, k * n_groups + h)] += pull * f64::from(k != loading);
                }
            }
        }
        mixed
    }

    /// The parameters in the first group's unit, and by the implicit function theorem their
    /// derivatives in the configural estimates.
    fn rescaled(&self, free: &[f64]) -> Result<(Vec<f64>, Matrix)> {
        let basis = self.basis();
        let found = basis.apply(free);
        let hessian = Cholesky::new(self.curvature(Curvature::Observed, free, &mut ()))
            .map_err(|_| Error::Model("the alignment has no unique solution.".into()))?;
        let moves = basis.dot(&hessian.inverse()).dot(&basis.t_dot(&self.mixed(&found))).scaled(-1.0);
        let shrink = (-found[1]).exp();
        let params = Vec::from_iter(found.chunks(2).flat_map(|own| [own[0] * shrink, own[1] - found[1]]));
        let moves = Matrix::from_fn(moves.rows(), moves.cols(), |row, col| match row % 2 {
            0 => shrink * moves[(row, col)] - params[row] * moves[(1, col)],
            _ => moves[(row, col)] - moves[(1, col)],
        });
        Ok((params, moves))
    }

    fn report(&self, params: &[f64], moves: &Matrix) -> (Vec<f64>, Matrix) {
        let n_groups = self.n_groups();
        let variances = params.chunks(2).map(|own| (2.0 * own[1]).exp());
        let terms = Vec::from_iter((0..self.values.len()).flat_map(|k| self.terms(k, params)));
        let (values, slopes): (Vec<f64>, Vec<[f64; 2]>) = (params.chunks(2).map(|own| (own[0], [1.0, 0.0])))
            .chain(variances.map(|variance| (variance, [0.0, 2.0 * variance])))
            .chain(terms.iter().map(|term| (term.value, term.slopes)))
            .unzip();
        let mut jacobian = Matrix::from_fn(values.len(), moves.cols(), |row, col| {
            let first = 2 * (row % n_groups);
            slopes[row][0] * moves[(first, col)] + slopes[row][1] * moves[(first + 1, col)]
        });
        for (at, term) in terms.iter().enumerate() {
            let loading = self.loading_of[at / n_groups] * n_groups + at % n_groups;
            jacobian[(2 * n_groups + at, loading)] += term.by_loading;
            jacobian[(2 * n_groups + at, at)] += f64::from(at != loading);
        }
        (values, jacobian)
    }
}

impl Objective for Configural {
    type Workspace = ();

    fn workspace(&self) {}

    fn evaluate(&self, free: &[f64], gradient: &mut [f64], _: &mut ()) -> Feasible<f64> {
        let basis = self.basis();
        let params = basis.apply(free);
        let (mut loss, mut slopes) = (0.0, vec![0.0; params.len()]);
        for k in 0..self.values.len() {
            let terms = self.terms(k, &params);
            let pairs = self.pairs(&terms, None);
            loss += pairs.loss;
            for (row, slope) in slopes.iter_mut().enumerate() {
                *slope += pairs.gradient[row / 2] * terms[row / 2].slopes[row % 2];
            }
        }
        gradient.copy_from_slice(&basis.t_apply(&slopes));
        if loss.is_finite() { Ok(loss) } else { Err(Infeasible::NotFinite) }
    }

    fn curvature(&self, kind: Curvature, free: &[f64], _: &mut ()) -> Matrix {
        let basis = self.basis();
        let params = basis.apply(free);
        let mut hessian = Matrix::zeros(params.len(), params.len());
        for k in 0..self.values.len() {
            let terms = self.terms(k, &params);
            let pairs = self.pairs(&terms, Some(kind));
            for col in 0..params.len() {
                let (h, j) = (col / 2, col % 2);
                for (row, cell) in hessian.col_mut(col).iter_mut().enumerate() {
                    let (g, i) = (row / 2, row % 2);
                    *cell += terms[g].slopes[i] * pairs.curvature[(g, h)] * terms[h].slopes[j];
                    if g == h && kind == Curvature::Observed {
                        *cell += pairs.gradient[g] * terms[g].bends[i][j];
                    }
                }
            }
        }
        basis.t_dot(&hessian.dot(&basis))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The Jacobian rests on the gradient, the Hessian and the mixed derivatives together.
    #[test]
    fn the_jacobian_matches_finite_differences_of_the_solution() {
        let values = [
            [0.7, 0.9, 0.5, 0.8],
            [0.6, 0.7, 0.8, 0.6],
            [0.8, 1.0, 0.6, 0.9],
            [0.0, 0.4, -0.3, 0.2],
            [0.1, 0.4, -0.2, 0.9],
            [0.0, 0.5, -0.4, 0.2],
            [1.0, 1.4, 0.7, 1.3],
        ];
        let model = Configural {
            values: values.map(Vec::from).into(),
            loading_of: vec![0, 1, 2, 0, 1, 2, 2],
            sizes: vec![200.0, 300.0, 150.0, 400.0],
            epsilon: 0.01,
        };
        let solve = |at: usize, step: f64| {
            let mut moved = model.clone();
            moved.values[at / 4][at % 4] += step;
            moved.align(5, 0, &Control::default()).unwrap()
        };
        let jacobian = solve(0, 0.0).jacobian;
        for at in 0..jacobian.cols() {
            let (up, down) = (solve(at, 2e-4).values, solve(at, -2e-4).values);
            for row in 0..jacobian.rows() {
                let slope = (up[row] - down[row]) / 4e-4;
                assert!((slope - jacobian[(row, at)]).abs() < 1e-3, "{row}, {at}: {slope}");
            }
        }
    }
}
