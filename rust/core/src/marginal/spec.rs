//! The compiled form of every class model, and the one place that tells them apart.

use serde::Deserialize;

use super::regression::Regression;
use super::{Model, Variance};
use crate::estimate::multistart::Starts;
use crate::family;

#[derive(Debug, Clone, Deserialize)]
pub struct Spec {
    pub n_classes: usize,
    pub model: Kind,
    pub starts: Starts,
    pub variance: Variance,
}

/// In JSON, `{"categorical": {...}}`.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Categorical(super::latent_class::LatentClass),
    Profiles(super::profiles::Profiles),
    GaussianRegression(Regression<family::Gaussian>),
    BinomialRegression(Regression<family::Binomial>),
    PoissonRegression(Regression<family::Poisson>),
    NegativeBinomialRegression(Regression<family::NegativeBinomial>),
}

/// A computation that is written once for all class models.
pub trait Job {
    type Output;

    fn run<M: Model>(self, spec: &Spec, model: &M) -> Self::Output;
}

impl Spec {
    pub fn run<J: Job>(&self, job: J) -> J::Output {
        match &self.model {
            Kind::Categorical(model) => job.run(self, model),
            Kind::Profiles(model) => job.run(self, model),
            Kind::GaussianRegression(model) => job.run(self, model),
            Kind::BinomialRegression(model) => job.run(self, model),
            Kind::PoissonRegression(model) => job.run(self, model),
            Kind::NegativeBinomialRegression(model) => job.run(self, model),
        }
    }
}
