//! Parallel loops whose results do not depend on the number of threads.
//!
//! Work is cut into pieces by its size alone, and partial results are combined in a fixed order.
//! Outside a rayon pool everything runs on the calling thread: rayon's global pool is never
//! started, because it would not survive a `fork`. Tasks reach rayon behind `dyn`, so that its
//! machinery is compiled once and not for each loop.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Mutex;

thread_local! {
    static IS_IN_TASK: Cell<bool> = const { Cell::new(false) };
}

/// Whether this is a job's own line of work, and no task of [`map`].
pub fn is_outermost() -> bool {
    !IS_IN_TASK.get()
}

/// Runs a job, or else a task. A thread that waits within one may be handed the other.
pub fn marked<T>(is_task: bool, work: impl FnOnce() -> T) -> T {
    let before = IS_IN_TASK.replace(is_task);
    let result = work();
    IS_IN_TASK.set(before);
    result
}

/// `task(0), ..., task(count - 1)`, in that order in the result.
pub fn map<T: Send>(count: usize, task: impl Fn(usize) -> T + Sync + Send) -> Vec<T> {
    let results = Vec::from_iter((0..count).map(|_| Mutex::new(None)));
    each(0..count, &|index| *results[index].lock().expect("one task has it") = Some(task(index)));
    results.into_iter().map(|result| result.into_inner().ok().flatten().expect("each task has run")).collect()
}

fn each(range: Range<usize>, task: &(dyn Fn(usize) + Sync)) {
    if range.len() > 1 {
        let middle = range.start + range.len() / 2;
        both(&mut || each(range.start..middle, task), &mut || each(middle..range.end, task));
    } else if !range.is_empty() {
        marked(true, || task(range.start));
    }
}

#[inline(never)]
fn both(first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
    if rayon::current_thread_index().is_some() {
        rayon::join(first, second);
    } else {
        first();
        second();
    }
}

/// Splits `range` in halves until pieces hold at most `grain` items, and merges their results
/// along the same tree. Few partial results are alive at once, and sums are pairwise.
pub fn reduce<T: Send>(
    range: Range<usize>,
    grain: usize,
    task: &(impl Fn(Range<usize>) -> T + Sync),
    merge: &(impl Fn(T, T) -> T + Sync),
) -> T {
    if range.len() <= grain.max(1) {
        return task(range);
    }
    let middle = range.start + range.len() / 2;
    let (mut first, mut second) = (None, None);
    both(&mut || first = Some(reduce(range.start..middle, grain, task, merge)), &mut || {
        second = Some(reduce(middle..range.end, grain, task, merge));
    });
    first.zip(second).map(|(first, second)| merge(first, second)).expect("both halves have run")
}

/// `range` in consecutive pieces of `size`.
pub fn blocks(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(size).map(move |start| start..(start + size).min(range.end))
}
