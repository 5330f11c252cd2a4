//! A simulation study: many samples from a population, each fitted as a user's call would fit it.

use serde::Deserialize;

use super::estimates::Estimates;
use super::options::Options;
use super::population::Population;
use super::prepared::Source;
use super::statistic::Test;
use super::{Block, Kind, Model, continuous, ordinal};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::inference::Design;
use crate::inference::bootstrap::replicate;
use crate::numeric::random::Stream;
use crate::numeric::{Columns, Matrix};

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Engine {
    Continuous(Options),
    Ordinal(ordinal::Options),
}

#[derive(Debug, Clone, Deserialize)]
pub struct Study {
    populations: Vec<Population>,
    model: Model,
    engine: Engine,
    /// For each group and each of its observed variables, the population's variables whose product it is.
    columns: Vec<Vec<Vec<usize>>>,
    listwise: bool,
    seed: u64,
}

impl Study {
    /// One column per replication: the table's estimates, their standard errors, the scaled test
    /// statistic, its degrees of freedom, and 1 for an improper solution. NaN where the fit failed.
    pub fn run(&self, sizes: &[usize], n_replications: usize, control: &Control) -> Result<Matrix> {
        let (n_rows, inner) = (self.model.cells().count() + self.model.defined.len(), control.inner());
        replicate(self.seed, 0..n_replications, 2 * n_rows + 3, control, |stream| {
            let (values, offsets) = self.sample(sizes, stream)?;
            let data = Columns::new(values.as_slice(), values.rows(), values.cols());
            let (estimates, test) = self.fit(data, &offsets, &inner)?;
            if !estimates.converged || !estimates.unidentified.is_empty() {
                return Err(Error::Model("no estimates".into()));
            }
            let is_negative = |(cell, &value): (&super::Cell, &f64)| cell.is_variance() && value < 0.0;
            let is_improper = self.model.cells().zip(&estimates.values).any(is_negative)
                || estimates.blocks.iter().any(|block| !block.indefinite.is_empty());
            let statistic =
                test.scaling.map_or(test.statistic, |scaling| test.statistic / scaling + test.shift);
            Ok([estimates.values, estimates.se, vec![statistic, test.df as f64, f64::from(is_improper)]]
                .concat())
        })
    }

    fn fit(&self, data: Columns<'_>, offsets: &[usize], control: &Control) -> Result<(Estimates, Test)> {
        let (model, design) = (&self.model, Design::default());
        match &self.engine {
            Engine::Continuous(options) => {
                let mut fit = continuous::fit(
                    model.clone(),
                    &Source::Rows { data, offsets, design },
                    options,
                    control,
                )?;
                fit.test.statistic = if fit.saturated { fit.test.statistic } else { f64::NAN };
                Ok((fit.estimates, fit.test))
            }
            Engine::Ordinal(options) => {
                let fit = ordinal::Job { model, options, data, offsets, design, control }.fit()?;
                Ok((fit.estimates, fit.test))
            }
        }
    }

    /// The usable rows of one sample, and where each group's begin.
    fn sample(&self, sizes: &[usize], stream: &mut Stream) -> Result<(Matrix, Vec<usize>)> {
        let width = self.columns.iter().map(Vec::len).max().unwrap_or(0);
        let (mut rows, mut offsets) = (Vec::with_capacity(width * sizes.iter().sum::<usize>()), vec![0]);
        for (group, block) in self.model.blocks.iter().enumerate() {
            let (population, start) = (&self.populations[group], rows.len());
            let mut drawn = vec![0.0; population.width()];
            for _ in 0..sizes[group] {
                population.draw(stream, std::iter::empty(), &mut drawn);
                let end = rows.len();
                rows.extend(
                    self.columns[group].iter().map(|own| own.iter().map(|&j| drawn[j]).product::<f64>()),
                );
                let is_usable = self.is_usable(block, &rows[end..]);
                rows.resize(if is_usable { end + width } else { end }, 0.0);
            }
            check_and_recode(block, &mut rows[start..], width)?;
            offsets.push(rows.len() / width);
        }
        Ok((Matrix::from_fn(rows.len() / width, width, |i, j| rows[i * width + j]), offsets))
    }

    fn is_usable(&self, block: &Block, row: &[f64]) -> bool {
        let n_gaps = row.iter().filter(|value| value.is_nan()).count();
        n_gaps == 0
            || !self.listwise
                && n_gaps + block.given().len() < row.len()
                && block.given().iter().all(|&covariate| !row[covariate].is_nan())
    }
}

/// Refuses what the reader of real data refuses, and numbers the categories from 0.
fn check_and_recode(block: &Block, rows: &mut [f64], width: usize) -> Result<()> {
    let unusable = || Error::Data("too few rows, a constant variable or an empty category".into());
    if rows.len() / width <= block.n_observed() {
        return Err(unusable());
    }
    for variable in 0..block.n_observed() {
        let n_cuts =
            block.cells.iter().filter(|cell| cell.kind == Kind::Threshold && cell.row == variable).count();
        let column = || rows[variable..].iter().step_by(width).filter(|value| !value.is_nan());
        let first = column().next();
        let has_all =
            n_cuts == 0 || (0..=n_cuts).all(|code| column().any(|&value| value == 1.0 + code as f64));
        if !has_all || column().all(|value| Some(value) == first) {
            return Err(unusable());
        }
        if n_cuts > 0 {
            rows[variable..].iter_mut().step_by(width).for_each(|value| *value -= 1.0);
        }
    }
    Ok(())
}
