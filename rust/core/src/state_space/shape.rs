//! The small matrices of the recursions. With gaps, every step has its own, and for the usual numbers of
//! factors and lags they live on the stack, where their loops unroll.

use std::ops::{Index, IndexMut};

use crate::error::{Feasible, Infeasible};
use crate::numeric::Matrix;

/// Evaluates `$body` with `$shape` bound to the [`Shape`] of a state of this size and number of factors.
///
/// Fixed sizes end at 3: at size 4, the SLP vectorizer of Rust 1.95 miscompiles `system::lyapunov`.
macro_rules! with_shape {
    ($sizes:expr, $shape:ident => $body:expr) => {
        with_shape!($sizes, $shape, $body, (1, 1), (2, 1), (3, 1), (2, 2), (3, 3))
    };
    ($sizes:expr, $shape:ident, $body:expr, $(($size:literal, $n_factors:literal)),*) => {
        match $sizes {
            $(($size, $n_factors) => {
                let $shape = super::shape::Fixed::<$size, $n_factors>;
                $body
            })*
            (size, n_factors) => {
                let $shape = super::shape::Free { size, n_factors };
                $body
            }
        }
    };
}
pub(super) use with_shape;

/// No side of a block is longer than the state. A block need not know its sides, so each call gives them.
pub trait Shape: Copy {
    type Block: IndexMut<(usize, usize), Output = f64>;
    type Vector: IndexMut<usize, Output = f64>;

    /// That of the state, and the number of factors.
    fn sizes(self) -> (usize, usize);

    fn zeros(self, rows: usize, cols: usize) -> Self::Block;

    fn vector(self) -> Self::Vector;

    #[inline(always)]
    fn block(self, rows: usize, cols: usize, entry: impl Fn(usize, usize) -> f64) -> Self::Block {
        let mut block = self.zeros(rows, cols);
        for j in 0..cols {
            for i in 0..rows {
                block[(i, j)] = entry(i, j);
            }
        }
        block
    }

    /// From the first of `entries`, column by column.
    #[inline(always)]
    fn load(self, size: usize, entries: &[f64]) -> Self::Block {
        let entries = &entries[..size * size];
        self.block(size, size, |i, j| entries[j * size + i])
    }

    #[inline(always)]
    fn push(self, size: usize, block: &Self::Block, entries: &mut Vec<f64>) {
        for j in 0..size {
            for i in 0..size {
                entries.push(block[(i, j)]);
            }
        }
    }

    #[inline(always)]
    fn matrix(self, size: usize, block: &Self::Block) -> Matrix {
        let mut entries = Vec::with_capacity(size * size);
        self.push(size, block, &mut entries);
        Matrix::from_vec(size, size, entries)
    }

    #[inline(always)]
    fn times(self, [rows, inner, cols]: [usize; 3], left: &Self::Block, right: &Self::Block) -> Self::Block {
        self.block(rows, cols, |i, j| sum(inner, |l| left[(i, l)] * right[(l, j)]))
    }

    /// `ABAᵀ + extra`, of the state's size and exactly symmetric.
    #[inline(always)]
    fn sandwich(
        self,
        outer: &Self::Block,
        middle: &Self::Block,
        extra: impl Fn(usize, usize) -> f64,
    ) -> Self::Block {
        let size = self.sizes().0;
        let half = self.times([size; 3], outer, middle);
        let whole = self.times([size; 3], outer, &self.block(size, size, |i, j| half[(j, i)]));
        self.block(size, size, |i, j| 0.5 * ((whole[(i, j)] + extra(i, j)) + (whole[(j, i)] + extra(j, i))))
    }

    /// Of a positive definite block of the factors' size, by sweeping out each pivot (Goodnight, 1979).
    /// The determinant is multiplied into `determinant`.
    #[inline(always)]
    fn inverse(self, mut block: Self::Block, determinant: &mut Product) -> Feasible<Self::Block> {
        let size = self.sizes().1;
        for l in 0..size {
            let pivot = block[(l, l)];
            if !(pivot > 0.0 && pivot.is_finite()) {
                return Err(Infeasible::NotPositiveDefinite);
            }
            determinant.multiply(pivot);
            let scale = 1.0 / pivot;
            for j in 0..size {
                for i in 0..size {
                    if i != l && j != l {
                        block[(i, j)] -= block[(i, l)] * block[(l, j)] * scale;
                    }
                }
            }
            for i in 0..size {
                block[(i, l)] *= scale;
                block[(l, i)] = block[(i, l)];
            }
            block[(l, l)] = -scale;
        }
        Ok(self.block(size, size, |i, j| -block[(i, j)]))
    }

    /// Whether a recursion of the state's size has reached its limit, to rounding error.
    #[inline(always)]
    fn is_steady(self, before: &Self::Block, after: &Self::Block) -> bool {
        let size = self.sizes().0;
        let (least, mut is_steady) = (2e-15 * sum(size, |j| after[(j, j)]), true);
        for j in 0..size {
            for i in 0..=j {
                is_steady &= (before[(i, j)] - after[(i, j)]).abs() <= least;
            }
        }
        is_steady
    }
}

/// Of one or more terms.
#[inline(always)]
pub fn sum(count: usize, term: impl Fn(usize) -> f64) -> f64 {
    let mut total = term(0);
    for index in 1..count {
        total += term(index);
    }
    total
}

/// A product that takes a log only before it would leave the range of floats.
pub struct Product {
    log: f64,
    rest: f64,
}

impl Product {
    pub const ONE: Self = Self { log: 0.0, rest: 1.0 };

    #[inline(always)]
    fn multiply(&mut self, factor: f64) {
        self.rest *= factor;
        if !(1e-100..1e100).contains(&self.rest) {
            *self = Self { log: self.ln(), rest: 1.0 };
        }
    }

    #[inline(always)]
    pub fn ln(&self) -> f64 {
        self.log + self.rest.ln()
    }
}

#[derive(Clone, Copy)]
pub struct Fixed<const SIZE: usize, const FACTORS: usize>;

pub struct Square<const SIZE: usize>([[f64; SIZE]; SIZE]);

impl<const SIZE: usize> Index<(usize, usize)> for Square<SIZE> {
    type Output = f64;

    #[inline(always)]
    fn index(&self, (row, col): (usize, usize)) -> &f64 {
        &self.0[col][row]
    }
}

impl<const SIZE: usize> IndexMut<(usize, usize)> for Square<SIZE> {
    #[inline(always)]
    fn index_mut(&mut self, (row, col): (usize, usize)) -> &mut f64 {
        &mut self.0[col][row]
    }
}

impl<const SIZE: usize, const FACTORS: usize> Shape for Fixed<SIZE, FACTORS> {
    type Block = Square<SIZE>;
    type Vector = [f64; SIZE];

    #[inline(always)]
    fn sizes(self) -> (usize, usize) {
        (SIZE, FACTORS)
    }

    #[inline(always)]
    fn zeros(self, _: usize, _: usize) -> Square<SIZE> {
        Square([[0.0; SIZE]; SIZE])
    }

    #[inline(always)]
    fn vector(self) -> [f64; SIZE] {
        [0.0; SIZE]
    }
}

#[derive(Clone, Copy)]
pub struct Free {
    pub size: usize,
    pub n_factors: usize,
}

impl Shape for Free {
    type Block = Matrix;
    type Vector = Vec<f64>;

    #[inline(always)]
    fn sizes(self) -> (usize, usize) {
        (self.size, self.n_factors)
    }

    fn zeros(self, rows: usize, cols: usize) -> Matrix {
        Matrix::zeros(rows, cols)
    }

    fn vector(self) -> Vec<f64> {
        vec![0.0; self.size]
    }

    /// For small matrices, a call to faer costs more than the arithmetic.
    fn times(self, [rows, inner, cols]: [usize; 3], left: &Matrix, right: &Matrix) -> Matrix {
        if rows * inner * cols > 200 {
            return left.dot(right);
        }
        self.block(rows, cols, |i, j| sum(inner, |l| left[(i, l)] * right[(l, j)]))
    }
}
