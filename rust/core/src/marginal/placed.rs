//! Classes that are copies of one model, each at its own coordinates.
//!
//! The model gives only densities and scores. The M-step is one scoring step on the expected
//! log-likelihood (Lange, 1995), and second derivatives are differences of the gradient.

use std::ops::Range;

use rand::RngExt;

use super::places::{Local, Place, Places, advanced};
use super::profiles::Partitions;
use super::{Component, Data, Membership, Mixture};
use crate::control::Control;
use crate::error::Feasible;
use crate::estimate::Run;
use crate::numeric::differences::jacobian;
use crate::numeric::random::Stream;
use crate::numeric::simd::Lane;
use crate::numeric::{Cholesky, Matrix, add_scaled};
use crate::params::Constraints;

/// Every class has the information of this many average units, besides that of its members.
const BALLAST: f64 = 0.5;
/// A start keeps a spread this far from 0, where its gradient would vanish.
const LEAST_SPREAD: f64 = 0.05;

/// The model within a class, with the data of all units.
pub trait Within: Send + Sync {
    type Prepared: Sync;
    /// One class's sums over units, linear in their weights.
    type Sums: Send + 'static;

    /// From the coordinates of the first classes.
    fn prepare(&self, classes: Vec<Vec<f64>>) -> Feasible<Self::Prepared>;

    /// As in [`Component`].
    fn add_log_densities(&self, prepared: &Self::Prepared, units: Range<usize>, densities: &mut [Lane]);

    fn sums(&self) -> Self::Sums;

    fn accumulate(
        &self,
        prepared: &Self::Prepared,
        units: Range<usize>,
        weights: &[Lane],
        sums: &mut [Self::Sums],
    );

    fn merge(&self, total: &mut Self::Sums, part: Self::Sums);

    /// The gradient, with a positive stand-in for the information.
    fn local(&self, own: &[f64], sums: Self::Sums) -> Local;

    /// Units × coordinates.
    fn scores(&self, class: usize, own: &[f64], units: Range<usize>) -> Feasible<Matrix>;

    /// The weighted sum of the scores, at coordinates that are visited only once.
    fn gradient(
        &self,
        class: usize,
        own: &[f64],
        units: Range<usize>,
        weights: &[f64],
    ) -> Feasible<Vec<f64>> {
        Ok(self.scores(class, own, units)?.t_apply(weights))
    }
}

/// What the search needs to know of a model. All but `places` are in one class's coordinates.
pub struct Outline<'a> {
    pub places: Places,
    /// For one class, from which the fit to all units begins.
    pub guess: Vec<f64>,
    /// The columns of Cholesky factors, diagonal entry first. A lone standard deviation is one too.
    pub spreads: Vec<Vec<usize>>,
    /// Other coordinates that are not coefficients, and so are not checked for separation.
    pub dispersions: Vec<usize>,
    /// Only bounds.
    pub bounds: Constraints,
    /// As [`Component::is_streamed`] and [`Component::is_rough`].
    pub is_streamed: bool,
    pub is_rough: bool,
    pub is_degenerate: Box<Verdict<'a>>,
    /// As [`Component::reordered`], unless the order of the classes is fixed.
    pub reordered: Option<Box<Reordering<'a>>>,
}

type Verdict<'a> = dyn Fn(&[f64], &[f64]) -> bool + Send + Sync + 'a;
type Reordering<'a> = dyn Fn(&[f64], &[usize]) -> Vec<f64> + Send + Sync + 'a;

pub struct Placed<'a, W> {
    within: W,
    outline: Outline<'a>,
    pooled: Option<Pooled>,
}

/// The fit with one class, around which starts are drawn.
struct Pooled {
    own: Vec<f64>,
    /// Of an average unit.
    information: Matrix,
    /// The coordinates that differ between classes, and the factor of their information.
    varying: Vec<usize>,
    factor: Cholesky,
    /// Of the units' whitened scores in those coordinates.
    partitions: Partitions,
}

impl<'a, W: Within> Placed<'a, W> {
    /// Starts need the `weights` of the units.
    pub fn new(within: W, outline: Outline<'a>, weights: Option<&[f64]>) -> Self {
        let mut placed = Self { within, outline, pooled: None };
        if let Some(weights) = weights {
            let single = Places(placed.outline.places.0[..1].to_vec());
            let places = std::mem::replace(&mut placed.outline.places, single);
            let pooled = placed.pool(weights, &places);
            (placed.outline.places, placed.pooled) = (places, pooled);
        }
        placed
    }

    /// Fits the only class, closely enough for starts of the classes in `places`.
    fn pool(&self, weights: &[f64], places: &Places) -> Option<Pooled> {
        let (single, whole) = (&self.outline.places, weights.iter().sum::<f64>());
        let mixture = Mixture::new(Membership::of(Data::empty(weights.len()), 1), self, weights);
        let run = Run::new(&mixture, single.gathered(std::slice::from_ref(&self.outline.guess))).ok()?;
        let params = run.clone().climb(&mixture, 0.05, 60, &Control::default()).ok()?.unwrap_or(run).params;
        let (own, sums) = (single.own(&params, 0), mixture.expect(&params, false).ok()?.statistics.pop()?);
        let information = self.within.local(&own, sums).information.scaled(whole.recip());
        let varying = Vec::from_iter((0..own.len()).filter(|&j| places.varies(j)));
        let mut among = information.select(&varying, &varying);
        (0..varying.len()).for_each(|j| among[(j, j)] += 1e-3 * among[(j, j)] + 1e-6);
        let factor = Cholesky::new(among).ok()?;
        let scores = self.within.scores(0, &own, 0..weights.len()).ok()?;
        let points = scores.select(&Vec::from_iter(0..weights.len()), &varying).dot_t(&factor.whitener());
        let partitions = Partitions::new(&points, weights, places.n_classes());
        Some(Pooled { own, information, varying, factor, partitions })
    }

    /// Each class takes one step from the pooled fit towards that of its part of a random partition.
    fn random_start(&self, pooled: &Pooled, stream: &mut Stream) -> Vec<f64> {
        let (places, mut own) = (&self.outline.places, pooled.own.clone());
        let (reach, shrinkage) = (stream.random_range(-0.5..0.7_f64).exp(), stream.random_range(0.4..1.0));
        for column in &self.outline.spreads {
            column.iter().for_each(|&j| own[j] *= shrinkage);
            own[column[0]] = own[column[0]].abs().max(LEAST_SPREAD);
        }
        let centre = places.gathered(&vec![own; places.n_classes()]);
        if pooled.varying.is_empty() {
            return centre;
        }
        let parts = pooled.partitions.draw(stream);
        let shifts = Vec::from_iter(parts.into_iter().map(|part| pooled.factor.finish_solve(part.mean)));
        let mut steps = vec![vec![0.0; pooled.own.len()]; shifts.len()];
        for (step, shift) in steps.iter_mut().zip(&shifts) {
            for (at, &j) in pooled.varying.iter().enumerate() {
                let origin = if matches!(places.0[0][j], Place::Fixed(_)) { shifts[0][at] } else { 0.0 };
                step[j] = reach * (shift[at] - origin);
            }
        }
        let mut step = places.gathered(&steps);
        places.limit(&mut step);
        self.advanced(&centre, &step)
    }

    fn advanced(&self, params: &[f64], step: &[f64]) -> Vec<f64> {
        let bounds = self.bounds();
        advanced(params, step, |next| {
            bounds.clamp(next);
            self.prepare(next).is_ok()
        })
    }

    /// In the parameters.
    fn bounds(&self) -> Constraints {
        let Outline { places, bounds, .. } = &self.outline;
        let each =
            |&(own, bound): &(usize, f64)| places.params(|j| j == own).into_iter().map(move |j| (j, bound));
        let all = |bounds: &[(usize, f64)]| bounds.iter().flat_map(each).collect();
        Constraints { lower: all(&bounds.lower), upper: all(&bounds.upper), ..Constraints::default() }
    }

    fn locals(&self, params: &[f64], statistics: Vec<W::Sums>) -> impl Iterator<Item = Local> {
        let classes = self.outline.places.classes(params).into_iter().zip(statistics);
        classes.map(|(own, sums)| self.within.local(&own, sums))
    }
}

impl<W: Within> Component for Placed<'_, W> {
    type Prepared = W::Prepared;
    type Statistics = Vec<W::Sums>;

    fn n_classes(&self) -> usize {
        self.outline.places.n_classes()
    }

    fn n_params(&self) -> usize {
        self.outline.places.n_params()
    }

    fn simplices(&self) -> Vec<Range<usize>> {
        Vec::new()
    }

    fn lower_bounds(&self) -> Vec<(usize, f64)> {
        self.bounds().lower
    }

    fn constraints(&self) -> Constraints {
        Constraints { lower: Vec::new(), ..self.bounds() }
    }

    fn is_exchangeable(&self) -> bool {
        self.outline.reordered.is_some()
    }

    fn is_streamed(&self) -> bool {
        self.outline.is_streamed
    }

    fn is_rough(&self) -> bool {
        self.outline.is_rough
    }

    fn is_degenerate(&self, params: &[f64], totals: &[f64]) -> bool {
        (self.outline.is_degenerate)(params, totals)
    }

    fn diverging(&self, params: &[f64], statistics: Self::Statistics) -> Feasible<Vec<Vec<f64>>> {
        let Outline { places, spreads, dispersions, .. } = &self.outline;
        let coefficients =
            places.params(|j| !spreads.iter().flatten().chain(dispersions).any(|&other| other == j));
        Local::total(places, self.locals(params, statistics)).separations(&coefficients)
    }

    fn start(&self, stream: &mut Stream) -> Vec<f64> {
        let start = self.pooled.as_ref().map(|pooled| self.random_start(pooled, stream));
        start.unwrap_or_else(|| vec![f64::NAN; self.n_params()])
    }

    fn prepare(&self, params: &[f64]) -> Feasible<W::Prepared> {
        self.within.prepare(self.outline.places.classes(params))
    }

    #[inline(always)]
    fn add_log_densities(&self, prepared: &W::Prepared, units: Range<usize>, densities: &mut [Lane]) {
        self.within.add_log_densities(prepared, units, densities);
    }

    fn statistics(&self) -> Self::Statistics {
        (0..self.n_classes()).map(|_| self.within.sums()).collect()
    }

    #[inline(always)]
    fn accumulate(
        &self,
        prepared: &W::Prepared,
        units: Range<usize>,
        weights: &[Lane],
        total: &mut Self::Statistics,
    ) {
        self.within.accumulate(prepared, units, weights, total);
    }

    fn merge(&self, total: &mut Self::Statistics, part: Self::Statistics) {
        total.iter_mut().zip(part).for_each(|(total, part)| self.within.merge(total, part));
    }

    fn maximize(&self, params: &[f64], statistics: Self::Statistics) -> Feasible<Vec<f64>> {
        let steadied = |Local { gradient, information }| match &self.pooled {
            Some(pooled) => Local { gradient, information: information.plus(BALLAST, &pooled.information) },
            None => Local { gradient, information },
        };
        let total = Local::total(&self.outline.places, self.locals(params, statistics).map(steadied));
        let bounds = self.bounds();
        let is_pressed = |j: usize| {
            bounds.bounds().any(|(param, bound, sign)| {
                param == j && params[j] == bound && sign * total.gradient[j] <= 0.0
            })
        };
        let mut step = total.step(&Vec::from_iter((0..params.len()).filter(|&j| !is_pressed(j))))?;
        self.outline.places.limit(&mut step);
        Ok(self.advanced(params, &step))
    }

    fn gradient(&self, params: &[f64], statistics: Self::Statistics) -> Vec<f64> {
        Local::total(&self.outline.places, self.locals(params, statistics)).gradient
    }

    fn scores(&self, params: &[f64], units: Range<usize>, weights: &Matrix) -> Matrix {
        let (places, mut total) = (&self.outline.places, Matrix::zeros(units.len(), params.len()));
        for (class, own) in places.classes(params).iter().enumerate() {
            let scores =
                self.within.scores(class, own, units.clone()).expect("the parameters have been prepared");
            places.add_scores(class, &scores, weights.col(class), &mut total);
        }
        total
    }

    fn add_curvature(&self, params: &[f64], units: Range<usize>, weights: &Matrix, total: &mut Matrix) {
        let places = &self.outline.places;
        for (class, own) in places.classes(params).iter().enumerate() {
            let (free, weights) = (Vec::from_iter(places.free(class).map(|(j, _)| j)), weights.col(class));
            let gradient = |moved: &[f64]| {
                let mut at = own.clone();
                free.iter().zip(moved).for_each(|(&j, &value)| at[j] = value);
                self.within.gradient(class, &at, units.clone(), weights)
            };
            let undefined = |_| Matrix::from_fn(own.len(), free.len(), |_, _| f64::NAN);
            let slopes =
                jacobian(&Vec::from_iter(free.iter().map(|&j| own[j])), &gradient).unwrap_or_else(undefined);
            let scores =
                self.within.scores(class, own, units.clone()).expect("the parameters have been prepared");
            let mut curvature = scores.weighted_gram(weights);
            for (at, &j) in free.iter().enumerate() {
                add_scaled(curvature.col_mut(j), 0.5, slopes.col(at));
                (0..own.len()).for_each(|i| curvature[(j, i)] += 0.5 * slopes[(i, at)]);
            }
            places.add_matrix(class, &curvature, total);
        }
    }

    fn reordered(&self, params: &[f64], order: &[usize]) -> Vec<f64> {
        self.outline.reordered.as_ref().map_or_else(|| params.to_vec(), |reordered| reordered(params, order))
    }
}
