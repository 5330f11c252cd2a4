//! The integral over `u` around its mode `û`: Laplace's approximation, or adaptive quadrature.
//!
//! With `H = RRᵀ`, `C = R⁻ᵀ` and standard normal nodes `x` of weight `w`, a unit has
//!
//! ```text
//! ℓ = ln Σ w exp(h(û + Cx) + ½ xᵀx) − ½ ln|H|
//! ```
//!
//! Let `E` average over the nodes in proportion to their terms. Besides the direct effect of the
//! parameters on `h`, `dℓ` has `E[∇h]ᵀdû − ½ tr(Ω dH)`. Here `Ω = CNCᵀ`, and `N` is symmetric with
//! the lower triangle of `I + E[x ∇hᵀ]C`. One node at 0 is Laplace's approximation, with `Ω = H⁻¹`.

use super::density::Terms;
use super::modes::{Conditional, Mode};
use crate::error::Feasible;
use crate::mixed::layout::{add_multiple, add_product};
use crate::numeric::cholesky::{backward, factor_small};
use crate::numeric::quadrature::Rule;
use crate::numeric::{add_scaled, simd};
use crate::params::transform::triangle;

type Table = Vec<Vec<f64>>;

pub struct Integral {
    /// For each unit, `ℓ + ½ ln|H|`.
    pub heights: Vec<f64>,
    /// For each argument, each row's `E[∂ℓ/∂η]`.
    pub slopes: Table,
    /// For each argument and slot, each row's `E[(u − û) ∂ℓ/∂η]`; empty for 0.
    pub pulls: Vec<Table>,
    /// `E[∇h]`.
    pub drift: Vec<f64>,
    /// The values of `Ω`.
    pub spread: Vec<f64>,
}

/// The nodes of a product rule, each with `ln w + ½ xᵀx`.
pub struct Grid {
    pub count: usize,
    pub nodes: Vec<(Vec<f64>, f64)>,
}

impl Grid {
    pub fn new(count: usize, dimensions: usize) -> Self {
        let (rule, mut nodes) = (Rule::hermite(count), vec![(Vec::new(), 0.0)]);
        for _ in 0..dimensions {
            let longer = nodes.iter().flat_map(|(node, weight): &(Vec<f64>, f64)| {
                let each = rule.nodes.iter().zip(&rule.log_weights);
                each.map(move |(&x, more)| ([&node[..], &[x]].concat(), weight + more + 0.5 * x * x))
            });
            nodes = longer.collect();
        }
        Self { count, nodes }
    }
}

/// Sums over the nodes, each weighted by its term relative to `exp(h(û))`.
struct Moments {
    /// For each cluster: of 1, of each `xᵢ`, and of each `xᵢxⱼ`.
    total: Vec<f64>,
    first: Table,
    second: Table,
    /// For each argument and row: of `∂ℓ/∂η`, and of its product with each `xᵢ`.
    slopes: Table,
    turns: Vec<Table>,
}

impl Conditional<'_> {
    pub fn integrate(&self, mode: &Mode, grid: &Grid) -> Feasible<Integral> {
        if grid.count > 1 {
            return self.adapt(mode, grid);
        }
        Ok(Integral {
            heights: mode.point.heights.clone(),
            slopes: (0..self.fixed.len()).map(|k| mode.point.terms.of([k]).to_vec()).collect(),
            pulls: vec![vec![Vec::new(); self.design.cols()]; self.fixed.len()],
            drift: vec![0.0; self.piece.layout.size()],
            spread: mode.factor.selected_inverse(),
        })
    }

    /// `Cᵢⱼ` at `i + qj`, for each cluster. With one factor, the values of `H` are a run of lower triangles.
    fn axes(&self, mode: &Mode) -> Feasible<Table> {
        let (q, count) = (self.design.cols(), self.piece.layout.n_units);
        if q == 1 {
            return Ok(vec![mode.factor.pivots().iter().map(|pivot| pivot.sqrt().recip()).collect()]);
        }
        let (mut axes, mut factor, mut axis) =
            (vec![vec![0.0; count]; q * q], vec![0.0; q * q], vec![0.0; q]);
        let places = Vec::from_iter(triangle(q).map(|(i, j)| i + q * j));
        for (cluster, values) in
            self.curvature(&mode.point.terms, false).chunks_exact(places.len()).enumerate()
        {
            places.iter().zip(values).for_each(|(&place, &value)| factor[place] = value);
            factor_small(&mut factor, q)?;
            for j in 0..q {
                axis.iter_mut().enumerate().for_each(|(i, entry)| *entry = f64::from(i == j));
                backward(&factor, &mut axis);
                (0..=j).for_each(|i| axes[i + q * j][cluster] = axis[i]);
            }
        }
        Ok(axes)
    }

    /// `strides[k][j]` is how far each row's argument `k` moves with `xⱼ`.
    fn moments(&self, mode: &Mode, grid: &Grid, centres: &Table, axes: &Table, strides: &[Table]) -> Moments {
        let (Self { model, piece, .. }, q) = (self, self.design.cols());
        let (rows, clusters) = (vec![0.0; piece.rows.len()], vec![0.0; piece.layout.n_units]);
        let mut sums = Moments {
            total: clusters.clone(),
            first: vec![clusters.clone(); q],
            second: vec![clusters.clone(); q * q],
            slopes: self.fixed.iter().map(|fixed| vec![0.0; fixed.len()]).collect(),
            turns: strides.iter().map(|strides| vec![rows.clone(); strides.len()]).collect(),
        };
        let (mut arguments, mut moved) =
            (mode.point.arguments.clone(), Terms::new(&model.names[1], rows.len()));
        let mut row_shares = vec![0.0; rows.len() + simd::WIDTH];
        let (mut shares, mut effect, mut each_row) = (clusters.clone(), clusters, rows);
        for (node, log_weight) in &grid.nodes {
            let is_centre = node.iter().all(|&x| x == 0.0);
            if !is_centre {
                for &k in &model.random {
                    arguments[k].copy_from_slice(&mode.point.arguments[k]);
                    node.iter()
                        .zip(&strides[k])
                        .for_each(|(&x, stride)| add_multiple(&mut arguments[k], x, stride));
                }
                piece.density.evaluate(&arguments, self.thresholds, &mut moved);
            }
            let terms = if is_centre { &mode.point.terms } else { &moved };
            for ((share, sum), top) in
                shares.iter_mut().zip(piece.unit_sums(terms.of([]))).zip(&mode.point.heights)
            {
                *share = sum - top + log_weight;
            }
            simd::dispatch(
                #[inline(always)]
                || {
                    for (i, centre) in centres.iter().enumerate() {
                        effect.copy_from_slice(centre);
                        (i..q).for_each(|j| add_scaled(&mut effect, node[j], &axes[i + q * j]));
                        shares.iter_mut().zip(&effect).for_each(|(share, u)| *share -= 0.5 * u * u);
                    }
                    // A node outside the range of the link has no density.
                    for share in &mut shares {
                        *share = if *share < 700.0 { simd::exp(*share) } else { 0.0 };
                    }
                    add_scaled(&mut sums.total, 1.0, &shares);
                    (0..q).for_each(|i| add_scaled(&mut sums.first[i], node[i], &shares));
                    (0..q * q).for_each(|at| {
                        add_scaled(&mut sums.second[at], node[at % q] * node[at / q], &shares)
                    });
                    piece.for_rows(&shares, &mut row_shares);
                    for &k in &model.used {
                        let slopes = &terms.of([k])[..each_row.len()];
                        for (row, (term, &share)) in each_row.iter_mut().zip(&row_shares).enumerate() {
                            let product = share * slopes[row];
                            *term = if share > 0.0 { product } else { 0.0 };
                        }
                        add_scaled(&mut sums.slopes[k], 1.0, &each_row);
                        sums.turns[k]
                            .iter_mut()
                            .zip(node)
                            .for_each(|(turn, &x)| add_scaled(turn, x, &each_row));
                    }
                },
            );
        }
        sums
    }

    fn adapt(&self, mode: &Mode, grid: &Grid) -> Feasible<Integral> {
        let (layout, random, q) = (&self.piece.layout, &self.model.random, self.design.cols());
        let for_rows =
            |values: &Vec<f64>| Vec::from_iter(layout.row_units.iter().map(|&unit| values[unit as usize]));
        let centres =
            Vec::from_iter((0..q).map(|i| mode.point.effects[i..].iter().step_by(q).copied().collect()));
        let (axes, mut strides) = (self.axes(mode)?, vec![Vec::new(); self.fixed.len()]);
        let row_axes = Vec::from_iter(axes.iter().map(for_rows));
        for &k in random {
            let stride = |j: usize| {
                products(layout.n_rows(), (0..=j).map(|i| (&self.loadings[k][i], &row_axes[i + q * j])))
            };
            strides[k] = (0..q).map(stride).collect();
        }
        let Moments { total, mut first, mut second, mut slopes, mut turns } =
            self.moments(mode, grid, &centres, &axes, &strides);
        let scales = Vec::from_iter(total.iter().map(|total| total.recip()));
        let rescale =
            |column: &mut Vec<f64>, scales: &[f64]| column.iter_mut().zip(scales).for_each(|(a, b)| *a *= b);
        first.iter_mut().chain(&mut second).for_each(|column| rescale(column, &scales));
        let scales = for_rows(&scales);
        slopes.iter_mut().chain(turns.iter_mut().flatten()).for_each(|column| rescale(column, &scales));

        let (count, mut drift) = (total.len(), vec![0.0; layout.size()]);
        random.iter().for_each(|&k| layout.project(&self.loadings[k], &slopes[k], &mut drift));
        for i in 0..q {
            let shift = products(count, (i..q).map(|j| (&axes[i + q * j], &first[j])));
            (0..count).for_each(|c| drift[c * q + i] -= centres[i][c] + shift[c]);
        }
        let mut middle = vec![Vec::new(); q * q];
        for (i, j) in triangle(q) {
            // `E[xᵢuₐ]` for each slot `a`, and then the prior's and the rows' parts of `Nᵢⱼ`.
            let moment = |a: usize| {
                products(
                    count,
                    (a..q).map(|l| (&axes[a + q * l], &second[i + q * l])).chain([(&first[i], &centres[a])]),
                )
            };
            let moments = Vec::from_iter((0..=j).map(moment));
            let prior = products(count, moments.iter().zip(&axes[q * j..]));
            let rows = products(layout.n_rows(), random.iter().map(|&k| (&strides[k][j], &turns[k][i])));
            middle[i + q * j] =
                self.piece.unit_sums(&rows).zip(prior).map(|(a, b)| f64::from(i == j) + a - b).collect();
        }
        let mut spread = vec![0.0; layout.pattern.n_entries()];
        for (at, (a, b)) in triangle(q).enumerate() {
            let half = |j: usize| {
                products(count, (a..q).map(|i| (&axes[a + q * i], &middle[i.max(j) + q * i.min(j)])))
            };
            let entries =
                products(count, Vec::from_iter((0..q).map(half)).iter().zip(axes[b..].iter().step_by(q)));
            spread[at..]
                .iter_mut()
                .step_by(q * (q + 1) / 2)
                .zip(entries)
                .for_each(|(value, entry)| *value = entry);
        }
        let pull = |turns: &Table, i: usize| {
            products(layout.n_rows(), turns.iter().zip(row_axes[i..].iter().step_by(q)))
        };
        let pulls = turns.iter().map(|turns| (0..turns.len()).map(|i| pull(turns, i)).collect()).collect();
        let heights = mode.point.heights.iter().zip(total).map(|(top, total)| top + total.ln()).collect();
        Ok(Integral { heights, slopes, pulls, drift, spread })
    }
}

/// `Σ left ∘ right`, of this length.
pub fn products<'a>(length: usize, pairs: impl Iterator<Item = (&'a Vec<f64>, &'a Vec<f64>)>) -> Vec<f64> {
    let mut total = vec![0.0; length];
    pairs.for_each(|(left, right)| add_product(&mut total, left, right));
    total
}
