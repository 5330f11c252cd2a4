//! One row's integrand, and the place and shape of its peak.

use crate::error::{Feasible, Infeasible};
use crate::latent::item::{Scratch, Strip, Terms};
use crate::latent::normal::Margin;
use crate::latent::{Group, Rows, Values, Variable};
use crate::numeric::simd::{self, BLOCK, Lane, Vector};
use crate::numeric::{Cholesky, Matrix, dot};

/// What rows with the same normal variables observed have in common.
#[derive(Debug, Clone)]
pub struct Pattern {
    /// The variables that are integrated numerically, then the observed normal ones.
    pub own: Vec<usize>,
    pub dimensions: usize,
    /// Those that differ between nodes: the integrated ones, then products with them.
    pub varying: Vec<usize>,
}

impl Pattern {
    pub fn new(group: &Group, is_observed: impl Fn(usize) -> bool) -> Self {
        let (mut varying, mut observed) = (Vec::new(), Vec::new());
        for (j, variable) in group.variables.iter().enumerate() {
            match *variable {
                Variable::Normal(column) if is_observed(column) => observed.push(j),
                Variable::Normal(_) | Variable::Latent if group.needs(j) => varying.push(j),
                _ => {}
            }
        }
        let (own, dimensions) = ([&varying[..], &observed].concat(), varying.len());
        for (j, variable) in group.variables.iter().enumerate() {
            if matches!(variable, Variable::Product(a, b) if varying.contains(a) || varying.contains(b)) {
                varying.push(j);
            }
        }
        Self { own, dimensions, varying }
    }
}

/// Nodes are `mode + root · z`.
#[derive(Debug, Clone)]
pub struct Frame {
    pub mode: Vec<f64>,
    /// Upper triangular.
    pub root: Matrix,
}

/// With `φ` the varying values, the normal part of the log is `offset − hᵀφ − ½ φᵀAφ`.
pub struct Integrand<'a> {
    pub values: &'a Values<'a>,
    pub pattern: &'a Pattern,
    pub margin: Margin<'a>,
    /// Where the varying values lie among the margin's known ones.
    pub places: Vec<usize>,
    quadratic: Matrix,
    linear: Vec<f64>,
    offset: f64,
    /// The row's known values, with 0 for the varying ones.
    pub known: Vec<f64>,
    /// The items that the row answers, with the outcomes and their terms at the last strip.
    pub outcomes: Vec<(usize, f64)>,
    pub terms: Vec<Terms>,
    /// Each variable at the points of a strip.
    pub lanes: Vec<Lane>,
    scratch: Box<Scratch>,
}

impl<'a> Integrand<'a> {
    pub fn new(values: &'a Values<'a>, pattern: &'a Pattern) -> Feasible<Self> {
        let margin = Margin::new(&values.system, &pattern.own)?;
        let place = |variable: &usize| margin.known.iter().position(|known| known == variable);
        let places = Vec::from_iter(pattern.varying.iter().filter_map(place));
        let moving = margin.whitener.select(&Vec::from_iter(0..pattern.own.len()), &places);
        Ok(Self {
            quadratic: moving.t_dot(&moving),
            linear: Vec::new(),
            offset: 0.0,
            known: Vec::new(),
            outcomes: Vec::new(),
            terms: vec![Terms::default(); values.curves.len()],
            lanes: vec![Lane::ZERO; values.group.variables.len()],
            scratch: Box::default(),
            values,
            pattern,
            margin,
            places,
        })
    }

    pub fn load(&mut self, data: &Rows, row: usize) {
        let group = self.values.group;
        for (j, variable) in group.variables.iter().enumerate() {
            let value = match *variable {
                Variable::One => 1.0,
                Variable::Given(column) | Variable::Normal(column) => data.values.col(column)[row],
                Variable::Latent => 0.0,
                Variable::Product(a, b) => self.lanes[a][0] * self.lanes[b][0],
            };
            self.lanes[j] = Vector([if value.is_nan() { 0.0 } else { value }; BLOCK]);
        }
        self.known = self.margin.known.iter().map(|&j| self.lanes[j][0]).collect();
        let white = self.margin.whitener.apply(&self.known);
        self.offset = self.margin.constant - 0.5 * dot(&white, &white);
        self.linear = self.places.iter().map(|&place| dot(self.margin.whitener.col(place), &white)).collect();
        self.outcomes.clear();
        self.outcomes.extend(
            group.items.iter().enumerate().filter_map(|(j, item)| Some((j, data.outcome(item, row)?))),
        );
    }

    /// The log at the first `count` points, once the integrated variables' lanes are set.
    pub fn evaluate(&mut self, count: usize, order: usize) -> Lane {
        let (varying, variables) = (&self.pattern.varying, &self.values.group.variables);
        simd::dispatch(
            #[inline(always)]
            || {
                let mut log = Lane::from_fn(|_| self.offset);
                for (a, &variable) in varying.iter().enumerate() {
                    if let Variable::Product(left, right) = variables[variable] {
                        let (left, right) = (&self.lanes[left], &self.lanes[right]);
                        self.lanes[variable] = Lane::from_fn(|i| left[i] * right[i]);
                    }
                    let mut sum = Lane::from_fn(|_| self.linear[a]);
                    for (b, &other) in varying[..=a].iter().enumerate() {
                        let (factor, lane) =
                            (self.quadratic[(a, b)] * if a == b { 0.5 } else { 1.0 }, &self.lanes[other]);
                        sum.update(|i, sum| sum + factor * lane[i]);
                    }
                    let lane = &self.lanes[variable];
                    log.update(|i, log| log - sum[i] * lane[i]);
                }
                let strip = Strip { lanes: &self.lanes, count };
                for (&(item, outcome), terms) in self.outcomes.iter().zip(&mut self.terms) {
                    self.values.curves[item].terms(outcome, strip, order, &mut self.scratch, terms);
                    log.add(&terms.log);
                }
                log
            },
        )
    }

    /// A product can make a second peak, near the first with its signs turned. This finds the higher one.
    pub fn highest_peak(&mut self, start: Option<&[f64]>) -> Feasible<Frame> {
        let first = self.peak(start)?;
        if self.pattern.varying.len() == self.pattern.dimensions {
            return Ok(first);
        }
        let turned = Vec::from_iter(first.mode.iter().map(|value| -value));
        let Ok(second) = self.peak(Some(&turned[..])) else { return Ok(first) };
        for (axis, &variable) in self.pattern.varying[..turned.len()].iter().enumerate() {
            self.lanes[variable][0] = first.mode[axis];
            self.lanes[variable][1] = second.mode[axis];
        }
        let logs = self.evaluate(2, 0);
        Ok(if logs[1] > logs[0] + 0.01 { second } else { first })
    }

    /// Newton's method, from `start` or else from the peak of the normal part. Each step tries several
    /// lengths at once.
    pub fn peak(&mut self, start: Option<&[f64]>) -> Feasible<Frame> {
        const LENGTHS: [f64; 8] = [1.0, 0.5, 0.25, 0.1, 0.03, 0.01, 2.0, 0.0];
        let size = self.pattern.dimensions;
        let axes = Vec::from_iter(0..size);
        let mut mode = match start {
            Some(start) => start.to_vec(),
            None => Cholesky::new(self.quadratic.select(&axes, &axes))?
                .solve(&self.linear[..size])
                .iter()
                .map(|value| -value)
                .collect(),
        };
        let (mut step, mut iterations) = (vec![0.0; size], 0);
        loop {
            for (axis, &variable) in self.pattern.varying[..size].iter().enumerate() {
                (0..LENGTHS.len())
                    .for_each(|i| self.lanes[variable][i] = mode[axis] + LENGTHS[i] * step[axis]);
            }
            let logs = self.evaluate(LENGTHS.len(), 2);
            let best = (0..LENGTHS.len())
                .fold(0, |best, i| if logs[i] > logs[best] || logs[best].is_nan() { i } else { best });
            crate::numeric::add_scaled(&mut mode, LENGTHS[best], &step);
            let (gradient, curvature) = self.slopes(best)?;
            iterations += 1;
            if LENGTHS[best] == 0.0 && iterations < 50 && dot(&step, &gradient) > 1.0 {
                step.iter_mut().for_each(|step| *step *= 0.003);
                continue;
            }
            step = curvature.solve(&gradient);
            let decrement = dot(&step, &gradient);
            if !decrement.is_finite() {
                return Err(Infeasible::NotFinite);
            }
            if decrement < 1e-5 || iterations >= 50 || LENGTHS[best] == 0.0 {
                return Ok(Frame { mode, root: curvature.whitener().transpose() });
            }
        }
    }

    /// The gradient in the integrated variables at one point of the strip, and a positive curvature.
    fn slopes(&self, point: usize) -> Feasible<(Vec<f64>, Cholesky)> {
        let (varying, size) = (&self.pattern.varying, self.pattern.dimensions);
        let at = Vec::from_iter(varying.iter().map(|&variable| self.lanes[variable][point]));
        let mut gradient =
            Vec::from_iter(self.quadratic.apply(&at).iter().zip(&self.linear).map(|(a, b)| -a - b));
        let mut curvature = self.quadratic.clone();
        let place = |variable: &usize| varying.iter().position(|own| own == variable);
        for (&(item, _), terms) in self.outcomes.iter().zip(&self.terms) {
            let curve = &self.values.curves[item];
            let moving = || curve.item.inputs.iter().filter_map(|input| Some((place(input)?, *input)));
            for ((row, a), (col, b)) in moving().flat_map(|first| moving().map(move |second| (first, second)))
            {
                let [first, second] = curve.along(terms, point, a, b);
                gradient[row] += if row == col { first } else { 0.0 };
                // Where an item's log density is convex, the normal part alone sets the step.
                curvature[(row, col)] -= if terms.second(0, 0)[point] > 0.0 { 0.0 } else { second };
            }
        }
        if varying.len() == size {
            return Ok((gradient, Cholesky::new(curvature)?));
        }
        let (mut jacobian, mut bend) =
            (Matrix::from_fn(varying.len(), size, |i, j| f64::from(i == j)), Matrix::zeros(size, size));
        for row in size..varying.len() {
            let Variable::Product(a, b) = self.values.group.variables[varying[row]] else { continue };
            for (own, other) in [(a, b), (b, a)] {
                let Some(own) = place(&own) else { continue };
                (0..size).for_each(|axis| {
                    jacobian[(row, axis)] += jacobian[(own, axis)] * self.lanes[other][point]
                });
                if let Some(other) = place(&other).filter(|&other| other < size && own < size) {
                    bend[(own, other)] += gradient[row];
                }
            }
        }
        // The products' own curvature counts only while it leaves half of the rest.
        let plain = jacobian.sandwich(&curvature);
        let is_mild = Cholesky::new(plain.clone().plus(-2.0, &bend)).is_ok();
        Ok((jacobian.t_apply(&gradient), Cholesky::new(plain.plus(-f64::from(is_mild), &bend))?))
    }
}
