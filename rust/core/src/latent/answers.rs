//! What a fitted model says of any rows: posterior moments and new outcomes. Also its rotation.

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::Deserialize;
use serde_json::Value;

use super::item::{Curve, Kind, Scratch, Strip, Terms};
use super::{Engine, Latent, Rows, Values, Variable, adaptive, scoring};
use crate::control::Control;
use crate::error::{Feasible, Infeasible, Result};
use crate::family::response::Point;
use crate::likelihood::{Answer, Arrays, Likelihood, Model};
use crate::numeric::Matrix;
use crate::numeric::random::{self, Stream};
use crate::numeric::simd::Lane;
use crate::parallel;
use crate::rotation::Rotation;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Question {
    /// `moments`: for each row, the posterior means of the latent variables, then their variances.
    Moments,
    /// From this seed, `draws`: for each row, its group's variables and then its items.
    Simulate(u64),
    /// For loadings of uncorrelated factors, given by columns: the `turn` that rotates them, and a
    /// column of `conditions` for each that then holds, with its slopes in the loadings and correlations.
    /// The criterion sees the `weighted` ones, and the `standardized` ones set the order and signs.
    Rotate {
        rotation: Rotation,
        weighted: Vec<Vec<f64>>,
        standardized: Vec<Vec<f64>>,
    },
    /// So many from this seed, `draws`: for each row, its latent variables under their posterior.
    Draws(usize, u64),
    Scoring(scoring::Question),
}

impl Model for Latent {
    fn bind<'a>(&'a self, data: &Arrays<'a>, weights: Option<&'a [f64]>) -> Result<Box<dyn Likelihood + 'a>> {
        Ok(Box::new(Engine::new(self, data, weights)?))
    }

    fn answer(&self, question: Value, data: &Arrays, params: &[f64], control: &Control) -> Result<Answer> {
        Ok(Answer::from([match serde_json::from_value(question)? {
            Question::Moments => ("moments", Engine::new(self, data, None)?.moments(params, control)?),
            Question::Rotate { rotation, weighted, standardized } => {
                let [weighted, standardized] = [weighted, standardized]
                    .map(|columns| Matrix::from_columns(columns.first().map_or(0, Vec::len), &columns));
                return rotate(&rotation, &weighted, &standardized, control);
            }
            Question::Simulate(seed) => ("draws", self.simulate(&Rows::new(self, data)?, params, seed)?),
            Question::Draws(count, seed) => {
                ("draws", adaptive::draws(self, &Rows::new(self, data)?, params, (count, seed), control)?)
            }
            Question::Scoring(question) => return scoring::answer(self, question, data, params, control),
        }]))
    }
}

impl Latent {
    fn simulate(&self, data: &Rows, params: &[f64], seed: u64) -> Feasible<Matrix> {
        let prepared = |group| {
            let values = Values::new(group, params)?;
            let root = values.system.residual.root()?;
            Ok((values, root))
        };
        let groups = self.groups.iter().map(prepared).collect::<Feasible<Vec<_>>>()?;
        let width =
            self.groups.iter().map(|group| group.variables.len() + group.items.len()).max().unwrap_or(0);
        let pieces = Vec::from_iter(parallel::blocks(0..data.len(), 256));
        let drawn = parallel::map(pieces.len(), |piece| {
            let (mut stream, mut buffers) = (random::stream(seed, piece), Default::default());
            let mut block = Matrix::zeros(pieces[piece].len(), width);
            for (position, row) in pieces[piece].clone().enumerate() {
                let (values, root) = &groups[data.group(row)];
                let drawn = draw_row(values, root, data, row, &mut stream, &mut buffers);
                drawn.into_iter().enumerate().for_each(|(j, value)| block[(position, j)] = value);
            }
            block
        });
        Ok(if drawn.is_empty() { Matrix::zeros(0, width) } else { Matrix::stack_rows(&drawn) })
    }
}

/// `root` times its transpose is `Ψ`.
fn draw_row(
    values: &Values,
    root: &Matrix,
    data: &Rows,
    row: usize,
    stream: &mut Stream,
    buffers: &mut (Scratch, Terms),
) -> Vec<f64> {
    let variables = &values.group.variables;
    let mut sources = root.apply(&Vec::from_iter(variables.iter().map(|_| stream.sample(StandardNormal))));
    for (source, variable) in sources.iter_mut().zip(variables) {
        match *variable {
            Variable::One => *source = 1.0,
            Variable::Given(column) => *source = data.values.col(column)[row],
            _ => {}
        }
    }
    // Each product may depend on variables that depend on another.
    let solve = |sources: &mut [f64]| {
        let products = variables.iter().enumerate().filter_map(|(j, variable)| match *variable {
            Variable::Product(a, b) => Some((j, a, b)),
            _ => None,
        });
        let mut point = values.system.effects.apply(sources);
        for _ in products.clone() {
            products.clone().for_each(|(j, a, b)| sources[j] = point[a] * point[b]);
            point = values.system.effects.apply(sources);
        }
        point
    };
    let (mut point, mut outcomes) = (solve(&mut sources), Vec::new());
    for curve in &values.curves {
        outcomes.push(draw_outcome(curve, &point, stream, buffers));
        if let Some(variable) = curve.item.feeds {
            sources[variable] = outcomes[outcomes.len() - 1];
            point = solve(&mut sources);
        }
    }
    [point, outcomes].concat()
}

fn draw_outcome(
    curve: &Curve,
    point: &[f64],
    stream: &mut Stream,
    (scratch, terms): &mut (Scratch, Terms),
) -> f64 {
    if let (Kind::Family(response), 0) = (curve.item.kind, curve.item.levels) {
        let dispersion = curve.own().first().copied().unwrap_or(0.0);
        return response
            .draw(&Point { predictor: curve.predictor(0, point), dispersion, ..Point::default() }, stream);
    }
    let lanes = Vec::from_iter(point.iter().map(|&value| Lane::from_fn(|_| value)));
    let chances = curve.probabilities(Strip { lanes: &lanes, count: 1 }, scratch, terms);
    random::pick(chances.iter().map(|lane| lane[0]), stream) as f64
}

fn rotate(
    rotation: &Rotation,
    weighted: &Matrix,
    standardized: &Matrix,
    control: &Control,
) -> Result<Answer> {
    let axes = rotation.axes(weighted, &Matrix::identity(weighted.cols()), control)?;
    let turn = axes.inverse().ok_or(Infeasible::NotFinite)?.transpose();
    let turn = turn.dot(&rotation.arrangement(&standardized.dot(&turn)));
    let correlations = turn.gram().inverse().ok_or(Infeasible::NotFinite)?;
    let conditions = rotation.conditions(&weighted.dot(&turn), &correlations)?.unwrap_or_default();
    let slopes = Vec::from_iter(
        conditions.iter().map(|each| [each.loadings.as_slice(), each.correlations.as_slice()].concat()),
    );
    let conditions = Matrix::from_columns((weighted.rows() + turn.rows()) * turn.rows(), &slopes);
    Ok(Answer::from([("turn", turn), ("conditions", conditions)]))
}
