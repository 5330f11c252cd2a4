//! A model cut into its measurement blocks and its structural part.

use serde::Deserialize;

use crate::error::{Error, Feasible, Infeasible, Result};
use crate::moments::{Block, Cell, Kind, Model, Moments, Structure};
use crate::numeric::{Cholesky, Matrix};
use crate::params::expression::Step;
use crate::params::{Constraints, Expression};

/// Which variables go where. They are the same in every group.
#[derive(Debug, Clone, Deserialize)]
pub struct Plan {
    /// Of all variables.
    pub names: Vec<String>,
    /// The indicators and factors of each measurement block.
    pub measurement: Vec<(Vec<usize>, Vec<usize>)>,
    /// The factors, and the observed variables that are not indicators.
    pub structural: Vec<usize>,
}

/// A model of some of the variables.
pub struct Part {
    pub model: Model,
    /// The variables of the whole model that are its observed ones, then its latent ones.
    pub variables: Vec<usize>,
    /// Pairs of one of its parameters and the same one in the whole model.
    pub shared: Vec<(usize, usize)>,
}

impl Plan {
    /// The whole model as it is estimated. The indicators' intercepts put each factor's origin, so
    /// a factor whose intercept is fixed has its mean there, whatever it is regressed on.
    pub fn whole(&self, model: Model) -> Model {
        let mut model = model.with_total_means();
        for block in &mut model.blocks {
            let size = block.n_observed();
            for cell in block.cells.iter_mut().filter(|cell| cell.is_intercept()) {
                if !self.structural.contains(&cell.row) {
                    cell.kind = Kind::Intercept;
                } else if cell.row >= size && cell.free.is_none() {
                    cell.kind = Kind::Mean;
                }
            }
        }
        // Residual variances are kept from going negative, as in lavaan.
        let errors = model.cells().filter(|cell| cell.is_variance() && !self.structural.contains(&cell.row));
        model.constraints.lower.extend(errors.filter_map(|cell| Some((cell.free?, 0.0))).collect::<Vec<_>>());
        model
    }

    /// Its factors covary freely, unless the model fixes the covariance of two that have no causes.
    pub fn measurement_part(&self, whole: &Model, (indicators, factors): &(Vec<usize>, Vec<usize>)) -> Part {
        let cells = |block: &Block| {
            let own = block.cells.iter().filter(|cell| indicators.contains(&cell.row));
            let mut cells: Vec<(Cell, bool)> = own.map(|cell| (*cell, false)).collect();
            let is_caused =
                |factor: usize| block.cells.iter().any(|cell| cell.is_path() && cell.row == factor);
            for (k, &row) in factors.iter().enumerate() {
                for &col in &factors[..=k] {
                    let is_pair = |cell: &&Cell| [(row, col), (col, row)].contains(&(cell.row, cell.col));
                    let given = block.cells.iter().filter(|cell| cell.kind == Kind::Covariance).find(is_pair);
                    let value = given.and_then(Cell::fixed).filter(|_| !is_caused(row) && !is_caused(col));
                    cells.push((
                        Cell { kind: Kind::Covariance, row, col, free: None, value },
                        value.is_none(),
                    ));
                }
                let mean = block.cells.iter().find(|cell| cell.is_intercept() && cell.row == row);
                cells.extend(mean.map(|mean| {
                    (
                        Cell { kind: Kind::Intercept, free: None, value: mean.fixed(), ..*mean },
                        mean.free.is_some(),
                    )
                }));
            }
            cells
        };
        self.part(whole, [&indicators[..], factors].concat(), indicators.len(), cells)
    }

    /// The moments of covariates and the factors' means are free, so that they are fitted exactly.
    pub fn structural_part(&self, whole: &Model) -> Part {
        let cells = |block: &Block| {
            let own = block.cells.iter().filter(|cell| self.structural.contains(&cell.row));
            own.map(|cell| (*cell, cell.free.is_none() && (cell.value.is_none() || cell.kind == Kind::Mean)))
                .collect()
        };
        self.part(whole, self.structural.clone(), self.structural.len(), cells)
    }

    /// `cells` gives those of a block, each with whether it gets a parameter that `whole` lacks.
    fn part(
        &self,
        whole: &Model,
        variables: Vec<usize>,
        n_observed: usize,
        cells: impl Fn(&Block) -> Vec<(Cell, bool)>,
    ) -> Part {
        let (mut own, mut n_free) = (vec![None; whole.n_free], 0..);
        let place = |variable| {
            variables.iter().position(|&other| other == variable).expect("a cell stays in its part")
        };
        let convert = |block: &Block| {
            let cell = |(cell, extra): (Cell, bool)| {
                let free = match cell.free {
                    Some(param) => *own[param].get_or_insert_with(|| n_free.next()),
                    None => extra.then(|| n_free.next()).flatten(),
                };
                Cell {
                    row: place(cell.row),
                    col: place(cell.col),
                    free,
                    value: cell.value.filter(|_| !extra),
                    ..cell
                }
            };
            Block {
                names: variables[..n_observed].iter().map(|&variable| self.names[variable].clone()).collect(),
                n_variables: variables.len(),
                covariates: Vec::new(),
                cells: cells(block).into_iter().map(cell).collect(),
                ..block.clone()
            }
        };
        let blocks = whole.blocks.iter().map(convert).collect();
        let own: Vec<Option<usize>> = own.into_iter().map(Option::flatten).collect();
        let model = Model {
            exploratory: None,
            blocks,
            n_free: n_free.start,
            constraints: restrict(&whole.constraints, &own),
            defined: Vec::new(),
        };
        let shared = own.iter().enumerate().filter_map(|(param, own)| Some(((*own)?, param))).collect();
        Part { model, variables, shared }
    }
}

/// The bounds and equalities that use only parameters with a number in `own`, renumbered.
fn restrict(constraints: &Constraints, own: &[Option<usize>]) -> Constraints {
    let bounds = |bounds: &[(usize, f64)]| {
        bounds.iter().filter_map(|&(param, bound)| Some((own[param]?, bound))).collect()
    };
    let step =
        |step: &Step| if let Step::Param(param) = step { own[*param].map(Step::Param) } else { Some(*step) };
    let equal = constraints
        .equal
        .iter()
        .filter_map(|rule| rule.0.iter().map(step).collect::<Option<_>>().map(Expression));
    Constraints {
        lower: bounds(&constraints.lower),
        upper: bounds(&constraints.upper),
        equal: equal.collect(),
        above: Vec::new(),
    }
}

/// An error unless every parameter and constraint of `whole` is in exactly one part.
pub fn check_separate<'a>(whole: &Model, parts: impl Iterator<Item = &'a Part> + Clone) -> Result<()> {
    let n_shared: usize = parts.clone().map(|part| part.shared.len()).sum();
    let n_rules: usize = parts.map(|part| part.model.constraints.equal.len()).sum();
    if n_shared == whole.n_free && n_rules == whole.constraints.general().count() {
        return Ok(());
    }
    Err(Error::Model(
        "sam() fits each measurement block and the structural part on its own, so no label or constraint may tie two \
         of them. Of inequalities, it takes only bounds on single parameters."
            .into(),
    ))
}

/// Bartlett's scores `M (y − ν)` of the structural variables in one group.
pub struct Mapping {
    /// `M = (ΛᵀΘ⁻¹Λ)⁻¹ΛᵀΘ⁻¹`.
    pub weights: Matrix,
    /// `M ν`.
    origin: Vec<f64>,
    /// `M Θ Mᵀ`.
    pub errors: Matrix,
}

impl Mapping {
    /// `params` has those of each measurement part.
    pub fn new(
        plan: &Plan,
        parts: &[Part],
        params: &[Vec<f64>],
        group: usize,
        sample: &Moments,
    ) -> Feasible<Self> {
        let (size, variances) = (plan.structural.len(), sample.cov.diagonal());
        let weights = Matrix::from_fn(size, variances.len(), |i, j| f64::from(plan.structural[i] == j));
        let mut mapping = Self { weights, origin: vec![0.0; size], errors: Matrix::zeros(size, size) };
        for (part, params) in parts.iter().zip(params) {
            let block = &part.model.blocks[group];
            let (indicators, factors) = part.variables.split_at(block.n_observed());
            let (count, mut intercepts) = (indicators.len(), vec![0.0; indicators.len()]);
            let (mut loadings, mut errors) =
                (Matrix::zeros(count, factors.len()), Matrix::zeros(count, count));
            let values = Structure::new(block.clone()).values(params);
            for (cell, value) in block.cells.iter().zip(values).filter(|(cell, _)| cell.row < count) {
                match cell.kind {
                    Kind::Loading => loadings[(cell.row, cell.col - count)] = value,
                    Kind::Covariance => {
                        (errors[(cell.row, cell.col)], errors[(cell.col, cell.row)]) = (value, value)
                    }
                    _ => intercepts[cell.row] = value,
                }
            }
            // Adding `Λ D Λᵀ` to `Θ` leaves `M` as it is, and allows for errors without variance.
            let strength = |k: usize| {
                (0..count).map(|i| loadings[(i, k)].powi(2) / variances[indicators[i]]).sum::<f64>()
            };
            let spread =
                Matrix::from_diagonal(&Vec::from_iter((0..factors.len()).map(|k| strength(k).recip())));
            let weighted = loadings
                .t_dot(&Cholesky::new(loadings.transpose().sandwich(&spread).plus(1.0, &errors))?.inverse());
            let weights = Cholesky::new(weighted.dot(&loadings))?.inverse().dot(&weighted);
            let places: Vec<usize> =
                factors.iter().filter_map(|f| plan.structural.iter().position(|v| v == f)).collect();
            mapping.weights.add_at(&places, indicators, &weights);
            mapping.errors.add_at(&places, &places, &weights.transpose().sandwich(&errors));
            places
                .iter()
                .zip(weights.apply(&intercepts))
                .for_each(|(&place, value)| mapping.origin[place] = value);
        }
        if mapping.weights.is_finite() { Ok(mapping) } else { Err(Infeasible::NotFinite) }
    }

    /// The moments of the scores, less this `share` of their errors (Croon, 2002).
    pub fn moments(&self, sample: &Moments, share: f64) -> Moments {
        Moments {
            count: sample.count,
            mean: self
                .weights
                .apply(&sample.mean)
                .iter()
                .zip(&self.origin)
                .map(|(mean, origin)| mean - origin)
                .collect(),
            cov: self.weights.dot(&sample.cov).dot_t(&self.weights).plus(-share, &self.errors),
        }
    }

    /// 1, or as much less as keeps the covariance matrix positive definite (Fuller, 1987).
    pub fn safe_share(&self, sample: &Moments) -> Feasible<f64> {
        let whitener = Cholesky::new(self.moments(sample, 0.0).cov)?.whitener();
        let largest = whitener.transpose().sandwich(&self.errors).eigen()?.0.last().copied().unwrap_or(0.0);
        Ok(if largest > 0.0 { (largest.recip() - (sample.count - 1.0).recip()).min(1.0) } else { 1.0 })
    }
}
