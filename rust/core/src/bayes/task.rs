//! What Python asks of a posterior.

use serde::Deserialize;

use super::align::{Alignment, Reflection};
use super::links::Link;
use super::nuts::{self, Sampling};
use super::prior::MOST_TRIES;
use super::{Posterior, Prior, Target, bridge, pointwise};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::likelihood::Answer;
use crate::numeric::{Matrix, random};
use crate::parallel;

/// A model's priors, and how it is sampled.
#[derive(Debug, Clone, Deserialize)]
pub struct Plan {
    pub prior: Prior,
    pub links: Vec<Link>,
    pub reflections: Vec<Reflection>,
    /// Whether the classes are aligned even if the prior depends on their order, as a default one may.
    #[serde(default)]
    pub relabels: bool,
    pub sampling: Sampling,
    /// Parameters near the mode, at which any quadrature is frozen.
    pub estimate: Vec<f64>,
}

/// In the answers, `params` and `values` have a column for each draw.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// `params` and `values`; `statistics`, each draw's log-likelihood, log prior, divergence and number
    /// of steps; and `centre`, the parameters at the mean values with their log-likelihood below.
    Sample,
    /// The same, or nothing as soon as a draw diverges.
    Trial,
    /// `params` and `values` of this many draws from the prior.
    Prior(usize),
    /// Of the given draws: `units`, as [`pointwise::pointwise`] has them, and their `counts`.
    Pointwise,
    /// Of the given draws: `log_marginal`, with its standard error.
    Bridge,
    /// `discrepancies`, observed and replicated, for each of the given draws, if the model has them.
    Discrepancies,
}

pub struct Job<'a> {
    pub plan: &'a Plan,
    pub task: Task,
    /// Parameters × draws.
    pub draws: &'a Matrix,
    pub seed: u64,
    pub control: &'a Control,
}

fn column(values: Vec<f64>) -> Matrix {
    Matrix::from_vec(values.len(), 1, values)
}

/// Parameters from the prior, among those that the model accepts.
fn prior_draw(posterior: &Posterior, stream: &mut random::Stream) -> Result<Vec<f64>> {
    for _ in 0..MOST_TRIES {
        posterior.control.check()?;
        let params = posterior.params(&posterior.prior.draw(stream)?)?;
        let is_defined = || posterior.target.evaluate(&params, &mut vec![0.0; params.len()]).is_ok();
        if !posterior.prior.is_limited || is_defined() {
            return Ok(params);
        }
    }
    Err(Error::Model("the priors almost never give a stationary autoregression. Narrow them.".into()))
}

impl Job<'_> {
    pub fn run(&self, target: &dyn Target) -> Result<Answer> {
        let Self { plan, draws, seed, control, .. } = *self;
        let posterior = Posterior::new(target, &plan.prior, &plan.links, control)?;
        match self.task {
            Task::Sample | Task::Trial => self.sample(&posterior),
            Task::Prior(count) => {
                let one = |draw| prior_draw(&posterior, &mut random::stream(seed, draw));
                self.reported(target, &parallel::map(count, one).into_iter().collect::<Result<Vec<_>>>()?)
            }
            Task::Pointwise => Ok([
                ("units", pointwise::pointwise(target, draws, control)?),
                ("counts", column(target.counts())),
            ]
            .into()),
            Task::Bridge => {
                let mut draws = Vec::from_iter((0..draws.cols()).map(|draw| draws.col(draw).to_vec()));
                let mut alignment = Alignment::new(&posterior, &plan.reflections, &draws[0], plan.relabels);
                alignment.apply(&mut draws)?;
                let mut found =
                    bridge::log_marginal(&posterior, &alignment, &draws, plan.sampling.chains, seed)?;
                found[0] += alignment.log_modes(&plan.reflections, &draws);
                control.check().map(|()| [("log_marginal", column(found.to_vec()))].into())
            }
            Task::Discrepancies => {
                let pairs = parallel::map(draws.cols(), |draw| {
                    control.check().ok()?;
                    let pair = target.discrepancies(draws.col(draw), &mut random::stream(seed, draw))?;
                    Some(pair.unwrap_or([f64::NAN; 2]).to_vec())
                });
                let pairs = Matrix::from_columns(2, &Vec::from_iter(pairs.into_iter().flatten()));
                control.check().map(|()| [("discrepancies", pairs)].into())
            }
        }
    }

    fn sample(&self, posterior: &Posterior) -> Result<Answer> {
        let (plan, prior) = (self.plan, &posterior.prior);
        let (mode, is_trial) = (posterior.mode(&plan.estimate)?, matches!(self.task, Task::Trial));
        let draws = nuts::sample(posterior, &mode, plan.sampling, self.seed, is_trial)?;
        if is_trial && draws.iter().any(|draw| draw.diverged) {
            return Ok(Answer::new());
        }
        let described = parallel::map(draws.len(), |draw| -> Result<_> {
            self.control.check()?;
            let nuts::Draw { coordinates, heights: [loglik, log_prior], diverged, n_steps } = &draws[draw];
            Ok((
                posterior.params(&prior.values(coordinates))?,
                vec![*loglik, *log_prior, f64::from(*diverged), *n_steps as f64],
            ))
        });
        let (mut params, statistics): (Vec<_>, Vec<_>) = described.into_iter().collect::<Result<_>>()?;
        Alignment::new(posterior, &plan.reflections, &params[0], plan.relabels).apply(&mut params)?;
        let values = Matrix::from_columns(
            prior.n_values,
            &Vec::from_iter(params.iter().map(|one| posterior.values(one))),
        );
        let mut centre = posterior.params(&prior.centre(&values))?;
        centre.push(posterior.target.evaluate(&centre, &mut vec![0.0; centre.len()]).unwrap_or(f64::NAN));
        let mut answer = self.reported(posterior.target, &params)?;
        answer.extend([("statistics", Matrix::from_columns(4, &statistics)), ("centre", column(centre))]);
        Ok(answer)
    }

    /// A draw whose values cannot be computed has NaN for them.
    fn reported(&self, target: &dyn Target, draws: &[Vec<f64>]) -> Result<Answer> {
        let values = parallel::map(draws.len(), |draw| {
            self.control.check().ok().and_then(|()| target.report(&draws[draw]).ok())
        });
        self.control.check()?;
        let undefined = || Error::Model("the model is undefined at every draw. Narrow the priors.".into());
        let width = values.iter().flatten().next().ok_or_else(undefined)?.len();
        let values =
            Vec::from_iter(values.into_iter().map(|values| values.unwrap_or_else(|| vec![f64::NAN; width])));
        Ok([
            ("params", Matrix::from_columns(draws[0].len(), draws)),
            ("values", Matrix::from_columns(width, &values)),
        ]
        .into())
    }
}
