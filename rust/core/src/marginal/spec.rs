//! The compiled form of every class model, and the one place that tells them apart.

use serde::Deserialize;

use super::erased::{AnyModel, Erased};
use super::grouped::PerGroup;
use super::regression::Regression;
use super::{Model, Variance};
use crate::estimate::multistart::Starts;
use crate::family;

#[derive(Debug, Clone, Deserialize)]
pub struct Spec {
    pub n_classes: usize,
    pub model: Kind,
    /// Whether each group has its own parameters within the classes.
    #[serde(default)]
    pub per_group: bool,
    pub starts: Starts,
    pub variance: Variance,
}

/// In JSON, `{"categorical": {...}}`.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Categorical(super::latent_class::LatentClass),
    Indicators(super::indicators::Indicators),
    Profiles(super::profiles::Profiles),
    Structural(super::structural::Structural),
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

impl Kind {
    #[inline(never)]
    fn model(&self) -> &dyn AnyModel {
        match self {
            Kind::Categorical(model) => model,
            Kind::Indicators(model) => model,
            Kind::Profiles(model) => model,
            Kind::Structural(model) => model,
            Kind::GaussianRegression(model) => model,
            Kind::BinomialRegression(model) => model,
            Kind::PoissonRegression(model) => model,
            Kind::NegativeBinomialRegression(model) => model,
        }
    }
}

impl Spec {
    pub fn run<J: Job>(&self, job: J) -> J::Output {
        let model = Erased(self.model.model());
        if self.per_group { job.run(self, &PerGroup(&model)) } else { job.run(self, &model) }
    }
}
