//! A class model whose parameters are all free in each of several known groups.
//!
//! The likelihood is then a product over the groups, so each is searched on its own: a joint start
//! would have to be lucky in all of them at once.

use std::ops::Range;

use super::{Component, Data, Groups, Model, Outcomes, Simulate, Solution, Units};
use crate::control::Control;
use crate::error::{Error, Feasible, Result};
use crate::estimate::Run;
use crate::estimate::multistart::{self, Multistart, Record, Starts};
use crate::inference::Design;
use crate::numeric::random::Stream;
use crate::numeric::simd::Lane;
use crate::numeric::{Columns, Matrix, matching};
use crate::params::Constraints;

/// The parameters are those of the inner model for the first group, then for the second, and so on.
pub struct PerGroup<'m, M>(pub &'m M);

/// One component over all units, with one parameter vector for each group. A block of units costs
/// one pass for each group in it, so the units should be sorted by group.
pub struct Copies<'a, C> {
    inner: C,
    groups: Groups<'a>,
}

impl<C: Component> Copies<'_, C> {
    fn own(&self, group: usize) -> Range<usize> {
        group * self.inner.n_params()..(group + 1) * self.inner.n_params()
    }

    fn each<'p>(&self, params: &'p [f64]) -> impl Iterator<Item = &'p [f64]> {
        params.chunks(self.inner.n_params())
    }

    /// The runs of `units` that are in one group, with their rows of `weights`.
    fn runs(&self, units: Range<usize>, weights: &Matrix) -> Vec<(usize, Range<usize>, Matrix)> {
        let runs = self.groups.runs(units.clone()).map(|(group, run)| {
            let rows = Matrix::from_view(weights.view().subrows(run.start - units.start, run.len()));
            (group, run, rows)
        });
        runs.collect()
    }
}

impl<C: Component> Component for Copies<'_, C> {
    type Prepared = Vec<C::Prepared>;
    type Statistics = Vec<C::Statistics>;

    fn n_classes(&self) -> usize {
        self.inner.n_classes()
    }

    fn n_params(&self) -> usize {
        self.groups.count * self.inner.n_params()
    }

    fn n_copies(&self) -> usize {
        self.groups.count
    }

    fn simplices(&self) -> Vec<Range<usize>> {
        let shifted =
            |shift| self.inner.simplices().into_iter().map(move |run| run.start + shift..run.end + shift);
        (0..self.groups.count).flat_map(|group| shifted(self.own(group).start)).collect()
    }

    fn lower_bounds(&self) -> Vec<(usize, f64)> {
        let shifted =
            |shift| self.inner.lower_bounds().into_iter().map(move |(param, bound)| (param + shift, bound));
        (0..self.groups.count).flat_map(|group| shifted(self.own(group).start)).collect()
    }

    fn constraints(&self) -> Constraints {
        let inner = self.inner.constraints();
        let shifted = |group| inner.substituted(|param| (param + self.own(group).start, 1.0));
        (0..self.groups.count).map(shifted).fold(Constraints::default(), Constraints::and)
    }

    fn is_exchangeable(&self) -> bool {
        self.inner.is_exchangeable()
    }

    fn is_streamed(&self) -> bool {
        self.inner.is_streamed()
    }

    fn is_rough(&self) -> bool {
        self.inner.is_rough()
    }

    fn is_degenerate(&self, params: &[f64], totals: &[f64]) -> bool {
        self.each(params).any(|params| self.inner.is_degenerate(params, totals))
    }

    fn diverging(&self, params: &[f64], statistics: Self::Statistics) -> Feasible<Vec<Vec<f64>>> {
        let mut directions = Vec::new();
        for (group, statistics) in statistics.into_iter().enumerate() {
            for own in self.inner.diverging(&params[self.own(group)], statistics)? {
                let mut whole = vec![0.0; self.n_params()];
                whole[self.own(group)].copy_from_slice(&own);
                directions.push(whole);
            }
        }
        Ok(directions)
    }

    fn start(&self, stream: &mut Stream) -> Vec<f64> {
        self.inner.start(stream).repeat(self.groups.count)
    }

    fn prepare(&self, params: &[f64]) -> Feasible<Self::Prepared> {
        self.each(params).map(|params| self.inner.prepare(params)).collect()
    }

    #[inline(always)]
    fn add_log_densities(&self, prepared: &Self::Prepared, units: Range<usize>, densities: &mut [Lane]) {
        for group in self.groups.span(units.clone()) {
            let (members, mut own) = (self.groups.members(group, units.clone()), densities.to_vec());
            self.inner.add_log_densities(&prepared[group], units.clone(), &mut own);
            for (lane, own) in densities.iter_mut().zip(&own) {
                lane.update(|i, other| if members[i] > 0.0 { own[i] } else { other });
            }
        }
    }

    fn statistics(&self) -> Self::Statistics {
        (0..self.groups.count).map(|_| self.inner.statistics()).collect()
    }

    #[inline(always)]
    fn accumulate(
        &self,
        prepared: &Self::Prepared,
        units: Range<usize>,
        weights: &[Lane],
        total: &mut Self::Statistics,
    ) {
        for group in self.groups.span(units.clone()) {
            let (members, mut own) = (self.groups.members(group, units.clone()), weights.to_vec());
            for lane in &mut own {
                lane.update(|i, weight| weight * members[i]);
            }
            self.inner.accumulate(&prepared[group], units.clone(), &own, &mut total[group]);
        }
    }

    fn merge(&self, total: &mut Self::Statistics, part: Self::Statistics) {
        total.iter_mut().zip(part).for_each(|(total, part)| self.inner.merge(total, part));
    }

    fn maximize(&self, params: &[f64], statistics: Self::Statistics) -> Feasible<Vec<f64>> {
        let parts = self.each(params).zip(statistics).map(|(params, own)| self.inner.maximize(params, own));
        Ok(parts.collect::<Feasible<Vec<_>>>()?.concat())
    }

    fn gradient(&self, params: &[f64], statistics: Self::Statistics) -> Vec<f64> {
        self.each(params).zip(statistics).flat_map(|(params, own)| self.inner.gradient(params, own)).collect()
    }

    fn scores(&self, params: &[f64], units: Range<usize>, weights: &Matrix) -> Matrix {
        let mut scores = Matrix::zeros(units.len(), params.len());
        for (group, run, weights) in self.runs(units.clone(), weights) {
            let rows = Vec::from_iter(run.start - units.start..run.end - units.start);
            let own = self.inner.scores(&params[self.own(group)], run, &weights);
            scores.add_at(&rows, &Vec::from_iter(self.own(group)), &own);
        }
        scores
    }

    fn add_curvature(&self, params: &[f64], units: Range<usize>, weights: &Matrix, total: &mut Matrix) {
        for (group, run, weights) in self.runs(units, weights) {
            let places = Vec::from_iter(self.own(group));
            let mut own = Matrix::zeros(places.len(), places.len());
            self.inner.add_curvature(&params[self.own(group)], run, &weights, &mut own);
            total.add_at(&places, &places, &own);
        }
    }

    fn item_moments(&self, params: &[f64], units: Range<usize>, class: usize) -> Option<[Matrix; 2]> {
        let of_run = |(group, run)| self.inner.item_moments(&params[self.own(group)], run, class);
        let parts = self.groups.runs(units).map(of_run).collect::<Option<Vec<_>>>()?;
        Some([0, 1].map(|side| Matrix::stack_rows(&Vec::from_iter(parts.iter().map(|part| &part[side])))))
    }

    fn reordered(&self, params: &[f64], order: &[usize]) -> Vec<f64> {
        self.each(params).flat_map(|params| self.inner.reordered(params, order)).collect()
    }
}

impl<M: Model> Model for PerGroup<'_, M> {
    type Component<'a>
        = Copies<'a, M::Component<'a>>
    where
        Self: 'a;

    fn component<'a>(
        &'a self,
        data: Data<'a>,
        n_classes: usize,
        _: Option<&[usize]>,
        weights: Option<&[f64]>,
    ) -> Self::Component<'a> {
        Copies { inner: self.0.component(data, n_classes, None, weights), groups: groups_of(data) }
    }

    /// Each group's classes are matched to those of the largest group, by the units that they share.
    fn search<'a>(
        &'a self,
        data: Data<'a>,
        units: &Units<'a, Self>,
        starts: Starts,
        control: &Control,
    ) -> Result<(Solution, Record)> {
        let (joint, n_classes) = (units.mixture(), units.membership.n_classes);
        let mut parts: Vec<_> = groups_of(data).runs(0..data.n_units()).collect();
        parts.sort_by_key(|(_, run)| std::cmp::Reverse(run.len()));
        let (mut params, mut model) = (vec![0.0; joint.n_params()], None::<Vec<f64>>);
        let (mut searches, mut iterations) = (Vec::new(), 0);
        for (group, run) in parts {
            let part = Part::new(data, run.clone());
            let design = Design { frequency: Some(&units.weights[run]), ..Design::default() };
            let own = Units::collapsed(self.0, n_classes, part.data(), &design);
            let mixture = own.mixture();
            let (solution, record) = multistart::search(&mixture, starts, control)?;
            let mut found = solution.summit.params;
            let original = mixture.posterior(model.get_or_insert_with(|| found.clone()))?;
            if own.component.is_exchangeable() {
                found = mixture.reordered(&found, &matching(&mixture.overlap(&original, &found)?));
            }
            joint.of_group(group).zip(found).for_each(|(param, value)| params[param] = value);
            iterations = iterations.max(solution.summit.iterations);
            searches.push((record, solution.summit.loglik));
        }
        let mut run = Run::new(&joint, params)?;
        run.iterations = iterations;
        let solution = joint.finish(run, starts.max_iter, control)?;
        let solution = solution
            .ok_or_else(|| Error::Model("a class is empty in one group. Fit fewer classes.".into()))?;
        // The record is that of the least replicated group, with the others at their best.
        let least = searches.into_iter().min_by_key(|(record, _)| record.n_best);
        let (mut record, best) = least.expect("there is a group");
        record.logliks.iter_mut().for_each(|loglik| *loglik += solution.summit.loglik - best);
        Ok((solution, record))
    }

    fn structural_deficiency(&self, n_classes: usize) -> Result<(usize, Vec<usize>)> {
        self.0.structural_deficiency(n_classes)
    }
}

impl<M: Model> Simulate for PerGroup<'_, M> {
    fn simulate(
        &self,
        data: Data<'_>,
        n_classes: usize,
        params: &[f64],
        classes: &[usize],
        stream: &mut Stream,
        outcomes: &mut Outcomes,
    ) {
        let groups = groups_of(data);
        let size = params.len() / groups.count;
        for (group, run) in groups.runs(0..data.n_units()) {
            let part = Part::new(data, run.clone());
            let mut drawn = part.outcomes.clone();
            self.0.simulate(
                part.data(),
                n_classes,
                &params[group * size..][..size],
                &classes[run],
                stream,
                &mut drawn,
            );
            restore(&mut outcomes.codes, &drawn.codes, data.codes.rows(), &part.rows);
            restore(&mut outcomes.values, &drawn.values, data.values.rows(), &part.rows);
        }
    }
}

fn groups_of(data: Data<'_>) -> Groups<'_> {
    data.groups.expect("a model for each group comes with groups")
}

/// A copy of a run of units, as data without groups.
struct Part {
    rows: Range<usize>,
    outcomes: Outcomes,
    bounds: Option<Vec<u32>>,
    covariates: Matrix,
}

impl Part {
    fn new(data: Data<'_>, units: Range<usize>) -> Self {
        let row = |unit: usize| data.bounds.map_or(unit, |bounds| bounds[unit] as usize);
        let rows = row(units.start)..row(units.end);
        let from_zero = |unit| (row(unit) - rows.start) as u32;
        Self {
            outcomes: Outcomes { codes: cut(data.codes, &rows), values: cut(data.values, &rows) },
            bounds: data.bounds.map(|_| (units.start..=units.end).map(from_zero).collect()),
            covariates: Matrix::from_vec(units.len(), data.covariates.cols(), cut(data.covariates, &units)),
            rows,
        }
    }

    fn data(&self) -> Data<'_> {
        let (Outcomes { codes, values }, n_rows) = (&self.outcomes, self.rows.len());
        Data {
            codes: Columns::new(codes, n_rows, codes.len() / n_rows),
            values: Columns::new(values, n_rows, values.len() / n_rows),
            bounds: self.bounds.as_deref(),
            covariates: Columns::new(
                self.covariates.as_slice(),
                self.covariates.rows(),
                self.covariates.cols(),
            ),
            groups: None,
        }
    }
}

fn cut<T: Copy>(columns: Columns<'_, T>, rows: &Range<usize>) -> Vec<T> {
    (0..columns.cols()).flat_map(|j| &columns.col(j)[rows.clone()]).copied().collect()
}

/// The reverse of `cut`.
fn restore<T: Copy>(whole: &mut [T], part: &[T], n_rows: usize, rows: &Range<usize>) {
    for (column, part) in whole.chunks_mut(n_rows).zip(part.chunks(rows.len())) {
        column[rows.clone()].copy_from_slice(part);
    }
}
