//! Modification indices: the score test of each fixed parameter on its own (Sörbom, 1989).
//!
//! ```text
//! MI = g² / d      EPC = −g / d      d = H꜀꜀ − H꜀ᵖ V Hᵖ꜀
//! ```
//!
//! `g` is the candidate's gradient, `H` the expected information and `V` its inverse for the
//! parameters that are free already.

use serde::Deserialize;

use super::{Cell, Groups, Information, Kind, Model, Term};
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
    // The information of all candidates together would have their number squared.
    let batches: Vec<&[Candidate]> = candidates.chunks(model.n_free.clamp(64, 1024)).collect();
    let results = parallel::map(batches.len(), |batch| -> Result<Vec<[f64; 2]>> {
        control.check()?;
        let (wider, params) = release(model, params, batches[batch]);
        let objective = build(&wider);
        let (gradient, states) = objective.at(&params)?;
        let information = objective.information(Information::Expected, &states);
        let (old, new) = (Vec::from_iter(0..model.n_free), Vec::from_iter(model.n_free..wider.n_free));
        let cross = information.select(&old, &new);
        let solved = inverse.dot(&cross);
        let test = |(j, &param): (usize, &usize)| {
            let left = information[(param, param)] - dot(cross.col(j), solved.col(j));
            let change =
                if left > 1e-9 * information[(param, param)] { -gradient[param] / left } else { f64::NAN };
            [-change * gradient[param], change]
        };
        Ok(new.iter().enumerate().map(test).collect())
    });
    let rows = results.into_iter().collect::<Result<Vec<_>>>()?.concat();
    Ok(Matrix::from_fn(rows.len(), 2, |i, j| rows[i][j]))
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
