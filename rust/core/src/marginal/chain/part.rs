//! One factor of a chain's likelihood: items of a latent class model, bound to rows of their own.
//!
//! All parts write their densities into one table, with a column for each class and a run of rows, or
//! *slots*, for each part. The recursions read it, and return a table of the same shape with the expected count of each entry.

use std::ops::Range;

use crate::error::Feasible;
use crate::marginal::indicators::Indicators;
use crate::marginal::{Component, Data, Model};
use crate::numeric::simd::{self, BLOCK, Lane};
use crate::numeric::{Columns, Matrix, add_scaled};
use crate::parallel;

/// The logs of the least probability of a move, and of the least ratio of two states' densities. The
/// second is negligible even against the first, and no product of the recursions can underflow.
const LEAST_LOGS: (f64, f64) = (-150.0, -300.0);

pub(super) type Items<'a> = <Indicators as Model>::Component<'a>;
type Statistics<'a> = <Items<'a> as Component>::Statistics;

/// Items with their own copy of some data.
pub(super) struct Rows {
    pub model: Indicators,
    pub count: usize,
    pub codes: Vec<u8>,
    pub values: Vec<f64>,
}

impl Rows {
    pub fn data(&self) -> Data<'_> {
        let width = |length: usize| length.checked_div(self.count);
        let n_values = self.model.items.iter().map(|item| item.predictors.end.max(item.columns[0] + 1)).max();
        Data {
            codes: Columns::new(&self.codes, self.count, self.model.levels.len()),
            values: Columns::new(
                &self.values,
                self.count,
                width(self.values.len()).or(n_values).unwrap_or(0),
            ),
            ..Data::empty(self.count)
        }
    }
}

self_cell::self_cell!(
    struct Bound {
        owner: Rows,
        #[covariant]
        dependent: Items,
    }
);

pub(super) struct Part {
    bound: Bound,
    /// Among those of the chain.
    pub params: Range<usize>,
    pub slots: Range<usize>,
    /// For each run of rows that one occasion gave, the position of its unit.
    pub owners: Vec<u32>,
    /// Without them, each row is a slot.
    patterns: Option<Patterns>,
}

/// Categorical items under a random intercept have far fewer answers than patterns of answers. Their
/// rows then hold one answer each, at every node, and the log density of a pattern is a sum of those.
pub(super) struct Patterns {
    pub n_nodes: usize,
    /// For each pattern, the numbers of its answers.
    pub answers: Vec<Vec<usize>>,
}

impl Patterns {
    /// The first slot of each pattern, with the first row of each of its answers.
    fn links(&self) -> impl Iterator<Item = (usize, usize)> {
        let pairs =
            self.answers.iter().enumerate().flat_map(|(j, own)| own.iter().map(move |&answer| (j, answer)));
        pairs.map(|(pattern, answer)| (pattern * self.n_nodes, answer * self.n_nodes))
    }
}

/// The densities of all parts at one parameter vector.
pub(super) struct Table {
    pub values: Matrix,
    /// For each slot of items, the log of the factor that was taken out of its values.
    pub peaks: Vec<f64>,
}

impl Part {
    /// `first` has the first parameter and the first slot. `weights`, one per row, guide the starts.
    pub fn new(
        (rows, patterns): (Rows, Option<Patterns>),
        n_classes: usize,
        first: (usize, usize),
        weights: Option<&[f64]>,
        owners: Vec<u32>,
    ) -> Self {
        let n_slots = patterns.as_ref().map_or(rows.count, |all| all.answers.len() * all.n_nodes);
        let bound = Bound::new(rows, |rows| rows.model.component(rows.data(), n_classes, None, weights));
        let params = first.0..first.0 + bound.borrow_dependent().n_params();
        Self { params, slots: first.1..first.1 + n_slots, bound, owners, patterns }
    }

    pub fn items(&self) -> &Items<'_> {
        self.bound.borrow_dependent()
    }

    pub fn n_rows(&self) -> usize {
        self.bound.borrow_owner().count
    }

    pub fn own<'p>(&self, params: &'p [f64]) -> &'p [f64] {
        &params[self.params.clone()]
    }

    /// Writes its slots. The values of one that `is_scaled` are divided by their largest.
    pub fn fill(&self, params: &[f64], is_scaled: bool, table: &mut Table) -> Feasible<()> {
        let (items, size) = (self.items(), self.items().n_classes());
        let (prepared, mut lanes) = (items.prepare(self.own(params))?, vec![Lane::ZERO; size]);
        let mut logs = Matrix::zeros(if self.patterns.is_some() { self.n_rows() } else { 0 }, size);
        simd::dispatch(
            #[inline(always)]
            || {
                for rows in parallel::blocks(0..self.n_rows(), BLOCK) {
                    lanes.fill(Lane::ZERO);
                    items.add_log_densities(&prepared, rows.clone(), &mut lanes);
                    match self.patterns {
                        Some(_) => store(&lanes, rows, &mut logs),
                        None => table.write(self.shifted(rows), &mut lanes, is_scaled),
                    }
                }
                let Some(patterns) = &self.patterns else { return };
                for class in 0..size {
                    let (sums, logs) =
                        (&mut table.values.col_mut(class)[self.slots.clone()], logs.col(class));
                    for (slot, row) in patterns.links() {
                        add_scaled(
                            &mut sums[slot..slot + patterns.n_nodes],
                            1.0,
                            &logs[row..row + patterns.n_nodes],
                        );
                    }
                }
                for slots in parallel::blocks(self.slots.clone(), BLOCK) {
                    load(&table.values, slots.clone(), &mut lanes);
                    table.write(slots, &mut lanes, is_scaled);
                }
            },
        );
        Ok(())
    }

    /// The sums that its M-step and gradient need, from the expected counts of all slots.
    pub fn statistics(&self, params: &[f64], counts: &Matrix) -> Feasible<Statistics<'_>> {
        let (items, size) = (self.items(), self.items().n_classes());
        let (prepared, mut total) = (items.prepare(self.own(params))?, items.statistics());
        let mut lanes = vec![Lane::ZERO; size];
        let mut by_answer = Matrix::zeros(if self.patterns.is_some() { self.n_rows() } else { 0 }, size);
        simd::dispatch(
            #[inline(always)]
            || {
                for (patterns, class) in self.patterns.iter().flat_map(|all| (0..size).map(move |k| (all, k)))
                {
                    let (sums, counts) = (by_answer.col_mut(class), &counts.col(class)[self.slots.clone()]);
                    for (slot, row) in patterns.links() {
                        add_scaled(
                            &mut sums[row..row + patterns.n_nodes],
                            1.0,
                            &counts[slot..slot + patterns.n_nodes],
                        );
                    }
                }
                for rows in parallel::blocks(0..self.n_rows(), BLOCK) {
                    match self.patterns {
                        Some(_) => load(&by_answer, rows.clone(), &mut lanes),
                        None => load(counts, self.shifted(rows.clone()), &mut lanes),
                    }
                    items.accumulate(&prepared, rows, &lanes, &mut total);
                }
            },
        );
        Ok(total)
    }

    pub fn shifted(&self, rows: Range<usize>) -> Range<usize> {
        self.slots.start + rows.start..self.slots.start + rows.end
    }
}

impl Table {
    /// From the log densities of a block, which are spent.
    #[inline(always)]
    fn write(&mut self, slots: Range<usize>, lanes: &mut [Lane], is_scaled: bool) {
        let (mut peak, least) = if is_scaled { (lanes[0], LEAST_LOGS.1) } else { (Lane::ZERO, LEAST_LOGS.0) };
        for lane in &lanes[if is_scaled { 1 } else { lanes.len() }..] {
            peak.update(|i, value| if lane[i] > value { lane[i] } else { value });
        }
        self.peaks[slots.clone()].copy_from_slice(&peak[..slots.len()]);
        for lane in lanes.iter_mut() {
            for i in 0..BLOCK {
                let log = lane[i] - peak[i];
                lane[i] = simd::exp(if log < least { least } else { log });
            }
        }
        store(lanes, slots, &mut self.values);
    }
}

#[inline(always)]
fn load(table: &Matrix, rows: Range<usize>, lanes: &mut [Lane]) {
    for (class, lane) in lanes.iter_mut().enumerate() {
        *lane = Lane::padded(&table.col(class)[rows.clone()]);
    }
}

#[inline(always)]
fn store(lanes: &[Lane], rows: Range<usize>, table: &mut Matrix) {
    for (class, lane) in lanes.iter().enumerate() {
        table.col_mut(class)[rows.clone()].copy_from_slice(&lane[..rows.len()]);
    }
}
