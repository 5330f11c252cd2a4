//! Estimating a variable's total mean in place of its between mean.
//!
//! A within covariate far from 0 gives the outcomes' within parts large means, which their between
//! means must cancel. Where all means are free, the same model can be fitted without that collinearity.

use super::clusters::Layout;
use crate::error::Feasible;
use crate::moments::estimates::{Sparse, Table};
use crate::moments::{Block, Cell, Kind, Model, Structure};

/// The form of `written` that is fitted: in each group whose means are all free, the within parts
/// of the variables at both levels have a mean of 0. `written` must have its total means.
pub fn fitted_form(written: &Model) -> Model {
    let mut model = written.clone();
    for blocks in model.blocks.chunks_mut(2) {
        let layout = Layout::new(blocks);
        let intercept = |level: usize, variable: usize| {
            blocks[level].cells.iter().position(|cell| cell.is_intercept() && cell.row == variable)
        };
        let is = |level: usize, variable: usize, test: fn(&Cell) -> bool| {
            intercept(level, variable).is_some_and(|index| test(&blocks[level].cells[index]))
        };
        let free = |cell: &Cell| cell.kind == Kind::Mean;
        let settled = |cell: &Cell| cell.kind == Kind::Mean || (cell.free.is_none() && cell.value.is_none());
        let (within, between) = layout.shared();
        let split = within
            .into_iter()
            .zip(between)
            .filter(|&(j, k)| is(0, j, |cell| cell.fixed() == Some(0.0)) && is(1, k, free));
        let split: Vec<usize> = split.map(|(j, _)| j).collect();
        if (0..layout.n_within).all(|j| split.contains(&j) || is(0, j, settled))
            && (0..layout.n_between()).all(|k| is(1, k, settled))
        {
            let cells: Vec<usize> = split.iter().filter_map(|&j| intercept(0, j)).collect();
            cells.into_iter().for_each(|index| blocks[0].cells[index].kind = Kind::Mean);
        }
    }
    model
}

/// The table of the `written` model, from the parameters of its fitted form.
pub fn table(written: &Model, fitted: &Model, params: &[f64]) -> Feasible<Table> {
    let (mut own, mut moves) = (params.to_vec(), vec![Sparse::new(); params.len()]);
    for (blocks, fitted) in written.blocks.chunks(2).zip(fitted.blocks.chunks(2)) {
        let (layout, structure) = (Layout::new(blocks), Structure::new(blocks[0].clone()));
        let implied = structure.implied(params)?;
        for cell in blocks[1].cells.iter().filter(|cell| cell.kind == Kind::Mean) {
            let variable = layout.columns[cell.row];
            let Some(param) =
                cell.free.filter(|_| variable < layout.n_within && is_centred(&fitted[0], variable))
            else {
                continue;
            };
            own[param] -= implied.mean[variable];
            let slopes = structure
                .directions
                .iter()
                .filter_map(|by| Some((by.param, -implied.basis[(variable, by.mean?)])));
            moves[param] = slopes.filter(|&(_, slope)| slope != 0.0).collect();
        }
    }
    let mut table = Table::new(written, &own)?;
    for gradient in &mut table.gradients {
        let chain =
            |&(param, outer): &(usize, f64)| moves[param].iter().map(move |&(by, inner)| (by, outer * inner));
        let through: Sparse = gradient.iter().flat_map(chain).collect();
        gradient.extend(through);
    }
    Ok(table)
}

fn is_centred(block: &Block, variable: usize) -> bool {
    block.cells.iter().any(|cell| cell.kind == Kind::Mean && cell.row == variable && cell.free.is_none())
}
