//! The distribution of one item at given parameters, over blocks of units.

use std::ops::Range;

use crate::numeric::Matrix;
use crate::numeric::random::Stream;
use crate::numeric::simd::Lane;

/// Sums over units for an M-step, in an item's own parameters.
#[derive(Debug, Clone)]
pub struct Sums {
    pub gradient: Vec<f64>,
    /// The lower triangle of a positive stand-in for `−∂²`. Probabilities have only a diagonal: the
    /// weight that divides their step, or 0 for the item's total.
    pub information: Matrix,
}

impl Sums {
    pub fn zeros(size: usize) -> Self {
        Self { gradient: vec![0.0; size], information: Matrix::zeros(size, size) }
    }
}

/// Each method takes at most one block of units, and a missing answer has the density 1.
/// Probabilities are treated as unrelated, so their scores may all be off by one constant.
pub trait Density: Send + Sync {
    /// Adds `ln f`, without the terms that have no parameters.
    fn add_log(&self, units: Range<usize>, total: &mut Lane);

    fn accumulate(&self, units: Range<usize>, weights: &Lane, total: &mut Sums);

    /// `∂ ln f`, one lane per parameter.
    fn scores(&self, units: Range<usize>) -> Vec<Lane>;

    /// The lower triangle of `Σᵢ wᵢ ∂²f / f`, without terms that cancel near a bound.
    fn curvature(&self, units: Range<usize>, weights: &Lane) -> Matrix;

    /// The observed and the expected value of a number, or of the indicator of each level. Both are 0
    /// where the answer is missing.
    fn moments(&self, units: Range<usize>) -> Vec<[Lane; 2]>;

    /// Draws the answers that are not missing, for the `chosen` ones of `units`, into whole tables.
    fn draw(
        &self,
        units: Range<usize>,
        chosen: &[usize],
        stream: &mut Stream,
        codes: &mut [u8],
        values: &mut [f64],
    );
}

/// The lanes of an item's predictors.
#[inline(always)]
pub(super) fn predictor_lanes(columns: &[&[f64]], units: Range<usize>) -> Vec<Lane> {
    columns.iter().map(|column| Lane::padded(&column[units.clone()])).collect()
}

/// `start + xᵀβ`.
#[inline(always)]
pub(super) fn linear(start: f64, terms: &[Lane], slopes: &[f64]) -> Lane {
    let mut sum = Lane::from_fn(|_| start);
    for (term, slope) in terms.iter().zip(slopes) {
        sum.update(|i, sum| sum + slope * term[i]);
    }
    sum
}

#[inline(always)]
pub(super) fn times(first: &Lane, second: &Lane) -> Lane {
    Lane::from_fn(|i| first[i] * second[i])
}

/// Adds `Σᵢ factorᵢ xᵢxᵢᵀ` to the block at `corner`; on the diagonal, only its lower triangle.
#[inline(always)]
pub(super) fn add_products(total: &mut Matrix, corner: (usize, usize), factor: &Lane, terms: &[Lane]) {
    for (b, right) in terms.iter().enumerate() {
        let weighted = times(factor, right);
        for (a, left) in terms.iter().enumerate().skip(if corner.0 == corner.1 { b } else { 0 }) {
            total[(corner.0 + a, corner.1 + b)] += weighted.dot(left);
        }
    }
}
