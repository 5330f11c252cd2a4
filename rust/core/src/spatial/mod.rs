//! Models of areas on a map, and of points. None has independent units.
//!
//! A map is a sparse matrix `W`, scaled so that its largest eigenvalue is 1. Its tables are `pairs` (row
//! and column, sorted), `weights`, and `roots`: an `r` for which `rᵢWᵢⱼ/rⱼ` is symmetric, or zeros if
//! there is none. Every model on a map is built on `A = I − ρW`.

mod counts;
mod determinant;
mod factor;
mod gaussian;
mod map;
mod points;
mod stretched;
#[cfg(test)]
mod tests;
mod weights;

use rand::RngExt;
use serde::Deserialize;
use serde_json::Value;

use crate::control::Control;
use crate::error::{Error, Result};
use crate::family::response::Response;
use crate::likelihood::{Answer, Arrays, Likelihood, Model};
use crate::numeric::Matrix;
use crate::numeric::random::Stream;
use counts::Counts;
use factor::{Index, Ranking};
use gaussian::{Autoregression, Structure};
use map::Map;
use points::{Kernel, Points};
use stretched::OnMap;
use weights::Weights;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Spatial {
    pub form: Form,
    /// `A` is regular for `lower < ρ < 1`.
    pub lower: f64,
    /// The position of `ρ` among the parameters.
    pub place: usize,
    /// What the scaling of the data adds to the log-likelihood.
    pub constant: f64,
    /// The first start, unless the model finds its own.
    pub start: Vec<f64>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// A map alone, which answers questions but has no likelihood.
    #[default]
    Bare,
    /// Each of `slopes` gets impacts. It has a weight for each parameter, and then a shift.
    Gaussian {
        structure: Structure,
        slopes: Vec<Vec<f64>>,
    },
    Counts(Response),
    Factor {
        marker: bool,
    },
    Points {
        kernel: Kernel,
        nugget: bool,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Question {
    /// Bounds on the eigenvalues of `W`. `standardized` says that they are within ±1 and reach 1.
    Spectrum {
        standardized: bool,
    },
    /// `A⁻¹` times the table `sides`.
    Solve,
    /// The table `noise`, given the covariance `A⁻¹`, or the correlations of the points.
    Color,
    /// The mean and variance of the latent value of each area, or of each point in the table `targets`.
    Latent,
    /// One joint draw of the index given the data, from the table `noise`.
    Draw,
    Ranks(Ranking),
}

impl Spatial {
    /// Start 0 is the given one; later ones move all but the `fixed` first parameters.
    fn scattered(&self, fixed: usize, index: usize, stream: &mut Stream) -> Vec<f64> {
        let mut start = self.start.clone();
        if index > 0 {
            start[fixed..].iter_mut().for_each(|value| *value += stream.random_range(-0.5..0.5));
            start[self.place] = stream.random_range(-0.5..0.99);
        }
        start
    }
}

fn column(values: Vec<f64>) -> Matrix {
    Matrix::from_vec(values.len(), 1, values)
}

fn table(data: &Arrays, name: &str) -> Result<Matrix> {
    let columns = data.floats(name)?;
    Ok(Matrix::from_vec(columns.rows(), columns.cols(), columns.as_slice().to_vec()))
}

impl Model for Spatial {
    fn bind<'a>(&'a self, data: &Arrays<'a>, _: Option<&'a [f64]>) -> Result<Box<dyn Likelihood + 'a>> {
        let inner: Box<dyn stretched::Areal + 'a> = match &self.form {
            Form::Bare => return Err(Error::Model("a map alone has no likelihood.".into())),
            &Form::Points { kernel, nugget } => {
                return Ok(Box::new(Points::new(self, kernel, nugget, data)?));
            }
            Form::Gaussian { structure, slopes } => {
                Box::new(Autoregression::new(self, *structure, slopes, data)?)
            }
            Form::Counts(response) => Box::new(Counts::new(self, *response, data)?),
            &Form::Factor { marker } => Box::new(Index::new(self, marker, data)?),
        };
        Ok(Box::new(OnMap { model: self, inner }))
    }

    fn answer(&self, question: Value, data: &Arrays, params: &[f64], control: &Control) -> Result<Answer> {
        let noise = || data.floats("noise").map(|noise| noise.col(0));
        let values = match (serde_json::from_value(question)?, &self.form) {
            (Question::Spectrum { standardized }, _) => {
                column(Weights::new(data)?.spectrum(standardized, control)?.to_vec())
            }
            (Question::Color, &Form::Points { kernel, nugget }) => {
                column(Points::new(self, kernel, nugget, data)?.colored(params, noise()?)?)
            }
            (Question::Latent, &Form::Points { kernel, nugget }) => {
                return Points::new(self, kernel, nugget, data)?.krige(
                    params,
                    &table(data, "targets")?,
                    control,
                );
            }
            (Question::Solve, _) => Map::new(self, data)?.solve(params[self.place], table(data, "sides")?)?,
            (Question::Color, _) => {
                column(Map::new(self, data)?.factor(params[self.place], &[])?.colored(noise()?))
            }
            (Question::Latent, Form::Counts(response)) => {
                return Counts::new(self, *response, data)?.effects(params);
            }
            (Question::Latent, &Form::Factor { marker }) => {
                return Index::new(self, marker, data)?.scores(params);
            }
            (Question::Draw, &Form::Factor { marker }) => {
                column(Index::new(self, marker, data)?.draw(params, noise()?)?)
            }
            (Question::Ranks(ranking), &Form::Factor { marker }) => {
                Index::new(self, marker, data)?.ranks(&table(data, "scenarios")?, &ranking, control)?
            }
            _ => return Err(Error::Model("this spatial model has no latent values.".into())),
        };
        Ok(Answer::from([("values", values)]))
    }
}
