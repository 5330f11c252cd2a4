//! Multivariate normal classes as the component of a mixture.

use std::ops::Range;

use super::Profiles;
use super::derivatives::Residuals;
use super::slopes::Slopes;
use super::starts::Sample;
use super::structure::{Scatter, Sharing, Structure};
use crate::control::Control;
use crate::error::Feasible;
use crate::estimate::Run;
use crate::estimate::multistart::Multistart;
use crate::inference::Design;
use crate::marginal::normal::{Density, NEGLIGIBLE, NormalRows, Spread, Sums};
use crate::marginal::{Component, Data, MOST_FOR_NEWTON, Units};
use crate::numeric::distributions::LN_2PI;
use crate::numeric::random::Stream;
use crate::numeric::simd::{self, Cell, Lane};
use crate::numeric::{Columns, Matrix, add_scaled};

/// Turns in the M-step of a structure without a closed form.
const ROUNDS: usize = 2;

pub struct Normal<'a> {
    /// Standardized. A row's constant is `−½ Σ ln 2π sⱼ²` over its observed variables, whose SDs were `sⱼ`.
    rows: NormalRows<'a>,
    scales: &'a [f64],
    structure: Structure,
    sample: Sample,
}

impl<'a> Normal<'a> {
    /// Starts need the `weights` of the rows.
    pub(super) fn new(
        values: Columns<'a>,
        structure: Structure,
        scales: &'a [f64],
        weights: Option<&[f64]>,
    ) -> Self {
        let mut constants = vec![0.0; values.rows()];
        for (j, scale) in scales.iter().enumerate() {
            let term = 0.5 * LN_2PI + scale.ln();
            for (constant, value) in constants.iter_mut().zip(values.col(j)) {
                *constant -= if value.is_nan() { 0.0 } else { term };
            }
        }
        let sample = weights.map(|weights| Sample::new(values, weights, &structure)).unwrap_or_default();
        Self {
            rows: NormalRows { values, constants, is_diagonal: structure.is_diagonal() },
            scales,
            structure,
            sample,
        }
    }

    /// The better of two runs of EM on the sample alone, where the slow early iterations cost little.
    fn rehearsed_start(&self, stream: &mut Stream) -> Option<Vec<f64>> {
        let (Sample { rows, weights, .. }, size) = (&self.sample, self.structure.size);
        let values = self.rows.select(rows.iter().copied());
        let data =
            Data { values: Columns::new(values.as_slice(), rows.len(), size), ..Data::empty(rows.len()) };
        let model = Profiles { sharing: self.structure.sharing, scales: self.scales.to_vec() };
        let mut units = Units::new(&model, self.n_classes(), data, &Design::default());
        units.weights.clone_from(weights);
        let mixture = units.mixture();
        let run = |_| {
            let start =
                [vec![0.0; self.n_classes() - 1], self.sample.start(&self.structure, stream)].concat();
            let run =
                Run::new(&mixture, start).ok()?.climb(&mixture, 0.2, 100, &Control::default()).ok()??;
            (!mixture.is_degenerate(&run.params)).then_some(run)
        };
        let best = (0..2).filter_map(run).max_by(|a, b| a.loglik.total_cmp(&b.loglik))?;
        Some(mixture.split(&best.params).1.to_vec())
    }

    /// In the class's own coordinates. By Fisher's identity it is that of the completed rows.
    fn class_gradient(&self, params: &[f64], class: usize, Sums { count, first, second }: Sums) -> Vec<f64> {
        let class = self.structure.class(params, class);
        match self.structure.density(&class).expect("the parameters have been prepared").spread {
            Spread::Diagonal { variances, .. } => {
                let spreads = second
                    .col(0)
                    .iter()
                    .zip(&variances)
                    .map(|(sum, variance)| 0.5 * (sum / variance - count));
                first.iter().zip(&variances).map(|(sum, variance)| sum / variance).chain(spreads).collect()
            }
            Spread::Full { precision, .. } => {
                let excess = precision.sandwich(&second).plus(-count, &precision);
                [precision.apply(&first), Slopes::new(&self.structure, &class).gradient(&excess)].concat()
            }
        }
    }
}

impl Component for Normal<'_> {
    type Prepared = Vec<Density>;
    /// What `Density::accumulate` sums, class after class.
    type Statistics = Vec<Cell>;

    fn n_classes(&self) -> usize {
        self.structure.n_classes
    }

    fn n_params(&self) -> usize {
        self.structure.n_params()
    }

    fn simplices(&self) -> Vec<Range<usize>> {
        Vec::new()
    }

    /// A class that collapses altogether fails in `prepare`. This finds the finite maxima at which
    /// a class has fitted a few points that happen to lie close to a point or a plane.
    fn is_degenerate(&self, params: &[f64], totals: &[f64]) -> bool {
        let Structure { sharing, size, .. } = self.structure;
        let can_flatten = !self.structure.is_diagonal() && sharing[1..].contains(&Sharing::Variable);
        let few = 2.0 * if can_flatten { size as f64 + 2.0 } else { 3.0 };
        if totals.iter().all(|&total| total >= few) {
            return false;
        }
        let Ok(densities) = self.prepare(params) else { return true };
        let shares = totals.iter().map(|total| total / totals.iter().sum::<f64>());
        let parts = self.structure.classes(params).into_iter().zip(shares);
        let parts = parts.map(|(class, share)| self.structure.covariance(&class).scaled(share));
        let pooled = parts.reduce(|sum, part| sum.plus(1.0, &part)).unwrap_or_default();
        densities.iter().zip(totals).any(|(density, &total)| total < few && density.is_thin(&pooled))
    }

    fn start(&self, stream: &mut Stream) -> Vec<f64> {
        let is_large =
            self.rows.values.rows() >= 4 * self.sample.rows.len() && self.n_params() <= MOST_FOR_NEWTON;
        let rehearsed = if is_large { self.rehearsed_start(stream) } else { None };
        rehearsed.unwrap_or_else(|| self.sample.start(&self.structure, stream))
    }

    fn prepare(&self, params: &[f64]) -> Feasible<Vec<Density>> {
        self.structure.classes(params).iter().map(|class| self.structure.density(class)).collect()
    }

    #[inline(always)]
    fn add_log_densities(&self, densities: &Vec<Density>, units: Range<usize>, lanes: &mut [Lane]) {
        self.rows.add_log_densities(densities, units, lanes);
    }

    fn statistics(&self) -> Vec<Cell> {
        self.rows.statistics(self.n_classes())
    }

    #[inline(always)]
    fn accumulate(
        &self,
        densities: &Vec<Density>,
        units: Range<usize>,
        weights: &[Lane],
        total: &mut Vec<Cell>,
    ) {
        self.rows.accumulate(densities, units, weights, total);
    }

    fn merge(&self, total: &mut Vec<Cell>, part: Vec<Cell>) {
        total.iter_mut().zip(&part).for_each(|(total, part)| total.add(part));
    }

    fn maximize(&self, params: &[f64], statistics: Vec<Cell>) -> Feasible<Vec<f64>> {
        let (classes, mut scatters) = (self.structure.classes(params), Vec::new());
        for (class, Sums { count, first, second: mut squares }) in
            classes.iter().zip(self.rows.sums(&statistics))
        {
            let mut mean = class.mean.clone();
            add_scaled(&mut mean, count.recip(), &first);
            if self.structure.is_diagonal() {
                squares
                    .col_mut(0)
                    .iter_mut()
                    .zip(&first)
                    .for_each(|(square, sum)| *square -= sum * sum / count);
            } else {
                squares.add_outer(-count.recip(), &first, &first);
            }
            scatters.push(Scatter { count, mean, squares });
        }
        self.structure.maximize(classes, scatters, ROUNDS)
    }

    fn gradient(&self, params: &[f64], statistics: Vec<Cell>) -> Vec<f64> {
        let mut gradient = vec![0.0; params.len()];
        for (class, sums) in self.rows.sums(&statistics).enumerate() {
            let own = self.class_gradient(params, class, sums);
            self.structure
                .links(class)
                .into_iter()
                .for_each(|(j, param, factor)| gradient[param] += factor * own[j]);
        }
        gradient
    }

    fn scores(&self, params: &[f64], units: Range<usize>, weights: &Matrix) -> Matrix {
        let rows = self.rows.select(units.clone());
        let mut scores = Matrix::zeros(units.len(), params.len());
        for class in 0..self.n_classes() {
            let residuals = Residuals::new(&self.structure, params, class, rows.clone());
            simd::dispatch(
                #[inline(always)]
                || {
                    let own = residuals.scores();
                    for (j, param, factor) in self.structure.links(class) {
                        for ((score, own), weight) in
                            scores.col_mut(param).iter_mut().zip(own.col(j)).zip(weights.col(class))
                        {
                            *score += factor * weight * own;
                        }
                    }
                },
            );
        }
        scores
    }

    fn add_curvature(&self, params: &[f64], units: Range<usize>, weights: &Matrix, total: &mut Matrix) {
        let pairs = self.structure.pairs();
        for class in 0..self.n_classes() {
            let members =
                units.clone().zip(weights.col(class)).filter(|(_, weight)| weight.abs() > NEGLIGIBLE);
            let (rows, weights): (Vec<usize>, Vec<f64>) = members.unzip();
            let values = self.rows.select(rows.iter().copied());
            let residuals = Residuals::new(&self.structure, params, class, values);
            let scores = simd::dispatch(
                #[inline(always)]
                || residuals.scores(),
            );
            let own = residuals.hessian(&weights, &pairs).plus(1.0, &scores.weighted_gram(&weights));
            let links = self.structure.links(class);
            for &(j, second, outer) in &links {
                links
                    .iter()
                    .for_each(|&(i, first, inner)| total[(first, second)] += inner * outer * own[(i, j)]);
            }
        }
    }

    fn reordered(&self, params: &[f64], order: &[usize]) -> Vec<f64> {
        self.structure.reordered(params, order)
    }
}
