//! One factor that is correlated between neighbouring areas (Hogan and Tchernis, 2004).
//!
//! ```text
//! yᵢⱼ = μⱼ + λⱼvᵢ + eᵢⱼ     Var eᵢⱼ = σⱼ²/mᵢ     v ~ N(0, A⁻¹)     P = A + diag(mᵢ Σⱼ λⱼ²/σⱼ²)
//! ℓ = Σ ln N(yᵢⱼ | v) − ½vᵀAv + ½ln|A| − ½ln|P|     at the mean of v given y, whose precision is P
//! ```
//!
//! The tables are `items`, with NaN where missing, and `sizes`. The parameters are `λ`, `ln σ`, `μ` and `ρ`.
//! With a marker, the first is `ln λ₁` and the next ones are `λⱼ/λ₁`; scores are then for `λ₁v`.

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::Deserialize;

use super::map::{Factored, Map};
use super::stretched::Areal;
use super::{Spatial, column};
use crate::control::Control;
use crate::error::{Feasible, Result};
use crate::likelihood::{Answer, Arrays};
use crate::numeric::distributions::LN_2PI;
use crate::numeric::random::{self, Stream};
use crate::numeric::{Columns, Matrix, add_scaled, dot};
use crate::parallel;

#[derive(Deserialize)]
pub struct Ranking {
    pub seed: u64,
    /// The draws of the index for each column of parameters in the table `scenarios`.
    pub each: usize,
    /// The share of the draws beyond either end of an interval.
    pub tail: f64,
}

pub struct Index<'a> {
    model: &'a Spatial,
    marker: bool,
    map: Map<'a>,
    items: Columns<'a>,
    sizes: &'a [f64],
}

impl<'a> Index<'a> {
    pub fn new(model: &'a Spatial, marker: bool, data: &Arrays<'a>) -> Result<Self> {
        let (items, sizes) = (data.floats("items")?, data.floats("sizes")?.col(0));
        Ok(Self { model, marker, map: Map::new(model, data)?, items, sizes })
    }

    /// The reported index over `v`.
    fn unit(&self, params: &[f64]) -> f64 {
        if self.marker { params[0].exp() } else { 1.0 }
    }

    /// `λⱼ`, `1/σⱼ²` and `μⱼ`.
    fn item(&self, params: &[f64], j: usize) -> [f64; 3] {
        let (count, relative) = (self.items.cols(), if self.marker && j == 0 { 1.0 } else { params[j] });
        [relative * self.unit(params), (-2.0 * params[count + j]).exp(), params[2 * count + j]]
    }

    fn seen(&self, j: usize) -> impl Iterator<Item = (usize, f64)> {
        self.items.col(j).iter().copied().enumerate().filter(|(_, value)| !value.is_nan())
    }

    /// The mean of `v` given the data, and the factor of `P`.
    fn posterior(&self, params: &[f64]) -> Feasible<(Vec<f64>, Factored<'_>)> {
        let (mut added, mut side) = (vec![0.0; self.map.size()], vec![0.0; self.map.size()]);
        for j in 0..self.items.cols() {
            let [loading, precision, mean] = self.item(params, j);
            for (i, value) in self.seen(j) {
                added[i] += self.sizes[i] * precision * loading * loading;
                side[i] += self.sizes[i] * precision * loading * (value - mean);
            }
        }
        let factor = self.map.factor(params[self.model.place], &added)?;
        Ok((factor.solve(&side), factor))
    }

    pub fn scores(&self, params: &[f64]) -> Result<Answer> {
        let ((means, factor), unit) = (self.posterior(params)?, self.unit(params));
        let variances = column(factor.variances().0).scaled(unit * unit);
        Ok(Answer::from([("means", column(means).scaled(unit)), ("variances", variances)]))
    }

    pub fn draw(&self, params: &[f64], noise: &[f64]) -> Feasible<Vec<f64>> {
        let (means, factor) = self.posterior(params)?;
        Ok(column(means).plus(1.0, &column(factor.colored(noise))).scaled(self.unit(params)).into_vec())
    }

    /// For each area, the lower and the upper quantile of its rank in joint draws. The lowest has rank 1.
    pub fn ranks(&self, scenarios: &Matrix, ranking: &Ranking, control: &Control) -> Result<Matrix> {
        let size = self.map.size();
        let drawn = |scenario: usize| -> Result<Vec<Vec<u32>>> {
            let ((means, factor), mut stream) =
                (self.posterior(scenarios.col(scenario))?, random::stream(ranking.seed, scenario));
            let draw = |_| -> Result<Vec<u32>> {
                control.check()?;
                let noise: Vec<f64> = (0..size).map(|_| stream.sample(StandardNormal)).collect();
                let mut index = factor.colored(&noise);
                add_scaled(&mut index, 1.0, &means);
                Ok(ranks_of(&index))
            };
            (0..ranking.each).map(draw).collect()
        };
        let mut draws = Vec::new();
        for found in parallel::map(scenarios.cols(), drawn) {
            draws.extend(found?);
        }
        let (beyond, mut ends) = ((ranking.tail * (draws.len() - 1) as f64) as usize, Matrix::zeros(size, 2));
        for area in 0..size {
            let mut ranks = Vec::from_iter(draws.iter().map(|ranks| ranks[area]));
            for (end, place) in [beyond, draws.len() - 1 - beyond].into_iter().enumerate() {
                ends[(area, end)] = f64::from(*ranks.select_nth_unstable(place).1);
            }
        }
        Ok(ends)
    }
}

fn ranks_of(values: &[f64]) -> Vec<u32> {
    let (mut order, mut ranks) = (Vec::from_iter(0..values.len()), vec![0; values.len()]);
    order.sort_unstable_by(|&a, &b| values[a].total_cmp(&values[b]));
    order.iter().zip(1..).for_each(|(&area, rank)| ranks[area] = rank);
    ranks
}

impl Areal for Index<'_> {
    /// The gradient is the expected gradient of the complete data.
    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        let (count, rho) = (self.items.cols(), params[self.model.place]);
        let ([log_det, slope, _], (index, factor)) = (self.map.log_det(rho)?, self.posterior(params)?);
        let ((variances, trace), linked) = (factor.variances(), dot(&index, &self.map.weights.apply(&index)));
        let mut loglik = 0.5 * (log_det - factor.log_det() - dot(&index, &index) + rho * linked);
        gradient[self.model.place] = 0.5 * (slope + linked + trace);
        let mut in_unit = 0.0;
        for j in 0..count {
            let [loading, precision, mean] = self.item(params, j);
            let [mut n_seen, mut sum, mut squares, mut crossed, mut doubt] = [0.0; 5];
            for (i, value) in self.seen(j) {
                let (weight, residual) = (self.sizes[i] * precision, value - mean - loading * index[i]);
                n_seen += 1.0;
                sum += weight * residual;
                squares += weight * residual * residual;
                crossed += weight * residual * index[i];
                doubt += weight * variances[i];
            }
            // The model's constant has the logarithms of the sizes.
            loglik -= 0.5 * squares + n_seen * (params[count + j] + 0.5 * LN_2PI);
            in_unit += loading * (crossed - loading * doubt);
            gradient[j] = self.unit(params) * (crossed - loading * doubt);
            gradient[count + j] = squares + loading * loading * doubt - n_seen;
            gradient[2 * count + j] = sum;
        }
        if self.marker {
            gradient[0] = in_unit;
        }
        Ok(loglik)
    }

    fn start(&self, index: usize, stream: &mut Stream) -> Vec<f64> {
        self.model.scattered(0, index, stream)
    }

    fn arrange(&self, params: &mut [f64]) {
        if !self.marker && params[0] < 0.0 {
            params[..self.items.cols()].iter_mut().for_each(|loading| *loading = -*loading);
        }
    }
}
