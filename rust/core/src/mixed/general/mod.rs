//! Generalized mixed models. Every argument of the density (the mean, the log dispersion, the zeros)
//! has a linear predictor, and each may have random effects.
//!
//! The parameters are those of the parts, then those of the log spread between clusters, then `Λ`.
//! The data also hold `offsets` (rows × arguments), `between`, each part's design and any `trials`.

mod density;
mod integral;
mod modes;
mod slopes;

use std::ops::Range;
use std::sync::Mutex;

use serde::Deserialize;

use super::layout::{Grouping, Layout, Tally};
use super::profile::scores_of;
use super::{Effects, loosened, optional, scattered, summed};
use crate::control::Control;
use crate::error::{Feasible, Result};
use crate::estimate::Minimum;
use crate::family::response::Response;
use crate::likelihood::{Answer, Arrays, Likelihood, Search, UnitScores, climb, positive};
use crate::numeric::random::Stream;
use crate::numeric::{Columns, Matrix};
use crate::parallel;
use density::Density;
use integral::Grid;
use modes::Conditional;

/// The columns of a piece fit in the nearest caches.
const PIECE_ROWS: usize = 1024;
/// The numbers of nodes in each dimension that are tried in turn, up to this many in all.
const COUNTS: [usize; 10] = [1, 3, 5, 7, 10, 14, 20, 30, 48, 80];
const MOST_NODES: usize = 3000;
/// The likelihood has settled when more nodes change it by less than this.
const SETTLED: f64 = 1e-3;

#[derive(Debug, Clone, Deserialize)]
pub struct Spec {
    response: Response,
    parts: Vec<Part>,
    /// Which parameters are the thresholds of an ordinal outcome.
    thresholds: Range<usize>,
    /// For the parameters of the parts.
    start: Vec<f64>,
    /// The nodes in each dimension; None to add them until the likelihood settles. More than one
    /// needs a single grouping factor.
    n_quad: Option<usize>,
}

/// Adds `design · params[first..]` to an argument.
#[derive(Debug, Clone, Deserialize)]
struct Part {
    argument: usize,
    design: String,
    first: usize,
}

pub struct General<'a> {
    spec: &'a Spec,
    effects: &'a Effects,
    grouping: Grouping<'a>,
    designs: Vec<Columns<'a>>,
    offsets: Columns<'a>,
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
}

impl Piece<'_> {
    fn unit_sums(&self, values: &[f64]) -> impl Iterator<Item = f64> {
        self.bounds.windows(2).map(|bounds| values[bounds[0]..bounds[1]].iter().sum())
    }
}

impl<'a> General<'a> {
    pub fn new(
        spec: &'a Spec,
        effects: &'a Effects,
        grouping: Grouping<'a>,
        data: &Arrays<'a>,
    ) -> Result<Self> {
        let (outcome, random, runs) =
            (data.floats("outcome")?.col(0), data.floats("random")?, grouping.pieces(PIECE_ROWS));
        let pieces = parallel::map(runs.len(), |run| {
            let (units, rows) = (runs[run].clone(), grouping.rows(&runs[run]));
            let own = |name: &str| optional(data, name).get(rows.clone()).unwrap_or_default();
            let (response, values) = (&spec.response, &outcome[rows.clone()]);
            let mut piece = Piece {
                bounds: grouping.bounds[units.start..=units.end]
                    .iter()
                    .map(|bound| bound - rows.start)
                    .collect(),
                layout: Layout::new(effects, &grouping, units, &Vec::from_iter(rows.clone()))?,
                design: Matrix::from_fn(rows.len(), random.cols(), |i, j| random.col(j)[rows.start + i]),
                density: Density { response, values, trials: own("trials"), weights: own("weights") },
                constants: Vec::new(),
                rows,
            };
            piece.constants = piece.unit_sums(&piece.density.constants()).collect();
            Ok(piece)
        });
        let offsets = data.floats("offsets")?;
        let used =
            Vec::from_iter((0..offsets.cols()).filter(|&k| spec.parts.iter().any(|part| part.argument == k)));
        let random = Vec::from_iter((0..offsets.cols()).filter(|k| effects.arguments.contains(k)));
        let first =
            [5, 3].into_iter().find(|&count: &usize| count.saturating_pow(effects.n_slots() as u32) <= 27);
        Ok(Self {
            designs: spec.parts.iter().map(|part| data.floats(&part.design)).collect::<Result<_>>()?,
            between: data.floats("between")?,
            names: std::array::from_fn(|order| density::names(&used, &random, order)),
            grid: Grid::new(spec.n_quad.or(first).unwrap_or(1), effects.n_slots()),
            error: f64::NAN,
            modes: vec![Vec::new(); runs.len()],
            pieces: pieces.into_iter().collect::<Result<_>>()?,
            spec,
            effects,
            grouping,
            offsets,
            used,
            random,
        })
    }

    fn first_effect(&self) -> usize {
        self.spec.start.len() + self.between.cols()
    }

    fn n_params(&self) -> usize {
        self.first_effect() + self.effects.n_params()
    }

    /// Each column of each part in a piece, with its parameter and argument.
    fn columns(&self, piece: &Piece) -> impl Iterator<Item = (usize, usize, &[f64])> {
        self.spec.parts.iter().zip(&self.designs).flat_map(move |(part, design)| {
            (0..design.cols())
                .map(move |j| (part.first + j, part.argument, &design.col(j)[piece.rows.clone()]))
        })
    }

    fn between(&self, piece: &Piece) -> impl Iterator<Item = (usize, &[f64])> {
        (0..self.between.cols())
            .map(|j| (self.spec.start.len() + j, &self.between.col(j)[piece.rows.clone()]))
    }

    /// For each piece, its gradient and `ℓ` in a row, or in one for each unit; and its mode.
    fn pass(
        &self,
        params: &[f64],
        starts: &[Vec<f64>],
        grid: &Grid,
        by_unit: bool,
    ) -> Feasible<(Vec<Matrix>, Vec<Vec<f64>>)> {
        let each = parallel::map(self.pieces.len(), |j| {
            let conditional = Conditional::new(self, &self.pieces[j], params);
            let mode = conditional.mode(&starts[j], 3)?;
            let mut tally = Tally::new(&self.pieces[j].layout, params.len() + 1, by_unit);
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
    ) -> Feasible<(Vec<f64>, Vec<Vec<f64>>)> {
        self.pass(params, starts, grid, false).map(|(totals, modes)| (summed(totals).into_vec(), modes))
    }

    fn units(&self, params: &[f64]) -> Feasible<Matrix> {
        Ok(Matrix::stack_rows(&self.pass(params, &self.modes, &self.grid, true)?.0))
    }
}

impl Likelihood for General<'_> {
    fn n_units(&self) -> usize {
        self.grouping.n_units
    }

    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        let totals = self.totals(params, &self.modes, &self.grid)?.0;
        gradient.copy_from_slice(&totals[..params.len()]);
        Ok(totals[params.len()])
    }

    fn log_densities(&self, params: &[f64]) -> Feasible<Vec<f64>> {
        Ok(self.units(params)?.col(params.len()).to_vec())
    }

    fn scores<'a>(&'a self, params: &'a [f64]) -> Feasible<UnitScores<'a>> {
        Ok(scores_of(self.units(params)?))
    }

    fn start(&self, index: usize, stream: &mut Stream) -> Vec<f64> {
        let spread = [vec![0.0; self.between.cols()], self.effects.start(0.5)].concat();
        [self.spec.start.clone(), scattered(spread, index, stream)].concat()
    }

    fn settle(&mut self, params: &[f64], control: &Control) -> Result<bool> {
        let (totals, modes) = self.totals(params, &self.modes, &self.grid)?;
        let (mut loglik, before, q) = (totals[params.len()], self.grid.count, self.effects.n_slots());
        self.modes = modes;
        let is_next = |&count: &usize| count > before && count.saturating_pow(q as u32) <= MOST_NODES;
        for count in COUNTS.into_iter().filter(is_next).filter(|_| self.spec.n_quad.is_none()) {
            control.check()?;
            let finer = Grid::new(count, q);
            let found = self.totals(params, &self.modes, &finer)?.0[params.len()];
            (self.error, loglik) = ((found - loglik).abs(), found);
            if self.error < SETTLED {
                break;
            }
            self.grid = finer;
        }
        Ok(self.grid.count > before)
    }

    fn climb(&self, start: &[f64], search: &Search) -> Result<Minimum> {
        let first = self.first_effect();
        let constraints = loosened(search.constraints, 0, first..start.len());
        let trail =
            Trail { model: self, best: Mutex::new(Best { modes: self.modes.clone(), totals: Vec::new() }) };
        let start = self.effects.off_boundary(start.to_vec(), first);
        let mut best = climb(&trail, &start, &Search { constraints: &constraints, ..*search })?;
        let loglik = |params: &[f64]| trail.evaluate(params, &mut params.to_vec()).ok();
        best.value = -self.effects.tidy(&mut best.params, first, -best.value, &loglik);
        Ok(best)
    }

    /// The effects are the conditional modes, with the variances that their curvature implies.
    fn facts(&self, params: &[f64]) -> Result<Answer> {
        let (root, mut table) =
            (self.effects.root(&params[self.first_effect()..]), self.grouping.table(self.effects));
        for (piece, start) in self.pieces.iter().zip(&self.modes) {
            let mode = Conditional::new(self, piece, params).mode(start, 2)?;
            piece.layout.tabulate(
                self.effects,
                &root,
                &mode.point.effects,
                &mode.factor.selected_inverse(),
                &mut table,
            );
        }
        let quadrature = Matrix::from_vec(2, 1, vec![self.grid.count as f64, self.error]);
        Ok(Answer::from([("effects", table), ("quadrature", quadrature)]))
    }
}

/// The likelihood for one search, in which the modes begin where they were at the best point so far.
struct Trail<'a> {
    model: &'a General<'a>,
    best: Mutex<Best>,
}

struct Best {
    modes: Vec<Vec<f64>>,
    totals: Vec<f64>,
}

impl Likelihood for Trail<'_> {
    fn n_units(&self) -> usize {
        0
    }

    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        let mut best = self.best.lock().unwrap();
        let (totals, modes) = self.model.totals(params, &best.modes, &self.model.grid)?;
        let loglik = totals[params.len()];
        gradient.copy_from_slice(&totals[..params.len()]);
        if best.totals.last().is_none_or(|&highest| loglik > highest - 1e-6) {
            *best = Best { modes, totals };
        }
        Ok(loglik)
    }

    fn log_densities(&self, _: &[f64]) -> Feasible<Vec<f64>> {
        unreachable!("a trail has no units")
    }

    fn scores<'a>(&'a self, _: &'a [f64]) -> Feasible<UnitScores<'a>> {
        unreachable!("a trail has no units")
    }

    fn scoring(&self, params: &[f64]) -> Option<Matrix> {
        let (model, best) = (self.model, &*self.best.lock().unwrap());
        let each = parallel::map(model.pieces.len(), |j| {
            let conditional = Conditional::new(model, &model.pieces[j], params);
            conditional.mode(&best.modes[j], 2).map(|mode| conditional.scoring(&mode))
        });
        let Ok(each) = each.into_iter().collect::<Feasible<Vec<_>>>() else {
            return Some(Matrix::identity(params.len()));
        };
        let mut curvature = positive(summed(each).mirrored());
        model.effects.bend(&mut curvature, model.first_effect(), params, &best.totals);
        Some(curvature)
    }

    fn start(&self, index: usize, stream: &mut Stream) -> Vec<f64> {
        self.model.start(index, stream)
    }
}
