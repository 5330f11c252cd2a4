//! The information of several patterns at once, one in each position of a register.
//!
//! With `Z = (WB)ₘᵀL⁻ᵀ`, a pattern's gap hides `K = ZZᵀ` of `BᵀWB`. Its entry for the directions
//! `(u, v, j)` and `(u′, v′, j′)` is a few products of table entries, however many values are missing:
//!
//! ```text
//! expected:  n [ww′ (G_uu′ G_vv′ + G_uv′ G_vu′) + G_jj′]                     G = BᵀWB − K
//! missing:   ww′ (K_uu′ Q_vv′ + K_uv′ Q_vu′ + K_vu′ Q_uv′ + K_vv′ Q_uu′)     Q = Σ bbᵀ + nK/2
//!            + w (K_uj′ s_v + K_vj′ s_u) + w′ (K_u′j s_v′ + K_v′j s_u′) + n K_jj′      s = Σ b
//! ```
//!
//! The sums are over its `n` completed rows, with `b = BᵀWŷ`.

use std::hint::black_box;

use rustc_hash::FxHashMap;

use crate::moments::patterns::{Pattern, Patterns};
use crate::moments::{Direction, Implied, Structure};
use crate::numeric::simd::{self, Cell, WIDTH};
use crate::numeric::{Gap, Matrix};

/// The directions of a structure, in a basis of only the distinct columns that they use.
pub struct Directions<'a> {
    precision: &'a Matrix,
    mean: &'a [f64],
    /// `BᵀW` and `BᵀWB`. The first `n_moving` columns of `B` are those that move `Σ`.
    weighted: Matrix,
    whole: Matrix,
    n_moving: usize,
    /// Those that move `Σ`, and those that move `μ` with their column. `param` is their position.
    moving: Vec<Direction>,
    shifting: Vec<(usize, usize)>,
    count: usize,
}

/// A symmetric matrix for each pattern of a batch.
#[derive(Default)]
struct Table {
    size: usize,
    cells: Vec<Cell>,
}

impl Table {
    #[inline(always)]
    fn col(&self, j: usize) -> &[Cell] {
        &self.cells[j * self.size..][..self.size]
    }

    /// Sets entry `i, j` to `finish(i, j, (XXᵀ)ᵢⱼ)`, from the first `size` rows of each pattern's `X`.
    fn set(&mut self, size: usize, factors: &[Matrix], finish: impl Fn(usize, usize, Cell) -> Cell) {
        let depth = factors.iter().map(Matrix::cols).max().unwrap_or(0);
        let mut rows = vec![Cell::ZERO; size * depth];
        for (lane, factor) in factors.iter().enumerate() {
            for k in 0..factor.cols() {
                rows[k..].iter_mut().step_by(depth).zip(factor.col(k)).for_each(|(cell, x)| cell[lane] = *x);
            }
        }
        self.size = size;
        self.cells.resize(size * size, Cell::ZERO);
        simd::dispatch(
            #[inline(always)]
            || {
                for j in 0..size {
                    for i in j..size {
                        let mut sum = Cell::ZERO;
                        for (a, b) in rows[i * depth..][..depth].iter().zip(&rows[j * depth..][..depth]) {
                            sum.update(|lane, sum| sum + a[lane] * b[lane]);
                            // Without a barrier the compiler vectorizes across the registers, by gathers.
                            black_box(());
                        }
                        let entry = finish(i, j, sum);
                        (self.cells[j * size + i], self.cells[i * size + j]) = (entry, entry);
                    }
                }
            },
        );
    }
}

/// The sum over a batch.
#[inline(always)]
fn total(entry: impl Fn(usize) -> f64) -> f64 {
    let [a, b, c, d, e, f, g, h] = black_box(Cell::from_fn(entry)).0;
    ((a + e) + (c + g)) + ((b + f) + (d + h))
}

fn counts(batch: &[&Pattern]) -> Cell {
    Cell::from_fn(|lane| batch.get(lane).map_or(0.0, |pattern| pattern.count))
}

impl<'a> Directions<'a> {
    pub fn new(structure: &Structure, implied: &'a Implied, precision: &'a Matrix) -> Self {
        let (mut used, mut places) = (Vec::new(), FxHashMap::default());
        let mut place = |column: usize| {
            let bits = Vec::from_iter(implied.basis.col(column).iter().map(|value| value.to_bits()));
            *places.entry(bits).or_insert_with(|| {
                used.push(column);
                used.len() - 1
            })
        };
        let all = || structure.directions.iter().enumerate();
        let moving = Vec::from_iter(all().filter(|(_, d)| d.weight != 0.0).map(|(param, d)| Direction {
            param,
            u: place(d.u),
            v: place(d.v),
            ..*d
        }));
        let shifting = Vec::from_iter(all().filter_map(|(param, d)| Some((param, place(d.mean?)))));
        let basis = implied.basis.select(&Vec::from_iter(0..implied.basis.rows()), &used);
        let weighted = basis.t_dot(precision);
        Self {
            precision,
            mean: &implied.mean,
            whole: weighted.dot(&basis),
            weighted,
            n_moving: moving.iter().map(|d| d.u.max(d.v) + 1).max().unwrap_or(0),
            moving,
            shifting,
            count: structure.directions.len(),
        }
    }

    /// The lower triangle of the expected information in the observed variables of `patterns`.
    pub fn expected(&self, mut patterns: Vec<&Pattern>) -> Matrix {
        let (mut sum, size) = (Matrix::zeros(self.count, self.count), self.whole.rows());
        let (mut gap, mut table) = (Gap::default(), Table::default());
        patterns.sort_by_key(|pattern| pattern.missing.len());
        for batch in patterns.chunks(WIDTH) {
            let unseen = Vec::from_iter(batch.iter().map(|pattern| self.unseen(pattern, &mut gap)));
            let roots = Cell::from_fn(|lane| counts(batch)[lane].sqrt());
            // What a variable that is not observed contributes is exactly 0, not rounding error.
            let is_seen = |i: usize, unseen: &Matrix| {
                let hidden: f64 = (0..unseen.cols()).map(|k| unseen[(i, k)].powi(2)).sum();
                self.whole[(i, i)] - hidden > 1e-12 * self.whole[(i, i)]
            };
            let seen = Vec::from_iter((0..size).map(|i| {
                Cell::from_fn(|lane| f64::from(unseen.get(lane).is_some_and(|unseen| is_seen(i, unseen))))
            }));
            // The table is `G √n`.
            table.set(
                size,
                &unseen,
                #[inline(always)]
                |i, j, hidden| {
                    let (whole, left, right) = (self.whole[(i, j)], seen[i], seen[j]);
                    Cell::from_fn(|lane| (whole - hidden[lane]) * left[lane] * right[lane] * roots[lane])
                },
            );
            simd::dispatch(
                #[inline(always)]
                || {
                    for (first, b) in self.moving.iter().enumerate() {
                        let (u, v, column) = (table.col(b.u), table.col(b.v), sum.col_mut(b.param));
                        for a in &self.moving[first..] {
                            let (uu, vv, uv, vu) = (u[a.u], v[a.v], u[a.v], v[a.u]);
                            column[a.param] += a.weight * b.weight * total(|i| uu[i] * vv[i] + uv[i] * vu[i]);
                        }
                    }
                    self.add_means(&table, roots, &mut sum);
                },
            );
        }
        sum
    }

    /// The lower triangle of the variance of the complete-data score in `chosen`, given what was observed.
    pub fn missing(&self, patterns: &Patterns, mut chosen: Vec<&Pattern>) -> Matrix {
        let (mut sum, mut gap) = (Matrix::zeros(self.count, self.count), Gap::default());
        let (mut hidden, mut second) = (Table::default(), Table::default());
        let of_moving = self.weighted.view().subrows(0, self.n_moving);
        chosen.sort_by_key(|pattern| pattern.missing.len());
        for batch in chosen.chunks(WIDTH) {
            let (mut unseen, mut seen, mut sums) = (Vec::new(), Vec::new(), vec![Cell::ZERO; self.n_moving]);
            for (lane, pattern) in batch.iter().enumerate() {
                unseen.push(self.unseen(pattern, &mut gap));
                let (mut rows, mut roots) = (Vec::new(), Vec::new());
                patterns.for_each(pattern, self.mean, |row, weight| {
                    gap.fill(self.precision, row);
                    let root = weight.sqrt();
                    rows.extend(row.iter().map(|value| value * root));
                    roots.push(root);
                });
                let rows = Matrix::from_vec(self.mean.len(), roots.len(), rows);
                let rows = Matrix::product(of_moving, rows.view());
                sums.iter_mut().zip(rows.apply(&roots)).for_each(|(cell, value)| cell[lane] = value);
                seen.push(rows);
            }
            let counts = counts(batch);
            hidden.set(self.whole.rows(), &unseen, |_, _, products| products);
            second.set(
                self.n_moving,
                &seen,
                #[inline(always)]
                |i, j, products| {
                    let own = hidden.col(j)[i];
                    Cell::from_fn(|lane| products[lane] + 0.5 * counts[lane] * own[lane])
                },
            );
            simd::dispatch(
                #[inline(always)]
                || {
                    self.add_covariances(&hidden, &second, &mut sum);
                    self.add_mixed(&hidden, &sums, &mut sum);
                    self.add_means(&hidden, counts, &mut sum);
                },
            );
        }
        sum
    }

    /// `Z`. It leaves `gap` at the pattern.
    fn unseen(&self, pattern: &Pattern, gap: &mut Gap) -> Matrix {
        gap.set(&pattern.missing, self.precision).expect("the evaluation has factored this block");
        gap.whiten(&self.weighted)
    }

    #[inline(always)]
    fn add_covariances(&self, hidden: &Table, second: &Table, sum: &mut Matrix) {
        for (first, b) in self.moving.iter().enumerate() {
            let (ku, kv, qu, qv) = (hidden.col(b.u), hidden.col(b.v), second.col(b.u), second.col(b.v));
            let column = sum.col_mut(b.param);
            for a in &self.moving[first..] {
                let k = [&ku[a.u], &kv[a.u], &ku[a.v], &kv[a.v]];
                let q = [&qv[a.v], &qu[a.v], &qv[a.u], &qu[a.u]];
                let entry = total(|i| {
                    (k[0][i] * q[0][i] + k[1][i] * q[1][i]) + (k[2][i] * q[2][i] + k[3][i] * q[3][i])
                });
                column[a.param] += a.weight * b.weight * entry;
            }
        }
    }

    #[inline(always)]
    fn add_mixed(&self, hidden: &Table, sums: &[Cell], sum: &mut Matrix) {
        for &(b, column) in &self.shifting {
            let column = hidden.col(column);
            for a in &self.moving {
                let (ku, kv, su, sv) = (column[a.u], column[a.v], sums[a.u], sums[a.v]);
                let entry = a.weight * total(|i| ku[i] * sv[i] + kv[i] * su[i]);
                sum[(a.param.max(b), a.param.min(b))] += if a.param == b { 2.0 * entry } else { entry };
            }
        }
    }

    #[inline(always)]
    fn add_means(&self, table: &Table, factors: Cell, sum: &mut Matrix) {
        for (first, &(b, column)) in self.shifting.iter().enumerate() {
            let (column, target) = (table.col(column), sum.col_mut(b));
            for &(a, row) in &self.shifting[first..] {
                let entry = column[row];
                target[a] += total(|i| factors[i] * entry[i]);
            }
        }
    }
}
