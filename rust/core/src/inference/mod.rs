//! Uncertainty of estimates, written once for every model.

pub mod bootstrap;
mod design;
mod information;
pub mod scaling;
mod scores;
pub mod vuong;

pub use design::Design;
pub use information::Tangent;
pub use scores::{Scores, cross_product};
