//! The compiled model.

use serde::Deserialize;

use super::item::Item;
use crate::params::Expression;

/// One number of the model, as a function of the parameters.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cell {
    Fixed(f64),
    /// A parameter, its scale and a shift.
    Scaled(usize, f64, f64),
    Formula(Expression),
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Variable {
    /// The constant, whose paths are intercepts.
    One,
    /// A column of `values` that is taken as given.
    Given(usize),
    /// A column of `values` that is normal, and may have gaps.
    Normal(usize),
    Latent,
    /// Of two earlier variables.
    Product(usize, usize),
}

/// `z = Bz + ζ` with `ζ ~ N(0, Ψ)`, and items that depend on `z`.
#[derive(Debug, Clone, Deserialize)]
pub struct Group {
    pub variables: Vec<Variable>,
    /// The entries of `B`: to, from and the coefficient.
    pub paths: Vec<(usize, usize, Cell)>,
    /// Those of one triangle of `Ψ`.
    pub covariances: Vec<(usize, usize, Cell)>,
    /// An item comes after those whose outcomes it depends on.
    pub items: Vec<Item>,
}

/// Parameters that change sign together, which they do if the `signposts` have a negative sum.
#[derive(Debug, Clone, Deserialize)]
pub struct Flip {
    pub params: Vec<usize>,
    pub signposts: Vec<usize>,
}

/// Its arrays are `codes` and `values`, with a row for each unit, and `groups` if there are several.
#[derive(Debug, Clone, Deserialize)]
pub struct Latent {
    pub groups: Vec<Group>,
    pub start: Vec<f64>,
    /// Beta priors: a parameter and two shapes. Their log density is a part of the objective.
    #[serde(default)]
    pub priors: Vec<(usize, f64, f64)>,
    #[serde(default)]
    pub flips: Vec<Flip>,
    /// For the shifts of a lattice.
    #[serde(default)]
    pub seed: u64,
    /// Keeps to the adaptive kernel, as a check on the grid.
    #[serde(default)]
    pub is_adaptive: bool,
}

impl Cell {
    pub fn is_free(&self) -> bool {
        !matches!(self, Self::Fixed(_))
    }

    pub fn is_zero(&self) -> bool {
        matches!(self, Self::Fixed(0.0))
    }

    pub fn value(&self, params: &[f64]) -> f64 {
        match self {
            Self::Fixed(value) => *value,
            Self::Scaled(param, scale, shift) => shift + scale * params[*param],
            Self::Formula(formula) => formula.value(params),
        }
    }

    /// Its derivative in each parameter that it has.
    pub fn slopes(&self, params: &[f64]) -> Vec<(usize, f64)> {
        match self {
            Self::Fixed(_) => Vec::new(),
            Self::Scaled(param, scale, _) => vec![(*param, *scale)],
            Self::Formula(formula) => {
                let gradient = formula.evaluate(params).1;
                formula.params().into_iter().map(|param| (param, gradient[param])).collect()
            }
        }
    }
}

impl Group {
    /// The positions of the latent variables.
    pub fn latents(&self) -> Vec<usize> {
        (0..self.variables.len()).filter(|&j| self.variables[j] == Variable::Latent).collect()
    }

    /// Whether a variable has a residual, and so is no mere function of others.
    pub fn has_residual(&self, variable: usize) -> bool {
        self.covariances.iter().any(|(a, b, cell)| (*a, *b) == (variable, variable) && !cell.is_zero())
    }

    /// Whether an item or a product needs the value of a variable.
    pub fn needs(&self, variable: usize) -> bool {
        let has_it =
            |other: &Variable| matches!(*other, Variable::Product(a, b) if a == variable || b == variable);
        self.variables.iter().any(has_it) || self.items.iter().any(|item| item.inputs.contains(&variable))
    }
}
