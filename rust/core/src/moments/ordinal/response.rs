//! The statistics that a model implies, and their Jacobian.
//!
//! Behind each ordinal variable is a normal response. With `μ`, `Π` and `Σ` the intercepts, slopes
//! and covariances of the outcomes given the covariates, and `s = 1/√Σⱼⱼ` for an ordinal outcome and
//! 1 for a continuous one, the statistics are `sⱼ(τ − μⱼ)` or `μⱼ`, `sⱼΠⱼ` and `sⱼsₖΣⱼₖ`.
//!
//! Under theta the responses' residual variances `ψ` are parameters. Under delta `s` is, and `ψ` solves
//! `Σ_d T²ⱼd ψ_d = 1/sⱼ² − Σ⁰ⱼⱼ`, where `Σ⁰` has `ψ = 0`. Only the `ψ` of mediators reach other statistics.

use serde::Deserialize;

use super::layout::Layout;
use crate::error::{Feasible, Infeasible};
use crate::moments::estimates::Table;
use crate::moments::ram::sources;
use crate::moments::{Block, Cell, Direction, Implied, Kind, Model, Structure};
use crate::numeric::{Matrix, add_scaled};

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Parameterization {
    Delta,
    Theta,
}

/// The model of one group.
pub struct Responses {
    /// With the covariates at 0 and, under delta, `ψ = 0`.
    pub structure: Structure,
    pub layout: Layout,
    delta: bool,
    /// For each observed variable, its position among the outcomes.
    positions: Vec<usize>,
    /// The outcomes whose `ψ` is solved for.
    mediators: Vec<usize>,
    /// For each ordinal outcome, its cells for `s` and for `ψ`.
    cells: Vec<[usize; 2]>,
}

/// The model at some parameters.
pub struct Point {
    implied: Implied,
    /// `s`.
    scales: Vec<f64>,
    /// The inverse of `T²` among the mediators.
    solver: Matrix,
    /// Of the cells, with those that follow from the others filled in.
    values: Vec<f64>,
    pub statistics: Vec<f64>,
}

impl Responses {
    pub fn new(block: &Block, parameterization: Parameterization) -> Self {
        let (mut block, layout, delta) =
            (block.clone(), Layout::new(block), parameterization == Parameterization::Delta);
        let mut positions = vec![usize::MAX; block.n_variables];
        layout.outcomes.iter().enumerate().for_each(|(j, outcome)| positions[outcome.variable] = j);
        let is_ordinal = |variable: usize| {
            layout.outcomes.get(positions[variable]).is_some_and(|found| found.is_ordinal())
        };
        let mut cells = vec![[0; 2]; layout.outcomes.len()];
        for (index, cell) in block.cells.iter_mut().enumerate() {
            if !cell.is_path() && layout.given.contains(&cell.row) {
                cell.value = Some(0.0);
            } else if is_ordinal(cell.row) && (cell.kind == Kind::Scale || cell.is_variance()) {
                cells[positions[cell.row]][usize::from(cell.is_variance())] = index;
                if cell.is_variance() == delta {
                    (cell.free, cell.value) = (None, Some(0.0));
                }
            }
        }
        let mediators = sources(&block).into_iter().filter(|&source| delta && is_ordinal(source));
        let mediators = mediators.map(|source| positions[source]).collect();
        Self { structure: Structure::new(block), layout, delta, positions, mediators, cells }
    }

    pub fn at(&self, params: &[f64]) -> Feasible<Point> {
        let (mut values, mut implied) = (self.structure.values(params), self.structure.implied(params)?);
        let (outcomes, mut solver) = (&self.layout.outcomes, Matrix::default());
        let gap = |j: usize, values: &[f64], implied: &Implied| {
            values[self.cells[j][0]].powi(-2) - implied.cov[(outcomes[j].variable, outcomes[j].variable)]
        };
        if !self.mediators.is_empty() {
            let (variable, size) = (|m: usize| outcomes[self.mediators[m]].variable, self.mediators.len());
            let squares =
                Matrix::from_fn(size, size, |a, b| implied.ram.total[(variable(a), variable(b))].powi(2));
            solver = squares.inverse().ok_or(Infeasible::SingularPaths)?;
            let gaps: Vec<f64> = self.mediators.iter().map(|&j| gap(j, &values, &implied)).collect();
            let mut solved = self.structure.clone();
            for (&j, variance) in self.mediators.iter().zip(solver.apply(&gaps)) {
                solved.block.cells[self.cells[j][1]].value = Some(variance);
                values[self.cells[j][1]] = variance;
            }
            implied = solved.implied(params)?;
        }
        let mut scales = vec![1.0; outcomes.len()];
        for (j, outcome) in outcomes.iter().enumerate().filter(|(_, outcome)| outcome.is_ordinal()) {
            let [scale, variance] = self.cells[j];
            if self.delta {
                values[variance] += gap(j, &values, &implied);
            } else {
                values[scale] = implied.cov[(outcome.variable, outcome.variable)].sqrt().recip();
            }
            scales[j] =
                Some(values[scale]).filter(|s| *s > 0.0 && s.is_finite()).ok_or(Infeasible::NotFinite)?;
        }
        let mut point = Point { implied, scales, solver, values, statistics: Vec::new() };
        point.statistics = self.statistics(&point);
        Ok(point)
    }

    fn statistics(&self, Point { implied, scales, values, .. }: &Point) -> Vec<f64> {
        let Layout { outcomes, given, n_marginal, pairs } = &self.layout;
        let mut statistics = vec![0.0; *n_marginal];
        for (outcome, scale) in outcomes.iter().zip(scales) {
            for (at, &covariate) in outcome.slopes.clone().zip(given) {
                statistics[at] = scale * implied.ram.total[(outcome.variable, covariate)];
            }
            if let Some(at) = outcome.variance() {
                statistics[outcome.locations.start] = implied.mean[outcome.variable];
                statistics[at] = implied.cov[(outcome.variable, outcome.variable)];
            }
        }
        for (cell, value) in
            self.structure.block.cells.iter().zip(values).filter(|(cell, _)| cell.kind == Kind::Threshold)
        {
            let j = self.positions[cell.row];
            statistics[outcomes[j].locations.start + cell.col] = scales[j] * (value - implied.mean[cell.row]);
        }
        let covariance = |&(j, k): &(usize, usize)| {
            scales[j] * scales[k] * implied.cov[(outcomes[k].variable, outcomes[j].variable)]
        };
        statistics.extend(pairs.iter().map(covariance));
        statistics
    }

    /// One column per direction of the structure.
    pub fn jacobian(&self, point: &Point) -> Matrix {
        let (outcomes, basis) = (&self.layout.outcomes, &point.implied.basis);
        let basis = Matrix::from_fn(outcomes.len(), basis.cols(), |j, k| {
            point.scales[j] * basis[(outcomes[j].variable, k)]
        });
        let mut jacobian = Matrix::zeros(self.layout.n_statistics(), self.structure.directions.len());
        for (index, direction) in self.structure.directions.iter().enumerate() {
            let (column, Cell { kind, row, col, .. }) = (jacobian.col_mut(index), direction.cell);
            if kind == Kind::Threshold {
                let j = self.positions[row];
                column[outcomes[j].locations.start + col] = point.scales[j];
                continue;
            }
            // The change in each `sⱼ²Σⱼⱼ` with `s` held, and in each `ln sⱼ`.
            let (mut variances, mut stretches) = (vec![0.0; outcomes.len()], vec![0.0; outcomes.len()]);
            self.add_covariances(
                column,
                &mut variances,
                direction.weight,
                basis.col(direction.u),
                basis.col(direction.v),
            );
            self.add_regressions(column, point, &basis, direction);
            if kind == Kind::Scale {
                stretches[self.positions[row]] = point.scales[self.positions[row]].recip();
            }
            let gaps = self
                .mediators
                .iter()
                .map(|&j| -(2.0 * stretches[j] + variances[j]) / point.scales[j].powi(2));
            for (&j, change) in self.mediators.iter().zip(point.solver.apply(&gaps.collect::<Vec<_>>())) {
                let reach = basis.col(outcomes[j].variable);
                self.add_covariances(column, &mut variances, 0.5 * change, reach, reach);
            }
            for (j, outcome) in outcomes.iter().enumerate() {
                match outcome.variance() {
                    Some(at) => column[at] = variances[j],
                    None if !self.delta => stretches[j] = -0.5 * variances[j],
                    None => {}
                }
            }
            self.add_stretches(column, &stretches, &point.statistics);
        }
        jacobian
    }

    /// Adds `weight · (u vᵀ + v uᵀ)`.
    fn add_covariances(&self, column: &mut [f64], variances: &mut [f64], weight: f64, u: &[f64], v: &[f64]) {
        let mut rest = &mut column[self.layout.n_marginal..];
        for j in (0..u.len()).filter(|_| weight != 0.0) {
            let pairs = rest.split_off_mut(..u.len() - j - 1).expect("each pair has a position");
            add_scaled(pairs, weight * u[j], &v[j + 1..]);
            add_scaled(pairs, weight * v[j], &u[j + 1..]);
            variances[j] += 2.0 * weight * u[j] * v[j];
        }
    }

    fn add_regressions(&self, column: &mut [f64], point: &Point, basis: &Matrix, direction: &Direction) {
        for (j, outcome) in self.layout.outcomes.iter().enumerate() {
            let shift = direction.mean.map_or(0.0, |mean| basis[(j, mean)]);
            column[outcome.locations.clone()].fill(if outcome.is_ordinal() { -shift } else { shift });
            for (at, &covariate) in
                outcome.slopes.clone().zip(&self.layout.given).filter(|_| direction.cell.is_path())
            {
                column[at] =
                    basis[(j, direction.u)] * point.implied.ram.total[(direction.cell.col, covariate)];
            }
        }
    }

    fn add_stretches(&self, column: &mut [f64], stretches: &[f64], statistics: &[f64]) {
        if stretches.iter().all(|&stretch| stretch == 0.0) {
            return;
        }
        for (outcome, &stretch) in self.layout.outcomes.iter().zip(stretches) {
            let own = outcome.locations.start..outcome.slopes.end;
            add_scaled(&mut column[own.clone()], stretch, &statistics[own]);
        }
        for (at, &(j, k)) in (self.layout.n_marginal..).zip(&self.layout.pairs) {
            column[at] += (stretches[j] + stretches[k]) * statistics[at];
        }
    }
}

/// Recomputes those `values` of a block's cells that follow from the others.
pub fn complete(block: &Block, parameterization: Parameterization, values: &mut [f64]) -> Feasible<()> {
    let mut fixed = block.clone();
    for (cell, &value) in fixed.cells.iter_mut().zip(&*values) {
        (cell.free, cell.value) = (None, Some(value));
    }
    let responses = Responses::new(&fixed, parameterization);
    let found = responses.at(&[])?.values;
    for (cells, _) in
        responses.cells.iter().zip(&responses.layout.outcomes).filter(|(_, outcome)| outcome.is_ordinal())
    {
        let derived = cells[usize::from(responses.delta)];
        values[derived] = found[derived];
    }
    Ok(())
}

/// The parameter table, with the cells that follow from the others filled in as if they were fixed.
/// The moments of the model's covariates must have their values.
pub fn table(model: &Model, parameterization: Parameterization, params: &[f64]) -> Feasible<Table> {
    let mut filled = model.clone();
    for block in &mut filled.blocks {
        let mut values = Structure::new(block.clone()).values(params);
        complete(block, parameterization, &mut values)?;
        block.cells.iter_mut().zip(values).for_each(|(cell, value)| cell.value = Some(value));
    }
    Table::new(&filled, params)
}
