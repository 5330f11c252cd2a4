//! Which latent variables are primary, and which items share a block.

use crate::family::MISSING;
use crate::family::response::{Distribution, Link, Response, Zeros};
use crate::latent::item::{Item, Kind};
use crate::latent::normal::System;
use crate::latent::{Group, Rows, Variable};
use crate::numeric::Cholesky;

#[derive(Debug, Clone)]
pub struct Block {
    pub items: Vec<usize>,
    /// A position in `Plan::variables`.
    pub specific: Option<usize>,
    /// Whether its items depend on a primary variable.
    pub is_wide: bool,
}

#[derive(Debug, Clone)]
pub struct Plan {
    /// The latent variables that have a residual.
    pub variables: Vec<usize>,
    /// Positions among them.
    pub primary: Vec<usize>,
    pub blocks: Vec<Block>,
    /// The number of each item's levels. Those of a count run from 0 to the largest in the rows.
    pub levels: Vec<usize>,
    /// Rows that are computed together: few enough for their tables to stay in the cache.
    pub chunk_size: usize,
}

impl Plan {
    pub fn new(group: &Group, params: &[f64], data: &Rows, rows: &[usize]) -> Option<Self> {
        let variables = Vec::from_iter(group.latents().into_iter().filter(|&j| group.has_residual(j)));
        let is_plain = |variable: &Variable| matches!(variable, Variable::One | Variable::Latent);
        if variables.is_empty() || group.items.is_empty() || !group.variables.iter().all(is_plain) {
            return None;
        }
        let of_item = |item: &Item| match item.levels {
            0 if variables.len() == 1 => count_levels(item, data, rows),
            levels => has_table(item).then_some(levels),
        };
        let (levels, n_rows) = (group.items.iter().map(of_item).collect::<Option<Vec<_>>>()?, rows.len());
        let loads = |item: usize, axis: usize| group.items[item].inputs.contains(&variables[axis]);
        let shares = |a: usize, b: usize| (0..group.items.len()).any(|item| loads(item, a) && loads(item, b));
        let specific = match variables.len() {
            1 => Vec::new(),
            2 if shares(0, 1) => Vec::new(),
            _ => separable(group, params, &variables, &shares)?,
        };
        let primary = Vec::from_iter((0..variables.len()).filter(|axis| !specific.contains(axis)));
        let mut blocks = Vec::from_iter(specific.iter().map(|&axis| {
            let items = Vec::from_iter((0..group.items.len()).filter(|&item| loads(item, axis)));
            let is_wide = items.iter().any(|&item| primary.iter().any(|&axis| loads(item, axis)));
            Block { items, specific: Some(axis), is_wide }
        }));
        // A full product grid in three dimensions costs more than nodes around each row's mode.
        if primary.len() > 3 || (primary.len() > 1 && blocks.len() == 1 && blocks[0].is_wide) {
            return None;
        }
        let chunk_size = [(n_rows / 4).clamp(512, 2048), 384, 96][primary.len() - 1];
        let (most, mut size) = ((chunk_size.min(n_rows) / 12).clamp(4, 64), usize::MAX);
        for item in (0..group.items.len()).filter(|&item| !specific.iter().any(|&axis| loads(item, axis))) {
            size = size.saturating_mul(levels[item]);
            if size > most {
                blocks.push(Block { items: Vec::new(), specific: None, is_wide: true });
                size = levels[item];
            }
            blocks.last_mut()?.items.push(item);
        }
        Some(Self { variables, primary, blocks, levels, chunk_size })
    }
}

/// Whether an item has levels whose probabilities are defined everywhere.
fn has_table(item: &Item) -> bool {
    let is_partial = matches!(
        item.kind,
        Kind::Family(Response { link: Some(Link::Identity | Link::Log | Link::Inverse), .. })
    );
    item.levels > 0 && !is_partial
}

/// `None` unless the item is a count with a concave log density, whose values all fit in a code.
fn count_levels(item: &Item, data: &Rows, rows: &[usize]) -> Option<usize> {
    let Kind::Family(response) = item.kind else { return None };
    let is_count = matches!(response.family, Distribution::Poisson | Distribution::NegativeBinomial);
    if !is_count || response.link() != Link::Log || response.zeros != Zeros::default() {
        return None;
    }
    rows.iter().filter_map(|&row| data.outcome(item, row)).try_fold(1, |levels: usize, count| {
        let is_code = count.fract() == 0.0 && (0.0..f64::from(MISSING)).contains(&count);
        is_code.then(|| levels.max(count as usize + 1))
    })
}

/// A large set of variables, though not all, that are independent given the others and share no item.
fn separable(
    group: &Group,
    params: &[f64],
    variables: &[usize],
    shares: &dyn Fn(usize, usize) -> bool,
) -> Option<Vec<usize>> {
    // Away from the start, where a free covariance may be 0, only the structure leaves zeros.
    let moved =
        Vec::from_iter(params.iter().enumerate().map(|(j, value)| value + 0.01 * (1.5 + (j as f64).sin())));
    let covariance = System::new(group, &moved).ok()?.covariance.select(variables, variables);
    let precision = Cholesky::new(covariance).ok()?.inverse();
    let precision = precision.clone().rescaled(&precision.unit_scales());
    let size = variables.len();
    let tied = Vec::from_iter(
        (0..size)
            .map(|a| Vec::from_iter((0..size).filter(|&b| precision[(a, b)].abs() > 1e-11 || shares(a, b)))),
    );
    let mut order = Vec::from_iter((0..size).rev());
    order.sort_by_key(|&axis| tied[axis].len());
    let mut chosen = Vec::new();
    for axis in order {
        if chosen.len() + 1 < size && !chosen.iter().any(|other| tied[axis].contains(other)) {
            chosen.push(axis);
        }
    }
    Some(chosen)
}
