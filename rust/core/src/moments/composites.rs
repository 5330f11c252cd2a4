//! Composites: weighted sums `c = wᵀx` that carry all that their indicators have to do with the
//! other variables (Dijkstra, 2017; Schuberth, Henseler and Dijkstra, 2018).
//!
//! With `T` the covariance matrix of the indicators, a composite is a factor with
//!
//! ```text
//! v = wᵀT w      λ = T w / v      Θ = T − v λλᵀ
//! ```
//!
//! and with whatever residual variance `ψ` makes its total variance `v`. Its mean is `wᵀE(x)`.
//! The cells of its variance and intercept are results: the values given for them are not read.

use super::ram::{self, Ram};
use super::structure::add_along;
use super::{Block, Cell, Direction, Implied, Kind, Slope, Structure};
use crate::error::{Feasible, Infeasible};
use crate::numeric::{Matrix, add_scaled, dot};

/// The variable of each composite, in order.
pub fn variables(block: &Block) -> Vec<usize> {
    let mut found: Vec<usize> = weights(block).map(|cell| cell.row).collect();
    found.sort_unstable();
    found.dedup();
    found
}

fn weights(block: &Block) -> impl Iterator<Item = &Cell> {
    block.cells.iter().filter(|cell| cell.kind == Kind::Weight)
}

/// For each variable, the composite that it is an indicator of.
pub fn owners(block: &Block) -> Vec<Option<usize>> {
    let mut owners = vec![None; block.n_variables];
    weights(block).for_each(|cell| owners[cell.col] = Some(cell.row));
    owners
}

/// The number of the indicators' (co)variances that are fixed at their sample values.
pub fn n_fixed(block: &Block) -> usize {
    let owners = owners(block);
    let fixed =
        |cell: &&Cell| cell.kind == Kind::Covariance && cell.free.is_none() && owners[cell.row].is_some();
    block.cells.iter().filter(fixed).count()
}

/// Vectors run over all observed variables.
struct Composite {
    variable: usize,
    weights: Vec<f64>,
    loadings: Vec<f64>,
    variance: f64,
}

/// The composites, and one matrix with the `T` of all of them.
fn read(block: &Block, values: &[f64]) -> Feasible<(Vec<Composite>, Matrix)> {
    let (size, owners) = (block.n_observed(), owners(block));
    let (mut among, mut weight) = (Matrix::zeros(size, size), vec![0.0; size]);
    for (cell, &value) in block.cells.iter().zip(values) {
        if cell.kind == Kind::Weight {
            weight[cell.col] = value;
        } else if cell.kind == Kind::Covariance && owners[cell.row].is_some() {
            (among[(cell.row, cell.col)], among[(cell.col, cell.row)]) = (value, value);
        }
    }
    let composite = |variable: usize| {
        let weights: Vec<f64> =
            (0..size).map(|i| if owners[i] == Some(variable) { weight[i] } else { 0.0 }).collect();
        let with = among.apply(&weights);
        let variance = dot(&with, &weights);
        let loadings = with.iter().map(|value| value / variance).collect();
        (variance > 0.0).then_some(Composite { variable, weights, loadings, variance })
    };
    let found = variables(block).into_iter().map(composite).collect::<Option<_>>();
    Ok((found.ok_or(Infeasible::NotPositiveDefinite)?, among))
}

/// From gaps in the composites' total variances to the residual variances that close them.
fn closing(composites: &[Composite], total: &Matrix) -> Feasible<Matrix> {
    let (size, sd) = (composites.len(), |k: usize| composites[k].variance.sqrt());
    let effect = |i: usize, j: usize| total[(composites[i].variable, composites[j].variable)] * sd(j) / sd(i);
    let inverse = Matrix::from_fn(size, size, |i, j| effect(i, j).powi(2))
        .inverse()
        .ok_or(Infeasible::SingularPaths)?;
    Ok(Matrix::from_fn(size, size, |i, j| inverse[(i, j)] * (sd(i) / sd(j)).powi(2)))
}

fn plain_ram(block: &Block, cells: Vec<(Cell, f64)>) -> Feasible<Ram> {
    let (cells, values): (Vec<Cell>, Vec<f64>) = cells.into_iter().unzip();
    let block = Block { cells, ..block.clone() };
    Ram::new(&block, &ram::sources(&block), &values)
}

/// The moments of a block that has composites.
pub fn ram(block: &Block, values: &[f64]) -> Feasible<Ram> {
    let (composites, _) = read(block, values)?;
    let is_composite = |variable: usize| composites.iter().any(|composite| composite.variable == variable);
    let cells = || block.cells.iter().copied().zip(values.iter().copied());
    let in_cov = |cell: &Cell| {
        cell.is_path() || (cell.kind == Kind::Covariance && !(cell.is_variance() && is_composite(cell.row)))
    };
    let mut reflective: Vec<(Cell, f64)> = cells().filter(|(cell, _)| in_cov(cell)).collect();
    for (cell, composite) in
        weights(block).filter_map(|cell| Some((cell, composites.iter().find(|c| c.variable == cell.row)?)))
    {
        let loading = Cell { kind: Kind::Loading, row: cell.col, col: cell.row, ..*cell };
        reflective.push((loading, composite.loadings[cell.col]));
    }
    let mut ram = plain_ram(block, reflective)?;
    let gaps: Vec<f64> = composites.iter().map(|c| c.variance - ram.cov[(c.variable, c.variable)]).collect();
    for (composite, residual) in composites.iter().zip(closing(&composites, &ram.total)?.apply(&gaps)) {
        let (reach, mut loadings) = (ram.total.col(composite.variable), composite.loadings.clone());
        loadings.resize(block.n_variables, 0.0);
        ram.cov.add_outer(residual, reach, reach);
        ram.cov.add_outer(-composite.variance, &loadings, &loadings);
    }
    if block.has_means() {
        let as_path = |(cell, value): (Cell, f64)| match cell.kind {
            Kind::Weight => Some((Cell { kind: Kind::Regression, ..cell }, value)),
            _ => (cell.kind != Kind::Covariance && !is_composite(cell.row)).then_some((cell, value)),
        };
        Ram { mean: ram.mean, mean_total: ram.mean_total, .. } =
            plain_ram(block, cells().filter_map(as_path).collect())?;
    }
    Ok(ram)
}

/// Writes each composite's residual variance and intercept into `values`.
pub fn complete(block: &Block, values: &mut [f64]) -> Feasible<()> {
    let composites = variables(block);
    if composites.is_empty() {
        return Ok(());
    }
    let ram = ram(block, values)?;
    for variable in composites {
        let mut residual = vec![0.0; block.n_variables];
        residual[variable] = 1.0;
        let own = || block.cells.iter().enumerate().filter(|(_, cell)| cell.row == variable);
        own().filter(|(_, cell)| cell.is_path()).for_each(|(k, cell)| residual[cell.col] = -values[k]);
        for (k, cell) in own() {
            if cell.is_variance() {
                values[k] = dot(&residual, &ram.cov.apply(&residual));
            } else if cell.is_intercept() {
                values[k] = dot(&residual, &ram.mean);
            }
        }
    }
    Ok(())
}

/// One more term of `∂Σ`, caused by the direction at `base`.
#[derive(Debug, Clone, Copy)]
pub struct Consequence {
    base: usize,
    /// The composite whose cell it is, if any.
    owner: Option<usize>,
    change: Change,
}

#[derive(Debug, Clone, Copy)]
enum Change {
    /// `∂λ (Cov(y, c) − vλ)ᵀ`.
    Loadings,
    /// `−½ ∂v λλᵀ`.
    Errors,
    /// `½ ∂ψ E Eᵀ` for this composite.
    Residual(usize),
}

/// Adds the directions through which free cells move `λ`, `Θ` and `ψ`. From `first`, the basis gets
/// two columns for each composite, then those of each consequence.
pub fn add_directions(block: &Block, directions: &mut Vec<Direction>, first: usize) -> Vec<Consequence> {
    let (composites, owners) = (variables(block), owners(block));
    let ancestors: Vec<Vec<bool>> = composites.iter().map(|&variable| ancestors(block, variable)).collect();
    let (mut found, mut next) = (Vec::new(), first + 2 * composites.len());
    for base in 0..if composites.is_empty() { 0 } else { directions.len() } {
        let Direction { cell, weight, .. } = directions[base];
        let owner = if cell.kind == Kind::Weight {
            Some(cell.row)
        } else {
            owners[cell.row].filter(|_| weight > 0.0)
        };
        let feeds = |k: &usize| match owner {
            Some(variable) => ancestors[*k][variable],
            None => weight > 0.0 && ancestors[*k][cell.row] && ancestors[*k][cell.col],
        };
        let residuals = (0..composites.len()).filter(feeds).map(|k| (Change::Residual(k), composites[k]));
        let owner = owner.map(|variable| composites.partition_point(|&other| other < variable));
        let own = owner
            .iter()
            .flat_map(|k| [(Change::Loadings, first + 2 * k), (Change::Errors, first + 2 * k + 1)]);
        for (change, u) in own.chain(residuals) {
            directions.push(Direction { u, v: next, weight: 1.0, mean: None, ..directions[base] });
            found.push(Consequence { base, owner, change });
            next += 1;
        }
    }
    found
}

/// The variables with a route to `variable`, and itself.
fn ancestors(block: &Block, variable: usize) -> Vec<bool> {
    let (mut found, mut pending) = (vec![false; block.n_variables], vec![variable]);
    while let Some(next) = pending.pop() {
        if !std::mem::replace(&mut found[next], true) {
            pending.extend(
                block.cells.iter().filter(|cell| cell.is_path() && cell.row == next).map(|cell| cell.col),
            );
        }
    }
    found
}

/// A consequence's column of the basis, as a sum of multiples.
struct Column<'a> {
    /// Of a vector that is the same for all consequences with the same `u`.
    shared: (f64, &'a [f64]),
    /// Of a column of `T`, and of two unit vectors.
    among: Option<(f64, &'a [f64])>,
    units: [(f64, usize); 2],
}

/// What the columns are made of.
struct Parts<'a> {
    structure: &'a Structure,
    ram: &'a Ram,
    composites: Vec<Composite>,
    among: Matrix,
    closing: Matrix,
}

impl<'a> Parts<'a> {
    fn new(structure: &'a Structure, values: &[f64], ram: &'a Ram) -> Feasible<Self> {
        let (composites, among) = read(&structure.block, values)?;
        Ok(Self { structure, ram, closing: closing(&composites, &ram.total)?, composites, among })
    }

    fn column(&self, &Consequence { base, owner, change }: &Consequence) -> Column<'_> {
        let Self { ram, composites, closing, .. } = self;
        let Direction { cell: Cell { kind, row, col, .. }, weight, .. } = self.structure.directions[base];
        let own = &composites[owner.unwrap_or_default()];
        // The change in `v`.
        let spread = match owner {
            Some(_) if kind == Kind::Weight => 2.0 * own.variance * own.loadings[col],
            Some(_) => 2.0 * weight * own.weights[row] * own.weights[col],
            None => 0.0,
        };
        let only = |shared| Column { shared, among: None, units: [(0.0, 0); 2] };
        match change {
            Change::Loadings => {
                let rest = only((-spread / own.variance, &own.loadings[..]));
                let share = |other: usize| weight * own.weights[other] / own.variance;
                match kind {
                    Kind::Weight => Column { among: Some((1.0 / own.variance, self.among.col(col))), ..rest },
                    _ => Column { units: [(share(col), row), (share(row), col)], ..rest },
                }
            }
            Change::Errors => only((-0.5 * spread, &own.loadings[..])),
            Change::Residual(k) => {
                let other = if kind == Kind::Covariance { &ram.total } else { &ram.cov };
                let gap = |(j, c): (usize, &Composite)| {
                    closing[(k, j)] * -2.0 * weight * ram.total[(c.variable, row)] * other[(c.variable, col)]
                };
                let residual = owner.map_or_else(
                    || composites.iter().enumerate().map(gap).sum(),
                    |j| closing[(k, j)] * spread,
                );
                only((0.5 * residual, &ram.total.col(composites[k].variable)[..self.among.rows()]))
            }
        }
    }
}

/// The columns of the basis that [`add_directions`] numbered, as far as these `consequences`.
pub fn columns(
    structure: &Structure,
    consequences: &[Consequence],
    values: &[f64],
    ram: &Ram,
) -> Feasible<Vec<f64>> {
    let (parts, mut result) = (Parts::new(structure, values, ram)?, Vec::new());
    for Composite { variable, loadings, variance, .. } in &parts.composites {
        result.extend(
            ram.cov.col(*variable).iter().zip(loadings).map(|(with, loading)| with - variance * loading),
        );
        result.extend(loadings);
    }
    for consequence in consequences {
        let (Column { shared, among, units }, first) = (parts.column(consequence), result.len());
        result.extend(shared.1.iter().map(|value| shared.0 * value));
        among.into_iter().for_each(|(factor, values)| add_scaled(&mut result[first..], factor, values));
        units.into_iter().for_each(|(value, place)| result[first + place] += value);
    }
    Ok(result)
}

/// [`Structure::add_gradient`] at `params`, without writing out the columns of the consequences.
fn gradient(structure: &Structure, params: &[f64], slope: &Slope) -> Feasible<Vec<f64>> {
    let (implied, mut gradient) = (structure.implied_with(params, &[])?, vec![0.0; params.len()]);
    let (plain, added) =
        structure.directions.split_at(structure.directions.len() - structure.consequences.len());
    let pulled = structure.pulled(&implied, slope);
    add_along(plain, &implied.basis, &pulled, slope, &mut gradient);
    let parts = Parts::new(structure, &structure.values(params), &implied.ram)?;
    let mut known = vec![None; pulled.cols()];
    for (consequence, direction) in structure.consequences.iter().zip(added) {
        let (Column { shared, among, units }, pull) = (parts.column(consequence), pulled.col(direction.u));
        let total = shared.0 * *known[direction.u].get_or_insert_with(|| dot(pull, shared.1))
            + among.map_or(0.0, |(factor, values)| factor * dot(pull, values))
            + units.iter().map(|&(value, place)| value * pull[place]).sum::<f64>();
        gradient[direction.param] += 2.0 * total;
    }
    Ok(gradient)
}

/// [`Structure::bend`], by central differences of the chain rule. Each parameter's entries are
/// with its first direction.
pub fn bend(structure: &Structure, implied: &Implied, slope: &Slope) -> Matrix {
    let (scales, n_free) = (implied.cov.unit_scales(), implied.params.len());
    let length =
        |j: usize| implied.basis.col(j).iter().zip(&scales).map(|(a, b)| (a * b).abs()).fold(0.0, f64::max);
    let (mut first, mut reach) = (vec![None; n_free], vec![0.0_f64; n_free]);
    for (k, d) in structure.directions.iter().enumerate() {
        first[d.param].get_or_insert(k);
        reach[d.param] =
            reach[d.param].max(d.weight * length(d.u) * length(d.v)).max(d.mean.map_or(0.0, length));
    }
    let own: Vec<(usize, usize)> = (0..n_free)
        .filter(|&param| reach[param] > 0.0)
        .filter_map(|param| Some((param, first[param]?)))
        .collect();
    let columns = crate::parallel::map(own.len(), |j| {
        let (param, step) = (own[j].0, 1e-5 / reach[own[j].0]);
        let [up, down] = [step, -step].map(|step| {
            let mut params = implied.params.clone();
            params[param] += step;
            gradient(structure, &params, slope).unwrap_or_else(|_| vec![f64::NAN; n_free])
        });
        own.iter().map(|&(other, _)| (up[other] - down[other]) / (2.0 * step)).collect()
    });
    let (differences, places) =
        (Matrix::from_columns(own.len(), &columns), Vec::from_iter(own.iter().map(|pair| pair.1)));
    let mut result = Matrix::zeros(structure.directions.len(), structure.directions.len());
    result.add_at(&places, &places, &differences.transpose().plus(1.0, &differences).scaled(0.5));
    result
}

/// Starting weights for the `cells` of one composite: the combination of its indicators that
/// has most to do with the other observed variables.
pub fn starting_weights(cells: &[Cell], cov: &Matrix) -> Vec<f64> {
    let own: Vec<usize> = cells.iter().map(|cell| cell.col).collect();
    let others: Vec<usize> = (0..cov.rows()).filter(|variable| !own.contains(variable)).collect();
    let scales = cov.unit_scales();
    let correlations = cov.clone().rescaled(&scales);
    let best = crate::numeric::Cholesky::new(correlations.select(&own, &own)).ok().and_then(|factor| {
        let (_, vectors) =
            correlations.select(&others, &own).dot_t(&factor.whitener()).gram().eigen().ok()?;
        Some(factor.finish_solve(vectors.col(own.len() - 1).to_vec()))
    });
    let best = best.unwrap_or_else(|| vec![1.0; own.len()]);
    let weight = |k: usize| best[k].abs().max(0.01).copysign(best[k]) * scales[own[k]];
    let marker = (0..own.len())
        .find_map(|k| cells[k].value.filter(|&value| value != 0.0).map(|value| value / weight(k)));
    (0..own.len()).map(|k| cells[k].value.unwrap_or(weight(k) * marker.unwrap_or(1.0))).collect()
}
