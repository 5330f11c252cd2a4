//! Likelihoods that sum over a finite support. A mixture is a membership model times a component.

mod chart;
mod component;
mod derivatives;
mod finish;
pub mod latent_class;
mod membership;
mod mixture;
mod resample;
#[cfg(test)]
mod tests;
mod uncertainty;

pub use component::Component;
pub use finish::{MOST_FOR_NEWTON, Solution};
pub use membership::Membership;
pub use mixture::Mixture;
pub use uncertainty::{Uncertainty, Variance};
