//! Distributions of the observed variables, given the latent ones.

mod categorical;
mod patterns;

pub use categorical::Categorical;
pub use patterns::{MISSING, Patterns};
