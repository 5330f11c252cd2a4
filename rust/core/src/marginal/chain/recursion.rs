//! The scaled forward and backward recursions (Rabiner, 1989), with several series, or nodes, side by side.
//!
//! ```text
//! αₜ = (Aᵀαₜ₋₁) ∘ eₜ / cₜ      βₜ₋₁ = A (eₜ ∘ βₜ) / cₜ      ℓ = Σₜ ln cₜ
//! P(cₜ = k | y) = αₜₖ βₜₖ      P(cₜ₋₁ = j, cₜ = k | y) = αₜ₋₁,ⱼ Aⱼₖ eₜₖ βₜₖ / cₜ
//! ```
//!
//! Each `cₜ` makes `αₜ` sum to 1, so no length of series can underflow.

use super::part::Table;
use super::paths::Paths;
use super::tile::Tile;
use crate::numeric::{Matrix, simd};

/// The series or nodes that run side by side.
pub(super) const LANES: usize = 16;
/// A step of all lanes costs about as much as this many steps of one series.
const LANES_COST: usize = 5;

/// What a pass over all series gives. Tables that were not asked for are empty.
#[derive(Default)]
pub(super) struct Pass {
    pub logliks: Vec<f64>,
    /// The expected count of each entry of the table, under the units' weights.
    pub counts: Matrix,
    /// For each step, the probability of each state.
    pub smoothed: Vec<f64>,
}

#[derive(Clone, Copy)]
pub(super) enum Wanted<'a> {
    Logliks,
    Counts(&'a [f64]),
    Smoothed,
}

impl Paths<'_> {
    pub(super) fn pass(&self, table: &Table, wanted: Wanted) -> Pass {
        let shared = self.tree.as_ref().and_then(|tree| match wanted {
            Wanted::Logliks => tree.pass(self, table, None),
            Wanted::Counts(weights) => tree.pass(self, table, Some(weights)),
            Wanted::Smoothed => None,
        });
        shared.unwrap_or_else(|| self.scaled_pass(table, wanted))
    }

    pub(super) fn scaled_pass(&self, table: &Table, wanted: Wanted) -> Pass {
        let mut pass = Pass { logliks: Vec::with_capacity(self.units.len()), ..Pass::default() };
        match wanted {
            Wanted::Logliks => {}
            Wanted::Counts(_) => {
                let (rows, cols) = (table.values.rows(), table.values.cols());
                pass.counts = Matrix::from_vec(rows, cols, self.spares.zeros(rows * cols));
            }
            Wanted::Smoothed => pass.smoothed = vec![0.0; self.moves.len() * self.model.n_states],
        }
        simd::dispatch(
            #[inline(always)]
            || {
                if self.model.n_nodes.is_multiple_of(LANES) {
                    let mut tile = Tile::<LANES, true>::new(self, table);
                    for unit in 0..self.units.len() {
                        tile.run(unit..unit + 1, wanted, &mut pass);
                    }
                    return tile.flush(&mut pass.counts);
                }
                let (mut many, mut one) =
                    (Tile::<LANES, false>::new(self, table), Tile::<1, false>::new(self, table));
                while pass.logliks.len() < self.units.len() {
                    let units = pass.logliks.len()..self.units.len().min(pass.logliks.len() + LANES);
                    let longest = units.clone().map(|unit| self.steps(unit).len()).max().unwrap_or(0);
                    if LANES_COST * longest <= self.bounds[units.end] - self.bounds[units.start] {
                        many.run(units, wanted, &mut pass);
                    } else {
                        one.run(units.start..units.start + 1, wanted, &mut pass);
                    }
                }
                many.flush(&mut pass.counts);
                one.flush(&mut pass.counts);
            },
        );
        pass
    }
}
