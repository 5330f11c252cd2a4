//! The buffers of finished passes. A large one costs more to fault in anew than to fill.

use std::sync::{Arc, Mutex};

const MOST: usize = 12;

#[derive(Clone, Default)]
pub(super) struct Spares(Arc<Mutex<Vec<Vec<f64>>>>);

impl Spares {
    pub fn zeros(&self, size: usize) -> Vec<f64> {
        let found = self.0.lock().ok().and_then(|mut all| {
            all.iter().position(|buffer| buffer.len() == size).map(|place| all.swap_remove(place))
        });
        let Some(mut buffer) = found else { return vec![0.0; size] };
        buffer.fill(0.0);
        buffer
    }

    pub fn keep(&self, buffer: Vec<f64>) {
        if let Ok(mut all) = self.0.lock()
            && all.len() < MOST
            && !buffer.is_empty()
        {
            all.push(buffer);
        }
    }
}
