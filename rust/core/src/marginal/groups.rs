//! Known groups of units.

use std::ops::Range;

use crate::numeric::simd::Lane;

#[derive(Debug, Clone, Copy)]
pub struct Groups<'a> {
    /// Each unit's group, from 0 and in ascending order.
    pub of_unit: &'a [u32],
    /// New rows need not come from all of them.
    pub count: usize,
}

impl Groups<'_> {
    /// From the first to the last group of some `units`.
    #[inline(always)]
    pub(super) fn span(&self, units: Range<usize>) -> Range<usize> {
        self.of_unit[units.start] as usize..self.of_unit[units.end - 1] as usize + 1
    }

    /// 1 for those of a block of `units` that are in `group`.
    #[inline(always)]
    pub(super) fn members(&self, group: usize, units: Range<usize>) -> Lane {
        let mut lane = Lane::ZERO;
        for (flag, &own) in lane.iter_mut().zip(&self.of_unit[units]) {
            *flag = f64::from(own as usize == group);
        }
        lane
    }

    /// Each group among `units`, with its units.
    pub(super) fn runs(&self, units: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        self.of_unit[units.clone()].chunk_by(|a, b| a == b).scan(units.start, |end, run| {
            *end += run.len();
            Some((run[0] as usize, *end - run.len()..*end))
        })
    }
}
