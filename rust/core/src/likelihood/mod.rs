//! Maximum likelihood for any model that gives its log-likelihood and gradient.
//!
//! A model implements [`Likelihood`] and [`Model`]; `docs/architecture.md` has the steps. [`driver`] then
//! gives it starts, standard errors of every kind and the bootstrap. It needs no bindings of its own.

mod arrays;
#[cfg(test)]
pub mod checks;
mod climb;
pub mod driver;
pub mod indices;
mod model;
#[cfg(test)]
mod tests;
mod uncertainty;

pub use arrays::{Answer, Arrays};
pub use climb::{Search, climb, from_starts, observed_information, positive};
pub use model::{Likelihood, Model, UnitScores};
pub use uncertainty::Uncertainty;
