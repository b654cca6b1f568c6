//! Runs work side by side, within the tokens that Cargo's jobserver grants.
//!
//! A token is the right to run one job. Threads are cheap and are started freely, but each waits
//! in one queue for a token before it runs a compiler.

use std::{
    cmp::Reverse,
    collections::BTreeSet,
    io, mem,
    num::NonZero,
    panic,
    sync::{
        Condvar, Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    thread::{self, ScopedJoinHandle},
};

use crate::environment::Environment;

/// Threads need a large stack, since unoptimised code parses the compilers' output recursively.
const STACK_BYTES: usize = 16 << 20;

/// Which waiting job gets the next token: the highest. Any `Blocking` is above any `Cost`.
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
    /// The thread that asks Cargo for tokens, if there is a jobserver.
    jobserver: Option<jobserver::HelperThread>,
}

/// Proof that a job may run. Only [`Jobs::with_token`] makes one.
pub(crate) struct Token(Permit);

/// What stands behind a token.
enum Permit {
    /// The process has it without asking. A build script has one such.
    Own,
    /// It is on loan from the jobserver, and goes back when it is dropped.
    Borrowed { _loan: jobserver::Acquired },
}

/// The permits that are not in use, and the jobs that wait for one.
struct Queue {
    free: Vec<Permit>,
    /// The last one goes next.
    waiting: BTreeSet<Waiter>,
}

/// A job in the queue. Among those of equal priority, the one that came first is the greatest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Waiter {
    priority: Priority,
    arrival: Reverse<usize>,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { free: Vec::new(), waiting: BTreeSet::new() });
static QUEUE_CHANGED: Condvar = Condvar::new();

fn lock_queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Passes a permit to the next in line, or back to Cargo if nobody needs it.
fn offer(permit: Permit) {
    let mut queue = lock_queue();
    queue.free.push(permit);
    queue.return_surplus();
    QUEUE_CHANGED.notify_all();
}

impl Queue {
    /// Gives borrowed permits back to Cargo while there are more free ones than waiting jobs.
    fn return_surplus(&mut self) {
        while self.free.len() > self.waiting.len() {
            let Some(index) = self.free.iter().position(Permit::is_borrowed) else { break };
            self.free.swap_remove(index);
        }
    }

    fn can_start(&self, waiter: &Waiter) -> bool {
        !self.free.is_empty() && self.waiting.last() == Some(waiter)
    }
}

impl Permit {
    fn is_borrowed(&self) -> bool {
        matches!(self, Self::Borrowed { .. })
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        offer(mem::replace(&mut self.0, Permit::Own));
    }
}

impl Jobs {
    /// The one set of tokens. Only the first call looks at `environment`.
    pub(crate) fn get(environment: &Environment) -> &'static Self {
        static JOBS: OnceLock<Jobs> = OnceLock::new();
        JOBS.get_or_init(|| {
            let width = most_jobs_at_once(environment);
            let jobserver = connect_to_jobserver();
            let own_permits = if jobserver.is_some() { 1 } else { width };
            lock_queue().free.extend((0..own_permits).map(|_| Permit::Own));
            Self { width, jobserver }
        })
    }

    /// Waits for a token and runs `work`, which must not ask for another.
    pub(crate) fn with_token<T>(&self, priority: Priority, work: impl FnOnce(&Token) -> T) -> T {
        let token = self.wait_for_token(priority);
        work(&token)
    }

    fn wait_for_token(&self, priority: Priority) -> Token {
        static ARRIVALS: AtomicUsize = AtomicUsize::new(0);
        let arrival = Reverse(ARRIVALS.fetch_add(1, Ordering::Relaxed));
        let waiter = Waiter { priority, arrival };

        let mut queue = lock_queue();
        queue.waiting.insert(waiter);
        // Each waiter asks even if a permit is free, since that may go to a more urgent one.
        if let Some(jobserver) = &self.jobserver {
            jobserver.request_token();
        }
        queue = QUEUE_CHANGED
            .wait_while(queue, |queue| !queue.can_start(&waiter))
            .unwrap_or_else(PoisonError::into_inner);
        queue.waiting.remove(&waiter);
        // The wait ends only when a permit is free, so there is one to take.
        let permit = queue.free.pop().unwrap_or(Permit::Own);
        drop(queue);
        // Another waiter is first in line, and a permit may be left for it.
        QUEUE_CHANGED.notify_all();
        Token(permit)
    }

    /// Maps `items` on up to `threads` threads. They start in order, and the results keep it.
    pub(crate) fn map<I: Sync, T: Send>(
        items: &[I],
        threads: usize,
        work: impl Fn(&I) -> T + Sync,
    ) -> Vec<T> {
        let next_index = AtomicUsize::new(0);
        let mut results = Vec::new();
        thread::scope(|scope| {
            let mut workers = Vec::new();
            for _ in 0..threads.min(items.len()) {
                if let Ok(worker) = spawn(scope, || map_remaining(items, &next_index, &work)) {
                    workers.push(worker);
                }
            }
            for worker in workers {
                results.extend(wait_for(worker));
            }
        });
        // Items remain only if no thread could start.
        results.extend(map_remaining(items, &next_index, &work));
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Runs two things side by side, or one after the other if no thread can start.
    pub(crate) fn join<A: Send, B: Send>(
        first: impl Fn() -> A + Sync,
        second: impl FnOnce() -> B,
    ) -> (A, B) {
        thread::scope(|scope| {
            let worker = spawn(scope, &first);
            let second_result = second();
            let first_result = match worker {
                Ok(worker) => wait_for(worker),
                Err(_) => first(),
            };
            (first_result, second_result)
        })
    }
}

/// The number that Cargo was given with `-j`, or else the number of cores.
fn most_jobs_at_once(environment: &Environment) -> usize {
    if let Some(text) = environment.unwatched_text("NUM_JOBS")
        && let Ok(jobs) = text.parse::<NonZero<usize>>()
    {
        return jobs.get();
    }
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// Starts a thread that puts each token which the jobserver grants into the queue.
fn connect_to_jobserver() -> Option<jobserver::HelperThread> {
    let check_pipes = true;
    // SAFETY: the descriptors that the variable names are checked to be pipes, and Cargo keeps
    // them open for a build script's whole life.
    let client = unsafe { jobserver::Client::from_env_ext(check_pipes) }.client.ok()?;
    let helper = client.into_helper_thread(|granted| {
        if let Ok(loan) = granted {
            offer(Permit::Borrowed { _loan: loan });
        }
    });
    helper.ok()
}

/// Maps items that no other thread has taken, until none is left. Each result has its item's index.
fn map_remaining<I, T>(
    items: &[I],
    next_index: &AtomicUsize,
    work: impl Fn(&I) -> T,
) -> Vec<(usize, T)> {
    let mut results = Vec::new();
    loop {
        let index = next_index.fetch_add(1, Ordering::Relaxed);
        let Some(item) = items.get(index) else { return results };
        results.push((index, work(item)));
    }
}

fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope thread::Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> io::Result<ScopedJoinHandle<'scope, T>> {
    thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)
}

/// A thread's result. If the thread panicked, the panic continues in this one.
fn wait_for<T>(worker: ScopedJoinHandle<'_, T>) -> T {
    worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
}
