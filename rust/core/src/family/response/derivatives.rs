//! Where a block's log densities and derivatives are kept, and the loops that fill them.

use super::jet::Jet;
use crate::numeric::simd::{self, BLOCK, Lane, WIDTH};

/// The highest derivatives wanted. The first cost as much as the second.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    Value = 0,
    Second = 2,
    Third = 3,
}

/// The powers of the three arguments in each lane. The first ten are those of a [`Jet`].
#[rustfmt::skip]
pub(super) const POWERS: [[usize; 3]; 20] = [
    [0, 0, 0], [1, 0, 0], [0, 1, 0], [2, 0, 0], [1, 1, 0], [0, 2, 0], [3, 0, 0], [2, 1, 0], [1, 2, 0], [0, 3, 0],
    [0, 0, 1], [1, 0, 1], [0, 1, 1], [2, 0, 1], [1, 1, 1], [0, 2, 1], [0, 0, 2], [1, 0, 2], [0, 1, 2], [0, 0, 3],
];

#[inline(always)]
pub(in crate::family) const fn slot(first: usize, second: usize, third: usize) -> usize {
    [0, 10, 16, 19][third] + (first + second) * (first + second + 1) / 2 + second
}

/// The result of `Response::evaluate`.
#[derive(Debug, Clone)]
pub struct Derivatives {
    pub(in crate::family) lanes: [Lane; 20],
    pub(in crate::family) n_rows: usize,
    pub(in crate::family) order: Order,
    /// Whether the density has a second and a third argument.
    pub(in crate::family) active: [bool; 2],
}

impl Default for Derivatives {
    fn default() -> Self {
        Self { lanes: [Lane::ZERO; 20], n_rows: 0, order: Order::Value, active: [false; 2] }
    }
}

impl Derivatives {
    /// The derivative of `ℓ` with these powers of the three arguments: `of(2, 0, 0)` is `∂²ℓ/∂η²`.
    /// It is 0 for an argument that the density lacks.
    #[inline(always)]
    pub fn of(&self, first: usize, second: usize, third: usize) -> &Lane {
        assert!(first + second + third <= self.order as usize, "this order was not asked for");
        let is_absent = (second > 0 && !self.active[0]) || (third > 0 && !self.active[1]);
        if is_absent { &Lane::ZERO } else { &self.lanes[slot(first, second, third)] }
    }

    /// The same by a list of arguments: `along(&[0, 0, 2])` is `of(2, 0, 1)`.
    #[inline(always)]
    pub fn along(&self, arguments: &[usize]) -> &Lane {
        let mut powers = [0; 3];
        arguments.iter().for_each(|&argument| powers[argument] += 1);
        self.of(powers[0], powers[1], powers[2])
    }

    pub(in crate::family) fn begin(&mut self, n_rows: usize, order: Order) {
        assert!(n_rows <= BLOCK);
        (self.n_rows, self.order) = (n_rows, order);
    }

    #[inline(always)]
    pub(in crate::family) fn jet(&self, row: usize) -> Jet {
        Jet::from_fn(|k| self.lanes[k][row])
    }

    pub(in crate::family) fn set_jet(&mut self, row: usize, jet: Jet) {
        (0..10).for_each(|k| self.lanes[k][row] = jet.0[k]);
    }

    /// Replaces the first `N` lanes by `entries(row, what the row holds)`, in a vectorized loop that
    /// is compiled for each order. `SECOND` says whether the second argument is wanted.
    #[inline(always)]
    pub(in crate::family) fn fill<const N: usize, const SECOND: bool>(
        &mut self,
        entries: impl Fn(usize, Jet) -> [f64; N],
    ) {
        // Without `move`, the loop reads `entries` through a pointer in each round, and stays scalar.
        simd::dispatch(
            #[inline(always)]
            move || match self.order {
                Order::Value => self.fill_to::<N, SECOND, 0>(&entries),
                Order::Second => self.fill_to::<N, SECOND, 2>(&entries),
                Order::Third => self.fill_to::<N, SECOND, 3>(&entries),
            },
        );
    }

    #[inline(always)]
    fn fill_to<const N: usize, const SECOND: bool, const ORDER: usize>(
        &mut self,
        entries: &impl Fn(usize, Jet) -> [f64; N],
    ) {
        for row in 0..self.n_rows.next_multiple_of(WIDTH).min(BLOCK) {
            let found = entries(row, self.jet(row));
            // Spelled out, so that each test is settled before the loop is vectorized.
            macro_rules! store {
                ($($k:literal)*) => {$(
                    if const { $k < N && is_wanted(POWERS[$k], SECOND, ORDER) } {
                        self.lanes[$k][row] = found[$k % N];
                    }
                )*};
            }
            store!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19);
        }
    }
}

const fn is_wanted([first, second, third]: [usize; 3], has_second: bool, order: usize) -> bool {
    first + second + third <= order && (has_second || second == 0)
}
