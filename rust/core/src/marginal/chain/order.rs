//! Which of the equivalent solutions is reported: the order of the states, and the sign of the intercept.

use super::paths::Paths;
use crate::error::Feasible;
use crate::marginal::Component;
use crate::numeric::{Matrix, add_scaled, matching};

/// States are compared by what they expect in about this many rows.
const COMPARED_ROWS: usize = 512;

impl Paths<'_> {
    pub(super) fn unit_weights(&self) -> Vec<f64> {
        self.weights.clone().unwrap_or_else(|| vec![1.0; self.units.len()])
    }

    /// The model's share of each state: at each wave of wide data, and then over all steps.
    pub(super) fn sizes(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        let (size, weights, movers) = (self.model.n_states, self.unit_weights(), self.split_parts().0);
        let (values, n_waves) = (self.table(params, movers.len())?.values, self.model.n_waves.unwrap_or(0));
        let mut totals = vec![0.0; (n_waves + 1) * size];
        let mut follow = |unit: usize, weight: &dyn Fn(usize) -> f64| {
            let (mut now, mut before) = (vec![0.0; size], vec![0.0; size]);
            for (step, place) in self.steps(unit).enumerate() {
                for (to, share) in now.iter_mut().enumerate() {
                    *share = match step {
                        0 => values[self.entry(place, 0, to)],
                        _ => (0..size).map(|from| before[from] * values[self.entry(place, from, to)]).sum(),
                    };
                }
                add_scaled(&mut totals[n_waves * size..], weight(step), &now);
                if step < n_waves {
                    add_scaled(&mut totals[step * size..][..size], weight(step), &now);
                }
                std::mem::swap(&mut now, &mut before);
            }
        };
        if movers.iter().all(|part| part.n_rows() == size) {
            // Without covariates the longest series stands for all.
            let longest = (0..weights.len()).max_by_key(|&unit| self.steps(unit).len()).unwrap_or(0);
            let mut present = vec![0.0; self.steps(longest).len()];
            weights
                .iter()
                .enumerate()
                .for_each(|(unit, weight)| present[self.steps(unit).len() - 1] += weight);
            (1..present.len()).rev().for_each(|step| present[step - 1] += present[step]);
            follow(longest, &|step| present[step]);
        } else {
            weights.iter().enumerate().for_each(|(unit, &weight)| follow(unit, &|_| weight));
        }
        for shares in totals.chunks_mut(size) {
            let total: f64 = shares.iter().sum();
            shares.iter_mut().for_each(|share| *share /= total);
        }
        Ok(totals)
    }

    /// The largest state first and mostly positive loadings, or else as near as can be to `like`.
    pub(super) fn in_order(&self, params: &[f64], like: Option<&[f64]>) -> Vec<f64> {
        let (sets, size) = (self.split_parts().1, self.model.n_states);
        let mut params = params.to_vec();
        let loadings =
            || sets.iter().flat_map(|set| self.model.loadings.iter().map(|j| set.params.start + j));
        if loadings().map(|j| params[j] * like.map_or(1.0, |like| like[j])).sum::<f64>() < 0.0 {
            loadings().for_each(|j| params[j] = -params[j]);
        }
        // Waves that share no parameters can be relabelled one by one.
        let n_orders = if sets.len() == self.model.transitions.len() + 1 { sets.len() } else { 1 };
        let nearest = |(wave, set): (usize, &super::part::Part)| match like {
            Some(like) => self.nearest(sets[wave].own(like), set.own(&params)),
            None => self.nearest(sets[0].own(&params), set.own(&params)),
        };
        if like.is_some() || n_orders > 1 {
            params =
                self.relabelled(&params, &Vec::from_iter(sets[..n_orders].iter().enumerate().map(nearest)));
        }
        let Some(sizes) = like.is_none().then(|| self.sizes(&params).ok()).flatten() else { return params };
        let (overall, mut order) = (&sizes[sizes.len() - size..], Vec::from_iter(0..size));
        order.sort_by_key(|&state| -(1e10 * overall[state]).round() as i64);
        self.relabelled(&params, &[order])
    }

    /// For each state of the items' parameters `old`, the most similar state of `new`.
    fn nearest(&self, old: &[f64], new: &[f64]) -> Vec<usize> {
        let (set, size) = (&self.split_parts().1[0], self.model.n_states);
        let expected = |params: &[f64]| {
            let rows = 0..set.n_rows().min(COMPARED_ROWS);
            let moments = (0..size).filter_map(|state| set.items().item_moments(params, rows.clone(), state));
            Vec::from_iter(moments.map(|[_, expected]| expected))
        };
        let (old, new) = (expected(old), expected(new));
        matching(&Matrix::from_fn(size, size, |a, b| {
            let gap = old[a].clone().plus(-1.0, &new[b]);
            -gap.inner(&gap)
        }))
    }

    /// The parameters with state `order[k]` in place `k`. There is one order, or one for each wave.
    pub(super) fn relabelled(&self, params: &[f64], orders: &[Vec<usize>]) -> Vec<f64> {
        let ((movers, sets), order) =
            (self.split_parts(), |wave: usize| &orders[wave.min(orders.len() - 1)][..]);
        let moves = movers.iter().enumerate().flat_map(|(wave, part)| {
            relabelled_moves(part.own(params), wave.checked_sub(1).map_or(&[0], order), order(wave))
        });
        let items = sets
            .iter()
            .enumerate()
            .flat_map(|(wave, set)| set.items().reordered(set.own(params), order(wave)));
        moves.chain(items).collect()
    }
}

/// A nominal item has each origin's probabilities, and then slopes against the first destination:
/// destinations × predictors × origins.
fn relabelled_moves(params: &[f64], origins: &[usize], destinations: &[usize]) -> Vec<f64> {
    let (shares, slopes) = params.split_at(origins.len() * destinations.len());
    let mut next = Vec::with_capacity(params.len());
    for from in origins {
        next.extend(destinations.iter().map(|to| shares[from * destinations.len() + to]));
    }
    let width = slopes.len().checked_div(destinations.len() - 1).unwrap_or(0);
    let slope =
        |to: usize, entry: usize| to.checked_sub(1).map_or(0.0, |equation| slopes[equation * width + entry]);
    for &to in &destinations[1..] {
        let entries = (0..width).map(|entry| entry - entry % origins.len() + origins[entry % origins.len()]);
        next.extend(entries.map(|entry| slope(to, entry) - slope(destinations[0], entry)));
    }
    next
}
