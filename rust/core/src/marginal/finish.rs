//! From a run of EM to an exact maximum, with the classes in order.

use super::chart::{Chart, ZERO};
use super::derivatives::{Charted, Information};
use super::{Component, Mixture};
use crate::control::Control;
use crate::error::{Feasible, Result};
use crate::estimate::multistart::{Multistart, Summit};
use crate::estimate::{Minimum, Run, Settings, minimize};
use crate::numeric::random::Stream;

/// With more free parameters there is no information matrix: EM alone converges the fit.
pub const MOST_FOR_NEWTON: usize = 2000;
/// A class with fewer observations is empty.
const LEAST_CLASS: f64 = 0.5;
/// A probability that accounts for fewer observations, and is falling, is tried at 0.
const LEAST_COUNT: f64 = 0.01;
/// Any other parameter that is this near its bound, and falling, is tried there.
const NEAR_BOUND: f64 = 1e-4;
const NEWTON_ROUNDS: usize = 5;
const NEWTON_STEPS: usize = 60;

pub struct Solution {
    pub summit: Summit,
    /// What Newton's method leaves for inference.
    pub(super) local: Option<(Chart, Minimum, Information)>,
}

impl AsRef<Summit> for Solution {
    fn as_ref(&self) -> &Summit {
        &self.summit
    }
}

impl<C: Component> Multistart for Mixture<'_, C> {
    type Solution = Solution;

    fn start(&self, stream: &mut Stream) -> Vec<f64> {
        [vec![0.0; self.membership.n_params()], self.component.start(stream)].concat()
    }

    fn is_degenerate(&self, params: &[f64]) -> bool {
        let totals = self.class_totals(params);
        totals.iter().any(|&total| total < LEAST_CLASS)
            || self.component.is_degenerate(self.split(params).1, &totals)
    }

    fn finish(&self, mut run: Run, max_iter: usize, control: &Control) -> Result<Option<Solution>> {
        let is_rough = self.component.is_rough();
        let exact = self.n_free() <= MOST_FOR_NEWTON && !is_rough;
        // Each round takes fresh coordinates, in case the largest probability of an item has changed.
        for round in 1.. {
            let (tolerance, limit) = match (exact, is_rough) {
                (true, _) => (1e-6, run.iterations + 30 * round * round),
                (_, true) => (1e-4, run.iterations + 60),
                _ => (1e-9, max_iter),
            };
            let Some(climbed) = run.climb(self, tolerance, limit.min(max_iter), control)? else { break };
            let params = self.snapped(self.sorted(&climbed.params))?;
            let solution = if exact {
                self.newton(&params, climbed.iterations, max_iter, control)?
            } else {
                let (loglik, converged) = (self.gradient(&params)?.0, climbed.settled(tolerance));
                Solution {
                    summit: Summit { params, loglik, iterations: climbed.iterations, converged },
                    local: None,
                }
            };
            let Summit { params, iterations, converged, .. } = &solution.summit;
            if self.is_degenerate(params) {
                break;
            }
            let in_order = match self.component.is_exchangeable() {
                true => self.class_totals(params).is_sorted_by(|a, b| a * (1.0 + 1e-12) >= *b),
                false => self.arranged(params, None) == *params,
            };
            if (*converged && in_order) || round == NEWTON_ROUNDS || *iterations >= max_iter {
                return Ok(Some(solution));
            }
            let Ok(again) = Run::new(self, params.clone()) else { break };
            run = again;
            run.iterations = *iterations;
        }
        Ok(None)
    }
}

impl<C: Component> Mixture<'_, C> {
    /// A `summit` that has been found before, ready for inference.
    pub(super) fn revisit(&self, summit: Summit, control: &Control) -> Result<Solution> {
        let exact = summit.converged && self.n_free() <= MOST_FOR_NEWTON;
        Ok(Solution {
            local: if exact { self.newton(&summit.params, 0, 0, control)?.local } else { None },
            summit,
        })
    }

    /// The parameters with the largest class first.
    fn sorted(&self, params: &[f64]) -> Vec<f64> {
        if !self.component.is_exchangeable() {
            return self.arranged(params, None);
        }
        let (totals, mut order) = (self.class_totals(params), Vec::from_iter(0..self.n_classes()));
        order.sort_by(|&a, &b| totals[b].total_cmp(&totals[a]));
        self.reordered(params, &order)
    }

    /// Puts at 0 the probabilities that EM would only approach. Newton's method frees any again
    /// whose slope there points inwards.
    fn snapped(&self, params: Vec<f64>) -> Feasible<Vec<f64>> {
        let chart = self.chart(&params);
        let (loglik, slopes) = self.gradient(&params)?;
        let mut free = chart.free(&params);
        for (value, &(param, partner)) in free.iter_mut().zip(&chart.axes) {
            if partner.is_some_and(|partner| {
                slopes[param] < slopes[partner] && *value * slopes[partner] < LEAST_COUNT
            }) {
                *value = ZERO;
            }
        }
        let (mut snapped, mut is_bounded) = (chart.params(&free)?, false);
        for &(param, bound) in &self.lower {
            if slopes[param] < 0.0 && params[param] < bound + NEAR_BOUND {
                (snapped[param], is_bounded) = (bound, true);
            }
        }
        let kept =
            !(is_bounded || snapped.contains(&ZERO)) || self.gradient(&snapped)?.0 > loglik - LEAST_COUNT;
        Ok(if kept { snapped } else { params })
    }

    pub(super) fn newton(
        &self,
        params: &[f64],
        done: usize,
        max_iter: usize,
        control: &Control,
    ) -> Result<Solution> {
        let chart = self.chart(params);
        let (objective, mut known) = (Charted { mixture: self, chart: &chart }, None);
        let settings = Settings { max_iter: NEWTON_STEPS.min(max_iter - done), ..Settings::default() };
        let minimum =
            minimize(&objective, &chart.constraints(), &chart.free(params), settings, &mut known, control)?;
        let information = objective.information(&minimum.params, &mut known).clone();
        let summit = Summit {
            params: chart.params(&minimum.params)?,
            loglik: -minimum.value,
            iterations: done + minimum.iterations,
            converged: minimum.converged,
        };
        Ok(Solution { summit, local: Some((chart, minimum, information)) })
    }
}
