//! The link between a running job and whoever waits for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::error::{Error, Result};
use crate::sharing::{Role, Sharing};

/// Carries an interruption into a job and its progress out.
#[derive(Default)]
pub struct Control {
    interrupted: Arc<AtomicBool>,
    done: AtomicUsize,
    pub sharing: Sharing,
}

impl Control {
    /// For a job that runs on several machines.
    pub fn shared(role: Role) -> Self {
        Self { sharing: Sharing::new(role), ..Self::default() }
    }

    /// For a job within this one: it is interrupted too, but it is not shared, and its progress is not counted.
    pub fn inner(&self) -> Self {
        Self { interrupted: Arc::clone(&self.interrupted), ..Self::default() }
    }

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
