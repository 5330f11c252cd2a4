//! Uncertainty of estimates, written once for every model.

pub mod bootstrap;
mod design;
mod identification;
mod information;
pub mod scaling;
mod scores;
pub mod vuong;

pub use design::Design;
pub use identification::{Sight, Variance};
pub use information::Tangent;
pub use scores::{Scores, cross_product, influence_values};
