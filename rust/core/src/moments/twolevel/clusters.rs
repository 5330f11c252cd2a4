//! Clustered rows, reduced once to what the likelihood needs.
//!
//! The rows of a cluster that have the same gaps form a slot, and enter only through their mean and
//! scatter. Clusters with the same slots have the same covariance matrix, and are pooled in a shape.

use std::collections::HashMap;

use crate::error::Feasible;
use crate::moments::Block;
use crate::numeric::{Columns, Matrix, add_scaled};
use crate::parallel;

/// Rows sorted by group. A group's first columns are its within variables, and the next its
/// between-only ones. Clusters are numbered from 0 without gaps, group after group.
#[derive(Clone, Copy)]
pub struct Nested<'a> {
    pub data: Columns<'a>,
    pub offsets: &'a [usize],
    pub cluster: &'a [u32],
}

impl Nested<'_> {
    /// The rows of each cluster of a group.
    pub(super) fn members(&self, group: usize) -> Vec<Vec<usize>> {
        let rows = self.offsets[group]..self.offsets[group + 1];
        let codes = self.cluster[rows.clone()].iter().map(|&code| code as usize);
        let (Some(first), Some(last)) = (codes.clone().min(), codes.clone().max()) else { return Vec::new() };
        let mut members = vec![Vec::new(); last - first + 1];
        rows.zip(codes).for_each(|(row, code)| members[code - first].push(row));
        members
    }
}

/// Where the variables of one group's two blocks are in the data.
#[derive(Debug, Clone)]
pub struct Layout {
    pub n_within: usize,
    /// The column of each between variable: below `n_within` if it is at both levels.
    pub columns: Vec<usize>,
    /// What is subtracted from each column, so that large means cost no digits.
    pub centre: Vec<f64>,
}

impl Layout {
    pub fn new(blocks: &[Block]) -> Self {
        let mut names: Vec<&String> = blocks[0].names.iter().collect();
        let mut column = |name| {
            names.iter().position(|known| *known == name).unwrap_or_else(|| {
                names.push(name);
                names.len() - 1
            })
        };
        let columns = blocks[1].names.iter().map(&mut column).collect();
        Self { n_within: blocks[0].n_observed(), columns, centre: vec![0.0; names.len()] }
    }

    /// Centres each column on its mean in a group.
    pub fn centred_on(mut self, nested: &Nested, group: usize) -> Self {
        for (j, centre) in self.centre.iter_mut().enumerate() {
            let rows = &nested.data.col(j)[nested.offsets[group]..nested.offsets[group + 1]];
            let seen = rows.iter().filter(|value| !value.is_nan());
            let (sum, count) = seen.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
            *centre = sum / f64::max(count, 1.0);
        }
        self
    }

    pub fn n_between(&self) -> usize {
        self.columns.len()
    }

    /// The within and the between position of each variable that is at both levels.
    pub fn shared(&self) -> (Vec<usize>, Vec<usize>) {
        self.columns.iter().copied().zip(0..).filter(|&(column, _)| column < self.n_within).unzip()
    }

    /// Whether a variable of this level, 0 or 1, is at the other one too.
    pub fn is_shared(&self, level: usize, variable: usize) -> bool {
        if level == 0 { self.columns.contains(&variable) } else { self.columns[variable] < self.n_within }
    }

    pub fn missing(&self, data: &Columns, row: usize) -> Vec<usize> {
        (0..self.n_within).filter(|&j| data.col(j)[row].is_nan()).collect()
    }
}

#[derive(Debug, Clone)]
pub struct Slot {
    pub missing: Vec<usize>,
    /// Its rows in each cluster.
    pub size: f64,
    /// Columns whose outer products add up to the rows' scatter round their means.
    pub spread: Matrix,
}

#[derive(Debug, Clone)]
pub struct Shape {
    pub slots: Vec<Slot>,
    /// The between variables that these clusters have a value of.
    pub seen: Vec<usize>,
    /// The number of clusters.
    pub count: f64,
    /// A column per member: the mean of each slot, then the between variables; 0 where there is none.
    pub values: Matrix,
    /// Each member's coefficient on the means: 1 for a real cluster. Many clusters are replaced by
    /// a few members for which the cross-products of `values` and `ones` are the same.
    pub ones: Vec<f64>,
}

impl Shape {
    /// One cluster, with a slot for each pattern of gaps.
    pub fn of_cluster(data: &Columns, layout: &Layout, rows: &[usize]) -> Self {
        let mut keyed: Vec<_> = rows.iter().map(|&row| (layout.missing(data, row), row)).collect();
        // Comparing empty lists is not free, and most data have nothing else.
        let same = |a: &Vec<usize>, b: &Vec<usize>| a.len() == b.len() && a.iter().eq(b);
        if keyed.iter().any(|(missing, _)| !missing.is_empty()) {
            keyed.sort();
        }
        let rows: Vec<usize> = keyed.iter().map(|(_, row)| *row).collect();
        let mut rest = &rows[..];
        let slots = keyed.chunk_by(|a, b| same(&a.0, &b.0)).filter_map(|run| rest.split_off(..run.len()));
        Self::of_slots(data, layout, &slots.collect::<Vec<_>>())
    }

    /// One cluster, from the rows of each slot.
    pub fn of_slots(data: &Columns, layout: &Layout, members: &[&[usize]]) -> Self {
        let (size, mut values, mut slots) = (layout.n_within, Vec::new(), Vec::new());
        for rows in members {
            let mut spread = Matrix::from_fn(size, rows.len(), |j, i| {
                let value = data.col(j)[rows[i]] - layout.centre[j];
                if value.is_nan() { 0.0 } else { value }
            });
            let mean = spread.apply(&vec![1.0 / rows.len() as f64; rows.len()]);
            (0..rows.len()).for_each(|i| add_scaled(spread.col_mut(i), -1.0, &mean));
            values.extend(mean);
            slots.push(Slot {
                missing: layout.missing(data, rows[0]),
                size: rows.len() as f64,
                spread: if rows.len() > 1 { spread } else { Matrix::zeros(size, 0) },
            });
        }
        let mut seen = Vec::new();
        for (variable, &column) in layout.columns.iter().enumerate() {
            let mut all = members.iter().copied().flatten().map(|&row| data.col(column)[row]);
            let value = all.find(|value| !value.is_nan());
            seen.extend(value.map(|_| variable));
            values.push(value.filter(|_| column >= size).map_or(0.0, |value| value - layout.centre[column]));
        }
        Self { slots, seen, count: 1.0, values: Matrix::from_vec(values.len(), 1, values), ones: vec![1.0] }
    }

    /// Complete clusters of one size, without data: enough for the expected information.
    pub fn complete(layout: &Layout, size: f64, count: f64) -> Self {
        Self {
            slots: vec![Slot { missing: Vec::new(), size, spread: Matrix::zeros(layout.n_within, 0) }],
            seen: (0..layout.n_between()).collect(),
            count,
            values: Matrix::zeros(layout.n_within + layout.n_between(), 0),
            ones: Vec::new(),
        }
    }

    /// The rows in each cluster.
    pub fn size(&self) -> f64 {
        self.slots.iter().map(|slot| slot.size).sum()
    }

    /// Makes the members those of `count` clusters with this mean, and the scatter `root rootᵀ`.
    pub fn set_moments(&mut self, mean: &[f64], root: &Matrix) {
        let first = Matrix::from_vec(mean.len(), 1, mean.to_vec()).scaled(self.count.sqrt());
        self.values = side_by_side([&first, root].into_iter(), mean.len());
        self.ones = vec![0.0; self.values.cols()];
        self.ones[0] = self.count.sqrt();
    }

    /// Single clusters with the same slots, as one shape.
    fn merge(clusters: &[&Self]) -> Feasible<Self> {
        let (first, count) = (clusters[0], clusters.len());
        let mut shape = Self {
            slots: Vec::new(),
            seen: first.seen.clone(),
            count: count as f64,
            values: side_by_side(clusters.iter().map(|cluster| &cluster.values), first.values.rows()),
            ones: vec![1.0; count],
        };
        for (k, slot) in first.slots.iter().enumerate() {
            let spreads = clusters.iter().map(|cluster| &cluster.slots[k].spread);
            let spread = shortened(side_by_side(spreads, slot.spread.rows()))?;
            shape.slots.push(Slot { missing: slot.missing.clone(), size: slot.size, spread });
        }
        if count > 2 * shape.values.rows() {
            let mut values = std::mem::take(&mut shape.values);
            let mean = values.apply(&vec![1.0 / shape.count; count]);
            (0..count).for_each(|i| add_scaled(values.col_mut(i), -1.0, &mean));
            shape.set_moments(&mean, &shortened(values)?);
        }
        Ok(shape)
    }
}

/// Pools single clusters by their shape.
pub fn pool<'a>(clusters: impl Iterator<Item = &'a Shape>) -> Feasible<Vec<Shape>> {
    let (mut positions, mut alike) = (HashMap::new(), Vec::<Vec<&Shape>>::new());
    for cluster in clusters {
        let slots: Vec<_> = cluster.slots.iter().map(|slot| (&slot.missing, slot.size as usize)).collect();
        let position = *positions.entry((slots, &cluster.seen)).or_insert(alike.len());
        alike.resize(alike.len().max(position + 1), Vec::new());
        alike[position].push(cluster);
    }
    parallel::map(alike.len(), |shape| Shape::merge(&alike[shape])).into_iter().collect()
}

fn side_by_side<'a>(parts: impl Iterator<Item = &'a Matrix>, rows: usize) -> Matrix {
    let values = parts.map(Matrix::as_slice).collect::<Vec<_>>().concat();
    Matrix::from_vec(rows, values.len() / rows, values)
}

/// Few columns with the same sum of outer products.
fn shortened(columns: Matrix) -> Feasible<Matrix> {
    if columns.cols() > 2 * columns.rows() { root(columns.dot_t(&columns)) } else { Ok(columns) }
}

/// `R` with `RRᵀ = scatter`, which may be singular.
pub fn root(scatter: Matrix) -> Feasible<Matrix> {
    let (scales, variances) = (scatter.unit_scales(), scatter.diagonal());
    let (values, vectors) = scatter.rescaled(&scales).eigen()?;
    let kept: Vec<usize> = (0..values.len()).filter(|&k| values[k] > 0.0).collect();
    Ok(Matrix::from_fn(values.len(), kept.len(), |i, k| {
        vectors[(i, kept[k])] * (values[kept[k]] * variances[i]).sqrt()
    }))
}
