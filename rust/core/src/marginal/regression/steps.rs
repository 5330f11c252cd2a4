//! The M-step of a mixture regression, its starts, and the maxima that are not to be trusted.

use rand::RngExt;

use super::Shape;
use super::component::Linear;
use crate::error::Feasible;
use crate::family::Family;
use crate::marginal::Component;
use crate::numeric::random::Stream;
use crate::numeric::simd::Cell;
use crate::numeric::{Cholesky, Matrix, add_scaled, dot};

/// The longest step in a predictor's root mean square or a log dispersion. Newton's step overshoots
/// where a mean is near its limit.
const LONGEST_STEP: f64 = 2.0;
/// EM keeps a log dispersion this far above its bound, from where it would rise too slowly to notice.
const ABOVE_BOUND: f64 = 9.0;
/// A class of a few rows is spurious if the pooled residual variance is this many times its own.
const SPURIOUS: f64 = 100.0;
/// With less information on a whitened coefficient, the means that it moves are all at their limits.
const SEPARATED: f64 = 1e-6;

/// A weighted gradient, and minus the Hessian.
#[derive(Default)]
pub(super) struct Sums {
    pub gradient: Vec<f64>,
    pub information: Matrix,
}

impl Sums {
    /// From the cells of one class with `size` coordinates.
    pub fn of(cells: &[Cell], size: usize) -> Self {
        let totals = Vec::from_iter(cells.iter().map(|cell| cell.iter().sum::<f64>()));
        let information =
            Matrix::from_fn(size, size, |i, j| totals[size + i.max(j) * (i.max(j) + 1) / 2 + i.min(j)]);
        Self { gradient: totals[..size].to_vec(), information }
    }

    /// Newton's step in the first `count` coordinates.
    fn step(&self, count: usize) -> Feasible<Vec<f64>> {
        let first = Vec::from_iter(0..count);
        let mut information = self.information.select(&first, &first);
        // Under separation the information vanishes in some direction.
        (0..count).for_each(|j| information[(j, j)] += 1e-10 * (1.0 + information[(j, j)]));
        Ok(Cholesky::new(information)?.solve(&self.gradient[..count]))
    }
}

/// The fit with one class, around which starts are drawn.
#[derive(Default)]
pub(super) struct Pooled {
    params: Vec<f64>,
    /// Of an average unit.
    information: Matrix,
}

impl<F: Family> Linear<'_, F> {
    /// The sums of all classes, in the parameters.
    pub(super) fn total(&self, statistics: &[Cell]) -> Sums {
        let size = self.n_params();
        let mut total = Sums { gradient: vec![0.0; size], information: Matrix::zeros(size, size) };
        for (class, cells) in statistics.chunks(self.width()).enumerate() {
            let places = self.places(class);
            let own = Sums::of(cells, places.len());
            places.iter().zip(own.gradient).for_each(|(&place, slope)| total.gradient[place] += slope);
            total.information.add_at(&places, &places, &own.information);
        }
        total
    }

    /// Shortens a class's step in its coefficients, unless the likelihood is quadratic in them.
    fn limit(step: &mut [f64]) {
        let length = if F::IS_NORMAL { 0.0 } else { dot(step, step).sqrt() };
        step.iter_mut().for_each(|step| *step *= LONGEST_STEP / length.max(LONGEST_STEP));
    }

    /// One Newton step in the coefficients, and then one step in each dispersion.
    pub(super) fn improved(&self, params: &[f64], statistics: &[Cell]) -> Feasible<Vec<f64>> {
        let (total, count, mut next) = (self.total(statistics), self.n_coefficients(), params.to_vec());
        let mut step = total.step(count)?;
        let (varying, common) = step.split_at_mut(count - self.shape.n_common);
        varying.chunks_mut(self.shape.n_varying.max(1)).chain([common]).for_each(Self::limit);
        add_scaled(&mut next[..count], 1.0, &step);
        let falls = if F::IS_NORMAL { self.falls(&step, statistics) } else { Vec::new() };
        for j in count..params.len() {
            let (slope, curvature) = (total.gradient[j], total.information[(j, j)]);
            next[j] += if F::IS_NORMAL {
                // The curvature is half the sum of squares over the variance; less the slope, half the count.
                ((curvature - falls[j]) / (curvature - slope)).ln()
            } else {
                slope / curvature.max(slope.abs() / LONGEST_STEP).max(1e-300)
            };
            if let Some(least) = self.shape.least_log_dispersion {
                next[j] = next[j].max(params[j].min(least + ABOVE_BOUND));
            }
        }
        Ok(next)
    }

    /// For each variance, by how much a `step` in the coefficients lowers half its scaled sum of squares.
    fn falls(&self, step: &[f64], statistics: &[Cell]) -> Vec<f64> {
        let mut falls = vec![0.0; self.n_params()];
        for (class, cells) in statistics.chunks(self.width()).enumerate() {
            let places = self.places(class);
            let own = Sums::of(cells, places.len());
            let step = Vec::from_iter(places.iter().map(|&place| step.get(place).copied().unwrap_or(0.0)));
            falls[places[places.len() - 1]] +=
                dot(&own.gradient, &step) - 0.5 * dot(&step, &own.information.apply(&step));
        }
        falls
    }

    /// Fits one class, closely enough for starts.
    pub(super) fn starting_from(mut self, weights: &[f64]) -> Self {
        let n_classes = std::mem::replace(&mut self.n_classes, 1);
        let mut params = self.rough_coefficients();
        params.resize(self.n_params(), 0.0);
        for _ in 0..if F::IS_NORMAL { 2 } else { 8 } {
            let mut cells = self.statistics();
            self.add_sums(&self.classes(&params)[0], 0..weights.len(), weights, &mut cells);
            let information = self.total(&cells).information.scaled(weights.iter().sum::<f64>().recip());
            params = self.improved(&params, &cells).unwrap_or(params);
            self.pooled = Pooled { params: params.clone(), information };
        }
        self.n_classes = n_classes;
        self
    }

    /// Each class steps from the pooled fit towards the fit of a few random units.
    pub(super) fn random_start(&self, stream: &mut Stream) -> Vec<f64> {
        let (n_varying, mut params) = (self.shape.n_varying, vec![0.0; self.n_params()]);
        for class in 0..self.n_classes {
            self.places(class)
                .into_iter()
                .zip(&self.pooled.params)
                .for_each(|(place, &value)| params[place] = value);
        }
        let pooled = &self.classes(&params)[0];
        let (count, shrinkage) =
            (stream.random_range(1..=n_varying + 1), stream.random_range(-3.0..1.0_f64).exp());
        for class in 0..self.n_classes {
            let mut cells = vec![Cell::ZERO; self.width()];
            for _ in 0..count {
                let unit = stream.random_range(0..self.n_units());
                self.add_sums(pooled, unit..unit + 1, &[1.0], &mut cells);
            }
            let Sums { gradient, information } = Sums::of(&cells, self.pooled.params.len());
            let sums = Sums { gradient, information: information.plus(shrinkage, &self.pooled.information) };
            let mut step = sums.step(n_varying).unwrap_or_else(|_| vec![0.0; n_varying]);
            Self::limit(&mut step);
            add_scaled(&mut params[class * n_varying..][..n_varying], 1.0, &step);
        }
        let least = self.shape.least_log_dispersion.map_or(f64::NEG_INFINITY, |least| least + ABOVE_BOUND);
        for log in &mut params[self.n_coefficients()..] {
            *log = least.max(*log - stream.random_range(0.0..2.0));
        }
        params
    }

    /// Whether a class has fitted a few rows that happen to lie close to one line.
    pub(super) fn is_spurious(&self, params: &[f64], totals: &[f64]) -> bool {
        let Shape { n_varying, dispersion_varies, .. } = self.shape;
        if !(F::IS_NORMAL && dispersion_varies) {
            return false;
        }
        let variances = Vec::from_iter(params[self.n_coefficients()..].iter().map(|log| log.exp()));
        let pooled = dot(&variances, totals) / totals.iter().sum::<f64>();
        let rows_each = self.rows(0..self.n_units()).len() as f64 / self.n_units() as f64;
        let is_few = |total: f64| total * rows_each < 2.0 * (n_varying + 2) as f64;
        variances.iter().zip(totals).any(|(variance, &total)| is_few(total) && pooled > SPURIOUS * variance)
    }

    /// The directions in which coefficients diverge, as in a class whose counts are all 0.
    pub(super) fn separations(&self, statistics: &[Cell]) -> Feasible<Vec<Vec<f64>>> {
        if F::IS_NORMAL || self.n_coefficients() == 0 {
            return Ok(Vec::new());
        }
        let first = Vec::from_iter(0..self.n_coefficients());
        let (values, vectors) = self.total(statistics).information.select(&first, &first).eigen()?;
        let direction = |k: usize| [vectors.col(k), &vec![0.0; self.n_params() - first.len()]].concat();
        Ok((0..values.partition_point(|&value| value < SEPARATED)).map(direction).collect())
    }
}
