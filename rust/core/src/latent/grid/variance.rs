//! Posterior means and variances of a vector that is a sum over blocks, such as the complete-data score.
//!
//! ```text
//! Var(v) = Var_g(Σ_blocks E[v_b | g]) + Σ_blocks E_g Var(v_b | g)
//! ```
//!
//! Its first entries belong to the normal system, and have no product of two specific variables. So
//! they are their value with those at their means, plus a change for each block.

use std::sync::OnceLock;

use super::blend::{self, Blend};
use super::chunk::Chunk;
use super::linear::Linear;
use super::nodes::peak_information;
use super::sweep::Sweep;
use super::tables::Tables;
use crate::family::MISSING;
use crate::latent::sums::{PerRow, Spread};
use crate::numeric::simd::Lane;
use crate::numeric::{Matrix, add_scaled};

/// Nodes with less weight than this, against the largest, are left out of a large chunk's variance; of
/// one that needs the tails; and of anything else.
const NEGLIGIBLE: [f64; 3] = [2e-6, 1e-9, 1e-13];

pub struct Vectors<'a> {
    tables: &'a Tables<'a>,
    what: PerRow,
    pub width: usize,
    /// The number of the normal system's entries, and their values at each primary node.
    n_shared: usize,
    shared: Vec<f64>,
    /// For each block with a specific variable: their first and second differences in it, by primary node.
    changes: Vec<[Vec<f64>; 2]>,
    /// For each item, level and site: the item's entries.
    items: Vec<Vec<f64>>,
    /// The entries of each block: the shared ones if it changes them, then its items'.
    entries: Vec<Vec<usize>>,
    /// The scores of a count or of a factor's variance have no bound, so a posterior's tails matter.
    needs_tails: bool,
    /// `shared` and `items` in one table, where that is possible.
    blend: OnceLock<Option<Blend>>,
    linear: OnceLock<Option<Linear>>,
}

/// What the rows of a chunk share.
struct Work {
    /// The nodes of a row that matter, with their shares.
    nodes: Vec<(usize, f64)>,
    /// For each block: its means, and the variances around them.
    means: Vec<Means>,
    within: Vec<Spread>,
    blend: blend::Scratch,
    spread: Spread,
}

/// `E[v_b | g]` for each key of a block and primary node, found when first needed.
struct Means {
    /// Where each lies in `values`, plus 1.
    places: Vec<u32>,
    values: Vec<f64>,
}

impl<'a> Vectors<'a> {
    pub fn new(tables: &'a Tables<'a>, what: PerRow) -> Self {
        let (values, plan) = (tables.values, tables.plan);
        let (n_shared, width) = match what {
            PerRow::Scores => (values.system.width(), values.width()),
            PerRow::Moments => (2 * plan.variables.len(), 2 * plan.variables.len()),
        };
        let at = |node: usize, axis: usize, step: f64| {
            let mut point = tables.point(node);
            point[axis] += step * tables.nodes.spacings[axis];
            shared_entries(tables, what, &point)
        };
        let all = |axis, step| Vec::from_iter((0..tables.n_primary()).flat_map(|node| at(node, axis, step)));
        let shared = all(0, 0.0);
        // The entries are quadratic, so three values give them exactly.
        let differences = |axis: usize| {
            let (up, down) = (all(axis, 1.0), all(axis, -1.0));
            let first = (0..shared.len()).map(|j| 0.5 * (up[j] - down[j])).collect();
            [first, (0..shared.len()).map(|j| 0.5 * (up[j] + down[j]) - shared[j]).collect()]
        };
        let changes =
            plan.blocks.iter().map(|block| block.specific.map(differences).unwrap_or_default()).collect();
        let (mut items, mut lanes) = (vec![Vec::new(); values.curves.len()], Vec::new());
        if what == PerRow::Scores {
            tables.visit(1, &mut |item, _, sites, strip, terms| {
                lanes.resize(values.curves[item].width(), Lane::ZERO);
                values.curves[item].scores(terms, strip, &mut lanes);
                (0..sites.len()).for_each(|site| items[item].extend(lanes.iter().map(|lane| lane[site])));
            });
        }
        let entries = Vec::from_iter(plan.blocks.iter().map(|block| {
            let own = block
                .items
                .iter()
                .filter(|_| what == PerRow::Scores)
                .flat_map(|&item| values.places[item].clone());
            (0..block.specific.map_or(0, |_| n_shared)).chain(own).collect()
        }));
        let has_counts = values.curves.iter().any(|curve| curve.item.levels == 0);
        let needs_tails = has_counts || tables.margin.scores().any(|(a, b, ..)| a == b);
        let (blend, linear) = (OnceLock::new(), OnceLock::new());
        Self { tables, what, width, n_shared, shared, changes, items, entries, needs_tails, blend, linear }
    }

    /// Adds the variances of a chunk that `sweep` has just counted to the lower triangle of `total`.
    pub fn add_variance(&self, sweep: &mut Sweep, chunk: &Chunk, weights: &[f64], total: &mut Matrix) {
        let mut weights = weights[..chunk.n_rows].to_vec();
        if let Some(linear) = self.linear.get_or_init(|| Linear::new(self.tables, &self.shared, &self.items))
        {
            linear.add_variance(sweep, chunk, &mut weights, total);
            if weights.iter().all(|&weight| weight == 0.0) {
                return;
            }
        }
        let (mut work, narrow) = (self.work(chunk), self.narrow());
        for (row, &weight) in weights.iter().enumerate().filter(|pair| *pair.1 > 0.0) {
            self.add_row(sweep, chunk, row, true, &mut work);
            if chunk.n_rows >= 256 && work.nodes.windows(2).all(|pair| pair[1].0 == pair[0].0 + 1) {
                work.spread.close_smooth(weight, narrow);
            } else {
                work.spread.close(weight);
            }
        }
        let order = self.order();
        total.add_at(&order, &order, &work.spread.finish().mirrored());
        for ((entries, spread), block) in self.entries.iter().zip(work.within).zip(&self.tables.plan.blocks) {
            if block.specific.is_some() {
                total.add_at(entries, entries, &spread.finish().mirrored());
            }
        }
    }

    /// The mean for each row of a chunk, one after another.
    pub fn means(&self, sweep: &mut Sweep, chunk: &Chunk) -> Vec<f64> {
        sweep.tabulate(chunk);
        let mut work = self.work(chunk);
        let (order, mut result) = (self.order(), vec![0.0; chunk.n_rows * self.width]);
        for (row, result) in result.chunks_exact_mut(self.width.max(1)).enumerate() {
            self.add_row(sweep, chunk, row, false, &mut work);
            order.iter().zip(work.spread.close(0.0)).for_each(|(&entry, &value)| result[entry] = value);
            for (axis, mean) in
                self.tables.prior.mean.iter().enumerate().filter(|_| self.what == PerRow::Moments)
            {
                result[self.width / 2 + axis] -= result[axis].powi(2);
                result[axis] += mean;
            }
        }
        result
    }

    /// In nodes, the standard deviation of a posterior over which every item's scores are all but cubic.
    fn narrow(&self) -> f64 {
        let Tables { plan, values, nodes, .. } = self.tables;
        let peaks = peak_information(plan, values, plan.variables[0]);
        if plan.variables.len() > 1 || self.needs_tails {
            0.0
        } else {
            0.35 / (peaks.fold(0.0, f64::max).sqrt() * nodes.spacings[0])
        }
    }

    /// The entries as a row has them: the shared ones, then block after block.
    fn order(&self) -> Vec<usize> {
        let own = self.entries.iter().flatten().copied().filter(|&entry| entry >= self.n_shared);
        (0..self.n_shared).chain(own).collect()
    }

    fn blend(&self) -> Option<&Blend> {
        self.blend.get_or_init(|| Blend::new(self.tables, &self.shared, &self.items)).as_ref()
    }

    fn work(&self, chunk: &Chunk) -> Work {
        let size = self.tables.n_primary();
        let empty =
            |count: usize| Means { places: vec![0; count * size], values: Vec::with_capacity(1 << 13) };
        Work {
            nodes: Vec::new(),
            means: chunk
                .blocks
                .iter()
                .filter(|_| self.blend().is_none())
                .map(|keys| empty(keys.count))
                .collect(),
            within: self.entries.iter().map(|entries| Spread::new(entries.len())).collect(),
            blend: blend::Scratch::default(),
            spread: Spread::new(self.width),
        }
    }

    /// Gives `work.spread` the row's conditional mean at each primary node that matters. A row that is
    /// not counted needs only their mean.
    fn add_row(&self, sweep: &mut Sweep, chunk: &Chunk, row: usize, is_counted: bool, work: &mut Work) {
        let (size, Work { nodes, means, within, blend, spread }) = (self.tables.n_primary(), work);
        let is_large = is_counted && chunk.n_rows * size >= 4000;
        let least = NEGLIGIBLE[if is_large { usize::from(self.needs_tails) } else { 2 }];
        nodes.clear();
        crate::numeric::simd::dispatch(
            #[inline(always)]
            || {
                let (peak, posterior) = (sweep.posterior(chunk, row).1, sweep.posterior.row(0, size));
                for node in peak {
                    if posterior[node] > least {
                        nodes.push((node, posterior[node]));
                    }
                }
            },
        );
        match self.blend() {
            Some(table) if is_counted => return table.add_row((chunk, row), nodes, blend, spread),
            Some(table) => return table.add_mean((chunk, row), nodes, blend, spread),
            None => {}
        }
        for (index, (keys, means)) in chunk.blocks.iter().zip(&mut *means).enumerate() {
            let (key, block, mut is_filled) =
                (keys.of_row[row] as usize, &self.tables.plan.blocks[index], false);
            for &(node, _) in &*nodes {
                if means.places[key * size + node] > 0 {
                    continue;
                }
                means.places[key * size + node] = means.values.len() as u32 + 1;
                if block.specific.is_none() {
                    let start = means.values.len();
                    means.values.resize(start + self.entries[index].len(), 0.0);
                    self.fill_items(index, keys.answers(key), node, &mut means.values[start..]);
                    continue;
                }
                if !std::mem::replace(&mut is_filled, true) {
                    crate::numeric::simd::dispatch(
                        #[inline(always)]
                        || sweep.fill_sites(block, keys.answers(key)),
                    );
                }
                self.add_specific(sweep, index, keys.answers(key), node, least, &mut within[index]);
                let weight = if is_counted { sweep.weights[index].row(key, size)[node] } else { 0.0 };
                means.values.extend_from_slice(within[index].close(weight));
            }
        }
        for &(node, share) in &*nodes {
            let (shared, mut rest) = spread.node(share).split_at_mut(self.n_shared);
            shared.copy_from_slice(&self.shared[node * self.n_shared..][..self.n_shared]);
            for (index, (keys, means)) in chunk.blocks.iter().zip(&*means).enumerate() {
                let place = means.places[keys.of_row[row] as usize * size + node] as usize - 1;
                let mut own = &means.values[place..][..self.entries[index].len()];
                if self.tables.plan.blocks[index].specific.is_some() {
                    add_scaled(shared, 1.0, &own[..self.n_shared]);
                    own = &own[self.n_shared..];
                }
                let target;
                (target, rest) = rest.split_at_mut(own.len());
                target.copy_from_slice(own);
            }
        }
    }

    /// Gives `spread` a block's entries at each node of its specific variable, at one primary node.
    fn add_specific(
        &self,
        sweep: &Sweep,
        index: usize,
        answers: &[u8],
        node: usize,
        least: f64,
        spread: &mut Spread,
    ) {
        let (tables, size) = (self.tables, self.tables.n_primary());
        let (block, transitions) = (&tables.plan.blocks[index], &tables.transitions[index]);
        let (Some(axis), sites) = (block.specific, sweep.sites.row(0, tables.n_sites(block))) else { return };
        let site = |own: usize| if block.is_wide { own * size + node } else { own };
        let share = |own: usize| transitions[own * size + node] * sites[site(own)];
        let count = tables.nodes.counts[axis];
        let top = (0..count).map(share).fold(0.0, f64::max);
        let [first, second] = self.changes[index].each_ref().map(|table| &table[node * self.n_shared..]);
        for own in (0..count).filter(|&own| share(own) > least * top) {
            let steps =
                (tables.nodes.axes[axis][own] - tables.prior.mean[axis]) / tables.nodes.spacings[axis];
            let (shared, rest) = spread.node(share(own)).split_at_mut(self.n_shared);
            for ((entry, first), second) in shared.iter_mut().zip(first).zip(second) {
                *entry = steps * (first + steps * second);
            }
            self.fill_items(index, answers, site(own), rest);
        }
    }

    fn fill_items(&self, index: usize, answers: &[u8], site: usize, mut entries: &mut [f64]) {
        let block = &self.tables.plan.blocks[index];
        let n_sites = self.tables.n_sites(block);
        for (&item, &level) in block.items.iter().zip(answers).filter(|_| self.what == PerRow::Scores) {
            let (width, own) = (self.tables.values.places[item].len(), entries);
            let target;
            (target, entries) = own.split_at_mut(width);
            match (level, width) {
                (MISSING, _) => target.fill(0.0),
                // The usual size, which is too small for a call to copy.
                (_, 2) => {
                    target.copy_from_slice(&self.items[item][(level as usize * n_sites + site) * 2..][..2])
                }
                _ => target
                    .copy_from_slice(&self.items[item][(level as usize * n_sites + site) * width..][..width]),
            }
        }
    }
}

/// The normal system's scores at a point, or the variables' offsets from their means and their squares.
fn shared_entries(tables: &Tables, what: PerRow, point: &[f64]) -> Vec<f64> {
    if what == PerRow::Moments {
        let offsets = tables.prior.mean.iter().zip(point).map(|(mean, value)| value - mean);
        return offsets.clone().chain(offsets.map(|offset| offset * offset)).collect();
    }
    let mapped = tables.margin.map.apply(point);
    tables.margin.scores().map(|(a, b, factor, constant)| factor * mapped[a] * mapped[b] + constant).collect()
}
