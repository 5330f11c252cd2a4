//! A single-level model's data, prepared for its estimator, and the tests and variances of a solution.

use super::influence::{Influence, Metric};
use super::normal::GeneralizedLeastSquares;
use super::options::{Errors, InformationKind, Missing, Options, TestKind};
use super::prepared::{Criterion, Prepared, Source};
use super::saturated::{Saturated, complete_trace};
use super::scores::RowScores;
use super::statistic::{Sensitivity, Test};
use super::{
    Block, Discrepancy, Groups, Implied, Information, Model, Moments, Rows, Single, Solution, Structure,
};
use crate::control::Control;
use crate::error::Result;
use crate::estimate::Minimum;
use crate::inference::scaling::{self, Fitted, Spread};
use crate::inference::{Design, Tangent, cross_product};
use crate::numeric::{Matrix, dot};

/// Prepares the data, and runs `job` on the model in the form that is fitted.
pub(super) fn analysed<T>(
    model: Model,
    source: &Source,
    options: &Options,
    control: &Control,
    job: impl FnOnce(&Model, &Analysis) -> Result<T>,
) -> Result<T> {
    let (template, design) = (model.with_total_means(), source.design());
    let weights = design.weights();
    let rows = source.rows(&template, weights.as_deref());
    let prepared = Prepared::new(&template, source, &rows, options, None, control)?;
    job(&template, &Analysis { options, design, rows: &rows, prepared: &prepared })
}

pub(super) struct Analysis<'a> {
    pub options: &'a Options,
    pub design: Design<'a>,
    pub rows: &'a [Rows<'a>],
    pub prepared: &'a Prepared<'a>,
}

pub(super) struct Solved<'a> {
    pub model: &'a Model,
    pub objective: &'a Groups<Single<'a>>,
    pub solution: &'a Solution<Single<'a>>,
}

impl<'a> Solved<'a> {
    pub fn groups(&self) -> impl Iterator<Item = (&'a Structure, &'a Implied)> + use<'a> {
        self.objective
            .terms
            .iter()
            .zip(&self.solution.states)
            .map(|(term, (_, (implied, _)))| (&term.structure, implied))
    }

    /// The Jacobian of the moments of all groups.
    fn jacobian(&self) -> Matrix {
        let group = |(structure, implied): (&Structure, _)| {
            Metric::plain(&structure.block).jacobian(structure, implied, 1.0, self.model.n_free)
        };
        Matrix::stack_rows(&self.groups().map(group).collect::<Vec<_>>())
    }
}

pub(super) struct Assessment {
    pub test: Test,
    pub covariance: Option<Matrix>,
    pub sensitivity: Option<Sensitivity>,
}

impl<'a> Analysis<'a> {
    pub fn assess(
        &self,
        solved: &Solved<'a>,
        errors: Errors,
        saturated_trace: Option<f64>,
    ) -> Result<Assessment> {
        let (Solved { model, solution, .. }, Self { options, prepared, .. }) = (solved, self);
        let n_moments =
            model.blocks.iter().map(|block| block.n_moments()).sum::<usize>() - prepared.n_unseen();
        let mut test =
            Test::new(solution.states.iter().map(|(value, _)| *value), prepared.unit, solution.df(n_moments));
        let analytic = !matches!(errors, Errors::None | Errors::Bootstrap);
        let bread = (analytic || saturated_trace.is_some()).then(|| self.bread(solved)).flatten();

        let scaled = matches!(options.test, TestKind::SatorraBentler | TestKind::ScaledShifted);
        let spread = (scaled || errors == Errors::RobustSem).then(|| self.spread(solved)).transpose()?;
        let from_scores = errors == Errors::RobustHuberWhite || saturated_trace.is_some();
        let score_meat = from_scores.then(|| self.design.meat(&self.scores(solved)));
        if let Some(spread) = &spread {
            test.scale(options.test, spread, prepared.unit);
        }
        if let (Some(saturated), Some(meat)) = (saturated_trace, &score_meat) {
            test.scale_by_traces(bread.as_ref().map_or(f64::NAN, |bread| bread.inner(meat)), saturated);
        }
        if options.test == TestKind::BrowneResidualNt {
            test.statistic = self.residual_statistic(solved)?;
        }

        let meat = match errors {
            Errors::RobustSem => spread.as_ref().map(|spread| spread.meat.clone()),
            Errors::RobustSemNt => Some(self.normal_meat(solved)?),
            Errors::RobustHuberWhite => score_meat,
            _ => None,
        };
        let covariance =
            bread.filter(|_| analytic).map(|bread| meat.map(|meat| bread.sandwich(&meat)).unwrap_or(bread));
        let sensitivity =
            spread.filter(|_| options.test == TestKind::ScaledShifted).map(|spread| Sensitivity {
                jacobian: solved.jacobian(),
                inverse: solution.inverse.clone(),
                meat: spread.meat.scaled(prepared.unit),
            });
        Ok(Assessment { test, covariance, sensitivity })
    }

    /// The inverse of the chosen information.
    fn bread(&self, solved: &Solved<'a>) -> Option<Matrix> {
        let Solved { objective, solution, .. } = solved;
        match self.options.information {
            InformationKind::Expected if self.options.missing != Missing::Fiml => {
                Some(solution.inverse.clone())
            }
            InformationKind::Expected => solution.invert(objective, Information::Expected),
            InformationKind::Observed => solution.invert(objective, Information::Observed),
            InformationKind::FirstOrder => {
                solution.tangent.invert(&cross_product(&self.scores(solved), self.rows[0].weights)).ok()
            }
        }
    }

    pub fn scores(&self, solved: &Solved<'a>) -> RowScores<'a> {
        let means = self.prepared.samples.iter().map(|sample| &sample.mean[..]);
        RowScores::new(
            solved.objective,
            &solved.solution.states,
            self.rows,
            means,
            self.options.missing == Missing::Fiml,
        )
    }

    /// Each group's influence values and Jacobian, in the estimator's metric.
    pub fn fitted_moments(&self, solved: &Solved<'a>) -> Result<Vec<Fitted<Influence<'a>>>> {
        let group = |(group, (structure, implied)): (usize, (&'a Structure, &Implied))| -> Result<_> {
            let (block, sample) = (&structure.block, self.prepared.counted(group, self.options));
            let metric = match &self.prepared.criteria[group] {
                Criterion::LeastSquares(criterion) => {
                    Metric { transform: None, weight: criterion.weight.clone() }
                }
                Criterion::Generalized(_) => Metric::normal(&sample.cov, block.has_means())?,
                _ => Metric::normal(&implied.cov, block.has_means())?,
            };
            let jacobian = metric.jacobian(structure, implied, sample.count, solved.model.n_free);
            Ok(Fitted { influence: Influence::new(&self.rows[group], block, metric)?, jacobian })
        };
        solved.groups().enumerate().map(group).collect()
    }

    fn spread(&self, solved: &Solved<'a>) -> Result<Spread> {
        Ok(scaling::spread(&self.fitted_moments(solved)?, &self.design, &solved.solution.inverse))
    }

    pub fn normal_meat(&self, solved: &Solved) -> Result<Matrix> {
        let mut meat = Matrix::zeros(solved.model.n_free, solved.model.n_free);
        for ((structure, implied), criterion) in solved.groups().zip(&self.prepared.criteria) {
            let Criterion::LeastSquares(criterion) = criterion else {
                unreachable!("only ULS asks for this")
            };
            let (explained, _) = criterion.sample.explained_by(structure.block.given())?;
            meat.add_at(
                &structure.params,
                &structure.params,
                &criterion.normal_meat(structure, implied, &explained),
            );
        }
        Ok(meat)
    }

    /// Browne's statistic: the GLS statistic at the estimates, less what one GLS step would gain.
    fn residual_statistic(&self, solved: &Solved) -> Result<f64> {
        let criterion =
            |group: usize| GeneralizedLeastSquares::new(self.prepared.counted(group, self.options));
        let criteria =
            (0..solved.model.blocks.len()).map(criterion).collect::<std::result::Result<Vec<_>, _>>()?;
        let objective =
            Groups::single(solved.model, criteria.iter().map(|criterion| criterion as &dyn Discrepancy));
        let minimum: &Minimum = &solved.solution.minimum;
        let (gradient, states) = objective.at(&minimum.params)?;
        let (_, inverse) = Tangent::new(
            &objective.information(Information::Expected, &states),
            &solved.model.constraints,
            minimum,
        )?;
        Ok(2.0 * states.iter().map(|(value, _)| value).sum::<f64>()
            - dot(&gradient, &inverse.apply(&gradient)))
    }

    /// NaN if the unrestricted model has no information matrix.
    pub fn saturated_trace(&self, model: &Model) -> f64 {
        let group = |((rows, sample), block): ((&Rows, &Moments), &Block)| {
            if self.options.missing == Missing::Fiml || self.design.is_complex() {
                Saturated::new(rows, sample, block.has_means())?.trace(block.given(), &self.design)
            } else {
                complete_trace(rows, sample, block.given(), block.has_means(), &self.design)
            }
        };
        self.rows
            .iter()
            .zip(&self.prepared.samples)
            .zip(&model.blocks)
            .map(|parts| group(parts).unwrap_or(f64::NAN))
            .sum()
    }
}
