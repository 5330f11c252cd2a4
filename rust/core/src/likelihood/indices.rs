//! Sums over rows of a function of a few linear indices, `ηₖ = offsetₖ + xₖᵀθₖ`.
//!
//! A model gives each row's value with its derivatives in the indices, as a [`Jet`]. Those in the
//! parameters follow: `∂/∂θₖ = Σ fₖ xₖ` and `∂²/∂θₖ∂θₗ = Σ fₖₗ xₖxₗᵀ`.

use std::ops::Range;

use super::{Arrays, UnitScores};
use crate::error::Result;
use crate::numeric::{Columns, Jet, Matrix, add_scaled, dot};
use crate::parallel;

const BLOCK: usize = 128;
static ONES: [f64; BLOCK] = [1.0; BLOCK];

/// From a row and its indices to its value.
pub trait RowFunction<const N: usize, const H: usize>: Fn(usize, [f64; N]) -> Jet<N, H> + Sync {}

impl<const N: usize, const H: usize, F: Fn(usize, [f64; N]) -> Jet<N, H> + Sync> RowFunction<N, H> for F {}

#[derive(Clone)]
pub struct Index<'a> {
    /// Without them, the index is its one parameter, or 0 if it has none.
    pub columns: Option<Columns<'a>>,
    pub offset: Option<&'a [f64]>,
    pub params: Range<usize>,
}

impl<'a> Index<'a> {
    /// The table `name`, with the offsets `name_offset` if there are any. Its parameters begin at `start`.
    pub fn of(data: &Arrays<'a>, name: &str, start: usize) -> Result<Self> {
        let (columns, offset) = (data.floats(name)?, data.floats(&format!("{name}_offset")).ok());
        let offset = offset.map(|offset| offset.col(0));
        Ok(Self { columns: Some(columns), offset, params: start..start + columns.cols() })
    }

    pub fn scalar(start: usize, is_present: bool) -> Self {
        Self { columns: None, offset: None, params: start..start + usize::from(is_present) }
    }

    /// The value of an index that is the same in every row.
    pub fn constant(&self, params: &[f64]) -> f64 {
        params[self.params.clone()].first().copied().unwrap_or(0.0)
    }

    /// Each parameter with its column, in a block of rows.
    fn terms(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, &[f64])> {
        self.params.clone().enumerate().map(move |(j, param)| {
            (param, self.columns.map_or(&ONES[..rows.len()], |columns| &columns.col(j)[rows.clone()]))
        })
    }
}

/// A weighted sum over rows. `bends` is empty unless the function has second derivatives.
#[derive(Clone)]
pub struct Total {
    pub value: f64,
    pub slopes: Vec<f64>,
    pub bends: Matrix,
}

impl Total {
    /// `self + factor · other`.
    pub fn plus(mut self, factor: f64, other: &Self) -> Self {
        add_scaled(&mut self.slopes, factor, &other.slopes);
        let (value, bends) = (self.value + factor * other.value, self.bends.plus(factor, &other.bends));
        Self { value, slopes: self.slopes, bends }
    }

    /// `self / other`, to the first order.
    pub fn over(&self, other: &Self) -> Self {
        let value = self.value / other.value;
        let slopes = self.slopes.iter().zip(&other.slopes).map(|(a, b)| (a - value * b) / other.value);
        Self { value, slopes: slopes.collect(), bends: Matrix::default() }
    }

    pub fn values(totals: &[Self]) -> Vec<f64> {
        totals.iter().map(|total| total.value).collect()
    }

    /// Totals × parameters.
    pub fn jacobian(totals: &[Self], n_params: usize) -> Matrix {
        Matrix::from_fn(totals.len(), n_params, |i, j| totals[i].slopes[j])
    }
}

/// The indices take runs of the parameters that do not overlap.
#[derive(Clone)]
pub struct Indices<'a, const N: usize> {
    pub indices: [Index<'a>; N],
    pub n_rows: usize,
    pub weights: Option<&'a [f64]>,
}

impl<'a, const N: usize> Indices<'a, N> {
    pub fn n_params(&self) -> usize {
        self.indices.iter().map(|index| index.params.len()).sum()
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// Each index in a block of rows.
    fn at(&self, params: &[f64], rows: &Range<usize>) -> [[f64; BLOCK]; N] {
        let mut values = [[0.0; BLOCK]; N];
        for (index, values) in self.indices.iter().zip(&mut values) {
            let values = &mut values[..rows.len()];
            if let Some(offset) = index.offset {
                values.copy_from_slice(&offset[rows.clone()]);
            }
            index.terms(rows.clone()).for_each(|(param, column)| add_scaled(values, params[param], column));
        }
        values
    }

    pub fn total<const H: usize>(&self, params: &[f64], function: &impl RowFunction<N, H>) -> Total {
        let task = |rows: Range<usize>| {
            let size = if H > 0 { params.len() } else { 0 };
            let mut total =
                Total { value: 0.0, slopes: vec![0.0; params.len()], bends: Matrix::zeros(size, size) };
            let (mut slopes, mut bends) = ([[0.0; BLOCK]; N], [[[0.0; BLOCK]; N]; H]);
            for rows in parallel::blocks(rows, BLOCK) {
                let (at, mut value) = (self.at(params, &rows), 0.0);
                for (i, row) in rows.clone().enumerate() {
                    let weight = self.weight(row);
                    let jet = if weight == 0.0 {
                        Jet::constant(0.0)
                    } else {
                        function(row, std::array::from_fn(|k| at[k][i]))
                    };
                    value += weight * jet.value;
                    for (to, slope) in slopes.iter_mut().zip(&jet.slopes) {
                        to[i] = weight * slope;
                    }
                    for (k, (to, own)) in bends.iter_mut().zip(&jet.bends).enumerate() {
                        for l in 0..k + 1 {
                            to[l][i] = weight * own[l];
                        }
                    }
                }
                total.value += value;
                self.accumulate(rows, &slopes, &bends, &mut total);
            }
            total
        };
        parallel::reduce(0..self.n_rows, 16 * BLOCK, &task, &|a: Total, b: Total| a.plus(1.0, &b))
    }

    /// Adds a block's derivatives in the parameters, from those in the indices.
    fn accumulate(
        &self,
        rows: Range<usize>,
        slopes: &[[f64; BLOCK]; N],
        bends: &[[[f64; BLOCK]; N]],
        total: &mut Total,
    ) {
        let mut weighted = [0.0; BLOCK];
        let weighted = &mut weighted[..rows.len()];
        for (k, index) in self.indices.iter().enumerate() {
            for (param, column) in index.terms(rows.clone()) {
                total.slopes[param] += dot(column, &slopes[k][..rows.len()]);
                for (other, bends) in self.indices[..=k].iter().zip(bends.get(k).into_iter().flatten()) {
                    weighted
                        .iter_mut()
                        .zip(column.iter().zip(bends))
                        .for_each(|(to, (x, bend))| *to = x * bend);
                    let is_due = |term: &(usize, _)| term.0 <= param || !index.params.contains(&term.0);
                    for (partner, column) in other.terms(rows.clone()).filter(is_due) {
                        total.bends[(param, partner)] += dot(weighted, column);
                        total.bends[(partner, param)] = total.bends[(param, partner)];
                    }
                }
            }
        }
    }

    /// Each row's value, without weights.
    pub fn each(&self, params: &[f64], function: &impl RowFunction<N, 0>) -> Vec<f64> {
        let block = |rows| self.jets(params, rows, function).into_iter().map(|jet| jet.value);
        parallel::blocks(0..self.n_rows, BLOCK).flat_map(block).collect()
    }

    fn jets(&self, params: &[f64], rows: Range<usize>, function: &dyn RowFunction<N, 0>) -> Vec<Jet<N, 0>> {
        let at = self.at(params, &rows);
        rows.enumerate().map(|(i, row)| function(row, std::array::from_fn(|k| at[k][i]))).collect()
    }

    /// Rows × parameters: each row's derivatives, without weights.
    pub fn slopes(&self, params: &[f64], rows: Range<usize>, function: &dyn RowFunction<N, 0>) -> Matrix {
        let mut slopes = Matrix::zeros(rows.len(), params.len());
        for block in parallel::blocks(rows.clone(), BLOCK) {
            let jets = self.jets(params, block.clone(), function);
            for (k, index) in self.indices.iter().enumerate() {
                for (param, column) in index.terms(block.clone()) {
                    let target = slopes.col_mut(param)[block.start - rows.start..].iter_mut();
                    target.zip(column.iter().zip(&jets)).for_each(|(to, (x, jet))| *to = x * jet.slopes[k]);
                }
            }
        }
        slopes
    }

    pub fn scores<'b>(&'b self, params: &'b [f64], density: impl RowFunction<N, 0> + 'b) -> UnitScores<'b> {
        Box::new(move |rows| self.slopes(params, rows, &density))
    }

    /// Each row's standard error by the delta method, from the `covariance` of the parameters.
    pub fn errors(&self, params: &[f64], covariance: &Matrix, function: &dyn RowFunction<N, 0>) -> Vec<f64> {
        let block = |rows: Range<usize>| {
            let slopes = self.slopes(params, rows.clone(), function);
            let spread = slopes.dot(covariance);
            let variance = move |i| (0..params.len()).map(|j| slopes[(i, j)] * spread[(i, j)]).sum::<f64>();
            (0..rows.len()).map(move |i| variance(i).abs().sqrt())
        };
        parallel::blocks(0..self.n_rows, BLOCK).flat_map(block).collect()
    }
}

/// The `covariance` of the parameters, if a question came with one.
pub fn covariance_of(data: &Arrays) -> Option<Matrix> {
    let table = data.floats("covariance").ok()?;
    Some(Matrix::from_vec(table.rows(), table.cols(), table.as_slice().to_vec()))
}
