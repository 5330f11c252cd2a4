//! Elementary symmetric functions, and the distribution of answers given their sum.
//!
//! With `εⱼₖ` the odds of level `k` against level 0, `γⱼ(t) = Σₖ εⱼₖ γⱼ₋₁(t − k)` sums over the answers to the
//! first `j` items that total `t`. The functions overflow on long tests, so only the ratios
//! `γⱼ(t − 1) / γⱼ(t)` are kept, with the *steps*
//!
//! ```text
//! Tⱼ(k | t) = εⱼₖ γⱼ₋₁(t − k) / γⱼ(t) = P(yⱼ = k | the first j items total t)
//! ```
//!
//! Counts then flow from the last item back to the first. Nothing is ever subtracted.

use crate::numeric::{Matrix, add_scaled, simd};

/// For one set of items. It can be filled again without allocating.
#[derive(Default)]
pub struct Symmetric {
    /// Of each item: its levels, and where its steps begin. They are stored total by total.
    items: Vec<(usize, usize)>,
    steps: Vec<f64>,
    ratios: Vec<f64>,
    next: Vec<f64>,
}

impl Symmetric {
    /// From each item's `ε`, for totals up to `most`.
    pub fn fill<'a>(&mut self, odds: impl Iterator<Item = &'a [f64]>, most: usize) {
        let Self { items, steps, ratios, next } = self;
        items.clear();
        steps.clear();
        *ratios = vec![0.0];
        for odds in odds {
            let (reach, start) = (ratios.len() - 1, steps.len());
            let n_totals = (reach + odds.len()).min(most + 1);
            items.push((odds.len(), start));
            steps.resize(start + n_totals * odds.len(), 0.0);
            next.clear();
            let mut before = 0.0;
            for (total, chances) in steps[start..].chunks_exact_mut(odds.len()).enumerate() {
                // Each term is measured against `γⱼ₋₁` at the largest total that it has.
                let (mut relative, mut sum) = (1.0, 0.0);
                for level in total.saturating_sub(reach)..odds.len().min(total + 1) {
                    chances[level] = odds[level] * relative;
                    sum += chances[level];
                    relative *= ratios[total - level];
                }
                let inverse = 1.0 / sum;
                chances.iter_mut().for_each(|chance| *chance *= inverse);
                next.push(ratios.get(total).unwrap_or(&1.0) * before * inverse);
                before = sum;
            }
            std::mem::swap(ratios, next);
        }
    }

    /// `ln γ` of each total.
    pub fn logs(&self) -> Vec<f64> {
        let mut log = 0.0;
        let later = self.ratios[1..].iter().map(|ratio| {
            log -= ratio.ln();
            log
        });
        [0.0].into_iter().chain(later).collect()
    }

    /// Each row of `counts` has a number of persons for each total. Returns their expected numbers at each
    /// level above 0 of each item, in a column for each.
    ///
    /// `with_pairs` adds a row for each such level, last item first: the persons of the first row who gave
    /// that answer. Their expected answers are known for the items before it, and 0 elsewhere.
    pub fn expected(&self, counts: &Matrix, with_pairs: bool) -> Matrix {
        let n_answers = self.items.iter().map(|item| item.0 - 1).sum::<usize>();
        let (height, n_totals) = (counts.rows() + if with_pairs { n_answers } else { 0 }, counts.cols());
        let mut flows =
            Matrix::stack_rows(&[counts.clone(), Matrix::zeros(height - counts.rows(), n_totals)]);
        let (mut result, mut moving) = (Matrix::zeros(height, n_answers), vec![0.0; height]);
        let (mut end, mut active) = (n_answers, counts.rows());
        for &(levels, start) in self.items.iter().rev() {
            let first = end + 1 - levels;
            let steps = self.steps[start..].chunks_exact(levels).take(n_totals.min(end + 1));
            simd::dispatch(
                #[inline(always)]
                || {
                    for (total, chances) in steps.enumerate() {
                        if flows[(0, total)] == 0.0 {
                            continue;
                        }
                        for (moving, flow) in moving[..active].iter_mut().zip(flows.col_mut(total)) {
                            (*moving, *flow) = (*flow, *flow * chances[0]);
                        }
                        for level in 1..levels.min(total + 1) {
                            add_scaled(
                                &mut flows.col_mut(total - level)[..active],
                                chances[level],
                                &moving[..active],
                            );
                            add_scaled(
                                &mut result.col_mut(first + level - 1)[..active],
                                chances[level],
                                &moving[..active],
                            );
                            if with_pairs {
                                flows[(active + levels - 1 - level, total - level)] =
                                    chances[level] * moving[0];
                            }
                        }
                    }
                },
            );
            (end, active) = (first, if with_pairs { active + levels - 1 } else { active });
        }
        result
    }
}
