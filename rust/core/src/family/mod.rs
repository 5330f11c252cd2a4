//! Distributions of the observed variables, given the latent ones, each in a file of its own.
//!
//! A distribution's [`response::Law`] serves regression, mixed models, mixtures of regressions and the
//! general latent variable model. Its [`Family`] or [`Logit`], if it has one, is a fused kernel under one
//! link. The items of latent class and Markov models need that.

mod beta;
mod binomial;
mod density;
mod gamma;
mod gaussian;
mod lognormal;
mod negative_binomial;
mod nominal;
mod numeric;
mod ordinal;
mod patterns;
mod poisson;
pub mod response;
mod table;
mod terms;
mod tilted;

pub use binomial::Binomial;
pub use density::{Density, Sums};
pub use gaussian::Gaussian;
pub use negative_binomial::NegativeBinomial;
pub use nominal::Nominal;
pub use numeric::Numeric;
pub use ordinal::Ordinal;
pub use patterns::{MISSING, Packed, Patterns};
pub use poisson::Poisson;
pub use table::{Answers, Table};
pub use terms::{Family, Outcome, Terms};
pub use tilted::{Logit, Tilted};
