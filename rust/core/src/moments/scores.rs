//! Each row's gradient of the normal log-likelihood.
//!
//! With `b = BᵀW(ŷ − μ)` for the completed row, a direction's score is
//! `w (b_u bᵥ − uᵀWₒv) + b_j`, where `Wₒ` is the precision of the row's observed variables.

use std::ops::Range;

use super::{Evaluation, Groups, Implied, Rows, Single, States, Structure};
use crate::inference::Scores;
use crate::numeric::{Gap, Matrix};

pub struct RowScores<'a> {
    groups: Vec<Group<'a>>,
    n_free: usize,
    has_gaps: bool,
}

struct Group<'a> {
    rows: &'a Rows<'a>,
    structure: &'a Structure,
    precision: &'a Matrix,
    centre: &'a [f64],
    /// `BᵀW`.
    weighted: Matrix,
    /// `BᵀWB`.
    gram: Matrix,
}

impl<'a> RowScores<'a> {
    /// Without a mean structure, rows are measured from their group's `sample_means`.
    pub fn new(
        objective: &'a Groups<Single>,
        states: &'a States<Single>,
        rows: &'a [Rows<'a>],
        sample_means: impl Iterator<Item = &'a [f64]>,
        has_gaps: bool,
    ) -> Self {
        let groups = objective.terms.iter().zip(states).zip(rows).zip(sample_means).map(
            |(((term, (_, state)), rows), sample_mean)| {
                let (Implied { basis, mean, .. }, Evaluation { precision, .. }) = state;
                let weighted = basis.t_dot(precision);
                let centre = if mean.is_empty() { sample_mean } else { mean };
                Group {
                    rows,
                    structure: &term.structure,
                    precision,
                    centre,
                    gram: weighted.dot(basis),
                    weighted,
                }
            },
        );
        Self { groups: groups.collect(), n_free: objective.n_free, has_gaps }
    }

    /// For one block with a mean structure, whose rows may have gaps.
    pub fn of_block(
        rows: &'a Rows<'a>,
        structure: &'a Structure,
        implied: &'a Implied,
        precision: &'a Matrix,
        n_free: usize,
    ) -> Self {
        let weighted = implied.basis.t_dot(precision);
        let gram = weighted.dot(&implied.basis);
        let group = Group { rows, structure, precision, centre: &implied.mean, weighted, gram };
        Self { groups: vec![group], n_free, has_gaps: true }
    }
}

impl Scores for RowScores<'_> {
    fn n_units(&self) -> usize {
        self.groups.last().map_or(0, |group| group.rows.range.end)
    }

    fn scores(&self, units: Range<usize>) -> Matrix {
        let mut result = Matrix::zeros(units.len(), self.n_free);
        for group in &self.groups {
            let rows = units.start.max(group.rows.range.start)..units.end.min(group.rows.range.end);
            if rows.is_empty() {
                continue;
            }
            let (offset, mut centred) =
                (rows.start - units.start, group.rows.centred(rows.clone(), group.centre));
            if self.has_gaps {
                Gap::complete_rows(&mut centred, group.precision, |row, gap| {
                    let unseen = gap.whiten(&group.weighted);
                    for d in &group.structure.directions {
                        let lost: f64 = (0..unseen.cols()).map(|k| unseen[(d.u, k)] * unseen[(d.v, k)]).sum();
                        result[(offset + row, d.param)] += d.weight * lost;
                    }
                });
            }
            let seen = centred.dot_t(&group.weighted);
            for d in &group.structure.directions {
                let (target, expected) =
                    (&mut result.col_mut(d.param)[offset..][..rows.len()], group.gram[(d.u, d.v)]);
                for ((score, u), v) in target.iter_mut().zip(seen.col(d.u)).zip(seen.col(d.v)) {
                    *score += d.weight * (u * v - expected);
                }
                if let Some(mean) = d.mean {
                    crate::numeric::add_scaled(target, 1.0, seen.col(mean));
                }
            }
        }
        result
    }
}
