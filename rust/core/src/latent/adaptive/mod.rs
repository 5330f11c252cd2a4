//! Nodes around each row's posterior mode, scaled by the curvature there (Liu and Pierce, 1994).
//!
//! Up to four dimensions they are a Gauss–Hermite product. Beyond, they are a lattice with a random
//! shift for each row, so that the rows' errors are independent and a second shift measures them.

mod draws;
mod integrand;
mod points;
mod posterior;

use std::collections::BTreeMap;
use std::ops::Range;

pub use draws::draws;
pub use integrand::Frame;
pub use points::{MOST_EXACT, Points};

use self::integrand::{Integrand, Pattern};
use self::posterior::Placed;
use super::sums::{PerRow, Spread, Sums, Want};
use super::{Group, Rows, Values, Variable};
use crate::error::Feasible;
use crate::numeric::{Matrix, add_scaled};
use crate::parallel;

/// Rows for one thread.
const GRAIN: usize = 96;

/// A group's rows, sorted by their pattern of gaps.
pub struct Adaptive {
    patterns: Vec<Pattern>,
    /// Each one's pattern and row.
    members: Vec<(usize, usize)>,
    pub dimensions: usize,
}

/// The nodes of all rows.
#[derive(Clone, Copy)]
pub struct Placement<'a> {
    /// For each member.
    pub frames: &'a [Frame],
    /// For each number of dimensions.
    pub points: &'a [Points],
    pub seed: u64,
}

impl Adaptive {
    pub fn new(group: &Group, data: &Rows, rows: &[usize]) -> Self {
        let columns = Vec::from_iter(group.variables.iter().filter_map(|variable| match variable {
            Variable::Normal(column) => Some(*column),
            _ => None,
        }));
        let (mut known, mut patterns) = (BTreeMap::new(), Vec::new());
        let mut members = Vec::from_iter(rows.iter().map(|&row| {
            let gaps = Vec::from_iter(
                columns.iter().copied().filter(|&column| data.values.col(column)[row].is_nan()),
            );
            let pattern = known.entry(gaps).or_insert_with_key(|gaps| {
                patterns.push(Pattern::new(group, |column| !gaps.contains(&column)));
                patterns.len() - 1
            });
            (*pattern, row)
        }));
        members.sort_unstable();
        Self {
            dimensions: patterns.iter().map(|pattern| pattern.dimensions).max().unwrap_or(0),
            patterns,
            members,
        }
    }

    /// The points of a level, for each number of dimensions that a row has.
    pub fn points(&self, level: usize) -> Vec<Points> {
        let is_used = |size: usize| self.patterns.iter().any(|pattern| pattern.dimensions == size);
        (0..=self.dimensions).map(|size| Points::new(if is_used(size) { size } else { 0 }, level)).collect()
    }

    /// Each member's peak, found from `earlier` ones if there are any.
    pub fn frames(&self, values: &Values, data: &Rows, earlier: Option<&[Frame]>) -> Feasible<Vec<Frame>> {
        let all = Vec::from_iter(0..self.members.len());
        self.map(values, data, &all, &|integrand, member| match integrand.pattern.dimensions {
            0 => Ok(Frame { mode: Vec::new(), root: Matrix::default() }),
            _ => integrand.highest_peak(earlier.map(|frames| &frames[member].mode[..])),
        })
    }

    pub fn sums(
        &self,
        values: &Values,
        at: Placement,
        data: &Rows,
        weights: Option<&[f64]>,
        want: Want,
    ) -> Feasible<Sums> {
        let task = |members: Range<usize>| {
            let (mut sums, mut spread) = (Sums::zeros(values.width(), want), Spread::new(values.width()));
            for run in Vec::from_iter(members).chunk_by(|&a, &b| self.members[a].0 == self.members[b].0) {
                let mut integrand = Integrand::new(values, &self.patterns[self.members[run[0]].0])?;
                let size = integrand.margin.known.len();
                let (mut moments, mut count) = (Matrix::zeros(size, size), 0.0);
                for &member in run {
                    let row = self.members[member].1;
                    let weight = weights.map_or(1.0, |weights| weights[row]);
                    if weight == 0.0 && want > Want::Densities {
                        continue;
                    }
                    integrand.load(data, row);
                    let placed = self.place(at, member);
                    let expected = integrand.expect(&placed, (want > Want::Densities).then_some(1));
                    sums.loglik += if weight == 0.0 { 0.0 } else { weight * expected.log_density };
                    if want == Want::Densities {
                        sums.densities.push((row, expected.log_density));
                        continue;
                    }
                    add_scaled(&mut sums.gradient, weight, &expected.gradient);
                    integrand.add_moments(&expected, weight, &mut moments);
                    count += weight;
                    if want >= Want::Complete
                        && (integrand.pattern.dimensions > 0 || !integrand.outcomes.is_empty())
                    {
                        integrand.add_scores(
                            &placed,
                            expected.log_density,
                            &mut spread,
                            &mut sums.complete,
                            weight,
                        );
                        spread.close(if want == Want::Missing { weight } else { 0.0 });
                    }
                }
                let information = (want >= Want::Complete).then_some(&mut sums.complete);
                integrand.margin.accumulate(&moments, count, &mut sums.gradient, information);
            }
            Ok(if want == Want::Missing { Sums { missing: spread.finish(), ..sums } } else { sums })
        };
        let grain = GRAIN.max(self.members.len() / 64);
        parallel::reduce(0..self.members.len(), grain, &task, &|a: Feasible<Sums>, b| Ok(a?.plus(b?)))
    }

    /// A column for each of `rows`, which are in ascending order.
    pub fn per_row(
        &self,
        values: &Values,
        at: Placement,
        data: &Rows,
        rows: &[usize],
        what: PerRow,
    ) -> Feasible<Matrix> {
        let position = |member: usize| rows.binary_search(&self.members[member].1).ok();
        let members = Vec::from_iter((0..self.patterns.len()).flat_map(|pattern| {
            let after = |row: Option<&usize>, last: usize| {
                self.members.partition_point(|&own| own < (pattern, row.map_or(0, |row| row + last)))
            };
            (after(rows.first(), 0)..after(rows.last(), 1)).filter(|&member| position(member).is_some())
        }));
        let columns = self.map(values, data, &members, &|integrand, member| {
            let order = usize::from(what == PerRow::Scores);
            let mut expected = integrand.expect(&self.place(at, member), Some(order));
            if what == PerRow::Moments {
                return Ok(integrand.latent_moments(&expected));
            }
            let size = integrand.margin.known.len();
            let mut moments = Matrix::zeros(size, size);
            integrand.add_moments(&expected, 1.0, &mut moments);
            integrand.margin.accumulate(&moments, 1.0, &mut expected.gradient, None);
            Ok(expected.gradient)
        })?;
        let width = if what == PerRow::Scores { values.width() } else { 2 * values.group.latents().len() };
        let mut result = Matrix::zeros(width, rows.len());
        for (place, column) in members.into_iter().filter_map(position).zip(columns) {
            result.col_mut(place).copy_from_slice(&column);
        }
        Ok(result)
    }

    fn place<'a>(&self, at: Placement<'a>, member: usize) -> Placed<'a> {
        let (pattern, row) = self.members[member];
        let points = &at.points[self.patterns[pattern].dimensions];
        Placed { points, frame: &at.frames[member], shift: points.shift(at.seed, row) }
    }

    /// Calls `each` with the loaded integrand of each of `members`.
    fn map<T: Send>(
        &self,
        values: &Values,
        data: &Rows,
        members: &[usize],
        each: &(dyn Fn(&mut Integrand, usize) -> Feasible<T> + Sync),
    ) -> Feasible<Vec<T>> {
        let runs = members.chunk_by(|&a, &b| self.members[a].0 == self.members[b].0);
        let runs = Vec::from_iter(runs.flat_map(|run| run.chunks(GRAIN)));
        let found = parallel::map(runs.len(), |run| {
            let mut integrand = Integrand::new(values, &self.patterns[self.members[runs[run][0]].0])?;
            let one = |&member: &usize| {
                integrand.load(data, self.members[member].1);
                each(&mut integrand, member)
            };
            runs[run].iter().map(one).collect::<Feasible<Vec<T>>>()
        });
        Ok(found.into_iter().collect::<Feasible<Vec<_>>>()?.into_iter().flatten().collect())
    }
}
