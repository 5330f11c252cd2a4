//! The numerics of latentia. `docs/architecture.md` is the guide.

pub mod bayes;
pub mod compiled;
pub mod control;
pub mod error;
pub mod estimate;
pub mod family;
pub mod inference;
pub mod joint;
pub mod latent;
pub mod likelihood;
pub mod marginal;
pub mod mixed;
pub mod moments;
pub mod numeric;
pub mod parallel;
pub mod params;
pub mod rasch;
pub mod regression;
pub mod rotation;
pub mod selection;
pub mod sharing;
pub mod spatial;
pub mod state_space;
pub mod stepwise;

#[cfg(test)]
mod testing;
