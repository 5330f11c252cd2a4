//! A structural equation model as the sampler sees it. The parameters are the table's free values.

use rand::RngExt;
use rand_distr::{ChiSquared, StandardNormal};

use super::estimates::Table;
use super::options::{Estimator, Missing, Options};
use super::prepared::{Prepared, Source};
use super::{Groups, Information, Model, Rows, Single, starts};
use crate::bayes::{Job, Target};
use crate::control::Control;
use crate::error::{Feasible, Result};
use crate::likelihood::Answer;
use crate::numeric::distributions::LN_2PI;
use crate::numeric::random::Stream;
use crate::numeric::{Cholesky, Columns, Gap, Matrix, dot};
use crate::parallel;

struct Normal<'a> {
    model: &'a Model,
    source: &'a Source<'a>,
    rows: &'a [Rows<'a>],
    options: &'a Options,
    prepared: &'a Prepared<'a>,
    objective: Groups<Single<'a>>,
    /// The log-likelihood where the fit function is 0.
    saturated: f64,
    control: &'a Control,
}

pub fn run(template: &Model, source: &Source, options: &Options, job: &Job) -> Result<Answer> {
    let weights = source.design().weights();
    let (rows, control) = (source.rows(template, weights.as_deref()), job.control);
    let prepared = Prepared::new(template, source, &rows, options, None, control)?;
    let model = template.conditioned_on(&prepared.samples);
    let (objective, saturated) = (prepared.objective(&model), prepared.saturated_loglik(&model)?);
    job.run(&Normal {
        model: &model,
        source,
        rows: &rows,
        options,
        prepared: &prepared,
        objective,
        saturated,
        control,
    })
}

/// The normal log density of what each row has observed of `columns`, whose moments are these.
pub(super) fn row_densities(
    rows: &Rows,
    columns: &[usize],
    mean: &[f64],
    cov: &Matrix,
) -> Feasible<Vec<f64>> {
    let factor = Cholesky::new(cov.clone())?;
    let precision = factor.inverse();
    let mut logs = vec![-0.5 * (factor.log_det() + columns.len() as f64 * LN_2PI); rows.range.len()];
    for (block, logs) in parallel::blocks(rows.range.clone(), 256).zip(logs.chunks_mut(256)) {
        let value = |i: usize, j: usize| rows.data.col(columns[j])[block.start + i];
        let mut centred = Matrix::from_fn(block.len(), columns.len(), |i, j| value(i, j) - mean[j]);
        Gap::complete_rows(&mut centred, &precision, |i, gap| {
            let n_missing = (0..columns.len()).filter(|&j| value(i, j).is_nan()).count();
            logs[i] += 0.5 * (n_missing as f64 * LN_2PI - gap.log_det());
        });
        let weighted = centred.dot(&precision);
        for j in 0..columns.len() {
            logs.iter_mut()
                .zip(centred.col(j))
                .zip(weighted.col(j))
                .for_each(|((log, a), b)| *log -= 0.5 * a * b);
        }
    }
    Ok(logs)
}

pub(super) fn draw_chisq(df: f64, stream: &mut Stream) -> f64 {
    ChiSquared::new(df).map_or(0.0, |law| stream.sample(law))
}

impl Normal<'_> {
    /// The χ² of complete data at their own population has one distribution for all parameters. By
    /// Bartlett's decomposition, each variable adds that of its regression on those before it.
    fn pivot(&self, stream: &mut Stream) -> f64 {
        let mut total = 0.0;
        for (group, block) in self.model.blocks.iter().enumerate() {
            let count = self.prepared.counted(group, self.options).count;
            let lost = f64::from(self.options.estimator == Estimator::Ml);
            for before in (block.given().len()..block.n_observed()).map(|before| before as f64) {
                let residual = draw_chisq(count - lost - before, stream);
                total += residual - count * (1.0 + (residual / count).ln());
                total += draw_chisq(before + f64::from(block.has_means()), stream);
            }
        }
        total
    }

    /// The χ² of rows drawn at `params`, with the covariates and the gaps of the data.
    fn replicated(&self, params: &[f64], stream: &mut Stream) -> Result<f64> {
        let Source::Rows { data, offsets, design } = *self.source else { return Ok(self.pivot(stream)) };
        let mut values = data.as_slice().to_vec();
        for (term, rows) in self.objective.terms.iter().zip(self.rows) {
            let (block, implied) = (&term.structure.block, term.structure.implied(params)?);
            let later = (0..block.n_observed()).filter(|j| !block.given().contains(j));
            let order = Vec::from_iter(block.given().iter().copied().chain(later));
            let root = Cholesky::new(implied.cov.select(&order, &order))?.lower().transpose();
            let mut noise = vec![0.0; order.len()];
            for row in rows.range.clone() {
                for (k, &j) in order.iter().enumerate() {
                    let (value, expected) = (
                        &mut values[j * data.rows() + row],
                        implied.mean[j] + dot(&root.col(k)[..k], &noise[..k]),
                    );
                    let is_given = k < block.given().len();
                    noise[k] = if is_given {
                        (*value - expected) / root[(k, k)]
                    } else {
                        stream.sample(StandardNormal)
                    };
                    if !(is_given || value.is_nan()) {
                        *value = expected + root[(k, k)] * noise[k];
                    }
                }
            }
        }
        let source = Source::Rows { data: Columns::new(&values, data.rows(), data.cols()), offsets, design };
        let rows = source.rows(self.model, None);
        let prepared = Prepared::new(self.model, &source, &rows, self.options, None, self.control)?;
        Ok(2.0 * prepared.objective(self.model).at(params)?.1.iter().map(|(value, _)| value).sum::<f64>())
    }
}

impl Target for Normal<'_> {
    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        Ok(self.saturated + self.objective.rise(params, gradient)?)
    }

    fn information(&self, params: &[f64]) -> Feasible<Matrix> {
        Ok(self.objective.information(Information::Scoring, &self.objective.at(params)?.1))
    }

    fn start(&self) -> Option<Vec<f64>> {
        Some(starts::starts(self.model, &self.prepared.samples, 0))
    }

    fn counts(&self) -> Vec<f64> {
        self.rows.iter().flat_map(|rows| rows.range.clone().map(|row| rows.weight(row))).collect()
    }

    fn log_densities(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        let mut all = Vec::new();
        for (term, rows) in self.objective.terms.iter().zip(self.rows) {
            let (block, implied) = (&term.structure.block, term.structure.implied(params)?);
            let of = |some: &[usize]| {
                let mean = Vec::from_iter(some.iter().map(|&j| implied.mean[j]));
                row_densities(rows, some, &mean, &implied.cov.select(some, some))
            };
            let joint = of(&Vec::from_iter(0..block.n_observed()))?;
            all.extend(joint.iter().zip(of(block.given())?).map(|(joint, given)| joint - given));
        }
        Ok(all)
    }

    fn report(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        Ok(Table::new(self.model, params)?.values)
    }

    fn discrepancies(&self, params: &[f64], stream: &mut Stream) -> Option<Result<[f64; 2]>> {
        let has_gaps = self.options.missing == Missing::Fiml;
        // A row that stands for several would need as many draws.
        if !self.prepared.saturated || (has_gaps && self.rows[0].weights.is_some()) {
            return None;
        }
        let replicated = if has_gaps { self.replicated(params, stream) } else { Ok(self.pivot(stream)) };
        let observed = self.objective.rise(params, &mut vec![0.0; params.len()]);
        Some(replicated.and_then(|replicated| Ok([-2.0 * observed?, replicated])))
    }
}
