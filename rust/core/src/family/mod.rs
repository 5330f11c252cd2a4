//! Distributions of the observed variables, given the latent ones.

mod binomial;
mod categorical;
mod gaussian;
mod negative_binomial;
mod patterns;
mod poisson;
mod terms;

pub use binomial::Binomial;
pub use categorical::Categorical;
pub use gaussian::Gaussian;
pub use negative_binomial::NegativeBinomial;
pub use patterns::{MISSING, Patterns};
pub use poisson::Poisson;
pub use terms::{Family, Outcome, Terms};
