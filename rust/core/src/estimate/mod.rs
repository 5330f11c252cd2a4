//! Estimators, written once against the traits that models implement.

mod newton;
mod objective;
mod quadratic;

pub use newton::{Minimum, Settings, minimize};
pub use objective::{Curvature, Objective};
