//! Higher maxima that differ from the one found in the signs of loadings.
//!
//! A fixed loading cannot change its sign. If the free ones take the wrong side of it, they run to
//! infinity as the factor's variance goes to 0. And a count's loading explains its overdispersion with
//! either sign, so each sign may have a maximum. No step crosses either divide: the signs are turned,
//! and where that costs little likelihood the climb is repeated.

use std::collections::BTreeMap;

use super::item::{Item, Kind};
use super::rule::Rule;
use super::{Cell, Engine, Group};
use crate::error::{Error, Result};
use crate::estimate::Minimum;
use crate::likelihood::Search;

/// Signs are in doubt if turning them loses less log-likelihood than this.
const DOUBT: f64 = 10.0;
/// Among more indicators than this, the others decide the sign of each.
const FEW: usize = 12;
const MOST_CLIMBS: usize = 40;

/// Parameters that are turned together, each with the point at which its value is 0.
type Turn = BTreeMap<usize, f64>;

fn turn_of<'a>(cells: impl Iterator<Item = &'a Cell>) -> Turn {
    let own = |cell: &Cell| match cell {
        Cell::Fixed(_) => None,
        Cell::Scaled(param, scale, shift) => Some((*param, -shift / scale)),
        // A covariance is odd in its own entry of a Cholesky factor, which is the last that it has.
        Cell::Formula(formula) => Some((formula.params().into_iter().max()?, 0.0)),
    };
    cells.filter_map(own).collect()
}

fn turned(params: &[f64], turn: &Turn) -> Vec<f64> {
    let one = |(param, &value): (usize, &f64)| turn.get(&param).map_or(value, |zero| 2.0 * zero - value);
    params.iter().enumerate().map(one).collect()
}

fn loadings(item: &Item, factor: usize) -> impl Iterator<Item = &Cell> {
    let slopes = item.inputs.iter().cycle().zip(&item.cells).take(item.n_predictors() * item.inputs.len());
    slopes.filter(move |(input, cell)| **input == factor && !cell.is_zero()).map(|(_, cell)| cell)
}

/// All that is free in a factor against its fixed loading, and then each loading of a count.
fn turns(group: &Group, factor: usize) -> Vec<Turn> {
    let links = group.paths.iter().chain(&group.covariances);
    let links = links.filter(|(a, b, cell)| (*a == factor) != (*b == factor) && !cell.is_zero());
    let slopes = || group.items.iter().flat_map(|item| loadings(item, factor));
    let cells = Vec::from_iter(slopes().chain(links.map(|link| &link.2)));
    let has_marker = cells.iter().any(|cell| !cell.is_free());
    let effects = group.paths.iter().filter(|path| path.1 == factor).map(|path| &path.2);
    let can_run = has_marker && slopes().chain(effects).any(Cell::is_free);
    let whole = can_run.then(|| turn_of(cells.iter().copied()));
    let is_count = |item: &&Item| {
        item.levels == 0 && matches!(item.kind, Kind::Family(response) if response.family.is_discrete())
    };
    let is_few = slopes().count() <= FEW;
    let counts = group.items.iter().filter(is_count).filter(|_| is_few);
    whole.into_iter().chain(counts.map(|item| turn_of(loadings(item, factor)))).collect()
}

/// The turns of all groups, with the groups that each moves. Those that share a parameter are joined.
fn joined(groups: &[Group]) -> Vec<(Turn, Vec<usize>)> {
    let mut found: Vec<(Turn, Vec<usize>)> = Vec::new();
    let mut places = BTreeMap::new();
    for (index, group) in groups.iter().enumerate() {
        let own = group.latents().into_iter().flat_map(|factor| {
            turns(group, factor).into_iter().enumerate().map(move |(rank, turn)| ((factor, rank), turn))
        });
        for (role, turn) in own.filter(|(_, turn)| !turn.is_empty()) {
            let shared = turn.keys().find_map(|&param| places.get(&(role, param)).copied());
            let place = shared.unwrap_or_else(|| {
                found.push(Default::default());
                found.len() - 1
            });
            places.extend(turn.keys().map(|&param| ((role, param), place)));
            found[place].0.extend(turn);
            found[place].1.push(index);
        }
    }
    found
}

impl Engine<'_> {
    /// As `ascend`, and then on from each turn of signs that leads higher.
    pub(super) fn ascend_over_signs(&self, start: &[f64], search: &Search) -> Result<(Minimum, Rule)> {
        let (mut best, turns) = (self.ascend(start, search)?, joined(&self.model.groups));
        let (mut climbs, mut untried) = (0, turns.len());
        // Each group's rough log-likelihood at the best point, once it is needed.
        let mut heights = BTreeMap::new();
        for (turn, groups) in turns.iter().cycle() {
            let is_cut_short = !best.0.converged && best.0.iterations >= search.max_iter;
            if untried == 0 || climbs >= MOST_CLIMBS || is_cut_short {
                break;
            }
            search.control.check()?;
            untried -= 1;
            let other = turned(&best.0.params, turn);
            let height = |index, params| self.rough_loglik(index, params).unwrap_or(f64::NAN);
            let loss = |&index: &usize| {
                *heights.entry(index).or_insert_with(|| height(index, &best.0.params)) - height(index, &other)
            };
            let is_in_doubt = groups.iter().map(loss).sum::<f64>() < DOUBT;
            if !is_in_doubt {
                continue;
            }
            climbs += 1;
            let found = match self.ascend(&self.restart(other, turn), search) {
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(_) => continue,
                Ok(found) => found,
            };
            let margin = 1e-3 + 3.0 * (found.1.error + best.1.error);
            if best.0.value - found.0.value > if margin < 1.0 { margin } else { 1.0 } {
                (best, untried) = (found, turns.len());
                heights.clear();
            }
        }
        Ok(best)
    }

    /// Loadings that have run away would take long to return, so then only the signs are kept.
    fn restart(&self, params: Vec<f64>, turn: &Turn) -> Vec<f64> {
        let start = &self.model.start;
        if turn.keys().all(|&param| params[param].abs() < 5.0 * start[param].abs().max(1.0)) {
            return params;
        }
        let mut fresh = start.clone();
        for (other, _) in joined(&self.model.groups) {
            for (param, zero) in other {
                fresh[param] = zero + (start[param] - zero).copysign(params[param] - zero);
            }
        }
        fresh
    }
}
