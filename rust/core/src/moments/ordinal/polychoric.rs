//! Thresholds and correlations on their own, with standard errors.

use super::fit::Summary;
use super::sample::Sample;
use crate::control::Control;
use crate::error::Result;
use crate::inference::Design;
use crate::moments::{Block, Rows};
use crate::numeric::{Columns, dot};

/// The statistics of one group without a model.
pub struct Polychoric {
    pub summary: Summary,
    /// Of the statistics, with each pair's covariance as a correlation.
    pub se: Vec<f64>,
}

/// `block` needs only its names and thresholds.
pub fn polychoric(block: &Block, data: Columns, design: &Design, control: &Control) -> Result<Polychoric> {
    let weights = design.weights();
    let rows = Rows { data, range: 0..data.rows(), weights: weights.as_deref() };
    let mut sample = Sample::new(block, &rows, "", control)?;
    sample.standardize();
    let variances = if design.is_complex() {
        let totals = design.contributions(&sample);
        (0..totals.cols()).map(|at| dot(totals.col(at), totals.col(at))).collect()
    } else {
        let inflation = sample.count() / (sample.count() - 1.0);
        Vec::from_iter(
            sample.variances(design.squared_weights().as_deref()).iter().map(|variance| inflation * variance),
        )
    };
    Ok(Polychoric { summary: Summary::of(&sample), se: variances.into_iter().map(f64::sqrt).collect() })
}
