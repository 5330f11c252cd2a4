//! Regression with a spatial lag, autoregressive errors or conditionally autoregressive ones (Ord, 1975).
//!
//! ```text
//! lag: Ay = Xβ + ε     error: A(y − Xβ) = ε     conditional: y ~ N(Xβ, σ²A⁻¹)
//! ℓ = h ln|A| − n ln σ − q/2σ²     q = cᵀ(G₀ − ρG₁ + ρ²G₂)c     c = (β, −1)
//! ```
//!
//! `h` is ½ in the conditional model, and otherwise 1. The `G` are cross-products of the table `columns`,
//! `(X, y)`, and their lags, so no step passes over the rows. The lag model takes `Wy` from `lagged`.
//! The parameters are `β`, `ρ` and `ln σ`.

use rand::RngExt;
use serde::Deserialize;

use super::map::Map;
use super::stretched::{Areal, Stretch};
use super::{Spatial, column, table};
use crate::error::{Feasible, Result};
use crate::likelihood::Arrays;
use crate::numeric::distributions::LN_2PI;
use crate::numeric::random::Stream;
use crate::numeric::{Cholesky, Matrix, dot};

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Structure {
    Lag,
    Error,
    Conditional,
}

pub struct Autoregression<'a> {
    map: Map<'a>,
    slopes: &'a [Vec<f64>],
    grams: [Matrix; 3],
    /// `h`.
    power: f64,
    /// The number of coefficients.
    width: usize,
}

impl<'a> Autoregression<'a> {
    pub fn new(
        model: &Spatial,
        structure: Structure,
        slopes: &'a [Vec<f64>],
        data: &Arrays<'a>,
    ) -> Result<Self> {
        let (map, columns) = (Map::new(model, data)?, table(data, "columns")?);
        let (width, mut lags) = (columns.cols() - 1, Matrix::zeros(columns.rows(), columns.cols()));
        if structure == Structure::Lag {
            lags.col_mut(width).copy_from_slice(data.floats("lagged")?.col(0));
        } else {
            (0..=width).for_each(|j| lags.col_mut(j).copy_from_slice(&map.weights.apply(columns.col(j))));
        }
        let (power, square) = match structure {
            Structure::Conditional => (0.5, Matrix::zeros(width + 1, width + 1)),
            _ => (1.0, lags.gram()),
        };
        let crossed = columns.t_dot(&lags);
        let grams = [columns.gram(), crossed.transpose().plus(1.0, &crossed).scaled(power), square];
        Ok(Self { map, slopes, grams, power, width })
    }

    fn gram(&self, rho: f64) -> Matrix {
        self.grams[0].clone().plus(-rho, &self.grams[1]).plus(rho * rho, &self.grams[2])
    }

    /// `c`, `Gc` and `(∂G/∂ρ)c`.
    fn products(&self, params: &[f64]) -> [Vec<f64>; 3] {
        let (contrast, rho) = ([&params[..self.width], &[-1.0]].concat(), params[self.width]);
        let turned = self.grams[2].clone().scaled(2.0 * rho).plus(-1.0, &self.grams[1]).apply(&contrast);
        let image = self.gram(rho).apply(&contrast);
        [contrast, image, turned]
    }

    /// The parameters that are best at this `ρ`.
    fn profiled(&self, rho: f64) -> Feasible<Vec<f64>> {
        let (gram, terms) = (self.gram(rho), Vec::from_iter(0..self.width));
        let (crossed, own) = gram.col(self.width).split_at(self.width);
        let mut params = Cholesky::new(gram.select(&terms, &terms))?.solve(crossed);
        let variance = (own[0] - dot(crossed, &params)).max(1e-14 * own[0]) / self.map.size() as f64;
        params.extend([rho, 0.5 * variance.ln()]);
        Ok(params)
    }

    /// The `ρ` that maximizes the profile with a rough determinant: on a grid of `u`, and then a finer one.
    fn rough_maximum(&self) -> f64 {
        let (log_det, stretch) = (self.map.rough_log_det(), Stretch(self.map.lower));
        let height = |free: f64| match self.profiled(stretch.rho(free)) {
            Ok(params) => {
                self.power * log_det(params[self.width]) - self.map.size() as f64 * params[self.width + 1]
            }
            Err(_) => f64::NEG_INFINITY,
        };
        let best_around = |centre: f64, step: f64| {
            let grid = (-16..=16).map(|k| centre + step * f64::from(k)).map(|free| (height(free), free));
            grid.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(centre, |best| best.1)
        };
        stretch.rho(best_around(best_around(0.5, 0.35), 0.02))
    }

    /// The mean row sum of `A⁻¹`, and its derivative.
    fn total_multiplier(&self, rho: f64) -> Feasible<[f64; 2]> {
        let (weights, size) = (&self.map.weights, self.map.size());
        if (0..size).all(|i| weights.row(i).all(|(j, _)| !weights.is_island(j))) {
            let linked = (0..size).filter(|&i| !weights.is_island(i)).count() as f64 / size as f64;
            return Ok([1.0 + linked * rho / (1.0 - rho), linked / (1.0 - rho).powi(2)]);
        }
        let sums = self.map.solve(rho, column(vec![1.0; size]))?;
        let slopes = self.map.solve(rho, column(weights.apply(sums.as_slice())))?;
        Ok([sums, slopes].map(|values| values.as_slice().iter().sum::<f64>() / size as f64))
    }
}

impl Areal for Autoregression<'_> {
    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        let (width, size, log_sd) = (self.width, self.map.size() as f64, params[self.width + 1]);
        let ([log_det, slope, _], precision) = (self.map.log_det(params[width])?, (-2.0 * log_sd).exp());
        let [contrast, image, turned] = self.products(params);
        let squares = precision * dot(&contrast, &image);
        (0..width).for_each(|j| gradient[j] = -precision * image[j]);
        gradient[width] = self.power * slope - 0.5 * precision * dot(&contrast, &turned);
        gradient[width + 1] = squares - size;
        Ok(self.power * log_det - size * (log_sd + 0.5 * LN_2PI) - 0.5 * squares)
    }

    fn information(&self, params: &[f64]) -> Option<Matrix> {
        let (width, rho) = (self.width, params[self.width]);
        let (bend, precision) = (self.map.log_det(rho).ok()?[2], (-2.0 * params[width + 1]).exp());
        let ([contrast, image, turned], gram) = (self.products(params), self.gram(rho));
        let entry = |i: usize, j: usize| match (i.checked_sub(width), j.checked_sub(width)) {
            (None, None) => gram[(i, j)],
            (Some(0), None) => turned[j],
            (Some(_), None) => -2.0 * image[j],
            (Some(0), Some(0)) => {
                dot(&contrast, &self.grams[2].apply(&contrast)) - self.power * bend / precision
            }
            (Some(1), Some(0)) => -dot(&contrast, &turned),
            _ => 2.0 * dot(&contrast, &image),
        };
        Some(Matrix::from_fn(width + 2, width + 2, |i, j| precision * entry(i.max(j), i.min(j))))
    }

    fn start(&self, index: usize, stream: &mut Stream) -> Vec<f64> {
        let spread = Stretch(self.map.lower).rho(stream.random_range(-3.0..4.0));
        let rho = if index == 0 { self.rough_maximum() } else { spread };
        self.profiled(rho).unwrap_or_else(|_| vec![0.0; self.width + 2])
    }

    /// The direct, indirect and total impact of each slope (LeSage and Pace, 2009): the slope times the mean
    /// diagonal of `A⁻¹`, which is `1 − ρ (∂ ln|A|/∂ρ)/n`, the mean of the rest of a row, and their sum.
    fn derived(&self, params: &[f64]) -> Feasible<(Vec<f64>, Matrix)> {
        let (mut values, mut rows, rho) = (Vec::new(), Vec::new(), params[self.width]);
        if !self.slopes.is_empty() {
            let ([_, first, second], size) = (self.map.log_det(rho)?, self.map.size() as f64);
            let (direct, total) =
                ([1.0 - rho * first / size, -(first + rho * second) / size], self.total_multiplier(rho)?);
            for slope in self.slopes {
                let (weights, shift) = slope.split_at(params.len());
                let value = dot(weights, params) + shift[0];
                for [multiplier, change] in [direct, [total[0] - direct[0], total[1] - direct[1]], total] {
                    let mut row = Vec::from_iter(weights.iter().map(|weight| weight * multiplier));
                    row[self.width] += value * change;
                    values.push(value * multiplier);
                    rows.push(row);
                }
            }
        }
        Ok((values, Matrix::from_columns(params.len(), &rows).transpose()))
    }
}
