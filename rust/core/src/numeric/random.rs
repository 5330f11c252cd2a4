//! Random numbers: one independent stream per start, draw or chain.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub type Stream = ChaCha8Rng;

/// Stream `index` of `seed`. It is the same whichever thread or machine asks for it.
pub fn stream(seed: u64, index: usize) -> Stream {
    let mut stream = Stream::seed_from_u64(seed);
    stream.set_stream(index as u64);
    stream
}

/// A position drawn with these probabilities.
pub fn pick(probabilities: impl ExactSizeIterator<Item = f64>, stream: &mut Stream) -> usize {
    let (last, mut left) = (probabilities.len() - 1, stream.random::<f64>());
    let is_reached = |probability: f64| {
        left -= probability;
        left < 0.0
    };
    probabilities.take(last).position(is_reached).unwrap_or(last)
}
