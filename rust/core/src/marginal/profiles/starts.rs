//! Starting values from random partitions of a sample of the rows.
//!
//! No one kind of partition finds every maximum, so each start draws its kind too: the metric, how
//! the seeds are chosen, and whether k-means refines them.

use rand::RngExt;
use rand_distr::Exp1;

use super::structure::{Scatter, Sharing, Structure};
use crate::numeric::random::pick;
use crate::numeric::random::{self, Stream};
use crate::numeric::{Cholesky, Columns, Matrix, add_scaled};

/// Rows in the sample, for each class.
const ROWS: usize = 400;
/// Turns in the first M-step.
const ROUNDS: usize = 5;

/// One column per row, with the overall mean of 0 for missing values.
#[derive(Default)]
pub(super) struct Sample {
    points: Matrix,
    /// The same with no correlations.
    whitened: Matrix,
    pub rows: Vec<usize>,
    pub weights: Vec<f64>,
}

impl Sample {
    pub fn new(values: Columns<'_>, weights: &[f64], structure: &Structure) -> Self {
        let (share, mut stream) =
            ((ROWS * structure.n_classes) as f64 / weights.len() as f64, random::stream(0, 0));
        let rows = Vec::from_iter((0..weights.len()).filter(|_| stream.random::<f64>() < share));
        let observed = |value: f64| if value.is_nan() { 0.0 } else { value };
        let points = Matrix::from_fn(values.cols(), rows.len(), |j, i| observed(values.col(j)[rows[i]]));
        let factor = (!structure.is_diagonal()).then(|| Cholesky::new(points.dot_t(&points)).ok()).flatten();
        let whitened = factor.map_or_else(|| points.clone(), |factor| factor.whitener().dot(&points));
        Self { points, whitened, weights: rows.iter().map(|&row| weights[row]).collect(), rows }
    }

    pub fn start(&self, structure: &Structure, stream: &mut Stream) -> Vec<f64> {
        let classes = vec![structure.plain_class(); structure.n_classes];
        let failed = |_| vec![f64::NAN; structure.n_params()];
        structure.maximize(classes, self.partition(structure, stream), ROUNDS).unwrap_or_else(failed)
    }

    fn partition(&self, structure: &Structure, stream: &mut Stream) -> Vec<Scatter> {
        let count = structure.n_classes;
        let space = match stream.random_range(0..4) {
            0 => self.whitened.clone(),
            1 => {
                let stretches = Vec::from_iter((0..structure.size).map(|_| stream.sample::<f64, _>(Exp1)));
                Matrix::from_fn(structure.size, self.weights.len(), |j, i| stretches[j] * self.points[(j, i)])
            }
            _ => self.points.clone(),
        };
        let mut labels = nearest(&space, &self.seeds(&space, count, stream));
        for _ in 0..if stream.random() { 8 } else { 0 } {
            labels = nearest(&space, &self.means(&space, &labels, count).0);
        }
        self.scatters(structure, &labels)
    }

    /// Random rows: in half of the starts, those far from earlier seeds are likelier (k-means++).
    fn seeds(&self, space: &Matrix, count: usize, stream: &mut Stream) -> Vec<Vec<f64>> {
        let (is_spread, mut seeds) = (stream.random::<bool>(), Vec::<Vec<f64>>::new());
        let (mut chances, mut distances) = (self.weights.clone(), vec![f64::INFINITY; self.weights.len()]);
        for _ in 0..count {
            let total: f64 = chances.iter().sum();
            let seed = space.col(pick(chances.iter().map(|chance| chance / total), stream));
            for (i, (chance, least)) in chances.iter_mut().zip(&mut distances).enumerate() {
                *least = least.min(distance(space.col(i), seed));
                *chance =
                    self.weights[i] * (1e-12 + if is_spread { *least } else { f64::from(*least > 0.0) });
            }
            seeds.push(seed.to_vec());
        }
        seeds
    }

    /// Each class's mean and weight.
    fn means(&self, space: &Matrix, labels: &[usize], count: usize) -> (Vec<Vec<f64>>, Vec<f64>) {
        let (mut means, mut totals) = (vec![vec![0.0; space.rows()]; count], vec![0.0; count]);
        labels.iter().zip(&self.weights).for_each(|(&label, weight)| totals[label] += weight);
        for (i, &label) in labels.iter().enumerate() {
            add_scaled(&mut means[label], self.weights[i] / totals[label], space.col(i));
        }
        (means, totals)
    }

    /// Each class also gets a few rows' worth of the pooled scatter, so that none starts collapsed.
    fn scatters(&self, structure: &Structure, labels: &[usize]) -> Vec<Scatter> {
        let (size, (means, totals)) = (structure.size, self.means(&self.points, labels, structure.n_classes));
        let width = if structure.is_diagonal() { 1 } else { size };
        let mut own = vec![Matrix::zeros(size, width); structure.n_classes];
        for (i, &label) in labels.iter().enumerate() {
            let mut residual = self.points.col(i).to_vec();
            add_scaled(&mut residual, -1.0, &means[label]);
            if structure.is_diagonal() {
                residual.iter_mut().for_each(|value| *value *= *value);
            }
            own[label].add_outer(
                self.weights[i],
                &residual,
                if structure.is_diagonal() { &[1.0] } else { &residual },
            );
        }
        let total: f64 = totals.iter().sum();
        let floor = Matrix::from_fn(size, width, |i, j| if width == 1 || i == j { 0.01 } else { 0.0 });
        let pooled = own.iter().fold(floor, |pooled, own| pooled.plus(total.recip(), own));
        let extra = (size.min(width) + 1) as f64 * total / labels.len() as f64;
        let scatter = |((squares, mean), count): ((Matrix, Vec<f64>), f64)| Scatter {
            count: count + extra,
            mean,
            squares: squares.plus(extra, &pooled),
        };
        own.into_iter().zip(means).zip(totals).map(scatter).collect()
    }
}

/// The same partitions, for the starts of other models.
pub(in crate::marginal) struct Partitions(Sample, Structure);

impl Partitions {
    /// `points` has a row for each unit, and columns with a mean near 0 and a scale near 1.
    pub fn new(points: &Matrix, weights: &[f64], n_classes: usize) -> Self {
        let structure = Structure::new([Sharing::Variable; 3], &vec![1.0; points.cols()], n_classes);
        let points = Columns::new(points.as_slice(), points.rows(), points.cols());
        Self(Sample::new(points, weights, &structure), structure)
    }

    /// The moments of each part.
    pub fn draw(&self, stream: &mut Stream) -> Vec<Scatter> {
        self.0.partition(&self.1, stream)
    }
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

fn nearest(space: &Matrix, centres: &[Vec<f64>]) -> Vec<usize> {
    let label = |i: usize| {
        let distances = centres.iter().map(|centre| distance(space.col(i), centre));
        distances.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(label, _)| label)
    };
    (0..space.cols()).map(label).collect()
}
