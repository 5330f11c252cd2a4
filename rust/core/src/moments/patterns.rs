//! Rows grouped by which of their values are missing.

use std::collections::HashMap;

use super::{Moments, Rows};
use crate::error::Feasible;
use crate::numeric::{Matrix, add_scaled};

pub struct Pattern {
    pub missing: Vec<usize>,
    /// The total weight of its rows.
    pub count: f64,
    rows: Vec<u32>,
    /// For a pattern with many rows: their mean, and columns whose outer products sum to their
    /// covariance matrix. A few points then stand in for the rows.
    summary: Option<(Vec<f64>, Matrix)>,
}

pub struct Patterns<'a> {
    rows: Rows<'a>,
    pub list: Vec<Pattern>,
    pub count: f64,
}

impl<'a> Patterns<'a> {
    /// The missing variables and the rows of each pattern. Rows without weight are left out.
    pub fn members(rows: &Rows) -> Vec<(Vec<usize>, Vec<u32>)> {
        let size = rows.data.cols();
        let (mut list, mut positions) =
            (Vec::<(Vec<usize>, Vec<u32>)>::new(), HashMap::<Vec<u64>, usize>::new());
        let mut key = vec![0_u64; size.div_ceil(64)];
        for row in rows.range.clone().filter(|&row| rows.weight(row) > 0.0) {
            key.fill(0);
            (0..size).for_each(|j| key[j / 64] |= u64::from(rows.data.col(j)[row].is_nan()) << (j % 64));
            let position = positions.get(&key).copied().unwrap_or_else(|| {
                list.push(((0..size).filter(|&j| rows.data.col(j)[row].is_nan()).collect(), Vec::new()));
                positions.insert(key.clone(), list.len() - 1);
                list.len() - 1
            });
            list[position].1.push(row as u32);
        }
        list
    }

    pub fn new(rows: &Rows<'a>) -> Feasible<Self> {
        let mut patterns = Self { rows: rows.clone(), list: Vec::new(), count: rows.count() };
        for (missing, members) in Self::members(rows) {
            let count = members.iter().map(|&row| rows.weight(row as usize)).sum();
            let mut pattern = Pattern { missing, count, rows: members, summary: None };
            if pattern.rows.len() > 4 * rows.data.cols() {
                (pattern.summary, pattern.rows) = (Some(patterns.summarize(&pattern)?), Vec::new());
            }
            patterns.list.push(pattern);
        }
        Ok(patterns)
    }

    fn summarize(&self, pattern: &Pattern) -> Feasible<(Vec<f64>, Matrix)> {
        let size = self.rows.data.cols();
        let mut mean: Vec<f64> = (0..size).map(|j| self.rows.data.col(j)[pattern.rows[0] as usize]).collect();
        let (mut shift, mut cov) = (vec![0.0; size], Matrix::zeros(size, size));
        self.for_each(pattern, &mean, |row, weight| {
            add_scaled(&mut shift, weight / pattern.count, row);
            cov.add_outer(weight / pattern.count, row, row);
        });
        add_scaled(&mut mean, 1.0, &shift);
        cov.add_outer(-1.0, &shift, &shift);
        let scales = cov.unit_scales();
        let (values, vectors) = cov.rescaled(&scales).eigen()?;
        Ok((
            mean,
            Matrix::from_fn(size, size, |i, k| vectors[(i, k)] * values[k].max(0.0).sqrt() / scales[i]),
        ))
    }

    /// Visits weighted rows that have the pattern's first two moments, measured from `centre`,
    /// with 0 for what is missing.
    pub fn for_each(&self, pattern: &Pattern, centre: &[f64], mut visit: impl FnMut(&mut [f64], f64)) {
        let (size, mut values) = (centre.len(), vec![0.0; centre.len()]);
        let mut offer = |values: &mut [f64], weight: f64| {
            pattern.missing.iter().for_each(|&j| values[j] = 0.0);
            visit(values, weight);
        };
        for row in pattern.rows.iter().map(|&row| row as usize) {
            (0..size).for_each(|j| values[j] = self.rows.data.col(j)[row] - centre[j]);
            offer(&mut values, self.rows.weight(row));
        }
        if let Some((mean, spread)) = &pattern.summary {
            for (k, reach) in (0..size).flat_map(|k| [1.0, -1.0].map(|sign| (k, sign * (size as f64).sqrt())))
            {
                (0..size).for_each(|j| values[j] = mean[j] - centre[j] + reach * spread[(j, k)]);
                offer(&mut values, pattern.count / (2 * size) as f64);
            }
        }
    }

    /// Each variable's own mean and variance, with no covariances.
    pub fn marginal_moments(&self) -> Moments {
        let moments = |j: usize| {
            let seen = || {
                self.rows
                    .range
                    .clone()
                    .map(|row| (self.rows.data.col(j)[row], self.rows.weight(row)))
                    .filter(|(y, _)| !y.is_nan())
            };
            let count: f64 = seen().map(|(_, weight)| weight).sum();
            let mean = seen().map(|(y, weight)| weight * y).sum::<f64>() / count;
            (mean, seen().map(|(y, weight)| weight * (y - mean).powi(2)).sum::<f64>() / count)
        };
        let (mean, variances): (Vec<f64>, Vec<f64>) = (0..self.rows.data.cols()).map(moments).unzip();
        Moments { count: self.count, mean, cov: Matrix::from_diagonal(&variances) }
    }

    /// Overwrites the moments of the `complete` variables in `moments` with those of these rows.
    pub fn set_complete_moments(&self, complete: &[usize], moments: &mut Moments) {
        if complete.is_empty() {
            return;
        }
        let own = Moments::of(&self.rows);
        for &j in complete {
            moments.mean[j] = own.mean[j];
            complete.iter().for_each(|&i| moments.cov[(i, j)] = own.cov[(i, j)]);
        }
    }

    /// The weight of the rows in which each pair of variables is observed together.
    pub fn coverage(&self) -> Matrix {
        let size = self.rows.data.cols();
        let mut both_missing = Matrix::zeros(size, size);
        for pattern in &self.list {
            for &j in &pattern.missing {
                pattern.missing.iter().for_each(|&i| both_missing[(i, j)] += pattern.count);
            }
        }
        Matrix::from_fn(size, size, |i, j| {
            let seen = self.count - both_missing[(i, i)] - both_missing[(j, j)] + both_missing[(i, j)];
            if seen > 1e-10 * self.count { seen } else { 0.0 }
        })
    }
}
