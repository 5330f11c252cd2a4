//! New answers from a fitted chain.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::paths::{Paths, View};
use super::{Chain, Occasion};
use crate::marginal::{Data, Outcomes, Simulate};
use crate::numeric::random::{Stream, pick};

/// The occasions of one set of items, with the state and the random intercept of each.
#[derive(Default, Clone)]
struct Drawn {
    occasions: Vec<Occasion>,
    states: Vec<usize>,
    intercepts: Vec<f64>,
}

impl Simulate for Chain {
    fn simulate(
        &self,
        data: Data<'_>,
        _: usize,
        params: &[f64],
        _: &[usize],
        stream: &mut Stream,
        outcomes: &mut Outcomes,
    ) {
        let unseen = View { seen: Some(0..0), ..View::default() };
        let paths = Paths::new(self, data, Vec::from_iter(0..data.n_units()), None, unseen);
        for (set, Drawn { occasions, states, intercepts }) in
            paths.split_parts().1.iter().zip(paths.draw(params, stream))
        {
            let rows = self.item_rows(data, &occasions, 1, intercepts.into_iter());
            let mut drawn = Outcomes { codes: rows.codes.clone(), values: rows.values.clone() };
            self.items.simulate(rows.data(), self.n_states, set.own(params), &states, stream, &mut drawn);
            let n_rows = data.codes.rows();
            unstack(&drawn.codes, self.items.levels.len(), &occasions, n_rows, &mut outcomes.codes);
            unstack(&drawn.values, self.n_numeric, &occasions, n_rows, &mut outcomes.values);
        }
    }
}

impl Paths<'_> {
    fn draw(&self, params: &[f64], stream: &mut Stream) -> Vec<Drawn> {
        let (model, n_movers) = (self.model, self.split_parts().0.len());
        let values = self.table(params, n_movers).expect("moves have no infeasible values").values;
        let (mut sets, mut states) = (vec![Drawn::default(); model.n_item_sets], Vec::new());
        for (place, &unit) in self.units.iter().enumerate() {
            let intercept: f64 = stream.sample(StandardNormal);
            states.clear();
            for step in self.steps(place) {
                let entry = |to| self.entry(step, states.last().copied().unwrap_or(0), to);
                states.push(pick((0..model.n_states).map(|to| values[entry(to)]), stream));
            }
            for at in model.occasions(self.data, unit) {
                let set = &mut sets[model.item_part(at.step) - n_movers];
                set.occasions.push(at);
                set.states.push(states[at.step]);
                set.intercepts.push(intercept);
            }
        }
        sets
    }
}

/// Writes `width` columns, with a row for each occasion, to their places in a table of `n_rows`.
fn unstack<T: Copy>(stacked: &[T], width: usize, occasions: &[Occasion], n_rows: usize, table: &mut [T]) {
    for (column, values) in stacked.chunks(occasions.len().max(1)).take(width).enumerate() {
        for (at, &value) in occasions.iter().zip(values) {
            table[(at.wave * width + column) * n_rows + at.row] = value;
        }
    }
}
