//! Linear algebra, special functions and random numbers. Nothing here knows about models.

pub mod bivariate;
pub mod chisq_sum;
pub mod cholesky;
mod columns;
pub mod differences;
pub mod distributions;
mod gap;
mod jet;
mod matching;
mod matrix;
pub mod quadrature;
pub mod random;
pub mod simd;
pub mod sparse;
pub mod special;

pub use cholesky::Cholesky;
pub use columns::Columns;
pub use gap::Gap;
pub use jet::Jet;
pub use matching::matching;
pub use matrix::{Matrix, add_scaled, difference, dot, orthogonalize};
