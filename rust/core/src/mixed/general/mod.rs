//! Generalized mixed models. Every argument of the density (the mean, the log dispersion, the zeros)
//! has a linear predictor, and each may have random effects.
//!
//! The parameters are the regression's, then those of the design `between` for the log of a factor on
//! the random effects of the mean, then `Λ`.

mod density;
mod fixed;
mod integral;
mod logistic;
mod modes;
mod shortcut;
mod slopes;
mod trail;

use std::ops::Range;

use super::layout::{Grouping, Layout, Tally};
use super::profile::scores_of;
use super::{Effects, Mixed, scattered, summed, within};
use crate::control::Control;
use crate::error::{Feasible, Result};
use crate::estimate::Minimum;
use crate::likelihood::{Answer, Arrays, Likelihood, Search, UnitScores, climb};
use crate::numeric::random::Stream;
use crate::numeric::simd::WIDTH;
use crate::numeric::{Cholesky, Columns, Matrix, differences};
use crate::parallel;
use crate::regression::{diverging, optional};
use density::Density;
use fixed::Fixed;
use integral::Grid;
use logistic::Logistic;
use modes::{Conditional, Mode};
use trail::Trail;

/// The columns of a piece fit in the nearest caches.
const PIECE_ROWS: usize = 1024;
/// The numbers of nodes in each dimension that are tried in turn, up to this many in all.
const COUNTS: [usize; 10] = [1, 3, 5, 7, 10, 14, 20, 30, 48, 80];
const MOST_NODES: usize = 3000;
/// The likelihood has settled when more nodes change it by less than this.
const SETTLED: f64 = 1e-3;
/// On the modes. Differences of the gradient need this many digits.
const TOLERANCE: f64 = 1e-12;

pub struct General<'a> {
    fixed: Fixed<'a>,
    n_quad: Option<usize>,
    effects: &'a Effects,
    grouping: Grouping<'a>,

    between: Columns<'a>,
    /// The arguments that the density has, and those of them with random effects.
    used: Vec<usize>,
    random: Vec<usize>,
    /// The derivatives that are kept for each order.
    names: [Vec<Vec<usize>>; 4],
    pieces: Vec<Piece<'a>>,
    grid: Grid,
    /// How much the next rule changed the likelihood, when that was last tried.
    error: f64,
    /// For each piece, where the search for its mode begins.
    modes: Vec<Vec<f64>>,
    /// The parameters at which it was settled, and the gradient there.
    settled: (Vec<f64>, Vec<f64>),
}

struct Piece<'a> {
    rows: Range<usize>,
    /// The first row of each unit, counted from the first of the piece, and the end of the last.
    bounds: Vec<usize>,
    layout: Layout,
    design: Matrix,
    density: Density<'a>,
    /// For each unit.
    constants: Vec<f64>,
    logistic: Option<Logistic>,
}

impl Piece<'_> {
    /// Gives each row its unit's value, a register at a time. `rows` has room for one more.
    #[inline(always)]
    fn for_rows(&self, values: &[f64], rows: &mut [f64]) {
        for (bounds, &value) in self.bounds.windows(2).zip(values) {
            let mut row = bounds[0];
            while row < bounds[1] {
                rows[row..row + WIDTH].copy_from_slice(&[value; WIDTH]);
                row += WIDTH;
            }
        }
    }

    fn unit_sums(&self, values: &[f64]) -> impl Iterator<Item = f64> {
        self.bounds.windows(2).map(|bounds| values[bounds[0]..bounds[1]].iter().sum())
    }
}

impl<'a> General<'a> {
    pub fn new(
        model: &'a Mixed,
        n_quad: Option<usize>,
        grouping: Grouping<'a>,
        data: &Arrays<'a>,
    ) -> Result<Self> {
        let (fixed, effects) = (Fixed::new(&model.regression, data)?, &model.effects);
        let (random, between, runs) =
            (data.floats("random")?, data.floats("between")?, grouping.pieces(PIECE_ROWS));
        let pieces = parallel::map(runs.len(), |run| {
            let (units, rows) = (runs[run].clone(), grouping.rows(&runs[run]));
            let own = |name: &str| optional(data, name).map_or(&[][..], |column| &column[rows.clone()]);
            let (response, values) = (&model.regression.response, &fixed.rows.values[rows.clone()]);
            let constants =
                Vec::from_iter(rows.clone().map(|row| fixed.rows.weight(row) * fixed.rows.constant_of(row)));
            let mut piece = Piece {
                bounds: grouping.bounds[units.start..=units.end]
                    .iter()
                    .map(|bound| bound - rows.start)
                    .collect(),
                layout: Layout::new(effects, &grouping, units, &Vec::from_iter(rows.clone()))?,
                design: Matrix::from_fn(rows.len(), random.cols(), |i, j| random.col(j)[rows.start + i]),
                density: Density { response, values, trials: own("trials"), weights: own("weights") },
                constants: Vec::new(),
                logistic: None,
                rows,
            };
            piece.constants = piece.unit_sums(&constants).collect();
            piece.logistic = piece.shortcut().filter(|_| between.cols() == 0);
            Ok(piece)
        });
        let used = fixed.used();
        let random = Vec::from_iter(used.iter().copied().filter(|k| effects.arguments.contains(k)));
        let first =
            [5, 3].into_iter().find(|&count: &usize| count.saturating_pow(effects.n_slots() as u32) <= 27);
        Ok(Self {
            between,
            names: std::array::from_fn(|order| density::names(&used, &random, order)),
            grid: Grid::new(n_quad.or(first).unwrap_or(1), effects.n_slots()),
            error: f64::NAN,
            settled: Default::default(),
            modes: vec![Vec::new(); runs.len()],
            pieces: pieces.into_iter().collect::<Result<_>>()?,
            fixed,
            n_quad,
            effects,
            grouping,
            used,
            random,
        })
    }

    fn first_effect(&self) -> usize {
        self.fixed.n_params() + self.between.cols()
    }

    fn n_params(&self) -> usize {
        self.first_effect() + self.effects.n_params()
    }

    fn between(&self, piece: &Piece) -> impl Iterator<Item = (usize, &[f64])> {
        (0..self.between.cols())
            .map(|j| (self.fixed.n_params() + j, &self.between.col(j)[piece.rows.clone()]))
    }

    /// For each piece, its gradient and `ℓ` in a row, or in one for each unit; and its mode.
    fn pass(
        &self,
        params: &[f64],
        starts: &[Vec<f64>],
        grid: &Grid,
        tolerance: f64,
        by_unit: bool,
    ) -> Feasible<(Vec<Matrix>, Vec<Vec<f64>>)> {
        let each = parallel::map(self.pieces.len(), |j| {
            let mut tally = Tally::new(&self.pieces[j].layout, params.len() + 1, by_unit);
            if let Some(modes) =
                self.pieces[j].tally_logistic(self, params, &starts[j], grid, tolerance, &mut tally)
            {
                return Ok((tally.totals, modes));
            }
            let conditional = Conditional::new(self, &self.pieces[j], params);
            let mode = conditional.mode(&starts[j], 3, tolerance)?;
            conditional.tally(&mode, conditional.integrate(&mode, grid)?, &mut tally);
            Ok((tally.totals, mode.point.effects))
        });
        each.into_iter().collect()
    }

    /// The gradient and then `ℓ`, with the modes.
    fn totals(
        &self,
        params: &[f64],
        starts: &[Vec<f64>],
        grid: &Grid,
        tolerance: f64,
    ) -> Feasible<(Vec<f64>, Vec<Vec<f64>>)> {
        self.pass(params, starts, grid, tolerance, false)
            .map(|(totals, modes)| (summed(totals).into_vec(), modes))
    }

    /// Something of each piece at its mode.
    fn at_modes<T: Send>(
        &self,
        params: &[f64],
        starts: &[Vec<f64>],
        read: impl Fn(&Conditional, &Mode) -> T + Sync,
    ) -> Feasible<Vec<T>> {
        let each = parallel::map(self.pieces.len(), |j| {
            let conditional = Conditional::new(self, &self.pieces[j], params);
            conditional.mode(&starts[j], 2, 1e-6).map(|mode| read(&conditional, &mode))
        });
        each.into_iter().collect()
    }

    fn rough_information(&self, params: &[f64], starts: &[Vec<f64>]) -> Feasible<Matrix> {
        Ok(summed(self.at_modes(params, starts, |piece, mode| piece.scoring(mode))?).mirrored())
    }

    /// The directions in which the regression's parameters go to infinity.
    fn diverging(&self, params: &[f64]) -> Matrix {
        let (fixed, rough) =
            (Vec::from_iter(0..self.fixed.n_params()), self.rough_information(params, &self.modes));
        let flat = rough.and_then(|rough| diverging(self, params, rough.select(&fixed, &fixed)));
        flat.unwrap_or_else(|_| Matrix::zeros(fixed.len(), 0))
    }

    /// The conditional modes, with the variances that their curvature implies.
    pub fn predicted(&self, params: &[f64]) -> Feasible<Matrix> {
        let (root, mut table) = (self.effects.root(params), self.grouping.table(self.effects));
        let found = self.at_modes(params, &self.modes, |_, mode| {
            (mode.point.effects.clone(), mode.factor.selected_inverse())
        })?;
        for (piece, (modes, inverse)) in self.pieces.iter().zip(found) {
            piece.layout.tabulate(self.effects, &root, &modes, &inverse, &mut table);
        }
        Ok(table)
    }

    pub fn covariances(&self, params: &[f64]) -> Feasible<Matrix> {
        Ok(Matrix::stack_rows(&self.at_modes(params, &self.modes, |piece, mode| piece.covariances(mode))?))
    }

    fn units(&self, params: &[f64]) -> Feasible<Matrix> {
        Ok(Matrix::stack_rows(&self.pass(params, &self.modes, &self.grid, TOLERANCE, true)?.0))
    }
}

impl Likelihood for General<'_> {
    fn n_units(&self) -> usize {
        self.grouping.n_units
    }

    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        let totals = self.totals(params, &self.modes, &self.grid, TOLERANCE)?.0;
        gradient.copy_from_slice(&totals[..params.len()]);
        Ok(totals[params.len()])
    }

    fn log_densities(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        Ok(self.units(params)?.col(params.len()).to_vec())
    }

    fn scores<'a>(&'a self, params: &'a [f64]) -> Feasible<UnitScores<'a>> {
        Ok(scores_of(self.units(params)?))
    }

    /// Only where it has been settled, since the modes and the gradient are known there.
    fn information(&self, params: &[f64]) -> Option<Matrix> {
        let gradient = |params: &[f64]| {
            Ok(self.totals(params, &self.modes, &self.grid, TOLERANCE)?.0[..params.len()].to_vec())
        };
        let base = (self.settled.0 == params).then(|| &self.settled.1[..params.len()])?;
        let slopes = differences::of_gradient(params, base, &gradient).ok()?;
        let (information, identity) =
            (slopes.transpose().plus(1.0, &slopes).scaled(-0.5), Matrix::identity(params.len()));
        if Cholesky::new(information.clone().plus(-1e-4, &identity)).is_ok() {
            return Some(information);
        }
        // On the way to infinity the differences are noise, which would spoil every standard error.
        let flat = self.diverging(params);
        let flat = Matrix::stack_rows(&[&flat, &Matrix::zeros(params.len() - flat.rows(), flat.cols())]);
        let along = flat.dot_t(&flat);
        Some(identity.plus(-1.0, &along).sandwich(&information).plus(1.0, &along))
    }

    fn per_unit(&self, params: &[f64]) -> Feasible<(Vec<f64>, Matrix)> {
        let units = self.units(params)?;
        Ok((units.col(params.len()).to_vec(), Matrix::from_view(units.view().subcols(0, params.len()))))
    }

    fn start(&self, index: usize, stream: &mut Stream) -> Vec<f64> {
        let spread = [vec![0.0; self.between.cols()], self.effects.start(0.5)].concat();
        [self.fixed.start(index, stream), scattered(spread, index, stream)].concat()
    }

    fn n_starts(&self) -> usize {
        self.fixed.rows.n_starts()
    }

    fn settle(&mut self, params: &[f64], control: &Control) -> Result<bool> {
        let (totals, modes) = self.totals(params, &self.modes, &self.grid, TOLERANCE)?;
        let (mut loglik, before, q) = (totals[params.len()], self.grid.count, self.effects.n_slots());
        self.modes = modes;
        let is_next = |&count: &usize| count > before && count.saturating_pow(q as u32) <= MOST_NODES;
        for count in COUNTS.into_iter().filter(is_next).filter(|_| self.n_quad.is_none()) {
            control.check()?;
            let finer = Grid::new(count, q);
            let found = self.totals(params, &self.modes, &finer, TOLERANCE)?.0[params.len()];
            (self.error, loglik) = ((found - loglik).abs(), found);
            if self.error < SETTLED {
                break;
            }
            self.grid = finer;
        }
        self.settled = if self.grid.count > before { Default::default() } else { (params.to_vec(), totals) };
        Ok(self.grid.count > before)
    }

    fn climb(&self, start: &[f64], search: &Search) -> Result<Minimum> {
        let constraints = within(search.constraints, 0..self.first_effect());
        let trail = Trail::new(self);
        let start = self.effects.off_boundary(start.to_vec());
        let mut best = climb(&trail, &start, &Search { constraints: &constraints, ..*search })?;
        let loglik = |params: &[f64]| trail.evaluate(params, &mut params.to_vec()).ok();
        best.value = -self.effects.tidy(&mut best.params, -best.value, &loglik);
        Ok(best)
    }

    fn facts(&self, params: &[f64]) -> Result<Answer> {
        let quadrature = Matrix::from_vec(2, 1, vec![self.grid.count as f64, self.error]);
        Ok(Answer::from([
            ("effects", self.predicted(params)?),
            ("quadrature", quadrature),
            ("diverging", self.diverging(params)),
        ]))
    }
}
