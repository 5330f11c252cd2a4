//! How a model is to be estimated and tested. The Python layer allows only sound combinations.

use serde::Deserialize;

use crate::estimate::Settings;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Estimator {
    Ml,
    /// ML with `n − 1` for `n`.
    Wishart,
    Gls,
    Uls,
    Wls,
}

/// What is done about gaps in the rows.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Missing {
    /// There are none.
    Listwise,
    Fiml,
    Pairwise,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InformationKind {
    Expected,
    Observed,
    FirstOrder,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Errors {
    None,
    Standard,
    /// A sandwich from the rows' influence on the moments.
    RobustSem,
    /// The same under normality, which needs no rows.
    RobustSemNt,
    /// A sandwich from the rows' likelihood scores.
    RobustHuberWhite,
    Bootstrap,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestKind {
    Standard,
    /// Browne's (1984) residual test under normality.
    BrowneResidualNt,
    SatorraBentler,
    ScaledShifted,
    YuanBentlerMplus,
    BollenStine,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Options {
    pub estimator: Estimator,
    pub missing: Missing,
    pub information: InformationKind,
    pub se: Errors,
    pub test: TestKind,
    /// The number of draws.
    pub bootstrap: usize,
    pub seed: u64,
    pub settings: Settings,
    /// For each group, words such as " in group 'a'" for messages.
    pub places: Vec<String>,
}
