//! Standard errors of a mixture, and the three reasons why a parameter may have none: it is on a
//! bound, it is not identified, or it is a membership coefficient on its way to infinity.

use super::chart::{Chart, ZERO};
use super::derivatives::{Information, Point};
use super::{Component, Mixture, Solution};
use crate::control::Control;
use crate::error::{Feasible, Result};
use crate::estimate::Minimum;
use crate::inference::{Design, Sight, Tangent, Variance};
use crate::numeric::{Matrix, dot};
use crate::parallel;
use crate::params::Constraints;

/// With less information on a standardized logit, the priors that it moves are all 0 or 1.
const SEPARATED: f64 = 1e-6;

#[derive(Debug, Clone)]
pub struct Uncertainty {
    /// Of all parameters, and singular. `None` if the information cannot be inverted.
    pub covariance: Option<Matrix>,
    /// Classes × membership parameters: the derivatives of the class sizes.
    pub size_slopes: Matrix,
    /// The same for the class sizes of each group in turn.
    pub group_slopes: Matrix,
    /// One column for each direction in which the membership parameters diverge.
    pub diverging: Matrix,
    /// The same for the parameters within the classes.
    pub diverging_within: Matrix,
    /// The parameters that are not identified.
    pub unidentified: Vec<usize>,
    /// The number of independent directions that are not identified.
    pub deficiency: usize,
}

impl<C: Component> Mixture<'_, C> {
    /// `rows` is this model with one unit for each unit of `design`; only the sandwich needs it.
    pub fn uncertainty(
        &self,
        solution: Solution,
        variance: Variance,
        rows: Option<(&Self, &Design)>,
    ) -> Feasible<Option<Uncertainty>> {
        let Some((chart, minimum, mut information)) = solution.local else { return Ok(None) };
        let params = &solution.summit.params;
        let prior = self.membership.completed(&self.expect(params, true)?.information);
        let diverging = self.hold_diverging(&prior, &mut information)?;
        let diverging_within = self.hold_diverging_within(params, &mut information)?;
        let held = chart.constraints();
        let tangent = directions(&information, &held, &minimum)?;
        // A ridge of equal likelihood may end on a bound, which then holds nothing back.
        let mut pressed = held.clone();
        let is_pressed = |j: usize| minimum.gradient[j] > 1e-4 * information.first_order[(j, j)].sqrt();
        pressed.lower.retain(|&(j, _)| minimum.params[j] > ZERO || is_pressed(j));
        let loose =
            (pressed.lower.len() < held.lower.len()).then(|| directions(&information, &pressed, &minimum));
        let loose = loose.transpose()?.filter(|loose| loose.deficiency() > tangent.deficiency());
        let bread =
            if variance == Variance::FirstOrder { &information.first_order } else { &information.observed };
        let mut covariance = tangent.invert(bread).ok();
        if let (Some(bread), Variance::Sandwich) = (&mut covariance, variance) {
            *bread = bread.sandwich(&match rows {
                Some((rows, design)) => design.meat(&Point::new(rows, &chart, params)?),
                None => information.first_order,
            });
        }
        let blind = loose.as_ref().unwrap_or(&tangent);
        Ok(Some(Uncertainty {
            covariance: covariance.map(|covariance| chart.expand(&covariance)),
            size_slopes: self.size_slopes(&prior),
            group_slopes: self.membership.group_sizes(self.split(params).0, self.weights).1,
            diverging,
            diverging_within,
            unidentified: unidentified(blind, &chart, params.len()),
            deficiency: blind.deficiency(),
        }))
    }

    /// The inverse of the observed information at the maximum `params`, for all parameters, with 0
    /// for those held on a bound. Times a unit's scores in the parameters themselves (a `Point`
    /// with a chart without simplices), it is the unit's influence on the estimates.
    pub fn inverse_information(&self, params: &[f64], control: &Control) -> Result<Option<Matrix>> {
        let solution = self.newton(params, 0, 0, control)?;
        Ok(self.uncertainty(solution, Variance::Observed, None)?.and_then(|found| found.covariance))
    }

    /// The deficiency and the unidentified parameters at `params`, by the first-order information.
    pub fn deficiency_at(&self, params: &[f64]) -> Feasible<(usize, Vec<usize>)> {
        let chart = self.chart(params);
        let (free, nothing) = (chart.free(params), Vec::new());
        let at = Minimum {
            params: free,
            value: 0.0,
            gradient: nothing.clone(),
            multipliers: nothing,
            iterations: 0,
            converged: true,
        };
        let information = Point::new(self, &chart, params)?.first_order();
        let tangent = Tangent::new(&information, &Constraints::default(), &at)?.0;
        Ok((tangent.deficiency(), unidentified(&tangent, &chart, params.len())))
    }

    /// What the units can tell under these weights; `None` for a very large model.
    pub(super) fn sight(&self, weights: &[f64], params: &[f64]) -> Option<Sight> {
        let (model, chart) = (Mixture::new(self.membership, self.component, weights), self.chart(params));
        let free = Some(chart.free(params)).filter(|free| free.len() <= super::MOST_FOR_NEWTON)?;
        let point = Point::new(&model, &chart, params).ok()?;
        let observed = || Ok(point.information().observed);
        Sight::new(point.first_order(), &observed, &chart.constraints(), &free)
    }

    /// Whether some membership coefficients are on their way to infinity.
    pub(super) fn is_separated(&self, params: &[f64]) -> Feasible<bool> {
        if self.membership.is_constant() || self.n_classes() == 1 {
            return Ok(false);
        }
        Ok(self.membership.completed(&self.expect(params, true)?.information).eigen()?.0[0] < SEPARATED)
    }

    /// Finds the directions of separation, and gives them information so that the rest can be inverted.
    fn hold_diverging(&self, prior: &Matrix, information: &mut Information) -> Feasible<Matrix> {
        if self.membership.is_constant() || prior.rows() == 0 {
            return Ok(Matrix::zeros(prior.rows(), 0));
        }
        let (values, vectors) = prior.eigen()?;
        let all = Vec::from_iter(0..values.len());
        let diverging = vectors.select(&all, &all[..values.partition_point(|&value| value < SEPARATED)]);
        let support = diverging.dot_t(&diverging).scaled(1.0 + prior.trace() / values.len() as f64);
        information.first_order.add_at(&all, &all, &support);
        information.observed.add_at(&all, &all, &support);
        Ok(diverging)
    }

    /// The same for the component, whose parameters come last.
    fn hold_diverging_within(&self, params: &[f64], information: &mut Information) -> Feasible<Matrix> {
        let directions =
            self.component.diverging(self.split(params).1, self.expect(params, false)?.statistics)?;
        let diverging = Matrix::from_columns(self.component.n_params(), &directions);
        if !directions.is_empty() {
            let own = Vec::from_iter(information.at.len() - diverging.rows()..information.at.len());
            information.first_order.add_at(&own, &own, &diverging.dot_t(&diverging));
            information.observed.add_at(&own, &own, &diverging.dot_t(&diverging));
        }
        Ok(diverging)
    }

    /// `∂ Σᵢ wᵢπₖ / ∂β` is the sum of the rows of the membership information for class `k`'s intercepts.
    fn size_slopes(&self, prior: &Matrix) -> Matrix {
        let total: f64 = self.weights.iter().sum();
        let n_terms = self.membership.n_terms();
        let intercepts =
            |class: usize| ((class - 1) * n_terms..class * n_terms).step_by(self.membership.width());
        let slope =
            |class: usize, j: usize| intercepts(class).map(|row| prior[(row, j)]).sum::<f64>() / total;
        Matrix::from_fn(self.n_classes(), prior.cols(), |class, j| {
            if class > 0 {
                slope(class, j)
            } else {
                -(1..self.n_classes()).map(|other| slope(other, j)).sum::<f64>()
            }
        })
    }

    /// Delta-method standard errors of the posterior: `∂τₖ = Σₗ τₖ (δₖₗ − τₗ) ∂ ln(πₗ fₗ)`.
    pub fn posterior_errors(&self, params: &[f64], covariance: &Matrix, control: &Control) -> Result<Matrix> {
        let (prepared, n_terms) = (self.prepare(params)?, self.membership.n_terms());
        let blocks: Vec<_> = parallel::blocks(0..self.weights.len(), 256).collect();
        let block = |index: usize| -> Result<Matrix> {
            control.check()?;
            let units = blocks[index].clone();
            let posterior = self.posterior_of(params, &prepared, units.clone());
            let term = |i: usize, j: usize| self.membership.term(units.start + i, j);
            let errors = (0..self.n_classes()).map(|class| {
                let weights = Matrix::from_fn(units.len(), self.n_classes(), |i, other| {
                    posterior[(i, class)] * (f64::from(class == other) - posterior[(i, other)])
                });
                let logits = Matrix::from_fn(units.len(), self.membership.n_params(), |i, j| {
                    weights[(i, j / n_terms + 1)] * term(i, j % n_terms)
                });
                let within = self.component.scores(self.split(params).1, units.clone(), &weights);
                let slopes = Matrix::from_vec(
                    units.len(),
                    params.len(),
                    [logits.into_vec(), within.into_vec()].concat(),
                )
                .transpose();
                let spread = covariance.dot(&slopes);
                (0..units.len()).map(|i| dot(slopes.col(i), spread.col(i)).max(0.0).sqrt()).collect()
            });
            Ok(Matrix::from_columns(units.len(), &errors.collect::<Vec<_>>()))
        };
        let parts = parallel::map(blocks.len(), block).into_iter().collect::<Result<Vec<_>>>()?;
        Ok(Matrix::from_fn(self.weights.len(), self.n_classes(), |i, class| parts[i / 256][(i % 256, class)]))
    }
}

fn directions(information: &Information, constraints: &Constraints, minimum: &Minimum) -> Feasible<Tangent> {
    let first_order = || Ok(Some(information.first_order.clone()));
    Tangent::of_likelihood(&information.observed, &first_order, constraints, minimum)
}

fn unidentified(tangent: &Tangent, chart: &Chart, n_params: usize) -> Vec<usize> {
    let is_blind = |&param: &usize| {
        let mut unit = vec![0.0; n_params];
        unit[param] = 1.0;
        !tangent.identifies(&chart.reduce(&unit))
    };
    (0..if tangent.deficiency() > 0 { n_params } else { 0 }).filter(is_blind).collect()
}
