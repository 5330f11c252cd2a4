//! The compiled form of every class model, and the one place that tells them apart.

use serde::Deserialize;

use super::erased::{AnyModel, Erased};
use super::grouped::PerGroup;
use super::regression::{Integrated, NormalEffects, Regression};
use super::{Data, Model, Variance};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::estimate::multistart::Starts;
use crate::numeric::Matrix;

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
    Chain(Box<super::chain::Chain>),
    Categorical(super::latent_class::LatentClass),
    Indicators(super::indicators::Indicators),
    Profiles(super::profiles::Profiles),
    Structural(super::structural::Structural),
    Generalized(Box<super::structural::Generalized>),
    Regression(Regression),
    NormalEffects(NormalEffects),
    Integrated(Integrated),
}

/// A computation that is written once for all class models.
pub trait Job {
    type Output;

    fn run<M: Model>(self, spec: &Spec, model: &M) -> Self::Output;
}

impl Kind {
    /// Units × random effects, in a class with the coordinates `own`: their means, and their variances.
    pub fn effects(&self, data: Data, own: &[f64], control: &Control) -> Result<(Matrix, Matrix)> {
        match self {
            Kind::NormalEffects(model) => Ok(model.effects(data, own)),
            Kind::Integrated(model) => model.effects(data, own),
            Kind::Generalized(model) => model.effects(data, own, control),
            _ => Err(Error::Model("this model has no random effects.".into())),
        }
    }

    #[inline(never)]
    fn model(&self) -> &dyn AnyModel {
        match self {
            Kind::Chain(model) => &**model,
            Kind::Categorical(model) => model,
            Kind::Indicators(model) => model,
            Kind::Profiles(model) => model,
            Kind::Structural(model) => model,
            Kind::Generalized(model) => &**model,
            Kind::Regression(model) => model,
            Kind::NormalEffects(model) => model,
            Kind::Integrated(model) => model,
        }
    }
}

impl Spec {
    pub fn run<J: Job>(&self, job: J) -> J::Output {
        let model = Erased(self.model.model());
        if self.per_group { job.run(self, &PerGroup(&model)) } else { job.run(self, &model) }
    }
}
