//! From the optimizer's parameters to the rows of the parameter table.

use super::ram::{self, Ram};
use super::sample::dominant;
use super::{Block, Kind, Model, Solution, Structure, Term};
use crate::error::Feasible;
use crate::numeric::{Cholesky, Matrix, add_scaled};

/// The nonzero entries of a gradient in the optimizer's parameters; one may be listed twice.
pub type Sparse = Vec<(usize, f64)>;

/// The rows of a parameter table, every cell and then every defined parameter, with their gradients.
pub struct Table {
    pub values: Vec<f64>,
    pub gradients: Vec<Sparse>,
    /// The moments of each block.
    pub rams: Vec<Ram>,
}

impl Table {
    /// The rows for the cells. Where the parameter is a mean, the row is the intercept
    /// `mᵢ − Σₖ Aᵢₖ mₖ`. Call [`Self::define`] to complete the table.
    pub fn of_cells(model: &Model, params: &[f64]) -> Feasible<Self> {
        let mut table = Self { values: Vec::new(), gradients: Vec::new(), rams: Vec::new() };
        for block in &model.blocks {
            let (structure, first) = (Structure::new(block.clone()), table.values.len());
            let mut values = structure.values(params);
            super::composites::complete(block, &mut values)?;
            let ram = Ram::new(block, &ram::sources(block), &values)?;
            table.values.extend(&values);
            table
                .gradients
                .extend(block.cells.iter().map(|cell| Vec::from_iter(cell.free.map(|param| (param, 1.0)))));
            let mut mean_row = vec![None; block.n_variables];
            for (index, cell) in block.cells.iter().enumerate().filter(|(_, cell)| cell.kind == Kind::Mean) {
                mean_row[cell.row] = Some(first + index);
            }
            for (path, value) in block.cells.iter().zip(values).filter(|(cell, _)| cell.is_path()) {
                let Some(row) = mean_row[path.row] else { continue };
                table.values[row] -= value * ram.mean[path.col];
                let movers = structure.directions.iter().filter(|direction| direction.mean.is_some());
                let through = movers.map(|mover| {
                    let reach = if mover.cell.is_intercept() { 1.0 } else { ram.mean[mover.cell.col] };
                    (mover.param, -value * ram.mean_total[(path.col, mover.cell.row)] * reach)
                });
                let direct = path.free.map(|param| (param, -ram.mean[path.col]));
                table.gradients[row].extend(through.chain(direct).filter(|&(_, slope)| slope != 0.0));
            }
            table.rams.push(ram);
        }
        Ok(table)
    }

    /// Appends the defined parameters.
    pub fn define(mut self, model: &Model) -> Self {
        let n_cells = self.values.len();
        for expression in &model.defined {
            let (value, slopes) = expression.evaluate(&self.values[..n_cells]);
            let chain = |row: usize| {
                self.gradients[row]
                    .iter()
                    .map(|&(param, inner)| (param, slopes[row] * inner))
                    .collect::<Sparse>()
            };
            self.gradients.push(expression.params().into_iter().flat_map(chain).collect());
            self.values.push(value);
        }
        self
    }

    pub fn new(model: &Model, params: &[f64]) -> Feasible<Self> {
        Ok(Self::of_cells(model, params)?.define(model))
    }

    /// The gradient of a row in full.
    pub fn gradient(&self, row: usize, n_free: usize) -> Vec<f64> {
        let mut gradient = vec![0.0; n_free];
        self.gradients[row].iter().for_each(|&(param, slope)| gradient[param] += slope);
        gradient
    }
}

/// What every fit of a [`Model`] reports.
pub struct Estimates {
    /// The optimizer's parameters.
    pub params: Vec<f64>,
    /// One per row of the [`Table`].
    pub values: Vec<f64>,
    /// 0 for a row that cannot vary; NaN on a bound, without identification or without a covariance.
    pub se: Vec<f64>,
    /// Of the free parameters as the table shows them. It is a generalized inverse where some are
    /// not identified, and NaN if the information could not be inverted.
    pub covariance: Matrix,
    /// Rows.
    pub unidentified: Vec<usize>,
    /// Free parameters that sit on a bound.
    pub held: Vec<usize>,
    /// The inequalities that bind.
    pub binding: Vec<usize>,
    pub n_equalities: usize,
    pub iterations: usize,
    pub converged: bool,
    pub blocks: Vec<BlockEstimates>,
}

pub struct BlockEstimates {
    /// Of all variables, observed and latent.
    pub cov: Matrix,
    pub mean: Vec<f64>,
    /// Variables whose (residual) covariances are impossible, though their variances are positive.
    pub indefinite: Vec<usize>,
    /// Whether the effects round a feedback loop grow without limit.
    pub explosive: bool,
}

impl BlockEstimates {
    fn new(block: &Block, values: &[f64], ram: &Ram) -> Self {
        let (indefinite, explosive) = (indefinite(block, values), explosive(block, values, ram));
        Self { cov: ram.cov.clone(), mean: ram.mean.clone(), indefinite, explosive }
    }

    /// Of each block, at these values of the table's rows.
    pub fn of(model: &Model, mut values: &[f64]) -> Feasible<Vec<Self>> {
        let one = |block: &Block| {
            let own = values.split_off(..block.cells.len()).expect("the table has a row for each cell");
            Ok(Self::new(block, own, &Ram::new(block, &ram::sources(block), own)?))
        };
        model.blocks.iter().map(one).collect()
    }
}

impl Estimates {
    /// `covariance` is that of the optimizer's parameters.
    pub fn new<T: Term>(
        model: &Model,
        table: Table,
        solution: &Solution<T>,
        covariance: Option<Matrix>,
    ) -> Self {
        let (Solution { minimum, tangent, .. }, size) = (solution, model.n_free);
        let covariance = covariance.unwrap_or_else(|| Matrix::from_fn(size, size, |_, _| f64::NAN));
        let rows = 0..table.values.len();
        let unidentified: Vec<usize> = rows
            .clone()
            .filter(|&row| tangent.deficiency() > 0 && !tangent.identifies(&table.gradient(row, size)))
            .collect();
        let se = rows.map(|row| {
            let gradient = &table.gradients[row];
            let on_bounds =
                !gradient.is_empty() && gradient.iter().all(|(param, _)| tangent.held.contains(param));
            if on_bounds || unidentified.binary_search(&row).is_ok() || !table.values[row].is_finite() {
                f64::NAN
            } else if gradient.len() > 1 && tangent.n_binding > 0 && tangent.fixes(&table.gradient(row, size))
            {
                0.0
            } else {
                let terms =
                    gradient.iter().flat_map(|&(i, a)| gradient.iter().map(move |&(j, b)| (i, j, a * b)));
                terms.fold(0.0, |sum, (i, j, product)| sum + product * covariance[(i, j)]).sqrt()
            }
        });
        let mut first_rows = vec![0; size];
        let free: Vec<(usize, usize)> =
            model.cells().enumerate().filter_map(|(row, cell)| Some((row, cell.free?))).collect();
        free.iter().rev().for_each(|&(row, param)| first_rows[param] = row);
        let transform = |matrix: &Matrix| {
            let mut result = Matrix::zeros(size, size);
            for (j, &row) in first_rows.iter().enumerate() {
                table.gradients[row]
                    .iter()
                    .for_each(|&(param, slope)| add_scaled(result.col_mut(j), slope, matrix.col(param)));
            }
            result
        };
        let mut rest = &table.values[..];
        let blocks = model.blocks.iter().zip(&table.rams).map(|(block, ram)| {
            let values = rest.split_off(..block.cells.len()).expect("the table has a row for each cell");
            BlockEstimates::new(block, values, ram)
        });
        let inequalities = &minimum.multipliers[model.constraints.equal.len()..];
        Self {
            params: minimum.params.clone(),
            se: se.collect(),
            covariance: transform(&transform(&covariance).transpose()),
            held: tangent.held.clone(),
            binding: (0..inequalities.len()).filter(|&index| inequalities[index] != 0.0).collect(),
            n_equalities: tangent.n_equalities,
            iterations: minimum.iterations,
            converged: minimum.converged,
            blocks: blocks.collect(),
            unidentified,
            values: table.values,
        }
    }
}

fn indefinite(block: &Block, values: &[f64]) -> Vec<usize> {
    let mut cov = Matrix::zeros(block.n_variables, block.n_variables);
    let mut covarying = Vec::new();
    for (cell, &value) in block.cells.iter().zip(values).filter(|(cell, _)| cell.kind == Kind::Covariance) {
        (cov[(cell.row, cell.col)], cov[(cell.col, cell.row)]) = (value, value);
        if cell.row != cell.col && value != 0.0 {
            covarying.extend([cell.row, cell.col]);
        }
    }
    covarying.sort_unstable();
    covarying.dedup();
    // The covariances of auxiliary variables only saturate the model, and need not be proper.
    let auxiliary = block.n_observed() - block.n_auxiliary..block.n_observed();
    covarying.retain(|variable| cov[(*variable, *variable)] >= 0.0 && !auxiliary.contains(variable));
    let cov = cov.select(&covarying, &covarying);
    let correlations =
        cov.clone().rescaled(&cov.unit_scales()).plus(1e-8, &Matrix::identity(covarying.len()));
    match Cholesky::new(correlations.clone()).map_err(|_| correlations.eigen()) {
        Err(Ok((_, vectors))) => {
            dominant(vectors.col(0), 0.3).into_iter().map(|position| covarying[position]).collect()
        }
        _ => Vec::new(),
    }
}

/// Whether the paths have a spectral radius above 1, judged by a high power of them.
fn explosive(block: &Block, values: &[f64], ram: &Ram) -> bool {
    let looping: Vec<usize> =
        (0..block.n_variables).filter(|&variable| ram.total[(variable, variable)] != 1.0).collect();
    let mut power = Matrix::zeros(looping.len(), looping.len());
    for (cell, &value) in block.cells.iter().zip(values).filter(|(cell, _)| cell.is_path()) {
        if let (Ok(row), Ok(col)) = (looping.binary_search(&cell.row), looping.binary_search(&cell.col)) {
            power[(row, col)] = value;
        }
    }
    (0..if looping.is_empty() { 0 } else { 30 }).for_each(|_| power = power.dot(&power));
    !power.is_finite()
}
