//! The normal part: the density of some variables of `z = Bz + ζ`, with the others integrated out.
//!
//! With `A = (I − B)⁻¹`, `Σ = AΨAᵀ`, the residuals `r` of the variables `o` and `K = Σₒₒ⁻¹`, let
//!
//! ```text
//! ξ = (AₒᵀKr, E[z | o])        T = [−AₒᵀKAₒ, Hᵀ; H, Σ − Σ.ₒKΣₒ.]        H = A − Σ.ₒKAₒ
//! ```
//!
//! Each cell is a pair `(a, b)` of positions in `ξ`, with a factor `κ` that is ½ for a variance. Its
//! score is `κ(ξₐξ_b + T_ab)`, less `A_ba` for a path. Moving cell `(c, d)` moves `ξ` by
//! `κ(T.c ξ_d + T.d ξ_c)` and `T` by `κ(T.c T_d. + T.d T_c.)`, which gives the second derivatives.

use super::{Group, Variable};
use crate::error::{Feasible, Infeasible};
use crate::numeric::distributions::LN_2PI;
use crate::numeric::{Cholesky, Matrix};

pub struct System {
    /// `A`.
    pub effects: Matrix,
    /// `Ψ`.
    pub residual: Matrix,
    /// `Σ`, given the inputs.
    pub covariance: Matrix,
    /// The constant, the given variables and the products.
    pub inputs: Vec<usize>,
    /// Of the free cells.
    pairs: Vec<(usize, usize, f64)>,
}

impl System {
    pub fn new(group: &Group, params: &[f64]) -> Feasible<Self> {
        let size = group.variables.len();
        let (mut rest, mut residual, mut pairs) =
            (Matrix::identity(size), Matrix::zeros(size, size), Vec::new());
        for &(to, from, ref cell) in &group.paths {
            rest[(to, from)] -= cell.value(params);
            pairs.extend(cell.is_free().then_some((to, size + from, 1.0)));
        }
        for &(a, b, ref cell) in &group.covariances {
            residual[(a, b)] = cell.value(params);
            residual[(b, a)] = residual[(a, b)];
            pairs.extend(cell.is_free().then_some((a, b, if a == b { 0.5 } else { 1.0 })));
        }
        let effects = effects(rest)?;
        let covariance = effects.dot(&residual).dot_t(&effects);
        let is_input = |&j: &usize| !matches!(group.variables[j], Variable::Latent | Variable::Normal(_));
        Ok(Self { effects, residual, covariance, inputs: (0..size).filter(is_input).collect(), pairs })
    }

    /// The number of its free cells.
    pub fn width(&self) -> usize {
        self.pairs.len()
    }
}

/// `(I − B)⁻¹`. Without loops its series ends, and has exact zeros whatever the units.
fn effects(rest: Matrix) -> Feasible<Matrix> {
    let identity = Matrix::identity(rest.rows());
    let (mut power, mut sum) = (identity.clone().plus(-1.0, &rest), identity);
    for _ in 0..=rest.rows().max(1).ilog2() + 1 {
        if power.as_slice().iter().all(|&entry| entry == 0.0) {
            return Ok(sum);
        }
        sum = power.dot(&sum).plus(1.0, &sum);
        power = power.dot(&power);
    }
    rest.inverse().ok_or(Infeasible::SingularPaths)
}

/// The density of the variables `o`, as a function of the *known* values `k`: theirs, then the inputs'.
pub struct Margin<'a> {
    system: &'a System,
    pub known: Vec<usize>,
    /// The log density is `constant − ½|Wk|²`.
    pub whitener: Matrix,
    pub constant: f64,
    /// From `k` to `ξ`.
    pub map: Matrix,
    /// `T`.
    pub spread: Matrix,
}

impl<'a> Margin<'a> {
    pub fn new(system: &'a System, own: &[usize]) -> Feasible<Self> {
        let System { effects, covariance, inputs, .. } = system;
        let (size, known) = (effects.rows(), [own, inputs].concat());
        let factor = Cholesky::new(covariance.select(own, own))?;
        let root = factor.whitener();
        let residuals =
            |i: usize, j: usize| if j < own.len() { f64::from(i == j) } else { -effects[(own[i], known[j])] };
        let whitener = root.dot(&Matrix::from_fn(own.len(), known.len(), residuals));
        let both =
            |i: usize, j: usize| if j < size { effects[(own[i], j)] } else { covariance[(own[i], j - size)] };
        let reach = root.dot(&Matrix::from_fn(own.len(), 2 * size, both));
        let mut map = reach.t_dot(&whitener);
        for j in own.len()..known.len() {
            (0..size).for_each(|i| map[(size + i, j)] += effects[(i, known[j])]);
        }
        let prior = |i: usize, j: usize| match (i.checked_sub(size), j.checked_sub(size)) {
            (None, None) => 0.0,
            (Some(i), None) => effects[(i, j)],
            (None, Some(j)) => effects[(j, i)],
            (Some(i), Some(j)) => covariance[(i, j)],
        };
        let spread = Matrix::from_fn(2 * size, 2 * size, prior).plus(-1.0, &reach.t_dot(&reach));
        let constant = -0.5 * (own.len() as f64 * LN_2PI + factor.log_det());
        Ok(Self { system, known, whitener, constant, map, spread })
    }

    /// For each free cell `(a, b, κ, c)`: its score is `κξₐξ_b + c`.
    pub fn scores(&self) -> impl Iterator<Item = (usize, usize, f64, f64)> {
        let effects = &self.system.effects;
        self.system.pairs.iter().map(move |&(a, b, factor)| {
            let jacobian = b.checked_sub(effects.rows()).map_or(0.0, |from| effects[(from, a)]);
            (a, b, factor, factor * self.spread[(a, b)] - jacobian)
        })
    }

    /// Adds the gradient and the lower triangle of the information of rows whose total weight is
    /// `count`, and whose `Σ kkᵀ` is `moments`.
    pub fn accumulate(
        &self,
        moments: &Matrix,
        count: f64,
        gradient: &mut [f64],
        information: Option<&mut Matrix>,
    ) {
        let (products, spread) = (self.map.dot(moments).dot_t(&self.map), &self.spread);
        for (slope, (a, b, factor, constant)) in gradient.iter_mut().zip(self.scores()) {
            *slope += factor * products[(a, b)] + count * constant;
        }
        let Some(information) = information else { return };
        let (pairs, effects) = (&self.system.pairs, &self.system.effects);
        for (col, &(c, d, right)) in pairs.iter().enumerate() {
            for (row, &(a, b, left)) in pairs.iter().enumerate().skip(col) {
                let crossed = |first, second| {
                    spread[first] * (products[second] + count * spread[second])
                        + spread[second] * products[first]
                };
                let jacobian = match (b.checked_sub(effects.rows()), d.checked_sub(effects.rows())) {
                    (Some(b), Some(d)) => count * effects[(b, c)] * effects[(d, a)],
                    _ => 0.0,
                };
                information[(row, col)] +=
                    jacobian - left * right * (crossed((a, c), (b, d)) + crossed((a, d), (b, c)));
            }
        }
    }
}
