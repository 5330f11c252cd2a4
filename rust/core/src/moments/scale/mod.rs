//! Scale development: the covariances of items with their uncertainty, reliabilities that a model
//! implies, and parallel analysis.

pub mod associations;
pub mod horn;
pub mod omega;
