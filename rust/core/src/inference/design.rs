//! How the units were sampled: weights, clusters and strata.
//!
//! The variance of a weighted total of scores, with clusters drawn independently within strata
//! (Binder, 1983), is
//!
//! ```text
//! B = Σₕ nₕ/(nₕ − 1) Σ꜀ (tₕ꜀ − t̄ₕ)(tₕ꜀ − t̄ₕ)ᵀ      tₕ꜀ = Σ wᵢsᵢ over the units of cluster c
//! ```
//!
//! and the covariance of the estimates is the sandwich `H⁻¹ B H⁻ᵀ`.

use std::ops::Range;

use super::{Scores, cross_product};
use crate::numeric::Matrix;
use crate::parallel;

/// Each slice has one entry per unit. Clusters, strata and groups are numbered from 0 without gaps.
#[derive(Debug, Clone, Copy, Default)]
pub struct Design<'a> {
    /// Inverse probabilities of selection.
    pub sampling: Option<&'a [f64]>,
    /// How many identical units each one stands for.
    pub frequency: Option<&'a [f64]>,
    pub cluster: Option<&'a [u32]>,
    /// No cluster lies in two strata, and each stratum has at least two clusters.
    pub strata: Option<&'a [u32]>,
    /// Groups of fixed size, if no cluster lies in two of them. Without strata they set `nₕ`,
    /// and resampling stays within them.
    pub groups: Option<&'a [u32]>,
}

/// The units that were drawn independently: clusters if there are any, otherwise the units.
pub(super) struct Primaries {
    /// The stratum of each.
    pub stratum: Vec<usize>,
    /// How many each one stands for.
    pub count: Vec<f64>,
    /// The total count in each stratum.
    pub stratum_size: Vec<f64>,
}

impl<'a> Design<'a> {
    /// Whether units are drawn in clusters or within strata.
    pub fn is_complex(&self) -> bool {
        self.cluster.is_some() || self.strata.is_some()
    }

    /// Whether totals over different groups are independent.
    pub fn separates_groups(&self) -> bool {
        self.strata.is_none() && (self.cluster.is_none() || self.groups.is_some())
    }

    /// The design of a run of units.
    pub fn within(&self, units: Range<usize>) -> Self {
        let numbers = |values: Option<&'a [f64]>| values.map(|values| &values[units.clone()]);
        let labels = |values: Option<&'a [u32]>| values.map(|values| &values[units.clone()]);
        Self {
            sampling: numbers(self.sampling),
            frequency: numbers(self.frequency),
            cluster: labels(self.cluster),
            strata: labels(self.strata),
            groups: labels(self.groups),
        }
    }

    /// The weight of each unit's cross-product in `B`, when the design is not complex.
    pub fn squared_weights(&self) -> Option<Vec<f64>> {
        let mut counts = self.weights();
        if let (Some(counts), Some(sampling)) = (&mut counts, self.sampling) {
            counts.iter_mut().zip(sampling).for_each(|(count, weight)| *count *= weight);
        }
        counts
    }

    /// The weight of each unit in the fit function; `None` if all are 1.
    pub fn weights(&self) -> Option<Vec<f64>> {
        match (self.sampling, self.frequency) {
            (Some(sampling), Some(frequency)) => {
                Some(sampling.iter().zip(frequency).map(|(w, f)| w * f).collect())
            }
            (sampling, frequency) => sampling.or(frequency).map(<[f64]>::to_vec),
        }
    }

    pub(super) fn primary(&self, unit: usize) -> usize {
        self.cluster.map_or(unit, |cluster| cluster[unit] as usize)
    }

    pub(super) fn primaries(&self, n_units: usize) -> Primaries {
        let size = (0..n_units).map(|unit| self.primary(unit) + 1).max().unwrap_or(0);
        let mut stratum = vec![0; size];
        for (unit, &code) in self.strata.or(self.groups).unwrap_or_default().iter().enumerate() {
            stratum[self.primary(unit)] = code as usize;
        }
        let mut count = vec![0.0; size];
        let frequency = self.frequency.filter(|_| self.cluster.is_none());
        (0..n_units)
            .for_each(|unit| count[self.primary(unit)] = frequency.map_or(1.0, |counts| counts[unit]));
        let mut stratum_size = vec![0.0; stratum.iter().max().map_or(0, |last| last + 1)];
        stratum.iter().zip(&count).for_each(|(&stratum, count)| stratum_size[stratum] += count);
        Primaries { stratum, count, stratum_size }
    }

    /// Rows `rᵢ`, one per independently drawn unit, with `B = Σ rᵢrᵢᵀ`.
    ///
    /// With no clusters and no strata they are the weighted scores, with no finite-sample factor.
    pub fn contributions(&self, scores: &dyn Scores) -> Matrix {
        let Primaries { stratum, count, stratum_size } = self.primaries(scores.n_units());
        let mut totals = Matrix::zeros(count.len(), scores.scores(0..0).cols());
        let weights =
            if self.cluster.is_some() { self.weights() } else { self.sampling.map(<[f64]>::to_vec) };
        // Blocks are scored in parallel, a batch at a time, and added up in order.
        for batch in parallel::blocks(0..scores.n_units(), 4096) {
            let blocks: Vec<_> = parallel::blocks(batch, 256).collect();
            for (units, block) in
                blocks.iter().zip(parallel::map(blocks.len(), |b| scores.scores(blocks[b].clone())))
            {
                for j in 0..block.cols() {
                    let total = totals.col_mut(j);
                    for (unit, score) in units.clone().zip(block.col(j)) {
                        total[self.primary(unit)] +=
                            weights.as_ref().map_or(1.0, |weights| weights[unit]) * score;
                    }
                }
            }
        }
        let inflation = |size: f64| if self.is_complex() { size / (size - 1.0) } else { 1.0 };
        let roots: Vec<f64> = stratum
            .iter()
            .zip(&count)
            .map(|(&h, count)| (count * inflation(stratum_size[h])).sqrt())
            .collect();
        for j in 0..totals.cols() {
            let (column, mut means) = (totals.col_mut(j), vec![0.0; stratum_size.len()]);
            if self.strata.is_some() {
                for ((total, &h), count) in column.iter().zip(&stratum).zip(&count) {
                    means[h] += count * total / stratum_size[h];
                }
            }
            for ((total, &h), root) in column.iter_mut().zip(&stratum).zip(&roots) {
                *total = (*total - means[h]) * root;
            }
        }
        totals
    }

    /// `B`, the middle of the sandwich.
    pub fn meat(&self, scores: &impl Scores) -> Matrix {
        if self.is_complex() {
            return self.contributions(scores).gram();
        }
        cross_product(scores, self.squared_weights().as_deref())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, random_normal};

    #[test]
    fn strata_give_the_textbook_variance_of_a_total() {
        let scores = Matrix::from_vec(6, 1, vec![1.0, 2.0, 4.0, 3.0, 5.0, 10.0]);
        let (cluster, strata) = ([0, 0, 1, 2, 3, 4], [0, 0, 0, 1, 1, 1]);
        let design = Design { cluster: Some(&cluster), strata: Some(&strata), ..Design::default() };
        // Cluster totals are 3 and 4, then 3, 5 and 10.
        assert_close(design.meat(&scores).as_slice(), &[2.0 * 0.5 + 1.5 * 26.0], 1e-12);
    }

    #[test]
    fn frequencies_equal_repeated_rows() {
        let scores = random_normal(4, 3, 1);
        let repeated = scores.select(&[0, 0, 1, 2, 2, 2, 3], &[0, 1, 2]);
        let (frequency, short, long) = ([2.0, 1.0, 3.0, 1.0], [0, 0, 1, 1], [0, 0, 0, 1, 1, 1, 1]);
        let (weights, long_weights) = ([0.5, 1.0, 2.0, 3.0], [0.5, 0.5, 1.0, 2.0, 2.0, 2.0, 3.0]);
        let counted = Design { frequency: Some(&frequency), sampling: Some(&weights), ..Design::default() };
        let listed = Design { sampling: Some(&long_weights), ..Design::default() };
        for (counted, listed) in [
            (counted, listed),
            (Design { strata: Some(&short), ..counted }, Design { strata: Some(&long), ..listed }),
            (Design { cluster: Some(&short), ..counted }, Design { cluster: Some(&long), ..listed }),
        ] {
            assert_close(counted.meat(&scores).as_slice(), listed.meat(&repeated).as_slice(), 1e-12);
            assert_close(
                counted.contributions(&scores).gram().as_slice(),
                listed.meat(&repeated).as_slice(),
                1e-12,
            );
        }
    }
}
