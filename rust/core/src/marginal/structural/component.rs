//! The densities of the classes, and their derivatives through those of `moments`.

use std::ops::Range;

use super::Structural;
use super::steps::Pooled;
use crate::error::Feasible;
use crate::inference::Scores;
use crate::marginal::Component;
use crate::marginal::normal::{Block, Density, NEGLIGIBLE, NormalRows, Sums};
use crate::moments::fiml::FullInformation;
use crate::moments::scores::RowScores;
use crate::moments::{Implied, Information, Moments, Rows, Single, Structure, Term, normal};
use crate::numeric::distributions::LN_2PI;
use crate::numeric::random::Stream;
use crate::numeric::simd::{BLOCK, Cell, Lane};
use crate::numeric::{Cholesky, Columns, Matrix, add_scaled};
use crate::parallel;
use crate::params::Constraints;

const PREPARED: &str = "the parameters have been prepared";

pub struct Classes<'a> {
    pub(super) spec: &'a Structural,
    /// A row's constant is `−½ ln 2π` for each value, less the log density of its covariates.
    pub(super) rows: NormalRows<'a>,
    pub(super) structures: Vec<Structure>,
    /// The model's, in the parameters.
    pub(super) constraints: Constraints,
    pooled: Option<Pooled>,
}

impl<'a> Classes<'a> {
    /// Starts need the `weights` of the rows.
    pub(super) fn new(spec: &'a Structural, values: Columns<'a>, weights: Option<&[f64]>) -> Self {
        let constraints = spec.model.constraints.substituted(|param| (param, spec.coordinates.scales[param]));
        let rows = NormalRows { values, constants: constants(spec, values), is_diagonal: false };
        let mut classes = Self { spec, rows, structures: spec.structures(), constraints, pooled: None };
        classes.pooled = weights.and_then(|weights| Pooled::new(&classes, weights));
        classes
    }

    /// Each class's structure, moments and precision.
    fn states(&self, params: &[f64]) -> impl Iterator<Item = (&Structure, Implied, Matrix)> {
        let implied = self.spec.implied(&self.structures, params).expect(PREPARED);
        self.structures.iter().zip(implied).map(|(structure, implied)| {
            let precision = Cholesky::new(implied.cov.clone()).expect(PREPARED).inverse();
            (structure, implied, precision)
        })
    }
}

fn all_of<'r>(values: &'r Matrix, weights: Option<&'r [f64]>) -> Rows<'r> {
    Rows {
        data: Columns::new(values.as_slice(), values.rows(), values.cols()),
        range: 0..values.rows(),
        weights,
    }
}

fn constants(spec: &Structural, values: Columns) -> Vec<f64> {
    let (block, mut constants) = (&spec.model.blocks[0], vec![0.0; values.rows()]);
    let given = block.given();
    for column in (0..values.cols()).filter(|j| !given.contains(j)).map(|j| values.col(j)) {
        for (constant, value) in constants.iter_mut().zip(column) {
            *constant -= if value.is_nan() { 0.0 } else { 0.5 * LN_2PI };
        }
    }
    let (mut mean, mut cov) = (vec![0.0; given.len()], Matrix::zeros(given.len(), given.len()));
    let place = |variable: usize| given.iter().position(|&other| other == variable);
    for cell in &block.cells {
        match (place(cell.row), place(cell.col), cell.fixed()) {
            (Some(i), _, Some(value)) if cell.is_intercept() => mean[i] = value,
            (Some(i), Some(j), Some(value)) => (cov[(i, j)], cov[(j, i)]) = (value, value),
            _ => {}
        }
    }
    if let Some(density) = Density::new(mean, cov, false, |_| 0.0).ok().filter(|_| !given.is_empty()) {
        for rows in parallel::blocks(0..values.rows(), BLOCK) {
            let deviances =
                density.deviances(&mut Block::new(given.iter().map(|&j| &values.col(j)[rows.clone()])));
            add_scaled(&mut constants[rows.clone()], 0.5, &deviances[..rows.len()]);
        }
    }
    constants
}

impl Component for Classes<'_> {
    type Prepared = Vec<Density>;
    /// What `Density::accumulate` sums, class after class.
    type Statistics = Vec<Cell>;

    fn n_classes(&self) -> usize {
        self.structures.len()
    }

    fn n_params(&self) -> usize {
        self.spec.model.n_free
    }

    fn simplices(&self) -> Vec<Range<usize>> {
        Vec::new()
    }

    fn lower_bounds(&self) -> Vec<(usize, f64)> {
        self.constraints.lower.clone()
    }

    fn constraints(&self) -> Constraints {
        Constraints { lower: Vec::new(), ..self.constraints.clone() }
    }

    fn is_exchangeable(&self) -> bool {
        self.spec.exchangeable
    }

    /// A class that collapses altogether fails in `prepare`. This finds the finite maxima at which
    /// a class has fitted a few points that happen to lie close to a plane.
    fn is_degenerate(&self, params: &[f64], totals: &[f64]) -> bool {
        let (size, whole) = (self.rows.values.cols(), totals.iter().sum::<f64>());
        let few = 2.0 * (size as f64 + 2.0);
        if totals.iter().all(|&total| total >= few) {
            return false;
        }
        let Ok(densities) = self.prepare(params) else { return true };
        let pooled = (self.states(params).zip(totals))
            .fold(Matrix::zeros(size, size), |sum, (state, total)| sum.plus(total / whole, &state.1.cov));
        densities.iter().zip(totals).any(|(density, &total)| total < few && density.is_thin(&pooled))
    }

    fn start(&self, stream: &mut Stream) -> Vec<f64> {
        let start = self.pooled.as_ref().and_then(|pooled| pooled.start(self, stream).ok());
        start.unwrap_or_else(|| vec![f64::NAN; self.n_params()])
    }

    fn prepare(&self, params: &[f64]) -> Feasible<Vec<Density>> {
        let density =
            |Implied { mean, cov, .. }| Density::new(mean, cov, false, |j| self.spec.spreads[j].powi(2));
        self.spec.implied(&self.structures, params)?.into_iter().map(density).collect()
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

    /// One step of the multiple-group fit to the completed moments.
    fn maximize(&self, params: &[f64], statistics: Vec<Cell>) -> Feasible<Vec<f64>> {
        let sample = |(Sums { count, first, second }, Implied { mut mean, .. }): (Sums, Implied)| {
            let mut cov = second.scaled(count.recip());
            cov.add_outer(-count.powi(-2), &first, &first);
            add_scaled(&mut mean, count.recip(), &first);
            Moments { count, mean, cov }
        };
        let samples =
            self.rows.sums(&statistics).zip(self.spec.implied(&self.structures, params)?).map(sample);
        Ok(self.fitted(samples, params, 1)?.params)
    }

    /// By Fisher's identity it is that of the completed rows.
    fn gradient(&self, params: &[f64], statistics: Vec<Cell>) -> Vec<f64> {
        let mut gradient = vec![0.0; params.len()];
        for (sums, (structure, implied, precision)) in self.rows.sums(&statistics).zip(self.states(params)) {
            let slope =
                normal::slope(&precision, &sums.second.plus(-sums.count, &implied.cov), &sums.first, -1.0);
            structure.add_gradient(&implied, &slope, &mut gradient);
        }
        self.spec.coordinates.gradient(params, gradient)
    }

    fn scores(&self, params: &[f64], units: Range<usize>, weights: &Matrix) -> Matrix {
        let (values, mut total) = (self.rows.select(units.clone()), Matrix::zeros(units.len(), params.len()));
        let rows = all_of(&values, None);
        for (class, (structure, implied, precision)) in self.states(params).enumerate() {
            let own = RowScores::of_block(&rows, structure, &implied, &precision, params.len())
                .scores(0..units.len());
            for j in 0..params.len() {
                for ((score, own), weight) in
                    total.col_mut(j).iter_mut().zip(own.col(j)).zip(weights.col(class))
                {
                    *score += weight * own;
                }
            }
        }
        self.spec.coordinates.pulled(params, total)
    }

    fn add_curvature(&self, params: &[f64], units: Range<usize>, weights: &Matrix, total: &mut Matrix) {
        let (size, in_units) = (params.len(), self.spec.coordinates.values(params));
        let (mut gradient, mut information) = (vec![0.0; size], Matrix::zeros(size, size));
        for (class, structure) in self.structures.iter().enumerate() {
            let members = units.clone().zip(weights.col(class)).filter(|(_, weight)| **weight > NEGLIGIBLE);
            let (members, weights): (Vec<usize>, Vec<f64>) = members.unzip();
            if members.is_empty() {
                continue;
            }
            let values = self.rows.select(members.iter().copied());
            let rows = all_of(&values, Some(&weights));
            let discrepancy = FullInformation::new(&rows).expect("the rows are finite");
            let term = Single { structure: structure.clone(), discrepancy: &discrepancy };
            let Ok((_, state)) = term.evaluate(&in_units, &mut gradient) else { continue };
            term.add_information(Information::Observed, &state, &mut information);
            let scores = RowScores::of_block(&rows, structure, &state.0, &state.1.precision, size);
            let mut own = structure.params.clone();
            own.sort_unstable();
            own.dedup();
            let scores = scores.scores(0..members.len()).select(&Vec::from_iter(0..members.len()), &own);
            information.add_at(&own, &own, &scores.weighted_gram(&weights).scaled(-1.0));
        }
        let curvature = self.spec.coordinates.hessian(params, information, &gradient);
        add_scaled(total.as_mut_slice(), -1.0, curvature.as_slice());
    }

    fn reordered(&self, params: &[f64], order: &[usize]) -> Vec<f64> {
        if self.spec.exchangeable { self.spec.reordered(params, order) } else { params.to_vec() }
    }
}
