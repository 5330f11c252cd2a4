//! Which latent variables are primary, and which items share a block.

use crate::family::response::{Link, Response};
use crate::latent::item::{Item, Kind};
use crate::latent::normal::System;
use crate::latent::{Group, Variable};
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
    /// Rows that are computed together: few enough for their tables to stay in the cache.
    pub chunk_size: usize,
}

impl Plan {
    pub fn new(group: &Group, params: &[f64], n_rows: usize) -> Option<Self> {
        let variables = Vec::from_iter(group.latents().into_iter().filter(|&j| group.has_residual(j)));
        let is_plain = |variable: &Variable| matches!(variable, Variable::One | Variable::Latent);
        if variables.is_empty()
            || group.items.is_empty()
            || !group.variables.iter().all(is_plain)
            || !group.items.iter().all(has_table)
        {
            return None;
        }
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
            size = size.saturating_mul(group.items[item].levels);
            if size > most {
                blocks.push(Block { items: Vec::new(), specific: None, is_wide: true });
                size = group.items[item].levels;
            }
            blocks.last_mut()?.items.push(item);
        }
        Some(Self { variables, primary, blocks, chunk_size })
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
