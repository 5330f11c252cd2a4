//! The step of a constrained Newton method: a quadratic program, solved through its dual.
//!
//! ```text
//! minimize  gᵀd + ½ dᵀHd     subject to  cᵢ + aᵢᵀd = 0  or  ≥ 0
//! ```
//!
//! With `H = LLᵀ` and `z = Lᵀd`, this asks for the feasible point nearest to `−L⁻¹g`. As in
//! Goldfarb and Idnani (1983), violated constraints join an active set one at a time, and leave
//! it when their multiplier reaches 0, so constraints that never bind cost almost nothing.

use crate::numeric::{Cholesky, add_scaled, dot, orthogonalize};

/// A linearized constraint `value + normalᵀd`.
pub struct Row {
    pub value: f64,
    /// The nonzero entries.
    pub normal: Vec<(usize, f64)>,
    pub equality: bool,
}

impl Row {
    pub fn after(&self, step: &[f64]) -> f64 {
        self.value + self.normal.iter().map(|&(param, slope)| slope * step[param]).sum::<f64>()
    }

    /// The length of the normal. Parameters have unit information, so `value / length` is a
    /// distance in standard errors.
    pub fn length(&self) -> f64 {
        self.normal.iter().map(|(_, slope)| slope * slope).sum::<f64>().sqrt()
    }

    pub fn violation(&self, value: f64) -> f64 {
        if self.equality { value.abs() } else { (-value).max(0.0) }
    }
}

pub struct Solution {
    pub step: Vec<f64>,
    /// One per row; 0 for those that do not bind.
    pub multipliers: Vec<f64>,
}

/// Rows that are linear combinations of the active ones and cannot be met are left violated.
pub fn solve(curvature: &Cholesky, gradient: &[f64], rows: &[Row]) -> Solution {
    let size = gradient.len();
    let mut point: Vec<f64> = curvature.whiten(gradient).iter().map(|value| -value).collect();
    let mut solution =
        Solution { step: curvature.finish_solve(point.clone()), multipliers: vec![0.0; rows.len()] };
    let mut active = ActiveSet::default();
    let mut settled = vec![false; rows.len()];
    for _ in 0..4 * rows.len() {
        let distance = |i: usize| rows[i].violation(rows[i].after(&solution.step)) / rows[i].length();
        let open = (0..rows.len()).filter(|&i| !settled[i] && distance(i) > 1e-12 && distance(i).is_finite());
        let Some(worst) = open.max_by(|&a, &b| distance(a).total_cmp(&distance(b))) else { break };
        let mut normal = vec![0.0; size];
        rows[worst].normal.iter().for_each(|&(param, slope)| normal[param] = slope);
        let (normal, mut gap) = (curvature.whiten(&normal), -rows[worst].after(&solution.step));
        settled[worst] = true;
        loop {
            // Moving along `free` closes the gap and leaves the active constraints as they are.
            let (shares, free) = active.split(&normal);
            let (reach, sign) = (dot(&free, &free), gap.signum());
            let full = if reach > 1e-14 * dot(&normal, &normal) { gap.abs() / reach } else { f64::INFINITY };
            let leaving = (0..shares.len())
                .filter(|&k| !rows[active.rows[k]].equality && sign * shares[k] > 0.0)
                .map(|k| (solution.multipliers[active.rows[k]] / (sign * shares[k]), k))
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .filter(|&(length, _)| length < full);
            let length = sign * leaving.map_or(full, |(length, _)| length);
            if !length.is_finite() {
                break;
            }
            add_scaled(&mut point, length, &free);
            gap -= length * reach;
            solution.multipliers[worst] += length;
            active
                .rows
                .iter()
                .zip(&shares)
                .for_each(|(&row, share)| solution.multipliers[row] -= length * share);
            let Some((_, position)) = leaving else {
                active.push(worst, normal);
                break;
            };
            let row = active.remove(position);
            (settled[row], solution.multipliers[row]) = (false, 0.0);
        }
        solution.step = curvature.finish_solve(point.clone());
    }
    solution
}

/// The whitened normals of the binding rows, with their Gram–Schmidt factorization `N = QR`.
#[derive(Default)]
struct ActiveSet {
    rows: Vec<usize>,
    normals: Vec<Vec<f64>>,
    basis: Vec<Vec<f64>>,
    triangle: Vec<Vec<f64>>,
}

impl ActiveSet {
    /// Writes `normal` as `N · shares + free`, with `free` orthogonal to `N`.
    fn split(&self, normal: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let (mut shares, free) = orthogonalize(&self.basis, normal);
        for (k, column) in self.triangle.iter().enumerate().rev() {
            shares[k] /= column[k];
            let share = shares[k];
            add_scaled(&mut shares[..k], -share, &column[..k]);
        }
        (shares, free)
    }

    fn push(&mut self, row: usize, normal: Vec<f64>) {
        let (mut column, free) = orthogonalize(&self.basis, &normal);
        let length = dot(&free, &free).sqrt();
        column.push(length);
        self.triangle.push(column);
        self.basis.push(free.iter().map(|value| value / length).collect());
        self.rows.push(row);
        self.normals.push(normal);
    }

    fn remove(&mut self, position: usize) -> usize {
        let (rows, normals) = (self.rows.split_off(position), self.normals.split_off(position));
        self.basis.truncate(position);
        self.triangle.truncate(position);
        rows.iter().zip(normals).skip(1).for_each(|(&row, normal)| self.push(row, normal));
        rows[0]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, random_covariance, random_normal};

    #[test]
    fn solutions_meet_the_karush_kuhn_tucker_conditions() {
        for seed in 0..200 {
            let (curvature, draws) = (random_covariance(6, seed), random_normal(6, 11, seed + 1000));
            // Every constraint holds at `draws.col(10)`, so the program is feasible.
            let rows: Vec<Row> = (0..9)
                .map(|i| Row {
                    value: -dot(draws.col(i), draws.col(10)) + if i < 2 { 0.0 } else { 0.3 },
                    normal: draws.col(i).iter().copied().enumerate().collect(),
                    equality: i < 2,
                })
                .collect();
            let solution = solve(&Cholesky::new(curvature.clone()).unwrap(), draws.col(9), &rows);
            let mut residual = curvature.apply(&solution.step);
            add_scaled(&mut residual, 1.0, draws.col(9));
            for (i, (row, multiplier)) in rows.iter().zip(&solution.multipliers).enumerate() {
                let value = row.after(&solution.step);
                assert!(row.violation(value) < 1e-9 && (value * multiplier).abs() < 1e-7);
                assert!(row.equality || *multiplier >= 0.0);
                add_scaled(&mut residual, -multiplier, draws.col(i));
            }
            assert_close(&residual, &[0.0; 6], 1e-8);
        }
    }
}
