//! Vector arithmetic on blocks of units, compiled for AVX-512, AVX2 and the baseline.
//!
//! The loops have a fixed length and no branches, so the compiler turns them into whatever
//! instructions [`dispatch`] enables. They use no fused multiply-add and sum in a fixed order,
//! so every instruction set gives the same bits.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};
use std::ops::{Deref, DerefMut};

/// Units per block.
pub const BLOCK: usize = 64;
/// Values in the widest register.
pub const WIDTH: usize = 8;

/// Runs `kernel` with the best instruction set of this processor. The closure, and everything
/// in it that should be vectorized, must be marked `#[inline(always)]`.
#[inline(always)]
pub fn dispatch<T>(kernel: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(kernel)
}

/// `N` values, aligned to a cache line.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub struct Vector<const N: usize>(pub [f64; N]);

/// One value for each unit of a block.
pub type Lane = Vector<BLOCK>;
/// One register.
pub type Cell = Vector<WIDTH>;

impl<const N: usize> Vector<N> {
    pub const ZERO: Self = Self([0.0; N]);

    #[inline(always)]
    pub fn from_fn(entry: impl Fn(usize) -> f64) -> Self {
        let mut result = Self::ZERO;
        result.update(
            #[inline(always)]
            |i, _| entry(i),
        );
        result
    }

    /// `values`, then zeros.
    #[inline(always)]
    pub fn padded(values: &[f64]) -> Self {
        values.try_into().map_or_else(|_| Self::from_fn(|i| values.get(i).copied().unwrap_or(0.0)), Self)
    }

    /// Replaces each value by `entry(position, value)`.
    #[inline(always)]
    pub fn update(&mut self, entry: impl Fn(usize, f64) -> f64) {
        for i in 0..N {
            self.0[i] = entry(i, self.0[i]);
        }
    }

    #[inline(always)]
    pub fn add(&mut self, other: &Self) {
        let other = *other;
        self.update(|i, value| value + other[i]);
    }
}

/// Running sums over blocks, whose entries are added up once at the end.
impl Cell {
    #[inline(always)]
    pub fn add_products(&mut self, left: &Lane, right: &Lane) {
        let mut sums = *self;
        for (left, right) in left.as_chunks::<WIDTH>().0.iter().zip(right.as_chunks::<WIDTH>().0) {
            sums.update(|i, sum| sum + left[i] * right[i]);
        }
        *self = sums;
    }

    #[inline(always)]
    pub fn add_lane(&mut self, lane: &Lane) {
        self.add_products(lane, &Vector([1.0; BLOCK]));
    }
}

impl Lane {
    #[inline(always)]
    pub fn dot(&self, other: &Self) -> f64 {
        let mut sums = Cell::ZERO;
        for (left, right) in self.as_chunks::<WIDTH>().0.iter().zip(other.as_chunks::<WIDTH>().0) {
            sums.update(|i, sum| sum + left[i] * right[i]);
        }
        // Seeing the last additions, the compiler would keep the sums above in narrow registers.
        let sums = std::hint::black_box(sums);
        ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))
    }

    #[inline(always)]
    pub fn sum(&self) -> f64 {
        self.dot(&Self([1.0; BLOCK]))
    }
}

impl<const N: usize> Deref for Vector<N> {
    type Target = [f64; N];

    #[inline(always)]
    fn deref(&self) -> &[f64; N] {
        &self.0
    }
}

impl<const N: usize> DerefMut for Vector<N> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64; N] {
        &mut self.0
    }
}

/// `ln 2` in two parts, the first short enough that its multiples are exact.
const LN_2_HIGH: f64 = 0.693_147_180_369_123_8;
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
/// `1.5 · 2⁵²`: adding it rounds to an integer, which the low bits then hold.
const ROUNDER: f64 = 6_755_399_441_055_744.0;

/// `eˣ` for `x ≤ 709`. It is 0 below −600, which keeps slow subnormal numbers out of later products.
///
/// `eˣ = 2ⁿ eʳ` with `|r| ≤ ln 2 / 2`, and `eʳ` by its series to `r¹²`.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let shifted = x * LOG2_E + ROUNDER;
    let n = shifted - ROUNDER;
    let r = (x - n * LN_2_HIGH) - n * LN_2_LOW;
    let r2 = r * r;
    let r4 = r2 * r2;
    let low = (1.0 / 2.0 + r * (1.0 / 6.0)) + r2 * (1.0 / 24.0 + r * (1.0 / 120.0));
    let middle = (1.0 / 720.0 + r * (1.0 / 5040.0)) + r2 * (1.0 / 40_320.0 + r * (1.0 / 362_880.0));
    let high = (1.0 / 3_628_800.0 + r * (1.0 / 39_916_800.0)) + r2 * (1.0 / 479_001_600.0);
    let series = 1.0 + (r + r2 * (low + r4 * (middle + r4 * high)));
    let power = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    if x < -600.0 { 0.0 } else { series * power }
}

/// `ln x` for a positive, finite and normal `x`.
///
/// `x = 2ⁿ m` with `m` within a factor `√2` of 1, and `ln m = 2 artanh((m − 1)/(m + 1))` by its series.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    let biased = x.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let m = f64::from_bits(x.to_bits().wrapping_sub(biased.wrapping_sub(1023) << 52));
    let n = f64::from_bits(ROUNDER.to_bits() | biased) - (ROUNDER + 1023.0);
    let s = (m - 1.0) / (m + 1.0);
    let s2 = s * s;
    let s4 = s2 * s2;
    let s8 = s4 * s4;
    let low = (2.0 / 3.0 + s2 * (2.0 / 5.0)) + s4 * (2.0 / 7.0 + s2 * (2.0 / 9.0));
    let high = (2.0 / 11.0 + s2 * (2.0 / 13.0)) + s4 * (2.0 / 15.0 + s2 * (2.0 / 17.0));
    n * LN_2_HIGH + (2.0 * s + (s * s2 * (low + s8 * (high + s8 * (2.0 / 19.0))) + n * LN_2_LOW))
}

/// `ln(1 + x)` for `x > −1`. The second term restores what the rounding of `1 + x` lost.
#[inline(always)]
pub fn ln_1p(x: f64) -> f64 {
    let sum = 1.0 + x;
    ln(sum) + (x - (sum - 1.0)) / sum
}

/// Turns each unit's log weights, one per lane, into shares that sum to 1. Returns the logs of the totals.
#[inline(always)]
pub fn softmax(lanes: &mut [Lane]) -> Lane {
    let mut largest = lanes[0];
    for lane in &lanes[1..] {
        largest.update(|i, value| if lane[i] > value { lane[i] } else { value });
    }
    let mut total = Lane::ZERO;
    for lane in lanes.iter_mut() {
        for i in 0..BLOCK {
            lane[i] = exp(lane[i] - largest[i]);
            total[i] += lane[i];
        }
    }
    for i in 0..BLOCK {
        // `ln` would hide a NaN.
        largest[i] += ln(total[i]) + 0.0 * total[i];
        total[i] = 1.0 / total[i];
    }
    for lane in lanes {
        lane.update(|i, value| value * total[i]);
    }
    largest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_and_ln_match_the_standard_library() {
        for step in -60_000..70_000 {
            let x = step as f64 * 0.009_999;
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-15, "exp({x})");
            assert!((ln(x.exp()) - x.exp().ln()).abs() <= 5e-16 * x.abs(), "ln(exp({x}))");
        }
        assert_eq!([exp(-1e300), exp(f64::NEG_INFINITY), exp(0.0), ln(1.0)], [0.0, 0.0, 1.0, 0.0]);
    }

    #[test]
    fn softmax_does_not_underflow_or_depend_on_the_instruction_set() {
        let mut plain = [Lane::from_fn(|i| -1e5 - i as f64), Lane::from_fn(|_| -1e5)];
        let mut vector = plain;
        let totals = dispatch(
            #[inline(always)]
            || softmax(&mut vector),
        );
        assert_eq!((softmax(&mut plain).0, plain[0].0), (totals.0, vector[0].0));
        assert_eq!((vector[0][0], totals[0]), (0.5, -1e5 + 2f64.ln()));
    }
}
