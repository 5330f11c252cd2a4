//! Sparse factors of `A = I − ρW`: of its symmetric form if it has one, and otherwise of `AᵀA`.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::amd;

use super::Spatial;
use super::determinant::Nodes;
use super::weights::Weights;
use crate::error::{Error, Feasible, Result};
use crate::likelihood::Arrays;
use crate::numeric::sparse::{Factor, Pattern};
use crate::numeric::{Matrix, add_scaled};

/// The factored matrix less `I` has `ρ² square − ρ linear` at `(row, col)`, where `row ≤ col`.
struct Term {
    row: u32,
    col: u32,
    linear: f64,
    square: f64,
}

pub struct Map<'a> {
    pub weights: Weights<'a>,
    pub lower: f64,
    pub nodes: Nodes,
    /// When each area is eliminated.
    position: Vec<usize>,
    pattern: Pattern,
    terms: Vec<Term>,
    /// Of the terms, in the pattern.
    places: Vec<usize>,
}

/// A factor that takes and gives vectors in the order of the areas.
pub struct Factored<'a> {
    map: &'a Map<'a>,
    factor: Factor<'a>,
}

impl<'a> Map<'a> {
    pub fn new(model: &Spatial, data: &Arrays<'a>) -> Result<Self> {
        let weights = Weights::new(data)?;
        let terms = weights.roots.map_or_else(|| squared_terms(&weights), |roots| terms(&weights, roots));
        let too_dense = || {
            let size = weights.size();
            Error::Model(format!(
                "the {size} areas have too many or too distant neighbours for a sparse factor."
            ))
        };
        let position = positions(weights.size(), &terms).ok_or_else(too_dense)?;
        let moved = |area: u32| position[area as usize] as u32;
        let entries = Vec::from_iter(terms.iter().map(|term| (moved(term.row), moved(term.col))));
        let pattern = Pattern::new(weights.size(), &entries).map_err(|_| too_dense())?;
        let places = entries.iter().map(|&(i, j)| pattern.place(i as usize, j as usize)).collect();
        Ok(Self { weights, lower: model.lower, nodes: Nodes::default(), position, pattern, terms, places })
    }

    pub fn size(&self) -> usize {
        self.position.len()
    }

    /// With `added`, which may be empty, added to the diagonal.
    pub fn factor(&self, rho: f64, added: &[f64]) -> Feasible<Factored<'_>> {
        let (mut values, diagonal) = (vec![0.0; self.pattern.n_entries()], self.pattern.diagonal());
        diagonal.iter().for_each(|&place| values[place] = 1.0);
        self.position.iter().zip(added).for_each(|(&at, value)| values[diagonal[at]] += value);
        for (term, &place) in self.terms.iter().zip(&self.places) {
            values[place] += rho * (rho * term.square - term.linear);
        }
        Ok(Factored { map: self, factor: self.pattern.factor(values)? })
    }

    /// `A⁻¹ sides`.
    pub fn solve(&self, rho: f64, mut sides: Matrix) -> Feasible<Matrix> {
        let factor = self.factor(rho, &[])?;
        for j in 0..sides.cols() {
            let side = sides.col_mut(j);
            if let Some(roots) = self.weights.roots {
                side.iter_mut().zip(roots).for_each(|(value, root)| *value *= root);
                let solved = factor.solve(side);
                (0..side.len()).for_each(|i| side[i] = solved[i] / roots[i]);
            } else {
                let spread = self.weights.t_apply(side);
                add_scaled(side, -rho, &spread);
                let solved = factor.solve(side);
                side.copy_from_slice(&solved);
            }
        }
        Ok(sides)
    }
}

impl Factored<'_> {
    pub fn log_det(&self) -> f64 {
        self.factor.pivots().iter().map(|pivot| pivot.ln()).sum()
    }

    pub fn solve(&self, side: &[f64]) -> Vec<f64> {
        let mut moved = Matrix::zeros(1, side.len());
        self.map.position.iter().zip(side).for_each(|(&at, &value)| moved[(0, at)] = value);
        self.factor.solve(&mut moved);
        self.by_area(moved.as_slice())
    }

    /// Independent `noise`, given the inverse as its covariance.
    pub fn colored(&self, noise: &[f64]) -> Vec<f64> {
        self.by_area(&self.factor.colored(noise.to_vec()))
    }

    /// The diagonal of the inverse `Z`, and `tr(ZW)` for a symmetric `W`.
    pub fn variances(&self) -> (Vec<f64>, f64) {
        let (Map { position, pattern, terms, places, .. }, inverse) =
            (self.map, self.factor.selected_inverse());
        let copies = |term: &Term| if term.row == term.col { 1.0 } else { 2.0 };
        let trace =
            terms.iter().zip(places).map(|(term, &at)| copies(term) * term.linear * inverse[at]).sum();
        (position.iter().map(|&at| inverse[pattern.diagonal()[at]]).collect(), trace)
    }

    fn by_area(&self, values: &[f64]) -> Vec<f64> {
        self.map.position.iter().map(|&at| values[at]).collect()
    }
}

/// Those of the symmetric form of `A`, sorted by row and then column.
fn terms(weights: &Weights, roots: &[f64]) -> Vec<Term> {
    let mut terms = Vec::new();
    for i in 0..weights.size() {
        for (j, weight) in weights.row(i).filter(|&(j, _)| j >= i) {
            terms.push(Term {
                row: i as u32,
                col: j as u32,
                linear: weight * roots[i] / roots[j],
                square: 0.0,
            });
        }
    }
    terms
}

/// Those of `AᵀA = I − ρ(W + Wᵀ) + ρ²WᵀW`, in the same order.
fn squared_terms(weights: &Weights) -> Vec<Term> {
    let size = weights.size();
    let mut sources = vec![Vec::new(); size];
    (0..size).for_each(|i| weights.row(i).for_each(|(j, weight)| sources[j].push((i, weight))));
    let (mut terms, mut sums, mut touched) = (Vec::new(), vec![None::<[f64; 2]>; size], Vec::new());
    for (i, sources) in sources.iter().enumerate() {
        let mut add = |j: usize, power: usize, value: f64| {
            if j >= i {
                touched.extend(sums[j].is_none().then_some(j));
                sums[j].get_or_insert([0.0; 2])[power] += value;
            }
        };
        weights.row(i).for_each(|(j, weight)| add(j, 0, weight));
        for &(source, first) in sources {
            add(source, 0, first);
            weights.row(source).for_each(|(j, second)| add(j, 1, first * second));
        }
        touched.sort_unstable();
        for j in touched.drain(..) {
            let [linear, square] = sums[j].take().unwrap_or_default();
            terms.push(Term { row: i as u32, col: j as u32, linear, square });
        }
    }
    terms
}

/// An approximate minimum degree order. On a map it is found in far less time than the exact one.
fn positions(size: usize, terms: &[Term]) -> Option<Vec<usize>> {
    let mut starts = vec![0; size + 1];
    terms.iter().for_each(|term| starts[term.row as usize + 1] += 1);
    (0..size).for_each(|row| starts[row + 1] += starts[row]);
    let entries = Vec::from_iter(terms.iter().map(|term| term.col as usize));
    let graph = SymbolicSparseColMatRef::new_checked(size, size, &starts, None, &entries);
    let (mut order, mut position) = (vec![0; size], vec![0; size]);
    let mut buffer = MemBuffer::new(amd::order_scratch::<usize>(size, entries.len()));
    amd::order(&mut order, &mut position, graph, amd::Control::default(), MemStack::new(&mut buffer)).ok()?;
    Some(position)
}
