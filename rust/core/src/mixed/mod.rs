//! Regression with random effects.

pub mod clusters;
