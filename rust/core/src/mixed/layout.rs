//! Where the random effects of some rows stand in the sparse matrix `H = I + MᵀWM`.
//!
//! `M` has a row for each row of data and a column for each effect of each level. It is kept as
//! "loadings": a vector over the rows for each slot. The data are cut into pieces of whole
//! independent units, which are factored apart.

use std::ops::Range;

use super::Effects;
use crate::error::Result;
use crate::likelihood::Arrays;
use crate::numeric::sparse::{Pattern, minimum_degree};
use crate::numeric::{Columns, Matrix, add_scaled, dot};
use crate::params::transform::triangle;

/// With no more columns than this outside the largest factor, the order of the rest hardly matters.
const FEW_COLUMNS: usize = 1500;

/// The rows, sorted by independent unit. The levels of each factor are numbered as they first appear.
#[derive(Clone)]
pub struct Grouping<'a> {
    /// Without columns, the units are the levels of the only factor. Only `general` allows that.
    pub levels: Columns<'a, u32>,
    /// Unit `i` has the rows `bounds[i]..bounds[i + 1]`. Rows that are all dependent are one run.
    pub bounds: Vec<usize>,
    pub n_units: usize,
    pub weights: Option<&'a [f64]>,
}

impl<'a> Grouping<'a> {
    pub fn new(data: &Arrays<'a>, weights: Option<&'a [f64]>) -> Result<Self> {
        let levels = data.labels("levels")?;
        Ok(match data.labels("bounds") {
            Ok(bounds) => {
                let bounds = Vec::from_iter(bounds.col(0).iter().map(|&bound| bound as usize));
                Self { levels, n_units: bounds.len() - 1, bounds, weights }
            }
            Err(_) => Self { levels, bounds: vec![0, levels.rows()], n_units: 0, weights: None },
        })
    }

    pub fn rows(&self, units: &Range<usize>) -> Range<usize> {
        self.bounds[units.start]..self.bounds[units.end]
    }

    pub fn weight(&self, unit: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[unit])
    }

    /// Runs of units with about `size` rows, or of one larger unit.
    pub fn pieces(&self, size: usize) -> Vec<Range<usize>> {
        let (mut pieces, mut first, count) = (Vec::new(), 0, self.bounds.len() - 1);
        for end in 1..=count {
            if end == count || self.bounds[end + 1] - self.bounds[first] > size {
                pieces.push(std::mem::replace(&mut first, end)..end);
            }
        }
        pieces
    }

    /// Room for the effects of every level and for their variances: a column for each slot.
    pub fn table(&self, effects: &Effects) -> Matrix {
        let most = self.levels.as_slice().iter().max().map_or(self.n_units, |&last| last as usize + 1);
        Matrix::zeros(most, 2 * effects.n_slots())
    }
}

pub struct Layout {
    pub pattern: Pattern,
    /// For each slot, each row's column of `H`.
    pub columns: Vec<Vec<u32>>,
    /// For each pair of slots in the lower triangle, each row's place in the values of `H`.
    places: Vec<Vec<u32>>,
    /// For each factor, its first level here, and the first column of each level.
    levels: Vec<(usize, Vec<usize>)>,
    /// Counted from the first of the piece.
    pub row_units: Vec<u32>,
    pub column_units: Vec<u32>,
    pub n_units: usize,
    /// Those of the units, if there are any.
    weights: Option<Vec<f64>>,
}

impl Layout {
    /// `rows` are in order, and include some of each of the `units`.
    pub fn new(effects: &Effects, grouping: &Grouping, units: Range<usize>, rows: &[usize]) -> Result<Self> {
        let (firsts, codes): (Vec<usize>, Vec<Vec<u32>>) = (0..effects.n_factors())
            .map(|factor| {
                if grouping.levels.cols() == 0 {
                    let unit = |row: &usize| grouping.bounds.partition_point(|bound| bound <= row) - 1;
                    return (units.start, rows.iter().map(|row| (unit(row) - units.start) as u32).collect());
                }
                let all = grouping.levels.col(factor);
                (all[rows[0]] as usize, rows.iter().map(|&row| all[row] - all[rows[0]]).collect())
            })
            .unzip();
        let (starts, size) = number_columns(effects, &codes);
        let columns = Vec::from_iter(effects.factors.iter().enumerate().map(|(slot, &factor)| {
            let within = slot - effects.slots(factor).start;
            Vec::from_iter(codes[factor].iter().map(|&code| (starts[factor][code as usize] + within) as u32))
        }));
        let pairs = |(a, b): (usize, usize)| columns[a].iter().copied().zip(columns[b].iter().copied());
        let mut entries = Vec::from_iter(triangle(columns.len()).filter(|(a, b)| a != b).flat_map(pairs));
        entries.dedup();
        let pattern = Pattern::new(size, &entries)?;
        let places = triangle(columns.len())
            .map(|at| pairs(at).map(|(i, j)| pattern.place(i as usize, j as usize) as u32).collect());
        let (mut unit, mut column_units) = (units.start, vec![0; size]);
        let row_units = Vec::from_iter(rows.iter().map(|&row| {
            unit += usize::from(row >= grouping.bounds[unit + 1]);
            (unit - units.start) as u32
        }));
        for (&column, &unit) in columns.iter().flat_map(|slot| slot.iter().zip(&row_units)) {
            column_units[column as usize] = unit;
        }
        let (places, levels) = (places.collect(), firsts.into_iter().zip(starts).collect());
        let (n_units, weights) = (units.len(), grouping.weights.map(|weights| weights[units].to_vec()));
        Ok(Self { pattern, columns, places, levels, row_units, column_units, n_units, weights })
    }

    pub fn size(&self) -> usize {
        self.pattern.size()
    }

    pub fn n_rows(&self) -> usize {
        self.row_units.len()
    }

    /// The weight of the unit of each row or column, if there are weights.
    pub fn weights(&self, units: &[u32]) -> Option<Vec<f64>> {
        self.weights.as_ref().map(|weights| units.iter().map(|&unit| weights[unit as usize]).collect())
    }

    /// `A diag(weights) Aᵀ`, where `A` has a column for each of `units`.
    pub fn gram(&self, matrix: &Matrix, units: &[u32]) -> Matrix {
        if let Some(weights) = self.weights(units) {
            return matrix.transpose().weighted_gram(&weights);
        }
        matrix.dot_t(matrix)
    }

    /// The values of `I`.
    pub fn identity(&self) -> Vec<f64> {
        let mut values = vec![0.0; self.pattern.n_entries()];
        self.pattern.diagonal().iter().for_each(|&place| values[place] = 1.0);
        values
    }

    /// `values += leftᵀ right`, in the lower triangle of the slots.
    pub fn add_cross(&self, left: &[Vec<f64>], right: &[Vec<f64>], values: &mut [f64]) {
        for ((a, b), places) in triangle(left.len()).zip(&self.places) {
            scatter(places, &left[a], &right[b], values);
        }
    }

    /// For a symmetric `Ω` with these `values`, `Ω m` in each row's slots, where `m` is its row of `M`.
    pub fn spread(&self, values: &[f64], loadings: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let mut result = vec![vec![0.0; self.n_rows()]; loadings.len()];
        for ((a, b), places) in triangle(loadings.len()).zip(&self.places) {
            for (to, from) in [(a, b), (b, a)].into_iter().take(1 + usize::from(a != b)) {
                for ((total, &place), loading) in result[to].iter_mut().zip(places).zip(&loadings[from]) {
                    *total += values[place as usize] * loading;
                }
            }
        }
        result
    }

    /// `totals += values · M`. `values` has some numbers for each row, `totals` as many for each column.
    pub fn project(&self, loadings: &[Vec<f64>], values: &[f64], totals: &mut [f64]) {
        let width = values.len() / self.n_rows();
        for (columns, loadings) in self.columns.iter().zip(loadings) {
            let rows = columns.iter().map(|&column| column as usize).zip(loadings);
            if width == 1 {
                scatter(columns, loadings, values, totals);
            } else {
                for ((column, &loading), values) in rows.zip(values.chunks_exact(width)) {
                    add_scaled(&mut totals[column * width..][..width], loading, values);
                }
            }
        }
    }

    /// `totals += factor · effects · Mᵀ`: the reverse of [`Self::project`].
    pub fn expand(&self, loadings: &[Vec<f64>], factor: f64, effects: &[f64], totals: &mut [f64]) {
        let width = totals.len() / self.n_rows();
        for (columns, loadings) in self.columns.iter().zip(loadings) {
            let rows = columns.iter().map(|&column| column as usize).zip(loadings);
            if width == 1 {
                rows.zip(&mut *totals)
                    .for_each(|((column, m), total)| *total += factor * m * effects[column]);
            } else {
                for ((column, loading), totals) in rows.zip(totals.chunks_exact_mut(width)) {
                    add_scaled(totals, factor * loading, &effects[column * width..][..width]);
                }
            }
        }
    }

    /// Each row's entry of `values`, which has one for each column of `H`.
    pub fn gather(&self, slot: usize, values: &[f64]) -> Vec<f64> {
        self.columns[slot].iter().map(|&column| values[column as usize]).collect()
    }

    /// For each parameter `Λₑₛ`, how it moves `argument` in the average information (Gilmour, Thompson
    /// and Cullis, 1995): `zₑuₛ + mₛtₑ`, where `t = Zᵀ∂ℓ/∂η` holds a total for each effect of each level.
    pub fn working(&self, effects: &Effects, argument: usize, at: &Working) -> Vec<Vec<f64>> {
        let each = effects.entries().into_iter().map(|(effect, slot)| {
            let mut moved = vec![0.0; self.n_rows()];
            if effects.arguments[effect] == argument {
                add_product(&mut moved, at.design.col(effect), &self.gather(slot, at.modes));
            }
            add_product(&mut moved, &at.loadings[slot], &self.gather(effect, at.totals));
            moved
        });
        each.collect()
    }

    /// Fills in this piece's rows of [`Grouping::table`], given the modes of `u` and the values of `H⁻¹`.
    pub fn tabulate(
        &self,
        effects: &Effects,
        root: &Matrix,
        modes: &[f64],
        inverse: &[f64],
        table: &mut Matrix,
    ) {
        let root = effects.basis().dot(root);
        for (effect, &factor) in effects.factors.iter().enumerate() {
            let row = Vec::from_iter(effects.slots(factor).map(|slot| root[(effect, slot)]));
            let (first, starts) = &self.levels[factor];
            for (level, &start) in (*first..).zip(starts) {
                let term = |(i, j): (usize, usize)| {
                    row[i]
                        * row[j]
                        * inverse[self.pattern.place(start + i, start + j)]
                        * if i == j { 1.0 } else { 2.0 }
                };
                table[(level, effect)] = dot(&row, &modes[start..][..row.len()]);
                table[(level, effects.n_slots() + effect)] = triangle(row.len()).map(term).sum();
            }
        }
    }
}

/// `totals[places] += left ∘ right`. A run of equal places is summed in a register.
fn scatter(places: &[u32], left: &[f64], right: &[f64], totals: &mut [f64]) {
    let count = places.len().min(left.len()).min(right.len());
    let (places, left, right, mut row) = (&places[..count], &left[..count], &right[..count], 0);
    while row < count {
        let (place, mut sum) = (places[row], 0.0);
        while row < count && places[row] == place {
            sum += left[row] * right[row];
            row += 1;
        }
        totals[place as usize] += sum;
    }
}

/// What [`Layout::working`] needs.
pub struct Working<'a> {
    pub design: &'a Matrix,
    pub loadings: &'a [Vec<f64>],
    pub modes: &'a [f64],
    pub totals: &'a [f64],
}

/// `totals += left ∘ right`. An empty factor stands for zeros.
pub fn add_product(totals: &mut [f64], left: &[f64], right: &[f64]) {
    crate::numeric::simd::dispatch(
        #[inline(always)]
        move || {
            let count = totals.len().min(left.len()).min(right.len());
            let (totals, left, right) = (&mut totals[..count], &left[..count], &right[..count]);
            for i in 0..count {
                totals[i] += left[i] * right[i];
            }
        },
    );
}

/// `totals += factor · values`, for long vectors.
pub fn add_multiple(totals: &mut [f64], factor: f64, values: &[f64]) {
    crate::numeric::simd::dispatch(
        #[inline(always)]
        move || add_scaled(totals, factor, values),
    );
}

/// The first column of each level of each factor, and the number of columns.
///
/// Factors with more columns come first. For nested factors that leaves no fill at all.
fn number_columns(effects: &Effects, codes: &[Vec<u32>]) -> (Vec<Vec<usize>>, usize) {
    let counts =
        Vec::from_iter(codes.iter().map(|codes| codes.iter().max().map_or(0, |&last| last as usize + 1)));
    let is_sorted = |factor: usize| codes[factor].is_sorted();
    let is_nested = (0..codes.len()).all(is_sorted);
    let extent = |factor: usize| counts[factor] * if is_nested { 1 } else { effects.slots(factor).len() };
    let mut factors = Vec::from_iter(0..codes.len());
    factors.sort_by_key(|&factor| std::cmp::Reverse(extent(factor)));
    let mut nodes = Vec::from_iter(factors.iter().flat_map(|&f| (0..counts[f]).map(move |level| (f, level))));
    if !is_nested && factors[1..].iter().map(|&factor| extent(factor)).sum::<usize>() > FEW_COLUMNS {
        let firsts = Vec::from_iter(
            (0..codes.len()).map(|f| nodes.iter().take_while(|node| node.0 != f).count() as u32),
        );
        let numbers = |factor: usize| {
            let first = firsts[factor];
            codes[factor].iter().map(move |code| first + code)
        };
        let edges =
            triangle(codes.len()).filter(|(a, b)| a != b).flat_map(|(a, b)| numbers(a).zip(numbers(b)));
        nodes =
            minimum_degree(nodes.len(), &Vec::from_iter(edges)).into_iter().map(|node| nodes[node]).collect();
    }
    let (mut starts, mut size) = (Vec::from_iter(counts.iter().map(|&count| vec![0; count])), 0);
    for (factor, level) in nodes {
        starts[factor][level] = size;
        size += effects.slots(factor).len();
    }
    (starts, size)
}

/// Sums of terms that belong to the rows or columns of a piece: for each unit, or weighted over all.
pub struct Tally<'a> {
    layout: &'a Layout,
    by_unit: bool,
    /// A row for each unit, or one row.
    pub totals: Matrix,
}

impl<'a> Tally<'a> {
    pub fn new(layout: &'a Layout, width: usize, by_unit: bool) -> Self {
        Self { layout, by_unit, totals: Matrix::zeros(if by_unit { layout.n_units } else { 1 }, width) }
    }

    /// Adds to total `j` the `terms`, each of which belongs to one of `units`.
    pub fn add(&mut self, j: usize, units: &[u32], terms: impl Iterator<Item = f64>) {
        let (totals, terms) = (self.totals.col_mut(j), units.iter().map(|&unit| unit as usize).zip(terms));
        match &self.layout.weights {
            _ if self.by_unit => terms.for_each(|(unit, term)| totals[unit] += term),
            Some(weights) => totals[0] += terms.map(|(unit, term)| weights[unit] * term).sum::<f64>(),
            None => totals[0] += terms.map(|(_, term)| term).sum::<f64>(),
        }
    }

    /// Adds `left · right` over the rows.
    pub fn add_dot(&mut self, j: usize, left: &[f64], right: &[f64]) {
        if self.by_unit || self.layout.weights.is_some() {
            self.add(j, &self.layout.row_units, left.iter().zip(right).map(|(left, right)| left * right));
        } else {
            self.totals[(0, j)] += dot(left, right);
        }
    }
}
