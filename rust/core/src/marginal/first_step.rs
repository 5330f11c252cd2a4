//! Any fitted class model, as the methods that build on a fit see it.

use std::ops::Range;

use super::chain::Wave;
use super::driver::Resample;
use super::{Chart, Component, Data, Job, Kind, Mixture, Model, Point, Spec, Units};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::inference::vuong::Maximum;
use crate::inference::{Design, Scores};
use crate::numeric::Matrix;
use crate::stepwise::{self, Analysis, FirstStep};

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
        let wave = wave(&self.spec, data);
        let task = &|whole: &dyn FirstStep| match &wave {
            Some(wave) => task(&wave.first_step(whole, &self.params)),
            None => task(whole),
        };
        self.spec.run(Lend { data, design, params: &self.params, control, task })
    }
}

/// In a chain, the classes are the states at one wave.
fn wave<'a>(spec: &'a Spec, data: Data<'a>) -> Option<Wave<'a>> {
    if let Kind::Chain(chain) = &spec.model { Wave::of(chain, data) } else { None }
}

/// One column per bootstrap draw of all steps: see [`stepwise::refit`].
pub struct ResampleSteps<'a> {
    pub first: Resample<'a>,
    pub analyses: &'a [Analysis<'a>],
    /// The length of a column.
    pub width: usize,
}

impl Job for ResampleSteps<'_> {
    type Output = Result<Matrix>;

    fn run<M: Model>(self, spec: &Spec, model: &M) -> Self::Output {
        let Self { first, analyses, width } = self;
        let units = Units::new(model, spec.n_classes, first.data, &first.design);
        let (mixture, n_params, control) = (units.mixture(), first.params.len(), first.control);
        let wave = wave(spec, first.data);
        first.each(spec, model, width, &|weights, refit| {
            let params = &refit[..n_params];
            // A unit that was not drawn can be impossible in every class.
            let drawn = |all: Matrix| {
                Matrix::from_fn(
                    all.rows(),
                    all.cols(),
                    |i, k| if weights[i] > 0.0 { all[(i, k)] } else { 0.0 },
                )
            };
            let (posterior, densities) = match &wave {
                Some(wave) => (wave.posterior(params)?, wave.log_densities(params)?),
                None => (mixture.posterior(params)?, mixture.class_log_densities(params)?),
            };
            stepwise::refit(drawn(posterior), drawn(densities), weights, analyses, control)
        })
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
        let sizes = match data.groups {
            Some(_) => mixture.membership.group_sizes(mixture.split(params).0, mixture.weights).0,
            None => mixture.class_sizes(params),
        };
        task(&AtMaximum {
            point: Point::new(&mixture, &chart, params)?,
            inverse: inverse.select(&free, &free),
            sizes,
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
    /// Of each class, group after group.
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
        let (membership, n_classes) = (&self.mixture.membership, self.mixture.n_classes());
        let n_logits = self.sizes.len() / n_classes * (n_classes - 1);
        assert_eq!(membership.n_params(), n_logits, "a first step has no covariates");
        let only = Matrix::from_fn(units.len(), n_classes, |_, other| f64::from(other == class));
        let mut logits = Matrix::zeros(units.len(), n_logits);
        for (i, unit) in units.clone().enumerate().filter(|_| with_prior) {
            let group = membership.groups.map_or(0, |groups| groups.of_unit[unit] as usize);
            for (other, param) in (1..).zip(membership.of_group(group)) {
                logits[(i, param)] = f64::from(class == other) - self.sizes[group * n_classes + other];
            }
        }
        let within = self.mixture.component.scores(self.mixture.split(self.params).1, units, &only);
        self.chart.reduce_columns(&logits, &within)
    }
}
