//! Any fitted class model, as the methods that build on a fit see it.

use std::ops::Range;

use super::{Chart, Component, Data, Job, Mixture, Model, Point, Spec, Units};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::inference::vuong::Maximum;
use crate::inference::{Design, Scores};
use crate::numeric::Matrix;
use crate::stepwise::FirstStep;

/// A compiled model with the parameters of its maximum.
#[derive(Debug, Clone)]
pub struct Estimated {
    pub spec: Spec,
    pub params: Vec<f64>,
}

impl Estimated {
    /// Lends the fit to `task`, with one unit for each of `data`.
    pub fn with<T>(
        &self,
        data: Data<'_>,
        design: &Design,
        control: &Control,
        task: &dyn Fn(&dyn FirstStep) -> Result<T>,
    ) -> Result<T> {
        self.spec.run(Lend { data, design, params: &self.params, control, task })
    }
}

struct Lend<'a, T> {
    data: Data<'a>,
    design: &'a Design<'a>,
    params: &'a [f64],
    control: &'a Control,
    task: &'a dyn Fn(&dyn FirstStep) -> Result<T>,
}

impl<T> Job for Lend<'_, T> {
    type Output = Result<T>;

    fn run<M: Model>(self, spec: &Spec, model: &M) -> Result<T> {
        let Self { data, design, params, control, task } = self;
        let units = Units::new(model, spec.n_classes, data, design);
        let mixture = units.mixture();
        let chart = mixture.chart(params);
        let inverse = mixture.inverse_information(params, control)?.ok_or_else(|| {
            Error::Model(
                "the information of the fit cannot be inverted, so it may not be at a maximum.".into(),
            )
        })?;
        let free: Vec<usize> = chart.axes.iter().map(|axis| axis.0).collect();
        task(&AtMaximum {
            point: Point::new(&mixture, &chart, params)?,
            inverse: inverse.select(&free, &free),
            sizes: mixture.class_sizes(params),
            mixture: &mixture,
            chart: &chart,
            params,
        })
    }
}

struct AtMaximum<'a, C: Component> {
    mixture: &'a Mixture<'a, C>,
    chart: &'a Chart,
    params: &'a [f64],
    point: Point<'a, C>,
    inverse: Matrix,
    sizes: Vec<f64>,
}

impl<C: Component> Scores for AtMaximum<'_, C> {
    fn n_units(&self) -> usize {
        self.point.n_units()
    }

    fn scores(&self, units: Range<usize>) -> Matrix {
        self.point.scores(units)
    }
}

impl<C: Component> Maximum for AtMaximum<'_, C> {
    fn inverse(&self) -> &Matrix {
        &self.inverse
    }
}

impl<C: Component> FirstStep for AtMaximum<'_, C> {
    fn posterior(&self) -> Matrix {
        self.mixture.posterior(self.params).expect("the point has been evaluated")
    }

    fn log_densities(&self) -> Matrix {
        self.mixture.class_log_densities(self.params).expect("the point has been evaluated")
    }

    fn class_scores(&self, class: usize, units: Range<usize>, with_prior: bool) -> Matrix {
        assert!(self.mixture.membership.is_constant(), "a first step has no covariates");
        let only = Matrix::from_fn(units.len(), self.sizes.len(), |_, other| f64::from(other == class));
        let logits = Matrix::from_fn(units.len(), self.sizes.len() - 1, |_, j| {
            f64::from(with_prior) * (f64::from(class == j + 1) - self.sizes[j + 1])
        });
        let within = self.mixture.component.scores(self.mixture.split(self.params).1, units, &only);
        self.chart.reduce_columns(&logits, &within)
    }
}
