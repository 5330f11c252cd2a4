//! `A = LLᵀ` for a sparse `A`, and the entries of `A⁻¹` wherever `L` has one.
//!
//! The [`Pattern`] is found once, and then any number of matrices are factored. From the first
//! column that has filled in, the rest is one dense block. Before it, a run of columns with the same
//! rows (a supernode) is worked on densely and meets the other columns once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::{Cholesky, Matrix, add_scaled, dot};
use crate::error::{Error, Feasible, Infeasible, Result};

/// The most entries of a factor: a dense block of about 11,000 columns.
const MOST_ENTRIES: usize = 60_000_000;

/// Shorter columns gain nothing from a supernode.
const LEAST_SHARED: usize = 8;

/// Dense algebra is some 16 times as fast for each entry, and a column costs its length squared.
fn is_dense(length: usize, remaining: usize) -> bool {
    remaining > 48 && 4 * length > remaining
}

/// The lower triangle of `L`, column by column, each beginning with its diagonal.
#[derive(Debug, Clone)]
pub struct Pattern {
    starts: Vec<usize>,
    rows: Vec<u32>,
    /// The number of columns before the dense block.
    head: usize,
}

impl Pattern {
    /// `entries` are the positions where `A` is not 0, in either triangle and with any repeats.
    /// Columns are eliminated as they are numbered: see [`minimum_degree`].
    pub fn new(size: usize, entries: &[(u32, u32)]) -> Result<Self> {
        let mut entries = Vec::from_iter(entries.iter().map(|&(i, j)| (i.min(j), i.max(j))));
        entries.sort_unstable();
        let mut entries = entries.into_iter().peekable();
        let mut pattern = Self { starts: vec![0], rows: Vec::new(), head: size };
        // A column inherits the rows of its children in the elimination tree, which are linked lists.
        let (mut child, mut sibling, mut column) = (vec![None; size], vec![None; size], Vec::new());
        let mut seen = vec![usize::MAX; size];
        for j in 0..size {
            let own =
                std::iter::from_fn(|| entries.next_if(|entry| entry.0 as usize == j).map(|entry| entry.1));
            let children = std::iter::successors(child[j], |&k: &usize| sibling[k]);
            let inherited = children.flat_map(|k| pattern.rows[pattern.below(k)].iter().copied());
            let all = own.chain(inherited).chain([j as u32]);
            column.clear();
            column.extend(all.filter(|&i| std::mem::replace(&mut seen[i as usize], j) != j));
            column.sort_unstable();
            let is_dense = is_dense(column.len(), size - j);
            if pattern.rows.len() + if is_dense { (size - j).pow(2) / 2 } else { 0 } > MOST_ENTRIES {
                return Err(Error::Model(format!(
                    "the {size} effects are too entangled: their Cholesky factor would have more than \
                     {MOST_ENTRIES} entries."
                )));
            } else if is_dense {
                pattern.head = j;
                break;
            }
            if let Some(&parent) = column.get(1) {
                sibling[j] = child[parent as usize].replace(j);
            }
            pattern.push(column.iter().copied());
        }
        (pattern.head..size).for_each(|j| pattern.push(j as u32..size as u32));
        Ok(pattern)
    }

    fn push(&mut self, rows: impl Iterator<Item = u32>) {
        self.rows.extend(rows);
        self.starts.push(self.rows.len());
    }

    pub fn size(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn n_entries(&self) -> usize {
        self.rows.len()
    }

    /// Where the values hold the entry `(i, j)`, which must be one of the pattern's.
    #[inline]
    pub fn place(&self, i: usize, j: usize) -> usize {
        let (row, col) = (i.max(j), i.min(j));
        let rows = &self.rows[self.starts[col]..self.starts[col + 1]];
        self.starts[col]
            + if col < self.head { rows.partition_point(|&k| (k as usize) < row) } else { row - col }
    }

    /// Where the values hold each entry of the diagonal.
    pub fn diagonal(&self) -> &[usize] {
        &self.starts[..self.size()]
    }

    #[inline]
    fn below(&self, j: usize) -> Range<usize> {
        self.starts[j] + 1..self.starts[j + 1]
    }

    /// For the places `run`, the end of some column: each with the place of its row in the column
    /// that the first of those rows names. Elimination has put them all there.
    #[inline(always)]
    fn pair_off(&self, run: Range<usize>, mut visit: impl FnMut(usize, usize)) {
        let col = self.rows[run.start] as usize;
        let (mut place, end) = (self.starts[col], self.starts[col + 1]);
        if col >= self.head {
            return run.for_each(|from| visit(from, place + self.rows[from] as usize - col));
        }
        for from in run {
            if self.rows[place] != self.rows[from] {
                place += self.rows[place..end].partition_point(|&row| row < self.rows[from]);
            }
            visit(from, place);
            place += 1;
        }
    }

    fn tail(&self, values: &[f64]) -> Matrix {
        let mut tail = Matrix::zeros(self.size() - self.head, self.size() - self.head);
        for (k, j) in (self.head..self.size()).enumerate() {
            tail.col_mut(k)[k..].copy_from_slice(&values[self.starts[j]..self.starts[j + 1]]);
        }
        tail
    }

    fn set_tail(&self, values: &mut [f64], tail: &Matrix) {
        for (k, j) in (self.head..self.size()).enumerate() {
            values[self.starts[j]..self.starts[j + 1]].copy_from_slice(&tail.col(k)[k..]);
        }
    }

    /// Whether column `j` is column `j − 1` less its diagonal, and so continues its supernode.
    #[inline]
    fn continues(&self, j: usize) -> bool {
        (1..self.head).contains(&j) && {
            let (before, length) = (self.below(j - 1), self.starts[j + 1] - self.starts[j]);
            length >= LEAST_SHARED && before.len() == length && self.rows[before.start] as usize == j
        }
    }

    /// Factors the matrix with these `values`, one for each place.
    pub fn factor(&self, mut values: Vec<f64>) -> Feasible<Factor<'_>> {
        let (mut first_column, mut update) = (0, Vec::new());
        for j in 0..self.head {
            let (pivot, below) = (values[self.starts[j]], self.below(j));
            if !(pivot > 0.0 && pivot.is_finite()) {
                return Err(Infeasible::NotPositiveDefinite);
            }
            let inverse = pivot.recip();
            values[self.starts[j]] = inverse;
            let goes_on = self.continues(j + 1);
            if first_column == j && !goes_on {
                for first in below.clone() {
                    let ratio = values[first] * inverse;
                    self.pair_off(first..below.end, |from, to| values[to] -= ratio * values[from]);
                    values[first] = ratio;
                }
            } else {
                values[below.clone()].iter_mut().for_each(|value| *value *= inverse);
                // Within a supernode only its next column is brought up to date; at its end, all others.
                for first in below.clone().take(if goes_on { 1 } else { below.len() }) {
                    self.combine(first_column..j + 1, below.end - first, &values, &mut update);
                    self.pair_off(first..below.end, |from, to| values[to] -= update[from - first]);
                }
            }
            first_column = if goes_on { first_column } else { j + 1 };
        }
        let tail = Cholesky::new(self.tail(&values))?;
        Ok(Factor { pattern: self, values, tail })
    }

    /// `Σⱼ uⱼ Dⱼ uⱼ[0]`, where `uⱼ` is the last `length` entries of each of a supernode's `columns`.
    fn combine(&self, columns: Range<usize>, length: usize, values: &[f64], sum: &mut Vec<f64>) {
        let term = |j: usize| {
            let entries = &values[self.starts[j + 1] - length..][..length];
            (entries[0] / values[self.starts[j]], entries)
        };
        sum.clear();
        sum.resize(length, 0.0);
        let (sum, rest) = (&mut sum[..length], columns.end - columns.len() % 4);
        for j in (columns.start..rest).step_by(4) {
            let (a, b, c, d) = (term(j), term(j + 1), term(j + 2), term(j + 3));
            for (i, sum) in sum.iter_mut().enumerate() {
                *sum += (a.0 * a.1[i] + b.0 * b.1[i]) + (c.0 * c.1[i] + d.0 * d.1[i]);
            }
        }
        (rest..columns.end).map(term).for_each(|(factor, entries)| add_scaled(sum, factor, entries));
    }
}

/// The sparse columns are kept as `U D Uᵀ`, with `1/D` in place of the unit diagonal of `U`.
pub struct Factor<'a> {
    pattern: &'a Pattern,
    values: Vec<f64>,
    tail: Cholesky,
}

impl Factor<'_> {
    /// `Lⱼⱼ²` for each column. Their product is the determinant.
    pub fn pivots(&self) -> Vec<f64> {
        let head = self.pattern.starts[..self.pattern.head].iter().map(|&place| self.values[place].recip());
        head.chain(self.tail.pivots()).collect()
    }

    /// `B ← B A⁻¹`: each row of `sides` is a right-hand side.
    pub fn solve(&self, sides: &mut Matrix) {
        match sides.rows() {
            0 => {}
            1 => self.substitute(sides.as_mut_slice(), 1),
            width => self.substitute(sides.as_mut_slice(), width),
        }
    }

    #[inline(always)]
    fn substitute(&self, sides: &mut [f64], width: usize) {
        let Self { pattern, values, tail } = self;
        let later = |j: usize, place: usize| (pattern.rows[place] as usize - j - 1) * width;
        for j in 0..pattern.head {
            let (own, rest) = sides[j * width..].split_at_mut(width);
            pattern.below(j).for_each(|at| add_scaled(&mut rest[later(j, at)..][..width], -values[at], own));
            own.iter_mut().for_each(|value| *value *= values[pattern.starts[j]]);
        }
        tail.solve_rows(&mut sides[pattern.head * width..], width);
        for j in (0..pattern.head).rev() {
            let (own, rest) = sides[j * width..].split_at_mut(width);
            pattern.below(j).for_each(|at| add_scaled(own, -values[at], &rest[later(j, at)..][..width]));
        }
    }

    /// `L⁻ᵀ noise`, whose covariance is `A⁻¹` if that of `noise` is `I`.
    pub fn colored(&self, mut noise: Vec<f64>) -> Vec<f64> {
        let Self { pattern, values, tail } = self;
        let last = tail.finish_solve(noise.split_off(pattern.head));
        noise.extend(last);
        for j in (0..pattern.head).rev() {
            let later: f64 = pattern.below(j).map(|at| values[at] * noise[pattern.rows[at] as usize]).sum();
            noise[j] = noise[j] * values[pattern.starts[j]].sqrt() - later;
        }
        noise
    }

    /// The entries of `Z = A⁻¹` at the places of the pattern, by Takahashi's recurrence: with `s` the
    /// rows under the diagonal of column `j`, `Zₛⱼ = −Zₛₛ Uₛⱼ` and `Zⱼⱼ = 1/Dⱼ − Uₛⱼᵀ Zₛⱼ`.
    pub fn selected_inverse(&self) -> Vec<f64> {
        let Self { pattern, values, tail } = self;
        let mut inverse = vec![0.0; values.len()];
        pattern.set_tail(&mut inverse, &tail.lower_inverse());
        let (mut end, mut block) = (pattern.head, Vec::new());
        for j in (0..pattern.head).rev().filter(|&j| !pattern.continues(j)) {
            let columns = j..std::mem::replace(&mut end, j);
            if columns.len() > 1 {
                self.invert_supernode(columns, &mut inverse, &mut block);
                continue;
            }
            let (below, mut diagonal) = (pattern.below(j), values[pattern.starts[j]]);
            for first in below.clone() {
                let mut sum = 0.0;
                pattern.pair_off(first..below.end, |from, to| {
                    let entry = inverse[to];
                    sum += entry * values[from];
                    inverse[from] -= if from > first { entry * values[first] } else { 0.0 };
                });
                inverse[first] -= sum;
                diagonal -= values[first] * inverse[first];
            }
            inverse[pattern.starts[j]] = diagonal;
        }
        inverse
    }

    /// The same recurrence in `block`, a dense copy of `Z` at the supernode's rows.
    fn invert_supernode(&self, columns: Range<usize>, inverse: &mut [f64], block: &mut Vec<f64>) {
        let Self { pattern, values, .. } = self;
        let (size, outer) = (pattern.below(columns.start).len() + 1, pattern.below(columns.end - 1));
        block.resize(size * size, 0.0);
        for first in outer.clone() {
            pattern.pair_off(first..outer.end, |from, to| {
                let (row, col) = (size - (outer.end - from), size - (outer.end - first));
                (block[col * size + row], block[row * size + col]) = (inverse[to], inverse[to]);
            });
        }
        for (col, j) in columns.enumerate().rev() {
            let (below, diagonal) = (pattern.below(j), pattern.starts[j]);
            let column = &values[below.clone()];
            for (row, place) in (col + 1..size).zip(below.clone()) {
                let entry = -dot(&block[row * size + col + 1..(row + 1) * size], column);
                (inverse[place], block[col * size + row], block[row * size + col]) = (entry, entry, entry);
            }
            inverse[diagonal] = values[diagonal] - dot(column, &inverse[below]);
            block[col * size + col] = inverse[diagonal];
        }
    }
}

/// An order of elimination that keeps the factor sparse: always the node with the fewest neighbours
/// left. Hubs come last, and so does whatever has become dense.
pub fn minimum_degree(size: usize, edges: &[(u32, u32)]) -> Vec<usize> {
    let mut neighbors = vec![Vec::new(); size];
    for &(i, j) in edges.iter().filter(|(i, j)| i != j) {
        neighbors[i as usize].push(j);
        neighbors[j as usize].push(i);
    }
    for list in &mut neighbors {
        list.sort_unstable();
        list.dedup();
    }
    let is_hub = Vec::from_iter(neighbors.iter().map(|list| list.len() > 10 * size.isqrt()));
    neighbors.iter_mut().for_each(|list| list.retain(|&k| !is_hub[k as usize]));
    let ordinary = (0..size).filter(|&node| !is_hub[node]);
    let mut queue = BinaryHeap::from_iter(ordinary.map(|node| Reverse((neighbors[node].len(), node))));
    let (mut order, mut is_done, mut seen) = (Vec::new(), vec![false; size], vec![false; size]);
    let mut n_entries = 0;
    while let Some(Reverse((degree, node))) = queue.pop() {
        if is_done[node] || degree != neighbors[node].len() {
            continue;
        }
        n_entries += degree;
        if is_dense(degree, size - order.len()) || n_entries > MOST_ENTRIES {
            break;
        }
        let clique = std::mem::take(&mut neighbors[node]);
        is_done[node] = true;
        order.push(node);
        for &other in &clique {
            let list = &mut neighbors[other as usize];
            list.retain(|&k| k as usize != node);
            list.iter().for_each(|&k| seen[k as usize] = true);
            list.extend(clique.iter().filter(|&&k| k != other && !seen[k as usize]));
            list.iter().for_each(|&k| seen[k as usize] = false);
            queue.push(Reverse((list.len(), other as usize)));
        }
    }
    let mut rest = Vec::from_iter((0..size).filter(|&node| !is_done[node]));
    rest.sort_by_key(|&node| is_hub[node]);
    [order, rest].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, random_normal};

    #[test]
    fn agrees_with_dense_algebra() {
        for (size, cut, has_tail) in [(1, 0.0, false), (40, 1.2, false), (200, 1.9, true)] {
            let noise = random_normal(size, size, 3);
            let entry = |i: usize, j: usize| if noise[(i, j)] > cut { noise[(j, i)] } else { 0.0 };
            let matrix = Matrix::from_fn(size, size, entry).mirrored().plus(30.0, &Matrix::identity(size));
            let entries = |matrix: &Matrix| {
                let all = (0..size as u32).flat_map(|i| (0..=i).map(move |j| (i, j)));
                Vec::from_iter(all.filter(|&(i, j)| matrix[(i as usize, j as usize)] != 0.0))
            };
            let order = minimum_degree(size, &entries(&matrix));
            let matrix = matrix.select(&order, &order);
            let pattern = Pattern::new(size, &entries(&matrix)).unwrap();
            assert!(pattern.head > 0 && (pattern.head < size) == has_tail);
            let at = Vec::from_iter(entries(&matrix).iter().map(|&(i, j)| (i as usize, j as usize)));
            let mut values = vec![0.0; pattern.n_entries()];
            at.iter().for_each(|&(i, j)| values[pattern.place(i, j)] = matrix[(i, j)]);
            let (factor, dense) = (pattern.factor(values).unwrap(), Cholesky::new(matrix.clone()).unwrap());
            assert_close(&[factor.pivots().iter().map(|pivot| pivot.ln()).sum()], &[dense.log_det()], 1e-12);
            let (selected, inverse) = (factor.selected_inverse(), dense.inverse());
            at.iter().for_each(|&(i, j)| {
                assert_close(&[selected[pattern.place(i, j)]], &[inverse[(i, j)]], 1e-13)
            });
            for width in [1, 3] {
                let mut sides = random_normal(width, size, 4);
                let expected = sides.dot(&inverse);
                factor.solve(&mut sides);
                assert_close(sides.as_slice(), expected.as_slice(), 1e-12);
            }
        }
    }
}
