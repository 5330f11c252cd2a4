//! Continuous data, reduced once to what an estimator needs.

use super::fiml::FullInformation;
use super::influence::{Influence, Metric};
use super::least_squares::{LeastSquares, Weight};
use super::normal::{GeneralizedLeastSquares, MaximumLikelihood};
use super::options::{Estimator, Missing, Options};
use super::structure::stack;
use super::{Block, Discrepancy, Groups, Information, Model, Moments, Rows, Single};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::inference::Design;
use crate::numeric::{Columns, Matrix};

pub enum Source<'a> {
    /// Rows sorted by group; group `g` has the rows from `offsets[g]` to `offsets[g + 1]`,
    /// and its variables in the first columns.
    Rows { data: Columns<'a>, offsets: &'a [usize], design: Design<'a> },
    /// For each group, with the divisor `count`.
    Moments(Vec<Moments>),
}

impl<'a> Source<'a> {
    pub fn design(&self) -> Design<'a> {
        match self {
            Self::Rows { design, .. } => *design,
            Self::Moments(_) => Design::default(),
        }
    }

    /// The rows of each group under these weights; none if only moments were given.
    pub fn rows(&self, model: &Model, weights: Option<&'a [f64]>) -> Vec<Rows<'a>> {
        let Self::Rows { data, offsets, .. } = self else { return Vec::new() };
        offsets
            .windows(2)
            .zip(&model.blocks)
            .map(|(ends, block)| Rows {
                data: data.first(block.n_observed()),
                range: ends[0]..ends[1],
                weights,
            })
            .collect()
    }
}

pub enum Criterion<'a> {
    Likelihood(MaximumLikelihood),
    FullInformation(FullInformation<'a>),
    Generalized(GeneralizedLeastSquares),
    LeastSquares(LeastSquares),
}

pub struct Prepared<'a> {
    /// With the divisor that the estimator uses. Under FIML, the unrestricted estimates.
    pub samples: Vec<Moments>,
    pub criteria: Vec<Criterion<'a>>,
    /// Twice the fit function times this is the test statistic.
    pub unit: f64,
    /// Under FIML, the weight of the rows that have each pair of variables.
    pub coverage: Vec<Matrix>,
    /// Whether the unrestricted model has a maximum that EM reached.
    pub saturated: bool,
}

impl<'a> Prepared<'a> {
    /// `known` has unrestricted moments that need not be estimated again.
    pub fn new(
        model: &Model,
        source: &Source<'a>,
        rows: &[Rows<'a>],
        options: &Options,
        known: Option<&[Moments]>,
        control: &Control,
    ) -> Result<Self> {
        let mut prepared = Self {
            samples: Vec::new(),
            criteria: Vec::new(),
            unit: 1.0,
            coverage: Vec::new(),
            saturated: true,
        };
        for (group, (block, place)) in model.blocks.iter().zip(&options.places).enumerate() {
            let sample = match (source, options.missing) {
                (Source::Moments(moments), _) => moments[group].clone(),
                (_, Missing::Listwise) => Moments::of(&rows[group]),
                (_, Missing::Pairwise) => pairwise(&rows[group], block, place)?,
                (_, Missing::Fiml) => {
                    let mut criterion = FullInformation::new(&rows[group])?;
                    let (mut sample, converged) = match known {
                        Some(known) => (known[group].clone(), true),
                        None => criterion.saturate(control)?,
                    };
                    criterion.patterns.set_complete_moments(block.given(), &mut sample);
                    prepared.coverage.push(criterion.patterns.coverage());
                    prepared.criteria.push(Criterion::FullInformation(criterion));
                    prepared.saturated &= converged;
                    sample
                }
            };
            // When few rows are complete, the unrestricted matrix can be singular though no variables are collinear.
            if prepared.saturated
                || prepared.coverage[group]
                    .as_slice()
                    .iter()
                    .all(|&count| count > 10.0 * block.n_observed() as f64)
            {
                sample.check_rank(&block.names, place)?;
            }
            prepared.samples.push(if options.estimator == Estimator::Ml {
                sample
            } else {
                sample.unbiased()
            });
        }
        if options.missing != Missing::Fiml {
            prepared.add_criteria(model, source, rows, options)?;
        }
        Ok(prepared)
    }

    fn add_criteria(
        &mut self,
        model: &Model,
        source: &Source,
        rows: &[Rows],
        options: &Options,
    ) -> Result<()> {
        // ULS has no natural scale. A typical variance gives it one, for the optimizer's tolerance.
        let logs: Vec<f64> =
            self.samples.iter().flat_map(|sample| sample.cov.diagonal()).map(f64::ln).collect();
        let typical = (logs.iter().sum::<f64>() / logs.len() as f64).exp();
        for (group, block) in model.blocks.iter().enumerate() {
            let sample = self.counted(group, options);
            self.criteria.push(match options.estimator {
                Estimator::Ml | Estimator::Wishart => Criterion::Likelihood(MaximumLikelihood::new(sample)?),
                Estimator::Gls => Criterion::Generalized(GeneralizedLeastSquares::new(sample)?),
                Estimator::Uls => {
                    self.unit = typical * typical;
                    let weight = Weight::Diagonal(vec![typical.recip(); block.n_stacked()]);
                    Criterion::LeastSquares(LeastSquares { sample, weight })
                }
                Estimator::Wls => {
                    let weight =
                        distribution_free(&rows[group], block, &source.design(), &options.places[group])?;
                    Criterion::LeastSquares(LeastSquares { sample, weight })
                }
            });
        }
        Ok(())
    }

    /// A group's moments, counted as the fit function counts them: `n` under ML, else `n − 1`.
    pub fn counted(&self, group: usize, options: &Options) -> Moments {
        let sample = self.samples[group].clone();
        Moments { count: sample.count - f64::from(options.estimator != Estimator::Ml), ..sample }
    }

    /// The fit function of `model`, whose fixed covariates must have their values.
    pub fn objective(&self, model: &Model) -> Groups<Single<'_>> {
        Groups::single(
            model,
            self.criteria.iter().map(|criterion| -> &dyn Discrepancy {
                match criterion {
                    Criterion::Likelihood(criterion) => criterion,
                    Criterion::FullInformation(criterion) => criterion,
                    Criterion::Generalized(criterion) => criterion,
                    Criterion::LeastSquares(criterion) => criterion,
                }
            }),
        )
    }

    /// The number of pairs of variables that are never observed together.
    pub fn n_unseen(&self) -> usize {
        self.coverage.iter().flat_map(Matrix::as_slice).filter(|&&count| count == 0.0).count() / 2
    }

    /// The information whose rank decides identification. That of complete data is enough when
    /// every pair has been observed.
    pub fn check(&self) -> Information {
        if self.n_unseen() > 0 { Information::Expected } else { Information::Scoring }
    }

    /// The unrestricted log-likelihood, given the fixed covariates.
    pub fn saturated_loglik(&self, model: &Model) -> Result<f64> {
        let group = |((criterion, sample), block): ((&Criterion, &Moments), &Block)| {
            let joint = if let Criterion::FullInformation(criterion) = criterion {
                criterion.origin
            } else {
                sample.saturated_loglik()?
            };
            Ok(joint - sample.select(block.given()).saturated_loglik()?)
        };
        self.criteria.iter().zip(&self.samples).zip(&model.blocks).map(group).sum()
    }
}

fn pairwise(rows: &Rows, block: &Block, place: &str) -> Result<Moments> {
    let (sample, names) = (Moments::pairwise(rows), &block.names);
    match sample.cov.as_slice().iter().position(|value| value.is_nan()) {
        None => Ok(sample),
        Some(at) => Err(Error::Data(format!(
            "'{}' and '{}' are observed together in fewer than two rows{place}, so they have no pairwise covariance. Use missing='fiml'.",
            names[at / names.len()],
            names[at % names.len()]
        ))),
    }
}

/// Browne's (1984) weight matrix: the inverse of the covariance of the sample moments.
fn distribution_free(rows: &Rows, block: &Block, design: &Design, place: &str) -> Result<Weight> {
    let size = block.n_observed();
    let random: Vec<f64> = (0..size).map(|variable| f64::from(!block.given().contains(&variable))).collect();
    let varies = stack(
        &random[..if block.has_means() { size } else { 0 }],
        &Matrix::from_fn(size, size, |i, j| random[i] + random[j]),
    );
    let vary: Vec<usize> = (0..varies.len()).filter(|&moment| varies[moment] > 0.0).collect();
    let singular = || {
        Error::Data(format!(
            "WLS cannot weight the {} sample moments{place}, because their covariance matrix is singular. It needs many \
             more rows (or clusters) than moments, and no binary outcomes beside their means. Use estimator='MLM' or 'MLR'.",
            vary.len()
        ))
    };
    if rows.range.len() <= vary.len() {
        return Err(singular());
    }
    let gamma = design.within(rows.range.clone()).meat(&Influence::new(rows, block, Metric::plain(block))?);
    Weight::inverse_of(&gamma, &vary).map_err(|_| singular())
}
