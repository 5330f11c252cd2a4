//! Local dependence: what the classes leave of the association in each pair of items.
//!
//! ```text
//! uᵢ = Σₖ τᵢₖ (aᵢ − E[aᵢ | k]) ⊗ (bᵢ − E[bᵢ | k])
//! ```
//!
//! is the score of an association that is equal in all classes, for the values or level indicators
//! `a` and `b`. The test takes out of `u` what the model's own scores explain, and weighs its total
//! by the variance under the design (Boos, 1992).
//!
//! Most of that variance can come from answers that are rare in a class, and a sample that happens to
//! lack them has both a large total and a small variance. So the shortfall of `Ĝ` from `G` is added:
//!
//! ```text
//! Ĝ = Σᵢₖ τᵢₖ rₐrₐᵀ ⊗ r_b r_bᵀ     G = Σᵢₖ τᵢₖ Cov[aᵢ | k] ⊗ Cov[bᵢ | k]     rₐ = aᵢ − E[aᵢ | k]
//! ```
//!
//! They have the same expectation under the model, so this vanishes in large samples.

use std::ops::Range;

use super::driver::Fit;
use super::{Component, Job, Mixture, Model, Point, Spec, Units, ZERO};
use crate::error::{Error, Feasible, Result};
use crate::inference::{Design, Scores};
use crate::numeric::{Cholesky, Matrix, dot};
use crate::parallel;

/// Pairs are taken together until they have this many scores.
const BATCH: usize = 256;
/// A direction with a smaller share of its variance left is one that the model has fitted already.
const SPENT: f64 = 1e-8;

/// The columns of two items in `Component::item_moments`.
pub type Pair = [Range<usize>; 2];

/// For each pair, a column of Pearson's χ² for its table, the score statistic, and the latter's df.
pub struct Dependence<'a> {
    pub fit: Fit<'a>,
    pub params: &'a [f64],
    pub pairs: &'a [Pair],
}

impl Job for Dependence<'_> {
    type Output = Result<Matrix>;

    fn run<M: Model>(self, spec: &Spec, model: &M) -> Result<Matrix> {
        let Self { fit: Fit { data, design, control }, params, pairs } = self;
        let units = Units::new(model, spec.n_classes, data, &design);
        let mixture = units.mixture();
        mixture
            .component
            .item_moments(mixture.split(params).1, 0..1, 0)
            .ok_or_else(|| Error::Model("this model has no items.".into()))?;
        let chart = mixture.chart(params);
        let point = Point::new(&mixture, &chart, params)?;
        let mut information = point.first_order();
        for j in chart.constraints().held(&chart.free(params)) {
            (0..information.rows()).for_each(|i| (information[(i, j)], information[(j, i)]) = (0.0, 0.0));
        }
        let root = inverse_root(&information, &information.unit_scales())?;
        let step = BATCH
            / pairs
                .iter()
                .map(|pair| free(&pair[0]).len() * free(&pair[1]).len())
                .fold(1, usize::max)
                .min(BATCH);
        let batches: Vec<&[Pair]> = pairs.chunks(step).collect();
        let columns = parallel::map(batches.len(), |batch| {
            control.check()?;
            Ok(Residuals { mixture: &mixture, point: &point, params, pairs: batches[batch], fitted: None }
                .statistics(&root, &design)?)
        });
        Ok(Matrix::from_vec(3, pairs.len(), columns.into_iter().collect::<Result<Vec<_>>>()?.concat()))
    }
}

/// An item's columns without the first level, which the others determine.
fn free(columns: &Range<usize>) -> Range<usize> {
    columns.start + usize::from(columns.len() > 1)..columns.end
}

/// `R` with `RRᵀ` a generalized inverse of `matrix`, judged after multiplying by `scales`.
fn inverse_root(matrix: &Matrix, scales: &[f64]) -> Feasible<Matrix> {
    let (values, vectors) = matrix.clone().rescaled(scales).eigen()?;
    let first = values.partition_point(|&value| value < SPENT);
    Ok(Matrix::from_fn(values.len(), values.len() - first, |i, j| {
        scales[i] * vectors[(i, first + j)] / values[first + j].sqrt()
    }))
}

/// For each unit, the entries of an item's `rrᵀ` and of its covariance in a class. A numeric item has `r²`
/// for both.
fn second_moments(columns: &Range<usize>, observed: &Matrix, expected: &Matrix) -> [Matrix; 2] {
    let (first, size) = (free(columns).start, free(columns).len());
    [false, columns.len() > 1].map(|is_modelled| {
        Matrix::from_fn(observed.rows(), size * size, |i, entry| {
            let (j, k) = (first + entry / size, first + entry % size);
            match is_modelled {
                true => expected[(i, j)] * (f64::from(j == k) - expected[(i, k)]),
                false => (observed[(i, j)] - expected[(i, j)]) * (observed[(i, k)] - expected[(i, k)]),
            }
        })
    })
}

/// `F` such that `FFᵀ` is the positive part of `expected − seen`, in the metric of `expected`.
fn shortfall(seen: &Matrix, expected: &Matrix) -> Feasible<Matrix> {
    let root = inverse_root(expected, &expected.unit_scales())?;
    if root.cols() == 0 {
        return Ok(root);
    }
    let (shares, vectors) = root.sandwich(seen).eigen()?;
    let lacking = |i: usize, j: usize| vectors[(i, j)] * (1.0 - shares[j]).max(0.0).sqrt();
    Ok(expected.dot(&root).dot(&Matrix::from_fn(shares.len(), shares.len(), lacking)))
}

struct Residuals<'a, C: Component> {
    mixture: &'a Mixture<'a, C>,
    point: &'a Point<'a, C>,
    params: &'a [f64],
    pairs: &'a [Pair],
    /// The coefficients of `u` on the model's scores, once they are known.
    fitted: Option<Matrix>,
}

impl<C: Component> Residuals<'_, C> {
    fn cells(&self, of: fn(&Range<usize>) -> Range<usize>) -> impl Iterator<Item = (usize, usize)> {
        self.pairs.iter().flat_map(move |[a, b]| of(a).flat_map(move |a| of(b).map(move |b| (a, b))))
    }

    /// Calls `visit` with each class's posterior, and the items' observed and expected values in it.
    fn each_class(&self, units: Range<usize>, mut visit: impl FnMut(&[f64], Matrix, Matrix)) {
        let posterior = self.point.posterior(units.clone());
        for class in (0..posterior.cols()).filter(|_| !units.is_empty()) {
            let moments =
                self.mixture.component.item_moments(self.mixture.split(self.params).1, units.clone(), class);
            let [observed, expected] = moments.expect("the model has items");
            visit(posterior.col(class), observed, expected);
        }
    }

    /// The observed and the expected count of every cell.
    fn tables(&self) -> Vec<[f64; 2]> {
        let mut counts = vec![[0.0; 2]; self.cells(Range::clone).count()];
        for units in parallel::blocks(0..self.n_units(), 256) {
            self.each_class(units.clone(), |posterior, observed, expected| {
                for (side, values) in [observed, expected].iter().enumerate() {
                    let weighted = Matrix::from_fn(values.rows(), values.cols(), |i, j| {
                        self.mixture.weights[units.start + i] * posterior[i] * values[(i, j)]
                    });
                    for (count, (a, b)) in counts.iter_mut().zip(self.cells(Range::clone)) {
                        count[side] += dot(weighted.col(a), values.col(b));
                    }
                }
            });
        }
        counts
    }

    /// `Ĝ` and `G` of each pair, with these weights on the units.
    fn complete_variances(&self, weights: Option<&[f64]>) -> Vec<[Matrix; 2]> {
        let sizes = |pair: &Pair| pair.each_ref().map(|columns| free(columns).len());
        let zeros = |[a, b]: [usize; 2]| [(); 2].map(|()| Matrix::zeros(a * b, a * b));
        let mut totals = Vec::from_iter(self.pairs.iter().map(sizes).map(zeros));
        for units in parallel::blocks(0..self.n_units(), 256) {
            self.each_class(units.clone(), |posterior, observed, expected| {
                let weight = |i: usize| posterior[i] * weights.map_or(1.0, |all| all[units.start + i]);
                for (pair, totals) in self.pairs.iter().zip(&mut totals) {
                    let [first, second] =
                        pair.each_ref().map(|item| second_moments(item, &observed, &expected));
                    let [a, b] = sizes(pair);
                    for ((total, first), second) in totals.iter_mut().zip(first).zip(second) {
                        let sums = Matrix::from_fn(first.rows(), a * a, |i, j| weight(i) * first[(i, j)])
                            .t_dot(&second);
                        for (i, j) in (0..a * b).flat_map(|i| (0..a * b).map(move |j| (i, j))) {
                            total[(i, j)] += sums[(i / b * a + j / b, i % b * b + j % b)];
                        }
                    }
                }
            });
        }
        totals
    }

    fn statistics(mut self, root: &Matrix, design: &Design) -> Feasible<Vec<f64>> {
        let (weights, size) = (self.mixture.weights, self.cells(free).count());
        let (mut totals, mut squares, mut cross) =
            (vec![0.0; size], vec![0.0; size], Matrix::zeros(root.rows(), size));
        for units in parallel::blocks(0..weights.len(), 256) {
            let mut own = self.scores(units.clone());
            for j in 0..size {
                for (value, weight) in own.col_mut(j).iter_mut().zip(&weights[units.clone()]) {
                    squares[j] += weight * value.powi(2);
                    *value *= weight;
                    totals[j] += *value;
                }
            }
            cross = cross.plus(1.0, &self.point.scores(units).t_dot(&own));
        }
        self.fitted = Some(root.dot(&root.t_dot(&cross)));
        let (variance, mut tables) = (design.meat(&self), self.tables().into_iter());
        // A level that some class never gives can leave a score that is 0 but for rounding.
        let scales: Vec<f64> = squares
            .iter()
            .map(|&square| if square > ZERO.sqrt() { square.sqrt().recip() } else { 0.0 })
            .collect();
        let (mut found, mut first) = (Vec::new(), 0);
        let complete = self.complete_variances(design.squared_weights().as_deref());
        for ([a, b], [seen, expected]) in self.pairs.iter().zip(complete) {
            let cells = tables.by_ref().take(a.len() * b.len()).filter(|cell| cell[1] > 0.0);
            let pearson: f64 =
                cells.map(|[observed, expected]| (observed - expected).powi(2) / expected).sum();
            let own = first..first + free(a).len() * free(b).len();
            let places = Vec::from_iter(own.clone());
            let axes = inverse_root(&variance.select(&places, &places), &scales[own.clone()])?;
            let (total, lacking) =
                (axes.t_apply(&totals[own.clone()]), shortfall(&seen, &expected)?.t_dot(&axes));
            let precision =
                Cholesky::new(lacking.gram().plus(1.0, &Matrix::identity(total.len())))?.inverse();
            found.extend([pearson, dot(&total, &precision.apply(&total)), total.len() as f64]);
            first = own.end;
        }
        Ok(found)
    }
}

impl<C: Component> Scores for Residuals<'_, C> {
    fn n_units(&self) -> usize {
        self.mixture.weights.len()
    }

    fn scores(&self, units: Range<usize>) -> Matrix {
        let mut total = Matrix::zeros(units.len(), self.cells(free).count());
        self.each_class(units.clone(), |posterior, observed, expected| {
            let residuals = observed.plus(-1.0, &expected);
            for (j, (a, b)) in self.cells(free).enumerate() {
                let products = residuals.col(a).iter().zip(residuals.col(b)).zip(posterior);
                total
                    .col_mut(j)
                    .iter_mut()
                    .zip(products)
                    .for_each(|(total, ((a, b), share))| *total += share * a * b);
            }
        });
        match &self.fitted {
            Some(fitted) => total.plus(-1.0, &self.point.scores(units).dot(fitted)),
            None => total,
        }
    }
}
