//! Likelihoods that sum over a finite support. A mixture is a membership model times a component.
//!
//! # Adding a class model
//!
//! 1. Implement [`Component`]: the class densities of the units, with their derivatives.
//! 2. Implement [`Model`] and [`Simulate`] for its compiled form, which Python sends as JSON.
//!    `latent_class.rs` is the example.
//! 3. Add a variant to [`Kind`], and its line to `Kind::model`.
//! 4. Describe its parameters with a `Measurement` (`latentia.results.mixture.measurement`).
//!
//! A model that is already a `Likelihood` needs no `Component` of its own: put it in a
//! [`composed::Composed`], and that in a [`placed::Placed`], as `regression/effects.rs` does.
//!
//! [`driver`] then fits, predicts and resamples it.
//!
//! # Adding a method for all class models
//!
//! Implement [`Job`] and pass it to [`Spec::run`]. [`Units::mixture`] gives the [`Mixture`], with
//! `posterior`, `class_log_densities`, `classification` (each unit's log-likelihood) and
//! `inverse_information`. [`Membership::simulate`] draws new data.
//! A [`Point`] gives each unit's scores and both kinds of information.

mod categorical;
pub mod chain;
mod chart;
#[cfg(test)]
mod checks;
mod component;
pub mod composed;
mod coordinates;
pub mod dependence;
mod derivatives;
pub mod driver;
pub mod enumeration;
mod erased;
mod finish;
pub mod first_step;
mod grouped;
mod groups;
mod indicators;
mod latent_class;
mod membership;
mod mixture;
mod model;
mod normal;
pub mod placed;
pub mod places;
pub mod profiles;
pub mod regression;
mod resample;
mod spec;
pub mod structural;
pub mod target;
#[cfg(test)]
mod tests;
mod uncertainty;

pub use chart::{Chart, ZERO};
pub use component::Component;
pub use derivatives::Point;
pub use finish::{MOST_FOR_NEWTON, Solution};
pub use groups::Groups;
pub use indicators::LEAST_DISPERSION;
pub use membership::Membership;
pub use mixture::Mixture;
pub use model::{Data, Model, Outcomes, Simulate, Units};
pub use spec::{Job, Kind, Spec};
pub use uncertainty::Uncertainty;

use crate::inference::Variance;
