//! Standard errors and a test that allow for the first step.

use std::ops::Range;

use super::parts::{Mapping, Part};
use super::{Problem, Steps};
use crate::error::{Feasible, Result};
use crate::inference::scaling::{self, Fitted, SideBySide, Spread};
use crate::inference::{Scores, Tangent};
use crate::moments::influence::{Influence, Metric};
use crate::moments::options::{Errors, InformationKind};
use crate::moments::scores::RowScores;
use crate::moments::structure::stack;
use crate::moments::{Discrepancy, Groups, Information, Model, Rows, Single, Solution};
use crate::numeric::{Columns, Matrix};
use crate::parallel;

/// A sum of linear maps of several sets of estimating equations.
struct Linear<'a>(Vec<(&'a dyn Scores, Matrix)>);

impl Scores for Linear<'_> {
    fn n_units(&self) -> usize {
        self.0[0].0.n_units()
    }

    fn scores(&self, units: Range<usize>) -> Matrix {
        let zero = Matrix::zeros(units.len(), self.0[0].1.cols());
        self.0.iter().fold(zero, |sum, (scores, map)| sum.plus(1.0, &scores.scores(units.clone()).dot(map)))
    }
}

impl Part {
    /// `matrix` has a column for each of its parameters; the result one for each of `n_free`.
    fn widened(&self, matrix: &Matrix, n_free: usize) -> Matrix {
        let mut result = Matrix::zeros(matrix.rows(), n_free);
        self.shared.iter().for_each(|&(own, param)| result.col_mut(param).copy_from_slice(matrix.col(own)));
        result
    }
}

impl Problem<'_> {
    /// Gong and Samaniego (1981), from the information `H` of the whole model and the covariance
    /// `V₁` of the first step: `H₂₂⁻¹ + A V₁ Aᵀ`, where `A = I − H₂₂⁻¹ H` carries an error in the
    /// first step to all parameters. `None` if an information matrix is not positive definite.
    pub(super) fn two_step_covariance(
        &self,
        steps: &Steps,
        model: &Model,
        objective: &Groups<Single>,
        solution: &Solution<Single>,
    ) -> Result<Option<Matrix>> {
        let observed = self.options.information == InformationKind::Observed;
        let (kind, size) =
            (if observed { Information::Observed } else { Information::Expected }, model.n_free);
        let (mut first, mut held) = (Matrix::zeros(size, size), model.constraints.clone());
        for ((part, block), params) in self.measurement.iter().zip(&steps.blocks).zip(&steps.first) {
            let objective = block.objective(&part.model);
            let Some(inverse) = Solution::at(&objective, &part.model, params, Information::Scoring)?
                .0
                .invert(&objective, kind)
            else {
                return Ok(None);
            };
            let (own, whole): (Vec<usize>, Vec<usize>) = part.shared.iter().copied().unzip();
            first.add_at(&whole, &whole, &inverse.select(&own, &own));
            held.lower.extend(whole.iter().map(|&param| (param, steps.params[param])));
        }
        let (tangent, _) = Tangent::new(
            &objective.information(Information::Scoring, &solution.states),
            &held,
            &solution.minimum,
        )?;
        let information = objective.information(kind, &solution.states);
        Ok(tangent.invert(&information).ok().map(|second| {
            let carried = Matrix::identity(size).plus(-1.0, &information.dot(&second));
            second.plus(1.0, &carried.sandwich(&first))
        }))
    }

    /// From each complete row's influence on the moments of the structural variables, directly and
    /// through the first step: what scales the test and, if they are wanted, the sandwich errors.
    pub(super) fn robust(&self, steps: &Steps, weights: Option<&[f64]>) -> Result<(Spread, Option<Matrix>)> {
        let (model, design, size) = (&self.structural.model, self.source.design(), self.whole.n_free);
        let objective = Groups::single(model, steps.criteria.iter().map(|one| one as &dyn Discrepancy));
        let (second, _) = Solution::at(&objective, model, &steps.second, Information::Scoring)?;
        let implied = |group: usize| &second.states[group].1.0;
        let groups = || 0..model.blocks.len();
        let metrics = groups().map(|g| Metric::normal(&implied(g).cov, model.blocks[g].has_means()));
        let metrics = metrics.collect::<Feasible<Vec<_>>>()?;

        let rows = self.source.rows(&self.whole, weights);
        let scored = |g: usize| {
            rows[g]
                .centred(rows[g].range.clone(), &steps.prepared.samples[g].mean)
                .dot_t(&steps.mappings[g].weights)
        };
        let scored = Matrix::stack_rows(&groups().map(scored).collect::<Vec<_>>());
        let data = Columns::new(scored.as_slice(), scored.rows(), scored.cols());
        let rows: Vec<Rows> = rows.iter().map(|rows| Rows { data, ..rows.clone() }).collect();
        let direct = groups().map(|g| {
            Ok(Fitted {
                influence: Influence::new(&rows[g], &model.blocks[g], metrics[g].clone())?,
                jacobian: metrics[g].jacobian(
                    &objective.terms[g].structure,
                    implied(g),
                    steps.latent[g].count,
                    model.n_free,
                ),
            })
        });
        let direct = direct.collect::<Feasible<Vec<_>>>()?;
        let jacobian = Matrix::stack_rows(&direct.iter().map(|group| &group.jacobian).collect::<Vec<_>>());

        let parts = || self.measurement.iter().enumerate();
        let objectives: Vec<_> = parts().map(|(k, part)| steps.blocks[k].objective(&part.model)).collect();
        let solutions = parts().map(|(k, part)| {
            Ok(Solution::at(&objectives[k], &part.model, &steps.first[k], Information::Scoring)?.0)
        });
        let solutions = solutions.collect::<Result<Vec<_>>>()?;
        let scores = |k: usize| {
            let means = steps.blocks[k].samples.iter().map(|sample| &sample.mean[..]);
            RowScores::new(&objectives[k], &solutions[k].states, &steps.rows[k], means, false)
        };
        let (scores, side_by_side): (Vec<RowScores>, _) =
            ((0..solutions.len()).map(scores).collect(), SideBySide(&direct));

        let to_second = self.structural.widened(&jacobian.dot(&second.inverse), size);
        let mut on_moments = Linear(vec![(&side_by_side, Matrix::identity(jacobian.rows()))]);
        let mut on_params = Linear(vec![(&side_by_side, to_second.clone())]);
        for (k, part) in parts() {
            let inverse = solutions[k].invert(&objectives[k], Information::Observed);
            let inverse = inverse.unwrap_or_else(|| solutions[k].inverse.clone());
            let moved = inverse.dot_t(&self.sensitivity(steps, k, &inverse, &metrics)?);
            on_params.0.push((&scores[k], part.widened(&inverse, size).plus(1.0, &moved.dot(&to_second))));
            on_moments.0.push((&scores[k], moved));
        }
        let spread = scaling::spread(&[Fitted { influence: on_moments, jacobian }], &design, &second.inverse);
        Ok((spread, (self.options.se == Errors::RobustSem).then(|| design.meat(&on_params))))
    }

    /// The derivatives of the whitened structural moments in the parameters of measurement block
    /// `number`, by central differences. `covariance` is that of its parameters.
    fn sensitivity(
        &self,
        steps: &Steps,
        number: usize,
        covariance: &Matrix,
        metrics: &[Metric],
    ) -> Feasible<Matrix> {
        let whitened = |first: &[Vec<f64>]| -> Feasible<Vec<f64>> {
            let mut all = Vec::new();
            for (group, (sample, metric)) in steps.prepared.samples.iter().zip(metrics).enumerate() {
                let moments = Mapping::new(self.plan, &self.measurement, first, group, sample)?
                    .moments(sample, steps.shares[group]);
                let transform = metric.transform.as_ref().expect("the normal metric has one");
                let mean = if self.whole.blocks[group].has_means() {
                    transform.apply(&moments.mean)
                } else {
                    Vec::new()
                };
                let stacked = stack(&mean, &transform.transpose().sandwich(&moments.cov));
                all.extend(
                    metric
                        .weight
                        .whiten(Matrix::from_vec(stacked.len(), 1, stacked))
                        .scaled(sample.count.sqrt())
                        .into_vec(),
                );
            }
            Ok(all)
        };
        let columns = parallel::map(covariance.rows(), |param| -> Feasible<Vec<f64>> {
            let step = 1e-3 * covariance[(param, param)].sqrt();
            let [up, down] = [step, -step].map(|step| {
                let mut first = steps.first.clone();
                first[number][param] += step;
                whitened(&first)
            });
            Ok(up?
                .iter()
                .zip(down?)
                .map(|(up, down)| if step > 0.0 { (up - down) / (2.0 * step) } else { 0.0 })
                .collect())
        });
        Ok(Matrix::from_columns(
            whitened(&steps.first)?.len(),
            &columns.into_iter().collect::<Feasible<Vec<_>>>()?,
        ))
    }
}
