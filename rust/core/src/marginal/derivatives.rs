//! Scores and the observed information of a mixture, and the objective that Newton's method sees.
//!
//! With `gₖ = πₖ fₖ`, a unit's score is `s = Σₖ τₖ ∂ ln gₖ`, and (Louis, 1982)
//!
//! ```text
//! −∂²ℓ = Σᵢ wᵢ sᵢsᵢᵀ − Σᵢₖ wᵢ τᵢₖ ∂²gₖ / gₖ
//! ```

use std::ops::Range;

use super::chart::{Chart, ZERO};
use super::mixture::Block;
use super::{Component, Mixture};
use crate::error::Feasible;
use crate::estimate::{Curvature, Objective};
use crate::inference::{Scores, cross_product};
use crate::numeric::Matrix;
use crate::numeric::simd::Lane;
use crate::parallel;

/// A mixture at one parameter vector. Its scores and information are in the coordinates of `chart`.
pub struct Point<'a, C: Component> {
    mixture: &'a Mixture<'a, C>,
    chart: &'a Chart,
    params: &'a [f64],
    prepared: C::Prepared,
}

/// Both kinds of information, in free coordinates.
#[derive(Debug, Clone)]
pub struct Information {
    pub at: Vec<f64>,
    pub first_order: Matrix,
    pub observed: Matrix,
}

impl<C: Component> Mixture<'_, C> {
    /// The log-likelihood and its gradient.
    pub fn gradient(&self, params: &[f64]) -> Feasible<(f64, Vec<f64>)> {
        let mut total = self.expect(params, false)?;
        total.gradient.extend(self.component.gradient(self.split(params).1, total.statistics));
        Ok((total.loglik, total.gradient))
    }
}

impl<'a, C: Component> Point<'a, C> {
    pub fn new(mixture: &'a Mixture<'a, C>, chart: &'a Chart, params: &'a [f64]) -> Feasible<Self> {
        Ok(Self { mixture, chart, params, prepared: mixture.prepare(params)? })
    }

    pub(super) fn posterior(&self, units: Range<usize>) -> Matrix {
        self.mixture.posterior_of(self.params, &self.prepared, units)
    }

    pub fn first_order(&self) -> Matrix {
        cross_product(self, Some(self.mixture.weights))
    }

    pub fn information(&self) -> Information {
        let (first_order, n_units) = (self.first_order(), self.n_units());
        if !self.mixture.component.has_curvature() {
            return Information {
                at: self.chart.free(self.params),
                first_order,
                observed: self.differenced(),
            };
        }
        let add = |a: (Matrix, Matrix), b: (Matrix, Matrix)| (a.0.plus(1.0, &b.0), a.1.plus(1.0, &b.1));
        let task = |units: Range<usize>| (self.membership_rows(units.clone()), self.component_block(units));
        let (rows, block) = parallel::reduce(0..n_units, self.at_once((n_units / 8).max(2500)), &task, &add);
        // `rows` has the membership rows of the whole matrix, and `block` the component's corner.
        let shift = rows.rows();
        let whole = Matrix::from_fn(rows.cols(), rows.cols(), |i, j| {
            if i.min(j) < shift { rows[(i.min(j), i.max(j))] } else { block[(i - shift, j - shift)] }
        });
        let reduce = |matrix: &Matrix| self.chart.reduce_columns(&Matrix::default(), matrix);
        let observed = first_order.clone().plus(-1.0, &reduce(&reduce(&whole).transpose()));
        Information { at: self.chart.free(self.params), first_order, observed }
    }

    /// How many units to take at once.
    fn at_once(&self, streamed: usize) -> usize {
        if self.mixture.component.is_streamed() { streamed } else { self.n_units().max(1) }
    }

    /// `−∂²ℓ` by differences of the gradient: central, but for a parameter that is next to its bound.
    /// A small parameter may be a probability or a variance, so its step is small too.
    fn differenced(&self) -> Matrix {
        let (free, lower) = (self.chart.free(self.params), self.chart.constraints().lower);
        let steps = Vec::from_iter(free.iter().map(|value| (1e-3 * value.abs()).clamp(1e-8, 1e-5)));
        let gradient = |free: &[f64]| -> Feasible<Vec<f64>> {
            Ok(self.chart.reduce(&self.mixture.gradient(&self.chart.params(free)?)?.1))
        };
        let centre = gradient(&free).expect("the point has been evaluated");
        let columns = parallel::map(free.len(), |j| {
            let bound = lower.iter().find(|bound| bound.0 == j).map_or(f64::NEG_INFINITY, |bound| bound.1);
            let [above, below] = [steps[j], -steps[j]].map(|step| {
                let mut moved = free.clone();
                moved[j] += step;
                let found = (moved[j] > bound).then(|| gradient(&moved).ok()).flatten();
                found.map_or_else(|| (free[j], centre.clone()), |found| (moved[j], found))
            });
            Vec::from_iter(above.1.iter().zip(&below.1).map(|(high, low)| (low - high) / (above.0 - below.0)))
        });
        // Of an entry's two estimates, the one from the longer step has less rounding error.
        Matrix::from_fn(free.len(), free.len(), |i, j| {
            let (a, b) = (steps[j].powi(2), steps[i].powi(2));
            (a * columns[j][i] + b * columns[i][j]) / (a + b)
        })
    }

    /// `Σᵢₖ wᵢ τᵢₖ ∂²fₖ / fₖ`.
    fn component_block(&self, units: Range<usize>) -> Matrix {
        let (mixture, within) = (self.mixture, self.mixture.split(self.params).1);
        let mut total = Matrix::zeros(within.len(), within.len());
        for units in parallel::blocks(units, self.at_once(512)) {
            let posterior = mixture.posterior_of(self.params, &self.prepared, units.clone());
            let weights = Matrix::from_fn(units.len(), posterior.cols(), |i, k| {
                posterior[(i, k)] * mixture.weights[units.start + i]
            });
            mixture.component.add_curvature(within, units, &weights, &mut total);
        }
        total
    }

    /// `Σᵢₖ wᵢ τᵢₖ ∂²gₖ / gₖ` where one derivative is in a membership parameter. The mixed ones
    /// are the component's gradient under the weights `wᵢ τᵢₖ ∂ ln πₖ`.
    fn membership_rows(&self, units: Range<usize>) -> Matrix {
        let Mixture { membership, component, .. } = self.mixture;
        let size = membership.n_params();
        let mut corner = membership.blocks();
        let mut statistics: Vec<_> = (0..size).map(|_| component.statistics()).collect();
        let mut tilted = vec![Lane::ZERO; membership.n_classes];
        self.mixture.sweep(
            self.params,
            &self.prepared,
            units,
            #[inline(always)]
            |Block { units, weights, priors, posterior, .. }| {
                for (first, statistics) in (1..).zip(statistics.chunks_mut(membership.n_terms())) {
                    let (prior, after) = (&priors.shares[first], &posterior[first]);
                    for (term, statistics) in priors.terms.iter().zip(&mut statistics[priors.first..]) {
                        for (class, (lane, share)) in tilted.iter_mut().zip(&*posterior).enumerate() {
                            let same = f64::from(class == first);
                            *lane = Lane::from_fn(|i| weights[i] * share[i] * (same - prior[i]) * term[i]);
                        }
                        component.accumulate(&self.prepared, units.clone(), &tilted, statistics);
                    }
                    for (second, (other, other_after)) in
                        priors.shares.iter().zip(&*posterior).enumerate().take(first + 1).skip(1)
                    {
                        let same = f64::from(first == second);
                        let factor = Lane::from_fn(|i| {
                            weights[i]
                                * ((after[i] - prior[i]) * (same - other[i])
                                    - prior[i] * (other_after[i] - other[i]))
                        });
                        membership.add_block(priors, (first, second), &factor, &mut corner);
                    }
                }
            },
        );
        let (corner, within) = (membership.completed(&corner), self.mixture.split(self.params).1);
        let mixed: Vec<_> =
            statistics.into_iter().map(|statistics| component.gradient(within, statistics)).collect();
        Matrix::from_fn(
            size,
            self.params.len(),
            |i, j| if j < size { corner[(i, j)] } else { mixed[i][j - size] },
        )
    }
}

impl<C: Component> Scores for Point<'_, C> {
    fn n_units(&self) -> usize {
        self.mixture.weights.len()
    }

    fn scores(&self, units: Range<usize>) -> Matrix {
        let Mixture { membership, component, .. } = self.mixture;
        let mut posterior = Matrix::zeros(units.len(), membership.n_classes);
        let mut logits = Matrix::zeros(units.len(), membership.n_params());
        self.mixture.sweep(self.params, &self.prepared, units.clone(), |block| {
            let (start, count) = (block.units.start - units.start, block.units.len());
            for (class, (after, before)) in block.posterior.iter().zip(&block.priors.shares).enumerate() {
                posterior.col_mut(class)[start..][..count].copy_from_slice(&after[..count]);
                for (j, term) in block.priors.terms.iter().enumerate().filter(|_| class > 0) {
                    let scores = Lane::from_fn(|i| (after[i] - before[i]) * term[i]);
                    logits.col_mut((class - 1) * membership.n_terms() + block.priors.first + j)[start..]
                        [..count]
                        .copy_from_slice(&scores[..count]);
                }
            }
        });
        self.chart
            .reduce_columns(&logits, &component.scores(self.mixture.split(self.params).1, units, &posterior))
    }
}

/// `−ℓ` in the free coordinates of a chart.
pub(super) struct Charted<'a, C> {
    pub mixture: &'a Mixture<'a, C>,
    pub chart: &'a Chart,
}

impl<C: Component> Charted<'_, C> {
    /// The information at `free`, which has been evaluated.
    ///
    /// Where it is costly, that of a point within 0.003 standard errors, with the same
    /// probabilities at 0, serves again.
    pub fn information<'w>(&self, free: &[f64], known: &'w mut Option<Information>) -> &'w Information {
        let costly = self.mixture.weights.len() as f64 * (free.len() as f64).powi(2) > 1e9
            || !self.mixture.component.has_curvature();
        known.take_if(|known| {
            let pairs = || known.at.iter().zip(free);
            let distance: f64 = pairs()
                .zip(known.observed.diagonal())
                .map(|((a, b), scale)| (a - b).powi(2) * scale.abs())
                .sum();
            known.at != free
                && !(costly && distance < 1e-5 && pairs().all(|(a, b)| (*a == ZERO) == (*b == ZERO)))
        });
        known.get_or_insert_with(|| {
            let at = |params: Vec<f64>| Ok(Point::new(self.mixture, self.chart, &params)?.information());
            self.chart.params(free).and_then(at).expect("the point has been evaluated")
        })
    }
}

impl<C: Component> Objective for Charted<'_, C> {
    type Workspace = Option<Information>;

    fn workspace(&self) -> Self::Workspace {
        None
    }

    fn evaluate(&self, free: &[f64], gradient: &mut [f64], _: &mut Self::Workspace) -> Feasible<f64> {
        let (loglik, slopes) = self.mixture.gradient(&self.chart.params(free)?)?;
        gradient.iter_mut().zip(self.chart.reduce(&slopes)).for_each(|(entry, slope)| *entry = -slope);
        Ok(-loglik)
    }

    /// Always the Hessian: EM has come close already, and nothing cheaper is of use there.
    fn curvature(&self, _: Curvature, free: &[f64], known: &mut Self::Workspace) -> Matrix {
        self.information(free, known).observed.clone()
    }
}
