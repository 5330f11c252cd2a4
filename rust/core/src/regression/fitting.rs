//! The likelihood of a regression, with its information.

use std::ops::Range;
use std::sync::Mutex;

use super::arguments::{Arguments, optional};
use super::terms::Terms;
use super::{CHUNK, Regression};
use crate::error::{Feasible, Infeasible, Result};
use crate::family::response::Zeros;
use crate::likelihood::{Answer, Arrays, Likelihood, UnitScores};
use crate::numeric::random::Stream;
use crate::numeric::{Matrix, add_scaled, dot};
use crate::parallel;

/// Information below this, in whitened parameters, marks a direction that may lead to infinity.
const FLAT: f64 = 1e-5;

pub struct Bound<'a> {
    pub arguments: Arguments<'a>,
    pub values: &'a [f64],
    /// The factors on the log densities, and those times the units' weights.
    factors: Option<&'a [f64]>,
    pub weights: Option<Vec<f64>>,
    constant: f64,
    /// The last information, which the standard errors ask for again.
    last: Mutex<Option<(Vec<f64>, Matrix)>>,
}

fn scale_rows(matrix: &mut Matrix, factors: Option<&[f64]>, rows: &Range<usize>) {
    for j in 0..factors.map_or(0, |_| matrix.cols()) {
        let factors = &factors.unwrap_or_default()[rows.clone()];
        matrix.col_mut(j).iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
    }
}

impl<'a> Bound<'a> {
    pub fn new(model: &'a Regression, data: &Arrays<'a>, weights: Option<&'a [f64]>) -> Result<Self> {
        let factors = optional(data, "weights");
        let weights = match (weights, factors) {
            (Some(weights), Some(factors)) => Some(weights.iter().zip(factors).map(|(a, b)| a * b).collect()),
            _ => weights.or(factors).map(<[f64]>::to_vec),
        };
        let (arguments, values) = (Arguments::new(model, data)?, data.floats("outcome")?.as_slice());
        let mut bound = Self { arguments, values, factors, weights, constant: 0.0, last: Mutex::default() };
        let constants =
            |rows: Range<usize>| rows.map(|i| bound.weight(i) * bound.constant_of(i)).sum::<f64>();
        bound.constant = parallel::reduce(0..values.len(), CHUNK, &constants, &|a, b| a + b);
        Ok(bound)
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    pub fn constant_of(&self, row: usize) -> f64 {
        let (Regression { response, scale, .. }, value) = (self.arguments.model, self.values[row]);
        if *scale == 1.0 {
            return response.constant(value, self.arguments.trials.map_or(1.0, |trials| trials[row]));
        }
        let is_exact = response.left.is_none_or(|x| value > x) && response.right.is_none_or(|x| value < x);
        if is_exact { -scale.ln() } else { 0.0 }
    }

    fn terms(&self, params: &[f64], rows: &Range<usize>, pairs: &[(usize, usize)]) -> Terms {
        self.arguments.terms(self.values, params, rows, pairs)
    }

    fn curvature(&self, params: &[f64]) -> Matrix {
        let (pairs, list) = (self.arguments.pairs(), &self.arguments.list);
        let task = |rows: Range<usize>| {
            let mut second = self.terms(params, &rows, &pairs).second;
            scale_rows(&mut second, self.weights.as_deref(), &rows);
            let mut total = Matrix::zeros(params.len(), params.len());
            for (pair, &(a, b)) in pairs.iter().enumerate() {
                let right = list[b].scaled(&rows, second.col(pair));
                let block = Matrix::product(list[a].view(&rows).transpose(), right.view());
                for (j, col) in list[b].params.clone().enumerate() {
                    add_scaled(&mut total.col_mut(col)[list[a].params.clone()], -1.0, block.col(j));
                }
            }
            total
        };
        parallel::reduce(0..self.values.len(), CHUNK, &task, &|a, b| a.plus(1.0, &b)).mirrored()
    }
}

/// Orthonormal directions in which the likelihood still rises, as under separation: those without
/// `information`, if doubling the parameters along them costs nothing and removing them does. On a ridge
/// that is merely not identified, neither costs anything. The information may be that of the first parameters.
pub fn diverging(likelihood: &dyn Likelihood, params: &[f64], information: Matrix) -> Feasible<Matrix> {
    let (values, vectors) = information.eigen()?;
    let flat = Vec::from_iter((0..values.len()).filter(|&k| values[k].abs() < FLAT));
    let flat = vectors.select(&Vec::from_iter(0..values.len()), &flat);
    if flat.cols() > 0 {
        let along = flat.apply(&flat.t_apply(&params[..values.len()]));
        let height = |factor: f64| {
            let mut moved = params.to_vec();
            add_scaled(&mut moved[..along.len()], factor, &along);
            likelihood.evaluate(&moved, &mut params.to_vec()).unwrap_or(f64::NEG_INFINITY)
        };
        let nearly = height(0.0) - 1e-4;
        if height(1.0) > nearly && height(-1.0) < nearly {
            return Ok(flat);
        }
    }
    Ok(Matrix::zeros(values.len(), 0))
}

impl Likelihood for Bound<'_> {
    fn n_units(&self) -> usize {
        self.values.len()
    }

    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        let task = |rows: Range<usize>| {
            let Terms { logs, mut first, .. } = self.terms(params, &rows, &[]);
            let weights = self.weights.as_deref();
            scale_rows(&mut first, weights, &rows);
            let total =
                weights.map_or_else(|| logs.iter().sum(), |weights| dot(&logs, &weights[rows.clone()]));
            (total, self.arguments.gathered(&first, &rows))
        };
        let (total, slopes) = parallel::reduce(0..self.values.len(), CHUNK, &task, &|mut a, b| {
            add_scaled(&mut a.1, 1.0, &b.1);
            (a.0 + b.0, a.1)
        });
        gradient.copy_from_slice(&slopes);
        if total.is_finite() { Ok(total + self.constant) } else { Err(Infeasible::NotFinite) }
    }

    fn log_densities(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        let logs = parallel::blocks(0..self.values.len(), CHUNK)
            .flat_map(|rows| self.terms(params, &rows, &[]).logs);
        let whole = |(i, log): (usize, f64)| (log + self.constant_of(i)) * self.factors.map_or(1.0, |x| x[i]);
        Ok(logs.enumerate().map(whole).collect())
    }

    fn scores<'a>(&'a self, params: &'a [f64]) -> Feasible<UnitScores<'a>> {
        let chunk = move |rows: Range<usize>| {
            let mut first = self.terms(params, &rows, &[]).first;
            scale_rows(&mut first, self.factors, &rows);
            self.arguments.spread(&first, &rows)
        };
        Ok(Box::new(move |units| match units.len() {
            0..=CHUNK => chunk(units),
            _ => Matrix::stack_rows(&Vec::from_iter(parallel::blocks(units, CHUNK).map(chunk))),
        }))
    }

    fn information(&self, params: &[f64]) -> Option<Matrix> {
        let known = self.last.lock().ok()?.clone().filter(|(at, _)| at == params);
        let information = known.map_or_else(|| self.curvature(params), |(_, information)| information);
        *self.last.lock().ok()? = Some((params.to_vec(), information.clone()));
        Some(information)
    }

    fn start(&self, index: usize, stream: &mut Stream) -> Vec<f64> {
        self.starting_values(index, stream)
    }

    /// Inflation is a mixture, whose likelihood can have several maxima.
    fn n_starts(&self) -> usize {
        if self.arguments.model.response.zeros == Zeros::Inflated { 3 } else { 1 }
    }

    fn facts(&self, params: &[f64]) -> Result<Answer> {
        let flat = self.information(params).and_then(|information| diverging(self, params, information).ok());
        Ok(Answer::from([("diverging", flat.unwrap_or_else(|| Matrix::zeros(params.len(), 0)))]))
    }
}
