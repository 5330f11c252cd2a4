//! Two-level models: each row is the sum of its cluster's part and a part of its own.
//!
//! A [`Model`](super::Model) has two blocks for each group, within and then between. A variable
//! that both blocks name is split in two; the others live at one level.

mod clusters;
pub mod factor_scores;
pub mod fit;
mod information;
mod likelihood;
mod means;
mod prepared;
mod resampling;
mod saturated;
pub mod score_test;
mod solve;
mod summary;
pub mod target;
mod term;

pub use clusters::Nested;

#[cfg(test)]
mod tests;
