//! The sparse matrix `W`, and the ends of its spectrum.

use rand::RngExt;

use crate::control::Control;
use crate::error::Result;
use crate::likelihood::Arrays;
use crate::numeric::{add_scaled, dot, random};

const MOST_LANCZOS_STEPS: usize = 4096;

pub struct Weights<'a> {
    starts: Vec<usize>,
    columns: &'a [u32],
    values: &'a [f64],
    /// `rᵢWᵢⱼ/rⱼ` is symmetric. None if no scaling makes it so.
    pub roots: Option<&'a [f64]>,
}

impl<'a> Weights<'a> {
    pub fn new(data: &Arrays<'a>) -> Result<Self> {
        let (pairs, roots) = (data.labels("pairs")?, data.floats("roots")?.col(0));
        let mut starts = vec![0; roots.len() + 1];
        pairs.col(0).iter().for_each(|&row| starts[row as usize + 1] += 1);
        (0..roots.len()).for_each(|row| starts[row + 1] += starts[row]);
        let (values, roots) = (data.floats("weights")?.col(0), (roots[0] > 0.0).then_some(roots));
        Ok(Self { starts, columns: pairs.col(1), values, roots })
    }

    pub fn size(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn row(&self, i: usize) -> impl Iterator<Item = (usize, f64)> {
        let run = self.starts[i]..self.starts[i + 1];
        self.columns[run.clone()].iter().zip(&self.values[run]).map(|(&j, &value)| (j as usize, value))
    }

    pub fn is_island(&self, i: usize) -> bool {
        self.starts[i] == self.starts[i + 1]
    }

    pub fn entry(&self, i: usize, j: usize) -> f64 {
        let found = self.columns[self.starts[i]..self.starts[i + 1]].binary_search(&(j as u32));
        found.map_or(0.0, |place| self.values[self.starts[i] + place])
    }

    /// `W vector`.
    pub fn apply(&self, vector: &[f64]) -> Vec<f64> {
        (0..self.size()).map(|i| self.row(i).map(|(j, weight)| weight * vector[j]).sum()).collect()
    }

    /// `Wᵀ vector`.
    pub fn t_apply(&self, vector: &[f64]) -> Vec<f64> {
        let mut result = vec![0.0; self.size()];
        for (i, value) in vector.iter().enumerate() {
            self.row(i).for_each(|(j, weight)| result[j] += weight * value);
        }
        result
    }

    /// The least and greatest eigenvalue by Lanczos's method, for a `W` with `roots`.
    ///
    /// Its estimates approach from within, so each is moved out by what the later half of the steps
    /// added to it. Only the least is sought if `W` is `standardized`, and roughly: no estimate lies there.
    pub fn spectrum(&self, standardized: bool, control: &Control) -> Result<[f64; 2]> {
        let Some(roots) = self.roots else { return Ok([-1.0, 1.0]) };
        // `W` is self-adjoint in this inner product.
        let inner = |a: &[f64], b: &[f64]| -> f64 {
            a.iter().zip(b).zip(roots).map(|((a, b), root)| a * b * root * root).sum()
        };
        let mut stream = random::stream(0, 0);
        let mut next = Vec::from_iter(roots.iter().map(|root| stream.random_range(-0.5..1.5) / root));
        let (mut current, mut length) = (vec![0.0; self.size()], inner(&next, &next).sqrt());
        let (mut diagonal, mut beside, mut earlier) = (Vec::new(), vec![0.0], [0.0; 2]);
        loop {
            control.check()?;
            next.iter_mut().for_each(|value| *value /= length);
            let mut image = self.apply(&next);
            add_scaled(&mut image, -length, &current);
            let own = inner(&image, &next);
            add_scaled(&mut image, -own, &next);
            (length, current, next) = (inner(&image, &image).sqrt(), next, image);
            diagonal.push(own);
            beside.push(length);
            let (steps, is_spanned) = (diagonal.len(), length < 1e-11);
            if !is_spanned && (steps < 8 || !steps.is_power_of_two()) {
                continue;
            }
            let ends = [1, steps].map(|rank| eigenvalue(&diagonal, &beside, rank));
            let moved = [0, 1].map(|end| if is_spanned { 0.0 } else { (ends[end] - earlier[end]).abs() });
            let [least, most] = [ends[0] - moved[0] - 1e-11, ends[1] + moved[1] + 1e-11];
            let is_last = is_spanned || steps >= MOST_LANCZOS_STEPS;
            if standardized && (is_last || ends[0] < -0.98 || moved[0] < 1e-4) {
                return Ok([if ends[0] < -0.98 { -1.0 } else { least.max(-1.0) }, 1.0]);
            } else if is_last || moved[0].max(moved[1]) < 1e-8 * (most - least) {
                return Ok([least, most]);
            }
            earlier = ends;
        }
    }
}

/// Eigenvalue number `rank`, from 1, of a tridiagonal matrix, by bisection on Sturm's count.
/// `beside[k]` joins rows `k − 1` and `k`.
fn eigenvalue(diagonal: &[f64], beside: &[f64], rank: usize) -> f64 {
    let reach = (dot(diagonal, diagonal) + 2.0 * dot(beside, beside)).sqrt();
    let (mut low, mut high) = (-reach, reach);
    for _ in 0..64 {
        let (middle, mut pivot, mut n_below) = (0.5 * (low + high), 1.0, 0);
        for (own, link) in diagonal.iter().zip(beside) {
            pivot = own - middle - link * link / pivot;
            n_below += usize::from(pivot < 0.0);
        }
        if n_below >= rank { high = middle } else { low = middle }
    }
    high
}
