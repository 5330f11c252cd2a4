//! The recursions for the series, or the nodes, in one set of lanes.

use std::ops::Range;

use super::part::Table;
use super::paths::{BLANK, Paths};
use super::recursion::{Pass, Wanted};
use crate::numeric::{Matrix, simd};

/// A product of scales is turned into a log once it is this small.
const SMALL: f64 = 1e-100;
const NODES: &str = "there is a slot for each node";

/// Up to `W` series, of which one that has ended goes on with blank steps of weight 0. Or, `BY_NODE`,
/// one series at `W` nodes, whose slots are neighbours.
pub(super) struct Tile<'a, const W: usize, const BY_NODE: bool> {
    paths: &'a Paths<'a>,
    table: &'a Table,
    size: usize,
    firsts: [usize; W],
    lengths: [usize; W],
    n_steps: usize,
    /// Rounds × steps × states: `α`, and `e / c`. A round is one node, or `W` of them.
    forward: Vec<[f64; W]>,
    scaled: Vec<[f64; W]>,
    /// Destinations × origins: the moves in `slots`, and their counts before the factor `A`.
    slots: [usize; W],
    moves: Vec<[f64; W]>,
    flows: Vec<[f64; W]>,
    has_flows: bool,
    /// Whether all transitions are alike.
    is_constant: bool,
    backward: Vec<[f64; W]>,
    ahead: Vec<[f64; W]>,
    /// For each round, its log-likelihood and then its share.
    shares: Vec<[f64; W]>,
}

#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn each<T: Copy + Default, const W: usize>(entry: impl Fn(usize) -> T) -> [T; W] {
    let mut all = [T::default(); W];
    for i in 0..W {
        all[i] = entry(i);
    }
    all
}

/// Combines one lane, or 16 pairwise.
#[inline(always)]
pub(super) fn fold<const W: usize>(lanes: [f64; W], combine: impl Fn(f64, f64) -> f64) -> f64 {
    if W == 1 {
        return lanes[0];
    }
    // Seeing the last steps, the compiler would keep all that leads here in narrow registers.
    let [a, b, c, d, e, f, g, h] = std::hint::black_box(each(|i| combine(lanes[i % W], lanes[(i + 8) % W])));
    combine(combine(combine(a, e), combine(c, g)), combine(combine(b, f), combine(d, h)))
}

#[allow(clippy::needless_range_loop)]
impl<'a, const W: usize, const BY_NODE: bool> Tile<'a, W, BY_NODE> {
    #[inline(always)]
    pub fn new(paths: &'a Paths<'a>, table: &'a Table) -> Self {
        let (size, zeros) = (paths.model.n_states, |count: usize| vec![[0.0; W]; count]);
        let (movers, _) = paths.split_parts();
        let mut tile = Self {
            paths,
            table,
            size,
            firsts: [0; W],
            lengths: [0; W],
            n_steps: 0,
            forward: Vec::new(),
            scaled: Vec::new(),
            slots: [movers[usize::from(!movers[1].slots.is_empty())].slots.start; W],
            moves: zeros(size * size),
            flows: zeros(size * size),
            has_flows: false,
            is_constant: movers.len() == 2 && movers[1].slots.len() == size,
            backward: zeros(size),
            ahead: zeros(size),
            shares: zeros(paths.model.n_nodes / if BY_NODE { W } else { 1 }),
        };
        tile.gather_moves();
        tile
    }

    /// A value for each lane, from one for each series.
    #[inline(always)]
    fn by_series<T: Copy + Default>(entry: impl Fn(usize) -> T) -> [T; W] {
        if BY_NODE { [entry(0); W] } else { each(entry) }
    }

    #[inline(always)]
    pub fn run(&mut self, units: Range<usize>, wanted: Wanted, pass: &mut Pass) {
        let (paths, unit) = (self.paths, |i: usize| (units.start + i).min(units.end - 1));
        self.firsts = Self::by_series(|i| paths.bounds[unit(i)]);
        self.lengths = Self::by_series(|i| if i < units.len() { paths.steps(unit(i)).len() } else { 0 });
        self.n_steps = if BY_NODE { self.lengths[0] } else { self.lengths.into_iter().fold(0, usize::max) };
        let room = self.shares.len() * self.n_steps * self.size;
        if room > self.forward.len() {
            (self.forward, self.scaled) = (vec![[0.0; W]; room], vec![[0.0; W]; room]);
        }
        for round in 0..self.shares.len() {
            self.shares[round] = self.go_forward(round, &mut pass.counts);
        }
        let logliks = self.mix_nodes();
        for i in 0..if BY_NODE { 1 } else { units.len() } {
            pass.logliks.push(logliks[i]);
        }
        let weights: [f64; W] = match wanted {
            Wanted::Logliks => return,
            Wanted::Counts(weights) => Self::by_series(|i| weights[unit(i)]),
            Wanted::Smoothed => [1.0; W],
        };
        for round in 0..self.shares.len() {
            let weights = each(|i| weights[i] * self.shares[round][i]);
            self.go_backward(round, &weights, pass);
        }
    }

    /// The slots of the answers at a step. `BY_NODE`, the other lanes' follow the first.
    #[inline(always)]
    fn answers(&self, step: usize, round: usize) -> [usize; W] {
        Self::by_series(
            #[inline(always)]
            |i| {
                let slot =
                    if step < self.lengths[i] { self.paths.answers[self.firsts[i] + step] } else { BLANK };
                slot as usize + round * if BY_NODE { W } else { 1 }
            },
        )
    }

    #[inline(always)]
    fn read(column: &[f64], slots: &[usize; W]) -> [f64; W] {
        if BY_NODE { *column[slots[0]..].first_chunk().expect(NODES) } else { each(|i| column[slots[i]]) }
    }

    /// Adds each series' values to its place in `column`.
    #[inline(always)]
    fn add_by_series(column: &mut [f64], place: impl Fn(usize) -> Option<usize>, values: [f64; W]) {
        for i in 0..if BY_NODE { 1 } else { W } {
            if let Some(place) = place(i) {
                column[place] += if BY_NODE { fold(values, |a, b| a + b) } else { values[i] };
            }
        }
    }

    #[inline(always)]
    fn gather_moves(&mut self) {
        for from in 0..self.size {
            let column = self.table.values.col(from);
            for to in 0..self.size {
                self.moves[to * self.size + from] = Self::by_series(|i| column[self.slots[i] + to]);
            }
        }
    }

    /// Takes up the moves into `step`, after adding the flows through the last ones to `counts`.
    #[inline(always)]
    fn turn_to(&mut self, step: usize, counts: &mut Matrix) {
        if self.is_constant {
            return;
        }
        let slot = |i: usize| self.paths.moves[self.firsts[i] + step] as usize;
        let slots = Self::by_series(|i| if step < self.lengths[i] { slot(i) } else { self.slots[i] });
        if slots != self.slots {
            self.flush(counts);
            self.slots = slots;
            self.gather_moves();
        }
    }

    #[inline(always)]
    pub fn flush(&mut self, counts: &mut Matrix) {
        if counts.rows() == 0 || !std::mem::take(&mut self.has_flows) {
            return;
        }
        for from in 0..self.size {
            for to in 0..self.size {
                let (flows, moves) =
                    (&mut self.flows[to * self.size + from], &self.moves[to * self.size + from]);
                Self::add_by_series(
                    counts.col_mut(from),
                    |i| Some(self.slots[i] + to),
                    each(|i| flows[i] * moves[i]),
                );
                *flows = [0.0; W];
            }
        }
    }

    /// Returns each lane's log-likelihood in this round.
    #[inline(always)]
    fn go_forward(&mut self, round: usize, counts: &mut Matrix) -> [f64; W] {
        let (size, Table { values, peaks }) = (self.size, self.table);
        let (mut logs, mut product) = ([0.0; W], [1.0; W]);
        for step in 0..self.n_steps {
            if step > 0 {
                self.turn_to(step, counts);
            }
            let (slots, at) = (self.answers(step, round), (round * self.n_steps + step) * size);
            let (before, now) = self.forward[..at + size].split_at_mut(at);
            let (scaled, mut total) = (&mut self.scaled[at..at + size], [0.0; W]);
            let only = self.paths.view.through.filter(|through| through.0 == step);
            for state in 0..size {
                let mut prior = [0.0; W];
                if step == 0 {
                    prior = Self::by_series(|i| values[self.paths.entry(self.firsts[i], 0, state)]);
                } else {
                    let (before, moves) = (&before[at - size..][..size], &self.moves[state * size..][..size]);
                    for from in 0..size {
                        prior = each(|i| prior[i] + before[from][i] * moves[from][i]);
                    }
                }
                let is_open = only.is_none_or(|only| only.1 == state);
                let density = if is_open { Self::read(values.col(state), &slots) } else { [0.0; W] };
                let joint: [f64; W] = each(|i| prior[i] * density[i]);
                (scaled[state], now[state], total) = (density, joint, each(|i| total[i] + joint[i]));
            }
            let (inverse, peaks): ([f64; W], _) = (each(|i| 1.0 / total[i]), Self::read(peaks, &slots));
            for state in 0..size {
                now[state] = each(|i| now[state][i] * inverse[i]);
                scaled[state] = each(|i| scaled[state][i] * inverse[i]);
            }
            (logs, product) = (each(|i| logs[i] + peaks[i]), each(|i| product[i] * total[i]));
            if step + 1 == self.n_steps || fold(product, |a, b| if a < b { a } else { b }) < SMALL {
                // `ln` would hide a NaN.
                for i in 0..W {
                    logs[i] += simd::ln(product[i]) + 0.0 * product[i];
                }
                product = [1.0; W];
            }
        }
        logs
    }

    /// Turns the nodes' log-likelihoods into their shares, and returns each series' log-likelihood.
    #[inline(always)]
    fn mix_nodes(&mut self) -> [f64; W] {
        let (weights, larger) = (&self.paths.rule.weights, |a: f64, b: f64| if a > b { a } else { b });
        if weights.len() == 1 {
            return std::mem::replace(&mut self.shares[0], [1.0; W]);
        }
        let (mut peak, mut total) = (self.shares[0], [0.0; W]);
        for logs in &self.shares {
            peak = each(|i| larger(logs[i], peak[i]));
        }
        let peak = if BY_NODE { [fold(peak, larger); W] } else { peak };
        for (round, shares) in self.shares.iter_mut().enumerate() {
            let weights = if BY_NODE { Self::read(weights, &[round * W; W]) } else { [weights[round]; W] };
            for i in 0..W {
                // The floor keeps subnormal numbers out of the counts.
                let log = shares[i] - peak[i];
                shares[i] = weights[i] * simd::exp(if log < -100.0 { -1000.0 } else { log });
                total[i] += shares[i];
            }
        }
        let total = if BY_NODE { [fold(total, |a, b| a + b); W] } else { total };
        let inverse = Self::by_series(|i| 1.0 / total[i]);
        for shares in &mut self.shares {
            *shares = each(|i| shares[i] * inverse[i]);
        }
        Self::by_series(
            #[inline(always)]
            |i| peak[i] + simd::ln(total[i]) + 0.0 * total[i],
        )
    }

    #[inline(always)]
    fn go_backward(&mut self, round: usize, weights: &[f64; W], pass: &mut Pass) {
        let size = self.size;
        for state in 0..size {
            self.backward[state] = [1.0; W];
        }
        for step in (0..self.n_steps).rev() {
            let weights: [f64; W] =
                each(|i| if BY_NODE || step < self.lengths[i] { weights[i] } else { 0.0 });
            let (slots, at) = (self.answers(step, round), (round * self.n_steps + step) * size);
            for state in 0..size {
                let (forward, scaled, backward) =
                    (self.forward[at + state], self.scaled[at + state], self.backward[state]);
                self.ahead[state] = each(|i| scaled[i] * backward[i]);
                self.record(step, state, &slots, each(|i| weights[i] * (forward[i] * backward[i])), pass);
            }
            if step == 0 {
                break;
            }
            self.turn_to(step, &mut pass.counts);
            self.has_flows = true;
            for from in 0..size {
                let (mut backward, before) = ([0.0; W], &self.forward[at - size + from]);
                let before: [f64; W] = each(|i| weights[i] * before[i]);
                for to in 0..size {
                    let (ahead, moves) = (self.ahead[to], &self.moves[to * size + from]);
                    backward = each(|i| backward[i] + moves[i] * ahead[i]);
                    let flows = &mut self.flows[to * size + from];
                    *flows = each(|i| flows[i] + before[i] * ahead[i]);
                }
                self.backward[from] = backward;
            }
        }
    }

    /// Adds the weighted probabilities of a state to whichever table is wanted.
    #[inline(always)]
    fn record(&self, step: usize, state: usize, slots: &[usize; W], shares: [f64; W], pass: &mut Pass) {
        if pass.counts.rows() == 0 {
            let place =
                |i: usize| (step < self.lengths[i]).then(|| (self.firsts[i] + step) * self.size + state);
            return Self::add_by_series(&mut pass.smoothed, place, shares);
        }
        if BY_NODE {
            let run: &mut [f64; W] = pass.counts.col_mut(state)[slots[0]..].first_chunk_mut().expect(NODES);
            *run = each(|i| run[i] + shares[i]);
        } else {
            Self::add_by_series(pass.counts.col_mut(state), |i| Some(slots[i]), shares);
        }
        if step == 0 {
            let place = |i: usize| Some(self.paths.entry(self.firsts[i], 0, state).0);
            Self::add_by_series(pass.counts.col_mut(0), place, shares);
        }
    }
}
