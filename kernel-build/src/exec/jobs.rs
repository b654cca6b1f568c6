//! Runs work side by side, within the tokens that Cargo's jobserver grants.

use std::{
    cmp::Reverse,
    collections::BTreeSet,
    num::NonZero,
    panic,
    sync::{
        Condvar, Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use crate::environment::Environment;

/// The compilers' output is parsed recursively, in unoptimised code.
const STACK_BYTES: usize = 16 << 20;

/// Waiting work starts highest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    /// By estimated cost, so that the longest job does not start last.
    Cost(u64),
    /// A step that other work waits for, by the cost of that work.
    Blocking(u64),
}

/// The process's job tokens. There is one set, however many builds the process runs at once.
pub(crate) struct Jobs {
    /// The most jobs that could run at once.
    pub width: usize,
    jobserver: Option<jobserver::HelperThread>,
}

struct Queue {
    free: Vec<Slot>,
    waiting: BTreeSet<(Priority, Reverse<usize>)>,
}

/// `None` is a token of the process's own: a build script has one without asking.
type Slot = Option<jobserver::Acquired>;

static QUEUE: Mutex<Queue> = Mutex::new(Queue { free: Vec::new(), waiting: BTreeSet::new() });
static CHANGED: Condvar = Condvar::new();

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Passes a token to the next in line, or back to Cargo if nobody needs it.
fn offer(token: Slot) {
    let mut queue = queue();
    queue.free.push(token);
    queue.return_surplus();
    CHANGED.notify_all();
}

impl Queue {
    fn return_surplus(&mut self) {
        while self.free.len() > self.waiting.len() {
            let Some(borrowed) = self.free.iter().position(Option::is_some) else { break };
            self.free.swap_remove(borrowed);
        }
    }
}

/// Proof that a job may run. Only [`Jobs::with_token`] makes one.
pub(crate) struct Token(Slot);

impl Drop for Token {
    fn drop(&mut self) {
        offer(self.0.take());
    }
}

impl Jobs {
    pub(crate) fn get(environment: &Environment) -> &'static Self {
        static JOBS: OnceLock<Jobs> = OnceLock::new();
        JOBS.get_or_init(|| {
            let asked = environment.unwatched_text("NUM_JOBS").and_then(|jobs| jobs.parse().ok());
            let width =
                asked.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZero::get);
            // SAFETY: the descriptors that the variable names are checked to be pipes, and Cargo
            // keeps them open for a build script's whole life.
            let client = unsafe { jobserver::Client::from_env_ext(true) }.client.ok();
            let on_token = |token: std::io::Result<_>| token.map_or((), |token| offer(Some(token)));
            let jobserver = client.and_then(|client| client.into_helper_thread(on_token).ok());
            let own_tokens = if jobserver.is_some() { 1 } else { width };
            queue().free.extend((0..own_tokens).map(|_| None));
            Self { width, jobserver }
        })
    }

    /// Waits for a token and runs `work`, which must not ask for another.
    pub(crate) fn with_token<T>(&self, priority: Priority, work: impl FnOnce(&Token) -> T) -> T {
        static TICKETS: AtomicUsize = AtomicUsize::new(0);
        let place = (priority, Reverse(TICKETS.fetch_add(1, Ordering::Relaxed)));
        let mut queue = queue();
        queue.waiting.insert(place);
        // Each waiter asks, since a free token may go to a more urgent one.
        self.jobserver.iter().for_each(jobserver::HelperThread::request_token);
        let must_wait =
            |queue: &mut Queue| queue.free.is_empty() || queue.waiting.last() != Some(&place);
        queue = CHANGED.wait_while(queue, must_wait).unwrap_or_else(PoisonError::into_inner);
        queue.waiting.remove(&place);
        let token = Token(queue.free.pop().flatten());
        drop(queue);
        CHANGED.notify_all();
        work(&token)
    }

    /// Maps `items` in order of appearance on up to `threads` threads, and keeps their order.
    pub(crate) fn map<I: Sync, T: Send>(
        items: &[I],
        threads: usize,
        work: impl Fn(&I) -> T + Sync,
    ) -> Vec<T> {
        let next = AtomicUsize::new(0);
        let drain = || {
            let take =
                || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|index| *index < items.len());
            std::iter::from_fn(take).map(|index| (index, work(&items[index]))).collect::<Vec<_>>()
        };
        let mut results = thread::scope(|scope| {
            let spawn =
                |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, drain).ok();
            let workers: Vec<_> = (0..threads.min(items.len())).filter_map(spawn).collect();
            let join = |worker: thread::ScopedJoinHandle<'_, _>| {
                worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
            };
            let mut results: Vec<_> = workers.into_iter().flat_map(join).collect();
            // Anything is left only if no thread could start.
            results.extend(drain());
            results
        });
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Runs two things side by side.
    pub(crate) fn join<A: Send, B: Send>(
        first: impl Fn() -> A + Sync,
        second: impl FnOnce() -> B,
    ) -> (A, B) {
        thread::scope(|scope| {
            let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, &first);
            let second = second();
            match worker {
                Ok(worker) => {
                    (worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload)), second)
                }
                Err(_) => (first(), second),
            }
        })
    }
}
