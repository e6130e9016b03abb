//! Shares work on many files among a few threads.

use std::{
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

use handloop::CallContext;

const MAX_THREADS: usize = 8;
/// A thread is not worth starting for fewer files.
const FILES_PER_THREAD: usize = 64;

/// Gives the next file that no thread has taken, with its position, until the end or a cancel.
type Next<'a> = dyn Fn() -> Option<(usize, &'a Path)> + Sync + 'a;

/// Runs `work` once on each thread, and returns what each made. Files are begun in order.
pub(crate) fn over<'a, T: Send>(
    files: &'a [PathBuf],
    context: &'a CallContext,
    work: impl Fn(&Next<'a>) -> T + Sync,
) -> Vec<T> {
    let taken = AtomicUsize::new(0);
    let next = move || {
        if context.is_cancelled() {
            return None;
        }
        let position = taken.fetch_add(1, Relaxed);
        Some((position, files.get(position)?.as_path()))
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let helpers = (files.len() / FILES_PER_THREAD).min(cores.min(MAX_THREADS) - 1);
    thread::scope(|scope| {
        // A thread that cannot start leaves its share to the others.
        let start = |_| thread::Builder::new().spawn_scoped(scope, || work(&next)).ok();
        let helpers: Vec<_> = (0..helpers).filter_map(start).collect();
        let mut made = vec![work(&next)];
        for helper in helpers {
            made.push(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        made
    })
}
