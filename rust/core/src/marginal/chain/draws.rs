//! A draw of each series' states given its answers, by forward filtering and backward sampling
//! (Chib, 1996). A random intercept's node is drawn first.

use super::part::Table;
use super::paths::Paths;
use crate::error::Feasible;
use crate::numeric::random::{self, Stream};

/// A position, with a probability in proportion to its weight.
fn pick(weights: &[f64], stream: &mut Stream) -> usize {
    let total: f64 = weights.iter().sum();
    random::pick(weights.iter().map(|weight| weight / total), stream)
}

impl Paths<'_> {
    /// The state of each step, from 0.
    pub(super) fn drawn(&self, params: &[f64], stream: &mut Stream) -> Feasible<Vec<f64>> {
        let (size, table) = (self.model.n_states, self.table(params, self.parts.len())?);
        let (mut path, mut filtered) = (vec![0.0; self.moves.len()], Vec::new());
        for unit in 0..self.units.len() {
            let joint = |node| self.rule.log_weights[node] + self.filter(&table, unit, node, &mut filtered);
            let logs = Vec::from_iter((0..self.model.n_nodes).map(joint));
            let top = logs.iter().copied().fold(f64::MIN, f64::max);
            let node = pick(&Vec::from_iter(logs.iter().map(|log| (log - top).exp())), stream);
            self.filter(&table, unit, node, &mut filtered);
            let mut next = None;
            for (place, shares) in self.steps(unit).zip(filtered.chunks_exact_mut(size)).rev() {
                if let Some(to) = next {
                    (0..size).for_each(|from| shares[from] *= table.values[self.entry(place + 1, from, to)]);
                }
                path[place] = *next.insert(pick(shares, stream)) as f64;
            }
        }
        Ok(path)
    }

    /// Puts in `filtered` the probabilities of each step's states, given the answers up to it and the
    /// node. Returns the log-likelihood at that node.
    fn filter(&self, table: &Table, unit: usize, node: usize, filtered: &mut Vec<f64>) -> f64 {
        let (size, mut loglik) = (self.model.n_states, 0.0);
        filtered.clear();
        for place in self.steps(unit) {
            let (first, slot) = (filtered.len(), self.answers[place] as usize + node);
            for to in 0..size {
                let chance = |from: usize| table.values[self.entry(place, from, to)];
                let arrival = match first.checked_sub(size) {
                    None => chance(0),
                    Some(before) => (0..size).map(|from| filtered[before + from] * chance(from)).sum(),
                };
                filtered.push(arrival * table.values[(slot, to)]);
            }
            let total: f64 = filtered[first..].iter().sum();
            filtered[first..].iter_mut().for_each(|share| *share /= total);
            loglik += total.ln() + table.peaks[slot];
        }
        loglik
    }
}
