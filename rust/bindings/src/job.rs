//! Runs the core on a thread pool, while the calling thread watches for Ctrl-C without the GIL.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use latentia_core::control::Control;
use latentia_core::error::{Error, Result};
use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::export::Export;

pyo3::import_exception!(latentia.errors, ModelError);
pyo3::import_exception!(latentia.errors, DataError);

/// The attributes of `latentia.options.Runtime`.
#[derive(FromPyObject)]
pub struct Runtime {
    /// 0 for one per core.
    n_jobs: usize,
    /// Called now and then with the number of finished starts or draws.
    report: Option<Py<PyAny>>,
    /// Handing a tiny job to the pool would take longer than the job.
    is_brief: bool,
}

/// A compiled model from its JSON form.
pub fn parse<T: serde::de::DeserializeOwned>(spec: &str) -> PyResult<T> {
    serde_json::from_str(spec)
        .map_err(|error| PyValueError::new_err(format!("invalid compiled model: {error}")))
}

/// A child of `fork` has none of its parent's threads, so pools are kept by process id.
/// The lock is only taken with the GIL held, which rules out a fork while it is locked.
fn pool(_: Python<'_>, n_jobs: usize) -> PyResult<&'static ThreadPool> {
    static POOLS: Mutex<BTreeMap<(u32, usize), &'static ThreadPool>> = Mutex::new(BTreeMap::new());
    let (mut pools, key) = (POOLS.lock().expect("no panic holds the lock"), (std::process::id(), n_jobs));
    if let Some(pool) = pools.get(&key) {
        return Ok(pool);
    }
    let pool = ThreadPoolBuilder::new()
        .num_threads(n_jobs)
        .build()
        .map_err(|error| PyOSError::new_err(error.to_string()))?;
    Ok(pools.entry(key).or_insert(Box::leak(Box::new(pool))))
}

/// On Ctrl-C this returns at once, and the job stops by itself at its next check.
pub fn run<T: Export + Send + 'static>(
    py: Python<'_>,
    runtime: Runtime,
    job: impl FnOnce(&Control) -> Result<T> + Send + 'static,
) -> PyResult<Py<PyAny>> {
    if runtime.is_brief {
        return py.detach(|| job(&Control::default())).map_err(raise)?.export(py);
    }
    let control = Arc::new(Control::default());
    let ((sender, mut receiver), shared) = (channel(), Arc::clone(&control));
    pool(py, runtime.n_jobs)?
        .spawn(move || drop(sender.send(catch_unwind(AssertUnwindSafe(|| job(&shared))))));
    loop {
        let receiver = &mut receiver;
        let received = py.detach(move || receiver.recv_timeout(Duration::from_millis(50)));
        match received {
            Ok(Ok(result)) => return result.map_err(raise)?.export(py),
            Ok(Err(panic)) => resume_unwind(panic),
            Err(RecvTimeoutError::Disconnected) => unreachable!("a job always sends its result"),
            Err(RecvTimeoutError::Timeout) => {
                let report =
                    || runtime.report.as_ref().map(|report| report.call1(py, (control.done(),))).transpose();
                py.check_signals().and_then(|()| report()).inspect_err(|_| control.interrupt())?;
            }
        }
    }
}

pub fn raise(error: Error) -> PyErr {
    match error {
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        Error::Model(message) => ModelError::new_err(message),
        Error::Data(message) => DataError::new_err(message),
    }
}
