//! Counts with a conditionally autoregressive effect for each area, by Laplace's approximation.
//!
//! ```text
//! η = Xβ + offset + σv     v ~ N(0, A⁻¹)     H = A − σ² diag(l″)
//! ℓ = Σ l(η) − ½vᵀAv + ½ln|A| − ½ln|H|     at the mode, where σl′ = Av
//! ```
//!
//! The tables are `columns` (`X`), `counts` (count, trials, offset) and `areas`, which has each row's area:
//! an area may lack a row. The parameters are `β`, `ρ`, `ln σ` and any log dispersion.

use super::map::{Factored, Map};
use super::stretched::Areal;
use super::{Spatial, column, table};
use crate::error::{Feasible, Infeasible, Result};
use crate::family::response::{Derivatives, Order, Response, Rows};
use crate::likelihood::{Answer, Arrays};
use crate::numeric::random::Stream;
use crate::numeric::simd::BLOCK;
use crate::numeric::{Columns, Matrix, add_scaled, dot};
use crate::parallel;

const MOST_STEPS: usize = 200;
/// The starts after the first: `ρ` as a share of the way to an end of its range, and what is added to `ln σ`
/// and to a log dispersion. Weak effects can have a maximum near each end of `ρ`, and one between. The last
/// two give the effects all the overdispersion, which they and a dispersion compete for.
const OTHER_STARTS: [[f64; 3]; 6] = [
    [0.05, -1.5, 1.0],
    [0.95, -1.5, 1.0],
    [0.999, -2.5, 1.0],
    [-0.95, -1.5, 1.0],
    [0.05, 0.0, -3.0],
    [0.8, 0.0, -3.0],
];

pub struct Counts<'a> {
    model: &'a Spatial,
    response: Response,
    map: Map<'a>,
    columns: Matrix,
    counts: Columns<'a>,
    areas: &'a [u32],
    constant: f64,
    /// Where each search for the mode begins. It never depends on earlier calls, so neither does a result.
    anchor: Vec<f64>,
}

/// The integrand at some `v`. Its vectors have an entry for each area.
struct Integrand {
    effects: Vec<f64>,
    /// `Wv`.
    lagged: Vec<f64>,
    value: f64,
    /// `l′`, `l″` and `l‴`.
    in_predictor: [Vec<f64>; 3],
    /// The derivatives of `l`, `l′` and `l″` in the log dispersion.
    in_dispersion: [Vec<f64>; 3],
}

impl<'a> Counts<'a> {
    pub fn new(model: &'a Spatial, response: Response, data: &Arrays<'a>) -> Result<Self> {
        let (map, columns) = (Map::new(model, data)?, table(data, "columns")?);
        let (counts, areas) = (data.floats("counts")?, data.labels("areas")?.col(0));
        let constant = counts.col(0).iter().zip(counts.col(1)).map(|(&y, &n)| response.constant(y, n)).sum();
        Ok(Self { model, response, anchor: vec![0.0; map.size()], map, columns, counts, areas, constant })
    }

    /// `ρ` and `σ`.
    fn spread(&self, params: &[f64]) -> (f64, f64) {
        (params[self.model.place], params[self.model.place + 1].exp())
    }

    fn integrand(&self, params: &[f64], fixed: &[f64], effects: Vec<f64>) -> Integrand {
        let ((rho, sd), lagged) = (self.spread(params), self.map.weights.apply(&effects));
        let zeros = || [0; 3].map(|_| vec![0.0; effects.len()]);
        let (mut in_predictor, mut in_dispersion, mut terms) = (zeros(), zeros(), Derivatives::default());
        let mut value = -0.5 * (dot(&effects, &effects) - rho * dot(&effects, &lagged));
        for block in parallel::blocks(0..fixed.len(), BLOCK) {
            let predictor =
                Vec::from_iter(block.clone().map(|i| fixed[i] + sd * effects[self.areas[i] as usize]));
            let (values, trials) = (&self.counts.col(0)[block.clone()], &self.counts.col(1)[block.clone()]);
            let dispersion = &params[self.model.place + 2..];
            let rows = Rows { values, trials, predictor: &predictor, dispersion, ..Rows::default() };
            self.response.evaluate(&rows, Order::Third, &mut terms);
            value += terms.of(0, 0, 0)[..block.len()].iter().sum::<f64>();
            for order in 0..3 {
                let (own, mixed) = (terms.of(order + 1, 0, 0), terms.of(order, 1, 0));
                for (i, &area) in self.areas[block.clone()].iter().enumerate() {
                    (in_predictor[order][area as usize], in_dispersion[order][area as usize]) =
                        (own[i], mixed[i]);
                }
            }
        }
        Integrand { effects, lagged, value, in_predictor, in_dispersion }
    }

    /// The mode by Newton's method, with the factor of `H` there.
    fn mode(&self, params: &[f64]) -> Feasible<(Integrand, Factored<'_>)> {
        let ((rho, sd), mut fixed) = (self.spread(params), self.columns.apply(&params[..self.model.place]));
        add_scaled(&mut fixed, 1.0, self.counts.col(2));
        let (mut at, mut previous) = (self.integrand(params, &fixed, self.anchor.clone()), f64::INFINITY);
        for _ in 0..MOST_STEPS {
            let [first, second, _] = &at.in_predictor;
            let factor = self.map.factor(rho, &Vec::from_iter(second.iter().map(|bend| -sd * sd * bend)))?;
            let pull = |i: usize| sd * first[i] - at.effects[i] + rho * at.lagged[i];
            let step = factor.solve(&Vec::from_iter((0..first.len()).map(pull)));
            let longest = step.iter().fold(0.0, |longest, change| change.abs().max(longest));
            let moved = |length: f64| {
                let mut effects = at.effects.clone();
                add_scaled(&mut effects, length, &step);
                self.integrand(params, &fixed, effects)
            };
            // Rounding can keep the steps from getting shorter.
            if longest < 1e-11 || (longest < 1e-7 && longest > 0.5 * previous) {
                return Ok((moved(1.0), factor));
            }
            let (full, least) = ((3.0 / (sd * longest)).min(1.0), at.value - 1e-11 * (1.0 + at.value.abs()));
            let mut tries = (0..30).map(|halvings| moved(full * 0.5_f64.powi(halvings)));
            let next = tries.find(|next| next.value >= least || sd * longest < 1e-3);
            (at, previous) = (next.ok_or(Infeasible::NotFinite)?, longest);
        }
        Err(Infeasible::NotFinite)
    }

    /// The mode of `σv`, its variance given the parameters, and its derivatives in `β`.
    pub fn effects(&self, params: &[f64]) -> Result<Answer> {
        let ((at, factor), sd) = (self.mode(params)?, self.spread(params).1);
        let slope = |j: usize| {
            let mut side = vec![0.0; self.map.size()];
            for (&area, value) in self.areas.iter().zip(self.columns.col(j)) {
                side[area as usize] = sd * sd * at.in_predictor[1][area as usize] * value;
            }
            factor.solve(&side)
        };
        let slopes = Matrix::from_columns(self.map.size(), &Vec::from_iter((0..self.model.place).map(slope)));
        let variances = column(factor.variances().0).scaled(sd * sd);
        Ok(Answer::from([
            ("means", column(at.effects).scaled(sd)),
            ("variances", variances),
            ("slopes", slopes),
        ]))
    }
}

impl Areal for Counts<'_> {
    /// With `Z = H⁻¹`, `−½ln|H|` moves with `η` by `t = ½σ² diag(Z) l‴`. The mode moves by `Z` times the
    /// change in `σl′ − Av`, so that change counts with the weights `s = σZt`.
    fn evaluate(&self, params: &[f64], gradient: &mut [f64]) -> Feasible<f64> {
        let ((rho, sd), place) = (self.spread(params), self.model.place);
        let ([log_det, slope, _], (at, factor)) = (self.map.log_det(rho)?, self.mode(params)?);
        let ((variances, trace), [first, second, third]) = (factor.variances(), &at.in_predictor);
        let through = Vec::from_iter(variances.iter().zip(third).map(|(z, third)| 0.5 * sd * sd * z * third));
        let shares = column(factor.solve(&through)).scaled(sd).into_vec();
        let pulls =
            Vec::from_iter((0..shares.len()).map(|i| first[i] + through[i] + sd * shares[i] * second[i]));
        let by_row = Vec::from_iter(self.areas.iter().map(|&area| pulls[area as usize]));
        gradient[..place].copy_from_slice(&self.columns.t_apply(&by_row));
        gradient[place] = 0.5 * (dot(&at.effects, &at.lagged) + slope + trace) + dot(&shares, &at.lagged);
        gradient[place + 1] =
            sd * (dot(&at.effects, &pulls) + dot(&shares, first) + sd * dot(&variances, second));
        if let Some(entry) = gradient.get_mut(place + 2) {
            let [own, first, second] = &at.in_dispersion;
            *entry =
                own.iter().sum::<f64>() + sd * dot(&shares, first) + 0.5 * sd * sd * dot(&variances, second);
        }
        Ok(at.value + self.constant + 0.5 * (log_det - factor.log_det()))
    }

    fn start(&self, index: usize, stream: &mut Stream) -> Vec<f64> {
        let &Spatial { place, lower, .. } = self.model;
        let Some(&[share, sd, dispersion]) = index.checked_sub(1).and_then(|j| OTHER_STARTS.get(j)) else {
            return self.model.scattered(place, index, stream);
        };
        let mut start = self.model.start.clone();
        start[place] = if share < 0.0 { -share * lower } else { share };
        start[place + 1..].iter_mut().zip([sd, dispersion]).for_each(|(value, shift)| *value += shift);
        start
    }

    fn n_starts(&self) -> usize {
        let has_dispersion = self.model.start.len() > self.model.place + 2;
        1 + OTHER_STARTS.len() - if has_dispersion { 0 } else { 2 }
    }

    fn anchor(&mut self, params: &[f64]) {
        if let Ok(effects) = self.mode(params).map(|(at, _)| at.effects) {
            self.anchor = effects;
        }
    }
}
