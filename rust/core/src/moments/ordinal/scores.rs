//! Empirical Bayes modal scores: the factors' most likely values, given what a row has observed.
//!
//! Given its continuous values, a row's factors are `m + Lu` and its responses `μ + Bu + e`, with `u`
//! standard normal. The mode in `u` takes the `e` as independent. With `H` the curvature there, the
//! scores have the covariance `L H⁻¹ Lᵀ`.

use std::collections::BTreeMap;

use super::probit::Interval;
use crate::control::Control;
use crate::error::{Error, Feasible, Infeasible, Result};
use crate::estimate::{Curvature, Objective, Settings, minimize};
use crate::moments::{Moments, Rows};
use crate::numeric::distributions::LN_2PI;
use crate::numeric::{Cholesky, Matrix, add_scaled, dot};
use crate::parallel;
use crate::params::Constraints;

/// The distribution of everything else, given one set of continuous variables.
struct Given {
    /// Continuous variables × all variables.
    slopes: Matrix,
    /// `L`.
    root: Matrix,
    /// `Bᵀ` and the thresholds' divisor: the standard deviation of `e`, in whose units `B` is.
    loadings: Matrix,
    sds: Vec<f64>,
}

impl Given {
    fn new(moments: &Moments, seen: &[usize], ordinal: &[usize], latent: &[usize]) -> Result<Self> {
        let improper = || {
            Error::Model(
                "there are no factor scores, because the factors' covariance matrix is not positive definite or \
                 an item has no positive residual variance."
                    .into(),
            )
        };
        let (explained, slopes) = moments.explained_by(seen).map_err(|_| improper())?;
        let (cov, scales) =
            (moments.cov.clone().plus(-1.0, &explained), moments.cov.select(latent, latent).unit_scales());
        let (values, vectors) = cov.select(latent, latent).rescaled(&scales).eigen()?;
        let kept: Vec<usize> = (0..latent.len()).filter(|&k| values[k] > 1e-10).collect();
        let power = |exponent: f64| {
            Matrix::from_fn(latent.len(), kept.len(), |i, k| {
                vectors[(i, kept[k])] * values[kept[k]].powf(0.5 * exponent) * scales[i].powf(-exponent)
            })
        };
        let (mut loadings, mut sds) = (power(-1.0).t_dot(&cov.select(latent, ordinal)), Vec::new());
        for (j, &variable) in ordinal.iter().enumerate() {
            let left = cov[(variable, variable)] - dot(loadings.col(j), loadings.col(j));
            sds.push((left > 1e-8 * cov[(variable, variable)]).then(|| left.sqrt()).ok_or_else(improper)?);
            loadings.col_mut(j).iter_mut().for_each(|loading| *loading /= left.sqrt());
        }
        if values[0] < -1e-8 { Err(improper()) } else { Ok(Self { slopes, root: power(1.0), loadings, sds }) }
    }
}

/// Minus the log posterior of `u`, from each answer's loadings and limits.
struct Posterior<'a>(Vec<(&'a [f64], [f64; 2])>);

impl Objective for Posterior<'_> {
    /// Each answer's curvature.
    type Workspace = Vec<f64>;

    fn workspace(&self) -> Vec<f64> {
        Vec::new()
    }

    fn evaluate(&self, params: &[f64], gradient: &mut [f64], curvatures: &mut Vec<f64>) -> Feasible<f64> {
        let mut value = 0.5 * dot(params, params);
        gradient.copy_from_slice(params);
        curvatures.clear();
        for &(loadings, [low, high]) in &self.0 {
            let mean = dot(loadings, params);
            let interval = Interval::new(low - mean, high - mean);
            let (slope, curvature) = if interval.high.at > -30.0 {
                let [lows, both, highs] = interval.curvatures();
                value -= interval.probability().ln();
                (interval.slopes().iter().sum(), lows + 2.0 * both + highs)
            } else {
                // Far in the tail, where the probability would underflow, Φ(x) = φ(x)/|x| · (1 − 1/x²).
                let x = interval.high.at;
                value += 0.5 * (x * x + LN_2PI) + (-x).ln() + x.powi(-2);
                (-interval.sign() * (x + x.recip() - 2.0 * x.powi(-3)), 1.0)
            };
            add_scaled(gradient, slope, loadings);
            curvatures.push(curvature);
        }
        if value.is_finite() { Ok(value) } else { Err(Infeasible::NotFinite) }
    }

    fn curvature(&self, _: Curvature, params: &[f64], curvatures: &mut Vec<f64>) -> Matrix {
        let mut result = Matrix::identity(params.len());
        self.0
            .iter()
            .zip(curvatures)
            .for_each(|(&(loadings, _), weight)| result.add_outer(*weight, loadings, loadings));
        result
    }
}

/// The scores and their standard errors, rows × factors. `moments` are those of the observed
/// variables or their responses, then the factors. A continuous variable has no `thresholds`.
/// A row with nothing observed gets NaN.
pub fn modal_scores(
    rows: &Rows,
    moments: &Moments,
    thresholds: &[Vec<f64>],
    control: &Control,
) -> Result<(Matrix, Matrix)> {
    let (continuous, ordinal): (Vec<usize>, Vec<usize>) =
        (0..thresholds.len()).partition(|&j| thresholds[j].is_empty());
    let latent = Vec::from_iter(thresholds.len()..moments.mean.len());
    let score = |row: usize, known: &mut BTreeMap<Vec<usize>, Given>| -> Result<Vec<f64>> {
        let value = |variable: usize| rows.data.col(variable)[row];
        let seen: Vec<usize> = continuous.iter().copied().filter(|&j| !value(j).is_nan()).collect();
        if !known.contains_key(&seen) {
            known.insert(seen.clone(), Given::new(moments, &seen, &ordinal, &latent)?);
        }
        let Given { slopes, root, loadings, sds } = &known[&seen];
        let centred: Vec<f64> = seen.iter().map(|&j| value(j) - moments.mean[j]).collect();
        let mean = |variable: usize| moments.mean[variable] + dot(slopes.col(variable), &centred);
        let answer = |(j, &variable): (usize, &usize)| {
            let (category, own) = (value(variable) as usize, &thresholds[variable]);
            let limits = [
                category.checked_sub(1).map_or(f64::NEG_INFINITY, |below| own[below]),
                *own.get(category).unwrap_or(&f64::INFINITY),
            ];
            (loadings.col(j), limits.map(|limit| (limit - mean(variable)) / sds[j]))
        };
        let posterior =
            Posterior(ordinal.iter().enumerate().filter(|(_, j)| !value(**j).is_nan()).map(answer).collect());
        let (start, mut work) = (vec![0.0; root.cols()], Vec::new());
        let mode =
            minimize(&posterior, &Constraints::default(), &start, Settings::default(), &mut work, control)?;
        if !mode.converged || (seen.is_empty() && posterior.0.is_empty()) {
            return Ok(vec![f64::NAN; 2 * latent.len()]);
        }
        let inverse =
            Cholesky::new(posterior.curvature(Curvature::Observed, &mode.params, &mut work))?.inverse();
        let scores =
            root.apply(&mode.params).into_iter().zip(&latent).map(|(score, &factor)| score + mean(factor));
        Ok(scores.chain(root.dot(&inverse).dot_t(root).diagonal().into_iter().map(f64::sqrt)).collect())
    };
    let blocks: Vec<_> = parallel::blocks(rows.range.clone(), 256).collect();
    let results = parallel::map(blocks.len(), |block| {
        let mut known = BTreeMap::new();
        blocks[block].clone().map(|row| score(row, &mut known)).collect::<Result<Vec<_>>>()
    });
    let results = results.into_iter().collect::<Result<Vec<_>>>()?.concat();
    let half = |first: usize| Matrix::from_fn(results.len(), latent.len(), |row, k| results[row][first + k]);
    Ok((half(0), half(latent.len())))
}
