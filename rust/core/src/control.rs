//! The link between a running job and whoever waits for it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::error::{Error, Result};

/// Carries an interruption into a job and its progress out.
#[derive(Debug, Default)]
pub struct Control {
    interrupted: AtomicBool,
    done: AtomicUsize,
}

impl Control {
    pub fn interrupt(&self) {
        self.interrupted.store(true, Relaxed);
    }

    /// Every loop over iterations, starts or draws calls this.
    pub fn check(&self) -> Result<()> {
        if self.interrupted.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Records one more finished start or draw.
    pub fn advance(&self) {
        self.done.fetch_add(1, Relaxed);
    }

    pub fn done(&self) -> usize {
        self.done.load(Relaxed)
    }
}
