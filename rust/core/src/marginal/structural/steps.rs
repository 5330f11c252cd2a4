//! The M-step, which fits the classes as groups, and the starts.

use rand::RngExt;

use super::component::Classes;
use crate::control::Control;
use crate::error::{Feasible, Infeasible};
use crate::estimate::{Curvature, Minimum, Objective, Settings, minimize};
use crate::marginal::coordinates::Coordinates;
use crate::marginal::profiles::Partitions;
use crate::moments::fiml::FullInformation;
use crate::moments::normal::MaximumLikelihood;
use crate::moments::starts::{fit_means, starts};
use crate::moments::{Groups, Information, Moments, Rows, Single, States};
use crate::numeric::random::Stream;
use crate::numeric::{Cholesky, Gap, Matrix, add_scaled};

/// Steps towards the moments of a random start, and towards those of all rows.
const START_STEPS: usize = 4;
const POOLED_STEPS: usize = 50;
/// Further steps that an M-step may take to meet its constraints.
const RESTORING_STEPS: usize = 20;

/// The fit function of several groups in the parameters of the mixture.
struct Completed<'a> {
    groups: Groups<Single<'a>>,
    coordinates: &'a Coordinates,
}

impl<'a> Objective for Completed<'a> {
    /// With the gradient in the model's own values.
    type Workspace = (Vec<f64>, States<Single<'a>>);

    fn workspace(&self) -> Self::Workspace {
        (vec![0.0; self.groups.n_free], Vec::new())
    }

    fn evaluate(&self, params: &[f64], gradient: &mut [f64], work: &mut Self::Workspace) -> Feasible<f64> {
        let value = self.groups.evaluate(&self.coordinates.values(params), &mut work.0, &mut work.1)?;
        gradient.copy_from_slice(&self.coordinates.gradient(params, work.0.clone()));
        Ok(value)
    }

    fn curvature(&self, _: Curvature, params: &[f64], work: &mut Self::Workspace) -> Matrix {
        self.coordinates.scoring(params, self.groups.information(Information::Scoring, &work.1), &work.0)
    }
}

impl Classes<'_> {
    /// At most `steps` scoring steps from `start` towards the fit to one sample for each class.
    pub(super) fn fitted(
        &self,
        samples: impl Iterator<Item = Moments>,
        start: &[f64],
        steps: usize,
    ) -> Feasible<Minimum> {
        let fits = Vec::from_iter(samples.map(MaximumLikelihood::unanchored));
        let terms = self.structures.iter().zip(&fits);
        let terms = terms.map(|(structure, fit)| Single { structure: structure.clone(), discrepancy: fit });
        let objective = Completed {
            groups: Groups { terms: terms.collect(), n_free: start.len() },
            coordinates: &self.spec.coordinates,
        };
        let climb = |start: &[f64], max_iter: usize| {
            let (settings, mut work) = (Settings { max_iter, ..Settings::default() }, objective.workspace());
            minimize(&objective, &self.constraints, start, settings, &mut work, &Control::default())
                .map_err(|_| Infeasible::NotPositiveDefinite)
        };
        let found = climb(start, steps)?;
        let is_met = self.constraints.general().all(|(rule, is_equality)| {
            let value = rule.value(&found.params);
            value > -1e-10 && (value < 1e-10 || !is_equality)
        });
        if is_met { Ok(found) } else { climb(&found.params, RESTORING_STEPS) }
    }
}

/// The fit in which every class has the moments of all rows, around which starts are drawn.
pub(super) struct Pooled {
    params: Vec<f64>,
    moments: Moments,
    /// Of the completed and standardized rows.
    partitions: Partitions,
}

impl Pooled {
    pub fn new(classes: &Classes, weights: &[f64]) -> Option<Self> {
        let (spec, count) = (classes.spec, classes.structures.len());
        let rows = Rows { data: classes.rows.values, range: 0..weights.len(), weights: Some(weights) };
        let mut moments = FullInformation::new(&rows).ok()?.saturate_within(20, &Control::default()).ok()?.0;
        // With few rows or many gaps the matrix may be singular.
        (0..moments.mean.len()).for_each(|j| moments.cov[(j, j)] += 1e-6 * spec.spreads[j].powi(2));
        moments.count /= count as f64;
        let samples = vec![moments.clone(); count];
        let attempt = |attempt: usize| {
            let start = spec.coordinates.near(&starts(&spec.model, &samples, attempt));
            classes.fitted(samples.iter().cloned(), &start, POOLED_STEPS).ok()
        };
        let mut best = None::<Minimum>;
        for found in (0..6).filter_map(attempt) {
            let gain = best.as_ref().map_or(f64::INFINITY, |best| best.value - found.value);
            best = if gain > 0.0 { Some(found) } else { best };
            if gain.abs() < 0.01 {
                break;
            }
        }
        let mut params = best?.params;
        spec.coordinates.lift(&mut params);
        let mut points = rows.centred(rows.range.clone(), &moments.mean);
        Gap::complete_rows(&mut points, &Cholesky::new(moments.cov.clone()).ok()?.inverse(), |_, _| {});
        for (j, spread) in spec.spreads.iter().enumerate() {
            points.col_mut(j).iter_mut().for_each(|value| *value /= spread);
        }
        Some(Self { params, moments, partitions: Partitions::new(&points, weights, count) })
    }

    /// The fit to the parts of a random partition. In half of the starts their moments are pulled
    /// towards those of all rows, since classes may overlap far more than such parts do.
    /// The first start has any values that the model asks for.
    pub fn start(&self, classes: &Classes, stream: &mut Stream) -> Feasible<Vec<f64>> {
        let (spec, parts) = (classes.spec, self.partitions.draw(stream));
        let share = if stream.random() { 1.0 } else { stream.random_range(0.2..1.0) };
        let stretch = if stream.random_range(0..3) == 0 { 1.0 } else { 0.0 };
        let samples = Vec::from_iter(parts.into_iter().map(|part| {
            let (mut mean, own) = (self.moments.mean.clone(), part.squares.scaled(share / part.count));
            add_scaled(
                &mut mean,
                share,
                &Vec::from_iter(part.mean.iter().zip(&spec.spreads).map(|(a, b)| a * b)),
            );
            let cov = own.rescaled(&spec.spreads).plus(1.0 - share, &self.moments.cov);
            let cov = cov.scaled((stretch * stream.random_range(-1.0..1.0_f64)).exp());
            Moments { count: part.count, mean, cov }
        }));
        let mut values = spec.coordinates.values(&self.params);
        fit_means(&spec.model, &samples, &mut values);
        let start = spec.coordinates.near(&values);
        let mut params = classes.fitted(samples.iter().cloned(), &start, START_STEPS)?.params;
        spec.coordinates.lift(&mut params);
        let asked = Vec::from_iter(spec.model.cells().filter_map(|cell| cell.free.zip(cell.value)));
        if stream.get_stream() == 0 && !asked.is_empty() {
            let mut values = spec.coordinates.values(&self.params);
            asked.into_iter().for_each(|(param, value)| values[param] = value);
            params = spec.coordinates.near(&values);
            classes.constraints.clamp(&mut params);
        }
        Ok(params)
    }
}
