//! The linear predictors: each argument of the density is a design matrix times a run of parameters.

use std::ops::Range;

use faer::MatRef;

use super::{Power, Regression};
use crate::error::Result;
use crate::family::response::{Distribution, Link, Zeros};
use crate::likelihood::Arrays;
use crate::numeric::{Columns, Matrix, add_scaled, dot, simd};

static ONES: [f64; super::CHUNK] = [1.0; super::CHUNK];

pub struct Argument<'a> {
    /// None for a single parameter, such as a threshold.
    design: Option<Columns<'a>>,
    pub offset: Option<&'a [f64]>,
    pub params: Range<usize>,
}

impl Argument<'_> {
    /// For at most a chunk of rows.
    #[inline(always)]
    pub fn column(&self, j: usize, rows: &Range<usize>) -> &[f64] {
        self.design.map_or_else(|| &ONES[..rows.len()], |design| &design.col(j)[rows.clone()])
    }

    pub fn view(&self, rows: &Range<usize>) -> MatRef<'_, f64> {
        match self.design {
            Some(design) => MatRef::from_column_major_slice(design.as_slice(), design.rows(), design.cols())
                .subrows(rows.start, rows.len()),
            None => MatRef::from_column_major_slice(&ONES[..rows.len()], rows.len(), 1),
        }
    }

    /// The design with each row times its factor.
    pub fn scaled(&self, rows: &Range<usize>, factors: &[f64]) -> Matrix {
        let mut values = Vec::with_capacity(rows.len() * self.params.len());
        for j in 0..self.params.len() {
            values.extend(self.column(j, rows).iter().zip(factors).map(|(value, factor)| value * factor));
        }
        Matrix::from_vec(rows.len(), self.params.len(), values)
    }
}

pub struct Arguments<'a> {
    pub model: &'a Regression,
    pub list: Vec<Argument<'a>>,
    pub n_rows: usize,
    pub trials: Option<&'a [f64]>,
    /// Positions in `list`.
    pub dispersion: Option<usize>,
    pub zero: Option<usize>,
}

pub fn optional<'a>(data: &Arrays<'a>, name: &str) -> Option<&'a [f64]> {
    data.floats.get(name).map(|column| column.as_slice())
}

impl<'a> Arguments<'a> {
    pub fn new(model: &'a Regression, data: &Arrays<'a>) -> Result<Self> {
        let (family, n_rows) = (model.response.family, data.floats("mean")?.rows());
        let mut list: Vec<Argument> = Vec::new();
        let mut add = |name: Option<&str>| -> Result<usize> {
            let design = name.map(|name| data.floats(name)).transpose()?;
            let offsets = name.and_then(|name| data.floats(&format!("{name}_offset")).ok());
            let offset = offsets.map(|offsets| offsets.col(list.len() % offsets.cols()));
            let first = list.last().map_or(0, |last| last.params.end);
            list.push(Argument { design, offset, params: first..first + design.map_or(1, |x| x.cols()) });
            Ok(list.len() - 1)
        };
        add(Some("mean"))?;
        for level in 1..model.n_levels {
            match family {
                Distribution::Ordinal => add(None)?,
                _ if level > 1 => add(Some("mean"))?,
                _ => 0,
            };
        }
        let dispersion = family.has_dispersion().then(|| add(Some("dispersion"))).transpose()?;
        model.power.map(|_| add(None)).transpose()?;
        let zero = (model.response.zeros != Zeros::Plain).then(|| add(Some("zero"))).transpose()?;
        Ok(Self { model, list, n_rows, trials: optional(data, "trials"), dispersion, zero })
    }

    pub fn n_params(&self) -> usize {
        self.list.last().map_or(0, |last| last.params.end)
    }

    /// Rows × arguments.
    pub fn predictors(&self, params: &[f64], rows: &Range<usize>) -> Matrix {
        let mut predictors = Matrix::zeros(rows.len(), self.list.len());
        simd::dispatch(
            #[inline(always)]
            || {
                for (a, argument) in self.list.iter().enumerate() {
                    let target = predictors.col_mut(a);
                    if let Some(offset) = argument.offset {
                        target.copy_from_slice(&offset[rows.clone()]);
                    }
                    for (j, &param) in params[argument.params.clone()].iter().enumerate() {
                        add_scaled(target, param, argument.column(j, rows));
                    }
                }
            },
        );
        predictors
    }

    /// The chain rule, summed over the rows: from rows × arguments to parameters.
    pub fn gathered(&self, slopes: &Matrix, rows: &Range<usize>) -> Vec<f64> {
        let mut gradient = vec![0.0; self.n_params()];
        simd::dispatch(
            #[inline(always)]
            || {
                for (a, argument) in self.list.iter().enumerate() {
                    for (j, slope) in gradient[argument.params.clone()].iter_mut().enumerate() {
                        *slope = dot(argument.column(j, rows), slopes.col(a));
                    }
                }
            },
        );
        gradient
    }

    /// The chain rule for each row: rows × parameters.
    pub fn spread(&self, slopes: &Matrix, rows: &Range<usize>) -> Matrix {
        let parts = self.list.iter().enumerate().map(|(a, argument)| argument.scaled(rows, slopes.col(a)));
        Matrix::from_vec(rows.len(), self.n_params(), parts.flat_map(Matrix::into_vec).collect())
    }
}

impl Power {
    /// The factor of `δ`, with its two derivatives in the predictor. Only an identity link has an origin.
    pub fn term(&self, link: Link, predictor: f64) -> [f64; 3] {
        let [log, first, second, _] = link.log_mean(self.origin + predictor);
        [log - self.reference, first, second]
    }
}
