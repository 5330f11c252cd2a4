//! Growth mixtures on long data: each subject has random effects within its class.

use serde::Deserialize;

use super::normal::Subjects;
use super::{OFFSET, OUTCOME, Regression, TRIALS};
use crate::error::Result;
use crate::likelihood::{Arrays, Likelihood, Model as _};
use crate::marginal::composed::Composed;
use crate::marginal::placed::{Outline, Placed};
use crate::marginal::{Data, Model, Outcomes, Simulate};
use crate::mixed::Mixed;
use crate::numeric::random::Stream;
use crate::numeric::{Columns, Matrix};
use crate::params::Constraints;
use crate::params::transform::triangle;

/// A normal outcome, whose effects integrate out exactly.
#[derive(Debug, Clone, Deserialize)]
pub struct NormalEffects(pub(super) Regression);

/// Any other outcome, by adaptive quadrature.
#[derive(Debug, Clone, Deserialize)]
pub struct Integrated {
    pub(super) regression: Regression,
    /// The model of one class.
    pub(super) within: Mixed,
    /// The coordinates at which each class's rule is settled; empty for the search.
    pub(super) settled: Vec<Vec<f64>>,
}

impl Regression {
    fn spreads(&self) -> Vec<Vec<usize>> {
        let column = |col| self.runs().root.zip(triangle(self.n_random)).filter(move |(_, at)| at.1 == col);
        (0..self.n_random).map(|col| column(col).map(|(j, _)| j).collect()).collect()
    }

    fn outline(&self, data: Data) -> Outline<'_> {
        let (dispersions, rows_each) =
            (self.runs().dispersion, data.values.rows() as f64 / data.n_units() as f64);
        let lower = dispersions.clone().filter_map(|j| Some((j, self.least_log_dispersion?)));
        Outline {
            places: self.places.clone(),
            guess: self.guess(data.values),
            spreads: self.spreads(),
            bounds: Constraints { lower: lower.collect(), ..Constraints::default() },
            dispersions: dispersions.collect(),
            is_streamed: true,
            is_rough: false,
            is_degenerate: Box::new(move |params, totals| self.is_spurious(params, totals, rows_each)),
            reordered: Some(Box::new(|params, order| self.places.reordered(params, order))),
        }
    }
}

impl NormalEffects {
    /// Subjects × effects, in one class: their posterior means, and their variances.
    pub fn effects(&self, data: Data, own: &[f64]) -> (Matrix, Matrix) {
        Subjects::new(&self.0, data).effects(own)
    }
}

impl Model for NormalEffects {
    type Component<'a> = Placed<'a, Subjects>;

    fn component<'a>(
        &'a self,
        data: Data<'a>,
        _: usize,
        _: Option<&[usize]>,
        weights: Option<&[f64]>,
    ) -> Self::Component<'a> {
        Placed::new(Subjects::new(&self.0, data), self.0.outline(data), weights)
    }
}

impl Integrated {
    fn bind<'a>(&'a self, data: Data<'a>) -> Result<Box<dyn Likelihood + 'a>> {
        let ([mean, zero, random], column) =
            (self.regression.designs(data.values), |j| data.values.run(j..j + 1));
        // A family with a dispersion has single trials.
        let floats =
            [("outcome", OUTCOME), ("trials", TRIALS), ("dispersion", TRIALS), ("mean_offset", OFFSET)];
        let designs = [("mean", mean), ("zero", zero), ("random", random), ("between", data.values.first(0))];
        let bounds = data.bounds.map(|bounds| ("bounds", Columns::new(bounds, bounds.len(), 1)));
        let arrays = Arrays {
            floats: floats.into_iter().map(|(name, j)| (name, column(j))).chain(designs).collect(),
            labels: bounds.into_iter().chain([("levels", Columns::new(&[], mean.rows(), 0))]).collect(),
            ..Arrays::default()
        };
        self.within.bind(&arrays, None)
    }

    /// Subjects × effects, in one class: their posterior modes, and the variances at those.
    pub fn effects(&self, data: Data, own: &[f64]) -> Result<(Matrix, Matrix)> {
        let (table, size) =
            (self.bind(data)?.facts(own)?.remove("effects").unwrap_or_default(), self.regression.n_random);
        let half = |first: usize| Matrix::from_fn(table.rows(), size, |i, j| table[(i, first + j)]);
        Ok((half(0), half(size)))
    }
}

impl Model for Integrated {
    type Component<'a> = Placed<'a, Composed<'a>>;

    fn component<'a>(
        &'a self,
        data: Data<'a>,
        n_classes: usize,
        _: Option<&[usize]>,
        weights: Option<&[f64]>,
    ) -> Self::Component<'a> {
        let outline = Outline {
            is_streamed: false,
            is_rough: self.settled.is_empty(),
            ..self.regression.outline(data)
        };
        let shape = (n_classes, outline.guess.len());
        Placed::new(
            Composed::new(&|| self.bind(data), &self.settled, shape, outline.spreads.clone()),
            outline,
            weights,
        )
    }
}

macro_rules! simulate_as {
    ($type:ty, $field:tt) => {
        impl Simulate for $type {
            fn simulate(
                &self,
                data: Data<'_>,
                n_classes: usize,
                params: &[f64],
                classes: &[usize],
                stream: &mut Stream,
                outcomes: &mut Outcomes,
            ) {
                self.$field.simulate(data, n_classes, params, classes, stream, outcomes);
            }
        }
    };
}
simulate_as!(NormalEffects, 0);
simulate_as!(Integrated, regression);
