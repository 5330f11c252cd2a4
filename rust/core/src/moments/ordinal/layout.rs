//! The order of a block's statistics.
//!
//! Each outcome has its thresholds and slopes or, if it is continuous, its intercept, slopes and
//! residual variance. Then come the residual covariances of the pairs, column by column.

use std::ops::Range;

use crate::moments::{Block, Kind};

#[derive(Debug, Clone)]
pub struct Outcome {
    pub variable: usize,
    /// 0 if it is continuous.
    pub n_thresholds: usize,
    /// The positions of its thresholds or intercept, and of its slopes. A variance comes next.
    pub locations: Range<usize>,
    pub slopes: Range<usize>,
}

impl Outcome {
    pub fn is_ordinal(&self) -> bool {
        self.n_thresholds > 0
    }

    /// The position of a continuous outcome's variance.
    pub fn variance(&self) -> Option<usize> {
        (!self.is_ordinal()).then_some(self.slopes.end)
    }
}

#[derive(Debug, Clone)]
pub struct Layout {
    pub outcomes: Vec<Outcome>,
    /// The covariates that everything is conditional on.
    pub given: Vec<usize>,
    /// The position of the first pair.
    pub n_marginal: usize,
    /// Positions among the outcomes, the smaller first.
    pub pairs: Vec<(usize, usize)>,
}

impl Layout {
    pub fn new(block: &Block) -> Self {
        let (given, mut counts, mut next) = (block.given().to_vec(), vec![0; block.n_observed()], 0);
        block.cells.iter().filter(|cell| cell.kind == Kind::Threshold).for_each(|cell| counts[cell.row] += 1);
        let outcome = |variable: usize| {
            let n_thresholds: usize = counts[variable];
            let locations = next..next + n_thresholds.max(1);
            let slopes = locations.end..locations.end + given.len();
            next = slopes.end + usize::from(n_thresholds == 0);
            Outcome { variable, n_thresholds, locations, slopes }
        };
        let outcomes: Vec<Outcome> =
            (0..block.n_observed()).filter(|variable| !given.contains(variable)).map(outcome).collect();
        let size = outcomes.len();
        let pairs = (0..size).flat_map(|j| (j + 1..size).map(move |k| (j, k))).collect();
        Self { outcomes, given, n_marginal: next, pairs }
    }

    pub fn n_statistics(&self) -> usize {
        self.n_marginal + self.pairs.len()
    }
}
