//! Factor and growth mixtures whose indicators have families: classes over the quadrature engine.

use std::sync::Arc;

use rand::RngExt;
use serde::{Deserialize, Deserializer};
use serde_json::json;

use super::Structural;
use crate::compiled;
use crate::control::Control;
use crate::error::Result;
use crate::family::MISSING;
use crate::likelihood::Arrays;
use crate::marginal::composed::Composed;
use crate::marginal::placed::{Outline, Placed};
use crate::marginal::places::Places;
use crate::marginal::{Data, Model, Outcomes, Simulate};
use crate::numeric::Matrix;
use crate::numeric::random::Stream;
use crate::params::Constraints;

/// A normal indicator of a class with fewer members is spurious if its residual variance is on its bound.
const FEW: f64 = 10.0;

#[derive(Debug, Clone, Deserialize)]
pub struct Generalized {
    /// The same parameters as a model for the moments of the linear predictors, in which each
    /// threshold is a variable. It says how the classes change places.
    predictors: Structural,
    /// The model of one class. Its arrays are `codes` and `values`.
    #[serde(deserialize_with = "shared")]
    within: Arc<compiled::Kind>,
    /// These four are as in `Outline`.
    places: Places,
    guess: Vec<f64>,
    spreads: Vec<Vec<usize>>,
    bounds: Constraints,
    /// The coordinates that are the spread of a continuous outcome, without which it has no density.
    residuals: Vec<usize>,
    /// For each outcome: its column among the simulated values, whether it has codes, and its own column.
    drawn: Vec<(usize, bool, usize)>,
    /// The coordinates at which each class's rule is settled; empty for the search.
    settled: Vec<Vec<f64>>,
}

fn shared<'de, D: Deserializer<'de>>(source: D) -> std::result::Result<Arc<compiled::Kind>, D::Error> {
    compiled::Kind::deserialize(source).map(Arc::new)
}

fn arrays(data: Data) -> Arrays {
    Arrays {
        floats: [("values", data.values)].into(),
        codes: [("codes", data.codes)].into(),
        ..Arrays::default()
    }
}

impl Generalized {
    /// Rows × factors, in one class: their posterior means, and their variances.
    pub fn effects(&self, data: Data, own: &[f64], control: &Control) -> Result<(Matrix, Matrix)> {
        let mut answer = self.within.model().answer(json!("moments"), &arrays(data), own, control)?;
        let moments = answer.remove("moments").unwrap_or_default();
        let half = |first: usize| Matrix::from_view(moments.view().subcols(first, moments.cols() / 2));
        Ok((half(0), half(moments.cols() / 2)))
    }

    /// Whether a class of a few rows has a continuous outcome without spread.
    fn is_collapsed(&self, params: &[f64], totals: &[f64]) -> bool {
        let is_flat = |own: &Vec<f64>| {
            self.bounds.lower.iter().any(|&(j, bound)| {
                self.residuals.contains(&j) && self.places.varies(j) && own[j] < 30.0 * bound
            })
        };
        self.places.classes(params).iter().zip(totals).any(|(own, &total)| total < FEW && is_flat(own))
    }
}

impl Model for Generalized {
    type Component<'a> = Placed<'a, Composed<'a>>;

    fn component<'a>(
        &'a self,
        data: Data<'a>,
        n_classes: usize,
        _: Option<&[usize]>,
        weights: Option<&[f64]>,
    ) -> Self::Component<'a> {
        let reordered = |params: &[f64], order: &[usize]| self.predictors.reordered(params, order);
        let outline = Outline {
            places: self.places.clone(),
            guess: self.guess.clone(),
            spreads: self.spreads.clone(),
            dispersions: Vec::new(),
            bounds: self.bounds.clone(),
            is_streamed: false,
            is_rough: self.settled.is_empty(),
            is_degenerate: Box::new(|params, totals| self.is_collapsed(params, totals)),
            reordered: if self.predictors.exchangeable { Some(Box::new(reordered)) } else { None },
        };
        let (bind, shape) = (|| self.within.model().bind(&arrays(data), None), (n_classes, self.guess.len()));
        Placed::new(Composed::new(&bind, &self.settled, shape, self.spreads.clone()), outline, weights)
    }
}

impl Simulate for Generalized {
    fn simulate(
        &self,
        data: Data<'_>,
        _: usize,
        params: &[f64],
        classes: &[usize],
        stream: &mut Stream,
        outcomes: &mut Outcomes,
    ) {
        for (class, own) in self.places.classes(params).iter().enumerate() {
            let question = json!({ "simulate": stream.random::<u64>() });
            let answer = self.within.model().answer(question, &arrays(data), own, &Control::default());
            let draws = &answer.expect("the parameters are fitted")["draws"];
            for &(source, has_codes, column) in &self.drawn {
                for row in (0..classes.len()).filter(|&row| classes[row] == class) {
                    let (value, at) = (draws[(row, source)], column * classes.len() + row);
                    if has_codes && outcomes.codes[at] != MISSING {
                        outcomes.codes[at] = value as u8;
                    } else if !has_codes && !outcomes.values[at].is_nan() {
                        outcomes.values[at] = value;
                    }
                }
            }
        }
    }
}
