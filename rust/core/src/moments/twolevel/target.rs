//! A two-level model as the sampler sees it. Its units are the clusters.

use super::clusters::Nested;
use super::likelihood::{Point, evaluate};
use super::prepared::Prepared;
use super::solve::starting_moments;
use super::term::{TwoLevel, objective};
use crate::bayes::{Job, Target};
use crate::error::{Feasible, Result};
use crate::likelihood::Answer;
use crate::moments::estimates::Table;
use crate::moments::target::{draw_chisq, row_densities};
use crate::moments::{Groups, Information, Model, Rows, starts};
use crate::numeric::Matrix;
use crate::numeric::random::Stream;

struct Clustered<'a> {
    model: &'a Model,
    prepared: &'a Prepared,
    objective: Groups<TwoLevel<'a>>,
    /// Each cluster's log density of its fixed covariates.
    covariates: Vec<f64>,
    n_moments: usize,
}

pub fn run(template: &Model, nested: &Nested, places: &[String], job: &Job) -> Result<Answer> {
    let prepared = Prepared::new(template, nested, places, job.control)?;
    let (model, mut covariates) = (template.conditioned_on(&prepared.samples), Vec::new());
    for (group, summary) in prepared.summaries.iter().enumerate() {
        let rows = Rows {
            data: nested.data,
            range: nested.offsets[group]..nested.offsets[group + 1],
            weights: None,
        };
        let [within, between] = [0, 1].map(|level| {
            let given = model.blocks[2 * group + level].given().iter().copied();
            let given = Vec::from_iter(given.filter(|&j| !summary.layout.is_shared(level, j)));
            let columns =
                Vec::from_iter(given.iter().map(|&j| if level == 0 { j } else { summary.layout.columns[j] }));
            let sample = prepared.samples[2 * group + level].select(&given);
            row_densities(&rows, &columns, &sample.mean, &sample.cov)
        });
        let (within, between, first) = (within?, between?, rows.range.start);
        let total = |own: &Vec<usize>| {
            between[own[0] - first] + own.iter().map(|row| within[row - first]).sum::<f64>()
        };
        covariates.extend(nested.members(group).iter().map(total));
    }
    let (objective, n_moments) =
        (objective(&model, &prepared.summaries), prepared.identified(template.saturated()).n_free);
    job.run(&Clustered { model: &model, prepared: &prepared, objective, covariates, n_moments })
}

impl Target for Clustered<'_> {
    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        Ok(self.prepared.loglik + self.objective.rise(params, gradient)?)
    }

    fn information(&self, params: &[f64]) -> Feasible<Matrix> {
        Ok(self.objective.information(Information::Scoring, &self.objective.at(params)?.1))
    }

    fn start(&self) -> Option<Vec<f64>> {
        let Prepared { summaries, samples, .. } = self.prepared;
        Some(starts::starts(self.model, &starting_moments(self.model, summaries, samples), 0))
    }

    fn counts(&self) -> Vec<f64> {
        vec![1.0; self.covariates.len()]
    }

    fn log_densities(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        let mut logs = Vec::new();
        for (term, clusters) in self.objective.terms.iter().zip(&self.prepared.clusters) {
            let (within, between) =
                (term.structures[0].implied(params)?, term.structures[1].implied(params)?);
            let layout = &term.summary.layout;
            let point = Point::new(layout, [&within.cov, &between.cov], [&within.mean, &between.mean])?;
            for cluster in clusters.chunks(1) {
                logs.push(-evaluate(layout, cluster, &point)?.0 - self.covariates[logs.len()]);
            }
        }
        Ok(logs)
    }

    fn report(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        Ok(Table::new(self.model, params)?.values)
    }

    /// The replicated χ² comes from its distribution for many clusters.
    fn discrepancies(&self, params: &[f64], stream: &mut Stream) -> Option<Result<[f64; 2]>> {
        let observed = self.objective.rise(params, &mut vec![0.0; params.len()]).ok()?;
        self.prepared.saturated.then(|| Ok([-2.0 * observed, draw_chisq(self.n_moments as f64, stream)]))
    }
}
