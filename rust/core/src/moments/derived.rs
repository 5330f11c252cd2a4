//! Functions of the parameter table: standardized rows, effects and formulas, with what their
//! standard errors and intervals need.
//!
//! The total effects of all variables are `(I − A)⁻¹ − I`, the direct ones `A`, and the indirect
//! ones the difference (Bollen, 1987).

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::Deserialize;

use super::scale::omega::{Share, shares};
use super::standardize::{Scope, standardize};
use super::{Block, Model, composites, ordinal, ram};
use crate::control::Control;
use crate::error::{Feasible, Result};
use crate::numeric::{Columns, Matrix, random};
use crate::parallel;
use crate::params::Expression;

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    Direct,
    Indirect,
    Total,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quantities {
    /// The cells, then the defined parameters.
    Rows,
    /// For each block: the route, outcome and cause of each effect.
    Effects(Vec<Vec<(Route, usize, usize)>>),
    /// Functions of the cells.
    Formulas(Vec<Expression>),
    /// For each block: reliabilities of sums of its items.
    Shares(Vec<Vec<Share>>),
}

#[derive(Debug, Clone, Deserialize)]
pub struct Derivation {
    pub model: Model,
    /// The standardization to apply first.
    pub scope: Option<Scope>,
    pub quantities: Quantities,
    /// Whether they use cells that follow from the free ones.
    pub computed: bool,
    /// Given if there are ordinal variables.
    pub parameterization: Option<ordinal::Parameterization>,
}

impl Derivation {
    fn width(&self) -> usize {
        match &self.quantities {
            Quantities::Rows => self.model.cells().count() + self.model.defined.len(),
            Quantities::Effects(blocks) => blocks.iter().map(Vec::len).sum(),
            Quantities::Formulas(formulas) => formulas.len(),
            Quantities::Shares(blocks) => blocks.iter().map(Vec::len).sum(),
        }
    }

    fn of_table(&self, table: &[f64]) -> Feasible<Vec<f64>> {
        let scaled = self.scope.map(|scope| standardize(&self.model, table, scope)).transpose()?;
        let mut rest = scaled.as_deref().unwrap_or(table);
        let blocks = match &self.quantities {
            Quantities::Rows => return Ok(rest.to_vec()),
            Quantities::Formulas(formulas) => return Ok(formulas.iter().map(|f| f.value(rest)).collect()),
            Quantities::Shares(blocks) => {
                let of_block = |(block, wanted): (&Block, &Vec<Share>)| {
                    shares(block, rest.split_off(..block.cells.len()).expect("a row for each cell"), wanted)
                };
                let parts: Feasible<Vec<_>> = self.model.blocks.iter().zip(blocks).map(of_block).collect();
                return Ok(parts?.concat());
            }
            Quantities::Effects(blocks) => blocks,
        };
        let mut result = Vec::new();
        for (block, wanted) in self.model.blocks.iter().zip(blocks) {
            let values = rest.split_off(..block.cells.len()).expect("the table has a row for each cell");
            let paths = || block.cells.iter().zip(values.iter().copied()).filter(|(cell, _)| cell.is_path());
            let sources = ram::sources(block);
            let column = |cause: usize| sources.partition_point(|&source| source < cause);
            let total = ram::source_effects(block.n_variables, &sources, paths())?;
            let mut direct = Matrix::zeros(block.n_variables, sources.len());
            paths().for_each(|(cell, value)| direct[(cell.row, column(cell.col))] = value);
            result.extend(wanted.iter().map(|&(route, outcome, cause)| {
                let at = (outcome, column(cause));
                match route {
                    Route::Direct => direct[at],
                    Route::Indirect => total[at] - direct[at],
                    Route::Total => total[at],
                }
            }));
        }
        Ok(result)
    }

    /// The quantities when each free parameter is moved by its `shift` from where `table` has it.
    fn moved(&self, table: &[f64], shift: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut table = table.to_vec();
        let mut evaluate = || {
            let mut rest = &mut table[..];
            for block in &self.model.blocks {
                let values = rest.split_off_mut(..block.cells.len()).expect("a row for each cell");
                for (cell, value) in block.cells.iter().zip(values.iter_mut()) {
                    *value += cell.free.map_or(0.0, &shift);
                }
                if self.computed {
                    composites::complete(block, values)?;
                    if let Some(parameterization) = self.parameterization {
                        ordinal::complete(block, parameterization, values)?;
                    }
                }
            }
            self.of_table(&table)
        };
        evaluate().unwrap_or_else(|_| vec![f64::NAN; self.width()])
    }

    /// The quantities for each column of `tables`; NaN where they are undefined.
    pub fn values(&self, tables: Columns, control: &Control) -> Result<Matrix> {
        self.columns(tables.cols(), control, |j| {
            self.of_table(tables.col(j)).unwrap_or_else(|_| vec![f64::NAN; self.width()])
        })
    }

    /// Derivatives in the free parameters `params`, by central differences of these `steps`.
    pub fn jacobian(
        &self,
        table: &[f64],
        params: &[usize],
        steps: &[f64],
        control: &Control,
    ) -> Result<Matrix> {
        let parts = self.by_block().unwrap_or_else(|| vec![self.clone()]);
        self.columns(params.len(), control, |j| {
            let (mut slopes, mut rest) = (Vec::new(), table);
            for part in &parts {
                let count = part.model.cells().count();
                let own = if parts.len() > 1 { &rest[..count] } else { rest };
                if part.model.cells().any(|cell| cell.free == Some(params[j])) {
                    slopes.extend(part.slopes(own, params[j], steps[j]));
                } else {
                    slopes.resize(slopes.len() + part.width(), 0.0);
                }
                rest = &rest[count..];
            }
            slopes
        })
    }

    fn slopes(&self, table: &[f64], param: usize, step: f64) -> Vec<f64> {
        let [up, down] =
            [step, -step].map(|step| self.moved(table, |own| if own == param { step } else { 0.0 }));
        let slope = |(up, down): (&f64, f64)| {
            let is_rounding = (up - down).abs() <= 8.0 * f64::EPSILON * up.abs();
            if is_rounding { 0.0 } else { (up - down) / (2.0 * step) }
        };
        up.iter().zip(down).map(slope).collect()
    }

    /// One for each block, unless a quantity may span blocks. A parameter then moves only its own.
    fn by_block(&self) -> Option<Vec<Self>> {
        let part = |(index, block): (usize, &Block)| {
            let quantities = match &self.quantities {
                Quantities::Rows if self.model.defined.is_empty() => Quantities::Rows,
                Quantities::Effects(blocks) => Quantities::Effects(vec![blocks.get(index)?.clone()]),
                Quantities::Shares(blocks) => Quantities::Shares(vec![blocks.get(index)?.clone()]),
                _ => return None,
            };
            let model = Model {
                blocks: vec![block.clone()],
                n_free: self.model.n_free,
                constraints: Default::default(),
                defined: Vec::new(),
                exploratory: None,
            };
            Some(Self { model, quantities, ..*self })
        };
        self.model.blocks.iter().enumerate().map(part).collect()
    }

    /// Monte Carlo draws (MacKinnon, Lockwood and Williams, 2004): `params` are normal around their
    /// estimates, with the covariance `root rootᵀ`.
    pub fn simulate(
        &self,
        table: &[f64],
        params: &[usize],
        root: &Matrix,
        (count, seed): (usize, u64),
        control: &Control,
    ) -> Result<Matrix> {
        let mut position = vec![None; self.model.n_free];
        params.iter().enumerate().for_each(|(k, &param)| position[param] = Some(k));
        let batches: Vec<_> = parallel::blocks(0..count, 256).collect();
        let draws = parallel::map(batches.len(), |batch| {
            control.check()?;
            let mut stream = random::stream(seed, batch);
            let normal =
                Matrix::from_fn(root.cols(), batches[batch].len(), |_, _| stream.sample(StandardNormal));
            let shifts = root.dot(&normal);
            let draw = |j: usize| self.moved(table, |param| position[param].map_or(0.0, |k| shifts[(k, j)]));
            Ok((0..shifts.cols()).flat_map(draw).collect::<Vec<_>>())
        });
        Ok(Matrix::from_vec(self.width(), count, draws.into_iter().collect::<Result<Vec<_>>>()?.concat()))
    }

    fn columns(
        &self,
        count: usize,
        control: &Control,
        column: impl Fn(usize) -> Vec<f64> + Sync,
    ) -> Result<Matrix> {
        let columns = parallel::map(count, |j| control.check().map(|()| column(j)));
        Ok(Matrix::from_columns(self.width(), &columns.into_iter().collect::<Result<Vec<_>>>()?))
    }
}
