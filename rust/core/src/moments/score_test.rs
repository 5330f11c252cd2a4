//! Score tests of restrictions, one by one and together (Satorra, 2000).
//!
//! Releasing a restriction opens one direction in a wider model. With those as the columns of `D`,
//! `H` the expected information and `V` its inverse under the restrictions, `E = D − V H D` are the
//! directions after the other parameters have adjusted. The scores `Eᵀg` have the covariance
//! `EᵀHE` if the estimator is efficient, and `EᵀBE` in general.

use super::analysis::{Analysis, Solved, analysed};
use super::modification::{Candidate, release};
use super::options::{Errors, Estimator, Options, TestKind};
use super::prepared::Source;
use super::{Groups, Information, Model, Solution, Term};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::estimate::Minimum;
use crate::inference::Tangent;
use crate::inference::scaling::Projected;
use crate::numeric::Matrix;
use crate::params::Expression;
use crate::params::expression::{Binary, Step};

/// One entry, row and column for each restriction: the cells, then the equalities.
pub struct Released {
    /// Of the fit function.
    pub gradient: Vec<f64>,
    pub information: Matrix,
    /// The diagonal of `DᵀHD`, against which `information` may be nothing but rounding.
    pub unadjusted: Vec<f64>,
    /// The robust covariance of the gradient.
    pub meat: Option<Matrix>,
}

impl<T: Term> Solution<T> {
    /// The state of `model` at `params`, which need not be its minimum, and its information of this
    /// `kind`. Inequalities that hold with nothing to spare count as binding.
    pub fn at(
        objective: &Groups<T>,
        model: &Model,
        params: &[f64],
        kind: Information,
    ) -> Result<(Self, Matrix)> {
        let (gradient, states) = objective.at(params)?;
        let binding = model.constraints.general().map(|(rule, _)| f64::from(rule.value(params).abs() < 1e-8));
        let minimum = Minimum {
            params: params.to_vec(),
            value: states.iter().map(|(value, _)| value).sum(),
            gradient,
            multipliers: binding.collect(),
            iterations: 0,
            converged: true,
        };
        let information = objective.information(kind, &states);
        let (tangent, inverse) = Tangent::new(&information, &model.constraints, &minimum)?;
        Ok((Self { minimum, states, tangent, inverse }, information))
    }
}

/// The model with `cells` free but constrained as the fit has them, and its parameters.
pub fn widen(model: &Model, params: &[f64], cells: &[Candidate]) -> (Model, Vec<f64>) {
    let (mut wider, params) = release(model, params, cells);
    let mut tied_to = vec![None; wider.n_free];
    for (old, new) in
        model.blocks.iter().zip(&wider.blocks).flat_map(|(old, new)| old.cells.iter().zip(&new.cells))
    {
        new.free.into_iter().for_each(|param| tied_to[param] = old.free);
    }
    for param in model.n_free..wider.n_free {
        match tied_to[param] {
            Some(old) => wider.constraints.equal.push(Expression(vec![
                Step::Param(param),
                Step::Param(old),
                Step::Binary(Binary::Subtract, 0, 1),
            ])),
            None => wider.constraints.lower.push((param, params[param])),
        }
    }
    (wider, params)
}

impl Released {
    /// For a fit function that is multiplied by `unit`, and for `factor` times as many rows.
    pub fn scaled(self, factor: f64, unit: f64) -> Self {
        let times = |values: Vec<f64>| values.iter().map(|value| value * factor * unit).collect();
        Self {
            gradient: times(self.gradient),
            information: self.information.scaled(factor * unit),
            unadjusted: times(self.unadjusted),
            meat: self.meat.map(|meat| meat.scaled(factor * unit * unit)),
        }
    }

    /// For a model from [`widen`] with `n_cells` new parameters, and [`Solution::at`] its parameters.
    pub fn new<T: Term>(
        wider: &Model,
        (solution, information): &(Solution<T>, Matrix),
        n_cells: usize,
        equalities: &[usize],
        meat: Option<&Matrix>,
    ) -> Result<Self> {
        let (size, Minimum { params, gradient, .. }) = (wider.n_free, &solution.minimum);
        let mut directions = Matrix::zeros(size, n_cells + equalities.len());
        (0..n_cells).for_each(|k| directions[(size - n_cells + k, k)] = 1.0);
        if !equalities.is_empty() {
            // Each direction changes its own equality by 1, and keeps the other constraints.
            let mut scales = information.unit_scales();
            solution.tangent.held.iter().for_each(|&param| scales[param] = 0.0);
            let active = wider.constraints.general().zip(&solution.minimum.multipliers);
            let normals: Vec<Vec<f64>> = active
                .filter(|((_, equality), binding)| *equality || **binding != 0.0)
                .map(|((rule, _), _)| {
                    rule.evaluate(params).1.iter().zip(&scales).map(|(a, b)| a * b).collect()
                })
                .collect();
            let normals = Matrix::from_columns(size, &normals);
            let lengths = normals.gram().unit_scales();
            let angles = normals.gram().rescaled(&lengths);
            let independent = angles.eigen()?.0[0] > 1e-10;
            let inverse = angles.inverse().filter(|_| independent).ok_or_else(|| {
                Error::Model(
                    "some constraints follow from the others, so they cannot be released one by one.".into(),
                )
            })?;
            let duals = normals.dot(&inverse.rescaled(&lengths));
            for (k, &equality) in equalities.iter().enumerate() {
                (0..size).for_each(|i| directions[(i, n_cells + k)] = duals[(i, equality)] * scales[i]);
            }
        }
        let pulled = information.dot(&directions);
        let unadjusted = directions.t_dot(&pulled).diagonal();
        let adjusted = directions.plus(-1.0, &solution.inverse.dot(&pulled));
        Ok(Self {
            gradient: adjusted.t_apply(gradient),
            information: adjusted.sandwich(information),
            unadjusted,
            meat: meat.map(|meat| adjusted.sandwich(meat)),
        })
    }
}

/// The errors that a test should use: robust ones if the fit's errors or test are robust.
pub(super) fn robustness(options: &Options, source: &Source) -> Errors {
    let design = source.design();
    match (options.se, options.test) {
        (Errors::RobustSem | Errors::RobustSemNt | Errors::RobustHuberWhite, _) => options.se,
        (_, TestKind::SatorraBentler | TestKind::ScaledShifted) => Errors::RobustSem,
        (_, TestKind::YuanBentlerMplus) => Errors::RobustHuberWhite,
        _ if design.is_complex() || design.sampling.is_some() => match options.estimator {
            Estimator::Ml => Errors::RobustHuberWhite,
            _ => Errors::RobustSem,
        },
        _ if options.estimator == Estimator::Uls => Errors::RobustSemNt,
        _ => Errors::Standard,
    }
}

/// For a single-level model of continuous variables that was fitted at `params`.
pub fn continuous(
    model: Model,
    source: &Source,
    options: &Options,
    params: &[f64],
    (cells, equalities): (&[Candidate], &[usize]),
    control: &Control,
) -> Result<Released> {
    analysed(model, source, options, control, |model, analysis| {
        let &Analysis { design, prepared, .. } = analysis;
        let (wider, params) = widen(&model.conditioned_on(&prepared.samples), params, cells);
        let objective = prepared.objective(&wider);
        let state = Solution::at(&objective, &wider, &params, Information::Expected)?;
        let solved = Solved { model: &wider, objective: &objective, solution: &state.0 };
        let meat = match robustness(options, source) {
            Errors::RobustHuberWhite => Some(design.meat(&analysis.scores(&solved))),
            Errors::RobustSem => Some(design.meat(&Projected(&analysis.fitted_moments(&solved)?))),
            Errors::RobustSemNt => Some(analysis.normal_meat(&solved)?),
            _ => None,
        };
        let released = Released::new(&wider, &state, cells.len(), equalities, meat.as_ref())?;
        // The statistic counts the rows as a modification index does. ULS works in units of a typical variance.
        let count: f64 = prepared.samples.iter().map(|sample| sample.count).sum();
        let share = 1.0 - prepared.samples.len() as f64 / count;
        let factor = match options.estimator {
            Estimator::Ml => 1.0,
            Estimator::Wishart => share.recip(),
            _ => share,
        };
        Ok(released.scaled(factor, prepared.unit))
    })
}
