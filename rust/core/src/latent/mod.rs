//! Continuous latent variables behind outcomes of any type, by marginal maximum likelihood.
//!
//! A [`Group`] is a linear system of normal variables, latent or observed, and [`Item`]s whose
//! predictors are linear in them:
//!
//! ```text
//! f(y, v | x) = ∫ Πⱼ fⱼ(yⱼ | u, v, x) · N(u, v | x) du
//! ```
//!
//! `v` has the observed normal variables, and `u` only the unobserved ones that an item or a product
//! needs; `normal` integrates the rest exactly. Nodes lie in the space of `u` itself, so items and the
//! normal system have separate derivatives. The gradient is the posterior mean of the complete-data
//! score, and the information is the complete-data one less that score's variance (Louis, 1982).
//!
//! | Kernel | Nodes | For |
//! |---|---|---|
//! | `grid` | Even, shared by all rows | Categorical items without covariates, in few or separable dimensions; counts in one |
//! | `adaptive` | Around each row's mode: Gauss–Hermite, or a shifted lattice | Everything else |

mod adaptive;
mod answers;
mod cells;
mod climb;
mod engine;
mod grid;
pub mod item;
mod normal;
mod ridges;
mod rows;
mod rule;
mod scoring;
mod signs;
mod spec;
mod sums;
#[cfg(test)]
mod tests;

pub use cells::Values;
pub use engine::Engine;
pub use rows::Rows;
pub use spec::{Cell, Group, Latent, Variable};
