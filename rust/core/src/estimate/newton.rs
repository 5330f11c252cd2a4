//! Damped Newton and scoring steps under bounds and nonlinear constraints.
//!
//! Each step solves a quadratic program in parameters scaled to unit curvature, so the units of
//! the data do not matter. Scoring is used while it converges fast, the Hessian once it slows.
//! Steps are shortened until an exact penalty function falls (Nocedal and Wright, 2006, ch. 18).

use serde::Deserialize;

use super::quadratic::{self, Row};
use super::{Curvature, Objective};
use crate::control::Control;
use crate::error::{Feasible, Infeasible, Result};
use crate::numeric::{Cholesky, Matrix, dot};
use crate::params::Constraints;

/// Keeps the step finite along directions that the data do not identify.
const LEAST_DAMPING: f64 = 1e-11;
/// When rounding stops all progress, a step this short (0.0003 standard errors) is convergence.
const STALLED_TOLERANCE: f64 = 1e-7;

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub max_iter: usize,
    /// On the Newton decrement `dᵀHd`: the squared length of the next step in standard errors.
    pub tolerance: f64,
    /// For callers that restart: the exact number of starts, in place of their own rule.
    pub n_starts: Option<usize>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { max_iter: 1000, tolerance: 1e-11, n_starts: None }
    }
}

#[derive(Debug, Clone)]
pub struct Minimum {
    pub params: Vec<f64>,
    pub value: f64,
    pub gradient: Vec<f64>,
    /// The Lagrange multipliers of `Constraints::general`; 0 for inequalities that do not bind.
    pub multipliers: Vec<f64>,
    pub iterations: usize,
    pub converged: bool,
}

impl Minimum {
    /// All of it as numbers, to be sent elsewhere.
    pub fn packed(&self) -> Vec<f64> {
        let head = [self.value, self.iterations as f64, f64::from(self.converged)];
        let sizes = [self.params.len() as f64, self.gradient.len() as f64];
        [&head[..], &sizes, &self.params, &self.gradient, &self.multipliers].concat()
    }

    /// The reverse of [`Self::packed`]; `None` for no numbers.
    pub fn unpacked(numbers: &[f64]) -> Option<Self> {
        let (&[value, iterations, converged, n_params, n_slopes], mut rest) = numbers.split_first_chunk()?;
        let params = rest.split_off(..n_params as usize)?.to_vec();
        let gradient = rest.split_off(..n_slopes as usize)?.to_vec();
        let (iterations, converged) = (iterations as usize, converged == 1.0);
        Some(Self { params, value, gradient, multipliers: rest.to_vec(), iterations, converged })
    }
}

/// Minimizes from `start`. On return, `work` holds the evaluation at the returned parameters.
pub fn minimize<O: Objective>(
    objective: &O,
    constraints: &Constraints,
    start: &[f64],
    settings: Settings,
    work: &mut O::Workspace,
    control: &Control,
) -> Result<Minimum> {
    let problem = Problem { objective, constraints };
    let mut point = problem.evaluate(start.to_vec(), work)?;
    let mut multipliers = vec![0.0; point.constraints.len()];
    let mut penalties = multipliers.clone();
    let (mut damping, mut previous, mut slow) = (LEAST_DAMPING, f64::INFINITY, false);
    let (mut iterations, mut stalls) = (0, 0);
    let converged = loop {
        control.check()?;
        let newton = slow.then(|| problem.propose(Curvature::Observed, &point, &multipliers, damping, work));
        let scoring = || problem.propose(Curvature::Scoring, &point, &multipliers, damping, work);
        let Some(proposal) = newton.flatten().or_else(scoring) else { break false };
        multipliers.clone_from(&proposal.multipliers);
        let within = |tolerance: f64| proposal.decrement < tolerance && proposal.distance.powi(2) < tolerance;
        if within(settings.tolerance) && damping < 1e-6 {
            break true;
        }
        if iterations >= settings.max_iter {
            break false;
        }
        iterations += 1;
        for (penalty, multiplier) in penalties.iter_mut().zip(&multipliers) {
            *penalty = (1.5 * multiplier.abs()).max(0.5 * (*penalty + multiplier.abs()));
        }
        match problem.search(&point, &proposal, &penalties, work) {
            Some((next, length)) => {
                point = next;
                damping = if length < 0.2 {
                    (10.0 * damping).clamp(1e-6, 1e3)
                } else {
                    LEAST_DAMPING.max(0.03 * damping)
                };
                // Rounding in the gradient can keep the steps from getting any shorter.
                if within(STALLED_TOLERANCE) && proposal.decrement >= previous && damping < 1e-6 {
                    stalls += 1;
                    if stalls > 3 {
                        break true;
                    }
                }
            }
            None => {
                point = problem.evaluate(point.params, work)?;
                if within(STALLED_TOLERANCE) || damping > 1e3 {
                    break damping < 1e-6;
                }
                damping = (100.0 * damping).max(1e-4);
            }
        }
        slow |= iterations > 30 || (proposal.decrement < 10.0 && proposal.decrement > 0.02 * previous);
        previous = proposal.decrement;
    };
    let Point { params, value, gradient, .. } = point;
    Ok(Minimum { params, value, gradient, multipliers, iterations, converged })
}

struct Problem<'a, O> {
    objective: &'a O,
    constraints: &'a Constraints,
}

struct Point {
    params: Vec<f64>,
    value: f64,
    gradient: Vec<f64>,
    /// The value and gradient of each general constraint.
    constraints: Vec<(f64, Vec<f64>)>,
}

struct Proposal {
    step: Vec<f64>,
    multipliers: Vec<f64>,
    /// Bounds that a full step lands on.
    landings: Vec<(usize, f64)>,
    decrement: f64,
    /// How far the point is from meeting its constraints, in standard errors.
    distance: f64,
}

impl<O: Objective> Problem<'_, O> {
    fn evaluate(&self, mut params: Vec<f64>, work: &mut O::Workspace) -> Feasible<Point> {
        self.constraints.clamp(&mut params);
        let mut gradient = vec![0.0; params.len()];
        let value = self.objective.evaluate(&params, &mut gradient, work)?;
        let constraints: Vec<_> =
            self.constraints.general().map(|(rule, _)| rule.evaluate(&params)).collect();
        let finite = |value: f64, gradient: &[f64]| (value + gradient.iter().sum::<f64>()).is_finite();
        if !finite(value, &gradient) || !constraints.iter().all(|(value, normal)| finite(*value, normal)) {
            return Err(Infeasible::NotFinite);
        }
        Ok(Point { params, value, gradient, constraints })
    }

    /// The next step, or `None` if the curvature cannot be made positive definite.
    fn propose(
        &self,
        kind: Curvature,
        point: &Point,
        multipliers: &[f64],
        mut damping: f64,
        work: &mut O::Workspace,
    ) -> Option<Proposal> {
        let mut curvature = self.objective.curvature(kind, &point.params, work);
        let mut scales = curvature.unit_scales();
        if kind == Curvature::Observed {
            self.bend(&mut curvature, point, multipliers, &scales);
        }
        // A parameter that is pressed against its bound sits this step out.
        for (param, bound, sign) in self.constraints.bounds() {
            let pressed = point.params[param] == bound && sign * point.gradient[param] >= 0.0;
            if pressed && point.constraints.iter().all(|(_, normal)| normal[param] == 0.0) {
                scales[param] = 0.0;
            }
        }
        let mut curvature = curvature.rescaled(&scales);
        let mut gradient: Vec<f64> = point.gradient.iter().zip(&scales).map(|(g, scale)| g * scale).collect();
        let rows = self.linearize(point, &scales);
        // Adding ½(c + aᵀd)² for each equality leaves the solution as it is, and makes the
        // curvature definite in a model that only its constraints identify.
        for row in rows.iter().filter(|row| row.equality && row.length() > 0.0) {
            let weight = row.length().powi(-2);
            for &(i, first) in &row.normal {
                gradient[i] += weight * row.value * first;
                row.normal.iter().for_each(|&(j, second)| curvature[(i, j)] += weight * first * second);
            }
        }
        let factor = loop {
            let mut damped = curvature.clone();
            (0..scales.len()).for_each(|i| damped[(i, i)] += damping);
            match Cholesky::new(damped) {
                Ok(factor) => break factor,
                Err(_) if damping < if kind == Curvature::Observed { 1e-3 } else { 1e3 } => {
                    damping = (30.0 * damping).max(1e-6);
                }
                Err(_) => return None,
            }
        };
        let quadratic::Solution { step, mut multipliers } = quadratic::solve(&factor, &gradient, &rows);
        let bound_multipliers = multipliers.split_off(point.constraints.len());
        let landings =
            self.constraints.bounds().zip(bound_multipliers).filter(|(_, multiplier)| *multiplier > 0.0);
        let violated = rows.iter().filter(|row| row.violation(row.value) > 0.0);
        Some(Proposal {
            decrement: dot(&step, &curvature.apply(&step)) + damping * dot(&step, &step),
            distance: violated.map(|row| row.value.abs() / row.length()).fold(0.0, f64::max),
            step: step.iter().zip(&scales).map(|(step, scale)| step * scale).collect(),
            landings: landings.map(|((param, bound, _), _)| (param, bound)).collect(),
            multipliers,
        })
    }

    /// The general constraints, then the bounds, in scaled parameters.
    fn linearize(&self, point: &Point, scales: &[f64]) -> Vec<Row> {
        let general =
            self.constraints.general().zip(&point.constraints).map(|((_, equality), (value, normal))| {
                let scaled = normal.iter().zip(scales).map(|(slope, scale)| slope * scale).enumerate();
                Row { value: *value, normal: scaled.filter(|&(_, slope)| slope != 0.0).collect(), equality }
            });
        let bounds = self.constraints.bounds().map(|(param, bound, sign)| Row {
            value: sign * (point.params[param] - bound),
            normal: vec![(param, sign * scales[param])],
            equality: false,
        });
        general.chain(bounds).collect()
    }

    /// Turns the Hessian into that of the Lagrangian, by differences of the constraints'
    /// gradients. It affects the speed of convergence, not the solution.
    fn bend(&self, curvature: &mut Matrix, point: &Point, multipliers: &[f64], scales: &[f64]) {
        for (((rule, _), (_, normal)), multiplier) in
            self.constraints.general().zip(&point.constraints).zip(multipliers)
        {
            let used = if *multiplier == 0.0 { Vec::new() } else { rule.params() };
            for &j in &used {
                let (mut moved, step) = (point.params.clone(), 1e-5 * scales[j]);
                moved[j] += step;
                let turned = rule.evaluate(&moved).1;
                used.iter().for_each(|&i| curvature[(i, j)] -= multiplier * (turned[i] - normal[i]) / step);
            }
        }
    }

    /// Backtracks along the step; returns the accepted point and the share of the step taken.
    fn search(
        &self,
        point: &Point,
        proposal: &Proposal,
        penalties: &[f64],
        work: &mut O::Workspace,
    ) -> Option<(Point, f64)> {
        let penalty = |point: &Point| -> f64 {
            let violations = (self.constraints.general().zip(&point.constraints))
                .map(|((_, equality), (value, _))| if equality { value.abs() } else { (-value).max(0.0) });
            violations.zip(penalties).map(|(violation, penalty)| violation * penalty).sum()
        };
        let merit = point.value + penalty(point);
        let slope = (dot(&point.gradient, &proposal.step) - penalty(point)).min(0.0);
        // Near the solution the gain is lost in rounding, and curved constraints reject good steps.
        let noise = 1e-14 * point.value.abs() + if proposal.decrement < 1e-4 { 1e-6 } else { 0.0 };
        let mut length = 1.0;
        while length > 1e-6 {
            let mut params: Vec<f64> =
                point.params.iter().zip(&proposal.step).map(|(x, d)| x + length * d).collect();
            if length == 1.0 {
                proposal.landings.iter().for_each(|&(param, bound)| params[param] = bound);
            }
            if let Ok(next) = self.evaluate(params, work)
                && next.value + penalty(&next) <= merit + 1e-3 * length * slope + noise
            {
                return Some((next, length));
            }
            length *= if length > 0.2 { 0.5 } else { 0.2 };
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::params::Expression;
    use crate::params::expression::{Binary, Step};
    use crate::testing::{assert_close, check_derivatives};

    /// Rosenbrock's valley, whose scoring matrix is that of Gauss–Newton.
    struct Valley;

    impl Objective for Valley {
        type Workspace = ();

        fn workspace(&self) {}

        fn evaluate(&self, params: &[f64], gradient: &mut [f64], _: &mut ()) -> Feasible<f64> {
            let (x, gap) = (params[0], params[1] - params[0] * params[0]);
            gradient.copy_from_slice(&[2.0 * (x - 1.0) - 400.0 * x * gap, 200.0 * gap]);
            Ok((x - 1.0).powi(2) + 100.0 * gap * gap)
        }

        fn curvature(&self, kind: Curvature, params: &[f64], _: &mut ()) -> Matrix {
            let x = params[0];
            let bend = if kind == Curvature::Observed { -400.0 * (params[1] - x * x) } else { 0.0 };
            Matrix::from_vec(2, 2, vec![2.0 + 800.0 * x * x + bend, -400.0 * x, -400.0 * x, 200.0])
        }
    }

    fn descend(constraints: &Constraints, max_iter: usize) -> Minimum {
        let settings = Settings { max_iter, ..Settings::default() };
        minimize(&Valley, constraints, &[0.4, -0.1], settings, &mut (), &Control::default()).unwrap()
    }

    /// `radius² − x² − y²`.
    fn disc(radius: f64) -> Expression {
        Expression(vec![
            Step::Number(radius * radius),
            Step::Param(0),
            Step::Param(1),
            Step::Binary(Binary::Multiply, 1, 1),
            Step::Binary(Binary::Multiply, 2, 2),
            Step::Binary(Binary::Add, 3, 4),
            Step::Binary(Binary::Subtract, 0, 5),
        ])
    }

    #[test]
    fn finds_the_free_minimum_and_honours_the_iteration_limit() {
        check_derivatives(&Valley, &[0.3, 0.8]);
        let minimum = descend(&Constraints::default(), 100);
        assert!(minimum.converged);
        assert_close(&minimum.params, &[1.0, 1.0], 1e-5);
        let stopped = descend(&Constraints::default(), 2);
        assert!(!stopped.converged && stopped.iterations == 2);
    }

    #[test]
    fn stops_exactly_on_a_bound() {
        let constraints = Constraints { upper: vec![(0, 0.5)], ..Constraints::default() };
        let minimum = descend(&constraints, 100);
        assert!(minimum.converged && constraints.held(&minimum.params) == [0]);
        assert_close(&minimum.params, &[0.5, 0.25], 1e-6);
    }

    #[test]
    fn curved_constraints_bind_only_when_they_must() {
        let on = descend(&Constraints { equal: vec![disc(1.0)], ..Constraints::default() }, 100);
        let inside = descend(&Constraints { above: vec![disc(1.0)], ..Constraints::default() }, 100);
        for minimum in [on, inside] {
            assert!(minimum.converged && minimum.multipliers[0] > 0.0);
            assert_close(&minimum.params, &[0.7864, 0.6177], 1e-4);
        }
        let slack = descend(&Constraints { above: vec![disc(2.0)], ..Constraints::default() }, 100);
        assert!(slack.converged && slack.multipliers == [0.0]);
    }

    #[test]
    fn an_equality_can_pull_outwards() {
        let constraints = Constraints { equal: vec![disc(1.0)], ..Constraints::default() };
        let minimum =
            minimize(&Valley, &constraints, &[-0.2, 0.5], Settings::default(), &mut (), &Control::default())
                .unwrap();
        assert!(minimum.converged && minimum.multipliers[0] < 0.0);
        assert_close(&minimum.params, &[-0.7839, 0.6208], 1e-4);
    }

    #[test]
    fn contradictory_constraints_do_not_converge() {
        let constraints = Constraints { equal: vec![disc(1.0), disc(2.0)], ..Constraints::default() };
        assert!(!descend(&constraints, 100).converged);
    }
}
