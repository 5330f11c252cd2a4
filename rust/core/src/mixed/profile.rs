//! Models in which `y ~ N(Xβ, V(ψ))`, by ML or REML. The search is over `ψ`, with `β` profiled out.
//!
//! The restricted likelihood is `ℓ(β, ψ) − ½ ln|XᵀV⁻¹X| + ½ p ln 2π`, at its maximum in `β`.

use std::ops::Range;
use std::sync::Mutex;

use super::Effects;
use super::lanes::Lanes;
use crate::error::{Feasible, Result};
use crate::estimate::Minimum;
use crate::likelihood::{Answer, Likelihood, Search, UnitScores, climb};
use crate::numeric::distributions::LN_2PI;
use crate::numeric::random::Stream;
use crate::numeric::{Cholesky, Matrix, differences};

/// Generalized least squares, from `P = [X y]ᵀV⁻¹[X y]`.
pub struct Regression {
    pub coefficients: Vec<f64>,
    /// `∂ℓ/∂β`.
    pub gradient: Vec<f64>,
    /// `XᵀV⁻¹X`.
    pub precision: Matrix,
    /// First `(−β, 1)`; for REML then a root of `(XᵀV⁻¹X)⁻¹` over a row of zeros. With `ψ`, the
    /// likelihood changes as `−½ ln|V| − ½ Σ cᵀPc` does, summed over these columns `c`.
    pub contrasts: Matrix,
    /// What REML adds to the likelihood.
    pub restriction: f64,
}

/// What is asked of a [`Covariance`].
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub spread: &'a [f64],
    /// None for the best.
    pub coefficients: Option<&'a [f64]>,
    pub reml: bool,
    pub wants_curvature: bool,
}

impl Request<'_> {
    pub fn regress(&self, cross: &Matrix) -> Feasible<Regression> {
        let (p, fixed) = (cross.rows() - 1, Vec::from_iter(0..cross.rows() - 1));
        let precision = cross.select(&fixed, &fixed);
        let factor = Cholesky::new(precision.clone())?;
        let coefficients =
            self.coefficients.map_or_else(|| factor.solve(&cross.col(p)[..p]), <[f64]>::to_vec);
        let root = if self.reml { factor.whitener() } else { Matrix::zeros(0, p) };
        let contrasts = Matrix::from_fn(p + 1, 1 + root.rows(), |j, c| match (j < p, c) {
            (true, 0) => -coefficients[j],
            (true, _) => root[(c - 1, j)],
            (false, _) => f64::from(c == 0),
        });
        let gradient = cross.apply(contrasts.col(0))[..p].to_vec();
        let restriction = if self.reml { 0.5 * (p as f64 * LN_2PI - factor.log_det()) } else { 0.0 };
        Ok(Regression { coefficients, gradient, precision, contrasts, restriction })
    }
}

pub struct Solution {
    pub regression: Regression,
    /// `∂ℓ/∂ψ`, and then `ℓ` without the restriction.
    pub totals: Vec<f64>,
    /// A stand-in for the information of `ψ`.
    pub curvature: Option<Matrix>,
}

/// A form of `V`, with the data. `ψ` ends with the parameters of the random effects.
pub trait Covariance: Send + Sync {
    fn start(&self) -> Vec<f64>;

    fn solve(&self, request: Request) -> Feasible<Solution>;

    /// For each unit, without its weight: `∂ℓ/∂β`, `∂ℓ/∂ψ`, and `ℓ` without the restriction.
    fn units(&self, spread: &[f64], regression: &Regression) -> Feasible<Matrix>;

    /// See `Grouping::table`.
    fn effects(&self, spread: &[f64], coefficients: &[f64]) -> Feasible<Matrix>;

    /// The same likelihood in a quicker form, if it has one.
    fn lanes(&self) -> Option<Lanes> {
        None
    }
}

/// The parameters are `β` and then `ψ`.
pub struct Normal<'a> {
    pub covariance: Box<dyn Covariance + 'a>,
    pub lanes: Option<Lanes>,
    pub effects: &'a Effects,
    pub n_fixed: usize,
    /// The covariance has the outcome less this fit, and coefficients that are counted from it.
    pub origin: Vec<f64>,
    pub n_units: usize,
    pub total_weight: f64,
    /// For REML, what the units of `X` and `y` add to the restriction.
    pub reml: Option<f64>,
    /// The last result of `slopes`, which both the information and the facts need.
    pub slopes: Mutex<Option<(Vec<f64>, Matrix)>>,
    pub wants_slopes: bool,
}

impl Normal<'_> {
    fn request<'a>(&self, spread: &'a [f64], coefficients: Option<&'a [f64]>) -> Request<'a> {
        Request { spread, coefficients, reml: self.reml.is_some(), wants_curvature: false }
    }

    fn moved(&self, coefficients: &[f64], sign: f64) -> Vec<f64> {
        coefficients.iter().zip(&self.origin).map(|(value, origin)| value + sign * origin).collect()
    }

    fn at(&self, params: &[f64]) -> Feasible<Solution> {
        let (coefficients, spread) = params.split_at(self.n_fixed);
        self.covariance.solve(self.request(spread, Some(&self.moved(coefficients, -1.0))))
    }

    fn restriction(&self, solution: &Solution) -> f64 {
        solution.regression.restriction + self.reml.unwrap_or(0.0)
    }

    /// `ℓ`, with its gradient in `ψ` put in `gradient`.
    fn read(&self, solution: &Solution, gradient: &mut [f64]) -> f64 {
        gradient.copy_from_slice(&solution.totals[..gradient.len()]);
        solution.totals[gradient.len()] + self.restriction(solution)
    }

    fn units(&self, params: &[f64]) -> Feasible<Matrix> {
        let solution = self.at(params)?;
        let mut units = self.covariance.units(&params[self.n_fixed..], &solution.regression)?;
        let share = self.restriction(&solution) / self.total_weight;
        units.col_mut(params.len()).iter_mut().for_each(|density| *density += share);
        Ok(units)
    }

    /// The profile's gradient over `XᵀV⁻¹X`: a column for the derivatives in each of `ψ`, and one for the values.
    fn slopes(&self, spread: &[f64]) -> Feasible<Matrix> {
        if let Some((_, slopes)) = self.slopes.lock().unwrap().as_ref().filter(|kept| kept.0 == spread) {
            return Ok(slopes.clone());
        }
        let profile = |spread: &[f64]| {
            let Solution { totals, regression, .. } = self.covariance.solve(self.request(spread, None))?;
            Ok([&totals[..spread.len()], regression.precision.as_slice()].concat())
        };
        let base = profile(spread)?;
        let mut slopes = differences::of_gradient(spread, &base, &profile)?.into_vec();
        slopes.extend(&base);
        let slopes = Matrix::from_vec(base.len(), spread.len() + 1, slopes);
        *self.slopes.lock().unwrap() = Some((spread.to_vec(), slopes.clone()));
        Ok(slopes)
    }
}

impl Likelihood for Normal<'_> {
    fn n_units(&self) -> usize {
        self.n_units
    }

    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        if let Some(lanes) = &self.lanes {
            let (coefficients, spread) = params.split_at(self.n_fixed);
            return Ok(lanes.evaluate(&self.moved(coefficients, -1.0), spread, gradient));
        }
        let solution = self.at(params)?;
        gradient[..self.n_fixed].copy_from_slice(&solution.regression.gradient);
        Ok(self.read(&solution, &mut gradient[self.n_fixed..]))
    }

    fn log_densities(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        let (coefficients, spread) = params.split_at(self.n_fixed);
        Ok(match &self.lanes {
            Some(lanes) => lanes.log_densities(&self.moved(coefficients, -1.0), spread),
            None => self.units(params)?.col(params.len()).to_vec(),
        })
    }

    fn expect_many_calls(&mut self) {
        self.lanes = self.reml.is_none().then(|| self.covariance.lanes()).flatten();
    }

    fn scores<'a>(&'a self, params: &'a [f64]) -> Feasible<UnitScores<'a>> {
        Ok(scores_of(self.units(params)?))
    }

    /// As in every program for these models, `β` has the covariance `(XᵀV⁻¹X)⁻¹` and is taken to be
    /// uncorrelated with `ψ`, which has the observed information of the profile.
    fn information(&self, params: &[f64]) -> Option<Matrix> {
        let (p, slopes) = (self.n_fixed, self.slopes(&params[self.n_fixed..]).ok()?);
        let precision = &slopes.col(params.len() - p)[params.len() - p..];
        Some(Matrix::from_fn(params.len(), params.len(), |i, j| match (i < p, j < p) {
            (true, true) => precision[i + p * j],
            (false, false) => -0.5 * (slopes[(i - p, j - p)] + slopes[(j - p, i - p)]),
            _ => 0.0,
        }))
    }

    fn start(&self, index: usize, stream: &mut Stream) -> Vec<f64> {
        [self.origin.clone(), super::scattered(self.covariance.start(), index, stream)].concat()
    }

    /// `Λ` needs no bounds, and with them a column whose sign is wrong would be stuck at 0.
    fn climb(&self, start: &[f64], search: &Search) -> Result<Minimum> {
        let constraints = super::within(search.constraints, self.n_fixed..self.effects.first(start));
        let profile = Profile { model: self, last: Mutex::default() };
        let start = self.effects.off_boundary(start[self.n_fixed..].to_vec());
        let mut best = climb(&profile, &start, &Search { constraints: &constraints, ..*search })?;
        let loglik = |spread: &[f64]| profile.evaluate(spread, &mut spread.to_vec()).ok();
        self.effects.tidy(&mut best.params, -best.value, &loglik);
        best.value = -profile.evaluate(&best.params, &mut best.gradient)?;
        let coefficients = profile.last.into_inner().unwrap().map(|last| last.1.regression.coefficients);
        best.params.splice(0..0, self.moved(&coefficients.unwrap_or_default(), 1.0));
        best.gradient =
            vec![0.0; self.n_fixed].into_iter().chain(best.gradient.iter().map(|slope| -slope)).collect();
        Ok(best)
    }

    fn facts(&self, params: &[f64]) -> Result<Answer> {
        let (coefficients, spread) = params.split_at(self.n_fixed);
        let mut facts =
            Answer::from([("effects", self.covariance.effects(spread, &self.moved(coefficients, -1.0))?)]);
        if let Some(Ok(slopes)) = self.wants_slopes.then(|| self.slopes(spread)) {
            let entry = |entry: usize, j: usize| slopes[(spread.len() + entry, j)];
            facts.insert("precision_slopes", Matrix::from_fn(self.n_fixed.pow(2), spread.len(), entry));
        }
        Ok(facts)
    }
}

/// From a row for each unit with its scores and then its log density.
pub fn scores_of<'a>(units: Matrix) -> UnitScores<'a> {
    Box::new(move |run: Range<usize>| {
        Matrix::from_fn(run.len(), units.cols() - 1, |i, j| units[(run.start + i, j)])
    })
}

/// The likelihood of `ψ` alone, for one search. It keeps its last solution.
struct Profile<'a> {
    model: &'a Normal<'a>,
    last: Mutex<Option<(Vec<f64>, Solution)>>,
}

impl Profile<'_> {
    fn with<T>(&self, spread: &[f64], read: impl FnOnce(&Solution) -> T) -> Feasible<T> {
        if let Some((_, solution)) = self.last.lock().unwrap().as_ref().filter(|last| last.0 == spread) {
            return Ok(read(solution));
        }
        let request = Request { wants_curvature: true, ..self.model.request(spread, None) };
        let solution = self.model.covariance.solve(request)?;
        let found = read(&solution);
        *self.last.lock().unwrap() = Some((spread.to_vec(), solution));
        Ok(found)
    }
}

impl Likelihood for Profile<'_> {
    fn n_units(&self) -> usize {
        0
    }

    fn evaluate(&self, spread: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        self.with(spread, |solution| self.model.read(solution, gradient))
    }

    fn log_densities(&self, _: &[f64]) -> Feasible<Vec<f64>> {
        unreachable!("a profile has no units")
    }

    fn scores<'a>(&'a self, _: &'a [f64]) -> Feasible<UnitScores<'a>> {
        unreachable!("a profile has no units")
    }

    fn scoring(&self, spread: &[f64]) -> Option<Matrix> {
        let bent = |solution: &Solution| {
            let mut curvature = solution.curvature.clone()?;
            self.model.effects.bend(&mut curvature, spread, &solution.totals);
            Some(curvature)
        };
        self.with(spread, bent).ok()?
    }

    fn start(&self, _: usize, _: &mut Stream) -> Vec<f64> {
        self.model.covariance.start()
    }
}
