//! The M-step of a mixture regression, and its starts.

use rand::RngExt;

use super::component::Linear;
use crate::error::Feasible;
use crate::marginal::places::{LONGEST_STEP, Local, Places, advanced};
use crate::numeric::random::Stream;
use crate::numeric::simd::Cell;
use crate::numeric::{Matrix, add_scaled, dot};

/// EM keeps a log dispersion this far above its bound, from where it would rise too slowly to notice.
const ABOVE_BOUND: f64 = 9.0;

/// The fit with one class, around which starts are drawn.
#[derive(Default)]
pub(super) struct Pooled {
    own: Vec<f64>,
    /// Of an average unit.
    information: Matrix,
}

impl Linear<'_> {
    /// The sums of all classes, in the parameters.
    pub(super) fn total(&self, places: &Places, statistics: &[Cell]) -> Local {
        Local::total(places, statistics.chunks(self.width()).map(|cells| self.local(cells)))
    }

    /// One Newton step in the coefficients, and then one step in each dispersion.
    pub(super) fn improved(
        &self,
        places: &Places,
        params: &[f64],
        statistics: &[Cell],
    ) -> Feasible<Vec<f64>> {
        let (total, is_normal) = (self.total(places, statistics), self.spec.is_normal());
        let is_dispersion = |j: usize| self.runs.dispersion.contains(&j);
        let mut step = total.step(&places.params(|j| !is_dispersion(j)))?;
        if !is_normal {
            places.limit(&mut step);
        }
        let is_ordered = |own: &Vec<f64>| own[self.runs.thresholds.clone()].is_sorted_by(|a, b| a < b);
        let mut next = advanced(params, &step, |next| places.classes(next).iter().all(is_ordered));
        let rises = if is_normal { self.rises(places, &step, statistics) } else { Vec::new() };
        for j in places.params(is_dispersion) {
            let (slope, curvature) = (total.gradient[j], total.information[(j, j)]);
            next[j] += if is_normal {
                // Half the curvature is the sum of squares over the variance; less the slope, the count.
                0.5 * ((0.5 * curvature - 2.0 * rises[j]) / (0.5 * curvature - slope)).ln()
            } else {
                slope / curvature.max(slope.abs() / LONGEST_STEP).max(1e-300)
            };
            if let Some(least) = self.spec.least_log_dispersion {
                next[j] = next[j].max(params[j].min(least + ABOVE_BOUND));
            }
        }
        Ok(next)
    }

    /// For each variance, by how much a `step` in the coefficients raises the log density of its rows.
    fn rises(&self, places: &Places, step: &[f64], statistics: &[Cell]) -> Vec<f64> {
        let mut rises = vec![0.0; step.len()];
        for (class, cells) in statistics.chunks(self.width()).enumerate() {
            let (own, step) = (self.local(cells), places.own(step, class));
            for (_, param) in places.free(class).filter(|(j, _)| self.runs.dispersion.contains(j)) {
                rises[param] += dot(&own.gradient, &step) - 0.5 * dot(&step, &own.information.apply(&step));
            }
        }
        rises
    }

    /// Fits one class, closely enough for starts.
    pub(super) fn starting_from(mut self, weights: &[f64]) -> Self {
        let single = Places(self.spec.places.0[..1].to_vec());
        let mut params = single.gathered(&[self.spec.guess(self.data.values)]);
        for _ in 0..if self.spec.is_normal() { 2 } else { 8 } {
            let mut cells = vec![Cell::ZERO; self.width()];
            self.add_sums(&single.own(&params, 0), 0..weights.len(), weights, &mut cells);
            let information = self.local(&cells).information.scaled(weights.iter().sum::<f64>().recip());
            params = self.improved(&single, &params, &cells).unwrap_or(params);
            self.pooled = Pooled { own: single.own(&params, 0), information };
        }
        self
    }

    /// Each class steps from the pooled fit towards the fit of a few random units.
    pub(super) fn random_start(&self, stream: &mut Stream) -> Vec<f64> {
        let (places, runs, Pooled { own, information }) = (&self.spec.places, &self.runs, &self.pooled);
        let varying =
            Vec::from_iter(runs.mean.clone().chain(runs.zero.clone()).filter(|&j| places.varies(j)));
        let (count, shrinkage) =
            (stream.random_range(1..=varying.len() + 1), stream.random_range(-3.0..1.0_f64).exp());
        let steps = Vec::from_iter((0..places.n_classes()).map(|_| {
            let mut cells = vec![Cell::ZERO; self.width()];
            for _ in 0..count {
                let unit = stream.random_range(0..self.data.n_units());
                self.add_sums(own, unit..unit + 1, &[1.0], &mut cells);
            }
            let mut local = self.local(&cells);
            local.information = local.information.plus(shrinkage, information);
            local.step(&varying).unwrap_or_else(|_| vec![0.0; own.len()])
        }));
        let (mut params, mut step) =
            (places.gathered(&vec![own.clone(); steps.len()]), places.gathered(&steps));
        if !self.spec.is_normal() {
            places.limit(&mut step);
        }
        add_scaled(&mut params, 1.0, &step);
        let least = self.spec.least_log_dispersion.map_or(f64::NEG_INFINITY, |least| least + ABOVE_BOUND);
        let most = if self.spec.least_log_dispersion.is_some() { 2.0 } else { 1.0 };
        for j in places.params(|j| runs.dispersion.contains(&j)) {
            params[j] = least.max(params[j] - stream.random_range(0.0..most));
        }
        // Stretching keeps thresholds in order, and tells classes apart that differ in nothing else.
        for j in runs.thresholds.clone().skip(1).filter(|&j| places.varies(j)).take(1) {
            for class in 0..places.n_classes() {
                let stretch = stream.random_range(-0.3..0.3_f64).exp();
                let thresholds = places.free(class).filter(|(own, _)| (j..runs.thresholds.end).contains(own));
                thresholds.for_each(|(_, param)| params[param] *= stretch);
            }
        }
        params
    }
}
