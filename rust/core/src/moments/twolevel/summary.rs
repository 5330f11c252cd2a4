//! One group's clusters, pooled, with what can be read off them without a model.

use std::collections::BTreeMap;

use super::clusters::{Layout, Shape, pool, root};
use crate::error::{Feasible, Result};
use crate::moments::{Block, Moments};
use crate::numeric::{Matrix, add_scaled};

pub struct Summary {
    pub layout: Layout,
    pub shapes: Vec<Shape>,
    /// Complete clusters of a few typical sizes, whose information is near enough to steer by.
    pub stand_ins: Vec<Shape>,
    /// `−ℓ` of the unrestricted model, from which the fit function is measured.
    pub origin: f64,
}

impl Summary {
    pub fn new<'a>(layout: Layout, clusters: impl Iterator<Item = &'a Shape>) -> Feasible<Self> {
        let (shapes, mut classes) = (pool(clusters)?, BTreeMap::<u32, (f64, f64)>::new());
        for shape in &shapes {
            let (rows, count) = classes.entry(shape.size().log2() as u32).or_default();
            (*rows, *count) = (*rows + shape.count * shape.size(), *count + shape.count);
        }
        let stand_ins = classes.values().map(|(rows, count)| Shape::complete(&layout, rows / count, *count));
        Ok(Self { stand_ins: stand_ins.collect(), layout, shapes, origin: 0.0 })
    }

    /// Complete clusters of one size whose unrestricted estimates are `levels`.
    pub fn exact(layout: Layout, levels: &[Moments]) -> Feasible<Self> {
        let (count, n_within) = (levels[1].count, layout.n_within);
        let (size, width) = (levels[0].count / count, n_within + layout.n_between());
        let place = |(variable, &column): (usize, &usize)| {
            if column < n_within { column } else { n_within + variable }
        };
        let places = [Vec::from_iter(0..n_within), layout.columns.iter().enumerate().map(place).collect()];
        let (mut mean, mut scatter) = (vec![0.0; width], Matrix::zeros(width, width));
        for ((level, places), weight) in levels.iter().zip(&places).zip([count / size, count]) {
            scatter.add_at(places, places, &level.cov.clone().scaled(weight));
            places.iter().zip(&level.mean).for_each(|(&place, value)| mean[place] += value);
        }
        let mut shape = Shape::complete(&layout, size, count);
        shape.set_moments(&mean, &root(scatter)?);
        shape.slots[0].spread = root(levels[0].cov.clone().scaled(count * (size - 1.0)))?;
        Ok(Self { layout, stand_ins: vec![shape.clone()], shapes: vec![shape], origin: 0.0 })
    }

    /// The number of rows and of clusters.
    pub fn counts(&self) -> [f64; 2] {
        let add =
            |[rows, count]: [f64; 2], shape: &Shape| [rows + shape.count * shape.size(), count + shape.count];
        self.stand_ins.iter().fold([0.0; 2], add).map(f64::round)
    }

    /// What sampling the rows adds to the covariances of a typical cluster's between variables.
    pub fn noise(&self, within: &Matrix) -> Matrix {
        let ([rows, clusters], (from, to)) = (self.counts(), self.layout.shared());
        let mut noise = Matrix::zeros(self.layout.n_between(), self.layout.n_between());
        noise.add_at(&to, &to, &within.select(&from, &from));
        noise.scaled(clusters / rows)
    }

    /// The number of rows, and of clusters, that have each pair of variables.
    pub fn coverage(&self) -> [Matrix; 2] {
        let sizes = [self.layout.n_within, self.layout.n_between()];
        let mut coverage = sizes.map(|size| Matrix::zeros(size, size));
        for shape in &self.shapes {
            for slot in &shape.slots {
                let seen = Vec::from_iter((0..sizes[0]).map(|j| f64::from(!slot.missing.contains(&j))));
                coverage[0].add_outer(shape.count * slot.size, &seen, &seen);
            }
            let seen = Vec::from_iter((0..sizes[1]).map(|j| f64::from(shape.seen.contains(&j))));
            coverage[1].add_outer(shape.count, &seen, &seen);
        }
        coverage
    }

    /// The moments of the rows round their clusters' means, and of those means, with the mean for
    /// each gap. They are exact for complete variables that are at one level.
    pub fn crude_moments(&self) -> [Moments; 2] {
        let (layout, (from, to)) = (&self.layout, self.layout.shared());
        let sizes = [layout.n_within, layout.n_between()];
        let mut sums = sizes.map(|size| vec![0.0; size]);
        let (mut products, mut counts) = (sizes.map(|size| Matrix::zeros(size, size)), sums.clone());
        for shape in &self.shapes {
            let mut rows = vec![shape.size(); sizes[0]];
            for slot in &shape.slots {
                slot.missing.iter().for_each(|&j| rows[j] -= slot.size);
                products[0].add_lower(1.0, slot.spread.view(), slot.spread.view());
            }
            add_scaled(&mut counts[0], shape.count, &rows);
            from.iter().filter(|&&j| rows[j] > 0.0).for_each(|&j| counts[0][j] -= shape.count);
            shape.seen.iter().for_each(|&j| counts[1][j] += shape.count);
            for (member, &one) in shape.ones.iter().enumerate() {
                let (means, own) = shape.values.col(member).split_at(shape.slots.len() * sizes[0]);
                let (slots, mut between) = (|| shape.slots.iter().zip(means.chunks(sizes[0])), own.to_vec());
                for (&j, &k) in from.iter().zip(&to) {
                    between[k] =
                        slots().map(|(slot, mean)| slot.size * mean[j]).sum::<f64>() / rows[j].max(1.0);
                }
                products[1].add_outer(1.0, &between, &between);
                add_scaled(&mut sums[1], one, &between);
                for (slot, mean) in slots() {
                    let mut within = mean.to_vec();
                    from.iter().zip(&to).for_each(|(&j, &k)| within[j] -= between[k]);
                    slot.missing.iter().for_each(|&j| within[j] = 0.0);
                    products[0].add_outer(slot.size, &within, &within);
                    add_scaled(&mut sums[0], one * slot.size, &within);
                }
            }
        }
        [0, 1].map(|level| {
            let (count, mut cov) = (self.counts()[level], products[level].clone().mirrored());
            cov.add_outer(-1.0 / count, &sums[level], &sums[level]);
            let mean = (0..sizes[level]).map(|j| match level {
                0 if from.contains(&j) => 0.0,
                _ => {
                    layout.centre[if level == 0 { j } else { layout.columns[j] }]
                        + sums[level][j] / counts[level][j]
                }
            });
            let scales = Vec::from_iter(counts[level].iter().map(|count| count.sqrt().recip()));
            Moments { count, mean: mean.collect(), cov: cov.rescaled(&scales) }
        })
    }

    /// Gives the fixed covariates that are at one level their sample moments in `levels`, and
    /// returns their log-likelihood. The others have no likelihood that could be set apart.
    pub fn set_covariates(&self, blocks: &[Block], crude: &[Moments], levels: &mut [Moments]) -> Result<f64> {
        let mut loglik = 0.0;
        for (level, ((block, crude), moments)) in blocks.iter().zip(crude).zip(levels).enumerate() {
            let given =
                Vec::from_iter(block.given().iter().copied().filter(|&j| !self.layout.is_shared(level, j)));
            for &j in &given {
                moments.mean[j] = crude.mean[j];
                given.iter().for_each(|&k| moments.cov[(j, k)] = crude.cov[(j, k)]);
            }
            loglik += crude.select(&given).saturated_loglik()?;
        }
        Ok(loglik)
    }
}
