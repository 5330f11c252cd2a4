//! Categorical answers prepared for fast E-steps: equal rows collapsed, and items packed into bytes.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::numeric::Columns;
use crate::numeric::simd::{self, Cell};

/// The code of a missing answer.
pub const MISSING: u8 = 255;

/// The distinct rows of a table of codes, in order of appearance.
pub struct Patterns {
    /// The pattern of each row.
    pub of_row: Vec<u32>,
    /// The first row with each pattern.
    pub first_row: Vec<usize>,
}

impl Patterns {
    pub fn new(codes: Columns<'_, u8>, levels: &[usize]) -> Self {
        // A row is a number with a digit for each item, renumbered whenever it would overflow.
        let (mut numbers, mut span) = (vec![0; codes.rows()], 1u64);
        for (item, &count) in levels.iter().enumerate() {
            let radix = count as u64 + 1;
            if span.checked_mul(radix).is_none() {
                span = renumber(&mut numbers).len() as u64;
            }
            span *= radix;
            simd::dispatch(
                #[inline(always)]
                || {
                    for (number, code) in numbers.iter_mut().zip(codes.col(item)) {
                        *number = number.wrapping_mul(radix).wrapping_add(code.wrapping_add(1).into());
                    }
                },
            );
        }
        let first_row = renumber(&mut numbers);
        Self { of_row: numbers.iter().map(|&number| number as u32).collect(), first_row }
    }

    /// The total weight of each pattern's rows.
    pub fn totals(&self, weights: &[f64]) -> Vec<f64> {
        let mut totals = vec![0.0; self.first_row.len()];
        self.of_row.iter().zip(weights).for_each(|(&pattern, weight)| totals[pattern as usize] += weight);
        totals
    }
}

/// Numbers the distinct values from 0, and returns where each first appears.
fn renumber(numbers: &mut [u64]) -> Vec<usize> {
    let (mut seen, mut firsts) = (FxHashMap::default(), Vec::new());
    seen.reserve(numbers.len().min(1 << 16));
    for (row, number) in numbers.iter_mut().enumerate() {
        *number = u64::from(*seen.entry(*number).or_insert_with(|| {
            firsts.push(row);
            firsts.len() as u32 - 1
        }));
    }
    firsts
}

/// Each unit's answers as a few keys. A key is a number with one digit for each item of its pack,
/// so one lookup in a table of all the pack's answers stands for several items.
pub struct Packed {
    /// Where each item's levels lie among those of all items.
    pub levels: Vec<Range<usize>>,
    /// The number of each item's digits: its levels, and a last one if it has missing answers.
    pub radices: Vec<usize>,
    pub table_size: usize,
    /// Where each pack's entries begin in a table.
    offsets: Vec<usize>,
    packs: Vec<Range<usize>>,
    /// For each item, its pack and its digit in each of the pack's keys.
    digits: Vec<(usize, Vec<u8>)>,
    /// For each pack, the key of each unit.
    keys: Vec<Vec<u8>>,
}

impl Packed {
    pub fn new(codes: Columns<'_, u8>, counts: &[usize], rows: &[usize]) -> Self {
        let radix = |item: usize| counts[item] + usize::from(codes.col(item).contains(&MISSING));
        let radices: Vec<usize> = (0..counts.len()).map(radix).collect();
        // A table is rebuilt at every step, so it should be much shorter than the data.
        let most = (rows.len() / 6).clamp(4, 256);
        let (mut packs, mut sizes) = (Vec::<Range<usize>>::new(), Vec::new());
        let (mut levels, mut places) = (Vec::<Range<usize>>::new(), Vec::new());
        for (item, &radix) in radices.iter().enumerate() {
            if sizes.last().is_none_or(|size| size * radix > most) {
                packs.push(item..item);
                sizes.push(1);
            }
            let pack = packs.len() - 1;
            places.push((pack, sizes[pack]));
            (packs[pack].end, sizes[pack]) = (item + 1, sizes[pack] * radix);
            let start = levels.last().map_or(0, |last| last.end);
            levels.push(start..start + counts[item]);
        }
        let mut keys = vec![vec![0; rows.len()]; packs.len()];
        for (item, &(pack, place)) in places.iter().enumerate() {
            let (column, missing) = (codes.col(item), counts[item] as u8);
            for (key, &row) in keys[pack].iter_mut().zip(rows) {
                *key += column[row].min(missing) * place as u8;
            }
        }
        let digits = (places.iter().zip(&radices))
            .map(|(&(pack, place), radix)| {
                (pack, (0..sizes[pack]).map(|key| (key / place % radix) as u8).collect())
            })
            .collect();
        let offsets = sizes.iter().scan(0, |end, size| Some(std::mem::replace(end, *end + size))).collect();
        Self { levels, radices, offsets, table_size: sizes.iter().sum(), packs, digits, keys }
    }

    /// For each pack, where its entries begin in a table, and the keys of `units`.
    #[inline(always)]
    pub fn keys(&self, units: Range<usize>) -> impl Iterator<Item = (usize, &[u8])> {
        self.offsets.iter().zip(&self.keys).map(move |(&offset, keys)| (offset, &keys[units.clone()]))
    }

    /// The answers of `units` to an item; a missing one is the item's number of levels.
    pub fn answers(&self, item: usize, units: Range<usize>) -> Vec<u8> {
        let (pack, digits) = &self.digits[item];
        self.keys[*pack][units].iter().map(|&key| digits[key as usize]).collect()
    }

    /// For each key, the sum over its answers of `terms`, which has an entry for each level.
    #[inline(always)]
    pub fn tabulate(&self, terms: &[Cell], table: &mut [Cell]) {
        for (pack, &offset) in self.packs.iter().zip(&self.offsets) {
            let (table, mut size) = (&mut table[offset..], 1);
            for item in pack.clone() {
                let terms = &terms[self.levels[item].clone()];
                for digit in (0..self.radices[item]).rev() {
                    let term = terms.get(digit).unwrap_or(&Cell::ZERO);
                    for key in 0..size {
                        let mut sum = table[key];
                        sum.add(term);
                        table[digit * size + key] = sum;
                    }
                }
                size *= self.radices[item];
            }
        }
    }

    /// The reverse: for each level, the sum of `table` over the keys that hold it. Spends `table`.
    #[inline(always)]
    pub fn margins(&self, table: &mut [Cell], margins: &mut [Cell]) {
        for (pack, &offset) in self.packs.iter().zip(&self.offsets) {
            let table = &mut table[offset..];
            let mut size: usize = self.radices[pack.clone()].iter().product();
            for item in pack.clone().rev() {
                size /= self.radices[item];
                for digit in 0..self.radices[item] {
                    let mut sum = Cell::ZERO;
                    for key in 0..size {
                        let entry = table[digit * size + key];
                        sum.add(&entry);
                        if digit > 0 {
                            table[key].add(&entry);
                        }
                    }
                    if let Some(margin) = margins[self.levels[item].clone()].get_mut(digit) {
                        *margin = sum;
                    }
                }
            }
        }
    }
}
