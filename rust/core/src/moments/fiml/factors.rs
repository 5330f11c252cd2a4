//! `Wₘₘ = LLᵀ` and its inverse `C` for several patterns at once, one in each position of a register.

use std::hint::black_box;

use crate::error::{Feasible, Infeasible};
use crate::moments::patterns::Pattern;
use crate::numeric::simd::{self, Cell};
use crate::numeric::{Gap, Matrix};

/// A pattern with fewer gaps than the others is padded with an identity matrix.
#[derive(Default)]
pub struct Factors {
    size: usize,
    /// Column-major. `L` is in the lower triangle, and its transpose in the upper one.
    factor: Vec<Cell>,
    inverse: Vec<Cell>,
}

#[inline(always)]
fn dot(left: &[Cell], right: &[Cell]) -> Cell {
    let mut sum = Cell::ZERO;
    for k in 0..left.len().min(right.len()) {
        let (left, right) = (left[k], right[k]);
        sum.update(|i, sum| sum + left[i] * right[i]);
        // Without a barrier the compiler vectorizes across the registers, by gathers.
        black_box(());
    }
    sum
}

impl Factors {
    /// Takes at most a register of patterns, and returns each `ln|Wₘₘ|`.
    pub fn set(&mut self, batch: &[&Pattern], precision: &Matrix) -> Feasible<Cell> {
        let size = batch.iter().map(|pattern| pattern.missing.len()).max().unwrap_or(0);
        self.size = size;
        self.inverse.resize(size * size, Cell::ZERO);
        self.factor.clear();
        self.factor.resize(size * size, Cell::ZERO);
        (0..size).for_each(|k| self.factor[k * size + k] = Cell::from_fn(|_| 1.0));
        for (lane, Pattern { missing, .. }) in batch.iter().enumerate() {
            for k in 0..missing.len() {
                let (column, source) = (&mut self.factor[k * size..][..size], precision.col(missing[k]));
                (k..missing.len()).for_each(|l| column[l][lane] = source[missing[l]]);
            }
        }
        simd::dispatch(
            #[inline(always)]
            || {
                self.factorize().inspect(
                    #[inline(always)]
                    |_| self.invert(),
                )
            },
        )
    }

    #[inline(always)]
    fn factorize(&mut self) -> Feasible<Cell> {
        let (size, factor, mut log_det) = (self.size, &mut self.factor, Cell::ZERO);
        for k in 0..size {
            let mut scale = Cell::ZERO;
            for l in k..size {
                let (own, earlier) =
                    (factor[k * size + l], dot(&factor[k * size..][..k], &factor[l * size..][..k]));
                let left = Cell::from_fn(|i| own[i] - earlier[i]);
                if l == k {
                    if !left.iter().all(|pivot| (f64::MIN_POSITIVE..f64::INFINITY).contains(pivot)) {
                        return Err(Infeasible::NotPositiveDefinite);
                    }
                    log_det.update(
                        #[inline(always)]
                        |i, sum| sum + simd::ln(left[i]),
                    );
                    scale = Cell::from_fn(|i| left[i].sqrt().recip());
                }
                let entry = Cell::from_fn(|i| left[i] * scale[i]);
                (factor[k * size + l], factor[l * size + k]) = (entry, entry);
            }
        }
        Ok(log_det)
    }

    /// As in [`Gap::covariances`].
    #[inline(always)]
    fn invert(&mut self) {
        let (size, inverse) = (self.size, &mut self.inverse);
        for k in (0..size).rev() {
            let (below, pivot) = (&self.factor[k * size..][k + 1..size], self.factor[k * size + k]);
            let scale = Cell::from_fn(|i| pivot[i].recip());
            for l in (k..size).rev() {
                let (sum, is_diagonal) = (dot(&inverse[l * size..][k + 1..size], below), f64::from(l == k));
                let entry = Cell::from_fn(|i| scale[i] * (is_diagonal * scale[i] - sum[i]));
                (inverse[k * size + l], inverse[l * size + k]) = (entry, entry);
            }
        }
    }

    /// Sets `gap` to the pattern in this `lane`, and adds its `nC` to the lower triangle of `unseen`.
    pub fn take(
        &self,
        lane: usize,
        Pattern { missing, count, .. }: &Pattern,
        gap: &mut Gap,
        unseen: &mut Matrix,
    ) {
        let factor = gap.factor_for(missing);
        for k in 0..missing.len() {
            let column = unseen.col_mut(missing[k]);
            for l in k..missing.len() {
                factor[k * missing.len() + l] = self.factor[k * self.size + l][lane];
                column[missing[l]] += count * self.inverse[k * self.size + l][lane];
            }
        }
    }
}
