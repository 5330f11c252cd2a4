//! Standard errors of residual moments (Bentler and Dijkstra, 1985; Ogasawara, 2001).
//!
//! With `Δ` the Jacobian of the implied moments, `W` the curvature of the fit function in them and
//! `Γ` the covariance of the sample moments,
//!
//! ```text
//! Var(s − σ) = Q Γ Qᵀ      Q = I − Δ (ΔᵀWΔ)⁻¹ ΔᵀW
//! ```
//!
//! Its diagonal needs only that of `Γ` and the product `Γ W Δ`.

use super::analysis::{Analysis, analysed};
use super::influence::{Influence, Metric};
use super::modification::{Candidate, release};
use super::normal::MaximumLikelihood;
use super::options::{Errors, Estimator, InformationKind, Missing, Options};
use super::prepared::{Prepared, Source};
use super::score_test::robustness;
use super::scores::RowScores;
use super::structure::stack;
use super::{Discrepancy, Implied, Information, Model, Moments, Rows, Slope, Solution};
use crate::control::Control;
use crate::error::{Error, Feasible, Result};
use crate::inference::scaling::{Fitted, SideBySide};
use crate::inference::{Design, Scores};
use crate::numeric::{Cholesky, Matrix, dot};
use crate::parallel;

/// Of the stacked moments of all groups. The variance of a moment that is fitted exactly is 0.
pub struct Variances {
    pub sample: Vec<f64>,
    pub residual: Vec<f64>,
}

/// The diagonal of `Γ`, and `Γ W Δ`.
pub type Spread = (Vec<f64>, Matrix);

impl Variances {
    /// `pulled` is `W Δ`, and `inverse` that of `ΔᵀWΔ`.
    pub fn new(jacobian: &Matrix, pulled: &Matrix, inverse: &Matrix, (sample, cross): Spread) -> Self {
        let fitted = jacobian.dot(inverse);
        let change = fitted.dot(&pulled.t_dot(&cross)).plus(-2.0, &cross);
        let mut residual = sample.clone();
        for j in 0..fitted.cols() {
            for ((sum, a), b) in residual.iter_mut().zip(fitted.col(j)).zip(change.col(j)) {
                *sum += a * b;
            }
        }
        for (left, whole) in residual.iter_mut().zip(&sample) {
            *left = if *left > 1e-7 * whole && *whole > 0.0 { *left } else { 0.0 };
        }
        Self { sample, residual }
    }
}

/// For a single-level model of continuous variables that was fitted at `params`. `fitted` are cells
/// that the model fixes at estimates from the same data.
pub fn continuous(
    model: Model,
    source: &Source,
    options: &Options,
    params: &[f64],
    fitted: &[Candidate],
    control: &Control,
) -> Result<Variances> {
    analysed(model, source, options, control, |model, analysis| {
        let &Analysis { design, rows, prepared, .. } = analysis;
        let (wider, params) = release(&model.conditioned_on(&prepared.samples), params, fitted);
        let objective = prepared.objective(&wider);
        let (solution, _) = Solution::at(&objective, &wider, &params, prepared.check())?;
        let has_gaps = options.missing == Missing::Fiml;
        let expected = matches!(options.estimator, Estimator::Ml | Estimator::Wishart)
            && options.information != InformationKind::Observed
            && !has_gaps;
        let (mut jacobians, mut pulls) = (Vec::new(), Vec::new());
        for (group, (term, (_, (implied, _)))) in objective.terms.iter().zip(&solution.states).enumerate() {
            let jacobian =
                Metric::plain(&term.structure.block).jacobian(&term.structure, implied, 1.0, wider.n_free);
            let count = prepared.counted(group, options).count;
            let exact = MaximumLikelihood::new(Moments {
                count,
                mean: implied.mean.clone(),
                cov: implied.cov.clone(),
            });
            let exact = exact.ok().filter(|_| expected);
            let criterion = exact.as_ref().map_or(term.discrepancy, |exact| exact as &dyn Discrepancy);
            pulls.push(curvature_along(criterion, implied, &jacobian, control)?);
            jacobians.push(jacobian);
        }
        let (jacobian, pulled) = (Matrix::stack_rows(&jacobians), Matrix::stack_rows(&pulls));
        let robust = matches!(robustness(options, source), Errors::RobustSem | Errors::RobustHuberWhite);
        let spread = if has_gaps {
            incomplete_spread(model, prepared, rows, robust.then_some(&design), &pulled)?
        } else if robust || options.estimator == Estimator::Wls {
            let group = |((rows, block), pull): ((_, _), &Matrix)| {
                Ok(Fitted {
                    influence: Influence::new(rows, block, Metric::plain(block))?,
                    jacobian: pull.clone(),
                })
            };
            let groups =
                rows.iter().zip(&model.blocks).zip(&pulls).map(group).collect::<Feasible<Vec<_>>>()?;
            let scales: Vec<f64> =
                prepared.samples.iter().map(|sample| sample.count.sqrt().recip()).collect();
            empirical_spread(&groups, &scales, &design)
        } else {
            let group = |g: usize| normal_spread(&prepared.samples[g], model.blocks[g].given(), &pulls[g]);
            let (diagonals, crosses): (Vec<_>, Vec<_>) =
                (0..pulls.len()).map(group).collect::<Feasible<Vec<_>>>()?.into_iter().unzip();
            (diagonals.concat(), Matrix::stack_rows(&crosses))
        };
        Ok(Variances::new(&jacobian, &pulled, &solution.tangent.invert(&jacobian.t_dot(&pulled))?, spread))
    })
}

/// `W Δ`: how the gradient in the moments changes along each column of `jacobian`.
fn curvature_along(
    criterion: &dyn Discrepancy,
    implied: &Implied,
    jacobian: &Matrix,
    control: &Control,
) -> Result<Matrix> {
    let (size, n_means, scales) = (implied.cov.rows(), implied.mean.len(), implied.cov.unit_scales());
    let units = stack(&scales[..n_means], &Matrix::from_fn(size, size, |i, j| scales[i] * scales[j]));
    let twice =
        stack(&vec![1.0; n_means], &Matrix::from_fn(size, size, |i, j| if i == j { 1.0 } else { 2.0 }));
    let columns = parallel::map(jacobian.cols(), |j| -> Result<Vec<f64>> {
        control.check()?;
        let largest = jacobian.col(j).iter().zip(&units).map(|(a, b)| (a * b).abs()).fold(0.0, f64::max);
        if largest == 0.0 {
            return Ok(vec![0.0; jacobian.rows()]);
        }
        let doubled: Vec<f64> = jacobian.col(j).iter().zip(&twice).map(|(a, b)| a * b).collect();
        let (along, step, mut moved) = (Slope::unstack(&doubled, size), 1e-5 / largest, implied.clone());
        let mut slope = |step: f64| {
            moved.cov = implied.cov.clone().plus(step, &along.cov);
            moved.mean = implied.mean.iter().zip(&along.mean).map(|(mean, d)| mean + step * d).collect();
            criterion.evaluate(&moved).map(|at| stack(&at.slope.mean, &at.slope.cov))
        };
        let (up, down) = (slope(step)?, slope(-step)?);
        Ok((0..up.len()).map(|k| twice[k] * (up[k] - down[k]) / (2.0 * step)).collect())
    });
    Ok(Matrix::from_columns(jacobian.rows(), &columns.into_iter().collect::<Result<Vec<_>>>()?))
}

/// For complete normal rows. The part of them that the `given` covariates explain does not vary.
fn normal_spread(sample: &Moments, given: &[usize], pulled: &Matrix) -> Feasible<Spread> {
    let (cov, size, (explained, _)) = (&sample.cov, sample.cov.rows(), sample.explained_by(given)?);
    let left = cov.clone().plus(-1.0, &explained);
    let columns = parallel::map(pulled.cols(), |j| {
        let slope = Slope::unstack(pulled.col(j), size);
        let mean = if slope.mean.is_empty() { Vec::new() } else { left.apply(&slope.mean) };
        let mut product = cov.sandwich(&slope.cov);
        if !given.is_empty() {
            product = product.plus(-1.0, &explained.sandwich(&slope.cov));
        }
        stack(&mean, &product.scaled(2.0))
    });
    let variance = |cov: &Matrix, i: usize, j: usize| cov[(i, i)] * cov[(j, j)] + cov[(i, j)].powi(2);
    let of_cov = Matrix::from_fn(size, size, |i, j| variance(cov, i, j) - variance(&explained, i, j));
    let diagonal = stack(&left.diagonal()[..pulled.rows() - size * (size + 1) / 2], &of_cov);
    Ok((
        diagonal.iter().map(|value| value / sample.count).collect(),
        Matrix::from_columns(pulled.rows(), &columns).scaled(sample.count.recip()),
    ))
}

/// From each group's influence values, which are multiplied by its entry of `scales`. The groups
/// hold `W Δ` in place of a Jacobian.
pub fn empirical_spread<S: Scores>(groups: &[Fitted<S>], scales: &[f64], design: &Design) -> Spread {
    let widths = groups.iter().map(|group| group.jacobian.rows());
    let scales: Vec<Vec<f64>> = scales.iter().zip(widths).map(|(&scale, width)| vec![scale; width]).collect();
    if design.is_complex() && !design.separates_groups() {
        let pulled = Matrix::stack_rows(&groups.iter().map(|group| &group.jacobian).collect::<Vec<_>>());
        return spread_of(&SideBySide(groups), &scales.concat(), design, &pulled);
    }
    let mut start = 0;
    let group = |(Fitted { influence, jacobian }, scales): (&Fitted<S>, &Vec<f64>)| {
        let own = design.within(start..start + influence.n_units());
        start += influence.n_units();
        let used = Vec::from_iter(
            (0..jacobian.cols()).filter(|&j| jacobian.col(j).iter().any(|&value| value != 0.0)),
        );
        let (all, mut cross) =
            (Vec::from_iter(0..jacobian.rows()), Matrix::zeros(jacobian.rows(), jacobian.cols()));
        let (diagonal, narrow) = spread_of(influence, scales, &own, &jacobian.select(&all, &used));
        cross.add_at(&all, &used, &narrow);
        (diagonal, cross)
    };
    let (diagonals, crosses): (Vec<_>, Vec<_>) = groups.iter().zip(&scales).map(group).unzip();
    (diagonals.concat(), Matrix::stack_rows(&crosses))
}

fn spread_of(influence: &impl Scores, scales: &[f64], design: &Design, pulled: &Matrix) -> Spread {
    let of_rows = |mut rows: Matrix| {
        (0..rows.cols()).for_each(|j| rows.col_mut(j).iter_mut().for_each(|value| *value *= scales[j]));
        let squares = Matrix::from_fn(rows.cols(), 1, |j, _| dot(rows.col(j), rows.col(j)));
        (squares, rows.t_dot(&rows.dot(pulled)))
    };
    let (diagonal, cross) = if design.is_complex() {
        of_rows(design.contributions(influence))
    } else {
        let weights = design.squared_weights();
        let task = |units: std::ops::Range<usize>| {
            let mut rows = influence.scores(units.clone());
            if let Some(weights) = &weights {
                rows = Matrix::from_fn(rows.rows(), rows.cols(), |i, j| {
                    rows[(i, j)] * weights[units.start + i].sqrt()
                });
            }
            of_rows(rows)
        };
        let merge = |a: (Matrix, Matrix), b: (Matrix, Matrix)| (a.0.plus(1.0, &b.0), a.1.plus(1.0, &b.1));
        parallel::reduce(0..influence.n_units(), 512, &task, &merge)
    };
    (diagonal.into_vec(), cross)
}

/// From the observed information of the unrestricted model, in a sandwich if there is a `design`.
fn incomplete_spread(
    model: &Model,
    prepared: &Prepared,
    rows: &[Rows],
    design: Option<&Design>,
    pulled: &Matrix,
) -> Result<Spread> {
    let saturated = model.saturated().conditioned_on(&prepared.samples);
    let objective = prepared.objective(&saturated);
    let (_, states) = objective.at(&saturated.read_off(&prepared.samples))?;
    let factor = Cholesky::new(objective.information(Information::Observed, &states)).map_err(|_| {
        Error::Data("too few rows have some variables together to give the residuals standard errors.".into())
    })?;
    let mut gamma = factor.inverse();
    if let Some(design) = design {
        let means = prepared.samples.iter().map(|sample| &sample.mean[..]);
        gamma = gamma.sandwich(&design.meat(&RowScores::new(&objective, &states, rows, means, true)));
    }
    let random: Vec<usize> =
        saturated.cells().enumerate().filter_map(|(k, cell)| cell.free.map(|_| k)).collect();
    let all = Vec::from_iter(0..pulled.cols());
    let (mut diagonal, mut cross) = (vec![0.0; pulled.rows()], Matrix::zeros(pulled.rows(), pulled.cols()));
    random.iter().zip(gamma.diagonal()).for_each(|(&k, value)| diagonal[k] = value);
    cross.add_at(&random, &all, &gamma.dot(&pulled.select(&random, &all)));
    Ok((diagonal, cross))
}
