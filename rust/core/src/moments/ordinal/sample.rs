//! One group's statistics from the first two stages, with each row's influence on them.

use std::ops::Range;

use super::layout::Layout;
use super::margin::{Context, Margin};
use super::pair::Pair;
use crate::control::Control;
use crate::error::Result;
use crate::inference::Scores;
use crate::moments::{Block, Moments, Rows};
use crate::numeric::{Columns, Matrix, add_scaled, dot};
use crate::parallel;

#[derive(Debug, Clone)]
pub struct Statistics {
    pub layout: Layout,
    pub values: Vec<f64>,

    pub covariates: Moments,
}

impl Statistics {
    /// The moments of all observed variables, with the responses behind the ordinal ones at a
    /// residual variance of 1.
    pub fn joint(&self) -> Moments {
        let Self { layout: Layout { outcomes, given, n_marginal, pairs }, values, covariates } = self;
        let size = outcomes.len() + given.len();
        let mut slopes = Matrix::zeros(given.len(), size);
        given.iter().enumerate().for_each(|(k, &variable)| slopes[(k, variable)] = 1.0);
        for outcome in outcomes {
            slopes.col_mut(outcome.variable).copy_from_slice(&values[outcome.slopes.clone()]);
        }
        let (mut mean, mut cov) = (slopes.t_apply(&covariates.mean), slopes.sandwich(&covariates.cov));
        for outcome in outcomes {
            cov[(outcome.variable, outcome.variable)] += outcome.variance().map_or(1.0, |at| values[at]);
            mean[outcome.variable] += outcome.variance().map_or(0.0, |_| values[outcome.locations.start]);
        }
        for (&(j, k), value) in pairs.iter().zip(&values[*n_marginal..]) {
            cov[(outcomes[k].variable, outcomes[j].variable)] += value;
        }
        Moments { count: covariates.count, mean, cov: cov.mirrored() }
    }
}

pub struct Sample {
    pub statistics: Statistics,
    pub pairs: Vec<Pair>,
    margins: Vec<Margin>,
    range: Range<usize>,
}

impl Sample {
    pub fn new(block: &Block, rows: &Rows, place: &str, control: &Control) -> Result<Self> {
        let (layout, range) = (Layout::new(block), rows.range.clone());
        let column = |variable: usize| &rows.data.col(variable)[range.clone()];
        let weights: Vec<f64> = range.clone().map(|row| rows.weight(row)).collect();
        let given: Vec<f64> = layout.given.iter().flat_map(|&variable| column(variable)).copied().collect();
        let data = Columns::new(&given, range.len(), layout.given.len());
        let covariates = Moments::of(&Rows { data, range: 0..range.len(), weights: Some(&weights) });
        covariates
            .check_rank(&Vec::from_iter(layout.given.iter().map(|&k| block.names[k].clone())), place)?;
        let (centres, scales) = (covariates.mean.clone(), covariates.cov.unit_scales());
        let standardized =
            Matrix::from_fn(data.cols(), range.len(), |k, row| (data.col(k)[row] - centres[k]) * scales[k]);
        let context = Context { weights, covariates: standardized, centres, scales, place, control };

        let margins = parallel::map(layout.outcomes.len(), |j| {
            let outcome = &layout.outcomes[j];
            Margin::new(column(outcome.variable), outcome, &block.names[outcome.variable], &context)
        });
        let margins = margins.into_iter().collect::<Result<Vec<_>>>()?;
        let pairs = parallel::map(layout.pairs.len(), |pair| {
            let (j, k) = layout.pairs[pair];
            control.check().map(|()| Pair::new([&margins[j], &margins[k]], &context))
        });
        let pairs = pairs.into_iter().collect::<Result<Vec<_>>>()?;
        let covariances =
            pairs.iter().zip(&layout.pairs).map(|(pair, &(j, k))| pair.rho * margins[j].sd * margins[k].sd);
        let values = margins.iter().flat_map(|margin| margin.estimates.clone()).chain(covariances).collect();
        Ok(Self { statistics: Statistics { layout, values, covariates }, pairs, margins, range })
    }

    /// Turns the covariances of the pairs into correlations.
    pub fn standardize(&mut self) {
        let Statistics { layout, values, .. } = &mut self.statistics;
        for ((pair, &(j, k)), value) in
            self.pairs.iter_mut().zip(&layout.pairs).zip(&mut values[layout.n_marginal..])
        {
            *value = pair.rho;
            pair.influence.iter_mut().for_each(|value| *value /= self.margins[j].sd * self.margins[k].sd);
            for margin in
                [j, k].into_iter().filter(|&j| !layout.outcomes[j].is_ordinal()).map(|j| &self.margins[j])
            {
                add_scaled(
                    &mut pair.influence,
                    -0.5 * pair.rho,
                    margin.standard_influence.col(margin.estimates.len() - 1),
                );
            }
        }
    }

    pub fn count(&self) -> f64 {
        self.statistics.covariates.count
    }

    /// The statistics that the data say something about: all but pairs that are never seen together.
    pub fn known(&self) -> Vec<usize> {
        let n_marginal = self.statistics.layout.n_marginal;
        let is_known =
            |at: &usize| at.checked_sub(n_marginal).is_none_or(|pair| self.pairs[pair].count > 0.0);
        (0..self.statistics.values.len()).filter(is_known).collect()
    }

    /// Each statistic's variance if the rows are independent. `squares` are their weights in it.
    pub fn variances(&self, squares: Option<&[f64]>) -> Vec<f64> {
        let task = |rows: Range<usize>| {
            let block = self.scores(rows.clone());
            let variance = |j: usize| match squares {
                Some(squares) => {
                    block.col(j).iter().zip(&squares[rows.clone()]).map(|(z, w)| w * z * z).sum()
                }
                None => dot(block.col(j), block.col(j)),
            };
            Matrix::from_fn(block.cols(), 1, |j, _| variance(j))
        };
        parallel::reduce(0..self.range.len(), 128, &task, &|a: Matrix, b: Matrix| a.plus(1.0, &b)).into_vec()
    }
}

/// The error of the statistics is about the weighted sum of these influence values.
impl Scores for Sample {
    fn n_units(&self) -> usize {
        self.range.len()
    }

    fn scores(&self, rows: Range<usize>) -> Matrix {
        let layout = &self.statistics.layout;
        let mut values = Vec::with_capacity(rows.len() * layout.n_statistics());
        for margin in &self.margins {
            for by_case in (0..margin.estimates.len()).map(|k| margin.influence.col(k)) {
                values.extend(rows.clone().map(|row| by_case[margin.case(row)]));
            }
        }
        for (pair, &(j, k)) in self.pairs.iter().zip(&layout.pairs) {
            if let (Some(first), Some(second)) = (&self.margins[j].shared, &self.margins[k].shared) {
                let (cases, width) =
                    (first[rows.clone()].iter().zip(&second[rows.clone()]), self.margins[k].residuals.len());
                values.extend(cases.map(|(&a, &b)| pair.influence[a as usize * width + b as usize]));
            } else {
                values.extend_from_slice(&pair.influence[rows.clone()]);
            }
        }
        Matrix::from_vec(rows.len(), layout.n_statistics(), values)
    }
}
