//! A chain bound to its data: the parts, and the slots that each step of each series reads.

use std::collections::HashMap;
use std::ops::Range;

use super::part::{Part, Table};
use super::spares::Spares;
use super::tree::Tree;
use super::{Chain, Occasion};
use crate::error::Feasible;
use crate::marginal::Data;
use crate::marginal::indicators::ItemFamily;
use crate::numeric::Matrix;
use crate::numeric::quadrature::Rule;

/// The first slots, one for each node, stand for a step without answers.
pub(super) const BLANK: u32 = 0;

/// What a question may change about a chain.
#[derive(Clone, Default)]
pub(super) struct View {
    /// Whether no two units share a row of a part, as their scores need.
    pub is_separate: bool,
    /// The only steps whose answers count.
    pub seen: Option<Range<usize>>,
    /// A step, and the state that every path must have there.
    pub through: Option<(usize, usize)>,
}

pub struct Paths<'a> {
    pub(super) model: &'a Chain,
    pub(super) data: Data<'a>,
    pub(super) view: View,
    /// Positions in `data`.
    pub(super) units: Vec<usize>,
    /// Those of the search, if there is one.
    pub(super) weights: Option<Vec<f64>>,
    pub(super) rule: Rule,
    pub(super) parts: Vec<Part>,
    /// Unit `i` has the steps `bounds[i]..bounds[i + 1]` of the next two.
    pub(super) bounds: Vec<usize>,
    /// The first of a slot for each state that may be entered.
    pub(super) moves: Vec<u32>,
    /// The first of a slot for each node.
    pub(super) answers: Vec<u32>,
    pub(super) tree: Option<Tree>,
    pub(super) spares: Spares,
}

/// The occasions of one part that differ in what it reads.
#[derive(Default)]
struct Distinct {
    known: HashMap<Vec<u64>, u32>,
    last: Option<(Vec<u64>, u32)>,
    occasions: Vec<Occasion>,
    owners: Vec<u32>,
    weights: Vec<f64>,
}

impl Distinct {
    /// The number of an occasion. One without a key is unlike all others.
    fn number(&mut self, key: Option<&[u64]>, occasion: Occasion, owner: usize, weight: f64) -> u32 {
        let fresh = self.occasions.len() as u32;
        let number = match (key, &mut self.last) {
            (None, _) => fresh,
            (Some(key), Some((last, number))) if key.iter().eq(&*last) => *number,
            (Some(key), last) => {
                let number = *self.known.entry(key.to_vec()).or_insert(fresh);
                last.insert((key.to_vec(), number)).1
            }
        };
        if number == fresh {
            self.occasions.push(occasion);
            self.owners.push(owner as u32);
            self.weights.push(0.0);
        }
        self.weights[number as usize] += weight;
        number
    }
}

impl<'a> Paths<'a> {
    pub(super) fn new(
        model: &'a Chain,
        data: Data<'a>,
        units: Vec<usize>,
        weights: Option<&[f64]>,
        view: View,
    ) -> Self {
        let mut paths = Self {
            model,
            data,
            view,
            units,
            weights: weights.map(<[f64]>::to_vec),
            rule: model.rule(),
            parts: Vec::new(),
            bounds: vec![0],
            moves: Vec::new(),
            answers: Vec::new(),
            tree: None,
            spares: Spares::default(),
        };
        let distinct = paths.number_steps();
        paths.bind_parts(distinct);
        paths.place_steps();
        paths.tree = Tree::of(&paths);
        paths
    }

    /// Gives each step the numbers of its occasions within their parts; from 1 for its answers.
    /// A step without a row moves by the covariates of the next row.
    fn number_steps(&mut self) -> Vec<Distinct> {
        let (model, data, movers) = (self.model, self.data, self.model.movers(self.data));
        let mut parts = Vec::from_iter((0..movers.len() + model.n_item_sets).map(|_| Distinct::default()));
        let is_discrete = model.items.items.iter().all(|item| item.family != ItemFamily::Gaussian);
        let mut key = Vec::new();
        for (owner, &unit) in self.units.iter().enumerate() {
            let (first, weight) = (self.moves.len(), self.weights.as_ref().map_or(1.0, |all| all[owner]));
            let shared = usize::from(self.view.is_separate);
            key.clear();
            key.push(owner as u64);
            for at in model.occasions(data, unit) {
                for step in self.moves.len() - first..=at.step {
                    let (part, at) =
                        (model.move_part(step), if step == 0 { Occasion { row: unit, ..at } } else { at });
                    key.truncate(shared);
                    key.extend(movers[part].1.iter().map(|column| column[at.row].to_bits()));
                    self.moves.push(parts[part].number(Some(&key), at, owner, weight));
                    self.answers.push(BLANK);
                }
                if self.view.seen.as_ref().is_none_or(|seen| seen.contains(&at.step))
                    && !model.is_blank(data, at)
                {
                    key.truncate(shared);
                    if is_discrete {
                        model.push_answers(data, at, &mut key);
                    }
                    let key = is_discrete.then_some(&key[..]);
                    self.answers[first + at.step] =
                        1 + parts[model.item_part(at.step)].number(key, at, owner, weight);
                }
            }
            self.bounds.push(self.moves.len());
        }
        parts
    }

    fn bind_parts(&mut self, distinct: Vec<Distinct>) {
        let (model, movers) = (self.model, self.model.movers(self.data));
        let (mut first, nodes) = ((0, model.n_nodes), || self.rule.nodes.iter().copied().cycle());
        let by_answer = model.n_nodes > 1 && model.n_numeric == 0 && !self.view.is_separate;
        for (place, Distinct { occasions, owners, mut weights, .. }) in distinct.into_iter().enumerate() {
            let rows = match movers.get(place) {
                Some((mover, predictors)) => (model.move_rows(mover, predictors, &occasions), None),
                None if by_answer => model.answer_rows(self.data, &occasions, &mut weights, nodes()),
                None => (model.item_rows(self.data, &occasions, model.n_nodes, nodes()), None),
            };
            let copies = rows.0.count.checked_div(weights.len()).unwrap_or(0);
            let spread =
                |_| Vec::from_iter(weights.iter().flat_map(|&weight| std::iter::repeat_n(weight, copies)));
            let (weights, n_classes) =
                (self.weights.as_ref().map(spread), if place == 0 { 1 } else { model.n_states });
            let part = Part::new(rows, n_classes, first, weights.as_deref(), owners);
            first = (part.params.end, part.slots.end);
            self.parts.push(part);
        }
    }

    /// From numbers within the parts to slots of the table.
    fn place_steps(&mut self) {
        let (model, first) = (self.model, |part: usize| self.parts[part].slots.start as u32);
        for (step, place) in self.bounds.windows(2).flat_map(|ends| (ends[0]..ends[1]).enumerate()) {
            self.moves[place] = first(model.move_part(step)) + model.n_states as u32 * self.moves[place];
            if let Some(number) = self.answers[place].checked_sub(1) {
                self.answers[place] = first(model.item_part(step)) + model.n_nodes as u32 * number;
            }
        }
    }

    pub(super) fn steps(&self, unit: usize) -> Range<usize> {
        self.bounds[unit]..self.bounds[unit + 1]
    }

    /// The parts of the first state and the transitions, and those of the items.
    pub(super) fn split_parts(&self) -> (&[Part], &[Part]) {
        self.parts.split_at(self.model.item_part(0))
    }

    /// The first slot of the items, which follow those of all moves.
    pub(super) fn first_answer(&self) -> usize {
        self.split_parts().1[0].slots.start
    }

    /// The table, as far as the first `n_parts` fill it.
    pub(super) fn table(&self, params: &[f64], n_parts: usize) -> Feasible<Table> {
        let (n_slots, size) = (self.parts[n_parts - 1].slots.end, self.model.n_states);
        let values = Matrix::from_vec(n_slots, size, self.spares.zeros(n_slots * size));
        let mut table = Table { values, peaks: self.spares.zeros(n_slots) };
        (0..size).for_each(|state| table.values.col_mut(state)[..self.model.n_nodes].fill(1.0));
        for (place, part) in self.parts[..n_parts].iter().enumerate() {
            part.fill(params, place >= self.model.item_part(0), &mut table)?;
        }
        Ok(table)
    }

    /// The entry of the move into a step. A series begins from state 0.
    pub(super) fn entry(&self, step: usize, from: usize, to: usize) -> (usize, usize) {
        (self.moves[step] as usize + to, from)
    }
}
