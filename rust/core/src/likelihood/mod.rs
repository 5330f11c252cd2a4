//! Maximum likelihood for any model that gives its log-likelihood and gradient.
//!
//! # Adding a model
//!
//! 1. Implement [`Likelihood`]: the model with its data.
//! 2. Implement [`Model`] for its compiled form, which Python sends as JSON.
//! 3. Add a variant to [`Kind`], and its line to `Kind::model`: `Kind::Name(ref model) => model`.
//! 4. In Python, subclass `LikelihoodFit` and call `latentia.models.likelihood.fit_likelihood`.
//!
//! [`driver`] then gives it starts, standard errors of every kind and the bootstrap. It needs no
//! bindings of its own.

mod arrays;
#[cfg(test)]
pub mod checks;
mod climb;
pub mod driver;
pub mod indices;
mod model;
mod spec;
#[cfg(test)]
mod tests;
mod uncertainty;

pub use arrays::{Answer, Arrays};
pub use climb::{Search, best_of, climb, from_starts, observed_information, positive, updated};
pub use model::{Likelihood, Model, UnitScores};
pub use spec::{Kind, Spec};
pub use uncertainty::Uncertainty;
