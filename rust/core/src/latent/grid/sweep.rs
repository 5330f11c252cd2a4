//! One pass over a chunk: from blocks to rows for the likelihood, and back for the expected counts.

use std::ops::Range;

use super::chunk::Chunk;
use super::plan::Block;
use super::tables::Tables;
use crate::family::MISSING;
use crate::latent::sums::{Want, combine, exponentiate, exponentiate_peak, fold};
use crate::numeric::simd::{self, WIDTH};
use crate::numeric::{Matrix, add_scaled};

/// A node whose log weight is this far below the largest adds nothing.
const REACH: f64 = 32.0;

/// Sums of posterior weights.
pub struct Counts {
    /// Of each pattern.
    pub densities: Vec<f64>,
    /// Laid out as `Tables::logs`.
    pub items: Vec<Vec<f64>>,
    pub primary: Vec<f64>,
    /// For each block, the weight of each `(s, g)` over `T(s | g)`.
    pub ratios: Vec<Vec<f64>>,
    pub missing: Matrix,
}

impl Counts {
    pub fn zeros(tables: &Tables, want: Want) -> Self {
        let like = |tables: &[Vec<f64>]| {
            Vec::from_iter(
                tables.iter().filter(|_| want > Want::Densities).map(|table| vec![0.0; table.len()]),
            )
        };
        let width = if want == Want::Missing { tables.values.width() } else { 0 };
        Self {
            densities: Vec::new(),
            items: like(&tables.logs),
            primary: vec![0.0; tables.n_primary()],
            ratios: like(&tables.transitions),
            missing: Matrix::zeros(width, width),
        }
    }

    pub fn plus(mut self, other: Self) -> Self {
        self.densities.extend(other.densities);
        add_scaled(&mut self.primary, 1.0, &other.primary);
        let own = self.items.iter_mut().chain(&mut self.ratios);
        own.zip(other.items.iter().chain(&other.ratios)).for_each(|(own, other)| add_scaled(own, 1.0, other));
        Self { missing: self.missing.plus(1.0, &other.missing), ..self }
    }
}

/// Numbers that begin on a cache line.
#[derive(Default, Clone)]
pub struct Aligned {
    values: Vec<f64>,
    start: usize,
}

impl Aligned {
    /// Makes room for `size` numbers, whatever they are.
    fn reserve(&mut self, size: usize) -> &mut [f64] {
        if self.values.len() < size + WIDTH {
            self.values = vec![0.0; size + WIDTH];
            self.start = self.values.as_ptr().align_offset(8 * WIDTH).min(WIDTH);
        }
        &mut self.values[self.start..][..size]
    }

    #[inline(always)]
    pub fn row(&self, index: usize, size: usize) -> &[f64] {
        &self.values[self.start + index * size..][..size]
    }

    #[inline(always)]
    fn row_mut(&mut self, index: usize, size: usize) -> &mut [f64] {
        &mut self.values[self.start + index * size..][..size]
    }
}

pub struct Sweep<'a> {
    pub tables: &'a Tables<'a>,
    /// For each block and key, at each primary node: the log likelihood, and the posterior weight.
    logs: Vec<Aligned>,
    pub weights: Vec<Aligned>,
    pub posterior: Aligned,
    /// A key's likelihood at its block's sites, over the largest.
    pub sites: Aligned,
}

impl<'a> Sweep<'a> {
    pub fn new(tables: &'a Tables<'a>) -> Self {
        let empty = vec![Aligned::default(); tables.plan.blocks.len()];
        let (mut posterior, mut sites) = (Aligned::default(), Aligned::default());
        posterior.reserve(tables.n_primary());
        sites.reserve(tables.plan.blocks.iter().map(|block| tables.n_sites(block)).max().unwrap_or(0));
        Self { tables, logs: empty.clone(), weights: empty, posterior, sites }
    }

    /// Adds a chunk whose rows have these `weights`.
    pub fn count(&mut self, chunk: &Chunk, weights: &[f64], want: Want, counts: &mut Counts) {
        self.tabulate(chunk);
        let size = self.tables.n_primary();
        for (table, keys) in self.weights.iter_mut().zip(&chunk.blocks).filter(|_| want > Want::Densities) {
            table.reserve(keys.count * size).fill(0.0);
        }
        // The logs wait for the end, where they are taken a register at a time.
        let (first, mut totals) = (counts.densities.len(), vec![1.0; chunk.n_rows]);
        simd::dispatch(
            #[inline(always)]
            || {
                for (row, &weight) in weights[..chunk.n_rows].iter().enumerate() {
                    if want > Want::Densities && weight == 0.0 {
                        counts.densities.push(0.0);
                        continue;
                    }
                    let (top, peak) = self.posterior(chunk, row);
                    let posterior = &self.posterior.row(0, size)[peak.clone()];
                    let [a, b, c, d, e, f, g, h] =
                        fold(posterior, posterior, 0.0, |sum, value, _| sum + value);
                    let total = ((a + b) + (c + d)) + ((e + f) + (g + h));
                    counts.densities.push(top);
                    totals[row] = total;
                    if want > Want::Densities {
                        let share = weight / total;
                        for index in 0..chunk.blocks.len() {
                            let sums =
                                self.weights[index].row_mut(chunk.blocks[index].of_row[row] as usize, size);
                            combine(&mut sums[peak.start..], posterior, |sum, value| sum + share * value);
                        }
                    }
                }
                for (density, &total) in counts.densities[first..].iter_mut().zip(&totals) {
                    *density += simd::ln(total) + 0.0 * total;
                }
            },
        );
        if want > Want::Densities {
            self.distribute(chunk, counts);
        }
    }

    /// Fills `posterior` with a row's weights, over the largest. Returns its log, and the nodes that have any.
    #[inline(always)]
    pub fn posterior(&mut self, chunk: &Chunk, row: usize) -> (f64, Range<usize>) {
        let size = self.tables.n_primary();
        let posterior = self.posterior.row_mut(0, size);
        combine(posterior, &self.tables.log_prior, |_, log| log);
        let logs = |index: usize| {
            self.logs[index].row(chunk.blocks[index].of_row[row] as usize, size).as_chunks::<WIDTH>().0
        };
        let (cells, mut index) = (posterior.as_chunks_mut::<WIDTH>().0, 0);
        // Three tables at a time save loads and stores.
        while index + 3 <= self.logs.len() {
            let (first, second, third) = (logs(index), logs(index + 1), logs(index + 2));
            for cell in 0..size / WIDTH {
                let (mut sums, a, b, c) = (cells[cell], first[cell], second[cell], third[cell]);
                for i in 0..WIDTH {
                    sums[i] += a[i] + b[i] + c[i];
                }
                std::hint::black_box(());
                cells[cell] = sums;
            }
            index += 3;
        }
        for index in index..self.logs.len() {
            combine(posterior, logs(index).as_flattened(), |sum, log| sum + log);
        }
        exponentiate_peak(posterior, REACH)
    }

    /// Fills `logs`.
    pub fn tabulate(&mut self, chunk: &Chunk) {
        let (tables, size) = (self.tables, self.tables.n_primary());
        for (index, (block, keys)) in tables.plan.blocks.iter().zip(&chunk.blocks).enumerate() {
            self.logs[index].reserve(keys.count * size);
            simd::dispatch(
                #[inline(always)]
                || {
                    for key in 0..keys.count {
                        if block.specific.is_none() {
                            add_logs(tables, block, keys.answers(key), self.logs[index].row_mut(key, size));
                            continue;
                        }
                        let top = self.fill_sites(block, keys.answers(key));
                        let (sums, sites) =
                            (self.logs[index].row_mut(key, size), self.sites.row(0, tables.n_sites(block)));
                        sums.fill(1e-200);
                        for (own, transition) in tables.transitions[index].chunks_exact(size).enumerate() {
                            if block.is_wide {
                                for ((sum, chance), site) in
                                    sums.iter_mut().zip(transition).zip(&sites[own * size..])
                                {
                                    *sum += chance * site;
                                }
                            } else {
                                let site = sites[own];
                                combine(sums, transition, |sum, chance| sum + chance * site);
                            }
                        }
                        for sum in sums {
                            *sum = top + simd::ln(*sum) + 0.0 * *sum;
                        }
                    }
                },
            );
        }
    }

    /// Fills `sites`, and returns the log of the largest.
    #[inline(always)]
    pub fn fill_sites(&mut self, block: &Block, answers: &[u8]) -> f64 {
        let sites = self.sites.row_mut(0, self.tables.n_sites(block));
        add_logs(self.tables, block, answers, sites);
        exponentiate(sites)
    }

    /// From the keys' weights to those of the items' levels.
    fn distribute(&mut self, chunk: &Chunk, counts: &mut Counts) {
        let (tables, size) = (self.tables, self.tables.n_primary());
        let mut ratios = vec![0.0; size];
        for (index, (block, keys)) in tables.plan.blocks.iter().zip(&chunk.blocks).enumerate() {
            simd::dispatch(
                #[inline(always)]
                || {
                    for key in 0..keys.count {
                        if index == 0 {
                            combine(&mut counts.primary, self.weights[0].row(key, size), |sum, weight| {
                                sum + weight
                            });
                        }
                        let weights = if block.specific.is_some() {
                            let top = self.fill_sites(block, keys.answers(key));
                            let (weights, logs) =
                                (self.weights[index].row(key, size), self.logs[index].row(key, size));
                            for ((ratio, weight), log) in ratios.iter_mut().zip(weights).zip(logs) {
                                *ratio = if *weight < 1e-40 { 0.0 } else { weight * simd::exp(top - log) };
                            }
                            self.weigh_sites(index, &ratios, &mut counts.ratios[index]);
                            self.sites.row(0, tables.n_sites(block))
                        } else {
                            self.weights[index].row(key, size)
                        };
                        for (&item, &level) in
                            block.items.iter().zip(keys.answers(key)).filter(|pair| *pair.1 != MISSING)
                        {
                            combine(
                                &mut counts.items[item][level as usize * weights.len()..],
                                weights,
                                |sum, weight| sum + weight,
                            );
                        }
                    }
                },
            );
        }
    }

    /// Turns `sites` into posterior weights. `ratios` are a key's weights over its likelihood.
    #[inline(always)]
    fn weigh_sites(&mut self, index: usize, ratios: &[f64], totals: &mut [f64]) {
        let (tables, size) = (self.tables, ratios.len());
        let (block, transitions) = (&tables.plan.blocks[index], &tables.transitions[index]);
        let sites = self.sites.row_mut(0, tables.n_sites(block));
        for (own, (transition, totals)) in
            transitions.chunks_exact(size).zip(totals.chunks_exact_mut(size)).enumerate()
        {
            if block.is_wide {
                let sites = &mut sites[own * size..][..size];
                combine(sites, ratios, |site, ratio| site * ratio);
                combine(totals, sites, |sum, site| sum + site);
                combine(sites, transition, |site, chance| site * chance);
            } else {
                let site = sites[own];
                if tables.values.system.width() > 0 {
                    combine(totals, ratios, |sum, ratio| sum + site * ratio);
                }
                sites[own] *= fold(ratios, transition, 0.0, |sum, ratio, chance| sum + ratio * chance)
                    .iter()
                    .sum::<f64>();
            }
        }
        if !block.is_wide {
            sites[transitions.len() / size..].fill(0.0);
        }
    }
}

#[inline(always)]
fn add_logs(tables: &Tables, block: &Block, answers: &[u8], sums: &mut [f64]) {
    sums.fill(0.0);
    for (&item, &level) in block.items.iter().zip(answers).filter(|pair| *pair.1 != MISSING) {
        let logs = &tables.logs[item][level as usize * sums.len()..];
        combine(sums, logs, |sum, log| sum + log);
    }
}
