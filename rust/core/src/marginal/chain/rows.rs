//! From the data of a chain to the rows of its parts.

use super::part::{Patterns, Rows};
use super::{Chain, Occasion};
use crate::family::MISSING;
use crate::marginal::Data;
use crate::marginal::indicators::Indicators;
use crate::numeric::Columns;

impl Chain {
    /// The items of these occasions, each `copies` times, with the random intercept of each copy.
    pub(super) fn item_rows(
        &self,
        data: Data<'_>,
        occasions: &[Occasion],
        copies: usize,
        intercepts: impl Iterator<Item = f64>,
    ) -> Rows {
        fn stacked<T: Copy>(table: Columns<'_, T>, width: usize, all: &[Occasion], copies: usize) -> Vec<T> {
            let mut stacked = Vec::with_capacity(width * all.len() * copies);
            for (column, at) in (0..width).flat_map(|column| all.iter().map(move |at| (column, at))) {
                stacked.extend(std::iter::repeat_n(table.col(at.wave * width + column)[at.row], copies));
            }
            stacked
        }
        let (count, mut values) =
            (occasions.len() * copies, stacked(data.values, self.n_numeric, occasions, copies));
        values.extend(intercepts.take(if self.loadings.is_empty() { 0 } else { count }));
        let codes = stacked(data.codes, self.items.levels.len(), occasions, copies);
        Rows { model: self.items.clone(), count, codes, values }
    }

    /// One row for each answer to each item and each node. `weights` become those of the answers.
    pub(super) fn answer_rows(
        &self,
        data: Data<'_>,
        occasions: &[Occasion],
        weights: &mut Vec<f64>,
        nodes: impl Iterator<Item = f64>,
    ) -> (Rows, Option<Patterns>) {
        let (levels, n_nodes) = (&self.items.levels, self.n_nodes);
        let (n_answers, mut answers) = (levels.iter().sum::<usize>(), vec![Vec::new(); occasions.len()]);
        let (count, mut first) = (n_answers * n_nodes, 0);
        let (mut codes, mut totals) = (vec![MISSING; count * levels.len()], vec![0.0; n_answers]);
        for (item, &n_levels) in levels.iter().enumerate() {
            let own = &mut codes[item * count + first * n_nodes..][..n_levels * n_nodes];
            own.chunks_mut(n_nodes).zip(0..).for_each(|(rows, level)| rows.fill(level));
            for ((at, answers), weight) in occasions.iter().zip(&mut answers).zip(&*weights) {
                let code = data.codes.col(at.wave * levels.len() + item)[at.row];
                if code != MISSING {
                    answers.push(first + usize::from(code));
                    totals[first + usize::from(code)] += weight;
                }
            }
            first += n_levels;
        }
        *weights = totals;
        let rows = Rows { model: self.items.clone(), count, codes, values: nodes.take(count).collect() };
        (rows, Some(Patterns { n_nodes, answers }))
    }

    /// A row for each state that can follow at each of these occasions.
    pub(super) fn move_rows(
        &self,
        model: &Indicators,
        predictors: &[&[f64]],
        occasions: &[Occasion],
    ) -> Rows {
        let (size, mut values) = (self.n_states, Vec::new());
        for column in predictors {
            values.extend(occasions.iter().flat_map(|at| std::iter::repeat_n(column[at.row], size)));
        }
        let count = occasions.len() * size;
        Rows {
            model: model.clone(),
            count,
            codes: (0..count).map(|row| (row % size) as u8).collect(),
            values,
        }
    }

    /// The model and the predictors of the first state, and of each set of transitions.
    pub(super) fn movers<'d>(&self, data: Data<'d>) -> Vec<(&Indicators, Vec<&'d [f64]>)> {
        let first = (0..data.covariates.cols()).map(|j| data.covariates.col(j)).collect();
        let later =
            self.transitions.iter().map(|set| (&set.0, set.1.clone().map(|j| data.values.col(j)).collect()));
        std::iter::once((&self.initial, first)).chain(later).collect()
    }

    pub(super) fn is_blank(&self, data: Data<'_>, at: Occasion) -> bool {
        let (n_codes, n_values) = (self.items.levels.len(), self.n_numeric);
        (0..n_codes).all(|j| data.codes.col(at.wave * n_codes + j)[at.row] == MISSING)
            && (0..n_values).all(|j| data.values.col(at.wave * n_values + j)[at.row].is_nan())
    }

    pub(super) fn push_answers(&self, data: Data<'_>, at: Occasion, key: &mut Vec<u64>) {
        let (n_codes, n_values) = (self.items.levels.len(), self.n_numeric);
        key.extend((0..n_codes).map(|j| u64::from(data.codes.col(at.wave * n_codes + j)[at.row])));
        key.extend((0..n_values).map(|j| data.values.col(at.wave * n_values + j)[at.row].to_bits()));
    }
}
