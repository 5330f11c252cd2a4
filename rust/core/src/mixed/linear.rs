//! The linear mixed model with nested or crossed effects, by penalized least squares (Bates, Mächler,
//! Bolker and Walker, 2015). `ψ` is `ln σ` and then `σΛ`.
//!
//! With `M = ZΛ`, `H = I + MᵀM` and `Y = [X y]`, let `U = H⁻¹MᵀY` and `E = Y − MU`. Then
//!
//! ```text
//! σ²P = EᵀE + UᵀU     ln|V| = n ln σ² + ln|H|     ∂ℓ/∂Λ = Zᵀ(Σ Ec (Uc)ᵀ / σ² − MH⁻¹)
//! ```
//!
//! The gradient needs `H⁻¹` only where `H` is not 0. Rows that share all their levels are first
//! rotated into no more rows than they have effects, so an evaluation is linear in the clusters.

use std::ops::Range;

use super::clusters::rotate;
use super::lanes::Lanes;
use super::layout::{Grouping, Layout, Tally, Working};
use super::profile::{Covariance, Regression, Request, Solution};
use super::{Effects, NormalRows, summed};
use crate::error::{Feasible, Infeasible, Result};
use crate::numeric::distributions::LN_2PI;
use crate::numeric::sparse::Factor;
use crate::numeric::{Matrix, add_scaled, dot};
use crate::parallel;

const PIECE_ROWS: usize = 4096;

pub struct Linear<'a> {
    effects: &'a Effects,
    grouping: Grouping<'a>,
    rows: NormalRows<'a>,
    pieces: Vec<Piece>,
    /// The weighted sums of the pieces' remainders, of the rows, and of their constants.
    remainder: Matrix,
    n_rows: f64,
    constant: f64,
}

struct Piece {
    layout: Layout,
    /// Rows × slots.
    design: Matrix,
    /// `Yᵀ`.
    table: Matrix,
    /// The weighted cross-products of what was rotated out of `Y`.
    remainder: Matrix,
}

/// A piece at some `Λ`, with `Uᵀ` and `Eᵀ`.
struct Solved<'a> {
    piece: &'a Piece,
    loadings: Vec<Vec<f64>>,
    factor: Factor<'a>,
    modes: Matrix,
    residuals: Matrix,
}

impl<'a> Linear<'a> {
    pub fn new(effects: &'a Effects, grouping: Grouping<'a>, rows: NormalRows<'a>) -> Result<Self> {
        let (width, runs) = (rows.fixed.cols() + 1, grouping.pieces(PIECE_ROWS));
        let remainder = Matrix::zeros(width, width);
        let mut model =
            Self { effects, grouping, rows, pieces: Vec::new(), remainder, n_rows: 0.0, constant: 0.0 };
        let pieces = parallel::map(runs.len(), |run| model.piece(runs[run].clone(), true));
        model.pieces = pieces.into_iter().collect::<Result<_>>()?;
        model.remainder = summed(model.pieces.iter_mut().map(|piece| std::mem::take(&mut piece.remainder)));
        for (unit, bounds) in model.grouping.bounds.windows(2).enumerate() {
            model.n_rows += model.grouping.weight(unit) * (bounds[1] - bounds[0]) as f64;
            model.constant += model.grouping.weight(unit) * model.rows.constant(bounds[0]..bounds[1]);
        }
        Ok(model)
    }

    fn piece(&self, units: Range<usize>, compress: bool) -> Result<Piece> {
        let (rows, q, levels) = (self.grouping.rows(&units), self.effects.n_slots(), self.grouping.levels);
        let whole = self.rows.table(rows.clone());
        let columns = Vec::from_iter((0..whole.cols()).map(|j| whole.col(j)));
        let (width, all) = (columns.len(), Vec::from_iter(rows.clone()));
        let is_same = |&a: &usize, &b: &usize| {
            compress && (0..levels.cols()).all(|f| levels.col(f)[a] == levels.col(f)[b])
        };
        let (mut kept, mut entries, mut left) =
            (Vec::new(), Vec::new(), Matrix::zeros(rows.len(), width - q));
        let (mut rest, mut rotated, mut unit) = (Vec::new(), vec![0.0; q * width], units.start);
        for cell in all.chunk_by(is_same) {
            let run = cell[0] - rows.start..cell[0] - rows.start + cell.len();
            unit += usize::from(cell[0] >= self.grouping.bounds[unit + 1]);
            if cell.len() <= q {
                kept.extend(cell);
                entries.extend(run.flat_map(|i| columns.iter().map(move |column| column[i])));
                continue;
            }
            rotated.fill(0.0);
            rotate(&columns, q, run.clone(), &mut rest, &mut rotated);
            for (_, row) in
                rotated.chunks_exact(width).enumerate().filter(|(j, row)| *j == 0 || row[*j] != 0.0)
            {
                kept.push(cell[0]);
                entries.extend(row);
            }
            for (j, rest) in rest.chunks_exact(cell.len()).skip(q).enumerate() {
                add_scaled(&mut left.col_mut(j)[run.clone()], self.grouping.weight(unit).sqrt(), rest);
            }
        }
        Ok(Piece {
            layout: Layout::new(self.effects, &self.grouping, units, &kept)?,
            design: Matrix::from_fn(kept.len(), q, |i, j| entries[i * width + j]),
            table: Matrix::from_fn(width - q, kept.len(), |j, i| entries[i * width + q + j]),
            remainder: left.gram(),
        })
    }

    /// `Λ` and `σ`.
    fn unpack(&self, spread: &[f64]) -> (Matrix, f64) {
        let scale = spread[0].exp();
        (self.effects.root(spread).scaled(scale.recip()), scale)
    }

    /// Adds `∂ℓ/∂ψ` and `ℓ`, less the terms of the remainder and of the number of rows.
    fn tally(&self, solved: &Solved, spread: &[f64], contrasts: &Matrix, first: usize, tally: &mut Tally) {
        let (Piece { layout, design, .. }, scale) = (solved.piece, self.unpack(spread).1);
        let contrasts = contrasts.clone().scaled(scale.recip());
        let (modes, residuals) = (contrasts.t_dot(&solved.modes), contrasts.t_dot(&solved.residuals));
        let mut pulls = layout.spread(&solved.factor.selected_inverse(), &solved.loadings);
        for (pulls, columns) in pulls.iter_mut().zip(&layout.columns) {
            for (row, (pull, &column)) in pulls.iter_mut().zip(columns).enumerate() {
                *pull = (dot(residuals.col(row), modes.col(column as usize)) - *pull) / scale;
            }
        }
        for (j, (effect, slot)) in (1..).zip(self.effects.entries()) {
            tally.add_dot(first + j, design.col(effect), &pulls[slot]);
            let slopes = tally.totals.col(first + j).to_vec();
            add_scaled(tally.totals.col_mut(first), -spread[j], &slopes);
        }
        let last = first + spread.len();
        for (values, units) in [(&modes, &layout.column_units), (&residuals, &layout.row_units)] {
            let each = || values.as_slice().chunks_exact(values.rows());
            tally.add(first, units, each().map(|values| dot(values, values)));
            tally.add(last, units, each().map(|values| -0.5 * values[0] * values[0]));
        }
        tally.add(last, &layout.column_units, solved.factor.pivots().iter().map(|pivot| -0.5 * pivot.ln()));
    }

    /// `σ²vᵀV⁻¹v` for the working variates `v = (∂V/∂ψ)V⁻¹r`.
    fn average_information(&self, solved: &Solved, contrast: &[f64], scale: f64) -> Matrix {
        let (Piece { layout, design, .. }, loadings) = (solved.piece, &solved.loadings[..]);
        let of = |values: &Matrix| Vec::from_iter(values.t_apply(contrast).iter().map(|value| value / scale));
        let (modes, residuals, mut totals) =
            (of(&solved.modes), of(&solved.residuals), vec![0.0; layout.size()]);
        layout.project(
            &Vec::from_iter((0..design.cols()).map(|j| design.col(j).to_vec())),
            &residuals,
            &mut totals,
        );
        let mut working =
            layout.working(self.effects, 0, &Working { design, loadings, modes: &modes, totals: &totals });
        working.insert(0, residuals.iter().map(|residual| 2.0 * scale * residual).collect());
        let working = Matrix::from_fn(working.len(), layout.n_rows(), |j, row| working[j][row]);
        let (modes, residuals) = penalize(layout, loadings, &solved.factor, working);
        cross(layout, &modes, &residuals)
    }
}

/// `Uᵀ` and `Eᵀ` for any `Yᵀ`.
fn penalize(layout: &Layout, loadings: &[Vec<f64>], factor: &Factor, mut table: Matrix) -> (Matrix, Matrix) {
    let mut modes = Matrix::zeros(table.rows(), layout.size());
    layout.project(loadings, table.as_slice(), modes.as_mut_slice());
    factor.solve(&mut modes);
    layout.expand(loadings, -1.0, modes.as_slice(), table.as_mut_slice());
    (modes, table)
}

fn cross(layout: &Layout, modes: &Matrix, residuals: &Matrix) -> Matrix {
    layout.gram(modes, &layout.column_units).plus(1.0, &layout.gram(residuals, &layout.row_units))
}

impl Piece {
    fn solve(&self, effects: &Effects, root: &Matrix) -> Feasible<Solved<'_>> {
        let (loadings, mut values) = (effects.loadings(root, &self.design, 0), self.layout.identity());
        self.layout.add_cross(&loadings, &loadings, &mut values);
        let factor = self.layout.pattern.factor(values)?;
        let (modes, residuals) = penalize(&self.layout, &loadings, &factor, self.table.clone());
        Ok(Solved { piece: self, loadings, factor, modes, residuals })
    }
}

impl Covariance for Linear<'_> {
    fn lanes(&self) -> Option<Lanes> {
        let n_levels = || self.grouping.levels.col(0).chunk_by(u32::eq).count();
        let is_simple = self.effects.n_factors() == 1 && self.grouping.n_units == n_levels();
        is_simple.then(|| Lanes::new(self.effects, &self.grouping, &self.rows))
    }

    fn start(&self) -> Vec<f64> {
        [vec![(0.6_f64.sqrt() * self.rows.unit).ln()], self.effects.start(0.4)].concat()
    }

    fn solve(&self, request: Request) -> Feasible<Solution> {
        let (spread, (root, scale)) = (request.spread, self.unpack(request.spread));
        let solved = parallel::map(self.pieces.len(), |j| {
            let solved = self.pieces[j].solve(self.effects, &root)?;
            Ok((cross(&self.pieces[j].layout, &solved.modes, &solved.residuals), solved))
        });
        let (crosses, solved): (Vec<_>, Vec<_>) = solved.into_iter().collect::<Feasible<_>>()?;
        let precision = scale.powi(-2);
        let regression = request.regress(&summed(crosses).plus(1.0, &self.remainder).scaled(precision))?;
        let contrasts = &regression.contrasts;
        let (totals, curvatures): (Vec<_>, Vec<_>) = parallel::map(solved.len(), |j| {
            let mut tally = Tally::new(&self.pieces[j].layout, spread.len() + 1, false);
            self.tally(&solved[j], spread, contrasts, 0, &mut tally);
            let curvature = || self.average_information(&solved[j], contrasts.col(0), scale);
            (tally.totals, request.wants_curvature.then(curvature))
        })
        .into_iter()
        .unzip();
        let (mut totals, last) = (summed(totals).into_vec(), spread.len());
        let rest = contrasts.sandwich(&self.remainder).scaled(precision);
        totals[0] += rest.trace() - self.n_rows;
        totals[last] += self.constant - 0.5 * rest[(0, 0)] - self.n_rows * (0.5 * LN_2PI + spread[0]);
        let curvature = request.wants_curvature.then(|| {
            let mut curvature = summed(curvatures.into_iter().flatten()).scaled(0.5 * precision);
            curvature[(0, 0)] += 2.0 * rest[(0, 0)];
            curvature
        });
        Ok(Solution { regression, totals, curvature })
    }

    fn units(&self, spread: &[f64], regression: &Regression) -> Feasible<Matrix> {
        let (runs, (root, scale)) = (self.grouping.pieces(PIECE_ROWS), self.unpack(spread));
        let (p, last) = (regression.coefficients.len(), spread.len());
        let parts = parallel::map(runs.len(), |run| {
            let piece = self.piece(runs[run].clone(), false).map_err(|_| Infeasible::NotFinite)?;
            let (solved, mut tally) =
                (piece.solve(self.effects, &root)?, Tally::new(&piece.layout, p + last + 1, true));
            self.tally(&solved, spread, &regression.contrasts, p, &mut tally);
            let residuals = solved.residuals.t_apply(regression.contrasts.col(0));
            let fixed = piece.table.transpose().scaled(scale.powi(-2));
            (0..p).for_each(|j| tally.add_dot(j, fixed.col(j), &residuals));
            for (i, unit) in runs[run].clone().enumerate() {
                let rows = self.grouping.rows(&(unit..unit + 1));
                tally.totals[(i, p)] -= rows.len() as f64;
                tally.totals[(i, p + last)] -= rows.len() as f64 * (0.5 * LN_2PI + spread[0]);
                tally.totals[(i, p + last)] += self.rows.constant(rows);
            }
            Ok(tally.totals)
        });
        Ok(Matrix::stack_rows(&parts.into_iter().collect::<Feasible<Vec<_>>>()?))
    }

    fn effects(&self, spread: &[f64], coefficients: &[f64]) -> Feasible<Matrix> {
        let ((root, scale), mut table) = (self.unpack(spread), self.grouping.table(self.effects));
        let contrast = Vec::from_iter(coefficients.iter().map(|value| -value / scale).chain([scale.recip()]));
        for piece in &self.pieces {
            let solved = piece.solve(self.effects, &root)?;
            let (modes, inverse) = (solved.modes.t_apply(&contrast), solved.factor.selected_inverse());
            piece.layout.tabulate(self.effects, &self.effects.root(spread), &modes, &inverse, &mut table);
        }
        Ok(table)
    }
}
