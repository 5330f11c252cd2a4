//! Random numbers: one independent stream per start, draw or chain.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

pub type Stream = ChaCha8Rng;

/// Stream `index` of `seed`. It is the same whichever thread or machine asks for it.
pub fn stream(seed: u64, index: usize) -> Stream {
    let mut stream = Stream::seed_from_u64(seed);
    stream.set_stream(index as u64);
    stream
}
