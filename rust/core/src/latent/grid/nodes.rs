//! Where the grid lies, and how fine it is.
//!
//! The error of an even grid falls like `exp(−2π²σ²/h²)` for a peak of width `σ`, so the spacing `h`
//! follows the narrowest posterior that the items can give. Its reach follows the prior, and the
//! number of rows that might lie in its tails. A count can pull a row farther, and the grid follows it.

use super::plan::Plan;
use crate::error::Feasible;
use crate::family::response::{Distribution, Link};
use crate::latent::item::{Curve, Kind};
use crate::latent::{Values, Variable};
use crate::numeric::simd::WIDTH;
use crate::numeric::{Cholesky, Matrix, dot};

const MOST_PRIMARY: usize = 30_000;
/// Of primary nodes times those of a specific variable.
const MOST_JOINT: usize = 1_500_000;

#[derive(Debug, Clone)]
pub struct Nodes {
    /// For each variable of the plan: its value at each primary node or, if it is specific, its own
    /// nodes. The last is repeated to fill a register.
    pub axes: Vec<Vec<f64>>,
    /// For each variable, the number of those that count.
    pub counts: Vec<usize>,
    pub spacings: Vec<f64>,
    /// Per primary node, the most of a specific variable.
    pub size: usize,
}

/// The normal distribution of the plan's variables.
pub struct Prior {
    pub mean: Vec<f64>,
    pub covariance: Matrix,
    pub precision: Matrix,
    /// Of the primary ones' covariance.
    pub primary: Cholesky,
}

impl Prior {
    pub fn new(plan: &Plan, values: &Values) -> Feasible<Self> {
        let (system, variables) = (&values.system, &plan.variables);
        let one = values.group.variables.iter().position(|variable| *variable == Variable::One);
        let mean = variables.iter().map(|&j| one.map_or(0.0, |one| system.effects[(j, one)])).collect();
        let covariance = system.covariance.select(variables, variables);
        let primary = Cholesky::new(covariance.select(&plan.primary, &plan.primary))?;
        Ok(Self { mean, precision: Cholesky::new(covariance.clone())?.inverse(), covariance, primary })
    }

    /// The squared Mahalanobis distance of a primary node, given as its differences from the mean.
    pub fn distance(&self, offsets: &[f64]) -> f64 {
        let white = self.primary.whiten(offsets);
        dot(&white, &white)
    }
}

impl Nodes {
    pub fn new(
        plan: &Plan,
        values: &Values,
        level: usize,
        n_rows: usize,
        answered: f64,
    ) -> Feasible<Option<Self>> {
        let prior = Prior::new(plan, values)?;
        let spacings = Vec::from_iter(plan.variables.iter().enumerate().map(|(axis, &variable)| {
            let peaks = Vec::from_iter(peak_information(plan, values, variable));
            // One steep item is an edge, which needs finer nodes than its information says.
            let items = answered * peaks.iter().sum::<f64>()
                + 2.0 * peaks.iter().fold(0.0, |most, &peak| peak.max(most));
            1.6 * 0.81_f64.powi(level as i32) / (2.0 * prior.precision[(axis, axis)] + items).sqrt()
        }));
        let square = 2.0 * (n_rows.max(500) as f64 * 100.0).ln() + 3.5 * level as f64;
        let radius = |axis| {
            square + if plan.primary.contains(&axis) { 3.0 * (plan.primary.len() - 1) as f64 } else { 0.0 }
        };
        let mut halves =
            Vec::from_iter((0..spacings.len()).map(|axis| {
                ((radius(axis) * prior.covariance[(axis, axis)]).sqrt() / spacings[axis]).ceil()
            }));
        if values.curves.iter().any(|curve| curve.item.levels == 0) {
            let steps =
                [spacings[0], -spacings[0]].map(|step| reach(plan, values, &prior, step, 0.5 * square));
            halves[0] = halves[0].max(steps[0]).max(steps[1]);
        }
        let cube: f64 = plan.primary.iter().map(|&axis| 2.0 * halves[axis] + 1.0).product();
        if !(0.0..10.0 * MOST_PRIMARY as f64).contains(&(cube + halves.iter().sum::<f64>())) {
            return Ok(None);
        }
        let steps = |axis: usize| {
            (-halves[axis] as i64..=halves[axis] as i64).map({
                let spacing = spacings[axis];
                move |step| step as f64 * spacing
            })
        };
        let mut points = vec![Vec::new()];
        for &axis in &plan.primary {
            points = points
                .iter()
                .flat_map(|point| steps(axis).map(move |step| [&point[..], &[step]].concat()))
                .collect();
        }
        points.retain(|point| point.len() == 1 || prior.distance(point) <= radius(plan.primary[0]));
        let mut axes = Vec::from_iter((0..spacings.len()).map(|axis| {
            match plan.primary.iter().position(|&own| own == axis) {
                Some(position) => {
                    Vec::from_iter(points.iter().map(|point| prior.mean[axis] + point[position]))
                }
                None => steps(axis).map(|step| prior.mean[axis] + step).collect(),
            }
        }));
        let counts = Vec::from_iter(axes.iter().map(Vec::len));
        axes.iter_mut()
            .for_each(|axis| axis.resize(axis.len().next_multiple_of(WIDTH), axis[axis.len() - 1]));
        let specific = plan.blocks.iter().filter_map(|block| block.specific.map(|axis| counts[axis]));
        let size = points.len() * specific.max().unwrap_or(1);
        Ok((points.len() <= MOST_PRIMARY && size <= MOST_JOINT).then_some(Self {
            axes,
            counts,
            spacings,
            size,
        }))
    }
}

/// In one dimension: the steps from the mean after which any row's log integrand is `fall` below its peak.
/// The slope of a count's log density in its predictor lies between `−μ` and the largest count less `μ`.
fn reach(plan: &Plan, values: &Values, prior: &Prior, step: f64, fall: f64) -> f64 {
    let (variable, mut point) = (plan.variables[0], vec![1.0; values.group.variables.len()]);
    let (mut steps, mut fallen) = (0.0, 0.0);
    while fallen < fall && steps < MOST_PRIMARY as f64 {
        let offset = (steps + 0.5) * step;
        point[variable] = prior.mean[0] + offset;
        let counts = values.curves.iter().zip(&plan.levels).filter(|(curve, _)| curve.item.levels == 0);
        let rise = |(curve, &levels): (&Curve, &usize)| {
            let (change, mean) =
                (step * curve.slopes(variable).sum::<f64>(), curve.predictor(0, &point).exp());
            (-change * mean).max(change * ((levels - 1) as f64 - mean)).max(0.0)
        };
        fallen += (offset * step * prior.precision[(0, 0)] - counts.map(rise).sum::<f64>()).max(0.0);
        steps += 1.0;
    }
    steps
}

/// About the most that each item tells of a variable.
pub fn peak_information(plan: &Plan, values: &Values, variable: usize) -> impl Iterator<Item = f64> {
    values.curves.iter().zip(&plan.levels).map(move |(curve, &levels)| peak(curve, levels as f64, variable))
}

fn peak(curve: &Curve, levels: f64, variable: usize) -> f64 {
    let (low, high) = curve
        .slopes(variable)
        .fold((0.0_f64, 0.0_f64), |(low, high), slope| (low.min(slope), high.max(slope)));
    let by_link = |link: Link| if link == Link::Logit { 1.0 } else { 2.9 };
    (high - low).powi(2)
        * match curve.item.kind {
            _ if curve.item.levels == 0 => levels,
            Kind::Family(response) if response.family == Distribution::Nominal => 0.2,
            Kind::Family(response) => by_link(response.link()) * (0.33 - 0.26 / levels),
            Kind::Guessing(link) => by_link(link) * 0.2,
            Kind::Adjacent => 0.2 * (levels - 1.0),
        }
}
