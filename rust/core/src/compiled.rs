//! The compiled form of every [`Model`] with a likelihood, and the one place that tells them apart.

use serde::Deserialize;

use crate::control::Control;
use crate::estimate::multistart::Starts;
use crate::inference::{Design, Variance};
use crate::likelihood::driver::Problem;
use crate::likelihood::{Arrays, Model};
use crate::params::{Constraints, Expression, Transforms};

#[derive(Debug, Deserialize)]
pub struct Spec {
    pub model: Kind,
    /// From the parameters to the first of the reported values. The derived ones come next.
    pub transforms: Transforms,
    /// The last of the values, as functions of those before them.
    pub defined: Vec<Expression>,
    /// On the parameters.
    pub constraints: Constraints,
    pub starts: Starts,
    /// None for no standard errors.
    pub variance: Option<Variance>,
}

impl Spec {
    pub fn problem<'a>(
        &'a self,
        data: &'a Arrays<'a>,
        design: Design<'a>,
        control: &'a Control,
    ) -> Problem<'a> {
        let Self { model, transforms, defined, constraints, starts, variance } = self;
        let (model, starts, variance) = (model.model(), *starts, *variance);
        Problem { model, transforms, defined, constraints, starts, variance, data, design, control }
    }
}

/// In JSON, `{"selection": {...}}`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    DynamicFactor(crate::state_space::DynamicFactor),
    Selection(crate::selection::Selection),
    Compliance(crate::selection::compliance::Compliance),
    Joint(crate::joint::Joint),
    Spatial(crate::spatial::Spatial),
    Latent(crate::latent::Latent),
    Rasch(crate::rasch::Rasch),
    Mixed(crate::mixed::Mixed),
    Regression(crate::regression::Regression),
    Instrumented(crate::regression::instruments::Instrumented),
}

impl Kind {
    pub fn model(&self) -> &dyn Model {
        match *self {
            Kind::DynamicFactor(ref model) => model,
            Kind::Selection(ref model) => model,
            Kind::Compliance(ref model) => model,
            Kind::Joint(ref model) => model,
            Kind::Spatial(ref model) => model,
            Kind::Latent(ref model) => model,
            Kind::Rasch(ref model) => model,
            Kind::Mixed(ref model) => model,
            Kind::Regression(ref model) => model,
            Kind::Instrumented(ref model) => model,
        }
    }
}
