//! Bayesian estimation of any model that is a [`Target`].
//!
//! There are three sets of numbers, all of one length but for the redundant share of a simplex:
//! the sampler's unbounded *coordinates*, the *values* that priors are stated on, in the user's units,
//! and the model's own *parameters*. A [`Prior`] maps the first to the second, and [`Posterior`]
//! the second to the third.

mod align;
mod bridge;
mod correlation;
pub mod diagnostics;
mod distribution;
mod links;
mod nuts;
mod pointwise;
mod posterior;
mod prior;
mod target;
mod task;
#[cfg(test)]
mod tests;

pub use posterior::Posterior;
pub use prior::Prior;
pub use target::{Marginal, Target};
pub use task::{Job, Plan, Task};
