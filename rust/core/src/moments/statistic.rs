//! The test of a model against the unrestricted one.

use super::options::TestKind;
use crate::inference::scaling::Spread;
use crate::numeric::Matrix;

pub struct Test {
    pub statistic: f64,
    pub by_group: Vec<f64>,
    /// Twice the minimum of the fit function. It is the statistic of every test but Browne's.
    pub discrepancy: f64,
    pub df: i64,
    /// The scaled statistic is `statistic / scaling + shift`.
    pub scaling: Option<f64>,
    pub shift: f64,
    /// `tr(H⁻¹B)` of the model and of the unrestricted model, under MLR.
    pub traces: Option<(f64, f64)>,
}

/// What a scaled and shifted test between nested models needs of each.
pub struct Sensitivity {
    /// Of the stacked moments of all groups, not whitened.
    pub jacobian: Matrix,
    /// The inverse of the expected information, and the middle of the sandwich.
    pub inverse: Matrix,
    pub meat: Matrix,
}

impl Test {
    /// From each group's value of a fit function that is half the statistic, in this `unit`.
    pub fn new(values: impl Iterator<Item = f64>, unit: f64, df: i64) -> Self {
        let by_group: Vec<f64> = values.map(|value| 2.0 * unit * value).collect();
        let statistic = by_group.iter().sum::<f64>();
        Self { statistic, by_group, discrepancy: statistic, df, scaling: None, shift: 0.0, traces: None }
    }

    /// Matches the mean of the χ² distribution, or for the scaled and shifted test its variance too.
    pub fn scale(&mut self, kind: TestKind, spread: &Spread, unit: f64) {
        let df = if self.df > 0 { self.df as f64 } else { f64::NAN };
        match kind {
            TestKind::SatorraBentler => self.scaling = Some(unit * spread.first / df),
            TestKind::ScaledShifted => {
                let scaling = (spread.second / df).sqrt();
                (self.scaling, self.shift) = (Some(unit * scaling), df - spread.first / scaling);
            }
            _ => {}
        }
    }

    /// The scaling of MLR, from `tr(H⁻¹B)` of the model and of the unrestricted model.
    pub fn scale_by_traces(&mut self, model: f64, saturated: f64) {
        self.scaling = Some(if self.df > 0 { (saturated - model) / self.df as f64 } else { f64::NAN });
        self.traces = Some((model, saturated));
    }
}
