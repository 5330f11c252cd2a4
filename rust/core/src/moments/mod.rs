//! Structural equation models: sample moments, implied moments and the fit functions between them.

pub mod alignment;
mod analysis;
pub mod bartlett;
mod composites;
pub mod continuous;
pub mod corrected;
pub mod derived;
pub mod estimates;
mod exploratory;
pub mod factor_scores;
pub(crate) mod fiml;
mod influence;
mod least_squares;
mod model;
pub mod modification;
pub(crate) mod normal;
mod objective;
pub mod options;
pub mod ordinal;
mod patterns;
pub mod population;
pub mod power;
pub mod prepared;
mod ram;
pub mod resampling;
pub mod residuals;
pub mod sam;
mod sample;
mod saturated;
pub mod scale;
pub mod score_test;
pub(crate) mod scores;
mod signs;
mod solve;
pub mod standardize;
pub(crate) mod starts;
pub mod statistic;
mod structure;
pub mod target;
pub mod twolevel;

pub use model::{Block, Cell, Kind, Model};
pub use objective::{Discrepancy, Evaluation, Groups, Information, Single, States, Term};
pub use sample::{Moments, Rows};
pub use solve::Solution;
pub use structure::{Direction, Implied, Slope, Structure};

#[cfg(test)]
mod tests;
