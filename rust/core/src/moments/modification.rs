//! Modification indices: the score test of each fixed parameter on its own (Sörbom, 1989).
//!
//! ```text
//! MI = g² / d      EPC = −g / d      d = H꜀꜀ − H꜀ᵖ V Hᵖ꜀
//! ```
//!
//! `g` is the candidate's gradient, `H` the expected information and `V` its inverse for the
//! parameters that are free already.

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Par};
use serde::Deserialize;

use super::{Block, Cell, Groups, Kind, Model, Term};
use crate::control::Control;
use crate::error::Result;
use crate::numeric::{Matrix, dot};
use crate::parallel;

/// A cell to free, which need not be in the model.
#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Candidate {
    pub block: usize,
    pub kind: Kind,
    pub row: usize,
    pub col: usize,
}

/// The index and expected change of each candidate, as two columns. Both are NaN for one that
/// would not be identified. `build` gives the fit function of a model with more free cells.
pub fn modification_indices<T: Term>(
    model: &Model,
    params: &[f64],
    inverse: &Matrix,
    candidates: &[Candidate],
    build: impl Fn(&Model) -> Groups<T> + Sync,
    control: &Control,
) -> Result<Matrix> {
    // A candidate has information only with the parameters of its own group.
    let n_levels = model.blocks.len() / build(model).terms.len();
    let runs = Vec::from_iter(candidates.chunk_by(|a, b| a.block / n_levels == b.block / n_levels));
    let results = parallel::map(runs.len(), |run| {
        let (group, mut model) = (runs[run][0].block / n_levels, model.clone());
        let own = renumber(&mut model.blocks[group * n_levels..][..n_levels]);
        let params = Vec::from_iter(own.iter().map(|&param| params[param]));
        let mut half = inverse.select(&own, &own);
        (0..own.len()).for_each(|j| half[(j, j)] *= 0.5);
        // The information of all candidates together would have their number squared.
        let batches = Vec::from_iter(runs[run].chunks(own.len().clamp(64, 1024)));
        parallel::map(batches.len(), |batch| -> Result<Vec<[f64; 2]>> {
            control.check()?;
            let (wider, params) = release(&model, &params, batches[batch]);
            let (term, mut gradient) = (&build(&wider).terms[group], vec![0.0; params.len()]);
            let (_, state) = term.evaluate(&params, &mut gradient)?;
            let (cross, alone) = term.information_of_new(&state, own.len()..params.len());
            Ok(score_tests(&gradient[own.len()..], &cross, &alone, &half))
        })
    });
    let rows = results.into_iter().flatten().collect::<Result<Vec<_>>>()?.concat();
    Ok(Matrix::from_fn(rows.len(), 2, |i, j| rows[i][j]))
}

/// Numbers the parameters of `blocks` from 0, and returns their former numbers.
fn renumber(blocks: &mut [Block]) -> Vec<usize> {
    let mut own = Vec::from_iter(blocks.iter().flat_map(|block| &block.cells).filter_map(|cell| cell.free));
    own.sort_unstable();
    own.dedup();
    for cell in blocks.iter_mut().flat_map(|block| &mut block.cells) {
        cell.free = cell.free.map(|param| own.partition_point(|&other| other < param));
    }
    own
}

/// The index and change of each candidate, from `g`, `Hᵖ꜀`, `H꜀꜀`, and `V` with half of its diagonal.
fn score_tests(gradient: &[f64], cross: &Matrix, alone: &[f64], half: &Matrix) -> Vec<[f64; 2]> {
    let mut solved = Matrix::zeros(cross.rows(), cross.cols());
    let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    triangular::matmul(
        solved.view_mut(),
        full,
        Accum::Replace,
        half.view(),
        lower,
        cross.view(),
        full,
        2.0,
        Par::Seq,
    );
    let test = |j: usize| {
        let left = alone[j] - dot(cross.col(j), solved.col(j));
        let change = if left > 1e-9 * alone[j] { -gradient[j] / left } else { f64::NAN };
        [-change * gradient[j], change]
    };
    (0..gradient.len()).map(test).collect()
}

/// The model with `candidates` free, and the parameters at which it equals the fitted one.
pub fn release(model: &Model, params: &[f64], candidates: &[Candidate]) -> (Model, Vec<f64>) {
    let (mut wider, mut params) = (model.clone(), params.to_vec());
    for &Candidate { block, kind, row, col } in candidates {
        let mut freed = Cell { kind, row, col, free: Some(params.len()), value: None };
        let same = |cell: &Cell| {
            let mirrored = kind == Kind::Covariance && (cell.col, cell.row) == (row, col);
            (cell.kind == kind || (cell.is_path() && freed.is_path()))
                && ((cell.row, cell.col) == (row, col) || mirrored)
        };
        match model.blocks[block].cells.iter().position(same) {
            Some(index) => std::mem::swap(&mut wider.blocks[block].cells[index], &mut freed),
            None => wider.blocks[block].cells.push(freed),
        }
        let shared = freed.free.and_then(|param| params.get(param).copied());
        params.push(shared.or(freed.value).unwrap_or(0.0));
    }
    wider.n_free = params.len();
    (wider, params)
}
