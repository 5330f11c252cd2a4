//! A function of two variables with its derivatives to the third order, under arithmetic.

use std::ops::{Add, Mul, Neg, Sub};

use crate::numeric::special::Series;

/// `f, x, y, xx, xy, yy, xxx, xxy, xyy, yyy`. Once inlined, entries that nobody reads cost nothing.
#[derive(Debug, Clone, Copy, Default)]
pub struct Jet(pub [f64; 10]);

impl Jet {
    /// A function of `x` alone.
    #[inline(always)]
    pub fn of_x([f, x, xx, xxx]: Series) -> Self {
        Self([f, x, 0.0, xx, 0.0, 0.0, xxx, 0.0, 0.0, 0.0])
    }

    /// A function of `y` alone.
    #[inline(always)]
    pub fn of_y([f, y, yy, yyy]: Series) -> Self {
        Self([f, 0.0, y, 0.0, 0.0, yy, 0.0, 0.0, 0.0, yyy])
    }

    /// `a(x) b(y)`.
    #[inline(always)]
    pub fn product([a, x, xx, xxx]: Series, [b, y, yy, yyy]: Series) -> Self {
        Self([a * b, x * b, a * y, xx * b, x * y, a * yy, xxx * b, xx * y, x * yy, a * yyy])
    }

    #[inline(always)]
    pub fn value(&self) -> f64 {
        self.0[0]
    }

    /// `g(f)`, from the series of `g` at the value (Faà di Bruno's formula).
    #[inline(always)]
    pub fn chain(self, [g, first, second, third]: Series) -> Self {
        let [_, x, y, xx, xy, yy, xxx, xxy, xyy, yyy] = self.0;
        Self([
            g,
            first * x,
            first * y,
            first * xx + second * x * x,
            first * xy + second * x * y,
            first * yy + second * y * y,
            first * xxx + second * 3.0 * x * xx + third * x * x * x,
            first * xxy + second * (2.0 * x * xy + y * xx) + third * x * x * y,
            first * xyy + second * (2.0 * y * xy + x * yy) + third * x * y * y,
            first * yyy + second * 3.0 * y * yy + third * y * y * y,
        ])
    }

    pub fn apply(self, function: fn(f64) -> Series) -> Self {
        self.chain(function(self.value()))
    }

    /// `f(x(t), y)` as a function of `t` and `y`, from the series of `x`.
    pub fn through(self, [inner, first, second, third]: Series) -> Self {
        let [f, x, y, xx, xy, yy, xxx, xxy, xyy, yyy] = self.0;
        Self([
            if inner.is_finite() { f } else { f64::NAN },
            x * first,
            y,
            xx * first * first + x * second,
            xy * first,
            yy,
            xxx * first * first * first + 3.0 * xx * first * second + x * third,
            xxy * first * first + xy * second,
            xyy * first,
            yyy,
        ])
    }

    #[inline(always)]
    pub fn from_fn(entry: impl Fn(usize) -> f64) -> Self {
        let e = entry;
        Self([e(0), e(1), e(2), e(3), e(4), e(5), e(6), e(7), e(8), e(9)])
    }
}

impl Add for Jet {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::from_fn(|k| self.0[k] + other.0[k])
    }
}

impl Sub for Jet {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self::from_fn(|k| self.0[k] - other.0[k])
    }
}

impl Mul<f64> for Jet {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f64) -> Self {
        Self::from_fn(|k| self.0[k] * factor)
    }
}

impl Neg for Jet {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self * -1.0
    }
}
