//! Regression whose errors are correlated by the distance between points.
//!
//! ```text
//! y ~ N(Xβ, σ²R)     R = (1 − ν)K + νI     Kᵢⱼ = k(dᵢⱼ/φ)
//! ∂ℓ/∂θ = ½ Σᵢⱼ (aᵢaⱼ/σ² − R⁻¹ᵢⱼ) ∂Rᵢⱼ/∂θ     a = R⁻¹(y − Xβ)
//! ```
//!
//! The tables are `columns`, `(X, y)`, and `points`, with a column for each point. The parameters are `β`,
//! `ln σ`, `ln φ` and any nugget `ν`.

use std::sync::{Arc, Mutex};

use rand::RngExt;
use serde::Deserialize;

use super::stretched::without_units;
use super::{Spatial, column, table};
use crate::control::Control;
use crate::error::{Feasible, Infeasible, Result};
use crate::likelihood::{Answer, Arrays, Likelihood, UnitScores};
use crate::numeric::distributions::LN_2PI;
use crate::numeric::random::Stream;
use crate::numeric::{Cholesky, Matrix, dot};
use crate::parallel;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kernel {
    Exponential,
    Gaussian,
    Spherical,
    /// With smoothness 3/2.
    Matern,
}

impl Kernel {
    /// `k(t)` and `−t k′(t)`, its derivative in `ln φ`.
    fn at(self, t: f64) -> [f64; 2] {
        // Far smaller correlations would make the factor subnormal, and slow.
        let decay = |rate: f64| if rate < 60.0 { (-rate).exp() } else { 0.0 };
        match self {
            Self::Exponential => [1.0, t].map(|factor| factor * decay(t)),
            Self::Gaussian => [1.0, 2.0 * t * t].map(|factor| factor * decay(t * t)),
            Self::Spherical if t < 1.0 => [1.0 - 1.5 * t + 0.5 * t.powi(3), 1.5 * t * (1.0 - t * t)],
            Self::Spherical => [0.0; 2],
            Self::Matern => [1.0 + t, t * t].map(|factor| factor * decay(t)),
        }
    }
}

/// All that the likelihood needs of one `R`. `β` and `σ` then cost no factor.
struct Summed {
    /// `ln φ` and `ν`.
    shape: [f64; 2],
    log_det: f64,
    /// `ZᵀR⁻¹Z` with `Z = (X, y)`.
    gram: Matrix,
    /// For each of `shape`: `tr(R⁻¹ ∂R)` and `ZᵀR⁻¹ ∂R R⁻¹Z`.
    slopes: [(f64, Matrix); 2],
}

pub struct Points<'a> {
    model: &'a Spatial,
    kernel: Kernel,
    nugget: bool,
    columns: Matrix,
    points: Matrix,
    /// The last few, since differences in `β` and `σ` share one.
    recent: Mutex<Vec<Arc<Summed>>>,
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt()
}

impl<'a> Points<'a> {
    pub fn new(model: &'a Spatial, kernel: Kernel, nugget: bool, data: &Arrays) -> Result<Self> {
        let (columns, points) = (table(data, "columns")?, table(data, "points")?);
        Ok(Self { model, kernel, nugget, columns, points, recent: Mutex::default() })
    }

    /// The number of coefficients.
    fn width(&self) -> usize {
        self.columns.cols() - 1
    }

    fn shape(&self, params: &[f64]) -> [f64; 2] {
        [params[self.width() + 1], if self.nugget { params[self.width() + 2] } else { 0.0 }]
    }

    /// `K − I` and `∂K/∂ln φ`.
    fn correlations(&self, log_range: f64) -> [Matrix; 2] {
        let (size, rate) = (self.points.cols(), (-log_range).exp());
        let (mut values, mut slopes) = (Matrix::zeros(size, size), Matrix::zeros(size, size));
        for j in 0..size {
            for i in j + 1..size {
                [values[(i, j)], slopes[(i, j)]] =
                    self.kernel.at(rate * distance(self.points.col(i), self.points.col(j)));
            }
        }
        [values.mirrored(), slopes.mirrored()]
    }

    /// Of `R`, from `K − I`.
    fn factor(between: Matrix, nugget: f64) -> Feasible<Cholesky> {
        let mut matrix = between.scaled(1.0 - nugget);
        (0..matrix.rows()).for_each(|i| matrix[(i, i)] = 1.0);
        Cholesky::with_margin(matrix, 1e-11)
    }

    fn summed(&self, shape: [f64; 2]) -> Feasible<Arc<Summed>> {
        let recent = || self.recent.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        if let Some(found) = recent().iter().find(|summed| summed.shape == shape) {
            return Ok(Arc::clone(found));
        }
        let [between, stretched] = self.correlations(shape[0]);
        let factor = Self::factor(between.clone(), shape[1])?;
        let (log_det, inverse) = (factor.log_det(), factor.inverse());
        let solved = inverse.dot(&self.columns);
        let slopes = [(1.0 - shape[1], stretched), (-1.0, between)]
            .map(|(times, change)| (times * inverse.inner(&change), solved.sandwich(&change).scaled(times)));
        let summed = Arc::new(Summed { shape, log_det, gram: self.columns.t_dot(&solved), slopes });
        let mut recent = recent();
        recent.truncate(7);
        recent.insert(0, Arc::clone(&summed));
        Ok(summed)
    }

    fn factor_at(&self, params: &[f64]) -> Feasible<Cholesky> {
        let [log_range, nugget] = self.shape(params);
        let [between, _] = self.correlations(log_range);
        Self::factor(between, nugget)
    }

    /// Independent `noise`, given the covariance `R`.
    pub fn colored(&self, params: &[f64], noise: &[f64]) -> Feasible<Vec<f64>> {
        Ok(self.factor_at(params)?.lower().apply(noise))
    }

    /// The smooth part of the error at each of `targets`: its mean, its variance given the parameters,
    /// and the derivatives of the mean in `β`.
    pub fn krige(&self, params: &[f64], targets: &Matrix, control: &Control) -> Result<Answer> {
        let ([log_range, nugget], width) = (self.shape(params), self.width());
        let (whitener, rate) = (self.factor_at(params)?.whitener(), (-log_range).exp());
        let (whitened, blocks) =
            (whitener.dot(&self.columns), Vec::from_iter(parallel::blocks(0..targets.cols(), 256)));
        let found = parallel::map(blocks.len(), |k| -> Result<(Matrix, Matrix)> {
            control.check()?;
            let link = |i: usize, j: usize| {
                let gap = distance(self.points.col(i), targets.col(blocks[k].start + j));
                (1.0 - nugget) * self.kernel.at(rate * gap)[0]
            };
            let links = whitener.dot(&Matrix::from_fn(self.points.cols(), blocks[k].len(), link));
            let left = (0..links.cols()).map(|j| (1.0 - nugget - dot(links.col(j), links.col(j))).max(0.0));
            Ok((links.t_dot(&whitened), column(left.collect())))
        });
        let (mut smoothed, mut left) = (Vec::new(), Vec::new());
        for block in found {
            let block = block?;
            smoothed.push(block.0);
            left.push(block.1);
        }
        let smoothed = Matrix::stack_rows(&smoothed).scaled(-1.0);
        Ok(Answer::from([
            ("means", column(smoothed.apply(&[&params[..width], &[-1.0]].concat()))),
            ("variances", Matrix::stack_rows(&left).scaled((2.0 * params[width]).exp())),
            ("slopes", Matrix::from_fn(targets.cols(), width, |i, j| smoothed[(i, j)])),
        ]))
    }
}

impl Likelihood for Points<'_> {
    without_units!();

    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        let (summed, width, size) =
            (self.summed(self.shape(params))?, self.width(), self.points.cols() as f64);
        let (contrast, precision) = ([&params[..width], &[-1.0]].concat(), (-2.0 * params[width]).exp());
        let image = summed.gram.apply(&contrast);
        let squares = precision * dot(&contrast, &image);
        (0..width).for_each(|j| gradient[j] = -precision * image[j]);
        gradient[width] = squares - size;
        for (entry, (trace, form)) in gradient[width + 1..].iter_mut().zip(&summed.slopes) {
            *entry = 0.5 * (precision * dot(&contrast, &form.apply(&contrast)) - trace);
        }
        Ok(self.model.constant - size * (params[width] + 0.5 * LN_2PI) - 0.5 * (summed.log_det + squares))
    }

    /// The ranges go down and up from the first by turns.
    fn start(&self, index: usize, stream: &mut Stream) -> Vec<f64> {
        let (mut start, shifts) = (self.model.start.clone(), [0.0, -1.2, 1.2]);
        start[self.width() + 1] +=
            shifts.get(index).copied().unwrap_or_else(|| stream.random_range(-2.0..2.5));
        // Without a nugget a smooth kernel is singular at long ranges.
        for _ in 0..20 {
            if self.summed(self.shape(&start)).is_err() {
                start[self.width() + 1] -= 0.7;
            }
        }
        start
    }

    /// Two of the likelihoods often have several maxima in the range.
    fn n_starts(&self) -> usize {
        let is_rough = self.kernel == Kernel::Spherical || (self.kernel == Kernel::Gaussian && !self.nugget);
        if is_rough { 12 } else { 3 }
    }
}
