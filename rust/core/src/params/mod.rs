//! From the vector of free parameters to a model's values.

mod constraints;
pub mod expression;

pub use constraints::Constraints;
pub use expression::Expression;
