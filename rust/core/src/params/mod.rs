//! From the vector of free parameters to a model's values.

mod constraints;
pub mod expression;
pub mod transform;

pub use constraints::Constraints;
pub use expression::Expression;
pub use transform::{Transform, Transforms};
