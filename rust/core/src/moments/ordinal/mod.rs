//! Models for ordinal and mixed variables, by Muthén's (1984) three stages: each variable alone,
//! then each pair, then weighted least squares on the results.

mod baseline;
mod fit;
mod layout;
mod margin;
mod nesting;
mod pair;
mod polychoric;
mod probit;
mod response;
mod robust;
mod sample;
mod scores;
mod weighted;

pub use fit::{Fit, Job, Options, Summary};
pub use nesting::reproduces;
pub use polychoric::{Polychoric, polychoric};
pub use response::{Parameterization, complete, table};
pub use robust::Robust;
pub(crate) use sample::Sample;
pub use scores::modal_scores;

#[cfg(test)]
mod tests;
