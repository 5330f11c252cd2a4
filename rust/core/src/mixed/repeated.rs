//! Repeated measures: `V = ZGZᵀ + R`, where the residuals of one subject are correlated.
//!
//! Units with the same `V`, such as subjects who came to the same visits, share its factor `L`. With
//! `S` the cross-products of their `L⁻¹[X y]c`, and `w` their weight, `∂ℓ/∂V = ½ L⁻ᵀ(S − wI)L⁻¹`.

use std::collections::HashMap;

use serde::Deserialize;

use super::layout::Grouping;
use super::profile::{Covariance, Regression, Request, Solution};
use super::{Effects, NormalRows, summed};
use crate::error::{Feasible, Result};
use crate::likelihood::Arrays;
use crate::numeric::distributions::LN_2PI;
use crate::numeric::{Cholesky, Columns, Matrix, dot};
use crate::parallel;
use crate::params::transform::{lower, triangle};

/// The most units that are solved together, and the fewest rows that are worth a task.
const MOST_MEMBERS: usize = 512;
const GRAIN: usize = 8;

/// The form of `R`, whose parameters come before those of the random effects.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Residual {
    /// The coefficients of the log standard deviation.
    Independent,
    /// The same, and then `artanh ρ`, where times `t` apart correlate `ρᵗ`.
    Ar1 { start: f64 },
    /// The Cholesky factor of the covariance of the visits, over the rows' `unit`. Times count from 0.
    Unstructured { n_visits: usize },
}

pub struct Repeated<'a> {
    effects: &'a Effects,
    residual: Residual,
    grouping: Grouping<'a>,
    rows: NormalRows<'a>,
    /// Each row's subject and time.
    series: Columns<'a>,
    dispersion: Columns<'a>,
    groups: Vec<Group>,
}

/// Units with one `V`.
struct Group {
    /// The rows of the first.
    first: usize,
    size: usize,
    /// `[X y]` for one unit under another, each times the root of its weight.
    table: Matrix,
    weight: f64,
    constant: f64,
}

/// `ψ`, as matrices.
struct Values<'a> {
    root: Matrix,
    effects: Matrix,
    own: &'a [f64],
    /// For unstructured residuals, their factor and covariance.
    visits: (Matrix, Matrix),
}

/// A group at some `ψ`: `L⁻¹`, `ln|V|` and `L⁻¹[X y]`.
struct Whitened(Matrix, f64, Matrix);

impl<'a> Repeated<'a> {
    pub fn new(
        effects: &'a Effects,
        residual: Residual,
        grouping: Grouping<'a>,
        rows: NormalRows<'a>,
        data: &Arrays<'a>,
    ) -> Result<Self> {
        let (series, dispersion) = (data.floats("series")?, data.floats("dispersion")?);
        let dispersion =
            if let Residual::Unstructured { .. } = residual { dispersion.first(0) } else { dispersion };
        let mut model = Self { effects, residual, grouping, rows, series, dispersion, groups: Vec::new() };
        let (mut numbers, mut members) = (HashMap::new(), Vec::<Vec<usize>>::new());
        for unit in 0..model.grouping.n_units {
            let number = *numbers.entry(model.key(unit)).or_insert(members.len());
            members.resize(members.len().max(number + 1), Vec::new());
            members[number].push(unit);
        }
        let runs = members.iter().flat_map(|members| members.chunks(MOST_MEMBERS));
        model.groups = runs.map(|units| model.group(units, &|unit| model.grouping.weight(unit))).collect();
        Ok(model)
    }

    /// All that the `V` of a unit depends on.
    fn key(&self, unit: usize) -> Vec<u64> {
        let (rows, levels) = (self.grouping.rows(&(unit..unit + 1)), self.grouping.levels);
        let floats =
            [self.series.col(1), &self.rows.roots[..]].into_iter().filter(|column| !column.is_empty());
        let designs = [self.rows.random, self.dispersion].into_iter();
        let floats = floats.chain(designs.flat_map(|design| (0..design.cols()).map(move |j| design.col(j))));
        let mut key =
            Vec::from_iter(floats.flat_map(|column| &column[rows.clone()]).map(|value| value.to_bits()));
        key.extend(rows.clone().map(|row| (self.series.col(0)[row] - self.series.col(0)[rows.start]) as u64));
        for codes in (0..levels.cols()).map(|factor| &levels.col(factor)[rows.clone()]) {
            key.extend(codes.iter().map(|&code| u64::from(code - codes[0])));
        }
        key
    }

    fn group(&self, units: &[usize], weight: &dyn Fn(usize) -> f64) -> Group {
        let (rows, q) = (self.grouping.rows(&(units[0]..units[0] + 1)), self.effects.n_slots());
        let tables = units.iter().map(|&unit| {
            let table = self.rows.table(self.grouping.rows(&(unit..unit + 1)));
            Matrix::from_vec(rows.len(), table.cols() - q, table.as_slice()[q * rows.len()..].to_vec())
                .scaled(weight(unit).sqrt())
        });
        let constant = units
            .iter()
            .map(|&unit| weight(unit) * self.rows.constant(self.grouping.rows(&(unit..unit + 1))))
            .sum();
        let (table, weight) =
            (Matrix::stack_rows(&Vec::from_iter(tables)), units.iter().map(|&unit| weight(unit)).sum());
        Group { first: rows.start, size: rows.len(), table, weight, constant }
    }

    fn values<'b>(&self, spread: &'b [f64]) -> Values<'b> {
        let (root, own) = (self.effects.root(spread), &spread[..self.effects.first(spread)]);
        let factor =
            lower(if let Residual::Unstructured { n_visits } = self.residual { n_visits } else { 0 }, own)
                .scaled(self.rows.unit);
        Values { effects: root.dot_t(&root), root, own, visits: (factor.clone(), factor.dot_t(&factor)) }
    }

    /// For each factor: the rows of `Z` in its slots, and whether two rows share a level.
    fn factors(&self, group: &Group) -> impl Iterator<Item = (Matrix, &[u32])> {
        let (rows, random) = (group.first..group.first + group.size, self.rows.random);
        (0..self.effects.n_factors()).map(move |factor| {
            let entry = |i: usize, slot: usize| {
                let value = random.col(slot)[rows.start + i] * self.rows.root_weight(rows.start + i);
                if self.effects.factors[slot] == factor { value } else { 0.0 }
            };
            (
                Matrix::from_fn(rows.len(), random.cols(), entry),
                &self.grouping.levels.col(factor)[rows.clone()],
            )
        })
    }

    /// Calls `visit(i, j, Rᵢⱼ, ∂Rᵢⱼ/∂artanh ρ)` for each pair of rows of one subject.
    fn residuals(&self, group: &Group, values: &Values, mut visit: impl FnMut(usize, usize, f64, f64)) {
        let [subjects, times] = [0, 1].map(|j| &self.series.col(j)[group.first..][..group.size]);
        let log_scale = |row: usize| {
            (0..self.dispersion.cols()).map(move |j| self.dispersion.col(j)[row] * values.own[j])
        };
        let scales = Vec::from_iter((0..group.size).map(|i| log_scale(group.first + i).sum::<f64>().exp()));
        let correlation = values.own[values.own.len() - 1].tanh();
        for (i, j) in triangle(group.size).filter(|&(i, j)| subjects[i] == subjects[j]) {
            let (lag, scale) = ((times[i] - times[j]).abs(), scales[i] * scales[j]);
            match self.residual {
                Residual::Unstructured { .. } => {
                    visit(i, j, values.visits.1[(times[i] as usize, times[j] as usize)], 0.0)
                }
                _ if i == j => visit(i, j, scale, 0.0),
                Residual::Ar1 { .. } => {
                    let shorter = scale * correlation.powf(lag - 1.0);
                    visit(i, j, shorter * correlation, lag * shorter * (1.0 - correlation * correlation));
                }
                Residual::Independent => {}
            }
        }
    }

    fn whiten(&self, group: &Group, values: &Values) -> Feasible<Whitened> {
        let mut covariance = Matrix::zeros(group.size, group.size);
        self.residuals(group, values, |i, j, entry, _| covariance[(i, j)] = entry);
        for (design, levels) in self.factors(group) {
            covariance = covariance.plus(1.0, &within(design.dot(&values.effects).dot_t(&design), levels));
        }
        let factor = Cholesky::new(covariance)?;
        let whitener = factor.whitener();
        let whitened = whitener.dot(&reshaped(group.table.clone(), group.size));
        Ok(Whitened(whitener, factor.log_det(), reshaped(whitened, group.table.rows())))
    }

    /// `∂ℓ/∂ψ` and `ℓ`.
    fn totals(&self, group: &Group, values: &Values, whitened: &Whitened, contrasts: &Matrix) -> Vec<f64> {
        let Whitened(whitener, log_det, table) = whitened;
        let residuals = table.dot(contrasts);
        let squares = dot(residuals.col(0), residuals.col(0));
        let residuals = reshaped(residuals, group.size);
        let slopes = whitener
            .sandwich(&residuals.dot_t(&residuals).plus(-group.weight, &Matrix::identity(group.size)));
        let mut in_effects = Matrix::zeros(values.root.rows(), values.root.rows());
        for (design, levels) in self.factors(group) {
            in_effects =
                in_effects.plus(1.0, &design.sandwich(&within(slopes.clone(), levels)).dot(&values.root));
        }
        let (mut own, n_visits) = (vec![0.0; values.own.len()], values.visits.0.rows());
        let (mut in_visits, times) = (Matrix::zeros(n_visits, n_visits), &self.series.col(1)[group.first..]);
        self.residuals(group, values, |i, j, entry, in_correlation| {
            if n_visits > 0 {
                let (a, b) = (times[i] as usize, times[j] as usize);
                return in_visits[(a.max(b), a.min(b))] += slopes[(i, j)];
            }
            let slope = slopes[(i, j)] * if i == j { 0.5 } else { 1.0 };
            for (k, total) in own.iter_mut().enumerate().take(self.dispersion.cols()) {
                let column = &self.dispersion.col(k)[group.first..];
                *total += slope * entry * (column[i] + column[j]);
            }
            own[values.own.len() - 1] += slope * in_correlation;
        });
        let in_factor = in_visits.mirrored().dot(&values.visits.0).scaled(self.rows.unit);
        triangle(n_visits).zip(&mut own).for_each(|(at, slope)| *slope = in_factor[at]);
        let loglik = group.constant - 0.5 * (group.weight * (group.size as f64 * LN_2PI + log_det) + squares);
        own.into_iter()
            .chain(self.effects.entries().into_iter().map(|at| in_effects[at]))
            .chain([loglik])
            .collect()
    }

    fn each_group<T: Send>(&self, task: impl Fn(usize) -> T + Sync) -> Vec<T> {
        let runs = Vec::from_iter(parallel::blocks(0..self.groups.len(), GRAIN));
        parallel::map(runs.len(), |run| Vec::from_iter(runs[run].clone().map(&task)))
            .into_iter()
            .flatten()
            .collect()
    }
}

/// The same values with another number of rows.
fn reshaped(matrix: Matrix, rows: usize) -> Matrix {
    Matrix::from_vec(rows, matrix.as_slice().len() / rows, matrix.into_vec())
}

/// With 0 for each pair of rows of different levels.
fn within(matrix: Matrix, levels: &[u32]) -> Matrix {
    Matrix::from_fn(
        levels.len(),
        levels.len(),
        |i, j| if levels[i] == levels[j] { matrix[(i, j)] } else { 0.0 },
    )
}

impl Covariance for Repeated<'_> {
    fn start(&self) -> Vec<f64> {
        let share: f64 = if self.effects.n_slots() > 0 { 0.6 } else { 1.0 };
        let mean = |j: usize| self.dispersion.col(j).iter().sum::<f64>() / self.dispersion.rows() as f64;
        let scales = (0..self.dispersion.cols()).map(|j| (share.sqrt() * self.rows.unit).ln() * mean(j));
        let own = match self.residual {
            Residual::Independent => scales.collect(),
            Residual::Ar1 { start } => scales.chain([start.atanh()]).collect(),
            Residual::Unstructured { n_visits } => {
                let exchangeable =
                    Matrix::from_fn(n_visits, n_visits, |i, j| share * if i == j { 1.0 } else { 0.5 });
                let factor = Cholesky::new(exchangeable).map(|factor| factor.lower()).unwrap_or_default();
                triangle(n_visits).map(|at| factor[at]).collect()
            }
        };
        [own, self.effects.start(0.4)].concat()
    }

    fn solve(&self, request: Request) -> Feasible<Solution> {
        let values = self.values(request.spread);
        let whitened = self.each_group(|j| self.whiten(&self.groups[j], &values));
        let whitened = whitened.into_iter().collect::<Feasible<Vec<_>>>()?;
        let regression = request.regress(&summed(whitened.iter().map(|whitened| whitened.2.gram())))?;
        let totals =
            self.each_group(|j| self.totals(&self.groups[j], &values, &whitened[j], &regression.contrasts));
        let totals =
            summed(totals.into_iter().map(|totals| Matrix::from_vec(1, totals.len(), totals))).into_vec();
        Ok(Solution { regression, totals, curvature: None })
    }

    fn units(&self, spread: &[f64], regression: &Regression) -> Feasible<Matrix> {
        let (values, p) = (self.values(spread), regression.coefficients.len());
        let units = parallel::map(self.grouping.n_units, |unit| {
            let group = self.group(&[unit], &|_| 1.0);
            let whitened = self.whiten(&group, &values)?;
            let slopes = whitened.2.t_apply(&whitened.2.apply(regression.contrasts.col(0)));
            Ok([&slopes[..p], &self.totals(&group, &values, &whitened, &regression.contrasts)].concat())
        });
        Ok(Matrix::from_columns(p + spread.len() + 1, &units.into_iter().collect::<Feasible<Vec<_>>>()?)
            .transpose())
    }

    fn effects(&self, spread: &[f64], coefficients: &[f64]) -> Feasible<Matrix> {
        let (values, mut table, q) =
            (self.values(spread), self.grouping.table(self.effects), self.effects.n_slots());
        let contrast = Vec::from_iter(coefficients.iter().map(|value| -value).chain([1.0]));
        let across = values.effects.dot_t(&self.effects.basis());
        let priors = self.effects.basis().dot(&across).diagonal();
        for unit in (0..self.grouping.n_units).filter(|_| q > 0) {
            let group = self.group(&[unit], &|_| 1.0);
            let Whitened(whitener, _, whitened) = self.whiten(&group, &values)?;
            let residuals = whitened.apply(&contrast);
            for (factor, (design, levels)) in self.factors(&group).enumerate() {
                let spread = design.dot(&across);
                for level in levels[0]..=levels.iter().copied().max().unwrap_or(0) {
                    let own =
                        Matrix::from_fn(
                            group.size,
                            q,
                            |i, j| if levels[i] == level { spread[(i, j)] } else { 0.0 },
                        );
                    let gain = whitener.dot(&own);
                    for slot in self.effects.slots(factor) {
                        let (gain, level) = (gain.col(slot), level as usize);
                        table[(level, slot)] = dot(gain, &residuals);
                        table[(level, q + slot)] = priors[slot] - dot(gain, gain);
                    }
                }
            }
        }
        Ok(table)
    }
}
