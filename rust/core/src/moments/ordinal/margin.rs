//! The first stage: one outcome's regression on the covariates, and each row's influence on it.
//!
//! The influence is `A⁻¹s`, with `s` the row's score and `A = Σ w s sᵀ` (Muthén, 1984).

use super::layout::Outcome;
use super::probit::{self, Interval, Probit};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::estimate::{Settings, minimize};
use crate::numeric::distributions::normal_quantile;
use crate::numeric::{Cholesky, Matrix, add_scaled, dot};
use crate::params::Constraints;

/// What the outcomes of a group share.
pub struct Context<'a> {
    /// Of the group's rows.
    pub weights: Vec<f64>,
    /// Standardized by `centres` and `scales`, with a column per row.
    pub covariates: Matrix,
    pub centres: Vec<f64>,
    pub scales: Vec<f64>,
    pub place: &'a str,
    pub control: &'a Control,
}

/// What is known of a standardized residual.
#[derive(Debug, Clone, Copy)]
pub enum Residual {
    Missing,
    /// With the category.
    Within(Interval, usize),
    Exactly(f64),
}

/// Rows that are alike form a case: an ordinal outcome without covariates has one per category and
/// one for gaps. Otherwise each row is a case.
pub struct Margin {
    /// Each row's case, if rows share them.
    pub shared: Option<Vec<u8>>,
    pub residuals: Vec<Residual>,
    /// Of the residual; 1 if the outcome is ordinal.
    pub sd: f64,
    /// In the order of the layout, and the units of the data.
    pub estimates: Vec<f64>,
    /// Cases × estimates.
    pub influence: Matrix,
    /// The same for the regression of the standardized outcome on the standardized covariates.
    pub standard_influence: Matrix,
}

impl Margin {
    /// `values` are categories from 0 if the outcome is ordinal.
    pub fn new(values: &[f64], outcome: &Outcome, name: &str, context: &Context) -> Result<Self> {
        let unusable = || {
            let cause = match (outcome.is_ordinal(), context.centres.is_empty()) {
                (true, true) => "has a category that is empty, or all but empty",
                (true, false) => {
                    "has a category that the covariates predict perfectly. Merge categories, or leave a covariate out"
                }
                (false, true) => "has only two values. Name it in ordered=",
                (false, false) => {
                    "has only two values, or is determined by the covariates in some rows or all"
                }
            };
            Error::Data(format!("'{name}'{} {cause}.", context.place))
        };
        let found = match outcome.n_thresholds {
            0 => Self::linear(values, context),
            count => Self::ordinal(values, count, context)?,
        };
        let (mut margin, weights) = found.ok_or_else(unusable)?;
        margin.standard_influence = margin.influence_of(&weights, context).ok_or_else(unusable)?;
        margin.restore_units(outcome, context);
        Ok(margin)
    }

    fn unfinished(shared: Option<Vec<u8>>, residuals: Vec<Residual>, sd: f64, estimates: Vec<f64>) -> Self {
        Self {
            shared,
            residuals,
            sd,
            estimates,
            influence: Matrix::default(),
            standard_influence: Matrix::default(),
        }
    }

    /// With the weight of each case; `None` if there is no estimate.
    fn ordinal(values: &[f64], n_thresholds: usize, context: &Context) -> Result<Option<(Self, Vec<f64>)>> {
        let gap = n_thresholds + 1;
        let codes: Vec<u8> =
            values.iter().map(|&value| if value.is_nan() { gap as u8 } else { value as u8 }).collect();
        let mut counts = vec![0.0; gap + 1];
        codes.iter().zip(&context.weights).for_each(|(&code, weight)| counts[code as usize] += weight);
        if counts[..gap].contains(&0.0) {
            return Ok(None);
        }
        let share =
            |categories: usize| counts[..categories].iter().sum::<f64>() / counts[..gap].iter().sum::<f64>();
        let mut params: Vec<f64> = (1..gap).map(|categories| normal_quantile(share(categories))).collect();
        let residual = |thresholds: &[f64], category: usize, mean: f64| match category < gap {
            true => Residual::Within(Interval::of(thresholds, category, mean), category),
            false => Residual::Missing,
        };
        if context.centres.is_empty() {
            let residuals = (0..=gap).map(|category| residual(&params, category, 0.0)).collect();
            return Ok(Some((Self::unfinished(Some(codes), residuals, 1.0, params), counts)));
        }
        let answers = (0..codes.len()).map(|row| (row, codes[row] as usize, context.weights[row]));
        let answers = answers.filter(|&(_, category, weight)| category < gap && weight > 0.0).collect();
        let (probit, settings) = (
            Probit { answers, covariates: &context.covariates },
            Settings { max_iter: 100, tolerance: 1e-13, ..Settings::default() },
        );
        params.resize(n_thresholds + context.centres.len(), 0.0);
        let minimum =
            minimize(&probit, &Constraints::default(), &params, settings, &mut Vec::new(), context.control)?;
        let (thresholds, slopes) = minimum.params.split_at(n_thresholds);
        let mut residuals = vec![Residual::Missing; codes.len()];
        for &(row, category, _) in &probit.answers {
            residuals[row] = residual(thresholds, category, dot(slopes, context.covariates.col(row)));
        }
        Ok(minimum
            .converged
            .then(|| (Self::unfinished(None, residuals, 1.0, minimum.params), context.weights.clone())))
    }

    fn linear(values: &[f64], context: &Context) -> Option<(Self, Vec<f64>)> {
        let Context { weights, covariates, .. } = context;
        let seen: Vec<usize> =
            (0..values.len()).filter(|&row| !values[row].is_nan() && weights[row] > 0.0).collect();
        let (origin, count) = (values[*seen.first()?], seen.iter().map(|&row| weights[row]).sum::<f64>());
        let design = Matrix::from_fn(seen.len(), 1 + covariates.rows(), |i, k| {
            weights[seen[i]].sqrt() * if k == 0 { 1.0 } else { covariates[(k - 1, seen[i])] }
        });
        let target: Vec<f64> = seen.iter().map(|&row| weights[row].sqrt() * (values[row] - origin)).collect();
        let mut estimates = Cholesky::new(design.gram()).ok()?.solve(&design.t_apply(&target));
        let error =
            |row: usize| values[row] - origin - estimates[0] - dot(&estimates[1..], covariates.col(row));
        let variance = seen.iter().map(|&row| weights[row] * error(row).powi(2)).sum::<f64>() / count;
        let mut residuals = vec![Residual::Missing; values.len()];
        seen.iter().for_each(|&row| residuals[row] = Residual::Exactly(error(row) / variance.sqrt()));
        estimates[0] += origin;
        estimates.push(variance);
        (variance * count > 1e-12 * dot(&target, &target))
            .then(|| (Self::unfinished(None, residuals, variance.sqrt(), estimates), weights.clone()))
    }

    /// Adds a case's derivatives in the standardized parameters, given those in its two limits or,
    /// for an exact residual, in its mean and variance.
    pub fn add_score(&self, score: &mut [f64], case: usize, pulls: [f64; 2], context: &Context) {
        let covariates = if self.shared.is_some() { &[] } else { context.covariates.col(case) };
        match self.residuals[case] {
            Residual::Missing => {}
            Residual::Within(_, category) => probit::add_score(score, category, covariates, pulls),
            Residual::Exactly(_) => {
                score[0] += pulls[0];
                add_scaled(&mut score[1..=covariates.len()], pulls[0], covariates);
                score[covariates.len() + 1] += pulls[1];
            }
        }
    }

    /// `None` if the scores say nothing in some direction, as when a slope has run off to infinity.
    fn influence_of(&self, weights: &[f64], context: &Context) -> Option<Matrix> {
        let mut scores = Matrix::zeros(self.estimates.len(), self.residuals.len());
        for (case, residual) in self.residuals.iter().enumerate() {
            let pulls = match *residual {
                Residual::Missing => continue,
                Residual::Within(interval, _) => interval.slopes(),
                Residual::Exactly(z) => exact_pulls(z, -z),
            };
            self.add_score(scores.col_mut(case), case, pulls, context);
        }
        let weighted =
            Matrix::from_fn(scores.cols(), scores.rows(), |case, k| weights[case].sqrt() * scores[(k, case)]);
        let inverse = Cholesky::new(weighted.gram()).ok()?.inverse();
        (inverse.trace() * weights.iter().sum::<f64>() < 1e9).then(|| scores.t_dot(&inverse))
    }

    fn restore_units(&mut self, outcome: &Outcome, context: &Context) {
        let (n_locations, sign) = (outcome.locations.len(), if outcome.is_ordinal() { 1.0 } else { -1.0 });
        let mut map = Matrix::identity(self.estimates.len());
        for (k, (centre, scale)) in context.centres.iter().zip(&context.scales).enumerate() {
            map.col_mut(n_locations + k)[..n_locations].fill(sign * centre * scale);
            map[(n_locations + k, n_locations + k)] = *scale;
        }
        self.estimates = map.apply(&self.estimates);
        self.influence = self.standard_influence.dot_t(&map).scaled(self.sd);
        if !outcome.is_ordinal() {
            self.influence.col_mut(map.rows() - 1).iter_mut().for_each(|value| *value *= self.sd);
        }
    }

    #[inline]
    pub fn case(&self, row: usize) -> usize {
        self.shared.as_ref().map_or(row, |cases| cases[row] as usize)
    }
}

/// The derivatives of a log density in the mean and variance of `z`, from its `slope` in `z`.
pub fn exact_pulls(z: f64, slope: f64) -> [f64; 2] {
    [-slope, -0.5 * (1.0 + z * slope)]
}
