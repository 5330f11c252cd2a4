//! A value with its exact derivatives in a few arguments, carried through arithmetic by the chain rule.

use std::ops::{Add, Mul, Sub};

/// `N` arguments. `H` is `N` to carry second derivatives too, and 0 not to.
#[derive(Debug, Clone, Copy)]
pub struct Jet<const N: usize, const H: usize> {
    pub value: f64,
    pub slopes: [f64; N],
    pub bends: [[f64; N]; H],
}

impl<const N: usize, const H: usize> Jet<N, H> {
    #[inline(always)]
    pub fn constant(value: f64) -> Self {
        Self { value, slopes: [0.0; N], bends: [[0.0; N]; H] }
    }

    /// The argument at `position`.
    #[inline(always)]
    pub fn argument(position: usize, value: f64) -> Self {
        let mut argument = Self::constant(value);
        argument.slopes[position] = 1.0;
        argument
    }

    /// `f(self)`, given `f` and its first two derivatives there.
    #[inline(always)]
    pub fn through(mut self, [value, slope, bend]: [f64; 3]) -> Self {
        for i in 0..H {
            for j in 0..N {
                self.bends[i][j] = slope * self.bends[i][j] + bend * self.slopes[i] * self.slopes[j];
            }
        }
        for i in 0..N {
            self.slopes[i] *= slope;
        }
        self.value = value;
        self
    }

    /// Adds `weight` times the derivatives of a function of two sums of arguments.
    #[inline(always)]
    pub fn add_derivatives(&mut self, weight: f64, inner: &Jet<2, 2>, sums: [&[usize]; 2]) {
        for (a, rows) in sums.iter().enumerate() {
            for &i in *rows {
                self.slopes[i] += weight * inner.slopes[a];
                for (b, cols) in sums.iter().enumerate().filter(|_| H > 0) {
                    cols.iter().for_each(|&j| self.bends[i][j] += weight * inner.bends[a][b]);
                }
            }
        }
    }

    #[inline(always)]
    pub fn exp(self) -> Self {
        self.through([self.value.exp(); 3])
    }

    #[inline(always)]
    pub fn ln(self) -> Self {
        self.through([self.value.ln(), self.value.recip(), -self.value.powi(-2)])
    }

    pub fn powf(self, power: f64) -> Self {
        let (x, value) = (self.value, self.value.powf(power));
        self.through([value, power * value / x, power * (power - 1.0) * value / (x * x)])
    }

    pub fn tanh(self) -> Self {
        let (value, slope) = (self.value.tanh(), self.value.cosh().powi(-2));
        self.through([value, slope, -2.0 * value * slope])
    }

    /// `ln(1 + eˣ)`.
    #[inline(always)]
    pub fn softplus(self) -> Self {
        let small = (-self.value.abs()).exp();
        let share = if self.value > 0.0 { 1.0 } else { small } / (1.0 + small);
        self.through([self.value.max(0.0) + small.ln_1p(), share, small / (1.0 + small).powi(2)])
    }
}

impl<const N: usize, const H: usize> Add for Jet<N, H> {
    type Output = Self;

    #[inline(always)]
    fn add(mut self, other: Self) -> Self {
        self.value += other.value;
        for i in 0..N {
            self.slopes[i] += other.slopes[i];
        }
        for i in 0..H {
            for j in 0..N {
                self.bends[i][j] += other.bends[i][j];
            }
        }
        self
    }
}

impl<const N: usize, const H: usize> Sub for Jet<N, H> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + other * -1.0
    }
}

impl<const N: usize, const H: usize> Mul for Jet<N, H> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let mut product = self * other.value + other * self.value;
        product.value = self.value * other.value;
        for i in 0..H {
            for j in 0..N {
                product.bends[i][j] += self.slopes[i] * other.slopes[j] + other.slopes[i] * self.slopes[j];
            }
        }
        product
    }
}

impl<const N: usize, const H: usize> Add<f64> for Jet<N, H> {
    type Output = Self;

    #[inline(always)]
    fn add(self, shift: f64) -> Self {
        Self { value: self.value + shift, ..self }
    }
}

impl<const N: usize, const H: usize> Mul<f64> for Jet<N, H> {
    type Output = Self;

    #[inline(always)]
    fn mul(mut self, factor: f64) -> Self {
        self.value *= factor;
        for i in 0..N {
            self.slopes[i] *= factor;
        }
        for i in 0..H {
            for j in 0..N {
                self.bends[i][j] *= factor;
            }
        }
        self
    }
}
