//! The implied moments of the observed variables, and their derivatives in the parameters.
//!
//! Every cell moves the covariance matrix by a matrix of rank two, and the means along one vector:
//!
//! ```text
//! ∂Σ = w (u vᵀ + v uᵀ)      ∂μ = j
//! path i ← k:      u = Eᵢ, v = Cₖ, w = 1,               j = E′ᵢ mₖ
//! covariance i, k: u = Eᵢ, v = Eₖ, w = 1 (½ if i = k)
//! intercept i:                     w = 0,               j = E′ᵢ
//! ```
//!
//! `E`, `C` and `E′` are the observed rows of [`Ram`]'s `total`, `cov` and `mean_total`. With all
//! these vectors as the columns of one basis `B`, gradients and information need only `BᵀWB`.

use super::composites::{self, Consequence};
use super::ram::{self, Ram};
use super::{Block, Cell, Kind};
use crate::error::Feasible;
use crate::numeric::{Matrix, dot};

/// How one free cell moves the moments. `u`, `v` and `mean` are columns of the basis.
#[derive(Debug, Clone, Copy)]
pub struct Direction {
    pub cell: Cell,
    pub param: usize,
    pub u: usize,
    pub v: usize,
    pub weight: f64,
    pub mean: Option<usize>,
}

/// A block, ready to evaluate. Its fixed covariates must have their values.
#[derive(Debug, Clone)]
pub struct Structure {
    pub block: Block,
    sources: Vec<usize>,
    pub(super) consequences: Vec<Consequence>,
    /// One per free cell, in the block's order; then those that composites add.
    pub directions: Vec<Direction>,
    /// The parameter of each direction.
    pub params: Vec<usize>,
}

#[derive(Debug, Clone)]
pub struct Implied {
    pub ram: Ram,
    /// `Σ`.
    pub cov: Matrix,
    /// `μ`; empty without a mean structure.
    pub mean: Vec<f64>,
    /// `B`, with a row per observed variable.
    pub basis: Matrix,
    /// The parameters, if the block has composites.
    pub params: Vec<f64>,
}

/// The gradient of a fit function in the moments: `dF = tr(cov · dΣ) + meanᵀ dμ`.
#[derive(Debug, Clone)]
pub struct Slope {
    /// Symmetric.
    pub cov: Matrix,
    /// Empty without a mean structure.
    pub mean: Vec<f64>,
}

impl Structure {
    pub fn new(block: Block) -> Self {
        let (sources, absorbing, has_means) =
            (ram::sources(&block), ram::absorbing(&block), block.has_means());
        let mut next_column = block.n_variables + sources.len();
        let direction = |cell: &Cell| {
            let (v, weight) = match cell.kind {
                _ if cell.is_path() => {
                    (block.n_variables + sources.partition_point(|&source| source < cell.col), 1.0)
                }
                Kind::Covariance => (cell.col, if cell.row == cell.col { 0.5 } else { 1.0 }),
                _ => (cell.row, 0.0),
            };
            let param = cell.free?;
            let moves_means = cell.is_intercept()
                || (has_means && (cell.kind == Kind::Weight || cell.is_path() && !absorbing[cell.row]));
            let mean = moves_means.then_some(next_column);
            next_column += usize::from(moves_means);
            Some(Direction { cell: *cell, param, u: cell.row, v, weight, mean })
        };
        let mut directions: Vec<Direction> = block.cells.iter().filter_map(direction).collect();
        let consequences = composites::add_directions(&block, &mut directions, next_column);
        Self {
            params: directions.iter().map(|direction| direction.param).collect(),
            block,
            sources,
            consequences,
            directions,
        }
    }

    /// The value of each cell.
    pub fn values(&self, params: &[f64]) -> Vec<f64> {
        let value = |cell: &Cell| cell.free.map(|param| params[param]).or(cell.value).unwrap_or(f64::NAN);
        self.block.cells.iter().map(value).collect()
    }

    pub fn implied(&self, params: &[f64]) -> Feasible<Implied> {
        self.implied_with(params, &self.consequences)
    }

    /// The basis has the columns of only these `consequences`.
    pub(super) fn implied_with(&self, params: &[f64], consequences: &[Consequence]) -> Feasible<Implied> {
        let (ram, size) =
            (Ram::new(&self.block, &self.sources, &self.values(params))?, self.block.n_observed());
        let movers = || self.directions.iter().filter(|direction| direction.mean.is_some());
        let n_columns = self.block.n_variables + self.sources.len() + movers().count();
        let mut basis = Vec::with_capacity(size * n_columns);
        (0..self.block.n_variables)
            .for_each(|variable| basis.extend_from_slice(&ram.total.col(variable)[..size]));
        self.sources.iter().for_each(|&source| basis.extend_from_slice(&ram.cov.col(source)[..size]));
        for Direction { cell, .. } in movers() {
            let reach = if cell.is_intercept() { 1.0 } else { ram.mean[cell.col] };
            basis.extend(ram.mean_total.col(cell.row)[..size].iter().map(|effect| effect * reach));
        }
        let has_composites = !self.consequences.is_empty();
        if has_composites {
            basis.extend(composites::columns(self, consequences, &self.values(params), &ram)?);
        }
        Ok(Implied {
            params: if has_composites { params.to_vec() } else { Vec::new() },
            cov: Matrix::from_view(ram.cov.view().submatrix(0, 0, size, size)),
            mean: ram.mean[..if self.block.has_means() { size } else { 0 }].to_vec(),
            basis: Matrix::from_vec(size, basis.len() / size, basis),
            ram,
        })
    }

    /// In a model without a mean structure: the means of all variables, when the observed ones
    /// have these means and the latent intercepts are 0.
    pub fn means_given(&self, params: &[f64], observed: &[f64]) -> Feasible<Vec<f64>> {
        let (mut block, values) = (self.block.clone(), [&self.values(params), observed].concat());
        block.cells.extend((0..observed.len()).map(|row| Cell {
            kind: Kind::Mean,
            row,
            col: row,
            free: None,
            value: None,
        }));
        Ok(Ram::new(&block, &self.sources, &values)?.mean)
    }

    /// The chain rule from the moments to the parameters.
    pub fn add_gradient(&self, implied: &Implied, slope: &Slope, gradient: &mut [f64]) {
        add_along(&self.directions, &implied.basis, &self.pulled(implied, slope), slope, gradient);
    }

    /// The slope in the covariances times each column of the basis that is some direction's `u`.
    pub(super) fn pulled(&self, implied: &Implied, slope: &Slope) -> Matrix {
        let width = self.directions.iter().map(|direction| direction.u + 1).max().unwrap_or(0);
        Matrix::product(slope.cov.view(), implied.basis.view().subcols(0, width))
    }

    /// A symmetric matrix with an `entry` for each pair of directions.
    pub fn pairs(&self, entry: impl Fn(&Direction, &Direction) -> f64) -> Matrix {
        let mut result = Matrix::zeros(self.directions.len(), self.directions.len());
        for (j, second) in self.directions.iter().enumerate() {
            for (target, first) in result.col_mut(j)[j..].iter_mut().zip(&self.directions[j..]) {
                *target = entry(first, second);
            }
        }
        result.mirrored()
    }

    /// The part of the Hessian that comes from the bend of the moments: `tr(G ∂²Σ) + gᵀ∂²μ`.
    pub fn bend(&self, implied: &Implied, slope: &Slope) -> Matrix {
        if !self.consequences.is_empty() {
            return composites::bend(self, implied, slope);
        }
        let Ram { total, cov, mean, mean_total } = &implied.ram;
        let gram = implied.basis.sandwich(&slope.cov);
        let pull: Vec<f64> = (0..mean_total.cols())
            .map(|i| dot(&mean_total.col(i)[..slope.mean.len()], &slope.mean))
            .collect();
        // What moving `other` does to the gradient of `path` through the routes that `path` feeds.
        let one_way = |path: &Direction, other: &Direction| {
            if !path.cell.is_path() {
                return 0.0;
            }
            let ((i, j), (k, l)) = ((path.cell.row, path.cell.col), (other.cell.row, other.cell.col));
            let of_cov = match other.cell.kind {
                _ if other.cell.is_path() => {
                    gram[(i, k)] * cov[(l, j)] + 2.0 * gram[(i, other.v)] * total[(j, k)]
                }
                Kind::Covariance => {
                    2.0 * other.weight * (gram[(i, k)] * total[(j, l)] + gram[(i, l)] * total[(j, k)])
                }
                _ => 0.0,
            };
            let reach = if other.cell.is_path() { mean[l] } else { 1.0 };
            of_cov + path.mean.and(other.mean).map_or(0.0, |_| pull[i] * mean_total[(j, k)] * reach)
        };
        self.pairs(|first, second| one_way(first, second) + one_way(second, first))
    }

    /// The Jacobian of the moments in the order of [`stack`], one column per direction, for the
    /// variables `L y` if `basis` is `L B`.
    pub fn jacobian(&self, basis: &Matrix) -> Matrix {
        let (size, n_means) = (basis.rows(), if self.block.has_means() { basis.rows() } else { 0 });
        let n_moments = n_means + size * (size + 1) / 2;
        let mut values = Vec::with_capacity(n_moments * self.directions.len());
        for direction in &self.directions {
            values.extend((0..n_means).map(|i| direction.mean.map_or(0.0, |mean| basis[(i, mean)])));
            let (u, v) = (basis.col(direction.u), basis.col(direction.v));
            for j in 0..size {
                values.extend(
                    u[j..].iter().zip(&v[j..]).map(|(ui, vi)| direction.weight * (ui * v[j] + vi * u[j])),
                );
            }
        }
        Matrix::from_vec(n_moments, self.directions.len(), values)
    }
}

/// Adds the gradient along these `directions`.
pub(super) fn add_along(
    directions: &[Direction],
    basis: &Matrix,
    pulled: &Matrix,
    slope: &Slope,
    gradient: &mut [f64],
) {
    for Direction { param, u, v, weight, mean, .. } in directions.iter().copied() {
        gradient[param] += 2.0 * weight * dot(pulled.col(u), basis.col(v));
        gradient[param] += mean.map_or(0.0, |mean| dot(basis.col(mean), &slope.mean));
    }
}

/// Moments as one vector: the means, if any, then the lower triangle column by column.
pub fn stack(mean: &[f64], cov: &Matrix) -> Vec<f64> {
    mean.iter().chain((0..cov.cols()).flat_map(|j| &cov.col(j)[j..])).copied().collect()
}

impl Slope {
    /// From a gradient in the order of [`stack`].
    pub fn unstack(gradient: &[f64], size: usize) -> Self {
        let (mean, lower) = gradient.split_at(gradient.len() - size * (size + 1) / 2);
        let mut cov = Matrix::zeros(size, size);
        for ((i, j), value) in (0..size).flat_map(|j| (j..size).map(move |i| (i, j))).zip(lower) {
            cov[(i, j)] = if i == j { *value } else { 0.5 * value };
        }
        Self { cov: cov.mirrored(), mean: mean.to_vec() }
    }
}
