//! Estimators, written once against the traits that models implement.

mod em;
pub mod multistart;
mod newton;
mod objective;
mod quadratic;
pub mod quasi_newton;

pub use em::{EmStep, Run};
pub use newton::{Minimum, Settings, minimize};
pub use objective::{Curvature, Objective};
