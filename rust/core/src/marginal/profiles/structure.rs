//! The parameters of the 14 covariance structures (Celeux and Govaert, 1995), and their M-step.
//!
//! ```text
//! Σₖ = U Tₖ diag(exp dₖ) Tₖᵀ U      dₖⱼ = vₖ + aₖⱼ      Σⱼ aₖⱼ = 0
//! ```
//!
//! The log volume `v`, the log shape `a` and the frame `T` are each absent, equal across classes,
//! or variable. The data are standardized; the diagonal `U` restores their relative units for the
//! structures that depend on them. The parameters are all means, then volumes, shapes and frames.

use serde::Deserialize;

use super::frame::Frame;
use crate::error::{Feasible, Infeasible};
use crate::marginal::normal::Density;
use crate::numeric::Matrix;

/// One letter of a code such as "VEI".
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub enum Sharing {
    #[serde(rename = "I")]
    Identity,
    #[serde(rename = "E")]
    Equal,
    #[serde(rename = "V")]
    Variable,
}

use Sharing::{Equal, Identity, Variable};

#[derive(Debug, Clone)]
pub(super) struct Structure {
    pub n_classes: usize,
    /// The number of variables.
    pub size: usize,
    /// Of the volume, the shape and the frame.
    pub sharing: [Sharing; 3],
    pub frame: Frame,
    /// The diagonal of `U`.
    pub units: Vec<f64>,
    /// Means, volumes, shapes and frames.
    sections: [Section; 4],
}

#[derive(Debug, Clone, Copy)]
struct Section {
    start: usize,
    /// Parameters for one class.
    width: usize,
    copies: usize,
}

impl Section {
    fn of(&self, class: usize) -> std::ops::Range<usize> {
        let start = self.start + class % self.copies * self.width;
        start..start + self.width
    }

    fn end(&self) -> usize {
        self.start + self.copies * self.width
    }
}

/// One class. Its own coordinates are the mean, then `d`, then the entries of the frame.
#[derive(Debug, Clone)]
pub(super) struct Class {
    pub mean: Vec<f64>,
    /// `exp d`.
    pub spreads: Vec<f64>,
    /// `T`; empty for a diagonal structure.
    pub axes: Matrix,
}

/// A class's weight, mean, and weighted sum of squares about that mean.
pub(in crate::marginal) struct Scatter {
    pub count: f64,
    pub mean: Vec<f64>,
    /// For a diagonal structure, one column with the diagonal.
    pub squares: Matrix,
}

impl Structure {
    pub fn density(&self, class: &Class) -> Feasible<Density> {
        Density::new(class.mean.clone(), self.covariance(class), self.is_diagonal(), |_| 1.0)
    }

    /// `scales` are the standard deviations that the variables were divided by.
    pub fn new(sharing: [Sharing; 3], scales: &[f64], n_classes: usize) -> Self {
        let (size, [volume, shape, orientation]) = (scales.len(), sharing);
        let frame = match orientation {
            Identity => Frame::Diagonal,
            _ if orientation == shape => Frame::Triangle,
            _ => Frame::Rotation,
        };
        let (has_units, typical) = (shape == Identity || frame == Frame::Rotation, geometric_mean(scales));
        let units = scales.iter().map(|scale| if has_units { typical / scale } else { 1.0 }).collect();
        let mut start = 0;
        let widths = [(Variable, size), (volume, 1), (shape, size - 1), (orientation, size * (size - 1) / 2)];
        let sections = widths.map(|(sharing, width)| {
            let width = if sharing == Identity { 0 } else { width };
            let section = Section { start, width, copies: if sharing == Variable { n_classes } else { 1 } };
            start = section.end();
            section
        });
        Self { n_classes, size, sharing, frame, units, sections }
    }

    pub fn n_params(&self) -> usize {
        self.sections[3].end()
    }

    pub fn is_diagonal(&self) -> bool {
        self.frame == Frame::Diagonal
    }

    /// The entries of a covariance matrix that are not always 0: the diagonal, then those below it.
    pub fn pairs(&self) -> Vec<(usize, usize)> {
        (0..self.size).map(|j| (j, j)).chain(self.frame.entries(self.size)).collect()
    }

    /// The terms of the linear map to a class's own coordinates: coordinate, parameter and factor.
    pub fn links(&self, class: usize) -> Vec<(usize, usize, f64)> {
        let (size, [means, volume, shape, frame]) =
            (self.size, self.sections.map(|section| section.of(class)));
        let mut links: Vec<_> = means.enumerate().map(|(j, param)| (j, param, 1.0)).collect();
        links.extend((0..size).map(|j| (size + j, volume.start, 1.0)));
        links.extend((1..).zip(shape).flat_map(|(j, param)| [(size + j, param, 1.0), (size, param, -1.0)]));
        links.extend((2 * size..).zip(frame).map(|(own, param)| (own, param, 1.0)));
        links
    }

    pub fn class(&self, params: &[f64], class: usize) -> Class {
        let [mean, volume, shape, frame] = self.sections.map(|section| &params[section.of(class)]);
        let log =
            |j: usize| if j == 0 { -shape.iter().sum::<f64>() } else { *shape.get(j - 1).unwrap_or(&0.0) };
        let spreads = (0..self.size).map(|j| (volume[0] + log(j)).exp()).collect();
        Class { mean: mean.to_vec(), spreads, axes: self.frame.axes(frame, self.size) }
    }

    pub fn classes(&self, params: &[f64]) -> Vec<Class> {
        (0..self.n_classes).map(|class| self.class(params, class)).collect()
    }

    /// A class with the mean and variances of the standardized data, and no covariances.
    pub fn plain_class(&self) -> Class {
        let axes = Matrix::identity(if self.is_diagonal() { 0 } else { self.size });
        Class {
            mean: vec![0.0; self.size],
            spreads: self.units.iter().map(|unit| unit.powi(-2)).collect(),
            axes,
        }
    }

    /// `Z = U T diag(exp d/2)`, so that `Σ = ZZᵀ`. Not for a diagonal structure.
    pub fn root(&self, class: &Class) -> Matrix {
        let deviations: Vec<f64> = class.spreads.iter().map(|spread| spread.sqrt()).collect();
        Matrix::from_fn(self.size, self.size, |i, j| self.units[i] * class.axes[(i, j)] * deviations[j])
    }

    /// `Σ`, or one column with its diagonal for a diagonal structure.
    pub fn covariance(&self, class: &Class) -> Matrix {
        if self.is_diagonal() {
            return Matrix::from_fn(self.size, 1, |j, _| self.units[j].powi(2) * class.spreads[j]);
        }
        let root = self.root(class);
        root.dot_t(&root)
    }

    /// Raises the likelihood of the `scatters` from `classes`, by turns in the frames, shapes and
    /// volumes. Structures whose maximum has no closed form take up to `rounds` turns.
    pub fn maximize(
        &self,
        mut classes: Vec<Class>,
        scatters: Vec<Scatter>,
        rounds: usize,
    ) -> Feasible<Vec<f64>> {
        let (mut counts, mut squares) = (Vec::new(), Vec::new());
        let scales: Vec<f64> = self.units.iter().map(|unit| unit.recip()).collect();
        for (class, scatter) in classes.iter_mut().zip(scatters) {
            class.mean = scatter.mean;
            counts.push(scatter.count);
            squares.push(match self.frame {
                Frame::Diagonal => {
                    Matrix::from_fn(self.size, 1, |j, _| scatter.squares[(j, 0)] * scales[j].powi(2))
                }
                _ => scatter.squares.rescaled(&scales),
            });
        }
        let is_iterative = self.frame == Frame::Rotation || self.sharing[..2] == [Variable, Equal];
        let together = if self.sharing[2] == Equal { self.n_classes } else { 1 };
        for _ in 0..if is_iterative { rounds } else { 1 } {
            let mut along = Vec::new();
            for (classes, squares) in classes.chunks_mut(together).zip(squares.chunks(together)) {
                along.extend(self.frame.turn(classes, squares)?);
            }
            self.stretch(&mut classes, &along, &counts);
        }
        let params = self.pack(&classes);
        if params.iter().all(|param| param.is_finite()) {
            Ok(params)
        } else {
            Err(Infeasible::NotPositiveDefinite)
        }
    }

    /// The best shapes, then volumes, given each class's sums of squares `along` its axes.
    fn stretch(&self, classes: &mut [Class], along: &[Vec<f64>], counts: &[f64]) {
        let mut pooled = vec![0.0; self.size];
        for (class, along) in classes.iter().zip(along) {
            crate::numeric::add_scaled(&mut pooled, geometric_mean(&class.spreads).recip(), along);
        }
        let (round, mut totals) = (vec![1.0; self.size], Vec::new());
        for (class, along) in classes.iter_mut().zip(along) {
            let shape = [&round, &pooled, along][self.sharing[1] as usize];
            let typical = geometric_mean(shape);
            class.spreads = shape.iter().map(|spread| spread / typical).collect();
            totals.push(along.iter().zip(&class.spreads).map(|(sum, spread)| sum / spread).sum::<f64>());
        }
        let common = totals.iter().sum::<f64>() / counts.iter().sum::<f64>();
        for (k, class) in classes.iter_mut().enumerate() {
            let volume =
                if self.sharing[0] == Equal { common } else { totals[k] / counts[k] } / self.size as f64;
            class.spreads.iter_mut().for_each(|spread| *spread *= volume);
        }
    }

    fn pack(&self, classes: &[Class]) -> Vec<f64> {
        let (mut params, [means, volumes, shapes, frames]) = (vec![0.0; self.n_params()], self.sections);
        for (k, class) in classes.iter().enumerate() {
            let volume = geometric_mean(&class.spreads).ln();
            params[means.of(k)].copy_from_slice(&class.mean);
            params[volumes.of(k)].fill(volume);
            shapes
                .of(k)
                .zip(&class.spreads[1..])
                .for_each(|(param, spread)| params[param] = spread.ln() - volume);
            if k < frames.copies {
                params[frames.of(k)].copy_from_slice(&self.frame.coordinates(&class.axes));
            }
        }
        params
    }

    pub fn reordered(&self, params: &[f64], order: &[usize]) -> Vec<f64> {
        let section =
            |section: Section| order[..section.copies].iter().flat_map(move |&class| section.of(class));
        self.sections.into_iter().flat_map(section).map(|param| params[param]).collect()
    }
}

pub(super) fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}
