//! A probit, then least squares on `x* = (x, h)`, where `h = E[u | d]` (Heckman, 1979).
//!
//! With `δ = −∂h/∂η₁`, `b = ρσ` the slope of `h`, and `V` the probit's covariance (Greene, 1981):
//!
//! ```text
//! σ² = mean(e² + b²δ)     A = (Σ x*x*ᵀ)⁻¹     F = Σ δ x*zᵀ
//! Var β* = A [Σ (σ² − b²δ) x*x*ᵀ + b² F V Fᵀ] A     Cov(β*, γ) = b A F V
//! ```
//!
//! There is no likelihood. The driver is given the inverse of that covariance as the information, and
//! the information times each row's influence as its scores. Its sandwich is then that of the stacked
//! estimating equations.

use super::equations::{CORRELATION, Equations, FIRST, N, SECOND, log_probit};
use crate::error::{Error, Feasible, Infeasible, Result};
use crate::estimate::Minimum;
use crate::likelihood::indices::{RowFunction, Total};
use crate::likelihood::{Likelihood, Search, UnitScores, climb};
use crate::numeric::random::Stream;
use crate::numeric::special::log_normal_cdf;
use crate::numeric::{Cholesky, Jet, Matrix, add_scaled};

pub struct TwoStep<'a>(pub Equations<'a>);

/// A row of the second step.
struct Row {
    residual: f64,
    hazard: f64,
    delta: f64,
}

impl TwoStep<'_> {
    /// The parameters of each step.
    fn parts(&self) -> [Vec<usize>; 2] {
        let split = self.0.indices.indices[FIRST].params.end;
        [Vec::from_iter(0..split), Vec::from_iter(split..self.0.indices.n_params())]
    }

    fn probit<const H: usize>(&self) -> impl RowFunction<N, H> {
        |row: usize, at: [f64; N]| log_probit(FIRST, at, 2.0 * self.0.first[row] - 1.0)
    }

    /// `term` in the rows with an outcome, and 0 in the others.
    fn seen<const H: usize>(
        &self,
        term: impl Fn(Row, [f64; N]) -> Jet<N, H> + Sync,
    ) -> impl RowFunction<N, H> {
        move |row: usize, at: [f64; N]| {
            let (sign, model) = (2.0 * self.0.first[row] - 1.0, self.0.model);
            let y = (self.0.second[row] - model.centre) / model.scale;
            if y.is_nan() {
                return Jet::constant(0.0);
            }
            let [_, mills, bend, _] = log_normal_cdf(sign * at[FIRST]);
            let residual = y - at[SECOND] - at[CORRELATION] * sign * mills;
            term(Row { residual, hazard: sign * mills, delta: -bend }, at)
        }
    }

    /// `−e²/2`. Its slopes in the second step's parameters are that step's equations.
    fn squares<const H: usize>(&self) -> impl RowFunction<N, H> {
        self.seen(|row, at| {
            let hazard = Jet::argument(FIRST, at[FIRST]).through([row.hazard, -row.delta, 0.0]);
            let mean =
                Jet::argument(SECOND, at[SECOND]) + Jet::argument(CORRELATION, at[CORRELATION]) * hazard;
            mean.through([-0.5 * row.residual * row.residual, row.residual, -1.0])
        })
    }

    /// `Σ δ vvᵀ` for `v = (z, x, h)`.
    fn crossed(&self, params: &[f64]) -> Matrix {
        let term = self.seen::<N>(|row, _| {
            Jet { slopes: [1.0, 1.0, row.hazard, 0.0, 0.0], ..Jet::constant(0.0) }
                .through([0.0, 0.0, row.delta])
        });
        self.0.indices.total(params, &term).bends
    }

    fn variance(&self, params: &[f64]) -> f64 {
        let square = self
            .seen::<0>(|row, at| Jet::constant(row.residual.powi(2) + at[CORRELATION].powi(2) * row.delta));
        let is_seen = |&row: &usize| !self.0.second[row].is_nan();
        let count: f64 = (0..self.n_units()).filter(is_seen).map(|row| self.0.indices.weight(row)).sum();
        self.0.indices.total(params, &square).value / count
    }

    /// The inverse of the covariance, and the matrix that turns the stacked equations into influences.
    fn linearized(&self, params: &[f64]) -> Feasible<[Matrix; 2]> {
        let ([first, second], slope) = (self.parts(), params[params.len() - 1]);
        let probit =
            self.0.indices.total(params, &self.probit::<N>()).bends.scaled(-1.0).select(&first, &first);
        let (squares, crossed) =
            (self.0.indices.total(params, &self.squares::<N>()).bends, self.crossed(params));
        let gram = squares.select(&second, &second).scaled(-1.0);
        let (inverse, spread) =
            (Cholesky::new(gram.clone())?.inverse(), Cholesky::new(probit.clone())?.inverse());
        // A correlation beyond ±1 is taken for ±1, which keeps the variance of every row positive.
        let variance = self.variance(params).max(slope * slope);
        let middle = gram.clone().scaled(variance).plus(-slope * slope, &crossed.select(&second, &second));
        // γ and β* − bAFγ are uncorrelated.
        let zeros = || Matrix::zeros(params.len(), params.len());
        let (mut apart, mut shear, mut influence) = (zeros(), Matrix::identity(params.len()), zeros());
        apart.add_at(&first, &first, &probit);
        apart.add_at(&second, &second, &gram.sandwich(&Cholesky::new(middle)?.inverse()));
        shear.add_at(&second, &first, &inverse.dot(&crossed.select(&second, &first)).scaled(-slope));
        influence.add_at(&first, &first, &spread);
        influence.add_at(&second, &second, &inverse);
        influence.add_at(&second, &first, &inverse.dot(&squares.select(&second, &first)).dot(&spread));
        Ok([shear.sandwich(&apart), influence])
    }
}

/// The first step, as a likelihood of all the parameters that ignores those of the second.
struct Probit<'a>(&'a TwoStep<'a>);

impl Likelihood for Probit<'_> {
    fn n_units(&self) -> usize {
        self.0.n_units()
    }

    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        let total = self.0.0.indices.total(params, &self.0.probit::<0>());
        gradient.copy_from_slice(&total.slopes);
        Ok(total.value)
    }

    fn log_densities(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        Ok(self.0.0.indices.each(params, &self.0.probit::<0>()))
    }

    fn scores<'a>(&'a self, params: &'a [f64]) -> Feasible<UnitScores<'a>> {
        Ok(self.0.0.indices.scores(params, self.0.probit::<0>()))
    }

    fn information(&self, params: &[f64]) -> Option<Matrix> {
        let mut information = self.0.0.indices.total(params, &self.0.probit::<N>()).bends.scaled(-1.0);
        self.0.parts()[1].iter().for_each(|&param| information[(param, param)] = 1.0);
        Some(information)
    }

    fn start(&self, _: usize, _: &mut Stream) -> Vec<f64> {
        vec![0.0; self.0.0.indices.n_params()]
    }
}

impl Likelihood for TwoStep<'_> {
    fn n_units(&self) -> usize {
        self.0.indices.n_rows
    }

    fn evaluate(&self, _: &[f64], _: &mut [f64]) -> Feasible<f64> {
        Err(Infeasible::NotFinite)
    }

    fn log_densities(&self, _: &[f64]) -> Feasible<Vec<f64>> {
        Ok(vec![f64::NAN; self.n_units()])
    }

    fn scores<'a>(&'a self, params: &'a [f64]) -> Feasible<UnitScores<'a>> {
        let [information, influence] = self.linearized(params)?;
        let (turn, probit, squares) = (information.dot(&influence), self.probit::<0>(), self.squares::<0>());
        let stacked = move |row: usize, at: [f64; N]| {
            let mut equations = squares(row, at);
            equations.slopes[FIRST] = probit(row, at).slopes[FIRST];
            equations
        };
        Ok(Box::new(move |rows| self.0.indices.slopes(params, rows, &stacked).dot_t(&turn)))
    }

    fn information(&self, params: &[f64]) -> Option<Matrix> {
        self.linearized(params).ok().map(|[information, _]| information)
    }

    fn start(&self, index: usize, stream: &mut Stream) -> Vec<f64> {
        Probit(self).start(index, stream)
    }

    fn climb(&self, start: &[f64], search: &Search) -> Result<Minimum> {
        let (mut found, [first, second]) = (climb(&Probit(self), start, search)?, self.parts());
        let squares = self.0.indices.total(&found.params, &self.squares::<N>());
        let gram = Cholesky::with_margin(squares.bends.select(&second, &second).scaled(-1.0), 1e-10)
            .map_err(|_| {
                Error::Model(
                "the inverse Mills ratio is collinear with the outcome's terms. The selection equation needs \
                 a term that the outcome's lacks, and that does not predict it perfectly."
                    .into(),
            )
            })?;
        add_scaled(&mut found.params[first.len()..], 1.0, &gram.solve(&squares.slopes[first.len()..]));
        Ok(found)
    }

    /// `σ` and `ρ`, then the average effects.
    fn derived(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        let sd = self.variance(params).sqrt();
        Ok([
            vec![self.0.model.scale * sd, params[params.len() - 1] / sd],
            Total::values(&self.0.averages(params)),
        ]
        .concat())
    }

    /// `σ` and `ρ` depend on the residuals too, so only the bootstrap gives them standard errors.
    fn derived_slopes(&self, params: &[f64]) -> Option<Matrix> {
        let averages = Total::jacobian(&self.0.averages(params), params.len());
        Some(Matrix::stack_rows(&[Matrix::zeros(2, params.len()), averages]))
    }
}
